"""Which rules `load` applies when the caller names none."""

import pickle

import pytest

import confmerge
from confmerge import Rules, load, load_all, merge
from confmerge._load import default_rules
from confmerge.containerd._facts.key_history import RECORDED_RELEASES
from confmerge.containerd._facts.schema import upstream_build

from support import write

EARLIER = 'disabled_plugins = ["a"]\nmetrics.address = "x"\n'
LATER = 'disabled_plugins = ["b"]\nmetrics.address = ""\n'
PLAIN, CONTAINERDS = (["b"], ""), (["a", "b"], "x")


@pytest.fixture
def loaded(tmp_path):
    def loaded(main, drop_in, folder="/app", **options):
        write(
            tmp_path,
            {f"{folder[1:]}/a.toml": f'imports = ["b.toml"]\n{main}', f"{folder[1:]}/b.toml": drop_in},
        )
        return load(f"{folder}/a.toml", root=tmp_path, **options)

    return loaded


def result(config):
    return config["disabled_plugins"], config.value("metrics.address")


@pytest.mark.parametrize(
    "line",
    ["workers = 4", "temp = 0.7", "state = true", "debug.level = 3", 'version = "1.0"', "plugins = []"],
)
def test_the_later_value_wins_in_another_programs_files(loaded, tmp_path, line):
    assert result(loaded(EARLIER + line, LATER)) == PLAIN
    assert result(loaded(EARLIER, LATER + line)) == PLAIN
    assert result(load_all(["/app/*.toml"], root=tmp_path)) == PLAIN
    assert result(loaded(EARLIER + line, LATER, rules=Rules.default())) == CONTAINERDS


@pytest.mark.parametrize("line", ["", 'Root = "/a"', "debug.typo = 1", "plugins.mine.a = 1"])
def test_in_doubt_the_files_are_containerds(loaded, line):
    assert result(loaded(EARLIER + line, LATER)) == CONTAINERDS


@pytest.mark.parametrize(
    "sign",
    [
        "version = 2",
        "oom_score = 1",
        "ttrpc.uid = 0",
        "plugins.cri.a = 1",
        'plugins."io.containerd.grpc.v1.cri".a = 1',
        'root = "/data/containerd"',
        'grpc.address = "/run/containerd.sock"',
    ],
)
def test_a_typo_does_not_take_containerds_rules_from_its_files(loaded, sign):
    assert result(loaded(EARLIER + "typo = 1", LATER + sign)) == CONTAINERDS


def test_a_disabled_plugin_and_the_main_files_path_are_signs_too(loaded):
    assert loaded('typo = 1\ndisabled_plugins = ["cri"]', LATER)["disabled_plugins"] == ["cri", "b"]
    assert result(loaded(EARLIER + "typo = 1", LATER, folder="/etc/containerd")) == CONTAINERDS


def test_an_empty_value_of_a_type_that_containerd_refuses_always_overrides(loaded):
    config = loaded(
        'version = 1\ntemp = 0.7\nstate = true\nroot = "/a"', 'temp = 0.0\nstate = false\nroot = ""'
    )
    assert config == {"version": 1, "temp": 0.0, "state": False, "root": "/a"}
    assert merge(loaded("version = 1\ntemp = 0.7", ""), {"temp": 0.0})["temp"] == 0.0


def test_in_a_merge_a_file_that_tells_nothing_follows_the_others(loaded):
    user = pickle.loads(pickle.dumps(loaded(LATER, "")))
    assert result(merge(loaded(EARLIER, "workers = 4"), user)) == PLAIN
    assert result(merge(loaded(EARLIER, "version = 2"), user)) == CONTAINERDS
    assert result(merge(loaded(EARLIER, ""), user)) == CONTAINERDS
    with pytest.raises(confmerge.ConfigError, match="conflict"):
        merge(loaded(EARLIER, "workers = 4"), loaded(LATER, "version = 2"))


@pytest.mark.parametrize(("line", "is_merged"), [("workers = 4", False), ("version = 2", True), ("", True)])
def test_a_backup_brings_old_values_back_only_as_in_containerd(tmp_path, line, is_merged):
    files = {"d/a.toml": 'root = "/new"', "d/a.toml~": 'root = "/old"'}
    write(tmp_path, files | {"config.toml": f'imports = ["d/*"]\n{line}'})
    config = load("/config.toml", root=tmp_path)
    assert (config["root"], list(config.skipped)) == (("/old", []) if is_merged else ("/new", ["/d/a.toml~"]))
    assert load_all(["/config.toml", "/d/a.toml~"], root=tmp_path).files[1] == "/d/a.toml~"


def test_the_types_are_those_of_every_release():
    kinds = {"string": str, "int": int, "bool": bool, "[string]": list, "table": dict, "map": dict}
    known = {}
    for release in RECORDED_RELEASES:
        for name, field in upstream_build(release).schema.fields.items():
            known[name] = kinds[field.kind]
            if field.kind == "table" and name != "plugins":
                known |= {f"{name}.{inner}": kinds[member.kind] for inner, member in field.fields.items()}
    assert known == default_rules._TYPES
