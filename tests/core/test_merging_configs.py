"""Which rules `merge` and `load` apply when the caller names none."""

import pytest

import confmerge
from confmerge import ConfigError, Folders, Rules, System, by_key, containerd, merge

from support import CRI, write

FULL = {"temp": 0.7, "state": True, "root": "/a", "disabled_plugins": ["x"], "metrics": {"address": ":90"}}
EMPTY = {"temp": 0.0, "state": False, "root": "", "disabled_plugins": [], "metrics": {"address": ""}}
LISTENERS = "listeners: [{name: web, port: 80}, {name: admin, port: 81}]"
BY_NAME = Rules({"listeners": by_key("name")})


@pytest.fixture
def app(tmp_path_factory):
    """The Config of an application with these YAML drop-ins."""

    def load(*texts, **options):
        folder = tmp_path_factory.mktemp("app")
        write(folder, {f"{number}.yaml": text for number, text in enumerate(texts)})
        return System("app", Folders(folder), **options).load()

    return load


def test_between_mappings_the_later_value_wins(app):
    assert merge(FULL, EMPTY) == EMPTY
    assert merge(merge(FULL), merge(EMPTY)) == EMPTY
    assert merge(FULL, app(merge(EMPTY).to_json())) == EMPTY
    assert merge({"proxy_plugins": {"p": {"a": 1}}}, {"proxy_plugins": {"p": {"b": 2}}}).value(
        "proxy_plugins.p.a"
    )
    assert merge(FULL, {"temp": None})["temp"] is None
    assert merge(FULL, EMPTY, rules=Rules.default()) == FULL


def test_a_config_brings_its_rules_through_every_later_merge(app):
    config = app(LISTENERS, rules=BY_NAME)
    once = merge({"listeners": [{"name": "first"}]}, config)
    twice = merge(once, merge({"listeners": [{"name": "web", "port": 8080}]}))
    assert twice["listeners"] == [
        {"name": "first"},
        {"name": "web", "port": 8080},
        {"name": "admin", "port": 81},
    ]
    assert merge(config, {"listeners": []}, rules=Rules())["listeners"] == []
    assert merge(merge({"a": [1]}, rules=Rules({"a": "append"})), {"a": [2]})["a"] == [1, 2]


def test_a_null_deletes_in_a_later_mapping_and_from_an_earlier_one(app):
    config = app(
        "a: 1\nt: {x: 1}\nfresh: null", "gone: null\nt: {y: null}\nfresh: {new: 1}", null_deletes=True
    )
    assert merge(config, {"a": None, "never": None}) == {"t": {"x": 1}, "fresh": {"new": 1}}
    merged = merge({"gone": 1, "t": {"y": 1, "z": 1}, "fresh": {"old": 1}}, config)
    assert merged == {"a": 1, "t": {"x": 1, "z": 1}, "fresh": {"new": 1}}
    assert [entry.outcome for entry in merged.explain("gone")] == ["deleted", "deletes"]
    assert "a" not in merge(config, {"a": None}, rules=Rules())


def test_a_null_deletes_inside_an_item_that_is_merged_by_key(app):
    config = app("listeners: [{name: web, tls: null}]", rules=BY_NAME, null_deletes=True)
    defaults = {"listeners": [{"name": "admin", "tls": True}, {"name": "web", "tls": True}]}
    assert merge(defaults, config)["listeners"] == [{"name": "admin", "tls": True}, {"name": "web"}]


def test_rules_for_different_keys_all_apply(app):
    first, second = (
        app("a: [1]\nn: 1", rules=Rules({"a": "append"})),
        app("b: 5\nn: 2", rules=Rules({"b": max})),
    )
    assert merge(first, second, {"a": [2], "b": 3}) == {"a": [1, 2], "b": 5, "n": 2}
    assert merge(merge(first, second), {"a": [2], "b": 3}) == {"a": [1, 2], "b": 5, "n": 2}
    assert merge(first, app("a: [3]", rules=Rules({"a": "append"})))["a"] == [1, 3]


CONFLICTS = {
    "one pattern": (
        "x: 1",
        {"rules": Rules({"t.a": "union"})},
        't.a: in one "append", and in another "union"',
    ),
    "two patterns": (
        "t: {a: [1]}",
        {"rules": Rules({"*.a": "union"})},
        't.a: in one "append", and in another "u',
    ),
    "no rule": ("t: {a: [2]}", {}, 't.a: in one "append", and in another "merge"'),
    "null": (
        "t: null",
        {"null_deletes": True},
        "t: in one a null deletes it, and in another a null is a value",
    ),
}


@pytest.mark.parametrize(("text", "options", "message"), CONFLICTS.values(), ids=CONFLICTS)
def test_rules_that_conflict_are_refused_until_the_caller_chooses(app, text, options, message):
    configs = app("t: {a: [1]}", rules=Rules({"t.a": "append"})), app(text, **options)
    with pytest.raises(ConfigError, match=f"conflict at {message}"):
        merge(*configs)
    assert merge(*configs, {"t": {"a": [9]}}, rules=Rules()).value("t.a") == [9]


def test_containerds_rules_never_drop_a_value_of_an_applications_config(app, tmp_path):
    loaded = confmerge.load(write(tmp_path, {"config.toml": "temp = 0.7"}))
    assert merge(loaded, app("temp: 0.2"))["temp"] == 0.2
    assert merge(loaded, app("temp: 0.0"))["temp"] == 0.0
    loaded = confmerge.load(write(tmp_path, {"config.toml": 'version = 2\ntemp = "/a"'}))
    with pytest.raises(ConfigError, match="conflict at temp"):
        merge(loaded, app("temp: ''"))


@pytest.mark.parametrize(("release", "keeps"), [("1.7", False), ("2.1", True)])
def test_a_releases_config_merges_as_that_release_does(tmp_path, release, keeps):
    main = write(tmp_path, {"config.toml": f'version = 2\noom_score = 1\n[{CRI}]\nstream_server_port = "1"'})
    later = {"oom_score": 0, "plugins": {"io.containerd.grpc.v1.cri": {"stream_server_address": "a"}}}
    merged = merge(containerd.load(main, release), later)
    assert merged["oom_score"] == 1
    assert ("stream_server_port" in merged.value(CRI)) is keeps


def test_two_layers_built_on_one_config_count_its_lines_once(app):
    base = app("a: 1")
    merged = merge(merge(base, {"b": 1}), merge(base, {"c": 1}))
    assert [entry.outcome for entry in merged.explain("a")] == ["effective"]
    assert merged.files.count(base.files[0]) == 1


@pytest.mark.parametrize(
    ("suffixes", "expected"),
    [("toml toml", FULL | {"temp": 0.0, "state": False}), ("json json", EMPTY), ("toml yaml", EMPTY)],
)
def test_load_applies_containerds_rules_only_to_toml(tmp_path, suffixes, expected):
    paths = [tmp_path / f"containerd-{number}.{suffix}" for number, suffix in enumerate(suffixes.split())]
    for path, config in zip(paths, [merge(FULL, {"imports": [paths[1].name]}), merge(EMPTY)]):
        path.write_text(config.to_toml() if path.suffix == ".toml" else config.to_json())
    assert confmerge.load(paths[0]) == confmerge.load_all(paths) == expected
    assert merge(confmerge.load(paths[0]), EMPTY) == expected
    assert confmerge.load(paths[0], rules=Rules()) == EMPTY


@pytest.mark.parametrize(
    ("earlier", "later"), [('"on"', "false"), ("1", "false"), ("0.7", "0"), ("{a = 1}", '""'), ('"x"', "[]")]
)
def test_an_empty_value_of_another_type_overrides(tmp_path, earlier, later):
    main = write(tmp_path, {"config.toml": f'imports = ["b"]\nstate = {earlier}', "b": f"state = {later}"})
    assert confmerge.load(main).to_toml() == f"state = {later}\n"


def test_ignore_empty_takes_none_for_not_given():
    assert merge({"a": "x"}, {"a": None}, rules=Rules({"**": "ignore-empty"})) == {"a": "x"}
