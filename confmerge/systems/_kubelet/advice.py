"""Where a kubelet's setting belongs, and in which words, if no file of the owner's can take it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..._distros.inputs import KubeletChange, as_yaml
from ..._distros.owners import Owner, owner_of
from ..._distros.table import AT_START
from ..._model.errors import ConfigError, Origin
from ..._model.keepers import Advice
from .builds import any_version
from .flag_text import as_flags
from .homes import USUAL_FOLDER
from .load import KubeletLoad


def advice_on(load: KubeletLoad, refusal: ConfigError, wanted: Callable[[], dict[str, Any]]) -> Advice | None:
    """The exact text that gives the kubelet these settings. None if the refusal's own help is better."""
    build, settings = load.installed.build or any_version(), wanted()
    change = KubeletChange(settings, as_flags(settings, build.flags, load.flag_layer))
    given = (load.flag_layer.given_at(flag.partition("=")[0]) for flag in change.flags)
    beating = next(filter(None, given), None)
    path = beating.file if beating else refusal.file or load.place_for_defaults.file
    if owner := owner_of(load.files, path):
        return _through_owner(load, owner, change)
    if not beating and (load.file_trees or load.own_folders):
        return None
    if not beating and load.install and load.install.distro.inputs.kubelet:
        return _through_owner(load, Owner(load.install.distro, AT_START), change)
    return _through_flags(load, change, beating)


def _through_owner(load: KubeletLoad, owner: Owner, change: KubeletChange) -> Advice:
    advice = owner.advice(owner.distro.inputs.kubelet, change)
    if owner.distro.name == "kubeadm" and not load.own_folders:  # its unit is the administrator's
        alone = f"; or, for this node alone, make {USUAL_FOLDER}, and name it with --config-dir in the unit"
        return advice._replace(help=advice.help + alone)
    return advice


def _through_flags(load: KubeletLoad, change: KubeletChange, beating: Origin | None) -> Advice | None:
    """The flags to write in place of the flag that is `beating` the files, or else among the others."""
    lines = Counter(word.origin.file for word in load.words)
    if not lines:
        return None
    file = beating.file if beating else lines.most_common(1)[0][0]
    if owner := owner_of(load.files, file):
        return _through_owner(load, owner, change)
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
    distro = load.install.distro if load.install else None
    service = load.install.service if load.install else load.service
    unit = (distro and distro.kubelet_unit) or (service and service.name)
    return f"run `systemctl daemon-reload` and `systemctl restart {unit}`" if unit else "restart the kubelet"
