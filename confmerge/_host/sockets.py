"""Talk to a daemon through its Unix socket: who listens, since when, and one gRPC call."""

from __future__ import annotations

import errno
import os
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from .._base import limits

_CALL_SECONDS = 5.0
_LONGEST_ADDRESS = 100


class Listener(NamedTuple):
    instance: str  # each daemon makes its socket anew
    started: int  # in nanoseconds, on the clock of file times


class Reply(NamedTuple):
    status: int  # gRPC's; 0 is success
    complaint: str
    message: bytes


@contextmanager
def _connected(path: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_CALL_SECONDS)
        if sys.platform == "linux" and len(os.fsencode(path)) > _LONGEST_ADDRESS:  # as it may be under a root
            descriptor = os.open(path, os.O_PATH)
            try:
                connection.connect(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
        else:
            connection.connect(path)
        yield connection


def listener(path: str) -> Listener | None:
    """None if nothing listens. Raises `OSError` if we may not ask."""
    try:
        status = os.stat(path)
        started = status.st_mtime_ns
        with suppress(BlockingIOError, socket.timeout), _connected(path) as connection:  # it may hang
            started = min(started, _process_start(connection) or started)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
    return Listener(f"{status.st_ino}-{status.st_mtime_ns}", started)


def _process_start(connection: socket.socket) -> int | None:
    """A daemon reads its files well before it listens. From another PID namespace, this cannot be seen."""
    if sys.platform == "linux":
        pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            if os.readlink("/proc/self") == str(os.getpid()):  # or else /proc has other numbers than ours
                ticks = int(file.read().rpartition(b")")[2].split()[19]) + 1  # the kernel rounds down
                boot = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
                return boot + ticks * 10**9 // os.sysconf("SC_CLK_TCK")
    return None


def call(path: str, method: str, request: bytes) -> Reply:
    """One unary call. Raises `OSError` if no gRPC server answers it."""
    from h2 import config, connection, events, exceptions

    client = connection.H2Connection(config.H2Configuration(header_encoding=None))
    client.initiate_connection()
    sent = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    client.send_headers(1, [*sent.items(), ("content-type", "application/grpc"), ("te", "trailers")])
    client.send_data(1, struct.pack(">BI", 0, len(request)) + request, end_stream=True)
    headers: dict[bytes, bytes] = {}
    body, deadline = bytearray(), time.monotonic() + _CALL_SECONDS
    with _connected(path) as stream, suppress(exceptions.H2Error):
        while time.monotonic() < deadline and len(body) <= limits.FILE_BYTES:
            stream.sendall(client.data_to_send())
            if not (received := stream.recv(2**16)):
                break
            for event in client.receive_data(received):
                if isinstance(event, (events.ResponseReceived, events.TrailersReceived)):
                    headers.update(event.headers)
                elif isinstance(event, events.DataReceived):
                    body += event.data
                    client.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, events.StreamEnded) and headers.get(b"grpc-status", b"").isdigit():
                    complaint = headers.get(b"grpc-message", b"").decode(errors="replace")
                    return Reply(int(headers[b"grpc-status"]), complaint, bytes(body[5:]))
    raise OSError(errno.EPROTO, "it gave no whole gRPC answer")
