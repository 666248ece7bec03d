"""What a credential looks like, in data and in text. All of it runs in linear time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from . import limits
from .keys import Key

HIDDEN = "<hidden>"
Range = tuple[int, int]

_SECRET_WORDS = (
    r"passw(?:or)?d|passphrase|secret|token(?!iz)|authorization|credential"
    r"|(?:api|access|account|client|private|etcd)[_-]?key"
)
_SECRET_NAME = rf"{_SECRET_WORDS}|^-*auth$|(?:^|[_-])(?:pass|pwd|creds|_auth)$"
_SECRET_NAME += r"|(?:^|[._-])(?:psk|wep-key\d|preshared-key|mka-cak)[+-]?$|(?:^|\.)pin$"  # NetworkManager's
# `token_file` says where a credential is kept, and `--show-secrets` is a switch.
_ABOUT_A_SECRET = r"(?:file|path|dir|directory|stdin|ttl|timeout|expiry|name|namespace|type)$|^--(?:no|show)-"
_HEADER_TABLES = {"header", "headers", "staticpodurlheader"}
_LOGIN_TABLES = {"auth", "auths", "credentials", "secrets"}

# A name is matched as a whole word and judged afterwards, so a long word is not searched from each letter.
_NAME = r"(?<![\w-])([\w-]+)"
_STRING = r""""(?:[^"\\\n]|\\.)+"|'[^'\n]+\'"""
_BARE_USER = r"(?<![\w.%+~$@/-])(?!mailto:)[\w.%+~$@-]+:[^:]"
_BEARER = r"\bBearer +(?=[\w.~+/=-]{0,40}[\d_])([\w.~+/=-]{8,})"
_NEXT_ARGUMENT = rf"""(?<=["'])(-[\w-]+)["']\s*,[^"'\]]{{0,200}}(?!.--)(?=({_STRING}))"""


def _is_secret_name(name: str) -> bool:
    name = name.lower()
    return bool(re.search(_SECRET_NAME, name)) and not re.search(_ABOUT_A_SECRET, name)


def is_secret(key: Key) -> bool:
    """Whether the value at this key is a credential, under any spelling of its tables."""
    names = [part.lower() for part in key if isinstance(part, str)]
    if not names:
        return False
    name, tables = names[-1], set(names[:-1])
    # A misspelt key beside `username` is still somebody's password.
    in_login = name != "username" and bool(tables & _LOGIN_TABLES)
    return in_login or bool(tables & _HEADER_TABLES) or _is_secret_name(name)


def may_hold_secrets(text: str) -> bool:
    """A quick test that spares most files a closer look. An escape could spell anything."""
    text = text.lower()
    hints = ("@", "\\", "pass", "pwd", "secret", "token", "auth", "cred", "key", "header", "bearer")
    return any(hint in text for hint in (*hints, "psk", "pin", "mka-cak"))


def redact(key: Key, value: Any, is_announced: bool = False) -> Any:
    """Copy a plain value with its credentials hidden. Empty ones stay, since they tell nothing.

    A value is announced if its neighbour names it as a credential, as `--password` does.
    """
    if not isinstance(value, (dict, list)):
        if _is_hidden_whole(key, value, is_announced):
            return HIDDEN
        if (inner := _embedded(value)) is not None:
            hidden = redact(key, inner)
            return value if hidden == inner else json.dumps(hidden)
        return hide(value, _in_value(value)) if isinstance(value, str) else value
    if len(key) > limits.DEPTH:  # such data is refused, but the error is redacted too
        return HIDDEN
    items = [(part, redact((*key, part), item, announced)) for part, item, announced in _children(value)]
    if isinstance(value, list):
        return [item for _, item in items]
    return {redact_urls(str(name)): item for name, item in items}


def credentials(value: Any, key: Key = (), is_announced: bool = False) -> Iterator[tuple[Key, str, str]]:
    """Each credential in plain data: its key, itself, and what may be shown of the value that holds it."""
    if isinstance(value, (dict, list)):
        if len(key) > limits.DEPTH:
            return
        for part, item, announced in _children(value):
            yield from credentials(item, (*key, part), announced)
    elif _is_hidden_whole(key, value, is_announced):
        yield key, str(value), HIDDEN
    elif (inner := _embedded(value)) is not None:
        shown = redact(key, value)
        yield from ((key, secret, shown) for _, secret, _ in credentials(inner, key))
    elif isinstance(value, str) and (ranges := _in_value(value)):
        shown = hide(value, ranges)
        yield from ((key, value[start:end], shown) for start, end in ranges)


def _embedded(value: Any) -> Any:
    """The JSON object that a string holds, as a network's config or a Docker login does."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False, parse_constant=str)
    return None


def _is_hidden_whole(key: Key, value: Any, is_announced: bool) -> bool:
    return bool(value) and not isinstance(value, bool) and (is_announced or is_secret(key))


def _children(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str | int, Any, bool]]:
    """Each item, and whether its neighbour names it as a credential: a flag, or a variable's `name`."""
    if isinstance(value, dict):
        label = value.get("name")
        is_named = isinstance(label, str) and _is_secret_name(label)
        yield from ((name, item, is_named and name == "value") for name, item in value.items())
        return
    after_flag = False
    for index, item in enumerate(value):
        word = item if isinstance(item, str) else ""
        yield index, item, after_flag and not word.startswith("--")
        after_flag = bool(re.fullmatch(r"-[\w-]+", word)) and _is_secret_name(word)


def _in_value(text: str) -> list[Range]:
    """The credentials inside one string. Nobody can say where `password=a b` ends, so the rest goes too."""
    if not may_hold_secrets(text):
        return []
    ranges = [*logins(text, r"\S+"), *_bearer_tokens(text)]
    separator = r"""(?:["']?[ \t]*=[ \t]*|["']?:[ \t]+|["']:|([\s\\]+))(?=\S)"""
    argument = re.compile(rf"(?:{_STRING})(?!\S)|[\"'][\s\S]*|\S+")
    done = 0
    for found in re.finditer(_NAME + separator, text):
        is_flag = found[1].startswith("-") and not text.startswith("--", found.end())
        if found.start() >= done and (is_flag or not found[2]) and _assigns_secret(found):
            word = argument.match(text, found.end()) if found[2] else None
            done = word.end() if word else len(text)
            ranges.append((found.end(), done))
    return ranges


def _assigns_secret(found: re.Match[str]) -> bool:
    """Whether a match of a name and its separator is followed by a credential."""
    text, name = found.string, found[1]
    is_folder = name == "PWD" and text.startswith("/", found.end())
    is_file_name = text.endswith("/", 0, found.start()) and text.startswith(":", found.end(1))
    return _is_secret_name(name) and not (is_folder or is_file_name)


def _bearer_tokens(text: str) -> list[Range]:
    return [found.span(1) for found in re.finditer(_BEARER, text)] if "Bearer" in text else []


def logins(text: str, word: str = r'(?:[^\s"\\]|\\.)+') -> Iterator[Range]:
    """The `user:password` of each URL, with or without its scheme. People do not escape their passwords."""
    if "@" not in text:
        return
    for found in re.finditer(word, text):
        start = found.start()
        for index, piece in enumerate(found[0].split("://")):
            login = re.sub(r"@(sha\d+:)", r"_\1", piece).rpartition("@")[0]  # name:tag@sha256: is an image
            user = re.search("" if index else _BARE_USER, login)
            if user and _is_login(login[user.start() :], piece[len(login) + 1 :]):
                yield start + user.start(), start + len(login)
            start += len(piece) + len("://")


def _is_login(before: str, after: str) -> bool:
    """Whether what stands before an `@` is a login, and not a host with a path such as `/@scope`."""
    first, slash, _ = before.partition("/")
    if not slash or ":" not in first:
        return bool(before) and not slash
    host, _, port = first.rpartition(":")
    is_address = ("." in host or host == "localhost" or host.startswith("[")) and port.isdigit()
    return not is_address or bool(re.match(r"[A-Za-z][\w-]*\.[A-Za-z]", after))


def hide(text: str, ranges: Iterable[Range]) -> str:
    pieces, done = [], 0
    for start, end in sorted(ranges):
        if start >= done:
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def redact_urls(text: str) -> str:
    """Hide the `user:password` of each URL."""
    return hide(text, logins(text))


def _next_arguments(text: str) -> Iterator[Range]:
    for found in re.finditer(_NEXT_ARGUMENT, text):
        if _is_secret_name(found[1]):
            yield found.start(2) + 1, found.end(2) - 1


def redact_message(text: str) -> str:
    """Hide what can only be a credential. Prose such as "cannot get a token: timeout" stays."""
    if not may_hold_secrets(text):
        return text
    ranges = [*logins(text), *_bearer_tokens(text), *_next_arguments(text)]
    value = re.compile(rf"""({_STRING})|[^\s"'\\]+""")
    done = 0
    for found in re.finditer(rf"""{_NAME}(?:["']? ?= ?(?=["'])|["']: ?(?=["'])|=(?!true\b|false\b))""", text):
        if found.start() >= done and _assigns_secret(found) and (secret := value.match(text, found.end())):
            quote = int(bool(secret[1]))
            ranges.append((secret.start() + quote, secret.end() - quote))
            done = secret.end()
    return hide(text, ranges)


def redact_lines(text: str) -> list[str]:
    """Split raw text, and hide what looks like a credential: in a comment, or a line that does not parse."""
    if not may_hold_secrets(text):
        return re.split(r"\r?\n", text)
    text = hide(text, [*logins(text), *_bearer_tokens(text), *_next_arguments(text)])
    return [_redact_line(line) for line in re.split(r"\r?\n", text)]


def _redact_line(line: str) -> str:
    name = rf"(?:(?i:\bheaders?\.)[^=]{{1,99}}?(?==)|{_NAME})"
    separator = r"""(?:\\*["']?[ \t]*[=:][ \t]*|([ \t]+)(?![ \t=:]))"""
    # Values to leave alone: those that are empty, and those already hidden because of their key.
    empty = r"""(?:""|''|\[\]|true|false)[ \t]*(?:[,}\]#]|$)"""
    harmless = re.compile(rf"""\[?["']?{HIDDEN}|\{{|\[?[ \t]*$|{empty}""")
    one_string = re.compile(r'"(?:[^"\\]|\\.)+"(?=[ \t]*(?:[,}\]#]|$))')
    pieces, done = [], 0
    for found in re.finditer(name + separator, line):
        start = found.end()
        is_flag = found[0].startswith("-") and found[0][1:2] != " " and not line.startswith("--", start)
        if found.start() < done or (found[2] and not is_flag) or harmless.match(line, start):
            continue
        if not found[1] or _assigns_secret(found):
            string = one_string.match(line, start)
            pieces += [line[done:start], f'"{HIDDEN}"']
            done = string.end() if string else len(line)
    return "".join(pieces) + line[done:]
