"""Print confmerge's speed as Markdown tables of ratios. docs/development/benchmarks.md has the method."""

import argparse
import json
import os
import platform
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Optional

import application as applications
import fleet as fleet_growth
import growth
from node import write_node, write_whole_host
from processes import Process
from timing import CLOCKS, Work, ends_within, peak_bytes, ratio, seconds

import workloads

SIZES = (10, 100, 1_000)
PATIENCE = 50  # a library is stopped once it has taken this many times as long as the parser
TENFOLD = 13  # ten times the files may take this many times as long
COMMAND = Path(sys.executable).with_name("confmerge")


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def table(title: str, *headings: str) -> list[str]:
    return [f"\n### {title}\n", row(*headings), "|---" * len(headings) + "|"]


def judged(value: float, target: Optional[float], digits: int = 2) -> str:
    is_missed = target is not None and round(value, digits) > target
    return f"{value:.{digits}f}x" + (", **missed**" if is_missed else "")


class Run:
    """One run of the benchmark. It prints the table of targets as it goes, and keeps the other tables."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options, self.clock = folder, options, options.clock
        self.trees = {size: workloads.write_tree(folder / str(size), size) for size in SIZES}
        self.other_tables: list[str] = []
        print(*table("Targets", "Work", "Against", "Time", "Target", "Peak memory", "Its ratio"), sep="\n")

    def report(
        self, name: str, against: str, time: float, target: Optional[float], peak: float, other_peak: float
    ) -> None:
        memory = f"{peak / 2**20:.1f} MiB", f"{peak / other_peak:.2f}x"
        print(row(name, against, judged(time, target), f"{target:g}x" if target else "", *memory), flush=True)

    def compare(self, name: str, work: Work, against: str, yardstick: Work, target: Optional[float]) -> None:
        work(), yardstick()  # so that imports and the disk are in neither figure
        peak = Process.peak_bytes if isinstance(work, Process) else peak_bytes
        time = ratio(work, yardstick, 31, self.clock)
        self.report(name, against, time, target, peak(work), peak(yardstick))


def application(run: Run) -> None:
    folder = applications.write_application(run.folder / "application")

    def started(program: str) -> Process:
        process = Process(sys.executable, program, folder=folder, variables=applications.VARIABLES)
        if process() != applications.PRINTED:
            sys.exit(f"{program} has other settings: {process()}")
        return process

    for name, ours, peer, theirs, target in (
        (
            "An application's start: a dataclass",
            "with_dataclass.py",
            "dynaconf",
            "with_dynaconf.py",
            0.7,
        ),
        (
            "The same: a pydantic model",
            "with_pydantic.py",
            "pydantic-settings",
            "with_pydantic_settings.py",
            1,
        ),
    ):
        run.compare(name, started(ours), f"{peer} {version(peer)}", started(theirs), target)


def load(run: Run) -> None:
    tree = run.trees[1_000]
    tomli = "tomli alone", partial(workloads.parse_toml, tree)
    pyyaml = "PyYAML's C loader", partial(workloads.parse_yaml, tree)
    for name, work, parser, target in (
        ("`load` of 1,000 drop-ins", workloads.load_toml, tomli, 1.5),
        ("`containerd.load` of the same, with defaults", workloads.load_for_release, tomli, 2.5),
        ("A `System` of the same in YAML", workloads.load_yaml, pyyaml, None),
    ):
        run.compare(name, partial(work, tree), *parser, target)


def commands(run: Run) -> None:
    binary = min(Path(os.environ.get("CONTAINERD_BUILDS", os.devnull)).glob("containerd-2.1*"), default=None)
    if binary is None:
        run.other_tables.append("\nThe commands need CONTAINERD_BUILDS, a folder with a containerd-2.1.x.")
        return
    sound = run.trees[10] / "config.toml"
    faulty = workloads.write_tree(run.folder / "faulty", 9) / "config.toml"
    workloads.write_files(faulty.parent, {"conf.d/mistakes.toml": workloads.MISTAKES})
    doctor = ["doctor", "--root", write_node(run.folder / "node", 10, 20), "--containerd"]
    release = ["--containerd", "2.1"]
    on_host = ["doctor", "--root", write_whole_host(run.folder / "host"), *release]
    for name, line, main, target in (
        ("`dump` of 10 drop-ins, with defaults", ["dump", sound, *release, "--defaults"], sound, 2),
        ("`check` of the same", ["check", sound, *release], sound, 3.2),
        ("`check` of a tree with four mistakes", ["check", faulty, *release], faulty, 3.2),
        ("`doctor`, with 20 registries and a kubelet", [*doctor, "2.1"], sound, 6),
        ("The same, told the kubelet's version", [*doctor, "2.1", "--kubelet", "1.34"], sound, None),
        ("`doctor`, on a root with /run and 250 other units", on_host, sound, None),
        ("`doctor`, when it asks the binary for its release", [*doctor, binary], sound, None),
    ):
        ours = partial(Process, exit_code=int(main == faulty))
        real = Process(binary, "--config", main, "config", "dump")
        run.compare(name, ours(COMMAND, *line), "`containerd config dump`", real, target)
        if run.options.earlier:
            run.compare(name, ours(COMMAND, *line), "The earlier one", ours(run.options.earlier, *line), 1)
    nothing = Process(sys.executable, "-c", "")
    run.compare("Python, doing nothing", nothing, "`containerd config dump`", real, None)


def tenfold(run: Run) -> None:
    def measure(what: str, count: int, case: str) -> dict[str, float]:
        return dict(json.loads(Process(sys.executable, growth.__file__, what, count, case)()))

    def title(name: str) -> str:
        command, comma, case = name.partition(",")
        return f"`{command}`{comma}{case}"

    sizes = run.options.files // 10, run.options.files, 10 * run.options.files
    # Each command's best time at each size.
    times: dict[str, dict[int, float]] = {
        name: {} for case in growth.CASES.values() for name in case.commands
    }
    steps = list(zip(sizes, sizes[1:]))

    def factors(name: str) -> list[float]:
        return [times[name][large] / times[name][small] for small, large in steps]

    def time_case(case: str) -> None:
        # A busy host can double one run, and never shortens one. So only the larger size of a step that
        # misses is measured again.
        wanted = set(sizes)
        for _ in range(3):
            for size in sorted(wanted):
                for name, time in measure(run.clock, size, case).items():
                    times[name][size] = min(time, times[name].get(size, time))
            wanted = {
                large
                for name in growth.CASES[case].commands
                for (_, large), factor in zip(steps, factors(name))
                if factor > TENFOLD
            }

    def peaks(size: int) -> dict[str, float]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            by_case = pool.map(partial(measure, "memory", size), growth.CASES)
            return {name: peak for figures in by_case for name, peak in figures.items()}

    # Cases that run side by side would count in each other's wall time.
    with ThreadPoolExecutor(os.cpu_count() if run.clock == "cpu" else 1) as pool:
        list(pool.map(time_case, growth.CASES))
    # Tracing memory is slow, so it is done only at the two smaller sizes.
    small_peak, peak = peaks(sizes[0]), peaks(sizes[1])

    migrations = [name for name in times if name.startswith("registry migrate")]
    others = [name for name in times if name not in migrations]
    for group, remark in ((migrations, ""), (others, ", the worst of all other commands")):
        worst = max(group, key=lambda name: max(factors(name)))
        name = f"{title(worst)}{remark}: ten times the files"
        against = f"{sizes[0]:,} or {sizes[1]:,} files"
        run.report(name, against, max(factors(worst)), TENFOLD, peak[worst], small_peak[worst])

    spans = [f"{small:,} to {large:,}" for small, large in steps]
    headings = *(f"Time, {span}" for span in spans), f"Memory, {spans[0]}"
    run.other_tables += table("Ten times the files", "Command", *headings)
    for name in times:
        cells = (judged(factor, TENFOLD, 1) for factor in [*factors(name), peak[name] / small_peak[name]])
        run.other_tables.append(row(title(name), *cells))


def fleet(run: Run) -> None:
    def measure(what: str, count: int) -> float:
        return float(Process(sys.executable, fleet_growth.__file__, what, count)())

    small, large = zip(*((measure(run.clock, 500), measure(run.clock, 5_000)) for _ in range(3)))
    few, many = measure("memory", 500), measure("memory", 5_000)
    run.report("`compare` of 5,000 reports", "500 reports", min(large) / min(small), TENFOLD, many, few)
    share = (many - few) / 4_500 / measure("size", 1)
    run.other_tables.append(f"\nFor one more node, `compare` holds {share:.2f} of the size of its report.")


def libraries(run: Run) -> None:
    sizes = (f"{size:,}" for size in SIZES)
    run.other_tables += table("Other libraries, against the parser alone", "Drop-ins", *sizes)
    for name, format, work in (
        ("confmerge", "YAML", workloads.load_yaml),
        ("confuse", "YAML", workloads.with_confuse),
        ("dynaconf", "YAML", workloads.with_dynaconf),
        ("omegaconf", "YAML", workloads.with_omegaconf),
        ("confmerge", "TOML", workloads.load_toml),
        ("pyknf", "TOML", workloads.with_pyknf),
    ):
        parser = workloads.parse_yaml if format == "YAML" else workloads.parse_toml
        work(run.trees[10])
        cells = []
        for size in SIZES:
            loading, parsing = partial(work, run.trees[size]), partial(parser, run.trees[size])
            if ends_within(loading, PATIENCE * seconds(parsing, "cpu")):
                cells.append(f"{ratio(loading, parsing, 5, run.clock):.1f}x")
            else:
                cells.append(f"over {PATIENCE}x")
        run.other_tables.append(row(f"{name} {version(name)}, {format}", *cells))


def main() -> None:
    parts = {part.__name__: part for part in (application, load, commands, tenfold, fleet, libraries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only these parts")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu is steadier on a busy machine")
    parser.add_argument("--files", type=int, default=100, help="the middle size for `tenfold`")
    parser.add_argument(
        "--earlier", metavar="COMMAND", help="another confmerge, to compare the commands with"
    )
    options = parser.parse_args()
    if Path(__file__).resolve().parents[1] in Path(workloads.confmerge.__file__).parents[:2]:
        parser.error("this is an editable install, which may lack bytecode; run `pip install '.[bench]'`")
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"Measured in {options.clock} time, with Python {platform.python_version()} on {machine}.")
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), options)
        for part in options.only or parts:
            parts[part](run)
    print(*run.other_tables, sep="\n")


if __name__ == "__main__":
    main()
