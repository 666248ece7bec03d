"""An explanation of one key, as data, as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .._formats.render import format_value, jsonable
from .._model.assignments import EFFECTIVE, Assignment, traced_of
from .._model.credentials import HIDDEN, redact, redact_urls
from .._model.display import counted, short_repr
from .._model.errors import printable
from .._model.keys import Key, format_key
from .._model.secret_keys import NO_SECRET_KEYS, SecretKeys
from .._model.sources import BUILT_IN


class Explanation:
    """Every assignment to one key, and what became of each. Iterating gives `history`.

    `value` is None if the config has none; `default` is then the built-in default that applies, if
    any. For a table, `keys` explains each setting below it.

    >>> [(entry.file, entry.outcome) for entry in load("config.toml").explain("debug.level")]
    [('config.toml', 'overridden'), ('conf.d/50-debug.toml', 'effective')]
    """

    def __init__(
        self,
        key: Key,
        value: Any,
        history: Sequence[Assignment],
        keys: Sequence[Explanation] = (),
        default: Any = None,
        declared: SecretKeys = NO_SECRET_KEYS,
    ) -> None:
        self._path = key
        self._declared = declared
        self.key = format_key(key)
        self.value = value
        self.history = list(history)
        self.keys = list(keys)
        self.default = default

    def __iter__(self) -> Iterator[Assignment]:
        return iter(self.history)

    def __len__(self) -> int:
        return len(self.history)

    def __getitem__(self, index: int) -> Assignment:
        return self.history[index]

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        if self.keys:
            return short_repr(self, f"of {self.key}: {counted(len(self.keys), 'key')}")
        chain = [f"{entry.origin.short} {entry.outcome}" for entry in self.history]
        return short_repr(
            self, f"of {self.key}: {', '.join(chain if len(chain) <= 5 else ['...', *chain[-4:]])}"
        )

    def to_dict(self, *, show_secrets: bool = False) -> dict[str, Any]:
        """The JSON form."""
        result = {
            "key": _shown((), self.key, show_secrets),
            "value": jsonable(self._shown_value(show_secrets)),
            "history": [_entry(assignment, show_secrets) for assignment in self.history],
        }
        if self.default is not None:
            result["default"] = jsonable(self.default)
        if self.keys:
            result["keys"] = [below.to_dict(show_secrets=show_secrets) for below in self.keys]
        return result

    def to_text(self, *, show_secrets: bool = False) -> str:
        """The form that `confmerge explain` prints."""
        blocks = [below.to_text(show_secrets=show_secrets) for below in self.keys]
        if self.history or not self.keys or not isinstance(self.value, (dict, type(None))):
            lines = [self._headline(show_secrets)]
            for assignment in self.history:
                lines += _lines(assignment, show_secrets)
            blocks.insert(
                0, "\n".join(printable(line if show_secrets else redact_urls(line)) for line in lines)
            )
        return "\n\n".join(blocks)

    def _shown_value(self, show_secrets: bool) -> Any:
        parts = [part for entry in self.history for part in _with_items(entry)]
        if any(part.value == self.value and _written(part, show_secrets) == HIDDEN for part in parts):
            return HIDDEN
        shown = self.value if show_secrets else redact(self._path, self.value, False, self._declared.covers)
        # What makes a setting a credential may stand outside this table, as `kind: Secret` does.
        for below in self.keys if isinstance(shown, dict) and not show_secrets else ():
            name = below._path[-1]
            if below._path[:-1] == self._path and name in shown and below._shown_value(False) == HIDDEN:
                shown[name] = HIDDEN
        return shown

    def _headline(self, show_secrets: bool) -> str:
        if self.keys and isinstance(self.value, dict):
            return f"{self.key} is a table"
        if self.value is not None or any(entry.outcome == EFFECTIVE for entry in self.history):
            line = f"{self.key} = {format_value(self._shown_value(show_secrets))}"
            is_unread = self.history and all(entry.outcome != EFFECTIVE for entry in self.history)
            return f"{line}, which a dump shows but nothing reads" if is_unread and not self.keys else line
        if self.default is not None:
            return f"{self.key} is left at its built-in default, {format_value(self.default)}"
        return f"{self.key} has no value"


def _shown(key: Key, value: Any, show_secrets: bool) -> Any:
    return value if show_secrets else redact(key, value)


def _written(assignment: Assignment, show_secrets: bool) -> Any:
    """An assignment's value as its file has it, with credentials hidden unless `show_secrets` is true."""
    if show_secrets:
        return assignment.value
    return traced_of(assignment).source.redact(assignment.written_key, assignment.value)


def _with_items(assignment: Assignment) -> Iterator[Assignment]:
    yield assignment
    for item in assignment.items:
        yield from _with_items(item)


def _entry(assignment: Assignment, show_secrets: bool) -> dict[str, Any]:
    """The JSON form of one assignment."""
    entry = {
        **assignment.origin._asdict(),
        "value": jsonable(_written(assignment, show_secrets)),
        "outcome": assignment.outcome,
        "reason": _shown((), assignment.reason, show_secrets),
        "by": by._asdict() if (by := assignment.by) else None,
        "written_key": _shown((), format_key(assignment.written_key), show_secrets),
    }
    if assignment.items:
        entry["items"] = [_entry(item, show_secrets) for item in assignment.items]
    return entry


def _verdict(assignment: Assignment) -> str:
    by = f" ({assignment.by.short})" if assignment.by else ""
    return f"{assignment.outcome}: {assignment.reason}{by}" if assignment.reason else assignment.outcome


def _lines(assignment: Assignment, show_secrets: bool) -> Iterator[str]:
    """The text form of one assignment."""

    def written(part: Assignment) -> str:
        return format_value(_written(part, show_secrets))

    if assignment.file == BUILT_IN.name:
        yield f"  built-in default  {EFFECTIVE if assignment.outcome == EFFECTIVE else _verdict(assignment)}"
        return
    source = traced_of(assignment).source
    yield f"  {assignment.origin}  {_verdict(assignment)}"
    span = source.spans.get(assignment.written_key)
    if span and span.value > span.start and "\n" not in source.text[span.start : span.end]:
        lines = source.lines_as_written() if show_secrets else source.lines()
        yield f"      {excerpt(lines[(assignment.line or 1) - 1]).strip()}"
    else:
        yield f"      {format_key(assignment.written_key[-1:])} = {written(assignment)}"
    if source.written_as or assignment.written_key != assignment.key:
        yield f"      written as {source.written_as or format_key(assignment.written_key)}"
    for item in assignment.items:
        if item.outcome != assignment.outcome:
            place = format_key(item.written_key[len(assignment.written_key) :])
            yield f"      {place} = {written(item)}  {_verdict(item)}"


def excerpt(line: str) -> str:
    """A source line, shortened for printing: a minified file is one line of any length."""
    line = line.replace("\t", " ")
    return line if len(line) <= 240 else line[:240] + " ..."
