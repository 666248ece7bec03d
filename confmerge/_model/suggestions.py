"""The real keys nearest to a mistyped one."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from .keys import Key


def nearest_name(name: str, names: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The closest name, ignoring letter case and the choice of `_`, `-` or neither."""
    folded = {fold(candidate): candidate for candidate in names}
    matches = get_close_matches(fold(name), folded, 1, cutoff)
    return folded[matches[0]] if matches else None


@lru_cache(maxsize=2048)
def fold(name: str) -> str:
    return name[:200].lower().replace("_", "").replace("-", "")


def nearest_keys(key: Key, keys: Iterable[Key]) -> list[Key]:
    """Up to three keys, best first. Parts are compared joined, since a shell strips their quotes."""
    wanted = _dotted(key)
    last = wanted.rpartition(".")[2]
    by_last: dict[str, list[Key]] = {}
    for candidate in dict.fromkeys(keys):
        by_last.setdefault(_dotted(candidate).rpartition(".")[2], []).append(candidate)
    close = [candidate for name in get_close_matches(last, by_last, 5, 0.65) for candidate in by_last[name]]
    words = set(wanted.split("."))
    close.sort(key=lambda candidate: -len(words.intersection(_dotted(candidate).split("."))))
    scores = {
        candidate: SequenceMatcher(None, wanted, _dotted(candidate)).ratio() for candidate in close[:100]
    }
    best = sorted(scores, key=lambda candidate: -scores[candidate])[:3]
    return best[:1] if best and scores[best[0]] == 1 else best


def _dotted(key: Key) -> str:
    return ".".join(map(str, key))[-300:].lower()
