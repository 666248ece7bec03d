"""The kubelet's kubeconfig and its bootstrap kubeconfig.

Follows `buildKubeletClientConfig` in cmd/kubelet/app/server.go, `LoadClientConfig` in
pkg/kubelet/certificate/bootstrap, and `ConfirmUsable` in client-go's tools/clientcmd. A kubeconfig holds
credentials, so no finding quotes any of its values but paths.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from .._checks.findings import Finding
from .._formats.kubernetes import KubernetesSource
from .._formats.pem import first_expiry, has_certificate, has_key
from .._host.files import clean
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.tree import Traced
from ..containerd._boot.startup_files import UNUSABLE_FILE
from .kubelet_start import EXITS, KubeletStart

CERTIFICATE_EXPIRED = Code(
    "certificate-expired",
    "error",
    "The client certificate of the kubelet's kubeconfig has expired, and there is no bootstrap kubeconfig "
    "with which to get another.",
)


_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


class _UnusableError(Exception):
    """Why client-go refuses a kubeconfig. `path` is the file at fault, if that is another file."""

    def __init__(self, why: str, path: str = "") -> None:
        super().__init__(why)
        self.why, self.path = why, path


class _Kubeconfig:
    """A kubeconfig that exists. `fault` says why it cannot be used, if so."""

    def __init__(self, start: KubeletStart, path: str) -> None:
        self._start, self.path = start, path
        self.fault: _UnusableError | None = None
        self.expiry: datetime | None = None
        self.lacks_certificate = False  # whether it is sure to log in by other means
        try:
            self._read()
        except _UnusableError as error:
            self.fault = error

    def _read(self) -> None:
        disk = self._start.disk
        source = disk.parse(self.path, disk.read(self.path), KubernetesSource)
        if source.faults or not isinstance(top := source.data, dict):
            raise _UnusableError("it does not parse")
        if top.get("kind") not in (None, "", "Config") or top.get("apiVersion") not in (None, "", "v1"):
            raise _UnusableError("its kind is not Config of apiVersion v1")
        if not (context := _entry(top, "context", top.get("current-context"))):
            raise _UnusableError("its current-context names none of its contexts")
        cluster = _entry(top, "cluster", context.get("cluster"))
        user = _entry(top, "user", context.get("user"))
        if not cluster.get("server"):
            raise _UnusableError("its context has no cluster with a server")
        authority = self._content(cluster, "certificate-authority")
        if str(cluster["server"]).startswith("http:"):
            return  # client-go sends no credentials without TLS
        if authority and not has_certificate(authority):
            raise _UnusableError("its certificate-authority is not in PEM format")
        if authority and cluster.get("insecure-skip-tls-verify") is True:
            raise _UnusableError("it has both a certificate-authority and insecure-skip-tls-verify")
        self._read_user(user)

    def _read_user(self, user: dict[str, Any]) -> None:
        if not user.get("token"):
            self._content(user, "tokenFile")
        if isinstance(plugin := user.get("exec"), dict) and plugin.get("apiVersion") not in _EXEC_VERSIONS:
            raise _UnusableError(f"the apiVersion of its exec plugin is not {' or '.join(_EXEC_VERSIONS)}")
        if not (user.get("client-certificate") or user.get("client-certificate-data")):
            # A user without any credentials is most likely a copy from which they were taken out.
            self.lacks_certificate = bool(user)
            return
        if not (user.get("client-key") or user.get("client-key-data")):
            raise _UnusableError("it has a client-certificate without a client-key")
        certificate, key = self._content(user, "client-certificate"), self._content(user, "client-key")
        paths = self._file(user, "client-certificate"), self._file(user, "client-key")
        if certificate is not None and not has_certificate(certificate):
            raise _UnusableError("its client-certificate is not in PEM format", paths[0])
        if key is not None and not has_key(key):
            raise _UnusableError("its client-key is not in PEM format", paths[1])
        if all(paths) and certificate and key and not self._start.around.is_pair(*paths):
            raise _UnusableError("its client-key is not that of its client-certificate", paths[1])
        self.expiry = first_expiry(certificate or b"")

    def _file(self, table: dict[str, Any], key: str) -> str:
        """The path that a key names, which is taken from the kubeconfig's folder. Empty if it names none."""
        written = str(table.get(key) or "").replace("\0", "\\0")
        return written and clean(os.path.join(os.path.dirname(self.path), written))

    def _content(self, table: dict[str, Any], key: str) -> bytes | None:
        """What a key's file, or its twin that ends in `-data`, holds. None if there is nothing to see."""
        path, data = self._file(table, key), table.get(f"{key}-data")
        if path and data:
            raise _UnusableError(f"it has both {key} and {key}-data")
        if data:
            try:
                return base64.b64decode(str(data).replace("\r", "").replace("\n", ""), validate=True)
            except ValueError:
                raise _UnusableError(f"its {key}-data is not base64") from None
        if path and self._start.around.kind(path) != "file" and self._start.around.is_sure_of(path):
            raise _UnusableError(f"its {key}, {path}, is not there", path)
        return self._start.disk.read(path) if path and self._start.disk.is_file(path) else None

    @property
    def has_expired(self) -> bool:
        return bool(self.expiry and self.expiry < datetime.now(timezone.utc))

    @property
    def needs_bootstrap(self) -> bool:
        """The reverse of `isClientConfigStillValid`."""
        return bool(self.fault) or self.has_expired or self.lacks_certificate


def _entry(top: dict[str, Any], kind: str, name: object) -> dict[str, Any]:
    """The context, cluster or user of a name. Empty if there is none."""
    listed = top.get(f"{kind}s")
    for item in listed if isinstance(listed, list) else ():
        if isinstance(item, dict) and (item.get("name") or "") == (name or ""):
            return dict(item[kind]) if isinstance(item.get(kind), dict) else {}
    return {}


def kubeconfigs(start: KubeletStart) -> Iterator[Finding]:
    """The kubelet reads its bootstrap kubeconfig only if the other has no valid client certificate."""
    flag, bootstrap = start.flag("--kubeconfig"), start.flag("--bootstrap-kubeconfig")
    if not flag:
        return
    path = start.path(flag)
    own = _Kubeconfig(start, path) if start.disk.is_file(path) else None
    if not bootstrap:
        faults = list(_faults(start, flag, "the kubeconfig"))
    elif own.needs_bootstrap if own else start.around.would_show(path):
        faults = [
            _with_cause(found, flag, path, own)
            for found in _faults(start, bootstrap, "the bootstrap kubeconfig")
        ]
        if not faults:
            return
    else:
        return
    if own and own.has_expired:
        message = f"the client certificate of {path} expired on {own.expiry:%Y-%m-%d}, so "
        message += EXITS if bootstrap else "the cluster refuses the kubelet"
        help = "give the node a new kubeconfig, or a bootstrap kubeconfig with a fresh token"
        yield start.file_fault(CERTIFICATE_EXPIRED, flag.origin, path, message, help)
    else:
        yield from faults


def _faults(start: KubeletStart, flag: Traced, what: str) -> Iterator[Finding]:
    path = start.path(flag)
    yield from start.absent(flag.origin, what, path)
    if start.disk.is_file(path) and (fault := _Kubeconfig(start, path).fault):
        message = f"the kubelet cannot use {what} {path}, since {fault.why}"
        found = start.file_fault(UNUSABLE_FILE, flag.origin, path, message, "mend it, or make it anew")
        yield replace(found, related=(*found.related, *_other_file(fault)))


def _with_cause(found: Finding, flag: Traced, path: str, own: _Kubeconfig | None) -> Finding:
    """Add to a fault of the bootstrap kubeconfig why the kubelet needs that file at all."""
    cause = "it does not exist"
    if own:
        cause = own.fault.why if own.fault else "it has no client certificate"
    related = [Related(flag.origin, "names the kubeconfig"), Related(Origin(path), "the kubeconfig")]
    return replace(
        found,
        message=f"{found.message}; it cannot start from {path} either, since {cause}",
        help="join the node to its cluster, or restore the kubeconfig and its certificate",
        related=(*found.related, *related, *_other_file(own.fault if own else None)),
    )


def _other_file(fault: _UnusableError | None) -> list[Related]:
    return [Related(Origin(fault.path), "the kubeconfig names this")] if fault and fault.path else []
