"""What stops every pod is an error in `doctor` and refuses a write, though `check` only warns."""

import pytest

import confmerge
from confmerge import ConfigError, containerd

from sound_nodes import (
    KUBELET,
    KUBELET_UNIT,
    NETWORK,
    PROGRAM,
    SYSTEMD,
    build,
    config,
    network,
    problems,
)
from support import CRI, MAIN

RUNC_TYPE = 'runtime_type = "io.containerd.runc.v2"\n'
OTHER = f"[{CRI}.containerd.runtimes.other]\n"
AS_DEFAULT = f'[{CRI}.containerd]\ndefault_runtime_name = "other"\n'
BROKEN_RUNTIMES = {
    "missing-runtime-type": SYSTEMD,
    "no-such-shim": f'runtime_type = "runc"\n{SYSTEMD}',
    "runc-option-type": f'{RUNC_TYPE}{SYSTEMD}options.NoPivotRoot = "yes"',
    "runtime-plugin-missing": f'{RUNC_TYPE}{SYSTEMD}snapshotter = "absent"',
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("code", "lines"), BROKEN_RUNTIMES.items(), ids=list(BROKEN_RUNTIMES))
def test_a_broken_runtime_is_an_error_once_it_is_the_default(tmp_path, code, lines):
    assert problems(build(tmp_path, config(tables=OTHER + lines))) == [(code, "warning", MAIN)]
    build(tmp_path, config(tables=AS_DEFAULT + OTHER + lines))
    assert problems(tmp_path) == [(code, "error", MAIN)]
    assert [found.severity for found in containerd.check(MAIN, "1.7", root=tmp_path)] == ["warning"]


def test_without_a_kubelet_it_stays_a_warning(tmp_path):
    changes = config(f'[{CRI}]\nsandbox_image = "a b"')
    assert problems(build(tmp_path / "node", changes)) == [("unusable-value", "error", MAIN)]
    build(tmp_path / "host", changes | dict.fromkeys([KUBELET, KUBELET_UNIT]))
    assert problems(tmp_path / "host") == [("unusable-value", "warning", MAIN)]


@pytest.mark.parametrize(("options", "severity"), [("", "warning"), (SYSTEMD, "error")])
def test_a_shim_of_an_older_release_takes_no_options(tmp_path, options, severity):
    default = f'[{CRI}.containerd]\ndefault_runtime_name = "other"\n'
    main = config(tables=default + OTHER + RUNC_TYPE.replace("runc.v2", "runc.v1") + options)
    build(tmp_path, main | {"/usr/bin/containerd-shim-runc-v1": PROGRAM})
    assert [found for found in problems(tmp_path, "2.1") if found[0] == "no-such-shim"] == [
        ("no-such-shim", severity, MAIN)
    ]


@pytest.mark.parametrize("lines", [SYSTEMD, f'{RUNC_TYPE}{SYSTEMD}options.BinaryName = "/absent"'])
def test_the_file_that_chooses_the_default_is_named(tmp_path, lines):
    drop_in = "/etc/containerd/default.toml"
    main = config(f'imports = ["{drop_in}"]', tables=OTHER + lines)
    build(tmp_path, main | {drop_in: f"version = 2\n{AS_DEFAULT}"})
    (error,) = (found for found in confmerge.doctor(tmp_path, "2.1").findings if found.severity == "error")
    assert [line.origin.file for line in error.related] == [drop_in]


@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_install_refuses_a_broken_default_runtime(tmp_path, release):
    build(tmp_path, {"/other.toml": f"version = 2\n{AS_DEFAULT}{OTHER}{SYSTEMD}"})
    node = containerd.Node(release, root=tmp_path)
    with pytest.raises(ConfigError, match="no pod can start; nothing was written"):
        node.install("50-other", tmp_path / "other.toml")


def bridge(version="1.0.0", ipam=None, **settings):
    plugin = {"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.1.0.0/24", **(ipam or {})}}
    return {NETWORK: network(plugin | settings, version=version), "/opt/cni/bin/host-local": PROGRAM}


TWICE = {"routes": [{"dst": "0.0.0.0/0"}] * 2}
FLANNEL = bridge() | {NETWORK: network("flannel"), "/run/systemd/system/a": ""}
NETWORKS = {
    "sound": (bridge(mtu=1450, bridge="cni0"), None),
    "host bits": (bridge(ipam={"subnet": "10.1.0.5/24"}), "error"),
    "no IPAM": ({NETWORK: network({"type": "bridge"})}, "error"),
    "a later plugin may add an address": ({NETWORK: network({"type": "bridge"}, "calico")}, None),
    "mtu as text": (bridge(mtu="1450"), "error"),
    "tiny mtu": (bridge(mtu=14), "error"),
    "long name": (bridge(bridge="kubernetes-bridge"), "error"),
    "a route twice": (bridge(ipam=TWICE), "error"),
    "old plugins take a route twice": (bridge("0.4.0", TWICE), "warning"),
    "only new plugins know the key": (bridge(disableContainerInterface=True), "warning"),
    "flannel has not run": (FLANNEL, "error"),
    "flannel has run": (FLANNEL | {"/run/flannel/subnet.env": ""}, None),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize(("changes", "severity"), NETWORKS.values(), ids=list(NETWORKS))
def test_a_network_that_no_pod_can_join(tmp_path, changes, severity):
    assert problems(build(tmp_path, changes)) == ([("cni-not-ready", severity, NETWORK)] if severity else [])


def test_a_plugin_that_is_older_than_the_cni_version(tmp_path):
    plugin = build(tmp_path, bridge("1.1.0")) / "opt/cni/bin/bridge"
    plugin.write_bytes(b"\x7fELF 0.3.00.3.10.4.01.0.0")
    assert problems(tmp_path, "2.1") == [("cni-not-ready", "error", NETWORK)]
    plugin.write_bytes(b"\x7fELF 0.3.00.3.10.4.01.0.01.1.0")
    assert problems(tmp_path, "2.1") == []


def test_no_network_and_no_template(tmp_path):
    build(tmp_path, config(f'[{CRI}.cni]\nconf_template = "/etc/template"') | {NETWORK: None})
    assert ("cni-not-ready", "error", MAIN) in problems(tmp_path)
    (tmp_path / "etc/template").touch()
    assert problems(tmp_path) == []


CGROUP_V2 = {"/sys/fs/cgroup/cgroup.controllers": "memory", "/sys/fs/cgroup/system.slice/a": ""}
# id: (a runtime's lines, the node's files, code, the files with which the runtime works)
NEEDS = {
    "a part of a spec": (
        f'{RUNC_TYPE}{SYSTEMD}base_runtime_spec = "/spec.json"',
        {"/spec.json": '{"process": {"cwd": "/"}}'},
        "unusable-file",
        {"/spec.json": '{"linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}]}}'},
    ),
    "the shim's cgroup": (
        f'{RUNC_TYPE}{SYSTEMD}options.ShimCgroup = "/shims"',
        CGROUP_V2,
        "absent-path",
        {"/sys/fs/cgroup/shims/cgroup.procs": ""},
    ),
    "a filesystem": (
        f'{RUNC_TYPE}{SYSTEMD}snapshotter = "btrfs"',
        {"/proc/1/mounts": "/dev/vda / ext4 rw 0 0\n"},
        "machine-mismatch",
        {"/proc/1/mounts": "/dev/vda / btrfs rw 0 0\n"},
    ),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("lines", "files", "code", "mended"), NEEDS.values(), ids=list(NEEDS))
def test_what_a_runtime_needs_of_the_node(tmp_path, lines, files, code, mended):
    assert problems(build(tmp_path, config(tables=OTHER + lines) | files)) == [(code, "warning", MAIN)]
    default = config(tables=AS_DEFAULT + OTHER + lines)
    assert problems(build(tmp_path, default)) == [(code, "error", MAIN)]
    assert problems(build(tmp_path, default | mended)) == []


def test_the_oldest_shim_needs_cgroup_v1(tmp_path):
    main = config(f"[{CRI}]\nsystemd_cgroup = true")[MAIN].replace("runc.v2", "runtime.v1.linux")
    changes = {MAIN: main.replace(SYSTEMD, ""), "/usr/bin/containerd-shim": PROGRAM}
    assert "error" not in [severity for _, severity, _ in problems(build(tmp_path, changes))]
    assert ("machine-mismatch", "error", MAIN) in problems(build(tmp_path, changes | CGROUP_V2))


def test_runc_has_no_sandboxer_of_its_own(tmp_path):
    build(tmp_path, config(runc='sandbox_mode = "shim"'))
    assert problems(tmp_path, "2.1") == [("runtime-plugin-missing", "error", MAIN)]
    assert problems(tmp_path, "1.7") == []
