"""A distribution as one node has installed it: its unit, its options, and its daemons' flags."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from .._distros.owners import with_own_main
from .._distros.table import DISTROS, USUAL_MAIN, Distro
from .._formats.documents import SYNTAX_ERROR, Document
from .._formats.unit_files import Statement, split_words
from .._host.files import Files, clean, naming_failures
from .._model.errors import ConfigError
from .._model.sources import Source, Span
from .._model.tree import Traced, trace
from .systemd._daemons import Daemons
from .systemd._service import Service, flag_values
from .systemd._wrappers import without_plain_shell

YAML_SUFFIXES = (".yaml", ".yml")
_SNAP_FOLDERS = {"DATA": "current", "COMMON": "common"}


class Install:
    """One distribution on a node, which need not have it. What cannot be read goes to `daemons.doubts`."""

    def __init__(self, daemons: Daemons, row: Distro) -> None:
        self._daemons, self._row = daemons, row
        self._files: Files = daemons.files
        self.sources: list[Source] = []  # the files of options and flags that have been read

    @cached_property
    def services(self) -> list[Service]:
        """The units that start the distribution, an enabled one first: RKE2 ships one for each role."""
        row = self._row
        return self._daemons.services(row.units, row.name if row.commands else None, row.commands)

    @property
    def service(self) -> Service | None:
        return next(iter(self.services), None)

    @property
    def is_enabled(self) -> bool:
        return bool(self.service and self._daemons.is_enabled(self.service.name))

    @cached_property
    def arguments(self) -> list[Traced]:
        return without_plain_shell(self.service.arguments) if self.service else []

    @cached_property
    def distro(self) -> Distro:
        """The row, with its paths moved to the data folder that the node configures."""
        data = self._path_option("data-dir", "d")
        return self._row.at(data) if data else with_own_main(self._files, self._row)

    def _path_option(self, name: str, *others: str) -> str | None:
        """An option that is an absolute path. No file name can hold a NUL."""
        given = self.option(name, *others)
        path = given.value if given and isinstance(given.value, str) else ""
        return clean(path) if path.startswith("/") and "\0" not in path else None

    @property
    def external_runtime(self) -> Traced | None:
        """The option by which the distribution runs no containerd of its own: a socket, or `docker`."""
        for word in self.arguments:
            if word.value in ("--docker", "--docker=true"):
                return word.holding("docker")
        for name in ("container-runtime-endpoint", "cri-socket", "docker"):
            given = self.option(name)
            if given and given.value not in ("", "false", False, None):
                return given.holding("docker" if name == "docker" else str(given.value))
        return None

    def option(self, name: str, *others: str) -> Traced | None:
        """One of the distribution's own options: from a flag, else a variable, else its config files."""
        in_files = (file.tree().find(name) for file in reversed(self._option_files))
        return self._given(name, *others) or next(filter(None, in_files), None)

    def _given(self, name: str, *others: str) -> Traced | None:
        variable = f"{self._row.name}_{name}".upper().replace("-", "_")
        flags = flag_values(self.arguments, name, *others)
        if flags or not self.service:
            return flags[-1] if flags else None
        return self.service.variables.get(variable)

    def list_option(self, name: str) -> list[Traced]:
        """The strings of an option that is a list. A list in the unit takes the place of the files' list.

        A later file replaces the list, or adds to it with `NAME+` (`readConfigFile` in k3s's
        pkg/configfilearg/parser.go).
        """
        if given := flag_values(self.arguments, name):
            return given
        items: list[Traced] = []
        for file in self._option_files:
            for key, traced in file.tree().children():
                if key in (name, f"{name}+"):
                    given = traced.value if traced.is_array else [traced]
                    items = given if key == name else [*items, *given]
        return [item for item in items if isinstance(item.value, str)]

    @cached_property
    def options_path(self) -> str:
        """The config file of k3s or RKE2 (`findConfigFileFlag` in pkg/configfilearg/parser.go)."""
        given = self._given("config_file") or self._given("config", "c")
        return self.service.absolute(given.value) if self.service and given else self._row.options

    def option_paths(self) -> list[str]:
        """The config file of k3s or RKE2, which need not exist, and its drop-ins in load order."""
        folder = f"{self.options_path}.d"
        names = [name for name in self._files.names(folder) if name.endswith(YAML_SUFFIXES)]
        return [self.options_path, *(f"{folder}/{name}" for name in names)]

    @property
    def registries_path(self) -> str:
        """The file from which k3s or RKE2 writes its hosts.toml files."""
        usual = os.path.join(os.path.dirname(self._row.options), "registries.yaml")
        return self._path_option("private-registry") or usual

    def writes_hosts_of(self, registry: str) -> bool:
        """Whether k3s or RKE2 deletes a registry's hosts folder at its next start, to write its own.

        Follows `cleanContainerdHosts` in pkg/agent/containerd/config.go. The registry `*` stands for all.
        """
        content = self._files.read_optional(self.registries_path) if self._row.options else None
        if not content:
            return False
        with suppress(ConfigError):  # `doctor` reports a file that does not parse
            tree = _parse_yaml(self._files, self.registries_path, content).tree()
            return any(tree.find(table, registry) for table in ("mirrors", "configs"))
        return False

    @cached_property
    def _option_files(self) -> list[Document]:
        if not self._row.options:
            return []
        files, documents = self._files, []
        try:
            with naming_failures(files.root, self.options_path):
                for path in self.option_paths():
                    if content := files.read_optional(path):
                        documents.append(_parse_yaml(files, path, content))
        except ConfigError as error:
            self._daemons.doubt(error)
        self.sources += documents
        return [document for document in documents if isinstance(document.data, dict)]

    def flags_of(self, daemon: str) -> list[Traced]:
        """The words in a snap's file of flags for a daemon. A shell script splits that file into words."""
        if not self._row.flag_folder:
            return []
        file, content = Source(os.path.join(self._row.flag_folder, daemon)), None
        try:
            content = self._files.read_optional(file.name)
        except ConfigError as error:
            self._daemons.doubt(error)
        if content is None:
            return []
        file.text = content.decode(errors="replace")
        self.sources.append(file)
        uncommented = re.sub(r"(?m)^[ \t]*#.*", lambda comment: " " * len(comment[0]), file.text)
        words = []
        for word in split_words(uncommented, c_escapes=False):
            text, span = self._expanded(word.text), Span(word.start, word.start, word.end)
            words.append(trace(text, Statement(file, ("flag",), text, {(): span})))
        return words

    def _expanded(self, text: str) -> str:
        """A text with snapd's variables filled in."""
        data = self._row.data
        text = re.sub(r"\$\{?SNAP_(DATA|COMMON)\}?", lambda name: f"{data}/{_SNAP_FOLDERS[name[1]]}", text)
        return re.sub(r"\$(\{SNAP\}|SNAP\b)", f"{data.removeprefix('/var')}/current", text)

    @property
    def has_containerd_files(self) -> bool:
        """Whether the node has a file of containerd's that only this distribution writes."""
        distro = self.distro
        path = f"{distro.flag_folder}/containerd" if self._row.main == USUAL_MAIN else distro.main
        return self._files.is_file(path)


def _parse_yaml(files: Files, path: str, content: bytes) -> Document:
    from .._formats.yaml import YamlSource  # PyYAML is slow to import

    source = files.parse(path, content, YamlSource)
    for fault in source.faults:
        if fault.code == SYNTAX_ERROR or not source.data:  # go-yaml lets a key be repeated
            raise fault
    return source


def likeliest(daemons: Daemons, counts: Callable[[Install], object]) -> list[Install]:
    """The distributions with the strongest evidence: an enabled unit, any unit, or only files.

    `counts` says whether a distribution has what the caller looks for.
    """
    installs = [install for row in DISTROS.values() if counts(install := Install(daemons, row))]
    enabled = [install for install in installs if install.is_enabled]
    if enabled or daemons.is_enabled("kubelet.service"):
        return enabled
    if installs and daemons.service("kubelet.service"):
        # Nothing is enabled, as where a script starts the services. The kubelet's unit is evidence too.
        is_plain = daemons.is_enabled("containerd.service")
        installs = [install for install in installs if install.has_containerd_files and not is_plain]
    return [install for install in installs if install.service] or installs
