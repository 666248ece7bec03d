"""Which main file a node uses, and what its distribution does with the files."""

import json

import pytest
from commands import run

import confmerge
from confmerge import ConfigError, containerd
from confmerge._distros.table import DISTROS
from confmerge._host.files import Files
from confmerge.containerd._node.discovery import discover

from support import CRI, MAIN, snapshot, write

K3S, RKE2, K0S, MICROK8S = (DISTROS[name].main for name in ("k3s", "rke2", "k0s", "microk8s"))
MERGED, DROP_IN = "/run/k0s/containerd-cri.toml", "/etc/k0s/containerd.d/a.toml"
PAUSE = f'version = 2\n[{CRI}]\nsandbox_image = "%s"\n'
OLD_K0S = {K0S: f'# k0s_managed=true\nversion = 2\nimports = ["{MERGED}"]', MERGED: PAUSE % "a"}
NEW_K0S = {K0S: '# k0s_managed=true\nversion = 3\nimports = ["/etc/k0s/containerd.d/*.toml"]'}
OOM = {"oom_score": -999}
BASE = '{{ template "base" . }}'


def unit(name, command, lines="", enabled=False):
    files = {f"/etc/systemd/system/{name}.service": f"[Service]\nExecStart={command}\n{lines}"}
    return files | ({f"/etc/systemd/system/multi-user.target.wants/{name}.service": ""} if enabled else {})


def node(root, files):
    write(root, {name[1:]: text for name, text in files.items()})
    return root


DOCKER = unit("containerd", "/usr/bin/containerd") | {MAIN: ""}
MOVED, MOVED_MAIN = {"/a.yaml": "data-dir: /d"}, "/d/agent/etc/containerd/config.toml"
MAIN_FILES = {
    "nothing": ({}, MAIN),
    "flag": (unit("containerd", "/bin/containerd -c=/a.toml"), "/a.toml"),
    "variable": (unit("containerd", "/bin/containerd $A", 'Environment="A=--config /a.toml"'), "/a.toml"),
    "relative": (unit("containerd", "containerd --config a.toml", "WorkingDirectory=/b"), "/b/a.toml"),
    "env": (unit("containerd", "/usr/bin/env -C / PATH=/b /b/containerd --config /a.toml"), "/a.toml"),
    "shell": (unit("containerd", "/bin/sh -c 'exec containerd --config /a.toml'"), "/a.toml"),
    "only its files": ({K3S: "", MAIN: ""}, K3S),
    "not started yet": (unit("rke2-agent", "/bin/rke2 agent"), RKE2),
    "beside Docker": (DOCKER | unit("k3s", "/bin/k3s server") | {K3S: ""}, K3S),
    "left over": (DOCKER | {K3S: ""}, MAIN),
    "given up for kubeadm": (unit("k3s", "/bin/k3s") | unit("kubelet", "/bin/kubelet", enabled=True), MAIN),
    "only a unit, beside a kubelet": (unit("k3s", "/bin/k3s") | unit("kubelet", "/bin/kubelet"), MAIN),
    "the enabled one": (unit("k3s", "/bin/k3s") | unit("rke2-server", "/bin/rke2", enabled=True), RKE2),
    "another runtime": (unit("k3s", "/bin/k3s server --container-runtime-endpoint /run/a.sock"), MAIN),
    "data-dir flag": (unit("k3s", "/bin/k3s server -d /d"), "/d/agent/etc/containerd/config.toml"),
    "data-dir key": (
        {
            "/etc/rancher/rke2/config.yaml.d/a.yaml": "data-dir: /d/",
            "/d/agent/etc/containerd/config.toml": "",
        },
        "/d/agent/etc/containerd/config.toml",
    ),
    "a named unit": (DOCKER | unit("k3s-edge", "/bin/k3s agent", enabled=True), K3S),
    "k3s as a tool": (DOCKER | unit("watch", "/bin/k3s kubectl get pods -w", enabled=True), MAIN),
    "its own config flag": (unit("rke2-server", "/bin/rke2 server -c /a.yaml") | MOVED, MOVED_MAIN),
    "its own config variable": (
        unit("k3s", "/bin/k3s server", "Environment=K3S_CONFIG_FILE=/a.yaml") | MOVED,
        MOVED_MAIN,
    ),
    "Talos": ({MAIN: "", "/etc/cri/containerd.toml": ""}, "/etc/cri/containerd.toml"),
    "a snap's flag": ({"/var/snap/k8s/common/args/containerd": '--config="/k/a.toml"'}, "/k/a.toml"),
    "only a controller": (unit("k0scontroller", "/bin/k0s controller"), MAIN),
    "MicroK8s": ({MICROK8S: ""}, MICROK8S),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize(("files", "main"), MAIN_FILES.values(), ids=list(MAIN_FILES))
def test_the_main_file(tmp_path, files, main):
    daemon = discover(Files(node(tmp_path, files)))
    assert (daemon.main, daemon.doubts) == (main, [])


def test_a_script_is_never_taken_for_the_binary(tmp_path):
    node(tmp_path, unit("containerd", "/start.sh --config /a.toml") | {"/start.sh": "", "/a.toml": ""})
    (tmp_path / "start.sh").chmod(0o755)
    assert discover(Files(tmp_path)).binary is None
    code, printed, messages = run(["files", "--root", str(tmp_path)], "text")
    assert (code, printed, "assuming that containerd reads /a.toml" in messages) == (0, "/a.toml\n", True)


def test_a_shell_script_is_not_read(tmp_path):
    daemon = discover(Files(node(tmp_path, unit("containerd", "/bin/sh -c '. /a; containerd -c /a.toml'"))))
    assert (daemon.main, [doubt.line for doubt in daemon.doubts]) == (MAIN, [2])


@pytest.mark.parametrize(("distro", "main"), [("k3s", K3S), ("k0s", K0S), ("none", MAIN)])
def test_two_distributions_need_a_name(tmp_path, distro, main):
    line = ["files", "--root", str(node(tmp_path, {K3S: "", K0S: "", MAIN: ""}))]
    code, _, messages = run(line, "text")
    assert (code, "k3s and k0s" in messages) == (2, True)
    assert json.loads(run([*line, "--distro", distro], "json")[1])[0]["file"] == main


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("files", "folder"),
    [
        pytest.param({K3S: f'version = 3\nimports = ["{K3S}.d/*.toml"]', MAIN: ""}, f"{K3S}.d", id="k3s"),
        pytest.param(unit("containerd", "/bin/containerd -c /a/b.toml") | {MAIN: ""}, "/a/conf.d", id="unit"),
    ],
)
def test_an_install_goes_where_containerd_reads(tmp_path, files, folder):
    assert f"{folder}/50-a.toml" in containerd.Node("2.1", node(tmp_path, files)).install("50-a", OOM).files
    assert snapshot(tmp_path / "etc/containerd") == {"config.toml": b""}


def test_microk8s_takes_its_flags_from_a_file(tmp_path):
    args = MICROK8S.removesuffix(".toml")
    node(tmp_path, {MICROK8S: "", args: "# --root /a\n--root /b\n--state ${SNAP_COMMON}/c\n"})
    flags = discover(Files(tmp_path)).flags
    assert (flags["root"].origin.short, flags["state"].value) == (f"{args}:2", "/var/snap/microk8s/common/c")


@pytest.mark.parametrize(
    ("templates", "release", "advice"),
    [
        pytest.param([], "1.7", "create {old} with the two lines", id="none on 1.x"),
        pytest.param([], "2.1", "create {new} with the two lines", id="none on 2.x"),
        pytest.param(["old"], "2.1", 'config.toml.d/*.toml"] to {old}, above', id="the older serves"),
        pytest.param(["old", "new"], "2.1", 'config-v3.toml.d/*.toml"] to {new}, above', id="both"),
    ],
)
def test_advice_for_k3s_keeps_its_template(tmp_path, templates, release, advice):
    paths = dict(zip(("old", "new"), DISTROS["k3s"].templates))
    node(tmp_path, {K3S: "version = 2", **{paths[name]: BASE for name in templates}})
    with pytest.raises(ConfigError) as caught:
        containerd.Node(release, tmp_path, distro="k3s").install("50-a", OOM)
    assert caught.value.code == "regenerated-file"
    assert advice.format(**paths) in caught.value.help
    assert BASE in caught.value.help and "IMPORTS = [" in caught.value.help


def k3s_with(root, key, *, is_upgraded):
    """A k3s whose template imports the drop-ins under this key. An upgraded k3s imports them too."""
    line = f' = ["{DISTROS["k3s"].drop_ins[1]}/*.toml"]\n'
    base = "version = 3\n" + (f"imports{line}" if is_upgraded else "")
    files = {K3S: f"{key}{line}{base}", DISTROS["k3s"].templates[1]: f"{key}{line}{BASE}\n"}
    return node(root, files | unit("k3s", "/usr/local/bin/k3s server"))


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_the_advised_import_is_right_before_and_after_an_upgrade_of_k3s(tmp_path, is_upgraded):
    root = k3s_with(tmp_path, "IMPORTS", is_upgraded=is_upgraded)
    containerd.Node("2.1", root).install("50-a", OOM)
    assert containerd.load(K3S, "2.1", root=root).value("oom_score") == -999
    assert "imports-twice" not in [found.code for found in confmerge.doctor(root, "2.1").findings]


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_doctor_reports_an_import_that_an_upgrade_of_k3s_repeats(tmp_path, is_upgraded):
    findings = confmerge.doctor(k3s_with(tmp_path, "imports", is_upgraded=is_upgraded), "2.1").findings
    (found,) = (found for found in findings if found.code == "imports-twice")
    assert (found.file, found.line) == (DISTROS["k3s"].templates[1], 1)
    assert found.severity == ("warning" if is_upgraded else "note")
    assert any(found.code == "duplicate-key" for found in findings) == is_upgraded


def test_advice_for_k3s_names_the_only_folder_that_lasts(tmp_path):
    folder = DISTROS["k3s"].drop_ins[1]
    node(tmp_path, {K3S: "version = 3", f"{folder}/../conf.d/a.toml": ""})
    (found,) = containerd.check(K3S, "2.1", root=tmp_path)
    assert found.help.startswith(f"move the files to {folder}, create ")


def test_an_import_that_the_template_lacks_does_not_last(tmp_path):
    node(tmp_path, {K3S: 'version = 2\nimports = ["/a/*.toml"]', f"{K3S}.tmpl": "version = 2"})
    k3s = containerd.Node("1.7", tmp_path, distro="k3s")
    with pytest.raises(ConfigError, match="template lacks this import") as caught:
        k3s.install("50-a", OOM)
    assert (caught.value.code, caught.value.line) == ("regenerated-file", 2)
    node(tmp_path, {f"{K3S}.tmpl": '{{ template "base" . }}'})
    assert k3s.install("50-a", OOM).files == ["/a/50-a.toml"]


def test_no_change_is_proven_where_k0s_merges(tmp_path):
    before = snapshot(node(tmp_path, OLD_K0S))
    with pytest.raises(ConfigError, match="leave the k0s_managed line") as caught:
        containerd.Node("1.7", tmp_path, distro="k0s").install("50-a", OOM)
    assert (caught.value.code, snapshot(tmp_path)) == ("regenerated-file", before)


def test_an_install_never_stops_k0s(tmp_path):
    k0s = containerd.Node("2.3", node(tmp_path, NEW_K0S), distro="k0s")
    (path,) = k0s.install(
        "50-a", {"version": 2, "plugins": {"io.containerd.grpc.v1.cri": {"enable_cdi": False}}}
    ).files
    assert confmerge.load(path, root=tmp_path)["version"] == 3
    with pytest.raises(ConfigError) as caught:
        k0s.install("60-b", {"plugins": {"io.containerd.grpc.v1.cri": {"stream_server_port": "10010"}}})
    assert caught.value.code == "distro-refuses"


@pytest.mark.parametrize(
    ("files", "release", "expected"),
    [
        pytest.param(OLD_K0S | {DROP_IN: PAUSE % "a"}, "1.7", [], id="merged"),
        pytest.param(OLD_K0S | {DROP_IN: PAUSE % "b"}, "1.7", [("file-not-imported", DROP_IN)], id="edited"),
        pytest.param(OLD_K0S | {DROP_IN: "["}, "1.7", [("distro-refuses", DROP_IN)], id="broken"),
        pytest.param(
            OLD_K0S | {K0S: OLD_K0S[K0S][19:]}, "1.7", [("distro-refuses", K0S)], id="mark taken out"
        ),
        pytest.param(
            NEW_K0S | {DROP_IN: "version = 2"}, "2.3", [("distro-refuses", DROP_IN)], id="version 2"
        ),
    ],
)
def test_what_k0s_makes_of_a_drop_in(tmp_path, files, release, expected):
    findings = containerd.check(K0S, release, root=node(tmp_path, files))
    assert [(found.code, found.file) for found in findings if found.severity != "note"] == expected


def test_doctor_points_at_the_drop_in_that_k0s_merged(tmp_path):
    text = f'version = 2\n[{CRI}.containerd]\nsnapshotter = "overlay"\n'
    found = confmerge.doctor(node(tmp_path, OLD_K0S | {MERGED: text, DROP_IN: f"\n{text}"}), "1.7").findings[
        0
    ]
    assert (found.code, found.origin.short) == ("missing-plugin", f"{DROP_IN}:4")


@pytest.mark.parametrize(
    ("release", "version", "help"),
    [("1.7", 2, "leave the k0s_managed line"), ("2.3", 3, f"] to {K0S}, above")],
)
def test_from_k0s_1_36_its_mark_counts_only_on_the_first_line(tmp_path, release, version, help):
    node(tmp_path, {K0S: f"# Ours\n# k0s_managed=true\nversion = {version}\n"})
    with pytest.raises(ConfigError, match=help):
        containerd.Node(release, tmp_path).install("a", OOM)
