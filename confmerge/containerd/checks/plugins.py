"""`disabled_plugins`: names that disable nothing, and a CRI that is off."""

from collections.abc import Iterator

from ...findings import Finding
from ..history import releases_with
from ..prediction import Prediction
from .advice import for_plugin
from .codes import finding


def check_disabled(prediction: Prediction) -> Iterator[Finding]:
    if item := prediction.cri_disabled_by:
        message = "the CRI plugin is disabled, so Kubernetes cannot use this containerd"
        yield finding(
            "cri-disabled", item.origin, message, "remove this name if the machine is a Kubernetes node"
        )
    for name, item in prediction.disabled.items():
        if right := prediction.misnames_plugin(name):
            message = f'this release knows the plugin as "{right}" here, so "{name}" disables nothing'
            yield finding("wrong-version-name", item.origin, message, f'list "{right}"')
        # A name that is close to none may be a plugin that a distribution adds.
        elif not (name in prediction.plugin_names or releases_with(("plugins", name))) and (
            help := for_plugin(prediction, name)
        ):
            yield finding("unknown-plugin", item.origin, f'there is no plugin "{name}" to disable', help)
