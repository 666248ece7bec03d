"""A prediction as the `Writer` sees it: containerd's side of the `Load` protocol."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from ..._checks.findings import Finding, with_source_lines
from ..._load.changes import Change, differing
from ..._load.config import Config
from ..._load.differences import Difference, setting_difference
from ..._model.keys import format_key
from .._checks.advice import with_advice
from .._checks.check import bare_findings
from .._diff import tree_changes
from .._facts.schema import Build
from .._load.load import Prediction
from .._load.originals import at_originals, changes_at_originals
from .._load.settings import meaning
from .._registries.presence import has_registry_settings


def blank_main(build: Build) -> bytes:
    """Without a main file, containerd runs on its defaults, as it would with this one."""
    return b"version = %d\n" % build.release.highest_version


def with_blank_main(prediction: Prediction, changes: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
    """The same changes, with a blank main file in place of one that they delete."""
    files, blank = prediction.files, blank_main(prediction.build)
    main = files.real(prediction.main)
    return {
        path: blank if content is None and files.entry(path) == main else content
        for path, content in changes.items()
    }


class CheckedLoad:
    def __init__(self, prediction: Prediction) -> None:
        self.prediction = prediction
        self.files, self.main, self.record = prediction.files, prediction.main, prediction.record

    @property
    def config(self) -> Config:
        return self.prediction.dump

    def after(self, changes: Mapping[str, bytes | None]) -> CheckedLoad:
        return CheckedLoad(self.prediction.after(with_blank_main(self.prediction, changes)))

    def differences(self, later: CheckedLoad) -> Iterator[Difference]:
        for key, old, new in differing(meaning(self.prediction), meaning(later.prediction)):
            subject = f"{format_key(later.prediction.spell(key))} on {later.prediction.release}"
            yield setting_difference(subject, key, old, new)
        for change in self._endpoint_changes(later):
            lines = (
                origin for origin in (change.before_origin, change.after_origin) if origin and origin.line
            )
            yield Difference(f"the endpoints of {change.key}", next(lines, None), registry=change.key)

    def changes_to(self, later: CheckedLoad) -> list[Change]:
        loads = self.prediction, later.prediction
        return changes_at_originals([*tree_changes(*loads), *self._endpoint_changes(later)], *loads)

    def _endpoint_changes(self, later: CheckedLoad) -> list[Change]:
        if not (has_registry_settings(self.prediction) or has_registry_settings(later.prediction)):
            return []
        from .._registries.changes import endpoint_changes  # most nodes need not pay for importing it

        return endpoint_changes(self.prediction, later.prediction)

    def findings(self) -> list[Finding]:
        return self._findings

    @cached_property
    def _findings(self) -> list[Finding]:
        return list(bare_findings(self.prediction))

    def node_findings(self) -> Iterable[Finding]:
        from ..._doctor.proof import findings_around_containerd

        return findings_around_containerd(self.prediction)

    def with_advice(self, findings: Iterable[Finding]) -> Iterable[Finding]:
        return with_advice(findings, self.prediction)

    def quoted(self, findings: Iterable[Finding]) -> list[Finding]:
        return with_source_lines(at_originals(findings, self.prediction), self.record.sources)
