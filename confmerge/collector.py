"""Keep Python's cycle collector from making large loads quadratic."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A load keeps nearly all that it makes, so each pass would only walk the growing tree again."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
