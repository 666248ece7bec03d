"""A prediction as the `Writer` sees it: containerd's side of the `Load` protocol."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from ..._checks.findings import Finding, at_editable_lines, with_source_lines
from ..._load.changes import Change, changes_at_editable_lines, differing
from ..._load.config import Config
from ..._load.differences import Difference, setting_difference
from ..._model.keys import format_key
from .._checks.advice import with_advice
from .._checks.check import bare_findings
from .._diff import tree_changes
from .._load.load import ContainerdLoad, with_blank_main
from .._registries.presence import has_registry_settings


class CheckedLoad:
    def __init__(self, load: ContainerdLoad) -> None:
        self.load = load
        self.files, self.main, self.record = load.files, load.main, load.record

    @property
    def config(self) -> Config:
        return self.load.config

    def after(self, changes: Mapping[str, bytes | None]) -> CheckedLoad:
        return CheckedLoad(self.load.after(with_blank_main(self.load, changes)))

    def differences(self, later: CheckedLoad) -> Iterator[Difference]:
        for key, old, new in differing(self.load.settings(), later.load.settings()):
            subject = f"{format_key(later.load.spell(key))} on {later.load.release}"
            yield setting_difference(subject, key, old, new)
        for change in self._endpoint_changes(later):
            lines = (
                origin for origin in (change.before_origin, change.after_origin) if origin and origin.line
            )
            yield Difference(f"the endpoints of {change.key}", next(lines, None), registry=change.key)

    def changes_to(self, later: CheckedLoad) -> list[Change]:
        loads = self.load, later.load
        return changes_at_editable_lines([*tree_changes(*loads), *self._endpoint_changes(later)], *loads)

    def _endpoint_changes(self, later: CheckedLoad) -> list[Change]:
        if not (has_registry_settings(self.load) or has_registry_settings(later.load)):
            return []
        from .._registries.changes import endpoint_changes  # most nodes need not pay for importing it

        return endpoint_changes(self.load, later.load)

    def findings(self) -> list[Finding]:
        return self._findings

    @cached_property
    def _findings(self) -> list[Finding]:
        return list(bare_findings(self.load))

    def node_findings(self) -> Iterable[Finding]:
        from ..._doctor.proof import findings_around_containerd

        return findings_around_containerd(self.load)

    def with_advice(self, findings: Iterable[Finding]) -> Iterable[Finding]:
        return with_advice(findings, self.load)

    def quoted(self, findings: Iterable[Finding]) -> list[Finding]:
        return with_source_lines(at_editable_lines(findings, self.load), self.record.sources)
