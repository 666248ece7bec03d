"""Kubernetes distributions that write containerd's main file themselves."""

from contextlib import suppress
from typing import NamedTuple

from ..errors import ArgumentError
from ..files import Files
from .releases import Release


class Distro(NamedTuple):
    """`drop_ins` and `template` are paths; each has one for containerd 1.x and one for 2.x."""

    name: str
    main: str
    drop_ins: tuple[str, str]
    template: tuple[str, str] | None

    def drop_in_folder(self, release: Release) -> str:
        return self.drop_ins[release.highest_version > 2]

    def how_to_change(self, release: Release) -> str:
        """Where an edit of the main file belongs."""
        if self.template:
            return f"its template, {self.template[release.highest_version > 2]}"
        return (
            f"{self.main}, after taking it out of {self.name}'s hands by removing its k0s_managed=true line"
        )


def _rancher(name: str) -> Distro:
    folder = f"/var/lib/rancher/{name}/agent/etc/containerd"
    old, new = f"{folder}/config.toml", f"{folder}/config-v3.toml"
    return Distro(name, old, (f"{old}.d", f"{new}.d"), (f"{old}.tmpl", f"{new}.tmpl"))


_SNAP = "/var/snap/microk8s/current/args"
_SNAP_DROP_INS, _SNAP_TEMPLATE = f"{_SNAP}/conf.d", f"{_SNAP}/containerd-template.toml"
DISTROS = {
    distro.name: distro
    for distro in (
        _rancher("k3s"),
        _rancher("rke2"),
        Distro("k0s", "/etc/k0s/containerd.toml", ("/etc/k0s/containerd.d", "/etc/k0s/containerd.d"), None),
        Distro("microk8s", f"{_SNAP}/containerd.toml", (_SNAP_DROP_INS,) * 2, (_SNAP_TEMPLATE,) * 2),
    )
}


def distro_named(name: str) -> Distro:
    if name not in DISTROS:
        raise ArgumentError(f"{name!r} is not a known distribution", help=f"use one of {', '.join(DISTROS)}")
    return DISTROS[name]


def distro_owning(files: Files, main: str) -> Distro | None:
    """The distribution that regenerates the file at this path, whether or not the caller named it."""
    with suppress(OSError):  # a symlink loop is for the load to report
        return next(
            (distro for distro in DISTROS.values() if files.entry(distro.main) == files.entry(main)), None
        )
    return None
