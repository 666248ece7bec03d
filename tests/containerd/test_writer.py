"""What the Writer proves of every change, and the defaults that keep a write from stopping a node."""

import pytest
import tomli

from confmerge import Folders, System, containerd
from confmerge._host.writing import Write
from confmerge._writes.draft import Draft, everything
from confmerge._writes.writer import Writer
from confmerge.containerd._edits.node import syncing
from confmerge.containerd._facts.schema import upstream_build
from confmerge.containerd._load.load import ContainerdLoad
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER

from hosts import GPU, IMPORTING, REGISTRY, Host, refusal
from sound_nodes import KUBELET as KUBELET_FILE
from sound_nodes import PROGRAM, RUNC, SYSTEMD, build, kubelet, problems
from support import CRI, MAIN, RELEASES, real_builds, refused_on, write

both = pytest.mark.parametrize("release", ["1.7", "2.1"])
RUNTIMES = f"{CRI}.containerd.runtimes"
DROP_IN, HOSTS = "/etc/containerd/conf.d/50.toml", "/etc/containerd/certs.d/quay.io/hosts.toml"
OOM = "version = 2\noom_score = 5\n"
WITH_HOSTS = f'{IMPORTING}[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"\n'
AS_DEFAULT = tomli.loads(f'[{CRI}.containerd]\ndefault_runtime_name = "gpu"')
WITH_GPU = {"/usr/bin/gpu": PROGRAM}


def drafting(host, *writes, **options):
    """A writer whose planner proves nothing by itself."""

    def planner(files):
        before = ContainerdLoad(files, MAIN, upstream_build(host.release))
        return Draft(before, [Write(path, text and text.encode()) for path, text in writes], **options)

    return Writer(syncing(host.node).target, planner)


def test_a_setting_changes_only_if_that_is_intended(tmp_path):
    host = Host(tmp_path, "2.1", IMPORTING)
    error = refusal(host, drafting(host, (DROP_IN, OOM)).apply)
    assert (error.code, error.origin.short) == ("side-effect", f"{DROP_IN}:2")
    drafting(host, (DROP_IN, OOM), intends=lambda difference: difference.key == ("oom_score",)).apply()
    assert host.value("oom_score") == 5


def test_endpoints_change_only_if_that_is_intended(tmp_path):
    host, mirror = Host(tmp_path, "2.1", WITH_HOSTS), (HOSTS, '[host."https://m.example"]\n')
    error = refusal(host, drafting(host, mirror).apply)
    assert (error.code, "endpoints of quay.io" in error.message) == ("side-effect", True)
    assert drafting(host, mirror, intends=lambda difference: difference.registry == "quay.io").apply().changed


@pytest.mark.parametrize(
    ("meanwhile", "consequence"),
    [
        ("oops", "leave files that do not load"),
        (f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "none"', "leave an error"),
        (f'version = 2\n[{CRI}]\nsandbox_image = "other"', "lose plugins."),
    ],
)
def test_no_step_may_do_harm_that_a_later_one_mends(tmp_path, meanwhile, consequence):
    host = Host(tmp_path, "2.1", IMPORTING)
    error = refusal(host, drafting(host, (DROP_IN, meanwhile), (DROP_IN, OOM), intends=everything).apply)
    assert (error.code, consequence in error.message) == ("unsafe-steps", True)


def test_an_install_may_not_wake_hosts_files_by_changing_the_puller(tmp_path):
    """The transfer service cannot read a config_path that is a list. The local puller can."""
    main = WITH_HOSTS.replace("certs.d", "certs.d:/etc/docker/certs.d")
    host = Host(tmp_path, "2.1", main, {"certs.d/quay.io/hosts.toml": '[host."https://m.example"]'})
    fragment = tomli.loads(f"[{CRI}]\nmax_concurrent_downloads = 9")
    assert "endpoints of quay.io" in refusal(host, lambda: host.node.install("50-a", fragment)).message


def test_a_drop_in_that_an_added_mirror_needs_is_not_removed(tmp_path):
    host = Host(tmp_path, "1.7")
    host.node.install("10-path", REGISTRY)
    host.node.add_mirror("cache", "docker.io", "https://m.example")
    error = refusal(host, lambda: host.node.remove("10-path"))
    assert (error.code, "--force" in error.help) == ("side-effect", True)
    host.node.remove_mirror("cache")
    host.node.remove("10-path")
    assert host.files() == host.at_first


# What only the rest of the node shows


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (f"[{RUNTIMES}.runc]\noptions.SystemdCgroup = false", "cgroup-driver-mismatch"),
        (f'[{RUNTIMES}.runc]\noptions.BinaryName = "/no/runc"', "missing-program"),
        ('[grpc]\naddress = "/run/other.sock"', "kubelet-socket"),
        ('root = "/usr/bin/runc/data"', "not-a-folder"),
    ],
)
def test_an_install_that_doctor_would_find_an_error_in_is_refused(tmp_path, lines, code):
    node = containerd.Node("1.7", build(tmp_path, {}))
    assert refused_on(tmp_path, lambda: node.install("50-a", tomli.loads(lines))).code == code


def test_a_removal_that_doctor_would_find_an_error_in_needs_force(tmp_path):
    node = containerd.Node("1.7", build(tmp_path, {MAIN: f"version = 2\n{RUNC}"}))
    node.install("50-a", tomli.loads(RUNC + SYSTEMD))
    assert refused_on(tmp_path, lambda: node.remove("50-a")).code == "cgroup-driver-mismatch"
    warnings = node.plan_remove("50-a", force=True).warnings
    assert [(found.code, found.severity) for found in warnings] == [("cgroup-driver-mismatch", "error")]


def test_an_error_that_the_node_has_already_stops_no_write(tmp_path):
    node = containerd.Node("1.7", build(tmp_path, {"/usr/bin/runc": None}))
    assert node.install("50-a", tomli.loads(OOM)).changed


def test_files_that_do_not_load_are_mended_whatever_else_the_node_lacks(tmp_path):
    node = containerd.Node("1.7", build(tmp_path, {"/usr/bin/runc": None}))
    node.install("50-a", tomli.loads(OOM))
    drop_in = tmp_path / "etc/containerd/conf.d/50-a.toml"
    drop_in.write_text(f"{drop_in.read_text()}oops")
    assert node.remove("50-a").changed


def test_a_plan_is_held_against_the_node_as_it_is_when_applied(tmp_path):
    node = containerd.Node("1.7", build(tmp_path, WITH_GPU))
    node.install("50-gpu", GPU)
    plan = node.plan_install("60-default", AS_DEFAULT)
    (tmp_path / "usr/bin/gpu").unlink()
    assert refused_on(tmp_path, plan.apply).code == "missing-program"


def test_a_kubelet_drop_in_is_held_against_containerd(tmp_path):
    (tmp_path / "k.d").mkdir()
    dpkg = {
        "/var/lib/dpkg/status": "Package: containerd\nStatus: install ok installed\nVersion: 1.7.24\n",
    }
    build(tmp_path, kubelet("--config-dir /k.d") | dpkg)
    error = refused_on(tmp_path, lambda: KUBELET.install("50-a", {"cgroupDriver": "cgroupfs"}, root=tmp_path))
    assert error.code == "cgroup-driver-mismatch"
    assert KUBELET.install("50-a", {"maxPods": 200}, root=tmp_path).changed


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("system", "command", "fragment"),
    [
        (KUBELET, f"kubelet --config {KUBELET_FILE}", {"maxPods": 200}),
        (CRIO, "crio", {"crio": {"root": "/r"}}),
        (NETWORKMANAGER, "NetworkManager", {"main": {"dns": "none"}}),
    ],
    ids=["kubelet", "crio", "networkmanager"],
)
def test_no_drop_in_goes_to_a_folder_that_the_unit_does_not_read(tmp_path, system, command, fragment):
    unit = f"/usr/lib/systemd/system/{command.split()[0]}.service"
    build(tmp_path, {unit: f"[Service]\nExecStart=/bin/{command}"})
    install = lambda: system.install("50-a", fragment, root=tmp_path, drop_ins="/own.d")  # noqa: E731
    error = refused_on(tmp_path, install)
    assert (error.code, error.file) == ("not-in-effect", unit)
    build(tmp_path, {unit: f"[Service]\nExecStart=/bin/{command} --config-dir=/own.d"})
    assert install().files == ["/own.d/50-a.conf"]


# The cgroup driver of a new runtime


def driver_of(root, release):
    config = containerd.load(MAIN, release, root=root)
    return config.explain(f"{RUNTIMES}.gpu.options").value.get("SystemdCgroup")


@pytest.mark.sample(1)
@both
def test_a_new_runtime_takes_the_cgroup_driver_of_the_node(tmp_path, release):
    node = containerd.Node(release, build(tmp_path, WITH_GPU))
    for name, fragment in {"50-gpu": GPU, "60-default": AS_DEFAULT}.items():
        node.install(name, fragment)
    assert (driver_of(tmp_path, release), problems(tmp_path, release)) == (True, [])
    assert not node.install("50-gpu", GPU).changed


CRUN = f'[{CRI}.containerd]\ndefault_runtime_name = "crun"\n{RUNC.replace("runtimes.runc", "runtimes.crun")}'
KATA_ALONE = (
    f'[{CRI}.containerd]\ndefault_runtime_name = "k"\n[{RUNTIMES}.k]\nruntime_type = "io.containerd.kata.v2"'
)
GPU_TEXT = f'[{RUNTIMES}.gpu]\nruntime_type = "io.containerd.runc.v2"\noptions.BinaryName = "gpu"\n'


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("main", "fragment", "kubelets", "expected"),
    [
        pytest.param(RUNC, GPU_TEXT, "cgroupfs", None, id="cgroupfs"),
        pytest.param(CRUN + SYSTEMD, GPU_TEXT, "systemd", True, id="another default runtime"),
        pytest.param(KATA_ALONE, GPU_TEXT, "systemd", True, id="only the kubelet says"),
        pytest.param(RUNC, RUNC + SYSTEMD + GPU_TEXT, "systemd", True, id="the fragment moves runc too"),
        pytest.param(
            RUNC + SYSTEMD, GPU_TEXT + "options.SystemdCgroup = false", "systemd", False, id="chosen"
        ),
        pytest.param(RUNC + SYSTEMD, GPU_TEXT.replace("runc.v2", "kata.v2"), "systemd", None, id="not runc"),
    ],
)
def test_which_cgroup_driver_a_new_runtime_gets(tmp_path, main, fragment, kubelets, expected):
    build(tmp_path, {MAIN: f"version = 2\n{main}"} | kubelet(lines=f"cgroupDriver: {kubelets}"))
    containerd.Node("1.7", tmp_path).install("50-gpu", tomli.loads(fragment))
    assert driver_of(tmp_path, "1.7") is expected


# Upgrades from config version 1

VERSION_1 = {
    "empty": "",
    "declared": "version = 1\n",
    "a short name in a list": 'disabled_plugins = ["zfs"]\n',
    "short tables": '[plugins.cri]\nsandbox_image = "pause:9"\ncni.bin_dir = "/srv/cni"\n',
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("main", VERSION_1.values(), ids=VERSION_1)
def test_an_install_under_config_version_1_outlasts_an_upgrade(tmp_path, main):
    host = Host(tmp_path, "1.7", main)
    plan = host.node.plan_install("50-gpu", GPU)
    plan.apply()
    assert (plan.warnings, host.codes()) == ([], [])
    for release in RELEASES:
        config = containerd.load(MAIN, release, root=tmp_path)
        assert config.explain(f"{RUNTIMES}.gpu.options.BinaryName").value == "/usr/bin/gpu", release
        assert [
            one for one in containerd.check(MAIN, release, root=tmp_path) if one.severity == "error"
        ] == []
    upgraded = containerd.Node("2.1", tmp_path)
    upgraded.sync()
    upgraded.remove("50-gpu")
    assert host.files() == host.at_first


@pytest.mark.parametrize("real", real_builds(["1.6", "1.7", "2.1"]))
@pytest.mark.parametrize("main", VERSION_1.values(), ids=VERSION_1)
def test_real_releases_all_read_an_install_under_config_version_1(tmp_path, main, real):
    path = write(tmp_path, {"config.toml": main})
    containerd.Node("1.7", config=path).install("50-gpu", GPU)
    plugins = real.dump(path)["plugins"]
    cri = plugins["io.containerd.cri.v1.runtime" if real.release >= "2" else "io.containerd.grpc.v1.cri"]
    assert cri["containerd"]["runtimes"]["gpu"]["options"]["BinaryName"] == "/usr/bin/gpu"


def test_a_runtime_that_a_drop_in_builds_on_outlasts_the_upgrade_with_it(tmp_path):
    host = Host(
        tmp_path, "1.7", '[plugins.cri.containerd.runtimes]\nrunc.runtime_type = "r"\ngpu.runtime_type = "/g"'
    )
    host.node.install("60-default", AS_DEFAULT)
    assert containerd.load(MAIN, "2.1", root=tmp_path).explain(f"{RUNTIMES}.gpu.runtime_type").value == "/g"


def test_sync_after_a_change_of_version_leaves_files_that_load_at_each_step(tmp_path):
    host = Host(tmp_path, "1.7", "")
    host.node.install("50-gpu", GPU)
    host.main.write_text(f"version = 2\n{host.main.read_text()}")
    assert host.node.sync().files == [
        "/etc/containerd/conf.d/50-gpu.toml",
        "/etc/containerd/conf.d/zzzz-confmerge.toml",
    ]


# When a plan goes stale

UNRELATED = {
    "a container starts": {"run/systemd/transient/cri-containerd-2.scope": "[Scope]\n"},
    "another service is installed": {"usr/lib/systemd/system/other.service": "[Service]\n"},
    "a file that no import matches": {"etc/containerd/conf.d/README": ""},
    "a network is added": {"etc/cni/net.d/99-loopback.conf": "{}"},
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("meanwhile", UNRELATED.values(), ids=UNRELATED)
def test_a_plan_outlasts_what_it_does_not_depend_on(tmp_path, meanwhile):
    busy = {"/run/systemd/transient/cri-containerd-1.scope": "", "/k.d/.keep": ""}
    main = {MAIN: IMPORTING, "/spec.json": "{}", "/etc/containerd/conf.d/.keep": ""}
    build(tmp_path, kubelet("--config-dir /k.d") | busy | main | WITH_GPU)
    plans = [
        containerd.Node("1.7", tmp_path).plan_install("50-gpu", GPU),
        KUBELET.plan_install("50-pods", {"maxPods": 200}, root=tmp_path),
    ]
    write(tmp_path, meanwhile)
    assert [plan.apply().changed for plan in plans] == [True, True]


@pytest.mark.parametrize(
    "meanwhile",
    [
        {"etc/systemd/system/kubelet.service.d/10.conf": "[Service]\nEnvironment=A=1"},
        {"k.d/60-late.conf": ""},
    ],
    ids=["the unit gains a drop-in", "a neighbour"],
)
def test_a_plan_goes_stale_with_what_it_depends_on(tmp_path, meanwhile):
    build(tmp_path, kubelet("--config-dir /k.d") | {"/k.d/.keep": "", "/etc/systemd/system/a.service": ""})
    plan = KUBELET.plan_install("50-pods", {"maxPods": 200}, root=tmp_path)
    write(tmp_path, meanwhile)
    assert refused_on(tmp_path, plan.apply).code == "stale-plan"


def test_no_repr_of_a_change_shows_its_content(tmp_path):
    plan = System("app", Folders("/d")).plan_install("50", {"password": "hunter2"}, root=tmp_path)
    assert "hunter2" not in repr([plan, vars(plan), Write("/d/50.toml", b"hunter2")])


def test_a_step_is_judged_once_an_earlier_write_is_imported(tmp_path):
    importing = f'version = 2\nimports = ["{DROP_IN}"]\n'
    host = Host(tmp_path, "2.1", importing, {"conf.d/50.toml": OOM})
    writes = (MAIN, OOM), (DROP_IN, "oops"), (MAIN, importing), (DROP_IN, OOM + "#\n")
    assert refusal(host, drafting(host, *writes).apply).code == "unsafe-steps"
    assert drafting(host, *writes[:2], writes[3], writes[2]).apply().changed


def test_a_runtime_inherits_from_the_legacy_default_runtime(tmp_path):
    legacy = (
        f'[{CRI}.containerd.default_runtime]\nruntime_type = "io.containerd.runc.v2"\noptions.Root = "/x"\n'
    )
    host = Host(tmp_path, "1.7", f"version = 2\n{legacy}")
    host.node.install("50-gpu", GPU, inherit=True)
    assert host.value(f"{RUNTIMES}.gpu.options") == {"BinaryName": "/usr/bin/gpu", "Root": "/x"}
    assert not host.node.install("50-gpu", GPU, inherit=True).changed
