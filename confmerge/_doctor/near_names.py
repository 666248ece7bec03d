"""Find the files and folders that were meant to have a certain name, and do not quite have it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .._checks.any_program import is_stray
from .._host.files import Files
from .._model.errors import ConfigError
from .._model.misspellings import is_within_one_slip
from .._model.tuples import NamedTuple

# Suffixes that people put in one another's place. The empty one is a name without a suffix.
_SUFFIXES = (
    "",
    "yaml",
    "yml",
    "json",
    "toml",
    "conf",
    "config",
    "cfg",
    "ini",
    "env",
    "conflist",
    "tmpl",
    "tpl",
)
_SHORTEST_FOR_SLIPS = 4  # `k0s` is one slip from `k3s`, and `k8s` too
ANY_SETTING = r"(?m)^[ \t]*[^#;\s]"


class Wanted(NamedTuple):
    """A path that a program reads: a file, or with `suffixes` a folder whose files have one of those.

    `content` is a pattern that a file of this kind matches. A nearly right file that does not match it is
    something else. `aliases` are other names that people give the path, and `elsewhere` other places.
    """

    path: str
    reader: str
    content: str = ANY_SETTING
    suffixes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()
    is_distinctive: bool = False  # whether no other program's file matches `content`, so a name may be looser


class NearMiss(NamedTuple):
    """A file that is not read, and the path at which it would be."""

    path: str
    meant: str


def is_put_aside(name: str) -> bool:
    """Whether a name is a backup's. An editor that adds `.txt` to `config.toml` makes no backup."""
    return name.endswith(("-", "_")) or is_stray(re.sub(r"(\.\w+)\.txt$", r"\1", name))


def is_folder_put_aside(name: str) -> bool:
    """Whether a folder's name is that of a backup, a dated or numbered copy, or a store of samples."""
    is_copy = re.search(r"\.d[._-]?\d[\d._-]*$|^templates?$", name)
    return bool(is_copy) or is_put_aside(name) or is_stray(f"{name}/")


def is_template(name: str) -> bool:
    """Whether a name is that of a file from which an installer makes the real file."""
    return name.endswith((".tmpl", ".tpl"))


def is_near(name: str, right: str) -> bool:
    """Whether a name differs from the right one only as mistakes do.

    Those are letter case and punctuation, one slip, a plural, and another suffix. A name with a number
    added, such as `config2.toml`, is taken for a copy.
    """
    if name == right or is_put_aside(name) or re.findall(r"\d+", name) != re.findall(r"\d+", right):
        return False
    (stem, suffix), (right_stem, right_suffix) = map(_stem_and_suffix, (name, right))
    if _is_slip(_letters(name), _letters(right)):
        return True
    is_suffix_near = suffix in _SUFFIXES or is_within_one_slip(suffix, right_suffix)
    return is_suffix_near and _is_slip(_singular(stem), _singular(right_stem))


def _letters(name: str) -> str:
    return re.sub(r"[-_.\s]", "", name.lower())


def _is_slip(name: str, right: str) -> bool:
    return name == right or (len(right) >= _SHORTEST_FOR_SLIPS and is_within_one_slip(name, right))


def _singular(stem: str) -> str:
    return re.sub("ies$", "y", _letters(stem))


def _stem_and_suffix(name: str) -> tuple[str, str]:
    """Split off the last suffix. `.d`, `.txt` and a second suffix, as in `a.yaml.yml`, count for nothing."""
    name = re.sub(r"\.(d|txt)$", "", name.lower().strip())
    stem, suffix = os.path.splitext(name)
    while (shorter := os.path.splitext(stem))[1] and shorter[1][1:] in _SUFFIXES and suffix[1:] in _SUFFIXES:
        stem = shorter[0]
    return stem, suffix[1:]


def near_misses(files: Files, wanted: Wanted) -> Iterator[NearMiss]:
    """Yield each file that seems to be meant for a wanted path."""
    return _near_drop_ins(files, wanted) if wanted.suffixes else _near_files(files, wanted)


def _near_files(files: Files, wanted: Wanted) -> Iterator[NearMiss]:
    """The near misses of one file. A folder may stand in its place, and hold the file or drop-ins for it."""
    right = os.path.basename(wanted.path)
    for path in dict.fromkeys(_near_paths(files, wanted)):
        names = [name for name in names_in(files, path) if name == right or wanted.is_distinctive]
        for candidate in [f"{path}/{name}" for name in names if not is_put_aside(name)] or [path]:
            if files.real(candidate) != files.real(wanted.path) and holds(files, candidate, wanted.content):
                yield NearMiss(candidate, wanted.path)


def _near_drop_ins(files: Files, wanted: Wanted) -> Iterator[NearMiss]:
    """The near misses of a folder of drop-ins: files in a misnamed folder, and files with a wrong suffix."""
    for path in dict.fromkeys(_near_paths(files, wanted)):
        if files.real(path) == files.real(wanted.path):
            continue
        inside = [f"{path}/{name}" for name in names_in(files, path)]
        for candidate in inside or [path]:  # a drop-in may stand where its folder belongs
            name = os.path.basename(candidate)
            is_drop_in = name.endswith(wanted.suffixes) and not is_put_aside(name)
            if is_drop_in and holds(files, candidate, wanted.content):
                yield NearMiss(candidate, f"{wanted.path}/{name}")
    for name in names_in(files, wanted.path):
        path, right = f"{wanted.path}/{name}", _with_right_suffix(name, wanted.suffixes)
        if right and holds(files, path, wanted.content):
            yield NearMiss(path, f"{wanted.path}/{right}")


def _near_paths(files: Files, wanted: Wanted) -> Iterator[str]:
    """Yield the paths with a nearly right name in the right folder, or the right name in a wrong folder."""
    folder, right = os.path.split(wanted.path)
    above, folder_name = os.path.split(folder)
    near_folders = [
        os.path.join(above, name) for name in names_in(files, above) if is_near(name, folder_name)
    ]
    for name in names_in(files, folder):
        if any(name == other or is_near(name, other) for other in (right, *wanted.aliases)):
            yield os.path.join(folder, name)
    # In another folder, a name that is only near may well be another program's.
    for place in (*near_folders, *wanted.elsewhere):
        for name in names_in(files, place):
            if name == right or (wanted.is_distinctive and is_near(name, right)):
                yield os.path.join(place, name)


def _with_right_suffix(name: str, suffixes: tuple[str, ...]) -> str | None:
    """The name that a file in a folder of drop-ins needs, if its own suffix is a mistake."""
    if name.endswith(suffixes) or is_put_aside(name):
        return None
    stem, suffix = _stem_and_suffix(name)
    slipped = [right for right in suffixes if is_within_one_slip(suffix, right[1:])]
    is_mistaken = slipped or (suffix in _SUFFIXES and not is_template(name))
    return stem + (slipped or suffixes)[0] if is_mistaken else None


def names_in(files: Files, folder: str) -> list[str]:
    """A folder's entries. One that is closed to us is not the program's own, or has a finding already."""
    with suppress(OSError):
        return files.names(folder)
    return []


def holds(files: Files, path: str, pattern: str) -> bool:
    """Whether a path is a file that we can read, and whose text matches a pattern."""
    with suppress(OSError, ConfigError):
        return bool(re.search(pattern, files.read(path).decode(errors="replace")))
    return False
