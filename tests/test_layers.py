"""The rules of docs/development/architecture.md, held against the source."""

import ast
import graphlib
import importlib.util
import re

from support import PROJECT

# A package imports only from those before it. The same holds for the parts of each inner list.
LIBRARY = ["_model", "_formats", "_host", "_load", "_checks", "_writes", "_program"]
ORDER = {
    "confmerge": [
        *LIBRARY,
        "_registry",
        "_distros",
        "systems",
        "cni",
        "containerd",
        "_doctor",
        "_fleet",
        "cli",
        "settings",
        "testing",
        "__main__",
    ],
    "confmerge.containerd": [
        *("_facts", "_load", "_registries", "_node", "_loading", "_older_merge", "_older_answer", "_diff"),
        *("_boot", "_checks", "_judge", "_resolve", "_edits", "_program"),
    ],
    "confmerge.containerd._edits": [
        "hosts_writes",
        "migration",
        "drop_ins",
        "keys",
        "mirrors",
        "absent_names",
        "other_runtimes",
        "requests",
        "status",
        "node",
    ],
}
# Imports stand at the top of a module. A function may import these, which are slow and seldom needed:
LATE_IMPORTS = {
    "tomlkit": "only editing a person's file needs it",
    "yaml": "PyYAML is needed only for a YAML file",
    "confmerge._formats.yaml": "it imports PyYAML",
    "confmerge._formats.go_yaml": "it imports PyYAML",
    "logging": "a program that has not imported it has not turned the log on",
    "h2": "it is an extra, needed only to ask a running containerd",
    "ssl": "only a kubelet that has a certificate and its key needs it",
    "confmerge._doctor.crio.visit": "only a node that has CRI-O needs it, and CRI-O's load with it",
    "confmerge._doctor.in_effect": "`doctor` lists a node's settings only in JSON, and only its runtime's",
    "confmerge.containerd._node.running": "only a node that shows /run or a socket has a daemon to ask",
    "confmerge._load.validation": "it imports pydantic, which is never required",
    "confmerge._load.shipped": "only `Values` of a file or of a `Config` needs it",
    "confmerge._load.models": "only an application with a model needs it, and `dataclasses` with it",
    "confmerge.containerd._node.binary": "`--containerd auto` searches the node and runs a program",
    "confmerge.containerd._registries.mirror_copies": "only a hosts.toml with our marks can hold a copy",
    "confmerge.systems._kubelet.on_node": "only a node with several containerds needs its kubelet to choose",
    "confmerge.systems._kubelet.binary": "only `--kubelet auto` and a live node run a program",
}
# These start whole commands, so each of their functions may import what only its own command needs:
COMMAND_STARTERS = {
    "confmerge.cli": "each subcommand",
    "confmerge._program": "each method of `Program` is a command",
    "confmerge.containerd._program": "each method of `ContainerdProgram` is a command",
    "confmerge.systems.systemd._program": "each method of `SystemdProgram` is a command",
    "confmerge.systems._system": "`System.load` must not pay for `check`, `install` and `remove`",
    "confmerge.testing.__init__": "pytest imports this plugin on every run, whether or not a test uses it",
}
TREES = {
    path.relative_to(PROJECT).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in PROJECT.glob("confmerge/**/*.py")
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
    backwards = []
    for module, imported, _ in imports():
        for package, order in ORDER.items():
            outer = tuple(package.split("."))
            depth = len(outer)
            if (
                module[:depth] == imported[:depth] == outer
                and imported[depth:]
                and module[depth] != "__init__"
                and order.index(imported[depth]) > order.index(module[depth])
            ):
                backwards.append((".".join(module), ".".join(imported)))
    assert backwards == []


def test_no_modules_import_each_other():
    graph = {}
    for module, imported, _ in imports():
        graph.setdefault(module, set()).add(imported)
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle


def imports_in_functions():
    """Each name that a function imports, in full, with the function's module."""
    for parts, function in NODES:
        if isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)):
            for node in ast.walk(function):
                if isinstance(node, ast.Import):
                    yield from ((".".join(parts), alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    relative = "." * node.level + (node.module or "")
                    base = importlib.util.resolve_name(relative, ".".join(parts[:-1]))
                    yield from ((".".join(parts), f"{base}.{alias.name}") for alias in node.names)


def is_within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def test_no_function_imports_but_for_the_listed_reasons():
    late = list(imports_in_functions())
    assert any(name.startswith("h2.") for _, name in late)
    assert [
        (module, name)
        for module, name in late
        if not is_within(module, COMMAND_STARTERS) and not is_within(name, LATE_IMPORTS)
    ] == []


def test_no_module_uses_the_private_members_of_another():
    of_others = {"_replace", "_asdict", "_fields", "_actions", "_subparsers", "_calls", "_arg2fixturedefs"}
    own = {parts: set(of_others) for parts in TREES}
    for parts, node in NODES:
        if isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.FunctionDef):
            own[parts] |= {getattr(node, field, None) for field in ("attr", "id", "name")}
    used = [(parts, node.attr) for parts, node in NODES if isinstance(node, ast.Attribute)]
    used += [(parts, name) for parts, _, name in imports() if name]
    private = [use for use in used if re.match("_[a-zA-Z]", use[1]) and use[1] not in own[use[0]]]
    assert not private, "drop the underscore, or move the member to a module that both import"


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


def test_named_tuples_are_those_that_are_quick_to_define():
    standard = [
        parts[-1]
        for parts, node in NODES
        if isinstance(node, ast.ImportFrom) and node.module == "typing"
        if any(alias.name == "NamedTuple" for alias in node.names)
    ]
    assert standard == ["tuples"], "import NamedTuple from _model/tuples.py"


def test_no_two_classes_have_one_name():
    names = [node.name for _, node in NODES if isinstance(node, ast.ClassDef)]
    assert sorted({name for name in names if names.count(name) > 1}) == []
