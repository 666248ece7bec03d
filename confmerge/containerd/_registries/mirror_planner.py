"""Draft the addition and the removal of mirrors, with the config_path that they need."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..._base.errors import ConfigError
from ..._install.draft import Draft, contents_after
from ..._install.proof import prove
from .._load.prediction import Prediction
from .._node import planner as drop_ins
from .._node.fragments import read_fragment
from .._node.state import NodeState
from .changes import loopback_note
from .endpoints import Registries
from .hosts import Host, certificate_faults
from .hosts_writes import hosts_path
from .mirror_edits import Edit
from .mirror_proof import (
    changed_by_config,
    hidden_from,
    refuse_side_effects,
    refuse_unless_tried,
    would_come_alive,
)
from .mirrors import Mirror, checked_owner, every_root, marked_files, mirror_host
from .names import DEFAULT, checked_registry
from .presence import REGISTRY, folder_beside

DROP_IN = "registry-config-path"


def addition(node: NodeState, owner: str, registry: str, mirror: Mirror | str) -> Draft:
    owner, registry, host = checked_owner(owner), checked_registry(registry), mirror_host(mirror)
    now = Registries(node.current.accepted())
    _refuse_unless_possible(now, host)
    config = _with_config_path(node, now)
    registries = Registries(_prediction_after(node, config))
    edit = Edit(registries, registries.folders)
    path = hosts_path(registries.folders, registry)
    is_new = edit.add(path, owner, registry, host)
    after = Registries(registries.prediction.after(edit.contents()))
    if config.writes and (name := changed_by_config(now, registries)):
        raise would_come_alive(registries, name)
    refuse_side_effects(registries, after, edit.contents())
    refuse_unless_tried(after, path, owner, registry, is_first=is_new)
    warnings = loopback_note(now, after, "give each that you use a folder with server = its http:// URL")
    warnings += hidden_from(after, owner) if registry == DEFAULT else []
    return replace(edit.draft(config, after.prediction), warnings=[*config.warnings, *warnings])


def removal(node: NodeState, owner: str) -> Draft:
    now = Registries(node.current)
    edit = Edit(now, every_root(now))
    edit.remove(checked_owner(owner))
    config = Draft(node.checked, own_folders=node.folders)
    if DROP_IN in node.drop_ins:
        emptied = Registries(node.current.after(edit.contents()))
        if not any(file.mirrors for file in marked_files(every_root(emptied)).values()):
            # The drop-in stays if anything else has come to rely on it.
            with suppress(ConfigError):
                without = drop_ins.removal(node, DROP_IN)
                prove(edit.draft(without, emptied.prediction))
                unset = Registries(_prediction_after(node, without).after(edit.contents()))
                config = config if changed_by_config(unset, emptied) else without
    return edit.draft(config, _prediction_after(node, config).after(edit.contents()))


def _prediction_after(node: NodeState, draft: Draft) -> Prediction:
    return node.load(contents_after(node.files, draft.writes))


def _refuse_unless_possible(now: Registries, host: Host) -> None:
    if item := now.prediction.cri_disabled_by:
        message, help = "CRI is disabled, so no mirror would be used", "take it out of disabled_plugins"
        raise ConfigError(message, item.origin, code="not-in-effect", help=help)
    for line in [*now.mirrors.values(), *now.tls.values()]:
        raise ConfigError(
            "hosts.toml files need config_path, which cannot be combined with this older setting",
            line.origin,
            code="config-path-conflict",
            help="run `confmerge registry migrate --write` first",
        )
    for _, fault in certificate_faults(now.files, host):
        raise fault


def _with_config_path(node: NodeState, now: Registries) -> Draft:
    """A draft after which containerd reads folders of hosts. Mostly it does already."""
    if now.listed and now.folders.roots == now.listed:
        return Draft(node.checked, own_folders=node.folders)
    is_list = now.listed and not now.config_path.is_built_in  # which the transfer service cannot read
    table = {REGISTRY[2]: {"config_path": now.listed[0] if is_list else folder_beside(node.main)}}
    return drop_ins.install(node, DROP_IN, read_fragment({REGISTRY[0]: {REGISTRY[1]: table}}), False)
