"""Add our import to a person's main file, and take it out again, leaving every other byte alone."""

from __future__ import annotations

import tomlkit

from ..._base.errors import ConfigError
from ..._base.tree import same
from ..._formats.toml import TomlSource
from ..._install.marks import IMPORT, MARK, mark, read_mark

_BOM = "\ufeff"


def new_main_file(version: int, pattern: str, made_folder: bool) -> bytes:
    line = mark(IMPORT, pattern=pattern, added="file", made_folder=made_folder)
    return (f"version = {version}\n{line}" + tomlkit.dumps({"imports": [pattern]})).encode()


def _is_untouched(source: TomlSource) -> bool:
    fields = our_import(source)
    version, pattern = source.data.get("version", 0), str(fields.get("pattern"))
    return bool(fields) and source.text.encode() == new_main_file(
        version, pattern, bool(fields.get("made_folder"))
    )


def for_older_release(source: TomlSource, version: int) -> bytes | None:
    """Our own main file in `version`, if it has a higher one and nobody has changed it. Otherwise None."""
    if not _is_untouched(source) or source.data["version"] <= version:
        return None
    fields = our_import(source)
    return new_main_file(version, str(fields["pattern"]), bool(fields.get("made_folder")))


def add_import(source: TomlSource, pattern: str, made_folder: bool) -> bytes:
    """Only the new statement or item comes from tomlkit, which would add LF lines to CRLF text."""
    text, key = source.text, _imports_key(source)
    newline = "\r\n" if "\r\n" in text else "\n"
    line = mark(IMPORT, pattern=pattern, added="item" if key else "key", made_folder=made_folder)
    if key:
        items = source.data[key]
        end = source.spans[key, len(items) - 1].end if items else source.spans[key,].value + 1
        text = text[:end] + _item_text(pattern, bool(items)) + text[end:]
        at = text.rfind("\n", 0, source.spans[key,].start) + 1
    else:
        line += tomlkit.dumps({"imports": [pattern]})
        version = source.spans.get(("version",))
        at = text.find("\n", version.end) + 1 if version else 0
    wanted = source.data | {key or "imports": [*source.data.get(key or "imports", []), pattern]}
    return _checked(source, text[:at] + line.replace("\n", newline) + text[at:], wanted)


def our_import(source: TomlSource) -> dict[str, object]:
    """The fields of our mark in a main file, or none."""
    marks = (read_mark(source, found) for found in MARK.finditer(source.text))
    return next((fields for fields in marks if fields.get("kind") == IMPORT), {})


def remove_import(source: TomlSource) -> bytes | None:
    """The main file without our mark and import. None if we made it, and nobody has changed it."""
    fields, key = our_import(source), _imports_key(source)
    pattern, text, wanted = fields.get("pattern"), source.text, dict(source.data)
    if _is_untouched(source):
        return None
    if key and isinstance(wanted[key], list) and pattern in wanted[key]:
        index, statement = wanted[key].index(pattern), source.spans[key,]
        wanted[key] = wanted[key][:index] + wanted[key][index + 1 :]
        if not wanted[key] and fields.get("added") != "item":
            del wanted[key]
            start = text.rfind("\n", 0, statement.start) + 1
            end = text.find("\n", statement.end) + 1 or len(text)
            text = text[:start] + text[end:]
        else:
            text = text[: statement.value] + _without_item(source, key, index) + text[statement.end :]
    found = next(found for found in MARK.finditer(text) if read_mark(source, found).get("kind") == IMPORT)
    return _checked(source, text[: found.start()] + text[found.end() :], wanted)


def _without_item(source: TomlSource, key: str, index: int) -> str:
    _, start, end = source.spans[key,]
    items, item_end = source.data[key], source.spans[key, index].end
    ours = _item_text(items[index], index > 0)
    if source.text.endswith(ours, 0, item_end) and (index or source.text[item_end:end].lstrip()[0] != ","):
        return source.text[start : item_end - len(ours)] + source.text[item_end:end]
    array = tomlkit.array(source.text[start:end])  # somebody has laid it out anew
    del array[index]
    return array.as_string()


def _item_text(pattern: str, follows_another: bool) -> str:
    return ", " * follows_another + tomlkit.string(pattern).as_string()


def _imports_key(source: TomlSource) -> str | None:
    return next(
        (key for key in ("imports", *source.data) if key in source.data and key.lower() == "imports"), None
    )


def _checked(source: TomlSource, text: str, wanted: dict[str, object]) -> bytes:
    content = (_BOM * source.has_bom + text).encode()
    result = TomlSource.load(source.name, content)
    if result.faults or not same(result.data, wanted):
        message = "the imports of this file cannot be edited safely"
        raise ConfigError(
            message, source.origin(("imports",)), code="cannot-rewrite", help="edit them by hand"
        )
    return content
