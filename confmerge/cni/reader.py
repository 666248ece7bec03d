"""Turn files and embedded strings into traced trees, within the limits of one run."""

import codecs
import re
from collections.abc import Sequence
from types import ModuleType

from ..errors import ConfigError, LimitError, Origin, Related
from ..files import Files, StrPath, Tally, unreadable
from ..findings import Finding
from ..keys import format_key
from ..sources import Source, decode_text
from ..tree import Node, trace
from . import limits
from .codes import finding
from .documents import Document
from .jsontext import parse_json
from .limits import REPEATED_KEYS, Budget
from .measuring import check_marks, count_values

_JSON_SUFFIXES = (".json", ".conf", ".conflist")
_YAML_SUFFIXES = (".yaml", ".yml")


class Reader:
    def __init__(self, root: StrPath | None) -> None:
        self.files = Files(root)
        self.sources: dict[str, Source] = {}  # for the lines that findings show
        self._tally = Tally()
        self._budget = Budget()
        self._json_values: dict[str, int] = {}  # of each file that is measured as JSON
        self._measured_yaml: set[str] = set()

    def measure(self, names: Sequence[str]) -> None:
        """Hold files against the limits, so that the last need not wait for the others to be parsed."""
        for name in names:
            self._content(name)
        for name in names:
            document = self._document(name)
            (self._measure_json if _looks_like_json(document) else self._measure_yaml)(document)

    def cni_file(self, name: str) -> Node:
        """A file that libcni reads."""
        if self._content(name).startswith(codecs.BOM_UTF8):
            raise ConfigError(
                "the file starts with a byte order mark, which libcni refuses",
                Origin(name, 1, 1),
                code="bad-encoding",
                help="save it as UTF-8 without a BOM",
            )
        document = self._document(name)
        self._measure_json(document)
        parse_json(document)
        return trace(document.data, document)

    def manifests(self, name: str) -> list[Node]:
        """Each document of a file that kubectl reads: JSON, or YAML."""
        document = self._document(name)
        if not (_looks_like_json(document) and self._parse_unless_yaml(document)):
            document = self._document(name)
            self._measure_yaml(document)
            _yaml_module(name).parse_yaml(document)
        return list(trace(document.data, document).value)

    def embedded_json(self, document: Document) -> Node:
        """An annotation, or the config of a definition."""
        self.count_embedded(document, count_values(document, limits.POD_VALUES))
        parse_json(document)
        return trace(document.data, document)

    def count_embedded(self, document: Document, values: int) -> None:
        if values > limits.POD_VALUES:
            raise LimitError(
                f"the string holds more than {limits.POD_VALUES:,} values", document.origin_at(0)
            )
        self._budget.spend(values, Origin(document.name))

    def _content(self, name: str) -> bytes:
        try:
            content = self.files.read(name)
        except OSError as error:
            raise unreadable(name, error) from None
        self._tally.add(name, content)
        return content

    def _document(self, name: str) -> Document:
        document = self.sources[name] = Document(name, decode_text(name, self._content(name)))
        check_marks(document)
        return document

    def _measure_json(self, document: Document) -> None:
        if document.name not in self._json_values:
            values = self._json_values[document.name] = count_values(document, self._budget.left)
            self._budget.spend(values, Origin(document.name))

    def _measure_yaml(self, document: Document) -> None:
        if document.name not in self._measured_yaml:
            self._measured_yaml.add(document.name)
            self._budget.left += self._json_values.pop(document.name, 0)  # it only looked like JSON
            _yaml_module(document.name).measure_yaml(document, self._budget)

    def _parse_unless_yaml(self, document: Document) -> bool:
        self._measure_json(document)
        try:
            parse_json(document, many=True)
        except ConfigError as error:
            may_be_yaml = document.name.endswith(_YAML_SUFFIXES) or re.search(r"(?m)^---", document.text)
            if error.code != "syntax-error" or document.name.endswith(_JSON_SUFFIXES) or not may_be_yaml:
                raise
            return False
        return True


def _looks_like_json(document: Document) -> bool:
    return document.name.endswith(_JSON_SUFFIXES) or bool(re.match(r"\s*[{[]", document.text))


def _yaml_module(name: str) -> ModuleType:
    try:
        from . import yamltext
    except ImportError:
        raise ConfigError(
            "reading YAML needs PyYAML, which comes with the extra confmerge[k8s]",
            Origin(name),
            code="missing-extra",
            help="run pip install '.[k8s]' in a checkout of confmerge (the confmerge on PyPI is "
            "an unrelated package), or give JSON, as from kubectl get -o json",
        ) from None
    return yamltext


def repeated_keys(source: Source) -> list[Finding]:
    """Go's parsers keep the last of two equal keys, and say nothing."""
    return [
        finding(
            "duplicate-key",
            source.origin_at(later),
            f"{format_key(key[-1:])} is set twice, and the earlier value is lost",
            related=[Related(source.origin_at(earlier), "first set here")],
        )
        for key, earlier, later in (source.repeats[:REPEATED_KEYS] if isinstance(source, Document) else ())
    ]
