"""Word a draft's refusals and warnings, and point them at lines that people edit.

A proof finds its faults in the files that the plan would write, which the user cannot open.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._checks.findings import Finding, relocated, with_source_lines
from .._load.differences import Difference
from .._load.load import Load
from .._model.errors import ConfigError, Origin, Related
from .._model.sources import Source
from .._model.tuples import NamedTuple
from .refusals import SIDE_EFFECT

# Maps a line of a file that would be written to the line that it is made from.
Original = Callable[[Origin], Origin]
# Makes the error for a difference that was not asked for, given the load after the change.
SideEffectRefusal = Callable[[Difference, Load], ConfigError]

FORCE_REMOVAL = "`confmerge remove --force` takes the drop-in away all the same"


def _unchanged(origin: Origin) -> Origin:
    return origin


def side_effect_refusal(help: str) -> SideEffectRefusal:
    """The usual refusal of a side effect, "this would also change KEY", with a planner's own help."""

    def refusal(difference: Difference, after: Load) -> ConfigError:
        verb = "remove" if difference.is_loss else "change"
        message = f"this would also {verb} {difference.subject}"
        return ConfigError(message, difference.origin or Origin(after.main), code=SIDE_EFFECT, help=help)

    return refusal


class FragmentCopy(NamedTuple):
    """A drop-in that is made from a fragment's file. `original` maps its lines to the fragment's lines."""

    drop_in: str
    fragment: Source
    original: Original

    def line_for(self, origin: Origin) -> Origin:
        """The fragment's line for a line of the drop-in.

        Any other origin is returned unchanged, and so is a line that the fragment lacks, such as an
        inherited setting.
        """
        found = self.original(origin) if origin.file == self.drop_in else origin
        return found if found.file == self.fragment.name else origin


class Blame(NamedTuple):
    """How one draft's refusals and warnings are worded, and which lines they point at."""

    original: Original = _unchanged  # moves the lines of refusals
    copy: FragmentCopy | None = None  # moves the lines of warnings
    side_effect: SideEffectRefusal = side_effect_refusal(
        "run `confmerge sync`, and mend what `confmerge check` reports"
    )
    way_out: str = ""  # added to the help of every refusal

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Raise a `ConfigError` again at the original lines, adding that nothing was written."""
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
        """The findings, with those about a new drop-in moved to the lines of its fragment."""
        if not (copy := self.copy):
            return list(findings)
        return with_source_lines((relocated(found, copy.line_for) for found in findings), [copy.fragment])
