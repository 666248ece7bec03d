"""A program is one file and one line of the registry, no command knows it, and the library knows none."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from confmerge import System, systems
from confmerge._program import Program, ProgramRequest
from confmerge._registry import DISTRO_NAMES, PROGRAMS, READ_ONLY, program_named
from confmerge.containerd._facts.distros import DISTROS, NO_DISTRO

from support import PROJECT, command, write

NEW_PROGRAM = '''\
"""The beacon daemon."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._load.layers import File, Folders
from .._load.system_load import SystemLoad
from .._model.codes import Code
from ._system import BuiltInSystem

PORT_ZERO = Code("port-zero", "error", "beacon: `port` is 0, so the daemon does not start.")


class BeaconLoad(SystemLoad):
    """One load of beacon's files. The checks in this module run on it."""


@check(PORT_ZERO)
def port_zero(load: BeaconLoad) -> Iterator[Finding]:
    port = load.tree.find("port")
    if port and port.value == 0:
        yield finding(PORT_ZERO, port.origin, "beacon cannot listen on port 0", "choose another port")


BEACON = BuiltInSystem(BeaconLoad, "beacon", File("/etc/beacon/beacon.toml"), Folders("/etc/beacon/conf.d"))
'''
REGISTRATION = '    "beacon": "confmerge.systems._beacon:BEACON",\n'
BEACON_NODE = {
    "etc/beacon/beacon.toml": 'port = 80\nname = "a"\n',
    "etc/beacon/conf.d/10-port.toml": "port = 81\n",
    "other.toml": 'port = 80\nname = "b"\n',
}


@pytest.fixture(scope="module")
def with_beacon(tmp_path_factory):
    """The environment of a process that imports a copy of the package, to which a program was added."""
    package = tmp_path_factory.mktemp("copy") / "confmerge"
    shutil.copytree(PROJECT / "confmerge", package)
    (package / "systems/_beacon.py").write_text(NEW_PROGRAM)
    registry = package / "_registry.py"
    registry.write_text(registry.read_text().replace("PROGRAMS = {\n", "PROGRAMS = {\n" + REGISTRATION))
    return os.environ | {"PYTHONPATH": str(package.parent)}


@pytest.fixture
def beacon(with_beacon, tmp_path):
    """Runs a command with `--system beacon`, and returns its exit code and all that it printed."""
    write(tmp_path, BEACON_NODE)

    def run(*words, stdin=""):
        options = ["--system", "beacon", "--root", tmp_path]
        done = command(*words, *options, env=with_beacon, cwd=tmp_path, input=stdin)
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


def test_a_new_program_is_completed_and_exported(with_beacon, tmp_path):
    completion = command("completion", "bash", env=with_beacon, cwd=tmp_path).stdout
    assert re.search(r"install___system_choices=\(.*beacon", completion)
    script = "from confmerge.systems import *; print(BEACON)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=with_beacon, cwd=tmp_path, text=True
    )
    assert printed == "<System beacon>\n"


def test_the_registry_agrees_with_the_programs():
    programs = {name: type(program_named(name, ProgramRequest())) for name in PROGRAMS}
    cannot_write = [name for name, program in programs.items() if program.installing is Program.installing]
    assert cannot_write == list(READ_ONLY)
    assert list(DISTRO_NAMES) == [*DISTROS, NO_DISTRO]
    assert {"CRIO", "KUBELET", "NETWORKMANAGER"} <= set(systems.__all__)
    assert all(isinstance(getattr(systems, name), System) for name in systems.__all__)


def branches_on_a_program(source):
    """The expressions that compare `options.system` or a program's name, or that test a program's type."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            for part in ast.walk(node):
                is_name = isinstance(part, ast.Constant) and part.value in PROGRAMS
                if is_name or ast.unparse(part) in ("options.system", "DEFAULT_PROGRAM"):
                    found.append(ast.unparse(node))
        elif isinstance(node, ast.Call) and re.match(
            r"(isinstance|issubclass|type|hasattr)\(.*(program|system)", ast.unparse(node), re.IGNORECASE
        ):
            found.append(ast.unparse(node))
    return found


@pytest.mark.parametrize(
    "branch", ["options.system != name", "name in ('crio', 'plain')", "isinstance(chosen, SystemdProgram)"]
)
def test_a_branch_on_a_program_is_recognised(branch):
    assert branches_on_a_program(f"if {branch}: pass")


def test_no_command_branches_on_the_program():
    sources = {path.name: path.read_text("utf-8") for path in PROJECT.glob("confmerge/cli/*.py")}
    assert "programs.py" in sources
    assert [(name, branch) for name in sources for branch in branches_on_a_program(sources[name])] == []


APPLICATION = """
import confmerge
app = confmerge.System("app", confmerge.File("app.toml"), confmerge.Folders("conf.d"))
assert app.load().value("tags") == ["b"]
assert [found.code for found in app.check()] == ["stray-file"]
assert app.check(ignore=["stray-file"]) == []
try:
    app.check(ignore=["stray-fiel"])
except confmerge.ConfigError as error:
    assert error.help == "did you mean stray-file?"
else:
    raise AssertionError
assert app.install("50-port", {"port": 2}).changed
assert app.remove("50-port").changed
"""
PLAIN_COMMANDS = """
from confmerge.cli import main
for line, code in {
    "dump app.toml": 0,
    "files app.toml": 0,
    "get port app.toml": 0,
    "explain port app.toml": 0,
    "get absent app.toml": 1,
    "check app.toml": 1,
    "check app.toml --changed --ignore stray-file": 0,
    "diff app.toml port.toml": 1,
    "install 50-port port.toml app.toml": 0,
    "remove 50-port app.toml": 0,
}.items():
    assert main([*line.split(), "--system", "plain", "--drop-ins", "conf.d"]) == code, line
"""
APPLICATION_FILES = {
    "app.toml": 'port = 1\ntags = ["a"]\n',
    "port.toml": "port = 2\n",
    "conf.d/10-tags.toml": 'tags = ["b"]  # confmerge: ignore[list-overridden]\n',
    "conf.d/20-a.bak.toml": "debug = true\n",
}


@pytest.mark.parametrize("script", [APPLICATION, PLAIN_COMMANDS], ids=["System", "plain"])
def test_an_application_loads_no_module_of_containerd_cni_or_doctor(tmp_path, script):
    write(tmp_path, APPLICATION_FILES)
    script += "import sys; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    modules = printed.splitlines()[-1].split()
    assert "confmerge._writes.writer" in modules
    assert [name for name in modules if re.match(r"confmerge\.(containerd|cni|_doctor)\b", name)] == []
