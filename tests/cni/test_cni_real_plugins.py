"""Pods whose fate the reference plugins decide.

With CNI_PLUGINS set to the plugins' folder, each pod is also given to the real ones, in a network
namespace of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from confmerge import ConfigError, cni

V4, V4_B, V6 = {"subnet": "10.0.1.0/24"}, {"subnet": "10.0.2.0/24"}, {"subnet": "fd01::/64"}
LOW = V4 | {"rangeStart": "10.0.1.10", "rangeEnd": "10.0.1.20"}
ONE = V4 | {"rangeStart": "10.0.1.10", "rangeEnd": "10.0.1.10"}
DEFAULT, WIDE, SBR = {"dst": "0.0.0.0/0"}, {"dst": "10.50.0.0/16"}, {"type": "sbr"}
MACVLAN, BRIDGE = {"type": "macvlan", "master": "m0"}, {"type": "bridge"}
SUBNET = "10.0.1.0/24 dev net1 proto kernel"
SUBNET_6 = "fd01::/64 dev net1 proto kernel metric 256"


def local(keys=V4, device=MACVLAN, **more):
    return device | {"ipam": {"type": "host-local", **keys, **more}}


def static(*addresses, **more):
    listed = [dict(zip(["address", "gateway"], text.split())) for text in addresses]
    return MACVLAN | {"ipam": {"type": "static", "addresses": listed, **more}}


def net(*plugins, version="1.0.0", **ask):
    chain = {"name": "shared", "plugins": plugins} | ({"cniVersion": version} if version else {})
    return {"chain": chain, "ask": {key.replace("_", "-"): value for key, value in ask.items()}}


def capable(kind, capability):
    return {"type": kind, "capabilities": {capability: True}}


# Each has its attachments, our words for the failure, and the plugin's.
FAILING = {
    "no range": ([net(local({}))], "has no range", "no IP ranges"),
    "ranges that Multus does not pass": (
        [net(local({}) | capable("macvlan", "ipRanges"))],
        "has no range",
        "no IP ranges",
    ),
    "end outside": ([net(local(rangeEnd="10.0.2.9"))], "rangeEnd 10.0.2.9 outside", "RangeEnd"),
    "start of the other family": ([net(local(rangeStart="fd01::1"))], "rangeStart fd01::1 out", "RangeStart"),
    "start after end": ([net(local(LOW, rangeEnd="10.0.1.9"))], "before the range's start", "not in network"),
    "end before the first host": ([net(local(rangeEnd="10.0.1.0"))], "before the range's start", "RangeEnd"),
    "start is no address": ([net(local(rangeStart="10.0.1.5/24"))], "not an IP address", "invalid IP"),
    "empty set": ([net(local({}, ranges=[[]]))], "empty set", "empty range set"),
    "flat ranges": ([net(local({}, ranges=[V4]))], "must be an array", "cannot unmarshal"),
    "two families in a set": ([net(local({}, ranges=[[V4, V6]]))], "IPv4 and IPv6 in one", "mixed address"),
    "overlap in a set": ([net(local({}, ranges=[[LOW, V4]]))], "overlaps", "overlap"),
    "overlap of sets": ([net(local(ranges=[[V6], [LOW]]))], "overlaps", "overlaps"),
    "only the gateway": ([net(local(rangeEnd="10.0.1.1"))], "no address left", "no IP addresses"),
    "one address for two": ([net(local(ONE))] * 2, "net2 .* no address left", "no IP addresses"),
    "asks for the gateway": ([net(local(), ips=["10.0.1.1"])], "is the gateway", "subnet's gateway"),
    "asks beside the range": ([net(local(LOW), ips=["10.0.1.21"])], "no range left", "all requested"),
    "asks for the broadcast": ([net(local(), ips=["10.0.1.255"])], "no range left", "all requested"),
    "asks twice": ([net(local(), ips=["10.0.1.9"])] * 2, "to another device", "not available"),
    "asks for two of a set": (
        [net(local(), cni_args={"ips": ["10.0.1.8", "10.0.1.9"]})],
        "no range left",
        "all requested",
    ),
    "two ips, even with the capability": (
        [net(local(ranges=[[V6]]) | capable("macvlan", "ips"), ips=["10.0.1.9/24", "fd01::9/64"])],
        "joins the ips",
        "ARGS",
    ),
    "two ranges under 0.2.0": (
        [net(local(ranges=[[V4_B]]), version="0.2.0")],
        "only one IPv4",
        "more than 1",
    ),
    "two static under none": ([net(static("10.0.1.2/24", "10.0.2.2/24"), version="")], "only one", "than 1"),
    "static twice": ([net(static("10.0.1.2/24"), ips=["10.0.1.2/24"])], "10.0.1.2 twice", "file exists"),
    "static IPv6 twice": ([net(static("fd01::2/64", "fd01::2/80"))], "fd01::2 twice", "file exists"),
    "static, overridden and bad": (
        [net(static() | capable("macvlan", "ips"), ips=["10.0.1.2/24"], cni_args={"ips": ["10.0.1.3"]})],
        "CIDR form",
        "CIDR",
    ),
    "a short version": ([net(local(), version="1.0")], 'support cniVersion "1.0"', "incompatible"),
    "old for firewall": ([net(local(), {"type": "firewall"}, version="0.3.1")], "firewall does", "incompat"),
    "old for bandwidth": ([net(local(), {"type": "bandwidth"}, version="")], "without a cniV", "incompat"),
    "old for vrf": ([net(local(), {"type": "vrf"}, version="0.3.0")], "vrf does not", "incompatible"),
    "old bridge without address": ([net(BRIDGE, version="")], "without an address", "no valid IP"),
    "old macvlan without address": ([net(MACVLAN, version="0.2.0")], "without an address", "no valid IP"),
    "tuning first": ([net({"type": "tuning"})], "cannot be first", "prevResult"),
    "portmap first": ([net({"type": "portmap"})], "cannot be first", "chained"),
    "sbr first": ([net(SBR)], "cannot be first", "chained"),
    "unknown mode": ([net(local() | {"mode": "l2"})], 'no mode "l2"', "unknown macvlan mode"),
    "vlan too high": ([net(BRIDGE | {"vlan": 4095})], "0 to 4094", "invalid VLAN"),
    "hairpin, promiscuous": (
        [net(BRIDGE | {"hairpinMode": True, "promiscMode": True})],
        "promisc",
        "hairpin",
    ),
    "multicast mac": ([net(local(), mac="01:00:5e:00:00:01")], "kernel refuses 01", "cannot assign"),
    "multicast mac on a bridge": ([net(BRIDGE, mac="03:00:00:00:00:01")], "kernel refuses", "cannot assign"),
    "long mac": ([net(local(), mac="02:00:00:00:00:00:00:01")], "kernel refuses 02", "invalid argument"),
    "no host port": (
        [net(local(), capable("portmap", "portMappings"), portMappings=[{"containerPort": 80}])],
        "needs a hostPort",
        "Invalid host port",
    ),
    "a rate without a burst": (
        [net(local(device=BRIDGE), capable("bandwidth", "bandwidth"), bandwidth={"egressRate": 1000})],
        "egressBurst",
        "burst must also",
    ),
    "sbr without address": ([net(MACVLAN, SBR)], "sbr finds no address", "No IP addresses"),
    "sbr with a far gateway": ([net(local(gateway="10.9.9.9"), SBR)], "sbr stops", "Failed to add default"),
}

STARTING = {
    "ranges that touch": ([net(local({}, ranges=[[LOW, V4 | {"rangeStart": "10.0.1.21"}]]))], [SUBNET]),
    "one address": ([net(local(ONE), ips=["10.0.1.10/16"])], [SUBNET]),
    "an empty list of ips": ([net(local(), ips=[])], [SUBNET]),
    "a first range with only its gateway": (
        [net(local({}, ranges=[[V4_B | {"rangeEnd": "10.0.2.1"}, V4]]))],
        [SUBNET],
    ),
    "a stray rangeStart": ([net(local({}, rangeStart="10.9.9.9", ranges=[[V4]]))], [SUBNET]),
    "two families by cni-args": (
        [net(local(ranges=[[V6]]), cni_args={"ips": ["10.0.1.9", "fd01::9"]})],
        [SUBNET, SUBNET_6],
    ),
    "a written runtimeConfig": ([net(static() | {"runtimeConfig": {"ips": ["10.0.1.2/24"]}})], [SUBNET]),
    "static under two lengths": (
        [net(static("10.0.1.2/24", "10.0.1.2/25"))],
        ["10.0.1.0/25 dev net1 proto kernel", SUBNET],
    ),
    "0.2.0 drops routes and metrics": (
        [net(local(routes=[WIDE | {"priority": 5}, {"dst": "::/0"}]), version="0.2.0")],
        [SUBNET, "10.50.0.0/16 via 10.0.1.1 dev net1"],
    ),
    "a mac with dots": ([net(local(), mac="0200.0000.0001")], [SUBNET]),
    "bad ports that no plugin gets": ([net(local(), portMappings=[{"containerPort": 80}])], [SUBNET]),
    "sbr twice": (
        [net(local(routes=[DEFAULT, WIDE]), SBR), net(static("10.0.2.2/24"), SBR)],
        [
            "default via 10.0.1.1 dev net1 table 100",
            "10.0.1.0/24 dev net1 table 100 proto kernel",
            "10.50.0.0/16 via 10.0.1.1 dev net1 table 100",
            "10.0.2.0/24 dev net2 table 101 proto kernel",
        ],
    ),
    "sbr with two families": (
        [net(static("10.0.1.2/24 10.0.1.1", "fd01::2/64", routes=[DEFAULT | {"gw": "10.0.1.7"}]), SBR)],
        [
            "default via 10.0.1.7 dev net1 table 100",
            "10.0.1.0/24 dev net1 table 100 proto kernel",
            "fd01::/64 dev net1 table 100 proto kernel metric 256",
            "fd01::/64 dev net1 table 101 proto kernel metric 256",
        ],
    ),
    "sbr drops a link-local gateway": (
        [net(static("fd01::2/64", routes=[{"dst": "::/0", "gw": "fe80::1"}]), SBR)],
        ["fd01::/64 dev net1 table 100 proto kernel metric 256"],
    ),
    "sbr after ptp": (
        [net(local(device={"type": "ptp"}), SBR)],
        [
            "default via 10.0.1.1 dev net1 table 100",
            "10.0.1.0/24 via 10.0.1.1 dev net1 table 100",
            "10.0.1.1/32 dev net1 table 100",
        ],
    ),
}


def predict(attachments, folder):
    definitions = [
        {
            "kind": "NetworkAttachmentDefinition",
            "metadata": {"name": f"n{number}"},
            "spec": {"config": json.dumps(one["chain"])},
        }
        for number, one in enumerate(attachments)
    ]
    (folder / "networks.json").write_text(json.dumps(definitions))
    asks = [one["ask"] | {"name": f"n{number}"} for number, one in enumerate(attachments)]
    return cni.predict_routes([folder / "networks.json"], networks=json.dumps(asks))[0]


@pytest.fixture
def really(tmp_path):
    if "CNI_PLUGINS" not in os.environ:
        pytest.skip("set CNI_PLUGINS to the folder with the reference plugins")

    def run(attachments):
        store = json.dumps({"type": "host-local", "dataDir": str(tmp_path)})[1:-1]
        runner = Path(__file__).with_name("plugin_runner.py")
        output = subprocess.check_output(
            ["unshare", "--map-root-user", "--net", sys.executable, "-S", runner],
            input=json.dumps(attachments).replace('"type": "host-local"', store).encode(),
            env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "CNI_PATH": os.environ["CNI_PLUGINS"]},
        )
        return json.loads(output)

    return run


@pytest.mark.sample(8)
@pytest.mark.parametrize("name", FAILING)
def test_a_failure_is_predicted(name, tmp_path):
    attachments, message, _ = FAILING[name]
    with pytest.raises(ConfigError, match=message) as caught:
        predict(attachments, tmp_path)
    assert caught.value.line


@pytest.mark.parametrize("name", FAILING)
def test_the_real_plugins_fail(name, really):
    attachments, _, message = FAILING[name]
    assert message in really(attachments).get("error", "")


@pytest.mark.parametrize("name", STARTING)
def test_routes_are_predicted(name, tmp_path):
    attachments, routes = STARTING[name]
    assert list(map(str, predict(attachments, tmp_path).table.routes)) == routes


@pytest.mark.parametrize("name", STARTING)
def test_the_real_plugins_give_the_routes(name, really):
    attachments, routes = STARTING[name]
    result = really(attachments)
    assert "error" not in result
    expected = [route.replace(" proto kernel", "") for route in routes]
    assert sorted(str(cni.Route(**route)) for route in result["routes"]) == sorted(expected)
