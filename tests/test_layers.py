"""The rules of docs/architecture.md, held against the source."""

import ast
import graphlib
import importlib.util
import re

from confmerge._checks.codes import CODES

from support import PROJECT

# A package imports only from those before it.
LAYERS = ["_model", "_formats", "_host", "_load", "_checks", "_writes"]
LAYERS += ["systems", "cni", "containerd", "_doctor", "cli", "testing"]
# `doctor` knows every program, and a write to any of them asks it. They import it late.
ASKED_BY_WRITERS = ("confmerge", "_doctor", "proof")
TREES = {
    path.relative_to(PROJECT).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in PROJECT.glob("confmerge/*/**/*.py")
}
NODES = [(parts, node) for parts, tree in TREES.items() for node in ast.walk(tree)]


def imports():
    for parts, node in NODES:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
            for alias in node.names:
                inner = (*base.split("."), alias.name)
                is_module = inner in TREES or (*inner, "__init__") in TREES
                yield parts, inner if is_module else inner[:-1], None if is_module else alias.name


def test_imports_point_one_way():
    graph = {}
    for module, imported, _ in imports():
        if imported == ASKED_BY_WRITERS:
            continue
        graph.setdefault(module, set()).add(imported)
        if imported[1:]:
            assert LAYERS.index(imported[1]) <= LAYERS.index(module[1]), (module, imported)
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle


def test_no_module_uses_the_private_members_of_another():
    of_others = {"_replace", "_asdict", "_fields", "_actions", "_subparsers", "_calls", "_arg2fixturedefs"}
    own = {parts: set(of_others) for parts in TREES}
    for parts, node in NODES:
        if isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.FunctionDef):
            own[parts] |= {getattr(node, field, None) for field in ("attr", "id", "name")}
    used = [(parts, node.attr) for parts, node in NODES if isinstance(node, ast.Attribute)]
    used += [(parts, name) for parts, _, name in imports() if name]
    assert [use for use in used if re.match("_[a-zA-Z]", use[1]) and use[1] not in own[use[0]]] == []


def test_only_the_host_package_touches_the_machine():
    touches = r"open|os\.(l?stat|listdir|scandir|walk|readlink|access|mkdir|makedirs|rmdir|unlink|remove)"
    touches += r"|os\.(rename|replace)|os\.path\.(l?exists|is(dir|file|link)|realpath|get[a-z]+)"
    touches += r"|(subprocess|socket|shutil|glob)\.\w+"
    calls = [
        (parts, ast.unparse(node))
        for parts, node in NODES
        if isinstance(node, ast.Call) and re.fullmatch(touches, ast.unparse(node.func))
    ]
    assert any(parts[1] == "_host" for parts, _ in calls)
    assert [call for call in calls if call[0][1] != "_host" and "os.devnull" not in call[1]] == []


def test_only_the_command_touches_the_cycle_collector():
    importing = [parts for parts, node in NODES if isinstance(node, ast.alias) and node.name == "gc"]
    assert [parts[1] for parts in importing] == ["cli"]


def test_no_branch_compares_a_text_that_is_meant_for_people():
    sides = (
        side for _, node in NODES if isinstance(node, ast.Compare) for side in [node.left, *node.comparators]
    )
    assert [
        ast.unparse(side) for side in sides if getattr(side, "attr", "") in ("message", "help", "reason")
    ] == []


def test_every_code_is_in_the_table_and_in_use():
    known = {code for codes in CODES.values() for code in codes}
    given = [node.value for _, node in NODES if isinstance(node, ast.keyword) and node.arg == "code"]
    assert {value.value for value in given if isinstance(value, ast.Constant)} - known == set()
    assert (
        known
        - {node.value for parts, node in NODES if parts[-1] != "codes" and isinstance(node, ast.Constant)}
        == set()
    )
