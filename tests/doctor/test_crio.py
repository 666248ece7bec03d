"""`doctor` on nodes whose runtime is CRI-O. The verdicts follow CRI-O's source, and are model-labelled."""

import json

import pytest
from live_node import LiveNode

import confmerge
from confmerge import ConfigError, systems
from confmerge.systems._kubelet.health import DEVICE_SOCKET

from sound_nodes import KUBELET, KUBELET_UNIT, NETWORK, PROGRAM, SOUND, build, kubelet, network, package
from support import MAIN

UNIT = "/usr/lib/systemd/system/crio.service"
PACKAGED, OWN = (f"/etc/crio/crio.conf.d/{name}.conf" for name in ("10-crio", "99-own"))
POLICY, REGISTRIES = "/etc/containers/policy.json", "/etc/containers/registries.conf"
FIRST, LAST = "/etc/cni/net.d/00-first.conflist", "/etc/cni/net.d/99-last.conflist"
ENDPOINT = "--container-runtime-endpoint=unix:///var/run/crio/crio.sock"
CONMON = 'monitor_path = "/usr/libexec/crio/conmon"'
WHOLE_SYSTEM = {"/usr/lib/systemd/systemd": PROGRAM}
CONTAINERD = {name: text for name, text in SOUND.items() if "containerd" in name or name.endswith("/runc")}


def started(flags, lines=""):
    return {UNIT: f"[Service]\nExecStart=/usr/bin/crio {flags}\n{lines}"}


def own(table, lines):
    return {OWN: f"[crio.{table}]\n{lines}\n"}


def handler(lines, name="gpu"):
    return own(f"runtime.runtimes.{name}", lines) | {"/opt/gpu": PROGRAM}


def version(number):
    return package("cri-o", f"{number}.0-1.1")


ON_CRIO = dict.fromkeys(CONTAINERD) | started("") | kubelet(ENDPOINT) | version("1.33")
ON_CRIO[PACKAGED] = f"""\
[crio.runtime]
default_runtime = "crun"
[crio.runtime.runtimes.crun]
runtime_path = "/usr/libexec/crio/crun"
{CONMON}
"""
ON_CRIO |= dict.fromkeys(["/usr/bin/crio", "/usr/bin/pinns"], PROGRAM)
ON_CRIO |= dict.fromkeys(["/usr/libexec/crio/crun", "/usr/libexec/crio/conmon"], PROGRAM)
ON_CRIO |= {POLICY: '{"default": [{"type": "insecureAcceptAnything"}]}', "/opt/cni/bin/loopback": None}
CGROUPFS = own("runtime", 'cgroup_manager = "cgroupfs"') | kubelet(ENDPOINT, "")
NO_VERSION = {"/var/lib/dpkg/status": None}


def diagnose(root, changes, **options):
    return confmerge.doctor(build(root, ON_CRIO | changes), **options)


def problems(root, changes, **options):
    findings = diagnose(root, changes, **options).findings
    return [(found.code, found.severity, found.file) for found in findings if found.severity != "note"]


def registries(text, path=REGISTRIES):
    return {path: text}, "unusable-file", "error", path


def unread(path):
    return {path: '[crio.runtime]\nlog_level = "debug"'}, "file-not-read", "warning", path


# id: (changes, code, severity, file)
FAULTS = {
    "syntax": ({OWN: "[crio"}, "syntax-error", "error", OWN),
    "type": (own("api", "stream_port = 10010"), "wrong-type", "error", OWN),
    "overridden type": (
        {"/etc/crio/crio.conf": "[crio.runtime]\nDefault_Runtime = 1"},
        "wrong-type",
        "error",
        "/etc/crio/crio.conf",
    ),
    "value": (own("runtime", 'cgroup_manager = "cgroupv2"'), "bad-value", "error", OWN),
    "value by a variable": (started("", "Environment=CONTAINER_LOG_LEVEL=loud"), "bad-value", "error", UNIT),
    "ulimit": (own("runtime", 'default_ulimits = ["nofile 1024"]'), "bad-value", "error", OWN),
    "sysctl": (own("runtime", 'default_sysctls = ["a.b = 1"]'), "bad-value", "error", OWN),
    "capability": (own("runtime", 'default_capabilities = ["CAP_KILL"]'), "bad-value", "error", OWN),
    "workload": (own("runtime.workloads.a", 'annotation_prefix = "a"'), "bad-value", "error", OWN),
    "pause": (own("image", 'pause_image = "https://a.test/pause"'), "bad-value", "error", OWN),
    "TLS without files": (own("api", "stream_enable_tls = true"), "bad-value", "error", OWN),
    "wrong header": (own("runtime", 'pause_image = "a.test/pause"'), "unknown-key", "warning", OWN),
    "misspelt": (own("runtime", 'cgroup_manger = "cgroupfs"'), "unknown-key", "warning", OWN),
    "conf.d": unread("/etc/crio/conf.d/99-a.conf"),
    "beside the main file": unread("/etc/crio/99-a.conf"),
    "in /etc": unread("/etc/crio.conf.d/99-a"),
    "a vendor's folder": unread("/usr/share/crio/crio.conf.d/99-a.conf"),
    "masked": (
        {"/etc/systemd/system/crio.service": ""},
        "bad-unit",
        "error",
        "/etc/systemd/system/crio.service",
    ),
    "no program": ({"/usr/bin/crio": None}, "missing-program", "error", UNIT),
    "no environment file": (started("", "EnvironmentFile=/etc/gone"), "missing-file", "error", UNIT),
    "named file is gone": (started("--config /gone"), "unreadable-file", "error", "/gone"),
    "unknown flag": (started("--debug"), "bad-flag", "error", UNIT),
    "removed flag": (started("--registry a.test"), "bad-flag", "error", UNIT),
    "a switch's value": (started("--enable-metrics true"), "bad-flag", "error", UNIT),
    "flag without a value": (started("--root"), "bad-flag", "error", UNIT),
    "undefined default": (own("runtime", 'default_runtime = "a"'), "missing-default-runtime", "error", OWN),
    "undefined by a flag": (started("--default-runtime a"), "missing-default-runtime", "error", UNIT),
    "no default runtime": ({"/usr/libexec/crio/crun": None}, "missing-program", "error", PACKAGED),
    "not executable": ({"/usr/libexec/crio/crun": "x"}, "missing-program", "error", PACKAGED),
    "a dropped runtime needs no conmon": (handler('runtime_path = "/a"'), "missing-program", "warning", OWN),
    "any runtime needs conmon": (handler('runtime_path = "/opt/gpu"'), "missing-program", "error", OWN),
    "so does one from a flag": (
        started("--runtimes a:/usr/bin/crio:/run/a"),
        "missing-program",
        "error",
        UNIT,
    ),
    "and one that inherits": (handler("inherit_default_runtime = true"), "missing-program", "error", OWN),
    "and the built-in one": (
        version("1.30") | {"/usr/bin/runc": PROGRAM},
        "missing-program",
        "error",
        PACKAGED,
    ),
    "a runtime without a name": (handler("", '""'), "missing-program", "warning", OWN),
    "annotation": (
        handler('runtime_path = "/opt/gpu"\nallowed_annotations = ["cdi.k8s.io"]'),
        "bad-value",
        "warning",
        OWN,
    ),
    "runtime's type": (handler('runtime_type = "kata"'), "bad-value", "warning", OWN),
    "shim's name": (handler('runtime_type = "vm"\nruntime_path = "/opt/gpu"'), "bad-value", "warning", OWN),
    "no conmonrs": (
        handler('runtime_type = "pod"\nruntime_path = "/opt/gpu"'),
        "missing-program",
        "warning",
        OWN,
    ),
    "cgroupfs before 1.33": (CGROUPFS | version("1.32"), "bad-value", "error", OWN),
    "conmon's cgroup": (own("runtime", 'conmon_cgroup = "system"'), "bad-value", "error", OWN),
    "no pinns": (WHOLE_SYSTEM | {"/usr/bin/pinns": None}, "missing-program", "error", PACKAGED),
    "named pinns": (own("runtime", 'pinns_path = "/usr/local/bin/pinns"'), "missing-program", "error", OWN),
    "root below a file": ({OWN: 'crio.root = "/a/b"', "/a": ""}, "not-a-folder", "error", OWN),
    "no seccomp profile": (own("runtime", 'seccomp_profile = "/etc/a"'), "absent-path", "warning", OWN),
    "bad seccomp profile": (
        own("runtime", 'seccomp_profile = "/a"') | {"/a": "{"},
        "unusable-file",
        "error",
        "/a",
    ),
    "hook": (own("runtime", 'hooks_dir = ["/h"]') | {"/h/a.json": ""}, "unusable-file", "error", "/h/a.json"),
    "no policy": (WHOLE_SYSTEM | {POLICY: None}, "absent-path", "error", POLICY),
    "named policy": (own("image", 'signature_policy = "/etc/a.json"'), "absent-path", "error", OWN),
    "policy with a BOM": ({POLICY: f"\ufeff{ON_CRIO[POLICY]}"}, "unusable-file", "error", POLICY),
    "empty policy": ({POLICY: "{}"}, "unusable-file", "error", POLICY),
    "policy rejects all": (
        {POLICY: '{"default": [{"type": "reject"}]}'},
        "unusable-value",
        "warning",
        POLICY,
    ),
    "registries' syntax": registries("[[registry]\n"),
    "one bracket": registries('[registry]\nlocation = "a.test"'),
    "scheme": registries('[[registry]]\nlocation = "a.test"\n[[registry.mirror]]\nlocation = "http://b"'),
    "no location": registries('[[registry]]\nprefix = "a.test"'),
    "two formats": registries('short-name-mode = "disabled"\n[registries.search]\nregistries = ["a.test"]'),
    "old drop-in": registries('[registries.insecure]\nregistries = ["a.test"]', f"{REGISTRIES}.d/a.conf"),
    "conflict": registries('[[registry]]\nlocation = "a"\n[[registry]]\nlocation = "a"\ninsecure = true'),
    "search path": registries('unqualified-search-registries = ["docker.io/library"]'),
    "storage.conf": registries("[storage]\ndriver = overlay", "/etc/containers/storage.conf"),
    "no network": ({NETWORK: None}, "cni-not-ready", "error", "/etc/cni/net.d"),
    "only a broken network": ({NETWORK: "{"}, "cni-not-ready", "error", NETWORK),
    "no plugin": ({"/opt/cni/bin/bridge": None}, "missing-cni-plugin", "error", NETWORK),
    "a missing IPAM is not passed over": (
        {"/opt/cni/bin/pool": None, LAST: network("bridge", name="crio")},
        "missing-cni-plugin",
        "error",
        NETWORK,
    ),
    "falls back to its own bridge": (
        {FIRST: network("cilium-cni"), NETWORK: network("bridge", name="crio")},
        "cni-file-passed-over",
        "warning",
        FIRST,
    ),
    "its own bridge wins": (
        {NETWORK: network("bridge", name="crio"), LAST: network("calico")},
        "cni-file-shadowed",
        "warning",
        LAST,
    ),
    "default network": (own("network", 'cni_default_network = "other"'), "cni-not-ready", "error", OWN),
    "CNI 1.1.0": (
        version("1.30") | {NETWORK: network("bridge", version="1.1.0")},
        "cni-not-ready",
        "error",
        NETWORK,
    ),
    "no endpoint": (kubelet(), "kubelet-socket", "error", PACKAGED),
    "socket moved": (own("api", 'listen = "/run/a.sock"'), "kubelet-socket", "error", KUBELET_UNIT),
    "kubelet's file": ({KUBELET: "a: ["}, "syntax-error", "error", KUBELET),
    "swap": ({"/proc/swaps": "Filename\n/swap file\n"}, "swap-on", "error", "/proc/swaps"),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize(("changes", "code", "severity", "file"), FAULTS.values(), ids=list(FAULTS))
def test_each_fault_gives_one_finding(tmp_path, changes, code, severity, file):
    assert problems(tmp_path, changes) == [(code, severity, file)]


ALSO_SOUND = {
    "as it is": WHOLE_SYSTEM,
    "of any version": NO_VERSION,
    "only /etc is mounted": {name: None for name in SOUND | ON_CRIO if not name.startswith("/etc")},
    "only part of the node": {"/usr/bin/pinns": None, POLICY: None},
    "Docker's containerd beside it": CONTAINERD | {MAIN: 'disabled_plugins = ["cri"]'},
    "a wrapper hides the kubelet's flags": {
        KUBELET_UNIT: "[Service]\nExecStart=/usr/bin/crio-wrap.sh",
        "/usr/bin/crio-wrap.sh": PROGRAM,
        KUBELET: None,
    },
    "conmon on the unit's PATH": handler('runtime_path = "/opt/gpu"')
    | started("", "Environment=PATH=/usr/bin:/usr/libexec/crio"),
    "conmon by a variable": handler('runtime_path = "/opt/gpu"')
    | started("$OPTIONS", "EnvironmentFile=/etc/default/crio")
    | {"/etc/default/crio": 'CONTAINER_CONMON=/usr/libexec/crio/conmon\nOPTIONS="--enable-metrics -l INFO"'},
    "a shim needs no conmon": handler('runtime_type = "vm"\nruntime_path = "/opt/containerd-shim-kata-v2"')
    | {"/opt/containerd-shim-kata-v2": PROGRAM},
    "runc is built in up to 1.30": NO_VERSION
    | {PACKAGED: '[crio.runtime]\ndefault_runtime = "runc"'}
    | dict.fromkeys(["/usr/bin/runc", "/usr/bin/conmon"], PROGRAM),
    "cgroupfs from 1.33": CGROUPFS,
    "cgroupfs as minikube has it": CGROUPFS
    | version("1.29")
    | own("runtime", 'cgroup_manager = "cgroupfs"\nconmon_cgroup = "pod"'),
    "empty values, as `crio config` prints them": own("runtime", 'infra_ctr_cpuset = ""\npinns_path = ""'),
    "a retired key": own("runtime", "manage_ns_lifecycle = true"),
    "a backup and a copy": {
        "/etc/crio/crio.conf.rpmsave": "[crio]\nroot = '/a'",
        "/etc/crio/a.conf": ON_CRIO[PACKAGED],
    },
    "mirrors": {
        REGISTRIES: 'unqualified-search-registries = ["docker.io", "hub:5000"]\n[[registry]]\nprefix = ""\n'
        'location = "a.test"\n[[registry.mirror]]\nlocation = "b.test/a"\npull-from-mirror = "digest-only"\n'
        '[[registry]]\nprefix = "*.c.test"\nblocked = true'
    },
    "a broken file first": {FIRST: "{"},
    "a leftover without its plugin": {FIRST: network("weave-net"), NETWORK: network("calico")},
    "the default network by name": own("network", 'cni_default_network = "pods"')
    | {FIRST: network("calico", name="old")},
    "OpenShift's folders": own(
        "network", 'network_dir = "/etc/k/net.d/"\nplugin_dirs = ["/a", "/var/lib/cni"]'
    )
    | {"/etc/k/net.d/00-multus.conf": '{"cniVersion": "0.3.1", "type": "multus-shim"}'}
    | {"/var/lib/cni/multus-shim": PROGRAM},
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("changes", ALSO_SOUND.values(), ids=list(ALSO_SOUND))
def test_a_sound_node_is_clean(tmp_path, changes):
    assert problems(tmp_path, changes) == []


WANTS = "/etc/systemd/system/multi-user.target.wants"
NO_KUBELET = dict.fromkeys([KUBELET, KUBELET_UNIT])


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("changes", "runtime"),
    [
        ({}, "crio"),
        (kubelet("--container-runtime-endpoint=/run/a.sock") | started("--listen /run/a.sock"), "crio"),
        (kubelet("--container-runtime-endpoint=/run/containerd/containerd.sock"), "containerd"),
        (kubelet(), "containerd"),
        (NO_KUBELET, "containerd"),
        (NO_KUBELET | {f"{WANTS}/crio.service": ""}, "crio"),
    ],
)
def test_of_two_runtimes_the_kubelets_is_examined(tmp_path, changes, runtime):
    assert diagnose(tmp_path, CONTAINERD | changes, release="2.1").node["runtime"] == runtime


def test_the_unit_may_have_any_name(tmp_path):
    unit = "/etc/systemd/system/runtime.service"
    changes = CONTAINERD | {UNIT: None, PACKAGED: None, unit: started("--config-dir /etc/own")[UNIT]}
    node = diagnose(tmp_path, changes | {"/etc/own/a.conf": ON_CRIO[PACKAGED]}).node
    assert (node["runtime"], node["unit"], node["files"]) == ("crio", [unit], ["/etc/own/a.conf"])


def test_the_summary_has_the_same_keys_as_containerds(tmp_path):
    node = diagnose(tmp_path / "crio", {}).node
    assert list(node) == list(confmerge.doctor(build(tmp_path / "containerd", {}), "2.1").node)
    assert (node["release"], node["release_from"]) == ("1.33.0", "package")
    assert (node["files"], node["unit"], node["cni"]) == ([PACKAGED], [UNIT], [NETWORK])


@pytest.mark.parametrize(("asked", "severity"), [(None, "note"), ("1.31", "warning"), ("1.33", "note")])
def test_without_a_version_the_kubelets_is_the_likely_one(tmp_path, asked, severity):
    findings = diagnose(tmp_path, CGROUPFS | NO_VERSION, kubelet=asked).findings
    (found,) = (found for found in findings if found.code == "bad-value")
    assert (found.severity, found.message.rpartition(" (")[2]) == (severity, "CRI-O 1.25 to 1.32)")


def test_a_new_kubelet_asks_for_the_cgroup_driver(tmp_path):
    changes = kubelet(ENDPOINT, "")
    assert problems(tmp_path, changes, kubelet="1.30") == [("cgroup-driver-mismatch", "error", PACKAGED)]
    assert problems(tmp_path, changes, kubelet="1.31") == []


def test_an_upgrade_reports_only_what_it_breaks(tmp_path):
    changes = kubelet(f"{ENDPOINT} --pod-infra-container-image=registry.k8s.io/pause") | handler("")
    broken = [("bad-flag", "error", KUBELET_UNIT)]
    assert problems(tmp_path, changes, kubelet="1.34", upgrade_to="kubelet=1.35") == broken
    (note,) = diagnose(tmp_path, changes, release="auto", upgrade_to="2.2").findings
    assert (note.code, "runtime is CRI-O" in note.message) == ("not-checked", True)


def test_nothing_under_a_root_is_run(tmp_path):
    changes = NO_VERSION | {"/usr/bin/crio": f"{PROGRAM}touch {tmp_path}/ran"}
    assert diagnose(tmp_path, changes, release="auto").node["release"] is None
    assert not (tmp_path / "ran").exists()


def test_a_write_is_proven_against_the_node(tmp_path):
    build(tmp_path, ON_CRIO | {"/opt/gpu": PROGRAM})
    gpu = {"runtime_path": "/opt/gpu"}
    fragment = {"crio": {"runtime": {"runtimes": {"gpu": gpu}}}}
    with pytest.raises(ConfigError, match="needs conmon"):
        systems.CRIO.install("99-own", fragment, root=tmp_path)
    with pytest.raises(ConfigError, match="but CRI-O listens"):
        systems.KUBELET.set("imageServiceEndpoint", "unix:///run/containerd/containerd.sock", root=tmp_path)
    gpu["monitor_path"] = "/usr/libexec/crio/conmon"
    systems.CRIO.install("99-own", fragment, root=tmp_path)
    assert OWN in diagnose(tmp_path, {}).node["files"]


def live_node(root, monkeypatch, recording):
    """A recording of containerd's node, with its unit's and its socket's answers given as CRI-O's."""
    node = LiveNode(build(root, ON_CRIO | {DEVICE_SOCKET: "", "/etc/resolv.conf": ""}), monkeypatch)
    node.become(recording)
    renamed = json.dumps(node.answers).replace("containerd.service", "crio.service")
    node.answers = json.loads(renamed.replace("containerd/containerd.sock", "crio/crio.sock"))
    for answers in node.answers["units"], node.answers["journals"]:
        answers["containerd.service"] = answers["crio.service"]  # by which `LiveNode` knows the runtime
    return node


def live_faults(node):
    findings = confmerge.doctor(node.root, kubelet="1.34").findings
    return [found for found in findings if found.severity != "note"]


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("recording", "code", "words"),
    [
        ("containerd dies", "service-down", "CRI-O is not running: crio.service"),
        ("network not ready", "cri-not-ready", "CRI-O says that NetworkReady is false"),
        ("rejected", "pods-failing", "every new pod is rejected"),
    ],
)
def test_a_live_node_is_asked(tmp_path, monkeypatch, recording, code, words):
    (found,) = live_faults(live_node(tmp_path, monkeypatch, recording))
    assert (found.code, words in found.message) == (code, True)


def test_a_sound_live_node_is_clean(tmp_path, monkeypatch):
    node = live_node(tmp_path, monkeypatch, "sound")
    assert live_faults(node) == []
    assert "crio.service" in [words[-1] for words in node.commands]


def test_proxies_names_and_dockers_runtimes_are_checked_too(tmp_path):
    proxy, docker = "/etc/systemd/system/crio.service.d/proxy.conf", "/etc/docker/daemon.json"
    misnamed = f"{REGISTRIES}.d/mirror.toml"
    entry = '[[registry]]\nlocation = "docker.io"\n[[registry.mirror]]\nlocation = "10.0.0.9:5000/hub"\n'
    changes = {
        REGISTRIES: entry,
        misnamed: entry,
        proxy: "[Service]\nEnvironment=HTTPS_PROXY=http://p.example",
    }
    changes[docker] = '{"default-runtime": "gpu", "runtimes": {"gpu": {"path": "nvidia-container-runtime"}}}'
    assert [(code, file) for code, _, file in problems(tmp_path, changes)] == [
        ("proxied-registry", proxy),
        ("docker-only-runtime", docker),
        ("misnamed-file", misnamed),
    ]


def test_registries_that_only_docker_has_settings_for(tmp_path):
    dockers = {"insecure-registries": ["a.example", "b.example", "c.example", "10.0.0.0/8"]}
    changes = ON_CRIO | {"/etc/docker/daemon.json": json.dumps(dockers | {"registry-mirrors": ["https://m"]})}
    changes |= {REGISTRIES: '[[registry]]\nlocation = "a.example"\ninsecure = true'}
    changes |= own("image", 'insecure_registries = ["b.example"]')
    findings = confmerge.doctor(build(tmp_path, changes)).findings
    assert [found.message for found in findings if found.code == "docker-only-registry"] == [
        f"only Docker has this setting for {name}, and pods' pulls do not get it"
        for name in ("c.example", "docker.io")
    ]
