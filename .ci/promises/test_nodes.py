"""A node that a release installed drop-ins on is whole today."""

import json
from typing import NamedTuple

import pytest

from confmerge import containerd

CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNTIME = 'plugins."io.containerd.cri.v1.runtime"'
MAIN = "/etc/containerd/config.toml"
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


def distro(name, release, version, main, folder):
    return Case(release, {main: main_file(version, f"{folder}/*.toml")}, main, name)


K3S, RKE2 = (f"/var/lib/rancher/{name}/agent/etc/containerd" for name in ("k3s", "rke2"))
SNAP = "/var/snap/microk8s/current/args"
DROP_INS = "/etc/containerd/conf.d/*.toml"
CASES = {
    "1.6-version-1": Case("1.6", {MAIN: main_file(1)}),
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
