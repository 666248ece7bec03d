"""Read a struct's type from a Go binary for linux/amd64, as `reflect` would (Go's internal/abi/type.go)."""

import re
import struct

from .go_types import OWN_DECODERS, Field

_SCALARS = {1: "bool", 5: "int32", 6: "int64", 10: "uint32", 11: "uint64", 14: "float", 24: "string"}
_MAP, _POINTER, _SLICE, _STRUCT = 21, 22, 23, 25
# Where a type's descriptor has its kind and its name, and where the part that differs by kind begins.
_KIND, _NAME, _REST = 23, 40, 48
_FIELD_SIZE = 24
_PT_LOAD, _SHT_RELA, _R_X86_64_RELATIVE = 1, 4, 8


class GoBinary:
    def __init__(self, content):
        self.memory = _loaded(content)
        # Names are given as offsets from the start of the types. A known type's name shows where that is.
        self.config = self._struct_with_field(b"EnableServer", b'json:"enableServer,omitempty"')
        name = self.memory.index(b"\x1d*v1beta1.KubeletConfiguration") - 1
        self.types = name - self._number("i", self.config + _NAME)

    def config_fields(self):
        return self._described(self.config)[1]

    def _struct_with_field(self, name, tag):
        """The address of the struct whose second field, after TypeMeta, has this name and tag."""
        encoded = self.memory.index(bytes([len(name), *name, len(tag), *tag])) - 1
        # Search from the end: the table of relocations, which comes first, has the same pointers.
        fields = self.memory.rindex(struct.pack("<Q", encoded)) - _FIELD_SIZE
        return self.memory.rindex(struct.pack("<Q", fields)) - 8 - _REST

    def _described(self, address):
        """The name of the type at an address, as the tables write it, and the fields of its struct."""
        kind = self.memory[address + _KIND] & 31
        if kind in _SCALARS:
            return _SCALARS[kind], []
        if kind == _STRUCT:
            name, _ = self._text(self.types + self._number("i", address + _NAME) + 1)
            if own := OWN_DECODERS.get(name.rpartition(".")[2]):
                return own, []
            start, count = self._number("Q", address + _REST + 8), self._number("Q", address + _REST + 16)
            return "table", [self._field(start + index * _FIELD_SIZE) for index in range(count)]
        inner, fields = self._described(self._number("Q", address + _REST + (8 if kind == _MAP else 0)))
        return {_POINTER: inner, _SLICE: f"[{inner}]", _MAP: f"{{{inner}}}"}[kind], fields

    def _field(self, address):
        name, end = self._text(self._number("Q", address) + 1)
        key = re.search(r'json:"(\w*)', self._text(end)[0])[1]
        return Field(name, key, *self._described(self._number("Q", address + 8)))

    def _text(self, address):
        """A text that follows its length as a varint, and the address at which it ends."""
        length, start = self.memory[address], address + 1
        if length > 127:
            length, start = length - 128 + (self.memory[start] << 7), start + 1
        return self.memory[start : start + length].decode(), start + length

    def _number(self, form, address):
        return struct.unpack_from(f"<{form}", self.memory, address)[0]


def _loaded(content):
    """An ELF file as it would lie in memory, with the pointers of a relocatable binary filled in."""
    segments, sections, segment_count, section_count = struct.unpack_from("<32xQQ8xH2xH", content)
    memory = bytearray()
    for index in range(segment_count):
        kind, start, address, size = struct.unpack_from("<I4xQQ8xQ", content, segments + index * 56)
        if kind == _PT_LOAD:
            memory.extend(bytes(max(0, address + size - len(memory))))
            memory[address : address + size] = content[start : start + size]
    for index in range(section_count):
        kind, start, size = struct.unpack_from("<4xI16xQQ", content, sections + index * 64)
        if kind == _SHT_RELA:
            for address, how, target in struct.iter_unpack("<QQq", content[start : start + size]):
                if how == _R_X86_64_RELATIVE:
                    struct.pack_into("<q", memory, address, target)
    return memory
