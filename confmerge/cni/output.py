"""Chains and routes as text for a person."""

import json
from collections.abc import Iterator, Sequence

from ..errors import printable
from ..tree import Node
from .route import RouteEntry


def annotated_json(tree: Node) -> str:
    """Indented JSON with `# file:line` after each value."""
    return "".join(f"{line}\n" for line in _json_lines(tree, "", "", ""))


def _json_lines(node: Node, indent: str, label: str, comma: str) -> Iterator[str]:
    children = list(node.children())
    if not children:
        yield f"{indent}{label}{json.dumps(node.plain())}{comma}  # {node.origin.short}"
        return
    opener, closer = "{}" if node.is_table else "[]"
    yield f"{indent}{label}{opener}"
    for number, (name, child) in enumerate(children, 1):
        key = f"{json.dumps(name)}: " if node.is_table else ""
        yield from _json_lines(child, f"{indent}  ", key, "," if number < len(children) else "")
    yield f"{indent}{closer}{comma}"


def route_lines(entries: Sequence[RouteEntry]) -> Iterator[str]:
    """Aligned columns: the route as `ip route` has it, its state, its origin, and why."""
    rows = [
        (str(entry.route), entry.state, entry.route.origin.short if entry.route.origin else "", _why(entry))
        for entry in entries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _why(entry: RouteEntry) -> str:
    reason = f"{entry.reason} ({entry.cause.short})" if entry.cause else entry.reason
    return printable("; ".join(filter(None, [reason, entry.assumes and f"if {entry.assumes}"])))
