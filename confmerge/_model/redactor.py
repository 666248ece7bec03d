"""Hide the credentials of the files that were read, wherever a text repeats them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .credentials import HIDDEN, hide, redact, redact_message
from .errors import printable
from .keys import Key, quote
from .on_demand import json
from .secret_names import is_secret
from .sources import Source

_SHORTEST = 6  # a shorter credential could match by chance, such as a line number or a version
_HEAD = 64  # a longer credential is matched by its start only, which bounds the work at each position
_FIXED_FIELDS = ("code", "severity", "outcome", "group")  # JSON fields of our own that programs branch on


class Redactor:
    """Hides the credentials of `sources` in any text. The list of sources may still grow.

    A message may quote a value without its key, so patterns alone would miss it. There are two exceptions. A
    credential that is a plain word is hidden only where it stands in quotes. A credential that its file also
    has as an ordinary key or value is hidden only at its own key. If the password is "containerd", hiding
    that word in every sentence and path would garble the output, and give the password away.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._sources_learnt = 0
        self._secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._lengths: dict[str, list[int]] = {}  # by the first characters of a spelling

    def text(self, text: str) -> str:
        """The text with its credentials hidden."""
        self._learn_new_sources()
        text = redact_message(text)
        return hide(text, self._occurrences(text)) if self._secrets else text

    def data(self, value: Any, key: Key = ()) -> Any:
        """A copy of JSON data with its credentials hidden, and its shape kept."""
        self._learn_new_sources()
        if isinstance(value, dict):
            return {self.text(name): self.data(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self.data(item, key) for item in value]
        if is_secret(key, value):
            return redact(key, value)
        if not isinstance(value, str):
            return value
        is_fixed_field = bool(key) and key[-1] in _FIXED_FIELDS
        return HIDDEN if value in self._secrets and not is_fixed_field else self.text(value)

    def _occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """The range of each known credential in a text."""
        rest_of_word = re.compile(r"""[^\s"']*""")
        done = 0
        for found in re.finditer(r"[^\W_]+|\S", text):
            start = found.start()
            if start < done:
                continue
            for length in self._lengths.get(text[start : start + 3], ()):
                spelling = text[start : start + length]
                if spelling not in self._spellings or len(spelling) < length:
                    continue
                if length == _HEAD and (rest := rest_of_word.match(text, start + length)):
                    done = rest.end()
                    yield start, done
                else:
                    done = start + length
                    if spelling[0] == spelling[-1] and spelling[0] in "\"'":
                        yield start + 1, done - 1
                    else:
                        yield start, done
                break

    def _learn_new_sources(self) -> None:
        if self._sources_learnt == len(self._sources):
            return
        sources = [source for source in self._sources[self._sources_learnt :] if source.credentials]
        self._sources_learnt = len(self._sources)
        for source in sources:
            shown = {source.name, *_strings(source.redact((), source.data))}
            shown |= {word for text in shown for word in re.split(r"[/\s]+", text)}
            for secret in {
                part for _, whole, _ in source.credentials for part in _quotable_parts(whole)
            } - shown:
                self._learn(secret)

    def _learn(self, secret: str) -> None:
        """Remember a credential, in each spelling that escaping may give it in a message."""
        self._secrets.add(secret)
        escaped = {
            secret,
            printable(secret),
            quote(secret)[1:-1],
            json.dumps(secret)[1:-1],
            repr(secret)[1:-1],
        }
        for text in escaped:
            spellings = [text[:_HEAD]] if _is_distinctive(secret) else [f'"{text}"', f"'{text}'"]
            for spelling in spellings:
                self._spellings.add(spelling)
                lengths = self._lengths.get(spelling[:3], [])
                self._lengths[spelling[:3]] = sorted({*lengths, len(spelling)}, reverse=True)


def _is_distinctive(secret: str) -> bool:
    """Whether a credential is unlike an ordinary word, so that it can be hidden wherever it appears."""
    return len(secret) >= _SHORTEST and not re.fullmatch(r"[A-Za-z][a-z]{0,15}", secret)


def _quotable_parts(secret: str) -> Iterator[str]:
    """A credential, and each part that a message may quote: a line, a token after `Basic`, or a password."""
    if secret := secret.strip().strip("\"'"):
        yield secret
        words = [*map(str.strip, secret.splitlines()), *secret.split()[:2], secret.partition(":")[2].strip()]
        yield from (word for word in words if _is_distinctive(word) and not word.startswith(("-", "/")))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value
