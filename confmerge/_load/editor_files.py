"""The lock, swap and backup files that editors leave beside a file."""

from __future__ import annotations

import re
from functools import cache

EDITOR_FILE_REASON = "it is an editor's lock, swap or backup file"
_NAMES = (
    r"\.#.*|#.*#",  # Emacs: lock, auto-save
    r".*~",  # the backup of Emacs, Vim, nano, gedit and `cp -b`
    r"\..*\.sw[a-px]|4913",  # Vim and nano: swap file; Vim: its test that the folder is writable
    r".*\.(bak|orig|save(\.\d+)?|kate-swp|crswap)",  # `sed -i.bak`, `patch`, nano, Kate, Chromium
    r".*___jb_\w+___|\.goutputstream-\w+",  # a save in progress: JetBrains, GNOME
    r"\.~lock\..*#|~\$.*",  # locks: LibreOffice, Microsoft Office
    r"\._.*|\.DS_Store",  # macOS: a file's attributes, a folder's view
)


def is_editor_file(path: str) -> bool:
    return bool(_any_name().fullmatch(path.rpartition("/")[2]))


@cache
def _any_name() -> re.Pattern[str]:
    return re.compile("|".join(_NAMES), re.DOTALL)
