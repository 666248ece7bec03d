"""Hold `set --restart` to a running systemd, in the emulated machine: systemd_restarts.py VM [RECORDING]

VM is the folder that `.ci/node/vm build` made. This script packs confmerge and itself as a job for that
machine, where it makes services, changes them, and asserts on the outcome and on the processes. It takes
about six minutes. With RECORDING, it also writes systemd's answers there; the unit tests read them from
tests/systems/systemd_answers.json.
"""

import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import in_vm
from in_vm import ANSWERS, JOB

UNITS = Path("/etc/systemd/system")
# MODE decides what the service does.
PROGRAM = """#!/bin/sh
case $MODE in
  dies) sleep 1; exit 3 ;;
  fails) exit 3 ;;
  ends) exit 0 ;;
esac
exec sleep infinity
"""


def systemctl(*words):
    return subprocess.run(["systemctl", *words], capture_output=True, text=True, check=True).stdout.strip()


def record(name, unit):
    from confmerge.systems.systemd._manager import show_command

    ANSWERS[name] = systemctl(*show_command(unit)[1:]) + "\n"


def service(unit, *lines, mode="good", start=True):
    text = "\n".join(["[Service]", "ExecStart=/job/program", f"Environment=MODE={mode}", *lines, ""])
    Path(f"/usr/lib/systemd/system/{unit}.service").write_text(text)
    systemctl("daemon-reload")
    if start:
        systemctl("start", unit)


def reloading(unit, options=""):
    return f"sh -c 'systemctl daemon-reload && systemctl restart {options} {unit}'"


def command(unit, mode, *options):
    words = ["set", "Environment.MODE", mode, unit, "--system", "systemd", "--format", "json"]
    return [sys.executable, "-m", "confmerge", *words, *options]


def set_mode(unit, mode, restart=None, *options):
    line = command(unit, mode, *(["--restart", restart] if restart else []), *options)
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    said = json.loads(done.stdout)
    assert bool(done.returncode) == ("code" in said), done
    print(f"  {mode}: {said.get('message') or {key: said[key] for key in ('restarted', 'restart_required')}}")
    return said


def running_mode(unit):
    """The MODE of the process itself."""
    pid = systemctl("show", "--property=MainPID", "--value", unit)
    return re.search("MODE=([a-z]+)", Path(f"/proc/{pid}/environ").read_text())[1]


def assert_restarted(said):
    assert (said["restarted"], said.get("restart_required")) == (True, False), said


def assert_rolled_back(said, unit, cause, recovered=True):
    assert (said["rolled_back"], said.get("recovered")) == (True, recovered), said
    assert cause in said["message"], said
    assert not (UNITS / f"{unit}.service.d").exists()


def advice_in(said):
    return re.search("`(sh -c .*?)`", said["message"])[1]


def a_good_change(unit):
    service(unit)
    record("running", unit)
    assert_restarted(set_mode(unit, "new", reloading(unit)))
    assert running_mode(unit) == "new"
    record("reloaded and restarted", unit)
    assert not set_mode(unit, "new", reloading(unit))["restarted"]
    # Now the drop-in is there, and the root is named.
    said = set_mode(unit, "newer", f"systemctl restart {unit}", "--root", "/")
    assert (said["rolled_back"], "has not reloaded" in said["message"]) == (True, True), said
    assert running_mode(unit) == "new"


def a_restart_without_a_reload(unit):
    service(unit)
    said = set_mode(unit, "new", f"systemctl restart {unit}")
    assert_rolled_back(said, unit, "has not reloaded")
    assert running_mode(unit) == "good"
    assert_restarted(set_mode(unit, "new", advice_in(said)))
    assert running_mode(unit) == "new"


def a_reload_without_a_restart(unit):
    service(unit)
    said = set_mode(unit, "new", "systemctl daemon-reload", "--restart-timeout", "8")
    assert_rolled_back(said, unit, "has not started the unit anew")


def a_change_that_awaits_its_restart(unit):
    service(unit)
    assert set_mode(unit, "new")["restart_required"]
    systemctl("restart", unit)
    record("new folder, not reloaded", unit)
    assert_restarted(set_mode(unit, "new", reloading(unit, "--no-block")))
    assert running_mode(unit) == "new"
    assert set_mode(unit, "newer")["restart_required"]
    systemctl("restart", unit)
    record("edited, not reloaded", unit)


def an_environment_file_needs_no_reload(unit):
    Path(f"/etc/default/{unit}").write_text("MODE=good\n")
    service(unit, f"EnvironmentFile=/etc/default/{unit}")
    assert_restarted(set_mode(unit, "new", f"systemctl restart {unit}"))
    assert running_mode(unit) == "new"


def a_service_that_dies(unit):
    service(unit)
    for mode in ("dies", "ends"):
        assert_rolled_back(set_mode(unit, mode, reloading(unit)), unit, "did not stay up")
        assert running_mode(unit) == "good"


def a_service_that_keeps_dying(unit):
    service(unit, "Restart=always", "[Unit]", "StartLimitIntervalSec=0")
    assert_rolled_back(set_mode(unit, "dies", reloading(unit)), unit, "did not stay up")
    assert running_mode(unit) == "good"


def a_service_that_uses_up_its_start_limit(unit):
    service(unit, "Restart=always", "[Unit]", "StartLimitIntervalSec=600", "StartLimitBurst=3")
    said = set_mode(unit, "fails", reloading(unit))
    assert_rolled_back(said, unit, "did not stay up", recovered=False)
    subprocess.run(shlex.split(advice := advice_in(said)), check=True)
    assert running_mode(unit) == "good"
    assert_rolled_back(set_mode(unit, "fails", advice), unit, "did not stay up")
    assert running_mode(unit) == "good"


def a_service_that_was_down(unit):
    service(unit, mode="dies")
    time.sleep(3)
    assert_restarted(said := set_mode(unit, "good", reloading(unit)))
    assert any("was down before" in found["message"] for found in said["warnings"]), said
    assert running_mode(unit) == "good"


def oneshots(unit):
    for name, lines in (unit, []), (f"{unit}-remains", ["RemainAfterExit=yes"]):
        service(name, "Type=oneshot", *lines, mode="ends")
        assert_rolled_back(set_mode(name, "fails", reloading(name, "--no-block")), name, "exit-code")
        (UNITS / f"{name}.service.d").mkdir()
        (UNITS / f"{name}.service.d/90-local.conf").write_text("[Service]\nEnvironment=MODE=fails\n")
        assert_restarted(set_mode(name, "ends", reloading(name)))
        record("oneshot remains" if lines else "oneshot done", name)


def a_run_that_is_killed_after_its_restart(unit):
    service(unit)
    kill = f"kill -9 $(cat {JOB}/pid)"
    restart = f"sh -c 'systemctl daemon-reload; systemctl restart {unit}; {kill}'"
    killed = subprocess.Popen(command(unit, "dies", "--restart", restart))
    (JOB / "pid").write_text(str(killed.pid))
    assert killed.wait() == -9
    assert_rolled_back(set_mode(unit, "dies", reloading(unit)), unit, "did not stay up")
    assert running_mode(unit) == "good"


def other_states(unit):
    """Bring about the states that last too briefly above to be recorded."""
    for name, mode, lines, state in [
        ("failed", "fails", [], "failed"),
        ("ended", "ends", [], "dead"),
        ("about to restart", "fails", ["Restart=always", "RestartSec=1h"], "auto-restart"),
        ("starting", "good", ["Type=notify"], "start"),
        ("oneshot failed", "fails", ["Type=oneshot"], "failed"),
        ("start limit", "fails", ["Restart=always", "[Unit]", "StartLimitIntervalSec=600"], "failed"),
    ]:
        own = f"{unit}-{name.replace(' ', '-')}"
        service(own, *lines, mode=mode, start=False)
        systemctl("start", "--no-block", own)
        time.sleep(6 if name == "start limit" else 2)
        record(name, own)
        assert f"SubState={state}\n" in ANSWERS[name], ANSWERS[name]


CASES = [
    a_good_change,
    a_restart_without_a_reload,
    a_reload_without_a_restart,
    a_change_that_awaits_its_restart,
    an_environment_file_needs_no_reload,
    a_service_that_dies,
    a_service_that_keeps_dying,
    a_service_that_uses_up_its_start_limit,
    a_service_that_was_down,
    oneshots,
    a_run_that_is_killed_after_its_restart,
    other_states,
]


def in_the_machine():
    print(systemctl("--version").splitlines()[0])
    (JOB / "program").write_text(PROGRAM)
    (JOB / "program").chmod(0o755)
    return in_vm.run_cases(CASES, lambda case: case(case.__name__.replace("_", "-")))


if __name__ == "__main__":
    in_vm.main(__file__, __doc__, in_the_machine)
