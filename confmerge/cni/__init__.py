"""Assemble CNI plugin chains, and predict a pod's routes with their device, owner and fate."""

from typing import TYPE_CHECKING

from .._model.lazy import exports

if TYPE_CHECKING:
    from ._configs.network import Network, load
    from ._kernel.route import Route, RouteEntry
    from ._kernel.table import RouteTable
    from ._prediction import Prediction, predict_routes
else:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "._configs.network": ["Network", "load"],
            "._prediction": ["Prediction", "predict_routes"],
            "._kernel.route": ["Route", "RouteEntry"],
            "._kernel.table": ["RouteTable"],
        },
    )

__all__ = ["Network", "Prediction", "Route", "RouteEntry", "RouteTable", "load", "predict_routes"]
