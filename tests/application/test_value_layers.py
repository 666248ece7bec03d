"""`Values`, `Environment` and overrides: their origins, and the types that texts take."""

import datetime
import enum
import json
import pickle
from decimal import Decimal
from ipaddress import IPv4Network
from pathlib import Path

import pytest

from confmerge import ConfigError, Environment, File, Folders, Rules, System, Values, by_key

from support import write

DEFAULTS = {
    "port": 80,
    "ratio": 0.5,
    "debug": False,
    "name": "x",
    "tags": ["a"],
    "day": datetime.date(2020, 1, 1),
    "nothing": None,
    "db": {"host": "h", "maxPods": 1, "read-only": False},
    "listeners": [{"name": "web", "port": 80}],
}


def app(variables=(), **options):
    layers = Values(DEFAULTS, name="defaults"), Environment("APP_", environ=dict(variables))
    return System("app", *layers, **options)


def test_explain_shows_a_default_two_files_a_variable_and_a_flag(tmp_path, monkeypatch):
    write(tmp_path, {"a.toml": "[db]\nport = 1\n", "d/b.yaml": "db:\n  port: 2\n"})
    monkeypatch.setenv("APP_DB__PORT", "3")
    defaults = Values({"db": {"port": 0}}, name="defaults")
    system = System("app", defaults, File("/a.toml"), Folders("/d"), Environment("APP_"))
    config = system.load(root=tmp_path, overrides=["db.port=4"])
    assert config.explain("db.port").to_text().splitlines() == [
        "db.port = 4",
        "  <defaults>  overridden: a later value overrides it (/a.toml:2)",
        "      port = 0",
        "  /a.toml:2:1  overridden: a later value overrides it (/d/b.yaml:2)",
        "      port = 1",
        "  /d/b.yaml:2:3  overridden: a later value overrides it ($APP_DB__PORT)",
        "      port: 2",
        "  $APP_DB__PORT  overridden: a later value overrides it (<overrides>)",
        "      port = 3",
        "  <overrides>  effective",
        "      port = 4",
    ]
    assert config.files == ["/a.toml", "/d/b.yaml"]
    assert config.to_toml(show_origin=True) == "[db]\nport = 4  # <overrides>\n"
    assert (
        pickle.loads(pickle.dumps(config)).explain("db.port").to_dict() == config.explain("db.port").to_dict()
    )
    assert system.check(root=tmp_path, overrides=["db.port=4"]) == []


TEXTS = [
    ("port", "007", 7),
    ("port", "-1", -1),
    ("port", "0o644", 420),
    ("ratio", "2", 2.0),
    ("debug", "TRUE", True),
    ("debug", "0", False),
    ("name", "007", "007"),
    ("name", "true", "true"),
    ("name", "[1]", "[1]"),
    ("name", "", ""),
    ("name", "a=b\nc ", "a=b\nc "),
    ("tags", '["b", 1]', ["b", 1]),
    ("day", "2026-02-03", datetime.date(2026, 2, 3)),
    ("nothing", "1", "1"),
    ("new", "007", "007"),
    ("new.deep", "{}", "{}"),
]


@pytest.mark.parametrize(("key", "text", "expected"), TEXTS)
def test_a_text_takes_the_type_of_the_value_beneath_it(key, text, expected):
    variable = "APP_" + key.upper().replace(".", "__")
    loads = [
        app({variable: text}).load(),
        app().load(overrides=[f"{key}={text}"]),
        app().load(overrides={key: text}),
    ]
    assert [repr(config.value(key)) for config in loads] == [repr(expected)] * 3
    assert [config.origin(key).short for config in loads] == [f"${variable}", "<overrides>", "<overrides>"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("port", "eighty"),
        ("port", "1.5"),
        ("port", ""),
        ("port", "9" * 20),
        ("port", "9" * 5000),
        ("debug", "maybe"),
        ("ratio", "half"),
        ("tags", "b,c"),
        ("tags", '{"q": 1}'),
        ("tags", "[" * 100_000),
        ("db", "[7]"),
        ("day", "monday"),
    ],
    ids=lambda value: value[:10],
)
def test_a_wrong_text_is_blamed_by_name_and_never_quoted(key, text):
    variable = f"APP_{key.upper()}"
    for system, overrides, file in [
        (app({variable: text}), [], f"${variable}"),
        (app(), [f"{key}={text}"], "<overrides>"),
    ]:
        with pytest.raises(ConfigError) as refusal:
            system.load(overrides=overrides)
        assert (refusal.value.file, key in refusal.value.message) == (file, True)
        assert not text or text not in str(refusal.value)
        assert [(found.code, found.file) for found in system.check(overrides=overrides)] == [
            ("invalid-value", file)
        ]


def test_all_wrong_texts_come_at_once():
    with pytest.raises(ConfigError) as refusal:
        app({"APP_PORT": "tcp://10.0.0.1:80", "APP_DEBUG": "?"}).load(overrides=["ratio=x"])
    assert [refusal.value.file, *(line.origin.file for line in refusal.value.related)] == [
        "$APP_DEBUG",
        "$APP_PORT",
        "<overrides>",
    ]
    assert "enableServiceLinks" in refusal.value.help


def test_a_variable_finds_its_key_in_any_spelling():
    config = app({"APP_DB__MAXPODS": "2", "app_db__read_only": "yes", "APPLE": "1"}).load()
    assert config.value("db") == {"host": "h", "maxPods": 2, "read-only": True}
    assert config.keys() == DEFAULTS.keys()


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_the_environment_does_not_count(order):
    variables = [("APP_DB__HOST", "member"), ("APP_DB", '{"host": "table", "x": 1}')]
    variables += [("APP_NAME", "capitals"), ("app_name", "small")]
    config = app(variables[::order]).load()
    assert (config.value("db.host"), config.value("db.x"), config["name"]) == ("member", 1, "capitals")


def test_a_text_sets_one_key_whatever_the_rule_of_its_table():
    rules = Rules({"db": "replace", "tags": "append"})
    config = app({"APP_DB__HOST": "new", "APP_TAGS": '["b"]'}, rules=rules).load(overrides=["db.maxPods=2"])
    assert config.value("db") == {"host": "new", "maxPods": 2, "read-only": False}
    assert config["tags"] == ["a", "b"]


@pytest.mark.parametrize("rules", [None, Rules({"listeners": by_key("name")})])
def test_a_text_may_set_an_item_of_a_list(rules):
    config = app({"APP_LISTENERS__0__PORT": "81"}, rules=rules).load(overrides=["tags[0]=z"])
    assert (config["listeners"], config["tags"]) == ([{"name": "web", "port": 81}], ["z"])
    assert [entry.origin.short for entry in config.explain("listeners[0].port")] == [
        "<defaults>",
        "$APP_LISTENERS__0__PORT",
    ]
    assert json.dumps(config.explain("listeners").to_dict()) and config.explain("tags").to_text()
    with pytest.raises(ConfigError, match=r"<overrides>: there is no tags\[1\]"):
        app().load(overrides=["tags[1]=z"])


def test_without_a_prefix_only_known_keys_are_taken():
    system = System("app", Values({"port": 1}), Environment("", environ={"PORT": "2", "PATH": "/bin"}))
    assert (system.load().to_dict(), system.check()) == ({"port": 2}, [])


def test_a_mapping_of_overrides_has_dotted_or_nested_keys():
    config = app().load(overrides={"db.host": "a", "db": {"maxPods": "3"}, ("a.b",): 1})
    assert config.value("db") == {"host": "a", "maxPods": 3, "read-only": False}
    assert config["a.b"] == 1
    assert app().load(overrides=['"a=b".c=d=e'])["a=b"] == {"c": "d=e"}
    assert app().load(overrides=["port=1", "port=2"])["port"] == app().load(overrides="port=2")["port"] == 2


def test_a_flag_that_was_not_given_overrides_nothing():
    values = {"port": 80, "db": {"host": "a", "user": "b"}, "tags": [1], "on": True}
    flags = {"port": None, "new": None, "db.host": None, "db": {"user": None, "pool": {"size": None}}}
    for options in ({}, {"null_deletes": True}, {"rules": Rules({"db": "replace"})}):
        assert System("app", Values(values), **options).load(overrides=flags) == values
    given = {"port": 0, "db": {"host": "", "user": None}, "tags": [None], "on": False}
    assert System("app", Values(values)).load(overrides=given) == given | {"db": {"host": "", "user": "b"}}


@pytest.mark.parametrize("override", ["port", "password hunter2", "=1", "a..b=1", 5])
def test_a_malformed_override_is_refused(override):
    with pytest.raises(ConfigError) as refusal:
        app().load(overrides=[override])
    assert refusal.value.file == "<overrides>" and "hunter2" not in str(refusal.value)


def test_values_may_be_what_a_model_holds():
    level = enum.Enum("Level", {"HIGH": "high"})
    given = {
        "path": Path("/a"),
        "level": level.HIGH,
        "wait": datetime.timedelta(days=1, seconds=90.5),
        "none": datetime.timedelta(0),
        "set": {2, 1},
        "net": IPv4Network("10.0.0.0/8"),
        "price": Decimal("1.10"),
    }
    expected = {"path": "/a", "level": "high", "wait": "P1DT1M30.5S", "none": "PT0S", "set": [1, 2]}
    expected |= {"net": "10.0.0.0/8", "price": "1.10"}
    assert System("app", Values(given)).load().to_dict() == expected
    assert System("app").load(overrides=given).to_dict() == expected
    with pytest.raises(ConfigError, match=r"<values>: a\.b is a object"):
        Values({"a": {"b": object()}})


def test_values_are_copied_and_never_changed():
    given = {"db": {"host": "h"}, "tags": ["a"]}
    system = System("app", Values(given), rules=Rules({"tags": "append"}))
    given["db"]["host"] = "changed"
    assert system.load(overrides={"db.x": 1, "tags": ["b"]})["tags"] == ["a", "b"]
    assert system.load().to_dict() == {"db": {"host": "h"}, "tags": ["a"]}


def test_a_callers_files_go_between_the_defaults_and_the_variables(tmp_path):
    write(tmp_path, {"a.toml": "port = 1\nname = 'main'\nratio = 1.0", "d/b.toml": "port = 2\nratio = 2.0"})
    config = app({"APP_PORT": "3"}).load(root=tmp_path, config="/a.toml", drop_ins="/d")
    assert (config["name"], config["ratio"], config["port"]) == ("main", 2.0, 3)


def test_reprs_are_short():
    config = app().load(overrides=["port=1"])
    assert repr(config) == "<Config 11 settings under port, ratio, debug, name, tags, ...>"
    assert (
        repr(config.explain("port")) == "<Explanation of port: <defaults> overridden, <overrides> effective>"
    )
    assert repr(Environment("APP_", environ={"APP_A": "b"})) == "Environment('APP_')"
