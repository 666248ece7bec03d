"""`KUBELET`: the kubelet as a `System`, whose methods also take its version."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._host.files import StrPath
from ..._load.config import Config
from ..._load.layers import File, Folders
from ..._model.keys import KeyLike
from ..._model.upgrades import UpgradeLike, release_text, upgrade_of
from .._system import BuiltInSystem, System, with_release
from .homes import USUAL_MAIN
from .load import KubeletLoad
from .upgrade import broken_by_upgrade

if TYPE_CHECKING:  # a plain load must not pay for importing these
    from ..._checks.findings import Finding
    from ..._writes.fragments import FragmentLike
    from ..._writes.plan import Plan, Result


class KubeletSystem(BuiltInSystem):
    """Each method takes the arguments of `System`'s, and `kubelet`: a version, `auto`, or a binary's path."""

    def load(self, *, kubelet: StrPath | None = None, **options: Any) -> Config:
        return of_version(kubelet).load(**options)

    def check(
        self, *, kubelet: StrPath | None = None, upgrade_to: UpgradeLike | None = None, **options: Any
    ) -> list[Finding]:
        """With `upgrade_to`, report only what an upgrade of the kubelet to that version would break."""
        findings = of_version(kubelet).check(**options)
        if (later := upgrade_of("kubelet", upgrade_to)) is None:
            return findings
        return broken_by_upgrade(findings, of_version(later).check(**options))

    def plan_set(self, key: KeyLike, value: Any, *, kubelet: StrPath | None = None, **options: Any) -> Plan:
        return of_version(kubelet).plan_set(key, value, **options)

    def set(self, key: KeyLike, value: Any, *, kubelet: StrPath | None = None, **options: Any) -> Result:
        return of_version(kubelet).set(key, value, **options)

    def plan_unset(self, key: KeyLike, *, kubelet: StrPath | None = None, **options: Any) -> Plan:
        return of_version(kubelet).plan_unset(key, **options)

    def unset(self, key: KeyLike, *, kubelet: StrPath | None = None, **options: Any) -> Result:
        return of_version(kubelet).unset(key, **options)

    def plan_install(
        self, name: str, fragment: FragmentLike, *, kubelet: StrPath | None = None, **options: Any
    ) -> Plan:
        return of_version(kubelet).plan_install(name, fragment, **options)

    def install(
        self, name: str, fragment: FragmentLike, *, kubelet: StrPath | None = None, **options: Any
    ) -> Result:
        return of_version(kubelet).install(name, fragment, **options)

    def plan_remove(self, name: str, *, kubelet: StrPath | None = None, **options: Any) -> Plan:
        return of_version(kubelet).plan_remove(name, **options)

    def remove(self, name: str, *, kubelet: StrPath | None = None, **options: Any) -> Result:
        return of_version(kubelet).remove(name, **options)


_LAYERS = (
    File(USUAL_MAIN, format="kubernetes"),
    Folders(pattern="*.conf", format="kubernetes", recursive=True, optional=False, follow_link=False),
)
KUBELET = KubeletSystem(KubeletLoad, "kubelet", *_LAYERS, null_deletes=True)


def of_version(kubelet: StrPath | None) -> System:
    """The kubelet of one version as a plain `System`. None stands for the node's own version."""
    system = BuiltInSystem(KubeletLoad, "kubelet", *_LAYERS, null_deletes=True)
    return with_release(system, None if kubelet is None else release_text(kubelet))
