"""What real Multus did with whole pods, how it reads the annotation, and pods that fail among others."""

import json
from pathlib import Path

import pytest
import yaml

from confmerge import ConfigError, cni
from confmerge.cli import main

RECORDED = yaml.safe_load((Path(__file__).parents[2] / "fixtures/cni/multus-pods.yaml").read_text())
PODS = RECORDED["pods"]
REFUSALS = {
    "bad-version": 'macvlan does not support cniVersion "0.3.2"',
    "bridge-disable-if": "refuses disableContainerInterface",
    "bridge-gw-and-route": "the same route is already there",
    "hl-ips-dual": "host-local takes only one address",
    "hl-range-outside": "rangeStart 10.0.2.10 outside of 10.0.1.0/24",
    "ptp-own-subnet": "ptp stops when the kernel refuses 10.1.1.0/24",
    "ro-alone": "panics when it is first",
    "ro-readme": "flushroutes must be true or false",
    "static-32": "10.10.0.1 is not on the link",
    "static-bare-ip": "not in CIDR form",
    "static-no-address": "no address to give",
    "static-readme": "10.10.5.1 is not on the link",
}
NETWORK = PODS["hl-ips"]["networks"]["a"]


def pod(name, annotation):
    annotations = {"k8s.v1.cni.cncf.io/networks": annotation}
    return {"kind": "Pod", "metadata": {"name": name, "annotations": annotations}}


@pytest.fixture
def write(tmp_path):
    def files(networks, *pods, cluster=RECORDED["cluster"]):
        definitions = [
            {"kind": "NetworkAttachmentDefinition", "metadata": {"name": name}, "spec": {"config": config}}
            for name, config in ((name, json.dumps(config)) for name, config in networks.items())
        ]
        (tmp_path / "all.json").write_text(json.dumps([*definitions, *pods], indent=1))
        (tmp_path / "10.conflist").write_text(json.dumps(cluster))
        return str(tmp_path / "all.json"), str(tmp_path / "10.conflist")

    return files


@pytest.fixture
def predict(write):
    def run(networks, annotation, cluster=RECORDED["cluster"], **_):
        manifests, conflist = write(networks, pod("p", annotation), cluster=cluster)
        return cni.predict_routes([manifests], cluster_network=conflist)[0]

    return run


def listed(lines):
    """The routes in the output of `ip route`, one for each hop."""
    head = []
    for line in lines:
        words = line.split()
        if words[0] == "nexthop":
            words = head + words[1:]
        elif "dev" not in words:
            head = words
            continue
        after = {word: words[index + 1] for index, word in enumerate(words[:-1])}
        dst = "::/0" if words[0] == "default" and "pref" in after else words[0]
        metric = int(after.get("metric", 0))
        yield cni.Route(dst, after["dev"], after.get("via"), metric, connected="proto" in after)


def state_under_new_multus(entry):
    return entry.assumes.partition("from 4.2.2 on: ")[2].rstrip(")") or entry.state


@pytest.mark.sample(6)
@pytest.mark.parametrize("name", [name for name in PODS if "error" not in PODS[name]])
def test_a_recorded_pod_gets_its_routes(predict, name):
    entries = [entry for entry in predict(**PODS[name]).entries if entry.route.table == 254]
    real = list(listed(PODS[name]["ip route"]))
    held = [entry for entry in entries if state_under_new_multus(entry) in ("active", "shadowed")]
    assert sorted(str(entry.route) for entry in held) == sorted(map(str, real))
    first_in_ipv4 = {route.dst: str(route) for route in reversed(real) if route.prefix.version == 4}
    active = [entry.route for entry in held if state_under_new_multus(entry) == "active"]
    assert {route.dst: str(route) for route in active if route.prefix.version == 4} == first_in_ipv4


@pytest.mark.parametrize("name", [name for name in PODS if "error" in PODS[name]])
def test_a_recorded_pod_fails(predict, name):
    with pytest.raises(ConfigError, match=REFUSALS[name]):
        predict(**PODS[name])


def test_sbr_leaves_nothing_to_warn_of(predict):
    assert predict(**PODS["sbr"]).findings == []


def test_the_warning_says_where_traffic_goes_under_a_new_multus(predict):
    (warning,) = predict(**PODS["default-route-e2e"]).findings
    assert (warning.code, warning.severity) == ("version-dependent", "warning")
    assert warning.message.endswith("so traffic takes default via 10.244.0.1 dev eth0")


def test_default_route_has_no_condition_where_all_releases_agree(predict):
    cluster = {"cniVersion": "1.0.0", "name": "cluster", "plugins": [{"type": "bridge"}]}
    prediction = predict({"a": NETWORK}, '[{"name": "a", "default-route": ["10.0.1.1"]}]', cluster)
    assert prediction.table.lookup("192.0.2.1").dev == "net1"
    assert (prediction.findings, {entry.assumes for entry in prediction.entries}) == ([], {""})


MALFORMED = [
    ({"mac": "c2:b0:57:49:47"}, "not a hardware address"),
    ({"mac": "c2:b0-57:49:47:f1"}, "not a hardware address"),
    ({"MAC": "zz:b0:57:49:47:f1"}, "not a hardware address"),
    ({"mac": 5}, "mac must be a string"),
    ({"infiniband-guid": "24:8a"}, "not a hardware address"),
    ({"portMappings": {"hostPort": 80}}, "portMappings must be an array"),
    ({"portMappings": [80]}, "must be an object"),
    ({"portMappings": [{"hostPort": "80"}]}, "hostPort must be an integer"),
    ({"portMappings": [{"protocol": 6}]}, "protocol must be a string"),
    ({"bandwidth": "1M"}, "bandwidth must be an object"),
    ({"bandwidth": {"ingressRate": 1.5}}, "ingressRate must be an integer"),
    ({"deviceID": 3}, "deviceID must be a string"),
    ({"ipam-claim-reference": {}}, "ipam-claim-reference.? must be a string"),
    ({"interface": "x", "interfaceRequest": 3}, "interfaceRequest must be a string"),
]


@pytest.mark.parametrize(("entry", "message"), MALFORMED, ids=[json.dumps(entry) for entry, _ in MALFORMED])
def test_a_malformed_field_stops_the_pod(predict, entry, message):
    with pytest.raises(ConfigError, match=message):
        predict({"a": NETWORK}, json.dumps([{"name": "a", **entry}]))


def test_well_formed_fields_pass(predict):
    entry = {
        "name": "a",
        "mac": "C2-B0-57-49-47-F1",
        "infiniband-guid": "24:8a:07:03:00:8d:ae:2f",
        "portMappings": [{"hostPort": 8080, "containerPort": 80, "protocol": "tcp"}],
        "bandwidth": {"ingressRate": 2048, "ingressBurst": 1600},
        "deviceID": None,
    }
    assert predict({"a": NETWORK}, json.dumps([entry])).findings == []


def test_cni_versions_picks_the_newest_that_libcni_knows(predict):
    chain = {"cniVersion": "0.3.1", "plugins": [NETWORK, {"type": "firewall"}]}
    assert predict({"a": chain | {"cniVersions": ["0.4.0", "9.0.0"]}}, "a").findings == []
    for offered, message in ("9.0.0", "firewall does not support"), ("v1", "libcni cannot read"):
        with pytest.raises(ConfigError, match=message):
            predict({"a": chain | {"cniVersions": [offered]}}, "a")


BROKEN = {
    "a missing network": ("nope", "no-such-network"),
    "a bad annotation": ("a@b@c", "bad-annotation"),
    "an unquoted annotation": ([{"name": "a"}], "wrong-type"),
    "a bad definition": ("empty", "no-plugins"),
    "a failing plugin": ('[{"name": "a", "ips": ["10.9.9.9"]}]', "attachment-fails"),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_pod_hides_no_other(write, capsys, name):
    annotation, code = BROKEN[name]
    pods = pod("bad", annotation), pod("good", "a"), pod("worse", annotation)
    manifests, cluster = write({"a": NETWORK, "empty": {}}, *pods)
    command = ["cni", "routes", manifests, "--cluster-network", cluster]

    assert main(command) == 2
    out, err = capsys.readouterr()
    assert out.startswith("# good: cluster on eth0, a on net1\n")
    assert err.count("confmerge: error: ") == 2
    assert "  pod: bad\n" in err and "  pod: worse\n" in err

    assert main([*command, "--format", "json"]) == 2
    report = json.loads(capsys.readouterr().out)
    assert {row["pod"] for row in report["routes"]} == {"good"}
    assert [(row["pod"], row["code"]) for row in report["errors"]] == [("bad", code), ("worse", code)]

    assert main([*command, "--pod", "good", "--format", "json"]) == 0
    assert list(json.loads(capsys.readouterr().out)) == ["routes", "warnings", "interfaces"]
    assert main([*command, "--pod", "bad"]) == 2
    assert capsys.readouterr().out == ""
    with pytest.raises(ConfigError) as caught:
        cni.predict_routes([manifests])
    assert caught.value.code == code
