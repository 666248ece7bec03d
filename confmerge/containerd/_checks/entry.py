"""`containerd.check`: which releases to check a tree on, and which findings to leave out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._checks.codes import known_codes
from ..._checks.findings import Finding, from_error
from ..._checks.review import reviewed
from ..._host.checkout import Rendered, files_for
from ..._host.files import Files, StrPath
from ..._model.errors import ArgumentError, LimitError
from .._facts.key_history import RECORDED_RELEASES
from .._load.load import ContainerdLoad
from .._node.builds import build_for
from .check import findings_of


def check(
    path: StrPath,
    release: StrPath | Sequence[StrPath] | None = None,
    *,
    root: StrPath | None = None,
    ignore: Iterable[str] = (),
    show_secrets: bool = False,
    upgrade_to: StrPath | None = None,
    distro: str | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> list[Finding]:
    """Find what stops containerd or its CRI plugin, and what it silently ignores.

    `release` is as for `load`, or a list of such. Without one, each recorded release that accepts the
    main file's version is checked. A finding lists those that it affects. A tree that cannot be
    loaded gives findings, not an exception.

    With `upgrade_to`, the findings are only what would stop, be lost, be removed or pull from
    elsewhere on that release, so none means that the upgrade is safe. No comment silences these.

    >>> [(finding.code, finding.releases) for finding in check("config.toml")]
    [('table-replaced', ('1.6.39', '1.7.34'))]
    >>> check("config.toml", "2.0", upgrade_to="2.1")
    []
    """
    ignored = known_codes(ignore, "check", "upgrade")
    files = files_for(path, root, node_path, rendered)
    main = files.main_name(path)
    names: list[Any] = [] if release is None else [release]
    if isinstance(release, (list, tuple)):
        names = list(dict.fromkeys(release))
    if upgrade_to is not None and not names:
        help = "add --containerd with the release that runs now, or with auto"
        raise ArgumentError("an upgrade needs the release that it starts from", help=help)
    builds = [build_for(name, files, main, distro) for name in names]
    try:
        loads = (ContainerdLoad(files, main, build) for build in builds)
        if upgrade_to is None:
            findings = findings_of(loads if builds else _on_all(files, main, distro), ignored, show_secrets)
        else:
            findings = _upgrades(loads, upgrade_to, distro, show_secrets)
    except LimitError as error:
        findings = [from_error(error)]
    return reviewed(findings, files, ignored, show_secrets, obeys=upgrade_to is None)


def _on_all(files: Files, main: str, distro: str | None) -> Iterator[ContainerdLoad]:
    newest = ContainerdLoad(files, main, build_for(RECORDED_RELEASES[-1], files, main, distro))
    version = newest.versions.declared.get(main)
    for older in RECORDED_RELEASES[:-1]:
        if not version or version.value <= older.highest_version:
            yield ContainerdLoad(files, main, build_for(older, files, main, distro))
    yield newest


def _upgrades(
    loads: Iterable[ContainerdLoad], release: StrPath, distro: str | None, show_secrets: bool
) -> list[Finding]:
    from .upgrade import upgrade_findings  # a plain check need not pay for importing it

    findings: list[Finding] = []
    for now in loads:
        build = build_for(release, now.files, now.main, distro, successor_of=now.build)
        later = ContainerdLoad(now.files, now.main, build)
        found_now, found_later = (findings_of([load], show_secrets=show_secrets) for load in (now, later))
        findings += upgrade_findings(now, later, found_now, found_later, show_secrets)
    return list(dict.fromkeys(findings))
