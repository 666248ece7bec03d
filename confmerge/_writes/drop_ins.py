"""Draft the install or the removal of a drop-in of any `System`."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any

from .._formats.documents import Document
from .._formats.names import format_of
from .._host.files import Files
from .._host.writing import Write
from .._load.layers import Folders
from .._load.system_load import SystemLoad
from .._model.errors import ArgumentError, ConfigError, Origin
from .._model.sources import Source
from .blame import FORCE_REMOVAL, Blame, FragmentCopy, side_effect_refusal
from .draft import Draft
from .effects import intended_by, refuse_hidden_losses, refuse_unless_in_effect
from .fragments import Fragment, drop_in_text, fitting_suffix, parse_fragment
from .marks import DROP_IN, NOT_OURS, drop_in_header, header_of
from .model_proof import refuse_invalid
from .permissions import guarded_write
from .refusals import NOT_IN_EFFECT


def install(before: SystemLoad, name: str, fragment: Fragment) -> Draft:
    """Draft the write that installs a fragment as the drop-in called `name`.

    Raise `ConfigError` if a line of the fragment would have no effect, or other settings would be lost.
    """
    drop_in = _DropInFile(before, name, fitting_suffix(fragment))
    tree = parse_fragment(fragment, drop_in.format)
    mark = drop_in_header(drop_in.name, made_folder=drop_in.made_folder)
    content = mark + drop_in_text(tree, drop_in.format, before.required)
    after = before.after({drop_in.path: content.encode()})
    original = partial(_origin_in_fragment, drop_in.format.load(drop_in.path, content.encode()), tree.source)
    copy = FragmentCopy(drop_in.path, tree.source, original) if fragment.path else None
    blame = Blame(original, copy, side_effect=side_effect_refusal("repeat this setting in the fragment"))
    with blame.refusals():
        after.record.raise_first_fault()
        if unread := after.unread_folder():
            raise unread
        refuse_unless_in_effect(after, drop_in.path)
        unjudged = refuse_invalid(before, after, [after.usual_spelling(key) for key, _ in tree.settings()])
        refuse_hidden_losses(
            before.after({drop_in.path: None}) if drop_in.old else before, after, drop_in.path
        )
    write = guarded_write(before.files, drop_in.path, content.encode(), [fragment.path], drop_in.format)
    is_unchanged = drop_in.old and drop_in.old.text == content
    intends = intended_by(drop_in.path, before, after)
    formats = {drop_in.path: drop_in.format}
    return Draft(before, [] if is_unchanged else [write], intends, unjudged, blame, formats=formats)


def fragment_settings(load: SystemLoad, fragment: Fragment) -> dict[str, Any]:
    """What a fragment sets, without the keys that each of the program's files must have."""
    folders = next(layer for layer in load.definition.layers if isinstance(layer, Folders))
    format = format_of(fitting_suffix(fragment), folders.format)
    settings = parse_fragment(fragment, format).plain()
    return {name: value for name, value in settings.items() if name not in load.required}


def _origin_in_fragment(drop_in: Document, fragment: Source, origin: Origin) -> Origin:
    """Map a position in the drop-in to the fragment's matching line. Return `origin` if there is none."""
    if origin.file != drop_in.name or not origin.line or drop_in.faults:
        return origin
    if keys := [key for key in drop_in.spans if drop_in.origin(key) == origin]:
        return fragment.origin(max(keys, key=len))
    line = drop_in.lines_as_written()[origin.line - 1]  # no key starts here, so match the line's text
    numbers = [number for number, own in enumerate(fragment.lines_as_written(), 1) if own == line]
    return Origin(fragment.name, numbers[-1], origin.column) if numbers else origin


def removal(before: SystemLoad, name: str, force: bool) -> Draft:
    """Draft the deletion of the drop-in called `name`. The draft is empty if there is no such drop-in."""
    drop_in = _DropInFile(before, name, "")
    if not drop_in.old:
        return Draft(before)
    is_own = intended_by(drop_in.path, before)
    return Draft(
        before,
        [Write(drop_in.path, None)],
        # Values that the drop-in has overridden may come back, but no other setting may be lost.
        lambda difference: is_own(difference) or not difference.is_loss,
        blame=Blame(
            side_effect=side_effect_refusal("that setting relies on the drop-in"), way_out=FORCE_REMOVAL
        ),
        is_forced=force,
        spare_folder=before.main if drop_in.made_folder else None,
        formats={drop_in.path: drop_in.format},
    )


class _DropInFile:
    """The path and format of the drop-in with a given name.

    `old` is the file that confmerge wrote there earlier, if any. `made_folder` says that confmerge made, or
    is about to make, the drop-in folder, and may delete that folder again.
    """

    def __init__(self, load: SystemLoad, name: str, preferred_suffix: str) -> None:
        if not (layer := load.own_folders):
            help = "start the program with one; if no unit shows that, name it with --drop-ins or drop_ins="
            raise ConfigError(f"{load.name} reads no drop-in folder", code=NOT_IN_EFFECT, help=help)
        suffixes = [suffix for suffix in layer.suffixes if format_of(suffix, layer.format).has_comments]
        self.name = _checked_name(name, suffixes)
        preferred_suffix = name.removeprefix(self.name) or preferred_suffix
        paths = [os.path.join(load.main, self.name + suffix) for suffix in suffixes]
        if not (paths := [path for path in paths if layer.matches(os.path.basename(path))]):
            help = f"it must match {' or '.join(layer.patterns)}, in a format that has comments for our mark"
            raise ArgumentError(f"{load.name} cannot take a drop-in called {self.name}", help=help)
        taken = [path for path in paths if load.files.exists(path)]
        preferred = [path for path in paths if path.endswith(preferred_suffix) and not layer.format]
        self.path = (taken or preferred or paths)[0]
        self.format = format_of(self.path, layer.format)
        self.old = self._read_if_ours(load.files, self.path) if taken else None
        if taken and not self.old:
            message = "confmerge did not write this file, and will not change it"
            help = "choose another name, or move this file away"
            raise ConfigError(message, Origin(self.path), code=NOT_OURS, help=help)
        # Each of our drop-ins records that we made the folder, so that removing the last drop-in can
        # delete the folder. A folder that the program requires always stays.
        marks = (
            header_of(source)
            for source in load.record.sources
            if os.path.dirname(load.files.absolute(source.name)) == load.main
        )
        is_ours = not load.files.is_folder(load.main) or any(mark.get("made_folder") for mark in marks)
        self.made_folder = layer.optional and is_ours

    def _read_if_ours(self, files: Files, path: str) -> Document | None:
        content = files.read_optional(path) if files.is_file(path) else None
        source = self.format.load(path, content or b"")
        return source if header_of(source).get("kind") == DROP_IN else None


def _checked_name(name: str, suffixes: list[str]) -> str:
    """Validate a drop-in's name, and return the name without any of these suffixes."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", name):
        raise ArgumentError(
            f"{name!r} cannot name a drop-in", help="use letters, digits, dots, - and _, as in 50-gpu"
        )
    stem, suffix = os.path.splitext(name)
    return stem if suffix in suffixes else name
