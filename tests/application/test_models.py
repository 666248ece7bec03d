"""`model=`: a dataclass and a pydantic model give the same settings, and every fault has its line."""

import dataclasses
import datetime
import enum
import pickle
import subprocess
import sys
import typing
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, Optional, Union

import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field

from confmerge import ConfigError, Environment, File, System, Values

from support import snapshot, write


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


@dataclass
class Listener:
    name: str
    port: int = 80


def model_with(annotation, flavour):
    if flavour == "dataclass":
        return dataclasses.make_dataclass("Model", [("key", annotation)])
    return pydantic.create_model("Model", key=(annotation, ...))


def system_of(model, **variables):
    return System("app", File("/a.toml", optional=True), Environment("APP_", environ=variables), model=model)


UTC = datetime.timezone.utc
ID = "12345678-1234-5678-1234-567812345678"
# An annotation, a TOML value, the text of a variable, and what both must give.
VALUES = [
    (int, "7", "007", 7),
    (str, '"007"', "007", "007"),
    (float, "2", "2", 2.0),
    (bool, "false", "off", False),
    (Path, '"/a/b"', "/a/b", Path("/a/b")),
    (Level, '"high"', "high", Level.HIGH),
    (Size, "2", "2", Size.LARGE),
    (Literal[1, 2], "2", "2", 2),
    (Literal["1", "2"], '"2"', "2", "2"),
    (Union[Literal["auto"], int], "5", "5", 5),
    (Union[Literal["auto"], int], '"auto"', "auto", "auto"),
    (Union[int, str], '"5"', "5", "5"),
    (Union[str, list[str]], '["a"]', '["a"]', ["a"]),
    (Union[str, list[str]], '"a"', "a", "a"),
    (Optional[int], "5", "5", 5),
    (Optional[str], '"null"', "null", "null"),
    (NewType("Port", int), "5", "5", 5),
    (Annotated[int, "a note"], "5", "5", 5),
    (Annotated[int, Field(gt=1)], "5", "5", 5),
    (datetime.date, "2026-01-02", "2026-01-02", datetime.date(2026, 1, 2)),
    (datetime.time, "01:02:03", "01:02:03", datetime.time(1, 2, 3)),
    (
        datetime.datetime,
        "2026-01-02T03:00:00Z",
        "2026-01-02T03:00:00Z",
        datetime.datetime(2026, 1, 2, 3, tzinfo=UTC),
    ),
    (datetime.timedelta, "90", "90", datetime.timedelta(seconds=90)),
    (datetime.timedelta, '"P1DT0.5S"', "P1DT0.5S", datetime.timedelta(days=1, seconds=0.5)),
    (datetime.timedelta, '"-PT1M"', "-PT1M", datetime.timedelta(minutes=-1)),
    (datetime.timedelta, '"01:30:00"', "01:30:00", datetime.timedelta(minutes=90)),
    (Decimal, '"1.10"', "1.10", Decimal("1.10")),
    (uuid.UUID, f'"{ID}"', ID, uuid.UUID(ID)),
    (IPv4Address, '"10.0.0.1"', "10.0.0.1", IPv4Address("10.0.0.1")),
    (bytes, '"ab"', "ab", b"ab"),
    (list[Path], '["/a"]', '["/a"]', [Path("/a")]),
    (typing.Sequence[int], "[1]", "[1]", [1]),
    (frozenset[int], "[1, 1]", "[1, 1]", frozenset([1])),
    (tuple[int, str], '[1, "a"]', '[1, "a"]', (1, "a")),
    (tuple[int, ...], "[1, 2]", "[1, 2]", (1, 2)),
    (dict[int, Level], '{1 = "low"}', '{"1": "low"}', {1: Level.LOW}),
    (list[Listener], '[{name = "a"}]', '[{"name": "a"}]', [Listener("a")]),
    (Optional[Listener], '{name = "a"}', '{"name": "a"}', Listener("a")),
    (pydantic.SecretStr, '"007"', "007", pydantic.SecretStr("007")),
    (pydantic.ByteSize, '"1KiB"', "1KiB", 1024),
    (Any, '"007"', "007", "007"),
]
FLAVOURS = pytest.mark.parametrize("flavour", ["dataclass", "pydantic"])


@FLAVOURS
@pytest.mark.parametrize(("annotation", "written", "text", "expected"), VALUES)
def test_a_file_a_variable_and_code_give_the_same_value(
    tmp_path, flavour, annotation, written, text, expected
):
    model = model_with(annotation, flavour)
    results = [system_of(model, APP_KEY=text).settings(root=tmp_path).key]
    results.append(
        System("app", Values({"key": expected}), model=model).settings().key
        if annotation is not bytes
        else expected
    )
    write(tmp_path, {"a.toml": f"key = {written}"})
    results.append(system_of(model).settings(root=tmp_path).key)
    assert results == [expected] * 3
    assert all(isinstance(result, type(expected)) for result in results)
    assert system_of(model).check(root=tmp_path) == []


@FLAVOURS
@pytest.mark.parametrize(
    ("annotation", "written", "key"),
    [
        (int, '"many"', "key"),
        (int, "1.5", "key"),
        (str, "5", "key"),
        (bool, "7", "key"),
        (Path, "5", "key"),
        (Level, '"middle"', "key"),
        (Literal["a"], '"b"', "key"),
        (Optional[int], '"x"', "key"),
        (Annotated[int, Field(gt=1)], "1", "key"),
        (datetime.timedelta, '"soon"', "key"),
        (datetime.timedelta, "1e300", "key"),
        (datetime.date, '"monday"', "key"),
        (IPv4Address, '"10.0.0"', "key"),
        (Decimal, '"x"', "key"),
        (list[str], '"abc"', "key"),
        (list[int], '[1, "x"]', "key[1]"),
        (tuple[int, int], "[1, 2, 3]", "key"),
        (dict[str, int], '{a = "x"}', "key.a"),
        (Optional[Listener], "{port = 1}", "key.name"),
        (Listener, "5", "key"),
    ],
)
def test_a_wrong_value_is_blamed_on_its_line(tmp_path, flavour, annotation, written, key):
    write(tmp_path, {"a.toml": f"# first line\nkey = {written}"})
    system = system_of(model_with(annotation, flavour))
    with pytest.raises(ConfigError) as refusal:
        system.settings(root=tmp_path)
    error = refusal.value
    assert (error.code, error.origin.short, error.message.partition(":")[0]) == (
        "invalid-value",
        "/a.toml:2",
        key,
    )
    findings = system.check(root=tmp_path)
    assert {(found.code, found.origin) for found in findings} == {(error.code, error.origin)}
    assert system.load(root=tmp_path).origin("key").line == 2


@dataclass
class DataclassDb:
    host: str
    port: int = 5432


@dataclass
class DataclassSettings:
    db: DataclassDb
    workers: int = 4
    level: Level = Level.LOW
    cert: Optional[Path] = None
    listeners: list[Listener] = field(default_factory=list)


class PydanticDb(BaseModel):
    host: str
    port: int = 5432


class PydanticSettings(BaseModel):
    db: PydanticDb
    workers: int = 4
    level: Level = Level.LOW
    cert: Optional[Path] = None
    listeners: list[Listener] = []


MODELS = pytest.mark.parametrize("model", [DataclassSettings, PydanticSettings])
MAIN, DROP_IN = "etc/app/config.toml", "etc/app/config.toml.d/50-a.toml"


@MODELS
def test_all_faults_come_at_once(tmp_path, monkeypatch, model):
    write(tmp_path, {MAIN: 'level = "top"\n', DROP_IN: '\n[db]\nhots = "h"\n[[listeners]]\nname = 1\n'})
    monkeypatch.setenv("APP_WORKERS", "many")
    with pytest.raises(ConfigError) as refusal:
        System.standard("app", model=model).settings(root=tmp_path, overrides=["db.port=x", "wrokers=1"])
    faults = [(refusal.value.origin, refusal.value.message), *refusal.value.related]
    assert [origin.short for origin, _ in faults] == [
        "$APP_WORKERS",
        "<overrides>",
        "<overrides>",
        f"/{DROP_IN}:2",
        f"/{MAIN}:1",
        f"/{DROP_IN}:5",
    ]
    assert faults[3][1].endswith(f"; /{DROP_IN}:3 has db.hots")
    assert "did you mean workers?" in refusal.value.help
    assert "set db.host in a file, or as $APP_DB__HOST" in refusal.value.help


@MODELS
def test_a_required_key_with_a_wrong_variable_is_one_fault(tmp_path, monkeypatch, model):
    monkeypatch.setenv("APP_DB", "host")
    assert [found.file for found in System.standard("app", model=model).check(root=tmp_path)] == ["$APP_DB"]


@MODELS
def test_unknown_keys_and_variables_get_a_suggestion(tmp_path, monkeypatch, model):
    text = 'wrokers = 1\nport = 2\nzzz = 3\n[db]\nhost = "h"\n[[listeners]]\nname = "a"\nprt = 1\n'
    write(tmp_path, {MAIN: text})
    for name in ("APP_DB_PORT", "APP_DB__PROT", "APP_SERVICE_ACCOUNT", "APP_WROKERS"):
        monkeypatch.setenv(name, "1")
    app = System.standard("app", model=model)
    assert [(found.code, found.origin.short, found.help) for found in app.check(root=tmp_path)] == [
        ("unknown-key", f"/{MAIN}:1", "did you mean workers?"),
        ("unknown-key", f"/{MAIN}:2", "did you mean db.port?"),
        ("unknown-key", f"/{MAIN}:3", "delete it"),
        ("unknown-key", f"/{MAIN}:8", "did you mean listeners[0].port?"),
        ("unknown-variable", "$APP_DB__PROT", "did you mean $APP_DB__PORT?"),
        ("unknown-variable", "$APP_DB_PORT", "did you mean $APP_DB__PORT?"),
        ("unknown-variable", "$APP_SERVICE_ACCOUNT", "unset it, unless it is meant for something else"),
        ("unknown-variable", "$APP_WROKERS", "did you mean $APP_WORKERS?"),
    ]
    assert (app.settings(root=tmp_path).workers, app.settings(root=tmp_path).db.port) == (4, 5432)
    assert "db_port" not in app.load(root=tmp_path)


@MODELS
def test_the_defaults_are_a_layer_that_toml_can_hold(tmp_path, model):
    config = System.standard("app", model=model).load(root=tmp_path)
    assert config.to_dict() == {"db": {"port": 5432}, "workers": 4, "level": "low", "listeners": []}
    assert "port = 5432  # <defaults>" in pickle.loads(pickle.dumps(config)).to_toml(show_origin=True)


def test_a_model_that_forbids_or_allows_other_keys(tmp_path):
    write(tmp_path, {"a.toml": "prot = 1"})
    forbidding, allowing = (
        pydantic.create_model("Model", port=(int, 0), __config__=ConfigDict(extra=extra))
        for extra in ("forbid", "allow")
    )
    (found,) = system_of(forbidding).check(root=tmp_path)
    assert (found.severity, found.message.endswith("did you mean port?")) == ("error", True)
    assert system_of(allowing).check(root=tmp_path) == []
    assert system_of(allowing, APP_PROT="2").settings(root=tmp_path).prot == 2


def test_a_default_is_neither_converted_nor_validated(tmp_path):
    class Model(BaseModel, strict=True):
        path: Path = Path("/a")
        unchecked: int = "later"
        hook: Any = print
        doubled: int = 1
        _double = pydantic.field_validator("doubled")(lambda value: 2 * value)

    settings = System.standard("app", model=Model).settings(root=tmp_path)
    assert (settings, settings.model_fields_set) == (Model(), set())


@FLAVOURS
def test_a_file_changes_one_member_of_a_default(tmp_path, flavour):
    def make(name, *fields):
        if flavour == "pydantic":
            return pydantic.create_model(name, **{key: (kind, default) for key, kind, default in fields})
        return dataclasses.make_dataclass(
            name, [(key, kind, field(default=default)) for key, kind, default in fields], frozen=True
        )

    db = make(
        "Db",
        ("host", Optional[str], "h"),
        ("port", int, 1),
        ("user", str, "u"),
        ("wait", datetime.timedelta, None),
    )
    special = {"host": None, "port": 2, "wait": datetime.timedelta(1)}
    app = System.standard("app", model=make("Model", ("db", db, db(**special))))
    assert app.settings(root=tmp_path).db == db(**special)
    write(tmp_path, {MAIN: 'db.user = "file"'})
    assert app.settings(root=tmp_path).db == db(**special, user="file")
    assert app.load(root=tmp_path).value("db") == {"port": 2, "user": "file", "wait": "P1D"}


def test_a_file_may_choose_another_model_than_the_default(tmp_path):
    class Cat(BaseModel, extra="forbid"):
        kind: Literal["cat"] = "cat"
        lives: int = 9

    class Dog(BaseModel, extra="forbid"):
        kind: Literal["dog"] = "dog"

    class Model(BaseModel):
        pet: Annotated[Union[Cat, Dog], Field(discriminator="kind")] = Cat(lives=1)

    app = System.standard("app", model=Model)
    assert app.settings(root=tmp_path).pet == Cat(lives=1)
    assert app.settings(root=tmp_path, overrides=["pet.kind=dog"]).pet == Dog()


@pytest.mark.skipif(not hasattr(pydantic, "JsonValue"), reason="this pydantic has no JsonValue")
def test_an_alias_may_hold_itself(tmp_path):
    system = system_of(model_with(pydantic.JsonValue, "pydantic"), APP_KEY='{"a": [1]}')
    assert (system.settings(root=tmp_path).key, system.check(root=tmp_path)) == ({"a": [1]}, [])


def test_aliases_are_the_keys(tmp_path, monkeypatch):
    class Model(BaseModel):
        max_pods: int = Field(1, alias="maxPods")
        level: int = Field(1, validation_alias=pydantic.AliasChoices("level", "log-level"))

    write(tmp_path, {MAIN: "log-level = 2"})
    monkeypatch.setenv("APP_MAXPODS", "3")
    app = System.standard("app", model=Model)
    assert app.settings(root=tmp_path) == Model(maxPods=3, level=2)
    assert app.check(root=tmp_path) == []
    monkeypatch.setenv("APP_LEVEL", "4")
    assert app.settings(root=tmp_path).level == 4


def test_a_field_that_reads_texts_itself_gets_them(tmp_path):
    class Model(BaseModel):
        tags: list[str]
        _split = pydantic.field_validator("tags", mode="before")(lambda text: text.split(","))

    assert system_of(Model, APP_TAGS="a,b").settings(root=tmp_path).tags == ["a", "b"]
    in_json = model_with(pydantic.Json[list[int]], "pydantic")
    assert system_of(in_json, APP_KEY="[1]").settings(root=tmp_path).key == [1]


def test_the_strings_of_a_key_file_take_their_types(tmp_path):
    write(tmp_path, {"a.conf": "[db]\nhost=007\nport=007\n"})
    app = System("app", File("/a.conf", format="keyfile"), model=DataclassSettings)
    assert app.settings(root=tmp_path).db == DataclassDb("007", 7)


@dataclass
class Tree:
    folder: Path
    children: Optional[list["Tree"]] = None


def test_a_generic_dataclass_takes_its_arguments(tmp_path):
    item = typing.TypeVar("item")
    fields = [("one", item), ("many", list[item])]
    box = dataclasses.make_dataclass("Box", fields, bases=(typing.Generic[item],))
    system = system_of(model_with(box[Size], "dataclass"), APP_KEY__ONE="1", APP_KEY__MANY="[2]")
    assert repr(system.settings(root=tmp_path).key) == repr(box(Size.SMALL, [Size.LARGE]))


def test_a_dataclass_may_hold_itself():
    given = {"folder": "a", "children": [{"folder": "b"}]}
    assert System("app", Values(given), model=Tree).settings() == Tree(Path("a"), [Tree(Path("b"))])


def test_a_dataclass_may_refuse_in_post_init(tmp_path):
    @dataclass
    class Range:
        low: int = 0
        high: int = 1

        def __post_init__(self):
            if self.low > self.high:
                raise ValueError("low is above high")

    write(tmp_path, {MAIN: "\n[key]\nlow = 2\n"})
    with pytest.raises(ConfigError, match=f"/{MAIN}:2:1: key: low is above high"):
        System.standard("app", model=model_with(Range, "dataclass")).settings(root=tmp_path)


def test_a_dataclass_takes_a_duration_as_go_writes_it(tmp_path):
    system = system_of(model_with(datetime.timedelta, "dataclass"), APP_KEY="1m30.5s")
    assert system.settings(root=tmp_path).key == datetime.timedelta(seconds=90.5)


def test_a_dataclass_needs_no_pydantic():
    program = """
import dataclasses, sys, confmerge
Model = dataclasses.make_dataclass("Model", [("port", int, 1)])
app = confmerge.System("app", confmerge.Values(Model), model=Model)
assert app.settings(overrides=["port=2"]) == Model(2) and app.check() == []
assert "pydantic" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_is_no_model_is_refused():
    for model in (dict, DataclassDb("h"), "Settings"):
        with pytest.raises(ConfigError, match="is not a model"):
            System("app", model=model)
    with pytest.raises(ConfigError, match="app has no model"):
        System("app").settings()


@FLAVOURS
def test_writes_take_what_a_model_holds(tmp_path, flavour):
    app = System.standard("app", model=model_with(dict[Level, datetime.timedelta], flavour))
    value = {Level.LOW: datetime.timedelta(minutes=2)}
    app.install("50-a", {"key": value}, root=tmp_path)
    app.set("key.high", datetime.timedelta(days=1), root=tmp_path)
    assert app.settings(root=tmp_path).key == value | {Level.HIGH: datetime.timedelta(days=1)}


@MODELS
def test_no_write_puts_one_wrong_value_in_place_of_another(tmp_path, model):
    write(tmp_path, {MAIN: 'level = "top"\ndb.host = "h"\n'})
    app, before = System.standard("app", model=model), snapshot(tmp_path)
    with pytest.raises(ConfigError, match="level"):
        app.install("50-a", {"level": "bottom"}, root=tmp_path)
    with pytest.raises(ConfigError, match="level"):
        app.set("level", "bottom", root=tmp_path)
    assert snapshot(tmp_path) == before
    app.set("level", Level.HIGH, root=tmp_path)
    assert app.settings(root=tmp_path).level is Level.HIGH


class Renamed(BaseModel, extra="forbid", populate_by_name=True):
    log_level: str = Field("info", alias="log-level")


def test_all_names_of_a_field_are_one_key(tmp_path, monkeypatch):
    model = model_with(Renamed, "pydantic")
    app = System.standard("app", model=model)
    write(tmp_path, {MAIN: 'key.log-level = "main"\n', DROP_IN: 'key.log_level = "drop-in"\n'})
    assert (app.settings(root=tmp_path).key.log_level, app.check(root=tmp_path)) == ("drop-in", [])
    assert app.load(root=tmp_path).origin("key.log-level").file == f"/{DROP_IN}"
    for overrides in (["key.log_level=flag"], ["key.log-level=flag"], {"key": {"log_level": "flag"}}):
        assert app.settings(root=tmp_path, overrides=overrides).key.log_level == "flag"
    for name in ("key.log-level", "log_level"):
        app.set(name, name, root=tmp_path)
        assert (tmp_path / DROP_IN).read_text() == f'key.log_level = "{name}"\n'
    app.unset("key.log_level", root=tmp_path)
    assert app.settings(root=tmp_path).key.log_level == "info"


@dataclass
class Ruled:
    token: str
    low: int = 1
    high: int = 2

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low is above high")


@pytest.mark.parametrize(
    "text", ["low = 1", 'token = "t"\nlow = 5'], ids=["secret missing", "broken already"]
)
def test_a_rule_between_keys_holds_despite_another_fault(tmp_path, text):
    write(tmp_path, {MAIN: text})
    app = System.standard("app", model=Ruled)
    with pytest.raises(ConfigError, match="low is above high"):
        app.set("low", 6, root=tmp_path)
    with pytest.raises(ConfigError, match="low is above high"):
        app.install("50-a", {"low": 6}, root=tmp_path)
    assert app.set("low", 2, root=tmp_path).plan_warnings == []


def test_a_write_says_which_rules_it_could_not_check(tmp_path):
    write(tmp_path, {MAIN: 'token = "t"\nhigh = "many"\n'})
    (warning,) = System.standard("app", model=Ruled).plan_set("low", 6, root=tmp_path).warnings
    assert (warning.code, warning.line) == ("cannot-check", 2)


def test_a_before_validator_gets_the_text_as_it_is(tmp_path):
    octal = Annotated[int, pydantic.BeforeValidator(lambda text: int(text, 8))]
    assert system_of(model_with(octal, "pydantic"), APP_KEY="0640").settings(root=tmp_path).key == 0o640


@dataclass
class Folder:
    kind: Literal["folder"] = "folder"
    path: str = "/x"
    size: int = 0


@dataclass
class Bucket:
    kind: Literal["bucket"] = "bucket"
    bucket: str = "b"
    size: str = ""


def test_a_union_of_dataclasses_takes_the_member_that_has_the_keys(tmp_path):
    app = system_of(model_with(Union[Folder, Bucket], "dataclass"))
    assert app.settings(root=tmp_path, overrides=["key.bucket=prod"]).key == Bucket(bucket="prod")
    with pytest.raises(ConfigError, match=r"key\.bucket: it must be a string"):
        app.settings(root=tmp_path, overrides={"key.bucket": 5})


@FLAVOURS
def test_a_tag_says_which_members_keys_and_types_count(tmp_path, flavour):
    write(tmp_path, {"a.toml": '[key]\nkind = "folder"\nbucket = "b"\n'})
    app = system_of(model_with(Union[Folder, Bucket], flavour))
    assert [(found.code, found.line) for found in app.check(root=tmp_path)] == [("unknown-key", 3)]
    assert app.settings(root=tmp_path, overrides=["key.size=7"]).key == Folder(size=7)
    assert app.settings(root=tmp_path, overrides=["key.kind=bucket", "key.size=7"]).key == Bucket(size="7")


def test_a_dataclass_takes_flags_and_prefers_a_number_to_a_path(tmp_path):
    flag = enum.Flag("Access", "READ WRITE")
    for annotation, expected in [(flag, flag.READ | flag.WRITE), (Union[Path, int], 3)]:
        assert (
            system_of(model_with(annotation, "dataclass"), APP_KEY="3").settings(root=tmp_path).key
            == expected
        )


def test_a_complaint_about_the_whole_config_blames_no_innocent_file(tmp_path, monkeypatch):
    write(tmp_path, {MAIN: "# nothing", DROP_IN: 'token = "t"\nlow = 5'})
    app = System.standard("app", model=Ruled)
    assert [found.file for found in app.check(root=tmp_path)] == [f"/{DROP_IN}"]
    monkeypatch.setenv("APP_HIGH", "0")
    assert [found.file for found in app.check(root=tmp_path)] == ["<config>"]


@MODELS
def test_none_is_explained_and_does_not_stop_a_log(tmp_path, model):
    app = System.standard("app", model=model)
    assert [entry.file for entry in app.load(root=tmp_path).explain("cert")] == ["<defaults>"]
    config = System("app", Values({"cert": None}), model=model).load(root=tmp_path).redacted()
    assert "# cert = null  # <values>\n" in config.to_toml(show_origin=True)


def test_set_names_the_variable_that_has_the_value_already(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_LOW", "2")
    with pytest.raises(ConfigError, match=r"\$APP_LOW decides it"):
        System.standard("app", model=Ruled).set("low", 2, root=tmp_path)
