"""Gather the findings of many reports, each once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._model.credentials import redact_message, redact_urls
from .identity import Identity
from .reports import Target


@dataclass(eq=False)
class SharedFinding:
    """A finding that one or more nodes have. `places` holds each file and line at which one has it."""

    code: str
    severity: str
    message: str
    help: str
    target: Target = ()
    places: dict[tuple[str, int | None], None] = field(default_factory=dict)

    def to_dict(self, nodes: list[str]) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": self.severity,
            "message": redact_message(self.message),
            "nodes": nodes,
            "help": redact_message(self.help),
            "places": [{"file": redact_urls(file), "line": line} for file, line in self.places],
            "upgrade_to": dict(self.target) or None,
        }


class SharedFindings:
    """Two findings are one if their messages are the same, or the same but for each node's own name."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, str, Target, str], SharedFinding] = {}
        self._by_general_text: dict[tuple[str, str, Target, str], SharedFinding] = {}

    def add(self, found: dict[str, Any], target: Target, identity: Identity) -> SharedFinding:
        kind = (found["code"], found["severity"], target)
        text, help = found["message"], found.get("help") or ""
        if not (shared := self._by_text.get((*kind, text))):
            general = identity.message(text)
            if shared := self._by_general_text.get((*kind, general)):
                shared.message, shared.help = general, identity.message(help)
            else:
                shared = SharedFinding(found["code"], found["severity"], text, help, target)
                self._by_text[(*kind, text)] = self._by_general_text[(*kind, general)] = shared
        if file := found.get("file"):
            line = found.get("line")
            if shared.places and (file, line) not in shared.places:
                file = identity.message(file)
            shared.places[file, line] = None
        return shared
