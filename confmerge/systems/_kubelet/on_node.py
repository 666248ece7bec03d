"""The settings of a node's kubelet that concern containerd, from its flags and its files."""

from __future__ import annotations

import os
import re
from functools import cached_property

from ..._checks.findings import Finding
from ..._checks.runner import findings_of
from ..._checks.systems import checks_of
from ..._formats.unit_files import EnvironmentFile, Statement, split_words
from ..._host.files import Files
from ..._load.layers import Layer
from ..._model.codes import code_named
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from .._system import definition_of
from ..systemd import Service, SystemdVersion, service_findings
from ..systemd._daemons import find_daemon
from .file_checks import DEFAULTS_DISCARDED
from .homes import UNIT, USUAL_FOLDER, USUAL_MAIN
from .load import KubeletLoad
from .system import of_version

# Where kubeadm's unit takes flags from.
_FLAG_FILES = ("/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet")
# The program behind each socket that is not containerd's, by the socket's name.
_OTHER_RUNTIMES = {"crio": ("crio",), "cri-dockerd": ("cri-dockerd",), "dockershim": ("dockerd",)}


class _GuessedLoad(KubeletLoad):
    """The load of a kubelet whose command no unit shows: from its usual files, and kubeadm's usual flags."""

    def locate(self) -> list[Layer]:
        layers = super().locate()
        if self.definition.config:
            return layers
        self.record.faults.clear()  # that the usual main file is missing says nothing about this kubelet
        return []

    @cached_property
    def install(self) -> None:
        return None

    @property
    def are_words_certain(self) -> bool:
        return True

    @cached_property
    def words(self) -> list[Traced]:
        words = []
        for path in filter(self.files.is_file, _FLAG_FILES):
            file = self.files.parse(path, self.files.read(path), EnvironmentFile)
            self.other_sources.append(file)
            entries = SystemdVersion(self.files).reading_of(file).entries
            for line in (line for line in entries if re.fullmatch(r"KUBELET_\w+_ARGS", line.key)):
                statement = Statement(file, (line.key,), line.value, {(): line.span})
                variable = trace(line.value, statement, (line.key,))
                words += [
                    variable.holding(word.text) for word in split_words(line.value or "", c_escapes=False)
                ]
        return words


class Kubelet:
    """The kubelet of a node. `service` is its unit, if the node has one."""

    def __init__(self, load: KubeletLoad, service: Service | None) -> None:
        self.load = load
        self.service = service
        self.sources: list[Source] = list(
            dict.fromkeys([*(service.documents if service else ()), *load.sources])
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """The faults of the kubelet's unit, files and flags, and those that only some versions have."""
        findings = service_findings(self.service) if self.service else []
        for found in findings_of(self.load, [check for check in checks_of(KubeletLoad) if check.in_proofs]):
            # Managed nodes set only some eviction thresholds, and on purpose.
            if code_named(found.code).severity != "note" and found.code != DEFAULTS_DISCARDED:
                findings.append(found)
        return findings

    @property
    def files(self) -> list[str]:
        """The name of every file that was read to learn the kubelet's settings."""
        return list(dict.fromkeys(source.name for source in self.sources if source.is_file))

    def with_load(self, load: KubeletLoad) -> Kubelet:
        """This kubelet with a caller's own load, if that has read the same files and flags."""
        own, other = (
            ([source.name for source in side.record.sources], [word.value for word in side.words])
            for side in (self.load, load)
        )
        return Kubelet(load, self.service) if own == other else self

    def setting(self, key: str) -> Traced | None:
        """The line or flag that gives a top-level key a string that is not empty."""
        found = self.load.tree.find(key)
        return found if found and isinstance(found.value, str) and found.value else None

    @cached_property
    def endpoint(self) -> Traced | None:
        return self.setting("containerRuntimeEndpoint")

    @cached_property
    def other_runtime(self) -> tuple[str, ...]:
        """The program behind the kubelet's socket, if the socket is plainly not containerd's."""
        socket = os.path.basename(self.endpoint.value).removesuffix(".sock") if self.endpoint else ""
        return _OTHER_RUNTIMES.get(socket, ())


def socket_path(endpoint: str) -> str:
    """The path of an endpoint's socket.

    `parseEndpoint` in k8s.io/cri-client takes the URL's path, so `unix://run/a.sock` means /a.sock.
    """
    return re.sub("(?i)^unix:(//[^/]*)?", "", endpoint)


def find_kubelet(files: Files, release: str | None = None, *, reads_unit: bool = True) -> Kubelet | None:
    """The node's kubelet, or None if no unit or file shows one. `release` is as for `--kubelet`.

    Without `reads_unit`, kubelet.service is ignored, since a distribution starts its own kubelet.
    """
    service = find_daemon(files, UNIT) if reads_unit else None
    definition = definition_of(of_version(release))
    if service and (load := KubeletLoad.of(definition, files)).is_command_known:
        return Kubelet(load, service)
    # `status` raises if we may not enter the folder.
    config = USUAL_MAIN if files.status(USUAL_MAIN) else None
    folders = [USUAL_FOLDER] if config and files.is_folder(USUAL_FOLDER) else []
    if service or config or files.is_file(_FLAG_FILES[0]):
        return Kubelet(_GuessedLoad.of(definition._replace(config=config, drop_ins=folders), files), service)
    return None


def kubelet_of_unit(files: Files) -> Kubelet | None:
    """The kubelet as its unit gives it, even behind a wrapper, which most likely passes the flags on."""
    load = KubeletLoad.of(definition_of(of_version(None)), files)
    return Kubelet(load, load.service) if load.service else None


def find_distros_kubelet(files: Files, distro: str, release: str | None) -> Kubelet | None:
    """The kubelet that a distribution starts, or None if no file of the distribution shows its settings."""
    load = KubeletLoad.of(definition_of(of_version(release))._replace(distro=distro), files)
    has_own_files = load.own_folders or (load.main_tree and load.main_tree.source.name != USUAL_MAIN)
    return Kubelet(load, None) if has_own_files or load.words else None
