"""Help for a node on which `confmerge migrate` refuses, since somebody else writes the main file."""

from __future__ import annotations

import re

# A command, and the words after it that say what it does.
_MIGRATE = r"(?:run )?`confmerge migrate --to-version (\d+)[^`]*`.*?(?=;|, or |$)"
_MIGRATE_REGISTRIES = r"(?:run )?`confmerge registry migrate[^`]*`.*?(?=;|, or |$)"


def without_migration(help: str) -> str:
    """The help with each command that migrates replaced by the work that the command would do."""
    help = re.sub(_MIGRATE, r"rewrite the config by hand in version \1", help)
    return re.sub(_MIGRATE_REGISTRIES, "move the older registry settings to hosts.toml files by hand", help)
