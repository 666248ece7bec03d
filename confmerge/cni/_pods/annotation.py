"""Parse a pod's networks annotation.

Follows `parsePodNetworkAnnotation` in Multus's pkg/k8sclient/k8sclient.go.
"""

from __future__ import annotations

import re

from ..._checks.findings import Finding
from ..._formats.json import JsonSource
from ..._model.codes import Code, Tag
from ..._model.errors import ConfigError, Origin
from ..._model.frozen import frozen
from ..._model.keys import quote
from ..._model.tree import Traced
from .._configs import fields
from .._configs.reader import CniReader, repeated_keys
from .._kernel.addresses import parse_address, parse_cidr_or_address

BAD_ANNOTATION = Code(
    "bad-annotation",
    "error",
    "The pod's networks or default-network annotation is malformed, so Multus refuses it.",
    tags=[Tag.REFUSAL],
)


_KEYS = (
    *("name", "namespace", "interface", "interfaceRequest", "ips", "cni-args", "default-route"),
    *("mac", "infiniband-guid", "portMappings", "bandwidth", "deviceID", "ipam-claim-reference"),
)
_ADVICE = {
    "gateway": 'write "default-route": [GATEWAY] to move the default route',
    "routes": 'put routes under "cni-args": {"addroutes": [...]}, for a chain that has route-override',
    "args": 'did you mean "cni-args"?',
}
_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_INTERFACE_BYTES = 15
_PORT_MAPPING = {"hostPort": int, "containerPort": int, "protocol": str, "hostIP": str}
RATES_AND_BURSTS = ("ingressRate", "ingressBurst", "egressRate", "egressBurst")


@frozen
class Selection:
    """One network that the annotation asks for. A part that the entry leaves out is "" or None."""

    origin: Origin
    name: str
    namespace: str = ""
    interface: str = ""
    ips: Traced | None = None
    cni_args: Traced | None = None
    default_route: Traced | None = None
    mac: Traced | None = None
    port_mappings: Traced | None = None
    bandwidth: Traced | None = None

    def __post_init__(self) -> None:
        if not self.name:
            raise _fault("an entry has no network name", self.origin)
        if len(self.interface.encode(errors="surrogatepass")) > _INTERFACE_BYTES:
            message = f"the interface name {quote(self.interface)} is longer than {_INTERFACE_BYTES} bytes"
            raise _fault(message, self.origin, "shorten it")
        if self.interface in (".", "..") or re.search(r"[/:\s\0]", self.interface):
            message = f"{quote(self.interface)} cannot name an interface"
            raise _fault(message, self.origin, "use a name without /, : or white space")


def parse_selections(reader: CniReader, annotation: JsonSource, findings: list[Finding]) -> list[Selection]:
    """Parse an annotation in either form: names between commas, or a JSON array of objects."""
    if not annotation.text:
        return []
    if not re.search(r'[\[{"]', annotation.text):
        return _from_list(reader, annotation)
    tree = reader.embedded_json(annotation)
    if not tree.is_array:
        raise _fault("its JSON form must be an array of objects", tree.origin, 'write [{"name": "NAME"}]')
    findings += repeated_keys(annotation)
    entries = fields.items(tree, dict)
    for entry in entries:
        findings += fields.ignored_keys(entry, _KEYS, "Multus", _ADVICE)
    return [_from_object(entry) for entry in entries]


def _from_list(reader: CniReader, annotation: JsonSource) -> list[Selection]:
    reader.count_embedded(annotation, annotation.text.count(",") + 1)
    selections, offset = [], 0
    for entry in annotation.text.split(","):
        origin = annotation.origin_at(offset + len(entry) - len(entry.lstrip()))
        offset += len(entry) + 1
        parts = re.fullmatch(r"(?:([^/]*)/)?([^/@]*)(?:@([^/@]*))?", entry)
        if not parts:
            raise _fault(f"{quote(entry.strip())} has too many / or @", origin)
        namespace, name, interface = (part.strip() for part in parts.groups(""))
        for label in filter(None, [namespace, name]):
            if not _LABEL.fullmatch(label):
                help = 'separate names with commas; for any other name write [{"name": "NAME"}]'
                raise _fault(f"{quote(label)} is not made of a-z, 0-9 and inner hyphens", origin, help)
        selections.append(Selection(origin, name, namespace, interface))
    return selections


def _from_object(entry: Traced) -> Selection:
    ips, gateways = fields.field(entry, "ips", list), fields.field(entry, "default-route", list)
    for ip in fields.items(ips, str):
        fields.parsed(ip, parse_cidr_or_address, "an IP address")
    for gateway in fields.items(gateways, str):
        fields.parsed(gateway, parse_address, "an IP address")
    mappings, bandwidth = fields.field(entry, "portMappings", list), fields.field(entry, "bandwidth", dict)
    # Multus decodes every field, so one of the wrong type stops the pod even if no plugin uses it.
    for mapping in fields.value(entry, "portMappings", list):
        if mapping.value is not None:
            for key, kind in _PORT_MAPPING.items():
                fields.field(fields.expect(mapping, dict), key, kind)
    for key in RATES_AND_BURSTS:
        fields.field(bandwidth, key, int)
    for key in "deviceID", "ipam-claim-reference":
        fields.field(entry, key, str)
    _hardware_address(entry, "infiniband-guid")
    interface, older_key = (fields.value(entry, key, str) for key in ("interface", "interfaceRequest"))
    return Selection(
        entry.origin,
        fields.value(entry, "name", str),
        fields.value(entry, "namespace", str),
        interface or older_key,
        ips,
        fields.field(entry, "cni-args", dict),
        gateways,
        _hardware_address(entry, "mac"),
        mappings,
        bandwidth,
    )


def _hardware_address(entry: Traced, key: str) -> Traced | None:
    """Return the field `key`, after checking it as Go's net.ParseMAC does.

    An address has 6, 8 or 20 bytes. Its hex digits come in pairs between : or -, or in fours between dots.
    """
    traced = fields.field(entry, key, str)
    if traced and traced.value:
        shape = re.sub("[0-9a-fA-F]", "0", traced.value)
        is_regular = re.fullmatch(r"00(:00)+|00(-00)+|0000(\.0000)+", shape)
        if not is_regular or shape.count("0") not in (12, 16, 40):
            help = "write 6, 8 or 20 bytes, as in 02:00:00:00:00:01"
            raise _fault(f"the {key} {quote(traced.value)} is not a hardware address", traced.origin, help)
    return traced


def _fault(cause: str, origin: Origin, help: str = "write [namespace/]name[@interface], ...") -> ConfigError:
    return ConfigError(f"invalid list of networks: {cause}", origin, code=BAD_ANNOTATION, help=help)
