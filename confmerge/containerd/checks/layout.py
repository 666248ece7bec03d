"""Files and imports: what is never loaded, and what is out of date."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ...errors import Origin, Related
from ...files import is_stream
from ...findings import Finding
from ...sources import Source
from ..ownership import DROP_IN, header_of
from ..prediction import Prediction
from .codes import RUN_SYNC, finding, some_of


def check_imports(prediction: Prediction) -> Iterator[Finding]:
    astray = False
    for item, _, matches in prediction.record.globs:
        if prediction.release.globs_from_working_directory and not item.value.startswith("/"):
            astray = True
            absolute = prediction.files.absolute(os.path.join(os.path.dirname(item.source.name), item.value))
            yield finding(
                "relative-glob",
                item.origin,
                f"this release expands {item.value} against the daemon's working directory, not this folder",
                f'write "{os.path.normpath(absolute)}"',
            )
        elif not matches:
            help = "nothing to do if the folder is meant to be empty"
            yield finding("glob-matches-nothing", item.origin, f"{item.value} matches no file", help)
    if not astray and not is_stream(prediction.main):
        with suppress(OSError):  # a folder that nothing imports may well be closed to us
            yield from _check_unreached_files(prediction)


def _check_unreached_files(prediction: Prediction) -> Iterator[Finding]:
    files, beside = prediction.files, os.path.dirname(prediction.main)
    reached = {files.absolute(name) for name in prediction.record.imported_by}
    real_paths: set[str] = set()
    for folder in (os.path.join(beside, name) for name in files.names(beside or ".") if name.endswith(".d")):
        paths = [os.path.join(folder, name) for name in files.names(folder) if name.endswith(".toml")]
        paths = [path for path in paths if files.absolute(path) not in reached]
        if paths:
            real_paths = real_paths or {files.real(source.name) for source in prediction.record.sources}
            paths = [
                path
                for path in paths
                if files.real(path) not in real_paths and os.path.isfile(files.real(path))
            ]
        if paths:
            yield finding(
                "file-not-imported",
                Origin(paths[0], 1, 1),
                f"no import reaches {some_of([os.path.basename(path) for path in paths])}",
                f'add "{files.absolute(folder)}/*.toml" to imports in {prediction.main}; '
                "containerd follows only imports that a file writes, whatever its dump shows",
                [Related(Origin(path, 1, 1), "not loaded either") for path in paths[1:]],
            )


def stale_finding(prediction: Prediction, stale: Source) -> Finding:
    if header_of(stale)["kind"] == DROP_IN:
        message = "this drop-in's config version is no longer that of the other files, and overrides theirs"
    elif prediction.release.merges_plugin_tables:
        message = "this release does not need this generated file, which hides edits of the others"
    else:
        message = "this generated file no longer matches the other files, and overrides them"
    return finding("stale-generated-file", Origin(stale.name, 1, 1), message, RUN_SYNC)
