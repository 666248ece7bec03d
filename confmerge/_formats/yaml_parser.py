"""Build data and positions from the events of PyYAML's safe parser. Imported only for a YAML file.

PyYAML's composer is not used: it recurses without a limit, and offers no way to limit aliases.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any

import yaml

from .._model import limits
from .._model.budget import Budget, check_value, too_deep
from .._model.errors import ConfigError, Origin
from .._model.keys import Key
from .._model.sources import Span
from .._model.tree import trace
from .._model.tuples import NamedTuple
from .documents import SYNTAX_ERROR, Document, decode_text, describe_odd_character
from .yaml_count import count_values, count_written

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# If PyYAML is imported twice, as under pytester, its C parser keeps making events of the old classes.
if type(_LOADER("").get_event()) is not yaml.StreamStartEvent:
    _LOADER = yaml.SafeLoader
STANDARD = "tag:yaml.org,2002:"
MERGE = f"{STANDARD}merge"
# The most values that one character can stand for, aliases aside: `[?,?]` has two mappings of two nulls.
_MOST_PER_CHARACTER = 3
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# Errors with this help never repeat the word, which may be a password that starts with * or !.
_QUOTE_IT = "put it in quotes if it is text"
_resolve_tag: Any = yaml.resolver.Resolver().resolve


class UnreadableError(ValueError):
    """Says why a YAML node has no value. The message never quotes the node, which may be a password."""

    def __init__(self, cause: str, help: str = _QUOTE_IT) -> None:
        super().__init__(cause)
        self.help = help


class YamlDocument(Document):
    """The structure of a YAML text, with its positions. A subclass says what each scalar means."""

    reads_first_only = False  # whether a second document is ignored; if not, it is a fault
    merged_keys_repeat = False  # whether a key that both `<<` and a line give counts as set twice
    merges_in_order = False  # whether `<<` sets keys as any line does, and so overrides the lines above it

    def __init__(self, name: str, text: str = "") -> None:
        super().__init__(name, text)
        self.aliases: dict[Key, tuple[Key, int]] = {}  # an alias's key -> its anchor's key, its offset
        self.first_ends_at: int | None = None  # the first document's end, if `reads_first_only`

    @staticmethod
    def decode(name: str, content: bytes) -> str:
        """Turn each lone carriage return into LF: in YAML it ends a line, so positions must count it."""
        return re.sub("\r(?!\n)", "\n", decode_text(name, content))

    @staticmethod
    def measure(name: str, content: bytes, budget: Budget) -> None:
        """Count YAML's three further line ends (NEL, LS and PS) towards the limit on lines."""
        for line_end in "\x85\u2028\u2029":
            content = content.replace(line_end.encode(), b"\n")
        Document.measure(name, content, budget)

    def parse(self, budget: Budget) -> None:
        is_short = (len(self.text) + 1) * _MOST_PER_CHARACTER <= budget.values_left
        may_have_aliases = "&" in self.text and "*" in self.text
        if is_short and not may_have_aliases:
            self._read_and_count(budget)
            return
        if not is_short:
            self._refuse_far_too_many(budget)
        self._count(budget)
        self._read_data()

    def _read_and_count(self, budget: Budget) -> None:
        """Read a text that cannot have too many values, in one pass over its events."""
        try:
            values = self._read_data()
        except ConfigError:
            self._count(budget)  # the values after the fault count too, and may nest too deeply
            raise
        budget.spend(values, Origin(self.name))

    def _refuse_far_too_many(self, budget: Budget) -> None:
        """Let libyaml count a large text first, since it refuses one much sooner than `_count` can."""
        written = count_written(_LOADER, self.text, budget.values_left)
        if written is not None and written > budget.values_left:
            budget.spend(written, Origin(self.name))

    def _count(self, budget: Budget) -> None:
        """Count the text's values against the budget, before any memory is spent on building them."""
        first_only = self.reads_first_only and not self.has_many
        count = count_values(lambda: self.events(self.text), budget.values_left, first_only)
        origin = self.origin_at(self.offset(count.last_mark) if count.last_mark else 0)
        if count.is_too_deep:
            raise too_deep(origin)
        budget.spend(count.values, origin)

    def _read_data(self) -> int:
        """Fill in `data` and the positions, and return the number of values, aliases aside.

        Each error of PyYAML becomes a `ConfigError`.
        """
        parser = _YamlParser(self)
        try:
            self.data = parser.documents()
        except yaml.MarkedYAMLError as error:
            offset = self.offset(error.problem_mark)
            if error.note:
                raise parser.fault(str(error.problem), offset, error.note) from None
            if "maximum nesting depth" in str(error.problem):  # libyaml reads ahead of our own check
                raise too_deep(self.origin_at(offset)) from None
            if self.text.startswith("\t", offset):
                raise parser.fault("a tab", offset, "indent with spaces") from None
            # After a colon, a no-break space makes the key run on, and the parser fails only further on.
            suspect = re.compile(r"(?<=:)[^\x00-\x7f]").search(self.text, parser.reached, offset)
            at = suspect.start() if suspect else offset
            if words := describe_odd_character(self.text[at : at + 1]):
                raise parser.fault(words[0], at, words[1]) from None
            raise parser.fault(", ".join(filter(None, [error.context, error.problem])), offset) from None
        except yaml.reader.ReaderError as error:
            character = chr(error.character)
            offset = max(self.text.find(character), 0)
            if character == "\0":
                raise parser.fault("a NUL character", offset, "save the file as UTF-8") from None
            raise parser.fault(f"the character {character!a}", offset) from None
        except UnreadableError as error:
            raise parser.fault(str(error), parser.reached, error.help) from None
        except (ValueError, OverflowError):  # an escape that is no character, such as \UFFFFFFFF
            raise parser.fault("an escape after this position is out of range", parser.reached) from None
        return parser.values

    def events(self, text: str) -> Callable[[], Any]:
        """A function that gives the text's next event, and None after the last."""
        next_event: Callable[[], Any] = _LOADER(text).get_event
        return next_event

    def key_name(self, event: Any) -> str:
        """The key that a scalar's event stands for."""
        raise NotImplementedError

    def scalar(self, event: Any) -> Any:
        """The value of a scalar's event. Raises `UnreadableError` if it has none."""
        raise NotImplementedError

    def check_collection(self, event: Any) -> None:
        """Raise `UnreadableError` if a list or a mapping cannot have the tag that its start event has."""
        raise NotImplementedError

    def offset(self, mark: Any) -> int:
        """The offset in the text of a mark, which is PyYAML's form of a position."""
        if self.text.isascii():
            return int(mark.index)
        # A mark's index counts bytes in some builds of libyaml; its line and column never do.
        start = self._yaml_line_starts[min(int(mark.line), len(self._yaml_line_starts) - 1)]
        return min(start + int(mark.column), len(self.text))

    @cached_property
    def _yaml_line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_BREAK.finditer(self.text))]

    @cached_property
    def spans(self) -> dict[Key, Span]:
        """The position of each value. A value that an alias repeats has its position inside the anchor."""
        spans = dict(self.layout)
        if self.faults:
            return spans
        for key, (anchor, start) in self.aliases.items():
            if repeated := trace(self.data, self).find(*key):
                for below, _ in repeated.walk():
                    if span := spans.get(anchor + below):
                        spans[key + below] = span if below else span._replace(start=start)
        return spans


class _Anchor(NamedTuple):
    """A value that was named with `&`, and the key at which it stands."""

    value: Any
    key: Key
    height: int  # how many levels of lists and mappings the value has
    scalar: Any  # its event, if it is a scalar


class _YamlParser:
    """Builds the data in one pass over a text's events. The caller has made sure that it is not too large.

    An alias shares the data of its anchor, and does not copy it.
    """

    def __init__(self, source: YamlDocument) -> None:
        self._source = source
        # `offset` is called three times for each value, so its usual case is taken without a call in Python.
        self._offset: Callable[[Any], int] = attrgetter("index") if source.text.isascii() else source.offset
        self._next: Any = None
        self._anchors: dict[str, _Anchor] = {}
        self._deepest = 0
        self._open = 0  # the lists and mappings that have begun and not ended
        self.values = 0  # as `count_values` counts them, but for aliases
        self.reached = 0  # the offset of the last value

    def documents(self) -> Any:
        """The data of the only document, or a list of all documents if the source `has_many`."""
        documents: list[Any] = []
        self._next = self._source.events(self._source.text)
        events: Iterator[Any] = iter(self._next, None)
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                start = self._offset(event.start_mark)
                if documents and not self._source.has_many:
                    if type(event) is yaml.ScalarEvent and self._offset(event.end_mark) == start:
                        self.values += 1
                        continue  # a final --- with nothing after it is no second document
                    raise self.fault("a second document", start, "put it in a file of its own")
                self._anchors.clear()
                key = (len(documents),) if self._source.has_many else ()
                documents.append(self._value(event, key, start, 0))
                if self._source.reads_first_only and not self._source.has_many:
                    self._source.first_ends_at = self._offset(self._next().start_mark)
                    break
        return documents if self._source.has_many else next(iter(documents), None)

    def _value(self, event: Any, key: Key, start: int, depth: int) -> Any:
        """Read the value that `event` opens. `start` is the offset of its key, or else its own offset."""
        self.reached = begin = self._offset(event.start_mark)
        deepest_before, self._deepest = self._deepest, depth
        self._source.aliases.pop(key, None)  # if the key is repeated, forget its earlier alias
        kind = type(event)
        if kind is yaml.AliasEvent:
            value = self._alias(event.anchor, key, start)
        else:
            if kind is yaml.ScalarEvent:
                self.values += 1
                value, last = self._source.scalar(event), event
            else:
                self._begin_collection(event)
                members = self._mapping if kind is yaml.MappingStartEvent else self._sequence
                value, last = members(key, depth + 1)
                self._open -= 1
            self._source.layout[key] = Span(start, begin, self._offset(last.end_mark))
            if event.anchor:
                scalar = event if kind is yaml.ScalarEvent else None
                self._anchors[event.anchor] = _Anchor(value, key, self._deepest - depth, scalar)
        check_value(self._source, value, self._deepest, begin)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _begin_collection(self, event: Any) -> None:
        """Check and count the list or mapping that `event` opens."""
        self._source.check_collection(event)
        self.values += 2
        self._deepest += 1
        self._open += 1
        if self._open > limits.DEPTH:
            raise too_deep(self._source.origin_at(self.reached))

    def _alias(self, name: str, key: Key, start: int) -> Any:
        if name not in self._anchors:
            raise self.fault("this alias (*) names no finished anchor", self.reached, _QUOTE_IT)
        anchor = self._anchors[name]
        self._deepest += anchor.height
        self._source.aliases[key] = anchor.key, start
        return anchor.value

    def _sequence(self, key: Key, depth: int) -> tuple[Any, Any]:
        items: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, (*key, len(items)), self._offset(event.start_mark), depth))
        return items, event

    def _mapping(self, key: Key, depth: int) -> tuple[Any, Any]:
        table: dict[str, Any] = {}
        written: dict[str, int] = {}  # the offset of each key that counts as set
        while type(event := self._next()) is not yaml.MappingEndEvent:
            start = self.reached = self._offset(event.start_mark)
            name = self._name(event, key, start)
            if name == "<<" and type(event) is yaml.ScalarEvent and tag_of(event) == MERGE:
                self._apply_merge_key(table, key, start, depth, written)
                continue
            here = (*key, name)
            if name in written:
                self._source.note_repeat(here, table[name], written[name], start)
            written[name] = start
            table[name] = self._value(self._next(), here, start, depth)
        return table, event

    def _name(self, event: Any, table: Key, start: int) -> str:
        if type(event) is yaml.ScalarEvent:
            self.values += 1
            name = self._source.key_name(event)
            if event.anchor:
                self._anchors[event.anchor] = _Anchor(self._source.scalar(event), (*table, name), 0, event)
            return name
        anchor = self._anchors.get(event.anchor or "") if type(event) is yaml.AliasEvent else None
        if anchor is None or anchor.scalar is None:
            raise self.fault("a key must be a scalar; is this a template that is not rendered?", start)
        return self._source.key_name(anchor.scalar)

    def _apply_merge_key(
        self, table: dict[str, Any], key: Key, start: int, depth: int, written: dict[str, int]
    ) -> None:
        """Read the value after `<<`, a mapping or a list of mappings, and add their keys to `table`.

        If several mappings in the list have a key, the first one gives its value.
        """
        in_order = self._source.merges_in_order
        merged: set[str] = set()
        value = self._value(self._next(), (*key, "<<"), start, depth - 1)
        if in_order and type(value) is list and (*key, "<<") in self._source.aliases:
            raise self.fault("after <<, an alias must be of a mapping", start)
        bases = {(index,): item for index, item in enumerate(value)} if type(value) is list else {(): value}
        for index, base in bases.items():
            if type(base) is not dict:
                raise self.fault("<< takes a mapping, or a list of mappings", start)
            written_at: Key = (*key, "<<", *index)
            written_at = self._source.aliases.get(written_at, (written_at, 0))[0]
            if self._source.merged_keys_repeat:
                self._source.repeats += [
                    ((*key, name), written[name], start) for name in base if name in written
                ]
                written.update(dict.fromkeys(base, start))
            brought = {
                name: item
                for name, item in base.items()
                if name not in merged and (in_order or name not in written)
            }
            for name in brought:
                span = self._source.layout.get((*written_at, name))
                self._source.aliases[(*key, name)] = (*written_at, name), span.start if span else start
            table.update(brought)
            merged.update(brought)

    def fault(self, cause: str, offset: int, help: str = "correct the YAML at this position") -> ConfigError:
        origin = self._source.origin_at(offset)
        return ConfigError(f"invalid YAML: {cause}", origin, code=SYNTAX_ERROR, help=help)


def tag_of(event: Any) -> str:
    """The tag of a scalar's event: the one that is written, or else the one that PyYAML infers."""
    is_specific = event.tag and event.tag != "!"
    return str(event.tag if is_specific else _resolve_tag(yaml.ScalarNode, event.value, event.implicit))


def plain_tag(text: str) -> str:
    """The tag that PyYAML infers for a text that is written without quotes."""
    return str(_resolve_tag(yaml.ScalarNode, text, (True, False)))
