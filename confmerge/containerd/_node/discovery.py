"""How a node starts containerd: which binary, with which main file, flags and PATH."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from ..._formats.unit_files import Statement, split_words
from ..._host.files import Files, clean, naming_failures
from ..._host.search_path import SYSTEM_PATH, find_program
from ..._load.config import tree_of
from ..._load.plain import load
from ..._model.errors import ArgumentError, ConfigError, Origin
from ..._model.sources import Source, Span
from ..._model.tree import Traced, trace
from ...systems.systemd import Service, find_service, flag_values
from ...systems.systemd._wrappers import SHELLS, without_plain_shell
from .._facts.distros import DISTROS, NO_DISTRO, Distro, distro_named
from .._facts.plugins import CRI, DEFAULT_MAIN, RUNTIME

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
_SNAP = {"DATA": "current", "COMMON": "common"}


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


def discover(files: Files, distro: str | None = None) -> Launch:
    """Find out how the node starts containerd.

    If Docker's containerd runs beside a distribution's, choose the distribution's, which serves Kubernetes.
    """
    search = _Search(files)
    if distro and distro != NO_DISTRO:
        return search.launch_of_distro(search.with_data_dir(distro_named(distro)))
    present = [] if distro else search.likeliest_distros()
    if len(present) > 1:
        raise ArgumentError(
            f"the node has the files of {' and '.join(found.name for found in present)}",
            help="name the one that runs with --distro",
        )
    return search.launch_of_distro(present[0]) if present else search.launch_of_unit()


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


class _Search:
    """One search of a node for its containerd. It reads each unit once, and gathers the doubts."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._services: dict[str, Service | None] = {}
        self._doubts: list[ConfigError] = []

    def _service(self, name: str) -> Service | None:
        if name not in self._services:
            self._services[name] = None
            try:
                with naming_failures(self._files.root, name):
                    self._services[name] = find_service(self._files, name, or_drop_ins=name == UNIT)
            except ConfigError as error:
                self._doubt(error)
        return self._services[name]

    def _doubt(self, error: ConfigError) -> None:
        if all(doubt.origin != error.origin for doubt in self._doubts):
            self._doubts.append(error)

    def _is_enabled(self, unit: str) -> bool:
        return self._files.exists(f"/etc/systemd/system/multi-user.target.wants/{unit}.service")

    def _service_of(self, distro: Distro) -> Service | None:
        """Return a distribution's service, preferring an enabled unit: RKE2 ships one unit for each role."""
        units = sorted(distro.units, key=self._is_enabled, reverse=True)
        return next(filter(None, map(self._service, units)), None)

    def likeliest_distros(self) -> list[Distro]:
        """Return the distributions with the strongest evidence: an enabled unit, any unit, or only files."""
        claims: dict[int, list[Distro]] = {}
        with naming_failures(self._files.root, DEFAULT_MAIN):
            for distro in map(self.with_data_dir, DISTROS.values()):
                service = self._service_of(distro)
                has_files = self._files.is_file(distro.main)
                # A k0s controller runs no containerd, unless it is a worker too.
                runs_one = has_files or (service and service.name != "k0scontroller.service")
                if not runs_one or self._takes_another_runtime(distro):
                    continue
                if service and any(map(self._is_enabled, distro.units)):
                    claims.setdefault(0, []).append(distro)
                elif not self._is_enabled("kubelet") and (service or not self._service(UNIT)):
                    claims.setdefault(1 if service else 2, []).append(distro)
        return claims[min(claims)] if claims else []

    def _takes_another_runtime(self, distro: Distro) -> bool:
        """Whether the distribution is set up to use Docker or an external runtime, not its own containerd."""
        service = self._service_of(distro)
        if service and any(word.value in ("--docker", "--docker=true") for word in service.arguments):
            return True
        return any(
            self._option(distro, name) for name in ("container-runtime-endpoint", "cri-socket", "docker")
        )

    def with_data_dir(self, distro: Distro) -> Distro:
        """Return the distribution with its paths moved to the data directory that the node configures."""
        data = self._option(distro, "data-dir", "d")
        return distro_named(distro.name, clean(data) if isinstance(data, str) and data[:1] == "/" else None)

    def _option(self, distro: Distro, name: str, *others: str) -> object:
        """Return a distribution's own option: from a flag, else a variable, else its config files."""
        service = self._service_of(distro)
        variable = f"{distro.name}_{name}".upper().replace("-", "_")
        if service and (given := service.flag(name, *others) or service.variables.get(variable)):
            return given.value
        return next((data[name] for data in self._configs(distro) if name in data), None)

    def _configs(self, distro: Distro) -> Iterator[dict[str, object]]:
        """Yield the data of each config file of k3s or RKE2, starting with the file that takes precedence."""
        first = f"/etc/rancher/{distro.name}/config.yaml"
        try:
            with naming_failures(self._files.root, first):
                names = [name for name in self._files.names(f"{first}.d") if name.endswith((".yaml", ".yml"))]
                for path in [*(f"{first}.d/{name}" for name in reversed(names)), first]:
                    if content := self._files.read_optional(path):
                        from ..._formats.yaml import YamlSource  # PyYAML is slow to import

                        source = self._files.parse(path, content, YamlSource)
                        if source.faults:
                            raise source.faults[0]
                        yield source.data if isinstance(source.data, dict) else {}
        except ConfigError as error:
            self._doubt(error)

    def launch_of_distro(self, distro: Distro) -> Launch:
        """Return how a distribution starts its own containerd."""
        service = self._service_of(distro)
        path = [*distro.programs, *_path_of(service)]
        self._doubts += service.version.doubts if service else []
        source = Source(f"<{distro.name}>", {"config": distro.main, **dict(distro.flags)})
        flags = trace(source.data, source).value
        if distro.name == "microk8s":
            flags |= self._microk8s_flags(distro)
        binary = find_program(self._files, "containerd", path)
        return Launch(distro.main, distro, service, binary, path, flags, [], self._doubts)

    def _microk8s_flags(self, distro: Distro) -> dict[str, Traced]:
        """Read containerd's flags from MicroK8s' arguments file, which a shell script splits into words.

        People edit that file to move containerd's folders.
        """
        path, content = os.path.join(os.path.dirname(distro.main), "containerd"), None
        try:
            content = self._files.read_optional(path)
        except ConfigError as error:
            self._doubts.append(error)
        file = Source(path)
        file.text = (content or b"").decode(errors="replace")
        words = [trace("containerd", file)]
        for word in split_words(
            re.sub(r"(?m)^[ \t]*#.*", lambda m: " " * len(m[0]), file.text), c_escapes=False
        ):
            text = re.sub(r"\$\{?SNAP_(DATA|COMMON)\}?", lambda m: f"{distro.data}/{_SNAP[m[1]]}", word.text)
            span = Span(word.start, word.start, word.end)
            words.append(trace(text, Statement(file, ("flag",), text, {(): span})))
        return {name: flag for name, flag in _flags_in(words).items() if name != "config"}

    def launch_of_unit(self) -> Launch:
        """Return how containerd.service starts containerd, or the defaults if there is no such unit."""
        service = self._service(UNIT)
        path = _path_of(service)
        words: list[Traced] = []
        arguments: list[Traced] = []
        if service and service.executable and service.arguments:
            words = [service.executable, *service.arguments[1:]]
            before, arguments = _split_at_containerd(words)
            path = next((word[5:].split(":") for word in before if word.startswith("PATH=")), path)
            if not arguments:
                message = "this program starts containerd with flags that cannot be seen"
                self._doubts.append(ConfigError(message, service.executable.origin))
                if os.path.basename(words[0].value) in SHELLS:
                    words = []  # a shell's -c must not be read as containerd's --config
        elif service:
            several = ConfigError("the service has no single command", Origin(service.documents[0].name))
            self._doubts.append([*service.record.faults, service.start_fault or several][0])
        self._doubts += service.version.doubts if service else []
        flags = _flags_in(arguments or words)  # a wrapper script most likely passes its flags on
        named = flags.get("config")
        main = clean(service.absolute(named.value)) if service and named else DEFAULT_MAIN
        binary = find_program(self._files, arguments[0].value if arguments else "containerd", path)
        return Launch(main, None, service, binary, path, flags, arguments, self._doubts)


def _flags_in(arguments: list[Traced]) -> dict[str, Traced]:
    """Return the last value of each known flag. An empty value counts as unset, except for `--config`."""
    return {
        name: values[-1]
        for name, short in FLAGS.items()
        if (values := flag_values(arguments, name, short)) and (values[-1].value or name == "config")
    }


def _path_of(service: Service | None) -> list[str]:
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
