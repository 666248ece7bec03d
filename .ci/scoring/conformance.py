"""Judge a load by what `containerd config dump` printed for the same files."""

import json
from functools import cache

import tomli

from confmerge import ConfigError, containerd

from .cases import FIXTURES
from .nodes import make_node


def judge(case, release):
    """confmerge refuses the trees that containerd refused, and has the same values for the others."""
    expect = case["expect"][release]
    try:
        config = containerd.load("/config.toml", release, root=make_node(case["files"]), defaults=True)
    except ConfigError as error:
        return None if "refused" in expect else f"containerd loads it; confmerge says: {error}"
    if "refused" in expect:
        return f"confmerge loads it; containerd says: {expect['refused']}"
    unset = {tuple(key) for key in expect["unset"]}
    theirs = {key: value for key, value in _defaults(release).items() if key not in unset}
    theirs.update(_leaves(expect["set"]))
    ours = dict(_leaves(config.to_dict()))
    differences = [
        f"\n    {list(key)}: containerd {theirs.get(key, 'has none')}, confmerge {ours.get(key, 'has none')}"
        for key in sorted(theirs.keys() | ours.keys())
        if theirs.get(key) != ours.get(key)
    ]
    return "".join(differences[:5]) or None


@cache
def _defaults(release):
    printed = FIXTURES / "containerd/releases" / release / "defaults.toml"
    return dict(_leaves(tomli.loads(printed.read_text())))


def _leaves(table, prefix=()):
    """Yield (key path, JSON text), so that 1, 1.0 and true differ. Leave out empty tables and `imports`."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*prefix, key))
        elif (*prefix, key) != ("imports",):
            yield (*prefix, key), json.dumps(value, sort_keys=True, default=str)
