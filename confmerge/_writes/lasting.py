"""Refuse a write that would not last, and say where its change belongs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._checks.findings import Finding, finding
from .._host.files import Files
from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .._model.keepers import Advice
from .._model.tuples import NamedTuple
from .draft import Draft
from .judge import Judge

WOULD_NOT_LAST = Code(
    "would-not-last",
    "error",
    "Only a file that is not yours to edit could take the change: [a distribution](distributions.md) or a "
    "tool writes it anew, it is a vendor's, it lies under `/run`, it is a link to `/dev/null`, or you may "
    "not write it. With `--until-reboot`, a tool's file is written, and this is a warning.",
    tags=[Tag.REFUSAL],
)

UNTIL_REBOOT = "a program that runs again at each boot, as an init container does, may give --until-reboot"

# Given a refusal, works out the exact text, if any, that makes the requested change elsewhere.
Adviser = Callable[[Files, ConfigError], "Advice | None"]


def refuse_masked(files: Files, path: str) -> None:
    """Raise if a file is a link to /dev/null. A write follows a link, and so would replace the device."""
    if files.is_null(path):
        message = "this file is masked by a link to /dev/null; nothing was written"
        help = "remove the link, if the file is to hold settings again"
        raise ConfigError(message, Origin(path), code=WOULD_NOT_LAST, help=help)


class Lasting(NamedTuple):
    """How long a change must last, and who words its refusal. A removal need not last at all."""

    is_required: bool = True
    until_reboot: bool = False
    adviser: Adviser | None = None

    def refuse_if_undone(self, draft: Draft, judge: Judge) -> None:
        """Raise if somebody else would undo a write of the draft, or a line that the draft relies on."""
        written = [write.path for write in draft.writes if write.content is not None]
        for path in [*draft.relies_on, *written] if self.is_required else ():
            keeper = judge.keeper_of(draft.before, path) or draft.keepers.get(path)
            if keeper and not (self.until_reboot and keeper.lasts_until != "start"):
                message = f"this file {keeper.reason}, so the change would not last; nothing was written"
                raise ConfigError(message, Origin(path), code=WOULD_NOT_LAST, help=keeper.advice)

    @contextmanager
    def advising(self, files: Files) -> Iterator[None]:
        """Raise a refusal again with the adviser's help and text."""
        try:
            yield
        except ConfigError as error:
            if not (advice := self.adviser and self.adviser(files, error)):
                raise
            raise ConfigError(
                error.message,
                error.origin,
                code=error.code,
                help=advice.help,
                snippet=advice.snippet,
                related=error.related,
            ) from None


def until_next_run(draft: Draft) -> Iterator[Finding]:
    """Warn of each write that a tool will undo. Unlike a reboot, its run does not start the caller again."""
    for write in draft.writes:
        if keeper := draft.keepers.get(write.path):
            message = f"this file {keeper.reason}, so the change lasts only until that tool's next run"
            yield finding(WOULD_NOT_LAST, Origin(write.path), message, keeper.advice, severity="warning")


FOR_GOOD = Lasting()
FOR_REMOVAL = Lasting(is_required=False)
