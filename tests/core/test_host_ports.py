"""Asking a health endpoint, and reading which sockets our network namespace has."""

import socket
import sys
import threading

import pytest

from confmerge._host import sockets


def answered_with(answer):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.recv(1000)
                connection.sendall(answer)

        threading.Thread(target=serve).start()
        return sockets.http_get("127.0.0.1", server.getsockname()[1], "/healthz")


def test_an_answer_is_read_only_if_it_is_http():
    assert answered_with(b"HTTP/1.0 500 Oops\r\nA: b\r\n\r\n[-]log failed") == (500, b"[-]log failed")
    with pytest.raises(OSError, match="not HTTP"):
        answered_with(b"SSH-2.0-OpenSSH\r\n")


def test_a_silent_server_times_out_and_a_name_is_not_looked_up(monkeypatch):
    monkeypatch.setattr(sockets, "_CALL_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(socket.timeout):
            sockets.http_get("127.0.0.1", server.getsockname()[1], "/")
        with pytest.raises(OSError, match="no IP address"):
            sockets.http_get("localhost", server.getsockname()[1], "/")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/net")
def test_each_new_listener_differs():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        first = sockets.port_listener(port)
    assert first and not sockets.port_listener(port)
    with socket.create_server(("127.0.0.1", port)):
        assert sockets.port_listener(port).instance != first.instance


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/net")
def test_a_connection_to_a_unix_socket_is_no_listener(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(path)
        server.listen()
        assert sockets.is_bound_here(path)
        client.connect(path)
        with server.accept()[0]:
            server.close()
            assert not sockets.is_bound_here(path)
