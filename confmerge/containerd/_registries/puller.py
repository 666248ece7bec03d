"""Whether CRI pulls images through the transfer service, or with its own local puller."""

from __future__ import annotations

from ..._model.tree import Traced
from .._facts.plugins import IMAGES
from .._facts.pulls import pull_traits
from .._load.load import ContainerdLoad

# The values that the transfer service needs. Any other value selects the local puller
# (`CheckLocalImagePullConfigs` in internal/cri/config/config.go).
_FOR_TRANSFER: dict[tuple[str, ...], object] = {
    ("use_local_image_pull",): False,
    ("disable_snapshot_annotations",): True,
    ("discard_unpacked_layers",): False,
    ("registry", "mirrors"): {},
    ("registry", "configs"): {},
    ("registry", "auths"): {},
    ("max_concurrent_downloads",): 3,
    ("image_pull_with_sync_fs",): False,
}


def uses_transfer_service(load: ContainerdLoad) -> bool:
    return pull_traits(load.release.number).has_transfer_pull and not local_puller_cause(load)


def local_puller_cause(load: ContainerdLoad) -> Traced | None:
    """Return the setting that selects the local puller on a release that has the transfer service, if any."""
    if not pull_traits(load.release.number).has_transfer_pull:
        return None
    for key, usual in _FOR_TRANSFER.items():
        traced = load.find("plugins", IMAGES, *key)
        if traced and traced.value != usual:
            return traced
    return None
