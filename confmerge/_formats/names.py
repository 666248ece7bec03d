"""Find a format by its name or a file's suffix. Each is imported only when a file needs it."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from .documents import Document

_CLASSES = {
    "toml": (".toml", "TomlSource"),
    "json": (".json", "JsonSource"),
    "yaml": (".yaml", "YamlSource"),
    "keyfile": (".key_files", "KeyFileSource"),
    "kubernetes": (".kubernetes", "KubernetesSource"),
}
FORMATS = tuple(_CLASSES)
SUFFIXES = {".toml": "toml", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}


@cache
def format_named(name: str) -> type[Document]:
    module, member = _CLASSES[name]
    found: type[Document] = getattr(import_module(module, __package__), member)
    return found


def format_of(path: str, named: str | None = None) -> type[Document]:
    """The format that was named, or else the suffix's. Any other suffix means TOML."""
    return format_named(named or SUFFIXES.get(path[path.rfind(".") :].lower(), "toml"))
