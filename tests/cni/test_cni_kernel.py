"""Random verbs, given to RouteTable and to the real kernel in a network namespace of its own.

CONFMERGE_KERNEL_SEEDS sets the number of seeds.
"""

import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from confmerge import ConfigError
from confmerge.cni import Route, RouteTable

SEEDS = int(os.environ.get("CONFMERGE_KERNEL_SEEDS", "20"))
STEPS = 120
IP = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
ADDRESSES = {"net1": ["10.0.1.2/24", "fd00:1::2/64"], "net2": ["10.0.2.2/24", "fd00:2::2/64"]}
DESTINATIONS = {
    4: ["10.9.0.0/24", "10.9.0.0/16", "0.0.0.0/0", "10.0.1.0/24", "10.9.0.1/32", "10.9.0.5/24"],
    6: ["fd09::/64", "fd09::/32", "::/0", "fd00:1::/64", "fd09::1/128", "fd09::5/64"],
}
ON_LINK = {4: "10.0.{}.{}", 6: "fd00:{}::{}"}
ODD_GATEWAYS = {
    4: ["10.0.1.1", "10.0.1.2", "10.0.1.255", "10.0.1.0", "10.9.0.1", "192.0.2.1"],
    6: ["fd00:1::1", "fd00:1::2", "fe80::1", "ff02::1", "fd09::1", "2001:db8::1"],
}
PROBES = {4: ["10.9.0.1", "10.9.0.7", "10.9.7.1", "10.0.1.9"], 6: ["fd09::1", "fd09::7", "fd09:0:1::1"]}


def run_in_new_namespace(commands):
    """The namespace lasts as long as this one `ip` process."""
    return subprocess.run(
        ["unshare", "--map-root-user", "--net", IP, "-json", "-force", "-batch", "-"],
        input="".join(f"{command}\n" for command in commands),
        capture_output=True,
        text=True,
    )


def setup_commands():
    for dev, addresses in ADDRESSES.items():
        yield f"link add name {dev} type veth peer name {dev}p"
        for end in f"{dev}p", dev:
            # Without neighbour discovery, no gateway turns unreachable while the test runs.
            yield f"link set dev {end} arp off addrgenmode none"
            yield f"link set dev {end} up"
        for address in addresses:
            yield f"address add {address} dev {dev}{' nodad' if ':' in address else ''}"


@pytest.fixture(scope="module")
def lists_every_route():
    """Some kernels leave out of their listing an IPv6 device route that lies between two hops."""
    if not IP or not shutil.which("unshare"):
        pytest.skip("needs ip (iproute2) and unshare (util-linux)")
    result = run_in_new_namespace(setup_commands())
    if result.returncode:
        pytest.skip(f"cannot make a network namespace with veth links and IPv6: {result.stderr.strip()}")
    hops = ["via fd00:1::1", "", "via fd00:1::3"]
    commands = [*setup_commands(), *(f"route append fd09::/64 {hop} dev net1" for hop in hops)]
    listing = json.loads(run_in_new_namespace([*commands, "route show table all"]).stdout)
    return sum(row["dst"] == "fd09::/64" for row in listing) == 2


def random_steps(rng, family):
    destinations = rng.sample(DESTINATIONS[family], rng.randint(1, 4))  # few, so that they collide
    metrics = rng.sample([0, 0, 0, 100, 256, 1024], 2)
    for _ in range(STEPS):
        verb = rng.choice(["add", "replace", "append", "append", "prepend", "delete", "delete"])
        link = rng.choice([1, 2])
        near = [ON_LINK[family].format(link, host) for host in (1, 3)]
        yield (
            verb,
            Route(
                rng.choice(destinations),
                None if verb == "delete" and rng.random() < 0.3 else f"net{link}",
                rng.choice([None, None, *near, near[0], rng.choice(ODD_GATEWAYS[family])]),
                rng.choice(metrics),
                table=100 if rng.random() < 0.1 else 254,
                scope=rng.choice([0, 253]) if family == 4 and rng.random() < 0.2 else None,
            ),
        )


def command_for(verb, route):
    parts = {"via": route.gateway, "dev": route.dev, "metric": route.metric or None}
    parts |= {"table": route.table, "scope": route.scope}
    words = [f"{name} {value}" for name, value in parts.items() if value is not None]
    return " ".join(["route", verb, route.dst, *words])


def by_destination(routes):
    """The order between destinations means nothing, and the order within one means all."""
    grouped = {}
    for route in routes:
        grouped.setdefault((route.table, route.dst), []).append((route.dev, route.gateway, route.metric))
    return grouped


def without_routes_behind_a_hop(routes):
    kept, slots_with_a_hop = [], set()
    for route in routes:
        slot = route.table, route.dst, route.metric
        if route.gateway:
            slots_with_a_hop.add(slot)
        if route.gateway or slot not in slots_with_a_hop:
            kept.append(route)
    return kept


def kernel_routes(listing, family):
    for row in listing:
        # Only IPv6 routes have a preference.
        if row.get("table") != "local" and ("pref" in row) == (family == 6):
            dst = "::/0" if (row["dst"], family) == ("default", 6) else row["dst"]
            for hop in row.get("nexthops", [row]):
                table = int(row.get("table", 254))
                yield Route(dst, hop["dev"], hop.get("gateway"), row.get("metric", 0), table=table)


@pytest.mark.sample(1)
@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_table_agrees_with_the_kernel(seed, family, lists_every_route):
    steps = list(random_steps(random.Random(seed), family))
    commands = list(setup_commands())
    first = len(commands) + 1
    for step in steps:
        commands += [command_for(*step), "route show table all"]
        commands += [f"route get {probe}" for probe in PROBES[family]]
    result = run_in_new_namespace(commands)
    failed = {int(number) for number in re.findall(r"Command failed -:(\d+)", result.stderr)}
    answers = map(json.loads, result.stdout.splitlines())

    table = RouteTable()
    for dev, addresses in ADDRESSES.items():
        for address in addresses:
            table.add_address(dev, address)
    for index, (verb, route) in enumerate(steps):
        line = first + index * (2 + len(PROBES[family]))
        story = "\n".join(command_for(*step) for step in steps[: index + 1])
        try:
            getattr(table, verb)(route)
            refused = False
        except ConfigError:
            refused = True
        assert refused == (line in failed), story
        ours = [route for route in table.routes if route.prefix.version == family]
        theirs = list(kernel_routes(next(answers), family))
        if family == 6 and not lists_every_route:
            ours, theirs = without_routes_behind_a_hop(ours), without_routes_behind_a_hop(theirs)
        assert by_destination(ours) == by_destination(theirs), story
        for number, probe in enumerate(PROBES[family], line + 2):
            winner = table.lookup(probe)
            assert (winner is None) == (number in failed), story
            if winner:
                (answer,) = next(answers)
                hops = [
                    (entry.route.dev, entry.route.gateway)
                    for entry in table.entries
                    if entry.state == "active" and (entry.route.table, entry.route.dst) == (254, winner.dst)
                ]
                assert (winner.dev, winner.gateway) == hops[0]
                if winner.gateway == ADDRESSES[winner.dev][0].partition("/")[0]:
                    hops = [(winner.dev, None)]  # through one's own address is straight onto the link
                assert (answer["dev"], answer.get("gateway")) in hops, f"{story}\nroute get {probe}"

    offered = Counter(verb == "delete" for verb, _ in steps)[False]
    assert len(table.entries) == offered + sum(map(len, ADDRESSES.values()))
