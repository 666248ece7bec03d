"""Read and edit our marked blocks in a hosts.toml. See docs/reference/stored-formats.md.

A hosts.toml has no drop-ins, so our mirrors share the file with other people's text.
"""

from __future__ import annotations

import json
import posixpath
import re
import zlib
from typing import Any

from ..._formats.toml import TomlSource
from ..._formats.toml_edit import CANNOT_REWRITE, TomlEdit, flattened, with_lf
from ..._model.errors import ConfigError
from ..._model.keys import Key
from ..._model.tuples import NamedTuple
from ..._writes.marks import MARK, mark, read_mark
from .names import registry_of, root_of
from .rendering import EMPTY_HOST_TABLE

MIRROR, INHERITED, END = "mirror", "inherited", "end"
WITH_ROOT = 3  # the value of `SharedFile.made` if we created the file, its folder and its root
_HOSTS = ("host",)
_INDENTED_MARK = re.compile(MARK.pattern.replace("^", "^[ \t]*", 1), re.MULTILINE)


class Block(NamedTuple):
    """The text from one of our marks to its end mark. `start` and `end` are offsets in the file.

    `fields` are those of the opening mark. `body` is the text between the two marks, with LF line ends, or
    None if the end mark is missing.
    """

    fields: dict[str, Any]
    start: int
    end: int
    body: str | None

    @property
    def owner(self) -> str | None:
        """The name under which the mirror was added, or None if the block is not a mirror."""
        return self.fields.get("name") if self.fields["kind"] == MIRROR else None

    @property
    def is_copy(self) -> bool:
        """Whether the block repeats settings that the registry had before this file was made."""
        return "sum" in self.fields


def block(kind: str, body: str, **fields: Any) -> str:
    """Return the text of a block: an opening mark with these fields, the body, and an end mark."""
    return mark(kind, **fields) + body + mark(END)


def copied_block(kind: str, body: str, **fields: Any) -> str:
    """Return a block with a checksum.

    If a person edits the copy, the sum shows it, and the copy is theirs.
    """
    return block(kind, body, **fields, sum=_sum(body))


def _sum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"


class SharedFile:
    """The text of a hosts.toml, with our blocks in it.

    A block that is marked for another registry was copied here by a person. It goes into `strays`, and is
    treated as that person's text.
    """

    def __init__(self, source: TomlSource) -> None:
        self.source, self.text = source, source.text
        self.registry = registry_of(posixpath.basename(posixpath.dirname(source.name)))
        marks = [(found, read_mark(source, found)) for found in _INDENTED_MARK.finditer(self.text)]
        self.blocks: list[Block] = []
        self.strays: list[Block] = []  # blocks that are marked for another registry
        for (found, fields), (later, next_fields) in zip(marks, [*marks[1:], (None, {})]):
            if fields.get("kind") in (MIRROR, INHERITED):
                blocks = self.blocks if fields.get("registry") == self.registry else self.strays
                if later and next_fields.get("kind") == END:
                    body = with_lf(self.text[found.end() : later.start()])
                    blocks.append(Block(fields, found.start(), later.end(), body))
                else:
                    blocks.append(Block(fields, found.start(), found.end(), None))

    @property
    def mirrors(self) -> list[Block]:
        """The mirrors that were added for this registry itself, as opposed to copied ones."""
        return [block for block in self.blocks if block.owner and not block.is_copy]

    @property
    def copies(self) -> list[Block]:
        return [block for block in self.blocks if block.is_copy]

    @property
    def has_unedited_copy(self) -> bool:
        """Whether the file has copied blocks, and all of them still match their checksums."""
        return bool(self.copies) and all(
            block.body is not None and block.fields["sum"] == _sum(block.body) for block in self.copies
        )

    @property
    def made(self) -> int | None:
        """How many parts of the file's path we created, or None if we did not write the file.

        0 means that an empty file was there before, 1 the file alone, 2 its folder too, and so on.
        """
        first = next((block.fields for block in self.blocks if block.fields["kind"] == INHERITED), {})
        made, root = first.get("made", 0), root_of(self.source.name)
        if not first or type(made) is not int or made < 0:
            return None
        # If somebody has moved the root, the folders above it are not the ones that we made.
        return made if first.get("root", root) == root else min(made, WITH_ROOT)

    @property
    def mode(self) -> int | None:
        """The file's mode before it gained a credential, if the mark of a mirror records one."""
        recorded = (str(block.fields.get("mode")) for block in self.mirrors)
        return next((int(mode, 8) for mode in recorded if re.fullmatch("[0-7]{4}", mode)), None)

    def with_mode(self, mode: int | None) -> bytes:
        """Return the file's content, in which each mirror's mark records this mode, or none."""
        edit, wanted = TomlEdit(self.source), None if mode is None else f"{mode:04o}"
        for block in self.mirrors:
            if block.fields.get("mode") != wanted and (line := _INDENTED_MARK.match(self.text, block.start)):
                fields = block.fields | {"mode": wanted}
                edit.replace(
                    *line.span(1), json.dumps({name: value for name, value in fields.items() if value})
                )
        return edit.content(flattened(self.source.data))

    @property
    def is_all_ours(self) -> bool:
        """Whether the file holds nothing but our complete blocks, and nobody has edited a copy."""
        ends, starts = (
            [0, *(block.end for block in self.blocks)],
            [*(block.start for block in self.blocks), None],
        )
        return (
            self.has_unedited_copy
            and self.blocks[0].fields["kind"] == INHERITED
            and all(block.body is not None for block in self.blocks)
            and not any(self.text[end:start].strip() for end, start in zip(ends, starts))
        )

    def block_at(self, line: int | None) -> Block | None:
        offset = self.source.line_starts[line - 1] if line else -1
        return next((block for block in self.blocks if block.start <= offset < block.end), None)

    def without(self, blocks: list[Block]) -> SharedFile:
        """Return the file without these blocks. Every other byte stays; raise if its meaning would change."""
        if not blocks:
            return self
        edit = TomlEdit(self.source)
        for block in blocks:
            if block.body is None:
                raise self._refusal(
                    block.start, "the mark that ends this block is missing", "delete the block"
                )
            edit.remove_lines(block.start, block.end)
        hosts = [self._host_in(block) for block in blocks]
        wanted = {key: value for key, value in flattened(self.source.data).items() if key[:2] not in hosts}
        help = "move them above the block, or under a header of their own"
        refusal = self._refusal(blocks[0].start, "somebody has added keys in or below this block", help)
        return self._with_content(edit.content(wanted, emptied=[_HOSTS], refusal=refusal))

    def _host_in(self, block: Block) -> Key | None:
        """Return the key of the host that a block was written for.

        Any later host in it was added by a person.
        """
        inside = (key for key, span in self.source.scan.headers if block.start <= span.start < block.end)
        return next((key[:2] for key in inside if key[:-1] == _HOSTS), None)

    def with_first(self, new: str) -> SharedFile:
        """Return the file with the block `new` inserted below the top-level keys, and before every table."""
        edit, at = TomlEdit(self.source), self._before_tables()
        edit.insert_lines(at, new)
        wanted = flattened(self.source.data) | flattened(TomlSource.load("", new.encode()).data)
        help = 'give each host a [host."URL"] header'
        refusal = self._refusal(at, "no table can be added to the hosts of this file", help)
        return self._with_content(edit.content(wanted, emptied=[_HOSTS], refusal=refusal))

    def with_host_table(self) -> SharedFile:
        """Return the file with an empty `[host]` table at its end."""
        edit = TomlEdit(self.source)
        edit.insert_lines(len(self.text), EMPTY_HOST_TABLE)
        return self._with_content(edit.content(flattened(self.source.data), emptied=[_HOSTS]))

    def _before_tables(self) -> int:
        """Return the offset at which to insert a first table.

        A comment above the first header stays with that header, unless the comment opens the file.
        """
        if not self.source.scan.headers:
            return len(self.text)
        header = at = self.text.rfind("\n", 0, self.source.scan.headers[0][1].start) + 1
        edges = {edge for block in self.blocks for edge in (block.start, block.end)}
        while at not in edges:
            if not at:
                return header
            above = self.text.rfind("\n", 0, at - 1) + 1
            if not self.text[above:at].lstrip().startswith("#"):
                break
            at = above
        return at

    @property
    def content(self) -> bytes:
        return TomlEdit(self.source).content(flattened(self.source.data))

    def _with_content(self, content: bytes) -> SharedFile:
        return SharedFile(TomlSource.load(self.source.name, content))

    def _refusal(self, offset: int, message: str, help: str) -> ConfigError:
        return ConfigError(message, self.source.origin_at(offset), code=CANNOT_REWRITE, help=help)
