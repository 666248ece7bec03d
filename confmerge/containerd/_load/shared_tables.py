"""The parts of confmerge's own files that depend on the node's other files, and so can go stale.

A drop-in takes its config version from the other files. On releases that replace a plugin's table whole,
the generated file also copies the tables of the plugins that the drop-ins touch.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..._formats.render import to_toml
from ..._formats.toml import TomlSource
from ..._model.keys import Key, format_key
from ..._model.merge import Layers
from ..._model.record import Record
from ..._model.rules import RuleSet
from ..._model.sources import Source
from ..._model.tree import Traced, same, trace
from ..._writes.marks import DROP_IN, GENERATED, header_of, mark
from .._facts.generated import GENERATED_NAME
from .._facts.renames import BIN_DIR, Spelling
from .._facts.schema import Field
from .later_releases import LATER_PLUGINS, under_later_names
from .load import ContainerdLoad
from .settings import canonical_key

# What `kept_settings` finds: lines of other people's files, by their keys as written.
Kept = Mapping[Key, Traced]

_GENERATED_NOTICE = (
    "# Do not edit. containerd 1.x keeps only the last table for each plugin, so this file\n"
    "# repeats the shared tables whole. After changing another file, run `confmerge sync`.\n"
)


def spelling_for(base: ContainerdLoad) -> Spelling:
    """The spelling to write a drop-in in. Another config version would change how the other files load."""
    versions, release = base.versions, base.release
    first = next(iter(versions.declared.values()), None)
    version = versions.merged if release.migrates != "each-file" or not first else first.value
    spelling = Spelling.of(release, min(max(version, 1), release.highest_version))
    bin_dir = base.in_effect.find(*BIN_DIR)  # CRI refuses bin_dirs where bin_dir is set
    if bin_dir and bin_dir.value:
        return spelling._replace(has_bin_dirs=False)
    return spelling._replace(has_bin_dir=not spelling.has_bin_dirs)  # 2.4 would ignore bin_dir


def shared_tables(
    base: ContainerdLoad, drop_ins: Sequence[Source], kept: Kept, also: Iterable[str] = ()
) -> Traced:
    """Merge the drop-ins into `base`'s table for each plugin that a drop-in touches or `also` names.

    `base` is the load without any of confmerge's own files. The `kept` settings go in before the drop-ins.
    """
    trees = [trace(source.data, source).find("plugins") for source in drop_ins]
    tables = [tree for tree in trees if tree and tree.is_table]
    names = dict.fromkeys([*(name for tree in tables for name in tree.value), *also])
    layers = Layers(RuleSet(), Record())
    found = {name: base.before_defaults.find("plugins", name) for name in sorted(names)}
    empty = layers.tree.holding({})
    layers.add(empty.holding({name: (table or empty).copy() for name, table in found.items()}))
    kept_tables = [_alone_in_tables(key[1:], line) for key, line in kept.items() if key[1] in names]
    for tree in [*kept_tables, *tables]:
        _keep_built_in_entries_for(base, layers.tree, tree)
        layers.add(tree)
    return layers.tree


def kept_settings(base: ContainerdLoad, drop_ins: Sequence[Source], generated: Sequence[Source]) -> Kept:
    """The settings of other people's files that only the generated file keeps in effect.

    A file that came after the generated file may replace a plugin's table. The replaced table's settings
    are still in effect then, and stay so for as long as their owner has them written down. A setting that
    was lost before the generated file was made is not in that file, and stays lost.

    `drop_ins` and `generated` are our files as they are before a change.
    """
    if not generated or not (replaced := _replaced_settings(base, tables_in(generated[0]))):
        return {}
    copies = trace(tables_in(generated[0]), generated[0])
    copied = {canonical_key(("plugins", *key)): line.plain() for key, line in copies.settings()}
    recorded = header_of(generated[0]).get("kept")
    overridden = recorded if isinstance(recorded, list) else []
    without_kept = shared_tables(base, drop_ins, {}, {str(key[1]) for key in replaced})
    _keep_built_in_entries_for(base, without_kept, copies)

    def is_kept(key: Key, line: Traced) -> bool:
        if format_key(canonical_key(key)) in overridden:
            return True
        if canonical_key(key) not in copied:
            return False
        # A drop-in or a built-in entry may account for the copy, or may give the same value anyway.
        other = without_kept.find(*key[1:])
        values = (copied[canonical_key(key)], line.plain())
        return not (other and any(same(other.plain(), value) for value in values))

    return {key: line for key, line in replaced.items() if is_kept(key, line)}


def _replaced_settings(base: ContainerdLoad, plugins: Iterable[str]) -> dict[Key, Traced]:
    """The last line of each setting of these plugins that the plugin's last table does not have."""
    wanted = {canonical_key(("plugins", name)) for name in plugins}
    lines = {}
    for source in base.record.sources:
        tables = trace(source.data, source).find("plugins")
        for name, table in tables.value.items() if tables and tables.is_table else ():
            last = base.before_defaults.find("plugins", name)
            is_replaced = last and last.source is not source and table.is_table
            if last and is_replaced and canonical_key(("plugins", name)) in wanted:
                # The last table may have a runtime's option in another letter case.
                set_last = {canonical_key(("plugins", name, *key)) for key, _ in last.settings()}
                for key, line in table.settings():
                    if not last.find(*key) and canonical_key(("plugins", name, *key)) not in set_last:
                        lines[("plugins", name, *key)] = line
    return lines


def _alone_in_tables(key: Key, line: Traced) -> Traced:
    """A tree that holds only a copy of `line`, at `key`."""
    tree = line.copy()
    for name in reversed(key):
        tree = line.holding({name: tree})
    return tree


def generated_content(
    base: ContainerdLoad, drop_ins: Sequence[Source], kept: Kept, made_folder: bool, also: Iterable[str] = ()
) -> bytes | None:
    """The content of the generated file, or None if it would hold no table. `drop_ins` is in load order."""
    tables = shared_tables(base, drop_ins, kept, also)
    if not tables.value:
        return None
    version = tables.holding(spelling_for(base).version)
    text = to_toml(tables.holding({"version": version, "plugins": tables}))
    if version.value == 1:
        text += under_later_names(tables, drop_ins)
    # The tables cannot show that a setting is kept while a drop-in overrides it, so the mark lists those.
    overridden = [key for key in kept if any(key in source.spans for source in drop_ins)]
    names = sorted(format_key(canonical_key(key)) for key in overridden)
    header = mark(GENERATED, name=GENERATED_NAME, made_folder=made_folder, kept=names)
    return (header + _GENERATED_NOTICE + "\n" + text).encode()


def _keep_built_in_entries_for(base: ContainerdLoad, tables: Traced, additions: Traced) -> None:
    """Do `_keep_built_in_entries` for each plugin. Both trees hold plugins' tables by name."""
    for name, addition in additions.value.items():
        field = base.schema.find(*base.spell(("plugins", name)))
        if field and addition.is_table and name in tables.value:
            _keep_built_in_entries(tables.value[name], addition, field)


def _keep_built_in_entries(table: Traced, addition: Traced, field: Field) -> None:
    """Copy the built-in entries of each map that `addition` adds to into `table`, if it lacks the map.

    On 1.x a written map replaces the built-in map, so `runc` must be written out before a runtime joins it.
    """
    for name, child in addition.value.items():
        child_field = field.fields.get(name)
        if not child_field or not child.is_table or not table.is_table:
            continue
        if child_field.kind == "map" and child_field.written_default:
            table.value.setdefault(name, trace(child_field.written_default, child_field.default.source))
        elif child_field.kind == "table":
            _keep_built_in_entries(table.value.setdefault(name, child.holding({})), child, child_field)


def tables_in(generated: Source) -> dict[str, Any]:
    """The plugin tables in a generated file, without those that are repeated for 2.x."""
    tables = generated.data.get("plugins")
    if not isinstance(tables, dict):
        return {}
    return {name: table for name, table in tables.items() if name not in LATER_PLUGINS}


def our_files(sources: Iterable[Source], kind: str) -> list[TomlSource]:
    """The sources that carry confmerge's mark of the given kind."""
    return [
        source
        for source in sources
        if isinstance(source, TomlSource) and header_of(source).get("kind") == kind
    ]


def without_our_files(load: ContainerdLoad) -> ContainerdLoad:
    """The load as it would be without any file that carries confmerge's mark."""
    ours = {source.name: None for source in load.record.sources if header_of(source)}
    return load.after(ours) if ours else load


def stale_file(load: ContainerdLoad) -> Source | None:
    """One of confmerge's files that no longer agrees with the other files or is no longer needed, if any."""
    release = load.release
    drop_ins, generated = (our_files(load.record.sources, kind) for kind in (DROP_IN, GENERATED))
    if generated and release.merges_plugin_tables:
        return generated[0]
    if any(source.name == load.main for source in [*drop_ins, *generated]):
        return None  # the file is checked by itself, so there are no other files to compare it with
    # Where each file is migrated by itself, a drop-in's version changes nothing for the others.
    if not (drop_ins or generated) or release.migrates == "each-file":
        return None
    base = without_our_files(load)
    kept = kept_settings(base, drop_ins, generated)
    if generated and not same(shared_tables(base, drop_ins, kept).plain(), tables_in(generated[0])):
        return generated[0]
    version, declared = spelling_for(base).version, load.versions.declared
    stale = (
        source
        for source in [*generated, *drop_ins]
        if source.name in declared and declared[source.name].value != version
    )
    return next(stale, None)
