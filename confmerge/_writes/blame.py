"""Point what a plan reports at lines that people edit, rather than at the copies that it would write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .._checks.findings import Finding, relocated, with_source_lines
from .._load.differences import Difference
from .._load.load import Load
from .._model.errors import ConfigError, Origin, Related
from .._model.sources import Source

Original = Callable[[Origin], Origin]
FORCE_REMOVAL = "`confmerge remove --force` takes the drop-in away all the same"


def _as_it_is(origin: Origin) -> Origin:
    return origin


class FragmentCopy(NamedTuple):
    """A drop-in that is made from a fragment's file. `original` leads from its lines to the fragment's."""

    drop_in: str
    fragment: Source
    original: Original

    def line_for(self, origin: Origin) -> Origin:
        """A line stays at the drop-in only if the fragment lacks it, as it lacks an inherited setting."""
        found = self.original(origin) if origin.file == self.drop_in else origin
        return found if found.file == self.fragment.name else origin


class Blame(NamedTuple):
    """How one draft's refusals and warnings are put to the user."""

    original: Original = _as_it_is
    copy: FragmentCopy | None = None
    help_for_side_effect: str = "run `confmerge sync`, and mend what `confmerge check` reports"
    way_out: str = ""  # added to the help of every refusal
    # The refusal of a difference in a later load, where the planner can say more than the `Writer`.
    side_effect: Callable[[Difference, Load], ConfigError] | None = None

    @contextmanager
    def refusals(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            raise ConfigError(
                f"{error.message}; nothing was written",
                error.origin and self.original(error.origin),
                code=error.code,
                help="; ".join(filter(None, (error.help, self.way_out))),
                related=[Related(self.original(origin), message) for origin, message in error.related],
            ) from None

    def warnings(self, findings: Iterable[Finding]) -> list[Finding]:
        if not (copy := self.copy):
            return list(findings)
        return with_source_lines((relocated(found, copy.line_for) for found in findings), [copy.fragment])
