"""Find a model's secret keys: fields that are one of pydantic's secrets, or are kept out of its `repr`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from ..._model.key_patterns import ANY_KEY, ANY_KEYS, KeyPattern
from ..._model.mappings import is_wrapped_secret
from ..._model.secret_keys import SecretKeys
from ..._model.tuples import NamedTuple
from .annotations import OnlyText, OwnReader, alternatives, fields_of, is_collection, is_kind, value_type

_NO_VALUE = (type(None), OwnReader, OnlyText)


class Member(NamedTuple):
    """A type that stands inside another, with the step that leads to it. An array's item has no step."""

    step: KeyPattern
    kind: Any
    is_secret: bool


def secret_keys_of(model: type) -> SecretKeys:
    tops = list(alternatives(model))
    members = [member for top in tops for member in members_at_any_depth(top)]
    named = [member for member in members if member.step and member.step != (ANY_KEY,)]
    patterns = [pattern for top in tops for pattern in _patterns(top, (), ())]
    # A name that is secret wherever the model has it is secret in the wrong table too.
    secret_names = {member.step for member in named if _holds_only_secrets(member)}
    open_names = {
        member.step for member in named if member.kind not in _NO_VALUE and not _holds_only_secrets(member)
    }
    patterns += [(ANY_KEYS, *name) for name in sorted(secret_names - open_names)]
    return SecretKeys(tuple(dict.fromkeys(patterns)), frozenset(str(member.step[0]) for member in named))


def _members(outer: Any) -> Iterator[Member]:
    inside: list[tuple[KeyPattern, Any, bool]] = []
    if (fields := fields_of(outer)) is not None:
        for field in fields:
            inside += [((key,), field.annotation, not field.is_in_repr) for key in field.keys]
    elif is_kind(outer, Mapping):
        inside = [((ANY_KEY,), value_type(outer), False)]
    elif is_collection(outer):
        inside = [((), item, False) for item in get_args(outer)]
    for step, annotation, is_hidden in inside:
        kinds = list(alternatives(annotation))
        for kind in kinds:
            is_in_text = OnlyText in kinds and _has_wrapped_field(kind)
            yield Member(step, kind, is_hidden or is_in_text or is_wrapped_secret(kind))


def _has_wrapped_field(model: Any) -> bool:
    kinds = (kind for field in fields_of(model) or () for kind in alternatives(field.annotation))
    return any(map(is_wrapped_secret, kinds))


def members_at_any_depth(top: Any) -> Iterator[Member]:
    kinds = [top]
    for outer in kinds:  # the list grows meanwhile
        for member in _members(outer):
            yield member
            if member.kind not in kinds:
                kinds.append(member.kind)


def _patterns(kind: Any, pattern: KeyPattern, enclosing: tuple[Any, ...]) -> Iterator[KeyPattern]:
    """The patterns of the secret keys in a value of this type, which stands at `pattern`."""
    if not any(member.is_secret for member in members_at_any_depth(kind)):
        return
    if kind in enclosing:  # a type that holds itself: one pattern stands for a field at every level
        for member in members_at_any_depth(kind):
            if _holds_only_secrets(member):
                yield (*pattern, ANY_KEYS, *member.step)
        return
    for member in _members(kind):
        if member.is_secret:
            yield (*pattern, *member.step)
        else:
            yield from _patterns(member.kind, (*pattern, *member.step), (*enclosing, kind))


def _holds_only_secrets(member: Member) -> bool:
    """Whether a member is a field that is a secret, or a list or table of secrets."""
    if not member.step or member.step == (ANY_KEY,):
        return False
    inside = members_at_any_depth(member.kind) if fields_of(member.kind) is None else ()
    return member.is_secret or any(item.is_secret and item.step in ((), (ANY_KEY,)) for item in inside)
