"""The sockets and ports that the daemon listens on. The daemon exits if it cannot open one of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from itertools import combinations

from ..._formats.go_values import parse_host, parse_port, split_host_port
from ..._host.files import clean, in_run
from ..._model.codes import Code
from ..._model.keys import format_key
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._facts.plugins import CRI, SERVER, inside_plugin
from .._facts.releases import in_range
from .._facts.startup import MAKES_USUAL_STATE, NRI
from .._load.load import ContainerdLoad
from .faults import BAD_ADDRESS, Fault, plugin_at, related_lines

ADDRESS_IN_USE = Code(
    "address-in-use",
    "error",
    "Two of containerd's servers are set to listen on the same port, or another of its servers takes "
    "the path of the gRPC socket.",
)


_GRPC = SERVER + "grpc"
# Up to 2.2, cmd/containerd/command/main.go starts the servers. From 2.3, `Server.Start` does, in the order in
# which Go initializes their packages. That order follows from their imports, and shows in the daemon's log.
_ORDER_IN_MAIN = ("debug", "metrics", "ttrpc", "grpc-tcp", "grpc")
_ORDER_OF_PLUGINS = ("metrics", "ttrpc", "grpc", "grpc-tcp", "debug")
_STREAM_KEYS = ("stream_server_address", "stream_server_port")
# The longest socket path. `CreateUnixSocket` in pkg/sys has its own limit; NRI has only the kernel's.
_SOCKET_BYTES, _NRI_SOCKET_BYTES = 104, 107


class ListenAddress(NamedTuple):
    """An address that one of the daemon's servers listens on."""

    server: str  # the name of the server's plugin in the newest release
    plugin: str  # the plugin that starts the server on this release, or `DAEMON`
    name: str  # what messages call the address
    address: Traced


def _listeners(load: ContainerdLoad, is_on: Callable[[str], bool]) -> Iterator[ListenAddress]:
    """Yield the addresses in the order in which the servers start. NRI races with them, and is put last."""
    started_by_main = load.release.reads_server_tables
    for server in _ORDER_IN_MAIN if started_by_main else _ORDER_OF_PLUGINS:
        key = ("plugins", SERVER + server, "address")
        address, name = load.find(*key), format_key(load.spell(key))
        if server == "ttrpc" and started_by_main and address and not address.value:
            grpc = load.in_effect.value["grpc"].value["address"]
            address, name = grpc.holding(grpc.value + ".ttrpc"), "grpc.address with .ttrpc added"
        if address and address.value and is_on(plugin := plugin_at(load, key)):
            yield ListenAddress(SERVER + server, plugin, name, address)
    nri = load.find("plugins", NRI)
    if nri and is_on(CRI) and not (nri.value["disable"].value or nri.value["disable_connections"].value):
        path = nri.value["socket_path"]
        yield ListenAddress(
            NRI, CRI, "NRI's socket_path", path.holding(path.value or "/var/run/nri/nri.sock")
        )


def _is_socket(listener: ListenAddress) -> bool:
    if listener.server == SERVER + "debug":
        return bool(listener.address.value.startswith("/"))
    return listener.server not in (SERVER + "metrics", SERVER + "grpc-tcp")


def listener_faults(load: ContainerdLoad, is_on: Callable[[str], bool]) -> Iterator[Fault]:
    listeners = list(_listeners(load, is_on))
    yield from _socket_faults(load, [listener for listener in listeners if _is_socket(listener)])
    stream = load.in_effect.find("plugins", CRI) if is_on(CRI) else None
    yield from _port_faults([listener for listener in listeners if not _is_socket(listener)], stream)


def _exit_fault(
    listener: ListenAddress, problem: str, help: str, *lines: tuple[Traced, str], code: Code = BAD_ADDRESS
) -> Fault:
    """A fault that ends the daemon. It points at the address or, for a default, at the clashing line."""
    related = related_lines((listener.address, "the address"), *lines)
    origin = related[0].origin if related else listener.address.origin
    message = f"{listener.name} {problem}"
    return Fault(listener.plugin, code, origin, message, help, related[1:], "exits")


def _comparable_path(path: str) -> str:
    """Normalize a path for comparison, with a final slash. /var/run links to /run on every distribution."""
    cleaned = clean(path) + "/"
    return in_run(cleaned)


def _socket_faults(load: ContainerdLoad, sockets: list[ListenAddress]) -> Iterator[Fault]:
    tops = [load.in_effect.value[name] for name in ("root", "state", "temp")]
    folders = [(_comparable_path(folder.value), folder) for folder in tops if folder.value]
    folders += [
        (_comparable_path(os.path.dirname(listener.address.value)), listener.address) for listener in sockets
    ]
    if in_range(MAKES_USUAL_STATE, load.release.number):
        folders.append((_comparable_path("/run/containerd"), load.schema.default.value["state"]))
    for listener in sockets:
        path, place = listener.address.value, _comparable_path(listener.address.value)
        max_bytes = _NRI_SOCKET_BYTES if listener.server == NRI else _SOCKET_BYTES
        makers = [(traced, "makes it a folder") for folder, traced in folders if folder.startswith(place)]
        if len(path.encode()) > max_bytes:
            yield _exit_fault(
                listener, f"is longer than the {max_bytes} bytes that a socket's path may have", "shorten it"
            )
        elif makers:
            yield _exit_fault(
                listener, "is a folder, not a socket's path", "add a file name, ending in .sock", makers[0]
            )
        elif path.startswith("@") and listener.server != NRI:
            yield _exit_fault(
                listener, "is an abstract socket, whose mode cannot be set", "write an absolute path"
            )
    for first, later in combinations(sockets, 2):
        if _comparable_path(first.address.value) == _comparable_path(later.address.value):
            problem, help = f"takes the socket of {first.name}", "give each a path of its own"
            fault = _exit_fault(later, problem, help, (first.address, "the same path"), code=ADDRESS_IN_USE)
            # The later server unlinks the earlier server's socket, and the daemon runs on without it.
            lost = CRI if first.server == _GRPC else first.server
            yield fault._replace(plugin=lost, effect="fails")


def _port_faults(listeners: list[ListenAddress], cri: Traced | None) -> Iterator[Fault]:
    parts = []
    for listener in listeners:
        if pair := split_host_port(listener.address.value):
            parts.append((listener._replace(address=listener.address.holding(pair[0])), listener, pair[1]))
        else:
            help = 'write it without a scheme, as in "127.0.0.1:1338"'
            if listener.server == SERVER + "debug":
                help += ", or a socket's absolute path"
            yield _exit_fault(listener, "is not host:port", help)
    if cri and not all(cri.value[name].is_built_in for name in _STREAM_KEYS):  # by default, any free port
        host, port = (
            ListenAddress(CRI, CRI, inside_plugin((name,)), cri.value[name]) for name in _STREAM_KEYS
        )
        parts.append((host, port, port.address.value))
    bound: list[tuple[ListenAddress, str, int]] = []
    for host, port, port_text in parts:
        name, number = parse_host(host.address.value), parse_port(port_text)
        if name is None:
            help = "write an IP address or a host's name"
            if host.server == CRI:
                help += ", without brackets or a port"
            yield _exit_fault(
                host, f'has "{host.address.value}" for a host, which is no address or name', help
            )
        elif number is None:
            yield _exit_fault(
                port, f'has "{port_text}" for a port', "write a number up to 65535, or 0 for any"
            )
        elif number:
            for other, other_name, other_number in bound:
                if number == other_number and (name == other_name or "" in (name, other_name)):
                    problem, help = f"has port {number}, as does {other.name}", "give each a port of its own"
                    yield _exit_fault(
                        port, problem, help, (other.address, "the same port"), code=ADDRESS_IN_USE
                    )
            bound.append((port, name, number))


def sockets_of(load: ContainerdLoad) -> Iterator[ListenAddress]:
    """Yield each Unix socket that the config asks for, whether or not its plugin is enabled."""
    return filter(_is_socket, _listeners(load, lambda _: True))
