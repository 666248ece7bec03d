"""The signs by which a running kubelet shows how far it has come, other than its unit and its log."""

from __future__ import annotations

import os

from ..._host import sockets
from ..._host.files import Files
from ..._host.sockets import Listener
from ..._model.tuples import NamedTuple
from .load import KubeletLoad

# The kubelet makes this socket anew at each start, whatever its --root-dir, in the last step of `Start` in
# pkg/kubelet/cm/container_manager_linux.go. By then it has reached the runtime, and passed the steps at
# which a bad setting makes it exit. Its health endpoint says `ok` well before that.
DEVICE_SOCKET = "/var/lib/kubelet/device-plugins/kubelet.sock"
STARTED = "Starting Kubelet Plugin Manager"  # what it logs just after that, at any verbosity
HEALTH_PORT_TAKEN = "Failed to start healthz server"


class HealthEndpoint(NamedTuple):
    """The address at which the kubelet serves /healthz."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}/healthz"

    def failure(self) -> OSError | None:
        """Ask the endpoint. Return the reason if it does not say `ok`."""
        try:
            status, body = sockets.http_get(self.host, self.port, "/healthz")
        except OSError as error:
            return error
        return None if (status, body) == (200, b"ok") else OSError(0, f"its answer has the status {status}")

    def describe(self, failure: OSError) -> str:
        return f"{self} does not say `ok`: {failure.strerror or 'it timed out'}"


def health_endpoint(load: KubeletLoad) -> HealthEndpoint | None:
    """The endpoint that the settings name. None if they turn it off, or name a host that only DNS knows."""
    port, address = load.tree.find("healthzPort"), load.tree.find("healthzBindAddress")
    number = port.value if port and type(port.value) is int else 10248
    host = address.value if address and isinstance(address.value, str) else ""
    if host in ("", "0.0.0.0", "::", "localhost"):
        host = "127.0.0.1"
    is_address = ":" in host or not host.strip("0123456789.")
    return HealthEndpoint(host, number) if is_address and 0 < number < 2**16 else None


def started_kubelet(files: Files) -> Listener | None:
    """The kubelet that has finished starting, if one runs. Raises `OSError` if we may not connect."""
    return sockets.listener(files.real(DEVICE_SOCKET))


def has_device_socket(load: KubeletLoad | None) -> bool:
    """Whether a kubelet with these settings makes its socket. Up to 1.25, a feature gate turns it off."""
    gate = load and load.tree.find("featureGates", "DevicePlugins")
    return not (gate and gate.value is False)


def shares_network() -> bool:
    """Whether a started kubelet is in this process's network namespace, so that its ports are ours."""
    return sockets.is_bound_here(DEVICE_SOCKET)


def command_of(listener: Listener) -> list[str]:
    """The arguments of the kubelet's process. Empty if it cannot be seen, or is a program such as k3s."""
    words = os.fsdecode(listener.command_line).split("\0")
    return words if os.path.basename(words[0]) == "kubelet" else []
