"""Print confmerge's speed as ratios measured side by side. docs/benchmarks.md has the method."""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import workloads

SIZES = (10, 100, 1_000, 10_000)
PATIENCE = 2.0  # seconds; a library that takes longer is not tried on the next size


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result  # a loaded tree is freed later, by the collector, so no side is timed for freeing
    return elapsed


def ratio(work: Callable[[], object], yardstick: Callable[[], object], rounds: int) -> float:
    """The median of alternating runs, so that a drifting machine slows both sides alike."""
    work()
    yardstick()
    return statistics.median(seconds(work) / seconds(yardstick) for _ in range(rounds))


def report(name: str, value: float, target: float, unit: str = "x") -> None:
    verdict = "met" if value <= target else "MISSED"
    print(f"{name:<58} {value:6.2f}{unit:<4} at most {target:g}{unit:<4} {verdict}", flush=True)


def against_tomli(trees: dict[int, Path]) -> None:
    main = trees[1_000]
    parse = partial(workloads.parse, main)
    report("load, 1,000 drop-ins / tomli", ratio(partial(workloads.load, main), parse, 31), 1.5)
    report("containerd.load, 1,000 drop-ins / tomli", ratio(partial(workloads.predict, main), parse, 31), 3)


def against_containerd(main: Path) -> None:
    name = "dump process, 10 drop-ins / containerd config dump"
    builds = sorted(Path(os.environ.get("CONTAINERD_BUILDS", os.devnull)).glob("containerd-2.1*"))
    if not builds:
        print(f"{name:<58} skipped: set CONTAINERD_BUILDS to a folder with a containerd-2.1.x")
        return

    def process(*line: object) -> Callable[[], object]:
        return partial(subprocess.run, list(map(str, line)), capture_output=True, check=True)

    real = process(builds[0], "--config", main, "config", "dump")
    ours = process(
        Path(sys.executable).with_name("confmerge"), "dump", main, "--containerd", "2.1", "--defaults"
    )
    report(name, ratio(ours, real, 41), 2.5)
    bare = ratio(process(sys.executable, "-c", ""), real, 41)
    print(f"{'  a Python process that does nothing':<58} {bare:6.2f}x")


def scaling(trees: dict[int, Path]) -> None:
    def measure(name: str, size: int) -> list[float]:
        line = [sys.executable, workloads.__file__, name, str(trees[10]), str(trees[size])]
        return [float(field) for field in subprocess.check_output(line).split()]

    for name in workloads.SCALED:
        runs = [(measure(name, 1_000), measure(name, 10_000)) for _ in range(7)]
        for index, what in enumerate(("time", "memory")):
            # A busy host can double one run of a fresh process, and never shortens one.
            growth = min(large[index] for _, large in runs) / min(small[index] for small, _ in runs)
            report(f"{name}, {what}, 10,000 / 1,000 drop-ins", growth, 12)
        if name == "load":
            report("load, peak memory of the process, 1,000 drop-ins", runs[0][0][2] / 1024, 30, " MiB")


def against_others(trees: dict[int, Path]) -> None:
    print(f"\n{'time / tomli':<14}" + "".join(f"{size:>10,}" for size in SIZES))
    for name, work in ({"confmerge": workloads.load} | workloads.OTHERS).items():
        cells = []
        try:
            work(trees[10])
        except ImportError:
            print(f"{name:<14}not installed; it comes with the extra `bench`")
            continue
        for size in SIZES:
            run, parse = partial(work, trees[size]), partial(workloads.parse, trees[size])
            once = seconds(run)
            cells.append(once / seconds(parse) if once > PATIENCE else ratio(run, parse, 9))
            if once > PATIENCE:
                break
        print(f"{name:<14}" + "".join(f"{cell:>9.2f}x" for cell in cells), flush=True)


def main() -> None:
    parts = {
        "tomli": against_tomli,
        "process": lambda trees: against_containerd(trees[10]),
        "scaling": scaling,
        "others": against_others,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only these parts")
    chosen = parser.parse_args().only or parts
    with tempfile.TemporaryDirectory() as folder:
        trees = {size: workloads.write_tree(Path(folder, str(size)), size) for size in SIZES}
        for part in chosen:
            parts[part](trees)


if __name__ == "__main__":
    main()
