"""Lines in the kubelet's files that do not work as their author meant, in any version."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, finding, some_of
from ..._checks.lost_settings import LINE_DROPPED
from ..._formats.kubernetes import KubernetesSource
from ..._model.codes import Code
from ..._model.errors import Related
from .eviction import MERGE_DEFAULTS, SIGNALS
from .in_force import PATH_KEYS
from .load import KubeletLoad

MISCASED_KEY = Code(
    "miscased-key",
    "warning",
    "A key in a kubelet's file starts with a capital, or is set in two letter cases.",
)
MAIN_FILE_ONLY = Code(
    "main-file-only",
    "warning",
    "A kubelet's drop-in has a relative path, which is resolved only in the main file.",
)
DEFAULTS_DISCARDED = Code(
    "defaults-discarded",
    "warning",
    "The kubelet loses default eviction thresholds, since the main file sets `evictionHard`, or a drop-in "
    "sets it to null.",
)
NO_MAIN_FILE = Code(
    "no-main-file",
    "warning",
    "The kubelet has `--config-dir` but no `--config`, so its API is open to anyone.",
)

# The keys whose default is insecure without a main file, each with what the kubelet then does.
_OPEN_WITHOUT_CONFIG = {
    "authentication.anonymous.enabled": "lets anonymous users in",
    "authorization.mode": "allows every request",
    "readOnlyPort": "serves port 10255 to anyone",
}


@check(LINE_DROPPED, needs=is_sound)
def later_documents(load: KubeletLoad) -> Iterator[Finding]:
    """Report a second YAML document in a file, which the kubelet ignores."""
    for source in load.record.sources:
        if isinstance(source, KubernetesSource) and (start := source.second_document_at) is not None:
            message = "the kubelet reads only a file's first YAML document, and ignores this one"
            help = "put it in a file of its own"
            yield finding(LINE_DROPPED, source.origin_at(start), message, help)


@check(MISCASED_KEY, needs=is_sound)
def miscased_keys(load: KubeletLoad) -> Iterator[Finding]:
    """Report a key that starts with a capital, or that is set in two letter cases."""
    for _, _, spellings in load.spellings:
        odd = next((name for name in spellings if name[:1].isupper()), max(spellings))
        if len(spellings) > 1 or odd[:1].isupper():
            related = [Related(traced.origin, name) for name, traced in spellings.items() if name != odd]
            message = f"{odd} is in the wrong letter case: it is ignored, or beats even later files"
            help = "spell it as the KubeletConfiguration reference does"
            yield finding(MISCASED_KEY, spellings[odd].origin, message, help, related)


@check(MAIN_FILE_ONLY, needs=is_sound)
def relative_paths(load: KubeletLoad) -> Iterator[Finding]:
    """Report a relative path in a drop-in. The kubelet resolves such paths only in the main file."""
    for key in PATH_KEYS:
        found = load.tree.find(*key.split("."))
        if (
            found
            and load.in_drop_in(found)
            and isinstance(found.value, str)
            and re.match("[^/]", found.value)
        ):
            message = f"only in the main file is a relative {key} taken from the file's folder"
            yield finding(MAIN_FILE_ONLY, found.origin, message, "write an absolute path")


@check(DEFAULTS_DISCARDED, needs=is_sound)
def eviction(load: KubeletLoad) -> Iterator[Finding]:
    """Report default eviction thresholds that are discarded, and that no file sets again."""
    main = load.main_tree
    thresholds, own = load.tree.find("evictionHard"), main and main.find("evictionHard")
    cause = load.null_in_drop_in("evictionHard")
    if own and own.is_table and main and not main.find(MERGE_DEFAULTS):
        cause = cause or own
    missing = [signal for signal in SIGNALS if not (thresholds and thresholds.find(signal))]
    if cause and missing and not load.flag("--eviction-hard"):
        message = f"this discards the default eviction thresholds, so there is none for {some_of(missing)}"
        help = f"set them too, or say {MERGE_DEFAULTS}: true or false in the main file"
        yield finding(DEFAULTS_DISCARDED, cause.origin, message, help if cause is own else "set them again")


@check(NO_MAIN_FILE, needs=is_sound)
def without_main_file(load: KubeletLoad) -> Iterator[Finding]:
    """Report the insecure defaults that a kubelet keeps if it has `--config-dir` but no `--config`."""
    flag = load.flag("--config-dir")
    dangers = [
        danger for name, danger in _OPEN_WITHOUT_CONFIG.items() if not load.tree.find(*name.split("."))
    ]
    if flag and load.service and dangers and not load.main_tree:
        message = f"with --config-dir but no --config, the kubelet {', '.join(dangers)}"
        yield finding(NO_MAIN_FILE, flag.origin, message, "add --config with a main file")
