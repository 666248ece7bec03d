"""Which keys of a runtime's `options` reach it."""

import pytest
import tomli

from confmerge import containerd

from hosts import Host, refusal
from support import CRI, IMPORTS

RUNC = f"{CRI}.containerd.runtimes.runc"
OPTIONS = f"{RUNC}.options"


def text(options, shim="runc"):
    return f'version = 2\n[{RUNC}]\nruntime_type = "io.containerd.{shim}.v2"\n[{OPTIONS}]\n{options}\n'


def outcomes(config):
    entries = (entry for entry in config.assignments if "options" in entry.key)
    return {entry.key[-1]: entry.outcome for entry in entries}


@pytest.mark.parametrize(
    ("release", "shim", "winner", "loser"),
    [
        ("1.7", "runc", "BinaryName", "binaryName"),
        ("1.7", "runc", "binaryname", "BINARYNAME"),
        ("1.7", "kata", "ConfigPath", "configPath"),
        ("2.1", "runc", "binaryName", "BinaryName"),
        ("2.3", "runc", "binaryname", "binaryName"),
        ("2.1", "kata", "configPath", "ConfigPath"),
    ],
)
def test_of_one_option_in_two_letter_cases_only_one_is_in_effect(tmp_path, release, shim, winner, loser):
    host = Host(tmp_path, release, text(f'{winner} = "/a"\n{loser} = "/b"', shim))
    config = host.config()
    assert outcomes(config) == {winner: "effective", loser: "overridden"}
    assert config.explain(f"{OPTIONS}.{loser}")[0].by.line == 5
    assert config.explain(f"{OPTIONS}.{loser}").value == "/b"  # as in containerd's dump
    assert containerd.load(host.main, release).explain(OPTIONS).value == {winner: "/a"}
    assert host.codes() == ["unknown-runc-option"]


@pytest.mark.parametrize(
    ("release", "shim", "key", "outcome"),
    [
        ("1.7", "runc", "BINARYname", "unknown-option"),
        ("2.1", "runc", "binaryNAME", "effective"),
        ("2.1", "runc", "BINARYNAME", "overridden"),  # the built-in BinaryName sorts after it
        ("2.1", "runc", "binary_name", "unknown-option"),
        ("2.1", "runc", "CriuPath", "unknown-option"),
        ("2.1", "kata", "binary_name", "effective"),
    ],
)
def test_an_option_is_effective_only_if_the_runtime_gets_it(tmp_path, release, shim, key, outcome):
    host = Host(tmp_path, release, text(f'{key} = "/a"', shim))
    assert outcomes(host.config()) == {key: outcome}
    assert host.codes() == ["unknown-runc-option"] * (outcome != "effective")


@pytest.mark.parametrize("defaults", [False, True])
def test_a_default_that_loses_is_not_called_effective(load, defaults):
    config = load("2.1", text("systemdcgroup = true"), defaults=defaults)
    explanation = config.explain(f"{OPTIONS}.SystemdCgroup")
    assert "built-in default  overridden: the runtime gets systemdcgroup" in str(explanation)
    assert explanation.default is None


@pytest.mark.parametrize(
    ("earlier", "later", "codes"),
    [("BinaryName", "binaryName", []), ("binaryName", "BinaryName", ["unknown-runc-option"])],
    ids=["later wins", "earlier wins"],
)
def test_only_an_earlier_file_that_wins_is_reported(tmp_path, earlier, later, codes):
    host = Host(
        tmp_path, "2.1", IMPORTS + text(f'{earlier} = "/a"'), {"conf.d/a.toml": text(f'{later} = "/b"')}
    )
    assert host.codes() == codes


def test_install_refuses_an_option_that_another_letter_case_would_beat(tmp_path):
    host = Host(tmp_path, "2.1", text('binaryName = "/a"'))
    error = refusal(host, lambda: host.node.install("50-a", tomli.loads(text('BinaryName = "/b"'))))
    assert (error.code, "gets binaryName" in error.message) == ("not-in-effect", True)


@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_install_takes_another_letter_case_and_only_warns_of_an_unknown_option(tmp_path, release):
    host = Host(tmp_path, release, text(""))
    host.node.install("50-a", tomli.loads(text("systemdcgroup = true\nTypo = 1")))
    assert host.value(f"{OPTIONS}.systemdcgroup") is True
    assert host.codes() == ["unknown-runc-option"]
