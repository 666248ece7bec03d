"""Each public class has a short `repr` of its own, which says something and holds no credential."""

import inspect
import json
from importlib import import_module

import pytest
from pulls import CERTS, MAIN, TABLE, make_node

import confmerge
from confmerge import ConfigError, RestartError, Rules, by_key, cni, containerd
from confmerge.testing import ConfigTree, ContainerdNode, FakeRestart

from support import IMPORTS

URL = "https://me:hunter2@a.example"
NETWORK = {"cniVersion": "1.0.0", "name": "net", "plugins": [{"type": "bridge", "password": "hunter2"}]}
FILES = {
    MAIN: f'version = 2\n{IMPORTS}pasword = "hunter2"\n[{TABLE}]\nconfig_path = "{CERTS}"\n',
    f"{CERTS}/docker.io/hosts.toml": f'[host."{URL}"]\ncapabilities = ["pull"]\n',
    "/net.conflist": json.dumps(NETWORK),
}
CLASSES = {
    thing.__name__
    for package in map(
        import_module, ["confmerge", "confmerge.containerd", "confmerge.cni", "confmerge.testing"]
    )
    for name in package.__all__
    if inspect.isclass(thing := getattr(package, name))
}


@pytest.fixture(scope="module")
def reprs(tmp_path_factory):
    """The `repr` of one object of each public class. Each holds a credential if it can."""
    root = make_node(tmp_path_factory.mktemp("node"), FILES)
    node, config = containerd.Node("2.1", root), confmerge.load(MAIN, root=root)
    mirror = containerd.Mirror("https://b", skip_verify=True, headers={"X-Tenant": "hunter2"})
    node.add_mirror("cache", "docker.io", mirror)
    plan = node.plan_install("50-a", {"proxy_plugins": {"a": {"type": "snapshot", "address": URL}}})
    result, status = plan.apply(), node.status()
    pull = containerd.resolve_image("nginx", MAIN, "2.1", root=root)
    table = cni.RouteTable()
    table.add(cni.Route("10.0.0.0/8", "eth0"))
    objects = [
        *(config, config.explain("pasword"), config.assignments[1], confmerge.Origin(URL, 1, 1)),
        *(confmerge.Related(config.origin("version"), f"see {URL}"), ConfigError(URL), RestartError(URL)),
        *confmerge.diff(confmerge.merge({"password": "hunter2"}), confmerge.merge({"password": "hunter22"})),
        containerd.check(MAIN, "2.1", root=root, show_secrets=True)[0],
        confmerge.doctor(root, "2.1", show_secrets=True),
        confmerge.compare([root], "2.1"),
        Rules({"tags": "union", "ports": by_key("id"), "limit": max}),
        *(confmerge.System("app"), confmerge.File(URL), confmerge.Folders(URL)),
        *(confmerge.Values({"a": URL}), confmerge.Environment("A_", environ={"A_B": "hunter2"})),
        *(node, plan, result, status, *status.drop_ins, *status.mirrors, mirror),
        *(pull, pull.endpoints[0], *pull.skipped),
        *(table, *table.routes, *table.entries, cni.load("/net.conflist", root=root)),
        *cni.predict_routes(["/net.conflist"], networks="net", root=root),
        *(ConfigTree(root, "2.1"), ContainerdNode(root, "2.1"), FakeRestart()),
    ]
    return {type(one).__name__: repr(one).replace(str(root), "ROOT") for one in objects}


@pytest.mark.parametrize("name", sorted(CLASSES))
def test_every_public_class(reprs, name):
    assert name in reprs, "add an object of the class to the fixture"
    text = reprs[name]
    assert text.lstrip("<").startswith(name)
    assert "hunter2" not in text and " at 0x" not in text
    assert len(text) <= 150 and text.isprintable()


@pytest.mark.parametrize(
    "text",
    [
        "<Plan to change /etc/containerd/conf.d/50-a.toml, 1 warning>",
        "<Result changed /etc/containerd/conf.d/50-a.toml, restart required, 1 warning>",
        f"<Finding warning unknown-key at {MAIN}:3:1>",
        "<Change changed password>",
        "<Rules limit: max, ports: by_key('id'), tags: union>",
        "Mirror('https://b', skip_verify=True, headers=<hidden>)",
        "<Pull of docker.io/library/nginx:latest: 2 endpoints>",
        "<Status 1 drop-in, 1 mirror, not running>",
        "<Network net: bridge>",
        "<RouteEntry 10.0.0.0/8 dev eth0: active>",
        "<ConfigTree of containerd 2.1 at ROOT>",
        "<FakeRestart succeeds, 0 calls>",
    ],
)
def test_what_a_repr_says(reprs, text):
    assert text in reprs.values()


def test_rules_stay_short():
    assert repr(Rules.default()) == "Rules.default()"
    assert repr(Rules()) == "<Rules with no pattern>"
    assert repr(Rules({"a": "union"}, base=Rules.default())).startswith("<Rules a: union, ")
    assert repr(Rules(dict.fromkeys("abcde", "union"))).endswith(", and 2 more>")
