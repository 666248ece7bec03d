"""The kubelet's flags: as a layer over its files, and as what may stop it."""

# ruff: noqa: E501 - the tables have one case to a line

import json
import os
import subprocess

import pytest
from trees import HEAD, KUBELET_FOLDER, KUBELET_MAIN, plant

from confmerge import ConfigError
from confmerge.systems import KUBELET

from support import command

UNIT, FLAGS = "/etc/systemd/system/kubelet.service", "/etc/default/kubelet"
START = f"/usr/bin/kubelet --config={KUBELET_MAIN} --kubeconfig=/etc/kubeconfig"
# The first words with which the real kubelet refuses each command line, or None if it takes the line.
COMMAND_LINES = {
    "--network-plugin=cni": "unknown flag",
    "--max-pod=3": "unknown flag",
    "-max-pods=3": "unknown shorthand flag",
    "---v=2": "bad flag syntax",
    "--max-pods": "flag needs an argument",
    "--max-pods=": "invalid argument",
    "--max-pods=lots": "invalid argument",
    "--max-pods=3000000000": "invalid argument",
    "--max-pods=08": "invalid argument",
    "--max_pods 0x10": None,
    "--max-pods=1_0": None,
    "-v2": None,
    "-v 2": None,
    "--v=+2": "invalid argument",
    "--vmodule=a=1,": None,
    "--vmodule=a": "invalid argument",
    "--fail-swap-on=F": None,
    "--fail-swap-on=no": "invalid argument",
    "--fail-swap-on false": "unknown command",
    "--v=2 - --v=3": "unknown command",
    "-- --v=3": "unknown command",
    "--sync-frequency=60": "invalid argument",
    "--address=010.1.1.1": None,
    "--address=localhost": "invalid argument",
    "--cluster-dns=10.0.0.10,10.0.0.11": None,
    "--node-labels=a=b,": None,
    "--node-labels=gpu": None,
    "--kube-reserved=cpu": "invalid argument",
    "--topology-manager-policy-options=": None,
    "--eviction-hard=memory.available=1Gi": "invalid argument",
    "--eviction-hard=": None,
    "--feature-gates=AllAlpha=off": "invalid argument",
    "--cpu-manager-policy-options=": "invalid argument",
    "--register-with-taints=a=:NoSchedule,b:NoExecute,c-": None,
    "--register-with-taints=a=b": "invalid argument",
    "--register-with-taints=a=b:noschedule": "invalid argument",
    "--register-with-taints=a=b:NoSchedule,": "invalid argument",
    "--register-with-taints=a=b:NoSchedule,a=c:NoSchedule": "invalid argument",
    "--reserved-memory=0:memory=1Gi;1:memory=1Gi,hugepages-2Mi=2Mi": None,
    "--reserved-memory=0:memory=1GB": "invalid argument",
    "--reserved-memory=memory=1Gi": "invalid argument",
    "--manifest-url-header=a": "invalid argument",
}


def node(tmp_path, flags="", main="", start=f"{START} $ARGS", more=None):
    unit = f"[Service]\nEnvironmentFile={FLAGS}\nExecStart={start}\n"
    plant(
        tmp_path,
        {UNIT: unit, FLAGS: f'# Our own\nARGS="{flags}"\n', KUBELET_MAIN: HEAD + main, **(more or {})},
    )
    return tmp_path


def bad_flags(root, **options):
    return [found for found in KUBELET.check(root=root, **options) if found.code == "bad-flag"]


@pytest.mark.parametrize(("flags", "refusal"), COMMAND_LINES.items())
def test_a_command_line_that_the_kubelet_refuses_is_an_error_at_its_line(tmp_path, flags, refusal):
    found = [(each.severity, each.origin.short) for each in bad_flags(node(tmp_path, flags), kubelet="1.34")]
    assert found == ([("error", f"{FLAGS}:2")] if refusal else [])


def test_a_flag_beats_the_files_and_explain_names_its_line(tmp_path):
    root = node(tmp_path, "--max-pods=20 \\\n  --v=2 \\\n  --max-pods 17", "maxPods: 58\n")
    explanation = KUBELET.load(root=root).explain("maxPods")
    assert [(entry.value, entry.outcome, str(entry.origin)) for entry in explanation] == [
        (58, "overridden", f"{KUBELET_MAIN}:3:1"),
        (20, "overridden", f"{FLAGS}:2:7"),
        (17, "effective", f"{FLAGS}:4:3"),
    ]
    assert str(explanation).endswith("maxPods = 17\n      written as --max-pods")


@pytest.mark.parametrize(
    ("flags", "main", "key", "value"),
    [
        ("--kube-reserved=cpu=1 --kube-reserved pid=9", "kubeReserved: {memory: 1Gi}", "kubeReserved", {"cpu": "1", "pid": "9"}),
        ("--feature-gates=A=false,B=1", "featureGates: {A: true, C: true}", "featureGates", {"A": False, "B": True, "C": True}),
        ("--cluster-dns=a,b --cluster-dns=c", "clusterDNS: [z]", "clusterDNS", ["a", "b", "c"]),
        ("--eviction-hard=", "evictionHard: {nodefs.available: 5%}", "evictionHard", {}),
        ("--register-with-taints=a:NoExecute --register-with-taints=b=c:NoSchedule", "", "registerWithTaints", [{"key": "b", "value": "c", "effect": "NoSchedule"}]),
        ("--anonymous-auth", "authentication: {webhook: {enabled: false}}", "authentication", {"anonymous": {"enabled": True}, "webhook": {"enabled": False}}),
        ("--cluster-domain --max-pods=3", "", "clusterDomain", "--max-pods=3"),
        ("--max-pods=010", "", "maxPods", 8),
        ("--max-pods=lots", "maxPods: 5", "maxPods", 5),
    ],
)  # fmt: skip
def test_flags_combine_as_in_the_kubelet(tmp_path, flags, main, key, value):
    assert KUBELET.load(root=node(tmp_path, flags, main)).value(key) == value


@pytest.mark.parametrize(
    ("start", "is_judged"),
    [
        (f"/usr/bin/env A=b nice -n 5 {START} --max-pods=7 --bogus", True),
        (f"/bin/sh -c 'exec {START} --max-pods=7 --bogus'", True),
        (f"/opt/start --root-dir /var/lib/kubelet --config {KUBELET_MAIN} --max-pods=7 --bogus x y", False),
    ],
)
def test_the_flags_of_a_wrapper_script_count_but_are_not_judged(tmp_path, start, is_judged):
    root = node(tmp_path, start=start)
    assert KUBELET.load(root=root)["maxPods"] == 7
    assert len(bad_flags(root)) == is_judged


def test_a_main_file_that_no_flag_names_sets_nothing(tmp_path):
    config = KUBELET.load(root=node(tmp_path, main="port: 1", start="/usr/bin/kubelet --max-pods=7"))
    assert (config.to_dict(), list(config.skipped)) == ({"maxPods": 7}, [KUBELET_MAIN])


def test_the_kubelet_args_of_k3s_are_a_layer_and_are_judged(tmp_path):
    folder, options = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d", "/etc/rancher/k3s/config.yaml"
    files = {options: "kubelet-arg:\n- max-pods=200\n- network-plugin=cni\n"}
    plant(tmp_path, files | {f"{folder}/00-k3s-defaults.conf": f"{HEAD}maxPods: 110"})
    assert KUBELET.load(root=tmp_path).origin("maxPods").short == f"{options}:2"
    assert [found.origin.short for found in bad_flags(tmp_path)] == [f"{options}:3"]


def test_a_credential_in_a_flag_is_hidden(tmp_path):
    root = node(tmp_path, "--manifest-url-header=Authorization:hunter2hunter2 --max-pods=3 --bogus")
    config = KUBELET.load(root=root)
    shown = [config.explain("staticPodURLHeader"), config.explain("maxPods"), config.redacted().to_json()]
    assert "hunter2" not in "".join(map(str, [*shown, *KUBELET.check(root=root)]))
    assert config.value("staticPodURLHeader.Authorization") == ["hunter2hunter2"]


def test_a_setting_can_move_from_a_flag_into_a_file(tmp_path):
    root = node(tmp_path, "--max-pods=17 --sync-frequency=60s")
    assert KUBELET.set("maxPods", 17, root=root).changed
    assert KUBELET.set("syncFrequency", "1m", root=root).changed
    assert (root / KUBELET_MAIN[1:]).read_text() == f"{HEAD}maxPods: 17\nsyncFrequency: 1m\n"
    with pytest.raises(ConfigError, match="the unit gives it another value"):
        KUBELET.set("maxPods", 18, root=root)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.26", []),
        ("v1.27.3-eks-1", [("error", "it has no flag --container-runtime, which 1.27 removed")]),
        (None, [("note", "it has no flag --container-runtime, which 1.27 removed (kubelet 1.27 and later)")]),
    ],
)
def test_a_removed_flag_is_weighed_by_the_version(tmp_path, version, expected):
    root = node(tmp_path, "--container-runtime=remote --container-runtime-endpoint=unix:///a.sock")
    found = bad_flags(root, kubelet=version)
    assert [(each.severity, each.message.partition(": ")[2]) for each in found] == expected


def test_flags_that_no_one_version_has_together_are_an_error(tmp_path):
    root = node(
        tmp_path, "--container-runtime=remote --fail-cgroupv1 --container-runtime-endpoint=unix:///a.sock"
    )
    assert {found.severity for found in bad_flags(root)} == {"error"}


def test_the_version_is_that_of_the_package(tmp_path):
    status = "Package: kubelet\nStatus: install ok installed\nVersion: 1.30.2-1.1\n"
    root = node(
        tmp_path, "--container-runtime=remote", more={"/var/lib/dpkg/status": status, "/usr/bin/kubelet": ""}
    )
    (root / "usr/bin/kubelet").chmod(0o755)
    assert [found.severity for found in bad_flags(root)] == ["error"]


def test_an_unknown_flag_is_only_a_warning_on_a_version_newer_than_the_facts(tmp_path):
    found = bad_flags(node(tmp_path, "--novelty --container-runtime=remote"), kubelet="1.99")
    assert [each.severity for each in found] == ["warning", "error"]


def test_check_reports_what_an_upgrade_would_break(tmp_path):
    more = {f"{KUBELET_FOLDER}/a.yaml": HEAD}  # this earns a warning on any version
    root = node(tmp_path, "--pod-infra-container-image=pause", more=more)
    check = ["check", "--system", "kubelet", "--root", root, "--kubelet", "1.33", "--format", "json"]
    assert json.loads(command(*check, "--upgrade-to", "kubelet=1.34").stdout) == []
    result = command(*check, "--upgrade-to", "1.35")
    assert (result.returncode, [found["code"] for found in json.loads(result.stdout)]) == (1, ["bad-flag"])
    assert "not of containerd" in command(*check, "--upgrade-to", "containerd=2.1").stderr


@pytest.mark.skipif("REAL_KUBELET" not in os.environ, reason="run by .ci/real/systems")
@pytest.mark.parametrize(("flags", "refusal"), COMMAND_LINES.items())
def test_the_real_kubelet_refuses_those_command_lines(flags, refusal):
    line = [os.environ["REAL_KUBELET"], "--config=/dev/null/none", *flags.split()]  # so that it never starts
    log = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False).stderr
    assert (refusal or "failed to load kubelet config file") in log
