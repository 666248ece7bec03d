import copy
import enum
import pickle

import pytest
import tomli

import confmerge
from confmerge import ConfigError, Rules, by_key, merge

from support import FIXTURES


@pytest.mark.parametrize("folder", sorted((FIXTURES / "merge").iterdir()), ids=lambda path: path.name)
def test_fixture_gives_its_expected_values_and_origins(folder, monkeypatch):
    monkeypatch.chdir(folder)
    rules = None
    if (folder / "rules.toml").exists():
        written = tomli.loads((folder / "rules.toml").read_text()).items()
        rules = Rules({key: by_key(*how["by_key"]) if isinstance(how, dict) else how for key, how in written})
    dump = confmerge.load("config.toml", rules=rules).to_toml(show_origin=True)
    assert dump == (folder / "expected.toml").read_text()


def outcomes(config, key):
    return [entry.outcome for entry in config.explain(key)]


@pytest.mark.parametrize("empty", [False, 0, "", []], ids=repr)
def test_an_empty_value_overrides_in_a_plugin(empty):
    assert (
        merge({"plugins": {"p": {"a": "x"}}}, {"plugins": {"p": {"a": empty}}}).value("plugins.p.a") == empty
    )


def test_an_empty_value_is_ignored_only_on_containerds_own_keys():
    config = merge(
        {"root": "/a", "debug": {"level": "x", "mine": 1}},
        {"root": "", "debug": {"level": "", "mine": 0}},
        rules=Rules.default(),
    )
    assert config == {"root": "/a", "debug": {"level": "x", "mine": 0}}
    assert outcomes(config, "root") == ["effective", "empty-ignored"]


def test_union_tells_types_apart():
    config = merge(
        {"a": [1, {"x": 1}]}, {"a": [1.0, True, 1, {"x": True}, {"x": 1}, True]}, rules=Rules({"a": "union"})
    )
    assert repr(config["a"]) == "[1, {'x': 1}, 1.0, True, {'x': True}]"
    assert [config.origin(["a", at]).file for at in (0, -1)] == ["<mapping 1>", "<mapping 2>"]
    assert outcomes(config, "a[0]") == ["effective", "duplicate"]


def test_own_rules_start_plain_unless_built_on_the_default():
    layers = {"disabled_plugins": ["a"], "x": [1]}, {"disabled_plugins": ["b"], "x": [2]}
    assert merge(*layers, rules=Rules({"x": "append"})) == {"disabled_plugins": ["b"], "x": [1, 2]}
    built = Rules({"x": "append"}, base=Rules.default())
    assert merge(*layers, rules=built) == {"disabled_plugins": ["a", "b"], "x": [1, 2]}
    assert merge(*layers, rules=Rules({"**": "merge"}, base=built)) == layers[1]


PATTERNS = {
    "star": ({"a.*": "union"}, ("a", "b"), "union"),
    "star is one key": ({"a.*": "union"}, ("a", "b", "c"), "merge"),
    "no key between": ({"a.**.c": "union"}, ("a", "c"), "union"),
    "keys between": ({"a.**.c": "union"}, ("a", "x", "y", "c"), "union"),
    "quoted star": ({'a."*"': "union"}, ("a", "b"), "merge"),
    "quoted dot": ({'"x.y".z': "union"}, ("x.y", "z"), "union"),
    "literal wins": ({"a.b": "append", "a.*": "union"}, ("a", "b"), "append"),
    "later wins": ({"*.b": "append", "a.*": "union"}, ("a", "b"), "union"),
    "index skipped": ({"a.b": "append"}, ("a", 3, "b"), "append"),
}


@pytest.mark.parametrize(("rules", "key", "strategy"), PATTERNS.values(), ids=PATTERNS)
def test_patterns(rules, key, strategy):
    assert Rules(rules).strategy_for(key) == strategy


BAD_RULES = {
    "misspelt strategy": ({"a": "unoin"}, "unknown strategy"),
    "number as strategy": ({"a": 3}, "unknown strategy"),
    "by_key not called": ({"a": by_key}, "needs its fields"),
    "one argument": ({"a": lambda one: one}, "must take"),
    "empty part": ({"a..b": "union"}, "not a TOML dotted key"),
    "star in a part": ({"a*": "union"}, "not a TOML dotted key"),
    "empty pattern": ({"": "union"}, "not a TOML dotted key"),
    "index": ({"a[0]": "union"}, "no array index"),
    "number as pattern": ({3: "union"}, "must be a dotted key"),
    "list": (["a"], "takes a mapping"),
}


@pytest.mark.parametrize(("rules", "cause"), BAD_RULES.values(), ids=BAD_RULES)
def test_a_typo_in_rules_fails_at_construction(rules, cause):
    with pytest.raises(ConfigError, match=cause):
        Rules(rules)


def test_by_key_merges_inside_items_under_the_same_rules():
    rules = Rules({"r": by_key("dst", "metric"), "r.tags": "append"})
    first = {"r": [{"dst": "a", "gw": 1, "tags": [1]}, {"dst": "a", "metric": 1}]}
    config = merge(first, {"r": [{"dst": "a", "gw": 2, "tags": [2]}, {"dst": "b"}]}, rules=rules)
    assert config["r"] == [{"dst": "a", "gw": 2, "tags": [1, 2]}, {"dst": "a", "metric": 1}, {"dst": "b"}]
    assert outcomes(config, "r[0].gw") == ["overridden", "effective"]


def test_by_key_refuses_an_item_without_identity():
    with pytest.raises(ConfigError, match="merged by dts"):
        merge({"r": [{"dst": 1}]}, {"r": [{"dst": 1}]}, rules=Rules({"r": by_key("dts")}))


def test_a_function_keeps_the_origins_of_what_it_passes_on():
    rules = Rules({"most": max, "sum": lambda a, b: a + b, "sorted": lambda a, b: sorted(a + b)[:2]})
    config = merge({"most": 5, "sum": 1, "sorted": [3, 1]}, {"most": 2, "sum": 2, "sorted": [2]}, rules=rules)
    assert config == {"most": 5, "sum": 3, "sorted": [1, 2]}
    assert [config.origin(key).file[-2] for key in ("most", "sum", "sorted[0]", "sorted[1]")] == list("1212")
    assert outcomes(config, "most") == ["effective", "combined"]


def test_inputs_are_neither_changed_nor_aliased():
    layers = [
        {"a": {"b": [1]}, "disabled_plugins": ["x"]},
        {"a": {"c": [{"d": 1}]}, "disabled_plugins": ["y"]},
    ]
    before = copy.deepcopy(layers)
    config = merge(*layers)
    config.to_dict()["a"]["c"][0]["d"] = config["a"]["b"][0] = config.explain("a.b")[0].value[0] = 9
    assert layers == before
    layers[0]["a"]["b"].append(2)
    assert config["a"] == {"b": [1], "c": [{"d": 1}]}
    with pytest.raises(TypeError):
        config["a"]["b"] = 1


def test_a_config_among_the_layers_keeps_its_origins():
    loaded = confmerge.load(FIXTURES / "merge/two-drop-ins/config.toml")
    config = merge(loaded, {"version": 3})
    assert config.origin(["plugins", "io.containerd.grpc.v1.cri", "cni", "bin_dir"]).line == 4
    assert (config["version"], loaded["version"]) == (3, 2)


def test_python_values_become_plain():
    kind = enum.Enum("Kind", {"A": "a"}, type=str)
    assert merge({"x": (kind.A, 1)}).to_toml() == 'x = ["a", 1]\n'


BAD_LAYERS = {
    "number as key": ({1: 2}, "wrong-type"),
    "set": ({"a": {1, 2}}, "wrong-type"),
    "65 bits": ({"a": 2**63}, "limit-exceeded"),
    "pairs": ([("a", 1)], "invalid-input"),
}


@pytest.mark.parametrize(("layer", "code"), BAD_LAYERS.values(), ids=BAD_LAYERS)
def test_what_a_config_cannot_hold_is_refused(layer, code):
    with pytest.raises(ConfigError) as caught:
        merge(layer)
    assert caught.value.code == code


def test_a_missing_key_is_both_kinds_of_error_and_names_the_nearest():
    config = merge({"grpc": {"address": "x"}})
    with pytest.raises(KeyError) as caught:
        config.value("grpc.adress")
    assert isinstance(caught.value, ConfigError)
    assert (
        str(pickle.loads(pickle.dumps(caught.value)))
        == "no such key: grpc.adress\n  help: did you mean grpc.address?"
    )
    assert config.get("nothing") is None


def test_diff_of_two_configs():
    changes = confmerge.diff(merge({"a": 1, "b": 1, "t": {}}), merge({"a": True, "t": {"c": 2}}))
    assert [(change.group, change.key, change.before, change.after) for change in changes] == [
        ("changed", "a", 1, True),
        ("removed", "b", 1, None),
        ("added", "t.c", None, 2),
    ]
