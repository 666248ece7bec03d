"""What makes the kubelet refuse its command line: `NewKubeletCommand` in cmd/kubelet/app/server.go."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_FLAG
from ..._model.keys import format_key
from ..._model.suggestions import nearest_name
from .builds import KubeletBuild, any_version, recorded_builds
from .command_line import CommandLine, GivenFlag, StrayWord
from .flag_values import flag_type
from .load import KubeletLoad

_PRINTS_AND_EXITS = {"--help": (True,), "--version": ("true", "raw")}
# The flags that only a vendor's build has, by the path of that build. Every node of GKE is given this one.
_VENDORS_FLAGS = {"/home/kubernetes/bin/kubelet": ("--pod-sysctls",)}


def command_findings(load: KubeletLoad, build: KubeletBuild) -> Iterator[Finding]:
    """Report the flags, values and words that one version refuses."""
    if not load.are_words_certain:
        return
    command = CommandLine(load.words, {**any_version().flags, **build.flags})
    vendors_flags = _VENDORS_FLAGS.get(load.program.value, ()) if load.program else ()
    for given in command.given:
        if given.name in vendors_flags:
            continue
        if given.name not in build.flags:
            yield _unknown(given, build)
        elif given.value is None and given.flag and not (given.text == "" and load.lacks_boot_variables):
            wanted = flag_type(given.name, given.flag).wording
            lack = "has no value" if given.text is None else f"takes {wanted}"
            yield finding(
                BAD_FLAG, given.origin, f"the kubelet will not start: {given.name} {lack}", "mend it"
            )
        elif given.value in _PRINTS_AND_EXITS.get(given.name, ()):
            message = f"with {given.name}, the kubelet only prints a text and exits"
            yield finding(BAD_FLAG, given.origin, message, "take it out")
    yield from map(_stray, command.stray[:1])  # the others mostly belong to the same value


def _unknown(given: GivenFlag, build: KubeletBuild) -> Finding:
    message = f"the kubelet will not start: it has no flag {given.name}"
    if not (having := [other.minor for other in recorded_builds() if given.name in other.flags]):
        found = finding(BAD_FLAG, given.origin, message, _nearest(given.name, build))
        if not build.is_complete:
            message = f"no kubelet that confmerge knows has {given.name}; if this one lacks it too, it exits"
            help = f"{found.help}; --kubelet auto asks the binary"
            return finding(BAD_FLAG, given.origin, message, help, severity="warning")
        return found
    if build.minor < having[0]:
        return finding(BAD_FLAG, given.origin, f"{message}, which came with 1.{having[0]}", "take it out")
    if build.minor <= having[-1]:  # a vendor has left it out
        return finding(BAD_FLAG, given.origin, message, "take it out")
    help = "take it out"
    if given.flag and given.flag.key and build.keys.find(given.flag.key):
        help += f", and set {format_key(given.flag.key)} in the config file"
    return finding(BAD_FLAG, given.origin, f"{message}, which 1.{having[-1] + 1} removed", help)


def _nearest(name: str, build: KubeletBuild) -> str:
    """The help for a flag that no recorded version has."""
    if near := nearest_name(name, build.flags, 0.85):
        return f"did you mean {near}?"
    if near := nearest_name(name, map(str, build.keys.members), 0.9):
        return f"it has no flag for that; set {near} in the config file"
    return "take it out; `kubelet --help` lists the flags"


def _stray(stray: StrayWord) -> Finding:
    """The message does not quote the word, which may be a part of a credential."""
    word, before = stray
    what = "a word" if word.value else "an empty word"
    place = f"after {before.name}" if before else "before its flags"
    help = "take it out; quote a value with spaces, and write a variable of many flags without braces"
    if before and before.flag and before.flag.is_switch and word.value.lower() in ("true", "false"):
        help = f"write {before.name}={word.value.lower()}"
    elif not word.value:
        help = "write an empty variable as $NAME, since ${NAME} always makes a word"
    return finding(BAD_FLAG, word.origin, f"the kubelet will not start: {what} {place} is no flag", help)
