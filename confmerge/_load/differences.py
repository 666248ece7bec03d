"""`Difference`: one thing that a program would do differently after a change. Proofs compare these."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._model.errors import Origin
from .._model.keys import Key
from .load import Setting


@dataclass(frozen=True)
class Difference:
    """A change to the setting at `key`, or to the endpoints of `registry`.

    Two differences are equal if they concern the same setting or registry. `subject` names that setting or
    registry for people, and `origin` is the line that shows the change best.
    """

    subject: str = field(compare=False)
    origin: Origin | None = field(compare=False)
    key: Key = ()
    registry: str | None = None
    before: Setting | None = field(default=None, compare=False, repr=False)
    after: Setting | None = field(default=None, compare=False, repr=False)

    @property
    def was_set(self) -> bool:
        """Whether a file gave the setting its earlier value, rather than a default."""
        return bool(self.before and not self.before.traced.is_built_in)

    @property
    def is_set(self) -> bool:
        """Whether a file gives the setting its later value."""
        return bool(self.after and not self.after.traced.is_built_in)

    @property
    def is_loss(self) -> bool:
        """Whether a file's value gives way to a default, or to nothing."""
        return self.was_set and not self.is_set


def setting_difference(subject: str, key: Key, before: Setting | None, after: Setting | None) -> Difference:
    """The `Difference` of one setting. Its origin is the earlier line, or else the later line."""
    lines = (side.traced.origin for side in (before, after) if side and not side.traced.is_built_in)
    return Difference(subject, next(lines, None), key, before=before, after=after)
