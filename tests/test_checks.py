"""Every code is given by some check, every check is run, and the reference is up to date."""

import ast
import re
import subprocess

import pytest

from confmerge import containerd
from confmerge._checks.check import Check, all_checks, checks_in
from confmerge._doctor import modules as doctor_checks
from confmerge._doctor.crio.modules import crio_checks
from confmerge._model.codes import Code, Tag
from confmerge._program import ProgramRequest
from confmerge._registry import NODE_CHECK_MODULES, PROGRAMS, program_named
from confmerge.cni._report import gathered
from confmerge.containerd._checks import modules as containerd_checks

from reference.codes import EXAMPLES, declarations, source_modules
from support import IMPORTS, write

MODULES = list(source_modules())
DECLARED = list(declarations())
MEMBERS = [member for module, _ in MODULES for member in vars(module).values()]
# CNI gave these names a meaning of its own before they could clash, and no code is ever renamed.
NAMES_OF_CNI_TOO = {"bad-address", "duplicate-key", "unknown-plugin", "unsupported-version"}


def checks_that_run():
    checks = [*all_checks(doctor_checks.CHECKS), *crio_checks(), *checks_in(*NODE_CHECK_MODULES), gathered]
    for name in PROGRAMS:
        checks += program_named(name, ProgramRequest(config="config.toml")).checks()
    return checks


def codes_given_in(module, tree):
    """The codes that a module hands to `finding`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "finding":
            names = (name.id for name in ast.walk(node.args[0]) if isinstance(name, ast.Name))
            yield from (code for name in names if isinstance(code := getattr(module, name, None), Code))


def test_every_check_is_run():
    run = {check.find for check in checks_that_run()}
    defined = {member.find for member in MEMBERS if isinstance(member, Check)}
    forgotten = sorted(f"{find.__module__}.{find.__name__}" for find in defined - run)
    assert not forgotten, (
        "list the module in the modules.py beside it, or its program in confmerge/_registry.py"
    )


def test_a_module_of_checks_lists_the_codes_that_it_gives():
    unlisted = []
    for module, tree in MODULES:
        if checks := checks_in(module.__name__):
            listed = {code for check in checks for code in check.codes}
            unlisted += [
                (module.__name__, code) for code in codes_given_in(module, tree) if code not in listed
            ]
    assert unlisted == []


def test_every_code_is_given_by_the_module_that_declares_it_or_by_one_that_imports_it():
    used = set()
    for module, tree in MODULES:
        names = (
            node.id
            for node in ast.walk(tree)
            if isinstance(getattr(node, "ctx", None), ast.Load) and isinstance(node, ast.Name)
        )
        used |= {id(getattr(module, name, None)) for name in names}
    assert [code for code, _ in DECLARED if id(code) not in used] == []


def test_a_code_is_declared_once_and_under_its_whole_name():
    names = [str(code) for code, _ in DECLARED]
    assert {name for name in names if names.count(name) > 1} == NAMES_OF_CNI_TOO
    for code, module in DECLARED:
        assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", code)
        assert getattr(module, code.upper().replace("-", "_")) is code
        assert code.meaning.endswith(".")
        assert set(code.echo_of) <= {*names, "*"}


def test_no_code_is_given_as_a_bare_string():
    given = [node for _, tree in MODULES for node in ast.walk(tree) if isinstance(node, ast.keyword)]
    assert [
        node.value.value for node in given if node.arg == "code" and isinstance(node.value, ast.Constant)
    ] == []


def test_each_code_of_containerds_checks_has_an_example():
    listed = {code for check in all_checks(containerd_checks.CHECKS) for code in check.codes}
    missing = sorted(code for code in listed if code not in EXAMPLES and Tag.REFUSAL not in code.tags)
    assert not missing, "add fixtures/codes/CODE.toml; CONTRIBUTING.md shows one"


@pytest.mark.parametrize("code", sorted(EXAMPLES))
def test_each_example_gives_just_its_code(tmp_path, code):
    (severity,) = (one.severity for one, home in DECLARED if one == code and ".cni" not in home.__name__)
    release, example = re.fullmatch(
        r"(?s)# containerd (\S+)\n(.*)", EXAMPLES[code].read_text("utf-8")
    ).groups()
    path, root = tmp_path / "config.toml", None
    if EXAMPLES[code].suffix == ".sh":
        subprocess.run(["sh", "-c", example], cwd=tmp_path, check=True)
    elif example.startswith("# /"):  # a node, whose first file is the main one
        _, *parts = re.split(r"(?m)^# /(\S+\.toml)\n", example)
        write(tmp_path, dict(zip(parts[::2], parts[1::2])))
        path, root = parts[0], tmp_path
    else:
        main, *others = re.split(r"(?m)^# (\S+\.toml)\n", example)
        imports = IMPORTS if "# conf.d/" in example else ""
        write(tmp_path, {"config.toml": imports + main, **dict(zip(others[::2], others[1::2]))})
    findings = containerd.check(path, release, root=root)
    assert [
        (found.code, found.severity) for found in findings if found.severity != "note" or severity == "note"
    ] == [(code, severity)]
    assert all(found.help and type(found.code) is str for found in findings)
