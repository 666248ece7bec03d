"""`set --restart`. On a throwaway node with CONTAINERD_BUILDS, the daemons are real."""

import json

import pytest
from commands import run
from daemons import PLAIN, SOCKET, Model, Real, real_daemons

from confmerge import containerd
from confmerge._writes.daemon import Trouble
from confmerge.containerd._node import cri
from confmerge.containerd._node.running import ContainerdDaemon

from sound_nodes import build, config, kubelet
from support import CRI

REAL = real_daemons()


@pytest.fixture(params=REAL or [pytest.param("1.7", id="model-1.7")])
def machine(request, tmp_path, monkeypatch):
    machine = Real(request.param) if REAL else Model(tmp_path, request.param, monkeypatch)
    machine.reset()
    yield machine
    machine.stop()


def options_of_runc(machine):
    """As the running daemon reports them."""
    return cri.ask_cri(f"{machine.root}{SOCKET}").data["containerd"]["runtimes"]["runc"]["options"]


def test_the_daemon_comes_back_with_the_value(machine):
    if REAL:
        line = ["set", "NoNewKeyring", "true", *machine.options(), "--restart", machine.command]
        code, out, err = run(line, "json")
        assert (code, json.loads(out)["restarted"], json.loads(out)["restart_required"]) == (
            0,
            True,
            False,
        ), err
    else:
        assert machine.node.set("NoNewKeyring", "true", restart=machine.restart).restarted
    assert options_of_runc(machine)["NoNewKeyring"] is True
    assert not machine.node.set("NoNewKeyring", True, restart=machine.restart).restarted
    assert machine.node.unset("NoNewKeyring", restart=machine.restart).restarted
    assert (machine.restarts(), (options_of_runc(machine) or {}).get("NoNewKeyring", False)) == (2, False)


def test_a_value_that_fails_only_at_boot_is_rolled_back(machine):
    key = f"{CRI}.containerd.snapshotter"
    with pytest.raises(containerd.RestartError, match=r"without CRI: .*btrfs.*has recovered") as caught:
        machine.node.set(key, "btrfs", restart=machine.restart, restart_timeout=machine.patience)
    assert (caught.value.rolled_back, caught.value.recovered, caught.value.changed) == (True, True, False)
    assert (machine.folder / "config.toml").read_text() == PLAIN
    assert (machine.files(), machine.runtimes(), machine.restarts()) == (machine.at_first, ["runc"], 2)


@pytest.mark.parametrize(("driver", "left"), [("cgroupfs", ["cgroup-driver-mismatch"]), ("systemd", [])])
def test_a_restart_that_mends_one_fault_names_the_errors_that_remain(tmp_path, monkeypatch, driver, left):
    monkeypatch.setattr(ContainerdDaemon, "trouble", lambda self: Trouble("the daemon runs without CRI"))
    monkeypatch.setattr(ContainerdDaemon, "wait", lambda *arguments, **options: None)
    files = config(top=f"[{CRI}]\nsystemd_cgroup = true") | kubelet(lines=f"cgroupDriver: {driver}")
    node = containerd.Node("1.7", build(tmp_path, files))
    down, *notes = node.set(f"{CRI}.systemd_cgroup", False, restart=lambda: None).warnings
    assert "it works since the restart" in down.message
    assert [(note.code, note.message.rpartition(": ")[2], "doctor" in note.help) for note in notes] == [
        ("errors-remain", code, True) for code in left
    ]
