"""The table of formats. A format's module is imported only when a file needs it."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import NamedTuple

from .documents import Document


class Format(NamedTuple):
    """A line of the table of formats."""

    reader: str  # a subclass of `Document` in this package, as `module.Class`
    suffixes: tuple[str, ...]  # in lower case; `Folders` looks for these unless it is given a pattern
    only_if_named: bool = False  # if true, a file's suffix alone never selects this format


FORMATS = {
    "toml": Format("toml.TomlSource", (".toml",)),
    "json": Format("json.JsonSource", (".json",)),
    "yaml": Format("yaml.YamlSource", (".yaml", ".yml")),
    "keyfile": Format("key_files.KeyFileSource", (".conf",), only_if_named=True),
    "kubernetes": Format("kubernetes.KubernetesSource", (".yaml", ".yml"), only_if_named=True),
}

# The name of the format that each suffix selects. JSON is listed last, as the worst choice for a new drop-in.
SUFFIXES = {
    suffix: name
    for name in sorted(FORMATS, key=lambda name: name == "json")
    if not FORMATS[name].only_if_named
    for suffix in FORMATS[name].suffixes
}


@cache
def format_named(name: str) -> type[Document]:
    """Import and return the class that reads a format."""
    module, _, class_name = FORMATS[name].reader.rpartition(".")
    reader: type[Document] = getattr(import_module(f".{module}", __package__), class_name)
    return reader


def format_of(path: str, named: str | None = None) -> type[Document]:
    """The class that reads a file: that of the `named` format, or else of its suffix, or else TOML's."""
    return format_named(named or SUFFIXES.get(path[path.rfind(".") :].lower(), "toml"))
