"""The files and folders without which the daemon, or one of its plugins, does not start."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ..._checks.findings import Finding
from ..._checks.shared_codes import BAD_VALUE, MISSING_FILE
from ..._formats.json import JsonSource
from ..._host.certificates import is_key_pair
from ..._host.files import why_unreadable
from ..._host.search_path import find_program
from ..._model.codes import Code
from ..._model.errors import LimitError, Origin
from ..._model.keys import Key
from ..._model.sources import Source
from ..._model.tree import Traced
from .._facts.plugins import CRI, RUNTIME, RUNTIMES, SERVER
from .._facts.releases import in_range
from .._facts.startup import DIFFER, MAKES_USUAL_STATE, NRI, OPT, SNAPSHOTTER, Effect
from .._node.host import FLAG_KEYS, LoadOnNode, has_cgroup_v1, lines, path_to_open
from .boot import Boot
from .faults import DAEMON, Fault, plugin_at
from .listeners import sockets_of
from .oci_spec import why_not_a_spec
from .plugins import named_needs
from .programs import MISSING_PROGRAM, daemon_path, runtimes_of

UNUSABLE_FILE = Code(
    "unusable-file",
    "error",
    "A file that containerd needs exists, but is unusable. A `base_runtime_spec` is not a whole OCI spec, a "
    "certificate and its key do not match, a socket's path is a folder, or an NRI plugin's name lacks "
    "its two-digit index. For a CDI spec that does not parse, this is a warning. The same goes for the "
    "kubelet's certificates, kubeconfigs and credential providers' config, which are errors.",
)
NOT_A_FOLDER = Code(
    "not-a-folder",
    "error",
    "containerd needs a folder where the node has a file or a broken link. This applies to `root`, "
    "`state`, `temp`, a snapshotter's root, a socket's folder, a CNI folder and NRI's plugin folder. So "
    "does the kubelet, for its data, its certificates and pods' logs.",
)


# The other snapshotters skip themselves on any trouble with their folder, or have a check of their own below.
_SNAPSHOTTERS_THAT_MAKE_FOLDERS = ("overlayfs", "native", "devmapper", "blockfile", "erofs")


def check_startup_files(node: LoadOnNode) -> Iterator[Finding]:
    checks = (_folders, _sockets, _snapshotters, _base_specs, _certificates, _nri, _cgroups, _erofs_differ)
    faults = [fault for check in checks for fault in check(node)]
    return Boot(node.load, faults).findings(only=faults) if faults else iter(())


def _obstacle(node: LoadOnNode, path: str) -> str | None:
    """Why Go's `os.MkdirAll` would fail on a path, or None if it would succeed."""
    while (kind := node.kind(path)) is None:
        with suppress(NotADirectoryError):
            # A broken /var/run link only means that the given root lacks the node's /run.
            if path != "/var/run" and (target := node.files.link(path)):
                return f"{path} is a link to {target}, which does not exist"
        path = os.path.dirname(path)
    return f"{path} is a file" if kind == "file" else None


def _folder(
    node: LoadOnNode, plugin: str, name: str, traced: Traced, path: str, effect: Effect = "fails"
) -> Iterator[Fault]:
    """Yield a fault if the folder `path` cannot be created. `name` says what the folder is for."""
    if path and (why := _obstacle(node, path_to_open(path))):
        message, help = f"the folder for {name} cannot be made: {why}", "name a folder, or mend that path"
        yield Fault(plugin, NOT_A_FOLDER, node.origin(traced), message, help, effect=effect)


def _folders(node: LoadOnNode) -> Iterator[Fault]:
    load = node.load
    tops = {"root": node.in_force("root"), "state": node.in_force("state"), "temp": load.find("temp")}
    for name, traced in tops.items():
        if traced:
            yield from _folder(node, DAEMON, name, traced, traced.value)
    if in_range(MAKES_USUAL_STATE, load.release.number):
        usual = load.schema.default.value["state"]
        yield from _folder(node, DAEMON, "state", usual, usual.value)
    if opt := load.find("plugins", OPT, "path"):
        yield from _folder(node, OPT, "added programs", opt, opt.value)
    own = (runtime.find("cni_conf_dir") for runtime in runtimes_of(load)[0].values())
    for traced in filter(None, [load.find("plugins", RUNTIME, "cni", "conf_dir"), *own]):
        yield from _folder(node, CRI, "CNI configs", traced, traced.value)


def _sockets(node: LoadOnNode) -> Iterator[Fault]:
    written, flag = node.load.find(*FLAG_KEYS["address"]), node.launch.flags.get("address")
    for socket in sockets_of(node.load):
        traced = socket.address
        # --address replaces the gRPC socket's path, also in the ttrpc path that is derived from it.
        if flag and written and traced.path == written.path:
            traced = flag.holding(flag.value + traced.value.removeprefix(written.value))
        path = path_to_open(traced.value)
        yield from _folder(node, socket.plugin, "a socket", traced, os.path.dirname(path), "exits")
        # NRI removes an empty folder.
        if node.files.is_folder(path) and (socket.server != NRI or node.files.names(path)):
            message = f"{path} is a folder, where a socket belongs"
            help = "remove it; a hostPath volume makes such a folder if its pod starts before containerd"
            yield Fault(socket.plugin, UNUSABLE_FILE, node.origin(traced), message, help, effect="exits")


def _cgroups(node: LoadOnNode) -> Iterator[Fault]:
    """Refuse `cgroup_writable` under cgroup v1."""
    if not has_cgroup_v1(node.files):
        return
    for runtime in runtimes_of(node.load)[0].values():
        if (traced := runtime.find("cgroup_writable")) and traced.value:
            message, help = "cgroup_writable needs cgroup v2, and the node has v1", "remove it"
            yield Fault(RUNTIME, BAD_VALUE, traced.origin, message, help)


def _erofs_differ(node: LoadOnNode) -> Iterator[Fault]:
    """Require mkfs.erofs if a setting names the erofs differ, which skips itself without that program."""
    if not node.shows_programs:
        return
    path = daemon_path(node.load, node.launch)
    for need in named_needs(node.load):
        if need.needed == DIFFER + "erofs" and not find_program(node.files, "mkfs.erofs", path):
            message = "the erofs differ needs mkfs.erofs, which is not on containerd's PATH"
            yield Fault(need.plugin, MISSING_PROGRAM, need.setting.origin, message, "install erofs-utils")


def _snapshotters(node: LoadOnNode) -> Iterator[Fault]:
    root = path_to_open(node.in_force("root").value)
    if _obstacle(node, root):
        return

    def folder_of(name: str) -> tuple[Traced | None, str]:
        traced = node.load.find("plugins", SNAPSHOTTER + name, "root_path")
        return traced, path_to_open(
            traced.value if traced and traced.value else f"{root}/{SNAPSHOTTER}{name}"
        )

    for name in _SNAPSHOTTERS_THAT_MAKE_FOLDERS:
        traced, path = folder_of(name)
        # Skip the default folders: containerd manages them, and only root can read them.
        if traced and traced.value:
            yield from _folder(node, SNAPSHOTTER + name, f"the {name} snapshotter", traced, path)
    traced, path = folder_of("btrfs")
    parent = os.path.dirname(path)
    made = (f"{path_to_open(node.in_force(name).value)}/" for name in ("root", "state"))
    is_made_first = any(top.startswith(os.path.join(parent, "")) for top in made)
    if traced and traced.value and not is_made_first and node.kind(parent) != "folder":
        message = f"the btrfs snapshotter makes only the last folder of its path, and {parent} is none"
        yield Fault(SNAPSHOTTER + "btrfs", MISSING_FILE, traced.origin, message, "create it")
    table = ("plugins", SNAPSHOTTER + "blockfile")
    scratch, recreate = (node.load.find(*table, name) for name in ("scratch_file", "recreate_scratch"))
    if scratch and scratch.value and node.kind(scratch.value) != "file":
        has_copy = node.kind(f"{folder_of('blockfile')[1]}/scratch") and not (recreate and recreate.value)
        if not has_copy:
            message = f"the blockfile snapshotter's scratch_file, {scratch.value}, is no file"
            yield Fault(table[1], MISSING_FILE, scratch.origin, message, "create it, or remove the key")


def _unreadable(node: LoadOnNode, plugin: str, traced: Traced) -> Fault | None:
    try:
        node.files.read(path_to_open(traced.value))
    except PermissionError:
        raise  # not a fault of the node: the daemon may read what this user cannot
    except OSError as error:
        message = f"{traced.path[-1]} names {traced.value}, but {why_unreadable(error)}"
        return Fault(plugin, MISSING_FILE, traced.origin, message, "put the file there, or remove the key")
    return None


def _base_specs(node: LoadOnNode) -> Iterator[Fault]:
    plugin = plugin_at(node.load, RUNTIMES)
    for runtime in runtimes_of(node.load)[0].values():
        if not (traced := runtime.value["base_runtime_spec"]).value:
            continue
        if fault := _unreadable(node, plugin, traced):
            yield fault
            continue
        path = path_to_open(traced.value)
        content = node.files.read(path)
        if problem := why_not_a_spec(content.decode(errors="replace")):
            yield Fault(
                plugin,
                UNUSABLE_FILE,
                _origin_in_spec(node, path, content, problem[1]),
                f"this is no OCI runtime spec: {problem[0]}",
                "start from the output of `ctr oci spec`, saved without a byte order mark",
                tuple(lines((traced, "names it"))),
            )


def _origin_in_spec(node: LoadOnNode, path: str, content: bytes, place: int | Key) -> Origin:
    """The origin of an offset or a key in a base spec. Also keeps the file's text, for findings to quote."""
    source = Source(path)
    source.text = content.decode(errors="replace")
    if not isinstance(place, int):
        with suppress(LimitError):  # an unlimited rlimit is a larger integer than our parser accepts
            source = node.files.parse(path, content, JsonSource)
    node.sources.append(source)
    return source.origin_at(place) if isinstance(place, int) else source.origin(place)


def _certificates(node: LoadOnNode) -> Iterator[Fault]:
    find = node.load.find
    tcp, stream = ("plugins", SERVER + "grpc-tcp"), ("plugins", CRI, "x509_key_pair_streaming")
    plugin = plugin_at(node.load, (*tcp, "tls_cert"))
    yield from _key_pair(node, plugin, *(find(*tcp, name) for name in ("tls_cert", "tls_key", "tls_ca")))
    if (enabled := find("plugins", CRI, "enable_tls_streaming")) and enabled.value:
        yield from _key_pair(node, CRI, find(*stream, "tls_cert_file"), find(*stream, "tls_key_file"), None)


def _key_pair(
    node: LoadOnNode, plugin: str, certificate: Traced | None, key: Traced | None, authority: Traced | None
) -> Iterator[Fault]:
    if not (certificate and certificate.value and key and key.value):
        return  # `check` reports a certificate or key that is set alone
    named = [certificate, key]
    if authority and authority.value:
        named.append(authority)
    if faults := [fault for traced in named if (fault := _unreadable(node, plugin, traced))]:
        yield from faults
        return
    if not is_key_pair(node.files, path_to_open(certificate.value), path_to_open(key.value)):
        message = f"{certificate.value} and {key.value} are not a certificate and its key"
        help = "both must be PEM, and the key must have no passphrase"
        yield Fault(plugin, UNUSABLE_FILE, certificate.origin, message, help, tuple(lines((key, "the key"))))


def nri_plugins(node: LoadOnNode, folder: str) -> list[str]:
    """The paths of the executable files in NRI's plugin folder."""
    paths = (path_to_open(f"{folder}/{name}") for name in node.files.names(path_to_open(folder)))
    return [path for path in paths if node.files.is_program(path)]


def _nri(node: LoadOnNode) -> Iterator[Fault]:
    """Check NRI's plugin folder, as `discoverPlugins` in github.com/containerd/nri/pkg/adaptation does."""
    nri = node.load.find("plugins", NRI)
    if not nri or nri.value["disable"].value:
        return
    traced = nri.value["plugin_path"]
    folder = traced.value or "/opt/nri/plugins"
    if (why := _obstacle(node, path_to_open(folder))) and why.endswith("file"):
        message = f"NRI cannot list its plugins, since {why}"
        yield Fault(CRI, NOT_A_FOLDER, node.origin(traced), message, "name their folder", effect="exits")
    for path in nri_plugins(node, folder):
        if not re.match("[0-9]{2}-", os.path.basename(path)):
            message = "the name of each program in NRI's folder must start with two digits and a dash"
            help = "rename it, as in 10-logger, or move it away"
            yield Fault(CRI, UNUSABLE_FILE, Origin(path), message, help, effect="exits")
