"""No command knows which program it works on, and the library knows no program."""

import ast
import re
import subprocess
import sys

import pytest

from confmerge import System, systems
from confmerge._distros.table import DISTROS, NO_DISTRO
from confmerge._program import Program, ProgramRequest
from confmerge._registry import DISTRO_NAMES, PROGRAMS, READ_ONLY, program_named

from reference.codes import source_modules
from support import PROJECT, write


def test_the_registry_agrees_with_the_programs():
    programs = {name: type(program_named(name, ProgramRequest())) for name in PROGRAMS}
    cannot_write = [name for name, program in programs.items() if program.installing is Program.installing]
    assert cannot_write == list(READ_ONLY)
    assert list(DISTRO_NAMES) == [*DISTROS, NO_DISTRO]
    assert {"CRIO", "KUBELET", "NETWORKMANAGER"} <= set(systems.__all__)
    assert all(isinstance(getattr(systems, name), System) for name in systems.__all__)


def test_every_system_is_registered():
    defined = {
        f"{module.__name__}:{name}"
        for module, _ in source_modules()
        for name, member in vars(module).items()
        if isinstance(member, System)
    }
    registered = {reference.partition(":")[2] for reference in PROGRAMS.values()}
    assert defined
    forgotten = [reference for reference in defined if reference.partition(":")[2] not in registered]
    assert not forgotten, "add it to PROGRAMS in confmerge/_registry.py"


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
