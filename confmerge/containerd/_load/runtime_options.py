"""Which keys of a runtime's `options` reach the runtime.

A dump shows the table as written. The CRI plugin decodes the table only when a pod starts, into a struct
that depends on the runtime's type (`GenerateRuntimeOptions` in internal/cri/config/config.go).
"""

from __future__ import annotations

from ..._model.keys import Key
from ..._model.tree import Traced
from .._facts.plugins import RUNC_TYPES, RUNTIMES
from .._facts.releases import Release
from .decoder import declared_name

RUNC_OPTIONS = {
    name: kind
    for kind, names in {
        "string": "BinaryName Root ShimCgroup CriuPath CriuImagePath CriuWorkPath TaskApiAddress",
        "bool": "SystemdCgroup NoPivotRoot NoNewKeyring",
        "int": "IoUid IoGid TaskApiVersion",
    }.items()
    for name in names.split()
}
RUNC_BY_LOWER_NAME = {name.lower(): name for name in RUNC_OPTIONS}
# For a shim other than runc's, containerd knows only these options. The shim itself interprets the rest.
_SHIM_BY_LOWER_NAME = {"typeurl": "TypeUrl", "configpath": "ConfigPath"}


def in_declared_case(key: Key) -> Key:
    """Give a runtime option's key its declared letter case. The key must be of config version 3 or later."""
    if len(key) != 7 or key[:4] != RUNTIMES or key[5] != "options":
        return key
    name = str(key[6]).lower()
    return (*key[:6], RUNC_BY_LOWER_NAME.get(name) or _SHIM_BY_LOWER_NAME.get(name) or key[6])


def shadowed_options(runtime: Traced, release: Release) -> dict[str, str]:
    """Map each option that loses to the same option in another letter case to the key that wins.

    1.x tries four forms of the name, and takes the first that it finds. 2.x writes the table out sorted and
    decodes that text, so the last key in byte order wins, whichever file it is from, and even if it is a
    default.
    """
    options = runtime.value["options"]
    if len(set(map(str.lower, options.value))) == len(options.value):
        return {}
    known = RUNC_BY_LOWER_NAME if runtime.value["runtime_type"].value in RUNC_TYPES else _SHIM_BY_LOWER_NAME
    winners = {
        key.lower(): key for key in sorted(options.value) if declared_name(key, options, known, release)
    }
    return {key: winner for key in options.value if (winner := winners.get(key.lower(), key)) != key}


def unknown_options(runtime: Traced, release: Release) -> list[str]:
    """The options of a runc-type runtime that runc does not have.

    A dump keeps such options, so an install only warns about them.
    """
    if runtime.value["runtime_type"].value not in RUNC_TYPES:
        return []
    options, missing = runtime.value["options"], (None, *release.missing_runc_options)
    return [
        key for key in options.value if declared_name(key, options, RUNC_BY_LOWER_NAME, release) in missing
    ]
