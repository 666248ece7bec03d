"""The kubelet's keys, from the Go types of its config. A binary or the source describes those types."""

from typing import NamedTuple

# The types that decode their own JSON, by the names that _key_types.py has for them.
OWN_DECODERS = {
    "Duration": "duration",
    "TimeOrMetaDuration": "interval",
    "Quantity": "amount",
    "QuantityValue": "amount",
    "Time": "string",
}


class Field(NamedTuple):
    name: str  # Go's name
    key: str  # the name in JSON; empty for an embedded struct
    kind: str  # such as "int32", "[string]" or "[table]"
    fields: list  # those of the table within `kind`


def walk(fields, key="", name=""):
    """Yield each key below a struct with its type, and its path of Go's names. Both are joined by dots."""
    for field in fields:
        if field.key:
            yield key + field.key, field.kind, name + field.name
            yield from walk(field.fields, f"{key}{field.key}.", f"{name}{field.name}.")
        else:
            yield from walk(field.fields, key, name)
