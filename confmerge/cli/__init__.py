"""The command line. It parses arguments and prints; the library decides."""

import os
import sys
import warnings
from collections.abc import Sequence

from ..errors import ConfigError, MissingKeyError, printable
from ..redaction import redact_urls
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    arguments = sys.argv[1:] if argv is None else list(argv)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - the caller closed it
    try:
        try:
            return _run(arguments)
        finally:
            sys.stdout.flush()
    except OSError as error:
        # Python flushes again on exit, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141  # what a shell reports for a process that SIGPIPE ended
        print(f"confmerge: error: {printable(str(error))}", file=sys.stderr)
        return 2
    except MemoryError:
        print("confmerge: error: there is not enough memory for these files", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(arguments: list[str]) -> int:
    options = build_parser(arguments).parse_args(arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            return int(options.run(options))
        except ConfigError as error:
            print(f"confmerge: error: {redact_urls(str(error))}", file=sys.stderr)
            return 1 if isinstance(error, MissingKeyError) else 2
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"confmerge: warning: {printable(message)}", file=sys.stderr)
