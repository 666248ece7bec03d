"""Add our import to a person's main file, and take it out again, leaving every other byte alone."""

from __future__ import annotations

from typing import Any

from ...._formats.render import format_value
from ...._formats.toml import TomlSource
from ...._formats.toml_edit import TomlEdit, cannot_edit, flattened, with_lf
from ...._formats.toml_keys import remove_items
from ...._writes.foreign_files import end_of_tools_comment
from ...._writes.marks import IMPORT, MARK, mark, read_mark


def new_main_file(version: int, pattern: str, made_folder: bool) -> bytes:
    """The main file for a node that has none: a version, our mark, and the import of `pattern`."""
    line = mark(IMPORT, pattern=pattern, added="file", made_folder=made_folder)
    return f"version = {version}\n{line}imports = {format_value([pattern])}\n".encode()


def _is_untouched(source: TomlSource) -> bool:
    """Whether confmerge created this main file, and nobody has changed it since."""
    fields = our_import(source)
    version, pattern = source.data.get("version", 0), str(fields.get("pattern"))
    return bool(fields) and with_lf(source.text).encode() == new_main_file(
        version, pattern, bool(fields.get("made_folder"))
    )


def for_older_release(source: TomlSource, version: int) -> bytes | None:
    """Our own main file with its config version lowered to `version`, for a node that was downgraded.

    Returns None if the version is low enough already, or if a person has written or changed the file.
    """
    if not _is_untouched(source) or source.data["version"] <= version:
        return None
    fields = our_import(source)
    return new_main_file(version, str(fields["pattern"]), bool(fields.get("made_folder")))


def add_import(source: TomlSource, pattern: str, made_folder: bool) -> bytes:
    """The main file with our mark, and with `pattern` as its last import."""
    edit, key = TomlEdit(source), imports_key(source)
    line = mark(IMPORT, pattern=pattern, added="item" if key else "key", made_folder=made_folder)
    items = source.data[key] if key else []
    if key:
        end = source.spans[key, len(items) - 1].end if items else source.spans[key,].value + 1
        edit.replace(end, end, (", " if items else "") + format_value(pattern))
        edit.insert_lines(edit.line_start(source.spans[key,].start), line)
    else:
        version = source.spans.get(("version",))
        # A comment that names the file's tool must stay the first.
        at = edit.line_end(version.end) if version else end_of_tools_comment(source.text)
        edit.insert_lines(at, f"{line}imports = {format_value([pattern])}\n")
    return _content(edit, source.data | {key or "imports": [*items, pattern]})


def our_import(source: TomlSource) -> dict[str, object]:
    """The fields of the mark that `add_import` left in a main file. Empty if the file has no such mark."""
    marks = (read_mark(source, found) for found in MARK.finditer(source.text))
    return next((fields for fields in marks if fields.get("kind") == IMPORT), {})


def remove_import(source: TomlSource) -> bytes | None:
    """The main file without our mark and import.

    Returns None if the whole file is to go: confmerge created it, and nobody has changed it since.
    """
    if _is_untouched(source):
        return None
    fields, key = our_import(source), imports_key(source)
    edit, pattern, wanted = TomlEdit(source), fields.get("pattern"), dict(source.data)
    if key and isinstance(wanted[key], list) and pattern in wanted[key]:
        items = [source.spans[key, index] for index in range(len(wanted[key]))]
        index = wanted[key].index(pattern)
        wanted[key] = wanted[key][:index] + wanted[key][index + 1 :]
        if not wanted[key] and fields.get("added") != "item":
            del wanted[key]
            edit.remove(source.spans[key,].start, source.spans[key,].end)
        else:
            remove_items(edit, items, [items[index]])
    marks = MARK.finditer(source.text)
    edit.remove_lines(
        *next(found for found in marks if read_mark(source, found).get("kind") == IMPORT).span()
    )
    return _content(edit, wanted)


def imports_key(source: TomlSource) -> str | None:
    """The `imports` key in the letter case that the file uses, or None if the file has none."""
    return next(
        (key for key in ("imports", *source.data) if key in source.data and key.lower() == "imports"), None
    )


def _content(edit: TomlEdit, wanted: dict[str, Any]) -> bytes:
    return edit.content(flattened(wanted), refusal=cannot_edit(edit.source, ("imports",)))
