import json
import stat

import pytest

import confmerge
from confmerge import containerd
from confmerge._model.credentials import redact, redact_lines, redact_message
from confmerge.cli import main as run

from support import CRI, IMAGES, IMPORTS, command, write

REGISTRY = f"{CRI}.registry"
OPTIONS = {
    "flag with =": 'args = ["--secret-access-key=hunter2"]',
    "after its flag": 'args = ["--password", "hunter2", "-v"]',
    "below its flag": 'args = [\n  "--password", # it\'s "new"\n  \'hunter2\',\n]',
    "flag in one string": 'run = "login --password hunter2 -v"',
    "quoted after a flag": "run = \"login --password 'a hunter2' -v\"",
    "flag in a long string": 'run = """login --password \\\n  hunter2"""',
    "escaped flag": 'args = ["--p\\u0061ssword", "hunter2"]',
    "variable": 'env = ["DB_PASS=a hunter2"]',
    "named variable": 'env = [{ name = "API_TOKEN", value = "hunter2" }]',
    "header argument": 'args = ["-H", "Authorization: Basic hunter2"]',
    "bearer": 'x = "Bearer hunter2.abc"',
    "JSON in a string": """x = '{"auths": {"r": {"auth": "hunter2"}}}' """,
}
WRITTEN = {
    "own line": f'[{REGISTRY}.configs."r.test".auth]\npassword = "hunter2"',
    "beside another key": f'[{REGISTRY}.configs.r]\nauth = {{ username = "me", identitytoken = "hunter2" }}',
    "several lines": f'[{REGISTRY}.auths."r.test"]\nauth = """\nhunter2"""',
    "misspelt": f'[{REGISTRY}.configs."r.test".auth]\npasword = "hunter2"',
    "other letter case": f'[{REGISTRY}.configs."r.test".AUTH]\nPASSWORD = "hunter2"',
    "header": f'[{REGISTRY}.headers]\nX-Key = [\n  "hunter2",\n]',
    "in a URL": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://me:p@hunter2@m.test"]',
    "slash in a URL": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://me:p/hunter2@m.test"]',
    "no scheme": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["me:hunter2@m.test:5000"]',
    "short name": f'[{REGISTRY}.configs."r.test"]\npass = "hunter2"',
    "URL as a key": f'[{REGISTRY}.mirrors."https://me:hunter2@r.test"]\nendpoint = ["https://m.test"]',
    "in a query": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://m.test/?token=hunter2"]',
    "retired": f'[{REGISTRY}.headers]\nK = ["hunter2"]\n[{IMAGES}.registry.headers]\nK = ["hunter2!"]',
    "in a comment": f'[{REGISTRY}]\nconfig_path = "/a" # password = hunter2',
    "short name in a comment": f'[{REGISTRY}]\nconfig_path = "/a"\n# pwd=hunter2',
    "login in a comment": f'[{REGISTRY}]\nconfig_path = "/a"\n# was me:hunter2@m.test',
    "flag in a comment": f'[{REGISTRY}]\nconfig_path = "/a"\n# ["--token",\n#  "hunter2"]',
    "apostrophe in a URL": f'[{REGISTRY}.mirrors.r]\nendpoint = ["https://me:a\'hunter2@m.test"]',
    "quote in a URL": f"[{REGISTRY}.mirrors.r]\nendpoint = ['https://me:a\"hunter2@m.test']",
    "like a port": f'[{REGISTRY}.mirrors.r]\nendpoint = ["https://me:123/hunter2@m.test"]',
    **{name: f"[{CRI}.containerd.runtimes.runc.options]\n{text}" for name, text in OPTIONS.items()},
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
def test_no_command_that_explains_shows_a_credential(tmp_path, capsys, text):
    # Without a version, 2.1 ignores these settings, so `check` has to speak of them.
    main = write(tmp_path, {"config.toml": text, "empty.toml": ""})
    lines = [
        ["explain", "plugins", main],
        ["check", main, "--containerd", "2.1"],
        ["diff", main, tmp_path / "empty.toml"],
        ["migrate", main, "--to-version", "3", "--containerd", "2.2"],
    ]
    for line in lines:
        for output in ("text", "json"):
            run([*map(str, line), "--format", output])
            out, err = capsys.readouterr()
            assert json.loads(out) if output == "json" else out
            assert "hunter2" not in out + err
    run([*map(str, lines[-1]), "--show-secrets"])
    assert "hunter2" in capsys.readouterr().out
    assert "hunter2" not in containerd.plan_migration(main, 3, release="2.2").diff
    assert "hunter2" not in str(confmerge.load(main).explain("plugins").to_dict())
    assert "hunter2" not in repr(confmerge.load(main))


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "line",
    [
        'password = "hunter2',
        "password = hunter2",
        'auth = "a"hunter2"',
        "password = 22222",
        "password = a hunter2",
        'password "hunter2"',
        'password = {"key": "hunter2"}',
        'pasword = "hunter2',
        'x = 1\nx = "hunter2"',
    ],
    ids=[
        "unclosed",
        "unquoted",
        "stray quote",
        "number",
        "two words",
        "no equals",
        "json",
        "misspelt",
        "twice",
    ],
)
def test_a_faulty_line_is_hidden_too(tmp_path, line):
    main = write(tmp_path, {"config.toml": f'version = 2\n[{REGISTRY}.configs."r.test".auth]\n{line}\n'})
    printed = command("check", main).stdout
    assert '"<hidden>"' in printed
    assert "hunter2" not in printed
    assert "22222" not in printed


def test_an_image_with_a_digest_is_no_login():
    assert "pause:3.9@sha256:ab" in str(confmerge.merge({"image": "pause:3.9@sha256:ab"}).explain("image"))


@pytest.mark.sample(2)
@pytest.mark.parametrize("text", OPTIONS.values(), ids=OPTIONS)
def test_a_file_that_gains_a_credential_is_private(tmp_path, text):
    runtime = f"{CRI}.containerd.runtimes.x"
    fragment = f'version = 2\n[{runtime}]\nruntime_type = "io.containerd.x.v2"\n[{runtime}.options]\n{text}\n'
    write(tmp_path, {"etc/containerd/config.toml": "version = 2\n" + IMPORTS, "x.toml": fragment})
    containerd.Node("1.7", tmp_path).install("50-x", tmp_path / "x.toml")
    holders = [path for path in tmp_path.glob("etc/**/*.toml") if "hunter2" in path.read_text()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in holders] == [0o600, 0o600]


ORDINARY = {
    "digest": ("image", "r.test:5000/pause:3.9@sha256:ab"),
    "digest in a URL": ("image", "https://registry:5000/pause@sha256:ab"),
    "scope in a path": ("endpoint", "https://r.test:5000/npm/@scope"),
    "abstract socket": ("address", "unix://@containerd"),
    "network and interface": ("networks", "prod/a@eth1"),
    "path of a token": ("bearer_token_file", "/run/token"),
    "path after a flag": ("args", ["--token-file", "/run/token", "--password-stdin", "x"]),
    "switch": ("args", ["--use-token", "--verbose", "--no-password", "x"]),
    "mount": ("mounts", ["/etc/passwd:/etc/passwd"]),
    "working folder": ("env", ["PWD=/root"]),
    "part of a word": ("bypass", "tokenizer=fast"),
}


@pytest.mark.parametrize(("name", "value"), ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_value_is_shown(name, value):
    line = f"{name} = {json.dumps(value)}"
    assert redact((name,), value) == value
    assert redact_lines(line) == [line]
    assert redact_message(line) == line


def test_an_argument_is_hidden_without_its_flag_in_sight():
    explanation = confmerge.merge({"args": ["--password", "x"]}).explain("args[1]")
    assert explanation.to_dict()["value"] == "<hidden>"
    assert '"x"' not in explanation.to_text()
    assert explanation.to_dict(show_secrets=True)["value"] == "x"
