"""The codes that a user may name, in `ignore` or in a comment."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from .._model.codes import Code, Tag, declared_codes
from .._model.errors import ArgumentError
from .._model.suggestions import nearest_name
from .code_index import INDEX

# "comment" if a comment can silence a code. Otherwise the reason why it cannot: the code is an error on any
# node, or it belongs to the verdict on an upgrade.
Silencing = Literal["comment", "error", "upgrade"]


def finding_codes() -> dict[str, Silencing]:
    """Every code that a report can hold. The generated index adds the codes of modules not yet imported."""
    return silencing_by_name(declared_codes()) | INDEX


def silencing_by_name(declared: dict[str, list[Code]]) -> dict[str, Silencing]:
    """Whether a comment can silence each code. The codes that only a write gives are left out."""
    result: dict[str, Silencing] = {}
    for name, codes in declared.items():
        reported = [code for code in codes if not code.tags & {Tag.REFUSAL, Tag.OF_PLAN}]
        if any(Tag.OF_UPGRADE in code.tags for code in reported):
            result[name] = "upgrade"
        elif any(code.severity == "error" and Tag.MENDED_BY_NODE not in code.tags for code in reported):
            result[name] = "error"
        elif reported:
            result[name] = "comment"
    return result


def did_you_mean(name: str) -> str:
    """Help that suggests the code nearest to a misspelt name. It is empty if no code is near."""
    near = nearest_name(name, list(finding_codes()), 0.6)
    return f"did you mean {near}?" if near else ""


def codes_to_ignore(names: Iterable[str]) -> set[str]:
    """The names given for `ignore`, as a set. Raises `ArgumentError` for a name that is not a code."""
    given = {names} if isinstance(names, str) else set(names)
    if given and (unknown := given.difference(finding_codes())):
        name = min(unknown)
        raise ArgumentError(f"{name!r} is not a finding code", help=did_you_mean(name))
    return given
