"""Recognise a credential's name with one slip in it, so that `pasword` is hidden as `password` is.

A slip is one letter that is missing, added or changed, or two neighbouring letters that are swapped.
"""

from __future__ import annotations

import re
from functools import lru_cache

# Shorter names, such as `auth`, `pass` and `pin`, are one slip away from too many ordinary words.
_WHOLE_WORDS = ("token", "secret", "passwd", "passcode")
# These are long enough to be recognised at the end of a longer word too, as in `dbpasword`.
_WORD_ENDINGS = ("password", "passphrase", "credential", "authorization", "identitytoken")
# These are also written as two words, as in `api_key` and `passWord`.
_COMPOUNDS = ("password", "passphrase", "apikey", "accesskey", "privatekey", "secretkey")
_ORDINARY_WORDS = {"passed", "taken", "woken"}

_NAME = r"[A-Za-z_-]{4,200}"  # bounded, since each match is kept in a cache
_WORD = r"[A-Z]*[a-z]+|[A-Z]+"


def has_misspelt_secret(text: str) -> bool:
    """Whether `with_secrets_respelt` would change the text."""
    return any(_respelt(name[0]) != name[0] for name in re.finditer(_NAME, text))


def with_secrets_respelt(text: str) -> str:
    """The text with each misspelt name of a credential put right: `db_pasword` gives `db_password`."""
    return re.sub(_NAME, lambda name: _respelt(name[0]), text)


@lru_cache(maxsize=4096)
def _respelt(name: str) -> str:
    """Correct the first misspelt word of a name, or else its first misspelt pair of words."""
    words = list(re.finditer(_WORD, name))
    for word in words:
        if meant := _meant_by_word(word[0].lower()):
            return f"{name[: word.start()]}{meant.capitalize()}{name[word.end() :]}"
    for first, second in zip(words, words[1:]):
        joined = (first[0] + second[0]).lower()
        meant = _meant(joined, _COMPOUNDS)
        is_spelt_right = meant == joined and second[0].lower() in ("key", "keys")
        if meant and not is_spelt_right:
            return f"{name[: first.start()]}{meant.capitalize()}{name[second.end() :]}"
    return name


def _meant_by_word(word: str) -> str | None:
    """The right spelling of a word in lower case, if the word is a misspelt name of a credential."""
    if word in _ORDINARY_WORDS:
        return None
    if meant := _meant(word, (*_WHOLE_WORDS, *_WORD_ENDINGS, *_COMPOUNDS)):
        return None if meant == word else meant
    for secret in _WORD_ENDINGS:
        for length in (len(secret) - 1, len(secret), len(secret) + 1):
            if secret not in word and is_within_one_slip(word[-length:], secret):
                return word[:-length] + secret
    return None


def _meant(word: str, secrets: tuple[str, ...]) -> str | None:
    """The name among `secrets`, or its plural, that `word` equals or is one slip away from."""
    for secret in secrets:
        if word.endswith("s") and is_within_one_slip(word[:-1], secret):
            return secret + "s"
        if is_within_one_slip(word, secret):
            return secret
    return None


def is_within_one_slip(word: str, name: str) -> bool:
    if abs(len(word) - len(name)) > 1:
        return False
    if len(name) > 2 and word[0] != name[0] and word[-1] != name[-1]:
        return False  # one slip cannot reach both ends
    shared = 0
    while shared < min(len(word), len(name)) and word[shared] == name[shared]:
        shared += 1
    written, meant = word[shared:], name[shared:]
    is_missing, is_added, is_changed = written == meant[1:], written[1:] == meant, written[1:] == meant[1:]
    is_swapped = written[:2] == meant[:2][::-1] and written[2:] == meant[2:]
    return is_missing or is_added or is_changed or is_swapped
