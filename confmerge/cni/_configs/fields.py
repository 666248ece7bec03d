"""Read values as Go decodes JSON into a struct: keys in any letter case, and null as absent."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from ..._checks.findings import Finding, finding
from ..._model.codes import Code, Tag
from ..._model.errors import WRONG_TYPE, ConfigError
from ..._model.keys import format_key, quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .._kernel.addresses import Address, Cidr, parse_address, parse_cidr

BAD_ADDRESS = Code(
    "bad-address", "error", "An IP address or a subnet is not well formed.", tags=[Tag.REFUSAL]
)
IGNORED_KEY = Code(
    "ignored-key",
    "warning",
    "Nothing reads the key, such as `dev` or `metric` in a route, `gw` in `delroutes`, or `addroutes` in "
    "the `cni-args` of a chain without route-override.",
    help="remove it",
)
MISSING_KEY = Code(
    "missing-key", "error", "A network, a plugin or a manifest lacks a key that it needs.", tags=[Tag.REFUSAL]
)


_KINDS: dict[type, str] = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "an integer",
    float: "a number with a fraction",
    type(None): "null",
}
FieldValue = TypeVar("FieldValue")


def expect(traced: Traced, kind: type, help: str = "") -> Traced:
    if type(traced.value) is not kind:
        names = [depth for depth, part in enumerate(traced.path) if isinstance(part, str)]
        what = format_key(traced.path[names[-1] :]) if names else "this"
        quoted_bool = kind is bool and isinstance(traced.value, str)
        raise ConfigError(
            f"{what} must be {_KINDS[kind]}, not {_KINDS[type(traced.value)]}",
            traced.origin,
            code=WRONG_TYPE,
            help="write it without quotes" if quoted_bool else help,
        )
    return traced


def exact(table: Traced | None, name: str, kind: type) -> Traced | None:
    """The value under a key as it is spelt, for what Go reads into a map, and for manifests."""
    traced = table.find(name) if table else None
    return expect(traced, kind) if traced and traced.value is not None else None


def field(table: Traced | None, name: str, kind: type) -> Traced | None:
    if table is None:
        return None
    spellings = [key for key in table.value if key.casefold() == name.casefold()]
    # The last spelling wins, and libcni sorts the keys before a plugin sees them.
    found = [traced for key in sorted(spellings) if (traced := exact(table, key, kind))]
    return found[-1] if found else None


def nonzero(table: Traced | None, name: str, kind: type) -> Traced | None:
    """A field that is set to other than Go's zero value, which a plugin cannot tell from an absent one."""
    traced = field(table, name, kind)
    return traced if traced and traced.value else None


def value(table: Traced | None, name: str, kind: type) -> Any:
    """A scalar field, or Go's zero value for its type."""
    traced = field(table, name, kind)
    return traced.value if traced else kind()


def items(traced: Traced | None, kind: type) -> list[Traced]:
    return [expect(item, kind) for item in traced.value] if traced else []


def array(table: Traced | None, name: str, kind: type) -> list[Traced]:
    return items(field(table, name, list), kind)


def cni_args(plugin: Traced) -> Traced | None:
    return field(field(plugin, "args", dict), "cni", dict)


def required(table: Traced, name: str, kind: type, owner: str) -> Traced:
    traced = field(table, name, kind)
    if traced is None or traced.value == "":
        raise ConfigError(f"{owner} has no {quote(name)}", table.origin, code=MISSING_KEY)
    return traced


def parsed(traced: Traced, parse: Callable[[str], FieldValue], wanted: str) -> FieldValue:
    try:
        return parse(traced.value)
    except ValueError:
        message = f"{quote(traced.value)} is not {wanted}"
        raise ConfigError(message, traced.origin, code=BAD_ADDRESS) from None


def cidr(traced: Traced) -> Cidr:
    return parsed(traced, parse_cidr, "in CIDR form, such as 10.1.0.0/24 or 10.1.0.5/32")


def address(traced: Traced | None) -> Address | None:
    return parsed(traced, parse_address, "an IP address") if traced and traced.value else None


def ignored_keys(
    table: Traced, known: Collection[str], reader: str, advice: dict[str, str] | None = None
) -> Iterator[Finding]:
    """A finding for each key that nothing reads. `advice` is for the usual mistakes."""
    folded = {name.casefold() for name in known}
    for key, traced in table.children():
        if key.casefold() not in folded:
            help = (advice or {}).get(key.casefold())
            if help is None and (near := nearest_name(key, known)):
                help = f"did you mean {quote(near)}?"
            yield finding(IGNORED_KEY, traced.origin, f"{reader} ignores {quote(key)}", help=help or "")
