"""A node that gives the answers which tests/real/live_doctor.py recorded from a real one. No daemon runs."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

from real.vm_node import FILES, FLAGS, KUBELET

from confmerge._doctor import live, pod_starts, services
from confmerge._host import sockets
from confmerge.containerd._node import cri
from confmerge.systems._kubelet import daemon
from confmerge.systems._kubelet.health import DEVICE_SOCKET
from confmerge.systems.systemd import _journal, _manager

from sound_nodes import KUBELET_UNIT, PROGRAM, build

ANSWERS = json.loads((Path(__file__).parent / "doctor/live_answers.json").read_text())
_UNIT = f"[Service]\nEnvironmentFile={FLAGS}\nExecStart=/bin/kubelet --config={KUBELET} $KUBELET_EXTRA_ARGS\n"
_FILES = {KUBELET_UNIT: _UNIT, "/bin/kubelet": PROGRAM, "/etc/resolv.conf": "", DEVICE_SOCKET: "", **FILES}
_FILES |= {"/etc/kubernetes/manifests/first.yaml": "kind: Pod\n"}
_FILES |= {f"/usr/lib/cni/{name}": PROGRAM for name in ("bridge", "host-local", "loopback")}


class LiveNode:
    """Stands in for systemctl, journalctl, the daemons' sockets and the clock, which moves only in sleeps."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.commands, self.events = [], []
        self.slept = self._since = 0.0
        self.health = 200, b"ok"
        self.has_network = True
        self.failures = {}  # by a program's name: what it gives or raises in place of an answer
        self.command_line = b""
        clock = SimpleNamespace(
            time=self.time,
            time_ns=lambda: int(self.time() * 1e9),
            sleep=self._sleep,
            monotonic=lambda: self.slept,
        )
        for module in live, pod_starts, services, daemon:
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(_manager, "time", SimpleNamespace(monotonic=self._uptime))
        monkeypatch.setattr(_manager, "is_managed", lambda files: True)
        for module in _manager, _journal:
            monkeypatch.setattr(module, "run_program", self._run_program)
        monkeypatch.setattr(sockets, "listener", self._listener)
        monkeypatch.setattr(sockets, "http_get", lambda *_: _given(self.health))
        monkeypatch.setattr(sockets, "is_bound_here", lambda path: self.has_network)
        monkeypatch.setattr(cri, "call", self._call)

    def lay(self, name, files=None):
        """Make the recorded node's files, and give its answers."""
        build(self.root, _FILES | ANSWERS[name]["files"] | (files or {}))
        (self.root / "run").mkdir(exist_ok=True)  # a root without it is a copy, and is asked nothing
        self.become(name)

    def become(self, name, **kubelet):
        """Give this recording's answers from now on, with these properties of the kubelet's unit changed."""
        self.answers, self._since = json.loads(json.dumps(ANSWERS[name])), self.slept
        self.set_unit("kubelet.service", **kubelet)

    def set_unit(self, unit, **properties):
        for name, value in properties.items():
            self.answers["units"][unit] = re.sub(
                f"(?m)^{name}=.*", f"{name}={value}", self.answers["units"][unit]
            )

    def after(self, seconds, action):
        self.events.append((self.slept + seconds, action))

    def log(self, text, ago=0.0, unit="kubelet.service"):
        self.answers["journals"][unit].append(
            f"{int((self.time() - ago) * 1e6)} - {self._property(unit)} {text}"
        )

    def time(self):
        return self.answers["time"] + self.slept - self._since

    def _uptime(self):
        return self.answers["uptime"] + self.slept - self._since

    def _property(self, unit, name="InvocationID"):
        return re.search(f"(?m)^{name}=(.*)", self.answers["units"][unit])[1]

    def _sleep(self, seconds):
        self.slept += seconds
        for event in [event for event in self.events if event[0] <= self.slept]:
            self.events.remove(event)
            event[1]()

    def _run_program(self, executable, words, timeout):
        self.commands.append(words)
        if executable in self.failures:
            return _given(self.failures[executable])
        if executable == "systemctl":
            return 0, self.answers["units"][words[-1]].encode(), ""
        options = dict(word.split("=", 1) for word in words if "=" in word)
        entries = []
        for entry in reversed(self.answers["journals"][options.get("--unit", "containerd.service")]):
            *values, text = entry.split(" ", 3)
            named = zip(["__REALTIME_TIMESTAMP", "INVOCATION_ID", "_SYSTEMD_INVOCATION_ID"], values)
            if re.search(options.get("--grep", ""), text):
                entries.append({name: value for name, value in named if value != "-"} | {"MESSAGE": text})
        del entries[int(options["--lines"]) :]
        return int(not entries), "\n".join(map(json.dumps, entries)).encode(), ""

    def _listener(self, path):
        path = path.removeprefix(str(self.root))
        if path not in self.answers["listening"]:
            return None
        unit = "kubelet.service" if path == DEVICE_SOCKET else "containerd.service"
        age = self._uptime() - int(self._property(unit, "ExecMainStartTimestampMonotonic")) / 1e6
        return sockets.Listener(
            f"of-{self._property(unit)}", int((self.time() - age) * 1e9), self.command_line
        )

    def _call(self, path, method, request):
        name = request[2:].decode() if method.endswith("PodSandboxStatus") else method.rpartition("/")[2]
        return sockets.Reply(0, "", bytes.fromhex(self.answers["cri"].get(name, "")))


def _given(answer):
    if isinstance(answer, Exception):
        raise answer
    return answer
