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
    "bad-address",
    "error",
    "An IP address or a subnet in a network config or a pod's annotation is not well formed.",
    tags=[Tag.REFUSAL],
)
IGNORED_KEY = Code(
    "ignored-key",
    "warning",
    "A key in a network config or a pod's annotation has no effect, because nothing reads it. Examples "
    "are `dev` or `metric` in a route, `gw` in `delroutes`, and `addroutes` in the `cni-args` of a "
    "chain without route-override.",
    help="remove it",
)
MISSING_KEY = Code(
    "missing-key",
    "error",
    "A network config, a plugin's config or a Kubernetes manifest lacks a required key.",
    tags=[Tag.REFUSAL],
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
    """Return `traced` if its value has the type `kind`. Otherwise raise `ConfigError`."""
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
    """Look a key up in its exact letter case, as in a Go map or a manifest. None if absent or null."""
    traced = table.find(name) if table else None
    return expect(traced, kind) if traced and traced.value is not None else None


def field(table: Traced | None, name: str, kind: type) -> Traced | None:
    """Look a key up in any letter case, as Go does for a struct field. None if absent or null."""
    if table is None:
        return None
    spellings = [key for key in table.value if key.casefold() == name.casefold()]
    # The last spelling wins, and libcni sorts the keys before a plugin sees them.
    found = [traced for key in sorted(spellings) if (traced := exact(table, key, kind))]
    return found[-1] if found else None


def nonzero(table: Traced | None, name: str, kind: type) -> Traced | None:
    """Like `field`, but None for Go's zero value too, which a plugin cannot tell from an absent key."""
    traced = field(table, name, kind)
    return traced if traced and traced.value else None


def value(table: Traced | None, name: str, kind: type) -> Any:
    """The plain value of a field, or Go's zero value for its type if the field is absent."""
    traced = field(table, name, kind)
    return traced.value if traced else kind()


def items(traced: Traced | None, kind: type) -> list[Traced]:
    """The items of an array, each checked to have the type `kind`. An absent array has no items."""
    return [expect(item, kind) for item in traced.value] if traced else []


def array(table: Traced | None, name: str, kind: type) -> list[Traced]:
    """The items of the array field `name`, each checked to have the type `kind`."""
    return items(field(table, name, list), kind)


def cni_args(plugin: Traced) -> Traced | None:
    """The `args.cni` object of a plugin's config."""
    return field(field(plugin, "args", dict), "cni", dict)


def required(table: Traced, name: str, kind: type, owner: str) -> Traced:
    """Like `field`, but raise if the field is absent or "". `owner` names the table in the error."""
    traced = field(table, name, kind)
    if traced is None or traced.value == "":
        raise ConfigError(f"{owner} has no {quote(name)}", table.origin, code=MISSING_KEY)
    return traced


def parsed(traced: Traced, parse: Callable[[str], FieldValue], wanted: str) -> FieldValue:
    """Parse a string as an address or a subnet. `wanted` describes the right form, for the error."""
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
    """Yield a finding for each key of `table` that is not in `known`, whatever its letter case.

    `reader` names what ignores the key. `advice` maps common wrong keys, in lower case, to their help.
    """
    folded = {name.casefold() for name in known}
    for key, traced in table.children():
        if key.casefold() not in folded:
            help = (advice or {}).get(key.casefold())
            if help is None and (near := nearest_name(key, known)):
                help = f"did you mean {quote(near)}?"
            yield finding(IGNORED_KEY, traced.origin, f"{reader} ignores {quote(key)}", help=help or "")
