"""`Inquiry`: what the questions to a live node share, and how their answers become findings."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property

from .._checks.findings import Finding, Redacted, finding
from .._checks.shared_codes import NOT_CHECKED
from .._formats.json import JsonSource
from .._host import sockets
from .._model.errors import ConfigError, Origin
from .._model.redactor import Redactor
from .._model.tree import Traced
from .._writes.daemon import one_line
from ..systems.systemd import Service
from ..systems.systemd._manager import MANAGER_SOCKET, NoAnswerError, systemctl_reaches
from .named_lines import Mention, in_command, in_tree, line_named
from .runtime_node import RuntimeNode


class Inquiry:
    """One round of questions to a node. `unasked` gathers a note for each that could not be put."""

    def __init__(self, node: RuntimeNode) -> None:
        self.node = node
        self.files = node.files
        self.runtime = node.running()
        self.has_systemctl = systemctl_reaches(node.files)
        self.unasked: dict[str, Finding] = {}

    @cached_property
    def runs_systemd(self) -> bool:
        """Whether the root is that of a machine on which systemd runs now, and so no copy or image."""
        with suppress(OSError):
            return self.has_systemctl or bool(sockets.listener(self.files.real(MANAGER_SOCKET)))
        return False

    def runtime_listens(self) -> bool | None:
        """None if this user may not connect to the runtime's socket."""
        try:
            return bool(self.runtime.find())
        except ConfigError:
            return None

    def could_not_ask(self, what: str, why: str, help: str, origin: Origin) -> None:
        self.unasked.setdefault(what, finding(NOT_CHECKED, origin, f"{what}: {one_line(why)}", help))

    def help_to_reach(self, otherwise: str) -> str:
        """Say how to run `doctor` so that it can ask more, or `otherwise` if it runs that way already."""
        ways = []
        if os.geteuid() != 0:
            ways.append("as root")
        if self.files.real("/") != "/":
            ways.append("on the node itself")
        return f"run `doctor` {', '.join(ways)}" if ways else otherwise

    def journal_not_read(self, error: NoAnswerError, origin: Origin) -> None:
        what = "the journal was not read, so failed pods and a service's last words are not seen"
        help = self.help_to_reach("read the services' logs where this node keeps them")
        self.could_not_ask(what, str(error), help, origin)

    def quoting(self, message: str, words: str) -> str:
        """A message that ends with a daemon's own words, on one line, and with credentials hidden."""
        if not words:
            return message
        kubelet = self.node.kubelet
        hidden = Redactor([*self.node.sources, *(kubelet.sources if kubelet else ())]).text(words)
        return Redacted(f"{message}: {one_line(hidden)}", f"{message}: {one_line(words)}")

    def line_for(self, words: str, *, kubelet: bool = False, runtime: bool = False) -> Origin | None:
        """The line that a message names, among the kubelet's settings, or the runtime's and its network's."""
        node = self.node
        mentions: list[Mention] = []
        loaded: list[str] = []
        if runtime:
            mentions += [*in_tree(node.load.tree), *in_command(_arguments(node.launch.service))]
            mentions += self._in_networks()
            loaded += [source.name for source in node.load.record.sources if source.is_file]
        if kubelet and node.kubelet:
            load = node.kubelet.load
            # The flags come first, since a flag beats a file's line for the same key.
            mentions += [*in_command(load.words), *in_tree(load.tree)]
            loaded += [source.name for source in load.record.sources if source.is_file]
            node.sources += node.kubelet.sources
        return line_named(words, mentions, loaded) if words else None

    def _in_networks(self) -> list[Mention]:
        mentions: list[Mention] = []
        for path in self.node.networks:
            with suppress(OSError, ConfigError):
                source = self.files.parse(path, self.files.read(path), JsonSource)
                self.node.sources.append(source)
                mentions += () if source.faults else in_tree(source.tree())
        return mentions


def _arguments(service: Service | None) -> list[Traced]:
    return service.arguments if service else []


def origin_of_unit(service: Service) -> Origin:
    return Origin(service.documents[0].name if service.documents else service.name)
