"""Find and hide credentials, in plain data and in text. Every function takes time linear in its input."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Union

from . import limits
from .misspellings import has_misspelt_secret
from .on_demand import json
from .secret_names import ends_in_secret, is_secret, is_secret_name

HIDDEN = "<hidden>"
IN_KEY = ""  # `credentials` gives this as the text to show when the credential is in a key, not a value
Range = tuple[int, int]
Key = tuple[Union[str, int], ...]  # repeated from keys.py, which cannot be imported: it needs this module
KeyTest = Callable[[Key], bool]

# Any whole word matches and is judged afterwards. Searching from each letter would be slow on a long word.
_NAME = r"(?<![\w-])([\w-]+)"
_STRING = r""""(?:[^"\\\n]|\\.)+"|'[^'\n]+\'"""
_VALUE_END = r"""(?:\\?["'])?(?:[\]}]|,?(?:\s|$)|,\\?["'])"""
_SHORT_VALUE = rf"""(\\?["']|)([^\s"'\\,\]}}]{{1,256}})\1(?={_VALUE_END})"""
_BARE_USER = r"(?<![\w.%+~$@/-])(?!mailto:)[\w.%+~$@-]+:[^:]"
_LOGIN_WITH_SPACES = r"""://([\w.%-]{1,99}:(?!\d+\b)[^\s/@"']{1,99}(?: [^\s/@"']{1,99}){1,4})@"""
_BEARER = r"\bBearer +(?=[\w.~+/=-]{0,40}[\d_])([\w.~+/=-]{8,})"
_BASIC = r"Authorization\W{1,6}Basic +([\w+/=]{4,})"
_SIGNATURE = r"(?:[?&]|\\u0026)(?:sig|(?:X-\w{1,9}-)?Signature)=([\w%+/=~.-]+)"  # of a signed URL
# Each pattern by a text that is quicker to look for.
_ANNOUNCED_TOKENS = {"Bearer": _BEARER, "Basic": _BASIC, "sig=": _SIGNATURE, "Signature=": _SIGNATURE}
# A token with one of these prefixes is a credential under any name. `eyJ` starts a JWT.
_TOKEN_PREFIXES = (
    "eyJ",
    "sk-",
    "sk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
)
_PREFIXED_TOKEN = rf"(?<![\w./-])(?:{'|'.join(_TOKEN_PREFIXES)})[\w.-]{{20,}}"
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----\s*(\S.*?)(?=-----END|\Z)"
_NEXT_ARGUMENT = rf"""(?<=["'])(-[\w-]+)["']\s*,[^"'\]]{{0,200}}(?!.--)(?=({_STRING}))"""
# A text with a credential holds one of these hints, a token's prefix or a misspelt name. A backslash is a
# hint because an escape could spell any name.
_HINTS = ("@", "\\", "pass", "pw", "secret", "token", "auth", "cred", "key", "header", "bearer")
_SIGNATURE_HINTS = ("sig=", "signature=")
_NETWORKMANAGER_HINTS = ("psk", "pin", "mka-cak")


def may_hold_secrets(text: str) -> bool:
    """A quick test of a text. If it is false, the text holds no credential and needs no closer look."""
    if any(prefix in text for prefix in _TOKEN_PREFIXES):
        return True
    lower_case = text.lower()
    hints = _HINTS + _SIGNATURE_HINTS + _NETWORKMANAGER_HINTS
    return any(hint in lower_case for hint in hints) or has_misspelt_secret(text)


def _none_declared(key: Key) -> bool:
    return False


def redact(key: Key, value: Any, is_announced: bool = False, is_declared: KeyTest = _none_declared) -> Any:
    """Copy a plain value with its credentials hidden. An empty credential stays, since it reveals nothing.

    `is_announced` means that a neighbour marks the value as a credential, as `--password` marks the next
    argument. `is_declared` tells the keys that an application has declared secret.
    """
    is_announced = is_announced or is_declared(key)
    if not isinstance(value, (dict, list)):
        if _is_hidden_whole(key, value, is_announced):
            return HIDDEN
        if (inner := _embedded_json(value)) is not None:
            hidden = redact(key, inner)
            return value if hidden == inner else json.dumps(hidden)
        return hide(value, _ranges_in_value(value)) if isinstance(value, str) else value
    if len(key) > limits.DEPTH:  # data this deep is refused, but may still appear in the error
        return HIDDEN
    children = _children(value, is_announced)
    items = [(part, redact((*key, part), item, announced, is_declared)) for part, item, announced in children]
    if isinstance(value, list):
        return [item for _, item in items]
    return {redact_urls(str(name)): item for name, item in items}


def credentials(
    value: Any, key: Key = (), is_announced: bool = False, is_declared: KeyTest = _none_declared
) -> Iterator[tuple[Key, str, str]]:
    """Each credential in plain data: its key, its text, and what may be shown of the value that holds it."""
    is_announced = is_announced or is_declared(key)
    if isinstance(value, (dict, list)):
        if len(key) > limits.DEPTH:
            return
        for part, item, announced in _children(value, is_announced):
            if isinstance(part, str) and "@" in part:  # a URL as a key
                yield from (((*key, part), part[start:end], IN_KEY) for start, end in logins(part))
            yield from credentials(item, (*key, part), announced, is_declared)
    elif _is_hidden_whole(key, value, is_announced):
        yield key, str(value), HIDDEN
    elif (inner := _embedded_json(value)) is not None:
        shown = redact(key, value)
        yield from ((key, secret, shown) for _, secret, _ in credentials(inner, key))
    elif isinstance(value, str) and (ranges := _ranges_in_value(value)):
        shown = hide(value, ranges)
        yield from ((key, value[start:end], shown) for start, end in ranges)


def _embedded_json(value: Any) -> Any:
    """The JSON object that a string holds, if any, such as a network's config or a Docker login."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False, parse_constant=str)
    return None


def _is_hidden_whole(key: Key, value: Any, is_announced: bool) -> bool:
    return bool(value) and not isinstance(value, bool) and (is_announced or is_secret(key, value))


def announced_keys(table: dict[str, Any]) -> list[str]:
    """The keys of a table that hold credentials because of its `kind: Secret`, or of its `name`."""
    label = table.get("name")
    announced = ["data", "stringData"] if table.get("kind") == "Secret" else []
    if isinstance(label, str) and is_secret_name(label, table.get("value")):
        announced.append("value")
    return announced


def _children(value: dict[str, Any] | list[Any], is_announced: bool) -> Iterator[tuple[str | int, Any, bool]]:
    """Each member's key or index, its value, and whether a neighbour marks it as a credential.

    The neighbour is the flag before it in a list, or the `name` or `kind: Secret` beside it in a table.
    """
    if isinstance(value, dict):
        announced = announced_keys(value)
        yield from ((name, item, is_announced or name in announced) for name, item in value.items())
        return
    flag = ""
    for index, item in enumerate(value):
        word = item if isinstance(item, str) else ""
        is_argument = bool(flag) and not word.startswith("--") and is_secret_name(flag, item)
        yield index, item, is_announced or is_argument
        flag = word if re.fullmatch(r"-[\w-]+", word) else ""


def _ranges_in_value(text: str) -> list[Range]:
    """The ranges of the credentials inside one string.

    After `password=`, the range goes to the end of the string, since the password may contain spaces.
    """
    if not may_hold_secrets(text):
        return []
    ranges = [*logins(text, r"\S+"), *_tokens(text), *_private_keys(text)]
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
    """Whether a credential follows `found`, which is a match of a name and its separator."""
    text, name = found.string, found[1]
    is_folder = name == "PWD" and text.startswith("/", found.end())
    is_file_name = text.endswith("/", 0, found.start()) and text.startswith(":", found.end(1))
    return is_secret_name(name, value_at(text, found.end(), name)) and not (is_folder or is_file_name)


def value_at(text: str, offset: int, name: str) -> str | None:
    """The short string or word that starts at an offset of raw text, as the value of `name`.

    Returns None if it is not clear where the value ends.
    """
    found = re.compile(_SHORT_VALUE).match(text, offset)
    if not found:
        return None
    # In `password=no way` the value is not just `no`. It does end before a flag, a variable or a comment.
    goes_on = not found[1] and re.compile(r"[ \t]+(?![\s#}\]-]|\w+=|$)").match(text, found.end())
    return None if goes_on and ends_in_secret(name) else found[2]


def _private_keys(text: str) -> list[Range]:
    """The range between the BEGIN line and the END line of each PEM private key."""
    return [found.span(1) for found in re.finditer(_PRIVATE_KEY, text)] if "PRIVATE KEY" in text else []


def _tokens(text: str) -> Iterator[Range]:
    """The range of each token that follows `Bearer` or `Basic`, signs a URL, or has a well-known prefix.

    A prefixed token must look random, so that a name such as `sk-prod-eu-1` is not taken for one.
    """
    for hint, pattern in _ANNOUNCED_TOKENS.items():
        if hint in text:
            yield from (found.span(1) for found in re.finditer(pattern, text))
    if any(prefix in text for prefix in _TOKEN_PREFIXES):
        for found in re.finditer(_PREFIXED_TOKEN, text):
            is_random = re.search(r"[A-Za-z0-9]{16}", found[0])
            if is_random and (not found[0].startswith("eyJ") or ".eyJ" in found[0]):  # not just any base64
                yield found.span()


def logins(text: str, word: str = r'(?:[^\s"\\]|\\.)+') -> Iterator[Range]:
    """The range of the `user:password` in each URL, with or without a scheme.

    A password may hold any character, since people do not escape them. `word` is the pattern for a run of
    text that may be a URL.
    """
    if "@" not in text:
        return
    yield from (found.span(1) for found in re.finditer(_LOGIN_WITH_SPACES, text))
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
    if not slash:
        return bool(before)
    if ":" not in first:
        return False
    host, _, port = first.rpartition(":")
    is_address = ("." in host or host == "localhost" or host.startswith("[")) and port.isdigit()
    return not is_address or bool(re.match(r"[A-Za-z][\w-]*\.[A-Za-z]", after))


def hide(text: str, ranges: Iterable[Range]) -> str:
    """The text with each range replaced by `<hidden>`. Ranges may overlap."""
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
    """The range of each quoted argument that follows a credential's flag, as in `["--password", "x"]`."""
    if '"-' not in text and "'-" not in text:
        return
    for found in re.finditer(_NEXT_ARGUMENT, text):
        if is_secret_name(found[1], found[2][1:-1]):
            yield found.start(2) + 1, found.end(2) - 1


def redact_message(text: str) -> str:
    """Hide what can only be a credential in a message. Prose such as "cannot get a token: timeout" stays."""
    if not may_hold_secrets(text):
        return text
    ranges = [*logins(text), *_tokens(text), *_next_arguments(text), *_private_keys(text)]
    value = re.compile(rf"""({_STRING})|[^\s"'\\]+""")
    done = 0
    for found in re.finditer(rf"""{_NAME}(?:["']? ?= ?(?=["'])|["']: ?(?=["'])|=(?!true\b|false\b))""", text):
        if found.start() >= done and _assigns_secret(found) and (secret := value.match(text, found.end())):
            is_quoted = bool(secret[1])
            ranges.append((secret.start() + 1, secret.end() - 1) if is_quoted else secret.span())
            done = secret.end()
    return hide(text, ranges)


def redact_lines(text: str) -> list[str]:
    """Split raw text into lines, and hide whatever looks like a credential.

    This needs no parser, so it also covers comments and lines that do not parse.
    """
    if not may_hold_secrets(text):
        return re.split(r"\r?\n", text)
    ranges = [*logins(text), *_tokens(text), *_next_arguments(text)]
    for start, end in _private_keys(text):  # line by line, so that the lines keep their numbers
        ranges += [found.span() for found in re.compile(r"\S[^\r\n]*").finditer(text, start, end)]
    text = hide(text, ranges)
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
