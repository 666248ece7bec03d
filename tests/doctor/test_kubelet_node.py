"""The kubelet against its node: its files, its state and the machine."""

import base64
import json
import shutil
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

import confmerge
from confmerge import ConfigError
from confmerge._formats.pem import first_expiry
from confmerge.systems import KUBELET as KUBELET_SYSTEM

from sound_nodes import HEAD, KUBELET, KUBELET_UNIT, PROGRAM, UNIT, build, config, kubelet, package, problems
from support import CRI, MAIN

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
ALONE = "cgroupDriver: systemd\nauthorization: {mode: AlwaysAllow}\n"
ALONE += "authentication:\n  webhook: {enabled: false}\n"
BOOTED = {"/run/systemd/system/a": "", "/proc/self/a": "", "/etc/resolv.conf": ""}
CGROUP_V1 = {"/sys/fs/cgroup/memory/tasks": ""}
CGROUP_V2 = {"/sys/fs/cgroup/cgroup.controllers": "cpu memory", "/sys/fs/cgroup/system.slice/a": ""}
MACHINE = {"/sys/devices/system/cpu/online": "0-3\n", "/proc/meminfo": "MemTotal:        4194304 kB\n"}
CPU_STATE, MEMORY_STATE = (f"/var/lib/kubelet/{name}_manager_state" for name in ("cpu", "memory"))
STATIC = 'cpuManagerPolicy: static\nreservedSystemCPUs: "0"'
KUBECONFIG, PROVIDERS = "/etc/kubernetes/kubelet.conf", "/etc/providers.json"


def started(flags="", lines="", before=""):
    """A kubelet without a cluster. `lines` that are indented go under `authentication`."""
    files = kubelet(flags, ALONE + lines)
    return files | {KUBELET_UNIT: f"{files[KUBELET_UNIT]}\nExecStartPre={before}"}


def pem(label, content):
    return f"-----BEGIN {label}-----\n{base64.b64encode(content).decode()}\n-----END {label}-----\n"


def certificate(end):
    """As much of a certificate as shows its validity."""

    def sequence(content):
        return bytes([0x30, len(content)]) + content

    validity = sequence(b"\x17\x0d200101000000Z" + b"\x18\x0f" + end + b"0101000000Z")
    return pem("CERTIFICATE", sequence(sequence(b"\x02\x01\x01" + sequence(b"") * 2 + validity)))


def joined(user=None, flags="", **top):
    kubeconfig = {
        "clusters": [{"name": "c", "cluster": {"server": "https://api.example.test"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": user or {"token": "hunter2"}}],
        "current-context": "c",
    }
    files = {KUBECONFIG: json.dumps(kubeconfig | top), "/etc/resolv.conf": ""}
    return started(f"--kubeconfig {KUBECONFIG} {flags}") | files


def client(end):
    texts = {"client-certificate-data": certificate(end), "client-key-data": pem("PRIVATE KEY", b"0a")}
    return {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}


def providers(config=PROVIDERS, **changes):
    provider = {
        "name": "ecr",
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "matchImages": ["*.example.test:5000/a"],
        "defaultCacheDuration": "1h",
    }
    head = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig"}
    flags = f"--image-credential-provider-config={config} --image-credential-provider-bin-dir=/opt/p"
    text = json.dumps(head | {"providers": [provider | changes]})
    return started(flags) | {PROVIDERS: text, "/etc/providers.d/a.json": text, "/opt/p/ecr": PROGRAM}


def cpu_state(policy, shared="", checksum=0, **more):
    state = {"policyName": policy, "defaultCpuSet": shared, "checksum": checksum}
    return {CPU_STATE: json.dumps(state | more)}


def faults(root, version="1.34", release="1.7"):
    return problems(root, release, kubelet=version)


BOOTSTRAP = "--bootstrap-kubeconfig /etc/bootstrap.conf"
CA = "  x509: {clientCAFile: ca.crt}"
# id: (changes, code, file)
FAULTS = {
    "no binary": ({"/usr/bin/kubelet": None}, "missing-program", KUBELET_UNIT),
    "binary is not executable": ({"/usr/bin/kubelet": "a"}, "missing-program", KUBELET_UNIT),
    "masked": (
        {"/etc/systemd/system/kubelet.service": ""},
        "bad-unit",
        "/etc/systemd/system/kubelet.service",
    ),
    "no client CA": (started("", CA) | {"/ca.crt": certificate(b"2999")}, "absent-path", KUBELET),
    "client CA is no PEM": (started("", CA) | {"/var/lib/kubelet/ca.crt": "a"}, "unusable-file", KUBELET),
    "a script has run": (
        started("", CA, "/opt/a.sh") | {"/opt/a.sh": PROGRAM} | BOOTED,
        "absent-path",
        KUBELET,
    ),
    "no serving key": (
        started("--tls-cert-file /a --tls-private-key-file /b") | {"/a": ""},
        "absent-path",
        KUBELET_UNIT,
    ),
    "own certificate is empty": (
        {f"/var/lib/kubelet/pki/kubelet.{suffix}": "" for suffix in ("crt", "key")},
        "unusable-file",
        "/var/lib/kubelet/pki/kubelet.crt",
    ),
    "own key alone": (
        {"/var/lib/kubelet/pki/kubelet.key": ""},
        "absent-path",
        "/var/lib/kubelet/pki/kubelet.key",
    ),
    "lock file's folder": (started("--lock-file /var/a/lock"), "absent-path", KUBELET_UNIT),
    "root is a file": (started("--root-dir /a") | {"/a": ""}, "not-a-folder", KUBELET_UNIT),
    "logs below a file": (started("", "podLogsDir: /a/b") | {"/a": ""}, "not-a-folder", KUBELET),
    "resolvConf": (started("", "resolvConf: /run/a") | BOOTED, "absent-path", KUBELET),
    "default resolvConf": (joined() | BOOTED | {"/etc/resolv.conf": None}, "absent-path", KUBELET),
    "manifests are elsewhere": (
        started("", "staticPodPath: /etc/a") | BOOTED | {"/etc/kubernetes/manifests/a.yaml": ""},
        "no-pod-source",
        KUBELET,
    ),
    "manifests are not named": (
        started() | {"/etc/kubernetes/manifests/a.yaml": ""},
        "no-pod-source",
        KUBELET,
    ),
    "no kubeconfig": (joined() | {KUBECONFIG: None}, "absent-path", KUBELET_UNIT),
    "empty kubeconfig": (joined() | {KUBECONFIG: ""}, "unusable-file", KUBELET_UNIT),
    "unknown context": (joined(**{"current-context": "d"}), "unusable-file", KUBELET_UNIT),
    "certificate is gone": (
        joined({"client-certificate": "a", "client-key": "a"}),
        "unusable-file",
        KUBELET_UNIT,
    ),
    "old exec plugin": (
        joined({"exec": {"apiVersion": "client.authentication.k8s.io/v1alpha1"}}),
        "unusable-file",
        KUBELET_UNIT,
    ),
    "not joined": (joined(flags=BOOTSTRAP) | {KUBECONFIG: None}, "absent-path", KUBELET_UNIT),
    "a token needs the bootstrap": (joined(flags=BOOTSTRAP), "absent-path", KUBELET_UNIT),
    "expired": (joined(client(b"2021"), BOOTSTRAP), "certificate-expired", KUBELET_UNIT),
    "no providers' config": (providers() | {PROVIDERS: None}, "absent-path", KUBELET_UNIT),
    "no providers' folder": (providers() | {"/opt/p/ecr": None}, "absent-path", KUBELET_UNIT),
    "no provider": (providers(name="gcr"), "missing-program", PROVIDERS),
    "provider's duration": (providers(defaultCacheDuration="1d"), "unusable-file", PROVIDERS),
    "provider's images": (providers(matchImages="a.test"), "unusable-file", PROVIDERS),
    "glob for a port": (providers(matchImages=["a.test:*"]), "unusable-file", PROVIDERS),
    "provider's unknown key": (providers(argz=[]), "unusable-file", PROVIDERS),
    "provider's token": (
        providers(tokenAttributes={"serviceAccountTokenAudience": "a", "requireServiceAccount": True}),
        "unusable-file",
        PROVIDERS,
    ),
    "other policy": (started("", STATIC) | cpu_state("none"), "stale-state", KUBELET),
    "policy is no longer set": (cpu_state("static", "0-3"), "stale-state", KUBELET),
    "empty state": ({MEMORY_STATE: ""}, "stale-state", MEMORY_STATE),
    "edited state": (started("", STATIC) | cpu_state("static", "", 1353318690), "stale-state", CPU_STATE),
    "reserved CPU is taken": (started("", STATIC) | cpu_state("static", "1-3"), "stale-state", KUBELET),
    "more CPUs": (started("", STATIC) | cpu_state("static", "0-1") | MACHINE, "stale-state", CPU_STATE),
    "failCgroupV1": (started("", "failCgroupV1: true") | CGROUP_V1, "cgroup-v1", KUBELET),
    "swap on v1": (started("", "memorySwap: {swapBehavior: LimitedSwap}") | CGROUP_V1, "cgroup-v1", KUBELET),
    "no memory controller": (
        CGROUP_V2 | {"/sys/fs/cgroup/cgroup.controllers": "cpu"},
        "machine-mismatch",
        "/sys/fs/cgroup/cgroup.controllers",
    ),
    "cgroupRoot is no slice": (
        started("", "cgroupRoot: /a") | CGROUP_V2 | {"/sys/fs/cgroup/a/b": ""},
        "absent-path",
        KUBELET,
    ),
    "no reserved cgroup": (
        started("", "enforceNodeAllocatable: [kube-reserved]\nkubeReservedCgroup: /a") | CGROUP_V2,
        "absent-path",
        KUBELET,
    ),
    "kernel settings": (
        started("--protect-kernel-defaults") | {"/proc/sys/kernel/panic": "0\n"},
        "machine-mismatch",
        KUBELET_UNIT,
    ),
    "no such CPU": (started("--reserved-cpus 3-4") | MACHINE, "machine-mismatch", KUBELET_UNIT),
    "too many CPUs": (started("", 'kubeReserved: {cpu: "100"}') | MACHINE, "machine-mismatch", KUBELET),
    "the threshold counts": (
        started("", "kubeReserved: {memory: 4000Mi}") | MACHINE,
        "machine-mismatch",
        KUBELET,
    ),
    "disk": (started("", "kubeReserved: {ephemeral-storage: 1Ei}") | BOOTED, "machine-mismatch", KUBELET),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize(("changes", "code", "file"), FAULTS.values(), ids=list(FAULTS))
def test_each_fault_is_one_error(tmp_path, changes, code, file):
    assert faults(build(tmp_path, changes)) == [(code, "error", file)]


SOUND = {
    "a path in the main file": started("", CA) | {"/var/lib/kubelet/ca.crt": certificate(b"2999")},
    "a path in a flag": started("--client-ca-file ca.crt") | {"/ca.crt": certificate(b"2999")},
    "a script may make it": started("", CA, "/opt/a.sh") | {"/opt/a.sh": PROGRAM},
    "a command makes it": started("", CA, "/bin/cp /a /var/lib/kubelet/ca.crt") | BOOTED,
    "a copy lacks /run": started("", "resolvConf: /run/a"),
    "no resolvConf": started("", 'resolvConf: ""') | BOOTED,
    "no server": started("--tls-cert-file /a --tls-private-key-file /b --enable-server=false"),
    "a token": joined(),
    "joined": joined(client(b"2999"), BOOTSTRAP),
    "joining": joined(flags=BOOTSTRAP) | {KUBECONFIG: None, "/etc/bootstrap.conf": joined()[KUBECONFIG]},
    "providers": providers(),
    "a folder of providers": providers("/etc/providers.d"),
    "the kubelet's own state": cpu_state("none", "", 1353318690),
    "static state": started("", STATIC) | cpu_state("static", "0-1", entries={"a": {"b": "2-3"}}) | MACHINE,
    "the unit removes the state": started("", STATIC, f"/bin/rm -f {CPU_STATE}") | cpu_state("none"),
    "the unit turns swap off": started(before="/sbin/swapoff -a") | {"/proc/swaps": "Filename\n/a file\n"},
    "a copy lacks the cgroups": started("", "cgroupRoot: /a"),
    "slices": started("", "cgroupRoot: /a-b/c") | CGROUP_V2 | {"/sys/fs/cgroup/a_b.slice/a_b-c.slice/d": ""},
    "system.slice": started(
        "", "enforceNodeAllocatable: [system-reserved]\nsystemReservedCgroup: /system.slice"
    )
    | CGROUP_V2,
    "reservations fit": started("", "kubeReserved: {cpu: 3900m, memory: 3Gi}") | MACHINE,
}


@pytest.mark.sample(4)
@pytest.mark.parametrize("changes", SOUND.values(), ids=list(SOUND))
def test_a_sound_node_is_clean(tmp_path, changes):
    assert faults(build(tmp_path, changes)) == []


def test_cgroup_v1_is_refused_from_1_35(tmp_path):
    build(tmp_path, CGROUP_V1)
    assert faults(tmp_path, "1.34") == []
    assert faults(tmp_path, "1.35") == [("cgroup-v1", "error", KUBELET)]
    (note,) = (found for found in confmerge.doctor(tmp_path, "1.7").findings if found.code == "cgroup-v1")
    assert (note.severity, note.message.endswith("(kubelet 1.35 and later)")) == ("note", True)
    assert faults(build(tmp_path, started("", "failCgroupV1: false")), "1.35") == []


def test_a_folder_of_providers_needs_1_34(tmp_path):
    build(tmp_path, providers("/etc/providers.d"))
    assert faults(tmp_path, "1.33") == [("unusable-file", "error", "/etc/providers.d")]


def test_a_link_into_a_run_that_the_root_lacks_is_not_judged(tmp_path):
    build(tmp_path, joined() | {"/etc/resolv.conf": None})
    (tmp_path / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    assert faults(tmp_path) == []
    (tmp_path / "run/systemd/system").mkdir(parents=True)
    assert faults(tmp_path) == [("absent-path", "error", KUBELET)]


def test_containerd_before_1_6_lacks_the_cri_of_1_26(tmp_path):
    build(tmp_path, package("containerd", "1.4.13~ds1-1"))
    assert ("cri-too-old", "error", "/usr/bin/containerd") in faults(tmp_path, "1.26", None)
    assert "cri-too-old" not in [code for code, *_ in faults(tmp_path, "1.25", None)]


def test_a_default_runtime_without_options_does_not_tell_the_kubelet_its_driver(tmp_path):
    other = (
        f'[{CRI}.containerd]\ndefault_runtime_name = "a"\nruntimes.a.runtime_type = "io.containerd.runc.v2"'
    )
    assert ("cgroup-driver-mismatch", "error", MAIN) in faults(build(tmp_path, config(other)), release="2.1")


def test_no_finding_quotes_a_kubeconfig_or_a_providers_config(tmp_path):
    broken = {KUBECONFIG: "users: [hunter2", PROVIDERS: "args: [hunter2"}
    for changes in (joined() | broken, providers() | broken, providers(args="hunter2")):
        diagnosis = confmerge.doctor(build(tmp_path, changes), "1.7", kubelet="1.34")
        assert diagnosis.findings[0].code == "unusable-file"
        assert "hunter2" not in json.dumps(diagnosis.to_dict())


@needs_openssl
def test_real_certificates(tmp_path):
    build(tmp_path, started("--tls-cert-file /a.crt --tls-private-key-file /a.key"))
    for name in "ab":
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -days 3"
        files = ["-out", f"{name}.crt", "-keyout", f"{name}.key"]
        subprocess.run([*make.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    left = first_expiry((tmp_path / "a.crt").read_bytes()) - datetime.now(timezone.utc)
    assert timedelta(days=2) < left <= timedelta(days=3)
    assert faults(tmp_path) == []
    (tmp_path / "b.key").replace(tmp_path / "a.key")
    assert faults(tmp_path) == [("unusable-file", "error", KUBELET_UNIT)]


@pytest.mark.parametrize(
    "others", [{}, dict.fromkeys([MAIN, UNIT, "/usr/bin/containerd"])], ids=["with", "without"]
)
def test_a_write_is_held_to_the_node_with_or_without_containerd(tmp_path, others):
    build(tmp_path, started("--reserved-cpus 0") | cpu_state("none") | others)
    for key, value, code in (
        ("cpuManagerPolicy", "static", "stale-state"),
        ("resolvConf", "/etc/absent", "absent-path"),
    ):
        with pytest.raises(ConfigError) as refused:
            KUBELET_SYSTEM.set(key, value, root=tmp_path)
        assert refused.value.code == code
    assert (tmp_path / KUBELET[1:]).read_text() == HEAD + ALONE


def test_a_plan_outlasts_a_change_of_the_state(tmp_path):
    build(tmp_path, started("", STATIC) | cpu_state("static", "0-3"))
    plan = KUBELET_SYSTEM.plan_set("maxPods", 50, root=tmp_path)
    (tmp_path / CPU_STATE[1:]).write_text(cpu_state("static", "0-1")[CPU_STATE])
    assert plan.apply().changed
