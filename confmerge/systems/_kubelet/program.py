"""The kubelet as a `Program`, which takes `--kubelet` and `--upgrade-to`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._program import AnySystemProgram
from .._system import System
from .system import KUBELET, of_version

if TYPE_CHECKING:  # a command that only reads must not pay for importing this
    from ..._checks.findings import Finding


class KubeletProgram(AnySystemProgram):
    options = (*AnySystemProgram.options, "--kubelet", "--upgrade-to")

    def system(self) -> System:
        return of_version(self.request.kubelet)

    def check(self, ignore: Iterable[str], show_secrets: bool) -> list[Finding]:
        request = self.request
        return KUBELET.check(
            kubelet=request.kubelet,
            upgrade_to=request.upgrade_to,
            config=request.config,
            drop_ins=request.drop_ins,
            ignore=ignore,
            show_secrets=show_secrets,
            **request.view,
        )
