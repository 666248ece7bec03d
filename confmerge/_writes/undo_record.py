"""The undo record: a file that describes a change in progress. See docs/reference/stored-formats.md."""

from __future__ import annotations

import json
import os
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Any

from .._checks.unfinished import UNFINISHED_CHANGE, find_record, name_on_node
from .._host.file_versions import FileVersion, failing_as, version_of
from .._host.files import Files, clean
from .._host.steps import Step
from .._host.writing import put_unnoticed
from .._model.errors import ConfigError, Origin
from .marks import NEWER_FORMAT

FORMAT = 1
_OPTIONAL_TEXT = str, type(None)
_FIELD_TYPES = {"restarts": bool, "was_up": bool, "daemon": _OPTIONAL_TEXT, "failure": _OPTIONAL_TEXT}


@dataclass
class UndoRecord:
    """Everything that a later run needs to finish or undo a change.

    `path` is the record's path on the node. The folders, like the steps' targets, are paths on this machine.
    """

    files: Files
    path: str
    steps: list[Step] = field(default_factory=list)
    made_folders: list[str] = field(default_factory=list)
    spare_folders: list[str] = field(default_factory=list)  # to delete, if empty, once the change ends
    restarts: bool = False  # the change is committed only after a verified restart
    was_up: bool = True  # the daemon worked before the change
    daemon_instance: str | None = None  # `Daemon.instance` before the change; stored as "daemon"
    failure: str | None = None  # why the restart failed; if it is set, the change is being undone
    unmade_state: list[str] = field(default_factory=list)  # files to delete if the change is undone

    def save(self) -> None:
        """Write the record.

        Its paths are relative, so they are also right in a copy or another mount of the tree.
        """

        def relative(real: str) -> str:
            return os.path.relpath(name_on_node(self.files, real), os.path.dirname(self.path))

        steps = [
            {
                "file": relative(step.target),
                "staging": relative(step.staging),
                "before": _encoded(step.before),
                "after": _encoded(step.after),
                "folders": step.folders,
            }
            for step in self.steps
        ]
        fields = {
            "format": FORMAT,
            "restarts": self.restarts,
            "was_up": self.was_up,
            "daemon": self.daemon_instance,
            "failure": self.failure,
            "steps": steps,
            "made_folders": list(map(relative, self.made_folders)),
            "spare_folders": list(map(relative, self.spare_folders)),
        }
        if self.unmade_state:
            fields["unmade_state"] = list(map(relative, self.unmade_state))
        with failing_as(self.path, "write the undo record"):
            put_unnoticed(self.files.entry(self.path), FileVersion(json.dumps(fields).encode(), 0o600))

    def delete(self) -> None:
        if self.files.exists(self.path):
            with failing_as(self.path, "delete the undo record"):
                put_unnoticed(self.files.entry(self.path), None)


def read_record(files: Files, main: str) -> UndoRecord | None:
    """Read the undo record of a main file, if there is one. Raise if the record is damaged or untrusted."""
    if not (path := find_record(files, main)):
        return None
    help = "look the files over, then delete this record"
    with failing_as(path, "read the undo record"):
        stored = version_of(files.entry(path))
    # The record names files that we will write, so trust it only if it belongs to root or to this user.
    if not stored or not stored.owner or stored.owner[0] not in (0, os.geteuid()):
        message = "this undo record is a symlink, or belongs to another user"
        raise ConfigError(message, Origin(path), code=UNFINISHED_CHANGE, help=help)
    try:
        fields = json.loads(stored.content)
        if fields["format"] != FORMAT:
            message = f"a newer confmerge left this undo record, in format {int(fields['format'])}"
            raise ConfigError(message, Origin(path), code=NEWER_FORMAT, help="upgrade confmerge")
        return _decoded_record(files, path, fields)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        message = "a change was interrupted, and its undo record is damaged"
        raise ConfigError(message, Origin(path), code=UNFINISHED_CHANGE, help=help) from None


def _decoded_record(files: Files, path: str, fields: dict[str, Any]) -> UndoRecord:
    def absolute(relative: str) -> str:
        return clean(os.path.join(os.path.dirname(path), relative))

    if not all(isinstance(fields[name], kind) for name, kind in _FIELD_TYPES.items()):  # type: ignore[arg-type]
        raise TypeError
    steps = [
        Step(
            number,
            absolute(step["file"]),
            files.entry(absolute(step["file"])),
            files.real(absolute(step["staging"])),
            _decoded(step["before"]),
            _decoded(step["after"]),
            min(max(int(step.get("folders", 0)), 0), absolute(step["file"]).count("/") - 1),
        )
        for number, step in enumerate(fields["steps"], 1)
    ]
    made, spare = (
        [files.entry(absolute(folder)) for folder in fields[name]]
        for name in ("made_folders", "spare_folders")
    )
    return UndoRecord(
        files,
        path,
        steps,
        made,
        spare,
        restarts=fields["restarts"],
        was_up=fields["was_up"],
        daemon_instance=fields["daemon"],
        failure=fields["failure"],
        unmade_state=[files.entry(absolute(name)) for name in fields.get("unmade_state", [])],
    )


def _encoded(version: FileVersion | None) -> dict[str, Any] | None:
    if not version:
        return None
    attributes = {name: b64encode(value).decode() for name, value in version.attributes}
    return version._asdict() | {"content": b64encode(version.content).decode(), "attributes": attributes}


def _decoded(fields: dict[str, Any] | None) -> FileVersion | None:
    if fields is None:
        return None
    owner = fields["owner"]
    return FileVersion(
        b64decode(fields["content"], validate=True),
        int(fields["mode"]),
        (int(owner[0]), int(owner[-1])) if owner else None,
        tuple((name, b64decode(value, validate=True)) for name, value in fields["attributes"].items()),
        bool(fields["is_link"]),
    )
