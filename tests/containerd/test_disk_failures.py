"""A full disk, an overlay, I/O errors and races: a change is made whole, or not at all, and says which."""

import errno
import os
import subprocess
import sys
from unittest import mock

import pytest

from confmerge import ConfigError, Folders, System, containerd

from hosts import GPU, IMPORTING, Host, refusal
from support import CRI, MAIN, killed_at_step, snapshot, write

APP = System("app", Folders("/etc/app.d"))
WITH_HOSTS = f'version = 2\n[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"\n'
CONFMERGE = f"{sys.executable} -m confmerge"


def with_own_mounts(script, folder):
    """Run a shell script in a mount namespace of its own."""
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    probe = ["sh", "-c", '"$@"', "-", *shell, "mount -t tmpfs none ."]
    if subprocess.run(probe, cwd=folder, check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    return subprocess.run([*shell, script], cwd=folder, capture_output=True, text=True, check=False)


def fail():
    raise RuntimeError("no")


@pytest.mark.slow
@pytest.mark.parametrize("change", ["install 50 bad.toml", "remove 50", "install 60 bad.toml"])
def test_a_rollback_needs_no_free_space(tmp_path, change):
    write(tmp_path, {"good.toml": 'a = "good"', "bad.toml": 'a = "bad"', "root/.keep": ""})
    options = "--system plain --root root --drop-ins /etc/app.d"
    script = f"""
        mount -t tmpfs -o size=64k none root
        {CONFMERGE} install 50 good.toml {options} >/dev/null
        cp -a root/etc before
        {CONFMERGE} {change} {options} --format json --restart "sh -c 'cat /dev/zero >>root/log'" || true
        cp -a root/etc after
    """
    assert '"rolled_back": true' in with_own_mounts(script, tmp_path).stdout
    assert snapshot(tmp_path / "after") == snapshot(tmp_path / "before")


@pytest.mark.slow
def test_a_mirror_is_removed_from_a_lower_layer(tmp_path):
    host = Host(tmp_path / "image", "2.1", WITH_HOSTS)
    host.node.add_mirror("cache", "docker.io", "https://m.example")
    script = f"""
        mkdir t && mount -t tmpfs none t && mkdir t/upper t/work t/root && cp -a image t/lower
        mount -t overlay -o userxattr,lowerdir=t/lower,upperdir=t/upper,workdir=t/work none t/root || exit 77
        {CONFMERGE} registry remove cache --root t/root --containerd 2.1
        cp -r t/root after
    """
    done = with_own_mounts(script, tmp_path)
    if done.returncode == 77:
        pytest.skip("cannot mount an overlay")
    assert (done.stderr, snapshot(tmp_path / "after")) == ("", host.at_first)


def test_a_rollback_puts_the_very_same_file_back(tmp_path):
    APP.install("50", {"a": 1}, root=tmp_path)
    before = (tmp_path / "etc/app.d/50.toml").stat()
    with pytest.raises(containerd.RestartError):
        APP.install("50", {"a": 2}, root=tmp_path, restart=fail)
    assert os.path.samestat((tmp_path / "etc/app.d/50.toml").stat(), before)
    assert os.listdir(tmp_path / "etc/app.d") == ["50.toml"]


def test_a_file_system_without_hard_links_rolls_back_too(tmp_path):
    APP.install("50", {"a": 1}, root=tmp_path)
    before = snapshot(tmp_path)
    with (
        mock.patch("os.link", side_effect=OSError(errno.EPERM, "no")),
        pytest.raises(containerd.RestartError),
    ):
        APP.install("50", {"a": 2}, root=tmp_path, restart=fail)
    assert snapshot(tmp_path) == before


def test_a_rollback_that_fails_says_so_and_is_finished_later(tmp_path):
    APP.install("50", {"a": 1}, root=tmp_path)
    before, broken = snapshot(tmp_path), mock.patch("os.replace", side_effect=OSError(errno.EIO, "I/O error"))

    def restart():
        broken.start()
        fail()

    try:
        with pytest.raises(containerd.RestartError, match=r"could NOT be rolled back: .*I/O error") as caught:
            APP.install("50", {"a": 2}, root=tmp_path, restart=restart)
    finally:
        broken.stop()
    assert not caught.value.rolled_back
    APP.remove("other", root=tmp_path)
    assert snapshot(tmp_path) == before


def test_a_change_that_is_made_does_not_fail_over_its_record(tmp_path):
    unlink = os.unlink

    def failing(path, **options):
        if path.endswith(".undo"):
            raise OSError(errno.EIO, "I/O error")
        unlink(path, **options)

    with mock.patch("os.unlink", failing):
        result = APP.install("50", {"a": 1}, root=tmp_path, restart=lambda: None)
    assert [found.code for found in result.warnings] == ["not-checked", "unfinished-change"]
    assert not APP.install("50", {"a": 1}, root=tmp_path).changed
    assert sorted(snapshot(tmp_path)) == ["etc", "etc/app.d", "etc/app.d/50.toml"]


def test_an_io_error_is_not_blamed_on_permissions(tmp_path):
    host = Host(tmp_path, "2.1")
    with mock.patch("os.fsync", side_effect=OSError(errno.EIO, "I/O error")):
        error = refusal(host, lambda: host.node.install("50-gpu", GPU))
    assert (error.code, "kernel's log" in error.help) == ("write-failed", True)


def test_a_folder_that_another_tool_makes_first_is_a_stale_plan(tmp_path):
    host, rename = Host(tmp_path, "2.1", WITH_HOSTS), os.rename

    def second(source, target):
        os.makedirs(f"{target}/quay.io")
        rename(source, target)

    with mock.patch("os.rename", second), pytest.raises(ConfigError) as caught:
        host.node.add_mirror("cache", "docker.io", "https://m.example")
    assert caught.value.code == "stale-plan"
    assert sorted(snapshot(host.folder)) == ["certs.d", "certs.d/quay.io", "config.toml"]


@pytest.mark.sample(1)
@pytest.mark.parametrize("step", range(1, 6))
def test_any_later_write_sweeps_what_a_killed_one_left(tmp_path, step):
    host = Host(tmp_path, "2.1", WITH_HOSTS)
    host.node.add_mirror("cache", "docker.io", "https://one.example")
    again = lambda: host.node.add_mirror("cache", "docker.io", "https://two.example")  # noqa: E731
    assert killed_at_step(step, again, names=["replace", "fchmod", "unlink"])
    host.node.sync()
    assert [name for name in host.files() if ".confmerge" in name] == []


def test_a_leftover_is_nobodys_file(tmp_path):
    """0.2.0 could leave one without an undo record."""
    host = Host(
        tmp_path, "2.1", WITH_HOSTS, {"certs.d/_default/hosts.toml": '[host."https://proxy.example"]'}
    )
    host.node.add_mirror("cache", "docker.io", "https://m.example")
    write(host.folder, {"certs.d/docker.io/.confmerge-1.tmp": ""})
    assert host.codes() == []
    host.node.remove_mirror("cache")
    assert host.files() == host.at_first


def test_a_leftover_that_an_import_matches_is_loaded_as_containerd_would(tmp_path):
    main = IMPORTING.replace("*.toml", "*")
    Host(tmp_path, "2.1", main, {"conf.d/.confmerge-1.tmp": "oom_score = 3"})
    assert containerd.load(MAIN, "2.1", root=tmp_path)["oom_score"] == 3


def test_a_new_folder_is_as_open_as_its_file_under_any_umask(tmp_path):
    usual = os.umask(0o077)
    try:
        APP.install("50", {"port": 80}, root=tmp_path)
    finally:
        os.umask(usual)
    modes = [(tmp_path / path).stat().st_mode & 0o777 for path in ("etc", "etc/app.d", "etc/app.d/50.toml")]
    assert modes == [0o755, 0o755, 0o644]


@pytest.mark.parametrize(("chosen", "expected"), [(0o600, 0o644), (0o640, 0o640)])
def test_a_drop_in_that_loses_its_credentials_opens_unless_somebody_chose_its_mode(
    tmp_path, chosen, expected
):
    drop_in = tmp_path / "etc/app.d/50.toml"
    APP.install("50", {"password": "hunter2"}, root=tmp_path)
    drop_in.chmod(chosen)
    APP.install("50", {"port": 80}, root=tmp_path)
    assert drop_in.stat().st_mode & 0o777 == expected
    drop_in.chmod(0o600)
    APP.install("50", {"port": 81}, root=tmp_path)
    assert drop_in.stat().st_mode & 0o777 == 0o600
