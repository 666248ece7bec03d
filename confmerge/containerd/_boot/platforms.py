"""Platforms, such as `linux/arm64`, as `Parse` in github.com/containerd/platforms reads them."""

from __future__ import annotations

import re

from .._facts.releases import Release, in_range
from .._facts.startup import PLATFORM_PARTS

_SYSTEMS = """aix android darwin dragonfly freebsd hurd illumos ios js linux macos nacl netbsd openbsd plan9
    solaris windows zos"""
_OTHER_ARCHITECTURES = """amd64p32 armbe arm64be loong64 mips mipsle mips64 mips64le mips64p32 mips64p32le
    ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm"""
# A machine may run the images of any architecture in its family.
_FAMILIES = dict.fromkeys(("amd64", "x86_64", "x86-64", "386", "i386"), "amd64")
_FAMILIES |= dict.fromkeys(("arm64", "aarch64", "arm", "armhf", "armel"), "arm64")


def parse_platform(text: str, release: Release) -> tuple[str, str] | None:
    """Return a platform's operating system and architecture family, or None if containerd refuses it.

    The family is "" if the text names no architecture, which means the machine's own.
    """
    first, other = next(row[1:] for row in PLATFORM_PARTS if in_range(row[0], release.number))
    if not re.fullmatch(f"{first}(/{other}){{0,2}}", text, re.ASCII):
        return None
    head, *parts = text.lower().split("/")
    system = head.partition("(")[0]
    if parts:
        return system, _FAMILIES.get(parts[0], parts[0])
    if system in _SYSTEMS.split():
        return system, ""
    is_known = head in _FAMILIES or head in _OTHER_ARCHITECTURES.split()
    return ("linux", _FAMILIES.get(head, head)) if is_known else None
