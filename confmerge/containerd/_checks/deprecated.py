"""Settings that still work, and that a later release is to drop."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._formats.render import format_value
from ..._model.codes import ANY_FAULT, Code
from ..._model.tree import same
from .._boot.faults import matches
from .._facts.key_history import replacement
from .._facts.plugins import inside_plugin
from .._facts.releases import in_range
from .._facts.startup import DEPRECATED_SETTINGS
from .._load.load import ContainerdLoad
from .needs import is_read

DEPRECATED = Code(
    "deprecated", "note", "The setting works, and a later release is to drop it.", echo_of=ANY_FAULT
)


@check(DEPRECATED, needs=is_read)
def check_deprecated(load: ContainerdLoad) -> Iterator[Finding]:
    for version in load.versions.declared.values():
        if version.value == 1:  # `LoadConfig` warns of it on every start
            how = "run `confmerge migrate --to-version 2`, which rewrites the files"
            yield finding(DEPRECATED, version.origin, "config version 1 is deprecated", how)
    for releases, pattern, only, help in DEPRECATED_SETTINGS:
        if not in_range(releases, load.release.number):
            continue
        # Translate the table's name but not the key's, or 1.x's `bin_dir` and 2.1's `bin_dirs` would match.
        for key, table in matches(load, pattern[:-1]):
            traced = table.find(pattern[-1])
            if not traced or traced.is_built_in:
                continue
            # `only` is the one value that is deprecated, or None if any value is.
            is_deprecated = bool(traced.value) if only is None else same(traced.value, only)
            if is_deprecated:
                name = inside_plugin((*key, pattern[-1]))
                message = f"{name}{'' if only is None else ' = ' + format_value(only)} is deprecated"
                yield finding(DEPRECATED, traced.origin, message, help or replacement(pattern) or "")
