import json
import re

import pytest

from confmerge import containerd

from support import CRI, IMAGES, IMPORTS, RUNTIME, command, write


def summary(changes, group):
    return {change.key: (change.before, change.after) for change in changes if change.group == group}


def test_an_upgrade_in_three_groups(tmp_path):
    files = {
        "config.toml": f"version = 2\n{IMPORTS}[{CRI}]\nenable_selinux = true",
        "conf.d/a.toml": f'version = 2\n[{CRI}]\nsandbox_image = "moves"\n'
        'containerd.snapshotter = "native"\ndisable_cgroup = true',
    }
    changes = containerd.diff(write(tmp_path, files), "1.7", "2.1")
    assert summary(changes, "lost") == {
        f"{IMAGES}.snapshotter": ("native", "overlayfs"),
        f"{CRI}.disable_cgroup": (True, None),
    }
    assert summary(changes, "alive") == {f"{RUNTIME}.enable_selinux": (False, True)}
    assert summary(changes, "defaults")[f"{RUNTIME}.enable_cdi"] == (False, True)
    assert not any(
        "sandbox" in change.key.rpartition(".")[2] and "runtimes" not in change.key for change in changes
    )
    assert all(change.before_origin.line and change.reason for change in changes if change.group == "lost")


@pytest.mark.parametrize(
    ("old", "new"), [("1.7", "2.0"), ("2.0", "2.1"), ("1.6", "2.4"), ("2.2", "2.3"), ("2.3", "1.7")]
)
def test_a_key_that_only_moved_is_no_change(tmp_path, old, new):
    text = 'version = 2\n[grpc]\naddress = "/a"\nuid = 3\n'
    text += '[plugins."io.containerd.internal.v1.restart"]\ninterval = "90s"\n'
    main = write(
        tmp_path,
        {"config.toml": f'{text}[{CRI}]\ncni.bin_dir = "/b"\nsandbox_image = "p"\nsystemd_cgroup = false'},
    )
    assert [change.key for change in containerd.diff(main, old, new) if change.group != "defaults"] == []


def test_fields_that_a_release_adds_to_an_array_of_tables_are_no_change(tmp_path):
    text = 'version = 2\n[[plugins."io.containerd.transfer.v1.local".unpack_config]]\nplatform = "linux"'
    changes = containerd.diff(write(tmp_path, {"config.toml": text}), "1.7", "2.4")
    assert {change.group for change in changes} == {"defaults"}


@pytest.mark.slow
def test_two_trees(tmp_path):
    old, new = (
        f'version = 2\n[{CRI}]\nsandbox_image = "p"',
        f'version = 3\n[{IMAGES}]\npinned_images.sandbox = "p"',
    )
    paths = [write(tmp_path / name, {"config.toml": text}) for name, text in (("a", old), ("b", new))]
    same = command("diff", *paths, "--containerd", "2.1")
    assert (same.returncode, same.stdout) == (0, "")
    done = command("diff", *paths, "--format", "json")
    assert (done.returncode, {group: len(rows) for group, rows in json.loads(done.stdout).items()}) == (
        1,
        {"removed": 1, "added": 1, "changed": 1},
    )
    refused = command("diff", paths[1], "--from", "2.1", "--to", "1.7")
    assert (refused.returncode, "on containerd 1.7" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("version", "name", "old", "new"),
    [(1, "cri", "1.6", "1.7"), *((2, "io.containerd.grpc.v1.cri", old, "2.2") for old in ("1.7", "2.0"))],
)
def test_the_defaults_of_a_disabled_plugin_are_left_out(tmp_path, version, name, old, new):
    def of_cri(text):
        main = write(tmp_path, {"config.toml": f"version = {version}\n{text}"})
        return [
            change.key
            for change in containerd.diff(main, old, new)
            if re.match(r"plugins.*\.cri", change.key)
        ]

    assert of_cri("")
    assert of_cri(f'disabled_plugins = ["{name}"]') == []


def test_disabling_a_plugin_shows_only_what_the_files_set(tmp_path):
    table = 'plugins."io.containerd.gc.v1.scheduler"'
    on = f"version = 2\n[{table}]\ndeletion_threshold = 5\n"
    off = f'disabled_plugins = ["io.containerd.gc.v1.scheduler"]\n{on}'
    main = write(tmp_path, {"config.toml": on, "off.toml": off})
    changes = containerd.diff(main, "2.1", "2.1", to_path=tmp_path / "off.toml")
    assert {change.key for change in changes} == {"disabled_plugins", f"{table}.deletion_threshold"}


RESTART = '"io.containerd.internal.v1.restart"'
OTLP = 'plugins."io.containerd.tracing.processor.v1.otlp"'
UNPACK = 'plugins."io.containerd.transfer.v1.local".unpack_config'
RUNC = f'{CRI}.containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"\n'


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (f"disabled_plugins = [{RESTART}]", "1.7", "2.1", [("lost", "disabled_plugins")]),
        (f"disabled_plugins = [{RESTART}]", "2.1", "1.7", [("alive", "disabled_plugins")]),
        (f'disabled_plugins = [{RESTART}, "io.containerd.monitor.container.v1.restart"]', "1.7", "2.1", []),
        ('disabled_plugins = ["io.containerd.snapshotter.v1.aufs"]', "1.7", "2.1", []),
        ('disabled_plugins = ["io.containerd.cri.v1.images"]', "1.7", "2.1", [("alive", "disabled_plugins")]),
        (f'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n{CRI}.enable_selinux = true', "1.7", "2.1", []),
        (
            f'{UNPACK} = [{{ platform = "linux", optional = true }}]',
            "2.2",
            "2.3",
            [("alive", "unpack_config")],
        ),
        (
            f'{UNPACK} = [{{ platform = "linux", optional = true }}]',
            "2.3",
            "2.2",
            [("lost", "unpack_config")],
        ),
        (f'{OTLP}.endpoint = "a:1"', "1.7", "2.1", [("lost", "endpoint")]),
        (f'{OTLP}.endpoint = "a:1"', "1.7", "2.4", [("lost", "endpoint")]),
        (f'{OTLP}.endpoint = "a:1"', "2.3", "2.4", []),
        (f'{OTLP}.endpoint = "a:1"', "2.4", "2.3", []),
        (f'{OTLP}.endpoint = "a:1"', "1.7.18", "1.7.19", [("alive", "endpoint")]),
        ('plugins."io.containerd.internal.v1.tracing".sampling_ratio = 1.0', "1.7", "2.4", []),
        (
            f'{RUNC}{CRI}.containerd.runtimes.runc.options.CriuPath = "/a"',
            "1.6",
            "2.1",
            [("lost", "CriuPath")],
        ),
        (f"{CRI}.enable_cdi = true", "1.7", "2.4", []),
        (f"{CRI}.enable_cdi = false", "1.7", "2.4", [("lost", "enable_cdi")]),
        (f"{CRI}.enable_cdi = false", "2.4", "2.3", [("alive", "enable_cdi")]),
    ],
)
def test_only_what_one_daemon_obeys_is_lost_or_comes_alive(tmp_path, text, old, new, expected):
    changes = containerd.diff(write(tmp_path, {"config.toml": f"version = 2\n{text}"}), old, new)
    of_files = [change for change in changes if change.group != "defaults"]
    assert [(change.group, change.key.rpartition(".")[2]) for change in of_files] == expected
    assert all(change.reason for change in of_files)


def test_cdi_comes_on_although_2_4_has_no_key_for_it(tmp_path):
    main = write(tmp_path, {"config.toml": "version = 2"})
    assert summary(containerd.diff(main, "1.7", "2.4"), "defaults")[f"{RUNTIME}.enable_cdi"] == (False, True)
    assert containerd.diff(main, "2.3", "2.4") == []


def test_a_zero_that_the_migration_fills_in_does_not_come_alive(tmp_path):
    files = {
        "config.toml": f"version = 3\n{IMPORTS}grpc.gid = 44",
        "conf.d/a.toml": 'version = 3\ngrpc.address = "/run/a.sock"',
    }
    changes = containerd.diff(write(tmp_path, files), "2.2", "2.3")
    of_files = [change for change in changes if change.group != "defaults"]
    assert [(change.group, change.before, change.after) for change in of_files] == [("lost", 44, 0)] * 2
    assert all(change.reason for change in of_files)


def test_a_short_name_that_is_lost_has_its_reason(tmp_path):
    main = write(tmp_path, {"config.toml": 'disabled_plugins = ["restart"]'})
    (lost,) = (change for change in containerd.diff(main, "1.7", "2.1") if change.group == "lost")
    assert '"io.containerd.monitor.container.v1.restart"' in lost.reason
