"""`systemd.check`"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._checks.check import checks_in, common_checks
from ..._checks.findings import Finding
from ..._checks.runner import findings_of, run_checks
from ..._host.files import Files, StrPath, naming_failures
from ._search import service_name
from ._service import Service

CHECKS = [*common_checks(), *checks_in("._checks", beside=__name__)]


def check(
    unit: str, *, root: StrPath | None = None, ignore: Iterable[str] = (), show_secrets: bool = False
) -> list[Finding]:
    """Find what makes systemd refuse a service, and what it drops from the command line with only a log line.

    >>> [found.code for found in check("kubelet.service", root="host")]
    ['unreadable-file']
    """
    name = service_name(unit)

    def loads() -> Iterator[Service]:
        with naming_failures(root, name):
            service = Service(Files(root), name)
        yield service

    return run_checks(loads(), CHECKS, ignore=ignore, show_secrets=show_secrets)


def service_findings(service: Service) -> list[Finding]:
    """The findings of `check` for a service that is already loaded, for a check of the whole node."""
    return findings_of(service, CHECKS)
