"""The command line. It parses arguments and prints; the library decides."""

from __future__ import annotations

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from .._model.errors import ConfigError, MissingKeyError, printable
from .output import Results, Stream, redacted_streams
from .parser import build_parser

# Python would walk the growing tree for cycles every 700 objects. Most commands end before this many,
# and those that load a tree again and again still free the old ones.
OBJECTS_PER_COLLECTION = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if argv is None:  # the process is ours
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)  # no last collection on the way out
    arguments = sys.argv[1:] if argv is None else list(argv)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - the caller closed it
    descriptor = sys.stdout.fileno
    with redacted_streams() as (results, messages):
        try:
            try:
                return _run(arguments, results, messages)
            finally:
                results.flush()
        except OSError as error:
            # Python flushes again on exit, and would complain a second time.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor())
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
            sys.excepthook(*sys.exc_info())  # now, while a value that the traceback quotes is still hidden
            return 1


def _run(arguments: list[str], results: Results, messages: Stream) -> int:
    options = build_parser(arguments).parse_args(arguments)
    results.shows_secrets = messages.shows_secrets = getattr(options, "show_secrets", False)
    results.is_json = getattr(options, "format", None) == "json"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            return int(options.run(options))
        except ConfigError as error:
            print(f"confmerge: error: {error}", file=sys.stderr)
            return 1 if isinstance(error, MissingKeyError) else 2
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"confmerge: warning: {printable(message)}", file=sys.stderr)
            if "last_line" in options:
                results.flush()  # so that it comes last where both streams go to one log
                print(options.last_line, file=sys.stderr)
