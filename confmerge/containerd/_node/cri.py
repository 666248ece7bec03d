"""Ask containerd whether its CRI service works, and which runtimes it has."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from ..._host.sockets import UNIMPLEMENTED, call
from ..._model.codes import Code
from ..._model.sources import Source
from ..._writes.daemon import Trouble

CRI_DOWN = Code(
    "cri-down",
    "error",
    "A daemon listens on the socket, but its CRI does not answer, though the files leave CRI on. Without "
    "the extra `cri`, `doctor` gives `not-checked` instead. After [a restart](restart.md), this code means "
    "that CRI did not answer before the change either.",
)

# Field numbers are those of cri-api's runtime/v1/api.proto, and of containerd's introspection.proto.
_STATUS = "/runtime.v1.RuntimeService/Status", b"\x08\x01"  # verbose
_IMAGES = "/runtime.v1.ImageService/ListImages", b""
_PLUGINS = "/containerd.services.introspection.v1.Introspection/Plugins", b""


def ask_cri(socket: str) -> Source | Trouble:
    """Return CRI's settings as the daemon holds them, or the reason why CRI does not work.

    The settings come as a `Source`, so that their credentials can be hidden: on 1.x they include registry
    passwords.
    """
    try:
        messages = []
        for request in (_STATUS, _IMAGES):
            reply = call(socket, *request)
            if reply.status == UNIMPLEMENTED:  # final: services are registered before the daemon listens
                return Trouble(f"the daemon runs without CRI{_why_no_cri(socket)}", is_final=True)
            if reply.status:
                return Trouble(f"CRI answers with an error: {unquote(reply.complaint)}")
            messages.append(reply.message)
        info = {_field(pair, 1): _field(pair, 2) for pair in _repeated(messages[0], 2)}
        return Source("<containerd's answer>", json.loads(info.get(b"config", b"{}")))
    except OSError as error:
        return Trouble(f"CRI does not answer: {error.strerror or 'it timed out'}")
    except (ValueError, IndexError, RecursionError):
        return Trouble("CRI's answer cannot be read")


def runtimes_in(answer: Source) -> dict[str, Any] | None:
    """Return the runtimes in CRI's answer by name, or None if the answer does not list them."""
    value = answer.data
    for name in ("containerd", "runtimes"):
        value = value.get(name) if isinstance(value, dict) else None
    if isinstance(value, dict) and all(isinstance(runtime, dict) for runtime in value.values()):
        return value
    return None


def _why_no_cri(socket: str) -> str:
    """Return ": PLUGIN: ERROR" for the plugin whose failure stopped CRI, or "" if the daemon names none.

    Plugins are listed in the order in which they start, so the first CRI plugin that failed holds the cause.
    """
    with suppress(OSError):  # CRI is missing, whether or not the daemon says why
        for plugin in _repeated(call(socket, *_PLUGINS).message, 1):
            name = (_field(plugin, 1) + b"." + _field(plugin, 2)).decode(errors="replace")
            if "cri" in name.split(".") and (error := _field(_field(plugin, 7), 2)):
                return f": {name}: {error.decode(errors='replace')}"
    return ""


def _field(message: bytes, number: int) -> bytes:
    return next(_repeated(message, number), b"")


def _repeated(message: bytes, number: int) -> Iterator[bytes]:
    """Yield the strings or nested messages in the field `number` of a protobuf message."""
    offset = 0
    while offset < len(message):
        tag, offset = _varint(message, offset)
        if tag & 7 in (1, 5):  # a number of fixed size
            offset += 8 if tag & 7 == 1 else 4
            continue
        value, offset = _varint(message, offset)
        if tag & 7 == 2:
            offset += value
            if tag >> 3 == number:
                yield message[offset - value : offset]


def _varint(message: bytes, offset: int) -> tuple[int, int]:
    """Decode the protobuf varint at `offset`. Return its value and the offset after it."""
    value = 0
    for place in range(10):
        value |= (message[offset + place] & 127) << 7 * place
        if message[offset + place] < 128:
            return value, offset + place + 1
    raise ValueError
