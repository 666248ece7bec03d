"""What vendors' builds add to upstream containerd, as far as that is known without asking the binary."""

from __future__ import annotations

import re
from typing import Any

from ..._distros.table import DISTROS
from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from .plugins import IMAGES, RUNTIME
from .releases import in_range
from .renames import Spelling
from .schema import Build, Field, open_table


class _Addition(NamedTuple):
    vendor: str
    releases: str
    key: Key
    kind: str  # a `Field` kind, `plugin` for a plugin with any settings, or `map` for a map of strings
    default: Any = None


_ADDITIONS = (
    # pkg/containerd/builtins_linux.go in k3s, and the CRI config of its fork of containerd
    *(
        _Addition("k3s", "all", ("plugins", f"io.containerd.snapshotter.v1.{name}"), "plugin")
        for name in ("stargz", "fuse-overlayfs", "nix")
    ),
    _Addition("k3s", "all", ("plugins", IMAGES, "registry", "mirrors", "*", "rewrite"), "map"),
    _Addition("microk8s", "all", ("plugins", "io.containerd.service.v1.sideload-images"), "plugin"),
    _Addition("debian", "1.7.24-1.7", ("plugins", RUNTIME, "cni", "bin_dir"), "string", "/usr/lib/cni"),
)
_MARKS = {"k3s": r"[-+](k3s|rke2)", "debian": r"[0-9]~ds[0-9]"}  # what marks a vendor's release string


# Keys that no release reads, in the configs that kind and Flatcar ship. Neither asks for anything
# that containerd does not do anyway.
SHIPPED_DEAD_KEYS = ("tolerate_missing_hugepages_controller", "subreaper")


def vendor_of(release: str, distro: str | None) -> str | None:
    """The vendor of a build, judged by its release string or else by the node's distribution."""
    marked = (vendor for vendor, mark in _MARKS.items() if re.search(mark, release))
    return next(marked, DISTROS[distro].vendor if distro in DISTROS else None)


def with_additions(build: Build, vendor: str | None) -> Build:
    """A copy of `build` whose schema also has the vendor's keys and defaults."""
    schema = build.schema
    for addition in _ADDITIONS:
        if addition.vendor == vendor and in_range(addition.releases, build.release.number):
            schema = schema.having(Spelling.of(build.release).key(addition.key), _field(addition))
    return build._replace(schema=schema, vendor=vendor)


def _field(addition: _Addition) -> Field:
    if addition.kind == "plugin":
        # Optional, since some of the vendor's releases lack the plugin, and a proxy plugin may take its name.
        return open_table({}, "table?")
    if addition.kind == "map":
        return Field("map?").having(("*",), Field("string"))
    return Field(addition.kind, addition.default)
