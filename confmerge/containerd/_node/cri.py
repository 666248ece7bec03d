"""Ask containerd whether its CRI service works, which runtimes it has, and which pods it has started."""

from __future__ import annotations

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from ..._host.sockets import UNIMPLEMENTED, call
from ..._model.codes import Code
from ..._model.sources import Source
from ..._model.tuples import NamedTuple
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
_SANDBOXES = "/runtime.v1.RuntimeService/ListPodSandbox", b""
_CONTAINERS = "/runtime.v1.RuntimeService/ListContainers", b""
_SANDBOX_STATUS = "/runtime.v1.RuntimeService/PodSandboxStatus"
_READY, _RUNNING, _EXITED, _NODE_NAMESPACE = 0, 1, 2, 2  # members of its enums
_NOT_FOUND = 5  # a status of gRPC
_PLUGINS = "/containerd.services.introspection.v1.Introspection/Plugins", b""


class Condition(NamedTuple):
    """One of CRI's conditions, such as `NetworkReady`."""

    name: str
    holds: bool
    message: str


class PodSandbox(NamedTuple):
    """A pod's sandbox. containerd keeps none that has failed to start, unless it cannot clean up."""

    id: str
    pod_uid: str
    is_ready: bool
    created: float


class Container(NamedTuple):
    sandbox_id: str
    is_running: bool
    has_exited: bool  # also one that could not be started
    created: float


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


def conditions(socket: str) -> list[Condition]:
    """CRI's conditions. This and the next three raise `OSError` if there is no good answer."""
    with _answer(socket, _STATUS[0], b"") as answer:
        return [
            Condition(_text(item, 1), bool(_number(item, 2)), _text(item, 4) or _text(item, 3))
            for item in _repeated(_field(answer, 1), 1)
        ]


def sandboxes(socket: str) -> list[PodSandbox]:
    with _answer(socket, *_SANDBOXES) as answer:
        return [
            PodSandbox(
                _text(item, 1), _text(_field(item, 2), 2), _number(item, 3) == _READY, _number(item, 4) / 1e9
            )
            for item in _repeated(answer, 1)
        ]


def containers(socket: str) -> list[Container]:
    with _answer(socket, *_CONTAINERS) as answer:
        states = ((item, _number(item, 6)) for item in _repeated(answer, 1))
        return [
            Container(_text(item, 2), state == _RUNNING, state == _EXITED, _number(item, 7) / 1e9)
            for item, state in states
        ]


def has_host_network(socket: str, sandbox: PodSandbox) -> bool:
    name = sandbox.id.encode()[:127]  # an ID has 64 characters, so its length fits one byte
    with _answer(socket, _SANDBOX_STATUS, bytes([0x0A, len(name)]) + name) as message:
        for number in (1, 6, 1, 2):  # status.linux.namespaces.options
            message = _field(message, number)
        return _number(message, 1) == _NODE_NAMESPACE


@contextmanager
def _answer(socket: str, method: str, request: bytes) -> Iterator[bytes]:
    """Yield the answer to a call. A refusal, and an answer that the block cannot decode, raise `OSError`."""
    reply = call(socket, method, request)
    if reply.status:
        raise OSError(errno.ENOENT if reply.status == _NOT_FOUND else errno.EPROTO, unquote(reply.complaint))
    try:
        yield reply.message
    except (ValueError, IndexError):
        raise OSError(errno.EPROTO, "its answer cannot be read") from None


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


def _text(message: bytes, number: int) -> str:
    return _field(message, number).decode(errors="replace")


def _number(message: bytes, number: int) -> int:
    return next((value for at, value in _values(message) if at == number and isinstance(value, int)), 0)


def _repeated(message: bytes, number: int) -> Iterator[bytes]:
    """Yield the strings or nested messages in the field `number` of a protobuf message."""
    return (value for at, value in _values(message) if at == number and isinstance(value, bytes))


def _values(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yield each field's number and value, but for numbers of fixed size."""
    offset = 0
    while offset < len(message):
        tag, offset = _varint(message, offset)
        if tag & 7 in (1, 5):
            offset += 8 if tag & 7 == 1 else 4
            continue
        value, offset = _varint(message, offset)
        if tag & 7 == 2:
            offset += value
            yield tag >> 3, message[offset - value : offset]
        else:
            yield tag >> 3, value


def _varint(message: bytes, offset: int) -> tuple[int, int]:
    """Decode the protobuf varint at `offset`. Return its value and the offset after it."""
    value = 0
    for place in range(10):
        value |= (message[offset + place] & 127) << 7 * place
        if message[offset + place] < 128:
            return value, offset + place + 1
    raise ValueError
