"""Files and imports: what is never loaded, and what is out of date."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.codes import finding, some_of
from ..._checks.findings import Finding
from ..._host.checkout import ADD_ROOT, OUTSIDE
from ..._host.files import is_stream
from ..._model.errors import Origin, Related
from ..._model.sources import Source
from ..._writes.marks import DROP_IN, header_of
from .._facts.distros import distro_owning
from .._load.load import ContainerdLoad
from .distros import check_merged_by_k0s

RUN_SYNC = "run `confmerge sync`"


def check_imports(load: ContainerdLoad) -> Iterator[Finding]:
    files, astray = load.files, False
    for item, pattern, matches in load.record.globs:
        if load.release.globs_from_working_directory and not item.value.startswith("/"):
            astray = True
            absolute = files.absolute(
                os.path.join(os.path.dirname(files.on_node(item.source.name)), item.value)
            )
            yield finding(
                "relative-glob",
                item.origin,
                f"this release expands {item.value} against the daemon's working directory, not this folder",
                f'write "{os.path.normpath(absolute)}"',
            )
        elif not matches and not files.sees(files.name_of(pattern)):
            yield finding(
                "glob-matches-nothing", item.origin, f"{item.value} is not seen: {OUTSIDE}", ADD_ROOT
            )
        elif not matches:
            help = "nothing to do if the folder is meant to be empty"
            yield finding("glob-matches-nothing", item.origin, f"{item.value} matches no file", help)
    if not astray and not is_stream(load.main):
        with suppress(OSError):  # a folder that nothing imports may well be closed to us
            yield from _check_unreached_files(load)


def _check_unreached_files(load: ContainerdLoad) -> Iterator[Finding]:
    files, beside = load.files, os.path.dirname(load.main)
    distro = distro_owning(files, load.main)
    if distro and distro.merges_drop_ins(files, load.release):
        yield from check_merged_by_k0s(load, distro)
        return
    reached = {files.absolute(name) for name in load.record.imported_by}
    real_paths: set[str] = set()
    # certs.d holds no drop-ins, and has findings of its own.
    names = (name for name in files.names(beside or ".") if name.endswith(".d") and name != "certs.d")
    for folder in (os.path.join(beside, name) for name in names):
        paths = [os.path.join(folder, name) for name in files.names(folder) if name.endswith(".toml")]
        paths = [path for path in paths if files.absolute(path) not in reached]
        if paths:
            real_paths = real_paths or {files.real(source.name) for source in load.record.sources}
            paths = [path for path in paths if files.real(path) not in real_paths and files.is_file(path)]
        if paths:
            pattern = f"{files.absolute(folder)}/*.toml"
            help = (
                f'add "{pattern}" to imports in {load.main}; '
                "containerd follows only imports that a file writes, whatever its dump shows"
            )
            if meant := _on_its_node(load, folder):
                help = f"if these files are a copy of a node's, add --as {meant}"
            elif distro and load.record.globs:
                help = f"move them to {os.path.dirname(load.record.globs[-1].pattern)}"
            elif distro:
                help = distro.how_to_import(files, load.release, pattern)
            yield finding(
                "file-not-imported",
                Origin(paths[0], 1, 1),
                f"no import reaches {some_of([os.path.basename(path) for path in paths])}",
                help,
                [Related(Origin(path, 1, 1), "not loaded either") for path in paths[1:]],
            )


def _on_its_node(load: ContainerdLoad, folder: str) -> str | None:
    """Where the main file belongs, if it imports a folder of this one's name from somewhere else."""
    if not load.files.is_node:
        for glob in load.record.globs:
            above, name = os.path.split(os.path.dirname(glob.item.value))
            is_elsewhere = above.startswith("/") and above != os.path.dirname(load.files.absolute(folder))
            if is_elsewhere and name == os.path.basename(folder):
                return os.path.join(above, "containerd.toml" if above == "/etc/k0s" else "config.toml")
    return None


def stale_finding(load: ContainerdLoad, stale: Source) -> Finding:
    if header_of(stale)["kind"] == DROP_IN:
        message = "this drop-in's config version is no longer that of the other files, and overrides theirs"
    elif load.release.merges_plugin_tables:
        message = "this release does not need this generated file, which hides edits of the others"
    else:
        message = "this generated file no longer matches the other files, and overrides them"
    return finding("stale-generated-file", Origin(stale.name, 1, 1), message, RUN_SYNC)
