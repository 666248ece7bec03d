"""Which release a migration is for, when the user names none."""

import pytest
from commands import run

from confmerge import ConfigError, containerd
from confmerge.containerd._node.discovery import Launch

from hosts import Host, refusal
from support import CRI, IMAGES, MAIN, RUNTIME, write

V2, V3 = "version = 2\n", "version = 3\n"
IMPORT, DROP_IN = 'imports = ["a.toml"]\n', "/etc/containerd/a.toml"
BIN_DIR = f'{V2}[{CRI}.cni]\nbin_dir = "/srv/cni"\n'


def install_package(root, release):
    write(
        root,
        {"var/lib/dpkg/status": f"Package: containerd\nStatus: install ok installed\nVersion: {release}\n"},
    )


def node(root, release, main=V2, files=None):
    """A node whose package manager knows the release, unless that is None. Its binary must not be run."""
    unit = "[Service]\nExecStart=/usr/bin/containerd\n"
    write(root, {"usr/lib/systemd/system/containerd.service": unit})
    for name in ("containerd", "containerd-shim-runc-v2", "runc"):
        write(root, {f"usr/bin/{name}": f"#!/bin/sh\ntouch {root}/ran\n"})
        (root / "usr/bin" / name).chmod(0o755)
    if release:
        install_package(root, release)
    return Host(root, release or "2.1", main, files)


def migrate(host, version, path=MAIN, **options):
    containerd.plan_migration(path, version, root=host.root, **options).apply()
    return host.main.read_text()


@pytest.mark.parametrize(("release", "version"), [("1.6.20", 3), ("1.7.24", 3), ("1.7.24", 4), ("2.2.1", 4)])
def test_a_version_that_the_nodes_release_cannot_read_is_refused(tmp_path, release, version):
    host = node(tmp_path, release)
    error = refusal(host, lambda: migrate(host, version))
    assert (error.code, error.file, release in error.message) == ("unsupported-version", MAIN, True)


@pytest.mark.parametrize("flags", [[], ["--write"], ["--prune", "--write"]])
def test_the_printed_diff_is_refused_as_the_write_is(tmp_path, flags):
    host = node(tmp_path, "1.7.24")
    code, printed, errors = run(["migrate", "--to-version", "3", "--root", str(tmp_path), *flags], "text")
    assert (code, printed, "1.7.24" in errors, host.files()) == (2, "", True, host.at_first)


@pytest.mark.sample(1)
@pytest.mark.parametrize(("main", "version"), [("", 3), (V2, 3), (V3, 4)])
def test_where_the_release_cannot_be_told_the_version_must_suit_all_that_may_be_there(
    tmp_path, main, version
):
    host = node(tmp_path, None, main + "oom_score = 1\n")
    error = refusal(host, lambda: migrate(host, version))
    assert (error.code, "--containerd" in error.help) == ("unsupported-version", True)
    assert migrate(host, version - 1).startswith(f"version = {version - 1}\n")
    assert migrate(host, version, release="2.3").startswith(f"version = {version}\n")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("path", [MAIN, DROP_IN])
def test_a_mount_of_the_config_folder_alone_is_a_node_of_unknown_release(tmp_path, path):
    host = Host(tmp_path, "1.7", V2 + IMPORT, {"a.toml": V2})
    error = refusal(host, lambda: migrate(host, 3, path))
    assert (error.code, "--containerd" in error.help) == ("unsupported-version", True)


def test_another_file_on_the_node_is_not_held_to_its_release(tmp_path):
    host = node(tmp_path, "1.7.24", files={"next.toml": V2})
    assert migrate(host, 3, "/etc/containerd/next.toml") == V2
    assert (host.folder / "next.toml").read_text() == V3


def test_the_main_file_is_known_through_a_link_and_by_the_units_flag(tmp_path):
    host = node(tmp_path, "1.7.24", files={"own.toml": V2})
    flag = "[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config /etc/containerd/own.toml\n"
    write(tmp_path, {"etc/systemd/system/containerd.service.d/a.conf": flag})
    (tmp_path / "link.toml").symlink_to("etc/containerd/own.toml")
    assert refusal(host, lambda: migrate(host, 3, "/link.toml")).code == "unsupported-version"


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("installed", "named", "code"),
    [
        ("1.7.24", None, "unsupported-version"),
        ("2.1.4", None, "would-lose-setting"),
        (None, "2.1", "would-lose-setting"),
        ("2.3.1", None, "version-above-main"),
    ],
)
def test_a_drop_in_by_itself_is_proven_with_the_nodes_other_files(tmp_path, installed, named, code):
    host = node(tmp_path, installed, f"{V2}{IMPORT}[{CRI}]\nenable_selinux = true\n", {"a.toml": V2})
    assert refusal(host, lambda: migrate(host, 3, DROP_IN, release=named)).code == code


def test_a_drop_in_by_itself_can_catch_up_with_the_main_file(tmp_path):
    host = node(tmp_path, "2.1.4", V3 + IMPORT, {"a.toml": f"{V2}[{CRI}]\nenable_selinux = true\n"})
    migrate(host, 3, DROP_IN)
    assert (host.folder / "a.toml").read_text() == f"{V3}[{RUNTIME}]\nenable_selinux = true\n"


def test_pruning_and_moving_registry_settings_need_the_main_file(tmp_path):
    lines = f'oom_score = 0\n[{CRI}.registry.configs."r.test".tls]\ninsecure_skip_verify = true\n'
    host = node(tmp_path, "2.1.4", f"{V2}{IMPORT}oom_score = 5\n", {"a.toml": V2 + lines})
    for work in (
        lambda: migrate(host, None, DROP_IN, prune=True),
        lambda: migrate(host, 3, DROP_IN),
        lambda: containerd.plan_registry_migration(DROP_IN, root=tmp_path),
    ):
        assert f"give the main file, {MAIN}" in refusal(host, work).help


def test_a_distributions_file_is_refused_as_such_whatever_its_release(tmp_path):
    main = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
    write(tmp_path, {main[1:]: V2, "etc/systemd/system/k3s.service": "[Service]\nExecStart=/bin/k3s agent\n"})
    with pytest.raises(ConfigError) as caught:
        containerd.plan_migration(main, 3, root=tmp_path)
    assert caught.value.code == "regenerated-file"


def test_this_machines_own_binary_is_asked(tmp_path, monkeypatch):
    """The test stands in for the search of this machine's units, which a temporary folder cannot have."""
    main = write(tmp_path, {"config.toml": V2})
    answers = '[ $1 = --version ] && echo "containerd example.test v1.7.27 abc" || echo "[plugins]"'
    write(tmp_path, {"containerd": f"#!/bin/sh\n{answers}\n"})
    (tmp_path / "containerd").chmod(0o755)
    daemon = Launch(str(main), None, None, str(tmp_path / "containerd"), [], {}, [], [])
    for module in ("_edits.migration.readers", "_node.binary"):
        monkeypatch.setattr(f"confmerge.containerd.{module}.discover", lambda *_, **__: daemon)
    with pytest.raises(ConfigError, match=r"this node has containerd 1\.7\.27"):
        containerd.plan_migration(main, 3)


def test_without_a_node_two_names_that_releases_rank_differently_are_refused(tmp_path):
    text = f'[{CRI}]\nsandbox_image = "from:2.3"\n[{IMAGES}.pinned_images]\nsandbox = "until:2.2"\n'
    with pytest.raises(ConfigError, match=r"only one of this setting's names.*--containerd"):
        containerd.plan_migration(write(tmp_path, {"config.toml": text}), 3)


def test_a_plan_is_refused_once_the_node_has_an_older_release(tmp_path):
    host = node(tmp_path, "2.1.4")
    plan = containerd.plan_migration(MAIN, 3, root=tmp_path)
    install_package(tmp_path, "1.7.24")
    assert refusal(host, plan.apply).code == "unsupported-version"
    install_package(tmp_path, "2.1.5")
    assert plan.apply().files == [MAIN]


def test_going_down_mends_a_node_that_cannot_read_its_files(tmp_path):
    host = node(tmp_path, "1.7.24", f"{V3}[{RUNTIME}]\nenable_selinux = true\n")
    (tmp_path / "usr/bin/runc").unlink()  # a fault that is not the migration's
    assert containerd.plan_migration(MAIN, 2, root=tmp_path).apply().restart_required
    assert host.value(f"{CRI}.enable_selinux") is True


@pytest.mark.sample(1)
@pytest.mark.parametrize(("release", "key"), [("2.0.5", "bin_dir"), ("2.1.4", "bin_dirs")])
def test_the_nodes_release_decides_the_name_of_the_cni_folder(tmp_path, release, key):
    assert f"\n{key} = " in migrate(node(tmp_path, release, BIN_DIR), 3)


def test_pruning_takes_the_defaults_of_the_nodes_release(tmp_path):
    assert migrate(node(tmp_path, "1.7.24", f"{V2}[{CRI}]\nenable_cdi = false\n"), None, prune=True) == V2


@pytest.mark.sample(1)
@pytest.mark.parametrize(("release", "works"), [("2.1.4", True), ("1.7.24", False), (None, False)])
def test_registry_migrate_is_proven_on_the_nodes_release(tmp_path, release, works):
    host = node(
        tmp_path, release, f'{V2}[{CRI}.registry.mirrors."a.test"]\nendpoint = ["https://[fd00::1]"]\n'
    )

    def work():
        return containerd.plan_registry_migration(MAIN, root=tmp_path).apply()

    assert work().changed if works else refusal(host, work).code == "rejected-hosts-file"


@pytest.mark.parametrize(
    "lines",
    [
        f'[{CRI}.containerd.untrusted_workload_runtime]\nruntime_type = "io.containerd.kata.v2"\n',
        '[plugins."io.containerd.snapshotter.v1.aufs"]\nroot_path = "/a"\n'
        f'[{CRI}.containerd]\nsnapshotter = "aufs"\n',
    ],
    ids=["untrusted runtime", "aufs"],
)
def test_without_a_node_a_line_that_1x_obeys_does_not_become_a_comment(tmp_path, lines):
    with pytest.raises(ConfigError, match="is in effect on containerd 1") as caught:
        containerd.plan_migration(write(tmp_path, {"config.toml": V2 + lines}), 3)
    error = caught.value
    assert (error.code, error.line, "--containerd" in error.help) == ("would-lose-setting", 3, True)


def test_without_a_node_a_loss_on_any_release_that_reads_the_version_is_refused(tmp_path):
    text = f'{V3}[{IMAGES}.pinned_images]\nsandbox = "p"\n[{RUNTIME}.cni]\nbin_dirs = ["/a", "/b"]\n'
    with pytest.raises(ConfigError, match="bin_dirs would no longer be in effect") as caught:
        containerd.plan_migration(write(tmp_path, {"config.toml": text}), 2)
    assert "--containerd" in caught.value.help
