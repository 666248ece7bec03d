"""What must hold for any tree, on seeded random ones and on every fixture."""

import copy
import re

import pytest
import tomli

import confmerge
from confmerge import Rules, containerd

from random_trees import random_tree
from support import FIXTURES, RELEASES, assert_all_accounted_for, leaves, snapshot, write

SEEDS = range(60)
RULES = [
    None,
    Rules({"**": "union"}),
    Rules({"**.pod_annotations": "prepend", "plugins.*": "replace"}),
    Rules({"**.options": lambda a, b: b}),
]


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", SEEDS)
def test_under_rules(tmp_path, seed):
    files = random_tree(seed)
    main, before = write(tmp_path, files), snapshot(tmp_path)
    config = confmerge.load(main, rules=RULES[seed % len(RULES)])
    assert_all_accounted_for(config, "")
    assert snapshot(tmp_path) == before

    for entry in config.assignments:
        with open(entry.file, encoding="utf-8", newline="") as file:
            rest = file.read().split("\n")[entry.line - 1][entry.column - 1 :]
        dotted = re.match(r"\[?([^=\]]+)", rest)[1]
        (written,) = leaves(tomli.loads(f"_.{dotted} = 0")["_"])
        assert entry.written_key[-len(written) :] == written

    for dump in (config.to_toml(), config.to_toml(show_origin=True)):
        again = confmerge.load(write(tmp_path / "dump", {"config.toml": dump}))
        assert (again.to_dict(), leaves(again.to_dict())) == (config.to_dict(), leaves(config.to_dict()))

    layers = [tomli.loads(text) for text in files.values()]
    untouched = copy.deepcopy(layers)
    confmerge.merge(*layers, rules=RULES[seed % len(RULES)])
    assert layers == untouched


def loads_on_each_release(root):
    for release in RELEASES:
        try:
            yield release, containerd.load("/config.toml", release, root=root)
        except confmerge.ConfigError as error:
            assert error.line


@pytest.mark.sample(3)
@pytest.mark.parametrize("seed", SEEDS)
def test_on_each_release(tmp_path, seed):
    write(tmp_path, random_tree(seed))
    for release, applied in loads_on_each_release(tmp_path):
        assert_all_accounted_for(applied, tmp_path)
        dump = leaves(containerd.load("/config.toml", release, root=tmp_path, defaults=True).to_dict())
        assert leaves(applied.to_dict()).items() <= dump.items()
        assert all(applied.origin(key).line for key in leaves(applied.to_dict()) if key != ("version",))
    assert all(finding.line and finding.help for finding in containerd.check("/config.toml", root=tmp_path))


@pytest.mark.sample(14)
@pytest.mark.parametrize(
    "tree", sorted(FIXTURES.glob("containerd/*/*/tree")), ids=lambda path: path.parent.name
)
def test_on_each_fixture(tree):
    for _, applied in loads_on_each_release(tree):
        assert_all_accounted_for(applied, tree)
