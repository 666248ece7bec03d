import json
import re
import shutil
import subprocess

import pytest
import tomli

from confmerge import ConfigError, containerd
from confmerge.containerd._facts.key_history import RECORDED_RELEASES
from confmerge.containerd._facts.renames import Spelling
from confmerge.containerd._facts.schema import schema_of

from random_trees import random_tree
from support import (
    CRI,
    IMAGES,
    IMPORTS,
    RELEASES,
    RUNTIME,
    command,
    killed_at_step,
    leaves,
    real_builds,
    snapshot,
    write,
)

OLD = f"""\
# Site config

version = 2  # keep
{IMPORTS}
# about CRI
[{CRI}]
  # pinned
  sandbox_image = 'pause:9'  # literal
  systemd_cgroup = false
  stream_server_port = "0"
  cni = {{ bin_dir = "/opt/cni/bin", conf_dir = "/net" }}

# about storage
[{CRI}.containerd]  # beside
  snapshotter = "native"
# the end
"""
NEW = f"""\
# Site config

version = 3  # keep
{IMPORTS}
# about CRI
[{RUNTIME}]
  # no successor: systemd_cgroup = false
  cni = {{ bin_dir = "/opt/cni/bin", conf_dir = "/net" }}

[{IMAGES}.pinned_images]
  # pinned
  sandbox = 'pause:9'  # literal

[{CRI}]
  stream_server_port = "0"

# about storage
# beside
[{IMAGES}]
  snapshotter = "native"
# the end
"""
GPU = f'version = 2\n[{CRI}.containerd.runtimes.gpu]\nruntime_type = "gpu"\nsandbox_mode = "shim"\n'


def migrated(tmp_path, text, version, **options):
    main = write(tmp_path, {"config.toml": text})
    containerd.plan_migration(main, version, **options).apply()
    return main.read_bytes().decode()


@pytest.mark.sample(1)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_stay_with_their_keys(tmp_path, newline):
    assert migrated(tmp_path, OLD.replace("\n", newline), 3) == NEW.replace("\n", newline)


def test_a_file_with_nothing_to_move_changes_only_its_version(tmp_path):
    text = "\nversion=2 #\n[ 'debug' ]\nlevel   = 'info'"
    assert migrated(tmp_path, text, 3) == text.replace("2", "3")


def test_version_1_names(tmp_path):
    text = 'disabled_plugins = [\n  "restart",  # why\n]\n[plugins.cri]\nenable_selinux = true\n'
    assert migrated(tmp_path, text, 3) == (
        'version = 3\ndisabled_plugins = [\n  "io.containerd.monitor.container.v1.restart",  # why\n]\n'
        f"[{RUNTIME}]\nenable_selinux = true\n"
    )


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("version", "release", "key"), [(3, "2.0", "bin_dir"), (3, "2.1", "bin_dirs"), (4, None, "bin_dirs")]
)
def test_bin_dirs_only_where_every_reader_has_it(tmp_path, version, release, key):
    text = migrated(tmp_path, f'version = 2\n[{CRI}.cni]\nbin_dir = "/b"', version, release=release)
    assert f"\n{key} = " in text


def test_version_4_keeps_what_grpc_implied_and_drops_what_meant_unset(tmp_path):
    text = migrated(tmp_path, 'version = 3\n[grpc]\naddress = "/a"\ngid = 5\n[ttrpc]\naddress = ""', 4)
    assert tomli.loads(text)["plugins"] == {
        "io.containerd.server.v1.grpc": {"address": "/a", "gid": 5},
        "io.containerd.server.v1.ttrpc": {"address": "/a.ttrpc", "gid": 5},
    }


def test_of_two_names_the_one_in_effect_stays(tmp_path):
    text = f'version = 2\n[{CRI}]\nsandbox_image = "old"\n[{IMAGES}.pinned_images]\nsandbox = "new"'
    assert tomli.loads(migrated(tmp_path, text, 3))["plugins"]["io.containerd.cri.v1.images"] == {
        "pinned_images": {"sandbox": "old"}
    }


def test_every_key_of_1_7_translates_there_and_back():
    for key in schema_of(RECORDED_RELEASES[1].number).known_keys():
        assert Spelling(2).key(Spelling(4, has_bin_dirs=True).key(key)) == key


def test_a_result_that_would_lose_a_setting_is_refused(tmp_path):
    files = {
        "config.toml": f"version = 3\n{IMPORTS}[{IMAGES}]\nsnapshotter = 'native'",
        "conf.d/a.toml": f"version = 3\n[{RUNTIME}]\nenable_selinux = true",
    }
    with pytest.raises(ConfigError, match=r"snapshotter would no longer be in effect on containerd 1\.7"):
        containerd.plan_migration(write(tmp_path, files), 2)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("patch"), reason="needs the patch program")
def test_command_prints_a_patch_and_names_keys_with_no_successor(tmp_path):
    main = write(tmp_path, {"config.toml": OLD.rstrip()})
    main.chmod(0o640)
    done = command("migrate", "config.toml", "--to-version", 3, cwd=tmp_path)
    assert (done.returncode, main.read_text()) == (0, OLD.rstrip())
    assert "no successor become comments: systemd_cgroup" in done.stderr
    shutil.copy(main, tmp_path / "patched")
    subprocess.run(["patch", "--quiet", tmp_path / "patched"], input=done.stdout.encode(), check=True)
    result = json.loads(command("migrate", main, "--to-version", 3, "--write", "--format", "json").stdout)
    assert (result["changed"], result["files"]) == (True, [str(main)])
    assert main.read_text() == (tmp_path / "patched").read_text() == NEW.rstrip()
    assert main.stat().st_mode & 0o777 == 0o640


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "value",
    ["0E0", "07:32", '"\\x41"', "{\na = 1,}"],
    ids=["exponent", "short time", "hex escape", "inline table"],
)
def test_tomlkit_reads_what_tomli_does(tmp_path, value):
    main = write(
        tmp_path, {"config.toml": f"version = 2\n[{CRI}.containerd.runtimes.a.options]\nb = {value}"}
    )
    containerd.plan_migration(main, 3, release="2.4").apply()
    options = containerd.load(main, "2.4").value(f"{RUNTIME}.containerd.runtimes.a.options")
    assert options == tomli.loads(f"b = {value}")


@pytest.mark.slow
@pytest.mark.parametrize("version", [3, 4])
def test_an_interrupted_run_can_be_run_again(tmp_path, version):
    files = {
        "config.toml": OLD,
        "conf.d/gpu.toml": GPU,
        "conf.d/z.toml": 'version = 2\n[grpc]\naddress = "/a"',
    }
    containerd.plan_migration(write(tmp_path / "whole", files), version).apply()
    for step in range(1, 100):
        main = write(tmp_path / str(step), files)
        if not killed_at_step(step, lambda main=main: containerd.plan_migration(main, version).apply()):
            break
        containerd.load(main, "2.3.4")
        containerd.plan_migration(main, version).apply()
        assert snapshot(main.parent) == snapshot(tmp_path / "whole")
    assert step > 6


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(40))
def test_random_trees_keep_their_comments_and_settle(tmp_path, seed):
    files = random_tree(seed, versions=[None, 1, 2, 3], odd=0)
    main, version = write(tmp_path, files), 3 + seed % 2
    try:
        containerd.plan_migration(main, version).apply()
    except ConfigError as error:
        stops = error.code in ("missing-default-runtime", "config-path-conflict", "bin-dir-conflict")
        stops = stops or "no pod can start" in error.message
        assert stops or (version == 3 and "bin_dir" in error.message and "--containerd" in error.help)
        return
    for name, text in files.items():
        comments = r"# x = \[1\]|# \[not.a.table\]"
        assert sorted(re.findall(comments, (tmp_path / name).read_text())) == sorted(
            re.findall(comments, text)
        )
    assert not containerd.plan_migration(main, version).changed
    lost = {entry.outcome for entry in containerd.load(main, "2.4").assignments}
    assert "not-migrated" not in lost


@pytest.mark.parametrize("build", real_builds("2.1"))
def test_real_containerd_has_the_intended_settings(tmp_path, build):
    main = write(tmp_path, {"config.toml": OLD, "conf.d/gpu.toml": GPU.replace("gpu]", "gpu]\n#")})
    before = leaves(build.dump(main))
    containerd.plan_migration(main, 3, release=build.release).apply()
    assert leaves(build.dump(main)) == before
    # Without a runtimes table, containerd's own migration drops the snapshotter. Ours keeps it.
    alone = write(tmp_path / "alone", {"config.toml": OLD})
    snapshotter = ("plugins", "io.containerd.cri.v1.images", "snapshotter")
    assert leaves(build.dump(alone))[snapshotter] == '"overlayfs"'
    containerd.plan_migration(alone, 3).apply()
    assert leaves(build.dump(alone))[snapshotter] == '"native"'


def test_a_regenerated_main_file_is_refused_under_any_of_its_paths(tmp_path):
    write(tmp_path, {"var/snap/microk8s/7/args/containerd.toml": "version = 2"})
    (tmp_path / "var/snap/microk8s/current").symlink_to("7")
    with pytest.raises(ConfigError, match=r"containerd-template\.toml"):
        containerd.plan_migration("/var/snap/microk8s/7/args/containerd.toml", 3, root=tmp_path)


def test_a_key_with_no_successor_is_named_with_what_replaces_it(tmp_path):
    main = write(tmp_path, {"config.toml": f"version = 2\n[{CRI}]\nsystemd_cgroup = true"})
    (warning,) = containerd.plan_migration(main, 3).warnings
    assert (warning.code, warning.line, "SystemdCgroup" in warning.help) == ("no-successor", 3, True)


@pytest.mark.sample(2)
@pytest.mark.parametrize("release", [None, "1.7", "2.1", "2.3"])
@pytest.mark.parametrize(
    ("cni", "folder"),
    [
        ('bin_dir = ""\nbin_dirs = ["/b"]', "/b"),
        ('bin_dirs = ["/opt/cni/bin"]\nbin_dir = "/b"', "/b"),
        ('bin_dir = ""', None),
    ],
    ids=["bin_dirs", "bin_dir", "neither"],
)
def test_going_down_keeps_the_cni_folder_that_the_daemon_used(tmp_path, release, cni, folder):
    text = migrated(tmp_path, f"version = 3\n[{RUNTIME}.cni]\n{cni}", 2, release=release)
    assert list(leaves(tomli.loads(text)).values()) == ["2", *([f'"{folder}"'] if folder else [])]


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", [None, "2.1", "2.3"])
def test_going_down_keeps_a_snapshotter_on_every_release_and_changes_nothing(tmp_path, release):
    main = write(tmp_path, {"config.toml": f'version = 3\n[{IMAGES}]\nsnapshotter = "native"'})
    plan = containerd.plan_migration(main, 2, release=release)
    assert (plan.changes, plan.apply().restart_required) == ([], False)
    assert containerd.check(main, ignore="no-unpack-config") == []
    for reader in RELEASES:
        assert containerd.load(main, reader).explain(f"{IMAGES}.snapshotter").value == "native"


def test_a_pasted_default_with_no_successor_is_only_a_note(tmp_path):
    table = '[plugins."io.containerd.runtime.v1.linux"]\nshim = "containerd-shim"\nruntime = "crun"'
    main = write(tmp_path, {"config.toml": f"version = 2\n{table}"})
    warnings = containerd.plan_migration(main, 3).warnings
    assert [(found.severity, found.line) for found in warnings] == [("warning", 4), ("note", 3)]


def test_going_down_keeps_the_ttrpc_socket_that_would_follow_the_grpc_one(tmp_path):
    text = 'version = 4\n[plugins."io.containerd.server.v1.grpc"]\naddress = "/a"\ngid = 5'
    assert tomli.loads(migrated(tmp_path, text, 3, release="2.3")) == {
        "version": 3,
        "grpc": {"address": "/a", "gid": 5},
        "ttrpc": {"address": "/run/containerd/containerd.sock.ttrpc", "gid": 0},
    }


def test_a_value_that_would_merge_otherwise_under_its_new_name_is_refused(tmp_path):
    """A later zero counts in a plugin's table, and is passed over in `[grpc]`."""
    table = 'version = 4\n%s[plugins."io.containerd.server.v1.grpc"]\ngid = %d'
    main = write(tmp_path, {"config.toml": table % (IMPORTS, 5), "conf.d/b.toml": table % ("", 0)})
    with pytest.raises(ConfigError, match="gid would have another value") as caught:
        containerd.plan_migration(main, 3)
    assert caught.value.code == "would-lose-setting"


@pytest.mark.sample(1)
@pytest.mark.parametrize("version", [2, 3])
def test_a_byte_order_mark_changes_nothing_of_the_result(tmp_path, version):
    text = f'version = {version}\n[grpc]\naddress = "/a"\n'
    assert migrated(tmp_path, f"\ufeff{text}", 4) == migrated(tmp_path, text, 4)
