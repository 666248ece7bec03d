"""Every finding code, with its severity. docs/check.md has an example of each."""

from collections.abc import Iterable, Sequence

from ...errors import Origin, Related
from ...findings import Finding, Severity

_CODES: dict[Severity, str] = {
    "error": """
        unreadable-file missing-import unreadable-import bad-glob bad-encoding byte-order-mark
        syntax-error toml-1-1 duplicate-table duplicate-key limit-exceeded wrong-type bad-duration
        unsupported-version version-above-main short-plugin-name proxy-plugin-type proxy-plugin-name
        required-plugin-missing missing-default-runtime untrusted-runtime-twice config-path-conflict
        bin-dir-conflict all-devices-conflict legacy-runtime-option bad-io-type
    """,
    "warning": """
        table-replaced missing-version mixed-versions wrong-version-name dropped-by-migration
        old-and-new-name empty-value-ignored plugin-disabled unknown-plugin unknown-key
        unknown-runc-option runc-option-type missing-runtime-type systemd-cgroup-mismatch runc-removed
        file-not-imported relative-glob stale-generated-file newer-format
    """,
    "note": "drop-in-conflict glob-matches-nothing cri-disabled unused-default",
}
RUN_SYNC = "run `confmerge sync`"
SEVERITIES = {code: severity for severity, codes in _CODES.items() for code in codes.split()}


def finding(code: str, origin: Origin, message: str, help: str, related: Iterable[Related] = ()) -> Finding:
    return Finding(code, SEVERITIES[code], origin, message, help, tuple(related))


def some_of(names: Sequence[str], most: int = 6) -> str:
    """A list short enough for a message. The related lines hold the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
