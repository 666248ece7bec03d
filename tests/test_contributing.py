"""The examples in CONTRIBUTING.md work as they stand: each is one source file and one line in a list."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import PROJECT, command, write

GUIDE = (PROJECT / "CONTRIBUTING.md").read_text("utf-8")
LISTS = {
    "A check": "_MODULES",
    "A check for doctor": "CHECKS",
    "A program": "PROGRAMS",
    "A format": "FORMATS",
}
BEACON_NODE = {
    "etc/beacon/beacon.toml": 'port = 80\nname = "a"\n',
    "etc/beacon/conf.d/10-port.toml": "port = 81\n",
    "other.toml": 'port = 80\nname = "b"\n',
}


def steps(title):
    """The path in each numbered step under a heading, with the code block that follows it."""
    section = GUIDE.partition(f"\n### {title}\n")[2].partition("\n### ")[0]
    return re.findall(r"(?ms)^\*\*\d\. [^\n]*?`(\w+/[\w/.-]+)`.*?^```\w+\n(.*?)^```", section)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A copy of the package, in which the steps for a check, a program and a format were followed."""
    project = tmp_path_factory.mktemp("copy")
    shutil.copytree(PROJECT / "confmerge", project / "confmerge")
    for title, name in LISTS.items():
        (source, text), (listing, line), *examples = steps(title)
        assert line.count("\n") == 1
        items = re.compile(rf"(?m)^{name}\b.* = [\[{{]\n(    .*\n)+")
        listed, count = items.subn(rf"\g<0>{line}", (project / listing).read_text())
        assert count == 1
        write(project, {source: text, listing: listed, **dict(examples)})
    return project


@pytest.fixture
def in_copy(copy):
    """The environment of a process that imports the copy."""
    return os.environ | {"PYTHONPATH": str(copy)}


@pytest.fixture
def beacon(in_copy, tmp_path):
    """Runs a command with `--system beacon`, and returns its exit code and all that it printed."""
    write(tmp_path, BEACON_NODE)

    def run(*words, stdin=""):
        options = ["--system", "beacon", "--root", tmp_path]
        done = command(*words, *options, env=in_copy, cwd=tmp_path, input=stdin)
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_new_program_can_be_read(beacon):
    assert beacon("dump") == (0, 'port = 81\nname = "a"\n')
    assert beacon("get", "port") == (0, "81\n")
    assert beacon("files") == (0, "/etc/beacon/beacon.toml\n/etc/beacon/conf.d/10-port.toml\n")
    assert "/etc/beacon/conf.d/10-port.toml:1" in beacon("explain", "port")[1]
    code, printed = beacon("diff", "/etc/beacon/beacon.toml", "/other.toml", "--format", "json")
    assert (code, [change["key"] for change in json.loads(printed)["changed"]]) == (1, ["name"])
    code, printed = beacon("dump", "--defaults")
    assert (code, "--defaults is only for --system containerd" in printed) == (2, True)


def test_a_new_programs_check_runs_and_can_be_ignored(beacon, tmp_path):
    assert beacon("check") == (0, "0 errors, 0 warnings, 0 notes\n")
    write(tmp_path, {"etc/beacon/conf.d/20-zero.toml": "port = 0\n"})
    code, printed = beacon("check")
    assert (code, "/etc/beacon/conf.d/20-zero.toml:1:1: port-zero" in printed) == (1, True)
    assert "port-zero" not in beacon("check", "--ignore", "port-zero")[1]


def test_a_new_program_is_written_to_and_its_check_guards_each_write(beacon, tmp_path):
    drop_in = tmp_path / "etc/beacon/conf.d/50-port.toml"
    code, printed = beacon("install", "50-port", "-", stdin="port = 0\n")
    assert (code, "beacon cannot listen on port 0" in printed, drop_in.exists()) == (2, True, False)
    assert beacon("install", "50-port", "-", stdin="port = 82\n")[0] == 0
    assert beacon("get", "port") == (0, "82\n")
    assert beacon("remove", "50-port")[0] == 0
    assert not drop_in.exists()


def test_a_new_program_is_completed_and_exported(in_copy, tmp_path):
    completion = command("completion", "bash", env=in_copy, cwd=tmp_path).stdout
    assert re.search(r"install___system_choices=\(.*beacon", completion)
    script = "from confmerge.systems import *; print(BEACON)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=in_copy, cwd=tmp_path, text=True)
    assert printed == "<System beacon>\n"


def test_a_new_check_is_run_by_check_doctor_and_writes(copy, in_copy, tmp_path):
    def run(*words, stdin=""):
        done = command(
            *words, "--root", tmp_path, "--containerd", "2.1", env=in_copy, cwd=tmp_path, input=stdin
        )
        return done.stdout + done.stderr

    example = (copy / "fixtures/codes/oom-score-positive.toml").read_text()
    main = "etc/containerd/config.toml"
    write(tmp_path, {main: example})
    assert f"/{main}:2:1: oom-score-positive" in run("check")
    assert "oom-score-positive" in run("doctor")
    assert run("check", "--ignore", "oom-score-positive") == "0 errors, 0 warnings, 0 notes\n"
    write(tmp_path, {main: "oom_score = 1 # confmerge: ignore[oom-score-positive]\n"})
    assert run("check") == "0 errors, 0 warnings, 0 notes\n"
    write(tmp_path, {main: "version = 3\n"})
    assert "oom-score-positive" in run("install", "50-oom", "-", stdin=example)


def test_a_new_check_of_the_node_is_run_by_doctor(in_copy, tmp_path):
    def report(socket):
        crictl = f"timeout: 2\nruntime-endpoint: unix://{socket}\n"
        write(tmp_path, {"etc/containerd/config.toml": "version = 2\n", "etc/crictl.yaml": crictl})
        return command("doctor", "--root", tmp_path, "--containerd", "1.7", env=in_copy, cwd=tmp_path).stdout

    assert re.search(
        r"/etc/crictl.yaml:2:1: crictl-socket .*\n  2 \| runtime-", report("/run/crio/crio.sock")
    )
    assert "crictl" not in report("/var/run/containerd/containerd.sock")


def test_a_new_format_is_read_checked_and_written(in_copy, tmp_path):
    write(tmp_path, {"conf.d/10-a.properties": "name=a\nport=1\n"})
    script = """
import confmerge
app = confmerge.System("app", confmerge.Folders("conf.d", pattern="*.properties"))
assert app.install("50-b", {"port": "2"}).changed
assert dict(app.load()) == {"name": "a", "port": "2"}
print(app.load().origin("name").short, [found.code for found in app.check()])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=in_copy, cwd=tmp_path, text=True)
    assert printed == "conf.d/10-a.properties:1 ['drop-in-conflict']\n"


def test_every_path_in_the_guides_is_there():
    architecture = (PROJECT / "docs/development/architecture.md").read_text("utf-8")
    names = [str(path) for path in PROJECT.glob("confmerge/**/*") if "__pycache__" not in path.parts]
    names += [str(path) for path in [*PROJECT.glob("tests/**/*.py"), *PROJECT.glob("docs/**/*")]]
    new = {path for title in LISTS for path, _ in steps(title)}
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", architecture + GUIDE)) - new
    paths = {path for path in paths if not (PROJECT / path).exists()}
    assert len(paths) > 50
    assert [path for path in paths if not any(name.endswith("/" + path.rstrip("/")) for name in names)] == []
