"""The same files and variables, given to confmerge and to the real pydantic-settings."""

import datetime
import enum
import json
import random
from pathlib import Path
from typing import Literal, Optional, Union

import pydantic_settings
import pytest
from pydantic import BaseModel, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings

import confmerge
from confmerge import ConfigError, Environment, File, System
from confmerge.settings import SystemSource

from support import write

needs_toml_source = pytest.mark.skipif(
    not hasattr(pydantic_settings, "TomlConfigSettingsSource"), reason="pydantic-settings reads TOML from 2.2"
)


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Db(BaseModel):
    host: str = "localhost"
    port: int = 5432
    login: Optional[SecretStr] = None


class Model(BaseModel):
    workers: int = 4
    ratio: float = 0.5
    debug: bool = False
    name: str = "app"
    size: Union[int, Literal["auto"]] = "auto"
    level: Level = Level.LOW
    folder: Path = Path("/var/lib/app")
    wait: datetime.timedelta = datetime.timedelta(seconds=5)
    since: Optional[datetime.date] = None
    tags: list[str] = ["default"]
    limits: dict[str, int] = {}
    db: Db = Db()
    replica: Optional[Db] = None


CHOICES = {
    "workers": [0, 16],
    "ratio": [2, 0.25],
    "debug": [True, False],
    "name": ["007", "", "true", "[1]", "é ="],
    "size": [3, "auto"],
    "level": ["low", "high"],
    "folder": ["/srv", "relative"],
    "wait": ["PT1M", "00:00:30"],
    "since": ["2026-01-02"],
    "tags": [[], ["a", "b"]],
    "limits.cpu": [1, 2],
    "limits.memory": [3],
    "db.host": ["pg", "10"],
    "db.port": [1, 2],
    "db.login": ["007", "s3cret"],
    "replica.port": [7],
}
FILES = ["etc/app/config.toml", "etc/app/config.toml.d/50-a.toml", "home/user/.config/app/config.toml"]


def peer(model, root, **init):
    """What pydantic-settings makes of the files and the variables."""

    extra = model.model_config.get("extra", "ignore")

    class Settings(model, BaseSettings, env_prefix="APP_", env_nested_delimiter="__", extra=extra):
        @classmethod
        def settings_customise_sources(cls, settings_cls, init_settings, env_settings, **others):
            files = (pydantic_settings.TomlConfigSettingsSource(cls, root / name) for name in FILES[::-1])
            return init_settings, env_settings, *files

    return dict(Settings(**init))


def ours(model, root, **overrides):
    return dict(System.standard("app", model=model).settings(root=root, overrides=overrides))


@needs_toml_source
@pytest.mark.sample(25)
@pytest.mark.parametrize("seed", range(300))
def test_both_give_equal_models(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)

    def some():
        return {key: chance.choice(CHOICES[key]) for key in chance.sample(list(CHOICES), chance.randrange(9))}

    for name in FILES:
        write(tmp_path, {name: "".join(f"{key} = {json.dumps(value)}\n" for key, value in some().items())})
    for key, value in some().items():
        name = "APP_" + key.upper().replace(".", "__")
        monkeypatch.setenv(
            chance.choice([name, name.lower()]), value if isinstance(value, str) else json.dumps(value)
        )
    if chance.random() < 0.3:
        monkeypatch.setenv("APP_DB", '{"host": "json", "port": 9}')
    monkeypatch.setenv("APP_UNKNOWN", "1")
    flags = {key: value for key, value in some().items() if "." not in key}
    assert ours(Model, tmp_path, **flags) == peer(Model, tmp_path, **flags)


@needs_toml_source
@pytest.mark.parametrize(
    "variable", ["WORKERS=", "WORKERS=many", "DEBUG=2", "TAGS=a,b", "LEVEL=LOW", "DB__PORT=x"]
)
def test_both_refuse_a_wrong_variable(tmp_path, monkeypatch, variable):
    name, text = f"APP_{variable}".split("=")
    monkeypatch.setenv(name, text)
    with pytest.raises(ValueError):
        peer(Model, tmp_path)
    with pytest.raises(ConfigError) as refusal:
        ours(Model, tmp_path)
    assert refusal.value.file == f"${name}"


class Different(BaseModel, extra="ignore"):
    db: Db = Db(port=1)
    limits: dict[str, int] = {"cpu": 1}
    aliased: int = Field(0, alias="other")
    count: Optional[int] = 1
    wait: datetime.timedelta = datetime.timedelta(0)
    tags: list[str] = ["a"]


REFUSED = object()
# The rows of "Beside pydantic-settings" in docs/reference/application.md:
# a variable, a field, our value and theirs.
DIFFERENCES = [
    ("APP_DB__HOST=h", "db", Db(host="h", port=1), Db(host="h")),
    ("APP_LIMITS__MEMORY=2", "limits", {"cpu": 1, "memory": 2}, {"memory": 2}),
    ("APP_OTHER=1", "aliased", 1, 0),
    ("OTHER=1", "aliased", 0, 1),
    ("APP_COUNT=null", "count", None, REFUSED),
    ("APP_COUNT=0x10", "count", 16, REFUSED),
    ("APP_COUNT=2.0", "count", REFUSED, 2),
    ("APP_WAIT=30", "wait", datetime.timedelta(seconds=30), REFUSED),
    ("APP_TAGS__0=b", "tags", ["b"], REFUSED),
]


@needs_toml_source
@pytest.mark.parametrize(("variable", "name", "our_value", "their_value"), DIFFERENCES)
def test_each_deliberate_difference(tmp_path, monkeypatch, variable, name, our_value, their_value):
    def value(load):
        try:
            return load(Different, tmp_path)[name]
        except (ConfigError, ValidationError):
            return REFUSED

    monkeypatch.setenv(*variable.split("="))
    assert (value(ours), value(peer)) == (our_value, their_value)


@needs_toml_source
def test_the_differences_that_need_another_model(tmp_path, monkeypatch):
    class Closed(Db, extra="forbid"):
        pass

    class Required(BaseModel):
        db: Closed

    class Open(BaseModel, extra="allow"):
        workers: int = 4

    with pytest.raises(ValidationError, match="Field required"):
        peer(Required, tmp_path)
    monkeypatch.setenv("APP_DB__TYPO", "1")
    with pytest.raises(ValidationError, match="Extra inputs"):
        peer(Required, tmp_path)
    assert ours(Required, tmp_path) == {"db": Closed()}
    monkeypatch.delenv("APP_DB__TYPO")
    monkeypatch.setenv("APP_NEW", "1")
    assert ("new" in ours(Open, tmp_path), "new" in peer(Open, tmp_path)) == (True, False)
    monkeypatch.setenv("APP_WORKERS", "many")
    assert peer(Open, tmp_path, workers=1) == {"workers": 1}
    with pytest.raises(ConfigError, match=r"\$APP_WORKERS"):
        ours(Open, tmp_path, workers=1)


def settings_class(app, root, **arguments):
    class Settings(BaseSettings, env_prefix="OWN_"):
        workers: int = 4
        name: str = "default"
        tags: list[str] = []
        host: str

        @classmethod
        def settings_customise_sources(cls, settings_cls, init_settings, env_settings, **others):
            return init_settings, SystemSource(settings_cls, app(), root=root, **arguments), env_settings

    return Settings


def test_the_source_takes_its_place_among_the_others(tmp_path, monkeypatch):
    write(tmp_path, {FILES[0]: 'host = "main"\nworkers = 1', FILES[1]: 'host = "drop-in"'})
    for name, text in {"APP_TAGS": '["a"]', "APP_STRAY": "1", "OWN_NAME": "own", "OWN_HOST": "own"}.items():
        monkeypatch.setenv(name, text)
    app = System.standard("app")
    settings = settings_class(lambda: app, tmp_path, overrides=["workers=2"])
    expected = {"workers": 2, "name": "own", "tags": ["a"], "host": "drop-in"}
    assert (settings().model_dump(), settings(workers=3).workers) == (expected, 3)
    app = System.standard("app", model=settings)  # our layer of defaults must not beat OWN_NAME
    assert settings().model_dump() == expected


def test_the_source_raises_our_errors(tmp_path, monkeypatch):
    settings = settings_class(lambda: System("app", File("/a.toml"), Environment("APP_")), tmp_path)
    write(tmp_path, {"a.toml": "\nhost ="})
    with pytest.raises(ConfigError, match=r"/a\.toml:2"):
        settings()
    write(tmp_path, {"a.toml": 'host = "h"'})
    monkeypatch.setenv("APP_WORKERS", "many")
    with pytest.raises(ConfigError, match=r"\$APP_WORKERS: workers takes a whole number"):
        settings()


@pytest.mark.parametrize("text", ['name = "hunter2"', 'host = "h"\ntoken = "hunter2"', 'name = ["hunter2"]'])
def test_pydantics_error_shows_no_credential_from_the_source(tmp_path, text):
    settings = settings_class(lambda: System("app", File("/a.toml"), secrets=["name"]), tmp_path)
    write(tmp_path, {"a.toml": 'workers = "many"'})
    with pytest.raises(ValidationError, match="many"):
        settings()
    write(tmp_path, {"a.toml": text})
    with pytest.raises(ValidationError) as refusal:
        settings()
    assert "hunter2" not in f"{refusal.value} {refusal.value!r}"
    assert "hide_input_in_errors" not in BaseSettings.model_config
    write(tmp_path, {"a.toml": 'host = "h"\nname = "hunter2"'})
    assert settings().name == "hunter2"


def test_a_model_with_the_source_is_judged_by_the_files_that_are_asked_about(tmp_path):
    write(tmp_path, {f"live/{FILES[0]}": 'host = "live"', f"copy/{FILES[0]}": "workers = 1"})
    settings = settings_class(lambda: app, tmp_path / "live")
    app = confmerge.System.standard("app", model=settings)
    assert settings().host == app.settings(root=tmp_path / "live").host == "live"
    assert [found.message for found in app.check(root=tmp_path / "copy")] == ["host: Field required"]


def test_the_variables_that_a_class_reads_itself_have_origins(tmp_path, monkeypatch):
    class Settings(BaseSettings, env_prefix="own_"):
        port: int = 1

    monkeypatch.setenv("OWN_PORT", "9")
    app = System.standard("app", model=Settings)
    assert (app.settings(root=tmp_path).port, app.load(root=tmp_path).origin("port").file) == (9, "$OWN_PORT")
