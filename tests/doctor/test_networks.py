"""Which IPAM programs a network needs, and whether the file that wins is the cluster's network."""

import pytest

import confmerge

from sound_nodes import NETWORK, PROGRAM, build, network

FOLDER = "/etc/cni/net.d"
PLUGINS = ("azure-vnet", "antrea", "cilium-cni", "weave-net", "istio-cni", "linkerd-cni", "host-local", "new")
INSTALLED = {f"/opt/cni/bin/{name}": PROGRAM for name in PLUGINS}


def findings(root, changes):
    found = confmerge.doctor(build(root, INSTALLED | changes), "2.1").findings
    return [(one.code, one.severity, one.file) for one in found if one.file.startswith(FOLDER)]


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("plugin", "ipam", "expected"),
    [
        ("azure-vnet", "azure-cns", []),
        ("antrea", "static", []),
        ("azure-vnet", "azure-vnet-ipam", [("missing-cni-plugin", "error", NETWORK)]),
        ("calico", "calico-ipam", [("missing-cni-plugin", "error", NETWORK)]),
        ("new", "own", [("not-checked", "note", NETWORK)]),
    ],
)
def test_an_ipam_program_is_missed_only_if_the_plugin_runs_it(tmp_path, plugin, ipam, expected):
    assert findings(tmp_path, {NETWORK: network({"type": plugin, "ipam": {"type": ipam}})}) == expected


def multus(delegate):
    return network({"type": "multus", "delegates": [{"plugins": [{"type": delegate}]}]})


def pods(*names):
    return {f"/var/log/pods/kube-system_{name}-x7k2p_1/agent/0.log": "" for name in names}


CALICO, CILIUM, FLANNEL, BRIDGE = map(network, ("calico", "cilium-cni", "flannel", "bridge"))
KUBE_ROUTER = network({"type": "bridge", "bridge": "kube-bridge", "ipam": {"type": "pool"}})
BOOTED = {"/run/systemd/system/a": ""}
SHADOWED, LEFT_OVER, UNUSED = "cni-file-shadowed", "cni-file-left-over", "cni-file-unused"
# id: (the file that wins, the next file, what else the node has, the code)
RIVALS = {
    "Calico before kube-router": (CALICO, KUBE_ROUTER, {}, SHADOWED),
    "kube-router before Calico": (KUBE_ROUTER, CALICO, {}, SHADOWED),
    "Weave before kindnet": (network("weave-net"), network("bridge", name="kindnet"), {}, SHADOWED),
    "nerdctl first": (network("bridge", name="nerdctl"), BRIDGE, {}, SHADOWED),
    "only the loser's agent runs": (FLANNEL, CALICO, pods("calico-node"), LEFT_OVER),
    "Multus is gone": (network("multus"), CALICO, pods("calico-node"), LEFT_OVER),
    "Cilium's socket is gone": (CILIUM, BRIDGE, BOOTED, LEFT_OVER),
    "a stale socket": (CILIUM, FLANNEL, pods("kube-flannel-ds") | {"/run/cilium/cilium.sock": ""}, LEFT_OVER),
    "a migration to Cilium": (CILIUM, FLANNEL, pods("cilium", "kube-flannel-ds"), UNUSED),
    "Cilium listens": (CILIUM, FLANNEL, {"/run/cilium/cilium.sock": ""}, UNUSED),
    "Cilium chained": (network("calico", "cilium-cni"), CALICO, {}, UNUSED),
    "Istio's copy": (network("bridge", "istio-cni"), BRIDGE, {}, UNUSED),
    "Linkerd's own file": (CALICO, network("linkerd-cni"), {}, UNUSED),
    "Multus": (network("multus"), CALICO, pods("kube-multus-ds", "calico-node"), UNUSED),
    "Multus wraps the other": (multus("calico"), CALICO, {}, UNUSED),
    "Multus wraps a network that is gone": (multus("flannel"), CALICO, {}, SHADOWED),
    "an add-on before the image's network": (CALICO, BRIDGE, {}, UNUSED),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("winner", "loser", "changes", "code"), RIVALS.values(), ids=list(RIVALS))
def test_a_file_that_wins_over_another(tmp_path, winner, loser, changes, code):
    second = f"{FOLDER}/20-other.conflist"
    severity, file = "note" if code == UNUSED else "warning", NETWORK if code == LEFT_OVER else second
    assert findings(tmp_path, {NETWORK: winner, second: loser} | changes) == [(code, severity, file)]
