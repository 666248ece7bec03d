"""Values that the daemon reads only when a pod or a pull needs them, and then refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import UNUSABLE_VALUE
from ..._model.errors import ArgumentError
from ..._model.keys import quote
from ..._model.tree import Traced
from .._facts.plugins import IMAGES, RUNTIME, SERVER
from .._facts.pulls import pull_traits
from .._facts.releases import in_range
from .._facts.startup import SMALLEST_MESSAGE
from .._load.load import ContainerdLoad
from .._registries.names import parse_image

# The profiles that `generateSecurityProfile` in the CRI plugin accepts. The first is the empty name.
_SECCOMP = "|runtime/default|docker/default|unconfined|localhost/.*"


def unusable_values(load: ContainerdLoad) -> Iterator[Finding]:
    image = load.find("plugins", IMAGES, "pinned_images", "sandbox")
    if image and not image.is_built_in and not _is_sandbox_image(load, image.value):
        help = 'write it without a scheme or spaces, as in "registry.k8s.io/pause:3.10"'
        message = f"the sandbox image {quote(image.value)} is no image's name, so no pod can start"
        yield _unusable(image, message, help)
    profile = load.find("plugins", RUNTIME, "unset_seccomp_profile")
    if profile and not re.fullmatch(_SECCOMP, profile.value):
        message = "this is no seccomp profile, so containers that name none fail"
        yield _unusable(profile, message, 'write "runtime/default", "unconfined" or "localhost/PATH"')
    size = load.find("plugins", SERVER + "grpc", "max_recv_message_size")
    if size and 0 < size.value < SMALLEST_MESSAGE:
        message = f"{size.value} bytes are too few for the kubelet's requests, so pods cannot start"
        yield _unusable(size, message, "write it in bytes; the default is 16777216")


def _unusable(traced: Traced, message: str, help: str) -> Finding:
    return finding(UNUSABLE_VALUE, traced.origin, message, help)


def _is_sandbox_image(load: ContainerdLoad, name: str) -> bool:
    if not name:
        return in_range("2.0-", load.release.number)  # 2.x then takes its default image
    try:
        parse_image(name, pull_traits(load.release.number))
    except ArgumentError:
        return bool(re.fullmatch("[0-9a-f]{64}", name))  # the ID of an image that is on the node
    return True
