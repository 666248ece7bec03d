"""On each distribution a write lasts, or its refusal can be followed; and so can each finding's help."""

import json
import re
import shlex

import pytest
import tomli
import yaml
from commands import run
from managed_nodes import (
    CANONICAL,
    K3S,
    K3S_SOCKET,
    KUBELET_FILE,
    LAYOUTS,
    MICROK8S,
    V2,
    V3,
    Host,
    follow,
    hosts_in,
    kubelet_with,
    service,
)

import confmerge
from confmerge import ConfigError, containerd
from confmerge._distros.table import ROWS
from confmerge.systems import CRIO, systemd
from confmerge.systems import KUBELET as KUBELET_SYSTEM

from sound_nodes import KUBELET, KUBELET_UNIT, PROGRAM, UNIT, build
from support import CRI, MAIN, refused_on, snapshot

GPU = tomli.loads(
    f'version = 2\n[{CRI}.containerd.runtimes.gpu]\nruntime_type = "io.containerd.runc.v2"\n'
    'options.BinaryName = "/usr/bin/gpu"\n'
)
MIRROR = "https://mirror.example"
WITH_CONTAINERD = [name for name in LAYOUTS if name not in ("crio", "cri-dockerd")]


def make(root, name, changes=None):
    build(root, LAYOUTS[name].changes | {"/usr/bin/gpu": PROGRAM} | (changes or {}))
    return LAYOUTS[name].release


def loud(root, release):
    return [found.code for found in confmerge.doctor(root, release).findings if found.severity != "note"]


def carry_out(root, change):
    """Make a change, by following its refusal if need be. Return whether it was refused."""
    try:
        change()
    except ConfigError as error:
        follow(Host(root), error.help, error.snippet)
        if not error.snippet or "run this command again" in error.help:
            change()
        return True
    return False


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_clean(tmp_path, name):
    assert loud(tmp_path, make(tmp_path, name)) == []


def test_each_row_names_its_upstream_files():
    assert [row.name for row in ROWS.values() if not re.match(r"[\w-]+/[\w-]+: \w", row.sources)] == []


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", [name for name in WITH_CONTAINERD if name not in ("gke", "bottlerocket")])
def test_a_runtime_is_added(tmp_path, name):
    release = make(tmp_path, name)
    was_refused = carry_out(tmp_path, lambda: containerd.Node(release, tmp_path).install("50-gpu", GPU))
    assert was_refused == (name not in ("kubeadm", "flags only", "canonical-k8s"))
    config = containerd.Node(release, tmp_path).load().to_toml()
    assert re.search(r'gpu\.options\]\n(BinaryName = "/usr/bin/gpu"\n|SystemdCgroup = true\n){2}', config)
    assert loud(tmp_path, release) == []


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", WITH_CONTAINERD)
def test_a_mirror_is_added(tmp_path, name):
    release = make(tmp_path, name)
    carry_out(tmp_path, lambda: containerd.Node(release, tmp_path).add_mirror("cache", "docker.io", MIRROR))
    pull = containerd.resolve_image(
        "nginx", containerd.Node(release, tmp_path).config, release, root=tmp_path
    )
    assert pull.endpoints[0].url.startswith(f"{MIRROR}/v2/library/nginx")
    assert loud(tmp_path, release) == []


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", [name for name in LAYOUTS if name != "gke"])
def test_a_kubelet_setting_is_changed(tmp_path, name):
    release = make(tmp_path, name)
    was_refused = carry_out(tmp_path, lambda: KUBELET_SYSTEM.set("maxPods", "77", root=tmp_path))
    assert was_refused == (name != "flatcar")
    assert KUBELET_SYSTEM.load(root=tmp_path)["maxPods"] == 77
    assert loud(tmp_path, release) == []


@pytest.mark.parametrize(
    ("name", "words"), [("gke", "may give --until-reboot"), ("bottlerocket", "its -nvidia variants")]
)
def test_an_image_without_an_input_for_runtimes_says_so(tmp_path, name, words):
    node = containerd.Node(make(tmp_path, name), tmp_path)
    error = refused_on(tmp_path, lambda: node.install("50-gpu", GPU))
    assert (error.code, error.snippet, words in error.help) == ("would-not-last", "", True)


def test_gke_takes_the_most_pods_with_a_node_pool(tmp_path):
    make(tmp_path, "gke")
    assert (
        "--max-pods-per-node=77`"
        in refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("maxPods", 77, root=tmp_path)).help
    )
    error = refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("imageGCLowThresholdPercent", 50, root=tmp_path))
    assert error.snippet == "kubeletConfig:\n  imageGcLowThresholdPercent: 50\n"


@pytest.mark.parametrize(("name", "is_written"), [("eks", True), ("gke", True), ("bottlerocket", False)])
def test_until_reboot_is_only_for_files_that_last_that_long(tmp_path, name, is_written):
    node = containerd.Node(make(tmp_path, name), tmp_path, until_reboot=True)
    if is_written:
        assert node.install("50-gpu", GPU).changed
    else:
        assert refused_on(tmp_path, lambda: node.install("50-gpu", GPU)).code == "would-not-last"


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", ["eks", "gke", "kops"])
def test_older_mirrors_can_be_migrated_until_the_next_boot(tmp_path, name):
    make(tmp_path, name)
    mirrors = '[plugins."io.containerd.grpc.v1.cri".registry.mirrors."quay.io"]\nendpoint = ["https://old"]\n'
    Host(tmp_path).write(MAIN, V2 + mirrors)
    node = containerd.Node("1.7", tmp_path, until_reboot=True)
    error = refused_on(tmp_path, lambda: node.add_mirror("cache", "quay.io", "https://new"))
    assert error.help == "run `confmerge registry migrate --write --until-reboot` first"
    error = refused_on(tmp_path, lambda: containerd.plan_registry_migration(MAIN, "1.7", root=tmp_path))
    assert (error.code, error.help.endswith("may give --until-reboot")) == ("would-not-last", True)
    assert containerd.plan_registry_migration(MAIN, "1.7", root=tmp_path, until_reboot=True).changed
    options = ["--root", str(tmp_path), "--containerd", "1.7"]
    assert run(["registry", "migrate", "--write", "--until-reboot", *options], "text")[0] == 0
    assert node.add_mirror("cache", "quay.io", "https://new").changed


def test_a_drop_in_behind_an_import_that_will_go_is_refused_but_can_be_removed(tmp_path):
    release = make(tmp_path, "eks")
    before, node = snapshot(tmp_path), containerd.Node(release, tmp_path)
    containerd.Node(release, tmp_path, until_reboot=True).install("50-gpu", GPU)
    assert refused_on(tmp_path, lambda: node.install("60-oom", {"oom_score": -1})).file == MAIN
    assert refused_on(tmp_path, lambda: node.set("oom_score", -1)).file == MAIN
    assert node.remove("50-gpu").changed
    assert snapshot(tmp_path) == before


def test_status_names_a_drop_in_that_the_boot_has_cut_off(tmp_path):
    node = containerd.Node(make(tmp_path, "eks"), tmp_path, until_reboot=True)
    node.install("50-gpu", GPU)
    assert node.status().not_loaded == []
    Host(tmp_path).write(MAIN, V3 % "")
    assert node.status().not_loaded == ["50-gpu"]
    assert "which containerd does not load" in run(["status", "--root", str(tmp_path)], "text")[1]
    assert refused_on(tmp_path, containerd.Node("2.1", tmp_path).sync).code == "would-not-last"


def test_a_runtime_for_crio_is_given_in_its_words(tmp_path):
    make(tmp_path, "crio")
    (fragment := tmp_path / "gpu.toml").write_text(
        V2.replace("runc]", "gpu]") + 'options.BinaryName = "/usr/bin/gpu"'
    )
    code, _, printed = run(["install", "50-gpu", str(fragment), "--root", str(tmp_path)], "text")
    assert code == 2
    fragment.write_text(printed.partition("\n\n")[2])
    CRIO.install("50-gpu", fragment, root=tmp_path)
    assert (
        CRIO.load(root=tmp_path)["crio"]["runtime"]["runtimes"]["gpu"]["monitor_path"]
        == "/usr/libexec/conmon"
    )
    assert loud(tmp_path, None) == []


@pytest.mark.parametrize(
    ("name", "parse", "expected"),
    [
        ("cri-dockerd", json.loads, {"registry-mirrors": [MIRROR]}),
        (
            "crio",
            tomli.loads,
            {"registry": [{"location": "docker.io", "mirror": [{"location": MIRROR[8:]}]}]},
        ),
    ],
)
def test_a_mirror_for_another_runtime_is_given_in_its_words(tmp_path, name, parse, expected):
    make(tmp_path, name)
    error = refused_on(
        tmp_path, lambda: containerd.Node("1.7", tmp_path).add_mirror("a", "docker.io", MIRROR)
    )
    assert (error.code, parse(error.snippet)) == ("not-in-effect", expected)


def test_beside_another_runtime_containerds_own_settings_can_be_changed(tmp_path):
    assert containerd.Node(make(tmp_path, "cri-dockerd"), tmp_path).set("oom_score", -1).changed


def test_a_mirrors_options_reach_the_input(tmp_path):
    node = containerd.Node(make(tmp_path, "k3s"), tmp_path)
    mirror = containerd.Mirror("https://m.example:5000/v2/hub", override_path=True, skip_verify=True)
    assert yaml.safe_load(
        refused_on(tmp_path, lambda: node.add_mirror("a", "docker.io", mirror)).snippet
    ) == {
        "mirrors": {"docker.io": {"endpoint": [mirror.url]}},
        "configs": {"m.example:5000": {"tls": {"insecure_skip_verify": True}}},
    }
    with_header = containerd.Mirror(MIRROR, headers={"Authorization": "Bearer hunter2"})
    error = refused_on(tmp_path, lambda: node.add_mirror("a", "docker.io", with_header))
    assert (error.snippet, "hunter2" in str(error)) == ("", False)
    assert node.add_mirror("a", "quay.io", MIRROR).changed  # k3s leaves other folders alone


NIXOS = {"/etc/os-release": "ID=nixos", "/nix/store/a.toml": V2} | service(
    "containerd", "containerd -c /nix/store/a.toml"
)


@pytest.mark.parametrize(
    ("name", "changes"), [("eks", {}), ("kops", {}), ("kubeadm", NIXOS)], ids=["eks", "kops", "nixos"]
)
def test_a_refusals_text_shows_no_credential(tmp_path, name, changes):
    node = containerd.Node(make(tmp_path, name, changes), tmp_path)
    login = tomli.loads(f'version = 2\n[{CRI}.registry.configs."a.test".auth]\npassword = "hunter"')
    error = refused_on(tmp_path, lambda: node.install("50-login", login))
    assert ("password" in error.snippet, "hunter" in error.snippet) == (True, False)


def test_a_kubelets_text_shows_no_credential(tmp_path):
    make(tmp_path, "microk8s")
    error = refused_on(
        tmp_path, lambda: KUBELET_SYSTEM.set("staticPodURLHeader.Authorization", ["hunter"], root=tmp_path)
    )
    assert ("Authorization" in error.snippet, "hunter" in error.snippet) == (True, False)


@pytest.mark.parametrize("name", ["eks", "talos"])
def test_no_text_is_given_for_a_value_that_stops_a_daemon(tmp_path, name):
    node = containerd.Node(make(tmp_path, name), tmp_path)
    errors = [
        refused_on(tmp_path, lambda: node.set("default_runtime_name", "nope")),
        refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("imageGCHighThresholdPercent", 500, root=tmp_path)),
    ]
    assert [(error.code, error.snippet) for error in errors] == [
        ("missing-default-runtime", ""),
        ("bad-value", ""),
    ]


BEHIND_FLAGS = {
    "eks": (
        {"/etc/eks/kubelet/environment": "FLAGS=--max-pods=5"},
        "NodeConfig",
        "flags:\n    - --max-pods=77",
    ),
    "k0s": (
        service("k0sworker", "k0s worker --kubelet-extra-args=--max-pods=5"),
        "k0sworker.service:2",
        "--max-pods=77",
    ),
    "k3s": (
        service("k3s-edge", "k3s agent --kubelet-arg=v=2"),
        "k3s-edge.service:2",
        "--kubelet-arg=max-pods=77",
    ),
    "k3s, moved": (service("k3s-edge", "k3s agent -c /opt/a.yaml"), "/opt/a.yaml.d/", "- max-pods=77"),
}


@pytest.mark.parametrize("case", BEHIND_FLAGS)
def test_a_kubelets_setting_goes_where_no_flag_beats_it(tmp_path, case):
    changes, place, text = BEHIND_FLAGS[case]
    make(tmp_path, case.partition(",")[0], changes)
    error = refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("maxPods", 77, root=tmp_path))
    assert (place in error.help, error.snippet.endswith(f"{text}\n")) == (True, True)


@pytest.mark.parametrize("option", ["docker: true", "container-runtime-endpoint: /run/crio/crio.sock"])
def test_k3s_may_use_another_runtime(tmp_path, option):
    make(tmp_path, "k3s", {"/etc/rancher/k3s/config.yaml": option})
    error = refused_on(
        tmp_path, lambda: containerd.Node("1.7", tmp_path).add_mirror("a", "docker.io", MIRROR)
    )
    assert (error.code, error.origin.short) == ("not-in-effect", "/etc/rancher/k3s/config.yaml:1")


def test_the_text_for_another_runtime_says_what_it_leaves_out(tmp_path):
    make(tmp_path, "cri-dockerd")
    fragment = tomli.loads(
        f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "gpu"\n'
        'runtimes.gpu.options.BinaryName = "gpu"\nruntimes.kata.runtime_type = "io.containerd.kata.v2"'
    )
    error = refused_on(tmp_path, lambda: containerd.Node("1.7", tmp_path).install("a", fragment))
    assert json.loads(error.snippet) == {
        "runtimes": {"gpu": {"path": "/usr/bin/gpu"}},
        "default-runtime": "gpu",
    }
    assert "it leaves out containerd.runtimes.kata.runtime_type;" in error.help


def test_a_moved_data_folder_keeps_its_owner(tmp_path):
    moved = {"/run/k0s/kubelet/config.yaml": None, "/d/kubelet-config.yaml": KUBELET_FILE}
    make(tmp_path, "k0s", moved | service("k0sworker", "k0s worker --data-dir=/d"))
    assert (
        refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("maxPods", 77, root=tmp_path)).code
        == "would-not-last"
    )


def test_beside_a_snap_with_a_main_file_of_its_own_the_usual_one_is_free(tmp_path):
    make(
        tmp_path,
        "canonical-k8s",
        {f"{CANONICAL}/containerd": '--config="/k/config.toml"', "/k/config.toml": V2},
    )
    assert (
        refused_on(tmp_path, lambda: containerd.Node("2.1", tmp_path).set("oom_score", 1)).code
        == "regenerated-file"
    )
    assert containerd.Node("2.1", tmp_path, config=MAIN).set("oom_score", 1).files == [MAIN]


def test_gardeners_own_hosts_file_is_left_alone(tmp_path):
    hosts = {
        "/etc/containerd/certs.d/docker.io/hosts.toml": '# managed by gardener-node-agent\n[host."https://a"]\n'
    }
    build(
        tmp_path,
        hosts | {MAIN: V2 + hosts_in("/etc/containerd/certs.d", CRI), "/var/lib/gardener-node-agent/a": ""},
    )
    node = containerd.Node("1.7", tmp_path)
    assert (
        "type: registry-mirror"
        in refused_on(tmp_path, lambda: node.add_mirror("a", "docker.io", MIRROR)).snippet
    )
    assert node.add_mirror("a", "quay.io", MIRROR).changed


def test_a_nul_in_a_path_option_is_passed_over(tmp_path):
    make(tmp_path, "k3s", {"/etc/rancher/k3s/config.yaml": 'data-dir: "/a\\0b"\nprivate-registry: "/a\\0b"'})
    assert containerd.Node("1.7", tmp_path).add_mirror("a", "quay.io", MIRROR).changed


def test_the_kubelet_may_pull_in_a_vendors_unit_of_containerd(tmp_path):
    command = "containerd -c /opt/a.toml -a /run/a.sock"
    unit = {"/usr/lib/systemd/system/pods.service": f"[Service]\nExecStart={command}"}
    kubelet = (
        "[Unit]\nWants=pods.service\n[Service]\nExecStart=kubelet --container-runtime-endpoint=/run/a.sock"
    )
    build(tmp_path, unit | {KUBELET_UNIT: kubelet, "/opt/a.toml": V2, MAIN: "["})
    assert containerd.Node("1.7", tmp_path).config == "/opt/a.toml"


FLAGS = {
    "an entry of a map": (
        'evictionHard."nodefs.available"',
        "5%",
        "memory.available<1Gi,nodefs.available<5%",
    ),
    "a list": ("clusterDNS", ["10.0.0.1", "10.0.0.2"], "10.0.0.1,10.0.0.2"),
    "a switch": ("serializeImagePulls", False, "false"),
}


@pytest.mark.parametrize(("key", "value", "text"), FLAGS.values(), ids=FLAGS)
def test_a_setting_is_written_as_its_flag(tmp_path, key, value, text):
    make(tmp_path, "flags only", {"/etc/default/kubelet": "FLAGS=--eviction-hard=memory.available<1Gi"})
    error = refused_on(tmp_path, lambda: KUBELET_SYSTEM.set(key, value, root=tmp_path))
    assert error.snippet.partition("=")[2] == f"{text}\n"


def test_a_setting_without_a_flag_needs_a_file(tmp_path):
    make(tmp_path, "microk8s")
    error = refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("shutdownGracePeriod", "30s", root=tmp_path))
    path, host = re.search(r"save the text below as (\S+),", error.help)[1], Host(tmp_path)
    host.write(path, error.snippet)
    host.write(f"{MICROK8S}/kubelet", re.search(r"add (--config=\S+)", error.help)[1])
    assert KUBELET_SYSTEM.load(root=tmp_path)["shutdownGracePeriod"] == "30s"


def test_a_wrong_value_is_refused_before_any_text_is_given(tmp_path):
    make(tmp_path, "microk8s")
    error = refused_on(tmp_path, lambda: KUBELET_SYSTEM.set("maxPods", "many", root=tmp_path))
    assert (error.code, error.snippet) == ("wrong-type", "")


def test_a_unit_is_not_changed_where_the_image_makes_it(tmp_path):
    make(tmp_path, "bottlerocket")
    error = refused_on(tmp_path, lambda: systemd.set("containerd", "Environment.A", "b", root=tmp_path))
    assert "written anew by Bottlerocket" in error.message


OLD_MIRROR = f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["{MIRROR}"]\n'
OLD_MIRROR += f'[{CRI}.registry.configs."mirror.example".tls]\ninsecure_skip_verify = true\n'


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", ["kubeadm", "microk8s", "kops", "gke", "bottlerocket"])
def test_each_command_in_a_help_runs_on_its_node(tmp_path, name):
    mains = [path for path in (MAIN, *LAYOUTS[name].changes) if re.search(r"containerd.*\.toml$", path)]
    old = 'version = 1\n[plugins.cri]\nsandbox_image = "a"\n'
    helps = set()
    for number, text in enumerate((V2 + OLD_MIRROR, old)):
        release = make(root := tmp_path / str(number), name, dict.fromkeys(mains, text))
        for upgrade_to in (None, "2.2"):
            helps |= {(root, found.help) for found in confmerge.doctor(root, release, upgrade_to).findings}
    commands = [(root, line) for root, help in helps for line in re.findall("`confmerge (.*?)`", help)]
    migrations = [(root, line) for root, line in commands if "migrate" in line]
    assert bool(migrations) == (name == "kubeadm")
    assert migrations or any("by hand" in help for _, help in helps)
    for root, line in migrations:
        assert run([*shlex.split(line), "--root", str(root)], "text")[0] == 0, line


def test_a_help_says_where_a_generated_file_is_changed(tmp_path):
    make(tmp_path, "eks", {MAIN: V3 % "oom_scor = 1"})
    (found,) = containerd.check(MAIN, "2.1", root=tmp_path)
    assert found.help.endswith("at each boot, so make the change in a NodeConfig in the node's user data")


OWN_NAMES = {UNIT: None, KUBELET_UNIT: None, MAIN: None, "/opt/a.toml": V2}
OWN_NAMES |= service("runtime", "/usr/bin/env A=b /usr/bin/containerd --config /opt/a.toml")
OWN_NAMES |= service("agent", f"/usr/bin/kubelet --config {KUBELET}")


def test_units_are_found_by_their_commands(tmp_path):
    build(tmp_path, OWN_NAMES | service("once", "/usr/bin/containerd config default", "Type=oneshot"))
    node = confmerge.doctor(tmp_path, "1.7").node
    assert (node["config"], node["unit"]) == ("/opt/a.toml", ["/etc/systemd/system/runtime.service"])
    assert node["kubelet"] == ["/etc/systemd/system/agent.service", KUBELET]


@pytest.mark.parametrize(("socket", "main"), [("containerd/containerd", MAIN), ("pods", "/opt/a.toml")])
def test_of_two_containerds_the_kubelets_counts(tmp_path, socket, main):
    second = service("pods", "/usr/bin/containerd -c /opt/a.toml") | service("containerd", "containerd")
    flags = kubelet_with(KUBELET, "/etc/default/kubelet", f"--container-runtime-endpoint=/run/{socket}.sock")
    build(tmp_path, second | flags | {"/opt/a.toml": V2 + '[grpc]\naddress = "/run/pods.sock"'})
    diagnosis = confmerge.doctor(tmp_path, "1.7")
    assert diagnosis.node["config"] == main
    assert "kubelet-socket" not in [found.code for found in diagnosis.findings]


def test_a_snaps_kubelet_is_held_against_its_containerd(tmp_path):
    make(tmp_path, "canonical-k8s", {f"{CANONICAL}/kubelet": "--container-runtime-endpoint=/run/a.sock"})
    assert loud(tmp_path, "2.1") == ["kubelet-socket"]


K3S_V3 = V3 % 'imports = ["d/*.toml"]' + f'[grpc]\naddress = "{K3S_SOCKET}"\n'


@pytest.mark.parametrize(
    ("changes", "codes"),
    [
        ({f"{K3S}/d/a.toml": 'version = 3\nroot = "/mnt/fast"'}, []),
        ({f"{K3S}/d/a.toml": 'version = 3\ngrpc.address = "/run/a.sock"'}, ["kubelet-socket"]),
        (dict.fromkeys((f"{K3S}/config.toml", f"{K3S}/config-v3.toml.tmpl"), V3 % ""), ["kubelet-socket"]),
        (
            {f"{K3S}/config.toml.tmpl": "{{", f"{K3S}/d/a.toml": 'version = 3\nroot = "/a"'},
            ["flag-overrides-file"],
        ),
    ],
    ids=["root", "socket", "a copied template", "the older template"],
)
def test_k3s_gives_flags_only_with_its_older_template(tmp_path, changes, codes):
    make(tmp_path, "k3s", {f"{K3S}/config.toml": K3S_V3, "/etc/rancher/k3s/registries.yaml": None} | changes)
    assert loud(tmp_path, "2.1") == codes


def test_on_nixos_hosts_go_outside_the_store(tmp_path):
    build(tmp_path, NIXOS)
    error = refused_on(
        tmp_path, lambda: containerd.Node("1.7", tmp_path).add_mirror("a", "docker.io", MIRROR)
    )
    option, string = re.fullmatch(r"(\S+) = builtins.fromJSON (.*);\n", error.snippet).groups()
    assert option == "virtualisation.containerd.settings"
    assert json.loads(json.loads(string)) == tomli.loads(hosts_in("/etc/containerd/certs.d", CRI))


def test_a_kubelet_behind_a_wrapper_still_shows_its_runtime(tmp_path):
    wrapped = service(
        "kubelet", "/bin/wrapper /usr/bin/kubelet --container-runtime-endpoint=/run/crio/crio.sock"
    )
    make(tmp_path, "crio", wrapped)
    assert (
        "use CRI-O"
        in refused_on(tmp_path, lambda: containerd.Node("2.1", tmp_path).install("a", GPU)).message
    )


@pytest.mark.parametrize(("run", "codes"), [({}, []), ({"/run/systemd/system/a": ""}, ["missing-file"])])
def test_a_copy_need_not_have_the_variables_in_run(tmp_path, run, codes):
    build(
        tmp_path, run | service("containerd", "/usr/bin/containerd", "EnvironmentFile=/var/run/minikube/env")
    )
    assert [found.code for found in systemd.check("containerd", root=tmp_path)] == codes


@pytest.mark.parametrize(
    ("host", "codes"), [("registry-1.docker.io", []), ("a.test", ["rejected-hosts-file"])]
)
def test_a_rejected_hosts_file_that_changes_no_pull_is_a_note(tmp_path, host, codes):
    hosts = {"/etc/containerd/certs.d/docker.io/hosts.toml": f'server = "https://{host}"'}
    build(tmp_path, {MAIN: V2 + hosts_in("/etc/containerd/certs.d", CRI)} | hosts)
    assert loud(tmp_path, "1.6.20") == codes


def test_k3s_lets_an_option_be_repeated(tmp_path):
    make(tmp_path, "k3s", {"/etc/rancher/k3s/config.yaml": "debug: true\ndebug: true\n"})
    assert loud(tmp_path, "1.7") == []


def test_a_copy_of_a_running_node_need_not_have_the_image_services_socket(tmp_path):
    flags = kubelet_with(KUBELET, "/etc/default/kubelet", "--image-service-endpoint=unix:///run/shim.sock")
    assert loud(build(tmp_path, flags | {"/run/systemd/system/a": ""}), "1.7") == []
