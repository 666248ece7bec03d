"""Write what a program can see of the installed confmerge to api.json.

pytest runs this file under each version, since the fixtures are part of the API.
"""

import inspect
import json
from collections import abc
from importlib import import_module
from pathlib import Path

import pytest

import confmerge
from confmerge import cni, containerd

PACKAGES = ["confmerge", "confmerge.containerd", "confmerge.cni"]
# Users get these from a function, and never build one.
RESULTS = {"Assignment", "Config", "Explanation", "Network", "Plan", "Prediction"}
PROTOCOLS = [abc.Mapping, abc.Iterable, abc.Sized, abc.Hashable, tuple, Exception, KeyError, ValueError]
MAIN = "/etc/containerd/config.toml"
NETWORK = {"cniVersion": "1.0.0", "name": "net", "plugins": [{"type": "bridge"}]}


def parameters(function):
    """A default of None is a missing one; the others are given by their repr."""
    return [
        {"name": one.name, "kind": one.kind.name, "default": None if one.default is one.empty else shown(one)}
        for one in inspect.signature(function).parameters.values()
    ]


def shown(parameter):
    default = parameter.default
    return repr(float(default) if type(default) is int else default)  # 60 and 60.0 are one timeout


def error_of(function, *arguments, **options):
    with pytest.raises(confmerge.ConfigError) as caught:
        function(*arguments, **options)
    return caught.value


def samples(tree, sandbox):
    """An object of each public class, since `dir` of a class misses what `__init__` sets."""
    tree.drop_in("10-a", "version = 2\noom_score = 1\nmisspelt = 1")
    tree.write("/net.conflist", json.dumps(NETWORK))
    config, node = tree.load(), containerd.Node("2.1", tree.root)
    plan = node.plan_install("50-b", {"oom_score": 2})
    table = cni.RouteTable()
    table.add(cni.Route("10.0.0.0/8", "eth0"))
    finding = containerd.check(MAIN, "2.1", root=tree.root)[0]
    objects = [
        *(config, config.origin("oom_score"), config.explain("oom_score"), config.assignments[0]),
        *(confmerge.Rules.default(), finding, node, plan, plan.changes[0], plan.apply()),
        *(table, table.routes[0], table.entries[0], cni.load("/net.conflist", root=tree.root)),
        *cni.predict_routes(["/net.conflist"], networks="net", root=tree.root),
    ]
    return {type(one).__name__: one for one in objects} | {
        "config_tree": tree,
        "containerd_node": sandbox,
        "ConfigError": error_of(confmerge.load, "/gone.toml", root=tree.root),
        "missing key": error_of(config.value, "gone"),
        "malformed key": error_of(config.value, "a..b"),
    }


def refusals(sandbox):
    node, fragment = sandbox.node, {"oom_score": 2}
    sandbox.main('version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]')
    outdated = node.plan_install("50-a", fragment)
    sandbox.drop_in("90-theirs", "oom_score = 1")
    sandbox.write("/etc/k0s/containerd.toml", "version = 2")
    return {
        "outdated plan": error_of(outdated.apply),
        "overridden fragment": error_of(node.install, "50-a", fragment),
        "another tool's file": error_of(node.install, "90-theirs", fragment),
        "bad name": error_of(node.install, "../a", fragment),
        "k0s's file": error_of(containerd.Node("2.1", sandbox.root, distro="k0s").install, "50-a", fragment),
    }


@pytest.mark.containerd("2.1")
def test_describe(config_tree, containerd_node, containerd_release):
    facts, calls = [f"containerd_release is {containerd_release}"], {}
    objects = samples(config_tree, containerd_node)
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            value = getattr(package, name)
            facts.append(f"{package.__name__}.{name}")
            if inspect.isclass(value) and isinstance(objects.get(name), value):
                facts.append(f"{name} is what the functions return")
            if callable(value) and name not in RESULTS:
                calls[f"{package.__name__}.{name}"] = parameters(value)
    for label, sample in objects.items():
        facts += [f"{label} is a {kind.__name__}" for kind in PROTOCOLS if isinstance(sample, kind)]
        for name in (name for name in dir(sample) if not name.startswith("_")):
            facts.append(f"{label}.{name}")
            if inspect.ismethod(member := getattr(sample, name)):
                calls[f"{label}.{name}"] = parameters(member)
    for label in ("Result", "Origin"):
        facts.append(f"{label} unpacks as {[type(part).__name__ for part in objects[label]]}")
    facts += [f"{label}: {error.code}" for label, error in refusals(containerd_node).items()]
    facts += [f"confmerge.{name}" for name in ["__version__"] if hasattr(confmerge, name)]
    Path("api.json").write_text(json.dumps({"facts": facts, "calls": calls}))
