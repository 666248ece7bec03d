"""Installed files, once the other files or the release have changed."""

import pytest
import tomli

from confmerge import ConfigError, containerd, merge
from confmerge.containerd._facts.distros import DISTROS

from hosts import BASE, GENERATED, GPU, KATA, Host, refusal
from support import CRI, IMAGES, MAIN, RELEASES, RUNTIME, command, snapshot, write

RUNTIMES = f"{RUNTIME}.containerd.runtimes"
OOM = {"oom_score": -999}


def test_inheriting_again_after_an_upgrade_changes_nothing(tmp_path):
    defaults = Host(tmp_path / "empty", "1.7", "").config().to_toml()
    Host(tmp_path, "1.7", defaults).node.install("50-gpu", GPU, inherit=True)
    upgraded = containerd.Node("2.1", tmp_path)
    upgraded.sync()
    assert not upgraded.install("50-gpu", GPU, inherit=True).changed


@pytest.mark.slow
def test_sync_follows_an_edit_and_an_upgrade(tmp_path):
    host = Host(tmp_path, "1.7")
    host.node.install("60-kata", KATA)
    host.main.write_text(host.main.read_text().replace("pause:9", "pause:10"))
    assert (host.codes(), host.value(f"{CRI}.sandbox_image")) == (["stale-generated-file"], "pause:9")
    assert "confmerge sync" in command("explain", f"{CRI}.sandbox_image", *host.options()).stderr
    assert tuple(host.node.sync()) == (True, True)
    assert (host.codes(), host.value(f"{CRI}.sandbox_image")) == ([], "pause:10")

    upgraded = Host(tmp_path, "2.1", None)
    before = upgraded.effect()
    assert upgraded.codes() == ["stale-generated-file"]
    assert upgraded.node.sync() == containerd.Result(True, False, [f"/etc/containerd/{GENERATED}"])
    assert (upgraded.codes(), upgraded.effect()) == ([], before)


def test_a_foreign_table_that_came_later_is_never_accepted_in_passing(tmp_path):
    host = Host(tmp_path, "1.7")
    host.node.install("60-kata", KATA)
    write(host.folder, {"conf.d/10-theirs.toml": f"[{CRI}]\nenable_selinux = true"})
    error = refusal(host, lambda: host.node.remove("60-kata"))
    assert (error.code, error.file) == ("side-effect", "/etc/containerd/conf.d/10-theirs.toml")


def test_a_stale_generated_file_is_left_to_sync(tmp_path):
    host = Host(tmp_path, "1.7")
    host.node.install("60-kata", KATA)
    host.main.write_text(host.main.read_text().replace("pause:9", "pause:10"))
    error = refusal(host, lambda: host.node.install("50-gpu", GPU))
    assert (error.code, error.file) == ("stale-generated-file", "/etc/containerd/config.toml")
    repeated = host.node.plan_install("60-kata", KATA)
    assert (repeated.changed, [found.code for found in repeated.warnings]) == (
        False,
        ["stale-generated-file"],
    )


def test_a_main_file_that_we_made_follows_a_downgrade(tmp_path):
    host = Host(tmp_path, "2.3", None)
    host.node.install("50-gpu", GPU)
    older = Host(tmp_path, "1.7", None)
    assert older.node.sync().restart_required
    assert (older.value(f"{RUNTIMES}.gpu.options.BinaryName"), older.codes()) == ("/usr/bin/gpu", [])
    older.node.remove("50-gpu")
    assert host.files() == host.at_first


def test_drop_ins_follow_k3s_to_its_new_folder(tmp_path):
    k3s = DISTROS["k3s"]
    write(tmp_path, {k3s.main[1:]: f'version = 2\nimports = ["{k3s.drop_ins[0]}/*.toml"]'})
    containerd.Node("1.7", tmp_path, distro="k3s").install("50-gpu", GPU)
    write(tmp_path, {k3s.main[1:]: f'version = 3\nimports = ["{k3s.drop_ins[1]}/*.toml"]'})
    containerd.Node("2.1", tmp_path, distro="k3s").sync()
    assert containerd.load(k3s.main, "2.1", root=tmp_path).value(f"{RUNTIMES}.gpu.options.BinaryName")
    assert snapshot(tmp_path / k3s.drop_ins[0][1:]) == {}


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", RELEASES[2:])
@pytest.mark.parametrize("main", [BASE, "version = 2\n", ""], ids=["with runc", "only a version", "empty"])
def test_a_snapshotter_installed_on_1_x_outlives_an_upgrade(tmp_path, release, main):
    old = Host(tmp_path, "1.7", main)
    before = old.effect()
    old.node.install("30-snap", tomli.loads(f'[{IMAGES}]\nsnapshotter = "native"'))
    assert [key[-1] for key, _ in old.effect().items() - before.items()] == ["snapshotter"]
    old.node.install("60-kata", KATA)
    new, unpacking = Host(tmp_path, release, None), ["no-unpack-config"] * (release >= "2.1")
    for step in (new.node.sync, lambda: new.node.install("70", OOM), lambda: new.node.remove("60-kata")):
        step()
        assert (new.value(f"{IMAGES}.snapshotter"), new.codes()) == ("native", unpacking)


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
@pytest.mark.parametrize("fragment", [KATA, {"debug": {"level": "debug"}}], ids=["plugin", "debug"])
def test_a_main_file_that_gains_a_version_makes_our_files_stale(tmp_path, release, fragment):
    host = Host(tmp_path, release, "")
    host.node.install("60-ours", fragment)
    host.main.write_text(f'version = 2\n{host.main.read_text()}[{CRI}]\nsandbox_image = "x"')
    assert host.codes() == ["stale-generated-file"]
    error = refusal(host, lambda: host.node.install("70", OOM))
    assert (error.code, error.file) == ("stale-generated-file", MAIN)
    host.node.sync()
    assert (host.codes(), host.value(f"{CRI}.sandbox_image")) == ([], "x")


def test_an_install_brings_our_other_drop_ins_back_after_the_main_file_was_written_anew(tmp_path):
    Host(tmp_path, "2.1").node.install("60-kata", KATA)
    host = Host(tmp_path, "2.1", "version = 3\n")
    host.node.install("70", OOM)
    assert host.value(f"{RUNTIMES}.kata.runtime_type") == "io.containerd.kata.v2"


def test_findings_point_at_the_lines_that_the_generated_file_copies(tmp_path):
    host = Host(tmp_path, "1.7")
    fragment = merge(GPU, tomli.loads(f"[{RUNTIME}.containerd.runtimes.gpu.options]\nSystemdCgroup = false"))
    (warning,) = host.node.plan_install("50-gpu", fragment).warnings
    host.node.install("50-gpu", fragment)
    for found in (warning, *containerd.check(MAIN, "1.7", root=tmp_path)):
        assert (found.code, found.file) == ("systemd-cgroup-mismatch", "/etc/containerd/conf.d/50-gpu.toml")
        assert [line.origin.short for line in found.related] == [f"{MAIN}:12"]


def test_the_generated_file_does_not_hide_a_missing_version(tmp_path):
    host = Host(tmp_path, "1.7", BASE.replace("version = 2", ""))
    host.node.install("60-kata", KATA)
    assert host.codes() == ["missing-version"]


def test_findings_name_the_fragment_even_when_the_generated_file_is_stale(tmp_path):
    host = Host(tmp_path, "1.7")
    table = f"[{CRI}.containerd.runtimes.old]\nruntime_type = 'io.containerd.runc.v1'"
    host.node.install("50-old", tomli.loads(table))
    fragment = host.folder / "conf.d/50-old.toml"

    def files(code, release, **options):
        findings = containerd.check(MAIN, release, root=tmp_path, **options)
        return [found.file.rpartition("/")[2] for found in findings if found.code == code]

    assert files("no-such-shim", "1.7", upgrade_to="2.1") == files("no-such-shim", "2.1") == [fragment.name]
    host.main.write_text(host.main.read_text().replace("pause:9", "pause:10"))
    assert files("deprecated", "1.7") == [fragment.name]
    # Once the fragment is mended, only the copy is at fault.
    fragment.write_text(fragment.read_text().replace("runc.v1", "runc.v2"))
    assert files("deprecated", "1.7") == ["zzzz-confmerge.toml"]


def test_a_pull_names_the_fragment_and_not_the_generated_file(tmp_path):
    registry = {
        "mirrors": {
            "docker.io": {"endpoint": ["https://a.example"]},
            "*": {"endpoint": ["https://b.example"]},
        },
        "configs": {"a.example": {"auth": {"username": "u"}}, "b.example": {"tls": {"ca_file": "/no.crt"}}},
    }
    Host(tmp_path, "1.7").node.install(
        "50-m", {"plugins": {"io.containerd.grpc.v1.cri": {"registry": registry}}}
    )
    pull = containerd.resolve_image("nginx", MAIN, "1.7", root=tmp_path)
    with pytest.raises(ConfigError, match=r"no\.crt") as raised:
        containerd.resolve_image("quay.io/app", MAIN, "1.7", root=tmp_path)
    first = pull.endpoints[0]
    origins = [first.origin, first.credentials_origin, pull.skipped[0].origin, raised.value.origin]
    assert {origin.file for origin in origins} == {"/etc/containerd/conf.d/50-m.toml"}
