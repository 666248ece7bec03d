"""`NamedTuple`, for classes that are quick to define. Type checkers see `typing.NamedTuple`.

`typing.NamedTuple` compiles the annotation of each field, which took a tenth of a command's time.
A module that uses this one needs `from __future__ import annotations`.
"""

from __future__ import annotations

from collections import namedtuple
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:

    class _TupleMaker(type):
        """Turns a class statement into a `namedtuple` that has the statement's methods and docstring."""

        def __new__(cls, name, bases, members):
            fields = members["__annotations__"]
            defaults = [members[field] for field in fields if field in members]
            made = namedtuple(name, fields, defaults=defaults)
            made.__new__.__annotations__ = fields
            for member_name, member in members.items():
                if member_name not in fields:
                    setattr(made, member_name, member)
            return made

    NamedTuple = type.__new__(_TupleMaker, "NamedTuple", (), {})
