"""A node's own names and addresses, which are no difference between nodes.

A name is replaced only where it stands for the node: as a whole host, as a label's whole value, or in the
path of a certificate. So on the node `one`, the mirror `one.example` stays as it is.
"""

from __future__ import annotations

import ipaddress
import re
from contextlib import suppress
from typing import Any, Union

from .reports import NodeReport, SettingName

NAME, ADDRESS, POD_CIDR = "<node>", "<node address>", "<pod CIDR>"

_OVERRIDE, _NODE_IP = ("kubelet", "--hostname-override"), ("kubelet", "--node-ip")
_PROVIDER_ID, _KUBELETS_CIDR = ("kubelet", "providerID"), ("kubelet", "podCIDR")
_RANCHERS_NAME = ("distribution", "node-name")
_RANCHERS_ADDRESSES = (("distribution", "node-ip"), ("distribution", "node-external-ip"))
# The settings that say nothing but which node this is, and where it stands.
_OWN_SETTINGS = {_OVERRIDE, _NODE_IP, _PROVIDER_ID, _KUBELETS_CIDR, _RANCHERS_NAME, *_RANCHERS_ADDRESSES}
# So do these labels under any prefix, as in topology.ebs.csi.aws.com/zone or alpha.eksctl.io/instance-id.
_OWN_LABEL = re.compile(r'--node-labels\."?(.*/)?(hostname|node-?name|instance-id|zone|zone-id|rack)"?')
# A program can listen only on an address of its own node.
_LISTENERS = (
    ("kubelet", "address"),
    ("kubelet", "healthzBindAddress"),
    ("containerd", 'plugins."io.containerd.grpc.v1.cri".stream_server_address'),
    ("containerd", 'plugins."io.containerd.server.v1.metrics".address'),
    ("containerd", 'plugins."io.containerd.server.v1.grpc-tcp".address'),
    ("containerd", 'plugins."io.containerd.server.v1.debug".address'),
    ("crio", "crio.api.stream_address"),
    ("crio", "crio.metrics.metrics_host"),
)
# Calico writes the node's name into its network, and the AWS VPC CNI the node's address.
_CNI_NAME = re.compile(r"(?i)\.(node_?name|hostname|node_?ip)$")
_HOST_LOCAL_RANGE = re.compile(
    r"(.*\.ipam)(\.ranges\[\d+\]\[\d+\]|\.routes\[\d+\])?\.(subnet|gateway|gw|rangeStart|rangeEnd)"
)
# The settings whose whole value, or a whole item of it, may be a host's name.
_TAKES_NAME = re.compile(r"--node-labels\.|environment\.|.*address$|kubeconfig\.")
_NAMING_LABEL = re.compile(r'(?i)(name|host|node|id|instance|machine|server)"?$')
_CERTIFICATE_KEY = re.compile(r"(?i)cert|key_?file|tls_key|kubeconfig$")
_CERTIFICATE_FILE = re.compile(r"(?i)(\.(crt|cert|key|pem)|kubeconfig|/(pki|ssl|tls|certs?)/.*)$")
_WORD = re.compile(r"""[^\s"'`,;()=]+""")
_HOST = re.compile(r"(\w+://(?:[^/@]*@)?)?(\[[^\]]*\]|[^:/]*)(:\d+)?(/.*)?")

Network = Union[ipaddress.IPv4Network, ipaddress.IPv6Network]


class Identity:
    """What one report says of its node's names, addresses and pod CIDRs."""

    def __init__(self, report: NodeReport) -> None:
        self._settings = report.settings
        cni_keys = [key for section, key in report.settings if section == "cni"]
        cni_names = [("cni", key) for key in cni_keys if _CNI_NAME.search(key)]
        labels = [name for name in report.settings if _OWN_LABEL.fullmatch(name[1])]
        self.own_settings = _OWN_SETTINGS.union(cni_names, labels)
        self.facts = tuple(map(self._text, (_OVERRIDE, _NODE_IP, _PROVIDER_ID)))
        names = [report.hostname, *map(self._text, [_OVERRIDE, _RANCHERS_NAME, *cni_names])]
        names += [name.partition(".")[0] for name in names if not _is_own_address(name)]
        names.append(self._text(_PROVIDER_ID).rpartition("/")[2])  # the cloud's name for the machine
        self._names = {*names, *map(str.lower, names)} - {"", "localhost"}
        listeners = (re.sub(r"^\[(.*)\]:\d+$|^([^:]*):\d+$", r"\1\2", self._text(key)) for key in _LISTENERS)
        given = ",".join(map(self._text, (_NODE_IP, *_RANCHERS_ADDRESSES))).split(",")
        self._addresses = set(filter(_is_own_address, {*given, *report.addresses, *listeners, *self._names}))
        # A bare number, as at the end of a provider ID on Azure, is in too many values by chance.
        self._names = {name for name in self._names - self._addresses if not name.isdigit()}
        self._ranges = [key for key in cni_keys if self._is_host_local_range(key)]
        subnets = [self._text(("cni", key)) for key in self._ranges if key.endswith("subnet")]
        self._cidrs: dict[str, Network] = {}
        for text in [*self._text(_KUBELETS_CIDR).split(","), *subnets]:
            with suppress(ValueError):
                self._cidrs[text] = ipaddress.ip_network(text, strict=False)
        self._marks = [mark.lower() for mark in (*self._names, *self._addresses, *self._cidrs)]

    def _text(self, name: SettingName) -> str:
        value = self._settings[name]["value"] if name in self._settings else ""
        return value.strip() if isinstance(value, str) else ""

    def _is_host_local_range(self, key: str) -> bool:
        """host-local keeps its leases on one node, so its range is that node's. Other IPAMs share theirs."""
        found = _HOST_LOCAL_RANGE.fullmatch(key)
        return bool(found and self._text(("cni", f"{found[1]}.type")) == "host-local")

    def setting(self, name: SettingName, value: Any) -> Any:
        """A setting's value, with a placeholder for each of the node's own names and addresses."""
        if isinstance(value, list):
            items = [self.setting(name, item) for item in value]
            is_set = name[1].endswith("NO_PROXY")
            return sorted(items, key=str) if is_set and items != value else items
        if not isinstance(value, str):
            return value
        section, key = name
        if section == "cni" and key in self._ranges and not key.endswith("subnet"):
            return self._in_pod_cidr(value)
        if not self._is_in(value):
            return value
        host, dot, domain = value.partition(".")
        if key.endswith("NO_PROXY") and host in self._names and value not in self._names:
            return NAME + dot + domain  # the node's name in a domain that no file of the report shows
        takes_name = bool(_TAKES_NAME.match(key))
        if key.startswith("--node-labels.") and value.isalpha():  # the node `gpu` may be in the pool `gpu`
            takes_name = bool(_NAMING_LABEL.search(key))
        is_own_path = bool(_CERTIFICATE_KEY.search(key.rpartition(".")[2]))
        return _WORD.sub(lambda word: self._word(word[0], takes_name, is_own_path), value)

    def message(self, text: str) -> str:
        """A finding's text or file, with the same placeholders."""
        if not self._is_in(text):
            return text

        def replaced(found: re.Match[str]) -> str:
            word = found[0].rstrip(".:")
            # A node may be called `node` or `containerd`, so a plain word is a name only in quotes.
            takes_name = not word.isalpha() or text.endswith('"', 0, found.start())
            # The finding is still true with the placeholder, so any of its paths may have one.
            return self._word(word, takes_name, is_own_path=True) + found[0][len(word) :]

        return _WORD.sub(replaced, text)

    def _is_in(self, text: str) -> bool:
        lower_case = text.lower()
        return any(mark in lower_case for mark in self._marks)

    def _word(self, word: str, takes_name: bool, is_own_path: bool) -> str:
        if word in self._cidrs:
            return f"{POD_CIDR}/{self._cidrs[word].prefixlen}"
        if word in self._addresses:
            return ADDRESS
        if word.startswith("/"):
            return self._path(word) if is_own_path or _CERTIFICATE_FILE.search(word) else word
        if not (found := _HOST.fullmatch(word)):
            return word
        scheme, host, port, path = found.groups("")
        if host.strip("[]") in self._addresses and (scheme or port or path in ("/32", "/128")):
            return f"{scheme}{ADDRESS}{port}{path}"
        if host.lower() in self._names and (scheme or (takes_name and not path)):
            return f"{scheme}{NAME}{port}{path}"
        return word

    def _path(self, path: str) -> str:
        """Replace the name where no letter or digit adjoins it, as in /etc/pki/kubelet-NAME.crt.

        A name that is a plain word, such as `node`, may be in the path by chance too. So only its last place
        counts. The search uses no pattern, which would have to be compiled for each node.
        """
        for mark in sorted({*self._names, *self._addresses}, key=lambda mark: (-len(mark), mark)):
            placeholder = ADDRESS if mark in self._addresses else NAME
            end = len(path)
            while (start := path.rfind(mark, 0, end)) >= 0:
                before, after = path[:start], path[start + len(mark) :]
                end = start
                if not (before[-1:].isalnum() or after[:1].isalnum() or before.endswith("<")):
                    path = before + placeholder + after
                    if mark.isalpha():
                        break
        return path

    def _in_pod_cidr(self, text: str) -> str:
        """An address in the node's pod CIDR, such as its gateway, as an offset from the CIDR's start."""
        with suppress(ValueError):
            address = ipaddress.ip_address(text)
            for cidr in self._cidrs.values():
                if address in cidr:
                    return f"{POD_CIDR}+{int(address) - int(cidr.network_address)}"
        return text


def _is_own_address(text: str) -> bool:
    """Whether a text is an IP address that can be one node's, as 0.0.0.0 and 127.0.0.1 cannot."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)
