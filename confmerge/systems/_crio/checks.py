"""The keys and values that CRI-O does not take. A runtime's table is judged in runtimes.py."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ..._checks.any_program import is_sound
from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import BAD_VALUE, UNKNOWN_KEY
from ..._model.errors import WRONG_TYPE, ConfigError
from ..._model.keys import Key, format_key, quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .._key_types import KeyType
from .load import EXITS, CrioLoad
from .settings import CrioSettings

# For each list whose items `RuntimeConfig.Validate` parses: what an item must match, and an example.
_ULIMITS = "core|cpu|data|fsize|locks|memlock|msgqueue|nice|nofile|nproc|rss|rtprio|rttime|sigpending|stack"
_ITEM_FORMS = {
    "default_ulimits": (rf"({_ULIMITS})=[+-]?\d+(:[+-]?\d+)?", "nofile=1024:2048"),
    "default_sysctls": (r"|([^=\s]([^=]*[^=\s])?)?=(\S(.*\S)?)?", "net.ipv4.ping_group_range=0 2147483647"),
    "default_capabilities": (r"(?i)(?!cap_)[a-z_]+", "NET_BIND_SERVICE"),
}
# Wider than the grammar of containers/image, so that only what is sure to be refused is reported.
_IMAGE_NAME = r"(docker://)?([\w.:\[\]-]+/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?(@\w+:[0-9a-fA-F]+)?"


@check(WRONG_TYPE)
def check_types(load: CrioLoad) -> Iterator[Finding]:
    """Report values that CRI-O cannot decode."""
    for key, traced, key_type in CrioSettings(load).wrong_types:
        message = f"{format_key(key)} takes {key_type.wording}, so {EXITS}"
        yield finding(WRONG_TYPE, traced.origin, message, "correct it here, even if a later file sets it too")


@check(BAD_VALUE, needs=is_sound)
def check_values(load: CrioLoad) -> Iterator[Finding]:
    """Report the values in force that `Config.Validate` refuses."""
    settings, key_types = CrioSettings(load), load.key_types
    for key, key_type in key_types.walk():
        if not key_type.allowed or not all(isinstance(part, str) and part != "*" for part in key):
            continue
        if given := settings.given(*map(str, key[1:])):
            value = given.value.lower() if key[-1] == "log_level" else given.plain()
            try:
                key_types.refuse(load.name, key, value, lambda _: True)
            except ConfigError as error:
                yield finding(BAD_VALUE, given.origin, f"{error.message}, so {EXITS}", error.help)
    for name, (form, example) in _ITEM_FORMS.items():
        for item in settings.get("runtime", name).value:
            if not re.fullmatch(form, item.value):
                message = f"{quote(item.value)} is no item of {name}, so {EXITS}"
                yield finding(BAD_VALUE, item.origin, message, f"write one such as {quote(example)}")
    pause = settings.given("image", "pause_image")
    if pause and not re.fullmatch(_IMAGE_NAME, pause.value):
        message = "pause_image is no image's name, so no pod can start"
        yield finding(BAD_VALUE, pause.origin, message, "write one such as registry.k8s.io/pause:3.10")
    broken = load.broken_rules() if load.is_whole else {}
    for message, help in broken.items():  # its one rule is about this switch
        switch = settings.get("api", "stream_enable_tls")
        yield finding(BAD_VALUE, switch.origin, f"{message}, so {EXITS}", help)
    for name, workload in settings.get("runtime", "workloads").children():
        if not ((annotation := workload.find("activation_annotation")) and annotation.value):
            message = f'workload "{name}" has no activation_annotation, so {EXITS}'
            yield finding(BAD_VALUE, workload.origin, message, "add one, in the same file")


@check(UNKNOWN_KEY, needs=is_sound)
def check_keys(load: CrioLoad) -> Iterator[Finding]:
    """Report keys that CRI-O drops in silence.

    Installers keep writing keys that CRI-O has retired, and a later version may know more. So only a key
    that lies under the wrong header, or that is nearly one of its table's, is a warning.
    """
    key_types = load.key_types
    for key, traced, table in _unknown_keys(CrioSettings(load).tree, key_types, ()):
        name = str(key[-1])
        found = finding(UNKNOWN_KEY, traced.origin, f"CRI-O has no key {format_key(key)}, and ignores it")
        homes = [known[:-1] for known, _ in key_types.walk() if known[-1:] == (name,)]
        if homes:
            header = ".".join(map(str, homes[0])).replace("*", "NAME")
            yield replace(found, help=f"put it under [{header}]")
        elif near := nearest_name(name, map(str, table.members), 0.9):
            yield replace(found, help=f"did you mean {near}?")
        else:
            yield replace(found, severity="note", help="remove it, unless your version of CRI-O has it")


def _unknown_keys(traced: Traced, key_type: KeyType, key: Key) -> Iterator[tuple[Key, Traced, KeyType]]:
    """Yield each key that its table lacks, with its value and the table's type."""
    for part, child in traced.children():
        if member := key_type.find((part,)):
            yield from _unknown_keys(child, member, (*key, part))
        else:
            yield (*key, part), child, key_type
