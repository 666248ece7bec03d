"""Map the lines of the files that a plan would write to the lines that they are made from."""

from __future__ import annotations

from ...._host.files import Contents
from ...._model.errors import Origin
from ...._model.sources import Source
from ...._writes.blame import Original
from ..._facts.generated import is_generated
from ..._load.originals import Originals
from .state import NodeState


def originals_of(node: NodeState, contents: Contents, fragment: Source | None = None) -> Original:
    """A function from a line of the planned `contents` to its line in the fragment or in a file on disk."""

    def original(origin: Origin) -> Origin:
        content = contents.get(origin.file)
        if not content or (
            content == node.files.read_optional(origin.file) and not is_generated(origin.file)
        ):
            return origin
        if fragment and not origin.line and origin.file not in (node.main, *node.base.config.files):
            return Origin(fragment.name)
        sources = filter(None, [fragment, *node.drop_ins.values(), *node.base.record.sources[::-1]])
        originals = Originals(node.files.toml(origin.file, content), list(sources))
        if origin.file == node.main:
            return node.base.record.sources[0].origin(originals.key_at(origin))
        return originals.of(origin)

    return original
