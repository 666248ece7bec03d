"""A real containerd must send just those pulls to its proxy that fixtures/registries/proxies.jsonl records.

    private-node proxied_pulls.py CONTAINERD [--record]

The proxy is a mock, and each host is given to the throwaway node's own loopback device, where nothing
listens. With --record, the cases are printed with the daemon's results.
"""

import json
import runpy
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from sampling import take_sample

PROJECT = Path(__file__).parents[2]
OBSERVER = runpy.run_path(str(PROJECT / ".ci/node/observe-pulls"))
ADDRESSES = ("10.96.0.1", "10.112.0.1")
NAMES = "localhost apps.example a.apps.example myapps.example"


def serve(listener, requests):
    while True:
        connection, _ = listener.accept()
        with connection:
            requests.append(connection.recv(4096))
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")


def observe(binary, case, folder, port, requests):
    """For each of a case's hosts, whether a pull from it came to the proxy."""
    variables = [f"HTTPS_PROXY=127.0.0.1:{port}", f"NO_PROXY={case['no_proxy']}"]
    wrapper = folder / "containerd"
    wrapper.write_text(f'#!/bin/sh\nexec env {shlex.join([*variables, binary])} "$@"\n')
    wrapper.chmod(0o755)
    daemon, proxied = OBSERVER["Daemon"](wrapper, folder), {}
    try:
        daemon.start()
        assert not daemon.failure, daemon.failure
        for host in case["proxied"]:
            requests.clear()
            message = daemon.pull(f"{host}/app")
            assert requests or "connection refused" in message, message
            proxied[host] = bool(requests)
    finally:
        daemon.stop()
    return proxied


def main(binary, *options):
    OBSERVER["require_throwaway_node"]()
    OBSERVER["write"]("/etc/hosts", f"127.0.0.1 {NAMES}\n")
    OBSERVER["write"]("/etc/nsswitch.conf", "hosts: files\n")
    OBSERVER["write"]("/etc/containerd/config.toml", "version = 2\n")
    for address in ADDRESSES:
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    listener, requests = socket.create_server(("127.0.0.1", 0)), []
    OBSERVER["background"](serve, listener, requests)
    lines = (PROJECT / "fixtures/registries/proxies.jsonl").read_text().splitlines()
    cases, wrong = take_sample(map(json.loads, lines), name=lambda case: case["no_proxy"]), []
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        for case in cases:
            proxied = observe(binary, case, Path(folder), listener.getsockname()[1], requests)
            if "--record" in options:
                print(json.dumps(case | {"proxied": proxied}))
            elif proxied != case["proxied"]:
                wrong.append(f"{case['no_proxy']}: {proxied}")
    print(f"{Path(binary).name}: {len(cases)} lists, {len(wrong)} wrong", *wrong, sep="\n", file=sys.stderr)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
