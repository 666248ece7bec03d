"""How a node starts containerd: which binary, with which main file, flags and PATH."""

from __future__ import annotations

import os
import re
import warnings
from contextlib import suppress
from functools import partial

from ..._distros.table import NO_DISTRO, Distro, distro_named
from ..._host.files import Files, clean, in_run, naming_failures
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._load.config import tree_of
from ..._load.plain import load
from ..._model.errors import ArgumentError, ConfigError, Origin
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from ..._model.tuples import NamedTuple
from ...systems._installs import Install, likeliest
from ...systems.systemd import Service, flag_values
from ...systems.systemd._daemons import Daemons
from ...systems.systemd._wrappers import SHELLS, without_plain_shell
from .._facts.distros import passes_flags
from .._facts.plugins import CRI, DEFAULT_MAIN, DEFAULT_SOCKET, RUNTIME, SERVER

CNI_FOLDER = "/etc/cni/net.d"
UNIT = "containerd.service"
# containerd's flags, each with its short form. A flag that has none repeats its long name.
FLAGS = {
    "config": "c",
    "address": "a",
    "log-level": "l",
    "root": "root",
    "state": "state",
}


_BINARY = re.compile(r"containerd(-v?[0-9.]+)?")


class Launch(NamedTuple):
    """How a node starts its containerd.

    `path` is the daemon's PATH, and `flags` holds its flags by their long names. `doubts` holds an error for
    each thing that could not be read; in its place, the usual default is assumed.
    """

    main: str
    distro: Distro | None
    service: Service | None
    binary: str | None
    path: list[str]
    flags: dict[str, Traced]
    arguments: list[Traced]  # the unit's command from containerd's name on, or empty if it is not known
    doubts: list[ConfigError]
    install: Install | None = None  # the distribution's unit and options


def discover(files: Files, distro: str | None = None, *, main: str | None = None) -> Launch:
    """Find out how the node starts containerd.

    If Docker's containerd runs beside a distribution's, choose the distribution's, which serves Kubernetes.
    Of several units that start a containerd, choose the unit that reads `main`, or else the kubelet's.
    """
    daemons = Daemons(files)
    if distro and distro != NO_DISTRO:
        return _launch_of_distro(daemons, Install(daemons, distro_named(distro)))
    present: list[Install] = []
    if not distro:
        with naming_failures(files.root, DEFAULT_MAIN):
            present = likeliest(daemons, partial(_starts_containerd, daemons))
    if len(present) > 1:
        raise ArgumentError(
            f"the node has the files of {' and '.join(found.distro.name for found in present)}",
            help="name the one that runs with --distro",
        )
    return _launch_of_distro(daemons, present[0]) if present else _launch_of_units(daemons, main)


def find_main(files: Files, distro: str | None = None) -> Launch:
    """Do as `discover` does, and issue each doubt as a warning, for a command that needs the main file."""
    launch = discover(files, distro)
    for doubt in launch.doubts:
        message = f"{doubt.origin}: {doubt.message}; assuming that containerd reads {launch.main}"
        warnings.warn(message, stacklevel=3)
    return launch


def find_cni_folder(files: Files, distro: str | None = None) -> str:
    """Return the CNI config folder that containerd's config names, in any spelling, or else the default."""
    launch = find_main(files, distro)
    if not files.exists(launch.main):
        return launch.distro.networks if launch.distro else CNI_FOLDER
    tree = tree_of(load(launch.main, root=files.root))
    named = (tree.find("plugins", plugin, "cni", "conf_dir") for plugin in (RUNTIME, CRI, "cri"))
    folders = (traced.value for traced in named if traced and isinstance(traced.value, str))
    return next(folders, "") or CNI_FOLDER


def _starts_containerd(daemons: Daemons, install: Install) -> bool:
    """Whether a distribution is on the node, and runs a containerd of its own."""
    service, has_files = install.service, install.has_containerd_files
    if not service:  # beside a containerd.service, mere files are left over from an earlier install
        is_present = has_files and not daemons.service(UNIT, or_drop_ins=True)
    else:  # a k0s controller runs no containerd, unless it is a worker too
        words = [service.name, *(word.value for word in install.arguments)]
        is_present = has_files or {"k0scontroller.service", "controller"}.isdisjoint(words)
    return is_present and not install.external_runtime


def _launch_of_distro(daemons: Daemons, install: Install) -> Launch:
    """Return how a distribution starts its own containerd."""
    files, distro, service = daemons.files, install.distro, install.service
    path = [*distro.programs, *path_of(service)]
    usual = {"config": distro.main, **(dict(distro.flags) if passes_flags(distro, files) else {})}
    source = Source(f"<{distro.name}>", usual)
    # People edit a snap's file of flags to move containerd's folders.
    flags = trace(usual, source).value | _flags_in(
        [trace("containerd", source), *install.flags_of("containerd")]
    )
    main = clean(os.path.join("/", flags["config"].value or distro.main))
    doubts = [*daemons.doubts, *(service.version.doubts if service else [])]
    binary = find_program(files, "containerd", path)
    return Launch(main, distro, service, binary, path, flags, [], doubts, install)


def _launch_of_units(daemons: Daemons, main: str | None) -> Launch:
    """Return how a unit starts containerd, or the defaults if no unit does."""
    files = daemons.files
    daemons.service(UNIT, or_drop_ins=True)
    services = daemons.services([UNIT], "containerd", needed_by="kubelet.service")
    launches = [_launch_of_unit(daemons, service) for service in services]
    if len(launches) <= 1:
        return launches[0] if launches else _launch_of_unit(daemons, None)
    with suppress(OSError, ConfigError):  # the checks report what cannot be read
        for launch in launches:
            if main and files.entry(launch.main) == files.entry(main):
                return launch
        from ...systems._kubelet.on_node import find_kubelet, socket_path

        kubelet = find_kubelet(files)
        wanted = socket_path(kubelet.endpoint.value) if kubelet and kubelet.endpoint else DEFAULT_SOCKET
        sockets = [_socket_of(files, launch) for launch in launches]
        # If no other containerd has the kubelet's socket, the one whose config does not load is meant.
        for fitting in (in_run(wanted), None):
            if fitting in sockets:
                return launches[sockets.index(fitting)]
    return launches[0]


def _socket_of(files: Files, launch: Launch) -> str | None:
    """The socket that a launch's flag or config names. None if that is not known."""
    named = launch.flags.get("address")
    if not named and files.exists(launch.main):
        try:
            tree = tree_of(load(launch.main, root=files.root))
        except ConfigError:
            return None
        named = tree.find("plugins", SERVER + "grpc", "address") or tree.find("grpc", "address")
    return in_run(str(named.value)) if named and named.value else DEFAULT_SOCKET


def _launch_of_unit(daemons: Daemons, service: Service | None) -> Launch:
    path, doubts = path_of(service), list(daemons.doubts)
    words: list[Traced] = []
    arguments: list[Traced] = []
    if service and service.executable and service.arguments:
        words = [service.executable, *service.arguments[1:]]
        before, arguments = _split_at_containerd(words)
        path = next((word[5:].split(":") for word in before if word.startswith("PATH=")), path)
        if not arguments:
            message = "this program starts containerd with flags that cannot be seen"
            doubts.append(ConfigError(message, service.executable.origin))
            if os.path.basename(words[0].value) in SHELLS:
                words = []  # a shell's -c must not be read as containerd's --config
    elif service:
        several = ConfigError("the service has no single command", Origin(service.documents[0].name))
        doubts.append([*service.record.faults, service.start_fault or several][0])
    doubts += service.version.doubts if service else []
    flags = _flags_in(arguments or words)  # a wrapper script most likely passes its flags on
    named = flags.get("config")
    main = clean(service.absolute(named.value)) if service and named else DEFAULT_MAIN
    binary = find_program(daemons.files, arguments[0].value if arguments else "containerd", path)
    return Launch(main, None, service, binary, path, flags, arguments, doubts)


def _flags_in(arguments: list[Traced]) -> dict[str, Traced]:
    """Return the last value of each known flag. An empty value counts as unset, except for `--config`."""
    return {
        name: values[-1]
        for name, short in FLAGS.items()
        if (values := flag_values(arguments, name, short)) and (values[-1].value or name == "config")
    }


def path_of(service: Service | None) -> list[str]:
    """Return the absolute folders in the service's PATH, or systemd's default PATH."""
    given = service.variables.get("PATH") if service else None
    return [folder for folder in given.value.split(":") if folder[:1] == "/"] if given else list(SYSTEM_PATH)


def _split_at_containerd(words: list[Traced]) -> tuple[list[str], list[Traced]]:
    """Split a command into the words before containerd's name, and the words from that name on.

    `env`, `nice` or a simple `sh -c` may come first. Both lists are empty if the name is not found.
    """
    words = without_plain_shell(words)
    for index, word in enumerate(words):
        is_value = index and words[index - 1].value.lstrip("-") in (*FLAGS, *FLAGS.values())
        if _BINARY.fullmatch(os.path.basename(word.value)) and "=" not in word.value and not is_value:
            return [earlier.value for earlier in words[:index]], words[index:]
    return [], []
