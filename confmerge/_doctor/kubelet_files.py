"""The files and folders without which the kubelet exits, or starts no pod."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice

from .._checks.findings import Finding, finding
from .._formats.pem import has_certificate
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from ..containerd._boot.startup_files import NOT_A_FOLDER, UNUSABLE_FILE
from ..systems._kubelet.on_node import socket_path
from .kubelet_start import EXITS, KubeletStart
from .named_paths import ABSENT_PATH

NO_POD_SOURCE = Code(
    "no-pod-source",
    "error",
    "A kubelet without `--kubeconfig` runs only static pods, and its `staticPodPath` is not set or does not "
    "exist, although `/etc/kubernetes/manifests` has pods. If that has none, a missing path is a note.",
)


_DATA_FOLDERS = ("pods", "plugins", "plugins_registry", "pod-resources")
_USUAL_MANIFESTS = "/etc/kubernetes/manifests"


def client_ca(start: KubeletStart) -> Iterator[Finding]:
    """`BuildAuthn` in cmd/kubelet/app/auth.go loads the file, even for a kubelet that serves nothing."""
    if not (named := start.setting("authentication", "x509", "clientCAFile")):
        return
    path = start.path(named)
    yield from start.absent(named.origin, "the client CA", path)
    if start.disk.is_file(path) and not has_certificate(start.disk.read(path)):
        message = f"the client CA {path} holds no certificate in PEM format, so {EXITS}"
        yield start.file_fault(UNUSABLE_FILE, named.origin, path, message, "put the cluster's CA there")


def serving_certificate(start: KubeletStart) -> Iterator[Finding]:
    """Follows `InitializeTLS` in cmd/kubelet/app/server.go, and `ListenAndServeKubeletServer`."""
    certificate, key = start.setting("tlsCertFile"), start.setting("tlsPrivateKeyFile")
    if not (certificate or key or start.value("serverTLSBootstrap")):
        yield from _own_certificate(start)
    elif certificate and key and start.value("enableServer"):  # `check` reports one that is set alone
        paths = start.path(certificate), start.path(key)
        yield from start.absent(certificate.origin, "the serving certificate", paths[0])
        yield from start.absent(key.origin, "the serving key", paths[1])
        help = "both must be PEM, and the key must have no passphrase"
        yield from _key_pair(start, certificate.origin, *paths, help)


def _own_certificate(start: KubeletStart) -> Iterator[Finding]:
    """Check the pair that the kubelet signs itself. It makes a new pair only if both files are gone."""
    flag = start.flag("--cert-dir")
    yield from _folder(start, start.origin(flag), "certificates", start.cert_folder)
    paths = f"{start.cert_folder}/kubelet.crt", f"{start.cert_folder}/kubelet.key"
    present = [path for path in paths if start.around.kind(path)]
    help = "delete kubelet.crt and kubelet.key, and the kubelet makes new ones"
    # A copy of a node often leaves private keys out.
    if present == [paths[1]] or (present == [paths[0]] and start.around.is_live):
        (absent,) = set(paths) - set(present)
        message = f"{present[0]} is there without {os.path.basename(absent)}, so {EXITS}"
        yield start.file_fault(ABSENT_PATH, Origin(present[0]), absent, message, help)
    elif start.value("enableServer"):
        yield from _key_pair(start, Origin(paths[0]), *paths, help)


def _key_pair(
    start: KubeletStart, origin: Origin, certificate: str, key: str, help: str
) -> Iterator[Finding]:
    if all(map(start.disk.is_file, (certificate, key))) and not start.around.is_pair(certificate, key):
        message = f"{certificate} and {key} are not a certificate and its key, so {EXITS}"
        found = start.file_fault(UNUSABLE_FILE, origin, certificate, message, help)
        yield replace(found, related=(*found.related, Related(Origin(key), "the key")))


def lock_file(start: KubeletStart) -> Iterator[Finding]:
    """`Acquire` in pkg/util/flock makes the file, but not its folder."""
    if not (flag := start.flag("--lock-file")):
        return
    path = start.path(flag)
    folder = os.path.dirname(path)
    if start.around.kind(path) == "folder":
        yield from start.absent(flag.origin, "the lock file", path)
    elif start.around.kind(folder) != "folder" and start.around.is_sure_of(path):
        message = f"there is no folder {folder} for the lock file, so {EXITS}"
        yield start.file_fault(ABSENT_PATH, flag.origin, folder, message, "make it, or correct the path")


def data_folders(start: KubeletStart) -> Iterator[Finding]:
    """The folders that `setupDataDirs` in pkg/kubelet/kubelet.go makes."""
    root = start.origin(start.flag("--root-dir"))
    inner = (f"{start.root_folder}/{name}" for name in _DATA_FOLDERS)
    # If the root itself is at fault, one finding is enough.
    yield from islice((found for path in inner for found in _folder(start, root, "its data", path)), 1)
    logs = start.setting("podLogsDir")
    yield from _folder(start, start.origin(logs), "pods' logs", start.path(logs) if logs else "/var/log/pods")


def _folder(start: KubeletStart, origin: Origin, purpose: str, path: str) -> Iterator[Finding]:
    """Report a folder that Go's `os.MkdirAll` cannot make, since a file is in its way."""
    while (kind := start.around.kind(path)) is None:
        path = os.path.dirname(path)
    if kind == "file":
        message = f"the folder for {purpose} cannot be made, since {path} is a file, so {EXITS}"
        yield start.file_fault(NOT_A_FOLDER, origin, path, message, "name a folder, or move that file away")


def resolver_config(start: KubeletStart) -> Iterator[Finding]:
    """`GetPodDNS` in pkg/kubelet/network/dns opens the file for every pod, whatever its DNS policy."""
    named = start.setting("resolvConf")
    # An image often lacks /etc/resolv.conf, since the network's set-up writes that file at boot.
    is_whole_node = start.around.is_booted and start.around.shows_programs and _has_pod_source(start)
    if named or (start.value("resolvConf") and is_whole_node):
        path = start.path(named) if named else start.value("resolvConf")
        yield from start.absent(start.origin(named), "the resolvConf", path, "no pod can start")


def image_service(start: KubeletStart) -> Iterator[Finding]:
    """The kubelet may get images from another program than its runtime, such as stargz's proxy."""
    named = start.setting("imageServiceEndpoint") or start.flag("--image-service-endpoint")
    # A copy of a running node has /run without its sockets.
    if named and start.around.has_socket and named.value != start.value("containerRuntimeEndpoint"):
        path = socket_path(named.value).replace("\0", "\\0")
        yield from start.absent(named.origin, "the image service's socket", os.path.join("/", path))


def _has_pod_source(start: KubeletStart) -> bool:
    return bool(start.flag("--kubeconfig") or start.value("staticPodPath") or start.value("staticPodURL"))


def static_pods(start: KubeletStart) -> Iterator[Finding]:
    """Report a kubelet without a cluster that finds no manifests. It runs, and has nothing to start."""
    if start.flag("--kubeconfig") or start.value("staticPodURL"):
        return
    named = start.setting("staticPodPath")
    waiting = [name for name in start.disk.names(_USUAL_MANIFESTS) if not name.startswith(".")]
    if named and not start.around.kind(path := start.path(named)) and start.around.would_show(path):
        message = f"{path} does not exist, and without --kubeconfig the kubelet has no other source of pods"
        found = start.file_fault(NO_POD_SOURCE, named.origin, path, message, "correct the path, or make it")
        yield found if waiting else replace(found, severity="note")
    elif waiting and not named:
        message = "the kubelet has neither --kubeconfig nor a staticPodPath, so it has no source of pods"
        related = [Related(Origin(_USUAL_MANIFESTS), "these pods do not run")]
        help = f"set staticPodPath: {_USUAL_MANIFESTS}"
        yield finding(NO_POD_SOURCE, start.origin(start.find("staticPodPath")), message, help, related)
