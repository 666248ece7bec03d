"""Check a hosts.toml that was given in place of a main file."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check, codes_in
from ..._checks.findings import Finding
from ..._formats.toml import TomlSource
from .._load.load import ContainerdLoad
from .._registries.hosts_file import HostsFile
from . import hosts_file


@check(*codes_in(hosts_file), in_proofs=False)
def lone_hosts_file(load: ContainerdLoad) -> Iterator[Finding]:
    files, source = load.files, load.record.sources[0]
    if isinstance(source, TomlSource) and (source.text or source.faults):  # an empty file is as good as none
        is_on_node = files.is_node or files.absolute(source.name).startswith(("/etc/", "/var/lib/"))
        yield from hosts_file.hosts_file_findings(files, HostsFile(source, load.release), is_on_node)
