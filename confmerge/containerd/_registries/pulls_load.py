"""The load that a plan compares, if it writes hosts.toml files."""

from __future__ import annotations

from collections.abc import Mapping

from ..._report.changes import Change
from .._check.check import CheckedLoad
from .._generated.originals import changes_at_originals
from .changes import endpoint_changes


class PullsLoad(CheckedLoad):
    """A load whose changes include those of the endpoints."""

    def after(self, changes: Mapping[str, bytes | None]) -> PullsLoad:
        return PullsLoad(self.prediction.after(changes))

    def changes_to(self, later: CheckedLoad) -> list[Change]:
        loads = self.prediction, later.prediction
        return super().changes_to(later) + changes_at_originals(endpoint_changes(*loads), *loads)
