"""Read YAML from the events of PyYAML's safe parser. Only a YAML file makes this module load.

The composer is not used: it recurses without a limit, and gives no say over aliases.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from ..errors import ConfigError, Origin, too_deep
from ..keys import Key
from ..limits import DEPTH
from ..positions import Span
from . import limits
from .documents import Document
from .limits import Budget
from .measuring import is_past_64_bits, too_large

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD = "tag:yaml.org,2002:"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_SHORT = 18  # characters of a scalar that is neither bulky nor too large an integer
_OPENERS = {yaml.MappingStartEvent, yaml.SequenceStartEvent}
_CLOSERS = {yaml.MappingEndEvent, yaml.SequenceEndEvent}
_resolve: Any = yaml.resolver.Resolver().resolve


@dataclass(slots=True)
class _Item:
    """A value as written. Aliases share it."""

    value: Any  # a scalar, a list of items, or a dict of (the key's offset, item)
    start: int
    end: int
    tag: str = ""


def measure_yaml(document: Document, budget: Budget) -> None:
    """Hold a text against the limits, in a pass that builds nothing and so is several times as fast."""
    # Even that pass nears a second at the limit, so a text that is plainly too wide is spared it.
    budget.check(2 * document.text.count(": ") + document.text.count("- "), Origin(document.name))
    parser = _Parser(document)
    with parser.faults_explained():
        parser.measure(budget)


def parse_yaml(document: Document) -> None:
    """Fill in a measured document. Its data is a list with one value for each part between `---` lines."""
    parser = _Parser(document)
    with parser.faults_explained():
        items = list(parser.documents())
    document.data = [_expand(document, item, (index,), item.start) for index, item in enumerate(items)]


class _Parser:
    """One pass over the events of a text."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._events: Iterator[Any] = _events(document.text)
        self._anchors: dict[str, _Item] = {}
        self._breaks = _LINE_BREAK.finditer(document.text)
        self._line_starts = [0]
        self._last: Any = None  # the last event that was measured

    @contextmanager
    def faults_explained(self) -> Iterator[None]:
        try:
            yield
        except yaml.MarkedYAMLError as error:
            if "maximum nesting depth" in str(error.problem):  # libyaml looks ahead, and so meets it first
                raise too_deep(self._document.origin_at(self.offset(error.problem_mark))) from None
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise self.fault(cause, self.offset(error.problem_mark)) from None
        except yaml.reader.ReaderError as error:
            character = chr(error.character)
            offset = max(self._document.text.find(character), 0)
            if character == "\0":
                raise self.fault("a NUL character", offset, "save the file as UTF-8") from None
            raise self.fault(f"the character {character!a}", offset) from None
        except (ValueError, OverflowError):  # an escape that is no character, such as \UFFFFFFFF
            offset = self.offset(self._last.start_mark) if self._last else 0
            raise self.fault("an escape or a number after this position is out of range", offset) from None

    def measure(self, budget: Budget) -> None:
        count = bulk = deepest = 0  # the bulk of long strings counts only where an alias repeats it
        opened: list[tuple[str | None, int, int]] = []  # anchor, with the weight and depth before it
        costs: dict[str, tuple[int, int]] = {}  # what expanding an anchor adds to the count and the depth
        for event in self._events:
            self._last, kind = event, type(event)
            count += 1
            if kind is yaml.ScalarEvent:
                if event.anchor:
                    costs[event.anchor] = len(event.value) // limits.ALIASED_CHARACTERS, 0
                if len(event.value) > _SHORT:
                    bulk += len(event.value) // limits.ALIASED_CHARACTERS
                    if event.implicit[0] and _is_too_large(event.value):
                        raise too_large(self._origin(event))
            elif kind in _OPENERS:
                opened.append((event.anchor, count + bulk, deepest))
                deepest = len(opened)
            elif kind in _CLOSERS:
                anchor, weight_before, deepest_before = opened.pop()
                if anchor:
                    costs[anchor] = count + bulk - weight_before, deepest - len(opened)
                deepest = max(deepest, deepest_before)
            elif kind is yaml.AliasEvent:
                size, height = costs.get(event.anchor, (0, 0))
                count += size
                deepest = max(deepest, len(opened) + height)
            if deepest > DEPTH:
                raise too_deep(self._origin(event))
            if count > budget.left:
                break
        budget.spend(count, self._origin(self._last))

    def _origin(self, event: Any) -> Origin:
        return self._document.origin_at(self.offset(event.start_mark))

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
                yield self._item(event)

    def _item(self, event: Any) -> _Item:
        start = self.offset(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            item = self._anchors.get(str(event.anchor))
            if item is None:
                raise self.fault(f"the alias *{event.anchor} names no finished anchor", start)
            return item
        if event.tag not in (None, "!") and not re.fullmatch(rf"{_STANDARD}[a-z]+", event.tag):
            raise self.fault(f"the tag {event.tag} has no meaning in a manifest", start)
        if isinstance(event, yaml.ScalarEvent):
            tag = event.tag or _resolve(yaml.ScalarNode, event.value, event.implicit)
            tag = tag.removeprefix(_STANDARD)
            item = _Item(_scalar(tag, event.value), start, self.offset(event.end_mark), tag)
        else:
            item = self._collection(isinstance(event, yaml.MappingStartEvent), start)
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _collection(self, is_mapping: bool, start: int) -> _Item:
        item = _Item({} if is_mapping else [], start, start)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._item(event)
            if is_mapping:
                key, child = child, self._item(next(self._events))
                self._assign(item.value, key, child)
            else:
                item.value.append(child)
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

    def fault(self, cause: str, offset: int, help: str = "correct the YAML at this position") -> ConfigError:
        origin = self._document.origin_at(offset)
        return ConfigError(f"invalid YAML: {cause}", origin, code="syntax-error", help=help)


def _events(text: str) -> Iterator[Any]:
    """As `yaml.parse`, without its two calls for each event."""
    yield from iter(_LOADER(text).get_event, None)


def _is_too_large(plain: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[1-9][0-9]*", plain)) and is_past_64_bits(plain)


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
