"""The load of a program whose keys and types are known, so that `set` can type and judge a value."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any

from .._model.keys import Key
from .._writes.key_names import is_written
from ._key_types import KeyType
from ._service_load import ServiceLoad


class TypedLoad(ServiceLoad):
    """A load that knows the program's keys and their types."""

    @property
    @abstractmethod
    def key_types(self) -> KeyType: ...

    def kind_of(self, key: Key) -> type | None:
        found = self.key_types.find(key)
        return found.kind if found else super().kind_of(key)

    def own_keys(self, asked: Key) -> list[Key]:
        return self.key_types.keys_ending_in(asked)

    def refuse_value(self, key: Key, value: Any) -> None:
        self.key_types.refuse(self.name, key, value, partial(is_written, self), self.definition.null_deletes)

    def has_unseen_default(self, key: Key) -> bool:
        """An entry of a map has no default."""
        outer = (self.key_types.find(key[:depth]) for depth in range(len(key)))
        return bool(self.key_types.find(key)) and all(table and table.name == "table" for table in outer)
