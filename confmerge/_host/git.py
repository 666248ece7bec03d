"""Ask git for the deleted files, which pre-commit does not pass to a hook."""

from __future__ import annotations

import os
import subprocess


def deleted_files() -> list[str]:
    """The files that the staged commit deletes or moves away.

    If pre-commit was run with --from-ref and --to-ref, the change between those two is used.
    """
    old, new = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    change = ["--end-of-options", f"{old}...{new}"] if old and new else ["--cached"]
    words = ["git", "diff", "--name-only", "--relative", "-z", "--no-renames", "--diff-filter=D", *change]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return (
        os.fsdecode(done.stdout).split("\0")[:-1] if done.returncode == 0 else []
    )  # [] outside a repository
