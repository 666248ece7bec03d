"""What a killed writer leaves, what other tools do meanwhile, and what the next writer makes of both."""

import json
import os
import shutil
import signal

import pytest

from confmerge import ConfigError, containerd

from hosts import BASE, GPU, IMPORTING, LOGIN, Host, refusal
from support import CRI, MAIN, RUNTIME, killed_at_step, snapshot, write

RECORD = ".confmerge-config-toml.undo"
OLD = {
    "conf.d/a.toml": f"version = 2\n[{CRI}]\nenable_selinux = true\n",
    "conf.d/b.toml": f"version = 2\n[{CRI}]\nmax_container_log_line_size = 7\n",
}


def killed_after(renames, work):
    """The record is put in place by a rename too, which is not counted."""
    assert killed_at_step(renames + 2, work, names=["replace"])


def migrate(host):
    return containerd.plan_migration(MAIN, 3, release="2.1", root=host.root).apply()


def half_migrated(root):
    """The main file is in version 3, and the drop-ins are not."""
    host = Host(root, "2.1", IMPORTING, OLD)
    killed_after(1, lambda: migrate(host))
    assert "version = 3" in host.main.read_text()
    return host


def append(path, text):
    path.write_text(path.read_text() + text)


def test_check_reports_a_half_made_migration_and_any_writer_undoes_it(tmp_path):
    host = half_migrated(tmp_path)
    assert "unfinished-change" in host.codes()
    assert host.node.status().unfinished_change
    assert [found.code for found in host.node.sync().warnings] == ["unfinished-change"]
    assert host.files() == host.at_first


def test_the_record_is_for_its_owner_alone(tmp_path):
    host = Host(tmp_path, "1.7")
    killed_after(1, lambda: host.node.install("50-login", LOGIN))
    assert (host.folder / RECORD).stat().st_mode & 0o777 == 0o600


@pytest.mark.sample(1)
@pytest.mark.parametrize("pattern", ["*", "*.undo", ".*"])
def test_no_import_matches_the_record(tmp_path, pattern):
    host = Host(tmp_path, "2.1", f'imports = ["/etc/containerd/{pattern}"]\n{BASE}')
    killed_after(0, lambda: migrate(host))
    assert (tmp_path / "etc/.confmerge-containerd-config-toml.undo").exists()
    assert host.codes() == ["unfinished-change"]
    host.node.sync()
    assert host.files() == host.at_first


@pytest.mark.slow
def test_a_copy_of_the_tree_is_undone_in_its_own_place(tmp_path):
    files = {"config.toml": f'imports = ["conf.d/*.toml"]\n{BASE}', **OLD}
    main = write(tmp_path / "first", files)
    killed_after(1, lambda: containerd.plan_migration(main, 3).apply())
    left, copy = snapshot(main.parent), shutil.copytree(main.parent, tmp_path / "copy")
    containerd.Node("2.1", config=copy / "config.toml").sync()
    assert (snapshot(main.parent), (copy / "config.toml").read_text()) == (left, files["config.toml"])


def test_an_edit_of_a_file_that_was_not_reached_stays_and_the_rest_is_undone(tmp_path):
    host = half_migrated(tmp_path)
    append(host.folder / "conf.d/a.toml", "# theirs\n")
    assert "was undone" in host.node.sync().warnings[0].message
    edited = {"etc/containerd/conf.d/a.toml": f"{OLD['conf.d/a.toml']}# theirs\n".encode()}
    assert host.files() == host.at_first | edited


@pytest.mark.slow
def test_an_edit_of_a_file_that_was_replaced_stays_and_the_rest_is_finished(tmp_path):
    host, twin = half_migrated(tmp_path / "host"), Host(tmp_path / "twin", "2.1", IMPORTING, OLD)
    migrate(twin)
    for one in (host, twin):
        append(one.main, "# theirs\n")
    assert "was finished" in host.node.sync().warnings[0].message
    assert host.files() == twin.files()


def test_a_change_that_another_file_has_come_to_rely_on_is_not_undone(tmp_path):
    host = Host(tmp_path, "2.1", IMPORTING)
    in_a_restart = lambda: os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
    assert killed_at_step(0, lambda: host.node.install("50-gpu", GPU, restart=in_a_restart))
    write(host.folder, {"conf.d/90.toml": f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "gpu"'})
    assert "was kept" in host.node.sync().warnings[0].message
    assert host.value(f"{RUNTIME}.containerd.runtimes.gpu.options.BinaryName") == "/usr/bin/gpu"
    assert not host.node.status().unfinished_change


def test_a_file_that_was_closed_since_stays_closed(tmp_path):
    host = half_migrated(tmp_path)
    host.main.chmod(0o600)
    host.node.sync()
    assert (host.files(), host.main.stat().st_mode & 0o777) == (host.at_first, 0o600)


@pytest.mark.slow
def test_a_kill_while_undoing_loses_nothing(tmp_path):
    for step in range(1, 100):
        host = Host(tmp_path / str(step), "2.1", IMPORTING, OLD)
        killed_after(2, lambda host=host: migrate(host))
        was_killed = killed_at_step(step, host.node.sync)
        host.node.sync()
        assert host.files() == host.at_first, step
        if not was_killed:
            break
    assert step > 6


@pytest.mark.slow
@pytest.mark.parametrize("main", [BASE, IMPORTING, IMPORTING.replace("*.toml", "*")])
@pytest.mark.parametrize("release", ["2.1", "1.7"])
def test_no_kill_leaves_a_folder_that_the_last_removal_would_not_take_away(tmp_path, release, main):
    for step in range(1, 100):
        host = Host(tmp_path / str(step), release, main)
        install = lambda host=host: host.node.install("50-gpu", GPU)  # noqa: E731
        if not killed_at_step(step, install, names=["mkdir", "replace"]):
            break
        host.node.remove("50-gpu")
        assert host.files() == host.at_first, step
    assert step > 3


def test_a_refusal_still_tells_what_was_undone(tmp_path):
    host = half_migrated(tmp_path)
    with pytest.raises(ConfigError, match=r"an interrupted change .* was undone") as caught:
        host.node.install("a", GPU)
    assert (caught.value.code, host.files()) == ("not-ours", host.at_first)


DAMAGE = {
    "cut short": (lambda text: text[:50], "unfinished-change"),
    "no object": (lambda text: "[]", "unfinished-change"),
    "a wrong type": (lambda text: json.dumps(json.loads(text) | {"restarts": "no"}), "unfinished-change"),
    "bad base64": (lambda text: text.replace('"content": "', '"content": "!'), "unfinished-change"),
    "a NUL": (lambda text: text.replace('"file": "', '"file": "\\u0000'), "unfinished-change"),
    "newer": (lambda text: json.dumps(json.loads(text) | {"format": 2}), "newer-format"),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("damage", "code"), DAMAGE.values(), ids=DAMAGE)
def test_a_record_that_cannot_be_read_stops_the_writer(tmp_path, damage, code):
    host = half_migrated(tmp_path)
    (host.folder / RECORD).write_text(damage((host.folder / RECORD).read_text()))
    error = refusal(host, host.node.sync)
    assert (error.code, error.file) == (code, f"/etc/containerd/{RECORD}")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
def test_a_record_of_another_user_is_not_obeyed(tmp_path):
    host = half_migrated(tmp_path)
    os.chown(host.folder / RECORD, 12, 34)
    assert refusal(host, host.node.sync).code == "unfinished-change"
