"""The CNI version that a network's plugins are called with, and the versions that they accept."""

from __future__ import annotations

import re

from ..._model.codes import Code, Tag
from ..._model.errors import ConfigError
from ..._model.keys import quote
from ..._model.tree import Traced
from . import fields

ATTACHMENT_FAILS = Code(
    "attachment-fails",
    "error",
    "A CNI plugin or Multus would fail to attach a network, so the pod would not start.",
    tags=[Tag.REFUSAL],
)


KNOWN = ("0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")
_OLDEST = {"bandwidth": "0.3.0", "vrf": "0.3.1", "firewall": "0.4.0"}


def accepted_by(plugin: str) -> tuple[str, ...]:
    """The CNI versions that a reference plugin accepts. It compares text, so "1.0" is not "1.0.0"."""
    return KNOWN[KNOWN.index(_OLDEST.get(plugin, KNOWN[0])) :]


def chosen(chain: Traced) -> Traced | None:
    """The CNI version that libcni calls a chain's plugins with, or None if the config names none.

    If the config has `cniVersions`, this is the newest of its versions that libcni knows. Follows
    `NetworkConfFromBytes` in libcni/conf.go.
    """
    single = chain.find("cniVersion")
    if single and not single.value:
        single = None
    listed = chain.find("cniVersions")
    if listed is None:
        return single
    offered = [*fields.items(listed, str), *filter(None, [single])]
    usable = [traced for traced in offered if _numbers(traced) <= (1, 1, 0)]
    return max(usable, key=_numbers, default=single)


def _numbers(version: Traced) -> tuple[int, ...]:
    text = version.value or KNOWN[0]
    if not re.fullmatch(r"[+-]?[0-9]{1,18}(\.[+-]?[0-9]{1,18}){0,2}", text):
        message = f"libcni cannot read {quote(text)} as a CNI version"
        raise ConfigError(message, version.origin, code=ATTACHMENT_FAILS, help='write one such as "1.0.0"')
    return (*map(int, text.split(".")), 0, 0)[:3]
