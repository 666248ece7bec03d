"""What the one runner does for every program: stray files, `ignore`, comments, order and credentials."""

import pickle
from typing import NamedTuple

import pytest

import confmerge
from confmerge import cni, containerd
from confmerge._model import codes
from confmerge.systems import CRIO, systemd

from support import IMAGES, IMPORTS, MAIN, RUNTIME, write

UNIT = "[Service]\nExecStart=/usr/bin/app\n"
APP = confmerge.System("app", confmerge.File("/etc/app.toml"), confmerge.Folders("/etc/app.d"))


class Program(NamedTuple):
    """`drop_in` is a path with room for a name, and `text` is a sound drop-in."""

    files: dict
    drop_in: str
    text: str
    check: object


ON_A_NODE = {MAIN: 'version = 3\nimports = ["/etc/containerd/conf.d/*.toml"]\n'}
PROGRAMS = {
    "containerd": Program(
        ON_A_NODE,
        "/etc/containerd/conf.d/{}.toml",
        "version = 3\n",
        lambda **options: containerd.check(MAIN, "2.1", **options),
    ),
    "doctor": Program(
        ON_A_NODE,
        "/etc/containerd/conf.d/{}.toml",
        "version = 3\n",
        lambda **options: confmerge.doctor(release="2.1", **options).findings,
    ),
    "application": Program({"/etc/app.toml": ""}, "/etc/app.d/{}.toml", "port = 1\n", APP.check),
    "crio": Program({}, "/etc/crio/crio.conf.d/{}.conf", "[crio]\n", CRIO.check),
    "systemd": Program(
        {"/etc/systemd/system/app.service": UNIT},
        "/etc/systemd/system/app.service.d/{}.conf",
        "[Service]\n",
        lambda **options: systemd.check("app.service", **options),
    ),
}
on_every_program = pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)


def faults(root, program, drop_ins, **options):
    files = program.files | {program.drop_in.format(name): text for name, text in drop_ins.items()}
    write(root, {path.lstrip("/"): text for path, text in files.items()})
    findings = program.check(root=root, **options)
    return [(found.code, found.file) for found in findings if found.severity != "note"]


@on_every_program
def test_a_backup_that_is_read_is_reported_in_the_order_of_the_files(tmp_path, program):
    drop_ins = dict.fromkeys(["60-b.orig", "10-sound", "50-a.bak"], program.text)
    expected = [("stray-file", program.drop_in.format(name)) for name in ("50-a.bak", "60-b.orig")]
    assert faults(tmp_path, program, drop_ins) == expected


@on_every_program
def test_a_comment_silences_it(tmp_path, program):
    assert faults(tmp_path, program, {"a.bak": program.text}) != []
    commented = f"# confmerge: ignore[stray-file]\n{program.text}"
    assert faults(tmp_path, program, {"a.bak": commented}) == []


@on_every_program
def test_one_list_of_codes_to_ignore_serves_every_program(tmp_path, program):
    ignore = ["stray-file", "cni-file-shadowed", "ignored-line", "unknown-plugin"]
    assert faults(tmp_path, program, {"a.bak": program.text}, ignore=ignore) == []


@on_every_program
@pytest.mark.parametrize(("name", "help"), [("stray-fil", "did you mean stray-file?"), ("stale-plan", None)])
def test_to_ignore_what_is_no_findings_code_is_refused(tmp_path, program, name, help):
    with pytest.raises(confmerge.ConfigError, match="is not a finding code") as refused:
        faults(tmp_path, program, {"a": program.text}, ignore=[name])
    assert help in (None, refused.value.help)


@on_every_program
def test_a_comment_with_an_unknown_code_is_reported(tmp_path, program):
    commented = f"# confmerge: ignore[stray-fil]\n{program.text}"
    assert faults(tmp_path, program, {"a": commented}) == [
        ("bad-ignore-comment", program.drop_in.format("a"))
    ]


def test_a_comment_silences_a_finding_in_a_manifest(tmp_path):
    def codes_with(comment):
        path = tmp_path / "pod.yaml"
        path.write_text(f"kind: Pod\nmetadata: {{name: a}}\nspec:\n  hostNetwork: true {comment}\n")
        return [found.code for found in cni.predict_routes([path])[0].findings]

    assert codes_with("") == ["host-network"]
    assert codes_with("# confmerge: ignore[host-network]") == []


def test_an_import_that_names_a_backup_means_it(tmp_path):
    main = write(tmp_path, {"config.toml": 'version = 3\nimports = ["a.bak.toml"]', "a.bak.toml": ""})
    assert containerd.check(main, "2.1") == []


@pytest.mark.parametrize("show_secrets", [False, True])
def test_a_lost_credential_is_shown_only_on_request(tmp_path, show_secrets):
    auth = f'[{IMAGES}.registry.configs."a.example".auth]\nusername = "me"\npassword = "secret"\n'
    files = {"config.toml": f"version = 2\n{IMPORTS}{auth}"}
    findings = containerd.check(write(tmp_path, files), "1.7", show_secrets=show_secrets)
    related = [line.message for found in findings for line in found.related]
    assert any("password = " in message for message in related)
    assert any('password = "secret"' in message for message in related) == show_secrets
    assert (b'"secret"' in pickle.dumps(findings)) == show_secrets


def test_ignoring_a_finding_does_not_bring_its_echo(tmp_path):
    runtime = f'version = 3\n[{RUNTIME}.containerd.runtimes.old]\nruntime_type = "io.containerd.runc.v1"\n'
    write(tmp_path, {MAIN.lstrip("/"): runtime, "usr/bin/runc": ""})

    def at_the_type(**options):
        return [
            found.code for found in confmerge.doctor(tmp_path, "2.1", **options).findings if found.line == 3
        ]

    assert at_the_type() == ["no-such-shim"]
    assert at_the_type(ignore=["no-such-shim"]) == []


def test_ignoring_that_a_text_is_not_read_reports_it_under_no_other_code(tmp_path):
    write(tmp_path, {"etc/app.toml": "", "etc/app.d/a.toml": ""})
    options = {"root": tmp_path, "rendered": {"/etc/app.d/b.txt2": "port = 1"}}
    assert [found.code for found in APP.check(**options)] == ["file-not-read"]
    assert APP.check(ignore=["file-not-read"], **options) == []


def test_the_known_codes_stay_as_they_are_while_another_module_declares_one(monkeypatch):
    monkeypatch.setattr(codes, "_declared", dict(codes.declared_codes()))
    for _ in codes.declared_codes():
        codes.Code("declared-meanwhile", "note", "By an import in another thread.")
    assert "declared-meanwhile" in codes.declared_codes()


@pytest.mark.parametrize("version", [1, 2])
def test_an_installed_drop_in_that_is_checked_by_itself_is_not_stale(tmp_path, version):
    write(tmp_path, {MAIN.lstrip("/"): f"version = {version}\n"})
    containerd.Node("1.7", tmp_path).install("50-oom", {"oom_score": -999})
    findings = containerd.check(tmp_path / "etc/containerd/conf.d/50-oom.toml", "1.7")
    assert [found.code for found in findings if found.severity != "note"] == []


def test_a_write_knows_the_old_faults_of_a_main_file_that_looks_like_a_hosts_file(tmp_path):
    write(tmp_path, {MAIN.lstrip("/"): 'server = "https://a.example"\n'})
    assert containerd.Node("2.1", tmp_path).plan_install("50-oom", {"oom_score": -999}).warnings == []
