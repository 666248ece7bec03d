"""Edit one key of a YAML text. No library keeps every byte of one, so the edits are splices."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .._model.keys import Key
from .._model.sources import Span
from .._model.tuples import NamedTuple
from .brackets import add_member, remove_member
from .editor import Editor, UneditableError, changed, map_scalars
from .go_yaml import as_json_number
from .json_editor import JsonEditor, json_scalar
from .kubernetes import KubernetesSource
from .text_edit import TextEdit
from .yaml_nodes import WrittenMember, WrittenNode, read_nodes
from .yaml_parser import YamlDocument
from .yaml_writing import Indentation, block_lines, block_scalar, has_members, inline, inline_member


class _Place(NamedTuple):
    """The last node that is written on the way to a key."""

    depth: int  # how many parts of the key lead to the node
    node: WrittenNode
    member: WrittenMember | None  # the member whose value the node is; None for the root
    parent: WrittenNode | None

    @property
    def in_brackets(self) -> bool:
        return self.parent is not None and not self.parent.is_block


class YamlEditor(Editor):
    """An edit inside an anchor would change each alias of it too, so `edit.py` refuses that edit.

    An edit through an alias or `<<` leaves the anchor alone, and gives the key a value of its own.
    """

    document: YamlDocument

    def stored(self, key: Key, value: Any) -> Any:
        return map_scalars(value, lambda item: item.isoformat() if isinstance(item, datetime.time) else item)

    def put(self, key: Key, value: Any) -> Iterator[TextEdit]:
        wanted = changed(self.document.data, key, value)
        root = self._root
        if root is None or root.start == root.end:
            edit = TextEdit(self.document)
            edit.insert_lines(root.start if root else len(self.text), self._lines(wanted, 0))
            yield edit
            return
        place = self._find(root, key)
        for part in key[: place.depth]:
            wanted = wanted[part]
        if place.depth == len(key):
            yield from self._replace(place, wanted)
            return
        part = key[place.depth]
        if place.node.is_collection:
            yield from self._add(place.node, part, wanted[part])
            return
        if place.node.is_alias and isinstance(part, str):
            alias = self.text[place.node.start : place.node.end]
            yield self._replace_inline(place, f"{{<<: {alias}, {inline_member(part, wanted[part])}}}")
        yield from self._replace(place, wanted)

    def remove(self, key: Key) -> Iterator[TextEdit]:
        assert self._root
        place = self._find(self._root, key[:-1])
        members = place.node.named(key[-1]) if place.depth == len(key) - 1 else []
        if not members:
            help = "set it to another value, or unset it at the anchor"
            raise UneditableError("it has no line of its own, but comes through an alias or <<", help)
        for edit in self._remove_member(place, members[0]):
            if members[1:]:
                result = type(self.document).load(self.document.name, edit.unchecked_content())
                yield from [edit] if result.faults else YamlEditor(result).remove(key)
                continue
            yield edit
            if edit.lacks_last_newline:  # a block scalar that now ends the file needs its newline
                edit.lacks_last_newline = False
                yield edit

    def is_inherited(self, key: Key) -> bool:
        return self._root is not None and self._find(self._root, key).depth < len(key)

    @cached_property
    def _root(self) -> WrittenNode | None:
        return read_nodes(self.document)

    @staticmethod
    def _find(root: WrittenNode, key: Key) -> _Place:
        place = _Place(0, root, None, None)
        for part in key:
            if not (members := place.node.named(part)):
                break
            place = _Place(place.depth + 1, members[-1].node, members[-1], place.node)
        return place

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    @cached_property
    def _indentation(self) -> Indentation:
        """The indentation of the first mapping and the first list that stand under a key."""
        steps: dict[str, int] = {}
        nodes = [self._root] if self._root else []
        for node in nodes:
            for member in node.members:
                if member.node.is_block:
                    nodes.append(member.node)
                    if node.is_mapping:
                        step = self._column(member.node.content) - self._column(member.start)
                        steps.setdefault("mapping" if member.node.is_mapping else "sequence", step)
        mapping = steps.get("mapping", 2)
        return Indentation(mapping, steps.get("sequence", mapping))

    def _lines(self, value: Any, column: int, style: str = "") -> str:
        return _indented(block_lines(value, self._indentation, style), column)

    def _add(self, node: WrittenNode, part: str | int, value: Any) -> Iterator[TextEdit]:
        edit = TextEdit(self.document)
        last = node.members[-1] if node.members else None
        style = last.node.style if last and isinstance(part, int) else ""
        if last and node.is_block:
            lines = self._lines(
                [value] if isinstance(part, int) else {part: value}, self._column(last.start), style
            )
            yield from self._add_lines(node, lines)
            return
        text = inline_member(part, value, style)
        if not last:
            edit.replace(node.content + 1, node.content + 1, text)
        else:
            if last.node.end == node.end:  # a mapping without braces, as in `[a: 1]`
                edit.replace(node.content, node.content, "{")
                text += "}"
            add_member(edit, _spans(node), text)
        yield edit

    def _add_lines(self, node: WrittenNode, lines: str) -> Iterator[TextEdit]:
        """Propose places for new lines in a block. A block scalar at its end may own the lines after it."""
        edit = TextEdit(self.document)
        end = edit.line_end(node.end)
        blank_lines = re.compile(r"(?:[ \t]*\r?\n)*").match(self.text, end)
        places = [end, blank_lines.end() if blank_lines else end]
        starts = [member.start for member in reversed(node.members) if edit.starts_line(member.start)]
        for at in places + [edit.line_start(start) for start in starts[:1]]:
            edit = TextEdit(self.document)
            edit.insert_lines(at, lines)
            yield edit

    def _replace(self, place: _Place, value: Any) -> Iterator[TextEdit]:
        node = place.node
        if has_members(value) and not place.in_brackets and (node.is_block or not node.is_collection):
            yield from self._replace_by_block(place, value)
        if isinstance(value, str) and node.style in ("|", ">"):
            yield from self._replace_block_scalar(place, value)
        style = node.members[0].node.style if node.members and not node.is_mapping else node.style
        text = inline(value, place.in_brackets, style)
        if getattr(node.event, "tag", None):
            yield self._replace_inline(place, text, keeps_tag=True)
        yield self._replace_inline(place, text)

    def _replace_inline(self, place: _Place, text: str, keeps_tag: bool = False) -> TextEdit:
        """Replace a node by a text of one line. The node's anchor stays."""
        edit = TextEdit(self.document)
        node, mark_end = place.node, place.member.mark_end if place.member else None
        has_properties = node.properties_end > node.start
        if has_properties and node.event.tag and not keeps_tag:
            edit.replace(
                node.start, node.properties_end, f"&{node.event.anchor}" if node.event.anchor else ""
            )
            if not node.event.anchor and not self.text[node.properties_end : node.content].strip(" "):
                edit.replace(node.properties_end, node.content, "")
        head_end = node.properties_end if has_properties else mark_end
        if node.style in ("|", ">"):
            self._replace_header(edit, node, text, "")
        elif node.content == node.end:
            lacks_colon = mark_end is None and place.parent and place.parent.is_mapping
            edit.replace(node.end, node.end, f": {text}" if lacks_colon else f" {text}")
        elif node.is_block and head_end is not None and edit.starts_line(node.content):
            edit.replace(head_end, head_end, f" {text}")
            self._remove_range(edit, node.content, node.end)
        else:
            edit.replace(node.content, node.end, text)
        return edit

    def _replace_header(self, edit: TextEdit, node: WrittenNode, header: str, body: str) -> None:
        """Replace a block scalar's header and its lines. A comment after the header stays."""
        indicators = re.compile(r"[|>][-+0-9]*").match(self.text, node.content)
        edit.replace(node.content, indicators.end() if indicators else node.content, header)
        edit.insert_lines(edit.line_end(node.content), body)
        edit.remove_lines(edit.line_end(node.content), edit.line_end(node.end))

    def _replace_block_scalar(self, place: _Place, value: str) -> Iterator[TextEdit]:
        node, edit = place.node, TextEdit(self.document)
        if place.member and (written := block_scalar(value, node.style)):
            old_line = re.compile(r"\n( +)\S").search(self.text, node.content, node.end)
            column = len(old_line[1]) if old_line else self._column(place.member.start) + 2
            self._replace_header(edit, node, written[0], _indented(written[1], column))
            yield edit

    def _replace_by_block(self, place: _Place, value: Any) -> Iterator[TextEdit]:
        node, member, edit = place.node, place.member, TextEdit(self.document)
        is_under_key = member is not None and isinstance(member.part, str)
        key_column = self._column(member.start) if member and is_under_key else -1
        if node.is_block or not member:
            column = self._column(node.content)
            extra = self._indentation.of(value) if column == key_column else 0  # only a list may be level
            lines = self._lines(value, column + extra)
            edit.replace(node.content, node.end, lines[column:-1])
            yield edit
        elif is_under_key and member.mark_end and node.style not in ("|", ">"):
            if node.content < node.end:
                self._remove_range(edit, node.content, node.end)
            edit.insert_lines(
                edit.line_end(node.end), self._lines(value, key_column + self._indentation.of(value))
            )
            yield edit

    def _remove_range(self, edit: TextEdit, start: int, end: int) -> None:
        """Remove a range. After a dash or a colon, the spaces before the range go too."""
        if not edit.starts_line(start):
            start = len(self.text[:start].rstrip(" \t"))
        edit.remove(start, end)

    def _remove_member(self, place: _Place, member: WrittenMember) -> Iterator[TextEdit]:
        node, edit = place.node, TextEdit(self.document)
        index = next(index for index, other in enumerate(node.members) if other is member)
        is_only = len(node.members) == 1
        if not node.is_block and member.node.end < node.end:
            remove_member(edit, (node.content + 1, node.end - 1), _spans(node), index)
            yield edit
            return
        if not is_only or not place.member:
            following = member.node.end if is_only or index else node.members[1].start
            if not edit.starts_line(member.start) and not self.text[member.node.end : following].strip():
                edit.replace(member.start, following, "")  # the next member moves up to the dash
            else:
                self._remove_range(edit, member.start, member.node.end)
            yield edit
        if is_only:  # without brackets, the parent would be null
            yield self._replace_inline(place, "{}" if node.is_mapping else "[]")
        if is_only and not place.member:  # Kubernetes would take a text that starts with a brace for JSON
            yield self._replace_inline(place, "--- {}")


class KubernetesEditor(YamlEditor):
    """Kubernetes turns YAML into JSON, so a file holds only JSON's types. The file may be JSON itself."""

    document: KubernetesSource

    def stored(self, key: Key, value: Any) -> Any:
        value = map_scalars(value, json_scalar)
        return value if self.document.is_json else map_scalars(value, _whole_as_integer)

    def put(self, key: Key, value: Any) -> Iterator[TextEdit]:
        return JsonEditor(self.document).put(key, value) if self.document.is_json else super().put(key, value)

    def remove(self, key: Key) -> Iterator[TextEdit]:
        return JsonEditor(self.document).remove(key) if self.document.is_json else super().remove(key)

    def is_inherited(self, key: Key) -> bool:
        return not self.document.is_json and super().is_inherited(key)


def _whole_as_integer(value: Any) -> Any:
    return as_json_number(value) if isinstance(value, float) else value


def _spans(node: WrittenNode) -> list[Span]:
    return [Span(member.start, member.node.start, member.node.end) for member in node.members]


def _indented(lines: Iterable[str], column: int) -> str:
    return "".join(f"{' ' * column}{line}\n" if line else "\n" for line in lines)
