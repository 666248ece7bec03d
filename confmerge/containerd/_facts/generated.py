"""The name of the file that confmerge generates on containerd 1.x. It sorts last, and so loads last."""

from __future__ import annotations

import os

GENERATED_NAME = "zzzz-confmerge"
GENERATED_FILE = f"{GENERATED_NAME}.toml"


def is_generated(path: str) -> bool:
    return os.path.basename(path) == GENERATED_FILE
