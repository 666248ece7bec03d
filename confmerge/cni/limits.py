"""Bounds on CNI input, beside those of the core. docs/cni.md states them for users."""

from .. import limits
from ..errors import LimitError, Origin
from ..sources import Source

VALUES = 250_000  # in all the JSON and YAML of one run, with aliases expanded
ALIASED_CHARACTERS = 32  # of a string count as one more value each time that an alias repeats it
EMBEDDED_CHARACTERS = 2**20  # in an annotation, or the config of a definition
REPEATED_KEYS = 100  # reported for one text
POD_VALUES = 20_000  # in the plugin configs of one pod; a network counts each time that it is attached
RUN_VALUES = 500_000  # the same, over all pods
POD_STEPS = 200_000  # routes that the plugins of one pod look through


class Budget:
    """Counts values while they are parsed, so that too large a text is refused before its end."""

    def __init__(self) -> None:
        self.spent = 0

    def foresee(self, source: Source, separators: str) -> None:
        """Refuse without parsing a text that has more of one separator than it may have values."""
        if max(map(source.text.count, separators)) > VALUES:
            raise LimitError(f"the text holds more than about {VALUES:,} values", Origin(source.name))

    def spend(self, values: int, depth: int, source: Source, offset: int) -> None:
        self.spent += values
        if depth > limits.DEPTH:
            raise LimitError(f"values nest more than {limits.DEPTH} levels deep", source.origin_at(offset))
        if self.spent > VALUES:
            message = f"the files hold more than {VALUES:,} values, with any YAML aliases expanded"
            raise LimitError(message, source.origin_at(offset))
