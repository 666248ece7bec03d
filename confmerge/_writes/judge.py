"""`Judge`: how to check and compare one program's loads. A proof knows nothing else about the program."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from .._checks.check import Check, ListedCheck, checks_for, checks_in
from .._checks.findings import Finding, at_editable_lines, with_source_lines
from .._checks.runner import raw_findings, refined
from .._host.files import Changes
from .._load.changes import Change, diff, differing_settings
from .._load.differences import Difference, setting_difference
from .._load.load import AnyLoad, Load
from .._model.keepers import Keeper
from .._model.keys import format_key


class Judge:
    """Finds the faults of a load, and the differences between two loads.

    A program whose keys have several spellings overrides `differences` and `changes`.

    The checks in `node_check_modules` compare a load with the rest of its node. Those modules import other
    programs, so they are given by name, and imported only when a write is proven.
    """

    def __init__(self, checks: Iterable[ListedCheck[Any]], node_check_modules: Sequence[str] = ()) -> None:
        self._checks = list(checks)
        self._node_check_modules = node_check_modules
        self._known: WeakKeyDictionary[Load, list[Finding]] = WeakKeyDictionary()

    def after(self, load: AnyLoad, changes: Changes) -> AnyLoad:
        """Return the load that the program would make after these changes."""
        return load.after(changes)

    def differences(self, before: Any, after: Any) -> Iterator[Difference]:
        """Yield everything that the program would do differently with `after` than with `before`."""
        for key, old, new in differing_settings(before.config, after.config):
            yield setting_difference(format_key(key), key, old, new)

    def loads_between(self, first: Any, last: Any, edited: Collection[str]) -> bool:
        """Whether the files are sure to load if each `edited` file has its text from either of two loads."""
        return False

    def changes(self, before: Any, after: Any) -> list[Change]:
        """Return the differences to show to a user, with keys in the program's own spelling."""
        return diff(before.config, after.config)

    def findings(self, load: Load) -> list[Finding]:
        """Return the raw findings of the loaded files. They are cached, since a proof asks many times."""
        if load not in self._known:
            self._known[load] = raw_findings(load, self._checks_for(load))
        return self._known[load]

    def errors(self, load: Load) -> list[Finding]:
        errors = [found for found in self.findings(load) if found.severity == "error"]
        return with_source_lines(errors, load.sources)

    def node_findings(self, load: Load) -> list[Finding]:
        """Return the findings about how the loaded files fit the rest of the node."""
        return raw_findings(load, checks_in(*self._node_check_modules))

    def new_findings_of_started(self, before: Any, after: Any) -> list[Finding]:
        """Return what a change brings about in another program, whose command line these files give."""
        return []

    def keeper_of(self, load: Any, path: str) -> Keeper | None:
        """Return who else writes a file, so that a write there would not last."""
        keeper: Keeper | None = load.keeper_of(path)
        return keeper

    def with_advice(self, findings: Iterable[Finding], load: Load) -> list[Finding]:
        """Complete raw findings: work out their help, and add their source lines with credentials hidden."""
        return with_source_lines(refined(findings, load, self._checks_for(load)), load.sources)

    def faults_to_show(self, load: Load) -> list[Finding]:
        """Return every error and warning of a load, ready to be shown."""
        faults = [found for found in self.findings(load) if found.severity != "note"]
        return as_shown(self.with_advice(faults, load), load)

    def _checks_for(self, load: Load) -> Iterator[Check[Any]]:
        return (check for check in checks_for(load, self._checks) if check.in_proofs)


def as_shown(findings: Iterable[Finding], load: Load) -> list[Finding]:
    """Move findings to the lines that people edit, and add the text of each line."""
    return with_source_lines(at_editable_lines(findings, load), load.sources)
