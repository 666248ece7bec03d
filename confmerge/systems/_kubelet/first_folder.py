"""The steps that give a kubelet its first drop-in folder, as the words of a help."""

from __future__ import annotations

import re
import shlex

from ..._model.credentials import redact
from ..systemd import Service
from ..systemd._settings import COMMANDS
from .homes import USUAL_FOLDER
from .load import KubeletLoad
from .validation.keys import ALPHA_MINORS, ALPHA_VARIABLE

_FLAG = f"--config-dir={USUAL_FOLDER}"
_EXTRA_ARGS = "KUBELET_EXTRA_ARGS"  # kubeadm's unit leaves this variable to the administrator
_KUBEADM_ARGS = "KUBELET_KUBEADM_ARGS"  # kubeadm writes this variable anew


def steps_to_first_folder(load: KubeletLoad) -> str | None:
    """What to run so that a refused change can go to a drop-in. None if the kubelet is too old for that."""
    build = load.installed.build
    if build and "--config-dir" not in build.flags:
        return None
    folder = USUAL_FOLDER if load.files.root is None else load.files.real(USUAL_FOLDER)
    steps = [f"run `mkdir -p {shlex.quote(folder)}`"]
    if build and build.minor in ALPHA_MINORS:
        steps.append(_setting(load, ALPHA_VARIABLE, "on"))
    steps += [_adding_the_flag(load), "run this command again"]
    condition = "" if build else f"if the kubelet is 1.{ALPHA_MINORS[-1] + 1} or later, "
    return condition + ", then ".join(steps)


def _adding_the_flag(load: KubeletLoad) -> str:
    service = load.service
    if not (service and (name := _variable_for_flags(service))):
        return f"add {_FLAG} to the kubelet's command in its unit"
    variable = service.variables.get(name)
    flags = f"{variable.value if variable else ''} {_FLAG}".strip()
    if variable and (redact((name,), flags) != flags or not flags.isprintable()):
        # A command could not show the present flags as they are, and so would damage them.
        return f"add {_FLAG} to {name} at {variable.origin.short}"
    return _setting(load, name, flags)


def _variable_for_flags(service: Service) -> str | None:
    """The variable whose words the unit passes to the kubelet, and in which a change would last."""
    words = [word.value for command in service.items(COMMANDS) for word in command.value]
    names = [word[1:] for word in words if re.fullmatch(r"\$[A-Z_][A-Z0-9_]*", word)]
    if _EXTRA_ARGS in names:
        return _EXTRA_ARGS
    return next((name for name in reversed(names) if name != _KUBEADM_ARGS), None)


def _setting(load: KubeletLoad, variable: str, value: str) -> str:
    root = [] if load.files.root is None else ["--root", load.files.real("/")]
    unit = load.service.name if load.service else load.unit
    words = ["confmerge", "set", "--system", "systemd", *root, "--", variable, value, unit]
    return f"run `{shlex.join(words)}`"
