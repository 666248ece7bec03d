"""On 1.x, a vendor's file with a plugin's table arrives before or after confmerge's own files."""

import pytest
import tomli

from confmerge.containerd import plan_registry_migration

from hosts import GENERATED, IMPORTING, KATA, Host, refusal
from support import CRI, MAIN, command, write

SITE = IMPORTING + f'\n[{CRI}.cni]\nbin_dir = "/site/bin"\n'
VENDOR = "conf.d/99-nvidia.toml"
VENDOR_PATH = f"/etc/containerd/{VENDOR}"
RUNTIMES = f"{CRI}.containerd.runtimes"
NVIDIA = f'[{RUNTIMES}.nvidia]\nruntime_type = "io.containerd.nvidia.v2"\n'
RUNC = f'[{RUNTIMES}.runc]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n'
SELINUX = f"[{CRI}]\nenable_selinux = true\n"
IMAGE = f"{CRI}.sandbox_image"
VENDORS = pytest.mark.parametrize(
    "tables", [RUNC + NVIDIA, NVIDIA, SELINUX], ids=["with runc", "without runc", "without runtimes"]
)


def vendor_came_later(root, tables=RUNC + NVIDIA, main=SITE):
    host = Host(root, "1.7", main)
    host.node.install("50-kata", KATA)
    write(host.folder, {VENDOR: "version = 2\n" + tables})
    return host


@VENDORS
def test_sync_keeps_what_is_in_effect_and_brings_the_vendors_settings_in(tmp_path, tables):
    host = vendor_came_later(tmp_path, tables)
    assert host.node.sync().changed
    assert (host.value(IMAGE), host.value(f"{CRI}.cni.bin_dir")) == ("pause:9", "/site/bin")
    assert host.value(f"{RUNTIMES}.runc.base_runtime_spec") == "/spec.json"
    assert host.value(f"{RUNTIMES}.runc.options.SystemdCgroup") is True
    assert host.value(f"{CRI}.enable_selinux" if tables == SELINUX else f"{RUNTIMES}.nvidia.runtime_type")
    assert host.codes() == []
    assert not host.node.sync().changed
    assert not host.node.install("50-kata", KATA).changed


def test_a_kept_setting_follows_its_owners_edits(tmp_path):
    host = vendor_came_later(tmp_path)
    host.node.sync()
    host.node.set("sandbox_image", "pause:10")
    assert (host.value(IMAGE), host.codes()) == ("pause:10", [])
    host.main.write_text(SITE.replace("pause:9", "pause:11").replace('bin_dir = "/site/bin"', ""))
    host.node.sync()
    assert (host.value(IMAGE), host.value(f"{CRI}.cni.bin_dir")) == ("pause:11", "/opt/cni/bin")


def test_a_kept_setting_returns_when_the_drop_in_that_overrode_it_goes(tmp_path):
    host = vendor_came_later(tmp_path)
    host.node.sync()
    synced = host.files()
    host.node.install("60-pause", tomli.loads(f'[{CRI}]\nsandbox_image = "other"'))
    assert (host.value(IMAGE), host.node.sync().changed) == ("other", False)
    host.node.remove("60-pause")
    assert host.files() == synced


@pytest.mark.parametrize("is_synced", [False, True])
def test_the_last_drop_in_stays_until_the_vendors_table_has_the_kept_settings(tmp_path, is_synced):
    host = vendor_came_later(tmp_path)
    if is_synced:
        host.node.sync()
    error = refusal(host, lambda: host.node.remove("50-kata"))
    assert (error.code, error.file) == ("side-effect", VENDOR_PATH)
    assert [line.origin.file for line in error.related] == [MAIN] * 3
    assert error.help.startswith("repeat those settings in this table")
    write(host.folder, {VENDOR: SITE.replace("imports", "# imports") + NVIDIA})
    host.node.sync()
    host.node.remove("50-kata")
    assert (host.value(IMAGE), (host.folder / GENERATED).exists()) == ("pause:9", False)


def test_sync_loses_no_kept_setting_after_a_drop_in_was_deleted_by_hand(tmp_path):
    host = vendor_came_later(tmp_path)
    (host.folder / "conf.d/50-kata.toml").unlink()
    error = refusal(host, host.node.sync)
    assert (error.code, error.file) == ("side-effect", VENDOR_PATH)
    host.main.write_text(SITE.partition(f"[{CRI}]")[0])
    assert host.node.sync().changed


def test_a_migration_keeps_the_kept_settings(tmp_path):
    main = SITE.replace("version = 2", "").replace(CRI, "plugins.cri")
    host = Host(tmp_path, "1.7", main)
    host.node.install("50-kata", KATA)
    write(host.folder, {VENDOR: NVIDIA.replace(CRI, "plugins.cri")})
    host.node.sync()
    done = command("migrate", "--to-version", "2", "--write", *host.options())
    assert (done.returncode, host.value(IMAGE), host.codes()) == (0, "pause:9", [])


@pytest.mark.sample(2)
@VENDORS
def test_a_vendor_that_came_first_stays_the_cause_of_what_it_lost(tmp_path, tables):
    host = Host(tmp_path, "1.7", SITE, {VENDOR: "version = 2\n" + tables})

    def replaced():
        return [found for found in host.node.check() if found.code == "table-replaced"]

    (before,) = replaced()
    host.node.install("50-kata", KATA)
    assert not host.node.sync().changed
    (after,) = replaced()
    assert (after.origin, after.related) == (before.origin, before.related)
    assert "repeat these keys here and run `confmerge sync`" in after.help
    write(host.folder, {VENDOR: SITE.replace("imports", "# imports")})
    host.node.sync()
    assert (host.value(IMAGE), host.codes()) == ("pause:9", [])


def test_a_refused_mirror_names_the_line_that_the_generated_file_copies(tmp_path):
    main = IMPORTING + f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://old.example"]\n'
    host = Host(tmp_path, "1.7", main)
    host.node.install("50-kata", KATA)
    error = refusal(host, lambda: host.node.add_mirror("cache", "docker.io", "https://m.example"))
    assert (error.code, error.file) == ("config-path-conflict", MAIN)


def test_the_vendors_option_wins_in_any_letter_case(tmp_path):
    host = vendor_came_later(tmp_path, RUNC.replace("SystemdCgroup = true", "systemdcgroup = false"))
    host.node.sync()
    assert host.value(f"{RUNTIMES}.runc.options") == {"systemdcgroup": False}


def test_kept_mirrors_move_to_hosts_files(tmp_path):
    mirrors = f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://cache.example"]\n'
    host = vendor_came_later(tmp_path, main=SITE + mirrors)
    host.node.sync()
    assert plan_registry_migration(MAIN, release="1.7", root=tmp_path).apply().changed
    assert "https://cache.example" in (host.folder / "certs.d/docker.io/hosts.toml").read_text()
    assert host.value(f"{CRI}.registry.config_path") == "/etc/containerd/certs.d"
    assert (host.value(IMAGE), host.codes()) == ("pause:9", [])
