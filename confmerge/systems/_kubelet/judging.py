"""Judge the kubelet's files under each version that may read them, and weigh what only some refuse."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding
from ..._checks.shared_codes import BAD_FLAG
from ..._model.frozen import replace
from .builds import KubeletBuild
from .command_checks import command_findings
from .in_force import startups_of
from .load import KubeletLoad
from .startup import Startup, startup_findings

_ASK_FOR_VERSION = "--kubelet VERSION or --kubelet auto settles whether that is this node's"
_own: WeakKeyDictionary[KubeletLoad, list[list[Finding]]] = WeakKeyDictionary()


@check(BAD_FLAG, needs=is_sound)
def check_start(load: KubeletLoad) -> list[Finding]:
    """Report what the files and flags alone show to stop the kubelet, and the keys that it ignores."""
    return _weighed(load, _own_findings(load), _own_findings(load))


def judged(load: KubeletLoad, find: Callable[[Startup], Iterable[Finding]]) -> list[Finding]:
    """The findings of `find`, which is run for each version that may read the files.

    Its messages must not name the version, so that equal findings can be told.
    """
    found = [list(find(startup)) for startup in startups_of(load)]
    if len(found) == 1:
        return found[0]
    return _weighed(load, found, [[*own, *more] for own, more in zip(_own_findings(load), found)])


def _own_findings(load: KubeletLoad) -> list[list[Finding]]:
    """For each of the load's versions, the findings about the files and flags alone."""
    if load not in _own:
        _own[load] = [
            [*command_findings(load, build), *startup_findings(startup)]
            for build, startup in zip(load.builds, startups_of(load))
        ]
    return _own[load]


def _weighed(load: KubeletLoad, found: list[list[Finding]], all_found: list[list[Finding]]) -> list[Finding]:
    """Merge the findings of the versions. An error stays one only if no version starts.

    `found` has the findings to report for each version. `all_found` has these and all others, from which
    it follows which versions fit the files best.
    """
    holding: dict[tuple[object, ...], dict[int, Finding]] = {}
    for index, findings in enumerate(found):
        for one in findings:
            holding.setdefault((one.code, one.origin, one.message, one.severity), {})[index] = one
    errors = [_count(findings, "error") for findings in all_found]
    fitting = [index for index, count in enumerate(errors) if count == min(errors)]
    warnings = {index: _count(all_found[index], "warning") for index in fitting}
    likely = {index for index in fitting if warnings[index] == min(warnings.values())}

    weighed = []
    for by_index in holding.values():
        *_, newest = by_index.values()
        if len(by_index) == len(found):
            weighed.append(newest)
            continue
        versions = ", ".join(_ranges(load.builds, list(by_index)))
        named = replace(newest, message=f"{newest.message} (kubelet {versions})")
        if newest.severity != "error":
            is_kept = bool(by_index.keys() & likely)
        elif load.definition.is_for_write:
            # Which versions fit best may change as one fault is mended, and that must not make a new error.
            is_kept = _suits_none(newest, found) or _exclude_each_version(all_found)
        else:
            is_kept = bool(by_index.keys() & fitting)
        if is_kept:
            weighed.append(named)
        elif newest.severity == "error":
            weighed.append(replace(named, severity="note", help=f"{named.help}; {_ASK_FOR_VERSION}"))
    return weighed


def _suits_none(error: Finding, found: list[list[Finding]]) -> bool:
    """Whether every version dies of the error's line or ignores it, so that no write should add the line."""
    faults = ({other.origin for other in findings if other.severity != "note"} for findings in found)
    return all(error.origin in origins for origins in faults)


def _exclude_each_version(found: list[list[Finding]]) -> bool:
    """Whether no version would start even if the lines that stop all of them were mended."""
    fatal = [{one.origin for one in findings if one.severity == "error"} for findings in found]
    shared = set.intersection(*fatal)
    return all(origins - shared for origins in fatal)


def _count(findings: Iterable[Finding], severity: str) -> int:
    """How many faults there are. Versions may word one fault differently, but give it as often."""
    return sum(found.severity == severity for found in findings)


def _ranges(builds: Sequence[KubeletBuild], indexes: list[int]) -> Iterator[str]:
    """Yield each run of versions as a text such as `1.24 to 1.26`, or `1.35 and later`."""
    starts = [index for index in indexes if index - 1 not in indexes]
    ends = [index for index in indexes if index + 1 not in indexes]
    for start, end in zip(starts, ends):
        if end == len(builds) - 1:
            yield f"{builds[start].version} and later"
        else:
            yield " to ".join(dict.fromkeys([builds[start].version, builds[end].version]))
