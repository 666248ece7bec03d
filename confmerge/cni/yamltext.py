"""Read YAML from the events of PyYAML's safe parser. Only a YAML file makes this module load.

The composer is not used: it recurses without a limit, and gives no say over aliases.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..errors import ConfigError
from ..keys import Key
from ..positions import Span
from .documents import Document
from .limits import ALIASED_CHARACTERS, Budget

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD = "tag:yaml.org,2002:"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_resolve: Any = yaml.resolver.Resolver().resolve


@dataclass(slots=True)
class _Item:
    """A value as written. Aliases share it, so `size` and `height` say what expanding it costs."""

    value: Any  # a scalar, a list of items, or a dict of (the key's offset, item)
    start: int
    end: int
    size: int = 1
    height: int = 0
    tag: str = ""


def parse_yaml(document: Document, budget: Budget) -> None:
    """Fill in a document. Its data is a list with one value for each part between `---` lines."""
    budget.foresee(document, ",\n")
    parser = _Parser(document, budget)
    try:
        items = list(parser.documents())
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise parser.fault(cause, parser.offset(error.problem_mark)) from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        raise parser.fault(f"the character {character!a}", max(document.text.find(character), 0)) from None
    except (ValueError, OverflowError):  # an escape that is no character, such as \UFFFFFFFF
        raise parser.fault("an escape or a number after this position is out of range", parser.done) from None
    document.data = [_expand(document, item, (index,), item.start) for index, item in enumerate(items)]


class _Parser:
    def __init__(self, document: Document, budget: Budget) -> None:
        self._document = document
        self._budget = budget
        self._events: Iterator[Any] = yaml.parse(document.text, Loader=_LOADER)
        self._anchors: dict[str, _Item] = {}
        self._breaks = _LINE_BREAK.finditer(document.text)
        self._line_starts = [0]
        self.done = 0

    def offset(self, mark: Any) -> int:
        # A mark's index counts bytes in some builds of libyaml; its line and column never do.
        while len(self._line_starts) <= mark.line:
            found = next(self._breaks, None)
            self._line_starts.append(found.end() if found else len(self._document.text))
        return min(self._line_starts[int(mark.line)] + int(mark.column), len(self._document.text))

    def documents(self) -> Iterator[_Item]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield self._item(event, 1)

    def _item(self, event: Any, depth: int) -> _Item:
        start = self.done = self.offset(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            item = self._anchors.get(str(event.anchor))
            if item is None:
                raise self.fault(f"the alias *{event.anchor} names no finished anchor", start)
            self._budget.spend(item.size, depth + item.height, self._document, start)
            return item
        self._budget.spend(1, depth, self._document, start)
        if event.tag not in (None, "!") and not re.fullmatch(rf"{_STANDARD}[a-z]+", event.tag):
            raise self.fault(f"the tag {event.tag} has no meaning in a manifest", start)
        if isinstance(event, yaml.ScalarEvent):
            tag = event.tag or _resolve(yaml.ScalarNode, event.value, event.implicit)
            tag = tag.removeprefix(_STANDARD)
            size = 1 + len(event.value) // ALIASED_CHARACTERS
            item = _Item(_scalar(tag, event.value), start, self.offset(event.end_mark), size, tag=tag)
        else:
            item = self._collection(isinstance(event, yaml.MappingStartEvent), start, depth)
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _collection(self, is_mapping: bool, start: int, depth: int) -> _Item:
        item = _Item({} if is_mapping else [], start, start)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._item(event, depth + 1)
            if is_mapping:
                key, child = child, self._item(next(self._events), depth + 1)
                self._assign(item.value, key, child)
            else:
                item.value.append(child)
            item.size += child.size
            item.height = max(item.height, child.height + 1)
        item.end = self.offset(event.end_mark)
        return item

    def _assign(self, pairs: dict[str, tuple[int, _Item]], key: _Item, item: _Item) -> None:
        if isinstance(key.value, dict | list):
            raise self.fault("a key must be a scalar; is this a template that is not rendered?", key.start)
        if key.tag != "merge":
            name = str(key.value)
            if name in pairs and pairs[name][1].tag != "merged":
                self._document.repeats.append(((name,), pairs[name][0], key.start))
            pairs[name] = key.start, item
            return
        for base in item.value if isinstance(item.value, list) else [item]:
            if not isinstance(base.value, dict):
                raise self.fault("<< takes a mapping, or a list of mappings", key.start)
            for name, (start, old) in base.value.items():
                pairs.setdefault(name, (start, _Item(old.value, old.start, old.end, tag="merged")))

    def fault(self, cause: str, offset: int) -> ConfigError:
        origin = self._document.origin_at(offset)
        help = "correct the YAML at this position"
        return ConfigError(f"invalid YAML: {cause}", origin, code="syntax-error", help=help)


def _scalar(tag: str, text: str) -> Any:
    """Numbers and dates stay text, since nothing that decides a route is one."""
    if tag == "bool":
        return text.lower() in ("true", "yes", "on")
    return None if tag == "null" else text


def _expand(document: Document, item: _Item, key: Key, start: int) -> Any:
    document.layout[key] = Span(start, item.start, item.end)
    if isinstance(item.value, dict):
        return {name: _expand(document, one, (*key, name), at) for name, (at, one) in item.value.items()}
    if isinstance(item.value, list):
        return [_expand(document, one, (*key, index), one.start) for index, one in enumerate(item.value)]
    return item.value
