"""Each code's own example is in fixtures/codes/."""

import json

import pytest
import tomli

from confmerge import ConfigError, containerd

from support import CRI, FIXTURES, IMAGES, IMPORTS, RELEASES, RUNTIME, command, write

V2, V3 = "version = 2\n", "version = 3\n"
RUNC = 'runtime_type = "io.containerd.runc.v2"\n'


@pytest.fixture
def check(tmp_path):
    def check(release, main, *drop_ins):
        files = {f"conf.d/{number}.toml": text for number, text in enumerate(drop_ins)}
        write(tmp_path, files | {"config.toml": IMPORTS * bool(drop_ins) + main})
        return containerd.check("/config.toml", release, root=tmp_path)

    return check


def codes(findings):
    return [finding.code for finding in findings if finding.severity != "note"]


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    "case", sorted((FIXTURES / "containerd/reports").iterdir()), ids=lambda path: path.name
)
def test_each_report_is_caught_on_each_release_that_it_lists(case):
    problem = tomli.loads((case / "expected.toml").read_text())["problem"]
    for release in problem["releases"]:
        findings = containerd.check("/config.toml", release, root=case / "tree")
        assert any(
            found.severity != "note"
            and found.file[1:] in problem["in"]
            and problem["mentions"] in found.message
            for found in findings
        ), release


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_own_defaults_are_clean_and_at_most_a_note_on_later_ones(check, tmp_path, release):
    defaults = containerd.load(write(tmp_path, {"config.toml": ""}), release, defaults=True).to_toml()
    assert check(release, defaults) == []
    defaults = defaults.replace("enable_cdi = false\n", "")  # 1.7's, which 2.4 overrules
    assert [
        code for later in RELEASES[RELEASES.index(release) :] for code in codes(check(later, defaults))
    ] == []


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("main", "drop_in"),
    [
        (f'{V2}[{CRI}]\nsandbox_image = "a"', f'{V2}[{CRI}]\nsandbox_image = "b"'),
        (
            f"{V2}oom_score = 0\ndisabled_plugins = []",
            f'{V2}oom_score = 1\ndisabled_plugins = ["io.containerd.internal.v1.opt"]',
        ),
        (f'{V2}[grpc]\naddress = "/a"\n[ttrpc]\naddress = ""', f"{V2}[grpc]\n[plugins]"),
        (f'{V2}[{CRI}.containerd]\nsnapshotter = "overlayfs"', V2),
        (
            f"{V2}[{CRI}.containerd.runtimes]\nrunc.{RUNC}vm.runtime_type = 'k.v1'\nvm.options.Any = 1",
            V2,
        ),
    ],
    ids=["override", "zeros overridden", "bare headers", "default snapshotter", "options of a shim"],
)
def test_harmless_trees_are_quiet(check, main, drop_in):
    assert check(None, main, drop_in) == []


def test_as_many_faults_as_one_run_can_find(check):
    findings = check("2.1", "oom_score = 'x'\ntypo = 1", "[a]\n[a]\n[b]\n[b]", "a = ", 'imports = ["gone"]')
    assert codes(findings) == [
        "wrong-type",
        "unknown-key",
        "duplicate-table",
        "duplicate-table",
        "syntax-error",
        "missing-import",
    ]
    assert [str(line.origin) for line in findings[2].related] == ["/conf.d/0.toml:1:1", "/config.toml:1:12"]


@pytest.mark.parametrize("fault", ["[debug]\n[debug]", "[debug\n", "oom_score = "])
def test_a_broken_main_file_does_not_hide_the_faults_of_its_drop_ins(check, fault):
    findings = check(None, V3 + fault, "a = ", f"{V3}[{IMAGES}]\nsnapshotter = 'native'")
    assert [(found.file, found.releases) for found in findings] == [
        ("/config.toml", RELEASES[2:]),
        ("/conf.d/0.toml", RELEASES[2:]),
    ]


def test_a_key_that_a_later_patch_added_says_so(check):
    (finding,) = check("1.7.13", f"{V2}[{CRI}]\nimage_pull_with_sync_fs = true")
    assert "later patches have it, such as 1.7.34" in finding.help


def test_an_old_name_in_the_right_table_is_not_blamed_on_the_table(check):
    (finding,) = check("2.1", f"{V3}[{RUNTIME}.containerd.runtimes.runc]\nsandbox_mode = 'shim'")
    assert finding.message.endswith("runc.sandbox_mode, which is another config version's name")


def test_one_cause_is_one_finding_with_its_releases(check):
    (finding,) = check(
        None, f'{V2}[{CRI}]\nsandbox_image = "a"\nenable_selinux = true\ncni.conf_dir = "/c"', f"{V2}[{CRI}]"
    )
    assert (finding.code, str(finding.origin), finding.source_line) == (
        "table-replaced",
        "/conf.d/0.toml:2:1",
        f"[{CRI}]",
    )
    assert [line.origin.line for line in finding.related] == [4, 5, 6]
    assert finding.releases == RELEASES[:2]


def test_only_releases_that_accept_the_main_files_version(check):
    assert [finding.releases for finding in check(None, f"{V3}typo = 1")] == [RELEASES[2:]]


MISPLACED_KEYS = {
    "typo": (f"{V2}[{CRI}]\nsandbox_imag = 'x'", "did you mean sandbox_image?"),
    "one table up": (f"{V2}[{CRI}]\nsnapshotter = 'x'", f"it belongs at {CRI}.containerd.snapshotter"),
    "other plugin": (f"{V3}[{RUNTIME}.containerd]\nsnapshotter = 'x'", f"it belongs at {IMAGES}.snapshotter"),
    "option in runtime": (
        f"{V3}[{RUNTIME}.containerd.runtimes.runc]\nSystemdCgroup = true",
        "runtimes.runc.options.SystemdCgroup",
    ),
    "old option in runtime": (
        f"{V2}[{CRI}.containerd.runtimes.runc]\nsystemd_cgroup = true",
        "runc.options.SystemdCgroup",
    ),
    "old name": (f"{V3}[{RUNTIME}]\nsandbox_image = 'x'", f"{IMAGES}.pinned_images.sandbox"),
    "disabled": (f"{V2}[{CRI}]\ndisabled = true", 'write disabled_plugins = ["io.containerd.grpc.v1.cri"]'),
    "disable": (f"{V2}[{CRI}]\ndisable = true", 'write disabled_plugins = ["io.containerd.grpc.v1.cri"]'),
    "enabled": (
        f"{V3}[{IMAGES}]\nenabled = false",
        'write disabled_plugins = ["io.containerd.cri.v1.images"]',
    ),
    "disabled in v1": ("[plugins.cri]\ndisabled = true", 'write disabled_plugins = ["cri"]'),
    "disabled at top": (f"{V2}disabled = true", "unless disabled_plugins"),
    "own switch": (f"{V2}[plugins.'io.containerd.nri.v1.nri']\ndisabled = true", "switch is disable = true"),
    "switch in subtable": (f"{V3}[{RUNTIME}.cni]\ndisable = true", "remove it, or check"),
    "common name": (f"{V3}[{RUNTIME}]\nroot_path = 'x'", "remove it, or check"),
    "far typo": (f"{V3}[{RUNTIME}]\npause_treshold = 0.1", "remove it, or check"),
    "other's key": (
        f"{V3}[{RUNTIME}]\npause_threshold = 0.1",
        "unless it is under the wrong header; then it belongs",
    ),
    "list in plugin": (f"{V3}[{RUNTIME}]\ndisable_plugins = ['x']", "disabled_plugins belongs at the top"),
    "key at top": (f"{V2}sandbox_image = 'x'", f"it belongs at {CRI}.sandbox_image"),
    "imports in table": (f"{V3}[debug]\nimports = ['a']", "belongs at the top of the file"),
    "removed key": (f"{V2}[{CRI}]\nsystemd_cgroup = true", "set SystemdCgroup in"),
    "option typo": (
        f"{V3}[{RUNTIME}.containerd.runtimes.runc.options]\nsystemd_cgroup = true",
        "did you mean SystemdCgroup?",
    ),
    "plugin typo": (
        f"{V3}[plugins.'io.containerd.cri.v1.image']\nsnapshotter = 'x'",
        '"io.containerd.cri.v1.images"',
    ),
    "unquoted plugin": (f"{V3}[plugins.io.containerd.cri.v1.images]\nsnapshotter = 'x'", "in quotes"),
    "unquoted mirror": (
        f"{V2}[{CRI}.registry.mirrors.docker.io]\nendpoint = ['x']",
        'in quotes: "docker.io"',
    ),
    "unquoted login": (
        f"{V3}[{IMAGES}.registry.configs.my.registry.io.auth]\nusername = 'x'",
        '"my.registry.io"',
    ),
    "table typo": (
        f"{V3}[{RUNTIME}.containerd.runtimes.runc.option]\nsnapshotter = 'x'",
        "did you mean options?",
    ),
    "unquoted timeout": (
        f"{V3}[timeouts]\nio.containerd.timeout.shim.load = '5s'",
        "put the whole name in quotes",
    ),
    "timeout typo": (
        f"{V3}[timeouts]\n'io.containerd.timeout.shim.lod' = '5s'",
        'mean "io.containerd.timeout.shim.load"',
    ),
}


@pytest.mark.sample(5)
@pytest.mark.parametrize(("text", "help"), MISPLACED_KEYS.values(), ids=MISPLACED_KEYS)
def test_help_names_the_right_key_or_place(check, text, help):
    (finding,) = check("2.1", text)
    assert help in finding.help


MORE_FAULTS = {
    "empty default runtime": (
        "1.7",
        f'{V2}[{CRI}.containerd]\ndefault_runtime_name = ""',
        "missing-default-runtime",
    ),
    "tls and config_path": (
        "1.7",
        f'{V2}[{CRI}.registry]\nconfig_path = "/h"\nconfigs.a.tls.ca_file = "x"',
        "config-path-conflict",
    ),
    "default config_path": (
        "2.2.0",
        f'{V2}[{CRI}.registry]\nmirrors.a.endpoint = ["x"]',
        "config-path-conflict",
    ),
    "no_pivot": ("1.6", f"{V2}[{CRI}.containerd]\nno_pivot = true", "legacy-runtime-option"),
    "runtime_root": (
        "1.6",
        f'{V2}[{CRI}.containerd.runtimes.runc]\n{RUNC}runtime_root = "/r"',
        "legacy-runtime-option",
    ),
    "no unit": ("1.7", f'{V2}[{CRI}]\nstream_idle_timeout = "4"', "bad-duration"),
    "spelt unit": ("2.1", f'{V3}[{IMAGES}]\nimage_pull_progress_timeout = "5 min"', "bad-duration"),
    "days": ("2.3", f'{V3}[{RUNTIME}]\ndrain_exec_sync_io_timeout = "1d"', "bad-duration"),
    "empty timeout": ("2.1", f'{V3}[timeouts]\n"io.containerd.timeout.shim.load" = ""', "bad-duration"),
    "renamed plugin": (
        "2.1",
        f'{V3}disabled_plugins = ["io.containerd.internal.v1.restart"]',
        "wrong-version-name",
    ),
    "grpc in v4": ("2.3", 'version = 4\n[grpc]\naddress = "/a"', "wrong-version-name"),
    "images on 1.x": ("1.7", f"{V2}[{IMAGES}]\nsnapshotter = 'native'", "wrong-version-name"),
    "bin_dirs on 2.0": ("2.0", f"{V3}[{RUNTIME}.cni]\nbin_dirs = ['/b']", "unknown-key"),
    "quoted version": ("1.7", f'version = "2"\n[{CRI}]\nsandbox_image = "p"', "wrong-type"),
    "runtime in missing file": (
        "2.1",
        f"{V2}imports = ['gone']\n{CRI}.containerd.default_runtime_name = 'x'",
        "missing-import",
    ),
    "key of 1.7": ("1.6", f"{V2}[{CRI}]\nenable_cdi = true", "unknown-key"),
    "disabled CRI": (
        "2.3",
        f'{V2}disabled_plugins = ["io.containerd.grpc.v1.cri"]\n[{CRI}]\nsandbox_image = "p"',
        "plugin-disabled",
    ),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize(("release", "text", "code"), MORE_FAULTS.values(), ids=MORE_FAULTS)
def test_more_of_each_kind(check, release, text, code):
    assert codes(check(release, text)) == [code]


@pytest.mark.slow
def test_command(tmp_path):
    main = write(tmp_path, {"config.toml": V2 + IMPORTS + "typo = 1"})
    done = command("check", main, "--format", "json")
    note, warning = json.loads(done.stdout)
    assert (done.returncode, note["severity"], warning["line"], warning["column"]) == (1, "note", 3, 1)
    assert command("check", main).stdout.count(f"{main}:3:1: unknown-key ") == 1
    assert (
        f"::warning file={main},line=3,col=1,title=unknown-key::"
        in command("check", main, "--format", "github").stdout
    )
    assert command("check", main, "--ignore", "unknown-key").returncode == 0
    assert command("check", main, "--ignore", "unknown-kye").returncode == 2
    assert command("check", main, tmp_path / "gone.toml", "--ignore", "unknown-key").returncode == 1


def test_a_bad_release_is_no_finding(check):
    with pytest.raises(ConfigError, match=r"containerd 1\.2 is not supported"):
        check("1.2", "")
