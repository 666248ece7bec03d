"""How containerd's loads are checked and compared when a write is proven."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._checks.findings import Finding
from .._load.changes import Change, changes_at_editable_lines, differing
from .._load.differences import Difference, setting_difference
from .._load.load import Load
from .._model.keepers import Keeper
from .._model.keys import format_key
from .._registry import NODE_CHECK_MODULES
from .._writes.judge import Judge
from ._checks.every_pod import weighed_for_pods
from ._checks.modules import CONFIG_CHECKS
from ._diff import tree_changes
from ._load.load import ContainerdLoad
from ._load.mixed_versions import any_mix_loads
from ._node.keepers import keeper_of
from ._registries.changes import endpoint_changes
from ._registries.presence import has_registry_settings


class ContainerdJudge(Judge):
    """Compares settings in one spelling for all config versions, and also compares registries' endpoints."""

    def __init__(self) -> None:
        super().__init__(CONFIG_CHECKS, NODE_CHECK_MODULES)

    def findings(self, load: Load) -> list[Finding]:
        """What stops every pod is an error here, since the files alone show it, whichever node gets them."""
        assert isinstance(load, ContainerdLoad)
        return weighed_for_pods(super().findings(load), load)

    def keeper_of(self, load: ContainerdLoad, path: str) -> Keeper | None:
        return keeper_of(load, path)

    def differences(self, before: ContainerdLoad, after: ContainerdLoad) -> Iterator[Difference]:
        for key, old, new in differing(before.settings(), after.settings()):
            yield setting_difference(f"{format_key(after.spell(key))} on {after.release}", key, old, new)
        for change in _endpoint_changes(before, after):
            origins = (change.before_origin, change.after_origin)
            line = next((origin for origin in origins if origin and origin.line), None)
            yield Difference(f"the endpoints of {change.key}", line, registry=change.key)

    def loads_between(self, first: ContainerdLoad, last: ContainerdLoad, edited: Collection[str]) -> bool:
        return any_mix_loads(first, last, edited)

    def changes(self, before: ContainerdLoad, after: ContainerdLoad) -> list[Change]:
        changes = [*tree_changes(before, after), *_endpoint_changes(before, after)]
        return changes_at_editable_lines(changes, before, after)


def _endpoint_changes(before: ContainerdLoad, after: ContainerdLoad) -> list[Change]:
    if has_registry_settings(before) or has_registry_settings(after):
        return endpoint_changes(before, after)
    return []


JUDGE = ContainerdJudge()
