"""The table of formats. A format's module is imported only when a file needs it."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from .._model.tuples import NamedTuple
from .documents import Document


class Format(NamedTuple):
    """A line of the table of formats."""

    reader: str  # a subclass of `Document` in this package, as `module.Class`
    suffixes: tuple[str, ...]  # in lower case; `Folders` looks for these unless it is given a pattern
    only_if_named: bool = False  # if true, a file's suffix alone never selects this format
    editor: str | None = None  # a subclass of `Editor`, named as `reader` is; `set` and `unset` need one


FORMATS = {
    "toml": Format("toml.TomlSource", (".toml",), editor="toml_editor.TomlEditor"),
    "json": Format("json.JsonSource", (".json",), editor="json_editor.JsonEditor"),
    "yaml": Format("yaml.YamlSource", (".yaml", ".yml"), editor="yaml_editor.YamlEditor"),
    "keyfile": Format(
        "key_files.KeyFileSource", (".conf",), only_if_named=True, editor="key_file_editor.KeyFileEditor"
    ),
    "kubernetes": Format(
        "kubernetes.KubernetesSource",
        (".yaml", ".yml"),
        only_if_named=True,
        editor="yaml_editor.KubernetesEditor",
    ),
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
    reader: type[Document] = _class_named(FORMATS[name].reader)
    return reader


def editor_of(document: Document) -> Any:
    """Import and return the class that edits a document. None if the document's format has no editor."""
    for reader in type(document).__mro__:
        for format in FORMATS.values():
            if f"{__package__}.{format.reader}" == f"{reader.__module__}.{reader.__name__}":
                return _class_named(format.editor) if format.editor else None
    return None


def _class_named(name: str) -> Any:
    module, _, class_name = name.rpartition(".")
    return getattr(import_module(f".{module}", __package__), class_name)


def format_of(path: str, named: str | None = None) -> type[Document]:
    """The class that reads a file: that of the `named` format, or else of its suffix, or else TOML's."""
    return format_named(named or SUFFIXES.get(path[path.rfind(".") :].lower(), "toml"))
