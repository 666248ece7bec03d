"""A service's restart, judged by answers that tests/real/systemd_restarts.py recorded from systemd 257."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from confmerge import ConfigError
from confmerge._host.files import Files
from confmerge.systems import CRIO, NETWORKMANAGER, systemd
from confmerge.systems.systemd import _daemon, _manager
from confmerge.testing.restart import FakeRestart

from support import write

ANSWERS = json.loads(Path(__file__).with_name("systemd_answers.json").read_text())
LOCAL = "etc/systemd/system/app.service.d/90-local.conf"
ADVICE = (
    "`sh -c 'systemctl daemon-reload; systemctl reset-failed app.service; systemctl restart app.service'`"
)


def answer(name, **changed):
    values = dict(line.split("=", 1) for line in ANSWERS[name].splitlines()) | changed
    return 0, "".join(f"{key}={value}\n" for key, value in values.items()).encode(), ""


def reloaded(name, **changed):
    """An answer of a systemd that has loaded the new drop-in."""
    return answer(name, DropInPaths=f"/{LOCAL}", **changed)


RUNNING = answer("running")
RESTARTED = answer("reloaded and restarted")
RECOVERED = answer("running", InvocationID="1" * 32)
SILENT = None, b"", ""


class Machine:
    """Stands in for systemctl. Each restart moves on to the next list of answers, whose last one repeats."""

    def __init__(self, root):
        self.root, self.now = root, 0
        self.stages, self.asked = [[RUNNING]], []

    def run_program(self, executable, words, timeout):
        self.asked.append(words)
        answers = self.stages[0]
        return answers.pop(0) if answers[1:] else answers[0]

    def sleep(self, seconds):
        self.now += seconds

    def set(self, *stages, key="Nice"):
        self.stages = [list(stage) for stage in stages]
        return systemd.set("app", key, "5", root=self.root, restart=lambda: self.stages.pop(0))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    unit = "[Service]\nExecStart=/bin/app\nEnvironmentFile=/etc/default/app\n"
    write(tmp_path, {"usr/lib/systemd/system/app.service": unit, "etc/default/app": "LEVEL=1\n"})
    machine = Machine(tmp_path)
    monkeypatch.setattr(_manager, "run_program", machine.run_program)
    monkeypatch.setattr(_daemon, "systemctl_reaches", lambda files: True)
    monkeypatch.setattr(_daemon, "time", SimpleNamespace(sleep=machine.sleep, monotonic=lambda: machine.now))
    return machine


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (RUNNING, [RESTARTED]),
        (RUNNING, [RUNNING, reloaded("starting"), SILENT, RESTARTED]),
        (answer("ended"), [reloaded("ended", Job="7"), RESTARTED]),
        (answer("oneshot done"), [answer("oneshot done")]),
        (answer("oneshot remains", InvocationID="1" * 32), [answer("oneshot remains")]),
    ],
    ids=["at once", "slowly", "queued", "oneshot", "oneshot that remains"],
)
def test_a_good_restart_keeps_the_change(machine, before, after):
    result = machine.set([before], after)
    assert (result.restarted, result.restart_required) == (True, False)
    assert (machine.root / LOCAL).exists()


@pytest.mark.sample(4)
@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ([answer("new folder, not reloaded")], "systemd has not reloaded the unit"),
        ([answer("new folder, not reloaded", NeedDaemonReload="no")], "systemd has not reloaded the unit"),
        ([answer("edited, not reloaded")], "systemd has not reloaded the unit"),
        ([reloaded("running")], "after 60 s, systemd has not started the unit anew"),
        ([reloaded("failed")], "did not stay up: it is failed, with the result exit-code"),
        ([RESTARTED, reloaded("failed")], "did not stay up: it is failed"),
        ([reloaded("ended")], "did not stay up: it is inactive (dead)"),
        ([reloaded("about to restart")], "it is activating (auto-restart), with the result exit-code"),
        ([reloaded("start limit")], "(NRestarts=5)"),
        ([RESTARTED, reloaded("running", InvocationID="2" * 32)], "systemd has started it again"),
        ([reloaded("oneshot failed")], "it is failed"),
        ([reloaded("oneshot done", RemainAfterExit="yes")], "it is inactive (dead)"),
    ],
)
def test_a_bad_restart_is_rolled_back_with_its_cause_and_a_command(machine, after, cause):
    with pytest.raises(ConfigError) as caught:
        machine.set([RUNNING], after, [RECOVERED])
    error = caught.value
    assert (error.code, error.rolled_back, error.recovered) == ("restart-failed", True, True)
    assert cause in error.message and ADVICE in error.message
    assert not (machine.root / LOCAL).exists()


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (reloaded("starting"), "after 60 s, the unit is still activating (start)"),
        (SILENT, "`systemctl show` did not end in 10 s"),
        ((1, b"", "Failed to connect to bus\n"), "exited with 1: Failed to connect to bus"),
    ],
)
def test_a_restart_that_is_never_confirmed_is_rolled_back(machine, after, cause):
    with pytest.raises(ConfigError) as caught:
        machine.set([RUNNING], [after], [RECOVERED])
    assert caught.value.rolled_back and cause in caught.value.message


def test_a_rollback_needs_no_reload_but_a_service_that_is_up(machine):
    stale = answer("new folder, not reloaded")
    for last, recovered in (answer("edited, not reloaded"), True), (answer("failed"), False):
        with pytest.raises(ConfigError) as caught:
            machine.set([RUNNING], [stale], [last])
        assert (caught.value.rolled_back, caught.value.recovered) == (True, recovered)


def test_a_lost_answer_does_not_make_the_old_invocation_new(machine):
    with pytest.raises(ConfigError, match="has not started the unit anew"):
        machine.set([RUNNING, SILENT], [reloaded("running")], [RECOVERED])


def test_a_service_that_was_down_is_reported(machine):
    (warning,) = machine.set([answer("failed")], [RESTARTED]).warnings
    assert "was down before this command (the unit is failed" in warning.message


def test_an_environment_file_needs_no_reload(machine):
    result = machine.set([RUNNING], [RECOVERED], key="LEVEL")
    assert (result.files, result.restarted, result.restart_required) == (["/etc/default/app"], True, False)


def test_an_earlier_change_that_awaits_a_reload_is_restarted(machine):
    write(machine.root, {LOCAL: "[Service]\nNice=5\n"})
    result = machine.set([answer("edited, not reloaded")], [RESTARTED])
    assert (result.changed, result.restarted, result.restart_required) == (False, True, False)
    assert not machine.set([RESTARTED]).restarted
    assert not machine.set([answer("failed", NeedDaemonReload="yes")]).restarted


def test_an_empty_drop_in_need_not_be_loaded(machine):
    write(machine.root, {LOCAL: ""})
    assert not machine.set([RUNNING], [RECOVERED], key="LEVEL").restart_required


def test_a_plan_foresees_the_reload_even_if_no_value_changes(machine):
    write(machine.root, {LOCAL: "[Service]\nExecStart=\nExecStart=/bin/app\n"})
    machine.stages = [[RESTARTED]]
    plan = systemd.plan_unset("app", "ExecStart", root=machine.root)
    assert (plan.changes, plan.restart_required) == ([], True)


@pytest.mark.parametrize("first", [SILENT, (1, b"", "no bus"), (0, b"", "Running in chroot")])
def test_only_the_command_counts_if_systemd_does_not_answer(machine, first):
    result = machine.set([first], [answer("failed")])
    assert (result.restarted, result.restart_required, len(machine.asked)) == (True, False, 1)
    assert [found.code for found in result.warnings] == ["not-checked"]


def test_a_missing_systemctl_is_no_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(_manager.NoAnswerError, match="cannot run systemctl"):
        _manager.ask_systemd("app.service")


def test_a_fake_restart_is_not_verified(machine):
    restart = FakeRestart()
    result = systemd.set("app", "Nice", 5, root=machine.root, restart=restart)
    assert (result.restarted, result.restart_required, restart.calls) == (True, False, 1)


def test_only_this_machines_own_root_is_managed(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to("/")
    roots = [None, "/", tmp_path / "link", tmp_path]
    monkeypatch.setattr(Files, "is_folder", lambda self, path: path == "/run/systemd/system")
    assert [_manager.is_managed(Files(root)) for root in roots] == [True, True, True, False]
    monkeypatch.setattr(Files, "is_folder", lambda self, path: False)
    assert not any(_manager.is_managed(Files(root)) for root in roots)


@pytest.mark.parametrize("name", [r"app@a\x2db.service", "-app.service"])
def test_the_advised_command_keeps_an_odd_name_whole(name):
    _, _, script = shlex.split(_daemon.restart_command(name))
    assert shlex.split(script)[-2:] == ["--" if name[0] == "-" else "restart", name]


def test_a_node_whose_systemd_is_out_of_reach_is_not_called_verified(machine, monkeypatch):
    monkeypatch.setattr(_daemon, "systemctl_reaches", lambda files: False)
    (warning,) = machine.set([RUNNING], [RUNNING]).warnings
    assert (warning.code, machine.asked) == ("not-checked", [])
    assert "does not reach the systemd" in warning.message
    failures = [OSError("it does not start")]

    def fail_once():
        if failures:
            raise failures.pop()

    with pytest.raises(ConfigError, match="rolled back, but nothing has verified that app"):
        systemd.set("app", "Nice", "6", root=machine.root, restart=fail_once)


def test_a_container_with_the_hosts_socket_asks_systemd(machine, monkeypatch):
    monkeypatch.setattr(_daemon, "systemctl_reaches", _manager.systemctl_reaches)
    monkeypatch.setattr(_manager, "_is_shared", lambda files, path: path == _manager.MANAGER_SOCKET)
    with pytest.raises(ConfigError, match="has not reloaded the unit"):
        machine.set([RUNNING], [answer("edited, not reloaded")], [RECOVERED])


@pytest.fixture(
    params=[(CRIO, "crio", "crio.runtime.pids_limit"), (NETWORKMANAGER, "NetworkManager", "main.dns")],
    ids=["crio", "networkmanager"],
)
def set_in_program(request, machine):
    """A function that changes a key of a program with a unit, given systemd's answers after each restart."""
    system, name, key = request.param
    write(machine.root, {f"usr/lib/systemd/system/{name}.service": "[Service]\nExecStart=/opt/start\n"})

    def set_key(*stages):
        machine.stages = [[RUNNING], *map(list, stages)]
        return system.set(key, "9", root=machine.root, restart=lambda: machine.stages.pop(0))

    return set_key


def test_a_program_that_restarts_and_stays_up_is_verified(set_in_program):
    result = set_in_program([RECOVERED])
    assert (result.restarted, result.restart_required, result.warnings) == (True, False, [])


@pytest.mark.parametrize(
    "after",
    [answer("failed"), answer("running", ActiveState="failed")],
    ids=["of a restart", "of a reload"],
)
def test_a_program_that_dies_is_rolled_back(set_in_program, after):
    with pytest.raises(ConfigError, match="did not stay up") as caught:
        set_in_program([after], [RECOVERED])
    assert (caught.value.rolled_back, caught.value.recovered) == (True, True)


def test_a_reload_of_a_program_is_kept_but_not_called_verified(set_in_program):
    (warning,) = set_in_program([RUNNING]).warnings
    assert (warning.code, "was not started anew" in warning.message) == ("not-checked", True)


def test_a_program_without_a_unit_is_not_called_verified(machine):
    (warning,) = CRIO.set("pids_limit", "9", root=machine.root, restart=lambda: None).warnings
    assert (warning.code, machine.asked) == ("not-checked", [])
