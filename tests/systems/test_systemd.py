"""systemd's services. .ci/real/systemd compares random trees with the real program."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from confmerge import ConfigError
from confmerge._host.files import Files
from confmerge.systems import systemd

from support import FIXTURES, write

RECORDED = [json.loads(line) for line in (FIXTURES / "systems/systemd.jsonl").read_bytes().splitlines()]
UNIT, DROP_IN = "usr/lib/systemd/system/app.service", "etc/systemd/system/app.service.d/a.conf"
SERVICE = "[Service]\nExecStart=/bin/app $A\n"


def node(root, drop_in="", **others):
    write(root, {UNIT: SERVICE, DROP_IN: drop_in and f"[Service]\n{drop_in}\n", **others})
    return root


@pytest.mark.sample(7)
@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_recorded_trees(tmp_path, case):
    write(tmp_path, {name[1:]: text for name, text in case["files"].items()})
    unit = case.get("unit", "kubelet")
    if "error" in case:
        with pytest.raises(ConfigError) as caught:
            systemd.load(unit, root=tmp_path)
        assert caught.value.code == ("unreadable-file" if "not found" in case["error"] else "bad-unit")
        return
    config = systemd.load(unit, root=tmp_path)
    assert config.value("Service") == case["expected"]["Service"]
    assert config.value("Process.Arguments") == case["argv"]
    assert config.files[: len(case["dropins"]) + 1] == [case["fragment"], *case["dropins"]]


def test_each_argument_has_its_line_and_column(tmp_path):
    lines = "EnvironmentFile=/a.env\nExecStart=\nExecStart=/bin/app \\\n# no\n   --one ${B}x $A"
    config = systemd.load("app", root=node(tmp_path, lines, **{"a.env": "# A\n A='--two 3'\nB=b"}))
    places = [str(config.origin(f"Process.Arguments[{index}]")) for index in range(5)]
    assert config.value("Process.Arguments") == ["/bin/app", "--one", "bx", "--two", "3"]
    assert places == [f"/{DROP_IN}:4:11", f"/{DROP_IN}:6:4", f"/{DROP_IN}:6:10", "/a.env:2:2", "/a.env:2:2"]


def test_every_assignment_of_a_variable_has_its_fate(tmp_path):
    lines = "Environment=A=1\nEnvironment=\nEnvironment=A=2 A=3\nEnvironmentFile=/a.env"
    config = systemd.load("app", root=node(tmp_path, lines, **{"a.env": "A=4\nA=5\n"}))
    own = [entry for entry in config.assignments if entry.key[-1] == "A"]
    assert [(entry.value, entry.outcome, entry.by and entry.by.line) for entry in own] == [
        ("1", "deleted", 3),
        ("2", "overridden", 4),
        ("3", "overridden", 2),
        ("4", "overridden", 2),
        ("5", "effective", None),
    ]
    assert "A=5" in config.explain("Service.Environment.A").to_text()


@pytest.mark.parametrize(
    ("lines", "environment", "code", "line"),
    [
        pytest.param("ExecStart=/bin/other", "", "bad-unit", 2, id="second command"),
        pytest.param("ExecStart=", "", "bad-unit", 2, id="no command"),
        pytest.param("EnvironmentFile=/none", "", "missing-file", 2, id="environment file"),
        pytest.param("Environment=A=--x --y", "", "ignored-line", 2, id="unquoted value"),
        pytest.param("Environment=A=50%z", "", "ignored-line", 2, id="percent sign"),
        pytest.param("[Unit]\nEnvironment=A=1", "", "ignored-line", 3, id="wrong section"),
        pytest.param("[Service] # x\nEnvironment=A=1", "", "ignored-line", 2, id="bad header"),
        pytest.param("ExecStart=\nExecStart=/a\n  --v=2 \\\n --b", "", "ignored-line", 4, id="no backslash"),
        pytest.param("EnvironmentFile=/a.env", "\nexport A=1", "ignored-line", 2, id="export"),
        pytest.param("EnvironmentFile=/a.env", "\ufeffA=1", "ignored-line", 1, id="byte order mark"),
        pytest.param("ExecStart=\nExecStart=/a --b=$A", "", "unexpanded-variable", 3, id="no braces"),
        pytest.param("ExecStart=\nExecStart=/a $A/b", "", "unexpanded-variable", 3, id="dropped word"),
        pytest.param("ExecStart=\nExecStart=/a # why", "", "comment-in-command", 3, id="comment"),
        pytest.param(
            "EnvironmentFile=/a.env\nExecStart=\nExecStart=/a $A $B",
            'B="--b #c"\nA="--v=2" # why\nC=1 # unused',
            "comment-in-command",
            2,
            id="comment in a variable",
        ),
        pytest.param("ExecStart=\nExecStart=/a %H", "", "machine-specifier", 3, id="host name"),
        pytest.param(
            "Environment=A=1\nEnvironmentFile=/a.env", "A=", "variable-overridden", 2, id="file wins"
        ),
    ],
)
def test_findings(tmp_path, lines, environment, code, line):
    findings = systemd.check("app", root=node(tmp_path, lines, **{"a.env": environment}))
    assert [(found.code, found.line) for found in findings] == [(code, line)]


def test_a_sound_service_has_no_finding(tmp_path):
    lines = "KillMode=process\nEnvironmentFile=-/none\nExecStart=\nExecStart=/bin/sh -c 'a --b=$A \"#\"'"
    assert systemd.check("app", root=node(tmp_path, lines, **{f"{DROP_IN}.bak": "x"})) == []


def test_a_drop_in_of_another_suffix_is_reported(tmp_path):
    (found,) = systemd.check("app", root=node(tmp_path, **{DROP_IN.replace(".conf", ".config"): SERVICE}))
    assert found.code == "ignored-file"


def test_a_link_to_dev_null_masks(tmp_path):
    (node(tmp_path) / "etc/systemd/system/app.service").symlink_to("/dev/null")
    assert [found.code for found in systemd.check("app", root=tmp_path)] == ["bad-unit"]
    assert systemd.find_service(Files(tmp_path), "app") is None


def test_a_missing_environment_file_leaves_no_arguments(tmp_path):
    with pytest.warns(UserWarning, match="needs /none"):
        assert "Process" not in systemd.load("app", root=node(tmp_path, "EnvironmentFile=/none"))


def test_the_last_value_of_a_flag_counts(tmp_path):
    service = systemd.find_service(Files(node(tmp_path, 'Environment="A=-c a --config=b --c"')), "app")
    assert [each.value for each in service.flags("--config", "-c")] == ["a", "b"]
    assert (service.flag("--config", "-c").value, service.flag("--root")) == ("b", None)


def test_expansion_has_a_limit(tmp_path):
    lines = f"Environment=A={'x' * 2000}\nExecStart=\nExecStart=/a {'${A}' * 2000}"
    assert [found.code for found in systemd.check("app", root=node(tmp_path, lines))] == ["limit-exceeded"]


def test_credentials_stay_hidden(tmp_path):
    lines = "Environment=HTTP_PROXY=http://me:hunter22@proxy --y\n"
    lines += "ExecStart=\nExecStart=/a --token \\\n s3cr3t9 # x"
    root = node(tmp_path, lines)
    shown = [
        *map(str, systemd.check("app", root=root)),
        str(systemd.load("app", root=root).explain("Service")),
    ]
    assert len(shown) == 3
    assert not any(secret in text for text in shown for secret in ("hunter22", "s3cr3t9"))


@pytest.mark.parametrize("name", ["a.socket", "../a", "", "a@.service"])
def test_only_a_service_can_be_named(tmp_path, name):
    with pytest.raises(ValueError, match="does not name a service"):
        systemd.load(name, root=tmp_path)


PIECES = [b"ExecStart=", b"Environment=", b"EnvironmentFile=", b"/a.env", b"A=", b"$A", b"${", b"[Service]"]
PIECES += [bytes([byte]) for byte in b"\n\n\r\0\xff \\\"'%;#-@*[ux0"]
NOISE = st.lists(st.sampled_from(PIECES)).map(b"".join)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(NOISE, NOISE)
def test_any_bytes_give_findings_and_no_crash(tmp_path_factory, drop_in, environment):
    root = tmp_path_factory.getbasetemp() / "noise"
    write(
        root,
        {UNIT: SERVICE + "EnvironmentFile=/a.env", DROP_IN: b"[Service]\n" + drop_in, "a.env": environment},
    )
    if all(found.severity != "error" for found in systemd.check("app", root=root)):
        config = systemd.load("app", root=root)
        assert all(
            entry.line and (entry.reason or entry.outcome == "effective") for entry in config.assignments
        )
        assert str(config.explain("Service"))


def test_files_that_are_not_read_have_their_reason(tmp_path):
    vendor, backup = f"{UNIT}.d/a.conf", f"{DROP_IN}.bak"
    others = dict.fromkeys([vendor, backup], "[Service]\nEnvironment=A=2")
    config = systemd.load("app", root=node(tmp_path, "Environment=A=1\nEnvironmentFile=-/none", **others))
    assert list(config.skipped) == [f"/{backup}", f"/{vendor}", "/none"]
    outcomes = [entry.outcome for entry in config.explain("Service.Environment.A")]
    assert sorted(outcomes) == ["effective", "masked", "wrong-suffix"]
