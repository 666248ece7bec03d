"""The cluster that a kubeconfig points at."""

from __future__ import annotations

from .._model.tree import Traced


def current_cluster(kubeconfig: Traced) -> Traced | None:
    """The `cluster` table of the current context. None if the file names none."""
    context = _named(kubeconfig, "context", kubeconfig.find("current-context"))
    return context and _named(kubeconfig, "cluster", context.find("cluster"))


def _named(kubeconfig: Traced, kind: str, name: Traced | None) -> Traced | None:
    """The context or the cluster of a name."""
    listed = kubeconfig.find(f"{kind}s")
    if not listed or not name:
        return None
    for _, item in listed.children():
        if (own := item.find("name")) and own.value == name.value:
            return item.find(kind)
    return None
