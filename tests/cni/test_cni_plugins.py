"""What each plugin, and Multus around them, does to a pod's routes."""

import json

import pytest

from confmerge import ConfigError, cni

DEFAULT = {"dst": "0.0.0.0/0"}
WIDE = {"dst": "10.50.0.0/16"}
WIDE_6 = {"dst": "fd09::/64"}
OLD_MULTUS = "if Multus is older than 4.2.2 (from 4.2.2 on:"


def device(number=1, *routes, type="bridge", **more):
    addresses = [{"address": f"10.0.{number}.2/24", "gateway": f"10.0.{number}.1"}]
    if any(":" in route["dst"] for route in routes):
        addresses.append({"address": f"fd00:{number}::2/64", "gateway": f"fd00:{number}::1"})
    return {"type": type, "ipam": {"type": "static", "addresses": addresses, "routes": routes}, **more}


def ipam(type, **keys):
    return {"type": "macvlan", "ipam": {"type": type, **keys}}


def override(**keys):
    return {"type": "route-override", **keys}


@pytest.fixture
def predict(tmp_path):
    """Attach chains as n1, n2 and so on. `asks` adds to their entries in the annotation."""

    def write(name, plugins, version="1.0.0"):
        path = tmp_path / f"{name}.conflist"
        path.write_text(json.dumps({"cniVersion": version, "name": name, "plugins": plugins}, indent=1))
        return path

    def run(*chains, asks=(), cluster=({"type": "bridge"},), version="1.0.0"):
        paths = [write(f"n{number}", chain, version) for number, chain in enumerate(chains, 1)]
        entries = [{"name": path.stem} for path in paths]
        for entry, more in zip(entries, asks):
            entry.update(more)
        cluster_path = cluster and write("cluster", cluster)
        return cni.predict_routes(paths, networks=json.dumps(entries), cluster_network=cluster_path)[0]

    return run


def rows(prediction, connected=False):
    return [
        f"{entry.route}: {entry.state}" + (f" if {entry.assumes}" if entry.assumes else "")
        for entry in prediction.entries
        if connected or not entry.route.connected
    ]


def codes(prediction):
    return [finding.code for finding in prediction.findings]


# name -> the chains, the routes other than connected ones, and the findings
CASES = {
    "keys match in any letter case": (
        [[device(), override(addRoutes=[{"DST": "10.8.0.0/24", "GW": "10.0.1.9"}])]],
        ["10.8.0.0/24 via 10.0.1.9 dev net1: active"],
        [],
    ),
    "a device route of route-override does not bring an IPv4 gateway within reach": (
        [[device(), override(addroutes=[{"dst": "192.0.2.1/32"}, WIDE | {"gw": "192.0.2.1"}])]],
        ["10.50.0.0/16 via 192.0.2.1 dev net1: rejected", "192.0.2.1/32 dev net1: active"],
        ["unreachable-gateway"],
    ),
    "but it does an IPv6 one": (
        [[device(), override(addroutes=[{"dst": "fd01::1/128"}, WIDE_6 | {"gw": "fd01::1"}])]],
        ["fd01::1/128 dev net1 metric 1024: active", "fd09::/64 via fd01::1 dev net1 metric 1024: active"],
        [],
    ),
    "another network's gateway is out of reach": (
        [[device(1)], [device(2), override(addroutes=[WIDE | {"gw": "10.0.1.1"}])]],
        ["10.50.0.0/16 via 10.0.1.1 dev net2: rejected"],
        ["unreachable-gateway"],
    ),
    "a connected route takes a slot": (
        [[device(1)], [device(2), override(addroutes=[{"dst": "10.0.1.0/24"}])]],
        ["10.0.1.0/24 dev net2: rejected"],
        ["route-slot-taken"],
    ),
    "one subnet on two networks": ([[device(1)], [device(1)]], [], ["route-shadowed"]),
    "IPv6 host bits are masked": (
        [[device(), override(addroutes=[{"dst": "fd09::5/64"}])]],
        ["fd09::/64 dev net1 metric 1024: active"],
        ["host-bits"],
    ),
    "two IPv6 networks share traffic, and a flush misses the group": (
        [[device(1, WIDE_6)], [device(2, WIDE_6), override(flushroutes=True)]],
        [f"fd09::/64 via fd00:{n}::1 dev net{n} metric 1024: active" for n in (1, 2)],
        ["flush-incomplete", "route-multipath"],
    ),
    "flushroutes skips delroutes": (
        [[device(1, WIDE), override(flushroutes=True, delroutes=[WIDE])]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: deleted"],
        ["delroutes-skipped"],
    ),
    "no flush takes a default route that has no gateway": (
        [[device(), override(addroutes=[DEFAULT]), override(flushroutes=True), override(flushgateway=True)]],
        ["default dev net1: active"],
        ["flush-incomplete", "flush-incomplete"],
    ),
    "deleting touches only its own device": (
        [[device(1, DEFAULT, WIDE)], [device(2), override(flushgateway=True, delroutes=[WIDE])]],
        ["default via 10.0.1.1 dev net1: active", "10.50.0.0/16 via 10.0.1.1 dev net1: active"],
        ["delroutes-no-effect", "flush-incomplete"],
    ),
    "deleting uncovers the earlier network's route": (
        [[device(1, WIDE)], [device(2, WIDE), override(delroutes=[WIDE])]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: active", "10.50.0.0/16 via 10.0.2.1 dev net2: deleted"],
        [],
    ),
    "deleting comes before adding": (
        [[device(1, DEFAULT), override(addroutes=[DEFAULT | {"gw": "10.0.1.9"}], flushgateway=True)]],
        ["default via 10.0.1.9 dev net1: active", "default via 10.0.1.1 dev net1: deleted"],
        [],
    ),
    "a flush empties what later plugins may delete": (
        [[device(), override(addroutes=[WIDE]), override(flushroutes=True), override(delroutes=[WIDE])]],
        ["10.50.0.0/16 dev net1: active"],
        ["flush-incomplete", "delroutes-no-effect"],
    ),
    "an empty list in args replaces, and null does not": (
        [
            [device(1), override(addroutes=[WIDE], args={"cni": {"addroutes": []}})],
            [device(2), override(addroutes=[WIDE], args={"cni": {"addroutes": None}})],
        ],
        ["10.50.0.0/16 dev net2: active"],
        ["replaced-by-args"],
    ),
    "ipam reads priority, but not metric": (
        [[device(1, WIDE | {"metric": 5})], [device(2, WIDE | {"priority": 9})]],
        [
            "10.50.0.0/16 via 10.0.1.1 dev net1: active",
            "10.50.0.0/16 via 10.0.2.1 dev net2 metric 9: shadowed",
        ],
        ["ignored-key", "version-dependent"],
    ),
    "ptp goes through its gateway": (
        [[device(type="ptp")]],
        ["10.0.1.0/24 via 10.0.1.1 dev net1: active", "10.0.1.1/32 dev net1: active"],
        [],
    ),
    "a bridge that is the gateway takes the first address": (
        [
            [
                ipam("static", addresses=[{"address": "10.0.1.7/24"}])
                | {"type": "bridge", "isDefaultGateway": True}
            ]
        ],
        ["default via 10.0.1.1 dev net1: active"],
        [],
    ),
    "static has no gateway of its own": (
        [[ipam("static", addresses=[{"address": "10.0.1.7/24"}], gateway="10.0.1.1", routes=[WIDE])]],
        ["10.50.0.0/16 dev net1: active"],
        ["ignored-key"],
    ),
    "a gw of 0.0.0.0 under ipam asks for a device route": (
        [[device(1, {"dst": "224.0.0.0/4", "gw": "0.0.0.0"}, WIDE | {"gw": ""})]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: active", "224.0.0.0/4 dev net1: active"],
        [],
    ),
    "and such a default route is enough for the bridge": (
        [[device(1, DEFAULT | {"gw": "0.0.0.0"}, isDefaultGateway=True)]],
        ["default dev net1: active"],
        [],
    ),
    "the first address of an IPv6 pool can be its gateway": (
        [[ipam("host-local", subnet="fd00::/64", gateway="fd00::", routes=[WIDE_6])]],
        ["fd09::/64 via fd00:: dev net1 metric 1024: active"],
        [],
    ),
    "whereabouts": (
        [[ipam("whereabouts", range="10.0.1.5-10.0.1.9/24", gateway="10.0.1.254", routes=[WIDE])]],
        ["10.50.0.0/16 via 10.0.1.254 dev net1: active"],
        [],
    ),
    "host-local may choose any range of a set": (
        [
            [
                ipam(
                    "host-local",
                    ranges=[[{"subnet": "10.0.1.0/24"}, {"subnet": "10.0.2.0/24"}]],
                    routes=[WIDE],
                )
            ]
        ],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: active if the address of net1 comes from 10.0.1.0/24"],
        ["unknown-addresses"],
    ),
    "without ipam no gateway is within reach": (
        [[{"type": "macvlan", "routes": [DEFAULT]}, override(addroutes=[WIDE | {"gw": "10.0.1.1"}])]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: rejected"],
        ["ignored-key", "unreachable-gateway"],
    ),
    "DHCP": (
        [[ipam("dhcp", routes=[DEFAULT]), override(addroutes=[WIDE | {"gw": "10.0.1.1"}])]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: active if 10.0.1.1 is on the link of net1"],
        ["unknown-addresses", "ignored-key", "unverified-route"],
    ),
    "an unknown plugin first": (
        [[device(1, DEFAULT, type="acme"), override(addroutes=[WIDE])]],
        ["10.50.0.0/16 dev net1: active"],
        ["unknown-plugin"],
    ),
    "an unknown plugin later": (
        [[device(1, WIDE), {"type": "tuning"}, {"type": "mesh"}]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: active if mesh leaves it alone"],
        ["unknown-plugin"],
    ),
    "vrf empties the main table": (
        [[device(1, WIDE), {"type": "vrf"}]],
        ["10.50.0.0/16 via 10.0.1.1 dev net1: deleted"],
        ["unknown-plugin"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_routes_and_findings(predict, name):
    chains, routes, findings = CASES[name]
    prediction = predict(*chains)
    assert (rows(prediction), codes(prediction)) == (routes, findings)
    assert all(finding.source_line and finding.column for finding in prediction.findings)


def test_ignored_keys_say_what_to_write(predict):
    route = WIDE | {"dev": "eth9", "gateway": "10.0.1.1", "metric": 5}
    prediction = predict(
        [device(), override(addroutes=[route], flushroute=True)], asks=[{"interface": "br1"}]
    )
    typo, dev, gateway, metric = prediction.findings
    assert (typo.help, gateway.help) == ('did you mean "flushroutes"?', 'did you mean "gw"?')
    assert dev.source_line.strip() == '"dev": "eth9",'
    assert "annotation" in dev.help
    assert dev.help.endswith("here it is br1")
    assert metric.message == 'addroutes ignores "metric"'


def test_a_mistyped_plugin(predict):
    (finding,) = predict([device(), {"type": "route_override", "addroutes": [WIDE]}]).findings
    assert (finding.code, finding.help) == ("unknown-plugin", 'did you mean "route-override"?')


@pytest.mark.parametrize("version", ["", "0.2.0", "1.1.0"])
def test_versions_that_route_override_lacks(predict, version):
    assert codes(predict([device(), override()], version=version)) == ["unsupported-version"]


def test_a_default_route_depends_on_the_cluster_network(predict):
    chain = [device(), override(addroutes=[DEFAULT])]
    assert rows(predict(chain, cluster=None)) == ["default dev net1: active if eth0 has no default route"]
    assert rows(predict(chain, cluster=[device(9, DEFAULT)]))[1] == "default dev net1: rejected"


def test_cni_args_merge_one_level_deep_into_every_plugin(predict):
    chain = [device(1, DEFAULT), override(args={"cni": {"flushgateway": True, "addroutes": [WIDE]}})]
    prediction = predict(chain, asks=[{"cni-args": {"addroutes": [{"dst": "10.8.0.0/24"}]}}])
    assert rows(prediction) == ["default via 10.0.1.1 dev net1: deleted", "10.8.0.0/24 dev net1: active"]
    assert prediction.table.lookup("10.8.0.1").origin.file == "<networks>"
    assert rows(predict([device(), override(args={})], asks=[{"cni-args": {}}])) == []


@pytest.mark.parametrize(
    ("more", "ask", "subnets", "gateway"),
    [
        ({}, {"ips": ["10.0.7.2/24"]}, ["10.0.1.0/24", "10.0.7.0/24"], "10.0.1.1"),
        ({"capabilities": {"ips": True}}, {"ips": ["10.0.7.2/24"]}, ["10.0.7.0/24"], None),
        ({}, {"cni-args": {"ips": ["10.0.7.2/24"]}}, ["10.0.7.0/24"], None),
    ],
    ids=["ips", "capability", "cni-args"],
)
def test_a_pod_asks_static_for_addresses(predict, more, ask, subnets, gateway):
    table = predict([device(1, WIDE, **more)], asks=[ask]).table
    assert [route.dst for route in table.routes if route.connected] == subnets
    assert table.lookup("10.50.0.1").gateway == gateway


def test_a_requested_address_picks_the_range(predict):
    chain = [ipam("host-local", ranges=[[{"subnet": "10.0.1.0/24"}, {"subnet": "10.0.2.0/24"}]])]
    assert rows(predict(chain, asks=[{"ips": ["10.0.2.9"]}]), True) == [
        "10.0.2.0/24 dev net1 proto kernel: active"
    ]


def test_default_route_clears_every_device_in_both_families(predict):
    chains = [device(1, DEFAULT)], [device(2, DEFAULT, {"dst": "::/0"})]
    prediction = predict(*chains, asks=[{"default-route": ["10.0.1.9"]}], cluster=[device(9, DEFAULT)])
    assert rows(prediction) == [
        f"default via 10.0.1.9 dev net1: active {OLD_MULTUS} rejected)",
        f"default via 10.0.9.1 dev eth0: deleted {OLD_MULTUS} shadowed)",
        f"default via 10.0.1.1 dev net1: deleted {OLD_MULTUS} shadowed)",
        f"default via 10.0.2.1 dev net2: deleted {OLD_MULTUS} active)",
        f"default via fd00:2::1 dev net2 metric 1024: deleted {OLD_MULTUS} active)",
    ]
    assert codes(prediction) == ["version-dependent"]


def test_default_route_depends_on_the_cluster_network_only_under_a_new_multus(predict):
    prediction = predict([device()], asks=[{"default-route": ["10.0.1.1"]}], cluster=None)
    assert rows(prediction) == [
        f"default via 10.0.1.1 dev net1: active {OLD_MULTUS} active if eth0 has no default route)"
    ]


FAILURES = {
    "gateway off link": (
        [device(1, WIDE | {"gw": "192.0.2.1"})],
        {},
        "bridge stops .* not on the link of net1",
    ),
    "host bits in route": ([device(1, {"dst": "10.7.0.5/24"})], {}, "bridge stops .* host bits"),
    "default twice": ([device(1, DEFAULT, isDefaultGateway=True)], {}, "the same route is already there"),
    "two bridge gateways": ([device(isGateway=True)], {"ips": ["10.0.7.2/24"]}, "only one IPv4 address"),
    "two devices": ([device(), device()], {}, "cannot create net1"),
    "ptp without ipam": ([{"type": "ptp"}], {}, 'ptp needs "ipam"'),
    "static without address": ([ipam("static")], {}, "no address to give"),
    "host bits in subnet": ([ipam("host-local", subnet="10.0.1.5/24")], {}, "host bits"),
    "tiny subnet": ([ipam("host-local", subnet="10.0.1.0/31")], {}, "too small"),
    "address outside range": (
        [ipam("host-local", subnet="10.0.1.0/24")],
        {"ips": ["10.0.2.2"]},
        "no range left",
    ),
    "ip without prefix": ([device()], {"ips": ["10.0.1.7"]}, "not in CIDR form"),
    "dst without prefix": ([device(), override(addroutes=[{"dst": "10.1.1.1"}])], {}, "not in CIDR form"),
    "no dst": ([device(), override(addroutes=[{"gw": "10.0.1.1"}])], {}, 'the route has no "dst"'),
    "gw with prefix": (
        [device(), override(addroutes=[WIDE | {"gw": "10.0.1.1/24"}])],
        {},
        "not an IP address",
    ),
    "addroutes as object": ([device(), override(addroutes=WIDE)], {}, "addroutes must be an array"),
    "switch as string": (
        [device(), override()],
        {"cni-args": {"skipcheck": "true"}},
        "must be true or false",
    ),
    "default-route off link": (
        [device()],
        {"default-route": ["192.0.2.1"]},
        "Multus stops .* not on the link",
    ),
    "two default gateways": (
        [device()],
        {"default-route": ["10.0.1.1", "10.0.1.3"]},
        "a second IPv4 gateway",
    ),
    "eth0": ([device()], {"interface": "eth0"}, "that interface exists"),
}


@pytest.mark.parametrize(("chain", "ask", "message"), FAILURES.values(), ids=FAILURES)
def test_what_keeps_the_pod_from_starting(predict, chain, ask, message):
    with pytest.raises(ConfigError, match=message) as caught:
        predict(chain, asks=[ask])
    assert caught.value.line


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routes", "flushes", "message"),
    [(11_000, 0, "hold more than 20,000 values"), (1_000, 300, "look through more than 200,000")],
    ids=["values", "steps"],
)
def test_work_is_bounded(predict, routes, flushes, message):
    added = [{"dst": f"10.9.{number >> 8}.{number & 255}/32"} for number in range(routes)]
    with pytest.raises(ConfigError, match=message):
        predict([device(), override(addroutes=added), *[override(flushgateway=True)] * flushes])


def test_connected_routes_count_as_work(predict):
    addresses = [{"address": f"10.0.{number >> 8}.{number & 255}/16"} for number in range(1, 1000)]
    with pytest.raises(ConfigError, match="look through more than 200,000"):
        predict([ipam("static", addresses=addresses)])
