"""What differs between systemd's versions, and which version a node has."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from ..._formats.unit_files import EnvironmentFile, OldEnvironmentFile
from ..._host.files import Files
from ..._host.packages import version_numbers
from ..._model.errors import ConfigError, Origin

# The first version that takes all of today's syntax, so that a node that does not tell gets no false error.
_ASSUMED = 258


class VersionChange(NamedTuple):
    """`is_silent` says that both older and newer versions start the service, but not in the same way."""

    since: int
    what: str
    is_silent: bool = False


COMMENTS_END = VersionChange(
    254, "a comment that ends in a backslash leaves the next line alone", is_silent=True
)
SHELL_PREFIX = VersionChange(258, "the prefix | runs a command in a shell")
LATE_UNSET = VersionChange(
    262, "a command still gets a variable that UnsetEnvironment= removes", is_silent=True
)
# From `unit_full_printf_full` in src/core/unit-printf.c. The other specifiers are older.
NEW_SPECIFIERS = {
    letter: VersionChange(since, f"%{letter} is a specifier")
    for since, letters in ((246, "l"), (247, "aBowW"), (249, "AM"), (251, "dqyY"), (256, "D"))
    for letter in letters
}


class SystemdVersion:
    """The node's systemd. It is looked up only when a line depends on it.

    If the node does not tell, `assumed` collects those lines.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self.assumed: list[tuple[VersionChange, Origin]] = []

    @cached_property
    def number(self) -> int | None:
        numbers = version_numbers(self._files, "systemd", "systemd", "libsystemd-shared-")
        return numbers[0] if numbers else None

    def has(self, change: VersionChange, origin: Origin) -> bool:
        if self.number is None:
            self.assumed.append((change, origin))
        return not self.lacks(change)

    def lacks(self, change: VersionChange) -> bool:
        """The opposite of `has`, for a question that decides only the wording of a finding."""
        return (self.number or _ASSUMED) < change.since

    def reading_of(self, file: EnvironmentFile) -> EnvironmentFile:
        """An environment file as this version parses it."""
        if "\\\n" not in file.text:
            return file
        old = OldEnvironmentFile.load(file.name, file.text.encode(errors="surrogateescape"))
        if swallowed := file.variables_lost_in(old):
            return file if self.has(COMMENTS_END, file.origin_at(swallowed[0].span.start)) else old
        return old if old.entries != file.entries and self.lacks(COMMENTS_END) else file

    @property
    def doubts(self) -> list[ConfigError]:
        """The lines that would give the service other arguments or variables on another version."""
        return [assumption(change, origin) for change, origin in self.assumed if change.is_silent]


def assumption(change: VersionChange, origin: Origin) -> ConfigError:
    message = f"only from systemd {change.since}, {change.what}; the node's version is taken to be {_ASSUMED}"
    return ConfigError(
        message, origin, help="compare with `systemctl --version`; under a root, mount /usr too"
    )
