"""Move `configs.*.tls` to hosts.toml files along with a migration, since version 3 has no key for it.

`mirrors` go too, as containerd refuses them beside `config_path`. Logins stay: every release still reads
`configs.*.auth` and `auths` (`ValidateImageConfig` in internal/cri/config/config.go).
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from ...._checks.findings import relocated, with_source_lines
from ...._formats.toml import TomlSource
from ...._model.errors import ConfigError, Origin, Related
from ...._model.keys import Key
from ...._model.sources import Source
from ...._model.tree import Traced
from ...._writes.draft import Draft
from ..._load.load import ContainerdLoad
from ..._load.originals import Originals
from ..._load.settings import canonical_key
from ..._registries.changes import LOOPBACK_REGISTRIES
from ..._registries.presence import REGISTRY
from .obsolete_keys import WOULD_LOSE_SETTING
from .readers import Readers
from .registry_planner import draft_registry_migration
from .rewrite import settings_of


def is_tls(key: Key) -> bool:
    """Whether a key, in any spelling, is `registry.configs.*.tls` or lies below it."""
    name = tuple(str(part).lower() for part in canonical_key(key))
    return name[:4] == (*REGISTRY, "configs") and name[5:6] == ("tls",)


def tls_lines(sources: Sequence[Source]) -> list[Traced]:
    """The TLS settings that have a value: they name a certificate or a key, or turn verification off."""
    settings = (settings_of(source) for source in sources if isinstance(source, TomlSource))
    return [line for lines in settings for key, line in lines.items() if line.value and is_tls(key)]


def moving_tls(readers: Readers, before: ContainerdLoad, translated: list[ContainerdLoad]) -> Draft:
    """The draft that `registry migrate` would make of the `translated` files.

    Its refusals and warnings point at the lines of `before`, which are the lines on disk.
    """
    files, sources = before.files, {source.name: source for source in before.record.sources}
    originals = {
        source.name: Originals(source, [sources[source.name]]) for source in translated[0].record.sources
    }

    def original(origin: Origin) -> Origin:
        return originals[origin.file].of(origin) if origin.file in originals else origin

    line = tls_lines(before.record.sources)[0]
    readers.refuse_a_drop_in("its TLS settings can only move with the registry settings of all files")
    root = ["--root", files.root] if files.root else []
    release = ["--containerd", translated[0].release.name] if readers.grounds == "named" else []
    command = shlex.join(["confmerge", "registry", "migrate", before.main, *root, *release, "--write"])
    if not (files.is_node or readers.node_main):
        help = f"run `{command}` first; away from the node, add --root with the folder that stands for its /"
        raise _refusal(line, "it is not known where those lie on the node", help)
    try:
        draft = draft_registry_migration(translated)
    except ConfigError as error:
        related = [Related(original(error.origin), "this stands in the way")] if error.origin else []
        help = f"run `{command}` first" + (f", and for that: {error.help}" if error.help else "")
        raise _refusal(line, error.message, help, related) from None
    if not draft.writes:
        raise _refusal(line, "they are not in effect", "mend what `confmerge check` reports, or remove them")
    keep = f"if you use one, first run `{command} --keep REGISTRY`, and it stays plain HTTP"
    warnings = (
        relocated(replace(found, help=keep) if found.code == LOOPBACK_REGISTRIES else found, original)
        for found in draft.warnings
    )
    return replace(draft, warnings=with_source_lines(warnings, sources.values()))


def _refusal(line: Traced, cause: str, help: str, related: Sequence[Related] = ()) -> ConfigError:
    message = f"these TLS settings must move to hosts.toml files, but {cause}; nothing was written"
    return ConfigError(message, line.origin, code=WOULD_LOSE_SETTING, help=help, related=related)
