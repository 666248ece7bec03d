"""The `yaml` format: scalars typed as PyYAML types them, and a table written as YAML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._model import limits
from .._model.budget import too_large
from .._model.tree import Traced
from .render import format_value
from .yaml_parser import MERGE, STANDARD, UnreadableError, YamlDocument, plain_tag, tag_of

_TYPED = {STANDARD + name for name in ("null", "bool", "int", "float", "timestamp")}
_TEXT = {f"{STANDARD}str", f"{STANDARD}value", MERGE}  # the last two are a bare = and <<
_NOT_FOR_CONFIGS = {STANDARD + name for name in ("binary", "set", "omap", "pairs")}
_constructor: Any = yaml.constructor.SafeConstructor()


class YamlSource(YamlDocument):
    """YAML with the types of `yaml.safe_load`. A key stays text as written, even `80:` and `on:`."""

    @staticmethod
    def render(tree: Traced) -> str:
        return "".join(f"{line}\n" for line in _block_lines(tree.plain()))

    def key_name(self, event: Any) -> str:
        if event.tag:
            self.scalar(event)  # refuses a tag that has no meaning
        return str(event.value)

    def scalar(self, event: Any) -> Any:
        text = event.value
        if not event.tag and not event.implicit[0]:
            return text
        if not event.tag and len(text) > limits.INTEGER_DIGITS and _is_long_base_60(text):
            raise too_large(self.origin_at(self.offset(event.start_mark)))
        tag = tag_of(event)
        if tag in _TEXT:
            return text
        if tag not in _TYPED:
            raise _unusable_tag(tag)
        if tag == f"{STANDARD}int" and len(text) > limits.INTEGER_DIGITS:
            raise too_large(self.origin_at(self.offset(event.start_mark)))
        try:
            return _constructor.yaml_constructors[tag](_constructor, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, AttributeError, OverflowError):  # PyYAML trusts a tag blindly
            raise UnreadableError(f"this is not a valid {tag.removeprefix(STANDARD)}") from None

    def check_collection(self, event: Any) -> None:
        own = "map" if type(event) is yaml.MappingStartEvent else "seq"
        if event.tag not in (None, "!", STANDARD + own):
            raise _unusable_tag(event.tag)


def _is_long_base_60(text: str) -> bool:
    """Whether a base-60 number such as `1:30:00` has so many places that PyYAML would fill the memory."""
    return text.count(":") > limits.INTEGER_DIGITS and bool(
        re.fullmatch(r"[-+]?[0-9_:]+(?:\.[0-9_]*)?", text)
    )


def _unusable_tag(tag: str) -> UnreadableError:
    if tag in _NOT_FOR_CONFIGS:
        cause = f"a config cannot hold a !!{tag.removeprefix(STANDARD)} value"
        return UnreadableError(cause, "remove the tag, and write text, a list or a mapping")
    return UnreadableError("this tag (!) has no meaning here")


def _block_lines(value: Any) -> Iterator[str]:
    """The lines of a table or list in block style.

    Every string value is in quotes, since YAML's readers disagree about words such as `n` and `1e3`.
    """
    members = value.items() if isinstance(value, dict) else [(None, item) for item in value]
    for name, item in members:
        is_bare = name and re.fullmatch(r"[A-Za-z][\w./-]+", name) and plain_tag(name) not in _TYPED
        head = "-" if name is None else f"{name if is_bare else format_value(name)}:"
        if item and isinstance(item, (dict, list)):
            yield head
            yield from (f"  {line}" for line in _block_lines(item))
        elif isinstance(item, float):
            yield f"{head} {yaml.representer.SafeRepresenter().represent_float(item).value}"
        else:
            yield f"{head} {format_value(item)}"
