"""`set` and `unset` for the kubelet, CRI-O and NetworkManager. test_real_programs.py asks the programs."""

import json

import pytest
from commands import run
from trees import HEAD, KUBELET_FOLDER, KUBELET_MAIN, NM_FOLDERS, NM_MAIN, plant, refusal

from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER

UNIT, KUBEADM = "/etc/systemd/system/kubelet.service", "/var/lib/kubelet/kubeadm-flags.env"
KUBELET_LOCAL = f"{KUBELET_FOLDER}/90-local.conf"
CRIO_MAIN, CRIO_FOLDER = "/etc/crio/crio.conf", "/etc/crio/crio.conf.d"
NM_LIB, _, NM_ETC = NM_FOLDERS


def text_of(root, path):
    return (root / path.lstrip("/")).read_text()


def kubelet(root, main="", flags="", has_folder=False, **more):
    flags += f" --config-dir={KUBELET_FOLDER}" if has_folder else ""
    unit = f"[Service]\nExecStart=/usr/bin/kubelet --config={KUBELET_MAIN} {flags}\n"
    return plant(root, {KUBELET_MAIN: HEAD + main, UNIT: unit, f"{KUBELET_FOLDER}/x": "", **more})


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("key", "text", "full", "value"),
    [
        ("maxPods", "200", "maxPods", 200),
        ("failSwapOn", "false", "failSwapOn", False),
        ("clusterDomain", "no", "clusterDomain", "no"),
        ("clusterDNS", '["10.0.0.1"]', "clusterDNS", ["10.0.0.1"]),
        ("memoryThrottlingFactor", "0.5", "memoryThrottlingFactor", 0.5),
        ("memoryThrottlingFactor", "1", "memoryThrottlingFactor", 1),
        ("syncFrequency", "90s", "syncFrequency", "90s"),
        ("kubeReserved.cpu", "1", "kubeReserved.cpu", "1"),
        ("featureGates.MemoryQoS", "true", "featureGates.MemoryQoS", True),
        ("anonymous.enabled", "false", "authentication.anonymous.enabled", False),
        ("evictionMinimumReclaim.nodefs.available", "5%", 'evictionMinimumReclaim."nodefs.available"', "5%"),
    ],
)
def test_a_new_key_of_the_kubelet_takes_its_type(tmp_path, key, text, full, value):
    assert KUBELET.set(key, text, root=kubelet(tmp_path)).files == [KUBELET_MAIN]
    found = KUBELET.load(root=tmp_path).value(full)
    assert found == value
    assert isinstance(found, (bool, str)) == isinstance(value, (bool, str))
    assert not KUBELET.set(key, text, root=tmp_path).changed


@pytest.mark.sample(9)
@pytest.mark.parametrize(
    ("key", "value", "part"),
    [
        ("maxPods", "many", "takes a whole number"),
        ("maxPods", True, "takes a whole number"),
        ("maxPods", 2**31, "to 2147483647"),
        ("maxPods", -1, "0 or more"),
        ("maxPods", 0, "to mean its default"),
        ("port", 70000, "to 65535"),
        ("syncFrequency", "90", "takes a duration"),
        ("containerLogMonitorInterval", "1s", "3s or more"),
        ("clusterDNS", [1], "clusterDNS[0] takes a string"),
        ("clusterDNS", {}, "takes a list"),
        ("kubeReserved", {"cpu": 1}, "kubeReserved.cpu takes a string"),
        ("kubeReserved.memory", "1GB", "takes a quantity"),
        ("maxPods", None, "cannot be null"),
        ("logging", {"format": None}, "logging.format cannot be null"),
        ("shutdownGracePeriod", "500ms", "takes 0s, or a duration of 1s or more"),
        ("kubeReserved.foo", "1", "it takes cpu, memory"),
        ("qosReserved.memory", "1Gi", "a whole percentage"),
        ("evictionHard", {"memory.free": "1Gi"}, "cannot have 'memory.free'"),
        ("evictionHard", {"memory.available": "0Mi"}, "above zero"),
        ("evictionHard", {"memory.available": "101%"}, "a percentage up to 100%"),
        ("evictionMinimumReclaim.nodefs.available", "0%", "above zero"),
        ("evictionSoftGracePeriod.nodefs.available", "-1s", "takes a duration"),
        ("maxpods", "1", "did you mean maxPods?"),
        ("authentication", {"anonymos": {}}, "did you mean authentication.anonymous"),
        ("enabled", "true", "2 keys match"),
        ("kind", "Pod", "refuses a file without kind"),
        ("evictionHard.memory.available", "1Gi", "discard the default eviction thresholds"),
    ],
)
def test_what_the_kubelet_would_not_take(tmp_path, key, value, part):
    assert part in str(refusal(KUBELET.set, key, value, root=kubelet(tmp_path)))
    assert text_of(tmp_path, KUBELET_MAIN) == HEAD


def test_a_driver_that_the_kubelet_takes_for_cgroupfs_earns_a_warning(tmp_path):
    (warning,) = KUBELET.plan_set("cgroupDriver", "sytemd", root=kubelet(tmp_path)).warnings
    assert "cgroupfs" in warning.message


# The main file, a key, a value, and whether the kubelet starts with them. Its loader tells.
KUBELET_PAIRS = [
    ("", "imageGCHighThresholdPercent", 80, False),
    ("", "imageGCHighThresholdPercent", 81, True),
    ("", "imageMaximumGCAge", "2m", False),
    ("", "imageMaximumGCAge", "3m", True),
    ("", "shutdownGracePeriodCriticalPods", "10s", False),
    ("shutdownGracePeriod: 10s\n", "shutdownGracePeriodCriticalPods", "10s", True),
    ("", "systemCgroups", "/a", False),
    ("", "cgroupsPerQOS", False, False),
    ("enforceNodeAllocatable: [none]\n", "cgroupsPerQOS", False, True),
    ("enforceNodeAllocatable: []\n", "cgroupsPerQOS", False, False),
    ("", "enforceNodeAllocatable", ["system-reserved"], False),
    ("", "enforceNodeAllocatable", ["kube-reserved-compressible"], False),
    ("kubeReservedCgroup: /a\n", "enforceNodeAllocatable", ["kube-reserved"], True),
    ("kubeReservedCgroup: /a\n", "reservedSystemCPUs", "0", False),
    ("", "enforceNodeAllocatable", ["none", "pods"], False),
    ("", "enforceNodeAllocatable", ["pods", "pods"], False),
    (
        "kubeReservedCgroup: /a\n",
        "enforceNodeAllocatable",
        ["kube-reserved", "kube-reserved-compressible"],
        False,
    ),
    ("shutdownGracePeriod: 9s\n", "shutdownGracePeriodByPodPriority", [{"priority": 1}], False),
    ("", "reservedMemory", [{"limits": {"memory": "1Gi"}}] * 2, False),
    ("", "registerWithTaints", [{"value": "a"}], False),
    ("", "registerWithTaints", [{"key": "a.test/b", "value": "c-1"}], True),
]
# The same, for what the kubelet judges only after it has loaded its files.
LATE_PAIRS = [
    ("", "evictionSoft", {"memory.available": "1Gi"}, False),
    ("", "cpuManagerPolicy", "static", False),
    ("kubeReserved: {cpu: 0m}\n", "cpuManagerPolicy", "static", False),
    ("systemReserved: {cpu: 100m}\n", "cpuManagerPolicy", "static", True),
    ("", "cpuManagerPolicyOptions.full-pcpus-only", "true", False),
    ("", "memoryManagerPolicy", "Static", False),
    ("reservedMemory: [{limits: {memory: 100Mi}}]\n", "memoryManagerPolicy", "Static", True),
    ("logging: {vmodule: [{filePattern: a}]}\n", "logging.format", "json", False),
]
# A key, a value that the kubelet's loader takes, and a value that it refuses.
KUBELET_FORMS = [
    ("reservedSystemCPUs", "0-1,3", "3-1"),
    ("podLogsDir", "/a/.b", "/a/../b"),
    ("shutdownGracePeriod", "1s", "999ms"),
    ("userNamespaces", {"idsPerPod": 131072}, {"idsPerPod": 65537}),
    ("registerWithTaints", [{"key": "a"}], [{"key": "a b"}]),
    ("reservedMemory", [{"limits": {"hugepages-2Mi": "2Mi"}}], [{"limits": {"cpu": "1"}}]),
]


@pytest.mark.sample(2)
@pytest.mark.parametrize(("key", "good", "bad"), KUBELET_FORMS)
def test_the_form_of_a_kubelets_value(tmp_path, key, good, bad):
    assert key in refusal(KUBELET.set, key, bad, root=kubelet(tmp_path), kubelet="1.34").message
    assert KUBELET.plan_set(key, good, root=tmp_path).changed


@pytest.mark.sample(4)
@pytest.mark.parametrize(("main", "key", "value", "starts"), KUBELET_PAIRS + LATE_PAIRS)
def test_two_keys_of_the_kubelet_must_agree(tmp_path, main, key, value, starts):
    kubelet(tmp_path, main, has_folder=True)
    if starts:
        assert KUBELET.plan_set(key, value, root=tmp_path, kubelet="1.34").changed
    else:
        assert "will not start" in refusal(KUBELET.set, key, value, root=tmp_path, kubelet="1.34").message


def test_the_kubelets_rules_see_its_flags(tmp_path):
    kubelet(tmp_path, "", "--image-gc-high-threshold 70 --image-gc-low-threshold=60 --reserved-cpus=0")
    assert KUBELET.plan_set("cpuManagerPolicy", "static", root=tmp_path).changed
    assert "cannot go with" in refusal(KUBELET.set, "kubeReservedCgroup", "/a", root=tmp_path).message
    kubelet(tmp_path, "imageGCLowThresholdPercent: 60\n", "--image-gc-high-threshold=70")
    assert "less than" in refusal(KUBELET.set, "imageGCLowThresholdPercent", 75, root=tmp_path).message


def test_a_state_file_of_another_policy_stops_the_kubelet(tmp_path):
    state = {"/data/cpu_manager_state": '{"policyName": "none"}'}
    kubelet(tmp_path, "", "--kube-reserved=cpu=1 --root-dir=/data", **state)
    error = refusal(KUBELET.set, "cpuManagerPolicy", "static", root=tmp_path)
    assert "/data/cpu_manager_state" in error.message
    assert "drain the node" in error.help
    (tmp_path / "data/cpu_manager_state").unlink()
    assert KUBELET.set("cpuManagerPolicy", "static", root=tmp_path).changed


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("flags", "key", "same", "other"),
    [
        ("--v=2", "logging.verbosity", 2, 4),
        ("-v 2", "logging.verbosity", 2, 4),
        ("-v2", "logging.verbosity", 2, 4),
        ("--pod-max-pids=5", "podPidsLimit", 5, 6),
        ("--pod_manifest_path /a", "staticPodPath", "/a", "/b"),
        ("--client-ca-file=/a", "clientCAFile", "/a", "/b"),
        ("--rotate-server-certificates", "serverTLSBootstrap", True, False),
        ("--authentication-token-webhook=0", "authentication.webhook.enabled", False, True),
        ("--kube-reserved=cpu=1", "kubeReserved", {"cpu": "1"}, {}),
    ],
)
def test_a_flag_need_not_be_named_like_its_key(tmp_path, flags, key, same, other):
    kubelet(tmp_path, "", flags)
    assert "the unit gives it another value" in refusal(KUBELET.set, key, other, root=tmp_path).message
    assert KUBELET.plan_set(key, same, root=tmp_path).changed


def test_the_last_threshold_takes_its_table_along(tmp_path):
    kubelet(tmp_path, "evictionHard:\n  memory.available: 1Gi\nmaxPods: 9\n")
    KUBELET.set("memory.available", "2Gi", root=tmp_path)
    assert "  memory.available: 2Gi\n" in text_of(tmp_path, KUBELET_MAIN)
    plan = KUBELET.plan_unset("evictionHard.memory.available", root=tmp_path)
    assert ["own default applies" in note.message for note in plan.warnings] == [True]
    plan.apply()
    assert text_of(tmp_path, KUBELET_MAIN) == f"{HEAD}maxPods: 9\n"


@pytest.mark.parametrize("has_folder", [False, True])
def test_an_empty_table_of_thresholds_discards_the_defaults(tmp_path, has_folder):
    kubelet(tmp_path, "evictionHard: {}\n", has_folder=has_folder)
    assert "defaults-discarded" in [found.code for found in KUBELET.check(root=tmp_path)]


def test_unset_says_that_the_default_applies(tmp_path):
    kubelet(tmp_path, "maxPods: 9\nkubeReserved: {cpu: 1m}\n")
    (note,) = KUBELET.plan_unset("maxPods", root=tmp_path).warnings
    assert note.message == "no file sets maxPods, so kubelet's own default applies"
    assert not KUBELET.plan_unset("kubeReserved.cpu", root=tmp_path).warnings


@pytest.mark.parametrize("name", ["k3s", "rke2"])
def test_the_kubelet_of_k3s_and_rke2_has_only_drop_ins(tmp_path, name):
    folder = f"/var/lib/rancher/{name}/agent/etc/kubelet.conf.d"
    plant(tmp_path, {f"{folder}/00-{name}-defaults.conf": f"{HEAD}maxPods: 20\n"})
    assert KUBELET.set("maxPods", "200", root=tmp_path).files == [f"{folder}/90-local.conf"]
    assert KUBELET.load(root=tmp_path)["maxPods"] == 200

    config = f"/etc/rancher/{name}/config.yaml"
    plant(tmp_path, {config: "kubelet-arg: [max-pods=250]\n", f"{config}.d/a.yaml": "kubelet-arg+: v=2\n"})
    assert refusal(KUBELET.set, "maxPods", "9", root=tmp_path).file == config
    assert refusal(KUBELET.set, "logging.verbosity", "9", root=tmp_path).file == f"{config}.d/a.yaml"
    unit = f"/etc/systemd/system/{name}-agent.service"
    plant(tmp_path, {unit: f"[Service]\nExecStart=/bin/{name} agent --kubelet-arg port=1\n"})
    assert refusal(KUBELET.set, "port", "9", root=tmp_path).file == unit


@pytest.mark.parametrize(
    ("files", "part"),
    [
        ({UNIT: "[Service]\nExecStart=/opt/bin/kubelet --max-pods=3\n"}, "only its flags"),
        ({UNIT: "[Service]\nExecStart=/opt/bin/kubelet\n", KUBELET_MAIN: HEAD}, "unit has no --config"),
        ({"/var/snap/microk8s/current/args/kubelet": ""}, "MicroK8s"),
        ({"/etc/os-release": "ID=talos\n"}, "machine config"),
        ({"/var/lib/rancher/k3s/agent/x": ""}, "only from 1.32"),
    ],
)
def test_a_kubelet_without_a_config_file(tmp_path, files, part):
    assert part in refusal(KUBELET.set, "port", "200", root=plant(tmp_path, files)).message


def test_a_cgroup_driver_that_stops_pods_on_the_likely_release(tmp_path):
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    runc = f'[{cri}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\nruntime_engine = ""\n'
    config = f"version = 2\n{runc}options.SystemdCgroup = true\n"
    kubelet(tmp_path, "cgroupDriver: systemd\n", **{"/etc/containerd/config.toml": config})
    assert refusal(KUBELET.set, "cgroupDriver", "cgroupfs", root=tmp_path).code == "cgroup-driver-mismatch"
    plant(tmp_path, {"/etc/containerd/config.toml": config.replace("true", "false")})
    assert KUBELET.set("cgroupDriver", "cgroupfs", root=tmp_path).changed


def test_unset_is_refused_if_the_kubelet_would_not_start(tmp_path):
    kubelet(tmp_path, "imageGCLowThresholdPercent: 60\nimageGCHighThresholdPercent: 70\n")
    assert "will not start" in refusal(KUBELET.unset, "imageGCLowThresholdPercent", root=tmp_path).message
    assert refusal(KUBELET.unset, "kind", root=tmp_path).code == "wrong-kind"


def test_a_key_that_a_file_has_already_need_not_be_known(tmp_path):
    KUBELET.set("laterKey", "2", root=kubelet(tmp_path, "laterKey: 1\n"))
    assert text_of(tmp_path, KUBELET_MAIN) == f"{HEAD}laterKey: 2\n"


def test_a_flag_of_the_kubelet_wins(tmp_path):
    kubelet(tmp_path, "maxPods: 20\n", "--max-pods=30 --feature-gates=A=true")
    for key, text in (("maxPods", "20"), ("featureGates", '{"A": false}')):
        assert refusal(KUBELET.set, key, text, root=tmp_path).origin.short == f"{UNIT}:2"
    (note,) = KUBELET.plan_unset("maxPods", root=tmp_path).warnings
    assert (note.file, note.message) == (UNIT, "the unit still sets maxPods")


def test_kubeadms_file_is_left_alone(tmp_path):
    kubelet(tmp_path, "maxPods: 20\n", **{KUBEADM: ""})
    error = refusal(KUBELET.set, "maxPods", "30", root=tmp_path)
    assert (error.code, error.file) == ("would-not-last", KUBELET_MAIN)
    assert "kubeadm" in error.message
    assert "--config-dir" in error.help

    plan = KUBELET.plan_set("maxPods", "30", root=kubelet(tmp_path, "maxPods: 20\n", has_folder=True))
    assert [found.code for found in plan.warnings] == ["written-elsewhere"]
    plan.apply()
    assert text_of(tmp_path, KUBELET_LOCAL) == f"{HEAD}maxPods: 30\n"
    code, printed, notes = run(["unset", "maxPods", "--system", "kubelet", "--root", str(tmp_path)], "text")
    assert (code, text_of(tmp_path, KUBELET_LOCAL)) == (0, HEAD)
    assert f"+ 20  # {KUBELET_MAIN}:3" in printed
    assert "written anew by kubeadm" in notes


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("/var/lib/rancher/k3s/agent/etc/kubelet.conf.d", "00-k3s-defaults.conf"),
        ("/etc/kubernetes/kubelet/config.json.d", "40-nodeadm.conf"),
    ],
)
def test_a_distributions_drop_in_is_left_alone(tmp_path, folder, name):
    plant(tmp_path, {KUBELET_MAIN: HEAD, f"{folder}/{name}": f"{HEAD}maxPods: 20\n"})
    assert KUBELET.set("maxPods", 30, root=tmp_path, drop_ins=folder).files == [f"{folder}/90-local.conf"]


def test_a_folder_that_the_kubelet_does_not_read(tmp_path):
    kubelet(tmp_path, **{f"{KUBELET_FOLDER}/a.conf": f"{HEAD}maxPods: 20\n"})
    error = refusal(KUBELET.set, "maxPods", 30, root=tmp_path, drop_ins=KUBELET_FOLDER)
    assert "its unit does not name that folder" in error.message


def test_one_threshold_goes_to_a_drop_in_where_the_defaults_stay(tmp_path):
    result = KUBELET.set("evictionHard.memory.available", "1Gi", root=kubelet(tmp_path, has_folder=True))
    assert result.files == [KUBELET_LOCAL]


def test_a_kubelets_file_in_json_stays_json(tmp_path):
    data = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    KUBELET.set("maxPods", "30", root=plant(tmp_path, {KUBELET_MAIN: json.dumps(data)}))
    assert json.loads(text_of(tmp_path, KUBELET_MAIN)) == data | {"maxPods": 30}


def test_a_key_in_another_letter_case_is_the_line_that_decides(tmp_path):
    drop_in = f"{KUBELET_FOLDER}/a.conf"
    kubelet(tmp_path, "maxPods: 1\n", has_folder=True, **{drop_in: f"{HEAD}maxpods: 2\n"})
    KUBELET.set("maxPods", "3", root=tmp_path)
    assert text_of(tmp_path, drop_in) == f"{HEAD}maxpods: 3\n"


def test_crio_without_files(tmp_path):
    for key, text in (("pids_limit", "2048"), ("runtimes.kata.no_sync_log", "true"), ("stream_port", "0")):
        assert CRIO.set(key, text, root=tmp_path).files == [f"{CRIO_FOLDER}/90-local.conf"]
    runtime = {"pids_limit": 2048, "runtimes": {"kata": {"no_sync_log": True}}}
    assert CRIO.load(root=tmp_path)["crio"].to_dict() == {"runtime": runtime, "api": {"stream_port": "0"}}


def test_crio_keeps_a_lines_letter_case(tmp_path):
    plant(tmp_path, {CRIO_MAIN: '[CRIO.Runtime]\nLog_Level = "info"\n'})
    CRIO.set("log_level", "debug", root=tmp_path)
    assert text_of(tmp_path, CRIO_MAIN) == '[CRIO.Runtime]\nLog_Level = "debug"\n'
    CRIO.unset("log_level", root=tmp_path)
    assert text_of(tmp_path, CRIO_MAIN) == "[CRIO.Runtime]\n"


CONMON = '[crio.runtime]\nconmon = "/a"\n[crio.runtime.runtimes.kata]\nmonitor_path = "/b"\n'


@pytest.mark.parametrize(
    ("key", "value", "part"),
    [
        ("pids_limit", "many", "takes a whole number"),
        ("log_level", "loud", "takes panic or"),
        ("crio.runtime.pid_limit", 1, "did you mean crio.runtime.pids_limit"),
        ("crio.runtime.pause_image", "a", "crio.image.pause_image"),
        ("default_runtime", "gvisor", "does not start"),
        ("runtimes.crun.runtime_root", "/a", "the built-in runtime crun"),
        ("monitor_path", "/c", "the old key conmon overrides"),
        ("crio.root", "", "an empty value does not override"),
        ("selinux", "true", "the unit gives it another value"),
        ("log_level", "debug", "the unit gives it another value"),
        ("network_dir", "/b", "the unit gives it another value"),
        ("storage_option", ["b=1"], "the unit gives it another value"),
        ("ctr_stop_timeout", 50, "the unit gives it another value"),
        ("runtimes.own.runtime_root", "/b", "the unit gives it another value"),
        ("log_size_max", 100, "takes -1 or less, or 8192 or more"),
        ("log_dir", "logs", "an absolute path"),
        ("stream_enable_tls", True, "needs crio.api.stream_tls_cert"),
    ],
)
def test_what_crio_would_not_take(tmp_path, key, value, part):
    unit = "[Service]\nEnvironment=CONTAINER_SELINUX=false CONTAINER_STOP_TIMEOUT=40\n"
    unit += "ExecStart=/usr/bin/crio -l info --cni-config-dir /a -storage-opt=a=1 --runtimes=own:/a:/a\n"
    plant(tmp_path, {CRIO_MAIN: CONMON, "/etc/systemd/system/crio.service": unit})
    assert part in str(refusal(CRIO.set, key, value, root=tmp_path))
    assert text_of(tmp_path, CRIO_MAIN) == CONMON


def test_an_old_key_of_crio_is_a_line_of_its_own(tmp_path):
    CRIO.set("conmon", "/c", root=plant(tmp_path, {CRIO_MAIN: CONMON}))
    CRIO.unset("monitor_path", root=tmp_path)
    assert text_of(tmp_path, CRIO_MAIN) == '[crio.runtime]\nconmon = "/c"\n[crio.runtime.runtimes.kata]\n'


DEVICES = "[keyfile]\nunmanaged-devices"


@pytest.mark.parametrize(
    ("own", "value", "wanted"),
    [
        ("+=b", "a,c", "+=c"),
        ("+=b", "c", "=c"),
        ("-=a", "a", "=a"),
        ("=b", ["c", "d"], "=c,d"),
    ],
)
def test_a_list_of_networkmanager(tmp_path, own, value, wanted):
    plant(tmp_path, {f"{NM_LIB}/a.conf": f"{DEVICES}=a\n", f"{NM_ETC}/b.conf": f"{DEVICES}{own}\n"})
    NETWORKMANAGER.set("unmanaged-devices", value, root=tmp_path)
    assert text_of(tmp_path, f"{NM_ETC}/b.conf") == f"{DEVICES}{wanted}\n"
    NETWORKMANAGER.unset("unmanaged-devices", root=tmp_path)
    assert text_of(tmp_path, f"{NM_ETC}/b.conf") == "[keyfile]\n"


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("key", "text", "lines"),
    [
        ("wifi.powersave", "2", "[connection]\nwifi.powersave=2\n"),
        ("connection.wifi.powersave", "2", "[connection]\nwifi.powersave=2\n"),
        ("connection.mdns", "2", "wifi.powersave=3\nconnection.mdns=2\n"),
        ("device.wifi.backend", "iwd", "[device]\nwifi.backend=iwd\n"),
        ("global-dns-domain-a.test.servers", "::1", "[global-dns-domain-a.test]\nservers=::1\n"),
        ("main.plugins", '["ifupdown","keyfile"]', "[main]\nplugins=ifupdown,keyfile\n"),
    ],
)
def test_networkmanagers_dotted_names_and_lists(tmp_path, key, text, lines):
    NETWORKMANAGER.set(key, text, root=plant(tmp_path, {NM_MAIN: "[connection]\nwifi.powersave=3\n"}))
    assert text_of(tmp_path, NM_MAIN).endswith(lines)
    assert NETWORKMANAGER.unset(key, root=tmp_path).changed
    assert lines not in text_of(tmp_path, NM_MAIN)


def test_networkmanager_gets_no_section_that_it_does_not_read(tmp_path):
    assert (
        "connection.wifi.powersave" in refusal(NETWORKMANAGER.set, "wifi.powersave", "2", root=tmp_path).help
    )


def test_networkmanagers_main_file_beats_the_vendor(tmp_path):
    plant(tmp_path, {f"{NM_LIB}/a.conf": "[main]\ndns=a\nx=true\n", NM_MAIN: "# mine\n[main]\n"})
    assert not NETWORKMANAGER.set("main.x", True, root=tmp_path).changed
    NETWORKMANAGER.set("dns", "none", root=tmp_path)
    assert text_of(tmp_path, NM_MAIN) == "# mine\n[main]\ndns=none\n"


def test_networkmanagers_own_file_is_left_alone(tmp_path):
    plant(tmp_path, {"/var/lib/NetworkManager/NetworkManager-intern.conf": "[main]\n.set.dns=a\n"})
    assert not NETWORKMANAGER.unset("main.dns", root=tmp_path).changed
    assert NETWORKMANAGER.set("main.dns", "b", root=tmp_path).files == [f"{NM_ETC}/90-local.conf"]


@pytest.mark.parametrize("key", ["dns", "main.a.b", '".config".enable', 'main."plugins+"'])
def test_what_networkmanager_has_no_place_for(tmp_path, key):
    code = refusal(NETWORKMANAGER.set, key, "a", root=tmp_path).code
    assert code in ("cannot-rewrite", "not-in-effect", "no-such-key")
    assert not list(tmp_path.iterdir())
