"""Ask a containerd binary for its release, and for its build's own defaults and plugins."""

from __future__ import annotations

from typing import Any

from ..._distros.table import NO_DISTRO
from ..._formats.toml import TomlSource
from ..._host.binaries import NO_BINARY, Binary
from ..._host.files import Files
from ..._model.errors import ArgumentError, ConfigError
from ..._model.tree import same
from .._facts.plugins import TASK
from .._facts.schema import Build, Field, open_table, upstream_build
from .._facts.vendors import vendor_of, with_additions
from .discovery import discover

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
    binary = Binary(files, path, "containerd", _INSTEAD)
    line = binary.output("--version").decode(errors="replace").strip().partition("\n")[0]
    # A binary that was renamed or wrapped still prints its own name.
    if not line.startswith("containerd "):
        raise binary.unusable(f"it is not containerd: --version printed {line[:100]!r}")
    try:
        build = with_additions(upstream_build(line), vendor_of(line, distro))
    except ArgumentError as error:
        raise binary.unusable(error.message) from None
    printed = TomlSource.load(binary.path, binary.output("config", "default"))
    plugins = printed.data.get("plugins")
    if printed.faults or not isinstance(plugins, dict):
        raise binary.unusable("`config default` printed no containerd config")
    # A plugin with settings is printed only if the build has it, so drop those that were not printed.
    # A plugin without settings is never printed, so assume that the build has it.
    schema = build.schema
    for name, field in schema.fields["plugins"].fields.items():
        if name not in plugins and field.kind != "nothing":
            schema = schema.having(("plugins", name), None)
    schema = _with_defaults(schema, printed.data)
    platforms = schema.default.find("plugins", TASK, "platforms", 0) if TASK in plugins else None
    return build._replace(schema=schema, platform=platforms.value if platforms else None)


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
