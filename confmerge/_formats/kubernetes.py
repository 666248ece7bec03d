"""Read a file as Kubernetes does (apimachinery's `recognizer.Decode`): JSON if it starts with a brace, and
otherwise the first YAML document, with the types of go-yaml 2."""

from __future__ import annotations

import re
from typing import Any

from .._base.keys import Key
from .._base.tree import Traced
from .budget import Budget
from .json import parse_json
from .yaml import STANDARD, YamlSource

_WORDS = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class KubernetesSource(YamlSource):
    reads_first_only = True
    merged_keys_repeat = True

    def parse(self, budget: Budget) -> None:
        if self.text.lstrip().startswith("{") and not self.has_bom:
            self.data = parse_json(self, budget)
        else:
            super().parse(budget)

    def plain_tag(self, text: str) -> str:
        """go-yaml's resolve.go. Unlike PyYAML it knows `y`, `0o17` and `1e3`, and no dates or `1:30`."""
        if text in _WORDS:
            return STANDARD + ("null" if _WORDS[text] is None else "bool")
        number = text.replace("_", "") if text[0] in "+-.0123456789" else ""
        return STANDARD + (
            "int" if _INTEGER.fullmatch(number) else "float" if _FLOAT.fullmatch(number) else "str"
        )

    def scalar(self, tag: str, text: str) -> Any:
        number = text.replace("_", "")
        if tag.endswith(("null", "bool")):
            return _WORDS[text]
        if tag.endswith("int"):
            return int(number, 8 if re.fullmatch(r"[-+]?0[0-7]+", number) else 0)
        if tag.endswith("float"):  # it passes through JSON, where 1e3 is the integer 1000
            return int(value) if (value := float(number)).is_integer() and abs(value) < 2**53 else value
        return text

    @property
    def unparsed_from(self) -> int | None:
        return 0 if self.faults else self.second_document_at

    @property
    def second_document_at(self) -> int | None:
        """The offset of what follows the first document, but for comments and separators."""
        content = re.compile(r"(?m)^(?:---|\.\.\.|(?!---|\.\.\.))[ \t]*([^\s#])")
        found = None if self.first_ends_at is None else content.search(self.text, self.first_ends_at)
        return found and found.start(1)

    def later_documents(self) -> list[tuple[Key, Traced]]:
        """The settings after the first document, which Kubernetes never reads. They may not even parse."""
        if self.second_document_at is None:
            return []
        whole = _AllDocuments.load(self.name, self.text.encode())
        tables = [] if whole.faults else list(whole.tree().children())[1:]
        settings = []
        for number, table in tables:
            for key, traced in table.settings() if table.is_table else ():
                spans = {inner: whole.spans[(number, *inner)] for inner, _ in traced.walk(key)}
                settings.append((key, self.excerpt(key, traced.plain(), spans)))
        return settings


class _AllDocuments(KubernetesSource):
    has_many = True
