"""Which of `check`'s warnings stop every pod.

`check` gives an error only if the daemon or its CRI does not start. `doctor` and the proof of a write ask
whether pods would run, so to them these warnings are errors.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._checks.findings import Finding
from ..._checks.shared_codes import UNUSABLE_VALUE
from ..._model.errors import Origin
from ..._model.frozen import replace
from .._boot.programs import choice_of_default, runtimes_of
from .._facts.plugins import IMAGES, SERVER
from .._load.load import ContainerdLoad
from .pod_failures import NO_SUCH_SHIM, RUNTIME_PLUGIN_MISSING
from .runc import MISSING_RUNTIME_TYPE, RUNC_OPTION_TYPE

# Each of these stops the pods of the runtime in whose table it lies.
_OF_A_RUNTIME = (MISSING_RUNTIME_TYPE, NO_SUCH_SHIM, RUNC_OPTION_TYPE, RUNTIME_PLUGIN_MISSING)
# The keys that no pod starts without.
_NEEDED_KEYS = (
    ("plugins", IMAGES, "pinned_images", "sandbox"),
    ("plugins", SERVER + "grpc", "max_recv_message_size"),
)


def weighed_for_pods(findings: Iterable[Finding], load: ContainerdLoad) -> list[Finding]:
    """The findings of a load, with each warning that stops every pod made an error."""
    return [_weighed(found, load) for found in findings]


def _weighed(found: Finding, load: ContainerdLoad) -> Finding:
    if found.code == UNUSABLE_VALUE:
        needed = (traced.origin for key in _NEEDED_KEYS if (traced := load.find(*key)))
        if _is_among(found, needed, load):
            return replace(found, severity="error")
    elif found.code in _OF_A_RUNTIME:
        runtimes, default = runtimes_of(load)
        if runtime := runtimes.get(default):
            own_lines = [runtime.origin, *(traced.origin for _, traced in runtime.walk())]
            if _is_among(found, own_lines, load):
                message = f"{found.message}; it is the default runtime, so no pod can start"
                related = (*found.related, *choice_of_default(load))
                return replace(found, severity="error", message=message, related=related)
    return found


def _is_among(found: Finding, origins: Iterable[Origin], load: ContainerdLoad) -> bool:
    """Whether a finding is at one of these places, or at the line that a generated file took it from."""
    return any(found.origin in (origin, load.editable(origin)) for origin in origins)
