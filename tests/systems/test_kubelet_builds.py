"""The kubelet's versions: the recorded facts, their names, and what a binary adds to them."""

import sys

import pytest
from trees import plant

from confmerge._host.files import Files
from confmerge._model.errors import ArgumentError, ConfigError
from confmerge.systems._kubelet.builds import Flag, Gate, any_version, known_since_until, recorded_builds
from confmerge.systems._kubelet.installed import installed_kubelet, kubelet_build

BINARY = "/usr/bin/kubelet"
# Answers as a vendor's kubelet would, and logs each question. The real test is in test_kubelet_recording.py.
VENDORS_KUBELET = """
import sys
first, *rest = sys.argv[1:]
print(*sys.argv[1:], file=open(__file__ + ".log", "a"))
if first == "--help":
    print("      --root-dir string    The folder.")
    print("      --max-pods int32     The most pods.")
    print("      --shown int32        A new flag.")
    print("      --quoting Word       A new switch, whose description quotes a word.")
    print("      --feature-gates mapStringBool    Options are:")
    print("                NodeLogQuery=true|false (BETA - default=true)")
    print("                ShownGate=true|false (ALPHA - default=false)")
elif first == "--version" and rest in ([], ["--quoting"]):
    print("Kubernetes VERSION")
elif rest == ["--hidden"]:
    sys.exit("flag needs an argument: --hidden")
elif rest == ["--crashing"]:
    sys.exit("panic")
elif first == "--version":
    sys.exit(f"unknown flag: {rest[0]}")
else:
    for name in ("Misspelt", "SidecarContainers", "EventedPLEG"):
        if name in first:
            sys.exit(f"unrecognized feature gate: {name}")
    if "Stable=false" in first:
        sys.exit("cannot set feature gate Stable to false, feature is locked to true")
    if "ShownGate=true" in first:
        sys.exit("ShownGate is enabled, but depends on features that are disabled: [One Two]")
    sys.exit("failed to validate kubelet flags")
"""


def named(version):
    return kubelet_build(version, Files(), None)


def put_binary(root, text, path=BINARY):
    plant(root, {path: text})
    (root / path.lstrip("/")).chmod(0o755)
    return root / path.lstrip("/")


def vendors(root, version="v1.34.1-acme.2", path=BINARY):
    return put_binary(root, f"#!{sys.executable} -IS{VENDORS_KUBELET.replace('VERSION', version)}", path)


def asked(root, version="v1.34.1-acme.2"):
    vendors(root, version)
    return kubelet_build("auto", Files(root), BINARY)


def questions(root):
    return [line for log in root.rglob("*.log") for line in log.read_text().splitlines()]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("1.34", "1.34"),
        ("v1.34.3", "1.34.3"),
        ("1.34.3-eks-abc", "1.34.3"),
        ("v1.33.4+k3s1", "1.33.4"),
        ("1.35.2-1.1", "1.35.2"),
        ("Kubernetes v1.24.0-rc.1\n", "1.24.0"),
    ],
)
def test_names_of_a_version(text, version):
    build = named(text)
    assert (build.version, build.minor, build.is_complete) == (version, int(version[2:4]), True)


@pytest.mark.parametrize("text", ["", "34", "1.", "1.34.x", "2.1", "latest", "kubelet", "1.34 1.35", 1.3])
def test_what_is_no_version(text):
    with pytest.raises(ArgumentError, match=r"is no version|must be a string"):
        named(text)


def test_a_version_that_is_too_old():
    with pytest.raises(ArgumentError, match=r"kubelet 1\.23 is too old: confmerge knows 1\.24 and later"):
        named("v1.23.17")


def test_a_newer_version_has_the_newest_facts_but_may_have_more():
    build = named("1.99")
    assert (build.version, build.is_complete) == ("1.99", False)
    assert build.gates == recorded_builds()[-1].gates


def test_facts_differ_by_version():
    old, new = named("1.26"), named("1.35")
    assert old.flags["--container-runtime-endpoint"] == Flag("string", None)
    assert new.flags["--container-runtime-endpoint"] == Flag("string", ("containerRuntimeEndpoint",))
    assert (old.defaults["kubeAPIQPS"], new.defaults["kubeAPIQPS"]) == (5, 50)
    assert not old.keys.find(("podLogsDir",))
    assert new.keys.find(("reservedMemory", 0, "limits", "memory")).name == "amount"
    assert (old.gates["CPUManager"], new.gates.get("CPUManager")) == (Gate(True, is_locked=True), None)
    assert new.gates["GracefulNodeShutdownBasedOnPodPriority"].needs == ("GracefulNodeShutdown",)
    assert [new.flags[name].is_switch for name in ("--seccomp-default", "--version", "-v")] == [1, 1, 0]


def test_when_a_name_came_and_went():
    assert known_since_until("flags", "--container-runtime") == ("1.24", "1.27")
    assert known_since_until("keys", "failCgroupV1") == ("1.31", None)
    assert known_since_until("gates", "Misspelt") is None
    assert any_version().flags["--container-runtime"].type == "string"
    assert any_version().flags["--image-service-endpoint"].key == ("imageServiceEndpoint",)


@pytest.mark.parametrize("build", recorded_builds(), ids=str)
def test_each_versions_facts_fit_together(build):
    assert all(build.keys.find(flag.key) for flag in build.flags.values() if flag.key)
    for gate in build.gates.values():
        assert all(build.gates[needed].default or not gate.default for needed in gate.needs)
    for name, default in build.defaults.items():
        build.keys.refuse("kubelet", (name,), default, lambda key: False)


def test_a_binarys_help_is_laid_over_the_tables(tmp_path):
    build = asked(tmp_path)
    assert build.version == "1.34.1"
    assert (build.flags["--shown"], build.flags["--max-pods"].key) == (Flag("int32", None), ("maxPods",))
    assert build.gates["NodeLogQuery"].default and not named("1.34").gates["NodeLogQuery"].default
    assert build.gates["ShownGate"] == Gate(False, stage="alpha")


def test_a_sound_node_costs_two_questions(tmp_path):
    build = asked(tmp_path)
    assert build.settled(["--max-pods", "--shown"], {"ShownGate": False, "KMSv1": True}) is build
    assert questions(tmp_path) == ["--version", "--help"]


def test_flags_that_help_does_not_settle_are_tried(tmp_path):
    names = ["--hidden", "--quoting", "--misspelt", "--pod-cidr"]
    build = asked(tmp_path).settled([*names, "--", "--version=false"], {})
    assert [build.flags.get(name) for name in names] == [Flag("string", None), Flag("bool", None), None, None]
    assert build.is_complete and len(questions(tmp_path)) == 2 + len(names)


def test_gates_that_help_does_not_settle_are_tried(tmp_path):
    gates = {"Hidden": True, "Misspelt": True, "Stable": False, "EventedPLEG": True, "NodeSwap": False}
    before = asked(tmp_path)
    build = before.settled([], gates | {"a=true,b": True})
    assert [build.gates.get(name) for name in gates] == [Gate(True), None, Gate(True, True), None, Gate(True)]
    assert before.gates["NodeSwap"].is_locked and build.is_complete
    assert all("--config=/dev/null/" in line and "a=" not in line for line in questions(tmp_path)[2:])


def test_a_newer_binary_is_asked_about_every_gate_in_use(tmp_path):
    build = asked(tmp_path, "v1.99.0").settled([], {"SidecarContainers": True, "ShownGate": True})
    assert build.is_complete and "SidecarContainers" not in build.gates
    assert {name: gate.needs for name, gate in build.gates.items() if gate.needs} == {
        "ShownGate": ("One", "Two")
    }


@pytest.mark.parametrize("flags", [["--crashing"], [f"--flag-{number}" for number in range(13)]])
def test_what_a_binary_leaves_open_is_not_called_unknown(tmp_path, flags):
    assert not asked(tmp_path).settled(flags, {}).is_complete


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo containerd 2.1.0", "it is not the kubelet"),
        ("echo Kubernetes v1.34.0; echo '      --etcd-servers strings   x'", "another program's flags"),
        ("echo Kubernetes v1.20.2", "too old"),
        ("echo broken >&2; exit 3", "ended with code 3: broken"),
    ],
)
def test_a_binary_that_is_no_kubelet(tmp_path, script, why):
    with pytest.raises(ConfigError, match=why) as raised:
        named(put_binary(tmp_path, f"#!/bin/sh\n{script}"))
    assert raised.value.code == "unusable-binary"


@pytest.mark.parametrize(("release", "binary"), [("auto", None), ("auto", BINARY), ("/none/kubelet", None)])
def test_a_missing_binary(tmp_path, release, binary):
    with pytest.raises(ConfigError) as raised:
        kubelet_build(release, Files(tmp_path), binary)
    assert raised.value.code == "no-binary"


def test_this_machines_kubelet_is_asked_but_a_start_script_is_not(tmp_path):
    script = vendors(tmp_path, path="/opt/kubelet-start.sh")
    assert installed_kubelet(Files(), str(script)) == (None, None, None)
    assert questions(tmp_path) == []
    build, source, _ = installed_kubelet(Files(), str(vendors(tmp_path, path="/opt/kubelet-v1.34")))
    assert (build.version, source) == ("1.34.1", "binary")


def test_a_binary_that_fails_is_a_doubt(tmp_path):
    build, _, doubt = installed_kubelet(Files(), str(put_binary(tmp_path, "#!/bin/sh\nexit 1")))
    assert (build, doubt.code) == (None, "unusable-binary")


def test_under_a_root_only_the_package_is_read(tmp_path):
    status = "Package: kubelet\nStatus: hold ok installed\nVersion: 1.31.2-1.1\n"
    plant(tmp_path, {"/var/lib/dpkg/status": status})
    vendors(tmp_path)
    vendors(tmp_path, path="/opt/bin/kubelet")
    build, source, _ = installed_kubelet(Files(tmp_path), BINARY)
    assert (build.version, source) == ("1.31.2", "package")
    assert installed_kubelet(Files(tmp_path), "/opt/bin/kubelet") == (None, None, None)
    assert questions(tmp_path) == []
