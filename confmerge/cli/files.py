"""`confmerge files`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .._formats import render
from .._load.config import record_of
from .._model.errors import printable
from . import output, programs, reading


def declare(parser: ArgumentParser) -> None:
    reading.declare(parser, "files --root /host")


def run(options: Namespace) -> int:
    config = programs.chosen_to_read(options).load_to_show()
    imports = [(name, record_of(config).imported_by.get(name)) for name in config.files]
    if options.format == "json":
        rows = [
            {"file": name, "imported_by": item and {**item.origin._asdict(), "import": item.value}}
            for name, item in imports
        ]
        skipped = [
            {"file": file, "imported_by": None, "skipped": outcome, "reason": reason}
            for file, outcome, reason, _ in record_of(config).skipped
        ]
        output.write(render.to_json([*rows, *skipped]))
    else:
        for name, item in imports:
            via = f"  # {render.format_value(item.value)} at {item.origin.short}" if item else ""
            output.write(f"{printable(name)}{via}\n")
        for name, reason in config.skipped.items():
            output.write(printable(f"# not read: {name}: {reason}") + "\n")
    return 0
