"""Assemble CNI plugin chains, and predict a pod's routes with their device, owner and fate."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .conflist import Network, load
    from .prediction import Prediction, predict_routes
    from .route import Route, RouteEntry
    from .table import RouteTable
else:
    __getattr__, __dir__ = exports(
        __name__,
        conflist=["Network", "load"],
        prediction=["Prediction", "predict_routes"],
        route=["Route", "RouteEntry"],
        table=["RouteTable"],
    )

__all__ = ["Network", "Prediction", "Route", "RouteEntry", "RouteTable", "load", "predict_routes"]
