"""The command line. It only parses arguments and prints results: the library makes every decision."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from .._formats import render
from .._model.errors import ConfigError, MissingKeyError, printable
from .output import Results, Stream, redacted_streams
from .parser import build_parser

# By default Python looks for reference cycles after every 700 new objects, which slows a load down. Most
# commands end before they make this many. A command that loads many trees still frees the old trees.
OBJECTS_PER_COLLECTION = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if argv is None:  # run as a program, so no other code depends on the collector's settings
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)  # skip the collection at exit
    arguments = sys.argv[1:] if argv is None else list(argv)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - None if the caller closed it
    descriptor = sys.stdout.fileno
    with redacted_streams() as (results, messages):
        try:
            try:
                return _run(arguments, results, messages)
            finally:
                results.flush()
        except OSError as error:
            # Point stdout at /dev/null, or Python's own flush at exit would fail with the same error.
            with suppress(io.UnsupportedOperation), open(os.devnull, "w") as nothing:
                os.dup2(nothing.fileno(), descriptor())
            if isinstance(error, BrokenPipeError):
                return 141  # what a shell reports for a process that SIGPIPE ended
            print(f"confmerge: error: {printable(str(error))}", file=sys.stderr)
            return 2
        except MemoryError:
            messages.write_verbatim("confmerge: error: there is not enough memory for these files\n")
            return 2
        except KeyboardInterrupt:
            return 130
        except Exception:
            if argv is not None:
                raise
            # Print the traceback here, while the streams still hide any credential that it quotes.
            sys.excepthook(*sys.exc_info())
            return 1


def _run(arguments: list[str], results: Results, messages: Stream) -> int:
    """Parse the arguments and run the command. Print its error, its warnings and its last line, if any."""
    options = build_parser(arguments).parse_args(arguments)
    results.shows_secrets = messages.shows_secrets = getattr(options, "show_secrets", False)
    results.format = getattr(options, "format", None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            return int(options.run(options))
        except ConfigError as error:
            print(f"confmerge: error: {error}", file=sys.stderr)
            is_write = "lock_timeout" in options
            if is_write and results.format == "json":
                results.write(render.to_json(error.to_dict()))
            # For a command that writes, 1 means that the change was made.
            return 1 if isinstance(error, MissingKeyError) and not is_write else 2
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"confmerge: warning: {printable(message)}", file=sys.stderr)
            if "last_line" in options:
                results.flush()  # keeps the line last when both streams go to one log
                print(options.last_line, file=sys.stderr)
