"""The containerd that runs on a node, and how it compares with the node's config files."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from importlib.util import find_spec

from ..._host import sockets
from ..._host.files import Changes, Files, StrPath
from ..._host.sockets import Listener
from ..._model.codes import Code, Tag
from ..._model.errors import UNREADABLE_FILE, ConfigError, Origin
from ..._model.keys import Key, format_key
from ..._model.sources import Source
from ..._writes.daemon import Daemon, Trouble
from ..._writes.judge import Judge
from .._facts.plugins import DEFAULT_SOCKET, RUNTIMES
from .._facts.schema import Build
from .._load.load import ContainerdLoad, load_of_node
from .addresses import DaemonAddresses
from .cri import CRI_DOWN, ask_cri, runtimes_in
from .inputs import FileTimes
from .loaded import Loaded, loaded_from
from .note import Note, Notes

MISSING_EXTRA = Code(
    "missing-extra",
    "error",
    "To verify a restart, confmerge needs the package h2, from its extra `cri`.",
    tags=[Tag.REFUSAL],
)


STEADY_SECONDS = 1.0  # a daemon may die just after it reports ready; 0.2 s is the longest delay seen
_POLL_SECONDS = 0.05
# The runtimes that 1.x derives from the tables default_runtime and untrusted_workload_runtime.
_DERIVED = {"default", "untrusted"}


class Running:
    """The daemon that listens on a load's socket, for comparison with that load.

    `address` starts as the socket that the daemon's flags or the files name, or else the default.
    """

    def __init__(self, load: ContainerdLoad) -> None:
        self._load = load
        self._files = load.files
        self._addresses = DaemonAddresses(load)
        self.address = self._addresses.present
        self._notes = Notes(self._files, load.main, self._addresses.usual)
        self._note: Note | None = None

    def find(self) -> Listener | None:
        """Find the running daemon, and set `address` to its socket. Return None if no daemon is found.

        Earlier addresses are tried too, in case the files have moved the socket since the daemon started.
        """
        notes = self._notes.read(self.address)
        for note in notes:
            if (listener := self._listener_at(note.address)) and listener.instance == note.instance:
                self.address, self._note = note.address, note
                return listener
        if listener := self.listener():
            return listener
        for address in dict.fromkeys([*(note.address for note in notes), *self._addresses.former()]):
            with suppress(ConfigError):
                # A daemon that started after these files last changed, yet listens here, reads other files.
                if (listener := self._listener_at(address)) and self.newer_file(listener):
                    self.address = address
                    return listener
        return None

    def find_own(self) -> Listener | None:
        """Do the same as `find`, but ignore the machine's daemon if the load is only a copy of a config."""
        listener = self.find()
        if listener and self.address == DEFAULT_SOCKET and not self._addresses.may_own_default:
            main = os.fsencode(self._files.absolute(self._load.main))
            words = (word.rpartition(b"=")[2] for word in listener.command_line.split(b"\0"))
            return listener if main in words else None
        return listener

    def listener(self) -> Listener | None:
        """Return the process that listens on `address`, if there is one."""
        return self._listener_at(self.address)

    def _listener_at(self, address: str) -> Listener | None:
        try:
            return sockets.listener(self._files.real(address))
        except OSError as error:
            raise ConfigError(
                f"cannot ask containerd: {error.strerror}",
                Origin(address),
                code=UNREADABLE_FILE,
                help="run as a user who may use this socket",
            ) from None

    def newer_file(self, listener: Listener) -> str | None:
        """Return a file that has changed since the daemon started, or a folder whose entries have."""
        # Ignore a time in the future: it comes from a wrong clock, and no restart would ever clear it.
        now = time.time_ns()
        return next((path for path, changed in self._times() if listener.started < changed <= now), None)

    def _times(self) -> FileTimes:
        return FileTimes(self._load, writers_leave_note=self._notes.can_keep(self.address))

    def is_outdated(self, listener: Listener) -> bool:
        """Whether a restart is pending, judged by the note if there is one, and otherwise by file times."""
        if self._note:
            return not self._note.loaded.fits(self._load)
        return bool(self.newer_file(listener))

    def pending_file(self, listener: Listener) -> str | None:
        """If a restart is pending, return a file that has changed, or else the main file."""
        return (self.newer_file(listener) or self._load.main) if self.is_outdated(listener) else None

    def would_be_outdated(self, listener: Listener, changes: Changes, *, is_guessed: bool) -> bool:
        """Predict what `is_outdated` will say once a writer has taken note and made these changes."""
        after = self._after(changes)
        if self._notes.can_keep(self.address):
            return not self._loaded(listener, is_guessed).fits(after)
        if self._note:
            return not self._note.loaded.fits(after)
        return self.is_outdated(listener) or self._times().would_move(changes, after)

    def take_note(self, listener: Listener, changes: Changes, *, is_guessed: bool) -> None:
        """Save a note of what the daemon has loaded, before these changes overwrite the evidence."""
        loaded = self._loaded(listener, is_guessed)
        # If the changed files are equivalent, add their digests too. A later reader who does not know this
        # writer's build cannot compare settings, but can still recognise the files.
        if changes and not is_guessed and loaded.fits(after := self._after(changes)):
            loaded = loaded.including(after)
        if (note := Note(self.address, listener.instance, loaded)) != self._note:
            self._notes.save(note)

    def _loaded(self, listener: Listener, is_guessed: bool) -> Loaded:
        """Return what the daemon has loaded, from its note or else from files that predate its start."""
        if self._note:
            return self._note.loaded if is_guessed else self._note.loaded.with_named_release(self._load)
        if self.newer_file(listener):
            return Loaded({})
        return loaded_from(self._load, is_guessed=is_guessed)

    def _after(self, changes: Changes) -> ContainerdLoad:
        return self._load.after(changes)

    def ask(self) -> Source | Trouble | None:
        """Return CRI's answer, or the trouble with CRI. Return None if the files turn CRI off."""
        return None if self._load.cri_disabled_by else ask_cri(self._files.real(self.address))

    def mismatch(self, answer: Source) -> str | None:
        """Describe the first difference between the daemon's runtimes and those in the files, if any."""
        table, reported = self._load.find(*RUNTIMES), runtimes_in(answer)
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


class ContainerdDaemon(Daemon):
    """A node's containerd, which is asked through its socket.

    Each method loads the files anew, since a change or its undoing may move the socket.

    `is_guessed` says that nobody has named the node's release, so `build` is a guess. The daemon's runtimes
    are then not compared with the files, since releases merge the same files into different runtimes.
    """

    can_be_asked = True
    down_code = CRI_DOWN

    def __init__(
        self, root: StrPath | None, main: str, build: Build, judge: Judge, *, is_guessed: bool = False
    ) -> None:
        super().__init__("containerd", self._load_now, judge)
        self._root, self._main, self._build = root, main, build
        self._is_guessed = is_guessed

    def _load_now(self) -> ContainerdLoad:
        files = Files(self._root)
        return load_of_node(files, self._main, self._build, has_main=files.exists(self._main))

    def require_client(self) -> None:
        if not has_client():
            raise ConfigError(
                "to verify a restart of containerd needs the h2 package; nothing was changed",
                code=MISSING_EXTRA,
                help="install confmerge with its extra `cri`, or run: pip install h2",
            )

    def instance(self) -> str | None:
        listener = Running(self._load_now()).find()
        return listener.instance if listener else None

    def is_outdated(self, changes: Changes) -> bool | None:
        # A write must work even if the socket is closed to us, or the node's setup cannot be understood.
        with suppress(ConfigError, OSError):
            running = Running(self._load_now())
            if listener := running.find_own():
                if changes:
                    return running.would_be_outdated(listener, changes, is_guessed=self._is_guessed)
                return running.is_outdated(listener)
        return None

    def take_note(self, changes: Changes) -> None:
        with suppress(ConfigError, OSError):
            running = Running(self._load_now())
            if listener := running.find_own():
                running.take_note(listener, changes, is_guessed=self._is_guessed)

    def trouble(self) -> Trouble | None:
        running = Running(self._load_now())
        running.find()
        return self._probe(running, None, as_in_files=False)[1]

    def wait(self, old: str | None, timeout: float, *, as_in_files: bool = True) -> Trouble | None:
        running, deadline = Running(self._load_now()), time.monotonic() + timeout
        died = False
        while True:
            instance, trouble = self._probe(running, old, as_in_files and not self._is_guessed)
            if not trouble:
                time.sleep(STEADY_SECONDS)
                if self._probe(running, old, as_in_files=False) == (instance, None):
                    return None
                trouble, died = Trouble(""), True
            if trouble.is_final:
                return trouble
            if time.monotonic() >= deadline:
                cause = "a new daemon came up, but did not stay up" if died else trouble.cause
                return Trouble(f"after {timeout:g} s, {cause}")
            time.sleep(_POLL_SECONDS)

    def _probe(
        self, running: Running, old: str | None, as_in_files: bool
    ) -> tuple[str | None, Trouble | None]:
        """Check the daemon once. Return its instance, and the trouble unless it is new and working."""
        if not (listener := running.listener()):
            return None, Trouble(f"nothing listens on {running.address}")
        if listener.instance == old:
            return old, Trouble(f"the daemon on {running.address} is still the old one")
        answer = running.ask()
        if not isinstance(answer, Source):
            return listener.instance, answer
        self.answers.append(answer)
        # If another tool has written since the daemon started, a mismatch says nothing about our change.
        if as_in_files and not running.newer_file(listener) and (mismatch := running.mismatch(answer)):
            return listener.instance, Trouble(f"{mismatch}; does it read {self._main}?", is_final=True)
        return listener.instance, None


def has_client() -> bool:
    """Whether h2, the package that is needed to ask CRI, is installed."""
    return find_spec("h2") is not None
