"""The gRPC client against an HTTP/2 server on a temporary socket, and against real daemons."""

import socket
import struct
import tempfile
import threading
from contextlib import suppress

import pytest
from daemons import PLAIN, SOCKET, Real, real_daemons
from h2 import config, connection, events
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from confmerge._host import sockets
from confmerge.containerd._node import cri

from support import CRI

MIB = 2**20
GRPC = [(":status", "200"), ("content-type", "application/grpc")]
ANY_STREAM = 2**31 - 1


class Peer:
    """The server's end of one connection."""

    def __init__(self, stream):
        self.stream = stream
        self.h2 = connection.H2Connection(config.H2Configuration(client_side=False))
        self.h2.initiate_connection()
        self.wait_for(events.StreamEnded)

    def flush(self):
        self.stream.sendall(self.h2.data_to_send())

    def wait_for(self, kind):
        while True:
            self.flush()
            if not (received := self.stream.recv(2**16)):
                raise ConnectionError
            if any(isinstance(event, kind) for event in self.h2.receive_data(received)):
                return

    def send(self, body):
        rest = memoryview(body)
        while rest:
            if size := min(self.h2.local_flow_control_window(1), self.h2.max_outbound_frame_size):
                self.h2.send_data(1, bytes(rest[:size]))
                rest = rest[size:]
            else:
                self.wait_for(events.WindowUpdated)

    def go_away(self, last_stream, code=0):
        """h2's own `close_connection` would forbid the answer that follows."""
        self.flush()
        self.stream.sendall(GoAwayFrame(last_stream_id=last_stream, error_code=code).serialize())


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


def answer(body=b"\0\0\0\0\2hi", trailers=(("grpc-status", "0"),)):
    def step(peer):
        peer.h2.send_headers(1, GRPC)
        peer.send(body)
        peer.h2.send_headers(1, trailers, end_stream=True)

    return step


def only_headers(*headers):
    return lambda peer: peer.h2.send_headers(1, headers, end_stream=True)


def reset(code):
    return lambda peer: peer.h2.reset_stream(1, code)


def go_away(last_stream, code=0):
    return lambda peer: peer.go_away(last_stream, code)


def ping(peer):
    peer.h2.ping(b"12345678")
    peer.wait_for(events.PingAckReceived)


def half_an_answer(peer):
    peer.h2.send_headers(1, GRPC)
    peer.send(framed(b"whole")[:-2])


def hang_up(peer):
    peer.flush()
    peer.stream.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def serve():
    """Start a server that takes each list of steps on one connection, which it then leaves open."""
    threads = []

    def work(server, scripts):
        for steps in scripts:
            with server.accept()[0] as stream, suppress(ConnectionError):
                peer = Peer(stream)
                for step in steps:
                    step(peer)
                peer.flush()
                while stream.recv(2**16):
                    pass

    def serve(*scripts):
        threads.append(threading.Thread(target=work, args=(server, scripts), daemon=True))
        threads[-1].start()
        return f"{folder}/s"

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/s")
        server.listen()
        yield serve
        for thread in threads:
            thread.join(10)
            assert not thread.is_alive(), "the client made too few connections"


def call(path):
    return sockets.call(path, "/a.B/C", b"")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        *((ErrorCodes(number), 13) for number in (0, 1, 2, 3, 4, 6, 9, 10)),
        (ErrorCodes.CANCEL, 1),
        (ErrorCodes.ENHANCE_YOUR_CALM, 8),
        (ErrorCodes.INADEQUATE_SECURITY, 7),
    ],
)
def test_a_reset_ends_the_call_with_its_status(serve, code, status):
    reply = call(serve([half_an_answer, reset(code)]))
    assert reply == (status, f"the server reset the call with {code.name}", b"")


def test_a_reset_with_an_unknown_code_is_internal(serve):
    assert call(serve([reset(99)]))[:2] == (13, "the server reset the call with error 99")


def test_a_reset_after_the_trailers_changes_nothing(serve):
    def late_reset(peer):
        peer.stream.sendall(peer.h2.data_to_send() + b"\0\0\4\3\0\0\0\0\1\0\0\0\0")

    assert call(serve([answer(), late_reset])) == (0, "", b"hi")


@pytest.mark.parametrize(
    "refusal",
    [[reset(ErrorCodes.REFUSED_STREAM)], [go_away(0)], [go_away(ANY_STREAM), ping, go_away(0)]],
    ids=["refused stream", "goaway", "second goaway"],
)
@pytest.mark.parametrize("is_refused_again", [False, True])
def test_a_call_that_was_not_read_is_made_once_more(serve, refusal, is_refused_again):
    reply = call(serve(refusal, refusal if is_refused_again else [answer()]))
    assert reply == ((14, "the server takes no new calls", b"") if is_refused_again else (0, "", b"hi"))


def test_an_accepted_call_goes_on_after_goaway(serve):
    message = bytes(range(256)) * 1000  # more than one window, so the client must still send updates
    steps = [go_away(ANY_STREAM), ping, go_away(1), answer(framed(message))]
    assert call(serve(steps)) == (0, "", message)


def test_an_answer_counts_though_the_server_hangs_up_at_once(serve):
    assert call(serve([answer(framed(b"x" * 60_000)), go_away(1), hang_up])) == (0, "", b"x" * 60_000)


def test_a_goaway_without_an_answer_gives_its_error(serve):
    with pytest.raises(OSError, match="closed the connection with ENHANCE_YOUR_CALM before it had answered"):
        call(serve([half_an_answer, go_away(1, ErrorCodes.ENHANCE_YOUR_CALM), hang_up]))


@pytest.mark.slow
def test_an_answer_may_have_16_mib(serve):
    status, _, message = call(serve([answer(framed(bytes(16 * MIB)))]))
    assert (status, len(message)) == (0, 16 * MIB)


@pytest.mark.slow
def test_a_longer_answer_is_refused(serve):
    assert call(serve([answer(framed(bytes(16 * MIB + 1)))])) == (8, "the answer is over 16 MiB", b"")


@pytest.mark.parametrize(
    "body",
    [b"", framed(b"whole")[:-1], framed(b"a") + framed(b"b"), b"\1" + framed(b"a")[1:]],
    ids=["none", "cut short", "two", "compressed"],
)
def test_success_needs_exactly_one_message(serve, body):
    assert call(serve([answer(body)])).status == 13


@pytest.mark.parametrize(("http", "status"), [("200", 2), ("404", 12), ("503", 14)])
def test_a_missing_status_is_made_of_the_http_status(serve, http, status):
    reply = call(serve([only_headers((":status", http))]))
    assert reply[:2] == (status, f"HTTP status {http}, and no gRPC status")


def test_a_silent_server_is_given_up(serve, monkeypatch):
    monkeypatch.setattr(sockets, "_CALL_SECONDS", 0.05)
    assert cri.ask_cri(serve([])).cause == "CRI does not answer: it timed out"


def test_a_reset_is_a_trouble_that_may_pass(serve):
    trouble = cri.ask_cri(serve([reset(ErrorCodes.INTERNAL_ERROR)]))
    assert trouble.cause == "CRI answers with an error: the server reset the call with INTERNAL_ERROR"
    assert not trouble.is_final


def test_a_missing_cri_is_final_though_the_daemon_does_not_say_why(serve):
    trouble = cri.ask_cri(serve([only_headers(*GRPC, ("grpc-status", "12"))], [hang_up]))
    assert (trouble.cause, trouble.is_final) == ("the daemon runs without CRI", True)


@pytest.mark.slow
@pytest.mark.parametrize("binary", real_daemons())
def test_a_real_daemon_answers_with_more_than_8_mib(binary):
    machine = Real(binary)
    # JSON has six characters for each `<`, so the file stays small.
    annotation = "<" * (2 * MIB + MIB // 2)
    runtime = f'[{CRI}.containerd.runtimes.big]\nruntime_type = "a.b"\npod_annotations = ["{annotation}"]'
    try:
        machine.reset(PLAIN + runtime)
        assert cri.runtimes_in(cri.ask_cri(SOCKET))["big"]["PodAnnotations"] == [annotation]
    finally:
        machine.stop()
