"""The order of writes, chosen so that containerd can start after any of them."""

from collections.abc import Mapping

from ...writing import Write
from ..ownership import is_generated
from .exposure import guarded_write
from .installation import Contents, Installation


def ordered_writes(
    node: Installation, contents: Contents, made_from: Mapping[str, list[str | None]]
) -> list[Write]:
    """The generated file shields the other files' tables, so it grows first and shrinks last.

    The main file comes after all: its import must find complete files, or none.
    """
    files = node.files
    generated = {path: content for path, content in contents.items() if is_generated(path)}
    drop_ins = {
        path: content for path, content in contents.items() if path not in generated and path != node.main
    }
    kept = {path: content for path, content in drop_ins.items() if content is not None}

    early: Contents = {}
    if any(generated.values()) and any(
        content != files.read_optional(path) for path, content in kept.items()
    ):
        old_plugins = [name for source in node.generated for name in source.data.get("plugins", ())]
        wide = node.contents_with(kept, also=old_plugins) if old_plugins else contents
        early = {path: wide[path] for path, content in generated.items() if content}
    steps = [*early.items(), *_deletions_last(drop_ins), *_deletions_last(generated)]

    copied = [source.name for source in node.base.record.sources if "plugins" in source.data] + list(kept)
    in_generated = (
        [*map(files.real, copied), *(path for paths in made_from.values() for path in paths)]
        if generated
        else []
    )
    writes: dict[str, bytes | None] = {}
    ordered = []
    for path, content in steps:
        if content != writes.get(path, files.read_optional(path)):
            writes[path] = content
            ordered.append(
                guarded_write(
                    files, path, content, in_generated if path in generated else made_from.get(path, ())
                )
            )
    if node.main in contents and contents[node.main] != files.read_optional(node.main):
        ordered.append(Write(node.main, contents[node.main]))
    return ordered


def _deletions_last(contents: Contents) -> list[tuple[str, bytes | None]]:
    return sorted(contents.items(), key=lambda step: step[1] is None)
