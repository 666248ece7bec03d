"""The file that lets drop-ins share a plugin on releases that replace plugin tables whole."""

from collections.abc import Iterable, Sequence

from ..merging import Layers
from ..record import Record
from ..rules import Rules
from ..sources import Source, TomlSource
from ..tree import Node, same, trace
from .ownership import DROP_IN, GENERATED, header_of
from .prediction import Prediction
from .schema import Field


def shared_tables(base: Prediction, drop_ins: Sequence[Source], also: Iterable[str] = ()) -> Node:
    """For each plugin that a drop-in touches (or `also` names): its table in `base`, plus the drop-ins.

    `base` is the tree without any file of ours.
    """
    trees = [trace(source.data, source).find("plugins") for source in drop_ins]
    tables = [tree for tree in trees if tree and tree.is_table]
    names = dict.fromkeys([*(name for tree in tables for name in tree.value), *also])
    layers = Layers(Rules(), Record())
    found = {name: base.merged.find("plugins", name) for name in sorted(names)}
    layers.add(
        layers.tree.holding(
            {name: table.copy() if table else layers.tree.holding({}) for name, table in found.items()}
        )
    )
    for tree in tables:
        for name, table in tree.value.items():
            field = base.schema.find(*base.spell(("plugins", name)))
            if field and table.is_table:
                _keep_built_in_entries(layers.tree.value[name], table, field)
        layers.add(tree)
    return layers.tree


def _keep_built_in_entries(table: Node, addition: Node, field: Field) -> None:
    """A free-key table replaces the built-in one, so write `runc` out before a runtime joins it."""
    for name, child in addition.value.items():
        child_field = field.fields.get(name)
        if not child_field or not child.is_table or not table.is_table:
            continue
        if child_field.kind == "map" and child_field.written_default:
            table.value.setdefault(name, trace(child_field.written_default, child_field.default.source))
        elif child_field.kind == "table":
            _keep_built_in_entries(table.value.setdefault(name, child.holding({})), child, child_field)


def our_files(sources: Iterable[Source], kind: str) -> list[TomlSource]:
    return [
        source
        for source in sources
        if isinstance(source, TomlSource) and header_of(source).get("kind") == kind
    ]


def without_our_files(prediction: Prediction) -> Prediction:
    ours = {source.name: None for source in prediction.record.sources if header_of(source)}
    return prediction.after(ours) if ours else prediction


def stale_file(prediction: Prediction) -> Source | None:
    """The generated file, if it no longer holds what the other files say, or is no longer needed."""
    for generated in our_files(prediction.record.sources, GENERATED):
        if prediction.release.merges_plugin_tables:
            return generated
        wanted = shared_tables(without_our_files(prediction), our_files(prediction.record.sources, DROP_IN))
        if not same(wanted.plain(), generated.data.get("plugins")):
            return generated
    return None
