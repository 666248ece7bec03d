"""The kubelet's settings as one version holds them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._checks.findings import Finding
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .builds import KubeletBuild
from .load import KubeletLoad


class Startup:
    def __init__(self, load: KubeletLoad, build: KubeletBuild) -> None:
        self.load = load
        self.build = build

    def find(self, *key: str) -> Traced | None:
        """The line or flag in force. None if the default applies, or this version lacks the key."""
        return self.load.tree.find(*key) if self.build.keys.find(key) else None

    def value(self, *key: str) -> Any:
        found = self.find(*key) or trace(dict(self.build.defaults), BUILT_IN).find(*key)
        return found and found.plain()

    def gate(self, name: str) -> bool:
        found = self.find("featureGates", name)
        return bool(found.value if found else name in self.build.gates and self.build.gates[name].default)


def startup_findings(startup: Startup) -> Iterator[Finding]:
    yield from ()
