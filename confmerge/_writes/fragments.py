"""Read a fragment, the settings that a caller wants installed, and turn it into a drop-in's text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Union

from .._formats.documents import Document
from .._formats.names import SUFFIXES, format_of
from .._formats.toml_edit import CANNOT_REWRITE, flattened, parses_as, with_lf
from .._host.files import Files, StrPath, is_stream, unreadable
from .._load.reader import table_of
from .._model.errors import ArgumentError, ConfigError
from .._model.mappings import plain_data
from .._model.record import Record
from .._model.sources import Source
from .._model.tree import Traced, trace
from .._model.tuples import NamedTuple
from .marks import without_header


class Fragment(NamedTuple):
    """The settings to install, as a file's bytes or as a caller's data.

    `path` is the file's path on this machine, or None if the fragment did not come from a file.
    """

    name: str
    content: bytes | dict[str, Any]
    path: str | None = None


FragmentLike = Union[StrPath, Mapping[str, Any], Fragment]


def read_fragment(fragment: FragmentLike) -> Fragment:
    """Make a `Fragment` from a path or a mapping. The path is the caller's, and not under the node's root."""
    if isinstance(fragment, Fragment):
        return fragment
    if isinstance(fragment, Mapping):
        return Fragment("<fragment>", plain_data(fragment, "<fragment>"))
    if not isinstance(fragment, (str, os.PathLike)) or "\n" in os.fspath(fragment):
        raise ArgumentError(
            "a fragment is a path, - for standard input, or a mapping", help="parse the text first"
        )
    files = Files()
    name = files.main_name(fragment)
    try:
        return Fragment(name, files.read(name), None if is_stream(name) else name)
    except OSError as error:
        raise unreadable(name, error) from None


def fitting_suffix(fragment: Fragment) -> str:
    """Choose the drop-in's suffix, for a folder that accepts several formats.

    A file keeps its suffix if its format has comments, which our mark needs. Any other fragment becomes TOML,
    or YAML if it holds a null, which TOML cannot express.
    """
    suffix, data = _suffix(fragment), fragment.content
    if isinstance(data, bytes):
        if format_of(fragment.name).has_comments:
            return suffix
        data = format_of(fragment.name).load(fragment.name, data).data
    has_null = any(traced.value is None for _, traced in trace(data, Source(fragment.name)).walk())
    return ".yaml" if has_null else ".toml"


def _suffix(fragment: Fragment) -> str:
    return os.path.splitext(fragment.name)[1].lower()


def parse_fragment(fragment: Fragment, target: type[Document]) -> Traced:
    """Parse a fragment into a traced tree, and raise if it is invalid or sets nothing.

    A file's suffix gives its format. Without a known suffix, the format is `target`, that of the drop-in.
    """
    if isinstance(fragment.content, dict):
        tree = trace(fragment.content, Source(fragment.name, fragment.content))
    else:
        by_suffix = format_of(fragment.name) if _suffix(fragment) in SUFFIXES else target
        format = target if issubclass(target, by_suffix) else by_suffix
        tree = table_of(format.load(fragment.name, fragment.content), record := Record())
        record.raise_first_fault()
    if not tree.value:
        raise ConfigError(
            "the fragment sets nothing", tree.origin, help="use `remove` to take a drop-in away"
        )
    return tree


def drop_in_text(tree: Traced, target: type[Document], required: Mapping[str, str]) -> str:
    """Return the drop-in's text, without the header. Any `required` key that the fragment lacks comes first.

    The fragment's own text is kept, with its comments, if it still parses to the same data below our mark.
    Otherwise the data is rendered in the `target` format.
    """
    missing = {name: value for name, value in required.items() if name not in tree.value}
    lead = target.render(trace(missing, tree.source)) if missing else ""
    name, wanted = tree.source.name, flattened(missing | tree.plain())
    is_rendered_as_text = target.holds_only_strings and not isinstance(tree.source, target)
    for text in _candidate_texts(tree, target):
        content = f"#\n{lead}{text}".encode()
        # If the target holds only strings, values from another format do not come back with their types.
        if parses_as(target, name, content, wanted) or (
            is_rendered_as_text and not target.load(name, content).faults
        ):
            return lead + text
    message = "the fragment cannot be written in the format of the drop-ins without a change"
    raise ConfigError(message, tree.origin, code=CANNOT_REWRITE, help="write the fragment in that format")


def _candidate_texts(tree: Traced, target: type[Document]) -> Iterator[str]:
    """Yield the texts that could stand for the fragment, the most faithful first."""
    if type(tree.source) is target:
        text = tree.source.text.encode(errors="replace").decode()  # a key file's comments need not be UTF-8
        text = without_header(with_lf(text))
        yield text
        # Below a required key, YAML's `---` would start a second document.
        yield re.sub(r"(?m)^--- *\n", "", text, count=1)
    yield target.render(tree)
