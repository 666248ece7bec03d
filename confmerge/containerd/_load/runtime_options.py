"""Which keys of a runtime's `options` reach it.

A dump shows the table as written. Only when a pod starts does the CRI plugin decode it, into a struct
that the runtime's type picks (`GenerateRuntimeOptions` in internal/cri/config/config.go).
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
# Of another shim's options, containerd knows only these. What the shim makes of the rest is up to it.
_SHIM_BY_LOWER_NAME = {"typeurl": "TypeUrl", "configpath": "ConfigPath"}


def in_declared_case(key: Key) -> Key:
    """A key of config version 3 or later, with a runtime's option spelt as containerd declares it."""
    if len(key) != 7 or key[:4] != RUNTIMES or key[5] != "options":
        return key
    name = str(key[6]).lower()
    return (*key[:6], RUNC_BY_LOWER_NAME.get(name) or _SHIM_BY_LOWER_NAME.get(name) or key[6])


def shadowed_options(runtime: Traced, release: Release) -> dict[str, str]:
    """Each key that loses to the same option in another letter case, with the key that wins.

    1.x takes the first of four forms that it finds. 2.x writes the table out sorted and decodes
    that, so the last in byte order wins, whichever file it is from, and even if it is a default.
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
    """The keys that runc lacks, in a runtime of its type. A dump keeps them, so an install only warns."""
    if runtime.value["runtime_type"].value not in RUNC_TYPES:
        return []
    options, missing = runtime.value["options"], (None, *release.missing_runc_options)
    return [
        key for key in options.value if declared_name(key, options, RUNC_BY_LOWER_NAME, release) in missing
    ]
