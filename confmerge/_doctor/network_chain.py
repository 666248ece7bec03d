"""One network's chain of plugins against the node, whichever runtime has picked the network."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import NOT_CHECKED
from .._host.search_path import find_program
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import frozen, replace
from .._model.keys import quote
from .._model.tree import Traced
from ..cni._configs import fields, versions
from ..cni._configs.folder import CNI_FILE_UNUSED, network_files, no_network
from ..cni._configs.network import DROP_INS_NEED_RUNTIME, read_chain
from ..cni._configs.reader import CniReader
from ..cni._plugins.programs import NeededProgram, programs_of
from ..containerd._boot.programs import why_missing
from ..containerd._node.discovery import CNI_FOLDER
from ..containerd._node.host import lines, path_to_open
from .attaching import CNI_NOT_READY, check_attaching, check_flannel, check_plugin_version
from .runtime_node import RuntimeNode

MISSING_CNI_PLUGIN = Code(
    "missing-cni-plugin",
    "error",
    "A program that the pod network needs is not in the CNI bin folders: a plugin of the chain, flannel's "
    "delegate, containerd's `loopback`, or an IPAM plugin that [its plugin is known to "
    "run](cni.md#ipam-programs).",
)

_USUAL_BIN_FOLDERS = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni", "/home/kubernetes/bin"]


@frozen
class CniRuntime:
    """How a node's runtime reads networks and runs their plugins.

    `bin_setting` names the bin folders, under the key `bin_key`. `bin_doubt` ends the advice to change it.
    Without `knows_1_1`, the runtime has libcni 1.1, which knows neither CNI 1.1.0 nor `cniVersions`.
    """

    node: RuntimeNode
    reader: CniReader
    bin_setting: Traced
    bin_key: str
    knows_1_1: bool
    reads_drop_ins: bool
    bin_doubt: str = ""

    @property
    def bin_folders(self) -> list[str]:
        setting = self.bin_setting
        return [path_to_open(path) for path in (setting.plain() if setting.is_array else [setting.value])]

    def read(self, path: str) -> tuple[Traced, list[Finding]]:
        """Read a file's plugin chain as this runtime does. Raises `ConfigError` if it does not load."""
        try:
            self.reader.files.read(path)
        except PermissionError:
            raise  # the runtime runs as root and can read the file, so this is only `cannot-check`
        except OSError:
            pass
        chain, findings = read_chain(self.reader, path, drop_ins=self.reads_drop_ins, by_suffix=True)
        if not self.knows_1_1:
            chain = chain.holding({key: value for key, value in chain.value.items() if key != "cniVersions"})
        versions.chosen(chain)
        return chain, [found for found in findings if found.code != DROP_INS_NEED_RUNTIME]

    def check_chain(
        self, chain: Traced, *, is_first: bool, is_only: bool, also_needs: Iterable[Traced] = ()
    ) -> Iterator[Finding]:
        """Report what keeps pods from starting on a network that loads.

        The first network gives pods their address. `also_needs` are programs that the runtime runs with a
        config of its own.
        """
        plugins, name = chain.value["plugins"].value, chain.find("name")
        if not name or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name.value):
            message = "libcni takes only letters, digits and _.- for a network's name, so no pod can start"
            yield finding(CNI_NOT_READY, (name or chain).origin, message, 'give it a "name" such as "pods"')
        if (version := versions.chosen(chain)) and version.value not in versions.KNOWN:
            message = f"no plugin accepts the CNI version {quote(version.value)}, so no pod can start"
            yield finding(CNI_NOT_READY, version.origin, message, "write 0.3.1, 0.4.0 or 1.0.0")
        elif version and version.value == "1.1.0" and not self.knows_1_1:
            runtime = self.node.runtime_name
            message = f"this {runtime} cannot read a result in CNI version 1.1.0, so no pod can start"
            yield finding(CNI_NOT_READY, version.origin, message, f"write 1.0.0, or upgrade {runtime}")
        else:
            yield from check_attaching(chain, is_first=is_first)
        if types_of(chain) == ["loopback"] and is_only:
            message = "this is the pod network, and it gives pods no interface, so none can start"
            yield finding(CNI_NOT_READY, plugins[0].origin, message, "install a network add-on, or remove it")
        needed = [program for plugin in plugins for program in programs_of(plugin)]
        yield from self.check_programs([*needed, *map(NeededProgram, also_needs)], version)
        yield from check_flannel(self.node, plugins)

    def check_programs(self, needed: list[NeededProgram], version: Traced | None) -> Iterator[Finding]:
        """Report the programs that are not in the bin folders, or are too old for a network's version."""
        if not self.node.shows_programs:
            return
        by_name: dict[str, NeededProgram] = {}
        for program in sorted(needed, key=lambda program: not program.is_certain):
            by_name.setdefault(program.name.value, program)
        for name, (traced, is_certain) in by_name.items():
            if "/" not in name and (path := find_program(self.node.files, name, self.bin_folders)):
                if version and is_certain and name != "loopback":  # which gets a config of its own
                    yield from check_plugin_version(self.node, path, version)
            elif is_certain:
                yield self._missing(traced)
            else:
                message = f"no program has the name of the IPAM type {quote(name)}, which the plugin may need"
                yield finding(
                    NOT_CHECKED, traced.origin, message, "nothing to do if it serves that type itself"
                )

    def _missing(self, program: Traced) -> Finding:
        node, name, folders = self.node, os.path.basename(program.value), self.bin_folders
        _, chmod_help = why_missing(node.files, name, folders, [])
        help = "install it there; the usual ones come as the CNI plugins package"
        if elsewhere := find_program(node.files, name, _USUAL_BIN_FOLDERS):
            help = f"point {self.bin_key} at {os.path.dirname(elsewhere)}, which has it{self.bin_doubt}"
        origin = node.origin(program)
        related = [*lines((self.bin_setting, "the folder")), *node.why_default(self.bin_setting)]
        problem = "is not executable" if chmod_help else f"is not in {' or '.join(folders)}"
        return finding(
            MISSING_CNI_PLUGIN,
            origin,
            f"the CNI plugin {quote(program.value)} {problem}, so no pod on this network can start",
            chmod_help or help,
            [line for line in related if line.origin != origin],
        )


def types_of(chain: Traced) -> list[str]:
    return [fields.value(plugin, "type", str) for plugin in chain.value["plugins"].value]


def empty_folder(node: RuntimeNode, setting: Traced, key: str, consequence: str) -> Finding:
    """Report a folder without a network, and point at networks that lie in another usual folder."""
    found = from_error(no_network(node.files, path_to_open(setting.value)))
    others = [CNI_FOLDER, *([node.launch.distro.networks] if node.launch.distro else [])]
    astray = [path for other in others for path in network_files(node.files, other)]
    related = [*lines((setting, "names the folder")), *found.related]
    related += [Related(Origin(path), "is in another folder") for path in astray]
    help = f"point {key}, or the network add-on, at the other's folder" if astray else found.help
    found = finding(CNI_NOT_READY, found.origin, f"{found.message}, so {consequence}", help, related)
    return found if node.serves_kubelet else replace(found, severity="note")


def in_usual_folder(node: RuntimeNode, setting: Traced, others: Iterable[Traced] = ()) -> Iterator[Finding]:
    """Report networks in /etc/cni/net.d, unless `setting` or one of `others` names that folder.

    Add-ons write to /etc/cni/net.d unless they are told otherwise, even on k3s and MicroK8s.
    """
    files = node.files
    if any(files.real(path_to_open(named.value)) == files.real(CNI_FOLDER) for named in [setting, *others]):
        return
    folder = path_to_open(setting.value)
    message = f"{node.runtime_name} takes its networks from {folder}, and does not read this file"
    help = "if pods should get this network, point its add-on at that folder"
    for path in network_files(files, CNI_FOLDER):
        yield finding(CNI_FILE_UNUSED, Origin(path), message, help, lines((setting, "the folder")))
