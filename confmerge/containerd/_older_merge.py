"""Tell, without any release's schema, whether containerd 1.x could merge files otherwise than 2.x does.

These tests run on every `dump`, so they must stay cheap. `_older_answer.py` does the rest.
"""

from __future__ import annotations

from typing import Any

from .._load.config import Config, policies_of, record_of, tree_of
from .._model.rules import DEFAULT_RULES
from .._model.tree import same

_HIGHEST_VERSION = 2


def may_be_for_1x(config: Config) -> bool:
    """Whether a load without a release took the files for containerd's, of a version that 1.x reads."""
    if policies_of(config)[0].rules is not DEFAULT_RULES:
        return False
    return all(source.data.get("version", 1) <= _HIGHEST_VERSION for source in record_of(config).sources)


def splits_a_plugin(config: Config) -> bool:
    """Whether a plugin has a setting that its last table lacks. 1.x keeps only that table."""
    last: dict[str, Any] = {}
    repeated = set()
    for source in record_of(config).sources:
        plugins = source.data.get("plugins", {})
        repeated |= last.keys() & plugins.keys()
        last |= plugins
    merged = tree_of(config).find("plugins")
    return any(merged and not same(merged.value[name].plain(), last[name]) for name in repeated)


def has_relative_glob(config: Config) -> bool:
    """Whether files came in by a relative glob, which early patch releases of 1.x do not expand there."""
    return any(matches and not item.value.startswith("/") for item, _, matches in record_of(config).globs)
