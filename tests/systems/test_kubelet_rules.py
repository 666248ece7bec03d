"""What the findings about the kubelet's start say, and where they point. The verdicts are held to real
kubelets in test_kubelet_starts.py."""
# ruff: noqa: E501 - the table has one case to a line

import json
from random import Random

import pytest
from trees import HEAD, plant, refusal

from confmerge._formats.quantities import is_int64_quantity, parse_quantity
from confmerge.systems import KUBELET
from confmerge.systems._kubelet.builds import any_version, named_build, recorded_builds
from confmerge.systems._kubelet.set_refusals import refuse_value

UNIT = "/etc/systemd/system/kubelet.service"
CLUSTER = "--kubeconfig=/k"


def findings(root, main="", drop_in=None, flags=CLUSTER, version="1.34", program="/bin/kubelet"):
    files = {"/main.yaml": HEAD + main}
    if drop_in is not None:
        files["/d/a.conf"] = HEAD + drop_in
        flags += " --config-dir=/d"
    files[UNIT] = f"[Service]\nExecStart={program} --config=/main.yaml {flags}\n"
    return KUBELET.check(root=plant(root, files), kubelet=version)


def summary(found):
    places = (found.origin, *(related.origin for related in found.related))
    return " ".join(
        [found.severity, found.code, *(f"{at.file.rpartition('/')[2]}:{at.line}" for at in places)]
    )


# The arguments of `findings`; the one finding's severity, code and lines; and a part of its message or help.
CASES = {
    "quoted number": ({"main": 'maxPods: "9"'}, "error wrong-type main.yaml:3", "remove the quotes"),
    "bare no": ({"drop_in": "clusterDomain: no"}, "error wrong-type a.conf:3", "it is a boolean"),
    "no unit": ({"main": "syncFrequency: 30"}, "error wrong-type main.yaml:3", "add a unit"),
    "no list": ({"main": "clusterDNS: 10.0.0.1"}, "error wrong-type main.yaml:3", "brackets"),
    "a wrong type breaks no relation": ({"main": 'imageGCHighThresholdPercent: 70\nimageGCLowThresholdPercent: "60"'}, "error wrong-type main.yaml:4", ""),
    "a null brings a default back": ({"main": "imageGCHighThresholdPercent: 70\nimageGCLowThresholdPercent: 60", "drop_in": "imageGCLowThresholdPercent: null"}, "error settings-conflict a.conf:3 main.yaml:3", ""),
    "misspelt": ({"main": "maxPod: 9"}, "warning unknown-key main.yaml:3", "did you mean maxPods?"),
    "lower case": ({"main": "maxpods: 9"}, "warning unknown-key main.yaml:3", "did you mean maxPods?"),
    "misspelt inside": ({"drop_in": "logging: {formt: json}"}, "warning unknown-key a.conf:3", "did you mean format?"),
    "too high": ({"main": "swapBehavior: NoSwap"}, "warning unknown-key main.yaml:3", "under memorySwap"),
    "too low": ({"main": "logging:\n  maxPods: 9"}, "warning unknown-key main.yaml:4", "at the top level"),
    "dotted": ({"main": "authorization.mode: Webhook"}, "warning unknown-key main.yaml:3", "a level for each dot"),
    "a flag's name": ({"main": "pod-max-pids: 9"}, "warning unknown-key main.yaml:3", "did you mean podPidsLimit?"),
    "only a flag": ({"main": "nodeLabels: {a: b}"}, "warning unknown-key main.yaml:3", "only the flag --node-labels"),
    "a later key": ({"main": "podLogsDir: /l", "version": "1.29"}, "warning unknown-key main.yaml:3", "1.30 and later"),
    "removed gate": ({"main": "featureGates:\n  CSIMigration: true"}, "error bad-feature-gate main.yaml:4", "1.27 removed"),
    "misspelt gate": ({"main": "featureGates: {MemoryQos: true}", "version": None}, "error bad-feature-gate main.yaml:3", "did you mean MemoryQoS?"),
    "a vendor's gate": ({"main": "featureGates: {OurOwn: true}", "version": None}, "note bad-feature-gate main.yaml:3", "--kubelet auto"),
    "a newer gate": ({"main": "featureGates: {OurOwn: true}", "version": "1.99"}, "warning bad-feature-gate main.yaml:3", ""),
    "removed before a newer version": ({"main": "featureGates: {CSIMigration: true}", "version": "1.99"}, "error bad-feature-gate main.yaml:3", ""),
    "a gate's need": ({"main": "featureGates: {GracefulNodeShutdown: false, WindowsGracefulNodeShutdown: false}", "version": "1.35"}, "error bad-feature-gate main.yaml:3", "GracefulNodeShutdownBasedOnPodPriority is on"),
    "choice": ({"drop_in": "cpuManagerPolicy: Static"}, "error bad-value a.conf:3", "did you mean static?"),
    "signal": ({"drop_in": "evictionHard:\n  memory.availble: 1Gi"}, "error bad-value a.conf:4", "did you mean memory.available?"),
    "a flag's entry": ({"flags": f"{CLUSTER} --kube-reserved=memory=1GB"}, "error bad-value kubelet.service:2", "memory in --kube-reserved takes"),
    "the later line": ({"main": "imageGCLowThresholdPercent: 75", "drop_in": "imageGCHighThresholdPercent: 70"}, "error settings-conflict a.conf:3 main.yaml:3", ""),
    "a flag is latest": ({"main": "serverTLSBootstrap: true", "flags": f"{CLUSTER} --feature-gates=RotateKubeletServerCertificate=false"}, "error settings-conflict kubelet.service:2 main.yaml:3", ""),
    "a script may mend it": ({"main": "cpuManagerPolicy: static", "program": "/start.sh"}, "warning settings-conflict main.yaml:3", "unless the script"),
    "the sum": ({"main": "memoryManagerPolicy: Static\nreservedMemory: [{limits: {memory: 1Gi}}]"}, "error settings-conflict main.yaml:4 main.yaml:3", "reserve 100Mi in all"),
    "no pod": ({"flags": f"{CLUSTER} --max-pods=0"}, "error bad-value kubelet.service:2", "will run no pod"),
    "no name": ({"flags": f"{CLUSTER} --hostname-override=a_b"}, "error bad-value kubelet.service:2", "will run no pod"),
    "only ignored": ({"main": "clusterDNS: [kube-dns]"}, "warning unusable-value main.yaml:3", "ignores"),
    "no cluster": ({"main": "staticPodPath: /p", "flags": ""}, "error no-kubeconfig main.yaml:None", ""),
    "a part of a node": ({"flags": ""}, "note no-kubeconfig main.yaml:None", ""),
    "alpha drop-ins": ({"drop_in": "", "version": "1.29"}, "error settings-conflict kubelet.service:2", "KUBELET_CONFIG_DROPIN_DIR_ALPHA"),
    "an unread line": ({"drop_in": "resolvConf: /r", "version": "1.31"}, "warning unusable-value a.conf:3", "main file"),
    "no endpoint": ({"version": "1.26"}, "error settings-conflict kubelet.service:2", "--container-runtime-endpoint"),
    "only some versions": ({"main": "runOnce: false\nmemorySwap: {swapBehavior: NoSwap}\nfeatureGates: {NodeSwap: true}", "version": None}, "note bad-value main.yaml:4", "(kubelet 1.24 to 1.29)"),
}  # fmt: skip


@pytest.mark.parametrize(("arguments", "expected", "text"), CASES.values(), ids=CASES)
def test_a_finding(tmp_path, arguments, expected, text):
    (found,) = findings(tmp_path, **arguments)
    assert summary(found) == expected
    assert text in f"{found.message}; {found.help}"


@pytest.mark.parametrize(
    "arguments",
    [
        {"flags": f"{CLUSTER} --hostname-override=%H --node-labels=example.test/machine=%m"},
        {"flags": f"{CLUSTER} --node-labels=node-role.kubernetes.io/worker=,node.openshift.io/os_id=rhcos"},
        {"main": "metadata: {creationTimestamp: null}"},
        {"main": "aKeyOfTomorrow: 1\nhairpinMode: of-tomorrow", "version": "1.99"},
    ],
)
def test_what_cannot_be_known_to_be_wrong_is_not_reported(tmp_path, arguments):
    assert findings(tmp_path, **arguments) == []


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", range(40))
def test_no_value_of_any_key_ends_the_check(tmp_path, seed):
    random = Random(seed)
    scalars = [
        None,
        True,
        0,
        -1,
        2**40,
        0.5,
        "",
        "0",
        "1e999",
        "-1s",
        "5%",
        "static",
        "Static",
        "\0",
        "é",
        "//[",
    ]

    def value(key_type):
        if random.random() < 0.1 or not key_type.members:
            return random.choice([*scalars, [], {}, [None], {"cpu": None}])
        if key_type.name == "list":
            return [value(key_type.members[0]) for _ in range(2)]
        if key_type.name == "map":
            return {name: value(key_type.members["*"]) for name in ("memory", "cpu", "memory.available")}
        return {name: value(member) for name, member in key_type.members.items() if random.random() < 0.7}

    def text():
        keys = any_version().keys.members.items()
        lines = ((name, value(key_type)) for name, key_type in keys if name not in ("kind", "apiVersion"))
        return "".join(f"{name}: {json.dumps(item)}\n" for name, item in lines if random.random() < 0.6)

    codes = {found.code for found in findings(tmp_path, text(), text(), version=None)}
    assert {"wrong-type", "bad-value"} <= codes


@pytest.mark.parametrize(
    ("text", "amount", "is_int64"),
    [
        ("1Ki", 1024, True),
        ("1.5Ki", 1536, False),
        ("0.5M", 500_000, True),
        ("2000m", 2, False),
        ("1e3", 1000, True),
    ],
)
def test_quantities(text, amount, is_int64):
    assert (parse_quantity(text), is_int64_quantity(text)) == (amount, is_int64)


@pytest.mark.parametrize(
    ("version", "key", "value", "code"),
    [
        (None, "maxPod", 1, "no-such-key"),
        ("1.29", "podLogsDir", "/l", "no-such-key"),
        (None, "podLogsDir", "/l", None),
        (None, "maxPods", "1", "wrong-type"),
        (None, "maxPods", 0, "not-in-effect"),
        (None, "logging", {"flushFrequency": "0s"}, "not-in-effect"),
        (None, "healthzPort", 0, None),
        (None, "podsPerCore", 0, None),
        (None, "evictionHard", {"memory.available": None}, None),
    ],
)
def test_what_only_set_refuses(version, key, value, code):
    arguments = ([named_build(version)] if version else recorded_builds(), (key,), value, lambda key: False)
    assert (refusal(refuse_value, *arguments).code if code else refuse_value(*arguments)) == code
