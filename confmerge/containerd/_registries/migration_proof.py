"""The promise of a migration to hosts.toml: pulls go where they did, at every step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._base.errors import ConfigError, Origin
from ..._base.keys import format_key
from ..._host.writing import Write
from ..._install.proof import refuse_new_errors
from ..._report.changes import differing
from ..._report.codes import finding, some_of
from ..._report.findings import Finding, to_error
from .._check.check import CheckedLoad
from .._load.prediction import Prediction
from .._load.settings import meaning
from .changes import loopback_note
from .endpoints import Registries
from .migration_goal import Goal
from .names import DEFAULT
from .presence import REGISTRY


def after_writes(before: Prediction, writes: Sequence[Write]) -> Prediction:
    return before.after({write.path: write.content for write in writes})


def prove(goal: Goal, writes: list[Write], force: bool) -> list[Finding]:
    now, before = goal.now, goal.now.prediction
    after = Registries(after_writes(before, writes))
    fresh = refuse_new_errors(CheckedLoad(before), CheckedLoad(after.prediction))
    _refuse_other_changes(before, after.prediction)
    warnings, written = [], {write.path for write in writes}
    for name in dict.fromkeys([*goal.names, *after.named]):
        route, wanted = after.route(name), goal.route(name)
        if (failure := route.failure or after.certificate_failure(name)) and not _fails_now(now, name):
            raise failure
        if (file := route.folder and route.folder.file) and file.fault and file.source.name in written:
            message = f"containerd would reject the hosts.toml for {name}: {file.fault.message}"
            origin = next((host.origin for host in wanted.hosts if host.origin.line), Origin(before.main))
            raise ConfigError(message, origin, code="rejected-hosts-file", help=file.fault.help)
        if route.behaviour != wanted.behaviour:
            warnings.append(_taken_over(goal, after, name, force))
    _refuse_unsafe_steps(goal, after, writes)
    for found in (found for found in fresh if found.code == "no-unpack-config"):
        error = to_error(found)
        error.help = "without mirrors, the transfer service would pull; set use_local_image_pull = true first"
        raise error
    help = "name each that you use with --keep, and it stays plain HTTP"
    return [*warnings, *_news(goal, after), *loopback_note(now, after, help), *fresh]


def _fails_now(now: Registries, name: str) -> bool:
    return bool(now.route(name).failure or now.certificate_failure(name))


def _taken_over(goal: Goal, after: Registries, name: str, force: bool) -> Finding:
    """Files that lay unread decide for a registry. Unasked, they may only add certificates."""
    route, wanted, is_named = after.route(name), goal.route(name), name in goal.names or name == DEFAULT
    origin = route.folder.origin if route.folder else Origin(after.prediction.main)
    old, new = (some_of([str(host) for host in one.used]) or "nothing" for one in (wanted, route))
    message = f"pulls from {name} would try {new}, in place of {old}"
    message = f"this comes alive, so {message}" if route.folder else message
    has_same_urls = [host.url for host in route.used] == [host.url for host in wanted.used]
    was_meant = has_same_urls or bool(goal.now.config_path.origin.line and goal.now.config_path.value)
    if not route.folder or not (force or (was_meant and not is_named)):
        help = "bring the two in line, move this away, or let it take over with --force"
        help = help if route.folder else f"{DEFAULT} needs containerd 1.6.17"
        raise ConfigError(message, origin, code="side-effect", help=help)
    return finding("comes-alive", origin, message, "check that it is still right", by="plan")


def _refuse_other_changes(before: Prediction, after: Prediction) -> None:
    for key, old, new in differing(meaning(before), meaning(after)):
        is_ours = key[:3] == REGISTRY and (key[3] in ("mirrors", "config_path") or key[5:6] == ("tls",))
        if not is_ours and (side := old if old and not old.traced.is_built_in else new or old):
            message = f"{format_key(after.spell(key))} would change too on {after.release}"
            help = "run `confmerge sync`, and mend what `confmerge check` reports"
            raise ConfigError(message, side.traced.origin, code="side-effect", help=help)


def _refuse_unsafe_steps(goal: Goal, after: Registries, writes: list[Write]) -> None:
    """If containerd restarts between two edits of the config, it must have the old endpoints or the new."""
    now, sources = goal.now, {source.name for source in goal.now.prediction.record.sources}
    if _stops_cri(now):
        return
    for count in (count for count, write in enumerate(writes[:-1], 1) if write.path in sources):
        between = Registries(after_writes(now.prediction, writes[:count]).accepted())
        for name in [*goal.names, DEFAULT]:
            sides = now.route(name).behaviour, after.route(name).behaviour
            if _stops_cri(between) or between.route(name).behaviour not in sides:
                message = f"an interruption of this change could lose the endpoints of {name}"
                help = "put the registry settings in one file first"
                raise ConfigError(message, Origin(writes[count - 1].path), code="unsafe-steps", help=help)


def _stops_cri(registries: Registries) -> bool:
    return bool(registries.mirrors or registries.tls) and not registries.is_legacy


def _news(goal: Goal, after: Registries) -> Iterator[Finding]:
    """What is different afterwards, although the URLs are the same."""
    now = goal.now
    secured = {host.host for name in after.named for host in after.route(name).used if host.scheme == "https"}
    for host in goal.tls:
        if host in secured - {DEFAULT} and host not in now.tls:
            message = f"containerd 2.x ignores these TLS settings for {host}; in hosts.toml they come alive"
            yield finding(
                "comes-alive", goal.tls[host].origin, message, "check that they are still right", by="plan"
            )
    if now.local_because and after.puller == "transfer":
        message = "from containerd 2.1, the transfer service pulls once these settings are gone"
        help = "to stay with the local puller, set use_local_image_pull = true"
        yield finding("puller-changes", now.local_because.origin, message, help, by="plan")
