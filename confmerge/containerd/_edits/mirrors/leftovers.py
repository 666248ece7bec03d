"""The warnings of a removal: what came with the mirror and has to stay, and why."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator

from ...._checks.findings import Finding, finding, some_of
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError, Origin, Related
from ..._load.load import ContainerdLoad
from ..._registries.endpoints import Registries
from ..._registries.mirror_blocks import WITH_ROOT, SharedFile
from ..._registries.names import root_of
from ..._registries.presence import HOSTS_FILE
from ..drop_ins.main_file import our_import
from ..drop_ins.state import NodeState
from .config_path import DROP_IN
from .edits import HostsEdit

LEFT_BEHIND = Code(
    "left-behind",
    "warning",
    "Something that came with a mirror has to stay when the mirror goes. The message gives the cause.",
    tags=[Tag.OF_PLAN],
)


_RETRY = "run this removal again"


def _stays(origin: Origin, message: str, help: str, related: Iterable[Related] = ()) -> Finding:
    return finding(LEFT_BEHIND, origin, message, help, related)


def left_in_roots(edit: HostsEdit, after: Registries) -> Iterator[Finding]:
    """Warn of files and folders that were made for mirrors, and that stay after the last mirror has gone."""
    remaining = edit.marked_after()
    in_use = {root_of(path) for path, file in remaining.items() if file.mirrors}
    reported = set()
    for path, file in edit.marked.items():
        is_done = path in edit.contents and not (path in remaining and remaining[path].mirrors)
        if is_done and file.made is not None and (found := _left_of_file(edit, after, file)):
            reported.add(posixpath.dirname(path))
            yield found
    made_roots = {root_of(path) for path in edit.contents if path in edit.marked and _made_root(edit, path)}
    for root in sorted(made_roots - in_use):
        if names := [name for name in after.files.names(root) if posixpath.join(root, name) not in reported]:
            message = f"this folder was made for a mirror, and stays since it also holds {some_of(names)}"
            yield _stays(Origin(root), message, "nothing to do if those are wanted")


def _made_root(edit: HostsEdit, path: str) -> bool:
    return (edit.marked[path].made or 0) >= WITH_ROOT


def _left_of_file(edit: HostsEdit, after: Registries, file: SharedFile) -> Finding | None:
    """The warning, if a hosts.toml that was made for mirrors, or its folder, stays after the last mirror."""
    path, folder = file.source.name, posixpath.dirname(file.source.name)
    matches = after.folders.matches(str(file.registry))
    hides = f"; it hides {matches[1]}" if matches[:1] == [folder] and matches[1:] else ""
    if edit.contents[path]:
        message = f"this file was made for a mirror, and stays since it has been edited{hides}"
        return _stays(Origin(path), message, "delete it, and its folder, unless the rest of it is wanted")
    if (file.made or 0) > 1 and folder not in edit.contents:
        names = some_of(after.files.names(folder))
        why = f"it also holds {names}" if names else "it has been replaced by a symlink"
        message = f"this folder was made for a mirror, and stays since {why}{hides}"
        return _stays(Origin(folder), message, "delete it, unless it is wanted")
    return None


def out_of_reach(edit: HostsEdit, owner: str) -> Iterator[Finding]:
    """Warn of mirrors that a removal cannot reach.

    They may be in a file that cannot be read, or in a block that somebody has copied or moved to another
    registry's folder.
    """
    folders = edit.every_root
    edited = set(map(folders.files.real, edit.contents))
    for folder in map(folders.read, folders.paths):
        path = posixpath.join(folder.path, HOSTS_FILE)
        file = SharedFile(folder.file.source) if folder.file else None
        # What breaks the TOML, such as another encoding or other line ends, may hide the marks too.
        if file and (file.blocks or file.strays or not file.source.faults):
            strays = [block for block in file.strays if block.owner == owner]
            is_alias = strays and not file.blocks and folders.files.real(path) in edited
            if strays and not is_alias:
                registry = strays[0].fields.get("registry")
                message = f"this mirror stays, since somebody has copied or moved it here from {registry}"
                yield _stays(file.source.origin_at(strays[0].start), message, "delete the block by hand")
        elif file or (folder.failure and folders.files.is_folder(folder.path)):
            message = "this file cannot be read, so any mirror in it stays"
            yield _stays(Origin(path), message, f"mend what `confmerge check` reports; then {_RETRY}")


def drop_in_stays(node: NodeState, reason: ConfigError) -> Finding:
    """The warning that the drop-in for `config_path` stays. `reason` is why its removal was refused."""
    ours = [source for source in (node.drop_ins.get(DROP_IN), *node.generated) if source]
    subject = "the drop-in that sets config_path" if DROP_IN in node.drop_ins else "this file"
    message = f"{subject} was written for mirrors, and stays: {reason.message}"
    related = [Related(reason.origin, "the cause")] if reason.origin else []
    related += [Related(Origin(source.name), "stays with it") for source in ours[1:]]
    return _stays(
        Origin(ours[0].name if ours else node.main),
        message.removesuffix("; nothing was written"),
        "; then ".join(filter(None, (reason.help, _RETRY))),
        related,
    )


def left_in_config(node: NodeState, after: ContainerdLoad, spare_folder: str | None) -> Iterator[Finding]:
    """Warn if our import or our drop-in folder stays after our last drop-in has gone."""
    if node.drop_ins.keys() - {DROP_IN}:
        return  # other drop-ins still need the import and the folder
    main = after.record.sources[0]
    if mark := our_import(after.files.toml(main.name, main.text.encode())):
        pattern = mark.get("pattern")
        loaded = [path for glob in after.record.globs if glob.item.value == pattern for path in glob.matches]
        message = (
            f"the import of {pattern} that confmerge added stays, since other files have come to need it"
        )
        related = [Related(Origin(path), "is loaded by it") for path in loaded]
        yield _stays(main.origin(("imports",)), message, "nothing to do if those are wanted", related)
    elif spare_folder and (names := after.files.names(spare_folder)):
        message = f"this folder was made for a drop-in, and stays since it also holds {some_of(names)}"
        yield _stays(Origin(spare_folder), message, "nothing to do if those are wanted")
