"""Read values as Go decodes JSON into a struct: keys in any letter case, and null as absent."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from ..errors import ConfigError
from ..findings import Finding
from ..keys import format_key, quote
from ..suggestions import nearest_name
from ..tree import Node
from .addresses import Address, Cidr, parse_address, parse_cidr
from .codes import finding

_KINDS: dict[type, str] = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "an integer",
    float: "a number with a fraction",
    type(None): "null",
}
Parsed = TypeVar("Parsed")


def expect(node: Node, kind: type, help: str = "") -> Node:
    if type(node.value) is not kind:
        names = [depth for depth, part in enumerate(node.path) if isinstance(part, str)]
        what = format_key(node.path[names[-1] :]) if names else "this"
        quoted_bool = kind is bool and isinstance(node.value, str)
        raise ConfigError(
            f"{what} must be {_KINDS[kind]}, not {_KINDS[type(node.value)]}",
            node.origin,
            code="wrong-type",
            help="write it without quotes" if quoted_bool else help,
        )
    return node


def exact(table: Node | None, name: str, kind: type) -> Node | None:
    """The value under a key as it is spelt, for what Go reads into a map, and for manifests."""
    node = table.find(name) if table else None
    return expect(node, kind) if node and node.value is not None else None


def field(table: Node | None, name: str, kind: type) -> Node | None:
    spellings = [key for key in (table.value if table else ()) if key.casefold() == name.casefold()]
    # The last spelling wins, and libcni sorts the keys before a plugin sees them.
    found = [node for key in sorted(spellings) if (node := exact(table, key, kind))]
    return found[-1] if found else None


def value(table: Node | None, name: str, kind: type) -> Any:
    """A scalar field, or Go's zero value for its type."""
    node = field(table, name, kind)
    return node.value if node else kind()


def items(array: Node | None, kind: type) -> list[Node]:
    return [expect(item, kind) for item in array.value] if array else []


def required(table: Node, name: str, kind: type, owner: str) -> Node:
    node = field(table, name, kind)
    if node is None or node.value == "":
        raise ConfigError(f"{owner} has no {quote(name)}", table.origin, code="missing-key")
    return node


def parsed(node: Node, parse: Callable[[str], Parsed], wanted: str) -> Parsed:
    try:
        return parse(node.value)
    except ValueError:
        raise ConfigError(f"{quote(node.value)} is not {wanted}", node.origin, code="bad-address") from None


def cidr(node: Node) -> Cidr:
    return parsed(node, parse_cidr, "in CIDR form, such as 10.1.0.0/24 or 10.1.0.5/32")


def address(node: Node | None) -> Address | None:
    return parsed(node, parse_address, "an IP address") if node and node.value else None


def ignored_keys(
    table: Node, known: Collection[str], reader: str, advice: dict[str, str] | None = None
) -> Iterator[Finding]:
    """A finding for each key that nothing reads. `advice` is for the usual mistakes."""
    folded = {name.casefold() for name in known}
    for key, node in table.children():
        if key.casefold() not in folded:
            help = (advice or {}).get(key.casefold())
            if help is None and (near := nearest_name(key, known)):
                help = f"did you mean {quote(near)}?"
            yield finding("ignored-key", node.origin, f"{reader} ignores {quote(key)}", help=help or "")
