"""How the proof of a write compares two loads of a service, and what it checks besides `check`'s findings."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import MISSING_FILE, NOT_CHECKED
from ..._host.search_path import SYSTEM_PATH
from ..._load.changes import Change, change, differing, differing_settings, group_between_trees
from ..._load.differences import Difference, setting_difference
from ..._load.load import Setting
from ..._model.keys import Key, format_key
from ..._registry import UNIT_JUDGES, imported
from ..._writes.judge import Judge
from ._keys import OTHER_COMMANDS, SINGLES
from ._lines import deciding_item, items_in_effect, items_of, last_value
from ._service import Service
from ._settings import BAD_UNIT, COMMANDS, WORKING_DIRECTORY, Directive

# With one of these settings, a service may find a path that the node's files lack.
_MAKES_PATHS = (
    "RootDirectory RootImage BindPaths BindReadOnlyPaths MountImages ExtensionImages ExtensionDirectories "
    "TemporaryFileSystem ExecSearchPath"
)
_MAKES_FOLDERS = "RuntimeDirectory StateDirectory CacheDirectory LogsDirectory ConfigurationDirectory"


class ServiceJudge(Judge):
    """Compares the settings that a load does not follow too, by the text of their lines."""

    def differences(self, before: Service, after: Service) -> Iterator[Difference]:
        for key, old, new in _differing(before, after):
            yield setting_difference(format_key(key), key, old, new)

    def changes(self, before: Service, after: Service) -> list[Change]:
        return [
            change(group_between_trees(old, new), key, old, new)
            for key, old, new in _differing(before, after)
        ]

    def new_findings_of_started(self, before: Service, after: Service) -> list[Finding]:
        program = os.path.basename(after.executable.value) if after.executable else ""
        find = UNIT_JUDGES.get(after.name.removesuffix(".service")) or UNIT_JUDGES.get(program)
        return list(imported(find)(before.files, after.files)) if find else []


def _differing(before: Service, after: Service) -> list[tuple[Key, Setting | None, Setting | None]]:
    followed = differing_settings(before.config, after.config)
    others = differing(_other_settings(before), _other_settings(after))
    # A section is an empty table once its last list is cleared. That is no setting.
    return [
        (key, old, new)
        for key, old, new in [*followed, *_differing_prefixes(before, after), *others]
        if key[1:]
    ]


def _other_settings(service: Service) -> dict[Key, Setting]:
    lines: dict[Key, list[Directive]] = {}
    for source in service.record.sources:
        if isinstance(source, Directive) and source.lost and source.lost[0] == "not-followed":
            lines.setdefault(source.key, []).append(source)
    settings = {}
    for key, directives in lines.items():
        values = [directive.traced.value for directive in directives]
        if key in OTHER_COMMANDS:
            values = [item.value for item in items_in_effect(service, key)]
        if values:
            settings[key] = Setting(values, directives[-1].traced)
    for key in SINGLES:
        if (item := deciding_item(service, key)) and item.directive.lost:
            settings[key] = Setting(item.value, item.directive.traced)
    return settings


def _differing_prefixes(before: Service, after: Service) -> Iterator[tuple[Key, Setting, Setting]]:
    """The commands as written, if they differ only in prefixes such as `-`, which a config leaves out."""
    old, new = (items_in_effect(service, COMMANDS) for service in (before, after))
    if [item.value for item in old] == [item.value for item in new]:
        for index, (first, second) in enumerate(zip(old, new)):
            if first.directive.prefixes != second.directive.prefixes:
                yield (
                    (*COMMANDS, index),
                    Setting(first.text, first.directive.traced),
                    Setting(second.text, second.directive.traced),
                )


def new_start_findings(before: Service, after: Service) -> list[Finding]:
    """What may keep a service from starting after a change, and did not before."""
    old, new = (dict([*_clashes(service), *_missing_paths(service, before)]) for service in (before, after))
    return [found for subject, found in new.items() if subject not in old]


def _clashes(service: Service) -> Iterator[tuple[str, Finding]]:
    """The settings that exclude one another, by `service_verify` in src/core/service.c."""
    kind, restart, kill_mode = (last_value(service, name) for name in ("Type", "Restart", "KillMode"))
    rules = [
        (
            "Restart",
            kind == "oneshot" and restart in ("always", "on-success"),
            f"Type=oneshot with Restart={restart}",
        ),
        (
            "Type",
            kind == "oneshot" and last_value(service, "ExitType") == "cgroup",
            "Type=oneshot with ExitType=cgroup",
        ),
        ("Type", kind == "dbus" and not last_value(service, "BusName"), "Type=dbus without BusName="),
        (
            "KillMode",
            last_value(service, "PAMName") and kill_mode in ("process", "none"),
            f"PAMName= with KillMode={kill_mode}",
        ),
    ]
    if not kind and not service.items(COMMANDS):  # without a command, the type is oneshot
        rules.append(
            ("Restart", restart in ("always", "on-success"), f"Restart={restart} without ExecStart=")
        )
    for name, is_broken, what in rules:
        if is_broken and (item := deciding_item(service, ("Service", name))):
            yield (
                what,
                finding(BAD_UNIT, item.origin, f"systemd refuses {what}", "change the other setting first"),
            )


def _missing_paths(service: Service, before: Service) -> Iterator[tuple[str, Finding]]:
    """The programs and the working directory that a service needs to start, and that its node lacks.

    A root may hold only a part of the node. A missing path is an error only if the present program is seen.
    """
    files = service.files
    is_whole = files.root is None or bool(before.executable and _finds(before, before.executable.value))
    is_sure = is_whole and not _has_any(service, _MAKES_PATHS)
    missing = []
    is_prepared = False  # an earlier command may make what a later one needs
    for name in ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost"):
        for item in items_in_effect(service, ("Service", name)):
            first = item.words[0].text
            program = item.value[0] if name == "ExecStart" else first.lstrip("-@:+!|")
            prefixes = first[: len(first) - len(first.lstrip("-@:+!|"))]
            if not {"-", "|"} & set(prefixes) and "%" not in program and not _finds(service, program):
                # Units often have commands before the main one, so a new main program must be there anyway.
                missing.append(
                    (item, f"the program {program}", is_sure and (name == "ExecStart" or not is_prepared))
                )
            is_prepared = True
    folder = deciding_item(service, WORKING_DIRECTORY)
    if (
        folder
        and folder.value.startswith("/")
        and "%" not in folder.value
        and not files.is_folder(folder.value)
    ):
        missing.append(
            (folder, f"the folder {folder.value}", is_sure and not _has_any(service, _MAKES_FOLDERS))
        )
    for item, what, is_error in missing:
        if is_error:
            message = f"{service.name} cannot start without {what}"
            yield what, finding(MISSING_FILE, item.origin, message, "correct the path, or create it first")
        else:
            message = f"{what} is not among the files that confmerge sees"
            yield what, finding(NOT_CHECKED, item.origin, message, f"make sure that {service.name} finds it")


def _has_any(service: Service, names: str) -> bool:
    return bool(items_of(service, *(("Service", name) for name in names.split())))


def _finds(service: Service, program: str) -> bool:
    return any(service.files.is_program(os.path.join(folder, program)) for folder in SYSTEM_PATH)
