"""A node that a release installed drop-ins on is whole today."""

import json
import shutil
from typing import NamedTuple

import pytest

from confmerge import containerd

CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNTIME = 'plugins."io.containerd.cri.v1.runtime"'
MAIN = "/etc/containerd/config.toml"
GENERATED = "etc/containerd/conf.d/zzzz-confmerge.toml"
FRAGMENTS = {
    "50-gpu": f"""
        [{RUNTIME}.containerd.runtimes.gpu]
        runtime_type = "io.containerd.runc.v2"
        options.BinaryName = "/usr/bin/gpu"
    """,
    "60-kata": f"""
        oom_score = -999
        [{CRI}.containerd.runtimes.kata]
        runtime_type = "io.containerd.kata.v2"
    """,
}


def main_file(version, imports=None):
    table = {1: "plugins.cri", 2: CRI}.get(version, RUNTIME)
    return (
        "# The node's own config\n"
        + (f"version = {version}\n" if version > 1 else "")
        + (f'imports = ["{imports}"]  # ours\n' if imports else "")
        + f"\n[{table}.containerd.runtimes.runc]\n"
        + 'runtime_type = "io.containerd.runc.v2"\nbase_runtime_spec = "/spec.json"\n'
    )


class Case(NamedTuple):
    release: str
    files: dict
    main: str = MAIN
    distro: str = ""
    inherit: bool = False
    upgrade: str = ""
    gains_later_names: bool = False  # the generated file, so that the installs outlast an upgrade


def distro(name, release, version, main, folder):
    return Case(release, {main: main_file(version, f"{folder}/*.toml")}, main, name)


K3S, RKE2 = (f"/var/lib/rancher/{name}/agent/etc/containerd" for name in ("k3s", "rke2"))
SNAP = "/var/snap/microk8s/current/args"
DROP_INS = "/etc/containerd/conf.d/*.toml"
CASES = {
    "1.6-version-1": Case("1.6", {MAIN: main_file(1)}, gains_later_names=True),
    "1.7-generated-file": Case("1.7", {MAIN: main_file(2, DROP_INS)}),
    "1.7-inherit": Case("1.7", {MAIN: main_file(2)}, inherit=True),
    "1.7-created-main-file": Case("1.7", {}),
    "1.7-then-2.1": Case("1.7", {MAIN: main_file(2)}, upgrade="2.1"),
    "2.0-version-2": Case("2.0", {MAIN: main_file(2, DROP_INS)}),
    "2.1-inherit": Case("2.1", {MAIN: main_file(3, DROP_INS)}, inherit=True),
    "2.1-created-main-file": Case("2.1", {}),
    "2.1-added-imports-key": Case("2.1", {MAIN: main_file(3)}),
    "2.1-added-import-item": Case("2.1", {MAIN: main_file(3, "/site.toml"), "/site.toml": "version = 3\n"}),
    "2.1-crlf": Case("2.1", {MAIN: main_file(3).replace("\n", "\r\n")}),
    "2.2-default-import": Case("2.2", {MAIN: main_file(3)}),
    "2.4-version-4": Case("2.4", {MAIN: main_file(4)}),
    "k3s-1.7": distro("k3s", "1.7", 2, f"{K3S}/config.toml", f"{K3S}/config.toml.d"),
    "rke2-2.1": distro("rke2", "2.1", 3, f"{RKE2}/config.toml", f"{RKE2}/config-v3.toml.d"),
    "k0s-1.7": distro("k0s", "1.7", 2, "/etc/k0s/containerd.toml", "/etc/k0s/containerd.d"),
    "microk8s-1.6": distro("microk8s", "1.6", 2, f"{SNAP}/containerd.toml", f"{SNAP}/conf.d"),
}


def snapshot(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_a_node_that_the_release_installed_on_is_whole(released, tmp_path, case):
    root = tmp_path / "host"
    (root / case.main[1:]).parent.mkdir(parents=True)
    for path, text in case.files.items():
        (root / path[1:]).write_bytes(text.encode())
    at_first = snapshot(root)

    on_node = ["--root", root, "--containerd", case.release]
    flags = ["--distro", case.distro] * bool(case.distro) + ["--inherit"] * case.inherit
    for name, text in FRAGMENTS.items():
        (tmp_path / name).write_text(text)
        done = released.command("install", name, tmp_path / name, *on_node, *flags)
        assert done.returncode == 0, done.stderr
    stored = snapshot(root)
    effect = json.loads(released.command("dump", case.main, *on_node, "--format", "json").stdout)

    def assert_clean(release):
        findings = containerd.check(case.main, release, root=root)
        assert [str(found) for found in findings if found.severity != "note"] == []

    node = containerd.Node(case.release, root, distro=case.distro or None)
    assert containerd.load(case.main, case.release, root=root).to_dict() == effect
    assert_clean(case.release)
    if case.gains_later_names:
        result = node.sync()
        assert (result.files, result.restart_required) == ([f"/{GENERATED}"], False)
        assert snapshot(root)[GENERATED].startswith(stored[GENERATED])
        assert "/usr/bin/gpu" in containerd.load(case.main, "2.1", root=root).to_json()
        stored[GENERATED] = snapshot(root)[GENERATED]
    for name in FRAGMENTS:
        assert not node.install(name, tmp_path / name, inherit=case.inherit).changed
    assert not node.sync().changed
    assert snapshot(root) == stored

    release = case.upgrade or case.release
    node = containerd.Node(release, root, distro=case.distro or None)
    assert node.sync().changed == bool(case.upgrade)
    assert node.remove("50-gpu").changed
    assert_clean(release)
    left = containerd.load(case.main, release, root=root).to_json()
    assert ("/usr/bin/gpu" in left, "io.containerd.kata.v2" in left) == (False, True)
    assert node.remove("60-kata").changed
    assert snapshot(root) == at_first


def node_with_mirrors(released, root, release, default):
    """A node on which the release has added two owners' mirrors, and the tree as it was before."""
    if released.command("registry", "--help").returncode:
        pytest.skip("this release has no mirrors, and no undo record")
    files = {MAIN: main_file(2)}
    if default:
        files[MAIN] += f'[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"\n'
        files[f"/etc/containerd/certs.d/{default}/hosts.toml"] = '[host."https://theirs.example"]\n'
    for path, text in files.items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_text(text)
    at_first = snapshot(root)
    for mirror in MIRRORS:
        done = released.command("registry", "add", *mirror, "--root", root, "--containerd", release)
        assert done.returncode == 0, done.stderr
    return at_first


MIRRORS = [("a", "docker.io", "https://a.example"), ("b", "quay.io", "https://b.example")]


@pytest.mark.parametrize("default", ["", "_default", "docker.io"])
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_mirrors_that_the_release_added_are_whole(released, tmp_path, release, default):
    at_first = node_with_mirrors(released, tmp_path, release, default)
    node = containerd.Node(release, tmp_path)
    assert sorted(mirror[:3] for mirror in node.status().mirrors) == MIRRORS
    assert [
        found for found in containerd.check(MAIN, release, root=tmp_path) if found.severity != "note"
    ] == []
    assert [node.add_mirror(*mirror).changed for mirror in MIRRORS] == [False, False]
    assert not node.sync().changed
    for owner, _, _ in MIRRORS:
        assert node.remove_mirror(owner).changed
    assert snapshot(tmp_path) == at_first


KILLED_REMOVAL = """
import itertools, os, sys
from confmerge import containerd
calls, last = itertools.count(1), int(sys.argv[2])
def counted(function):
    return lambda *args, **named: os._exit(9) if next(calls) == last else function(*args, **named)
os.replace, os.rename, os.unlink = map(counted, (os.replace, os.rename, os.unlink))
node = containerd.Node("1.7", sys.argv[1])
node.remove_mirror("a")
node.remove_mirror("b")
"""


def test_a_change_that_the_release_left_half_made_is_settled(released, tmp_path):
    at_first, records = node_with_mirrors(released, tmp_path / "host", "1.7", ""), 0
    for step in range(1, 100):
        root = shutil.copytree(tmp_path / "host", tmp_path / str(step))
        if released.run("-c", KILLED_REMOVAL, root, step).returncode == 0:
            break
        node = containerd.Node("1.7", root)
        records += node.status().unfinished_change
        for owner, _, _ in MIRRORS:
            node.remove_mirror(owner)
        assert snapshot(root) == at_first, step
    assert records > 4
