"""Simulate the daemon's start, in which a failing plugin also stops the plugins that need it.

Follows `New` in containerd's server.go.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from ..._checks.findings import Finding, finding
from ..._model.codes import Code, Tag
from ..._model.errors import Related
from ..._model.tree import Traced
from .._facts.plugins import CRI, IMAGES, RUNTIME, SERVER, short_name
from .._facts.startup import PREFIX, TASKS, needs_of
from .._load.load import ContainerdLoad
from .._load.versions import listed
from .cri import cri_faults
from .daemon import daemon_faults
from .faults import DAEMON, MISSING_PLUGIN, Fault, related_lines
from .listeners import listener_faults
from .plugins import Need, listed_name, missing_plugin_texts, named_needs, registered
from .values import value_faults

NEEDED_PLUGIN_DISABLED = Code(
    "needed-plugin-disabled",
    "error",
    "A plugin is in `disabled_plugins`, but CRI or a required plugin needs it, directly or through "
    "other plugins.",
)
PLUGIN_NOT_CONFIGURED = Code(
    "plugin-not-configured",
    "error",
    "A plugin skips itself at start-up because it lacks settings, but it is required, or another "
    "setting names it.",
    tags=[Tag.MENDED_BY_NODE],
)
PLUGIN_FAILS = Code(
    "plugin-fails",
    "warning",
    "A plugin refuses its settings and does not start. The daemon and CRI still start without the plugin.",
)


_GRPC_SERVER = SERVER + "grpc"


class Boot:
    """Works out which plugins start, and why the others do not.

    `more` holds faults that the config alone does not show, such as a missing file.
    """

    def __init__(self, load: ContainerdLoad, more: Iterable[Fault] = ()) -> None:
        self._load = load
        self._registered = registered(load)
        self._needs = needs_of(load.release.number)
        self._named_needs: dict[str, list[Need]] = {}
        for need in named_needs(load):
            self._named_needs.setdefault(need.plugin, []).append(need)
        self._own_faults: dict[str, list[Fault]] = {}
        self._skipped: dict[str, Fault] = {}
        self._causes: dict[str, list[Fault]] = {}
        self._add(chain(daemon_faults(load), value_faults(load), cri_faults(load), more))
        self._add(list(listener_faults(load, self._listens)))
        self._causes.clear()

    def _add(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            if fault.effect == "skips":
                self._skipped.setdefault(fault.plugin, fault)
            else:
                self._own_faults.setdefault(fault.plugin, []).append(fault)

    def is_on(self, plugin: str) -> bool:
        """Whether the daemon tries to start a plugin: it is neither disabled nor left unconfigured."""
        if plugin in (CRI, SERVER + "grpc-tcp") and self._load.cri_disabled_by:
            return False
        return not self._registered.get(plugin) and plugin not in self._skipped

    def starts(self, plugin: str) -> bool:
        """Whether a plugin exists, is tried, and starts without a fault."""
        return plugin in self._registered and self.is_on(plugin) and not self._why_fails(plugin)

    def _listens(self, plugin: str) -> bool:
        """Whether a plugin gets as far as listening on its address, which a failing server does not.

        CRI counts even if it fails. That failure is an error anyway, so a fault in its address is reported
        too.
        """
        return self.is_on(plugin) and (plugin in (DAEMON, CRI) or not self._why_fails(plugin))

    def _why_fails(self, plugin: str) -> list[Fault]:
        """Every fault that makes a plugin fail: its own faults, and those of the plugins that it needs."""
        if plugin not in self._causes:
            causes = [fault for fault in self._own_faults.get(plugin, ()) if fault.effect == "fails"]
            for name in self._needs.get(plugin, ()):
                if "*" in name:
                    causes += self._why_type_unavailable(plugin, name)
                else:
                    causes += self._why_unavailable(plugin, name)
            for need in self._named_needs.get(plugin, ()):
                if need.needed in self._registered:
                    causes += self._why_unavailable(plugin, need.needed, need.setting)
                elif not self._load.record.faults:  # a file that failed to load may declare the plugin
                    texts = missing_plugin_texts(self._load, need.type, need.setting.value)
                    causes.append(Fault(plugin, MISSING_PLUGIN, need.setting.origin, *texts))
            self._causes[plugin] = list(dict.fromkeys(causes))
        return self._causes[plugin]

    def _why_type_unavailable(self, plugin: str, pattern: str) -> list[Fault]:
        """The faults that keep `plugin` from getting the plugins of a `TYPE.*` or `TYPE.*?` pattern."""
        members = [name for name in self._registered if name.startswith(pattern.rstrip("*?"))]
        running = [name for name in members if self.is_on(name)]
        if not running and not pattern.endswith("?"):
            running = [name for name in members if self._registered[name]]
        return [cause for name in running for cause in self._why_unavailable(plugin, name)]

    def _why_unavailable(self, plugin: str, needed: str, setting: Traced | None = None) -> list[Fault]:
        """The faults that keep `plugin` from getting `needed`. `setting` is any line that names `needed`."""
        naming = related_lines((setting, "names it")) if setting else ()
        if item := self._registered.get(needed):
            message = f'the plugin "{item.value}" is disabled, but {plugin.removeprefix(PREFIX)} needs it'
            help = "take it out of disabled_plugins"
            if naming:
                help += ", or name another"
            return [Fault(plugin, NEEDED_PLUGIN_DISABLED, item.origin, message, help, naming)]
        if skip := self._skipped.get(needed):
            message = f"{needed.removeprefix(PREFIX)} is not loaded, since its {skip.message}"
            origin = naming[0].origin if naming else skip.origin
            return [Fault(plugin, PLUGIN_NOT_CONFIGURED, origin, message, skip.help)]
        return self._why_fails(needed) if needed in self._registered else []

    def _fatal_faults(self) -> Iterator[tuple[Fault, tuple[Related, ...]]]:
        """Yield each fault that keeps the daemon from starting, with related lines for its finding."""
        for plugin, faults in self._own_faults.items():
            if self.is_on(plugin):
                yield from ((fault, ()) for fault in faults if fault.effect == "exits" or plugin == DAEMON)
        for name, item in listed(self._load.before_defaults, "required_plugins").items():
            plugins = [plugin for plugin in self._registered if listed_name(self._load, plugin) == name]
            causes = [self._why_unavailable(DAEMON, plugin, item) for plugin in plugins]
            if causes and all(causes) and name not in self._load.disabled:
                for cause in causes[0]:
                    if cause.origin == item.origin or not cause.origin.line:
                        yield cause._replace(origin=item.origin), ()
                    else:
                        yield cause, (Related(item.origin, "this required plugin then fails"),)

    def _errors(self) -> Iterator[tuple[Fault, str, tuple[Related, ...]]]:
        """Yield each fault that is an error, with its consequence and related lines for its finding."""
        yield from ((fault, "containerd will not start", lines) for fault, lines in self._fatal_faults())
        # With CRI disabled, as under Docker, the daemon must still be able to run containers.
        has_cri = not self._load.cri_disabled_by
        service = CRI if has_cri else TASKS
        consequence = "the CRI plugin will not start" if has_cri else "containerd cannot run containers"
        yield from ((fault, consequence, ()) for fault in self._why_unavailable(DAEMON, service))
        yield from (
            (fault, "no client can reach it", ()) for fault in self._why_unavailable(DAEMON, _GRPC_SERVER)
        )

    def findings(self, only: Collection[Fault] | None = None) -> Iterator[Finding]:
        """Yield an error for each fault that stops the daemon or CRI, and a warning for the other faults.

        If `only` is given, just those faults are reported.
        """
        seen = set()
        for fault, consequence, lines in self._errors():
            if _identity(fault) not in seen and (only is None or fault in only):
                seen.add(_identity(fault))
                message, related = f"{fault.message}; {consequence}", fault.related + lines
                yield finding(fault.code, fault.origin, message, fault.help, related, severity="error")
        unused = (CRI, IMAGES, RUNTIME) if self._load.cri_disabled_by else ()
        for plugin in {**self._own_faults, **self._named_needs}:
            if not self.is_on(plugin) or plugin in unused:
                continue
            for fault in self._why_fails(plugin):
                # Do not warn about a plugin that someone chose to disable, or about a built-in default.
                is_meant = fault.code == NEEDED_PLUGIN_DISABLED or not fault.origin.line
                is_new = fault.plugin == plugin and _identity(fault) not in seen
                if is_new and not is_meant and (only is None or fault in only):
                    message = f"{fault.message}; containerd starts without {_noun(plugin)}"
                    yield finding(PLUGIN_FAILS, fault.origin, message, fault.help, fault.related)


def _identity(fault: Fault) -> tuple[object, ...]:
    """A key to deduplicate faults by. A disabled plugin is one fault, however many plugins need it."""
    if fault.code == NEEDED_PLUGIN_DISABLED:
        return fault.code, fault.origin
    return fault.code, fault.origin, fault.message


def _noun(plugin: str) -> str:
    return f"its {short_name(plugin)} server" if plugin.startswith(SERVER) else plugin.removeprefix(PREFIX)
