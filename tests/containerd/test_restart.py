"""Restart, verify and roll back. On a throwaway node with CONTAINERD_BUILDS, the daemons are real."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from commands import run
from daemons import BTRFS, METRICS_PORT, PLAIN, PORT, STREAM_PORT, Model, Real, real_daemons

from confmerge import ConfigError, containerd, doctor, merge
from confmerge._writes.transaction import Transaction
from confmerge.containerd._node import running

from hosts import GPU, KATA
from support import CRI, MAIN, killed_at_step, write

REAL = real_daemons()
MODELS = [pytest.param("1.7", id="model-1.7"), pytest.param("2.1", id="model-2.1", marks=pytest.mark.slow)]


@pytest.fixture(params=REAL or MODELS)
def machine(request, tmp_path, monkeypatch):
    if not REAL:
        machine = Model(tmp_path, request.param, monkeypatch)
        machine.reset()
        yield machine
        return
    monkeypatch.setattr(running, "STEADY_SECONDS", 0.05)  # the tests of a boot that dies late put it back
    with socket.create_server(("127.0.0.1", PORT)):
        machine = Real(request.param)
        machine.reset()
        yield machine
        machine.stop()


only_real = pytest.mark.skipif(not REAL, reason="needs a throwaway node, and CONTAINERD_BUILDS")


def failure(work):
    with pytest.raises(containerd.RestartError) as caught:
        work()
    return caught.value


def in_a_child(work):
    """Do work that gets itself killed."""
    assert killed_at_step(0, work)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_change_restarts_once_and_a_repeat_does_not(machine):
    result = machine.node.install("50-gpu", GPU, restart=machine.restart)
    assert (result.changed, result.restarted, result.restart_required) == (True, True, False)
    assert machine.runtimes() == ["gpu", "runc"]
    assert not machine.node.install("50-gpu", GPU, restart=machine.restart).restarted
    assert machine.node.remove("50-gpu", restart=machine.restart).restarted
    assert not machine.node.sync(restart=machine.restart).restarted
    assert (machine.runtimes(), machine.restarts(), machine.files()) == (["runc"], 2, machine.at_first)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("fragment", "cause"),
    [(BTRFS, "without CRI: .*btrfs"), (METRICS_PORT, "after"), (STREAM_PORT, "after")],
    ids=["btrfs", "metrics port", "stream port"],
)
def test_a_change_that_fails_at_boot_is_rolled_back(machine, monkeypatch, fragment, cause):
    machine.node.install("50-gpu", GPU, restart=machine.restart)
    before = machine.files()
    monkeypatch.setattr(running, "STEADY_SECONDS", 1.0 if REAL else 0)
    plan = machine.node.plan_install("60-bad", fragment)
    assert plan.warnings == []
    with pytest.raises(containerd.RestartError, match=f"{cause}.*has recovered") as caught:
        plan.apply(restart=machine.restart, restart_timeout=machine.patience)
    assert (caught.value.code, caught.value.rolled_back, caught.value.recovered) == (
        "restart-failed",
        True,
        True,
    )
    assert (machine.files(), machine.runtimes(), machine.restarts()) == (before, ["gpu", "runc"], 3)
    assert not machine.node.status().restart_pending


@pytest.mark.slow
def test_a_rollback_restores_the_owner_the_attributes_and_a_link(machine):
    machine.node.install("50-gpu", GPU, restart=machine.restart)
    drop_in = machine.folder / "conf.d/50-gpu.toml"
    drop_in.rename(machine.folder / "kept")
    drop_in.symlink_to("../kept")
    main, owner = (
        machine.folder / "config.toml",
        (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid()),
    )
    os.chown(main, *owner)
    before = machine.files()
    error = failure(lambda: machine.node.remove("50-gpu", restart="false"))
    assert (error.rolled_back, error.recovered, "exited with 1" in error.message) == (True, True, True)
    assert (machine.files(), os.readlink(drop_in), main.stat()[4:6]) == (before, "../kept", owner)


def test_a_command_that_restarts_nothing_is_no_success(machine):
    error = failure(lambda: machine.node.install("50-gpu", GPU, restart=lambda: None, restart_timeout=0.01))
    assert ("still the old one" in error.message, error.recovered) == (True, True)
    assert machine.files() == machine.at_first


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("runtimes.gpu", "runtimes.other", "still has the runtime other"),
        ("/usr/bin/gpu", "/usr/bin/other", "another options.BinaryName"),
    ],
    ids=["name", "option"],
)
def test_a_daemon_that_reads_other_files_is_no_success(machine, monkeypatch, old, new, cause):
    def restart():
        texts = {path: path.read_text() for path in machine.folder.glob("conf.d/*")}
        for path, text in texts.items():
            path.write_text(text.replace(old, new))
        machine.restart()
        machine.await_cri()
        for path, text in texts.items():
            path.write_text(text)

    monkeypatch.setattr(running.Running, "newer_file", lambda *_: None)  # as if the daemon had its own files
    assert cause in failure(lambda: machine.node.install("50-gpu", GPU, restart=restart)).message


@pytest.mark.slow
def test_a_migration_without_a_release_is_not_held_to_the_runtimes_of_a_guess(machine):
    """On 1.x the import's table replaces the main file's, runtime and all. Later releases merge the two."""
    main = f'imports = ["/etc/containerd/a.toml"]\n{PLAIN}[{CRI}.containerd.runtimes.old]\n'
    mirror = f'version = 2\n[{CRI}.registry.mirrors."a.test"]\nendpoint = ["https://m.test"]\n'
    machine.reset(main + 'runtime_type = "io.containerd.runc.v2"\n', {"a.toml": mirror})
    before = machine.runtimes()
    result = containerd.plan_registry_migration(MAIN, root=machine.root).apply(restart=machine.restart)
    assert (result.changed, machine.restarts(), machine.runtimes()) == (True, 1, before)


def test_a_node_that_does_not_recover_is_reported(machine):
    error = failure(lambda: machine.node.install("50-gpu", GPU, restart=machine.stop, restart_timeout=0.01))
    assert (error.code, error.rolled_back, error.recovered) == ("restart-failed", True, False)
    assert ("NOT recovered" in error.message, machine.files()) == (True, machine.at_first)


@pytest.mark.slow
def test_the_change_is_not_blamed_if_cri_was_down_before(machine):
    machine.node.install("40-bad", BTRFS)
    machine.restart()
    before = machine.files()
    error = failure(lambda: machine.node.install("50-gpu", GPU, restart=machine.restart))
    assert (error.code, error.recovered, machine.files()) == ("cri-down", False, before)
    mended = machine.node.remove("40-bad", restart=machine.restart)
    assert ([found.code for found in mended.warnings], machine.runtimes()) == (["cri-down"], ["runc"])


def test_a_daemon_that_is_stopped_is_not_started_without_a_change(machine):
    machine.stop()
    result = machine.node.sync(restart=machine.restart)
    assert (result.restarted, [found.code for found in result.warnings]) == (False, ["cri-down"])


def test_a_config_that_turns_cri_off_needs_only_a_daemon(machine):
    main = 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]'
    write(machine.folder, {"config.toml": main})
    assert machine.node.install("50-oom", {"oom_score": 1}, restart=machine.restart).restarted


def test_nothing_is_restarted_onto_files_with_an_error(machine):
    write(machine.folder, {"config.toml": f'{PLAIN}[{CRI}.containerd]\ndefault_runtime_name = "gone"'})
    before = machine.files()
    with pytest.raises(ConfigError) as caught:
        machine.node.install("50-oom", {"oom_score": 1}, restart=machine.restart)
    assert (caught.value.code, machine.files(), machine.restarts()) == ("missing-default-runtime", before, 0)
    machine.node.install("50-oom", {"oom_score": 1})
    result = machine.node.remove("50-oom", force=True, restart=machine.restart)
    assert (result.changed, result.restarted, machine.restarts()) == (True, False, 0)


IMPORTING = f'imports = ["/etc/containerd/*.toml", "/etc/containerd/conf.d/*.toml"]\n{PLAIN}'
EDITED = f'temp = "/tmp"\n{IMPORTING}'
LATER = {
    "an install": (lambda machine: machine.node.install("60-kata", KATA), True),
    "a removal": (lambda machine: machine.node.remove("50-oom"), True),
    "an edit": (lambda machine: write(machine.folder, {"config.toml": EDITED}), True),
    "a deletion": (lambda machine: (machine.folder / "conf.d/50-oom.toml").unlink(), True),
    "a backup moved back": (
        lambda machine: (machine.folder / "old").replace(machine.folder / "config.toml"),
        True,
    ),
    "a hosts.toml": (lambda machine: write(machine.folder, {"certs.d/r.test/hosts.toml": ""}), False),
    "a command that changes nothing": (lambda machine: machine.node.sync(), False),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("act", "is_pending"), LATER.values(), ids=LATER)
def test_a_restart_happens_if_one_is_pending_and_never_otherwise(machine, act, is_pending):
    write(machine.folder, {"config.toml": IMPORTING, "old": EDITED, "certs.d/README": ""})
    machine.node.install("50-oom", {"oom_score": 1}, restart=machine.restart)
    assert not machine.node.status().restart_pending
    act(machine)
    assert machine.node.status().restart_pending is is_pending
    result = machine.node.sync(restart=machine.restart)
    assert (result.changed, result.restarted, machine.restarts()) == (False, is_pending, 1 + is_pending)
    assert not machine.node.status().restart_pending


def test_a_file_from_the_future_does_not_restart_on_every_run(machine, monkeypatch):
    earlier = time.time_ns()
    time.sleep(0.02)  # file times lag by a tick of the kernel
    (machine.folder / "config.toml").touch()
    assert machine.node.status().restart_pending
    monkeypatch.setattr(running, "time", SimpleNamespace(time_ns=lambda: earlier))
    assert not machine.node.status().restart_pending


def test_a_removal_that_takes_its_folder_along_is_pending(machine):
    write(machine.folder, {"config.toml": f'imports = ["/etc/containerd/conf.d/*.toml"]\n{PLAIN}'})
    machine.node.install("50-gpu", GPU, restart=machine.restart)
    machine.node.remove("50-gpu")
    assert ((machine.folder / "conf.d").exists(), machine.node.status().restart_pending) == (False, True)


def test_status_names_the_drop_ins(machine):
    machine.node.install("50-gpu", GPU)
    code, printed, _ = run(["status", "--root", str(machine.root)], "json")
    drop_ins = [{"name": "50-gpu", "file": "/etc/containerd/conf.d/50-gpu.toml"}]
    assert (code, json.loads(printed)["drop_ins"], json.loads(printed)["restart_pending"]) == (
        0,
        drop_ins,
        True,
    )
    machine.stop()
    assert "restart_pending: false" in run(["status", *machine.options()], "text")[1]


def test_doctor_reports_a_pending_restart_and_a_cri_that_is_down(machine, monkeypatch):
    def found():
        findings = doctor(machine.root, machine.release).findings
        return {one.code: one for one in findings if one.code in ("restart-pending", "cri-down")}

    assert found() == {}
    machine.node.install("60-bad", BTRFS)
    assert list(found()) == ["restart-pending"]
    failure(lambda: machine.node.sync(restart=machine.restart))
    assert (list(found()), "btrfs" in found()["cri-down"].message) == (["cri-down"], True)
    with monkeypatch.context() as without_h2:
        without_h2.setitem(sys.modules, "h2", None)
        assert found() == {}
    machine.stop()
    assert found() == {}


@pytest.mark.slow
def test_a_mirror_restarts_only_for_its_config_path_and_status_names_its_owner(machine):
    def add(name, restart):
        line = ["registry", "add", name, f"{name}.test", "https://m.test", *machine.options()]
        code, printed, _ = run([*line, "--restart", restart], "json")
        return code, json.loads(printed)["restarted"]

    machine.reset(f'version = 2\n[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"')
    assert (add("a", "false"), machine.node.status().restart_pending) == ((0, False), False)
    (mirror,) = json.loads(run(["status", *machine.options()], "json")[1])["mirrors"]
    assert (mirror["name"], mirror["registry"], mirror["url"]) == ("a", "a.test", "https://m.test")
    machine.reset()
    if machine.release.startswith("1."):  # it reads no hosts.toml until a drop-in says where they are
        assert (add("b", "false"), machine.files()) == ((2, True), machine.at_first)


# Kills


CHANGES = {
    "good": lambda machine: machine.node.install("50-gpu", GPU, restart=machine.restart),
    "bad": lambda machine: machine.node.install("60-bad", BTRFS, restart=machine.restart),
}


@pytest.mark.slow
@pytest.mark.parametrize("reboots", [False, True], ids=["", "and a reboot"])
@pytest.mark.parametrize("kind", CHANGES)
def test_after_a_kill_at_any_step_the_next_run_finishes_or_undoes(machine, kind, reboots):
    # The calls between these change no name that the next run looks at, and a real boot takes time.
    calls = {"names": ("replace", "unlink", "rmdir")} if REAL else {}
    for step in range(1, 100):
        if machine.files() != machine.at_first or not machine.runtimes() or machine.restarts():
            machine.reset()

        def attempt():
            return CHANGES[kind](machine) if kind == "good" else failure(lambda: CHANGES[kind](machine))

        if not killed_at_step(step, attempt, **calls):
            break
        lasting = {name for name in machine.files() if name.endswith(".toml")} != {"config.toml"}
        assert not (lasting and kind == "bad") or machine.codes() == ["unfinished-change"], step
        if reboots:
            machine.restart()
        outcome = attempt()
        assert (machine.codes(), machine.node.status().restart_pending) == ([], False), step
        assert not [name for name in machine.files() if ".confmerge-" in name], step
        if kind == "good":
            assert machine.runtimes() == ["gpu", "runc"], step
            assert machine.restarts() <= 2 + reboots, step
        else:
            assert (outcome.recovered, machine.runtimes()) == (True, ["runc"]), step
            assert machine.files() == machine.at_first, step
    assert step > 4


def test_a_restart_that_takes_the_pod_down_is_not_repeated(machine):
    def restart():
        machine.restart()
        die()

    in_a_child(lambda: machine.node.install("50-gpu", GPU, restart=restart))
    assert machine.codes() == ["unfinished-change"]
    result = machine.node.install("50-gpu", GPU, restart=machine.restart)
    assert (result.restarted, machine.restarts(), machine.runtimes()) == (False, 1, ["gpu", "runc"])
    assert ([found.code for found in result.warnings], machine.codes()) == (["unfinished-change"], [])


def test_a_bad_change_is_undone_though_every_restart_takes_the_pod_down(machine):
    def restart():
        machine.restart()
        die()

    for _ in range(2):
        in_a_child(lambda: machine.node.install("60-bad", BTRFS, restart=restart))
    machine.await_cri()  # or else no pod would start
    error = failure(lambda: machine.node.install("60-bad", BTRFS, restart=machine.restart))
    assert ("btrfs" in error.message, error.recovered, machine.restarts()) == (True, True, 2)
    assert machine.files() == machine.at_first


def test_a_kill_between_the_stop_and_the_start_costs_one_attempt(machine):
    in_a_child(lambda: machine.node.install("50-gpu", GPU, restart=lambda: (machine.stop(), die())))
    options = {"restart": machine.restart, "restart_timeout": machine.patience}
    error = failure(lambda: machine.node.install("50-gpu", GPU, **options))
    assert (error.recovered, machine.files()) == (True, machine.at_first)
    machine.node.install("50-gpu", GPU, **options)
    assert machine.runtimes() == ["gpu", "runc"]


def test_a_pending_restart_that_was_cut_short_is_remembered(machine):
    machine.node.install("50-gpu", GPU)
    in_a_child(lambda: machine.node.sync(restart=lambda: (machine.stop(), die())))
    assert machine.node.sync(restart=machine.restart).restarted
    assert (machine.runtimes(), machine.restarts(), machine.codes()) == (["gpu", "runc"], 1, [])


def test_a_pending_restart_that_fails_has_nothing_to_undo(machine):
    machine.node.install("60-bad", BTRFS)
    error = failure(lambda: machine.node.sync(restart=machine.restart))
    assert (error.rolled_back, error.recovered, machine.restarts(), machine.codes()) == (False, False, 1, [])


def test_another_operator_undoes_a_bad_change_and_makes_its_own(machine):
    in_a_child(lambda: machine.node.install("60-bad", BTRFS, restart=lambda: (machine.restart(), die())))
    result = machine.node.install("50-gpu", GPU, restart=machine.restart)
    assert ("btrfs" in result.warnings[0].message, machine.runtimes()) == (True, ["gpu", "runc"])
    assert [one.name for one in machine.node.status().drop_ins] == ["50-gpu"]


@pytest.mark.sample(1)
@pytest.mark.parametrize("has_restarted", [True, False], ids=["verified", "unverified"])
def test_a_run_that_cannot_restart_keeps_only_what_a_daemon_runs(machine, has_restarted):
    in_a_child(lambda: machine.node.install("50-gpu", GPU, restart=die))
    if has_restarted:
        machine.restart()
        machine.await_cri()
    machine.node.sync()
    assert (len(machine.node.status().drop_ins), machine.codes()) == (has_restarted, [])


def test_a_failed_change_stays_if_the_node_has_come_to_work_and_to_rely_on_it(machine, monkeypatch):
    write(machine.folder, {"config.toml": IMPORTING})
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "undo", lambda *_: die())
        in_a_child(lambda: machine.node.install("50-gpu", GPU, restart="false"))
    default = f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "gpu"'
    write(machine.folder, {"conf.d/90.toml": default})
    machine.restart()
    machine.await_cri()
    machine.node.remove("70-absent", restart=machine.restart)
    assert (machine.runtimes(), machine.codes()) == (["gpu", "runc"], [])


def test_an_edit_made_during_the_restart_outlasts_the_rollback(machine):
    main = machine.folder / "config.toml"

    def restart():
        main.write_text(main.read_text() + "# theirs\n")
        machine.restart()

    error = failure(lambda: machine.node.install("60-bad", BTRFS, restart=restart))
    assert ([related.origin.file for related in error.related], error.recovered) == ([MAIN], True)
    assert (list(machine.files()), "# theirs" in main.read_text()) == (["config.toml"], True)


# As processes


@only_real
def test_the_command_reports_both_outcomes(machine, tmp_path):
    def install(name, fragment):
        write(tmp_path, {name: merge(fragment).to_toml()})
        line = ["install", name, str(tmp_path / name), *machine.options(), "--restart", machine.command]
        code, printed, errors = run(line, "json")
        assert "Zq7leak" not in printed + errors
        return code, json.loads(printed)["restarted"], json.loads(printed)["rolled_back"]

    assert install("50-gpu", GPU) == (0, True, False)
    assert install("50-gpu", GPU) == (0, False, False)
    assert install("60-bad", BTRFS) == (2, True, True)
    migrate = ["migrate", "--to-version", "3", "--write", "--restart", machine.command]
    before, is_old = machine.files(), machine.release.startswith("1.")  # 1.7 cannot read version 3
    code = run([*migrate, *machine.options()], "json")[0]
    assert (code, machine.files() == before) == (2 * is_old, is_old)
    assert machine.runtimes() == ["gpu", "runc"]


@only_real
def test_sixteen_operators_lose_nothing_and_never_restart_together(machine, tmp_path):
    operators = []
    for number in range(16):
        good = f'[{CRI}.containerd.runtimes.r{number}]\nruntime_type = "io.containerd.r{number}.v2"'
        write(tmp_path, {str(number): good if number % 8 else merge(BTRFS).to_toml()})
        line = [sys.executable, "-m", "confmerge", "install", f"{number}-r", tmp_path / str(number)]
        # The queue takes longer than this, and each single writer less.
        line += [*machine.options(), "--restart", machine.command, "--lock-timeout", "15"]
        operators.append(subprocess.Popen(line, stdout=subprocess.DEVNULL))
    assert [operator.wait() for operator in operators] == [0 if number % 8 else 2 for number in range(16)]
    assert machine.runtimes() == sorted(["runc", *(f"r{number}" for number in range(16) if number % 8)])
    assert (machine.restarts(), machine.codes(), machine.node.status().restart_pending) == (18, [], False)


@only_real
def test_a_socket_with_a_long_path_is_found_inside_the_root(machine, tmp_path):
    root = tmp_path / ("long" * 30)
    root.symlink_to("/")
    assert containerd.Node(machine.release, root).install("50-gpu", GPU, restart=machine.command).restarted


@only_real
def test_a_password_that_only_the_daemon_still_has_is_hidden(machine):
    is_told = machine.release.startswith("1.")  # 2.x keeps it to itself
    write(machine.folder, {"config.toml": "version = 2" if is_told else PLAIN})
    error = failure(lambda: machine.node.sync(restart="sh -c 'echo had pw-Zq7leak; exit 1'"))
    assert ("had" in str(error), "Zq7leak" in str(error)) == (True, False)


@only_real
def test_a_change_may_move_the_socket(machine):
    moved = {"grpc": {"address": "/run/containerd/moved.sock"}}
    assert machine.node.install("50-socket", moved, restart=machine.command).restarted
    assert (machine.runtimes(), machine.node.status().running) == (None, True)
