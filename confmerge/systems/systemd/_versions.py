"""What differs between systemd's versions, and which version a node has."""

from __future__ import annotations

from functools import cached_property

from ..._formats.unit_files import EnvironmentFile, OldEnvironmentFile
from ..._host.files import Files
from ..._host.packages import version_numbers
from ..._model.errors import ConfigError, Origin
from ..._model.tuples import NamedTuple

# The version to assume if the node does not tell. It is the first to accept all the syntax that we know,
# so assuming it gives no false error.
_ASSUMED = 258


class VersionChange(NamedTuple):
    """A behaviour, `what`, that systemd has from version `since`.

    If `is_silent`, older and newer versions both start the service, but not in the same way.
    """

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
    """The version of the node's systemd. It is looked up only when a line depends on it.

    If the node's files do not tell the version, `assumed` collects the lines that depend on it.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self.assumed: list[tuple[VersionChange, Origin]] = []

    @cached_property
    def number(self) -> int | None:
        numbers = version_numbers(self._files, "systemd", "systemd", "libsystemd-shared-")
        return numbers[0] if numbers else None

    def has(self, change: VersionChange, origin: Origin) -> bool:
        """Whether systemd has this behaviour. If its version is not known, add the line to `assumed`."""
        if self.number is None:
            self.assumed.append((change, origin))
        return not self.lacks(change)

    def lacks(self, change: VersionChange) -> bool:
        """Whether systemd lacks this behaviour. Unlike `has`, this adds nothing to `assumed`."""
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
        """A warning for each line that would give other arguments or variables on another version."""
        return [assumption(change, origin) for change, origin in self.assumed if change.is_silent]


def assumption(change: VersionChange, origin: Origin) -> ConfigError:
    """The warning that a line depends on systemd's version, and that the version was assumed."""
    message = f"only from systemd {change.since}, {change.what}; the node's version is taken to be {_ASSUMED}"
    return ConfigError(
        message, origin, help="compare with `systemctl --version`; under a root, mount /usr too"
    )
