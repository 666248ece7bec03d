"""The two kinds of rule, `FormRule` and `Relation`, and the findings that they give.

A rule names each setting by its dotted key or by its flag. `*` stands for each item of a list or a map, and
`featureGates.Name` for whether that feature is on.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Union

from ...._checks.findings import Finding, finding
from ...._checks.shared_codes import BAD_VALUE, UNUSABLE_VALUE
from ...._formats.unit_files import UnitFile
from ...._model.codes import Code
from ...._model.errors import Related
from ...._model.frozen import replace
from ...._model.keys import Key, format_key, is_under
from ...._model.suggestions import nearest_name
from ...._model.tree import Traced
from ...._model.tuples import NamedTuple
from ..._value_forms import Form
from ..in_force import Startup

SETTINGS_CONFLICT = Code(
    "settings-conflict",
    "error",
    "The kubelet does not start, since a key or a flag needs a feature gate or another setting, or cannot "
    "go with one. `related` has the other lines.",
)

_GATE = "featureGates."
_LAST = 10_000  # beyond any minor version


class Effect(NamedTuple):
    """What comes of a broken rule. Unless the effect is fatal, the finding is a warning."""

    wording: str
    is_fatal: bool = True


NO_START = Effect("the kubelet will not start")
NO_POD = Effect("the kubelet will run no pod")
IGNORED = Effect("the kubelet ignores this", is_fatal=False)


def since(minor: int) -> range:
    return range(minor, _LAST)


def until(minor: int) -> range:
    """The minor versions up to and including this one."""
    return range(minor + 1)


class FormRule(NamedTuple):
    """The form that the value of each of some settings must have."""

    settings: str  # with spaces between them
    form: Form
    minors: range = since(0)
    when: Callable[[Startup], object] | None = None
    effect: Effect = NO_START
    is_of_names: bool = False  # the form is that of a map's names, and not of its values

    def findings(self, startup: Startup) -> Iterator[Finding]:
        for setting in self.settings.split():
            for key, traced in written(startup, setting):
                judged = key[-1] if self.is_of_names else traced.plain()
                if not self.form.fits(judged) and (not self.when or self.when(startup)):
                    yield from self._refusal(startup, key, traced, judged)

    def _refusal(self, startup: Startup, key: Key, traced: Traced, judged: Any) -> Iterator[Finding]:
        near = nearest_name(judged, self.form.choices, 0.6) if isinstance(judged, str) else None
        if self.form.choices and not startup.build.is_recorded and not _is_slip(judged, self.form.choices):
            return  # a newer version may have more choices
        demand = f"{name_of(startup, key)} takes {self.form.wording}"
        if self.is_of_names:
            demand = f"{name_of(startup, key[:-1])} cannot have {judged!r}: it takes {self.form.wording}"
        help = f"did you mean {near}?" if near else "correct it, or remove it"
        code = BAD_VALUE if self.effect.is_fatal else UNUSABLE_VALUE
        yield finding(code, traced.origin, f"{self.effect.wording}: {demand}", help)


class Relation(NamedTuple):
    """A condition that several settings must meet together."""

    demand: str  # with `{0}`, `{1}` and so on for the settings' names
    settings: str
    holds: Callable[..., object]  # takes the value of each setting
    help: str
    minors: range = since(0)
    when: Callable[[Startup], object] | None = None
    effect: Effect = NO_START
    code: Code = SETTINGS_CONFLICT

    def findings(self, startup: Startup) -> Iterator[Finding]:
        settings = self.settings.split()
        if self.holds(*(value_of(startup, setting) for setting in settings)):
            return
        if not self.when or self.when(startup):
            keys = [key_of(setting) for setting in settings]
            demand = self.demand.format(*(name_of(startup, key) for key in keys))
            code = self.code if self.effect.is_fatal else UNUSABLE_VALUE
            yield from conflict(startup, keys, f"{self.effect.wording}: {demand}", self.help, code)


Rules = list[Union[FormRule, Relation]]


def needs_gate(
    setting: str, gate: str, minors: range = since(0), is_used: Callable[[Any], object] = bool
) -> Relation:
    """The rule that a setting may be used only while a feature is on."""
    return Relation(
        f"{{0}} needs the feature gate {gate}",
        f"{setting} {_GATE}{gate}",
        lambda value, is_on: is_on or not is_used(value),
        "turn the gate on, or remove the setting",
        minors,
    )


def gate_is_on(gate: str) -> Callable[[Startup], bool]:
    return lambda startup: startup.gate(gate)


def joins_cluster(startup: Startup) -> bool:
    """Whether the kubelet has an API server. If the flags are not all known, it most likely has one."""
    return bool(value_of(startup, "--kubeconfig")) or not startup.load.is_command_known


def apply(rules: Iterable[FormRule | Relation], startup: Startup) -> Iterator[Finding]:
    """The findings of the rules that this version has."""
    for rule in rules:
        if startup.build.minor in rule.minors:
            yield from rule.findings(startup)


def conflict(
    startup: Startup, keys: Sequence[Key], message: str, help: str, code: Code = SETTINGS_CONFLICT
) -> Iterator[Finding]:
    """A finding at the setting that was read last, with the other settings as related lines.

    There is none if one of the settings has the wrong type, since its intended value is not known.
    """
    if any(is_under(key, bad.key) or is_under(bad.key, key) for key in keys for bad in startup.mistyped):
        return
    lines = [(line, name_of(startup, key)) for key in keys if (line := _line_to_blame(startup, key))]
    if any(_is_filled_in_at_boot(startup, line) for line, _ in lines):
        return
    found = at_latest(startup, lines, code, message, help)
    if found.severity == "error" and any(_may_be_set_unseen(startup, key) for key in keys):
        found = replace(found, severity="warning", help=f"{help}, unless the script that starts it does so")
    yield found


def _line_to_blame(startup: Startup, key: Key) -> Traced | None:
    """The line that sets a key, or else the null that has brought its default back."""
    return line_of(startup, key) or startup.load.null_in_drop_in(*key)


def _may_be_set_unseen(startup: Startup, key: Key) -> bool:
    """Whether a setting that no line sets may have a value in a wrapper script, or in an unread file."""
    load = startup.load
    if line_of(startup, key) or load.is_command_known:
        return False
    has_flag = any(flag.key and is_under(key, flag.key) for flag in startup.build.flags.values())
    return bool((load.service and has_flag) or (load.flag("--config") and not load.file_trees))


def at_latest(
    startup: Startup, lines: Sequence[tuple[Traced, str]], code: Code, message: str, help: str
) -> Finding:
    """A finding at the line of the latest layer, and within a layer at the first one given."""
    files = [tree.source for tree in startup.load.file_trees]
    ordered = sorted(
        lines, key=lambda one: -(files.index(one[0].source) if one[0].source in files else len(files))
    )
    origin = ordered[0][0].origin if ordered else startup.load.place_for_defaults
    related = [Related(line.origin, f"{name} is set here") for line, name in ordered if line.origin != origin]
    return finding(code, origin, message, help, related)


@cache
def key_of(setting: str) -> Key:
    return (setting,) if setting.startswith("--") else tuple(setting.split("."))


def line_of(startup: Startup, key: Key) -> Traced | None:
    """The line or flag that sets a key, a flag or a gate."""
    if str(key[0]).startswith("--"):
        given = startup.flag(str(key[0]))
        return given and given.find(*key[1:])
    return startup.gate_line(str(key[1])) if f"{key[0]}." == _GATE and key[1:] else startup.find(*key)


def value_of(startup: Startup, setting: str) -> Any:
    """A setting's value. That of a flag that is not given is None."""
    if setting.startswith(_GATE):
        return startup.gate(setting.removeprefix(_GATE))
    if setting.startswith("--"):
        given = startup.flag(setting)
        return given and given.plain()
    return startup.value(*key_of(setting))


def name_of(startup: Startup, key: Key) -> str:
    if str(key[0]).startswith("--"):
        return " in ".join(map(str, key[::-1]))
    return startup.name(*key) if f"{key[0]}." != _GATE else format_key(key[1:] or key)


def written(startup: Startup, setting: str) -> Iterator[tuple[Key, Traced]]:
    """Yield each value that a file or a flag gives a setting, with its key."""
    outer, _, inner = setting.partition(".*")
    key = key_of(outer)
    if found := line_of(startup, key):
        yield from _below(startup, key, found, f"*{inner}".split(".") if outer != setting else [])


def _below(startup: Startup, key: Key, traced: Traced, parts: Sequence[str]) -> Iterator[tuple[Key, Traced]]:
    if not parts:
        if not traced.is_built_in and not _is_filled_in_at_boot(startup, traced):
            yield key, traced
        return
    for part, child in traced.children():
        if parts[0] in ("*", part):
            yield from _below(startup, (*key, part), child, parts[1:])


def _is_filled_in_at_boot(startup: Startup, traced: Traced) -> bool:
    """Whether a flag holds one of systemd's specifiers, such as %H, or a variable of a file under /run."""
    load, text = startup.load, traced.value
    if not (load.service and load.is_from_flag(traced) and isinstance(text, str)):
        return False
    if not text:
        return load.lacks_boot_variables
    # systemd fills in no specifier in an environment file.
    units = [file.name for file in load.service.documents if isinstance(file, UnitFile)]
    return traced.origin.file in units and bool(re.search("%[A-Za-z]", text))


def _is_slip(value: Any, choices: Sequence[str]) -> bool:
    return not isinstance(value, str) or bool(nearest_name(value, choices, 0.9))
