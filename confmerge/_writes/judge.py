"""`Judge`: how one program's loads are checked and compared, which is all that a proof knows of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from .._checks.check import Check, checks_in
from .._checks.findings import Finding, at_editable_lines, with_source_lines
from .._checks.runner import raw_findings, refined
from .._host.files import Changes
from .._load.changes import Change, diff, differing_settings
from .._load.differences import Difference, setting_difference
from .._load.load import AnyLoad, Load
from .._model.keys import format_key


class Judge:
    """A program overrides `differences` and `changes` if its keys have several spellings.

    The checks in `node_check_modules` hold a load against the rest of its node. They need other programs
    too, so they are given by name, and imported only when a write is proven.
    """

    def __init__(self, checks: Iterable[Check[Any]], node_check_modules: Sequence[str] = ()) -> None:
        self._checks = [check for check in checks if check.in_proofs]
        self._node_check_modules = node_check_modules
        self._known: WeakKeyDictionary[Load, list[Finding]] = WeakKeyDictionary()

    def after(self, load: AnyLoad, changes: Changes) -> AnyLoad:
        """The load that follows these changes."""
        return load.after(changes)

    def differences(self, before: Any, after: Any) -> Iterator[Difference]:
        """All that the program would do otherwise."""
        for key, old, new in differing_settings(before.config, after.config):
            yield setting_difference(format_key(key), key, old, new)

    def changes(self, before: Any, after: Any) -> list[Change]:
        """The differences that are worth showing, in the program's own spelling."""
        return diff(before.config, after.config)

    def findings(self, load: Load) -> list[Finding]:
        """What is wrong with the loaded files, as raw findings. A proof asks often, so they are kept."""
        if load not in self._known:
            self._known[load] = raw_findings(load, self._checks)
        return self._known[load]

    def errors(self, load: Load) -> list[Finding]:
        errors = [found for found in self.findings(load) if found.severity == "error"]
        return with_source_lines(errors, load.sources)

    def node_findings(self, load: Load) -> list[Finding]:
        """What is wrong between the loaded files and the rest of the node, ready to be shown."""
        return raw_findings(load, checks_in(*self._node_check_modules))

    def with_advice(self, findings: Iterable[Finding], load: Load) -> list[Finding]:
        """Raw findings with their help worked out, and their credentials hidden."""
        return with_source_lines(refined(findings, load, self._checks), load.sources)

    def faults_to_show(self, load: Load) -> list[Finding]:
        """Every error and warning of a load, ready to be shown."""
        faults = [found for found in self.findings(load) if found.severity != "note"]
        return as_shown(self.with_advice(faults, load), load)


def as_shown(findings: Iterable[Finding], load: Load) -> list[Finding]:
    """The findings at the lines that people edit, each with the text of its line."""
    return with_source_lines(at_editable_lines(findings, load), load.sources)
