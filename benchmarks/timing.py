"""Clocks, peak memory, and the ratio of two pieces of work."""

import gc
import resource
import signal
import statistics
import time
import tracemalloc
from collections.abc import Callable

Work = Callable[[], object]


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


CLOCKS = {"wall": time.perf_counter, "cpu": _processor_seconds}


def seconds(work: Work, clock: str) -> float:
    gc.collect()
    start = CLOCKS[clock]()
    result = work()
    elapsed = CLOCKS[clock]() - start
    del result  # only now, so that neither side is timed for freeing its result
    return elapsed


def peak_bytes(work: Work) -> float:
    """The most memory that the work's Python objects hold at once."""
    gc.collect()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


class _OutOfTime(BaseException):
    """Not an `Exception`, which the work might catch."""


def ends_within(work: Work, limit: float) -> bool:
    """Run the work, and stop it once it has used this many seconds of processor time."""

    def stop(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        work()
        signal.setitimer(signal.ITIMER_PROF, 0)
    except _OutOfTime:
        return False
    return True


def ratio(work: Work, yardstick: Work, rounds: int, clock: str) -> float:
    """The median of alternating runs, so that a drifting machine slows both sides alike."""
    return statistics.median(seconds(work, clock) / seconds(yardstick, clock) for _ in range(rounds))
