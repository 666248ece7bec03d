"""`containerd.load`"""

from __future__ import annotations

from .._host.checkout import Rendered, files_for, warn_of_unread
from .._host.files import StrPath
from .._load.config import Config
from ._load.load import ContainerdLoad
from ._node.builds import build_for


def load(
    path: StrPath,
    release: StrPath,
    *,
    root: StrPath | None = None,
    defaults: bool = False,
    distro: str | None = None,
    node_path: StrPath | None = None,
    rendered: Rendered | None = None,
) -> Config:
    """What a containerd release makes of a main file and its imports.

    With `defaults`, the result is that of `containerd config dump`. Without, it holds what the
    files set and the release applies. What the daemon would refuse raises `ConfigError`.

    `release` may be `"auto"` or a binary's path, which is then run. `distro` brings the plugins
    that a distribution's build adds, for a file that is not in its usual place.
    `node_path` and `rendered` are as for `confmerge.load`.

    >>> load("config.toml", "2.1").value('plugins."io.containerd.cri.v1.runtime".enable_selinux')
    True
    """
    files = files_for(path, root, node_path, rendered)
    main = files.main_name(path)
    loaded = ContainerdLoad(files, main, build_for(release, files, main, distro)).accepted()
    warn_of_unread(files)
    return loaded.as_dumped if defaults else loaded.without_defaults
