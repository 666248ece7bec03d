"""Find the real names and keys that are nearest to a mistyped one, for "did you mean"."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from .keys import Key
from .on_demand import difflib

# The size for a cache of suggestions. Each version and each load asks for the same names in the same order,
# so a cache that cannot hold all of them never has the next one.
REMEMBERED_NAMES = 2**14


def nearest_name(name: str, names: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The closest of `names`, if any is as similar as `cutoff`. Letter case, `_` and `-` are ignored."""
    folded = {fold(candidate): candidate for candidate in names}
    matches = difflib.get_close_matches(fold(name), folded, 1, cutoff)
    return folded[matches[0]] if matches else None


@lru_cache(maxsize=2048)
def fold(name: str) -> str:
    """A name in the form in which names are compared: in lower case, without `_` and `-`, and cut short."""
    return name[:200].lower().replace("_", "").replace("-", "")


def nearest_keys(key: Key, keys: Iterable[Key]) -> list[Key]:
    """Up to three of `keys` that are closest to `key`, best first.

    Keys are compared as dotted text, since a shell strips the quotes that tell where their parts end.
    """
    wanted = _dotted(key)
    last = wanted.rpartition(".")[2]
    by_last: dict[str, list[Key]] = {}
    for candidate in dict.fromkeys(keys):
        by_last.setdefault(_dotted(candidate).rpartition(".")[2], []).append(candidate)
    close = [
        candidate for name in difflib.get_close_matches(last, by_last, 5, 0.65) for candidate in by_last[name]
    ]
    words = set(wanted.split("."))
    close.sort(key=lambda candidate: -len(words.intersection(_dotted(candidate).split("."))))
    scores = {
        candidate: difflib.SequenceMatcher(None, wanted, _dotted(candidate)).ratio()
        for candidate in close[:100]
    }
    best = sorted(scores, key=lambda candidate: -scores[candidate])[:3]
    return best[:1] if best and scores[best[0]] == 1 else best


def _dotted(key: Key) -> str:
    return ".".join(map(str, key))[-300:].lower()
