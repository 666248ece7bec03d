"""The containerd that runs on a node, held against its files."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..._base.errors import ConfigError, Origin
from ..._base.keys import Key, format_key
from ..._base.sources import Source
from ..._host.files import Files, StrPath
from ..._host.globs import literal
from ..._install.program import Program, Trouble
from .._facts.distros import NO_DISTRO, distro_owning
from .._facts.plugins import RUNTIMES
from .._facts.schema import Build
from .._load.prediction import Prediction
from .checked_load import CheckedLoad, blank_main
from .discovery import discover

if TYPE_CHECKING:
    from ..._host.sockets import Listener

STEADY_SECONDS = 1.0  # some boots die just after they report ready; the latest seen, 0.2 s after
_POLL_SECONDS = 0.05
_DERIVED = {"default", "untrusted"}  # 1.x makes them of default_runtime and untrusted_workload_runtime
_DEFAULT_SOCKET = "/run/containerd/containerd.sock"


class Running:
    """Whatever listens on the socket of the daemon that reads these files."""

    def __init__(self, prediction: Prediction) -> None:
        self._prediction = prediction
        self._files = prediction.files
        named = prediction.find("grpc", "address")
        address = _address_flag(self._files, prediction.main) or (named and named.value) or _DEFAULT_SOCKET
        self.address = os.path.join("/", str(address).replace("\0", ""))

    def listener(self) -> Listener | None:
        from ..._host.sockets import listener

        try:
            return listener(self._files.real(self.address))
        except OSError as error:
            raise ConfigError(
                f"cannot ask containerd: {error.strerror}",
                Origin(self.address),
                code="unreadable-file",
                help="run as a user who may use this socket",
            ) from None

    def newer_file(self, listener: Listener) -> str | None:
        """A file that has changed since the daemon started, or a folder that a file has left or entered."""
        # A time yet to come is from a clock that was wrong, and no restart would ever catch up with it.
        now = time.time_ns()
        return next((path for path, changed in self._times() if listener.started < changed <= now), None)

    def _times(self) -> Iterator[tuple[str, int]]:
        files, record = self._files, self._prediction.record
        folders = [
            literal(os.path.dirname(glob.pattern)) for glob in record.globs if not literal(glob.pattern)
        ]
        if not files.exists(self._prediction.main):
            folders.append(os.path.dirname(self._prediction.main))
        for source in record.sources:
            # The inode's time, since a backup that is moved into place keeps the time of its content.
            for follow in (True, False):
                if status := files.status(source.name, follow=follow):
                    yield source.name, status.st_ctime_ns
        for folder in folders:
            if folder and files.is_folder(folder) and (status := files.status(folder)):
                yield folder, min(status.st_mtime_ns, status.st_ctime_ns)

    def ask(self) -> Source | Trouble | None:
        """CRI's answer. None if the files turn CRI off, so that none is owed."""
        from .cri import ask

        return None if self._prediction.cri_disabled_by else ask(self._files.real(self.address))

    def mismatch(self, answer: Source) -> str | None:
        """How the daemon's runtimes differ from those of the files."""
        from .cri import runtimes_in

        table, reported = self._prediction.find(*RUNTIMES), runtimes_in(answer)
        if not table or reported is None:
            return None
        for name in sorted(reported.keys() - table.value.keys() - _DERIVED):
            return f"the daemon still has the runtime {name}"
        for name, runtime in table.plain().items():
            if name not in reported:
                return f"the daemon does not have the runtime {name}"
            if name in _DERIVED:
                continue
            options = reported[name].get("options") or {}
            found: dict[Key, object] = {("runtime_type",): reported[name].get("runtimeType")}
            found |= {("options", key): options.get(key) for key in runtime.get("options", {})}
            for key, value in found.items():
                wanted = table.find(name, *key)
                is_set = wanted and not wanted.is_built_in and isinstance(wanted.value, (str, bool))
                if wanted and is_set and wanted.value and wanted.value != value:
                    return f"the daemon has another {format_key(key)} for the runtime {name}"
        return None


class Containerd(Program):
    """Each question reads the files anew, since a change or its undoing may move the socket.

    Releases merge the same files into different runtimes. So if nobody has named the node's release, and
    `build` `is_guessed`, the daemon's runtimes are not held against it.
    """

    can_be_asked = True

    def __init__(self, root: StrPath | None, main: str, build: Build, *, is_guessed: bool = False) -> None:
        super().__init__("containerd", lambda: CheckedLoad(self._predict()))
        self._root, self._main, self._build = root, main, build
        self._is_guessed = is_guessed

    def _predict(self) -> Prediction:
        """The load of a daemon that starts now. Without a main file, it runs on its defaults."""
        files, blank = Files(self._root), blank_main(self._build)
        return Prediction(
            files if files.exists(self._main) else files.with_changes({self._main: blank}),
            self._main,
            self._build,
        )

    def require_client(self) -> None:
        if not has_client():
            raise ConfigError(
                "to verify a restart of containerd needs the h2 package; nothing was changed",
                code="missing-extra",
                help="install confmerge with its extra `cri`, or run: pip install h2",
            )

    def instance(self) -> str | None:
        listener = Running(self._predict()).listener()
        return listener.instance if listener else None

    def is_outdated(self, changes: Mapping[str, bytes | None]) -> bool:
        now = self._predict()
        daemon = Running(now)
        if not (listener := daemon.listener()):
            return False
        if daemon.newer_file(listener):
            return True
        sources = [*now.record.sources, *now.after(changes).record.sources] if changes else []
        return not {now.files.real(source.name) for source in sources}.isdisjoint(
            map(now.files.real, changes)
        )

    def trouble(self) -> Trouble | None:
        return self._look(Running(self._predict()), None, as_in_files=False)[1]

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        daemon, deadline = Running(self._predict()), time.monotonic() + timeout
        died = False
        while True:
            instance, trouble = self._look(daemon, old, as_in_files and not self._is_guessed)
            if not trouble:
                time.sleep(STEADY_SECONDS)
                if self._look(daemon, old, as_in_files=False) == (instance, None):
                    return None
                trouble, died = Trouble(""), True
            if trouble.is_final:
                return trouble
            if time.monotonic() >= deadline:
                cause = "a new daemon came up, but did not stay up" if died else trouble.cause
                return Trouble(f"after {timeout:g} s, {cause}")
            time.sleep(_POLL_SECONDS)

    def _look(self, daemon: Running, old: str | None, as_in_files: bool) -> tuple[str | None, Trouble | None]:
        if not (listener := daemon.listener()):
            return None, Trouble(f"nothing listens on {daemon.address}")
        if listener.instance == old:
            return old, Trouble(f"the daemon on {daemon.address} is still the old one")
        answer = daemon.ask()
        if not isinstance(answer, Source):
            return listener.instance, answer
        self.answers.append(answer)
        # What another tool has written since the daemon started says nothing about our change.
        if as_in_files and not daemon.newer_file(listener) and (mismatch := daemon.mismatch(answer)):
            return listener.instance, Trouble(f"{mismatch}; does it read {self._main}?", is_final=True)
        return listener.instance, None


def has_client() -> bool:
    return find_spec("h2") is not None


def _address_flag(files: Files, main: str) -> str | None:
    """A unit's or a distribution's --address, which beats the file."""
    distro = distro_owning(files, main)
    started = discover(files, distro.name if distro else NO_DISTRO)
    if files.entry(started.main) == files.entry(main):
        return started.flags["address"].value if "address" in started.flags else None
    return dict(distro.flags)["address"] if distro else None
