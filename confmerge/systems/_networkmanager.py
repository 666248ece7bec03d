"""NetworkManager 1.42 to 1.58: `read_entire_config` and `read_config` in src/core/nm-config.c."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .._checks.any_program import is_sound
from .._checks.check import check
from .._checks.findings import Finding, finding
from .._checks.shared_codes import ASSUMED_VERSION
from .._formats.documents import BYTE_ORDER_MARK, Document
from .._formats.key_files import COMMAS, ListSyntax, unescaped
from .._host.packages import version_numbers
from .._load.config import NO_SUCH_KEY
from .._load.layers import File, Folders, Layer
from .._model.codes import Code
from .._model.errors import WRONG_TYPE, ConfigError, MissingKeyError, Origin
from .._model.keepers import Keeper
from .._model.keys import Key, format_key
from .._model.sources import Source
from .._model.tree import Traced
from .._model.typed_text import typed
from .._writes.key_names import is_written
from ._service_load import ServiceLoad
from ._system import BuiltInSystem

BAD_CONDITION = Code(
    "bad-condition",
    "warning",
    "NetworkManager does not understand a drop-in's `enable` condition, and takes it for false.",
)


_MAIN, _OLD_MAIN = "/etc/NetworkManager/NetworkManager.conf", "/etc/NetworkManager/nm-system-settings.conf"
_LIB, _RUN, _ETC = (f"{top}/NetworkManager/conf.d" for top in ("/usr/lib", "/run", "/etc"))
_INTERNAL = "/var/lib/NetworkManager/NetworkManager-intern.conf"
_ASSUMED_VERSION = (1, 42, 4)  # used if the node does not show its version
# From 1.56, a global DNS section counts even without keys (`load_global_dns` in src/core/nm-config-data.c).
_EMPTY_DNS_COUNTS = (1, 55, 4)  # the development release that made this change
_is_global_dns = re.compile(r"global-dns(-domain-.*)?").fullmatch


class _MatchSpecs(ListSyntax):
    """The syntax of a list of device specs, such as `unmanaged-devices`."""

    def trimmed(self, piece: str) -> str:
        """Cut one byte off an item's end for each space in it, as `nm_match_spec_split` does.

        That function takes every space for a trailing space, so a space inside an item cuts the item short.
        """
        spaces = len(re.findall(r"[ \t\r\f]", re.split(r"\\.", piece)[-1]))
        whole = unescaped(piece).encode(errors="surrogateescape")
        return whole[: len(whole) - spaces].decode(errors="surrogateescape")


_DEVICES = _MatchSpecs(",;", trims=True)
# The keys that hold a list, as patterns for SECTION/KEY, each with the syntax of its list.
_LISTS = {
    r"main/plugins": COMMAS,
    r"main/debug|logging/domains": COMMAS._replace(may_be_empty=False),
    r"main/(no-auto-default|ignore-carrier|assume-ipv6ll-only)|keyfile/unmanaged-devices": _DEVICES,
    r"(connection|device).*/match-device|device.*/allowed-connections": _DEVICES,
}
# The sections that hold keys such as `wifi.powersave`, and the other sections, after src/core/nm-config.h.
_holds_dotted_keys = re.compile(r"(connection|device).*").fullmatch
_OTHER_SECTIONS = r"main|keyfile|ifupdown|logging|connectivity|global-dns(-domain-.*)?|\.config"
_is_reserved = re.compile(r"\.was|\.(?:was|set)\..+").fullmatch


def _layers(main: File, lib: str, etc: list[str]) -> list[Layer]:
    """The layers in NetworkManager's order. A drop-in in `etc` masks one of its name in `lib` or /run."""
    lib_and_run = [lib] if _RUN in (lib, *etc) else [lib, _RUN]
    return [
        Folders(*filter(None, lib_and_run), format="keyfile", order="folder", masked_by=etc),
        main,
        Folders(*etc, format="keyfile"),
    ]


class NetworkManagerLoad(ServiceLoad):
    """NetworkManager's load: its key files, and then the changes that it saved at run time."""

    unit = "NetworkManager.service"
    passes_null_links = passes_folders = False

    @cached_property
    def installed_release(self) -> tuple[int, ...] | None:
        """The version of the node's NetworkManager as three numbers, if the node shows it.

        One place that shows the version is the name of the folder of its plugins.
        """
        numbers = version_numbers(self.files, "network-manager", "NetworkManager")
        return numbers and (*numbers, 0, 0)[:3]

    @property
    def _version(self) -> tuple[int, ...]:
        return self.installed_release or _ASSUMED_VERSION

    def locate(self) -> list[Layer]:
        self.conditions: list[Traced] = []
        self.dns_headers: dict[str, Traced] = {}  # the first header of each global DNS section
        named = self.definition.config or self.path_in_unit("--config")
        main = File(named or _MAIN, optional=not named, format="keyfile")
        if not named and (old := self.peek(_OLD_MAIN, "keyfile")) and not old.has_bom:
            main = File(_OLD_MAIN, format="keyfile")
            if self.files.exists(_MAIN):
                self.skip(_MAIN, "keyfile", "not-read", f"{_OLD_MAIN} takes its place")
        lib, etc = self.path_in_unit("--system-config-dir"), self.path_in_unit("--config-dir")
        folders = list(self.definition.drop_ins or filter(None, [_ETC if etc is None else etc]))
        return _layers(main, _LIB if lib is None else lib, folders)

    def why_disabled(self, source: Document) -> str | None:
        """Why a drop-in's `enable` key turns the file off, or None if the file is read.

        This follows `ignore_config_snippet`, and `nm_match_spec_config` in src/core/nm-core-utils.c.
        """
        enable = source.tree().find(".config", "enable")
        if not enable or source.has_bom or enable.value.strip().lower() in ("true", "yes", "on", "1"):
            return None
        self.conditions.append(enable)
        wanted: list[bool] = []
        unwanted: list[bool] = []
        for condition in _DEVICES.split(enable.value):
            if _is_exception(condition):
                unwanted.append(self._holds(condition[len("except:") :]))
            else:
                wanted.append(self._holds(condition))
        if (any(wanted) or (unwanted and not wanted)) and not any(unwanted):
            return None
        return f"line {enable.origin.line} says enable={enable.value}"

    def _holds(self, condition: str) -> bool:
        """Whether one condition of `enable` is true, such as `env:TAG` or `nm-version-min:1.40`."""
        kind, _, value = condition.partition(":")
        if kind.lower() == "env":
            tag = self.service and self.service.variables.get("NM_CONFIG_ENABLE_TAG")
            return bool(value and tag and tag.value == value)
        if not re.fullmatch(r"(?i)nm-version(-min|-max)?:\d{1,5}(\.\d{1,5}){0,2}", condition):
            return False
        # Only the last number is a bound. The numbers before it must be equal.
        *series, last = map(int, value.split("."))
        installed = self._version[len(series)]
        holds = {"min": installed >= last, "max": installed <= last}.get(kind[-3:].lower(), installed == last)
        return holds and tuple(series) == self._version[: len(series)]

    def prepare(self, tree: Traced) -> None:
        """Refuse a byte order mark, and drop reserved names, the `.config` section and empty sections."""
        if isinstance(tree.source, Document) and tree.source.has_bom:
            message, help = "NetworkManager refuses a byte order mark", "save the file as UTF-8 without a BOM"
            self.record.fault(ConfigError(message, tree.source.origin_at(0), code=BYTE_ORDER_MARK, help=help))
        for section, table in list(tree.children()):
            is_internal = section.startswith(".intern.")
            for name in [name for name in table.value if is_internal or _is_reserved(name)]:
                reason = "only its own internal file may hold this name"
                self.record.lose(table.value.pop(name), (section, name), "invalid", reason)
            if section == ".config":
                reason = "it only decides whether its file is read"
                if tree.source.name in self.main_files:
                    reason = "the main file is always read"
                self.record.lose(tree.value.pop(section), (section,), "not-read", reason)
                continue
            if _is_global_dns(section):
                self.dns_headers.setdefault(section, table)
            if not table.value and not self._counts_empty(section):
                del tree.value[section]
                if not tree.source.data[section]:
                    when = " before NetworkManager 1.56" if _is_global_dns(section) else ""
                    self.record.lose(
                        table, (section,), "empty-ignored", f"an empty section sets nothing{when}"
                    )

    def _counts_empty(self, section: str) -> bool:
        """Whether this section has an effect even without keys."""
        return section in self.dns_headers and self._version >= _EMPTY_DNS_COUNTS

    def list_syntax(self, section: str, name: str) -> ListSyntax | None:
        return next(
            (syntax for keys, syntax in _LISTS.items() if re.fullmatch(keys, f"{section}/{name}")), None
        )

    def typed(self, key: Key, text: str, origin: Origin) -> Any:
        """A key that holds a list also takes its items as JSON."""
        syntax = self.list_syntax(str(key[0]), str(key[1])) if len(key) == 2 else None
        if not syntax or not text.lstrip().startswith("["):
            return super().typed(key, text, origin)
        items = typed(text, list, key, origin)
        if not all(isinstance(item, str) for item in items):
            raise ConfigError(f"{format_key(key)} takes a list of strings", origin, code=WRONG_TYPE)
        return syntax.join(items)

    def own_keys(self, asked: Key) -> list[Key]:
        """The key that is meant where a section's name or a key's name has dots in it."""
        section, *names = map(str, asked)
        if not names or not all(isinstance(part, str) for part in asked) or is_written(self, asked):
            return []
        if section.startswith("global-dns-domain-"):
            return [(".".join([section, *names[:-1]]), names[-1])]
        if section == "connection" and not re.fullmatch(r"match-device|stop-match|.*\..*", ".".join(names)):
            return [(section, f"connection.{names[0]}")]  # a property of the setting `connection`
        return [(section, ".".join(names))] if _holds_dotted_keys(section) else []

    def refuse_value(self, key: Key, value: Any) -> None:
        """Raise for a new section that NetworkManager does not read."""
        section = str(key[0])
        is_known = _holds_dotted_keys(section) or re.fullmatch(_OTHER_SECTIONS, section)
        if not is_known and not is_written(self, key[:1]):
            help = f"start the key with its section, as in main.dns or connection.{format_key(key)}"
            raise MissingKeyError(f"NetworkManager has no section [{section}]", code=NO_SUCH_KEY, help=help)

    def finish(self) -> None:
        """Apply the internal file, in which NetworkManager saves the changes that were made over D-Bus."""
        for section, header in self.dns_headers.items():
            if section not in self.tree.value and self._counts_empty(section):  # all its lines were dropped
                self.tree.value[section] = header.holding({})
        if internal := self.peek(self._internal_path, "keyfile"):
            self.record.sources.append(internal)
            self.main_files.add(internal.name)
            has_global_dns = any(map(_is_global_dns, self.tree.value))
            for section, table in internal.tree().children():
                if has_global_dns and re.fullmatch(r"\.intern\.global-dns(-domain-.+)?", section):
                    self.record.lose(table, (section,), "not-read", "the other files configure global DNS")
                else:
                    self._apply_internal(section, table)
        self.tree.value = {
            section: table
            for section, table in self.tree.children()
            if table.value or self._counts_empty(section)
        }

    @property
    def _internal_path(self) -> str:
        return self.path_in_unit("--intern-config") or _INTERNAL

    def keeper_of(self, path: str) -> Keeper | None:
        if path == self._internal_path:
            advice = "change the setting at run time, in the way that it was set"
            return Keeper("is written anew by NetworkManager", advice)
        return super().keeper_of(path)

    def _apply_internal(self, section: str, table: Traced) -> None:
        """Apply one section of the internal file, as `intern_config_read` does.

        A value that was set over D-Bus holds only while the other files still say what they said at that
        time, which the `.was.` key remembers.
        """
        values = self.tree.value.setdefault(section, table.holding({})).value
        before = {name: traced.value for name, traced in values.items()}
        for written, line in table.children():
            name = written[5:] if _is_reserved(written) else written
            was, key = table.find(f".was.{name}"), (section, name)
            if section.startswith(".intern."):
                values[written] = line
            elif name in (written, "") or before.get(name) != (was and was.value):
                self.record.lose(line, key, "not-read", "the other files have changed since it was written")
            elif line is was and table.find(f".set.{name}"):
                self.record.lose(line, key, "not-read", "it only remembers what the other files said")
            else:
                if name in values:
                    self.record.lose(values.pop(name), key, "combined", "it was changed at run time", line)
                if line is was:
                    self.record.lose(line, key, "deletes", "the key was deleted at run time")
                else:
                    values[name] = line

    def dropped_items(self, key: Key, earlier: Any, later: Any) -> list[Any]:
        """The device specs that a later list of devices loses.

        `none` is left out: it is no keyword, and only names a device that does not exist.
        """
        if len(key) != 2 or self.list_syntax(str(key[0]), str(key[1])) is not _DEVICES or later is None:
            return []
        before, kept = (
            [item for item in _DEVICES.split(text) if item != "none"] for text in (earlier, later)
        )
        if "*" in before and ("*" in kept or not kept):
            return []  # a rule for all devices, such as Ubuntu's default, is meant to be replaced whole
        names_all = "*" in kept and not any(map(_is_exception, kept))
        return [item for item in before if item not in kept and (_is_exception(item) or not names_all)]

    @property
    def sources(self) -> list[Source]:
        return [*super().sources, *(enable.source for enable in self.conditions)]


@check(BAD_CONDITION, ASSUMED_VERSION, needs=is_sound)
def conditions_and_versions(load: NetworkManagerLoad) -> Iterator[Finding]:
    """Report `enable` conditions that are not understood, and results that rest on an assumed version."""
    known = r"(?i)(except:)?(env:.+|nm-version(-min|-max)?:\d+(\.\d+){0,2})"
    for enable in load.conditions:
        conditions = _DEVICES.split(enable.value)
        is_off = enable.value.strip().lower() in ("false", "no", "off", "0")
        if not is_off and not (
            conditions and all(re.fullmatch(known, condition) for condition in conditions)
        ):
            message = "NetworkManager does not understand this condition, and takes it for false"
            help = "write true or false, or conditions such as nm-version-min:1.40 or env:TAG"
            yield finding(BAD_CONDITION, enable.origin, message, help)
        elif "nm-version" in enable.value.lower() and not load.installed_release:
            yield _assumed_version(enable, "confmerge judges this condition")
    for section, header in load.dns_headers.items():
        if section not in load.tree.value and not load.installed_release:
            effect = "from 1.56, this empty section overrides the DNS settings of connections"
            yield _assumed_version(header, f"{effect}; confmerge ignores it")


def _is_exception(spec: str) -> bool:
    return spec.lower().startswith("except:")


def _assumed_version(line: Traced, what: str) -> Finding:
    message = f"{what} as NetworkManager {'.'.join(map(str, _ASSUMED_VERSION))} would"
    help = "compare with `NetworkManager --print-config`"
    return finding(ASSUMED_VERSION, line.origin, message, help)


NETWORKMANAGER = BuiltInSystem(
    NetworkManagerLoad, "NetworkManager", *_layers(File(_MAIN, optional=True, format="keyfile"), _LIB, [_ETC])
)
