"""Plan to add and remove mirrors, with the config_path that they need."""

from __future__ import annotations

from contextlib import suppress

from ..._base.errors import ConfigError
from ..._install.plan import Plan, load_after
from .._check.check import CheckedLoad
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


def addition(node: NodeState, owner: str, registry: str, mirror: Mirror | str) -> Plan:
    owner, registry, host = checked_owner(owner), checked_registry(registry), mirror_host(mirror)
    now = Registries(node.current.accepted())
    _refuse_unless_possible(now, host)
    config = _with_config_path(node, now)
    registries = Registries(_prediction_after(config))
    edit = Edit(registries, registries.folders)
    path = hosts_path(registries.folders, registry)
    is_new = edit.add(path, owner, registry, host)
    after = Registries(registries.prediction.after(edit.contents()))
    if config.changed and (name := changed_by_config(now, registries)):
        raise would_come_alive(registries, name)
    refuse_side_effects(registries, after, edit.contents())
    refuse_unless_tried(after, path, owner, registry, is_first=is_new)
    plan = edit.plan(node, config, after.prediction)
    plan.warnings += loopback_note(
        now, after, "give each that you use a folder with server = its http:// URL"
    )
    plan.warnings += hidden_from(after, owner) if registry == DEFAULT else []
    return plan


def removal(node: NodeState, owner: str) -> Plan:
    now = Registries(node.current)
    edit = Edit(now, every_root(now))
    edit.remove(checked_owner(owner))
    config = node.plan(node.current, [], [])
    if DROP_IN in node.drop_ins:
        emptied = Registries(node.current.after(edit.contents()))
        if not any(file.mirrors for file in marked_files(every_root(emptied)).values()):
            # The drop-in stays if anything else has come to rely on it.
            with suppress(ConfigError):
                without = drop_ins.removal(node, DROP_IN)
                unset = Registries(_prediction_after(without).after(edit.contents()))
                config = config if changed_by_config(unset, emptied) else without
    after = _prediction_after(config).after(edit.contents())
    if config.warnings:  # the drop-in's removal was judged with the hosts files still in place
        remaining = {found.code for found in CheckedLoad(after).findings()}
        config.warnings = [found for found in config.warnings if found.code in remaining]
    return edit.plan(node, config, after)


def _prediction_after(plan: Plan) -> Prediction:
    load = load_after(plan)
    assert isinstance(load, CheckedLoad)
    return load.prediction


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


def _with_config_path(node: NodeState, now: Registries) -> Plan:
    """A plan after which containerd reads folders of hosts. Mostly it does already."""
    if now.listed and now.folders.roots == now.listed:
        return node.plan(node.current, [], [])
    is_list = now.listed and not now.config_path.is_built_in  # which the transfer service cannot read
    table = {REGISTRY[2]: {"config_path": now.listed[0] if is_list else folder_beside(node.main)}}
    return drop_ins.install(node, DROP_IN, read_fragment({REGISTRY[0]: {REGISTRY[1]: table}}), False)
