"""Every code of a finding or an error. Users' programs branch on them, so none is ever renamed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._model.errors import ArgumentError, Origin, Related
from .._model.suggestions import nearest_name
from .findings import Finding, Severity

# By who reports it: `check`, a plan's warnings, `cni`, or a refusal that only ever is a `ConfigError`.
_TABLE: dict[tuple[str, Severity], str] = {
    ("check", "error"): """
        unreadable-file missing-import unreadable-import bad-glob bad-encoding byte-order-mark
        syntax-error toml-1-1 duplicate-table duplicate-key limit-exceeded wrong-type bad-duration
        unsupported-version version-above-main short-plugin-name proxy-plugin-type proxy-plugin-name
        required-plugin-missing missing-default-runtime untrusted-runtime-twice config-path-conflict
        bin-dir-conflict all-devices-conflict legacy-runtime-option bad-io-type hosts-file-panic
        bad-value bad-address address-in-use root-is-state incomplete-tls missing-plugin
        needed-plugin-disabled plugin-not-configured two-content-stores bracket-in-header distro-refuses
    """,
    ("check", "warning"): """
        table-replaced missing-version mixed-versions wrong-version-name dropped-by-migration
        old-and-new-name empty-value-ignored plugin-disabled unknown-plugin unknown-key
        unknown-runc-option runc-option-type missing-runtime-type systemd-cgroup-mismatch runc-removed
        file-not-imported relative-glob stale-generated-file newer-format unfinished-change
        plugin-fails relative-socket no-such-shim runtime-plugin-missing no-unpack-config unusable-value
        unread-hosts-folder config-path-list unreadable-hosts-file rejected-hosts-file ignored-hosts-key
        host-without-header bad-endpoint doubled-api-path wrong-server no-endpoint bad-certificate
        flat-client-pair unused-certificate unmatched-mirror host-never-contacted unusable-credentials
        stale-hosts-copy
        bad-ignore-comment
    """,
    ("check", "note"): """
        drop-in-conflict glob-matches-nothing cri-disabled unused-default deprecated
        deprecated-registry-setting host-skipped-for-tags default-server default-hidden hosts-folder-port
    """,
    ("system", "error"): "wrong-kind serial-pulls",
    ("system", "warning"): """
        file-not-read stray-file list-replaced repeated-key line-dropped comment-in-value main-file-wins
        bad-condition miscased-key main-file-only defaults-discarded no-main-file option-twice
    """,
    ("system", "note"): "file-skipped list-overridden unit-wins assumed-version",
    ("systemd", "error"): "bad-unit missing-file",
    ("systemd", "warning"): "ignored-line ignored-file unexpanded-variable comment-in-command",
    ("systemd", "note"): "variable-overridden machine-specifier assumed-version",
    ("doctor", "error"): """
        bad-flag missing-file unusable-file not-a-folder missing-program cni-not-ready missing-cni-plugin
        kubelet-without-cri kubelet-socket cgroup-driver-mismatch cri-down
    """,
    ("doctor", "warning"): """
        flag-overrides-file absent-path cni-file-shadowed pause-image-mismatch swap-on feature-off
        frozen-template restart-pending cannot-check
    """,
    ("doctor", "note"): "not-checked unused-file",
    ("upgrade", "warning"): "lost-on-upgrade pulls-elsewhere",
    (
        "plan",
        "warning",
    ): "lost-on-upgrade no-successor unfinished-change cri-down missing-program comes-alive left-behind",
    ("plan", "note"): "credentials-stay puller-changes loopback-registries nothing-to-migrate",
    ("cni", "warning"): """
        drop-ins-need-runtime drop-in-ignored duplicate-key duplicate-definition misplaced-annotation
        host-network ignored-key unsupported-version route-slot-taken route-shadowed route-multipath
        unreachable-gateway host-bits delroutes-skipped delroutes-no-effect flush-incomplete unverified-route
    """,
    ("cni", "note"): """
        replaced-by-args version-dependent unknown-addresses unknown-plugin unknown-config
        unknown-cluster-network cni-file-unused
    """,
    ("refusal", "error"): """
        invalid-input no-such-key not-in-effect side-effect unsafe-steps would-lose-setting nothing-to-inherit
        not-ours regenerated-file cannot-rewrite stale-plan lock-timeout write-failed
        missing-extra restart-failed no-binary unusable-binary
        invalid-value attachment-fails bad-address bad-annotation missing-key no-plugins no-such-network
        no-such-route
    """,
}
CODES: dict[str, dict[str, Severity]] = {reporter: {} for reporter, _ in _TABLE}
for (_reporter, _severity), _names in _TABLE.items():
    CODES[_reporter].update(dict.fromkeys(_names.split(), _severity))


def finding(
    code: str, origin: Origin, message: str, help: str, related: Iterable[Related] = (), *, by: str = "check"
) -> Finding:
    return Finding(code, CODES[by][code], origin, message, help, tuple(related))


def known_codes(codes: Iterable[str], *reporters: str) -> set[str]:
    """The codes that a caller wants left out. One that these reporters never give is an error."""
    given = {codes} if isinstance(codes, str) else set(codes)
    known = [code for reporter in reporters for code in CODES[reporter]]
    if unknown := given.difference(known):
        code = min(unknown)
        near = nearest_name(code, known, 0.6)
        raise ArgumentError(f"{code!r} is not a finding code", help=f"did you mean {near}?" if near else "")
    return given


def some_of(names: Sequence[str], most: int = 6) -> str:
    """A list short enough for a message. The related lines hold the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
