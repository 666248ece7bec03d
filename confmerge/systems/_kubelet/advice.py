"""Where a kubelet's setting belongs, and in which words, if no file of the owner's can take it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..._checks.systems import checks_of
from ..._distros.inputs import KubeletChange, as_yaml
from ..._distros.owners import Owner, owner_of
from ..._distros.table import AT_START
from ..._formats.render import to_json
from ..._load.in_memory import merge
from ..._model.credentials import redact
from ..._model.errors import ConfigError, Origin
from ..._model.keepers import Advice
from ..._writes.judge import Judge
from ..._writes.proof import refuse_proposed_errors
from .._installs import Install
from ..systemd import flag_values
from .builds import any_version
from .first_folder import steps_to_first_folder
from .flag_text import as_flags
from .load import KubeletLoad

_PROPOSED = "/proposed-kubelet-config.json"


def advice_on(load: KubeletLoad, refusal: ConfigError, wanted: Callable[[], dict[str, Any]]) -> Advice | None:
    """The exact text that gives the kubelet these settings. None if the refusal's own help is better."""
    build, settings = load.installed.build or any_version(), wanted()
    shown = redact((), settings)
    change = KubeletChange(shown, as_flags(shown, build.flags, load.flag_layer))
    given = (load.flag_layer.given_at(flag.partition("=")[0]) for flag in change.flags)
    beating = next(filter(None, given), None)
    owner = owner_of(
        load.files, beating.file if beating else refusal.file or load.place_for_defaults.file, load.distro
    )
    if not (owner or beating) and (load.file_trees or load.own_folders):
        return None
    _refuse_new_errors(load, settings)
    if owner:
        return _through_owner(load, owner, change, is_beaten=bool(beating))
    if not beating and load.install and load.install.distro.options:
        return _through_kubelet_arg(load, load.install, change)
    return _through_flags(load, change, beating)


def _refuse_new_errors(load: KubeletLoad, settings: dict[str, Any]) -> None:
    """Raise if the settings would stop the kubelet, judged on one file that has all that is in effect."""
    definition = load.definition._replace(config=_PROPOSED, drop_ins=(), distro=None)
    loads = []
    for layer in ({}, settings):
        text = to_json(merge(load.tree.plain(), layer, load.required).to_dict())
        loads.append(KubeletLoad.of(definition, load.files.with_changes({_PROPOSED: text.encode()})))
        loads[-1].installed = load.installed
    refuse_proposed_errors(loads[0], loads[1], Judge(checks_of(KubeletLoad)))


def _through_owner(load: KubeletLoad, owner: Owner, change: KubeletChange, *, is_beaten: bool) -> Advice:
    """With `is_beaten`, a flag gives the setting, so only another flag can change it."""
    inputs = owner.distro.inputs
    advice = owner.advice(
        inputs.kubelet_flags if is_beaten and inputs.kubelet_flags else inputs.kubelet, change
    )
    may_add_folder = owner.distro.name == "kubeadm" and not load.own_folders  # the unit is not kubeadm's
    if may_add_folder and (steps := steps_to_first_folder(load)):
        return advice._replace(help=f"{advice.help}; or, for this node alone, {steps}, then {_restart(load)}")
    return advice


def _through_kubelet_arg(load: KubeletLoad, install: Install, change: KubeletChange) -> Advice:
    """The option of k3s and RKE2. A list in the unit takes the place of the list in their config files."""
    in_unit = flag_values(install.arguments, "kubelet-arg")
    if in_unit and change.flags:
        flags = "".join(f"--kubelet-arg={flag.removeprefix('--')}\n" for flag in change.flags)
        return Advice(
            f"add the text below to the command at {in_unit[-1].origin.short}, then {_restart(load)}", flags
        )
    own_input = install.distro.inputs.kubelet
    moved = own_input and own_input._replace(place=f"{install.options_path}.d/90-local.yaml")
    return Owner(install.distro, AT_START).advice(moved, change)


def _through_flags(load: KubeletLoad, change: KubeletChange, beating: Origin | None) -> Advice | None:
    """The flags to write in place of the flag that is `beating` the files, or else among the others."""
    lines = Counter(word.origin.file for word in load.words)
    if not lines:
        return None
    file = beating.file if beating else lines.most_common(1)[0][0]
    if owner := owner_of(load.files, file, load.distro):
        return _through_owner(load, owner, change, is_beaten=False)
    then = f"then {_restart(load)}"
    if not change.flags:
        config = os.path.join(os.path.dirname(file) if load.install else "/etc", "kubelet-config.yaml")
        help = (
            f"no flag gives this setting, so save the text below as {config}, add --config={config} to the "
            f"flags in {file}, {then}; with a config file, the kubelet's API asks for a login by default"
        )
        return Advice(help, as_yaml({**load.required, **change.settings}))
    is_for_shell = bool(load.install and load.install.distro.flag_folder)
    flags = "".join(f"{_quoted(flag) if is_for_shell else flag}\n" for flag in change.flags)
    if beating:
        return Advice(f"write the text below in place of the flag at {beating.short}, {then}", flags)
    return Advice(f"add the text below to the kubelet's flags in {file}, {then}", flags)


def _quoted(flag: str) -> str:
    name, _, value = flag.partition("=")
    return flag if re.fullmatch(r"[\w@%+=:,./-]*", value) else f'{name}="{value}"'


def _restart(load: KubeletLoad) -> str:
    distro = load.distro
    service = load.install.service if load.install else load.service
    unit = (distro and distro.kubelet_unit) or (service and service.name)
    return f"run `systemctl daemon-reload` and `systemctl restart {unit}`" if unit else "restart the kubelet"
