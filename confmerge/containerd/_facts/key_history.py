"""Keys across releases: who has one, and what replaces those that went away."""

from __future__ import annotations

from typing import Any

from ..._base.keys import Key
from .releases import RECORDED, Release, parse_release
from .renames import Spelling
from .schema import schema_of

_RUNTIME_OPTIONS = "containerd.runtimes.NAME.options"
_REPLACEMENTS = {
    "systemd_cgroup": f"set SystemdCgroup in {_RUNTIME_OPTIONS}",
    "no_pivot": f"set NoPivotRoot in {_RUNTIME_OPTIONS}",
    "runtime_engine": f"set BinaryName in {_RUNTIME_OPTIONS}",
    "runtime_root": f"set Root in {_RUNTIME_OPTIONS}",
    "default_runtime": "declare it under containerd.runtimes, and name it in default_runtime_name",
    "untrusted_workload_runtime": "declare it as containerd.runtimes.untrusted",
    "tls": "`confmerge registry migrate` puts TLS settings in a hosts.toml under registry.config_path",
    "io.containerd.runtime.v1.linux": "use a runtime of type io.containerd.runc.v2, with its options",
    "io.containerd.snapshotter.v1.aufs": "use the overlayfs snapshotter",
}
RECORDED_RELEASES = tuple(map(parse_release, RECORDED))


def has_key(release: Release, key: Key) -> bool:
    """Whether a release reads a setting, under whichever name."""
    return schema_of(release.number).find(*Spelling.of(release).key(key)) is not None


def releases_with(key: Key) -> list[Release]:
    return [release for release in RECORDED_RELEASES if has_key(release, key)]


def in_each_spelling(key: Key, value: Any) -> dict[Key, Any]:
    """A setting as each config version writes it. Its own spelling comes last."""
    spellings = (
        Spelling(version, has_bin_dirs) for version in (1, 2, 3, 4) for has_bin_dirs in (False, True)
    )
    others = dict(spelling.setting(key, value) for spelling in spellings)
    others.pop(key, None)
    return {**others, key: value}


def span_of(releases: list[Release]) -> str:
    """Such as `containerd 1.7 and later`."""
    first, last = (".".join(map(str, release.number[:2])) for release in (releases[0], releases[-1]))
    if releases[-1] is RECORDED_RELEASES[-1]:
        return f"containerd {first} and later"
    return f"containerd {first}" if first == last else f"containerd {first} to {last}"


def repeats_a_default(release: Release, key: Key, value: Any) -> bool:
    """Whether a line says only what is the default anyway, in the nearest release that has its key."""
    having = releases_with(key)
    older = [other for other in having if other.number[:2] <= release.number[:2]]
    if not having or value == {}:
        return bool(having)
    nearest = older[-1] if older else having[0]
    return schema_of(nearest.number).is_default(*Spelling.of(nearest).setting(key, value))


def replacement(key: Key) -> str | None:
    """What to write in place of a key that newer releases dropped."""
    return next((_REPLACEMENTS[part] for part in Spelling(2).key(key) if part in _REPLACEMENTS), None)
