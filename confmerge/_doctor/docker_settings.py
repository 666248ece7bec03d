"""Docker's own settings, which no pod gets unless the kubelet uses Docker."""

from __future__ import annotations

from contextlib import suppress

from .._formats.json import JsonSource
from .._model.errors import ConfigError
from .._model.sources import BUILT_IN
from .._model.tree import Traced, trace
from ..systems.systemd import find_service
from .runtime_node import RuntimeNode

DAEMON_JSON = "/etc/docker/daemon.json"
CERTIFICATES = "/etc/docker/certs.d"
# dockerd's flags that may be repeated, each with the list in daemon.json that it stands for.
_LIST_FLAGS = {"insecure-registry": "insecure-registries", "registry-mirror": "registry-mirrors"}


def docker_settings(node: RuntimeNode) -> Traced:
    """daemon.json, with the runtimes and registries that the flags in Docker's unit add.

    A file of Docker's that we cannot read is no fault of the pods' runtime, and counts as empty.
    """
    settings: dict[str, Traced] = {}
    with suppress(OSError, ConfigError):
        source = node.files.parse(DAEMON_JSON, node.files.read(DAEMON_JSON), JsonSource)
        if not source.faults and isinstance(source.data, dict):
            node.sources.append(source)
            settings |= source.tree().value
    with suppress(OSError, ConfigError):
        if service := find_service(node.files, "docker.service", or_drop_ins=True):
            node.sources += service.documents
            for flag, key in _LIST_FLAGS.items():
                if values := service.flags(flag):
                    settings[key] = values[0].holding(values)
            if added := service.flags("add-runtime"):
                settings["runtimes"] = added[0].holding(dict(map(_runtime_of_flag, added)))
            if default := service.flag("default-runtime"):
                settings["default-runtime"] = default
    return trace({}, BUILT_IN).holding(settings)


def _runtime_of_flag(flag: Traced) -> tuple[str, Traced]:
    name, _, path = flag.value.partition("=")
    return name, flag.holding({"path": flag.holding(path)})
