import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import tomli
from commands import command_lines, run

import confmerge
from confmerge.cli import main

from support import CRI, FIXTURES, IMPORTS, command, write

TWO = FIXTURES / "merge/two-drop-ins"
IN_TWO = ("/config.toml", "--root", TWO)
COMMANDS = ["dump", "get", "explain", "files", "check", "diff", "migrate", "install", "remove", "sync"]


def test_the_installed_command_knows_its_version():
    script = Path(sys.executable).with_name("confmerge")
    assert subprocess.check_output([script, "--version"], text=True) == f"confmerge {confmerge.__version__}\n"


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_shows_an_example(name):
    done = command(*name.split(), "--help")
    assert done.returncode == 0
    assert f"\n  confmerge {name}" in done.stdout


def test_dump():
    assert (
        command("dump", "config.toml", "--show-origin", cwd=TWO).stdout == (TWO / "expected.toml").read_text()
    )
    as_json = json.loads(command("dump", *IN_TWO, "--format", "json").stdout)
    assert as_json == tomli.loads(command("dump", *IN_TWO).stdout)
    origins = json.loads(command("dump", *IN_TWO, "--format", "json", "--show-origin").stdout)["origins"]
    assert origins[1] == {"key": f"{CRI}.cni.bin_dir", "file": "/conf.d/cni.toml", "line": 4, "column": 1}


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("key", "printed"),
    [
        ("s", "a b\n"),
        ("b", "true\n"),
        ("l", '[1, "x"]\n'),
        ("l[1]", "x\n"),
        ("t", "n = nan\n"),
        ("d", "1979-05-27\n"),
    ],
    ids=["string", "bool", "array", "item", "table", "date"],
)
def test_get_prints_a_bare_value(key, printed):
    text = 's = "a b"\nb = true\nl = [1, "x"]\nd = 1979-05-27\nt.n = nan'
    assert command("get", key, "-", input=text).stdout == printed


def test_json_is_strict():
    printed = command("dump", "/dev/stdin", "--format", "json", input="a = [inf, 07:32:00]").stdout
    assert json.loads(printed) == {"a": ["inf", "07:32:00"]}


def test_a_key_whose_quotes_the_shell_took_gets_the_real_one():
    done = command("get", "plugins.io.containerd.grpc.v1.cri.cni.bin_dir", *IN_TWO)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"did you mean {CRI}.cni.bin_dir?" in done.stderr


def test_explain_as_json():
    result = json.loads(
        command("explain", "version", "--root", TWO, "/config.toml", "--format", "json").stdout
    )
    assert (result["key"], result["value"]) == ("version", 2)
    assert [
        [entry[name] for name in ("file", "line", "column", "value", "outcome")]
        for entry in result["history"]
    ] == [
        ["/config.toml", 1, 1, 2, "overridden"],
        ["/conf.d/cni.toml", 1, 1, 2, "overridden"],
        ["/conf.d/registry.toml", 1, 1, 2, "effective"],
    ]


def test_files():
    assert command("files", *IN_TWO).stdout.splitlines()[:2] == [
        "/config.toml",
        '/conf.d/cni.toml  # "conf.d/*.toml" at /config.toml:2',
    ]
    rows = json.loads(command("files", *IN_TWO, "--format", "json").stdout)
    assert [row["imported_by"] and row["imported_by"]["line"] for row in rows] == [None, 2, 2]


BAD_USAGE = {
    "no file": ("dump /no/such.toml", "it does not exist"),
    "no release": ("dump --defaults", "--defaults needs a release"),
    "bad key": ("get a..b -", "not a TOML dotted key"),
    "no root": ("dump --root /no/such", "the root is not a folder"),
    "bare diff": ("diff", "two releases or two trees"),
    "bare sync": ("sync", "needs its containerd release"),
    "unknown command": ("nonsense", "invalid choice"),
    "no command": ("", "required: COMMAND"),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("line", "cause"), BAD_USAGE.values(), ids=BAD_USAGE)
def test_bad_usage_and_bad_input_exit_2_with_a_message(line, cause):
    done = command(*line.split(), input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr.partition("error: ")[2]
    assert "Traceback" not in done.stderr


def test_the_release_comes_from_the_environment_too():
    done = command("get", "version", *IN_TWO, env=os.environ | {"CONFMERGE_CONTAINERD": "9.9"})
    assert (done.stdout, "newer than any" in done.stderr) == ("4\n", True)


@pytest.mark.sample(1)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_does_not_fit_is_an_error(tmp_path, unbuffered):
    main = write(tmp_path, {"config.toml": "".join(f"k{number} = 1\n" for number in range(3000))})
    line = ["sh", "-c", 'ulimit -f 4; "$0" -m confmerge dump "$1" > "$1.out"', sys.executable, main]
    done = subprocess.run(line, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}, capture_output=True)
    assert (done.returncode, b"too large" in done.stderr) == (2, True)


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "confmerge", "dump", TWO / "config.toml"]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.sample(1)
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(tmp_path, no_color, coloured):
    ours, theirs = pty.openpty()
    line = [sys.executable, "-m", "confmerge", "check", write(tmp_path, {"config.toml": "typo = 1"})]
    subprocess.run(line, stdout=theirs, env=os.environ | {"NO_COLOR": no_color}, check=False)
    assert (b"\x1b[" in os.read(ours, 9999)) == coloured
    os.close(ours)
    os.close(theirs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ['a\nevil = 1 "\x1b[2J', "a\r::error::x", os.fsdecode(b"\xff")],
    ids=["terminal", "workflow", "not utf-8"],
)
def test_odd_names_and_values_stay_text(tmp_path, name):
    main = write(
        tmp_path, {"config.toml": IMPORTS, f"conf.d/{name}.toml": '"k\\u001b" = "\\u001b[2J\\n::error::"'}
    )
    assert tomli.loads(command("dump", main, "--show-origin").stdout) == {"k\x1b": "\x1b[2J\n::error::"}
    for arguments in (
        ["dump", "--show-origin"],
        ["files"],
        ["explain", '"k\\u001b"'],
        ["check"],
        ["migrate", "--to-version=3"],
    ):
        lines = command(*arguments, main).stdout.split("\n")
        assert len(lines) > 1
        assert all(line.isprintable() and not line.startswith(("evil", "::")) for line in lines)
    (annotation,) = command("check", main, "--format", "github").stdout.splitlines()
    assert annotation.startswith("::warning file=")
    assert annotation.isprintable()


def test_help_lists_each_command_once_under_a_task():
    tasks = re.findall(r"(?m)^([a-z ]+):\n((?:  [a-z]+  .*\n)+)", command("--help").stdout)
    listed = {task: re.findall(r"(?m)^  (\w+)", lines) for task, lines in tasks}
    assert listed["find what is wrong"] == ["check", "doctor", "compare"]
    assert sorted(name for names in listed.values() for name in names) == sorted(command_lines("/", "2.1"))


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(
    ("text", "count"),
    [("", "0 errors, 0 warnings, 0 notes"), ("typo = 1\nroot = 1", "1 error, 1 warning, 0 notes")],
)
def test_check_ends_with_a_count(tmp_path, form, text, count):
    main = write(tmp_path, {"config.toml": f"version = 3\n{text}"})
    _, printed, errors = run(["check", str(main), "--containerd", "2.1"], form)
    assert (errors, count in printed) == (count + "\n", False)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("words", "offered"),
    [("ex", "explain"), ("registry add --skip", "--skip-verify"), ("dump --root c", "conf.d")],
)
def test_bash_completes(words, offered):
    script = run(["completion", "bash"], "text")[1]
    script += f"COMP_WORDS=(confmerge {words}); COMP_CWORD={len(words.split())}; _shtab_confmerge\n"
    done = subprocess.check_output(["bash"], input=script + 'echo "${COMPREPLY[@]}"', cwd=TWO, text=True)
    assert done == offered + "\n"


def test_a_caller_may_collect_the_output_as_text(tmp_path):
    with redirect_stdout(io.StringIO()) as out:
        code = main(["set", "oom_score", "1", "--root", str(tmp_path), "--containerd", "2.1"])
    assert (code, "changed: true\n" in out.getvalue()) == (0, True)
