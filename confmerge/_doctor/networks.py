"""containerd's CNI folders: which file wins, and whether it loads."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.check import check
from .._checks.findings import Finding, finding, from_error
from .._checks.shared_codes import NOT_CHECKED
from .._model.errors import ConfigError, Origin
from .._model.frozen import replace
from .._model.tree import Traced
from ..cni._configs.folder import CNI_FILE_UNUSED, network_files
from ..cni._configs.reader import CniReader
from ..containerd._boot.programs import runtimes_of
from ..containerd._facts.plugins import RUNTIME
from ..containerd._facts.releases import in_range
from ..containerd._node.host import path_to_open
from .attaching import CNI_NOT_READY
from .network_chain import MISSING_CNI_PLUGIN, CniRuntime, empty_folder, in_usual_folder
from .network_rivals import CNI_FILE_LEFT_OVER, CNI_FILE_SHADOWED, check_rivals
from .node import ExaminedNode, has_loaded

_NOT_READY = "the node is NotReady, with `cni plugin not initialized`"


@check(
    CNI_NOT_READY,
    MISSING_CNI_PLUGIN,
    CNI_FILE_SHADOWED,
    CNI_FILE_LEFT_OVER,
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
        self._runtime = _cni_runtime(node, cni)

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
                chain, findings = self._runtime.read(path)
            except ConfigError as error:
                found = from_error(error)
                message = f"{found.message}; containerd tries no other file, so {self._consequence}"
                yield replace(found, code=str(CNI_NOT_READY), message=message, help=found.help or "mend it")
                break
            chains.append(chain)
            yield from findings
            yield from self._runtime.check_chain(
                chain, is_first=len(chains) == 1, is_only=self._max_networks == 1, also_needs=self._loopback()
            )
        else:
            if chains:
                yield from check_rivals(self._runtime, chains[0], paths[len(used) :])
                yield from self._check_usual_folder()
        self._node.sources += self._runtime.reader.sources.values()

    def _loopback(self) -> list[Traced]:
        """The plugin that containerd runs for each pod's loopback device, unless it sets that up itself."""
        internal = self._cni.find("use_internal_loopback")
        return [] if internal and internal.value else [self._runtime.bin_setting.holding("loopback")]

    def _check_empty(self) -> Iterator[Finding]:
        """Report a folder without a network, unless containerd will write one from its template."""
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
        yield empty_folder(node, self._setting, "conf_dir", self._consequence)

    def _check_usual_folder(self) -> Iterator[Finding]:
        if self._setting is self._cni.value["conf_dir"]:
            runtimes = runtimes_of(self._node.load)[0].values()
            own_folders = [runtime.value["cni_conf_dir"] for runtime in runtimes]
            yield from in_usual_folder(self._node, self._setting, own_folders)


def _cni_runtime(node: ExaminedNode, cni: Traced) -> CniRuntime:
    """How this release reads networks. `cni` is containerd's `cni` table."""
    bin_dir, bin_dirs = cni.find("bin_dir"), cni.find("bin_dirs")
    setting = bin_dir if bin_dir and (bin_dir.value or not bin_dirs) else bin_dirs
    assert setting
    # Only the binary can tell what its build's default folder is.
    is_in_doubt = setting.is_built_in and not node.load.build.platform
    return CniRuntime(
        node,
        CniReader(node.files.root),
        setting,
        "bin_dirs" if setting.is_array else "bin_dir",
        knows_1_1=not in_range("-1.7", node.load.release.number),
        reads_drop_ins=in_range("2.1-", node.load.release.number),
        bin_doubt="; if that is your build's default, use --containerd auto" if is_in_doubt else "",
    )
