"""What only `set` refuses for the kubelet: a key that it lacks, a wrong type, and a zero that it drops.

Every write also refuses a new error, so the rules in validation/ need no second copy here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._model.errors import ConfigError
from ..._model.keys import Key, format_key
from ..._model.sources import BUILT_IN
from ..._model.tree import trace
from ..._writes.refusals import NOT_IN_EFFECT
from .builds import KubeletBuild, known_since_until
from .defaulting import means_default


def refuse_value(
    builds: Sequence[KubeletBuild], key: Key, value: Any, is_written: Callable[[Key], bool]
) -> None:
    """Raise `ConfigError` unless one of the versions takes this value at this key.

    An unknown key passes if `is_written` says that a file has it already.
    """
    refusals = []
    for build in reversed(builds):
        try:
            build.keys.refuse("kubelet", key, value, is_written, null_deletes=True)
        except ConfigError as refusal:
            refusals.append(refusal)
        else:
            return _refuse_zeros(build, key, value)
    versions = known_since_until("keys", ".".join(map(str, key)))
    if versions and not any(build.keys.find(key) for build in builds):
        refusals[0].help = f"only kubelet {versions[0]} and later have it"
    raise refusals[0]


def _refuse_zeros(build: KubeletBuild, key: Key, value: Any) -> None:
    defaults = trace(dict(build.defaults), BUILT_IN)
    for inner, traced in trace(value, BUILT_IN).walk(key):
        is_field = (outer := build.keys.find(inner[:-1])) and outer.name == "table"
        if is_field and defaults.find(*inner) and means_default(build, inner, traced.value):
            message = f"kubelet takes a zero or empty {format_key(inner)} to mean its default"
            raise ConfigError(message, code=NOT_IN_EFFECT, help="use `unset` to get the default")
