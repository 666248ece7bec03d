"""`install` and `remove` for any system, the command line, and the credentials in the new formats."""

# ruff: noqa: E501 - the tables have one case to a line

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import run
from trees import HEAD, KUBELET_FOLDER, KUBELET_MAIN, NM_FOLDERS, NM_MAIN, plant, refusal

from confmerge import File, Folders, Rules, System
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER

from support import killed_at_step, snapshot

APP = System(
    "app", File("/app/main.toml"), Folders("/lib", "/app/d"), rules=Rules({"l": "union"}), null_deletes=True
)
K, C, N = KUBELET_FOLDER, "/etc/crio/crio.conf.d", NM_FOLDERS[2]
RUNC = "[crio.runtime.runtimes.runc]\n"
NODE = {
    "/app/main.toml": "x = 1\nl = [1]",
    "/lib/vendor.toml": "v = 1",
    KUBELET_MAIN: HEAD + "maxPods: 1",
    f"{K}/90-late.conf": HEAD + "podPidsLimit: 9",
    "/etc/systemd/system/kubelet.service": f"[Service]\nExecStart=/kubelet --config {KUBELET_MAIN} --config-dir {K} --port 1 --fail-swap-on --feature-gates=A=true --cluster-dns a --cluster-dns=b --kube-reserved=cpu=1 --eviction-hard=pid.available<5 --anonymous-auth=false",
    "/etc/systemd/system/crio.service": "[Service]\nExecStart=/crio\nEnvironment=CONTAINER_LOG_LEVEL=info",
    "/etc/crio/crio.conf": f"{RUNC}runtime_path = 'a'",
    NM_MAIN: "[keyfile]\nunmanaged-devices=a",
}


@pytest.fixture
def root(tmp_path):
    return plant(tmp_path / "root", NODE)


def as_fragment(root, fragment):
    """A pair stands for a file with that name and text."""
    return plant(root.parent, dict([fragment])) / fragment[0] if isinstance(fragment, tuple) else fragment


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("system", "fragment", "file", "changed"),
    [
        pytest.param(APP, {"l": [1, 2], "t": {"a": 1}}, "/app/d/50-a.toml", {"l": [1, 2], "t.a": 1}, id="mapping"),
        pytest.param(APP, {"x": None}, "/app/d/50-a.yaml", {"x": None}, id="null needs yaml"),
        pytest.param(APP, ("f.yaml", "\ufeff---\r\nx: 2 # why"), "/app/d/50-a.yaml", {"x": 2}, id="yaml"),
        pytest.param(APP, ("F.YAML", "x: 2 # why"), "/app/d/50-a.yaml", {"x": 2}, id="a suffix in capitals"),
        pytest.param(APP, ("f.json", '{"x": 2.0}'), "/app/d/50-a.toml", {"x": 2.0}, id="json is converted"),
        pytest.param(KUBELET, {"maxPods": None, "t": [{"n": "n"}]}, f"{K}/50-a.conf", {"maxPods": None, "t": [{"n": "n"}]}, id="kubelet"),
        pytest.param(KUBELET, ("f", "maxPods: 2 # why\npodPidsLimit: 9"), f"{K}/50-a.conf", {"maxPods": 2}, id="an equal later value"),
        pytest.param(KUBELET, ("f.yaml", "---\nmaxPods: 2 # why"), f"{K}/50-a.conf", {"maxPods": 2}, id="kind before a separator"),
        pytest.param(KUBELET, {"port": 1, "featureGates": {"MemoryQoS": False}}, f"{K}/50-a.conf", {"featureGates.MemoryQoS": False}, id="flags that agree"),
        pytest.param(KUBELET, {"clusterDNS": ["a", "b"], "evictionHard": {"pid.available": "5"}}, f"{K}/50-a.conf", {}, id="lists and maps that agree"),
        pytest.param(CRIO, ("f.toml", "crio.root = '/r' # why"), f"{C}/50-a.conf", {"crio.root": "/r"}, id="crio"),
        pytest.param(NETWORKMANAGER, {"keyfile": {"unmanaged-devices+": ["a", "b"]}, "x": {"on": True}}, f"{N}/50-a.conf", {"keyfile.unmanaged-devices": "a,b", "x.on": "true"}, id="nm"),
        pytest.param(NETWORKMANAGER, ("f.conf", "# why\n[.config]\nenable=true\n[keyfile]\nunmanaged-devices-=a"), f"{N}/50-a.conf", {"keyfile.unmanaged-devices": ""}, id="minus"),
        pytest.param(NETWORKMANAGER, ("f.conf", b"# why \xe9\n[main]\ndns=none"), f"{N}/50-a.conf", {"main.dns": "none"}, id="latin-1 comment"),
    ],
)  # fmt: skip
def test_install_twice_and_remove(root, system, fragment, file, changed):
    before, given = snapshot(root), as_fragment(root, fragment)
    plan = system.plan_install("50-a", given, root=root)
    assert {change.key: change.after for change in plan.changes} == changed
    assert snapshot(root) == before
    result = plan.apply()
    assert (result.files, result.restart_required) == ([file], bool(changed))
    assert ("# why" in (root / file[1:]).read_text()) == ("# why" in str(fragment))
    assert not system.install("50-a", given, root=root).changed
    assert system.remove("50-a", root=root).files == [file]
    assert not system.remove("50-a", root=root).changed
    assert snapshot(root) == before


@pytest.mark.sample(5)
@pytest.mark.parametrize(
    ("system", "name", "fragment", "code", "place"),
    [
        pytest.param(KUBELET, "50-a", {"podPidsLimit": 1}, "not-in-effect", "90-late.conf:3", id="a later file wins"),
        pytest.param(KUBELET, "50-a", {"podPidsLimit": None}, "not-in-effect", "90-late.conf:3", id="over a null too"),
        pytest.param(KUBELET, "50-a", ("f", f"{HEAD}a: 1\n---\nb: 1"), "not-in-effect", "f:5", id="second document"),
        pytest.param(KUBELET, "50-a", {"kind": "Pod"}, "wrong-kind", "<fragment>", id="kind"),
        pytest.param(KUBELET, "50-a", {"maxParallelImagePulls": 2}, "serial-pulls", "<fragment>", id="a new error"),
        pytest.param(KUBELET, "50-a", {"port": 2}, "not-in-effect", "kubelet.service:2", id="a flag wins"),
        pytest.param(KUBELET, "50-a", {"failSwapOn": False}, "not-in-effect", "kubelet.service:2", id="a switch wins"),
        pytest.param(KUBELET, "50-a", {"featureGates": {"A": False}}, "not-in-effect", "kubelet.service:2", id="a gate"),
        pytest.param(CRIO, "50-a", ("f", "crio.runtime.log_level = 'warn'"), "not-in-effect", "crio.service:3", id="a variable wins"),
        pytest.param(KUBELET, "50-a", {"clusterDNS": ["a"]}, "not-in-effect", "kubelet.service:2", id="a list's flag"),
        pytest.param(KUBELET, "50-a", {"kubeReserved": {"memory": "1Gi"}}, "not-in-effect", "kubelet.service:2", id="a flag replaces a map"),
        pytest.param(KUBELET, "50-a", {"authentication": {"anonymous": {"enabled": True}}}, "not-in-effect", "kubelet.service:2", id="a nested key's flag"),
        pytest.param(KUBELET, "50-a", {"MaxPods": 2}, "not-in-effect", "config.yaml:3", id="a capital"),
        pytest.param(KUBELET, "50-a", {"mergeDefaultEvictionSettings": True}, "not-in-effect", "<fragment>", id="main file only"),
        pytest.param(CRIO, "50-a", {"pids_limit": 1}, "not-in-effect", "<fragment>", id="no header"),
        pytest.param(CRIO, "50-a", ("f", "[crio.runtime]\nconmon = 'a'\nruntimes.x.monitor_path = 'b'"), "not-in-effect", "f:2", id="an old key wins"),
        pytest.param(KUBELET, "90-late", {"a": 1}, "not-ours", "90-late.conf", id="not ours"),
        pytest.param(CRIO, "50-a", ("f", f"{RUNC}runtime_root = 'b'"), "side-effect", "crio.conf:2", id="partial runtime"),
        pytest.param(CRIO, "50-a", {"crio": {"root": ""}}, "not-in-effect", "<fragment>", id="ignored"),
        pytest.param(APP, "vendor", {"a": 1}, "side-effect", "vendor.toml:1", id="masks"),
        pytest.param(APP, "50-a", ("f.yaml", "# nothing"), "invalid-input", "f.yaml:1", id="empty"),
        pytest.param(NETWORKMANAGER, "a", {"keyfile": {"unmanaged-devices": "b"}}, "side-effect", "NetworkManager.conf:2", id="erases"),
        pytest.param(NETWORKMANAGER, "a", {"main": {"dns+": "b"}}, "not-in-effect", "<fragment>", id="no list"),
        pytest.param(NETWORKMANAGER, "a", ("f", "[main]\nplugins+=a\nplugins+=b"), "not-in-effect", "f:3", id="plus twice"),
        pytest.param(NETWORKMANAGER, "a", {".config": {"enable": False}}, "not-in-effect", "a.conf", id="disabled"),
        pytest.param(NETWORKMANAGER, "a", {"main": {"dns": "a\n[b]"}}, "wrong-type", "<fragment>", id="two lines"),
        pytest.param(NETWORKMANAGER, "a", {"main": {"dns": "\ud800"}}, "wrong-type", "<fragment>", id="no character"),
    ],
)  # fmt: skip
def test_refusals(root, system, name, fragment, code, place):
    before = snapshot(root)
    error = refusal(system.install, name, as_fragment(root, fragment), root=root)
    assert (error.code, os.path.basename(error.origin.short)) == (code, place)
    assert snapshot(root) == before


def test_there_must_be_a_folder_that_can_take_a_mark(tmp_path):
    plant(tmp_path, {KUBELET_MAIN: HEAD})
    assert refusal(KUBELET.install, "a", {"x": 1}, root=tmp_path).code == "not-in-effect"
    only_json = System("app", Folders("/d", pattern="*.json"))
    assert isinstance(refusal(only_json.install, "a", {"x": 1}, root=tmp_path), ValueError)
    assert isinstance(refusal(CRIO.install, "../a", {"x": 1}, root=tmp_path), ValueError)


def test_relative_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = System("app", Folders("conf.d"))
    assert app.install("a", {"x": 1}).files == [f"{tmp_path}/conf.d/a.toml"]
    assert (app.load().files, app.install("a", {"x": 1}).changed) == (["conf.d/a.toml"], False)
    app.remove("a")
    assert snapshot(tmp_path) == {}


def test_the_kubelet_keeps_the_folder_that_it_needs(tmp_path):
    where = {"root": plant(tmp_path, {KUBELET_MAIN: HEAD}), "drop_ins": K}
    KUBELET.install("a", {"maxPods": 2}, **where)
    KUBELET.remove("a", **where)
    assert KUBELET.check(**where) == []


def test_a_removal_that_breaks_the_program_needs_force(root):
    CRIO.install("a", {"crio": {"runtime": {"runtimes": {"kata": {"runtime_path": "k"}}}}}, root=root)
    CRIO.install("b", {"crio": {"runtime": {"default_runtime": "kata"}}}, root=root)
    assert refusal(CRIO.remove, "a", root=root).code == "missing-default-runtime"
    assert [one.code for one in CRIO.plan_remove("a", force=True, root=root).warnings] == [
        "missing-default-runtime"
    ]


def test_concurrent_writers_and_stale_plans(root):
    def add(name):
        return NETWORKMANAGER.install(name, {"keyfile": {"unmanaged-devices+": name}}, root=root)

    stale = NETWORKMANAGER.plan_install("z", {"main": {"dns": "none"}}, root=root)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "bcde"))
    assert NETWORKMANAGER.load(root=root).value("keyfile.unmanaged-devices") == "a,b,c,d,e"
    assert refusal(stale.apply).code == "stale-plan"


def test_a_failed_restart_is_rolled_back(root):
    before = snapshot(root)
    assert (
        refusal(CRIO.install, "a", {"crio": {"root": "/r"}}, root=root, restart="false").code
        == "restart-failed"
    )
    assert snapshot(root) == before


@pytest.mark.slow
def test_crio_never_sees_a_temporary_file(root):
    """It reads every name in its folder."""
    step = 1
    while killed_at_step(
        step, lambda: CRIO.install("a", {"crio": {"root": "/r"}}, root=root, restart="true")
    ):
        assert set(CRIO.load(root=root).files) <= {"/etc/crio/crio.conf", f"{C}/a.conf"}
        step += 1
    assert step > 3
    assert CRIO.load(root=root).value("crio.root") == "/r"


def test_the_commands(root):
    plant(root, {"/a.yaml": "l: [{id: 1}]", "/b.json": "{}", "/d/b.toml": "l = [{id = 2}]", "/d/c.ini": ""})
    plain = ["--system", "plain", "--root", str(root), "--drop-ins", "/d", "--rule", "l=by_key(id)"]

    def result(*line):
        code, printed, _ = run([*line, *plain], "json")
        return code, json.loads(printed)

    assert result("dump", "/a.yaml") == (0, {"l": [{"id": 1}, {"id": 2}]})
    assert result("get", "l[0].id") == (0, 2)
    assert [row.get("skipped") for row in result("files")[1]] == [None, "wrong-suffix"]
    assert [found["code"] for found in result("check")[1]] == ["file-not-read"]
    assert result("check", "--ignore", "file-not-read") == (0, [])
    assert result("check", "--drop-ins", "/typo")[1][-1]["code"] == "glob-matches-nothing"
    assert result("diff", "/a.yaml", "/b.json")[1]["changed"][0]["after"] == [{"id": 2}]
    assert result("install", "x", f"{root}/a.yaml")[1]["files"] == ["/d/x.yaml"]
    assert result("remove", "x")[1]["files"] == ["/d/x.yaml"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("dump --system plain", "has no files of its own"),
        ("dump --system kubelet --defaults", "--defaults is only for"),
        ("dump --system crio --containerd 2.1", "--containerd is only for"),
        ("dump --system crio --rule a=union", "--rule is only for"),
        ("dump --drop-ins /d", "takes no --drop-ins"),
        ("dump /a --system plain --rule a", "is not PATTERN=STRATEGY"),
        ("dump /a --system plain --rule a=b", "unknown strategy"),
        ("dump --system systemd", "needs a unit's name"),
        ("diff --system crio", "needs two trees"),
    ],
)
def test_options_that_do_not_fit(tmp_path, line, cause):
    code, _, message = run([*line.split(), "--root", str(tmp_path)], "text")
    assert code == 2
    assert cause in message


SECRET = "Zq7leak9"
LEAKS = {
    "psk": ("networkmanager", f"[s]\npsk={{a {SECRET} b\npsk=[{SECRET}x # c\nwifi.wep-key0={SECRET}y\npsk+={SECRET}z"),
    "broken line": ("networkmanager", f"[s]\n; password = {SECRET}"),
    "condition": ("networkmanager", f"[.config]\nenable=0\n[s]\n802-1x.password={SECRET}\nuri=http://u:{SECRET}@h"),
    "header": ("kubelet", f"{HEAD}staticPodURLHeader:\n  X-Key:\n  - {SECRET}\n---\ns: {{token: {SECRET}2}}"),
    "block": ("kubelet", f"{HEAD}s:\n  secret: &a {SECRET}\n  token: *a\n  password: |\n    {SECRET}2\n    {SECRET}3\n"),
    "broken yaml": ("kubelet", f'{HEAD}s:\n  password: "{SECRET}\n  x: ['),
    "json": ("kubelet", f'{{"s": {{"password": "{SECRET}", "password": "{SECRET}2"}}}}'),
}  # fmt: skip


@pytest.mark.sample(2)
@pytest.mark.parametrize(("system", "text"), LEAKS.values(), ids=LEAKS)
@pytest.mark.parametrize("form", ["text", "json"])
def test_no_command_prints_a_credential(root, system, text, form):
    plant(
        root, {"/f": text, "/d/a.conf": text, "/d/b.conf": text.replace(SECRET, SECRET + "0"), "/d/c": text}
    )
    lines = [["explain", "s"], ["explain", "staticPodURLHeader"], ["files"], ["check"]]
    for line in [*lines, ["install", "z", f"{root}/f", "--dry-run"]]:
        _, printed, errors = run([*line, "--system", system, "--root", str(root), "--drop-ins", "/d"], form)
        assert SECRET not in printed + errors, line


def test_a_drop_in_with_a_credential_is_private(root):
    NETWORKMANAGER.install("a", {"s": {"psk": SECRET}}, root=root)
    assert (root / N[1:] / "a.conf").stat().st_mode & 0o077 == 0


def test_a_suffix_in_the_name_chooses_the_format(root):
    assert APP.install("50-a.yaml", {"x": 2}, root=root).files == ["/app/d/50-a.yaml"]
    assert APP.remove("50-a", root=root).files == ["/app/d/50-a.yaml"]
