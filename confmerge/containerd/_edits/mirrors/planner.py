"""Draft the addition, the removal and the renewal of mirrors, with the config_path that they need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...._checks.findings import Finding, finding
from ...._formats.go_urls import is_loopback
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError, Origin
from ...._model.secret_names import is_secret_name
from ...._writes.blame import side_effect_refusal
from ...._writes.draft import Draft
from ...._writes.proof import prove
from ...._writes.refusals import NOT_IN_EFFECT
from ..._boot.cri import CONFIG_PATH_CONFLICT
from ..._judge import JUDGE
from ..._registries.changes import loopback_note
from ..._registries.endpoints import Registries
from ..._registries.hosts import Host, certificate_faults
from ..._registries.mirror_copies import stale_copy_findings
from ..._registries.mirrors import Mirror, checked_owner, mirror_host
from ..._registries.names import DEFAULT, checked_registry
from ..drop_ins import planner as drop_ins
from ..drop_ins.state import NodeState
from ..hosts_writes import hosts_path
from .config_path import is_config_unneeded, load_after, unchanged, with_config_path, without_config_path
from .edits import HostsEdit
from .leftovers import drop_in_stays, left_in_config, left_in_roots, out_of_reach
from .proof import (
    gains_only_the_mirror,
    hidden_from,
    loses_only_the_mirrors,
    refuse_files_coming_alive,
    refuse_unless_sent,
    refuse_unless_tried,
)

UNENCRYPTED_CREDENTIAL = Code(
    "unencrypted-credential",
    "warning",
    "`registry add` was given a header with a credential for an `http://` mirror on another machine.",
    help="give the mirror an https:// URL, with --ca if its certificate is your own",
    tags=[Tag.OF_PLAN],
)

_SIDE_EFFECT = "mend what `confmerge check` reports, or give each registry a file of its own"


def addition(node: NodeState, owner: str, registry: str, mirror: Mirror | str) -> Draft:
    """Draft `registry add`: the mirror's block, and the drop-in that sets `config_path` if it is needed."""
    owner, registry, host = checked_owner(owner), checked_registry(registry), mirror_host(mirror)
    now = Registries(node.current.accepted())
    _refuse_unless_possible(now, host)
    config = with_config_path(node, now)
    configured = Registries(load_after(node, config))
    edit, path = HostsEdit(configured), hosts_path(configured.folders, registry)
    is_new = edit.add(path, owner, registry, host)
    after = Registries(configured.load.after(edit.contents))
    if config.writes:
        refuse_files_coming_alive(now, configured, registry, host)
    refuse_unless_tried(configured, after, path, owner, registry, is_first=is_new)
    refuse_unless_sent(after, path, owner, registry, host)
    warnings = loopback_note(now, after, "give each that you use a folder with server = its http:// URL")
    if registry == DEFAULT:
        warnings += hidden_from(after, owner)
    warnings += left_in_roots(edit, after)
    warnings += _unencrypted_credentials(host, path)
    draft = edit.draft(config, gains_only_the_mirror(configured, after, owner, registry, edit.rendered))
    blame = config.blame._replace(side_effect=side_effect_refusal(_SIDE_EFFECT))
    return replace(draft, warnings=[*config.warnings, *warnings], blame=blame)


def _refuse_unless_possible(now: Registries, host: Host) -> None:
    """Raise if CRI is disabled, older settings forbid `config_path`, or a certificate cannot be used."""
    if item := now.load.cri_disabled_by:
        message, help = "CRI is disabled, so no mirror would be used", "take it out of disabled_plugins"
        raise ConfigError(message, item.origin, code=NOT_IN_EFFECT, help=help)
    for line in [*now.mirrors.values(), *now.tls.values()]:
        raise ConfigError(
            "hosts.toml files need config_path, which cannot be combined with this older setting",
            now.load.editable(line.origin),
            code=CONFIG_PATH_CONFLICT,
            help="run `confmerge registry migrate --write` first",
        )
    for _, fault in certificate_faults(now.files, host):
        raise fault


def _unencrypted_credentials(host: Host, path: str) -> Iterator[Finding]:
    """Warn of each header that is named like a credential, if it would cross the network in the clear."""
    if host.scheme == "http" and not is_loopback(host.host):
        for name, _ in host.header:
            if is_secret_name(name):
                message = f"containerd sends the header {name} to {host.host} over http://, unencrypted"
                yield finding(UNENCRYPTED_CREDENTIAL, Origin(path), message)


def removal(node: NodeState, owner: str) -> Draft:
    """Draft `registry remove`. The drop-in that sets `config_path` goes too, if its removal can be proven."""
    now = Registries(node.current)
    edit = HostsEdit(now)
    edit.remove(checked_owner(owner))
    emptied = Registries(node.current.after(edit.contents))
    is_intended = loses_only_the_mirrors(now, emptied, owner, edit.marked, edit.contents)
    warnings = [*left_in_roots(edit, emptied), *out_of_reach(edit, owner)]
    if is_config_unneeded(node, edit):
        try:
            config = without_config_path(node, edit)
            draft = edit.draft(config, is_intended)
            prove(draft, JUDGE)
        except ConfigError as reason:
            warnings.append(drop_in_stays(node, reason))
        else:
            warnings += left_in_config(node, load_after(node, config), config.spare_folder)
            return replace(draft, warnings=[*config.warnings, *warnings])
    return replace(edit.draft(unchanged(node), is_intended), warnings=warnings)


def sync(node: NodeState) -> Draft:
    """Draft `sync`: renew the drop-ins and the generated file, and then the copies in hosts.toml files."""
    config = drop_ins.sync(node)
    configured = Registries(load_after(node, config))
    edit = HostsEdit(configured)
    edit.renew()
    still_stale = stale_copy_findings(configured.folders.after(edit.contents))
    return replace(edit.draft(config, lambda registry: True), warnings=[*config.warnings, *still_stale])


def forced_removal(node: NodeState, name: str) -> Draft:
    """Draft `remove --force`, after recording which roots hold mirrors.

    The drop-in may be the only file that names a root, and confmerge 0.2.0 kept no list of roots.
    """
    config = drop_ins.forced_removal(node, name)
    try:
        listed = HostsEdit(Registries(node.current)).draft(config, lambda registry: True)
    except (ConfigError, OSError):  # a fault in the hosts folders must not stop a forced removal
        return config
    return listed if config.writes else config
