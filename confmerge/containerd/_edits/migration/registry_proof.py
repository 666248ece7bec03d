"""Prove the promise of a migration to hosts.toml: pulls go where they did before."""

from __future__ import annotations

from collections.abc import Iterator

from ...._checks.findings import Finding, finding, some_of, to_error
from ...._host.writing import Write, changes_of
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError, Origin
from ...._writes.refusals import SIDE_EFFECT
from ..._checks.hosts_file import REJECTED_HOSTS_FILE
from ..._checks.pod_failures import NO_UNPACK_CONFIG
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._registries.changes import loopback_note
from ..._registries.endpoints import Registries
from ..._registries.names import DEFAULT
from .registry_goal import Goal

COMES_ALIVE = Code(
    "comes-alive",
    "warning",
    "TLS settings that 2.x ignored, or files that nothing read, take effect after the migration.",
    tags=[Tag.OF_PLAN],
)
PULLER_CHANGES = Code(
    "puller-changes",
    "note",
    "From 2.1, the transfer service does the pulls once the migration is made.",
    tags=[Tag.OF_PLAN],
)


def prove_endpoints(goal: Goal, writes: list[Write], force: bool) -> list[Finding]:
    """Raise unless the writes give each registry the endpoints of the goal. Return the warnings."""
    now, before = goal.now, goal.now.load
    after = Registries(before.after(changes_of(writes)).accepted())
    warnings, written = [], {write.path for write in writes}
    for name in dict.fromkeys([*goal.names, *after.named]):
        route, wanted = after.route(name), goal.route(name)
        if (failure := route.failure or after.certificate_failure(name)) and not _fails_now(now, name):
            raise failure
        if (file := route.folder and route.folder.file) and file.fault and file.source.name in written:
            message = f"containerd would reject the hosts.toml for {name}: {file.fault.message}"
            origin = next((host.origin for host in wanted.hosts if host.origin.line), Origin(before.main))
            raise ConfigError(message, origin, code=REJECTED_HOSTS_FILE, help=file.fault.help)
        if route.behaviour != wanted.behaviour:
            warnings.append(_taken_over(goal, after, name, force))
    _refuse_puller_that_cannot_unpack(before, after.load)
    help = "name each that you use with --keep, and it stays plain HTTP"
    return [*warnings, *_other_changes(goal, after), *loopback_note(now, after, help)]


def _fails_now(now: Registries, name: str) -> bool:
    return bool(now.route(name).failure or now.certificate_failure(name))


def _taken_over(goal: Goal, after: Registries, name: str, force: bool) -> Finding:
    """Warn or raise for a registry whose endpoints would miss the goal, as when unread files take over.

    Without `force`, it is a warning only if the migration does not concern the registry, and either the
    URLs stay the same or a file has set `config_path` already.
    """
    route, wanted, is_named = after.route(name), goal.route(name), name in goal.names or name == DEFAULT
    origin = route.folder.origin if route.folder else Origin(after.load.main)
    old, new = (some_of([str(host) for host in path.used]) or "nothing" for path in (wanted, route))
    message = f"pulls from {name} would try {new}, in place of {old}"
    message = f"this comes alive, so {message}" if route.folder else message
    has_same_urls = [host.url for host in route.used] == [host.url for host in wanted.used]
    was_meant = has_same_urls or bool(goal.now.config_path.origin.line and goal.now.config_path.value)
    if not route.folder or not (force or (was_meant and not is_named)):
        help = "bring the two in line, move this away, or let it take over with --force"
        help = help if route.folder else f"{DEFAULT} needs containerd 1.6.17"
        raise ConfigError(message, origin, code=SIDE_EFFECT, help=help)
    return finding(COMES_ALIVE, origin, message, "check that it is still right")


def _refuse_puller_that_cannot_unpack(before: ContainerdLoad, after: ContainerdLoad) -> None:
    """Raise if the migration hands pulls to a transfer service that could not unpack the images.

    Elsewhere this finding is a warning. Here it refuses, since the user has not asked for another puller.
    """
    old, new = (
        [found for found in JUDGE.findings(load) if found.code == NO_UNPACK_CONFIG]
        for load in (before, after)
    )
    if len(new) > len(old):
        error = to_error(new[0])
        error.help = "without mirrors, the transfer service would pull; set use_local_image_pull = true first"
        raise error


def _other_changes(goal: Goal, after: Registries) -> Iterator[Finding]:
    """Findings for what changes although the URLs stay: TLS settings take effect, or the puller changes."""
    now = goal.now
    secured = {host.host for name in after.named for host in after.route(name).used if host.scheme == "https"}
    for host in goal.tls:
        if host in secured - {DEFAULT} and host not in now.tls:
            message = f"containerd 2.x ignores these TLS settings for {host}; in hosts.toml they come alive"
            yield finding(COMES_ALIVE, goal.tls[host].origin, message, "check that they are still right")
    if now.local_because and after.puller == "transfer":
        message = "from containerd 2.1, the transfer service pulls once these settings are gone"
        help = "to stay with the local puller, set use_local_image_pull = true"
        yield finding(PULLER_CHANGES, now.local_because.origin, message, help)
