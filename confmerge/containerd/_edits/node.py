"""`Node`: the public way to change one node's keys, drop-ins and mirrors."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Union

from ..._checks.findings import Finding
from ..._checks.runner import run_checks
from ..._distros.table import Distro
from ..._host.files import Files, StrPath, is_stream, naming_failures
from ..._load.config import Config
from ..._model.errors import ArgumentError
from ..._model.keys import KeyLike, parse_key
from ..._model.mappings import plain_data
from ..._model.tuples import NamedTuple
from ..._writes.draft import Draft
from ..._writes.key_changes import VALUE
from ..._writes.plan import LOCK_TIMEOUT, Plan, Result
from ..._writes.restart import RESTART_TIMEOUT, RestartLike
from ..._writes.writer import Target, Writer
from .._checks.modules import CHECKS
from .._facts.distros import DistroName, distro_owning
from .._facts.generated import GENERATED_NAME
from .._judge import JUDGE
from .._load.load import ContainerdLoad, load_of_node
from .._node.builds import build_for
from .._node.discovery import discover, find_main
from .._node.running import ContainerdDaemon
from .._registries.mirrors import Mirror
from .absent_names import noting_absence
from .drop_ins import planner as plans
from .drop_ins.fragments import TomlFragment, read_fragment
from .drop_ins.state import NodeState
from .keys import planner as key_plans
from .keys.any_release import writer_for_any_release
from .mirrors.planner import addition, forced_removal, removal, sync
from .requests import MirrorRequest, Removal, Request, SettingsRequest
from .status import Status, status_of

TomlFragmentLike = Union[StrPath, Mapping[str, Any], TomlFragment]


class Node:
    """A node's containerd config, as one release reads it.

    `config` is the main file as the node sees it. Without it, the main file is that of `distro` (`k3s`,
    `rke2`, `k0s`, `microk8s`, `canonical-k8s`, `talos` or `none`), or else of the distribution or containerd
    unit on the node. A change is refused if the distribution would undo it. With `until_reboot`, a drop-in or
    mirror is added even if the next boot undoes that, for a program that runs again at each boot.

    The `plan_` methods only read. The methods that write hold a lock while they plan and apply, so
    concurrent callers wait for each other. Given `restart`, a command or a function, they also restart
    containerd if it needs a restart. If its CRI does not come up, they roll back and raise `RestartError`.

    >>> node = Node("2.1", root="host")
    >>> node.install("50-oom", {"oom_score": -999}).restart_required, node.remove("50-oom").changed
    (True, True)
    """

    def __init__(
        self,
        release: StrPath,
        root: StrPath | None = None,
        *,
        config: StrPath | None = None,
        distro: DistroName | None = None,
        lock_timeout: float = LOCK_TIMEOUT,
        until_reboot: bool = False,
    ) -> None:
        self._root = root
        self._lock_timeout = lock_timeout
        self._until_reboot = until_reboot
        self._is_for_pods = not config
        files = Files(root)
        self.config, self._distro = _main_and_distro(files, config, distro)
        self._build = build_for(release, files, self.config, distro)
        self._target = Target(root, self.config, ContainerdDaemon(root, self.config, self._build, JUDGE))

    def __repr__(self) -> str:
        root = "" if self._root is None else f" under {self._root}"
        return f"<Node {self._build.release}: {self.config}{root}>"

    def load(self, *, defaults: bool = False) -> Config:
        """The effective config, as `containerd.load` gives it. Without a main file, the defaults apply."""
        load = self._load().accepted()
        return load.as_dumped if defaults else load.without_defaults

    def check(self, *, ignore: Iterable[str] = (), show_secrets: bool = False) -> list[Finding]:
        """The findings of `containerd.check` for this node's files and release."""
        return run_checks([self._load()], CHECKS, ignore=ignore, show_secrets=show_secrets)

    def plan_set(self, key: KeyLike, value: Any) -> Plan:
        """Plan to give a key a value, by changing the line that decides it or else by adding a line.

        The key may be short, and of any config version. A `str` takes the key's type, and any other value
        must have it. Raises `ConfigError` if the value would not be in effect, if another setting would
        change, or if containerd would refuse the value.
        """
        return setting(self, key, value, isinstance(value, str)).plan()

    def plan_unset(self, key: KeyLike) -> Plan:
        """Plan to remove the owner's lines of a key. The plan's `warnings` say what shows through."""
        return unsetting(self, key).plan()

    def plan_install(self, name: str, fragment: TomlFragmentLike, *, inherit: bool = False) -> Plan:
        """Plan to make `NAME.toml` hold a fragment: a path, `-` or a mapping, in any config version.

        Raises `ConfigError` if a value of the fragment would not be in effect, or if another setting would
        change. With `inherit`, a new runc-type runtime starts from the node's default runtime.
        """
        return installing(self, name, fragment, inherit).plan()

    def plan_remove(self, name: str, *, force: bool = False) -> Plan:
        """Plan to take a drop-in away. If the drop-in is not installed, nothing changes.

        Raises `ConfigError` if another setting would change, or a new error would appear. With `force`, the
        plan is made all the same, and its `changes` and `warnings` show the consequences.
        """
        return removing(self, name, force).plan()

    def plan_sync(self) -> Plan:
        """Plan to bring confmerge's files up to date with the node's other files and with the release."""
        return syncing(self).plan()

    def plan_add_mirror(self, name: str, registry: str, mirror: Mirror | str) -> Plan:
        """Plan to put a mirror, a URL or a `Mirror`, first for a registry or for `_default`.

        `name` identifies the mirror's owner. Raises `ConfigError` unless pulls would try the mirror,
        followed by the endpoints that they try now.
        """
        return adding_mirror(self, name, registry, mirror).plan()

    def plan_remove_mirror(self, name: str) -> Plan:
        """Plan to take away each mirror that was added under this name. If there is none, nothing changes."""
        return removing_mirror(self, name).plan()

    def set(
        self,
        key: KeyLike,
        value: Any,
        *,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change that `plan_set` describes."""
        return self._apply(setting(self, key, value, isinstance(value, str)), restart, restart_timeout)

    def unset(
        self, key: KeyLike, *, restart: RestartLike | None = None, restart_timeout: float = RESTART_TIMEOUT
    ) -> Result:
        """Make the change that `plan_unset` describes."""
        return self._apply(unsetting(self, key), restart, restart_timeout)

    def install(
        self,
        name: str,
        fragment: TomlFragmentLike,
        *,
        inherit: bool = False,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change that `plan_install` describes."""
        return self._apply(installing(self, name, fragment, inherit), restart, restart_timeout)

    def remove(
        self,
        name: str,
        *,
        force: bool = False,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change that `plan_remove` describes."""
        return self._apply(removing(self, name, force), restart, restart_timeout)

    def sync(self, *, restart: RestartLike | None = None, restart_timeout: float = RESTART_TIMEOUT) -> Result:
        """Make the change that `plan_sync` describes."""
        return self._apply(syncing(self), restart, restart_timeout)

    def add_mirror(
        self,
        name: str,
        registry: str,
        mirror: Mirror | str,
        *,
        restart: RestartLike | None = None,
        restart_timeout: float = RESTART_TIMEOUT,
    ) -> Result:
        """Make the change that `plan_add_mirror` describes."""
        return self._apply(adding_mirror(self, name, registry, mirror), restart, restart_timeout)

    def remove_mirror(
        self, name: str, *, restart: RestartLike | None = None, restart_timeout: float = RESTART_TIMEOUT
    ) -> Result:
        """Make the change that `plan_remove_mirror` describes."""
        return self._apply(removing_mirror(self, name), restart, restart_timeout)

    def status(self) -> Status:
        """What confmerge has installed here, and whether the running daemon needs a restart."""
        with naming_failures(self._root, self.config):
            return status_of(self._state(Files(self._root)))

    def _load(self) -> ContainerdLoad:
        files = Files(self._root)
        with naming_failures(self._root, self.config):
            # A distribution writes its main file before it starts containerd, so a missing one is a fault.
            has_main = bool(self._distro) or files.exists(self.config)
        return load_of_node(files, self.config, self._build, has_main=has_main)

    def _state(self, files: Files) -> NodeState:
        return NodeState(files, self.config, self._build, self._distro)

    def _writer(self, request: Request) -> Writer:
        def draft(files: Files) -> Draft:
            return request.draft(self._state(files), is_for_pods=self._is_for_pods)

        return Writer(self._target, draft, request.lasting(self._until_reboot))

    def _apply(self, writer: Writer, restart: RestartLike | None, timeout: float) -> Result:
        return writer.apply(lock_timeout=self._lock_timeout, restart=restart, restart_timeout=timeout)


def _main_and_distro(files: Files, config: StrPath | None, distro: str | None) -> tuple[str, Distro | None]:
    """The absolute path of a node's main file, and the distribution that writes that file."""
    if config:
        main, named = files.main_name(config), discover(files, distro).distro if distro else None
    else:
        found = find_main(files, distro)
        main, named = found.main, found.distro
    if is_stream(main):
        raise ArgumentError("the main file of a node cannot be standard input")
    main = files.absolute(main)
    with naming_failures(files.root, main):
        return main, named or distro_owning(files, main)


class NodeOfAnyRelease(NamedTuple):
    """A node whose release nobody has named. Only its keys can be changed."""

    root: StrPath | None
    config: StrPath | None
    distro: str | None

    def _writer(self, request: Request) -> Writer:
        main, distro = _main_and_distro(Files(self.root), self.config, self.distro)
        planner = partial(request.draft, is_for_pods=not self.config)
        return replace(
            writer_for_any_release(self.root, main, distro, planner), lasting=request.lasting(False)
        )


# These functions give the `Writer` of each change. The commands use them too, and as methods they would
# be part of `Node`'s public interface.


def setting(node: Node | NodeOfAnyRelease, key: KeyLike, value: Any, is_text: bool) -> Writer:
    asked = {"key": parse_key(key), "value": plain_data(value, VALUE), "is_text": is_text}
    planner, fragment = partial(key_plans.setting, **asked), partial(key_plans.fragment_for, **asked)
    return node._writer(SettingsRequest(planner, fragment, is_guests=False))


def unsetting(node: Node | NodeOfAnyRelease, key: KeyLike) -> Writer:
    return node._writer(Request(partial(key_plans.unsetting, key=parse_key(key)), is_guests=False))


def installing(node: Node, name: str, fragment: TomlFragmentLike, inherit: bool) -> Writer:
    # The fragment is read before the lock is taken: standard input may keep us waiting.
    stem, read = _checked_name(name), read_fragment(fragment)
    planner = partial(plans.install, name=stem, fragment=read, inherits=inherit)
    return node._writer(SettingsRequest(planner, lambda _: read.source, inherits=inherit))


def removing(node: Node, name: str, force: bool) -> Writer:
    planner = forced_removal if force else plans.removal
    return node._writer(Removal(partial(noting_absence, planner, _checked_name(name))))


def syncing(node: Node) -> Writer:
    return node._writer(Request(sync))


def adding_mirror(node: Node, name: str, registry: str, mirror: Mirror | str) -> Writer:
    planner = partial(addition, owner=name, registry=registry, mirror=mirror)
    return node._writer(MirrorRequest(planner, registry, mirror))


def removing_mirror(node: Node, name: str) -> Writer:
    return node._writer(Removal(partial(noting_absence, removal, name)))


def _checked_name(name: str) -> str:
    """A drop-in's name without `.toml`. It must sort before the generated file, which has to load last."""
    stem = name.removesuffix(".toml") if isinstance(name, str) else ""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", stem) or stem >= GENERATED_NAME:
        raise ArgumentError(
            f"{name!r} cannot name a drop-in",
            help=f"use letters, digits, dots, - and _, as in 50-gpu, and sort before {GENERATED_NAME}",
        )
    return stem
