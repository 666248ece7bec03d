"""Standard modules that are slow to import, and that most runs of `dump` and `check` never use.

Write `from .on_demand import difflib`. The real module is imported when one of its members is first read.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["base64", "binascii", "copy", "dataclasses", "difflib", "ipaddress", "json", "url_parse"]


class _ModuleOnDemand:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # what `doctest` or `inspect` asks of any object must not import it
            raise AttributeError(name)
        member = getattr(import_module(self._name), name)
        setattr(self, name, member)
        return member


if TYPE_CHECKING:
    import base64
    import binascii
    import copy
    import dataclasses
    import difflib
    import ipaddress
    import json
    from urllib import parse as url_parse
else:
    base64 = _ModuleOnDemand("base64")
    binascii = _ModuleOnDemand("binascii")
    copy = _ModuleOnDemand("copy")
    dataclasses = _ModuleOnDemand("dataclasses")
    difflib = _ModuleOnDemand("difflib")
    ipaddress = _ModuleOnDemand("ipaddress")
    json = _ModuleOnDemand("json")
    url_parse = _ModuleOnDemand("urllib.parse")
