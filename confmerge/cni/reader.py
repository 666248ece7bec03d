"""Turn files and embedded strings into traced trees, within the limits of one run."""

import codecs
import re

from ..errors import ConfigError, Origin, Related
from ..files import Files, StrPath, Tally, unreadable
from ..findings import Finding
from ..keys import format_key
from ..sources import Source, decode_text
from ..tree import Node, trace
from .codes import finding
from .documents import Document
from .jsontext import parse_json
from .limits import REPEATED_KEYS, Budget

_JSON_SUFFIXES = (".json", ".conf", ".conflist")
_YAML_SUFFIXES = (".yaml", ".yml")


class Reader:
    def __init__(self, root: StrPath | None) -> None:
        self.files = Files(root)
        self.sources: dict[str, Source] = {}  # for the lines that findings show
        self._tally = Tally()
        self.budget = Budget()

    def content(self, name: str) -> bytes:
        try:
            content = self.files.read(name)
        except OSError as error:
            raise unreadable(name, error) from None
        self._tally.add(name, content)
        return content

    def cni_file(self, name: str) -> Node:
        """A file that libcni reads."""
        if self.content(name).startswith(codecs.BOM_UTF8):
            raise ConfigError(
                "the file starts with a byte order mark, which libcni refuses",
                Origin(name, 1, 1),
                code="bad-encoding",
                help="save it as UTF-8 without a BOM",
            )
        return self.json(self._document(name))

    def json(self, document: Document) -> Node:
        parse_json(document, self.budget)
        return trace(document.data, document)

    def manifests(self, name: str) -> list[Node]:
        """Each document of a file that kubectl reads: JSON, or YAML."""
        document = self._document(name)
        if name.endswith(_JSON_SUFFIXES):
            parse_json(document, self.budget, many=True)
        elif re.match(r"\s*[{[]", document.text):
            try:
                parse_json(document, self.budget, many=True)
            except ConfigError as error:
                may_be_yaml = name.endswith(_YAML_SUFFIXES) or re.search(r"(?m)^---", document.text)
                if error.code != "syntax-error" or not may_be_yaml:
                    raise
                document = self._document(name)
                self._parse_yaml(document)
        else:
            self._parse_yaml(document)
        return list(trace(document.data, document).value)

    def _document(self, name: str) -> Document:
        document = self.sources[name] = Document(name, decode_text(name, self.content(name)))
        return document

    def _parse_yaml(self, document: Document) -> None:
        try:
            from .yamltext import parse_yaml
        except ImportError:
            raise ConfigError(
                "reading YAML needs PyYAML, which comes with the extra confmerge[k8s]",
                Origin(document.name),
                code="missing-extra",
                help="run pip install '.[k8s]' in a checkout of confmerge (the confmerge on PyPI is "
                "an unrelated package), or give JSON, as from kubectl get -o json",
            ) from None
        parse_yaml(document, self.budget)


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
