"""Point a refusal at lines that exist: in the fragment, or in the file that a copy was made from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import ConfigError, Origin, Related
from ...sources import Source
from ..meaning import canonical_key
from ..ownership import GENERATED_FILE
from .installation import Contents, Installation


@contextmanager
def blaming_originals(
    node: Installation, contents: Contents, fragment: Source | None = None
) -> Iterator[None]:
    def original(origin: Origin) -> Origin:
        content = contents.get(origin.file)
        is_copy = os.path.basename(origin.file) == GENERATED_FILE
        if not content or (content == node.files.read_optional(origin.file) and not is_copy):
            return origin
        planned = node.files.toml(origin.file, content)
        key = max((key for key in planned.spans if planned.origin(key) == origin), key=len, default=())
        if origin.file == node.main:
            return node.base.record.sources[0].origin(key)
        twins = [
            (source, written)
            for source in filter(None, [fragment, *node.drop_ins.values(), *node.base.record.sources[::-1]])
            for written in source.spans
            if key and not source.faults and canonical_key(written) == canonical_key(key)
        ]
        twins.sort(key=lambda twin: twin[0].value_at(twin[1]) != planned.value_at(key))
        return twins[0][0].origin(twins[0][1]) if twins else origin

    try:
        yield
    except ConfigError as error:
        raise ConfigError(
            f"{error.message}; nothing was written",
            error.origin and original(error.origin),
            code=error.code,
            help=error.help,
            related=[Related(original(origin), message) for origin, message in error.related],
        ) from None
