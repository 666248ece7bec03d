"""Refuse to turn a line into a comment if it is in effect on a release that may read the files today."""

from __future__ import annotations

from collections.abc import Mapping

from ...._formats.toml import TomlSource
from ...._model.assignments import EFFECTIVE
from ...._model.errors import ConfigError
from ...._model.keys import Key, format_key
from ..._facts.key_history import has_key, releases_with, repeats_a_default, replacement
from ..._facts.plugins import short_name
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._load.settings import canonical_key
from .obsolete_keys import WOULD_LOSE_SETTING
from .readers import NAME_THE_RELEASE
from .rewrite import Retired, Rewrite, settings_of


def refuse_to_retire_lines_in_effect(rewrites: Mapping[TomlSource, Rewrite], today: ContainerdLoad) -> None:
    retired = {
        (source.name, key): settings_of(source)[key]
        for source, how in rewrites.items()
        for key, why in how.retire.items()
        if why is Retired.NO_SUCCESSOR and has_key(today.release, key)
    }
    # A release that has errors on these files is taken not to be the release that reads them.
    if not retired or JUDGE.errors(today):
        return
    for entry in today.config.assignments:
        key = entry.written_key
        line = retired.get((entry.file, key))
        if not (line and line.value and entry.outcome == EFFECTIVE):
            continue
        if not repeats_a_default(today.release, key, line.plain()) and not _is_of_unused_plugin(key, today):
            raise ConfigError(
                f"{format_key(key)} is in effect on {today.release}, and has no successor",
                line.origin,
                code=WOULD_LOSE_SETTING,
                help=f"first {replacement(key) or 'remove it'}; or {NAME_THE_RELEASE}",
            )


def _is_of_unused_plugin(key: Key, today: ContainerdLoad) -> bool:
    """Whether later releases dropped the key's whole plugin, such as aufs, and no setting names it."""
    plugin = canonical_key(key)[:2]
    if plugin[0] != "plugins" or releases_with(plugin) != releases_with(key):
        return False
    names = str(plugin[1]), short_name(str(plugin[1]))
    return not any(setting.value in names for setting in today.settings().values())
