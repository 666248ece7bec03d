"""Which unit file and which drop-ins make a service."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from ..._host.files import Files
from ..._model.errors import ArgumentError

# As `systemd-analyze unit-paths` prints them. The first folder that has a file wins.
_FOLDERS = (
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/etc/systemd/system.attached",
    "/run/systemd/system",
    "/run/systemd/system.attached",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/run/systemd/generator.late",
)
_NAME = re.compile(r"([A-Za-z0-9:_.\\-]+)(?:@([A-Za-z0-9:_.\\@-]+))?\.service")
_OTHER_TYPES = r".*\.(socket|device|mount|automount|swap|target|path|timer|slice|scope)"
# A dozen services are looked for on each node, all in the same folders.
_present_folders: WeakKeyDictionary[Files, dict[str, str]] = WeakKeyDictionary()


def is_booted(files: Files) -> bool:
    """Whether the root is a running system with its whole /run. This is how `sd_booted` tells."""
    return files.is_folder("/run/systemd/system")


def service_name(text: str) -> str:
    """A service's full name. As with `systemctl`, the text may leave out `.service`."""
    name = text if not isinstance(text, str) or text.endswith(".service") else f"{text}.service"
    if not isinstance(name, str) or not _NAME.fullmatch(name) or re.fullmatch(_OTHER_TYPES, text):
        raise ArgumentError(f"{text!r} does not name a service", help="write it as kubelet.service")
    return name


def local_path(name: str) -> str:
    """The path of the administrator's own unit file of this name, which need not exist."""
    return f"/etc/systemd/system/{name}"


def name_parts(name: str) -> tuple[str, str]:
    """The parts of a service's name before and after the `@`."""
    prefix, _, instance = name.removesuffix(".service").partition("@")
    return prefix, instance


class UnitSearch:
    """Finds a service's files, as systemd's `unit_file_build_name_map` and `unit_file_find_dropin_paths` do.

    `name` is the service's real name, even if an alias was asked for. `unit_file` is None if there is none.
    `passed_over` maps each file that is not read to the file that hides it, or to None.
    """

    def __init__(self, files: Files, name: str, needs_unit_file: bool = True) -> None:
        self._files = files
        self._by_real_path = _folders_by_real_path(files)
        self._folders = list(self._by_real_path.values())
        self.name, candidates = self._resolve(name)
        self.unit_file = candidates[0] if candidates else None
        self.passed_over: dict[str, str | None] = dict.fromkeys(candidates[1:], self.unit_file)
        self.own_names = [self.name]  # with the aliases that have drop-ins
        self.drop_ins = self._find_drop_ins() if self.unit_file or not needs_unit_file else []

    def _resolve(self, name: str) -> tuple[str, list[str]]:
        """Follow aliases to the service's real name. Return that name, and the unit files that have it."""
        seen = set()
        while name not in seen:
            seen.add(name)
            prefix, instance = name_parts(name)
            found = list(self._entries(name)) or list(self._entries(f"{prefix}@.service") if instance else ())
            if not found or not (target := found[0][1]):
                return name, [path for path, alias in found if not alias]
            name = target.replace("@.", f"@{instance}.")
        return name, []

    def _entries(self, name: str) -> Iterator[tuple[str, str | None]]:
        """Yield each file of this name, with the name that it is an alias of, or else None."""
        for path in (f"{folder}/{name}" for folder in self._folders if self._files.has(folder, name)):
            link = self._files.link(path)
            if link is None:
                if not self._files.is_folder(path):
                    yield path, None
                continue
            folder, target = os.path.split(self._files.entry(os.path.join(os.path.dirname(path), link)))
            if folder not in self._by_real_path:
                yield path, None
            elif target != name and target.endswith(".service"):
                yield path, target

    def _aliases(self) -> Iterator[str]:
        """Yield the aliases of this service that have a folder of drop-ins."""
        names = {name.removesuffix(".d") for folder in self._folders for name in self._with_drop_ins(folder)}
        for name in sorted(names - {self.name}):
            with suppress(OSError):  # another unit's loop of links is not this one's fault
                if _NAME.fullmatch(name) and self._resolve(name)[0] == self.name:
                    yield name

    def _with_drop_ins(self, folder: str) -> list[str]:
        return list(filter(_holds_drop_ins, self._files.names(folder, _holds_drop_ins)))

    def _find_drop_ins(self) -> list[str]:
        """The drop-ins in load order. The files that are not read are added to `passed_over`."""
        self.own_names += self._aliases()
        groups = [*map(_drop_in_names, self.own_names), ["service"]]
        folders = (
            f"{folder}/{name}.d"
            for names in groups
            for folder in self._folders
            for name in names
            if self._files.has(folder, f"{name}.d")
        )
        chosen: dict[str, str] = {}
        for folder in dict.fromkeys(folders):
            for name in self._files.names(folder):
                path = f"{folder}/{name}"
                if name.startswith(".") or not name.endswith(".conf"):
                    self.passed_over[path] = None
                elif chosen.setdefault(name, path) != path:
                    self.passed_over[path] = chosen[name]
        return [chosen[name] for name in sorted(chosen, key=os.fsencode)]


def _folders_by_real_path(files: Files) -> dict[str, str]:
    """The folders of units that the node has. Where /lib is a link to /usr/lib, the two are one folder."""
    if files not in _present_folders:
        _present_folders[files] = {files.real(folder): folder for folder in filter(files.is_folder, _FOLDERS)}
    return _present_folders[files]


def _holds_drop_ins(name: str) -> bool:
    return name.endswith(".service.d")


def _drop_in_names(name: str) -> list[str]:
    """The unit names whose drop-ins apply to a service.

    `a-b@c.service` also takes the drop-ins of `a-b@.service`, `a-.service` and `a-@c.service`.
    """
    prefix, instance = name_parts(name)
    shorter = [prefix[: dash.end()] for dash in re.finditer("(?<=.)-(?=.)", prefix)][::-1]
    names = [name]
    if instance:
        names.append(f"{prefix}@.service")
    names += [f"{part}.service" for part in shorter]
    if instance:
        names += [f"{part}@{end}.service" for part in shorter for end in (instance, "")]
    return names
