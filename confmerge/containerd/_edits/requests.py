"""A change as the user asked for it, so that a refusal can give the exact text that makes it elsewhere."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..._distros.inputs import ContainerdChange, MirrorChange, as_toml
from ..._distros.owners import Owner, owner_of
from ..._distros.table import AT_START
from ..._formats.toml import TomlSource
from ..._host.files import Files
from ..._load.in_memory import merge
from ..._model.credentials import redact
from ..._model.errors import ConfigError, Origin
from ..._model.keepers import Advice
from ..._writes.draft import Draft
from ..._writes.foreign_files import keeper_by_comment, why_not_lasting
from ..._writes.lasting import UNTIL_REBOOT, WOULD_NOT_LAST, Lasting
from ..._writes.proof import refuse_proposed_errors
from .._boot.cri import CONFIG_PATH_CONFLICT
from .._facts.plugins import DEFAULT_MAIN
from .._judge import JUDGE
from .._load.load import ContainerdLoad
from .._load.shared_tables import spelling_for
from .._node.host import launch_beside
from .._registries.endpoints import Registries
from .._registries.mirrors import Mirror, mirror_host
from .._registries.names import DEFAULT, checked_registry
from . import other_runtimes
from .drop_ins.fragments import drop_in_content, inherit, with_cgroup_driver
from .drop_ins.state import NodeState
from .migration.generated_files import REGENERATED_FILE
from .mirrors.config_path import config_path_fragment

Planner = Callable[[NodeState], Draft]

_ABOUT_THE_PLACE = (WOULD_NOT_LAST, REGENERATED_FILE, CONFIG_PATH_CONFLICT)
_MIGRATE_UNTIL_REBOOT = "run `confmerge registry migrate --write --until-reboot` first"
_UNTIL_NEXT_RUN = "if this command runs again after each run of that tool, give --until-reboot"


class Request:
    """A planner, and what it is asked for. This base class has no text for another's input.

    `is_guests` says that the command takes `--until-reboot`.
    """

    is_required = True  # whether the change must last

    def __init__(self, planner: Planner, *, is_guests: bool = True) -> None:
        self._planner, self._is_guests = planner, is_guests
        self._node: NodeState | None = None

    def draft(self, node: NodeState, *, is_for_pods: bool) -> Draft:
        """With `is_for_pods`, the user has named no main file, and so means the runtime that pods use."""
        self._node = node
        self._refuse_if_taken(node)
        if is_for_pods:
            self._refuse_if_unused(node)
        return self._planner(node)

    def lasting(self, until_reboot: bool) -> Lasting:
        return Lasting(self.is_required, until_reboot, partial(self._advise, until_reboot))

    def _advise(self, until_reboot: bool, files: Files, refusal: ConfigError) -> Advice | None:
        node = self._node
        if not (node and refusal.file and refusal.code in _ABOUT_THE_PLACE):
            return None
        if not (owner := owner_of(files, refusal.file)):
            if self._is_guests and refusal.code == WOULD_NOT_LAST and _is_a_tools(files, refusal.file):
                return Advice(f"{refusal.help}; {_UNTIL_NEXT_RUN}")
            is_vendors = why_not_lasting(refusal.file) and why_not_lasting(node.main)
            return _own_copy_of_main(node) if is_vendors else None
        if until_reboot and owner.when.event == "reboot" and refusal.code == CONFIG_PATH_CONFLICT:
            return Advice(_MIGRATE_UNTIL_REBOOT)
        advice = self._through(owner, node, refusal)
        if owner.when.event == "reboot" and self._is_guests and refusal.code == WOULD_NOT_LAST:
            help, snippet = advice or Advice(refusal.help)
            return Advice(f"{help}; {UNTIL_REBOOT}", snippet)
        return advice

    def _refuse_if_taken(self, node: NodeState) -> None:
        """Raise if the distribution's input already claims what the change would write."""

    def _refuse_if_unused(self, node: NodeState) -> None:
        """Raise if the change is meant for pods, and those use another runtime."""

    def _through(self, owner: Owner, node: NodeState, refusal: ConfigError) -> Advice | None:
        """The change in the words of the owner's input. None if the refusal's own help is better."""
        return None


class Removal(Request):
    is_required = False


class SettingsRequest(Request):
    """A change of settings. `fragment` gives them for a node, in any config version."""

    def __init__(
        self,
        planner: Planner,
        fragment: Callable[[NodeState], TomlSource],
        *,
        inherits: bool = False,
        is_guests: bool = True,
    ) -> None:
        super().__init__(planner, is_guests=is_guests)
        self._fragment, self._inherits = fragment, inherits

    def _refuse_if_unused(self, node: NodeState) -> None:
        other_runtimes.refuse_settings(node, lambda: self._fragment(node))

    def _through(self, owner: Owner, node: NodeState, refusal: ConfigError) -> Advice | None:
        if refusal.code == CONFIG_PATH_CONFLICT:
            return None
        return _settings_advice(owner, node, self._fragment(node), self._inherits)


class MirrorRequest(Request):
    def __init__(self, planner: Planner, registry: str, mirror: Mirror | str) -> None:
        super().__init__(planner)
        self._registry, self._mirror = registry, mirror

    def _change(self) -> MirrorChange:
        host, registry = mirror_host(self._mirror), checked_registry(self._registry)
        tls = {
            "ca_file": host.ca and host.ca[0].path,
            "cert_file": host.client and host.client[0][0].path,
            "key_file": host.client and host.client[0][1].path,
            "insecure_skip_verify": host.skip_verify,
        }
        return MirrorChange(
            "*" if registry == DEFAULT else registry,
            host.scheme,
            host.host,
            host.path,
            {name: value for name, value in tls.items() if value},
            is_plain=not host.header and host.capabilities == {"pull", "resolve"},
        )

    def _refuse_if_taken(self, node: NodeState) -> None:
        change = self._change()
        install = launch_beside(node.current).install if node.distro and node.distro.options else None
        if install and install.writes_hosts_of(change.registry):
            distro, path = install.distro, install.registries_path
            own_input = distro.inputs.mirror and distro.inputs.mirror._replace(place=path)
            help, snippet = Owner(distro, AT_START).advice(own_input, change)
            message = (
                f"{distro.title} writes the hosts of {change.registry} anew from this file at each start"
            )
            raise ConfigError(message, Origin(path), code=REGENERATED_FILE, help=help, snippet=snippet)

    def _refuse_if_unused(self, node: NodeState) -> None:
        other_runtimes.refuse_mirror(node, self._change())

    def _through(self, owner: Owner, node: NodeState, refusal: ConfigError) -> Advice | None:
        if owner.distro.inputs.mirror:
            return owner.advice(owner.distro.inputs.mirror, self._change())
        # The hosts.toml files are ours to write, once the owner's file makes containerd read them.
        if refusal.code == CONFIG_PATH_CONFLICT:
            return Advice(node.current.followable(refusal.help, refusal.file or node.main))
        fragment = config_path_fragment(node, Registries(node.current))
        advice = _settings_advice(owner, node, fragment.source, False)
        return advice._replace(help=f"{advice.help}; after that, run this command again") if advice else None


def _is_a_tools(files: Files, path: str) -> bool:
    """Whether only its first comment says that a file is written anew."""
    text = (files.read_optional(path) or b"").decode("utf-8-sig", errors="replace")
    return not why_not_lasting(files.resolved(path)) and bool(keeper_by_comment(text))


def _settings_advice(owner: Owner, node: NodeState, fragment: TomlSource, inherits: bool) -> Advice | None:
    if owner.distro.templates:  # the planner has said which line the template needs
        return None
    added = with_cgroup_driver(fragment, node.current)
    if inherits:
        added |= inherit(fragment, node.current, None)[1]
    content = drop_in_content(fragment, node.base, {"name": "any"}, added)
    settings: dict[str, Any] = dict(TomlSource.load(fragment.name, content).data)
    settings.pop("version", None)
    _refuse_new_errors(node.current, settings)
    change = ContainerdChange(redact((), settings), spelling_for(node.base).version)
    return owner.advice(owner.distro.inputs.containerd, change)


def _refuse_new_errors(load: ContainerdLoad, settings: dict[str, Any]) -> None:
    """Raise if the settings bring an error once the owner has merged them in."""
    sources = load.record.sources
    last = next((source for source in reversed(sources) if "plugins" in source.data), sources[0])
    merged = as_toml(merge(last.data, settings).to_dict())
    refuse_proposed_errors(load, load.after({last.name: merged.encode()}), JUDGE)


def _own_copy_of_main(node: NodeState) -> Advice | None:
    """How to make containerd start with a copy of a vendor's main file, as on Flatcar."""
    with suppress(OSError, ConfigError):
        launch = launch_beside(node.current)
        if launch.service and launch.arguments:
            command = shlex.join(word.value.replace(node.main, DEFAULT_MAIN) for word in launch.arguments)
            drop_in = f"/etc/systemd/system/{launch.service.name}.d/90-config.conf"
            help = (
                f"copy {node.main} to {DEFAULT_MAIN}, save the text below as {drop_in}, "
                "run `systemctl daemon-reload`, and run this command again"
            )
            return Advice(help, f"[Service]\nExecStart=\nExecStart={command}\n")
    return None
