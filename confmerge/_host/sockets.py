"""Talk to a daemon through its socket: who listens, since when, one gRPC call, and one HTTP request."""

from __future__ import annotations

import errno
import os
import re
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._model.tuples import NamedTuple

_CALL_SECONDS = 5.0
_LONGEST_ADDRESS = 100
_HTTP_BYTES = 4096
_UNIX_LISTEN = "00010000"  # the flags of a listener in /proc/net/unix
_TCP_LISTEN = "0A"  # in /proc/net/tcp

_MESSAGE_BYTES = 16 * 2**20  # `DefaultMaxSendMsgSize` in containerd's defaults/defaults.go
_PREFIX = struct.Struct(">BI")  # before a gRPC message: whether it is compressed, and its length
_FRAME_HEADER_BYTES = 9  # the payload's length in three bytes, the type, the flags and the stream
_GOAWAY = 7
_GOAWAY_START = struct.Struct(">9xII")  # after the header: the last accepted stream, and the error code
_STREAM_ID_BITS = 2**31 - 1

# gRPC's status codes
_CANCELLED, _UNKNOWN, _PERMISSION_DENIED, _RESOURCE_EXHAUSTED = 1, 2, 7, 8
UNIMPLEMENTED, _INTERNAL, _UNAVAILABLE, _UNAUTHENTICATED = 12, 13, 14, 16
_RESET_STATUSES = {
    "CANCEL": _CANCELLED,
    "ENHANCE_YOUR_CALM": _RESOURCE_EXHAUSTED,
    "INADEQUATE_SECURITY": _PERMISSION_DENIED,
}
# From gRPC's doc/http-grpc-status-mapping.md
_HTTP_STATUSES = {
    "400": _INTERNAL,
    "401": _UNAUTHENTICATED,
    "403": _PERMISSION_DENIED,
    "404": UNIMPLEMENTED,
    **dict.fromkeys(("429", "502", "503", "504"), _UNAVAILABLE),
}


class Listener(NamedTuple):
    """The daemon that listens on a socket."""

    instance: str  # differs for each start of the daemon, which makes a new socket file
    started: int  # in nanoseconds, on the clock of file times
    command_line: bytes = b""  # with a NUL after each word; empty if its process cannot be seen


class Reply(NamedTuple):
    """The outcome of a gRPC call: its status, the text of any error, and the response message."""

    status: int  # gRPC's status code; 0 is success
    complaint: str
    message: bytes


@contextmanager
def _connected(path: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_CALL_SECONDS)
        if (
            sys.platform == "linux" and len(os.fsencode(path)) > _LONGEST_ADDRESS
        ):  # a root's prefix adds length
            descriptor = os.open(path, os.O_PATH)
            try:
                connection.connect(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
        else:
            connection.connect(path)
        yield connection


def listener(path: str) -> Listener | None:
    """The daemon that listens on a socket, or None if none does. Raises `OSError` if we may not connect."""
    try:
        status = os.stat(path)
        started, command_line = status.st_mtime_ns, b""
        with suppress(BlockingIOError, socket.timeout), _connected(path) as connection:  # the daemon may hang
            if process := _peer_process(connection):
                started, command_line = min(started, process[0]), process[1]
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
    return Listener(f"{status.st_ino}-{status.st_mtime_ns}", started, command_line)


def _peer_process(connection: socket.socket) -> tuple[int, bytes] | None:
    """The start time and the command line of the process at the other end of a connection.

    None if the process cannot be seen, as from another PID namespace. The socket's own time is too late to
    stand for the start, since a daemon reads its files well before it listens.
    """
    if sys.platform == "linux":
        pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            if os.readlink("/proc/self") == str(os.getpid()):  # /proc must be our own PID namespace's
                ticks = int(file.read().rpartition(b")")[2].split()[19]) + 1  # the kernel rounds down
                boot = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
                with open(f"/proc/{pid}/cmdline", "rb") as words:
                    return boot + ticks * 10**9 // os.sysconf("SC_CLK_TCK"), words.read()
    return None


def is_bound_here(path: str) -> bool:
    """Whether a process in our network namespace listens on a Unix socket at this path, as it sees the path.

    The table also has the far end of each connection that we make, under the listener's path.
    """
    return any(row[7:] == [path] and row[3] == _UNIX_LISTEN for row in _socket_table("unix"))


def port_listener(port: int) -> Listener | None:
    """What listens on a TCP port in our network namespace, if anything. Its start is not known."""
    for row in [*_socket_table("tcp"), *_socket_table("tcp6")]:
        if row[1].endswith(f":{port:04X}") and row[3] == _TCP_LISTEN:
            return Listener(f"tcp-{row[9]}", time.time_ns())  # the socket's inode
    return None


def _socket_table(protocol: str) -> list[list[str]]:
    with suppress(OSError), open(f"/proc/net/{protocol}", errors="replace") as table:
        return [line.split() for line in table][1:]
    return []


def http_get(address: str, port: int, path: str) -> tuple[int, bytes]:
    """Return the status and the body of a short answer. Raises `OSError` if no HTTP server answers.

    `address` must be an IP address of this machine: a config file cannot send the request elsewhere.
    """
    deadline, answer = time.monotonic() + _CALL_SECONDS, b""
    try:
        family, kind, _, _, peer = socket.getaddrinfo(
            address, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST
        )[0]
    except (socket.gaierror, ValueError):
        raise OSError(errno.EINVAL, "that is no IP address") from None
    with socket.socket(family, kind) as connection:
        connection.settimeout(_CALL_SECONDS)
        connection.bind((peer[0], 0))  # this fails for an address of another machine
        connection.connect(peer)
        connection.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        while len(answer) < _HTTP_BYTES and (more := connection.recv(_HTTP_BYTES)):
            answer += more
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
    if not (found := re.match(rb"(?s)HTTP/1\.\d (\d{3}).*?\r\n\r\n(.*)", answer)):
        raise OSError(errno.EPROTO, "its answer is not HTTP")
    return int(found[1]), found[2]


def call(path: str, method: str, request: bytes) -> Reply:
    """Make one unary gRPC call, as gRPC's doc/PROTOCOL-HTTP2.md describes it.

    Raises `OSError` if no gRPC server answers. If the server refuses the call without reading it, the call
    is made once more, on a new connection.
    """
    deadline = time.monotonic() + _CALL_SECONDS
    reply = _attempt(path, method, request, deadline) or _attempt(path, method, request, deadline)
    return reply or Reply(_UNAVAILABLE, "the server takes no new calls", b"")


def _attempt(path: str, method: str, request: bytes, deadline: float) -> Reply | None:
    """Make the call as stream 1 of a new connection. None if the server refuses that stream."""
    from h2 import config, connection, events, exceptions

    client = connection.H2Connection(config.H2Configuration(header_encoding=None))
    client.initiate_connection()
    sent = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    client.send_headers(1, [*sent.items(), ("content-type", "application/grpc"), ("te", "trailers")])
    client.send_data(1, _PREFIX.pack(0, len(request)) + request, end_stream=True)
    headers: dict[bytes, bytes] = {}
    body, failure = bytearray(), "it gave no whole gRPC answer"
    with _connected(path) as stream, suppress(exceptions.H2Error):
        for frame in _exchange(stream, client.data_to_send, deadline):
            # h2 takes no frame after a GOAWAY, though a call that the server has accepted goes on.
            if frame[3] == _GOAWAY and len(frame) >= _GOAWAY_START.size:
                last_stream, code = _GOAWAY_START.unpack_from(frame)
                if last_stream & _STREAM_ID_BITS == 0:
                    return None
                failure = f"it closed the connection with {_error_name(code)} before it had answered"
                continue
            for event in client.receive_data(frame):
                if isinstance(event, (events.ResponseReceived, events.TrailersReceived)):
                    headers.update(event.headers)
                elif isinstance(event, events.DataReceived):
                    body += event.data
                    if len(body) > _PREFIX.size + _MESSAGE_BYTES:
                        return Reply(
                            _RESOURCE_EXHAUSTED, f"the answer is over {_MESSAGE_BYTES >> 20} MiB", b""
                        )
                    client.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, events.StreamEnded):
                    return _reply(headers, bytes(body))
                elif isinstance(event, events.StreamReset):
                    return _reset(_error_name(event.error_code or 0))
    raise OSError(errno.EPROTO, failure)


def _exchange(stream: socket.socket, outgoing: Callable[[], bytes], deadline: float) -> Iterator[bytes]:
    """Yield each HTTP/2 frame that arrives, and send what is `outgoing` before each wait for more."""
    received = bytearray()
    while (seconds := deadline - time.monotonic()) > 0:
        stream.settimeout(seconds)
        with suppress(ConnectionError):  # the server may have answered and hung up already
            stream.sendall(outgoing())
        try:
            more = stream.recv(2**16)
        except ConnectionResetError:  # the server has hung up without reading all that we sent
            return
        if not more:
            return
        received += more
        while len(received) >= (size := _FRAME_HEADER_BYTES + int.from_bytes(received[:3], "big")):
            yield bytes(received[:size])
            del received[:size]
    raise socket.timeout


def _reply(headers: dict[bytes, bytes], body: bytes) -> Reply:
    """The outcome of a stream that has ended. Without a gRPC status, one is derived from the HTTP status."""
    status = headers.get(b"grpc-status", b"")
    if not re.fullmatch(rb"\d{1,9}", status):
        http = headers.get(b":status", b"").decode(errors="replace")
        return Reply(_HTTP_STATUSES.get(http, _UNKNOWN), f"HTTP status {http}, and no gRPC status", b"")
    if int(status):
        return Reply(int(status), headers.get(b"grpc-message", b"").decode(errors="replace"), b"")
    message = body[_PREFIX.size :]
    if not body.startswith(_PREFIX.pack(0, len(message))):
        return Reply(_INTERNAL, "the answer is not one whole, uncompressed message", b"")
    return Reply(0, "", message)


def _reset(error: str) -> Reply | None:
    """The outcome of a stream that `RST_STREAM` has closed. None if the server has not read the call."""
    if error == "REFUSED_STREAM":
        return None
    return Reply(_RESET_STATUSES.get(error, _INTERNAL), f"the server reset the call with {error}", b"")


def _error_name(code: int) -> str:
    from h2.errors import ErrorCodes

    return next((known.name for known in ErrorCodes if known == code), f"error {code}")
