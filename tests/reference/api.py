"""The pages of the Python API, from the signatures and docstrings of the public names."""

import ast
import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from typing import Literal, get_args, get_origin

from .markdown import anchor, code_list, page, table

# Each page's title, and the names under each of its headings, less `confmerge.`.
PAGES = {
    "loading": (
        "Loading and merging",
        {
            "Loading": "load load_all merge diff Rules by_key Rule",
            "An application": "System File Folders Values Environment Layer FormatName settings.SystemSource",
            "Results": "Config Origin Explanation Assignment Change Finding Related ConfigError",
        },
    ),
    "containerd": (
        "containerd",
        {
            "Reading": "containerd.load containerd.check containerd.diff containerd.resolve_image "
            "containerd.Pull containerd.Endpoint containerd.UnusedHost",
            "Changing": "containerd.Node containerd.Mirror containerd.Capability containerd.DistroName "
            "containerd.plan_migration containerd.plan_registry_migration",
            "Results": "Plan Result RestartError containerd.Status containerd.DropIn containerd.AddedMirror",
        },
    ),
    "node": (
        "The rest of a node",
        {
            "Whole nodes": "doctor Diagnosis compare Comparison",
            "Built-in systems": "systems.KUBELET systems.CRIO systems.NETWORKMANAGER",
            "systemd": "systems.systemd.load systems.systemd.check systems.systemd.set systems.systemd.unset "
            "systems.systemd.plan_set systems.systemd.plan_unset",
            "CNI": "cni.load cni.Network cni.predict_routes cni.Prediction cni.Route cni.RouteEntry "
            "cni.RouteTable",
        },
    ),
    "testing": (
        "pytest fixtures",
        {"Their classes": "testing.ConfigTree testing.ContainerdNode testing.FakeRestart"},
    ),
}
# Users make these classes, so an entry shows their arguments. The library makes all the others.
MADE_BY_USERS = {"Rules", "System", "File", "Folders", "Values", "Environment", "SystemSource", "Node"}
MADE_BY_USERS |= {"Mirror", "Route", "RouteTable"}
# These members have no underscore only because our other modules, or a base class, use them.
NOT_PUBLIC = {"Folders.matches", "Folders.suffixes", "SystemSource.get_field_value"}
NOT_PUBLIC |= {"Route.cidr", "Route.prefix", "Route.via", "Route.is_default"}
# A type alias or an instance has no docstring of its own.
DESCRIPTIONS = {
    "Rule": "The type of a [strategy](../merging.md#strategies) in `Rules`.",
    "Layer": "The type of any layer of a `System`.",
    "FormatName": "The type of a layer's [`format`](../application.md#formats).",
    "containerd.Capability": "The type of an item of a `Mirror`'s `capabilities`.",
    "containerd.DistroName": "The type of the argument `distro`.",
    "systems.KUBELET": "The `System` of [the kubelet](../kubelet.md). Its methods also take `kubelet=`, and "
    "`check` takes `upgrade_to=`.",
    "systems.CRIO": "The `System` of [CRI-O](../crio.md).",
    "systems.NETWORKMANAGER": "The `System` of [NetworkManager](../networkmanager.md).",
}
INTRODUCTION = "[Python](../python.md) explains the arguments that many calls share, such as `root`."


def listed():
    """Each name on the pages, with the object that it stands for."""
    sections = (names for _, sections in PAGES.values() for names in sections.values())
    return {name: _find(name) for names in sections for name in names.split()}


def _find(name):
    package, _, last = f"confmerge.{name}".rpartition(".")
    return getattr(import_module(package), last)


def _signature(function):
    """The arguments with their defaults, and the type of the result. Other types are left to the editor."""
    signature = inspect.signature(function)
    shown = []
    for parameter in signature.parameters.values():
        if parameter.name != "self":
            is_factory = repr(parameter.default) == "<factory>"
            default = {} if is_factory else parameter.default
            shown.append(parameter.replace(annotation=parameter.empty, default=default))
    result = signature.return_annotation
    arrow = f" -> {result}" if isinstance(result, str) and result != "None" else ""
    return str(inspect.Signature(shown)).replace("'", '"') + arrow


def _prose_and_example(thing):
    """A docstring as Markdown paragraphs, and its example as a block."""
    prose, *example = re.split(r"(?m)^(?=>>> )", inspect.getdoc(thing) or "", maxsplit=1)
    return prose.strip(), f"```pycon\n{example[0]}\n```" if example else ""


def _own_bases(cls):
    """The class, and those of its bases that have no entry of their own."""
    others = [thing for thing in listed().values() if thing is not cls]
    return [base for base in cls.__mro__ if base.__module__.startswith("confmerge") and base not in others]


def _attributes(cls):
    """The fields of a class, and the attributes that its `__init__` sets."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    names = list(getattr(cls, "_fields", ()))
    for base in _own_bases(cls):
        names += [name for name, value in vars(base).items() if value is None or isinstance(value, bool)]
        if "__init__" in vars(base):
            tree = ast.parse(textwrap.dedent(inspect.getsource(base.__init__)))
            stored = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
            names += [node.attr for node in stored if isinstance(node.ctx, ast.Store)]
    return names


def members(cls):
    """Each public method and property, in the order of the source."""
    names = dict.fromkeys(name for base in _own_bases(cls) for name in vars(base))
    for name in names:
        if not name.startswith("_") and f"{cls.__name__}.{name}" not in NOT_PUBLIC:
            member = getattr(cls, name)
            if isinstance(member, (property, cached_property)) or inspect.isfunction(member):
                yield name, member


def _class_parts(cls):
    is_input = cls.__name__ in MADE_BY_USERS
    attributes = [] if is_input else [name for name in _attributes(cls) if not name.startswith("_")]
    described = []
    for name, member in members(cls):
        prose = " ".join(_prose_and_example(member)[0].split())
        if inspect.isfunction(member):
            described.append(f"- `{name}{_signature(member)}`\\\n  {prose}")
        elif prose:
            described.append(f"- `{name}`\\\n  {prose}")
        else:
            attributes.append(name)
    return [
        f"Attributes: {code_list(dict.fromkeys(attributes))}." if attributes else "",
        "\n".join(described),
    ]


def _entry(name, thing):
    heading = f"### {name}"
    if name in DESCRIPTIONS:
        choices = [f'"{choice}"' for choice in get_args(thing)] if get_origin(thing) is Literal else []
        return [heading, DESCRIPTIONS[name] + (f" One of {code_list(choices)}." if choices else "")]
    prose, example = _prose_and_example(thing)
    is_called = inspect.isfunction(thing) or thing.__name__ in MADE_BY_USERS
    call = f"`confmerge.{name}{_signature(thing)}`" if is_called else ""
    return [heading, call, prose, example, *(_class_parts(thing) if inspect.isclass(thing) else [])]


def pages():
    texts, things = {}, listed()
    for file, (title, sections) in PAGES.items():
        overview, parts = [], []
        for heading, names in sections.items():
            overview.append([heading, ", ".join(f"[`{name}`](#{anchor(name)})" for name in names.split())])
            parts.append(f"## {heading}")
            for name in names.split():
                parts += _entry(name, things[name])
        parts = [INTRODUCTION, table(["Topic", "Names"], overview), *parts]
        texts[f"docs/reference/api/{file}.md"] = page(f"API: {title}", "the docstrings", *parts)
    return texts
