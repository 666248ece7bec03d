"""The other programs on a node. We know how their files merge, but not their keys or defaults."""

from typing import TYPE_CHECKING

from .._model.lazy import exports

if TYPE_CHECKING:
    from ._crio import CRIO
    from ._kubelet import KUBELET
    from ._networkmanager import NETWORKMANAGER
else:
    __getattr__, __dir__ = exports(
        __name__,
        {"._crio": ["CRIO"], "._kubelet": ["KUBELET"], "._networkmanager": ["NETWORKMANAGER"]},
        ("systemd",),
    )

__all__ = ["CRIO", "KUBELET", "NETWORKMANAGER"]
