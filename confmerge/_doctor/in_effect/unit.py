"""What a daemon is started with: proxies, the other variables that it reads, and its unit's limits."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._model.credentials import HIDDEN
from ...systems.systemd import Service
from ...systems.systemd._lines import deciding_item
from ..environments import Variables, in_force
from .entries import ReportEntry, entry_of

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
# The variables that the daemons read. Others, such as KUBELET_EXTRA_ARGS, count through the flags they fill.
_READ_VARIABLES = r"(CONTAINERD|OTEL)_\w+|GO(DEBUG|GC|MAXPROCS|MEMLIMIT)|SSL_CERT_(FILE|DIR)|TMPDIR"
# The settings of a unit that its containers inherit, or that decide whether they outlive a restart.
_UNIT_KEYS = (
    "KillMode",
    "LimitCORE",
    "LimitMEMLOCK",
    "LimitNOFILE",
    "LimitNPROC",
    "OOMScoreAdjust",
    "TasksMax",
)


def unit_entries(service: Service, variables: Variables) -> Iterator[ReportEntry]:
    """`variables` are all that the daemon gets, from its unit or from elsewhere."""
    yield from _proxies(variables)
    for name, traced in variables.items():
        # k3s has passed CONTAINERD_HTTP_PROXY on as HTTP_PROXY, and nothing else reads it.
        if re.fullmatch(_READ_VARIABLES, name) and not name.upper().endswith(_PROXIES):
            entry = entry_of(("environment", name), traced.value, traced, as_unset=not traced.value)
            # OTEL_EXPORTER_OTLP_HEADERS holds a collector's key, under a name of the vendor's choice.
            yield entry._replace(safe_value=HIDDEN) if name.endswith("HEADERS") else entry
    for name in _UNIT_KEYS:
        if item := deciding_item(service, ("Service", name)):
            as_unset = not item.value or (name, item.value) == ("KillMode", "control-group")
            yield ReportEntry(("unit", name), str(item.value), item.origin, as_unset)


def _proxies(variables: Variables) -> Iterator[ReportEntry]:
    """The proxy variables, as `FromEnvironment` in golang.org/x/net/http/httpproxy takes them.

    The name in capitals wins unless it is empty. NO_PROXY is a set, in which letter case does not count.
    """
    for name in _PROXIES:
        traced = in_force(variables, name)
        if not traced or not traced.value or traced.is_built_in:
            continue
        key = ("environment", name)
        if name == "NO_PROXY":
            hosts = {host.strip().lower() for host in traced.value.split(",")}
            yield entry_of(key, sorted(hosts - {""}), traced)
            continue
        url = (traced.value if "://" in traced.value else f"http://{traced.value}").rstrip("/")
        # All before the last @ is the login, whichever characters the password has.
        without_login = re.sub(r"(?s)(?<=://).*@", f"{HIDDEN}@", url, count=1)
        yield ReportEntry(key, url, traced.origin, safe_value=without_login)
