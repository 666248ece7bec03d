"""The kubelet, CRI-O and NetworkManager: what they load, and what `check` finds."""

# ruff: noqa: E501 - the tables have one case to a line

import json
from random import Random

import pytest
from trees import (
    HEAD,
    KUBELET_FOLDER,
    KUBELET_MAIN,
    NM_FOLDERS,
    NM_MAIN,
    Link,
    assert_accounted_for,
    fates,
    kubelet_tree,
    networkmanager_tree,
    plant,
    refusal,
)

from confmerge import ConfigError
from confmerge._checks.systems import checks_of
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER

from support import FIXTURES, leaves

SYSTEMS = {"kubelet": KUBELET, "crio": CRIO, "networkmanager": NETWORKMANAGER}
RECORDED = [
    pytest.param(system, case, id=f"{name}-{case['name']}")
    for name, system in SYSTEMS.items()
    for case in map(json.loads, (FIXTURES / "systems" / f"{name}.jsonl").read_bytes().splitlines())
    if not case["name"].startswith("quirk-")
]
K, C, (LIB, RUN, N) = KUBELET_FOLDER, "/etc/crio/crio.conf.d", NM_FOLDERS


def unit(name, flags, more=""):
    flags += " --kubeconfig=/k" if name == "kubelet" else ""
    return {f"/etc/systemd/system/{name}.service": f"[Service]\n{more}\nExecStart=/usr/bin/{name} {flags}\n"}


KUBELET_NODE = {
    KUBELET_MAIN: HEAD,
    f"{K}/0.conf": HEAD,
    **unit("kubelet", f"--config {KUBELET_MAIN} --config-dir={K}"),
}


@pytest.mark.sample(14)
@pytest.mark.parametrize(("system", "case"), RECORDED)
def test_recorded_answers_of_the_real_programs(tmp_path, system, case):
    where = {"root": plant(tmp_path, case["files"]), "drop_ins": [K] * (system is KUBELET)}
    errors = [found for found in system.check(**where) if found.severity == "error"]
    if "error" in case:
        assert refusal(system.load, **where).file == errors[0].file
        assert errors[0].file in case["error"] or system is KUBELET
        return
    config = system.load(**where)
    values = {name: value for name, value in config.to_dict().items() if name not in ("apiVersion", "kind")}
    assert (leaves(values), errors) == (leaves(case["expected"]), [])
    assert_accounted_for(config)


@pytest.mark.sample(6)
@pytest.mark.parametrize("seed", range(200))
@pytest.mark.parametrize("system", [KUBELET, NETWORKMANAGER], ids=["kubelet", "networkmanager"])
def test_every_line_of_a_random_tree_is_accounted_for(tmp_path, system, seed):
    files = (
        KUBELET_NODE | kubelet_tree(Random(seed)) if system is KUBELET else networkmanager_tree(Random(seed))
    )
    findings = system.check(root=plant(tmp_path, files))
    try:
        assert_accounted_for(system.load(root=tmp_path))
    except ConfigError as error:
        assert error.origin in [found.origin for found in findings]


@pytest.mark.parametrize(
    ("system", "files", "read"),
    [
        pytest.param(
            KUBELET,
            unit("kubelet", "$A", 'Environment="A=--config=/m --config-dir /d"'),
            "/m /d/a.conf",
            id="kubelet",
        ),
        pytest.param(
            KUBELET, unit("kubelet", "--config a.conf", "WorkingDirectory=/d"), "/d/a.conf", id="relative"
        ),
        pytest.param(
            KUBELET, unit("kubelet", "--config-dir /d"), "/d/a.conf", id="kubelet without a main file"
        ),
        pytest.param(
            KUBELET,
            {KUBELET_MAIN: HEAD, f"{K}/a.conf": HEAD},
            KUBELET_MAIN,
            id="kubelet has no default folder",
        ),
        pytest.param(
            KUBELET,
            {"/l": Link("d"), **unit("kubelet", "--config /m --config-dir /l/")},
            "/m /l/a.conf",
            id="a link with a slash",
        ),
        pytest.param(
            CRIO, unit("crio", "-c /m", "Environment=CONTAINER_CONFIG_DIR=/d"), "/m /d/a.conf", id="crio"
        ),
        pytest.param(
            CRIO, {f"{C}/a": "", **unit("crio", "-c /m --config-dir=")}, "/m", id="crio without a folder"
        ),
        pytest.param(
            NETWORKMANAGER,
            unit("NetworkManager", "--config=/m --system-config-dir=/d"),
            "/d/a.conf /m",
            id="nm",
        ),
    ],
)
def test_the_unit_names_the_files(tmp_path, system, files, read):
    text = HEAD if system is KUBELET else ""
    assert system.load(root=plant(tmp_path, {"/m": text, "/d/a.conf": text, **files})).files == read.split()


def test_a_broken_unit_matters_only_if_it_decides_the_files(tmp_path):
    plant(tmp_path, {"/m": HEAD, **unit("kubelet", "--config /m", "EnvironmentFile=/gone")})
    assert refusal(KUBELET.load, root=tmp_path).code == "missing-file"
    assert KUBELET.load(root=tmp_path, config="/m").files == ["/m"]


@pytest.mark.parametrize(
    ("text", "value"),
    [("n", False), ("ON", True), ("0o17", 15), ("017", 15), ("09", 9), ("1e3", 1000), ("1_0", 10), (".5", 0.5),
     ("2020-01-01", "2020-01-01"), ("1:30", "1:30"), ("'n'", "n"), ("=", "=")],
)  # fmt: skip
def test_the_kubelet_reads_scalars_as_go_does(tmp_path, text, value):
    assert repr(KUBELET.load(root=plant(tmp_path, {KUBELET_MAIN: f"{HEAD}x: {text}"}))["x"]) == repr(value)


def test_the_kubelets_lost_lines_are_explained(tmp_path):
    files = {
        KUBELET_MAIN: f"{HEAD}maxPods: 1\nmaxPods: 2",
        f"{K}/a.conf": f"{HEAD}---\nmaxPods: 3",
        f"{K}/b.yaml": "maxPods: 4",
    }
    config = KUBELET.load(root=plant(tmp_path, KUBELET_NODE | files))
    assert fates(config, "maxPods") == [
        ("b.yaml", 1, "wrong-suffix"),
        ("config.yaml", 3, "overridden"),
        ("config.yaml", 4, "effective"),
        ("a.conf", 4, "not-read"),
    ]


def test_lines_inside_a_repeated_key_or_a_second_document_keep_their_places(tmp_path):
    text = f"{HEAD}x: &x 1\nt:\n  a: [1,\n    2]\n  token: hunter22\nt: {{}}\nz: *x\nz: 2\n---\nl:\n- 1"
    config = KUBELET.load(root=plant(tmp_path, {KUBELET_MAIN: text}))
    assert [item.origin[1:] for item in config.explain("t.a")[0].items] == [(5, 7), (6, 5)]
    assert fates(config, "z") == [("config.yaml", 9, "overridden"), ("config.yaml", 10, "effective")]
    assert config.explain("l")[0].items[0].origin[1:] == (13, 3)
    findings = "".join(map(str, KUBELET.check(root=tmp_path)))
    assert "sets t again" in findings
    assert "hunter22" not in findings + str(config.explain("t.token"))


def test_crio_matches_fields_but_not_names_in_any_case(tmp_path):
    files = {
        f"{C}/a": "crio.runtime.pids_limit = 1",
        f"{C}/b": "[CRIO.Runtime]\nPIDS_Limit = 2\nruntimes.Kata.Runtime_Path = 'k'\n[crio]",
    }
    config = CRIO.load(root=plant(tmp_path, files))
    assert config.value("crio.runtime") == {"pids_limit": 2, "runtimes": {"Kata": {"runtime_path": "k"}}}
    assert_accounted_for(config)


def test_what_a_program_passes_over_is_not_in_effect(tmp_path):
    config = CRIO.load(
        root=plant(tmp_path, crio(a="x = 1\ncrio.runtime.conmon = 'old'", b=f"{RUNC}monitor_path = 'new'")[1])
    )
    assert fates(config, "x") == [("a", 1, "unknown-key")]
    assert config.to_dict() == {
        "crio": {"runtime": {"conmon": "old", "runtimes": {"runc": {"monitor_path": "old"}}}}
    }
    assert config.origin("crio.runtime.runtimes.runc.monitor_path").short == f"{C}/a:2"
    assert_accounted_for(config)
    config = KUBELET.load(
        root=plant(tmp_path, kubelet(a="maxpods: 1", b="maxPods: 2\nmergeDefaultEvictionSettings: true")[1])
    )
    assert (config["maxPods"], config.origin("maxPods").short) == (1, f"{K}/a.conf:3")
    assert fates(config, "mergeDefaultEvictionSettings") == [("b.conf", 4, "invalid")]
    assert_accounted_for(config)


def test_networkmanager_applies_what_was_set_at_run_time(tmp_path):
    internal = "[main]\n.was.a=1\n.set.a=x\n.was.b=9\n.set.b=y\n.set.c=z\n.was.d=4\n"
    files = {NM_MAIN: "[main]\na=1\nb=2\nd=4", "/var/lib/NetworkManager/NetworkManager-intern.conf": internal}
    config = NETWORKMANAGER.load(root=plant(tmp_path, files))
    assert config.to_dict() == {"main": {"a": "x", "b": "2", "c": "z"}}
    assert_accounted_for(config)


def kubelet(main="", **drop_ins):
    return KUBELET, KUBELET_NODE | {KUBELET_MAIN: HEAD + main} | {
        f"{K}/{n}.conf": HEAD + t for n, t in drop_ins.items()
    }


def crio(**drop_ins):
    return CRIO, {f"{C}/{name}": text for name, text in drop_ins.items()}


def nm(**drop_ins):
    return NETWORKMANAGER, {f"{N}/{name}.conf": text for name, text in drop_ins.items()}


RUNC, DEVICES = "[crio.runtime.runtimes.runc]\n", "[keyfile]\nunmanaged-devices"
# Each tree, and all that `check` finds in it: the code, and the end of its place.
FINDINGS = {
    "sound kubelet": (kubelet("maxPods: 1", a="maxPods: 2\nkubeReserved: {cpu: 1m}\n---\n# end"), ""),
    "sound crio": (crio(a=f"{RUNC}runtime_root = 'a'\n[crio.runtime]\ndefault_runtime = 'runc'", b=f"{RUNC}runtime_root = 'a'\nruntime_path = 'b'"), ""),
    "sound nm": (nm(a=f"{DEVICES}=a\n[connectivity]\nuri=http://a/#b", b=f"{DEVICES}+=b\nunmanaged-devices-=a"), ""),
    "no kind": ((KUBELET, {KUBELET_MAIN: "maxPods: 1"}), "wrong-kind config.yaml:1"),
    "a merged key repeats": (kubelet(a="x: &x {a: 1}\ny:\n  <<: *x\n  a: 2"), "duplicate-key a.conf:6"),
    "suffix": ((KUBELET, KUBELET_NODE | {f"{K}/a.yaml": "", f"{K}/b.conf~": ""}), "file-not-read a.yaml file-skipped b.conf~"),
    "unnamed folder": ((KUBELET, {KUBELET_MAIN: HEAD, f"{K}/a.conf": ""}), "file-not-read a.conf"),
    "linked folder": ((KUBELET, {KUBELET_MAIN: HEAD, "/d/a.conf": "", "/l": Link("d"), **unit("kubelet", f"--config {KUBELET_MAIN} --config-dir /l")}), "file-not-read a.conf"),
    "second document": (kubelet(a="---\n# why\n[broken"), "line-dropped a.conf:5"),
    "two cases": (kubelet(a="maxpods: 1", b="maxPods: 2"), "miscased-key a.conf:3"),
    "capital": (kubelet(a="MaxPods: 1\nfeatureGates: {MemoryQoS: true}"), "miscased-key a.conf:3"),
    "relative path": (kubelet("resolvConf: r", a="staticPodPath: pods"), "main-file-only a.conf:3"),
    "eviction": (kubelet("evictionHard: {memory.available: 1Gi}", a="mergeDefaultEvictionSettings: true"), "defaults-discarded config.yaml:3 line-dropped a.conf:3"),
    "eviction merged": (kubelet("evictionHard: {memory.available: 1Gi}\nmergeDefaultEvictionSettings: true"), ""),
    "eviction null": (kubelet(a="evictionHard: null"), "defaults-discarded a.conf:3"),
    "pulls": (kubelet(a="maxParallelImagePulls: 5"), "serial-pulls a.conf:3"),
    "pulls unfrozen": (kubelet(a="maxParallelImagePulls: 5\nserializeImagePulls: null"), "serial-pulls a.conf:3"),
    "no main": ((KUBELET, {f"{K}/a.conf": HEAD, **unit("kubelet", f"--config-dir {K}")}), "no-main-file kubelet.service:3"),
    "no --config": ((KUBELET, {KUBELET_MAIN: HEAD, **unit("kubelet", "--v=2")}), "file-not-read config.yaml"),
    "a script": ((KUBELET, {KUBELET_MAIN: HEAD, "/etc/systemd/system/kubelet.service": "[Service]\nExecStart=/start"}), ""),
    "flag": ((KUBELET, {KUBELET_MAIN: f"{HEAD}maxPods: 1\nport: 2\naddress: ''", **unit("kubelet", f"--config {KUBELET_MAIN} --max-pods 3 --port=2 --address=::1")}), "unit-wins config.yaml:3"),
    "unknown flag": ((KUBELET, {KUBELET_MAIN: HEAD, **unit("kubelet", f"--config {KUBELET_MAIN} --network-plugin=cni")}), "bad-flag kubelet.service:3"),
    "members commented out": (kubelet("featureGates: {MemoryQoS: true}", a="featureGates:\n#  B: true"), "table-replaced a.conf:3"),
    "a null that is meant": (kubelet("featureGates: {MemoryQoS: true}", a="featureGates: null"), ""),
    "conflict": (kubelet(a="maxPods: 1", b="maxPods: 2", c="maxPods: 2"), "drop-in-conflict c.conf:3"),
    "peer's list": (kubelet(a="clusterDNS: [10.0.0.1]", b="clusterDNS: [10.0.0.2]"), "list-replaced b.conf:3"),
    "main's list": (kubelet("clusterDNS: [10.0.0.1]", b="clusterDNS: [10.0.0.2]"), "list-overridden b.conf:3"),
    "backup": (crio(**{"a.conf": "", "a.conf.rpmsave": "", "disabled/b.conf": ""}), "stray-file a.conf.rpmsave stray-file b.conf"),
    "readme": (crio(README="Put drop-ins here."), "stray-file README:1 syntax-error README:1"),
    "partial runtime": (crio(a=f"{RUNC}runtime_root = 'a'\nruntime_path = 'b'", b=f"\n{RUNC}runtime_root = 'a'"), "table-replaced b:2"),
    "repeated, then partial": (crio(a=f"{RUNC}runtime_root = 'a'", b=f"{RUNC}runtime_root = 'a'", c=RUNC), "table-replaced c:1"),
    "storage": (crio(a="crio.storage_option = ['o.size=1']", b="crio.storage_option = ['o.size=2']"), "option-twice b:1"),
    "conmon": (crio(a="crio.runtime.conmon = 'old'", b=f"{RUNC}monitor_path = 'new'"), "old-and-new-name b:2"),
    "no runtime": (crio(a="crio.runtime.default_runtime = 'kata'"), "missing-default-runtime a:1"),
    "overridden type": (crio(a="crio.runtime.pids_limit = 'many'", b="crio.runtime.pids_limit = 9"), "wrong-type a:1 drop-in-conflict b:1"),
    "wrong header": (crio(a="crio.image.pids_limit = 1"), "unknown-key a:1"),
    "misspelt key": (crio(a="crio.runtime.pids_limitt = 1"), "unknown-key a:1"),
    "refused value": (crio(a="crio.runtime.cgroup_manager = 'sysd'"), "bad-value a:1"),
    "refused item": (crio(a="crio.runtime.default_ulimits = ['nofile']"), "bad-value a:1"),
    "runtime's type": (crio(a=f"{RUNC}runtime_type = 'kata'"), "bad-value a:2"),
    "monitor's cgroup": (crio(a=f"{RUNC}monitor_cgroup = 'system'"), "bad-value a:2"),
    "no program is needed": (crio(a=f"{RUNC}runtime_path = '/absent/runc'"), ""),
    "no header": (crio(a="pids_limit = 1"), "unknown-key a:1"),
    "erased devices": (nm(a=f"{DEVICES}+=a", b=f"{DEVICES}=b"), "list-replaced b.conf:2"),
    "plus on no list": (nm(a="[main]\ndns+=x\nplugins += y"), "line-dropped a.conf:2 line-dropped a.conf:3"),
    "plus twice": (nm(a=f"{DEVICES}+=a\nunmanaged-devices+=b"), "repeated-key a.conf:2"),
    "old line ends": (nm(a="# a\r[main]\rdns=none\r"), "line-dropped a.conf:1"),
    "remark": (nm(a="[main]\ndns=none # why"), "comment-in-value a.conf:2"),
    "remark without a space": (nm(a="[main]\ndns=none# why"), "comment-in-value a.conf:2"),
    "run": ((NETWORKMANAGER, {f"{RUN}/a.conf": "[main]\ndns=a", NM_MAIN: "[main]\ndns=b"}), "main-file-wins NetworkManager.conf:2"),
    "vendor": ((NETWORKMANAGER, {f"{LIB}/a.conf": "[main]\ndns=a", NM_MAIN: "[main]\ndns=b"}), ""),
    "condition": (nm(a="[.config]\nenable=maybe"), "file-skipped a.conf bad-condition a.conf:2"),
    "version": (nm(a="[.config]\nenable=nm-version-min:1.40"), "assumed-version a.conf:2"),
    "null link": (nm(a=Link("/dev/null")), "unreadable-file a.conf"),
    "bom": (nm(a="\ufeff[main]"), "byte-order-mark a.conf:1"),
}  # fmt: skip


@pytest.mark.sample(9)
@pytest.mark.parametrize(("node", "expected"), FINDINGS.values(), ids=FINDINGS)
def test_findings(tmp_path, node, expected):
    findings = node[0].check(root=plant(tmp_path, node[1]))
    assert " ".join(f"{found.code} {found.origin.short.rpartition('/')[2]}" for found in findings) == expected
    assert all(found.help for found in findings)


def test_each_code_is_tested():
    loaders = [system._load_class for system in (KUBELET, CRIO, NETWORKMANAGER)]
    checks = [check for loader in loaders for check in checks_of(loader) if check.in_proofs]
    codes = {code for check in checks for code in check.codes}
    codes -= {"invalid-value", "unknown-variable"}  # these need a model, which no built-in system has
    assert codes <= {word for _, expected in FINDINGS.values() for word in expected.split()}


def test_a_part_of_crios_config_may_rely_on_other_files(tmp_path):
    part = "[crio.runtime]\ndefault_runtime = 'kata'\n[crio.api]\nstream_enable_tls = true\n"
    root = plant(tmp_path / "node", {f"{C}/10-kata.conf": part})
    (tmp_path / "typo.conf").write_text(part + "stream_port = 1\n")
    assert [found.code for found in CRIO.check(root=root)] == ["missing-default-runtime", "bad-value"]
    assert CRIO.check(config=f"{root}{C}/10-kata.conf") == []
    assert CRIO.check(drop_ins=f"{root}{C}") == []
    assert [found.code for found in CRIO.check(config=tmp_path / "typo.conf")] == ["wrong-type"]


@pytest.mark.parametrize(("version", "codes"), [("1.30.4", []), ("1.31.0", ["missing-default-runtime"])])
def test_crios_built_in_runtime_is_that_of_the_packaged_version(tmp_path, version, codes):
    files = {
        f"{C}/a": "crio.runtime.default_runtime = 'runc'",
        "/var/lib/dpkg/status": f"Package: cri-o\nStatus: install ok installed\nVersion: {version}-1.1\n",
    }
    assert [found.code for found in CRIO.check(root=plant(tmp_path, files | unit("crio", "")))] == codes


@pytest.mark.parametrize(
    ("version", "expected", "null"),
    [
        (
            "1.31",
            {"maxPods": 1, "resolvConf": "/main", "kubeReserved": {"cpu": "1m"}},
            "only what an earlier",
        ),
        ("1.32", {"resolvConf": "/drop-in", "kubeReserved": {}}, "null deletes the key"),
    ],
)
def test_the_kubelets_drop_ins_merge_as_in_the_version_given(tmp_path, version, expected, null):
    _, files = kubelet(
        "maxPods: 1\nresolvConf: /main\nkubeReserved: {cpu: 1m}",
        a="maxPods: 2\nresolvConf: /drop-in\npodPidsLimit: 5",
        b="maxPods: null\npodPidsLimit: null\nkubeReserved: {cpu: null}",
    )
    config = KUBELET.load(root=plant(tmp_path, files), kubelet=version)
    assert config.to_dict() == {**KUBELET._load_class.required, **expected}
    assert any(null in (entry.reason or "") for entry in config.explain("maxPods"))
    assert_accounted_for(config)


@pytest.mark.parametrize("version", ["1.31", "1.32"])
def test_a_null_beats_a_drop_in_even_if_the_main_files_value_comes_back(tmp_path, version):
    folder = "/etc/kubelet.d"
    head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: "
    values = {"/config.yaml": "50", f"{folder}/a.conf": "60", f"{folder}/b.conf": "null"}
    root = plant(tmp_path, {path: head + value for path, value in values.items()})
    findings = KUBELET.check(root=root, config="/config.yaml", drop_ins=[folder], kubelet=version)
    assert [(found.code, found.file) for found in findings] == [("drop-in-conflict", f"{folder}/b.conf")]


@pytest.mark.parametrize(("version", "codes"), [("1.31", []), ("1.32", ["defaults-discarded"])])
def test_a_null_discards_the_default_thresholds_only_from_1_32(tmp_path, version, codes):
    root = plant(tmp_path, kubelet(a="evictionHard: null")[1])
    assert [found.code for found in KUBELET.check(root=root, kubelet=version)] == codes
