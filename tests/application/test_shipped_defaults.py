"""Defaults in a file that ships with the application's code."""

import pickle
from dataclasses import dataclass, field

import pytest

import confmerge
from confmerge import ConfigError, File, Folders, System, Values

from support import write

TEXT = 'level = "info"\ntags = ["a"]\n\n[server]\nport = 80\nsalt = "pepper-and-thyme"\n'


@pytest.fixture
def shipped(tmp_path):
    write(tmp_path, {"code/defaults.toml": TEXT})
    return tmp_path / "code/defaults.toml"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/etc/app").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture(params=[str, confmerge.load], ids=["path", "Config"])
def app(request, shipped):
    main = File("/etc/app/config.toml", optional=True)
    return System(
        "app", Values(request.param(shipped)), main, Folders("/etc/app/conf.d"), secrets=["**.salt"]
    )


def test_they_keep_their_lines_under_a_root_and_beside_another_main_file(app, shipped, root):
    write(root, {"other.toml": "server.port = 81", str(shipped)[1:]: 'level = "of the root"'})
    config = app.load(root=root, config="/other.toml")
    assert (config["level"], config.value("server.port")) == ("info", 81)
    assert config.files == [str(shipped), "/other.toml"]
    assert config.origin("level") == (str(shipped), 1, 1)
    assert [(entry.line, entry.outcome) for entry in config.explain("server.port")] == [
        (5, "overridden"),
        (1, "effective"),
    ]
    assert app.load(root=root).value("server.port") == 80
    assert pickle.loads(pickle.dumps(config)).origin("level") == config.origin("level")


def test_no_write_edits_them(app, shipped, root):
    app.set("server.port", "81", root=root)
    assert app.load(root=root).origin("server.port").file.startswith("/etc/app/")
    (note,) = app.plan_unset("server.port", root=root).warnings
    assert (note.code, note.file, note.line) == ("shows-through", str(shipped), 5)
    app.unset("server.port", root=root)
    assert shipped.read_text() == TEXT
    assert [path.name for path in root.iterdir()] == ["etc"]


def test_they_are_not_edited_through_another_layer(shipped, tmp_path):
    app = System("app", Values(shipped), File(tmp_path / "config.toml"), Folders(tmp_path / "conf.d"))
    app.set("level", "debug", config=shipped)
    assert app.load(config=shipped)["level"] == "debug"
    assert shipped.read_text() == TEXT


def test_overriding_them_is_no_finding(app, root):
    write(root, {"etc/app/conf.d/50-a.toml": 'level = "debug"\ntags = ["b"]'})
    assert app.check(root=root) == []


def test_the_applications_secrets_are_hidden_in_them(app, root):
    config = app.load(root=root)
    shown = f"{config!r} {config.explain('server')} {config.redacted().to_toml(show_origin=True)}"
    assert "defaults.toml:6" in shown
    assert "thyme" not in shown


def test_each_load_reads_the_file_anew(shipped, root, monkeypatch):
    monkeypatch.chdir(shipped.parent)
    app = System("app", Values("defaults.toml"))
    assert app.load(root=root).origin("level").file == str(shipped)
    shipped.write_text("level = 2")
    assert app.load(root=root)["level"] == 2


@pytest.mark.parametrize(
    ("text", "code"),
    [(None, "unreadable-file"), ("a = = 1", "syntax-error"), ('imports = ["/etc/a"]', "invalid-input")],
)
def test_a_fault_of_the_file(shipped, root, text, code):
    shipped.write_text(text) if text else shipped.unlink()
    app = System("app", Values(shipped), imports=True)
    assert [(found.code, found.file) for found in app.check(root=root)] == [(code, str(shipped))]
    with pytest.raises(ConfigError):
        app.load(root=root)


@dataclass
class Server:
    host: str
    port: int = 1
    salt: str = field(default="", repr=False)


@dataclass
class Settings:
    server: Server
    tags: list[str]
    level: str = "error"
    workers: int = 4


def test_the_standard_layers_have_them_after_the_models_defaults(shipped, config_tree):
    config_tree.system = System.standard("app", model=Settings, defaults=shipped)
    config_tree.main("\n[server]\nport = 2")
    with pytest.raises(ConfigError, match=r"/etc/app/config.toml:1:1: server.host: it must be set"):
        config_tree.settings()
    config_tree.set("server.host", "h")
    assert config_tree.settings() == Settings(Server("h", 2, "pepper-and-thyme"), ["a"], "info", 4)
    config_tree.assert_origin("level", shipped, 1)
    config_tree.system = System.standard("app", model=Settings, defaults={"workers": 5})
    config_tree.assert_value("workers", 5)


@pytest.mark.parametrize("folder", ["site-packages", "dist-packages"])
def test_a_file_of_an_installed_package_is_a_vendors(root, folder):
    path = f"/srv/venv/lib/python3.12/{folder}/app/defaults.toml"
    write(root, {path[1:]: TEXT})
    app = System("app", File(path), Folders("/etc/app/conf.d"))
    app.set("level", "debug", root=root)
    assert app.load(root=root).origin("level").file == "/etc/app/conf.d/90-local.toml"
    app.unset("level", root=root)
    assert (root / path[1:]).read_text() == TEXT
