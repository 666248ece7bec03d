"""Print confmerge's speed as Markdown tables of ratios. docs/development/benchmarks.md has the method."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import fleet as fleet_growth
import growth
from node import write_node
from timing import CLOCKS, Work, ends_within, ratio, seconds

import workloads

SIZES = (10, 100, 1_000)
PATIENCE = 50  # a library is stopped once it has taken this many times as long as the parser
COMMAND = Path(sys.executable).with_name("confmerge")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(title: str, *headings: str) -> None:
    print(f"\n### {title}\n")
    row(*headings)
    print("|---" * len(headings) + "|")


def judged(value: float, target: float | None, digits: int = 2) -> str:
    return f"{value:.{digits}f}x" + ", **missed**" * (target is not None and round(value, digits) > target)


def compare(name: str, work: Work, yardstick: Work, target: float | None, clock: str) -> None:
    work(), yardstick()  # so that imports and the disk are in neither figure
    row(name, judged(ratio(work, yardstick, 21, clock), target), f"{target:g}x" if target else "")


def process(*line: object) -> Work:
    return partial(subprocess.run, list(map(str, line)), capture_output=True, check=True)


def start(trees: dict[int, Path], options: argparse.Namespace) -> None:
    main = trees[10] / "config.toml"
    lines = {
        "`dump`": (["dump", main], None),
        "`dump --containerd 2.1 --defaults`": (["dump", main, "--containerd", "2.1", "--defaults"], 2),
        "`check --containerd 2.1`": (["check", main, "--containerd", "2.1"], 2.8),
    }
    if options.earlier:
        table("A whole process, against an earlier confmerge", "10 drop-ins", "Time", "At most")
        for name, (line, _) in lines.items():
            compare(name, process(COMMAND, *line), process(options.earlier, *line), 1, options.clock)
    binary = min(Path(os.environ.get("CONTAINERD_BUILDS", os.devnull)).glob("containerd-2.1*"), default=None)
    if binary is None:
        print("\nStart-up is not measured: set CONTAINERD_BUILDS to a folder with a containerd-2.1.x.")
        return
    doctor = ["doctor", "--root", write_node(trees[10] / "node", 10, 20), "--containerd"]
    lines["`doctor --containerd 2.1`, with 20 registries and a kubelet"] = [*doctor, "2.1"], 5
    lines["The same, when it runs the binary to ask for its release and defaults"] = [*doctor, binary], 5
    table(f"A whole process, against `config dump` of {binary.name}", "10 drop-ins", "Time", "At most")
    real = process(binary, "--config", main, "config", "dump")
    compare("Python, doing nothing", process(sys.executable, "-c", ""), real, None, options.clock)
    for name, (line, target) in lines.items():
        compare(name, process(COMMAND, *line), real, target, options.clock)


def load(trees: dict[int, Path], options: argparse.Namespace) -> None:
    table("A load, against the parser alone", "1,000 drop-ins", "Time", "At most")
    for name, work, parse, target in (
        ("`load`, against tomli", workloads.load_toml, workloads.parse_toml, 1.5),
        ("`containerd.load` with defaults, the same", workloads.load_for_release, workloads.parse_toml, 3),
        ("A `System` in YAML, against PyYAML's C loader", workloads.load_yaml, workloads.parse_yaml, 1.5),
        ("The same, printed with the line of every value", workloads.locate_yaml, workloads.parse_yaml, None),
    ):
        compare(name, partial(work, trees[1_000]), partial(parse, trees[1_000]), target, options.clock)


def libraries(trees: dict[int, Path], options: argparse.Namespace) -> None:
    table("Other libraries, against the parser alone", "Drop-ins", *(f"{size:,}" for size in SIZES))
    for name, format, work in (
        ("confmerge", "YAML", workloads.load_yaml),
        ("confuse", "YAML", workloads.with_confuse),
        ("dynaconf", "YAML", workloads.with_dynaconf),
        ("omegaconf", "YAML", workloads.with_omegaconf),
        ("confmerge", "TOML", workloads.load_toml),
        ("pyknf", "TOML", workloads.with_pyknf),
    ):
        parser = workloads.parse_yaml if format == "YAML" else workloads.parse_toml
        work(trees[10])
        cells = []
        for size in SIZES:
            run, parse = partial(work, trees[size]), partial(parser, trees[size])
            if ends_within(run, PATIENCE * seconds(parse, "cpu")):
                cells.append(f"{ratio(run, parse, 5, options.clock):.1f}x")
            else:
                cells.append(f"over {PATIENCE}x")
        row(f"{name} {version(name)}, {format}", *cells)


def tenfold(trees: dict[int, Path], options: argparse.Namespace) -> None:
    def factors(what: str, rounds: int) -> dict[str, float]:
        def measure(count: int) -> dict[str, float]:
            return dict(
                json.loads(subprocess.check_output([sys.executable, growth.__file__, what, str(count)]))
            )

        small, large = zip(*((measure(options.files), measure(10 * options.files)) for _ in range(rounds)))
        # A busy host can double one run, and never shortens one.
        return {name: min(run[name] for run in large) / min(run[name] for run in small) for name in small[0]}

    table(f"{10 * options.files:,} files against {options.files:,}", "At most 13x", "Time", "Memory")
    time, memory = factors(options.clock, 3), factors("memory", 1)
    for name in growth.COMMANDS:
        command, comma, case = name.partition(",")
        row(f"`{command}`{comma}{case}", judged(time[name], 13, 1), judged(memory[name], 13, 1))


def fleet(trees: dict[int, Path], options: argparse.Namespace) -> None:
    def measure(what: str, count: int) -> float:
        return float(subprocess.check_output([sys.executable, fleet_growth.__file__, what, str(count)]))

    table("`compare` of 5,000 reports against 500", "In 5 groups", "Ratio", "At most")
    small, large = zip(*((measure(options.clock, 500), measure(options.clock, 5_000)) for _ in range(3)))
    row("Time", judged(min(large) / min(small), 12, 1), "12x")
    few, many = measure("memory", 500), measure("memory", 5_000)
    row("Memory", judged(many / few, None, 1), "")
    share = (many - few) / 4_500 / measure("size", 1)
    row("Memory for one more node, against the size of its report", judged(share, 0.1), "0.1x")


def main() -> None:
    parts = {part.__name__: part for part in (start, load, libraries, tenfold, fleet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only these parts")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu is steadier on a busy machine")
    parser.add_argument("--files", type=int, default=100, help="the smaller size for `tenfold`")
    parser.add_argument("--earlier", metavar="COMMAND", help="another confmerge, to compare start-up with")
    options = parser.parse_args()
    if Path(__file__).resolve().parents[1] in Path(workloads.confmerge.__file__).parents[:2]:
        parser.error("this is an editable install, which may lack bytecode; run `pip install '.[bench]'`")
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"Measured in {options.clock} time, with Python {platform.python_version()} on {machine}.")
    with tempfile.TemporaryDirectory() as folder:
        trees = {size: workloads.write_tree(Path(folder, str(size)), size) for size in SIZES}
        for part in options.only or parts:
            parts[part](trees, options)


if __name__ == "__main__":
    main()
