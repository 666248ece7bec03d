"""`doctor` on nodes made of files. .ci/real/doctor holds it to real daemons."""

import json
import os
import re
import shutil
import subprocess

import pytest
from commands import run

import confmerge
from confmerge import ConfigError, containerd
from confmerge._host.files import Files

from sound_nodes import (
    KUBELET,
    KUBELET_UNIT,
    NETWORK,
    PROGRAM,
    SOUND,
    UNIT,
    build,
    config,
    kubelet,
    network,
    package,
    problems,
    runtime,
    started,
)
from support import CRI, MAIN, snapshot

K3S = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
ON_K3S = dict.fromkeys([MAIN, UNIT, KUBELET_UNIT, KUBELET]) | {K3S: config()[MAIN]}
ON_K3S |= {"/etc/systemd/system/k3s.service": "[Service]\nExecStart=/usr/local/bin/k3s server"}


def spec(text):
    return config(runc='base_runtime_spec = "/spec.json"') | {"/spec.json": text}


WHOLE = '{"linux": {"namespaces": [{"type": "mount"}]}}'  # as much as a base spec needs
NRI = '[plugins."io.containerd.nri.v1.nri"]\ndisable = false'
TLS = '[grpc]\ntcp_tls_cert = "/tls.crt"\ntcp_tls_key = "/tls.key"'
CDI = {"/etc/cdi/a.yaml": "cdiVersion: 0.5.0\nkind: a/b\ndevices: [{name: c}]"}
CDI_ON = config(top=f"[{CRI}]\nenable_cdi = true")
SECOND = "/etc/cni/net.d/20-other.conflist"
OPT = 'plugins."io.containerd.internal.v1.opt"'
PROXY = '[proxy_plugins.lazy]\ntype = "snapshot"\naddress = "/run/lazy.sock"'
DROP_INS = "/etc/systemd/system/containerd.service.d"
LIVE = {"/run/containerd/containerd.sock": ""}
# id: (changes, code, severity, file)
FAULTS = {
    "unknown flag": (started("--debug"), "bad-flag", "error", UNIT),
    "flag without a value": (started("--root"), "bad-flag", "error", UNIT),
    "log level": (started("-l verbose"), "bad-flag", "error", UNIT),
    "root is state by a flag": (started("--root /run/containerd"), "bad-flag", "error", UNIT),
    "flag beats file": (started("--root /a") | config('root = "/b"'), "flag-overrides-file", "warning", MAIN),
    "second command": (started("", "ExecStart=/bin/x"), "bad-unit", "error", UNIT),
    "masked": (
        {"/etc/systemd/system/containerd.service": ""},
        "bad-unit",
        "error",
        "/etc/systemd/system/containerd.service",
    ),
    "wrapper": ({UNIT: "[Service]\nExecStart=/opt/start.sh"}, "cannot-check", "warning", UNIT),
    "named file is gone": (started("-c /gone.toml"), "unreadable-file", "error", "/gone.toml"),
    "drop-in of a unit that is not mounted": (
        {
            UNIT: None,
            KUBELET_UNIT: None,
            f"{DROP_INS}/a.conf": "[Service]\nExecStart=\nExecStart=containerd -c /a",
        },
        "unreadable-file",
        "error",
        "/a",
    ),
    "no containerd": ({"/usr/bin/containerd": None}, "missing-program", "error", UNIT),
    "no runc": ({"/usr/bin/runc": None}, "missing-program", "error", MAIN),
    "runc is not executable": ({"/usr/bin/runc": "x"}, "missing-program", "error", MAIN),
    "runc is off the PATH": (
        started("", "Environment=PATH=/opt/bin") | {"/opt/bin/a": ""},
        "missing-program",
        "error",
        MAIN,
    ),
    "no shim": (runtime('runtime_type = "io.containerd.kata.v2"'), "missing-program", "warning", MAIN),
    "no binary": (
        runtime('runtime_type = "io.containerd.runc.v2"\noptions.BinaryName = "/a"'),
        "missing-program",
        "warning",
        MAIN,
    ),
    "root is a file": (config('root = "/a/b"') | {"/a": ""}, "not-a-folder", "error", MAIN),
    "socket is a folder": ({"/run/containerd/containerd.sock/a": ""}, "unusable-file", "error", MAIN),
    "ttrpc's socket is a folder": (
        started("--address /run/a") | kubelet("--container-runtime-endpoint /run/a") | {"/run/a.ttrpc/b": ""},
        "unusable-file",
        "error",
        UNIT,
    ),
    "debug socket below a file": (
        config('debug.address = "/a/b"') | {"/a": ""},
        "not-a-folder",
        "error",
        MAIN,
    ),
    "NRI's socket is a folder": (
        config(NRI) | {"/var/run/nri/nri.sock/a": ""},
        "unusable-file",
        "error",
        MAIN,
    ),
    "the usual state folder is made too": (
        config('state = "/run/a"\ngrpc.address = "/run/a/s"')
        | kubelet("--container-runtime-endpoint /run/a/s")
        | {"/run/containerd": ""},
        "not-a-folder",
        "error",
        MAIN,
    ),
    "opt is a file": (
        {"/opt/containerd": ""} | config(f'{OPT}.path = "/opt/containerd"'),
        "plugin-fails",
        "warning",
        MAIN,
    ),
    "no seccomp profile": (
        config(f'[{CRI}]\nunset_seccomp_profile = "localhost//a"'),
        "absent-path",
        "warning",
        MAIN,
    ),
    "a used proxy is down": (
        config(runc='snapshotter = "lazy"', tables=PROXY) | LIVE,
        "absent-path",
        "error",
        MAIN,
    ),
    "no image service": (
        kubelet("--image-service-endpoint unix:///run/a") | LIVE,
        "absent-path",
        "warning",
        KUBELET_UNIT,
    ),
    "endpoint with a host": (
        kubelet("--container-runtime-endpoint unix://run/containerd/containerd.sock"),
        "kubelet-socket",
        "error",
        KUBELET_UNIT,
    ),
    "CNI 1.1.0 on 1.x": ({NETWORK: network("bridge", version="1.1.0")}, "cni-not-ready", "error", NETWORK),
    "a plugin refuses": (
        {NETWORK: network({"type": "bridge", "vlan": 5000})},
        "cni-not-ready",
        "error",
        NETWORK,
    ),
    "no spec": (spec(None), "missing-file", "error", MAIN),
    "spec is YAML": (spec("a: 1"), "unusable-file", "error", "/spec.json"),
    "spec's type": (spec('{"Process": {"rlimits": [{"hard": -1}]}}'), "unusable-file", "error", "/spec.json"),
    "no key pair": (config(TLS) | {"/tls.crt": "a", "/tls.key": "b"}, "unusable-file", "error", MAIN),
    "NRI plugin's name": (
        config(NRI) | {"/opt/nri/plugins/a": PROGRAM},
        "unusable-file",
        "error",
        "/opt/nri/plugins/a",
    ),
    "NRI off": ({"/opt/nri/plugins/10-a": PROGRAM}, "feature-off", "warning", "/opt/nri/plugins/10-a"),
    "CDI off": (CDI, "feature-off", "warning", "/etc/cdi/a.yaml"),
    "CDI spec": (CDI_ON | {"/etc/cdi/a.json": "{"}, "unusable-file", "warning", "/etc/cdi/a.json"),
    "no CA": (
        config(tables=f'[{CRI}.registry.configs."a.test".tls]\nca_file = "/ca"'),
        "absent-path",
        "warning",
        MAIN,
    ),
    "no network": ({NETWORK: None}, "cni-not-ready", "error", "/etc/cni/net.d"),
    "chain as .json": (
        {"/etc/cni/net.d/0.json": network("bridge")},
        "cni-not-ready",
        "error",
        "/etc/cni/net.d/0.json",
    ),
    "one plugin as .conflist": (
        {NETWORK: '{"name": "a", "type": "bridge"}'},
        "cni-not-ready",
        "error",
        NETWORK,
    ),
    "network's name": ({NETWORK: network("bridge", name="a b")}, "cni-not-ready", "error", NETWORK),
    "CNI version": ({NETWORK: network("bridge", version="1.0")}, "cni-not-ready", "error", NETWORK),
    "only loopback": ({NETWORK: network("loopback")}, "cni-not-ready", "error", NETWORK),
    "no IPAM": (
        {NETWORK: network({"type": "bridge", "ipam": {"type": "a"}})},
        "missing-cni-plugin",
        "error",
        NETWORK,
    ),
    "flannel's IPAM": ({NETWORK: network("flannel")}, "missing-cni-plugin", "error", NETWORK),
    "plugins elsewhere": (
        {"/opt/cni/bin/bridge": None, "/usr/lib/cni/bridge": PROGRAM},
        "missing-cni-plugin",
        "error",
        NETWORK,
    ),
    "no loopback": ({"/opt/cni/bin/loopback": None}, "missing-cni-plugin", "error", MAIN),
    "old add-on": (
        {NETWORK: network("calico"), SECOND: network("flannel")},
        "cni-file-shadowed",
        "warning",
        SECOND,
    ),
    "Podman first": (
        {NETWORK: network("bridge", name="podman"), SECOND: network("ptp")},
        "cni-file-shadowed",
        "warning",
        SECOND,
    ),
    "CRI disabled": ({MAIN: 'disabled_plugins = ["cri"]'}, "kubelet-without-cri", "error", MAIN),
    "socket moved": (started("--address /run/a.sock"), "kubelet-socket", "error", UNIT),
    "dockershim": (
        kubelet("--container-runtime-endpoint unix:///run/dockershim.sock"),
        "kubelet-socket",
        "error",
        KUBELET_UNIT,
    ),
    "default driver": (kubelet(lines=""), "cgroup-driver-mismatch", "error", MAIN),
    "driver by flag": (kubelet("--cgroup-driver=cgroupfs"), "cgroup-driver-mismatch", "error", MAIN),
    "driver without a unit": (
        {
            KUBELET_UNIT: None,
            "/var/lib/kubelet/kubeadm-flags.env": 'KUBELET_KUBEADM_ARGS="--cgroup-driver=cgroupfs"',
        },
        "cgroup-driver-mismatch",
        "error",
        MAIN,
    ),
    "pause": (kubelet("--pod-infra-container-image=a.test/pause:3"), "pause-image-mismatch", "warning", MAIN),
    "resolvConf": (
        kubelet("--resolv-conf /run/a") | LIVE,
        "absent-path",
        "warning",
        KUBELET_UNIT,
    ),
    "swap": ({"/proc/swaps": "Filename\n/swap file\n"}, "swap-on", "error", "/proc/swaps"),
    "kubelet's file": ({KUBELET: "a: ["}, "syntax-error", "error", KUBELET),
    "frozen": (
        ON_K3S | {f"{K3S}.tmpl": 'a = "/var/lib/rancher/k3s/data/0a1b/bin"'},
        "frozen-template",
        "warning",
        f"{K3S}.tmpl",
    ),
    "registries.yaml lost": (
        ON_K3S | {f"{K3S}.tmpl": "version = 2", "/etc/rancher/k3s/registries.yaml": ""},
        "frozen-template",
        "warning",
        f"{K3S}.tmpl",
    ),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("changes", "code", "severity", "file"), FAULTS.values(), ids=list(FAULTS))
def test_each_fault_gives_one_finding(tmp_path, changes, code, severity, file):
    assert problems(build(tmp_path, changes)) == [(code, severity, file)]


ALSO_SOUND = {
    "as it is": {},
    "no units": {UNIT: None, KUBELET_UNIT: None},
    "no main file": {MAIN: None} | kubelet(lines=""),
    "Docker's host": {MAIN: 'disabled_plugins = ["cri"]'} | dict.fromkeys([KUBELET, KUBELET_UNIT, NETWORK]),
    "only /etc is mounted": {name: None for name in SOUND if not name.startswith("/etc")},
    "a flag mends the file": started("--root /a") | config('state = "/var/lib/containerd"'),
    "/var/run": kubelet("--container-runtime-endpoint=unix:///var/run/containerd/containerd.sock"),
    "CRI-O": kubelet("--container-runtime-endpoint=/run/crio/crio.sock", "") | {"/usr/bin/crio": PROGRAM},
    "shim beside containerd": started("", "Environment=PATH=/sbin") | {"/sbin/runc": PROGRAM},
    "runc in the opt folder": {"/usr/bin/runc": None, "/opt/containerd/bin/runc": PROGRAM},
    "Multus": {NETWORK: network("multus"), SECOND: network("calico")},
    "Podman last": {SECOND: network("bridge", name="podman"), "/etc/cni/net.d/99.conf": "{"},
    "another tag of pause": kubelet("--pod-infra-container-image=registry.k8s.io/pause:3.9"),
    "swap allowed": {"/proc/swaps": "Filename\n/swap file\n"} | kubelet("--fail-swap-on=false"),
    "no limit in the spec": spec(
        WHOLE[:-1] + ', "process": {"rlimits": [{"hard": 18446744073709551615}]}, "x": 1} more'
    ),
    "tracing set in the unit": started("", "Environment=OTEL_EXPORTER_OTLP_ENDPOINT=http://collector")
    | config('required_plugins = ["io.containerd.tracing.processor.v1.otlp"]'),
    "tracing set for all units": started("")
    | {
        "/etc/systemd/system.conf": "[Manager]\nDefaultEnvironment=OTEL_EXPORTER_OTLP_ENDPOINT=http://collector"
    }
    | config('required_plugins = ["io.containerd.tracing.processor.v1.otlp"]'),
    "CDI on": CDI | CDI_ON,
    "CDI for Docker": CDI | dict.fromkeys([KUBELET, KUBELET_UNIT]),
    "CDI for NVIDIA's runtime": {"/etc/cdi/nvidia.yaml": "", "/usr/bin/nvidia-container-runtime": PROGRAM}
    | config(runc='options.BinaryName = "nvidia-container-runtime"'),
    "kind's misspelt key": config(f"[{CRI}]\ntolerate_missing_hugepages_controller = true"),
    "a drop-in alone": {UNIT: None, KUBELET_UNIT: None, f"{DROP_INS}/a.conf": "[Service]\nEnvironment=A=b"},
    "kind's idle proxy": config(tables=PROXY) | LIVE,
    "EKS's own pause": config(f'[{CRI}]\nsandbox_image = "localhost/kubernetes/pause"')
    | kubelet("--pod-infra-container-image=a.test/eks/pause:3.5"),
    "endpoint with one slash": kubelet("--container-runtime-endpoint unix:/run/containerd/containerd.sock"),
    "1.x reads no cniVersions": {NETWORK: network("bridge").replace("{", '{"cniVersions": ["1.1.0"],', 1)},
    "MicroK8s's docker.io": config(f'[{CRI}.registry]\nconfig_path = "/etc/h"')
    | {"/etc/h/docker.io/hosts.toml": 'server = "https://docker.io"\n[host."https://registry-1.docker.io"]'},
    "k3s": ON_K3S | {f"{K3S}.tmpl": '{{ template "base" . }}\n# /var/lib/rancher/k3s/data/0a1b/bin'},
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("changes", ALSO_SOUND.values(), ids=list(ALSO_SOUND))
def test_a_sound_node_is_clean(tmp_path, changes):
    assert problems(build(tmp_path, changes)) == []


@pytest.mark.parametrize(
    ("changes", "severities"),
    [
        pytest.param({}, ["note"], id="unknown"),
        pytest.param(package("kubelet", "1.31.0-1.1"), [], id="asks"),
        pytest.param(package("kubelet", "1.30.9-1.1"), ["error"], id="too old"),
        pytest.param(
            kubelet("--feature-gates=A=true,KubeletCgroupDriverFromCRI=false", ""), ["error"], id="gate"
        ),
    ],
)
def test_on_2_x_the_kubelet_may_ask_for_the_driver(tmp_path, changes, severities):
    findings = confmerge.doctor(build(tmp_path, kubelet(lines="") | changes), "2.1").findings
    assert [found.severity for found in findings if found.code == "cgroup-driver-mismatch"] == severities


@pytest.mark.parametrize(
    ("changes", "mend", "code"),
    [
        (
            config(runc="cgroup_writable = true") | {"/sys/fs/cgroup/memory/tasks": ""},
            {"/sys/fs/cgroup/cgroup.controllers": ""},
            "bad-value",
        ),
        (
            config('plugins."io.containerd.service.v1.diff-service".default = ["erofs", "walking"]'),
            {"/usr/sbin/mkfs.erofs": PROGRAM},
            "missing-program",
        ),
    ],
)
def test_what_2_x_needs_of_the_machine(tmp_path, changes, mend, code):
    assert problems(build(tmp_path, changes), "2.1") == [(code, "error", MAIN)]
    assert problems(build(tmp_path, changes | mend), "2.1") == []


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("changes", "file"),
    [
        ({"/etc/docker/daemon.json": '{"registry-mirrors": []}'}, "/etc/docker/daemon.json"),
        ({"/etc/docker/certs.d/a.test/ca.crt": ""}, "/etc/docker/certs.d/a.test"),
        (config(f'[{CRI}.cni]\nconf_dir = "/a"') | {"/a/b.conflist": network("bridge")}, NETWORK),
        (ON_K3S | {f"{K3S}.tpl": ""}, f"{K3S}.tpl"),
    ],
)
def test_a_file_that_looks_as_if_it_counted_is_noted(tmp_path, changes, file):
    findings = confmerge.doctor(build(tmp_path, changes), "1.7").findings
    assert [found.file for found in findings if "unused" in found.code] == [file]
    assert problems(tmp_path) == []


def test_a_broken_link_where_root_belongs(tmp_path):
    (build(tmp_path, {}) / "var/lib/containerd").symlink_to("/mnt/disk")
    assert problems(tmp_path) == [("not-a-folder", "error", MAIN)]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_must_have_its_own_key(tmp_path):
    build(tmp_path, config(TLS))
    for name in ("tls", "other"):
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
        line = [*make.split(), "-out", f"{name}.crt", "-keyout", f"{name}.key"]
        subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    assert problems(tmp_path) == []
    os.replace(tmp_path / "other.key", tmp_path / "tls.key")
    assert problems(tmp_path) == [("unusable-file", "error", MAIN)]


def test_a_finding_in_a_generated_file_points_at_its_template(tmp_path):
    changes = {
        K3S: config('root = "/big"')[MAIN],
        f"{K3S}.tmpl": '# mine\n\n\n  root = "/big"\n{{ template "base" . }}',
    }
    found = confmerge.doctor(build(tmp_path, ON_K3S | changes), "1.7").findings[0]
    assert (found.code, str(found.origin)) == ("flag-overrides-file", f"{K3S}.tmpl:4:3")
    assert (found.source_line, found.related[0].origin.short) == ('  root = "/big"', f"{K3S}:2")


@pytest.mark.parametrize(("current", "severity"), [("0a1b", "note"), ("2c3d", "warning")])
def test_a_frozen_path_does_harm_once_it_is_not_the_current_one(tmp_path, current, severity):
    data = "/var/lib/rancher/k3s/data"
    build(
        tmp_path,
        ON_K3S | {f"{K3S}.tmpl": f'a = "{data}/0a1b/bin"', f"{data}/0a1b/a": "", f"{data}/2c3d/a": ""},
    )
    (tmp_path / data[1:] / "current").symlink_to(f"{data}/{current}")
    findings = confmerge.doctor(tmp_path, "1.7").findings
    assert [found.severity for found in findings if found.code == "frozen-template"] == [severity]


def test_nothing_under_a_root_is_run_or_changed(tmp_path):
    build(tmp_path, {"/usr/bin/containerd": f"{PROGRAM}touch {tmp_path}/ran"})
    before = snapshot(tmp_path)
    diagnosis = confmerge.doctor(root=tmp_path)
    assert (snapshot(tmp_path), diagnosis.node["release"]) == (before, None)
    assert ("not-checked", "/usr/bin/containerd") in [
        (found.code, found.file) for found in diagnosis.findings
    ]


def test_without_a_release_what_holds_for_some_counts_less(tmp_path):
    build(tmp_path, kubelet(lines="") | {NETWORK: None})
    assert [found[:2] for found in problems(tmp_path, None)] == [
        ("cni-not-ready", "error"),
        ("cgroup-driver-mismatch", "warning"),
    ]


def test_without_a_release_a_newer_key_is_no_fault_of_the_node(tmp_path):
    text = 'version = 3\n[plugins."io.containerd.cri.v1.runtime".cni]\n'
    text += 'bin_dir = ""\nbin_dirs = ["/opt/cni/bin"]'
    assert problems(build(tmp_path, {MAIN: text}), None) == []
    assert ("missing-cni-plugin", "error", NETWORK) in problems(tmp_path, "2.0")


def test_only_check_takes_several_releases(tmp_path):
    line = ["--root", str(build(tmp_path, {})), "--containerd", "1.7", "--containerd", "2.1"]
    assert "only the last --containerd counts" in run(["doctor", *line], "json")[2]
    assert "only the last" not in run(["check", *line], "json")[2]


def test_the_release_comes_from_the_package(tmp_path):
    node = confmerge.doctor(build(tmp_path, package("containerd.io", "1.7.27-1"))).node
    assert (node["release"], node["release_from"]) == ("1.7.27", "package")


def test_an_upgrade_reports_only_what_it_breaks(tmp_path):
    build(tmp_path, {"/opt/nri/plugins/logger": PROGRAM})
    assert problems(tmp_path, upgrade_to="2.1") == [("unusable-file", "error", "/opt/nri/plugins/logger")]
    with pytest.raises(ValueError, match="release that it starts from"):
        confmerge.doctor(tmp_path, upgrade_to="2.1")


def test_what_is_closed_to_us_is_not_called_missing(tmp_path, monkeypatch):
    def names(self, folder, *matters, names=Files.names):
        if folder == "/etc/cni/net.d":
            raise PermissionError(13, "Permission denied", self.real(folder))
        return names(self, folder, *matters)

    monkeypatch.setattr(Files, "names", names)  # root, who runs these tests in CI, can read anything
    assert problems(build(tmp_path, {})) == [("cannot-check", "warning", "/etc/cni/net.d")]


def test_an_empty_root_is_no_clean_node(tmp_path):
    with pytest.raises(ConfigError) as caught:
        confmerge.doctor(tmp_path, "2.1")
    assert caught.value.code == "unreadable-file"


def test_command(tmp_path):
    line = [
        "doctor",
        "--root",
        str(build(tmp_path, started("-c /etc/a.toml") | {"/etc/a.toml": "version = 2"})),
    ]
    code, printed, _ = run([*line, "--containerd", "1.7"], "json")
    report = json.loads(printed)
    assert (code, report["node"]["config"], report["node"]["cni"]) == (1, "/etc/a.toml", [NETWORK])
    codes = [found["code"] for found in report["findings"]]
    assert codes == ["cgroup-driver-mismatch", "unused-file", "no-kubeconfig"]
    assert run([*line, "--containerd", "1.7", "--ignore", "cgroup-driver-mismatch"], "text")[0] == 0


def test_install_only_warns_of_a_missing_program(tmp_path):
    kata = {"containerd": {"runtimes": {"kata": {"runtime_type": "io.containerd.kata.v2"}}}}
    fragment = {"version": 2, "plugins": {"io.containerd.grpc.v1.cri": kata}}
    node = containerd.Node("2.1", build(tmp_path, {"/usr/bin/runc": None}))
    warnings = [
        found for found in node.plan_install("50-kata", fragment).warnings if found.code == "missing-program"
    ]
    assert [(found.severity, found.file) for found in warnings] == [
        ("warning", "/etc/containerd/conf.d/50-kata.toml")
    ]
    build(tmp_path, {"/usr/bin/containerd-shim-kata-v2": PROGRAM})
    assert "missing-program" not in [found.code for found in node.plan_install("50-kata", fragment).warnings]


def test_install_refuses_a_missing_file_without_which_cri_will_not_start(tmp_path):
    runc = {"containerd": {"runtimes": {"runc": {"base_runtime_spec": "/spec.json"}}}}
    fragment = {"version": 2, "plugins": {"io.containerd.grpc.v1.cri": runc}}
    with pytest.raises(ConfigError) as refused:
        containerd.Node("1.7", build(tmp_path, {})).install("50-spec", fragment)
    assert (refused.value.code, refused.value.file) == ("missing-file", "<fragment>")
    node = containerd.Node("1.7", build(tmp_path, {"/spec.json": WHOLE}))
    assert node.plan_install("50-spec", fragment).warnings == []


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
@pytest.mark.parametrize("version", ["", "version = 2\n"])
def test_the_help_for_a_cgroup_mismatch_mends_it_at_once(tmp_path, release, version):
    old_kubelet = package("kubelet", "1.29.0-1.1")
    findings = confmerge.doctor(build(tmp_path, old_kubelet | {MAIN: version}), release).findings
    (help,) = (found.help for found in findings if found.code == "cgroup-driver-mismatch")
    lines = re.fullmatch(r"under (\[.*\]), set (.*) and (.*)", help).groups()
    assert problems(build(tmp_path, old_kubelet | {MAIN: version + "\n".join(lines)}), release) == []


def test_a_socket_that_no_daemon_listens_on_is_noted(tmp_path):
    socket = "/run/containerd/containerd.sock"
    for changes, expected in (({}, []), ({socket: ""}, [("not-checked", "note")])):
        findings = confmerge.doctor(build(tmp_path, changes), "1.7").findings
        assert [(found.code, found.severity) for found in findings if found.file == socket] == expected
