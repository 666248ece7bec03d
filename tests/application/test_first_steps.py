"""The slips of someone who builds a first service, and what they are told."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Literal, Optional, Union

import pytest
from pydantic import BaseModel, BeforeValidator, Field, create_model, model_validator

import confmerge
from confmerge import ConfigError, Environment, File, Folders, Rules, System, Values, by_key
from confmerge.cli import main

from support import refused_on, write


def refusal(call, *arguments, **options):
    with pytest.raises(ConfigError) as caught:
        call(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("name", ["*.toml", "5?.toml", "[0-9]*"])
def test_a_glob_in_place_of_a_folder(tmp_path, name):
    write(tmp_path, {"conf.d/50.toml": "a = 1"})
    app = System("app", Folders(f"/conf.d/{name}"))
    assert f'Folders("/conf.d", pattern="{name}")' in refusal(app.load, root=tmp_path).help
    assert [found.code for found in app.check(root=tmp_path)] == ["unreadable-file"]
    assert "pattern=" in refused_on(tmp_path, lambda: app.install("a", {"b": 1}, root=tmp_path)).help
    assert "pattern=" in refusal(System("app").load, root=tmp_path, drop_ins=f"/conf.d/{name}").help
    write(tmp_path, {f"conf.d/{name}/a.toml": "real = true"})
    assert app.load(root=tmp_path).to_dict() == {"real": True}


def test_the_fixture_makes_no_folder_of_a_glob(config_tree):
    config_tree.system = System("app", Folders("/conf.d/*.toml"))
    assert "pattern=" in refusal(config_tree.drop_in, "50-a", {"a": 1}).help


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (timedelta, "1m30s", timedelta(seconds=90)),
        (timedelta, "-1.5h", timedelta(minutes=-90)),
        (timedelta, "0s", timedelta()),
        (timedelta, "PT1M", timedelta(minutes=1)),
        (timedelta, "2 days", timedelta(days=2)),
        (Optional[timedelta], "250ms", timedelta(milliseconds=250)),
        (Union[Literal["never"], int, timedelta], "30s", timedelta(seconds=30)),
        (dict[str, list[timedelta]], {"a": ["1s"]}, {"a": [timedelta(seconds=1)]}),
        (str, "30s", "30s"),
        (Union[timedelta, str], "30s", "30s"),
        (Union[Literal["30s"], timedelta], "30s", "30s"),
        (Annotated[timedelta, BeforeValidator(len)], "30s", timedelta(seconds=3)),
        (Annotated[list[timedelta], BeforeValidator(lambda x: [len(x[0])])], ["1s"], [timedelta(seconds=2)]),
    ],
)
def test_pydantic_takes_a_duration_as_go_writes_it(kind, given, expected):
    model = create_model("Model", timeout=(kind, ...))
    assert System("app", Values({"timeout": given}), model=model).settings().timeout == expected
    if isinstance(given, str):
        app = System("app", Environment("APP_", environ={"APP_TIMEOUT": given}), model=model)
        assert app.settings().timeout == expected
        assert app.load()["timeout"] == given


def test_a_duration_is_still_held_to_its_limits(tmp_path):
    class Model(BaseModel):
        timeout: timedelta = Field(le=timedelta(minutes=1))

    app = System("app", File(write(tmp_path, {"config.toml": '\ntimeout = "1m30s"'})), model=Model)
    error = refusal(app.settings)
    assert (error.line, "less than or equal" in error.message) == (2, True)
    app.set("timeout", "45s")
    assert app.settings().timeout == timedelta(seconds=45)


def test_a_model_that_reads_its_own_table_gets_the_text():
    class Model(BaseModel):
        timeout: timedelta

        @model_validator(mode="before")
        @classmethod
        def months(cls, table):
            return {"timeout": timedelta(days=30 * int(table["timeout"].rstrip("m")))}

    assert System("app", Values({"timeout": "2m"}), model=Model).settings().timeout.days == 60


@dataclass
class Server:
    port: int = 80


@dataclass
class Upstream:
    name: str
    weight: int = 1


@dataclass
class Settings:
    host: str
    level: Literal["info", "debug"] = "info"
    timeout: timedelta = timedelta(seconds=5)
    server: Server = field(default_factory=Server)
    upstreams: list[Upstream] = field(default_factory=list)


class Checked(BaseModel):
    host: str
    timeout: timedelta = timedelta(seconds=5)
    server: Server = Server(81)
    left_to_the_model: int = "not validated"


@pytest.mark.parametrize("model", [Settings, Checked])
def test_validate_gives_what_settings_gave_at_the_load(tmp_path, model):
    path = write(tmp_path, {"config.toml": 'host = "h"\ntimeout = "1m"'})
    app = System("app", Values(model), File(path), Environment("APP_"), model=model)
    config, settings = app.load(), app.settings()
    path.write_text('timeout = "soon"\nhots = "h"\nserver.port = "80"')
    assert config.validate(model) == settings
    assert config.validate(model) is not config.validate(model)
    assert pickle.loads(pickle.dumps(app.load(overrides=["host=h"]))).origin("host").file == "<overrides>"
    error = refusal(app.load().validate, model)
    assert str(error) == str(refusal(app.settings))
    assert "$APP_HOST" in error.help


def test_validate_takes_a_systems_dataclass_without_pydantic():
    program = """
import dataclasses, pickle, sys
sys.modules["pydantic"] = None
from confmerge import System, Values
@dataclasses.dataclass
class Settings:
    port: int
config = System("app", Values({"port": 1}), model=Settings).load()
print(config.validate(Settings), pickle.loads(pickle.dumps(config)).validate(Settings))
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert printed.stdout == "Settings(port=1) Settings(port=1)\n"


def test_validate_leaves_any_other_model_to_pydantic():
    config = System("app", Values({"port": "81"}), model=Settings).load()
    assert config.validate(Server) == Server(81)


UPSTREAMS = 'host = "h"\nupstreams = [{name = "web"}, {name = "my-api"}]\n'


def service(tmp_path, model=Settings, text=UPSTREAMS, **variables):
    layers = File(write(tmp_path, {"config.toml": text})), Folders(tmp_path / "conf.d")
    rules = Rules({"upstreams": by_key("name")})
    return System("app", *layers, Environment("APP_", environ=variables), rules=rules, model=model)


@pytest.mark.parametrize("model", [Settings, None])
def test_an_item_that_is_called_by_its_name(tmp_path, model):
    app = service(tmp_path, model, APP_UPSTREAMS__MY_API__WEIGHT="8")
    assert "mean upstreams[1].weight?" in refused_on(tmp_path, app.set, "upstreams.my-api.weight", "8").help
    assert "by its index, from 0" in refused_on(tmp_path, app.set, "upstreams.other.weight", "8").help
    (found,) = app.check()
    assert (found.code, "mean $APP_UPSTREAMS__1__WEIGHT?" in found.help) == ("unknown-variable", True)
    assert app.load()["upstreams"] == [{"name": "web"}, {"name": "my-api"}]


def test_an_override_that_calls_an_item_by_its_name(tmp_path):
    error = refusal(service(tmp_path).load, overrides=["upstreams.web.wieght=8"])
    assert "mean upstreams[0].weight?" in error.help


@pytest.mark.parametrize(
    ("name", "meant"),
    [("SERVER_PORT", "SERVER__PORT"), ("SERVER_PROT", "SERVER__PORT"), ("SERVR__PORT", "SERVER__PORT")],
)
def test_a_variable_with_one_underscore_too_few(tmp_path, name, meant):
    (found,) = service(tmp_path, **{f"APP_{name}": "3"}).check()
    assert found.help == f"did you mean $APP_{meant}?"


def test_a_missing_file_speaks_of_a_root_only_under_one(tmp_path):
    path = tmp_path / "missing.toml"
    for load in (System("app", File(path)).load, lambda **root: confmerge.load(path, **root)):
        assert refusal(load).help == "check the path"
        assert "under a root" in refusal(load, root=tmp_path).help


def test_an_unknown_system_is_told_of_modules(capsys):
    try:
        code = main(["dump", "--system", "myapp"])
    except SystemExit as exit:
        code = exit.code
    assert code == 2
    assert "systemd, or package.module:NAME" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("values", "help"),
    [
        (["debug", "info", "30s", "10.0.0.1", "/var/log", "[a, b]", "[info]", "{a = 1s}"], "in quotes"),
        (["True", "FALSE # no"], "lower case"),
        (["", "# none", "= 1", '"a"b', "1 b = 2", "[1", "[1,,]"], "correct the TOML"),
    ],
)
def test_a_text_without_quotes(tmp_path, values, help):
    for value in values:
        path = write(tmp_path, {"config.toml": f"a = 1\r\nlevel={value}\r\n"})
        assert help in refusal(confmerge.load, path).help, value


@pytest.mark.parametrize("text", ['host = "h"\n', 'level = "info"\nhost = "h"\n'])
def test_a_refused_value_is_not_blamed_on_a_line(tmp_path, text):
    error = refused_on(tmp_path, service(tmp_path, text=text).set, "level", "loud")
    assert str(error).startswith('<value>: level: it must be "info" or "debug"; nothing was written\n')


def test_a_refusal_cites_a_line_where_it_stands_now(tmp_path):
    class Range(BaseModel):
        low: int = 9
        high: int

        @model_validator(mode="after")
        def in_order(self):
            assert self.low < self.high
            return self

    app = service(tmp_path, create_model("Model", range=(Range, ...)), "\n[range]\nlow = 1\nhigh = 2\n")
    assert refused_on(tmp_path, app.set, "range.low", "3").line == 2
    assert refused_on(tmp_path, app.unset, "range.low").line == 2
