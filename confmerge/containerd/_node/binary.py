"""Ask a containerd binary for its release, and for its build's own defaults and plugins."""

from __future__ import annotations

import os
import warnings
from typing import Any

from ..._formats.toml import TomlSource
from ..._host.dynamic_linker import command_for
from ..._host.files import Files
from ..._host.programs import run_program
from ..._model.codes import Code, Tag
from ..._model.errors import ArgumentError, ConfigError, Origin
from ..._model.tree import same
from .._facts.distros import NO_DISTRO
from .._facts.plugins import TASK
from .._facts.schema import Build, Field, open_table, upstream_build
from .._facts.vendors import vendor_of, with_additions
from .discovery import discover

NO_BINARY = Code(
    "no-binary",
    "error",
    "confmerge was told to ask containerd's binary for its release, but the binary was not found.",
    tags=[Tag.REFUSAL],
)
UNUSABLE_BINARY = Code(
    "unusable-binary",
    "error",
    "containerd's binary could not be run, or did not answer as containerd does.",
    tags=[Tag.REFUSAL],
)


_SECONDS = 10
_INSTEAD = "or name the release, as in --containerd 2.1"
# `config default` prints these keys, but they are not the daemon's defaults. For example, it prints the IDs
# of the user who runs it, and an import that the daemon does not follow.
_NOT_DEFAULTS = ("uid", "gid", "imports", "version")


def find_binary(files: Files, main: str | None, distro: str | None) -> str:
    """Return the path of the node's containerd binary, or raise `ConfigError` if there is none.

    If Docker's containerd runs beside a distribution's, choose the one that reads `main`.
    """
    launch = discover(files, distro)
    if launch.distro and not distro and main:
        plain = discover(files, NO_DISTRO)
        if plain.binary and plain.main == files.absolute(main):
            launch = plain
    if not launch.binary:
        named = launch.arguments[0] if launch.arguments else None
        where = f"at {named.value}" if named and "/" in named.value else f"in {', '.join(launch.path)}"
        if files.root is not None:
            where += f" under {files.root}"
        raise ConfigError(
            f"there is no containerd binary {where}",
            named.origin if named else None,
            code=NO_BINARY,
            help=f"mount the host's root and pass --root, give the binary's path, {_INSTEAD}",
        )
    return launch.binary


def ask_binary(files: Files, path: str, distro: str | None) -> Build:
    """Run the binary at `path`, and return its `Build`: the release, its plugins and their defaults."""
    files, path = _located(files, path)
    line = _output(files, path, "--version").decode(errors="replace").strip().partition("\n")[0]
    # A binary that was renamed or wrapped still prints its own name.
    if not line.startswith("containerd "):
        raise _unusable(path, f"it is not containerd: --version printed {line[:100]!r}")
    try:
        build = with_additions(upstream_build(line), vendor_of(line, distro))
    except ArgumentError as error:
        raise _unusable(path, error.message) from None
    printed = TomlSource.load(path, _output(files, path, "config", "default"))
    plugins = printed.data.get("plugins")
    if printed.faults or not isinstance(plugins, dict):
        raise _unusable(path, "`config default` printed no containerd config")
    # A plugin with settings is printed only if the build has it, so drop those that were not printed.
    # A plugin without settings is never printed, so assume that the build has it.
    schema = build.schema
    for name, field in schema.fields["plugins"].fields.items():
        if name not in plugins and field.kind != "nothing":
            schema = schema.having(("plugins", name), None)
    schema = _with_defaults(schema, printed.data)
    platforms = schema.default.find("plugins", TASK, "platforms", 0) if TASK in plugins else None
    return build._replace(schema=schema, platform=platforms.value if platforms else None)


def _located(files: Files, path: str) -> tuple[Files, str]:
    """Return the file tree that holds the binary, and the binary's path in that tree.

    An absolute path is looked for under the node's root first. A binary that only this machine has, such as a
    new build, is run from this machine.
    """
    if "\0" in path:
        raise ArgumentError("a path cannot hold a NUL character")
    here, local = Files(), os.path.abspath(os.path.expanduser(path))
    if files.root is not None:
        if path.startswith("/") and files.is_program(path):
            return files, path
        inside = os.path.abspath(files.root).rstrip("/")
        if local.startswith(f"{inside}/") and files.is_program(local.removeprefix(inside)):
            return files, local.removeprefix(inside)
    if not here.is_program(local):
        under = f" under {files.root}" if files.root is not None and path.startswith("/") else ""
        help = f"give the path of containerd's binary, {_INSTEAD}"
        raise ConfigError(f"this is no executable file{under}", Origin(path), code=NO_BINARY, help=help)
    if files.root is not None and path.startswith("/"):
        warnings.warn(f"{path} is not under {files.root}, so this machine's own is asked", stacklevel=2)
    return here, local


def _output(files: Files, path: str, *arguments: str) -> bytes:
    """Run the binary with these arguments and return its output. Raise `ConfigError` if it fails."""
    asked = f"`{' '.join(arguments)}`"
    try:
        executable, words = command_for(files, path)
        code, output, errors = run_program(executable, [*words, *arguments], _SECONDS)
    except FileNotFoundError:
        raise _unusable(path, "the loader or the interpreter that it needs is missing") from None
    except OSError as error:
        raise _unusable(path, f"it cannot be run: {error.strerror}") from None
    if code is None:
        raise _unusable(path, f"{asked} gave no complete answer within {_SECONDS} seconds")
    if code:
        why = f"{asked} ended with code {code}"
        if last_line := errors.strip().rpartition("\n")[2][-300:]:
            why += f": {last_line}"
        raise _unusable(path, why)
    return output


def _unusable(path: str, why: str) -> ConfigError:
    help = f"give another binary's path, {_INSTEAD}"
    return ConfigError(f"cannot ask this binary: {why}", Origin(path), code=UNUSABLE_BINARY, help=help)


def _with_defaults(field: Field | None, printed: Any) -> Field:
    """Return the field with the defaults that the binary printed.

    A key that we do not know may have any type.
    """
    if field is None or field.kind == "nothing":
        return open_table(printed) if isinstance(printed, dict) else Field("any", printed)
    if field.kind == "table" and isinstance(printed, dict):
        field = field.copy("table")
        for name, value in printed.items():
            if name not in _NOT_DEFAULTS:
                field.fields[name] = _with_defaults(field.fields.get(name), value)
        return field
    known = field.default.plain()
    if same(known, printed) or type(known) is not type(printed):
        return field
    return field.copy(field.kind, printed)
