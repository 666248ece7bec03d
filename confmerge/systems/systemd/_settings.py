"""What each line of a unit file sets, following `config_parse_*` in systemd's src/core/load-fragment.c."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..._formats.documents import BAD_ENCODING
from ..._formats.unit_files import EnvironmentFile, Line, Statement, UnitFile, Word, is_utf_8
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin
from ..._model.keys import Key
from ..._model.record import Outcome
from ..._model.sources import Span
from ..._model.tree import Traced, trace
from ._search import name_parts
from ._versions import COMMENTS_END, NEW_SPECIFIERS, SHELL_PREFIX, SystemdVersion

BAD_UNIT = Code(
    "bad-unit",
    "error",
    "The unit is masked, has a fatal line, or ends up with no command or with two. `doctor` also gives it "
    "if containerd's or the kubelet's unit requires a service that the node lacks, or does not run as root.",
)


COMMANDS, ENVIRONMENT, FILES, UNSET = (
    ("Service", name) for name in ("ExecStart", "Environment", "EnvironmentFile", "UnsetEnvironment")
)
WORKING_DIRECTORY = ("Service", "WorkingDirectory")
FROM_FILES = ("Process", "EnvironmentFromFiles")
TYPES = ("simple", "exec", "forking", "oneshot", "dbus", "notify", "notify-reload", "idle")
_FOLLOWED = {name.lower(): name for _, name in (COMMANDS, ENVIRONMENT, FILES, UNSET)}
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNSAFE = re.compile(r"""[\0-\x1f\x7f"'\\]""")
_FIXED_SPECIFIERS = {
    "%": "%", "t": "/run", "S": "/var/lib", "C": "/var/cache", "L": "/var/log", "E": "/etc", "T": "/tmp",
    "V": "/var/tmp", "u": "root", "U": "0", "g": "root", "G": "0", "h": "/root", "D": "/usr/share",
}  # fmt: skip
# Specifiers that a node's files cannot settle: the host name, the machine's id, the kernel's version, etc.
_MACHINE_SPECIFIERS = "aAbBcHlmMoqrRsvwW"
SHELL = "/bin/sh"  # stands for the shell of the service's user, as it does in `systemctl show`


class Directive(Statement):
    """One assignment in a unit file or an environment file.

    `lost` says why the assignment sets nothing, if so. `prefixes` holds the prefixes of a command, such as
    `-`. `unresolved` holds the specifiers that only the running machine can fill in, which stay as written.
    """

    lost: tuple[Outcome, str] | None = None
    prefixes = ""
    unresolved: tuple[str, ...] = ()

    @property
    def traced(self) -> Traced:
        return trace(self.value_at(self.key), self, self.key)


class _RefusedError(Exception):
    """A line or a word that systemd does not take."""


class UnitReader:
    """Reads the `settings` of one unit file. systemd stops at a fatal line, and `fault` names that line."""

    def __init__(self, file: UnitFile, specifiers: Mapping[str, str | None], version: SystemdVersion) -> None:
        self._file, self._specifiers, self._version = file, specifiers, version
        self._unresolved: list[str] = []  # the unresolved specifiers of the setting that is being read
        self.fault: ConfigError | None = None
        self.settings: list[Directive] = []
        section = None
        for line in file.entries:
            try:
                if not self.fault and not is_utf_8(line.key + (line.value or "")):
                    raise _RefusedError("the line is not UTF-8")
                if line.key.startswith("["):
                    section = line.key[1:-1]
                    if not line.key.endswith("]") or _UNSAFE.search(section):
                        raise _RefusedError("this is no section header; nothing may follow the ]")
                else:
                    self._read(section, line)
            except _RefusedError as refusal:
                origin, help = self._origin(line), "correct this line"
                self.fault = self.fault or ConfigError(str(refusal), origin, code=BAD_UNIT, help=help)
                self._lose((section or "", line.key), line, "invalid", str(refusal))

    def _read(self, section: str | None, line: Line) -> None:
        key = (section or "", line.key)
        if self.fault:
            self._lose(key, line, "not-read", f"systemd stops reading this file at line {self.fault.line}")
        elif section not in ("Unit", "Service", "Install"):
            why = "it stands before any section header" if section is None else f"no section is [{section}]"
            self._lose(key, line, "not-followed" if key[0].startswith("X-") else "invalid", why)
        elif line.value is None or not re.fullmatch(r"[A-Za-z][\w-]*", line.key):
            self._lose(key, line, "invalid", "it is no key=value, and the line before it ends in no \\")
        elif key in (COMMANDS, ENVIRONMENT, FILES, UNSET) and not line.value:
            self._add(key, {} if key == ENVIRONMENT else [], line.span)
        elif key == COMMANDS:
            self._read_commands(line)
        elif key in (ENVIRONMENT, UNSET):
            self._read_variables(key, line)
        elif key == FILES:
            self._read_path(key, line)
        elif key == ("Service", "Type") and line.value not in TYPES:
            self._lose(key, line, "invalid", f"a service's type is one of {', '.join(TYPES)}")
        elif key == ("Service", "Type"):
            self._add(key, line.value, line.span)
        elif key == WORKING_DIRECTORY:
            self._read_working_directory(line)
        elif right := _FOLLOWED.get(line.key.lower()):
            self._lose(key, line, "invalid", f"it counts only as {right}=, under [Service]")
        elif line.key.lower().startswith("env"):
            self._lose(key, line, "invalid", "only Environment= and EnvironmentFile= start like this")
        else:
            self._lose(key, line, "not-followed", "confmerge follows only what makes the command line")

    def _add(self, key: Key, value: Any, span: Span, below: dict[Key, Span] | None = None) -> Directive:
        setting = Directive(self._file, key, value, {(): span, **(below or {})})
        setting.unresolved, self._unresolved = tuple(dict.fromkeys(self._unresolved)), []
        self.settings.append(setting)
        return setting

    def _origin(self, line: Line) -> Origin:
        return self._file.origin_at(line.span.start)

    def _lose(self, key: Key, line: Line, outcome: Outcome, reason: str) -> None:
        self._add(key, line.value or "", line.span).lost = outcome, reason

    def _resolved(self, text: str, line: Line) -> str:
        """Fill in the specifiers of a text, such as `%i`."""

        def value(found: re.Match[str]) -> str:
            if found[1] not in self._specifiers:
                raise _RefusedError(f"{found[0]} is no specifier; write %% for a percent sign")
            change = NEW_SPECIFIERS.get(found[1])
            if change and not self._version.has(change, self._origin(line)):
                raise _RefusedError(
                    f"{found[0]} is a specifier only from systemd {change.since}, "
                    f"and the node has {self._version.number}"
                )
            if (known := self._specifiers[found[1]]) is not None:
                return known
            self._unresolved.append(found[0])
            return found[0]

        return re.sub("%([%A-Za-z0-9])", value, text)

    def _read_commands(self, line: Line) -> None:
        commands: list[list[Word]] = [[]]
        for word in line.words:
            if word.written == ";":
                commands.append([])
            else:
                commands[-1].append(word._replace(text=";") if word.written == "\\;" else word)
        for words in filter(None, commands):
            prefixes = _prefixes(words[0].text)
            if "|" in prefixes and not self._version.has(SHELL_PREFIX, self._origin(line)):
                prefixes = prefixes.partition("|")[0]
            try:
                command = self._command(words, prefixes, line)
            except _RefusedError as refusal:
                if "-" not in prefixes and words[0].is_closed:
                    raise
                self._lose(COMMANDS, line, "invalid", str(refusal))
                return
            written = words if len(command) == len(words) else [words[0], *words]  # `|` adds the shell
            places: dict[Key, Span] = {(0, index): _span(word) for index, word in enumerate(written)}
            self._add(COMMANDS, [command], line.span, {(0,): line.span, **places}).prefixes = prefixes

    def _command(self, words: list[Word], prefixes: str, line: Line) -> list[str]:
        if not words[-1].is_closed:
            raise _RefusedError("a quote is never closed")
        first, rest = words[0].text[len(prefixes) :], [self._resolved(word.text, line) for word in words[1:]]
        if "|" in prefixes:
            return [SHELL, first, *rest] if first else [SHELL, *rest]
        path = self._resolved(first, line)
        is_name = path not in ("", ".", "..") and "/" not in path
        if _UNSAFE.search(path) or path.endswith("/") or not (is_name or path.startswith("/")):
            if path.startswith("|") and self._version.lacks(SHELL_PREFIX):
                raise _RefusedError(f"only from systemd {SHELL_PREFIX.since}, {SHELL_PREFIX.what}")
            raise _RefusedError("a command starts with an absolute path, or the bare name of a program")
        if "@" in prefixes and not rest:
            raise _RefusedError("after @ and the path, the program's own name is missing")
        return [path, *rest]

    def _read_variables(self, key: Key, line: Line) -> None:
        for index, word in enumerate(line.words):
            span = _span(word) if index else Span(line.span.start, word.start, word.end)
            if not word.is_closed or word.has_unknown_escape:
                why = "a backslash starts no escape" if word.is_closed else "a quote is never closed"
                self._add(key, word.text, span).lost = "invalid", f"{why}, so the rest of the line is dropped"
                return
            try:
                name, equals, value = (text := self._resolved(word.text, line)).partition("=")
                if not VARIABLE.fullmatch(name) or not is_utf_8(value) or not (equals or key == UNSET):
                    raise _RefusedError(
                        'it is no NAME=value; a value with spaces needs quotes, as in "A=b c"'
                    )
            except _RefusedError as refusal:
                self._add(key, word.text, span).lost = "invalid", str(refusal)
            else:
                self._add(key if key == UNSET else (*key, name), [text] if key == UNSET else value, span)

    def _read_path(self, key: Key, line: Line) -> None:
        try:
            self._add(key, [_simplified(self._resolved(line.value or "", line))], line.span)
        except _RefusedError as refusal:
            self._lose(key, line, "invalid", str(refusal))

    def _read_working_directory(self, line: Line) -> None:
        """Read `WorkingDirectory=`. A bad path is fatal, unless it has a `-` before it."""
        text = line.value or ""
        try:
            folder = text if text in ("", "~", "-~") else _simplified(self._resolved(text, line))
        except _RefusedError as refusal:
            if not text.startswith("-"):
                raise
            self._lose(WORKING_DIRECTORY, line, "invalid", str(refusal))
        else:
            self._add(WORKING_DIRECTORY, folder, line.span)


def _simplified(text: str) -> str:
    """Normalise an absolute path, which may have a `-` before it, or refuse the path.

    This follows `path_simplify_and_warn` in src/shared/parse-helpers.c.
    """
    path = text.removeprefix("-")
    if not path.startswith("/") or ".." in path.split("/"):
        raise _RefusedError("the path must be absolute, with no quotes and no ..")
    return text[: -len(path)] + os.path.normpath("/" + path.lstrip("/"))


def swallowed_variables(file: EnvironmentFile, as_read: EnvironmentFile) -> Iterator[Directive]:
    """Yield the assignments that an older systemd takes as part of the comment before them."""
    reason = f"before systemd {COMMENTS_END.since}, a comment that ends in \\ takes in the next line"
    for line in file.variables_lost_in(as_read):
        setting = Directive(file, (*FROM_FILES, line.key), line.value, {(): line.span})
        setting.lost = "invalid", reason
        yield setting


def variables_of(file: EnvironmentFile) -> Iterator[Directive]:
    """Yield the assignments of an environment file. Raises `ConfigError` if one is not UTF-8."""
    for line in file.entries:
        setting = Directive(file, (*FROM_FILES, line.key), line.value or "", {(): line.span})
        if not is_utf_8(line.key + (line.value or "")) and line.value is not None:
            help = "save the file as UTF-8"
            raise ConfigError("the line is not UTF-8", setting.origin(()), code=BAD_ENCODING, help=help)
        if line.key.startswith("\ufeff"):
            if not line.key.startswith(("\ufeff#", "\ufeff;")) and line.key != "\ufeff":
                setting.lost = "invalid", "systemd takes the byte order mark for a part of the name"
                yield setting
            continue
        if line.value is None or not VARIABLE.fullmatch(line.key):
            setting.lost = (
                "invalid",
                "it is no NAME=value; no shell reads this file, so not even export works",
            )
        yield setting


def _span(word: Word) -> Span:
    return Span(word.start, word.start, word.end)


def _prefixes(first: str) -> str:
    """The prefixes that a command's first word starts with.

    Each prefix counts once, and `+`, `!` and `!!` exclude one another.
    """
    taken = ""
    for mark in first:
        is_new = mark in "-@:|" and mark not in taken
        is_privilege = mark in "+!" and "+" not in taken and taken.count("!") < (2 if mark == "!" else 1)
        if not (is_new or is_privilege):
            break
        taken += mark
    return taken


def specifiers_of(unit: str, unit_file: str | None) -> dict[str, str | None]:
    """Map each specifier's letter to its value, or to None if the files do not tell the value.

    `unit_file` is the unit file's path, with its symlinks followed.
    """
    paths = {"y": unit_file, "Y": unit_file and os.path.dirname(unit_file)}
    return {**_FIXED_SPECIFIERS, **_name_specifiers(unit), **paths, **dict.fromkeys(_MACHINE_SPECIFIERS)}


def _name_specifiers(unit: str) -> dict[str, str]:
    def unescaped(text: str) -> str:
        return re.sub(r"\\x([0-9a-fA-F]{2})", lambda code: chr(int(code[1], 16)), text.replace("-", "/"))

    prefix, instance = name_parts(unit)
    written = {"p": prefix, "i": instance, "j": prefix.rpartition("-")[2]}
    specifiers = written | {letter.upper(): unescaped(text) for letter, text in written.items()}
    whole = {"n": unit, "N": unit.removesuffix(".service"), "d": f"/run/credentials/{unit}"}
    return specifiers | whole | {"f": "/" + unescaped(instance or prefix)}
