"""`changed`, `restart_required` and `restart_pending` are true, and all commands agree on them."""

import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from commands import run
from daemons import BTRFS, PLAIN, Model, Real, real_daemons

from confmerge import containerd, doctor, systems
from confmerge._host import sockets
from confmerge._writes.transaction import Transaction
from confmerge.containerd._node import note, running

from hosts import GPU, KATA, Host
from support import CRI, MAIN, killed_at_step, snapshot, write

REAL = real_daemons()
MODELS = [pytest.param("2.1", id="model-2.1"), pytest.param("1.7", id="model-1.7", marks=pytest.mark.slow)]
IMPORTING = f'imports = ["/etc/containerd/conf.d/*.toml"]\n{PLAIN}'
WIDE = f'imports = ["/etc/containerd/*.toml"]\n{PLAIN}'
PRUNABLE = f"oom_score = 0\n{IMPORTING}"
OOM = {"oom_score": 1}
MOVED = {"grpc": {"address": "/run/containerd/moved.sock"}}


@pytest.fixture(params=REAL or MODELS)
def machine(request, tmp_path, monkeypatch):
    """A node on which a note can be kept. Each test starts its daemon, with `reset`."""
    if not REAL:
        (tmp_path / "run/containerd").mkdir(parents=True)
        yield Model(tmp_path, request.param, monkeypatch)
        return
    monkeypatch.setattr(running, "STEADY_SECONDS", 0.05)
    machine = Real(request.param)
    yield machine
    machine.stop()


@pytest.fixture
def read_only_run(monkeypatch):
    monkeypatch.setattr(note, "has_room", lambda folder: False)


def is_pending(machine):
    """What `status` says, with the release and without it."""
    said = json.loads(run(["status", "--root", str(machine.root)], "json")[1])
    assert (said["running"], said["restart_pending"]) == (True, machine.node.status().restart_pending)
    return said["restart_pending"]


def applied(machine, plan):
    """Apply a plan, and give its `restart_required`, on which the plan, the result and `status` agree."""
    result = plan.apply()
    assert (plan.changed, plan.files) == (result.changed, result.files)
    assert plan.restart_required == result.restart_required == is_pending(machine)
    return result.restart_required


def pruning(machine, is_named=True):
    release = machine.release if is_named else None
    return containerd.plan_migration(MAIN, release=release, root=machine.root, prune=True)


def notes(machine):
    return list(Path(machine.root, "run/containerd").glob("confmerge-*"))


def test_a_copy_of_the_config_is_not_the_daemons(machine, tmp_path):
    machine.reset()
    name = "/copy/config.toml" if machine.root == tmp_path else str(tmp_path / "config.toml")
    write(machine.root, {name[1:]: PLAIN})
    copy = containerd.Node(machine.release, machine.root, config=name)
    earlier_notes = notes(machine)
    assert [copy.install("50", OOM).restart_required for _ in range(2)] == [True, False]
    assert (copy.status().running, notes(machine)) == (False, earlier_notes)


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


# With a note


@pytest.mark.parametrize("is_named", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_write_that_changes_no_setting_makes_nothing_pending(machine, is_named):
    machine.reset(PRUNABLE)
    plan = pruning(machine, is_named)
    assert (plan.changed, applied(machine, plan)) == (True, False)
    assert "restart-pending" not in [found.code for found in doctor(machine.root, machine.release).findings]
    assert not machine.node.sync(restart=machine.restart).restarted


def test_a_write_that_changes_no_setting_does_not_clear_what_was_pending(machine):
    machine.reset(PRUNABLE, {"conf.d/a.toml": 'version = 2\ntemp = "/tmp"'})
    (machine.folder / "conf.d/a.toml").unlink()
    assert applied(machine, pruning(machine))
    assert "restart-pending" in [found.code for found in doctor(machine.root, machine.release).findings]


@pytest.mark.slow
def test_an_install_is_pending_until_it_is_removed_again(machine):
    machine.reset()
    node = machine.node
    assert [applied(machine, node.plan_install("50-gpu", GPU)) for _ in range(2)] == [True, True]
    result = node.remove("50-gpu", restart=machine.restart)
    assert (tuple(result), result.restarted, is_pending(machine)) == ((True, False), False, False)


@pytest.mark.slow
def test_a_removal_is_pending_until_it_is_installed_again(machine):
    machine.reset()
    machine.node.install("50-oom", OOM, restart=machine.restart)
    assert applied(machine, machine.node.plan_remove("50-oom"))
    assert not applied(machine, machine.node.plan_install("60-same", OOM))


@pytest.mark.slow
def test_once_there_is_a_note_an_edit_by_hand_is_judged_by_its_settings(machine):
    machine.reset(IMPORTING)
    machine.node.install("50-oom", OOM, restart=machine.restart)
    for text, expected in [("# why\n", False), ('temp = "/tmp"\n', True), ("[", True), ("", False)]:
        write(machine.folder, {"config.toml": text + IMPORTING})
        assert is_pending(machine) is expected


@pytest.mark.slow
def test_a_base_runtime_spec_is_read_at_the_start_too(machine):
    spec = f'[{CRI}.containerd.runtimes.runc]\nbase_runtime_spec = "/etc/containerd/spec.json"\n'
    machine.reset(f'version = 2\n{spec}runtime_type = "io.containerd.runc.v2"', {"spec.json": "{}"})
    write(machine.folder, {"spec.json": '{"hostname": "a"}'})
    assert machine.node.sync(restart=machine.restart).restarted
    write(machine.folder, {"spec.json": '{"hostname": "b"}'})
    assert is_pending(machine)


@pytest.mark.slow
def test_a_mirror_beside_a_wide_import_needs_no_restart(machine):
    machine.reset(f'{WIDE}[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"')
    assert not applied(machine, machine.node.plan_add_mirror("a", "a.test", "https://m.test"))
    assert not applied(machine, machine.node.plan_remove_mirror("a"))


@pytest.mark.slow
def test_a_rollback_that_no_restart_followed_leaves_nothing_pending(machine):
    machine.reset()
    with pytest.raises(containerd.RestartError) as caught:
        machine.node.install("50-oom", OOM, restart="false")
    assert (caught.value.changed, is_pending(machine)) == (False, False)


@pytest.mark.slow
def test_a_note_holds_for_one_daemon_only(machine):
    machine.reset()
    machine.node.install("50-oom", OOM)
    machine.restart()
    machine.await_cri()
    assert not is_pending(machine)
    assert applied(machine, machine.node.plan_remove("50-oom"))


@pytest.mark.slow
def test_a_writer_who_names_another_release_hides_nothing_from_the_one_that_runs(machine):
    machine.reset()
    machine.node.install("50-gpu", GPU, restart=machine.restart)
    other = containerd.Node("2.1" if machine.release.startswith("1.") else "1.7", machine.root)
    # The generated file comes or goes, which only 1.7 notices.
    assert applied(machine, other.plan_sync())


@pytest.mark.slow
def test_a_reader_without_the_writers_build_agrees_with_the_writer(machine):
    machine.reset(PRUNABLE)
    vendors = f"{machine.release.removesuffix('.9').removesuffix('.24')}.5-k3s1"
    assert (
        not containerd.plan_migration(MAIN, release=vendors, root=machine.root, prune=True)
        .apply()
        .restart_required
    )
    assert not is_pending(machine)


def test_only_a_command_that_writes_leaves_a_note_and_it_holds_no_setting(machine):
    machine.reset(PRUNABLE)
    for old in notes(machine):
        old.unlink()
    machine.node.plan_install("50-oom", OOM), machine.node.sync(), is_pending(machine)
    doctor(machine.root, machine.release)
    assert notes(machine) == []
    machine.node.install("50-oom", OOM)
    (kept,) = notes(machine)
    assert ("Zq7leak" in kept.read_text(), kept.stat().st_mode & 0o777) == (False, 0o600)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "damage", ["", "[]", '{"format": 2}', json.dumps({"format": 1, "main": MAIN, "digests": 1})]
)
def test_with_a_damaged_note_file_times_decide(machine, damage):
    machine.reset(PRUNABLE)
    pruning(machine).apply()
    notes(machine)[0].write_text(damage)
    assert applied(machine, machine.node.plan_sync())


@pytest.mark.slow
def test_the_commands_say_what_python_says(machine, tmp_path):
    def said(*words):
        printed = json.loads(run([*words, *machine.options()], "json")[1])
        return printed["changed"], printed["restart_required"]

    machine.reset()
    install = ["install", "50-oom", str(write(tmp_path / "fragment", {"config.toml": "oom_score = 1"}))]
    assert [said(*install), said(*install, "--dry-run"), said("sync")] == [(True, True), *[(False, True)] * 2]
    assert [said("remove", "50-oom", "--dry-run"), said("remove", "50-oom")] == [(True, False)] * 2


# Without a note


def repoint(link, target):
    link.unlink()
    link.symlink_to(target)


def delete_as_rsync_does(path):
    status = path.parent.stat()
    path.unlink()
    os.utime(path.parent, ns=(status.st_atime_ns, status.st_mtime_ns))


def swap(folder, old):
    folder.rename(folder.with_name("aside"))
    old.rename(folder)


BY_HAND = {
    "a link repointed": (lambda etc: repoint(etc / "conf.d", "v2/d"), True),
    "a link behind a link repointed": (lambda etc: repoint(etc / "current", "v2"), True),
    "a folder above swapped": (lambda etc: swap(etc / "v1", etc / "v2"), True),
    "a deletion with the time put back": (lambda etc: delete_as_rsync_does(etc / "v1/d/b.toml"), True),
    "the same beside the main file": (lambda etc: delete_as_rsync_does(etc / "c.conf"), True),
    "a deletion under a wildcard folder": (lambda etc: (etc / "teams/x/a.toml").unlink(), True),
    "a folder deleted whole": (lambda etc: shutil.rmtree(etc / "more/d"), True),
    "a file beside an absent folder": (lambda etc: write(etc, {"less/README": ""}), False),
    "a file that nothing imports": (lambda etc: write(etc, {"v2/d/c.toml": ""}), False),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize(("act", "expected"), BY_HAND.values(), ids=BY_HAND)
def test_file_times_show_what_another_tool_has_done(machine, act, expected):
    globs = ["conf.d/*.toml", "*.conf", "teams/*/*.toml", "more/d/*.toml", "less/d/*.toml"]
    names = [
        "v1/d/a.toml",
        "v1/d/b.toml",
        "v2/d/a.toml",
        "c.conf",
        "teams/x/a.toml",
        "more/d/a.toml",
        "less/a",
    ]
    main = f"imports = {json.dumps([f'/etc/containerd/{glob}' for glob in globs])}\n{PLAIN}"
    machine.reset(main, dict.fromkeys(names, "version = 2"))
    (machine.folder / "current").symlink_to("v1")
    (machine.folder / "conf.d").symlink_to("current/d")
    machine.restart()
    machine.await_cri()
    assert not machine.node.status().restart_pending
    act(machine.folder)
    assert machine.node.status().restart_pending is expected


def test_where_no_note_can_be_kept_any_write_to_the_config_is_pending(machine, read_only_run):
    machine.reset(PRUNABLE)
    assert applied(machine, pruning(machine))


def test_where_no_note_can_be_kept_the_undo_record_does_not_restart_on_every_run(machine, read_only_run):
    machine.reset(WIDE)
    results = [machine.node.install("50-oom", OOM, restart=machine.restart) for _ in range(2)]
    assert [(result.restarted, result.restart_required) for result in results] == [
        (True, False),
        (False, False),
    ]


def test_a_socket_that_is_closed_to_us_does_not_stop_a_write(tmp_path, monkeypatch):
    def closed(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(sockets, "listener", closed)
    node = Host(tmp_path, "2.1").node
    assert [tuple(node.install("50-oom", OOM)) for _ in range(2)] == [(True, True), (False, False)]


def test_a_root_without_a_daemon_is_judged_by_the_change_alone(tmp_path):
    host = Host(tmp_path, "2.1")
    (tmp_path / "run").mkdir()
    results = [host.node.install("50-oom", OOM), host.node.install("50-oom", OOM), host.node.remove("50-oom")]
    assert list(map(tuple, results)) == [(True, True), (False, False), (True, True)]
    assert snapshot(tmp_path / "run") == {}


# A moved socket


@pytest.mark.sample(1)
@pytest.mark.parametrize("can_note", [True, False], ids=["note", "no note"])
def test_a_restart_is_not_skipped_because_the_change_moved_the_socket(machine, request, can_note):
    if not can_note:
        request.getfixturevalue("read_only_run")
    machine.reset()
    assert applied(machine, machine.node.plan_install("50-socket", MOVED))
    assert "restart-pending" in [found.code for found in doctor(machine.root, machine.release).findings]
    result = machine.node.install("50-socket", MOVED, restart=machine.restart)
    assert (result.restarted, result.warnings, machine.runtimes(), is_pending(machine)) == (
        True,
        [],
        None,
        False,
    )


@pytest.mark.slow
def test_a_daemon_is_found_on_a_socket_that_no_file_names_any_more(machine):
    machine.reset()
    machine.node.install("50-socket", MOVED, restart=machine.restart)
    assert applied(machine, machine.node.plan_remove("50-socket"))
    assert machine.node.sync(restart=machine.restart).restarted
    assert machine.runtimes() == ["runc"]


def test_the_daemon_of_another_main_file_is_not_taken_for_one_that_has_moved(machine):
    machine.reset()
    write(machine.folder, {"second.toml": 'version = 2\n[grpc]\naddress = "/run/second.sock"'})
    second = containerd.Node(machine.release, machine.root, config="/etc/containerd/second.toml")
    assert not second.status().running


# After a kill


def test_undoing_a_killed_change_is_a_change_and_the_daemon_on_it_needs_a_restart(machine):
    def restart():
        machine.restart()
        while not machine.node.status().running:
            time.sleep(0.02)
        die()

    machine.reset()
    assert killed_at_step(0, lambda: machine.node.install("60-bad", BTRFS, restart=restart))
    plan = machine.node.plan_sync()
    assert (plan.changed, applied(machine, plan), machine.files()) == (True, True, machine.at_first)


def test_undoing_a_change_that_no_daemon_has_read_needs_no_restart(machine):
    machine.reset()
    assert killed_at_step(0, lambda: machine.node.install("50-oom", OOM, restart=die))
    assert machine.node.plan_install("50-oom", OOM).restart_required
    plan = machine.node.plan_sync()
    assert (plan.changed, applied(machine, plan)) == (True, False)


@pytest.mark.slow
def test_a_failure_says_that_a_killed_change_was_undone(machine):
    machine.reset()
    assert killed_at_step(0, lambda: machine.node.install("60-bad", BTRFS, restart=die))
    with pytest.raises(containerd.RestartError) as caught:
        machine.node.install("60-bad", BTRFS, restart=machine.restart)
    assert (caught.value.changed, machine.files()) == (True, machine.at_first)


def test_a_killed_run_has_told_nobody_of_its_restart_so_the_next_one_does(tmp_path, monkeypatch):
    def install(**options):
        return systems.CRIO.install(
            "50-a", {"crio": {"runtime": {"log_level": "debug"}}}, root=tmp_path, **options
        )

    def kill(work):
        with monkeypatch.context() as patch:
            patch.setattr(Transaction, "commit", die)
            assert killed_at_step(0, work)

    write(tmp_path, {"etc/crio/crio.conf": ""})
    kill(install)
    assert [tuple(install()), tuple(install())] == [(False, True), (False, False)]
    kill(lambda: systems.CRIO.remove("50-a", root=tmp_path))
    assert systems.CRIO.remove("50-a", root=tmp_path, restart="true").restarted


# Any sequence


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_restart_is_pending_exactly_while_the_settings_differ_from_the_daemons(machine, seed):
    def settings():
        config = containerd.load(MAIN, machine.release, root=machine.root, defaults=True).to_dict()
        return config | {"imports": None}

    machine.reset(PRUNABLE)
    node, choose, loaded = machine.node, random.Random(seed).choice, settings()
    plans = [
        lambda: node.plan_install("50-a", choose([GPU, OOM, {"oom_score": 2}])),
        lambda: node.plan_install("60-b", KATA),
        lambda: node.plan_remove(choose(["50-a", "60-b"])),
        lambda: node.plan_remove(choose(["50-a", "60-b"])),
        lambda: pruning(machine),
        node.plan_sync,
    ]
    for _ in range(20):
        plan, before = choose(plans)(), machine.files()
        if choose([True, False, False, False]):
            result = plan.apply(restart=machine.restart)
            assert (result.restarted, result.restart_required) == (settings() != loaded, False)
            loaded = settings()
        else:
            assert applied(machine, plan) == (settings() != loaded)
        assert plan.changed == (machine.files() != before)
