"""Install and remove drop-ins on one node."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..collector import collector_paused
from ..errors import ArgumentError
from ..files import Files, StrPath, is_stream
from ..writing import locked
from .distros import distro_named, distro_owning
from .installing import plans
from .installing.fragments import read_fragment
from .installing.installation import Installation
from .names import DEFAULT_MAIN
from .ownership import GENERATED_NAME
from .planning import LOCK_TIMEOUT, Plan, Result
from .releases import parse_release

FragmentLike = StrPath | Mapping[str, Any]


class Node:
    """A node's containerd config, as one release reads it.

    `config` is the main file as the node sees it. `distro` (`k3s`, `rke2`, `k0s` or `microk8s`)
    gives its paths instead. The `plan_` methods only read; the others plan and apply under the lock,
    so that concurrent callers wait for each other.
    """

    def __init__(
        self,
        release: str,
        root: StrPath | None = None,
        *,
        config: StrPath | None = None,
        distro: str | None = None,
        lock_timeout: float = LOCK_TIMEOUT,
    ) -> None:
        self._release = parse_release(release)
        self._root = root
        self._lock_timeout = lock_timeout
        named = distro_named(distro) if distro else None
        files = Files(root)
        main = files.main_name(config or (named.main if named else DEFAULT_MAIN))
        if is_stream(main):
            raise ArgumentError("the main file of a node cannot be standard input")
        self._main = files.absolute(main)
        self._distro = named or distro_owning(files, self._main)

    @collector_paused()
    def plan_install(self, name: str, fragment: FragmentLike, *, inherit: bool = False) -> Plan:
        """Plan to make `NAME.toml` hold a fragment: a path, `-` or a mapping, in any config version.

        Raises `ConfigError` unless each of its values would be in effect, and nothing else would
        change. With `inherit`, a new runc-type runtime starts from the node's default runtime.
        """
        return self._installer(name, fragment, inherit)()

    @collector_paused()
    def plan_remove(self, name: str) -> Plan:
        """Plan to take a drop-in away. One that is not there needs no change."""
        return plans.removal(self._read(), _checked_name(name))

    @collector_paused()
    def plan_sync(self) -> Plan:
        """Plan to bring our files up to date with the other files, and with the release."""
        return plans.sync(self._read())

    def install(self, name: str, fragment: FragmentLike, *, inherit: bool = False) -> Result:
        """`plan_install`, applied."""
        return self._apply(self._installer(name, fragment, inherit))[1]

    def remove(self, name: str) -> Result:
        """`plan_remove`, applied."""
        return self._apply(lambda: self.plan_remove(name))[1]

    def sync(self) -> Result:
        """`plan_sync`, applied."""
        return self._apply(self.plan_sync)[1]

    def _installer(self, name: str, fragment: FragmentLike, inherits: bool) -> Callable[[], Plan]:
        """The fragment is read first: standard input can be read only once, and may keep us waiting."""
        checked, read = _checked_name(name), read_fragment(fragment)
        return lambda: plans.install(self._read(), checked, read, inherits)

    @collector_paused()
    def _apply(self, make_plan: Callable[[], Plan]) -> tuple[Plan, Result]:
        files, folder = Files(self._root), os.path.dirname(self._main)
        # Taking the lock makes the folder, which a refusal or a needless command must not leave behind.
        if not files.is_folder(folder) and not (plan := make_plan()).changed:
            return plan, Result(False, False, [])
        with locked(files, folder, self._lock_timeout):
            plan = make_plan()
            return plan, plan._apply_locked()

    def _read(self) -> Installation:
        return Installation(Files(self._root), self._main, self._release, self._distro)


def _checked_name(name: str) -> str:
    stem = name.removesuffix(".toml") if isinstance(name, str) else ""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", stem) or stem >= GENERATED_NAME:
        raise ArgumentError(
            f"{name!r} cannot name a drop-in",
            help=f"use letters, digits, dots, - and _, as in 50-gpu, and sort before {GENERATED_NAME}",
        )
    return stem
