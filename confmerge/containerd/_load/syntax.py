"""Valid TOML that a release's own parser refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._formats.documents import BYTE_ORDER_MARK
from ..._formats.toml import TomlSource
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin
from .._facts.releases import Release

TOML_1_1 = Code(
    "toml-1-1", "error", "A file uses TOML 1.1 syntax, which this containerd release cannot parse."
)
BRACKET_IN_HEADER = Code(
    "bracket-in-header",
    "error",
    "A table header has a bracket inside a name, as in the address of an IPv6 registry. containerd 1.x "
    "cannot parse such a header, but accepts the same name in a dotted key.",
)


def refused_syntax(source: TomlSource, release: Release) -> Iterator[ConfigError]:
    if source.has_bom and not release.accepts_bom:
        message = "the file starts with a byte order mark, which this release refuses"
        help = 'save it as "UTF-8", not as "UTF-8 with BOM"'
        yield ConfigError(message, Origin(source.name, 1, 1), code=BYTE_ORDER_MARK, help=help)
    accepted = release.accepted_toml_1_1
    uses = [] if "all" in accepted or source.faults else source.toml_1_1
    if refused := [use for use in uses if use[0] not in accepted]:
        feature, offset = refused[0]
        message = f"{feature} is TOML 1.1, which this release refuses"
        help = "write TOML 1.0: inline tables on one line without a last comma, \\u escapes, full times"
        yield ConfigError(message, source.origin_at(offset), code=TOML_1_1, help=help)
    if not release.accepts_brackets_in_headers and not source.faults:
        yield from _brackets_in_headers(source)


def _brackets_in_headers(source: TomlSource) -> Iterator[ConfigError]:
    """Yield an error for each table header that has a bracket inside a name.

    `lexInsideTableKey` in go-toml v1 looks for the end of a header without regard to quotes.
    """
    if not re.search(r"""(?m)^[ \t]*\[\[?[^\[\]\n]+(\[|\][^\[\]\n]*["'])""", source.text):
        return  # most files need no scan
    for _, header in source.scan.headers:
        if {"[", "]"} & set(source.text[header.start : header.end].strip("[]")):
            message = "this release cannot read a bracket in a table's header, even in quotes"
            help = 'end the header before that name, and use dotted keys, as in "[::1]:5000".endpoint = [...]'
            yield ConfigError(message, source.origin_at(header.start), code=BRACKET_IN_HEADER, help=help)
