"""What the real kernel and the real plugins were seen to do."""

import json
from pathlib import Path

import pytest
import yaml

from confmerge import ConfigError, cni

FIXTURES = Path(__file__).parents[2] / "fixtures" / "cni"
VERB_SCENARIOS = (FIXTURES / "route-scenarios.txt").read_text().split("\n\n")[1:]
CHAIN_SCENARIOS = yaml.safe_load((FIXTURES / "chain-scenarios.yaml").read_text())
CODES = {
    "File exists": "route-slot-taken",
    "Invalid prefix for given prefix length.": "host-bits",
    "Nexthop has invalid gateway.": "unreachable-gateway",
}


def parse_route(text):
    dst, *words = text.split()
    parts = dict(zip(words[::2], words[1::2]))
    numbers = {name: int(parts[name]) for name in ("metric", "table", "scope") if name in parts}
    return cni.Route(dst, parts.get("dev"), parts.get("via"), **numbers)


def by_table(lines):
    return sorted(lines, key=lambda line: parse_route(line).table)


@pytest.mark.parametrize("scenario", VERB_SCENARIOS, ids=lambda text: text[1 : text.index("]")])
def test_verbs(scenario):
    table = cni.RouteTable()
    for number in 1, 2:
        table.add_address(f"net{number}", f"10.0.{number}.2/24")
        table.add_address(f"net{number}", f"fd00:{number}::2/64")
    for step in scenario.replace("\n  ", "\t").splitlines()[1:]:
        command, *results = step.split("\t")
        verb, _, argument = command.partition(" ")
        expected = [line[2:] for line in results if line.startswith("=")]
        if verb == "get":
            winner = table.lookup(argument)
            assert f"via {winner.gateway} dev {winner.dev}".removeprefix("via None ") == expected[0]
            continue
        if results[0].startswith("!"):
            with pytest.raises(ConfigError) as caught:
                getattr(table, verb)(parse_route(argument))
            assert caught.value.code == CODES[results[0][2:]], command
        else:
            getattr(table, verb)(parse_route(argument))
        listed = [str(route) for route in table.routes if not route.connected]
        assert by_table(listed) == by_table(expected), command


def write_network(folder, network):
    number, name = network["number"], f"test{network['number']}"
    addresses = [{"address": f"10.0.{number}.2/24", "gateway": f"10.0.{number}.1"}]
    ipam = {"type": "static", "addresses": addresses, "routes": network.get("ipam_routes")}
    first = [json.dumps({"type": "bridge", "ipam": ipam})] if network.get("bridge", True) else []
    only_inline = json.dumps(network.get("loadOnlyInlinedPlugins", False))
    path = folder / f"{name}.conflist"
    path.write_text(
        f'{{"cniVersion": "0.3.1", "name": "{name}", "loadOnlyInlinedPlugins": {only_inline},'
        f' "plugins": [{", ".join(first + network.get("plugins", []))}]}}'
    )
    (folder / name).mkdir()
    for file, text in network.get("drop_ins", {}).items():
        (folder / name / file).write_text(text)
    return path


@pytest.mark.parametrize("name", CHAIN_SCENARIOS)
def test_chains(name, tmp_path):
    scenario = CHAIN_SCENARIOS[name]
    paths = [write_network(tmp_path, network) for network in scenario["networks"]]
    networks = ",".join(f"test{network['number']}@{network['dev']}" for network in scenario["networks"])
    if "fails" in scenario:
        with pytest.raises(ConfigError, match=scenario["fails"]) as caught:
            cni.predict_routes(paths, networks=networks)
        assert (caught.value.file, caught.value.line) == (str(paths[-1]), 1)
        return
    (prediction,) = cni.predict_routes(paths, networks=networks)
    assert list(map(str, prediction.table.routes)) == scenario["routes"]
    codes = [finding.code for finding in prediction.findings]
    assert codes == ["unknown-cluster-network", *scenario.get("findings", [])]
