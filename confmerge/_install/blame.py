"""Point what a plan reports at lines that people edit, rather than at the copies that it would write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._base.errors import ConfigError, Origin, Related
from .._base.sources import Source
from .._report.findings import Finding, relocated, with_source_lines

Original = Callable[[Origin], Origin]


@contextmanager
def blaming(original: Original) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(
            f"{error.message}; nothing was written",
            error.origin and original(error.origin),
            code=error.code,
            help=error.help,
            related=[Related(original(origin), message) for origin, message in error.related],
        ) from None


def at_fragment(
    warnings: Iterable[Finding], drop_in: str, fragment: Source, original: Original
) -> list[Finding]:
    """A warning stays at the drop-in only for a line that the fragment lacks, such as an inherited one."""

    def own(origin: Origin) -> Origin:
        found = original(origin) if origin.file == drop_in else origin
        return found if found.file == fragment.name else origin

    return with_source_lines((relocated(found, own) for found in warnings), [fragment])
