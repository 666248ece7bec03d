"""A command's time is mostly its start, so each command imports only what it needs."""

import subprocess
import sys

import pytest

from support import write

MAIN = 'version = 2\nimports = ["conf.d/*.toml"]\n'
DROP_IN = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.example/pause:3.10"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."registry.example"]
endpoint = ["https://mirror.example"]
"""

NOT_FOR_READING = (
    "tomlkit yaml pytest shtab shutil socket subprocess tempfile pkgutil pickle ssl dataclasses inspect json "
    "ipaddress urllib base64 zlib copy fnmatch difflib pathlib hashlib confmerge.cni confmerge._doctor "
    "confmerge._writes.plan confmerge.containerd._diff confmerge.containerd._registries.mirrors"
)
NOT_FOR_A_NAMED_FILE = "confmerge.systems confmerge.containerd._node.discovery"
NOT_FOR_DUMP = (
    "confmerge._model.upgrades confmerge._writes confmerge._checks.findings confmerge.containerd._checks"
)
NO_RELEASE = "confmerge.containerd._load confmerge.containerd._facts.schema"

# An annotation in quotes is compiled if it stands outside a signature, as in `TypeVar(bound="Load")`.
# The first such call alone costs as much as five modules.
SCRIPT = """
import argparse, sys, typing, deepmerge, tomli
argparse.HelpFormatter("", width=78)
before = set(sys.modules)  # what those import depends on Python's version, and is not ours to avoid
compiled = []
typing.ForwardRef.__init__ = lambda self, text, *more, real=typing.ForwardRef.__init__, **named: (
    compiled.append(text) or real(self, text, *more, **named)
)
from confmerge.cli import main
assert main(sys.argv[1:]) == 0
assert compiled == [], compiled
print(*set(sys.modules) - before)
"""


@pytest.mark.parametrize(
    ("line", "unneeded", "most_modules"),
    [
        ("dump CONFIG --containerd 2.1 --defaults", f"{NOT_FOR_A_NAMED_FILE} {NOT_FOR_DUMP}", 98),
        ("check CONFIG --containerd 2.1", NOT_FOR_A_NAMED_FILE, 165),
        ("dump CONFIG", f"{NOT_FOR_A_NAMED_FILE} {NOT_FOR_DUMP} {NO_RELEASE}", 80),
        ("get version CONFIG --containerd 2.1", f"{NOT_FOR_A_NAMED_FILE} {NOT_FOR_DUMP}", 100),
        ("dump --root ROOT --containerd 2.1", NOT_FOR_DUMP, 115),
        ("check --root ROOT", "", 180),
    ],
    ids=["defaults", "check", "dump", "get", "dump of a node", "check of a node"],
)
def test_reading_imports_only_what_it_needs(tmp_path, line, unneeded, most_modules):
    """Each module of ours costs about 0.3% of `dump`. Run the benchmark before you raise `most_modules`."""
    folder = tmp_path / "etc/containerd"
    write(folder, {"config.toml": MAIN, "conf.d/a.toml": DROP_IN})
    paths = {"CONFIG": folder / "config.toml", "ROOT": tmp_path}
    arguments = [paths.get(word, word) for word in line.split()]
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], text=True)
    imported = set(printed.splitlines()[-1].split())
    assert "confmerge._formats.toml" in imported
    assert imported & {*NOT_FOR_READING.split(), *unneeded.split()} == set()
    assert sum(name.startswith("confmerge") for name in imported) <= most_modules
