"""The other programs on a node, each as a `System`."""

from typing import TYPE_CHECKING

from .._model.lazy import exports
from .._registry import systems_by_module

if TYPE_CHECKING:  # a type checker cannot read the registry
    from ._crio.load import CRIO
    from ._kubelet.system import KUBELET
    from ._networkmanager import NETWORKMANAGER
    from ._system import System

    __all__ = ["CRIO", "KUBELET", "NETWORKMANAGER"]

    def __getattr__(name: str) -> System:
        """Any other `System` in the registry."""

else:
    __getattr__, __dir__ = exports(__name__, systems_by_module(), ("systemd",))
    __all__ = __dir__()
