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
from ..._model.sources import Source
from ..._model.tree import Traced, trace
from .._system import load_system
from ..systemd import Service, SystemdVersion, find_service, flag_values, service_findings
from .load import DEFAULTS_DISCARDED, KUBELET, KubeletLoad

_CONFIG, _DROP_INS = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d"
# Where kubeadm's unit takes flags from.
_FLAG_FILES = ("/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet")
# The program behind each socket that is not containerd's, by the socket's name.
_OTHER_RUNTIMES = {"crio": ("crio",), "cri-dockerd": ("cri-dockerd",), "dockershim": ("dockerd",)}
_CHECKS = [check for check in checks_of(KubeletLoad) if check.in_proofs]


class Kubelet:
    """The kubelet of a node.

    `is_command_known` says that a unit shows the kubelet's command line. Only then can we be sure that a
    setting which we do not find has its default.
    """

    def __init__(self, files: Files, service: Service | None, config: str | None, folder: str | None) -> None:
        self._files = files
        self.service = service
        self.sources: list[Source] = list(service.documents) if service else []
        self.findings: list[Finding] = service_findings(service) if service else []
        names = [os.path.basename(word.value) for word in service.arguments] if service else []
        self.is_command_known = "kubelet" in names
        self.arguments = service.arguments if service and self.is_command_known else self._usual_flags()
        if self.is_command_known:
            config, folder = None, None
        self.load = None
        if (
            config
            or folder
            or (self.is_command_known and flag_values(self.arguments, "config", "config-dir"))
        ):
            self.load = load_system(KUBELET, files, config, [folder] if folder else [])
            self.sources += self.load.record.sources
            faults = (found for found in findings_of(self.load, _CHECKS) if found.severity != "note")
            # Managed nodes set only some eviction thresholds, and on purpose.
            self.findings += [found for found in faults if found.code != DEFAULTS_DISCARDED]

    def _usual_flags(self) -> list[Traced]:
        """A guess at the command line, from the environment files that kubeadm's unit reads."""
        words = [trace("kubelet", Source("<kubelet>"))]
        for path in filter(self._files.is_file, _FLAG_FILES):
            file = self._files.parse(path, self._files.read(path), EnvironmentFile)
            self.sources.append(file)
            entries = SystemdVersion(self._files).reading_of(file).entries
            for line in (line for line in entries if re.fullmatch(r"KUBELET_\w+_ARGS", line.key)):
                variable = trace(line.value, Statement(file, (line.key,), line.value, {(): line.span}))
                words += [
                    variable.holding(word.text) for word in split_words(line.value or "", c_escapes=False)
                ]
        return words

    @property
    def files(self) -> list[str]:
        """The name of every file that was read to learn the kubelet's settings."""
        return list(dict.fromkeys(source.name for source in self.sources))

    def flag(self, name: str) -> Traced | None:
        """The last value of a flag. `name` has no leading dashes."""
        return next(reversed(flag_values(self.arguments, name)), None)

    def key(self, *key: str) -> Traced | None:
        """The value of a key in the kubelet's merged files."""
        return self.load.tree.find(*key) if self.load else None

    def setting(self, flag: str, key: str) -> Traced | None:
        """A string that is not empty, from the flag or else from the key in the files."""
        found = (traced for traced in (self.flag(flag), self.key(key)) if traced)
        return next((traced for traced in found if isinstance(traced.value, str) and traced.value), None)

    def feature_gate(self, name: str) -> bool | None:
        """Whether a feature gate is on, by the flag or else by the files. None if neither sets it."""
        pairs = (
            pair for gates in flag_values(self.arguments, "feature-gates") for pair in gates.value.split(",")
        )
        given = dict(pair.replace(" ", "").partition("=")[::2] for pair in pairs)
        if name in given:
            return given[name].lower() in ("1", "t", "true")
        written = self.key("featureGates", name)
        return written.value if written and isinstance(written.value, bool) else None

    @cached_property
    def endpoint(self) -> Traced | None:
        return self.setting("container-runtime-endpoint", "containerRuntimeEndpoint")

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


def find_kubelet(files: Files, is_distro: bool) -> Kubelet | None:
    """The node's kubelet, or None if no unit or file shows one.

    With `is_distro`, kubelet.service is ignored: a distribution starts its own kubelet, with flags that no
    file shows.
    """
    service = None if is_distro else find_service(files, "kubelet.service")
    config = _CONFIG if files.status(_CONFIG) else None  # `status` raises if we may not enter the folder
    folder = _DROP_INS if config and files.is_folder(_DROP_INS) else None
    if service or config or files.is_file(_FLAG_FILES[0]):
        return Kubelet(files, service, config, folder)
    return None
