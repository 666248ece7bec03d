"""A pod's networks annotation, as Multus reads it."""

import re
from dataclasses import dataclass

from ..errors import ConfigError, Origin
from ..findings import Finding
from ..keys import quote
from ..tree import Node
from . import fields
from .addresses import parse_address, parse_cidr_or_address
from .documents import Document
from .reader import Reader, repeated_keys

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


@dataclass(frozen=True)
class Selection:
    """One entry of the annotation. An empty string is a part that it leaves out."""

    origin: Origin
    name: str
    namespace: str = ""
    interface: str = ""
    ips: Node | None = None
    cni_args: Node | None = None
    default_route: Node | None = None

    def __post_init__(self) -> None:
        if not self.name:
            raise _fault("an entry has no network name", self.origin)
        if len(self.interface.encode(errors="surrogatepass")) > _INTERFACE_BYTES:
            message = f"the interface name {quote(self.interface)} is longer than {_INTERFACE_BYTES} bytes"
            raise _fault(message, self.origin, "shorten it")
        if self.interface in (".", "..") or re.search(r"[/:\s\0]", self.interface):
            message = f"{quote(self.interface)} cannot name an interface"
            raise _fault(message, self.origin, "use a name without /, : or white space")


def parse_selections(reader: Reader, annotation: Document, findings: list[Finding]) -> list[Selection]:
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


def _from_list(reader: Reader, annotation: Document) -> list[Selection]:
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


def _from_object(entry: Node) -> Selection:
    ips, gateways = fields.field(entry, "ips", list), fields.field(entry, "default-route", list)
    for ip in fields.items(ips, str):
        fields.parsed(ip, parse_cidr_or_address, "an IP address")
    for gateway in fields.items(gateways, str):
        fields.parsed(gateway, parse_address, "an IP address")
    return Selection(
        entry.origin,
        fields.value(entry, "name", str),
        fields.value(entry, "namespace", str),
        fields.value(entry, "interface", str) or fields.value(entry, "interfaceRequest", str),
        ips,
        fields.field(entry, "cni-args", dict),
        gateways,
    )


def _fault(cause: str, origin: Origin, help: str = "write [namespace/]name[@interface], ...") -> ConfigError:
    return ConfigError(f"invalid list of networks: {cause}", origin, code="bad-annotation", help=help)
