"""The lock that writers of one tree share."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .._model.codes import Code, Tag
from .._model.errors import ConfigError, Origin
from .file_versions import failing_as, make_folders, missing_folders, remove_if_empty
from .files import Files

LOCK_TIMEOUT = Code(
    "lock-timeout", "error", "Another writer held the lock for longer than the timeout.", tags=[Tag.REFUSAL]
)


_LOCK_TRIES = 1000


@contextmanager
def locked(files: Files, folder: str, timeout: float, grace: Callable[[], float] = float) -> Iterator[int]:
    """Lock the folder itself: no lock file is left behind, and the kernel releases it if we die.

    Yields the descriptor that holds the lock. The timeout applies to each writer ahead of us, and not to
    the whole queue. `grace` returns seconds to add to the timeout. A folder that was created only to be
    locked is removed afterwards.
    """
    real = files.real(folder)
    made: list[str] = []
    with ExitStack() as stack:
        with failing_as(folder, "lock the folder"), _removing_on_failure(made):
            for _ in range(_LOCK_TRIES):
                made += missing_folders(real)
                # The writer ahead of us may have made the folder, and removed it while we waited.
                with suppress(FileNotFoundError):
                    make_folders(real)
                    descriptor = os.open(real, os.O_RDONLY | os.O_DIRECTORY)
                    stack.callback(os.close, descriptor)
                    _wait_for_lock(descriptor, folder, timeout, grace)
                    if os.path.samestat(os.fstat(descriptor), os.stat(real)):
                        break
            else:
                raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        for path in made:
            stack.callback(remove_if_empty, path)
        yield descriptor


@contextmanager
def _removing_on_failure(folders: list[str]) -> Iterator[None]:
    try:
        yield
    except OSError:
        for folder in reversed(folders):
            remove_if_empty(folder)
        raise


def _wait_for_lock(descriptor: int, folder: str, timeout: float, grace: Callable[[], float]) -> None:
    last_change, since = 0, 0.0
    while not _try_lock(descriptor):
        changed_at = os.fstat(descriptor).st_ctime_ns
        if changed_at != last_change:  # the writers ahead of us make progress, so the timeout starts again
            last_change, since = changed_at, time.monotonic()
        if time.monotonic() - since >= (limit := timeout + grace()):
            message = f"another writer has held the lock for {limit:g} s; nothing was changed"
            raise ConfigError(message, Origin(folder), code=LOCK_TIMEOUT, help="try again")
        time.sleep(0.02)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
