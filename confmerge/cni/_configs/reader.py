"""Read CNI configs as libcni does, and manifests as kubectl does."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from ..._checks.findings import Finding, finding
from ..._formats.documents import BAD_ENCODING, Document
from ..._formats.json import JsonSource
from ..._host.files import Files, StrPath, unreadable
from ..._load.reader import Reader
from ..._model.budget import Budget
from ..._model.codes import Code
from ..._model.errors import ConfigError, LimitError, Origin, Related
from ..._model.keys import format_key
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from .. import _limits as limits

DUPLICATE_KEY = Code(
    "duplicate-key",
    "warning",
    "An object in a CNI config, a manifest or an annotation has the same key twice, and the later value "
    "wins. Only the first 100 duplicates in each file or embedded JSON string are reported.",
    help="keep one of the two",
)


_JSON_SUFFIXES = (".json", ".conf", ".conflist")
_YAML_SUFFIXES = (".yaml", ".yml")


class _JsonManifests(JsonSource):
    has_many = True


@cache
def _yaml_manifests() -> type[Document]:
    from ..._formats.go_yaml import GoYamlSource  # PyYAML is slow to import
    from ..._formats.yaml import YamlSource

    class YamlManifests(GoYamlSource):
        has_many = True
        # Refuse a tag such as !Ref, which shows that the file is a template that has not been rendered.
        check_collection = YamlSource.check_collection

        def scalar(self, event: Any) -> Any:
            """Keep numbers as text, since no number in a manifest decides a route.

            An integer of 19 digits or more stays a number, so that its size is still checked.
            """
            value = super().scalar(event)
            is_text = type(value) in (int, float) and not re.fullmatch(r"[-+]?[1-9][0-9]{18,}", event.value)
            return event.value if is_text else value

    return YamlManifests


class CniReader(Reader):
    """Reads the CNI configs and manifests of one run, under one limit on their values."""

    def __init__(self, root: StrPath | None) -> None:
        super().__init__(Files(root), Budget(limits.VALUES))
        self.sources: dict[str, Source] = {}  # by file name, so that findings can quote their lines

    def cni_file(self, name: str) -> Traced:
        """Parse a JSON file as libcni does, which refuses a byte order mark."""
        document = self._document(name, JsonSource)
        if document.has_bom:
            raise ConfigError(
                "the file starts with a byte order mark, which libcni refuses",
                Origin(name, 1, 1),
                code=BAD_ENCODING,
                help="save it as UTF-8 without a BOM",
            )
        return _tree_or_raise(document)

    def manifests(self, name: str) -> list[Traced]:
        """Parse a JSON or YAML file as kubectl does, and return its documents."""
        if name.endswith(_JSON_SUFFIXES) or re.match(rb"(?:\xef\xbb\xbf)?\s*[{[]", self._content(name)):
            document = self._document(name, _JsonManifests)
            may_be_yaml = name.endswith(_YAML_SUFFIXES) or re.search(r"(?m)^---", document.text)
            if not document.faults or name.endswith(_JSON_SUFFIXES) or not may_be_yaml:
                return list(_tree_or_raise(document).value)
        return list(_tree_or_raise(self._document(name, _yaml_manifests())).value)

    def embedded_json(self, text: JsonSource) -> Traced:
        """Parse the JSON inside a string: an annotation, or a NetworkAttachmentDefinition's config."""
        self.count_embedded(text, text.text.count(",") + 1)
        text.parse(Budget())
        return trace(text.data, text)

    def count_embedded(self, text: JsonSource, values: int) -> None:
        """Count the values of an embedded string against the limits for one string and for the run."""
        if values > limits.POD_VALUES:
            raise LimitError(f"the string holds more than {limits.POD_VALUES:,} values", text.origin_at(0))
        self.budget.spend(values, Origin(text.name))

    def _content(self, name: str) -> bytes:
        try:
            return self.read(name, Document)
        except OSError as error:
            raise unreadable(name, error, self.files.root) from None

    def _document(self, name: str, format: type[Document]) -> Document:
        # A file that is read again in another format has been counted already.
        reader = Reader(self.files, Budget(limits.VALUES)) if name in self.sources else self
        document = self.sources[name] = reader.parse(name, self._content(name), format)
        return document


def _tree_or_raise(document: Document) -> Traced:
    """Return a document's traced tree, or raise its first fault."""
    if document.faults:
        raise document.faults[0]
    return trace(document.data, document)


def repeated_keys(source: Source) -> list[Finding]:
    """Warn of each key that an object has twice. Go's parsers silently keep the last value."""
    if not isinstance(source, Document):
        return []
    return [
        finding(
            DUPLICATE_KEY,
            source.origin_at(later),
            f"{format_key(key[-1:])} is set twice, and the earlier value is lost",
            related=[Related(source.origin_at(earlier), "first set here")],
        )
        for key, earlier, later in source.repeats[: limits.REPEATED_KEYS]
    ]
