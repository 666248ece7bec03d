"""An upgrade's verdict hides no error, and its help can be followed while the old release runs."""

import re

import pytest

import confmerge
from confmerge import containerd

from random_trees import random_tree
from support import CRI, IMAGES, IMPORTS, MAIN, RUNTIME, write

V2, V3 = "version = 2\n", "version = 3\n"
RUNC = f'{CRI}.containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"\n'
LINUX_V1 = RUNC.replace("runc.v2", "runtime.v1.linux")
OLD_RESTART, NEW_RESTART = (
    '"io.containerd.internal.v1.restart"',
    '"io.containerd.monitor.container.v1.restart"',
)
OTLP = 'plugins."io.containerd.tracing.processor.v1.otlp"'
UNPACK = '[[plugins."io.containerd.transfer.v1.local".unpack_config]]\nplatform = "linux"\n'
BIN_DIR, BIN_DIRS = f'{RUNTIME}.cni.bin_dir = "/a"\n', f'{RUNTIME}.cni.bin_dirs = ["/a"]\n'
DISCARD = f"{CRI}.containerd.discard_unpacked_layers = true\n"
PROGRAMS = "/usr/bin/containerd /usr/bin/containerd-shim-runc-v2 /usr/bin/runc /opt/cni/bin/loopback"


def loud(findings):
    return [found for found in findings if found.severity != "note"]


# (now, later, the main file, words that each help has, the file once that help is followed)
MENDED_NOW = {
    "renamed-plugin": (
        "1.7",
        "2.1",
        f"{V2}disabled_plugins = [{OLD_RESTART}]",
        f"list {NEW_RESTART} too, and keep",
        f"{V2}disabled_plugins = [{OLD_RESTART}, {NEW_RESTART}]",
    ),
    "renamed-required-plugin": ("1.7", "2.1", f"{V2}required_plugins = [{OLD_RESTART}]", "remove it", V2),
    "no-runtimes": ("1.7", "2.1", V2 + DISCARD, RUNC[len(CRI) + 1 : -1], V2 + DISCARD + RUNC),
    "linux-v1": (
        "1.7",
        "2.1",
        f"{V2}{LINUX_V1}{CRI}.systemd_cgroup = true",
        "in one edit",
        f"{V2}{RUNC}{CRI}.containerd.runtimes.runc.options.SystemdCgroup = true",
    ),
    "two-names": (
        "2.2",
        "2.4",
        f'{V3}{CRI}.sandbox_image = "a.example/old:1"\n{IMAGES}.pinned_images.sandbox = "a.example/new:1"',
        "remove the other setting, at /etc/containerd/config.toml:2",
        f'{V3}{IMAGES}.pinned_images.sandbox = "a.example/new:1"',
    ),
    "snapshotter-removed": (
        "1.7",
        "2.1",
        f'{V2}{RUNC}{CRI}.containerd.snapshotter = "aufs"',
        "both releases have: blockfile, btrfs, devmapper, native, overlayfs, zfs",
        f'{V2}{RUNC}{CRI}.containerd.snapshotter = "overlayfs"',
    ),
    "unpack-config": (
        "2.0",
        "2.1",
        f'{V3}{IMAGES}.snapshotter = "native"',
        "unpack_config",
        f'{V3}{IMAGES}.snapshotter = "native"\n{UNPACK}snapshotter = "native"',
    ),
    "socket-owner": (
        "2.2",
        "2.3",
        f"{V3}grpc.gid = 44",
        "set address, uid and gid together",
        f'{V3}grpc = {{ address = "/run/containerd/containerd.sock", uid = 0, gid = 44 }}',
    ),
    "bin-dir": ("2.1", "2.4", V3 + BIN_DIR, 'write bin_dirs = ["/a"] in place', V3 + BIN_DIRS),
    "bin-dirs-too-early": ("2.0", "2.1", V3 + BIN_DIR + BIN_DIRS, "remove bin_dirs", V3 + BIN_DIR),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("now", "later", "text", "words", "mended"), MENDED_NOW.values(), ids=MENDED_NOW)
def test_following_the_help_leaves_both_releases_clean(tmp_path, now, later, text, words, mended):
    write(tmp_path, {MAIN[1:]: text})
    helps = [found.help for found in containerd.check(MAIN, now, root=tmp_path, upgrade_to=later)]
    assert helps
    assert all(words in help and "use_local_image_pull" not in help for help in helps), helps
    write(tmp_path, {MAIN[1:]: mended})
    assert loud(containerd.check(MAIN, [now, later], root=tmp_path)) == []
    assert containerd.check(MAIN, now, root=tmp_path, upgrade_to=later) == []


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("now", "later", "text"),
    [
        ("2.0", "2.4", V3 + BIN_DIR),
        ("1.7", "2.1", f"{V2}{CRI}.disable_cgroup = true"),
        ("1.7", "2.3", f'{V2}plugins."io.containerd.runtime.v2.task".sched_core = true'),
        ("1.7", "2.1", f'{V2}proxy_plugins.erofs = {{ type = "snapshot", address = "/run/erofs.sock" }}'),
        ("1.6", "1.7", f'{V2}{RUNC}{CRI}.containerd.runtimes.runc.options.CriuPath = "/opt/criu"'),
        ("2.3", "2.4", f"{V3}{RUNTIME}.enable_cdi = false"),
    ],
)
def test_a_line_that_the_running_release_needs_is_to_stay_until_the_upgrade(tmp_path, now, later, text):
    (found,) = containerd.check(write(tmp_path, {"config.toml": text}), now, upgrade_to=later)
    assert found.help.startswith(f"leave this as it is while containerd {now}.")


def test_tracing_that_2_x_takes_only_from_the_environment_is_lost(tmp_path):
    main = write(tmp_path, {"config.toml": f'{V2}{OTLP}.endpoint = "http://collector.example:4318"'})
    (found,) = containerd.check(main, "1.7", upgrade_to="2.1")
    assert (found.code, found.line) == ("lost-on-upgrade", 2)
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in found.help
    assert containerd.check(main, "2.0", upgrade_to="2.1") == []


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize(("now", "later", "highest"), [("1.7", "2.1", 2), ("2.1", "2.4", 3)])
def test_random_trees_hide_no_error_and_get_no_unreadable_version(tmp_path, seed, now, later, highest):
    main = write(tmp_path, random_tree(seed, versions=[None, *range(1, highest + 1)], odd=0))
    verdict = containerd.check(main, now, upgrade_to=later)
    errors = [found for found in containerd.check(main, later) if found.severity == "error"]
    assert {(found.code, found.origin) for found in errors} <= {
        (found.code, found.origin) for found in verdict
    }
    for found in verdict:
        for_now = found.help.partition("with the upgrade")[0]
        assert all(int(version) <= highest for version in re.findall(r"--to-version (\d)", for_now)), found


def node(root, main, **files):
    programs = [*PROGRAMS.split(), *files.pop("programs", ())]
    unit = "[Service]\nExecStart=/usr/bin/containerd\n"
    network = files.get("network", '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "mesh"}]}')
    texts = {MAIN: main, "/etc/systemd/system/containerd.service": unit, "/etc/cni/net.d/a.conflist": network}
    write(root, {name[1:]: text for name, text in (texts | dict.fromkeys(programs, "")).items()})
    for program in programs:
        (root / program[1:]).chmod(0o755)
    return root


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("main", "files", "code"),
    [
        (V2, {"network": "{ not json"}, "cni-not-ready"),
        (V2, {}, "missing-cni-plugin"),
        (f'{V2}{RUNC}{CRI}.containerd.runtimes.runc.options.BinaryName = "gone"', {}, "missing-program"),
        (f'{V2}{IMPORTS}debug.level = "loud"', {}, "bad-value"),
    ],
)
def test_doctors_verdict_has_each_error_of_the_new_release(tmp_path, main, files, code):
    root = node(tmp_path, main, **files)
    alone, verdict = (
        {(found.code, found.origin) for found in diagnosis.findings if found.severity == "error"}
        for diagnosis in (confmerge.doctor(root, "2.1"), confmerge.doctor(root, "1.7", "2.1"))
    )
    assert alone == verdict
    assert code in dict(verdict)


def test_doctors_verdict_says_what_it_did_not_look_at(tmp_path):
    write(tmp_path, {MAIN[1:]: V2})
    assert "not-checked" in [found.code for found in confmerge.doctor(tmp_path, "1.7", "2.1").findings]


@pytest.mark.parametrize(
    ("now", "later", "main", "folder", "help"),
    [
        ("2.3", "2.4", f'{V3}{RUNTIME}.cni.bin_dir = "/usr/lib/cni"', "/usr/lib/cni", "in place of bin_dir"),
        ("1.7.24~ds1", "2.1", V2, "/usr/lib/cni", 'set cni.bin_dir = "/usr/lib/cni"'),
    ],
)
def test_the_help_for_cni_programs_keeps_the_folder_in_use(tmp_path, now, later, main, folder, help):
    root = node(tmp_path, main, programs=[f"{folder}/mesh", f"{folder}/loopback"])
    assert loud(confmerge.doctor(root, now).findings) == []
    findings = loud(confmerge.doctor(root, now, later).findings)
    assert findings[0].code == "missing-cni-plugin"
    assert all(help in found.help for found in findings)
