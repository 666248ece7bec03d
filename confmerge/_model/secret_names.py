"""Decide from a setting's name and value whether it is a credential.

A setting whose name mentions a credential counts as one, unless its name or value shows that it is not.
Hiding too much is a nuisance, but hiding too little is a leak.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .misspellings import with_secrets_respelt
from .tuples import NamedTuple

_KINDS_OF_KEY = (
    "api|access|account|admin|app|auth|client|deploy|encrypt(?:ion)?|etcd|hmac|jwt|licen[cs]e|master"
    "|priv(?:ate)?|secret|session|shared|sign(?:ing)?|ssh|ssl|subscription|tls"
)
# Words for a credential. They count anywhere in a name, since people also write `dbpassword` and `tokenfile`.
_SECRET_WORD = (
    rf"(?:(?:{_KINDS_OF_KEY})[_-]?key(?!board|word|map|ring)|pass(?:word|wd|phrase|code)|secret(?!ar)"
    r"|token(?!i[sz])|authorization|credential)s?"
)
# Short words for a credential, which count only at the end of a name or as the whole name.
_SECRET_ENDING = (
    r"^auth$|(?:^|_)(?:pass|pwd|pw|creds|_auth)$"
    r"|(?:^|_)(?:psk|wep_key\d|preshared_key|mka_cak)$|^pin$"  # NetworkManager's
)
_HEADER_TABLES = {"header", "headers", "staticpodurlheader"}
_LOGIN_TABLES = {"auth", "auths", "credentials", "secrets"}

# A name with one of these endings only describes a credential: `token_file` says where a token is kept.
_DESCRIPTIVE_ENDING = r"(?:file|path|dir|directory|folder|stdin|ttl|timeout|expiry|name|namespace|type)s?$"
# A name that ends in one of these words is harmless only if its value is a plain word or the name of an
# algorithm, as in `token_algorithm = "HS256"`.
_CHOICES = (
    "alg|algo|algorithm|audience|backend|driver|encoding|engine|env|field|format|hasher|header|helper|issuer"
    "|kind|label|level|location|manager|method|mode|param|policy|prefix|prompt|provider|realm|ref|scheme"
    "|scope|source|storage|store|strategy|type|var|variable"
)
_CHOICE = r"(?:[A-Za-z][a-z]{0,15}(?:[ _.:-]?[A-Z][a-z]{1,15}|[ _.:-][a-z]{1,15}){0,4}|[A-Z_]{2,40})"
_ALGORITHM = r"(?i:[ehpr]s\d{3}|sha-?\d{1,3}|md5|argon2(?:id|i|d)?|pbkdf2(?:_sha\d+)?|base64|oauth2|utf-?8)"
_ADDRESSES = "endpoint|issuer|uri|url"
_MEASURES = (
    "age|attempts|bits|budget|burst|bytes|capacity|chars|cost|count|days|duration|expiration|expire|expires"
    "|expiry|history|hours|interval|iterations|leeway|len|length|lifetime|limit|max|maximum|min|minimum"
    "|minutes|ms|num|per|period|port|quota|rate|retries|rounds|seconds|secs|size|threshold|timeout|total"
    "|ttl|validity|version|window"
)
_NUMBER = r"[-+]?\d[\d_]{0,11}(?:\.\d+)?[kKM]?|(?:\d{1,9}(?:\.\d+)?(?:[num]?s|[mhdw])){1,4}"
_WORD_FOR_NUMBER = r"(?i:auto|default|inf|infinite|infinity|max|unlimited)"
_SWITCH = r"(?i:true|false|yes|no|on|off|null|none)"
# A key in base64 can start with a slash too, so a value counts as a path only if it starts in a usual
# folder, or ends in the suffix of a key file.
_USUAL_FOLDER = r"(?:file://)?(?:~|\.\.?|/(?:etc|run|var|usr|opt|home|root|srv|mnt|tmp|data|app|secrets))"
_PATH = rf"{_USUAL_FOLDER}/[\w./@-]+"
_KEY_FILE = r"[\w./~@-]+\.(?:pem|key|crt|der|p8|p12|pfx|jks|json|txt|gpg|asc)"
# A language model's special tokens, such as `eos_token = "</s>"`.
_MODEL_TOKEN = r"(?:^|_)(?:bos|eos|pad|unk|sep|cls|mask|stop|special)_tokens?(?:_ids?)?$"


class _NameTraits(NamedTuple):
    """What a setting's name says about its value."""

    words: tuple[str, ...]
    mentions_secret: bool  # as `db_password` and `password_prod` do, and `password_file` does not
    ends_in_secret: bool  # as `db_password` does
    is_plural: bool  # as `api_keys` is


@lru_cache(maxsize=4096)
def _read_name(written: str) -> _NameTraits:
    """What a name says about its value. A misspelt name of a credential is read as if spelt right."""
    as_written = _read_as_spelt(written)
    respelt = with_secrets_respelt(written)
    if respelt == written or as_written.mentions_secret:
        return as_written
    return _read_as_spelt(respelt)


def _read_as_spelt(written: str) -> _NameTraits:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", written.strip("+-;")).lower()
    # The second search is in the name without the breaks at capitals, so that it finds `PassWord`.
    found = list(re.finditer(_SECRET_WORD, name)) or list(re.finditer(_SECRET_WORD, written.lower()))
    has_secret_ending = bool(re.search(_SECRET_ENDING, name)) or written.lower().endswith(".pin")
    is_last = bool(found) and not found[-1].string[found[-1].end() :].strip("_0123456789")
    is_plural = is_last and found[-1][0].endswith("s")
    words = re.findall(r"[a-z0-9]+", re.sub(_SECRET_WORD, r"_\g<0>_", name))
    mentions_secret = (bool(found) or has_secret_ending) and not _only_describes(written, name)
    return _NameTraits(
        tuple(words), mentions_secret, has_secret_ending or (is_last and not is_plural), is_plural
    )


def _only_describes(written: str, name: str) -> bool:
    """Whether a name is about a credential without holding one. `name` is `written` in snake case."""
    is_switch = written.startswith(("--no-", "--show-"))
    return is_switch or bool(re.search(_DESCRIPTIVE_ENDING, name) or re.search(_MODEL_TOKEN, name))


def is_secret_name(name: str, value: Any = None) -> bool:
    """Whether a setting, variable or flag of this name holds a credential. An unknown value is None."""
    read = _read_name(name)
    return read.mentions_secret and not _is_harmless(read, value)


def ends_in_secret(name: str) -> bool:
    """Whether a name ends in a word for one credential, as `db_password` does and `max_tokens` does not."""
    return _read_name(name).ends_in_secret


def holds_secrets(table: str) -> bool:
    """Whether the members of a table of this name are credentials, whatever they are called."""
    read = _read_name(table)
    return table.lower() in _HEADER_TABLES | _LOGIN_TABLES or (read.mentions_secret and read.is_plural)


def is_secret(key: Sequence[str | int], value: Any = None) -> bool:
    """Whether the value at a key is a credential, judged by its name and by the tables around it."""
    names = [part for part in key if isinstance(part, str)]
    if not names:
        return False
    name, tables = names[-1], {table.lower() for table in names[:-1]}
    if tables & _HEADER_TABLES:
        return True
    if tables & _LOGIN_TABLES:
        return _is_secret_in_login(name, value, tables)
    if tables and (holds_secrets(names[-2]) or name.lower() in ("value", "data", "default")):
        name = f"{names[-2]}_{name}"  # `api_keys.alice` and `password.value`
        return is_secret_name(name, value) or is_secret_name(names[-1], value)
    return is_secret_name(name, value)


def _is_secret_in_login(name: str, value: Any, tables: set[str]) -> bool:
    """Whether a setting in a table such as `auth` is a credential.

    Any key but `username` may be a misspelt `password`, so it is one unless its name and value show
    otherwise.
    """
    if name.lower() == "username":
        return False
    read = _read_name(name)
    if value is None or not read.words:
        return True
    text = str(value)
    if re.fullmatch(_NUMBER, text):
        return read.ends_in_secret or not (_is_measure(read) or "tokens" in read.words)
    if re.fullmatch(_SWITCH, text) or re.fullmatch(_PATH, text):
        return name.lower() == "password"
    if re.search(_DESCRIPTIVE_ENDING, name.lower()) and re.search(_SECRET_WORD, name.lower()):
        return False
    # In `secrets`, an address can be the secret, as a webhook's is.
    is_address = _is_address(read, text) and not tables & {"credentials", "secrets"}
    return not (is_address or _is_choice(read, text))


def _is_harmless(name: _NameTraits, value: Any) -> bool:
    """Whether the value shows that a name which mentions a credential does not hold one."""
    if value is None:
        return False
    text = str(value)
    if re.fullmatch(_NUMBER, text):
        # Four or more digits may well be a password or a PIN. But a number of tokens is a count.
        is_count = bool({"token", "tokens"} & set(name.words)) or not re.fullmatch(r"\d{4,}", text)
        if name.ends_in_secret:
            return _is_measure(name) and is_count
        return _is_measure(name) or is_count
    if re.fullmatch(_WORD_FOR_NUMBER, text) and _is_measure(name) and not name.ends_in_secret:
        return True
    if re.fullmatch(_SWITCH, text) or re.fullmatch(_PATH, text):
        return True
    if re.fullmatch(_KEY_FILE, text):
        return not any(word.startswith(("pass", "pw", "psk")) for word in name.words) or text.count("/") > 1
    return _is_choice(name, text) or ("secret" not in name.words and _is_address(name, text))


def _is_measure(name: _NameTraits) -> bool:
    """Whether a name has a word for a count, size or duration, such as `max` or `ttl`."""
    return any(re.fullmatch(_MEASURES, word) for word in name.words)


def _is_choice(name: _NameTraits, text: str) -> bool:
    """Whether the setting chooses how credentials are handled, by a plain word or an algorithm's name."""
    if name.words[-1] == "header":  # the value may be a header's name, or the credential itself
        return bool(re.fullmatch(r"Authorization|[Xx](?:-[A-Za-z]+)+", text))
    is_choice = re.fullmatch(f"(?:{_CHOICES})s?", name.words[-1])
    return bool(is_choice and re.fullmatch(f"{_CHOICE}|{_ALGORITHM}", text))


def _is_address(name: _NameTraits, text: str) -> bool:
    """Whether the setting is a URL at which to ask for a credential. A login inside it is hidden anyway."""
    return bool(re.fullmatch(_ADDRESSES, name.words[-1]) and re.fullmatch(r"https?://[^\s?#]+", text))
