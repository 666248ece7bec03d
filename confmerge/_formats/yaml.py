"""Read YAML from the events of PyYAML's safe parser. Only a YAML file makes this module load.

The composer is not used: it recurses without a limit, and gives no say over aliases.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from .._base import limits
from .._base.errors import ConfigError, Origin
from .._base.keys import Key
from .._base.sources import Span
from .._base.tree import Traced, trace
from .budget import Budget, check_value, too_deep, too_large
from .documents import Document, culprit, decode_text
from .render import format_value

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# If PyYAML is imported twice, as under pytester, its C parser keeps making events of the old classes.
if type(_LOADER("").get_event()) is not yaml.StreamStartEvent:
    _LOADER = yaml.SafeLoader
STANDARD = "tag:yaml.org,2002:"
_MERGE = f"{STANDARD}merge"
_TYPED = {STANDARD + name for name in ("null", "bool", "int", "float", "timestamp")}
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# Errors with this help never repeat the word, which may be a password that starts with * or !.
_QUOTE_IT = "put it in quotes if it is text"
_resolve: Any = yaml.resolver.Resolver().resolve
_constructor: Any = yaml.constructor.SafeConstructor()


class YamlSource(Document):
    """YAML with the types of `yaml.safe_load`. A key stays text as written, even `80:` and `on:`."""

    suffixes = (".yaml", ".yml")
    reads_first_only = False  # whether a second document is passed over, where otherwise it is a fault
    merged_keys_repeat = False  # whether a key that `<<` brings counts as set

    def __init__(self, name: str, text: str = "") -> None:
        super().__init__(name, text)
        self.aliases: dict[Key, tuple[Key, int]] = {}  # key -> its anchor's key, and its own offset
        self.first_ends_at: int | None = None  # if only the first document was read
        self._lacks_positions = False

    @staticmethod
    def decode(name: str, content: bytes) -> str:
        """To YAML, a carriage return by itself ends a line, so positions must count it as one."""
        return re.sub("\r(?!\n)", "\n", decode_text(name, content))

    def parse(self, budget: Budget) -> None:
        """Positions take longer than the data, so in a plain file they are found when asked for."""
        plain = None if self.has_many else _plain_mapping(self, budget.values_left)
        if plain:
            self.data, count = plain
            budget.spend(count, Origin(self.name))
            self._lacks_positions = True
        else:
            self._parse_with_positions(budget)

    def _parse_with_positions(self, budget: Budget) -> None:
        parser = _Parser(self, budget)
        try:
            self.data = parser.documents()
        except yaml.MarkedYAMLError as error:
            offset = parser.offset(error.problem_mark)
            if "maximum nesting depth" in str(error.problem):  # libyaml looks ahead, and so meets it first
                raise too_deep(self.origin_at(offset)) from None
            if self.text.startswith("\t", offset):
                raise parser.fault("a tab", offset, "indent with spaces") from None
            # After a colon, a no-break space makes the key run on, and the parser stumbles only later.
            suspect = re.compile(r"(?<=:)[^\x00-\x7f]").search(self.text, parser.reached, offset)
            if words := culprit(self.text[(at := suspect.start() if suspect else offset) :][:1]):
                raise parser.fault(words[0], at, words[1]) from None
            raise parser.fault(", ".join(filter(None, [error.context, error.problem])), offset) from None
        except yaml.reader.ReaderError as error:
            character = chr(error.character)
            offset = max(self.text.find(character), 0)
            if character == "\0":
                raise parser.fault("a NUL character", offset, "save the file as UTF-8") from None
            raise parser.fault(f"the character {character!a}", offset) from None
        except (ValueError, OverflowError):  # an escape that is no character, such as \UFFFFFFFF
            raise parser.fault("an escape after this position is out of range", parser.reached) from None

    @staticmethod
    def render(tree: Traced) -> str:
        return "".join(f"{line}\n" for line in _block(tree.plain()))

    def plain_tag(self, text: str) -> str:
        """The tag of a scalar that has neither quotes nor a tag."""
        return _plain_tag(text)

    def scalar(self, tag: str, text: str) -> Any:
        """The value of a scalar that is not a string."""
        return _constructor.yaml_constructors[tag](_constructor, yaml.ScalarNode(tag, text))

    @cached_property
    def spans(self) -> dict[Key, Span]:
        """What an alias repeats stands where its anchor does."""
        if self._lacks_positions:
            self._parse_with_positions(Budget())
        spans = dict(self.layout)
        if self.faults:
            return spans
        for key, (anchor, start) in self.aliases.items():
            if repeated := trace(self.data, self).find(*key):
                for below, _ in repeated.walk():
                    if span := spans.get(anchor + below):
                        spans[key + below] = span if below else span._replace(start=start)
        return spans


def _plain_mapping(source: YamlSource, most: int) -> tuple[dict[str, Any], int] | None:
    """The data and the count of its values, as `_Parser` has them. None for any text that needs its care:
    one with a fault, an anchor, a tag, a repeated key or a second document, or one near a limit."""
    next_event: Any = None
    count, (lowest, highest) = 0, limits.INTEGER_BOUNDS

    def value(event: Any, depth: int) -> Any:
        nonlocal count
        kind = type(event)
        count += 1 if kind is yaml.ScalarEvent else 2
        if event.anchor or event.tag or depth >= limits.DEPTH or count > most:
            raise ValueError
        if kind is yaml.ScalarEvent:
            text = event.value
            if not event.implicit[0] or (tag := source.plain_tag(text)) not in _TYPED:
                return text
            if len(text) > limits.INTEGER_DIGITS:
                raise ValueError
            typed = source.scalar(tag, text)
            if type(typed) is int and not lowest <= typed <= highest:
                raise ValueError
            return typed
        if kind is yaml.SequenceStartEvent:
            items = []
            while type(event := next_event()) is not yaml.SequenceEndEvent:
                items.append(value(event, depth + 1))
            return items
        table: dict[str, Any] = {}
        while type(event := next_event()) is yaml.ScalarEvent:
            if event.anchor or event.tag or event.value in table or event.value == "<<":
                raise ValueError
            count += 1
            table[event.value] = value(next_event(), depth + 1)
        if type(event) is not yaml.MappingEndEvent:
            raise ValueError
        return table

    with suppress(yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError):
        next_event = _LOADER(source.text).get_event
        next_event(), next_event()  # the starts of the stream and of the document
        data = value(next_event(), 0)
        next_event()
        if type(data) is dict and type(next_event()) is yaml.StreamEndEvent:
            return data, count
    return None


class _Anchor(NamedTuple):
    value: Any
    key: Key
    weight: int  # what each alias of it adds to the count of values
    height: int  # and to their depth


class _Parser:
    """One pass over a text's events, which counts as it goes. Aliases share their anchor's data."""

    def __init__(self, source: YamlSource, budget: Budget) -> None:
        self._source = source
        self._budget = budget
        self._next: Any = None
        self._anchors: dict[str, _Anchor] = {}
        self._is_ascii = source.text.isascii()
        self._count = 0
        self._bulk = 0  # long strings, which count only where an alias repeats them
        self._deepest = 0
        self.reached = 0  # the offset of the last value

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_BREAK.finditer(self._source.text))]

    def offset(self, mark: Any) -> int:
        if self._is_ascii:
            return int(mark.index)
        # A mark's index counts bytes in some builds of libyaml; its line and column never do.
        start = self._line_starts[min(int(mark.line), len(self._line_starts) - 1)]
        return min(start + int(mark.column), len(self._source.text))

    def documents(self) -> Any:
        """A list of all documents if the source takes many, or else the only one."""
        documents: list[Any] = []
        self._next = _LOADER(self._source.text).get_event
        events: Iterator[Any] = iter(self._next, None)
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                start = self.offset(event.start_mark)
                if documents and not self._source.has_many:
                    if type(event) is yaml.ScalarEvent and self.offset(event.end_mark) == start:
                        continue  # nothing follows a last ---
                    raise self.fault("a second document", start, "put it in a file of its own")
                self._anchors.clear()
                key = (len(documents),) if self._source.has_many else ()
                documents.append(self._value(event, key, start, 0))
                if self._source.reads_first_only and not self._source.has_many:
                    self._source.first_ends_at = self.offset(self._next().start_mark)
                    break
        self._spend()
        return documents if self._source.has_many else next(iter(documents), None)

    def _spend(self) -> None:
        self._budget.spend(self._count, self._source.origin_at(self.reached))

    def _value(self, event: Any, key: Key, start: int, depth: int) -> Any:
        self.reached = begin = self.offset(event.start_mark)
        weight_before, deepest_before = self._count + self._bulk, self._deepest
        self._count += 1
        self._deepest = depth
        self._source.aliases.pop(key, None)  # one that an earlier value of this key held
        kind = type(event)
        if kind is yaml.AliasEvent:
            value = self._alias(event.anchor, key, start)
        else:
            if event.tag not in (None, "!") and not re.fullmatch(rf"{STANDARD}[a-z]+", event.tag):
                raise self.fault("this tag (!) has no meaning here", begin, _QUOTE_IT)
            if kind is yaml.ScalarEvent:
                value, last = self._scalar(event), event
            else:
                self._deepest += 1
                check_value(self._source, None, self._deepest, begin)
                self._count += 1
                members = self._mapping if kind is yaml.MappingStartEvent else self._sequence
                value, last = members(key, depth + 1)
            self._source.layout[key] = Span(start, begin, self.offset(last.end_mark))
            if event.anchor:
                weight = self._count + self._bulk - weight_before
                self._anchors[event.anchor] = _Anchor(value, key, weight, self._deepest - depth)
        check_value(self._source, value, self._deepest, begin)
        if self._count > self._budget.values_left:
            self._spend()
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, name: str, key: Key, start: int) -> Any:
        if name not in self._anchors:
            raise self.fault("this alias (*) names no finished anchor", self.reached, _QUOTE_IT)
        anchor = self._anchors[name]
        self._count += anchor.weight - 1
        self._deepest += anchor.height
        self._source.aliases[key] = anchor.key, start
        return anchor.value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        self._bulk += len(text) // limits.ALIASED_CHARACTERS
        tag = event.tag or (self._source.plain_tag(text) if event.implicit[0] else "")
        if tag not in _TYPED:
            return text
        if tag == f"{STANDARD}int" and len(text) > limits.INTEGER_DIGITS:
            raise too_large(self._source.origin_at(self.reached))
        try:
            return self._source.scalar(tag, text)
        except (ValueError, LookupError, AttributeError, OverflowError):  # PyYAML trusts a tag blindly
            cause = f"this is not a valid {tag.removeprefix(STANDARD)}"
            raise self.fault(cause, self.reached, _QUOTE_IT) from None

    def _sequence(self, key: Key, depth: int) -> tuple[Any, Any]:
        items: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, (*key, len(items)), self.offset(event.start_mark), depth))
        return items, event

    def _mapping(self, key: Key, depth: int) -> tuple[Any, Any]:
        table: dict[str, Any] = {}
        written: dict[str, int] = {}  # the offset of each key that no `<<` brought
        while type(event := self._next()) is not yaml.MappingEndEvent:
            start = self.reached = self.offset(event.start_mark)
            name = self._name(event, key, start)
            if name == "<<" and type(event) is yaml.ScalarEvent and _tag(event) == _MERGE:
                self._merge_into(table, key, start, depth, written)
                continue
            here = (*key, name)
            if name in written:
                self._source.note_repeat(here, table[name], written[name], start)
            written[name] = start
            table[name] = self._value(self._next(), here, start, depth)
        return table, event

    def _name(self, event: Any, table: Key, start: int) -> str:
        self._count += 1
        if type(event) is yaml.ScalarEvent:
            if event.anchor:
                self._anchors[event.anchor] = _Anchor(event.value, (*table, event.value), 1, 0)
            return str(event.value)
        anchor = self._anchors.get(event.anchor or "") if type(event) is yaml.AliasEvent else None
        if anchor is None or isinstance(anchor.value, (dict, list)):
            raise self.fault("a key must be a scalar; is this a template that is not rendered?", start)
        return str(anchor.value)

    def _merge_into(
        self, table: dict[str, Any], key: Key, start: int, depth: int, written: dict[str, int]
    ) -> None:
        """`<<` adds the keys that the mapping lacks."""
        value = self._value(self._next(), (*key, "<<"), start, depth - 1)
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
            for name in base.keys() - table.keys():
                span = self._source.layout.get((*written_at, name))
                self._source.aliases[(*key, name)] = (*written_at, name), span.start if span else start
            table.update({name: item for name, item in base.items() if name not in table})

    def fault(self, cause: str, offset: int, help: str = "correct the YAML at this position") -> ConfigError:
        origin = self._source.origin_at(offset)
        return ConfigError(f"invalid YAML: {cause}", origin, code="syntax-error", help=help)


def _tag(event: Any) -> str:
    return str(event.tag or _resolve(yaml.ScalarNode, event.value, event.implicit))


def _plain_tag(text: str) -> str:
    return str(_resolve(yaml.ScalarNode, text, (True, False)))


def _block(value: Any) -> Iterator[str]:
    """Every string is in quotes, since YAML's readers disagree about words such as `n` and `1e3`."""
    members = value.items() if isinstance(value, dict) else [(None, item) for item in value]
    for name, item in members:
        is_bare = name and re.fullmatch(r"[A-Za-z][\w./-]+", name) and _plain_tag(name) not in _TYPED
        head = "-" if name is None else f"{name if is_bare else format_value(name)}:"
        if item and isinstance(item, (dict, list)):
            yield head
            yield from (f"  {line}" for line in _block(item))
        elif isinstance(item, float):
            yield f"{head} {yaml.representer.SafeRepresenter().represent_float(item).value}"
        else:
            yield f"{head} {format_value(item)}"
