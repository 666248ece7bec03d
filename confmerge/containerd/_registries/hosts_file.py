"""Read a hosts.toml as `parseHostsFile` in remotes/docker/config/hosts.go does."""

from __future__ import annotations

import posixpath
from itertools import groupby

from ..._formats.durations import parse_duration
from ..._formats.go_urls import parse_url
from ..._formats.toml import TomlSource
from ..._host.files import clean
from ..._model.codes import Code
from ..._model.errors import ConfigError
from ..._model.keys import format_key, quote
from ..._model.tree import Traced, trace
from .._facts.pulls import pull_traits
from .._facts.releases import Release
from .._load.decoder import bad_duration, declared_name, wrong_type
from .._load.syntax import BRACKET_IN_HEADER, refused_syntax
from .hosts import Host, PemFile, pem_file
from .rewrites import rewrites_in

HOSTS_FILE_PANIC = Code(
    "hosts-file-panic",
    "error",
    "The `[host]` table of a `hosts.toml` holds a plain value as well as a host. containerd 1.x crashes at "
    "the first pull that reads the file.",
)


PANIC = HOSTS_FILE_PANIC  # after any other fault, containerd ignores the file and goes on
HOST_KEYS = {"capabilities": "[string]", "ca": "any", "client": "any", "skip_verify": "bool"}
HOST_KEYS |= {"header": "table", "override_path": "bool", "dial_timeout": "string"}
TOP_KEYS = HOST_KEYS | {"server": "string", "host": "table"}
_TYPES = {"[string]": list, "any": object, "bool": bool, "table": dict, "string": str}

Fields = dict[str, Traced]


class HostsFile:
    """One hosts.toml as one release reads it. If `fault` is set, containerd uses nothing from the file."""

    def __init__(self, source: TomlSource, release: Release) -> None:
        self.source = source
        self._release, self._traits = release, pull_traits(release.number)
        self.hosts: list[Host] = []  # the last is `server`, which has no host name if the key is unset
        self.fields: list[Fields] = []  # the known keys of each host
        self.unknown: list[Traced] = []
        self.dropped: list[Traced] = []  # hosts that the release does not find
        self.unordered: list[Traced] = []  # hosts that the release tries in a random order
        self.fault: ConfigError | None = None
        try:
            self._parse()
        except ConfigError as error:
            self.hosts, self.fields, self.dropped, self.fault = [], [], [], error

    def _parse(self) -> None:
        for fault in self.source.faults or refused_syntax(self.source, self._release):
            if fault.code == BRACKET_IN_HEADER:  # dotted keys would parse, but 2.x drops such hosts
                fault.help = "give the host a name in place of its IPv6 address"
            raise fault
        tree = trace(self.source.data, self.source)
        order = self._order(tree)
        top = self._fields(tree, TOP_KEYS)
        tables: Fields = top["host"].value if "host" in top else {}
        fields = {name: self._fields(table, HOST_KEYS) for name, table in tables.items()}
        used = set(order)
        self.dropped = [table for name, table in tables.items() if name not in used]
        for name in order:
            table = tree.value["host"].value[name]
            self._add(name, table, table, fields.get(name, {}))
        server = top.get("server")
        self._add(server.value if server else "", server, tree, top)

    def _order(self, tree: Traced) -> list[str]:
        """Return the names of the hosts in the order tried, as `getSortedHosts` does."""
        if self._traits.finds_hosts_by_header:
            keys = (key for key, _ in self.source.scan.headers if key[0] == "host" and key[1:])
            names = (key[1] for key in keys if isinstance(key[-1], str))  # [[arrays]] do not count
            return [name for name, _ in groupby(names) if isinstance(name, str)]
        table = tree.find("host")
        if not table or not table.is_table:
            if self._traits.needs_host_table:
                help = "add a line that says [host] at its end"
                raise ConfigError("it has no [host] table", self.source.origin(("server",)), help=help)
            return []
        for _, entry in table.children():
            if not entry.is_table and len(table.value) > 1:  # the crash is in the sort, so it takes two
                raise ConfigError(
                    f"{format_key(entry.path)} is not a table, so a pull that reads it crashes containerd",
                    entry.origin,
                    code=PANIC,
                    help='move it under a [host."URL"] header, or to the top of the file',
                )
        # containerd sorts the hosts by line number, and its parser gives an inline table no line number.
        inline = [entry for _, entry in table.children() if entry.is_inline_table]
        self.unordered = inline if len(inline) > 1 else []
        return sorted(table.value, key=lambda name: not table.value[name].is_inline_table)

    def _fields(self, table: Traced, kinds: dict[str, str]) -> Fields:
        """Return a table's known keys, type-checked against `kinds`. Other keys are added to `unknown`."""
        fields = {}
        by_lower_name = {name: name for name in kinds}
        for written, traced in _typed(table, "table").children():
            name = declared_name(written, table, by_lower_name, self._release)
            if not name:
                self.unknown.append(traced)
            elif name != "dial_timeout" or self._traits.dial_timeout != "unknown":
                fields[name] = _typed(traced, kinds[name])
        return fields

    def _add(self, written: str, line: Traced | None, table: Traced, fields: Fields) -> None:
        """Add the host whose URL is `written`, as `parseHostConfig` builds it from `table`."""
        values = {name: traced.value for name, traced in fields.items()}
        host = Host(
            skip_verify=values.get("skip_verify"),
            ca=tuple(map(self._file, _strings(fields["ca"]))) if "ca" in fields else None,
            client=self._pairs(fields["client"]) if "client" in fields else (),
            header=tuple(
                (name, tuple(item.value for item in _strings(traced)))
                for name, traced in values.get("header", {}).items()
            ),
            dial_timeout=values.get("dial_timeout", ""),
            rewrites=rewrites_in(table),
        )
        if host.dial_timeout and parse_duration(host.dial_timeout) is None:
            raise bad_duration(fields["dial_timeout"])
        if values.get("capabilities"):
            host = host._replace(capabilities=frozenset(map(self._capability, values["capabilities"])))
        if line:
            host = host._replace(origin=line.origin)
        if written:
            try:
                scheme, name, path, has_login = parse_url(
                    written if written.startswith("http") else f"https://{written}"
                )
            except ValueError as error:
                help = "write it as https://mirror.example:5000"
                raise ConfigError(f"this is not a URL: {error}", host.origin, help=help) from None
            path = path and clean(path)
            if not path.endswith("/v2") and not values.get("override_path"):
                path += "/v2"
            host = host._replace(scheme=scheme, host=name, path=path, has_login=has_login)
        self.hosts.append(host)
        self.fields.append(fields)

    def _capability(self, item: Traced) -> str:
        name: str = item.value.lower()
        if name not in self._traits.capabilities:
            help = "write pull, resolve or push; from containerd 2.2, also referrers"
            raise ConfigError(f"the capability {quote(item.value)} is unknown", item.origin, help=help)
        return name

    def _file(self, item: Traced) -> PemFile:
        return pem_file(item.value, posixpath.dirname(self.source.name), item.origin)

    def _pairs(self, client: Traced) -> tuple[tuple[PemFile, PemFile], ...]:
        pairs = []
        items = client.value if client.is_array else [client]
        for item in items:
            names = _strings(item)
            if item.is_array and len(names) != 2:
                help = 'write client = [["client.cert", "client.key"]]'
                raise ConfigError("a pair in client needs a certificate and a key", item.origin, help=help)
            pairs.append((self._file(names[0]), self._file(names[-1])))
        return tuple(pairs)


def _typed(traced: Traced, kind: str) -> Traced:
    """Return the value if it is of this kind, and otherwise raise `ConfigError`."""
    if not isinstance(traced.value, _TYPES[kind]):
        raise wrong_type(traced, kind)
    if kind == "[string]":
        for _, item in traced.children():
            _typed(item, "string")
    return traced


def _strings(traced: Traced) -> list[Traced]:
    """Return the items of an array of strings. A single string counts as an array of one."""
    return list(_typed(traced, "[string]").value) if traced.is_array else [_typed(traced, "string")]
