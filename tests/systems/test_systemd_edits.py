"""`set` and `unset` for a service. tests/real/systemd_edits.py holds them to real systemd."""

import json
import stat

import pytest
from commands import run

from confmerge import ConfigError
from confmerge.systems import systemd

from support import command, write

UNSET = object()
VENDOR = "usr/lib/systemd/system/app.service"
OWN_UNIT = "etc/systemd/system/app.service"
OWN = "etc/systemd/system/app.service.d/10-own.conf"
LOCAL = "etc/systemd/system/app.service.d/90-local.conf"
OVERRIDE = "etc/systemd/system/app.service.d/override.conf"
LATE = "run/systemd/system/app.service.d/95-late.conf"
DEFAULTS = "etc/default/app"
UNIT = """\
[Service]
Environment=A=vendor
EnvironmentFile=-/etc/default/app
EnvironmentFile=-/var/lib/app/flags
ExecStartPre=-/bin/prepare
ExecStart=-/bin/app --name=%n $A
Restart=always
"""


def service(*lines):
    return "".join(f"{line}\n" for line in ["[Service]", *lines])


def node(root, files):
    write(root, {VENDOR: UNIT, "bin/app": "", "bin/other": "", "srv/file": ""})
    for program in ("bin/app", "bin/other"):
        (root / program).chmod(0o755)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode(errors="surrogateescape"))
    return contents(root)


def contents(root):
    return {
        str(path.relative_to(root)): path.read_bytes().decode(errors="surrogateescape")
        for path in root.rglob("*")
        if path.is_file()
    }


def change(root, key, value, unit="app"):
    return systemd.unset(unit, key, root=root) if value is UNSET else systemd.set(unit, key, value, root=root)


# Each case is the administrator's files, a key, its new value, and the files that differ afterwards.
CASES = [
    ({}, "Restart", "on-failure", {LOCAL: service("Restart=on-failure")}),
    ({}, "Restart", "always", {}),
    ({}, "Unit.Description", "An app", {LOCAL: "[Unit]\nDescription=An app\n"}),
    ({}, "WorkingDirectory", "/srv", {LOCAL: service("WorkingDirectory=/srv")}),
    ({LOCAL: "[Unit]\n"}, "LimitNOFILE", 4096, {LOCAL: "[Unit]\n\n" + service("LimitNOFILE=4096")}),
    (
        {OWN: "\ufeff# caf\udce9\r\n[Service]\n Restart = no\r\nNice=1"},
        "Restart",
        "on-abort",
        {OWN: "\ufeff# caf\udce9\r\n[Service]\n Restart = on-abort\r\nNice=1"},
    ),
    ({OWN: service("Restart=")}, "Restart", "no", {OWN: service("Restart=no")}),
    (
        {OWN: service("TimeoutStopSec=5", "TimeoutSec=9")},
        "TimeoutStopSec",
        5,
        {OWN: service("TimeoutStopSec=5", "TimeoutSec=9", "TimeoutStopSec=5")},
    ),
    ({"etc/systemd/system/service.d/1.conf": service("Nice=1")}, "Nice", 2, {LOCAL: service("Nice=2")}),
    ({"run/systemd/system/app.service.d/1.conf": service("Nice=1")}, "Nice", 2, {LOCAL: service("Nice=2")}),
    (
        {"etc/systemd/system.control/app.service.d/50-MemoryMax.conf": service("MemoryMax=1G")},
        "MemoryMax",
        "2G",
        {LOCAL: service("MemoryMax=2G")},
    ),
    # Variables
    ({}, "A", 'a "b" 5%', {LOCAL: service('Environment="A=a \\"b\\" 5%%"')}),
    ({}, "Environment.http_proxy", "", {LOCAL: service("Environment=http_proxy=")}),
    ({OWN: service("Environment=B=1 'A=x' C=2")}, "A", "y", {OWN: service("Environment=B=1 'A=y' C=2")}),
    ({OWN: service('Environment=A="x y"')}, "A", "z", {OWN: service('Environment=A="z"')}),
    ({DEFAULTS: "# why\nA=1\nB=2"}, "A", "--x $y", {DEFAULTS: '# why\nA="--x \\$y"\nB=2'}),
    ({DEFAULTS: "A=\n"}, "Service.Environment.A", "5%", {DEFAULTS: "A=5%\n"}),
    ({DEFAULTS: "B=2\n"}, "EnvironmentFromFiles.A", "x", {DEFAULTS: "B=2\nA=x\n"}),
    ({OVERRIDE: service("Environment=")}, "B", "1", {OVERRIDE: service("Environment=", "Environment=B=1")}),
    ({}, "Environment", {"B": 1}, {LOCAL: service("Environment=", "Environment=B=1")}),
    # Lists
    ({}, "ExecStart", "/bin/other $A", {LOCAL: service("ExecStart=", "ExecStart=/bin/other $A")}),
    ({}, "ExecStart", [["/bin/app", "--name=app.service", "$A"]], {}),
    ({}, "ExecStart[0][0]", "other", {LOCAL: service("ExecStart=", "ExecStart=-other --name=%n $A")}),
    ({}, "ExecStart[0][3]", "a b", {LOCAL: service("ExecStart=", 'ExecStart=-/bin/app --name=%n $A "a b"')}),
    ({}, "ExecStart", '["/bin/app", ";"]', {LOCAL: service("ExecStart=", "ExecStart=-/bin/app \\;")}),
    (
        {OWN_UNIT: service("ExecStart=/bin/app \\\r", "# why", "  '--a' \\", "  --b")},
        "ExecStart[0][1]",
        "--c",
        {OWN_UNIT: service("ExecStart=/bin/app \\\r", "# why", "  '--c' \\", "  --b")},
    ),
    (
        {OWN: service("ExecStart=/bin/other", "Nice=1")},  # a second command, so systemd refuses the unit
        "ExecStart",
        "/bin/other",
        {OWN: service("ExecStart=", "ExecStart=/bin/other", "Nice=1")},
    ),
    ({OWN_UNIT: service("ExecStart=app")}, "ExecStart", "-app", {OWN_UNIT: service("ExecStart=-app")}),
    ({}, "ExecStartPre", [], {LOCAL: service("ExecStartPre=")}),
    ({}, "ExecStartPre[1]", "/bin/other", {LOCAL: service("ExecStartPre=/bin/other")}),
    ({}, "EnvironmentFile", "-/etc/x", {LOCAL: service("EnvironmentFile=", "EnvironmentFile=-/etc/x")}),
    (
        {OWN: service("UnsetEnvironment=X Y")},
        "UnsetEnvironment",
        ["X", "Z"],
        {OWN: service("UnsetEnvironment=X Z")},
    ),
    # unset
    ({}, "Restart", UNSET, {}),
    ({LOCAL: service("ExecStart=", "ExecStart=/bin/other")}, "ExecStart", UNSET, {LOCAL: None}),
    ({LOCAL: service("# why", "Nice=1")}, "Nice", UNSET, {LOCAL: service("# why")}),
    ({OWN: service("Environment=A=1 B=2 A=3 A=4")}, "A", UNSET, {OWN: service("Environment=B=2")}),
    (
        {OWN: service("Environment=A=1"), DEFAULTS: "A='2\n3'\nB=1\n"},
        "A",
        UNSET,
        {OWN: service(), DEFAULTS: "B=1\n"},
    ),
    (
        {LOCAL: service("Nice=1"), "usr/lib/systemd/system/app.service.d/90-local.conf": service("Nice=2")},
        "Nice",
        UNSET,
        {LOCAL: service()},
    ),
]


@pytest.mark.sample(5)
@pytest.mark.parametrize(("files", "key", "value", "changed"), CASES)
def test_only_the_administrators_line_changes(tmp_path, files, key, value, changed):
    wanted = {name: text for name, text in (node(tmp_path, files) | changed).items() if text is not None}
    result = change(tmp_path, key, value)
    assert contents(tmp_path) == wanted
    assert (result.changed, result.restart_required) == (bool(changed), bool(changed))
    needs_reload = any(name != DEFAULTS for name in changed)
    assert ("reload-needed" in [found.code for found in result.plan_warnings]) == needs_reload
    assert not change(tmp_path, key, value).changed


@pytest.mark.parametrize(
    ("files", "key", "value", "code", "file", "words"),
    [
        ({LATE: service("Restart=no")}, "Restart", "always", "not-in-effect", LATE, "is not under /etc"),
        ({LATE: service("Environment=")}, "B", "1", "not-in-effect", LATE, "this line decides it"),
        ({LATE: service("ExecStartPre=/bin/app")}, "ExecStartPre", [], "not-in-effect", LATE, "decides"),
        ({"var/lib/app/flags": "A=1\n"}, "A", "2", "not-in-effect", "var/lib/app/flags", "not under /etc"),
        ({OWN: service("UnsetEnvironment=A")}, "A", "2", "not-in-effect", OWN, "this line decides it"),
        ({LOCAL: "[Service] # x\n"}, "Nice", 1, "not-in-effect", LOCAL, "would not read its line"),
        ({}, "EnvironmentFromFiles.A", "1", "not-in-effect", None, "reads no environment file of yours"),
        (
            {"run/systemd/system/service.d/90-local.conf": ""},
            "Nice",
            1,
            "side-effect",
            "run/systemd/system/service.d/90-local.conf",
            "would mask this file",
        ),
        ({}, "ExecStart", [], "bad-unit", LOCAL, "ends up with no ExecStart="),
        ({}, "ExecStart[1]", "/bin/other", "bad-unit", LOCAL, "a second command"),
        ({OWN_UNIT: UNIT}, "ExecStart", UNSET, "bad-unit", OWN_UNIT, "ends up with no ExecStart="),
        ({OWN_UNIT: ""}, "Nice", 1, "bad-unit", OWN_UNIT, "is masked"),
        ({}, "Type", "oneshot", "bad-unit", VENDOR, "Type=oneshot with Restart=always"),
        ({}, "Type", "dbus", "bad-unit", LOCAL, "without BusName="),
        ({}, "ExecStart", "/bin/typo", "missing-file", LOCAL, "without the program /bin/typo"),
        ({}, "WorkingDirectory", "/typo", "missing-file", LOCAL, "without the folder /typo"),
        ({}, "EnvironmentFile", "/etc/typo", "missing-file", LOCAL, "it needs /etc/typo"),
        ({}, "Restart", "sometimes", "invalid-value", None, "one of no, always"),
        ({}, "LimitNOFILE", "9:1", "invalid-value", None, "SOFT at most HARD"),
        ({}, "Description", "a\nb=c", "invalid-value", None, "a line break"),
        ({}, "ExecStop", "bin/app", "invalid-value", None, "an absolute path"),
        ({}, "ExecStart", "/bin/app \\", "invalid-value", None, "ends in a backslash"),
        ({}, "ExecStart", "/bin/app 'a", "invalid-value", None, "a quote is never closed"),
        ({}, "ExecStart", "[oops", "invalid-value", None, "not valid JSON"),
        ({}, "A", ["x"], "invalid-value", None, "takes a text or a number"),
        ({}, "ExecStart[0][9]", "x", "no-such-key", None, "no such item"),
        ({}, "restart", "no", "no-such-key", None, "did you mean Restart?"),
        ({}, "PrivateTmp", "yes", "no-such-key", None, "systemctl edit"),
        ({}, "Process.Arguments[1]", "x", "invalid-input", None, "made from other settings"),
        ({}, "ExecStart[0]", UNSET, "invalid-input", None, "a part of a list"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, files, key, value, code, file, words):
    before = node(tmp_path, files)
    with pytest.raises(ConfigError) as caught:
        change(tmp_path, key, value)
    assert (caught.value.code, caught.value.file) == (code, file and f"/{file}")
    assert words in str(caught.value)
    assert contents(tmp_path) == before


def test_a_link_out_of_etc_is_not_written_through(tmp_path):
    node(tmp_path, {OWN: ""})
    (tmp_path / OWN_UNIT).symlink_to("../../../opt/app.service")
    write(tmp_path, {"opt/app.service": UNIT})
    assert change(tmp_path, "Restart", "no").files == [f"/{LOCAL}"]
    (tmp_path / LOCAL).unlink()
    (tmp_path / LOCAL).symlink_to("/dev/null")
    with pytest.raises(ConfigError, match="is a link out of /etc"):
        change(tmp_path, "Restart", "no")


def test_a_file_that_a_tool_writes_is_overridden_and_not_edited(tmp_path):
    before = node(tmp_path, {OWN: "# Ansible managed\n" + service("Restart=no")})
    assert change(tmp_path, "Restart", "on-failure").files == [f"/{LOCAL}"]
    assert contents(tmp_path)[OWN] == before[OWN]


def test_an_unknown_key_is_a_refusal_like_any_other(tmp_path):
    node(tmp_path, {})
    assert command("set", "Foo", "1", "app", "--system", "systemd", "--root", tmp_path).returncode == 2


def test_an_instance_leaves_its_template_alone_and_an_alias_stands_for_its_unit(tmp_path):
    node(tmp_path, {"etc/systemd/system/job@.service": UNIT})
    (tmp_path / "etc/systemd/system/alias.service").symlink_to(f"/{VENDOR}")
    assert change(tmp_path, "Restart", "no", "job@a").files == [
        "/etc/systemd/system/job@a.service.d/90-local.conf"
    ]
    assert change(tmp_path, "Restart", "no", "alias").files == [f"/{LOCAL}"]


def test_a_root_without_the_programs_gives_a_note(tmp_path):
    write(tmp_path, {VENDOR: UNIT})
    notes = systemd.plan_set("app", "ExecStart", "/bin/new", root=tmp_path).warnings
    assert [found.code for found in notes] == ["not-checked", "reload-needed"]


def test_unset_says_what_shows_through_and_leaves_no_folder(tmp_path):
    node(tmp_path, {LOCAL: service("Restart=no")})
    result = change(tmp_path, "Restart", UNSET)
    assert (result.plan_warnings[0].code, result.plan_warnings[0].origin.short) == (
        "shows-through",
        f"/{VENDOR}:7",
    )
    assert [(found.key, found.before, found.after) for found in result.changes] == [
        ("Service.Restart", "no", "always")
    ]
    assert not (tmp_path / LOCAL).parent.exists()


def test_a_failed_restart_rolls_back_and_no_record_lies_beside_the_vendors_file(tmp_path):
    before, seen = node(tmp_path, {}), []

    def restart():
        seen.append(set(contents(tmp_path)) - set(before))
        if LOCAL in seen[-1]:
            raise RuntimeError

    with pytest.raises(ConfigError) as caught:
        systemd.set("app", "Nice", 5, root=tmp_path, restart=restart)
    assert (caught.value.rolled_back, contents(tmp_path)) == (True, before)
    assert seen[0] == {LOCAL, "etc/systemd/system/.confmerge-app-service.undo"}


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("API_TOKEN", "hunter2hunter2"),
        ("HTTP_PROXY", "http://me:hunter2hunter2@proxy.example"),
        ("ExecStart", "/bin/app --password hunter2hunter2"),
        ("ExecStop", "/bin/app --password hunter2hunter2"),
    ],
)
def test_the_command_hides_a_credential_and_closes_its_file(tmp_path, key, value):
    before = node(tmp_path, {})
    line = ["set", key, value, "app", "--system", "systemd", "--root", str(tmp_path)]
    for form in ("text", "json"):
        code, printed, errors = run([*line, "--dry-run"], form)
        assert (code, "hunter2" in printed + errors, contents(tmp_path)) == (0, False, before)
        assert "systemctl daemon-reload" in printed + errors
    assert json.loads(run(line, "json")[1])["files"] == [f"/{LOCAL}"]
    assert stat.S_IMODE((tmp_path / LOCAL).stat().st_mode) == 0o600
    code, printed, errors = run(["unset", key, *line[3:]], "text")
    assert (code, "hunter2" in printed + errors, contents(tmp_path)) == (0, False, before)
