"""Bounds on CNI input, beside those of the core. docs/cni.md states them for users."""

from ..errors import LimitError, Origin

VALUES = 250_000  # in all the JSON and YAML of one run, with aliases expanded
LINES = 500_000  # in one file; naming a position means finding each line before it
ALIASED_CHARACTERS = 32  # of a string count as one more value each time that an alias repeats it
EMBEDDED_CHARACTERS = 2**20  # in an annotation, or the config of a definition
REPEATED_KEYS = 100  # reported for one text
POD_VALUES = 20_000  # in an annotation, and in the plugin configs of one pod, for each attachment
RUN_VALUES = 500_000  # the same, over all pods
POD_STEPS = 200_000  # routes that the plugins of one pod look through


class Budget:
    """The values that a run may still read. A text is measured against it before it is parsed."""

    def __init__(self) -> None:
        self.left = VALUES

    def check(self, values: int, origin: Origin) -> None:
        if values > self.left:
            message = f"the files hold more than {VALUES:,} values, with any YAML aliases expanded"
            raise LimitError(message, origin)

    def spend(self, values: int, origin: Origin) -> None:
        self.check(values, origin)
        self.left -= values
