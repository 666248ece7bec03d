"""The CNI folder: which file wins, whether it loads, and whether its plugins are there."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import NOT_CHECKED
from .._host.search_path import find_program
from .._model.codes import Code
from .._model.errors import ConfigError, Origin, Related
from .._model.keys import quote
from .._model.tree import Traced
from ..cni._configs import fields, versions
from ..cni._configs.folder import CNI_FILE_UNUSED, network_files, no_network, unused_files
from ..cni._configs.network import DROP_INS_NEED_RUNTIME, read_chain
from ..cni._configs.reader import CniReader
from ..containerd._boot.programs import runtimes_of, why_missing
from ..containerd._facts.plugins import RUNTIME
from ..containerd._facts.releases import in_range
from ..containerd._node.discovery import CNI_FOLDER
from ..containerd._node.host import lines, path_to_open
from .attaching import CNI_NOT_READY, check_attaching, check_flannel, check_plugin_version
from .node import ExaminedNode, has_loaded

MISSING_CNI_PLUGIN = Code(
    "missing-cni-plugin",
    "error",
    "A program that the pod network needs is not in the CNI bin folders: a plugin of the chain, its IPAM "
    "plugin, flannel's delegate or `loopback`.",
)
CNI_FILE_SHADOWED = Code(
    "cni-file-shadowed",
    "warning",
    "A file that looks like the cluster's network is not used, since another file sorts before it. Some "
    "unused files give only the note `cni-file-unused`: those behind Multus or a chained add-on, the "
    "networks of Podman, CRI-O and nerdctl, and files in `/etc/cni/net.d` when `conf_dir` is elsewhere.",
)


_NOT_READY = "the node is NotReady, with `cni plugin not initialized`"
_USUAL_BIN_FOLDERS = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni", "/home/kubernetes/bin"]
# The networks that the packages of Podman, CRI-O and nerdctl bring, by name or by subnet.
_PACKAGED = r'"(podman|crio|nerdctl)\w*"|"10\.(8[58]\.0\.0/16|4\.0\.0/24)"'
# Kinds of network, from the least to the most likely to be the cluster's own.
_LOOPBACK, _PACKAGED_BRIDGE, _BRIDGE, _ADD_ON = range(4)


@check(
    CNI_NOT_READY,
    MISSING_CNI_PLUGIN,
    CNI_FILE_SHADOWED,
    CNI_FILE_UNUSED,
    NOT_CHECKED,
    subject="the CNI folder",
    needs=has_loaded,
)
def check_networks(node: ExaminedNode) -> Iterator[Finding]:
    """Check containerd's CNI folder, and that of each runtime with its own `cni_conf_dir`.

    A fault in a runtime's own folder stops only that runtime's pods, so it is a warning.
    """
    cni = node.load.find("plugins", RUNTIME, "cni")
    if not cni or node.load.cri_disabled_by or (node.kubelet and not node.serves_kubelet):
        return
    yield from _NetworkFolder(node, cni, cni.value["conf_dir"], cni.value["max_conf_num"].value).check()
    for name, runtime in runtimes_of(node.load)[0].items():
        if (own := runtime.value["cni_conf_dir"]).value:
            max_networks = runtime.value["cni_max_conf_num"].value or cni.value["max_conf_num"].value
            for found in _NetworkFolder(
                node, cni, own, max_networks, f'pods of runtime "{name}" fail'
            ).check():
                yield replace(found, severity="warning") if found.severity == "error" else found


class _NetworkFolder:
    """Checks one folder of CNI configs.

    `cni` is containerd's `cni` table, and `folder` the setting that names the folder. containerd uses the
    first `max_networks` files, or all of them if that is not above 0. `consequence` says what happens if no
    network loads.
    """

    def __init__(
        self,
        node: ExaminedNode,
        cni: Traced,
        folder: Traced,
        max_networks: int,
        consequence: str = _NOT_READY,
    ) -> None:
        self._node = node
        self._cni = cni
        self._setting = folder
        self._max_networks = max_networks
        self._consequence = consequence
        self._path = path_to_open(folder.value)
        self._reader = CniReader(node.files.root)
        # containerd 1.x has libcni 1.1, which knows neither CNI 1.1.0 nor `cniVersions`.
        self._is_on_1_x = in_range("-1.7", node.load.release.number)

    def check(self) -> Iterator[Finding]:
        if self._node.kind(self._path) == "file":
            return  # a file in place of the folder stops CRI, which `check_startup_files` reports
        paths = network_files(self._node.files, self._path)
        used = paths[: self._max_networks] if self._max_networks > 0 else paths
        self._node.networks += used
        if not paths:
            yield from self._check_empty()
        chains = []
        for path in used:
            try:
                chain, findings = self._chain(path)
            except ConfigError as error:
                found = from_error(error)
                message = f"{found.message}; containerd tries no other file, so {self._consequence}"
                yield replace(found, code=str(CNI_NOT_READY), message=message, help=found.help or "mend it")
                break
            chains.append(chain)
            yield from findings
            yield from self._check_chain(chain, is_first=len(chains) == 1)
        else:
            if chains:
                yield from self._check_rivals(chains[0], paths[len(used) :])
                yield from self._check_usual_folder()
        self._node.sources += self._reader.sources.values()

    def _chain(self, path: str) -> tuple[Traced, list[Finding]]:
        """Read a file's plugin chain as this release does. Raises `ConfigError` if it does not load."""
        try:
            self._reader.files.read(path)
        except PermissionError:
            raise  # containerd runs as root and can read the file, so this is only `cannot-check`
        except OSError:
            pass
        drop_ins = in_range("2.1-", self._node.load.release.number)
        chain, findings = read_chain(self._reader, path, drop_ins=drop_ins, by_suffix=True)
        if self._is_on_1_x:
            chain = chain.holding({key: value for key, value in chain.value.items() if key != "cniVersions"})
        versions.chosen(chain)
        return chain, [found for found in findings if found.code != DROP_INS_NEED_RUNTIME]

    def _check_empty(self) -> Iterator[Finding]:
        """Report a folder without a network, and point at networks that lie in another usual folder."""
        node = self._node
        template = self._cni.value["conf_template"]
        if template.value and self._consequence is _NOT_READY:
            if node.serves_kubelet and node.shows_programs and node.kind(template.value) != "file":
                message = f"there is no network, and no template to write one from, so {_NOT_READY}"
                yield finding(CNI_NOT_READY, template.origin, message, f"put it at {template.value}")
                return
            message = "containerd writes the network from conf_template once the node has a pod CIDR"
            yield finding(NOT_CHECKED, Origin(self._path), message, "run doctor again after that")
            return
        found = from_error(no_network(node.files, self._path))
        others = [CNI_FOLDER, *([node.launch.distro.networks] if node.launch.distro else [])]
        astray = [path for other in others for path in network_files(node.files, other)]
        related = [*lines((self._setting, "names the folder")), *found.related]
        related += [Related(Origin(path), "is in another folder") for path in astray]
        help = "point conf_dir, or the network add-on, at the other's folder" if astray else found.help
        found = finding(
            CNI_NOT_READY, found.origin, f"{found.message}, so {self._consequence}", help, related
        )
        yield found if node.serves_kubelet else replace(found, severity="note")

    def _check_usual_folder(self) -> Iterator[Finding]:
        """Report networks in /etc/cni/net.d if containerd reads another folder.

        Add-ons write to /etc/cni/net.d unless they are told otherwise, even on k3s and MicroK8s.
        """
        files, runtimes = self._node.files, runtimes_of(self._node.load)[0].values()
        named = [self._setting, *(runtime.value["cni_conf_dir"] for runtime in runtimes)]
        is_read = any(files.real(path_to_open(setting.value)) == files.real(CNI_FOLDER) for setting in named)
        if is_read or self._setting is not self._cni.value["conf_dir"]:
            return
        message = f"containerd takes its networks from {self._path}, and does not read this file"
        help = "if pods should get this network, point its add-on at that folder"
        related = lines((self._setting, "the folder"))
        for path in network_files(files, CNI_FOLDER):
            yield finding(CNI_FILE_UNUSED, Origin(path), message, help, related)

    def _check_chain(self, chain: Traced, *, is_first: bool) -> Iterator[Finding]:
        """Report what keeps pods from starting on a network that loads. The first one gives their address."""
        plugins, name = chain.value["plugins"].value, chain.find("name")
        if not name or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name.value):
            message = "libcni takes only letters, digits and _.- for a network's name, so no pod can start"
            yield finding(CNI_NOT_READY, (name or chain).origin, message, 'give it a "name" such as "pods"')
        if (version := versions.chosen(chain)) and version.value not in versions.KNOWN:
            message = f"no plugin accepts the CNI version {quote(version.value)}, so no pod can start"
            yield finding(CNI_NOT_READY, version.origin, message, "write 0.3.1, 0.4.0 or 1.0.0")
        elif version and version.value == "1.1.0" and self._is_on_1_x:
            message = "containerd 1.x cannot read a result in CNI version 1.1.0, so no pod can start"
            yield finding(CNI_NOT_READY, version.origin, message, "write 1.0.0, or upgrade containerd")
        else:
            yield from check_attaching(chain, is_first=is_first)
        if _types(chain) == ["loopback"] and self._max_networks == 1:
            message = "this is the pod network, and it gives pods no interface, so none can start"
            yield finding(CNI_NOT_READY, plugins[0].origin, message, "install a network add-on, or remove it")
        if self._node.shows_programs:
            yield from self._check_programs(plugins, versions.chosen(chain))
        yield from check_flannel(self._node, plugins)

    def _check_programs(self, plugins: list[Traced], version: Traced | None) -> Iterator[Finding]:
        """Report the programs that a chain needs, and that are not in containerd's CNI bin folders."""
        node, bin_dir, bin_dirs = self._node, self._cni.find("bin_dir"), self._cni.find("bin_dirs")
        setting = bin_dir if bin_dir and (bin_dir.value or not bin_dirs) else bin_dirs
        assert setting
        folders = [path_to_open(path) for path in (setting.plain() if setting.is_array else [setting.value])]
        needed: dict[str, Origin] = {}
        for plugin in plugins:
            for traced in _programs_of(plugin):
                needed.setdefault(traced.value, traced.origin)
        if not ((internal := self._cni.find("use_internal_loopback")) and internal.value):
            needed.setdefault("loopback", node.origin(setting))
        for program, origin in needed.items():
            if "/" not in program and (path := find_program(node.files, program, folders)):
                if version and program != "loopback":  # containerd gives loopback a config of its own
                    yield from check_plugin_version(node, path, version)
                continue
            name = os.path.basename(program)
            _, chmod_help = why_missing(node.files, name, folders, [])
            elsewhere = find_program(node.files, name, _USUAL_BIN_FOLDERS)
            help = ""
            if elsewhere:
                key = "bin_dirs" if setting.is_array else "bin_dir"
                help = f"point {key} at {os.path.dirname(elsewhere)}, which has it"
                # Only the binary can tell what its build's default folder is.
                if setting.is_built_in and not node.load.build.platform:
                    help += "; if that is your build's default, use --containerd auto"
            related = [*lines((setting, "the folder")), *node.why_default(setting)]
            problem = "is not executable" if chmod_help else f"is not in {' or '.join(folders)}"
            yield finding(
                MISSING_CNI_PLUGIN,
                origin,
                f"the CNI plugin {quote(program)} {problem}, so no pod on this network can start",
                chmod_help or help or "install it there; the usual ones come as the CNI plugins package",
                [line for line in related if line.origin != origin],
            )

    def _check_rivals(self, winner: Traced, unused: list[str]) -> Iterator[Finding]:
        """Report unused files that look as much like the cluster's network as the file that is used.

        Some files lose on purpose, and give only a note: Multus's delegate, the network that an add-on has
        copied into its own chain, and Podman's network.
        """
        rivals = []
        for path in unused:
            try:
                chain = self._chain(path)[0]
            except ConfigError:
                continue
            is_delegate = _types(winner)[0].startswith("multus")
            is_chained = _types(chain)[0] in _types(winner) and _likelihood(chain) == _ADD_ON
            needed = (
                _PACKAGED_BRIDGE if _likelihood(winner) == _LOOPBACK else max(_likelihood(winner), _BRIDGE)
            )
            if not (is_delegate or is_chained) and _likelihood(chain) >= needed:
                rivals.append(path)
        first = winner.source.name
        if rivals:
            yield finding(
                CNI_FILE_SHADOWED,
                Origin(rivals[0], 1, 1),
                f"pods do not get this network, since {os.path.basename(first)} sorts before it",
                "remove the file that is not your cluster's, then recreate the pods",
                [Related(Origin(first, 1, 1), "this one is used")]
                + [Related(Origin(path, 1, 1), "not used either") for path in rivals[1:]],
            )
        elif unused:
            yield unused_files(first, unused)


def _types(chain: Traced) -> list[str]:
    return [fields.value(plugin, "type", str) for plugin in chain.value["plugins"].value]


def _likelihood(chain: Traced) -> int:
    """How likely a chain is to be the cluster's network, from `_LOOPBACK` up to `_ADD_ON`."""
    first = _types(chain)[0]
    if first in ("bridge", "ptp"):
        return _PACKAGED_BRIDGE if re.search(_PACKAGED, chain.source.text) else _BRIDGE
    return _LOOPBACK if first == "loopback" else _ADD_ON


def _programs_of(plugin: Traced) -> Iterator[Traced]:
    """The names of the programs that one plugin of a chain runs: itself, its delegate and its IPAM."""
    kind = fields.required(plugin, "type", str, "the plugin")
    yield kind
    ipam = fields.field(fields.field(plugin, "ipam", dict), "type", str)
    if kind.value == "flannel":  # flannel runs a delegate plugin and an IPAM plugin
        named = plugin.find("delegate", "type")
        yield named if named and isinstance(named.value, str) else kind.holding("bridge")
        ipam = ipam or kind.holding("host-local")
    if ipam and ipam.value:
        yield ipam
