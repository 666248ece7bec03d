"""What RouteTable adds to the kernel's table: owners, and a record of the routes that lost."""

import copy
import pickle

import pytest

from confmerge import ConfigError, Origin
from confmerge.cni import Route, RouteTable

ONE = Route("10.9.0.0/24", "net1", "10.0.1.1", source="one", origin=Origin("one.conf", 3, 5))
TWO = Route("10.9.0.0/24", "net2", "10.0.2.1", source="two", origin=Origin("two.conf", 7, 1))


def fates(table):
    return [(entry.route.source, entry.state, entry.by and entry.by.source) for entry in table.entries]


def test_a_gateway_is_checked_only_where_the_addresses_are_known():
    table = RouteTable()
    table.append(Route(dst="10.9.0.0/24", dev="net1", gateway="10.0.1.1", metric=100))
    assert table.routes == [Route("10.9.0.0/24", "net1", "10.0.1.1", 100)]
    table.add_device("net2")
    with pytest.raises(ConfigError, match="not on the link of net2"):
        table.add(TWO)
    table.forget_addresses("net2")
    assert table.add(TWO) == TWO


def test_a_refused_route_stays_on_record_and_names_both_lines():
    table = RouteTable()
    table.add(ONE)
    with pytest.raises(ConfigError) as caught:
        table.add(TWO)
    assert str(caught.value) == (
        "two.conf:7:1: the kernel refuses 10.9.0.0/24 via 10.0.2.1 dev net2: "
        "a route on net1 has taken its slot\n"
        "  one.conf:3:5: 10.9.0.0/24 via 10.0.1.1 dev net1 comes from here"
    )
    assert fates(table) == [("one", "active", None), ("two", "rejected", "one")]


def test_removing_a_source_uncovers_what_it_shadowed():
    table = RouteTable()
    table.append(ONE)
    table.append(TWO)
    assert fates(table) == [("one", "active", None), ("two", "shadowed", "one")]
    assert table.remove_source("one") == [ONE]
    assert fates(table) == [("two", "active", None), ("one", "deleted", None)]
    assert table.lookup("10.9.0.1").source == "two"
    assert table.remove_source("one") == []


def test_a_replaced_route_does_not_come_back():
    table = RouteTable()
    table.add(ONE)
    table.replace(TWO)
    assert fates(table) == [("two", "active", None), ("one", "deleted", "two")]
    table.remove_source("two")
    assert table.lookup("10.9.0.1") is None


def test_removing_a_source_spares_the_other_hops_of_a_group():
    table = RouteTable()
    table.append(Route("fd09::/64", "net1", "fe80::1", source="one"))
    table.append(Route("fd09::/64", "net2", source="one"))
    hop = table.append(Route("fd09::/64", "net2", "fe80::1", source="two"))
    assert [route.dev for route in table.next_hops(hop)] == ["net1", "net2"]
    assert fates(table) == [("one", "active", None), ("two", "active", None), ("one", "shadowed", "one")]
    table.remove_source("one")
    assert table.routes == [Route("fd09::/64", "net2", "fe80::1", 1024)]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))], ids=["deepcopy", "pickle"]
)
def test_a_table_and_its_errors_can_be_copied(duplicate):
    table = RouteTable()
    table.add(ONE)
    with pytest.raises(ConfigError) as caught:
        table.add(TWO)
    assert str(duplicate(caught.value)) == str(caught.value)
    trial = duplicate(table)
    assert (trial.remove_source("two"), trial.remove_source("one")) == ([], [ONE])
    assert fates(trial) == [("two", "rejected", "one"), ("one", "deleted", None)]
    assert table.routes == [ONE]


def test_one_object_can_be_offered_twice():
    table = RouteTable()
    held = table.add(ONE)
    table.delete("10.9.0.0/24")
    table.add(held)
    assert [entry.state for entry in table.entries] == ["active", "deleted"]


@pytest.mark.parametrize(
    ("address", "route"),
    [
        ("10.0.1.2/24", "10.0.1.0/24 dev net1 proto kernel"),
        ("10.0.1.2/32", "None"),
        ("fd00::2/128", "fd00::2/128 dev net1 proto kernel metric 256"),
    ],
    ids=["subnet", "IPv4 host", "IPv6 host"],
)
def test_connected_routes(address, route):
    table = RouteTable()
    assert str(table.add_address("net1", address)) == route
    assert table.add_address("net1", address) is None


def test_a_routes_own_table_is_asked_for_its_gateway_first():
    table = RouteTable()
    table.add_address("net1", "10.0.1.2/24")
    route = Route("10.9.0.0/24", "net1", "10.0.1.255", table=100)
    with pytest.raises(ConfigError, match="broadcast"):
        table.add(route)
    table.add(Route("10.0.1.0/24", "net1", table=100))
    table.add(route)
    assert (table.lookup("10.9.0.1", table=100), table.lookup("10.9.0.1")) == (route, None)


def test_destinations_are_kept_in_cidr_form():
    routes = Route("default"), Route("default", gateway="FE80::1"), Route("10.1.1.1"), Route("fd09:0::/64")
    assert [route.dst for route in routes] == ["0.0.0.0/0", "::/0", "10.1.1.1/32", "fd09::/64"]


BAD_CALLS = {
    "long prefix": (lambda table: Route("10.9.0.0/33"), "not an IP prefix"),
    "netmask": (lambda table: Route("10.9.0.0/255.255.0.0"), "not an IP prefix"),
    "zone": (lambda table: Route("::/0", "a", "fe80::1%a"), "not an IP address"),
    "empty device": (lambda table: Route("::/0", ""), "not a name"),
    "negative metric": (lambda table: Route("::/0", "a", metric=-1), "not from 0 to"),
    "string": (lambda table: table.add("::/0"), "takes a Route"),
    "no device": (lambda table: table.add(Route("::/0")), "needs a device"),
    "mixed families": (lambda table: table.add(Route("::/0", "a", "10.0.0.1")), "IPv4 gateway cannot serve"),
    "host scope": (lambda table: table.add(Route("default", "a", "10.0.0.1", scope=254)), "host scope"),
    "absent route": (lambda table: table.delete("::/0"), "no such route"),
    "host name": (lambda table: table.lookup("host"), "not an IP address"),
    "bare address": (lambda table: table.add_address("a", "10.0.0.1"), "CIDR"),
}


@pytest.mark.parametrize(("call", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_bad_arguments(call, message):
    with pytest.raises(ConfigError, match=message):
        call(RouteTable())
