"""Point a refusal at lines that exist: in the fragment, or in the file that a copy was made from."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import ConfigError, Origin, Related
from ...sources import Source
from ..originals import Originals
from ..ownership import is_generated
from .installation import Contents, Installation


@contextmanager
def blaming_originals(
    node: Installation, contents: Contents, fragment: Source | None = None
) -> Iterator[None]:
    def original(origin: Origin) -> Origin:
        content = contents.get(origin.file)
        if not content or (
            content == node.files.read_optional(origin.file) and not is_generated(origin.file)
        ):
            return origin
        sources = filter(None, [fragment, *node.drop_ins.values(), *node.base.record.sources[::-1]])
        originals = Originals(node.files.toml(origin.file, content), list(sources))
        if origin.file == node.main:
            return node.base.record.sources[0].origin(originals.key_at(origin))
        return originals.of(origin)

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
