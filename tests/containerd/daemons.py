"""Nodes with a containerd to restart: a real one, and a model for runs that have none."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import tomli

from confmerge import containerd
from confmerge._host import sockets
from confmerge.containerd._node import cri, running

from support import CRI, MAIN, write

SUPERVISE = Path(__file__).with_name("supervise")
SOCKET = "/run/containerd/containerd.sock"
PORT = 10010
PLAIN = f"""\
version = 2
[{CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[{CRI}.registry.configs."r.test".auth]
password = "pw-Zq7leak"
"""
# `check` finds nothing wrong with these. The first leaves the daemon without CRI, and the others stop it.
BTRFS = tomli.loads(f'[{CRI}.containerd]\nsnapshotter = "btrfs"')
METRICS_PORT = {"metrics": {"address": f"127.0.0.1:{PORT}"}}
STREAM_PORT = tomli.loads(f'[{CRI}]\nstream_server_port = "{PORT}"')


def is_throwaway_node():
    mounts = Path("/proc/mounts")
    return mounts.exists() and "upperdir=/run/.etc/upper" in mounts.read_text()


class Machine:
    def __init__(self, root, release):
        self.root, self.release = root, release
        self.folder = Path(root, "etc/containerd")

    def reset(self, main=PLAIN, files=None):
        shutil.rmtree(self.folder, ignore_errors=True)
        write(self.folder, {"config.toml": main, **(files or {})}).chmod(0o640)
        self.node = containerd.Node(self.release, self.root)
        self.restart()
        self.await_cri()
        self.at_first, self._starts = self.files(), self.starts()

    def files(self):
        return {
            str(path.relative_to(self.folder)): (path.is_file() and path.read_bytes(), path.lstat().st_mode)
            for path in self.folder.rglob("*")
        }

    def restarts(self):
        return self.starts() - self._starts

    def codes(self):
        findings = containerd.check(MAIN, self.release, root=self.root)
        return [
            found.code for found in findings if found.code == "unfinished-change" or found.severity == "error"
        ]

    def options(self):
        return ["--root", str(self.root), "--containerd", self.release]

    def runtimes(self):
        """Those of the daemon, or None if its CRI does not answer."""
        answer = cri.ask_cri(f"{self.root}{SOCKET}")
        return sorted(cri.runtimes_in(answer)) if hasattr(answer, "data") else None

    def await_cri(self):
        deadline = time.monotonic() + 30
        while self.runtimes() is None:
            assert time.monotonic() < deadline
            time.sleep(0.02)


class Real(Machine):
    patience = 4  # for a boot that is expected to fail

    def __init__(self, binary):
        super().__init__("/", binary.name.removeprefix("containerd-"))
        self.command = shlex.join([str(SUPERVISE), str(binary)])

    def restart(self):
        subprocess.run(shlex.split(self.command), check=True)

    def stop(self):
        subprocess.run([SUPERVISE, "stop"], check=True)

    def starts(self):
        assert not os.path.exists("/run/supervise/overlaps")
        return len(Path("/run/supervise/starts").read_text().split())


class Model(Machine):
    """Its state is in a file, so that it outlasts a child that is killed. It opens no socket."""

    patience = 0.01

    def __init__(self, root, release, monkeypatch):
        super().__init__(root, release)
        self._state = Path(root, "daemon.json")
        self._state.write_text('{"starts": 0}')
        Path(root, "run").mkdir(exist_ok=True)  # `doctor` takes a root without /run for a copy
        monkeypatch.setattr(sockets, "listener", self._listener)
        monkeypatch.setattr(cri, "call", self._call)
        monkeypatch.setattr(running, "STEADY_SECONDS", 0)

    def restart(self):
        config = containerd.load(MAIN, self.release, root=self.root, defaults=True)
        plugins = config.to_dict()["plugins"].values()
        table = next((plugin["containerd"]["runtimes"] for plugin in plugins if "containerd" in plugin), {})
        runtimes = {
            name: {"runtimeType": one["runtime_type"], "options": one.get("options")}
            for name, one in table.items()
        }
        text = config.to_toml()
        state = {"starts": self.starts() + 1, "started": time.time_ns(), "runtimes": runtimes}
        state["address"] = config.to_dict().get("grpc", {}).get("address", SOCKET)
        state |= {"has_cri": 'snapshotter = "btrfs"' not in text, "lives": str(PORT) not in text}
        self._state.write_text(json.dumps(state))
        while self._state.stat().st_ctime_ns <= state["started"]:  # file times lag by a tick of the kernel
            time.sleep(0.001)
            self._state.touch()

    def stop(self):
        self._state.write_text(json.dumps({"starts": self.starts()}))

    def starts(self):
        return json.loads(self._state.read_text())["starts"]

    def _listener(self, path):
        state = json.loads(self._state.read_text())
        is_there = state.get("lives") and path == f"{self.root}{state['address']}"
        return sockets.Listener(str(state["starts"]), state["started"]) if is_there else None

    def _call(self, path, method, request):
        state = json.loads(self._state.read_text())
        if not self._listener(path):
            raise ConnectionRefusedError(111, "Connection refused")
        if method.endswith("Plugins"):
            plugin = field(1, b"io.containerd.grpc.v1") + field(2, b"cri") + field(7, field(2, b"no btrfs"))
            return sockets.Reply(0, "", field(1, plugin))
        config = json.dumps({"containerd": {"runtimes": state["runtimes"]}}).encode()
        return sockets.Reply(
            0 if state["has_cri"] else 12, "", field(2, field(1, b"config") + field(2, config))
        )


def field(number, data):
    """A protobuf string, with its length in three bytes."""
    return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7 & 127 | 128, len(data) >> 14]) + data


def real_daemons():
    if not is_throwaway_node() or "CONTAINERD_BUILDS" not in os.environ:
        return []
    paths = [next(Path(os.environ["CONTAINERD_BUILDS"]).glob(f"containerd-{one}*")) for one in ("1.7", "2.1")]
    return [pytest.param(path, id=path.name) for path in paths]
