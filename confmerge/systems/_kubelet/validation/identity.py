"""How the kubelet presents its node: the name, the addresses, the labels, the taints and the cloud."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...._checks.findings import Finding, finding
from ...._checks.shared_codes import BAD_VALUE
from ...._formats.go_values import parse_sloppy_ip
from ..._value_forms import FORMS, Form
from ..in_force import Startup
from .forms import one_of
from .rules import (
    IGNORED,
    NO_POD,
    NO_START,
    Effect,
    FormRule,
    Relation,
    Rules,
    apply,
    joins_cluster,
    since,
    until,
    value_of,
    written,
)

# `IsKubeletLabel` in k8s.io/kubelet's pkg/apis: what a kubelet may set in Kubernetes' own namespaces.
_KUBERNETES_LABEL = r"([^/]*\.)?(kubernetes|k8s)\.io/.*"
_KUBELET_LABELS = [
    r"([^/]*\.)?(kubelet|node)\.kubernetes\.io/.*",
    r"kubernetes\.io/(hostname|os|arch)",
    r"beta\.kubernetes\.io/(instance-type|os|arch)",
    r"(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region)",
]
_OPENSHIFTS_LABEL = "node.openshift.io/os_id"  # its kubelet is patched to allow roles
# The last minor version that has each cloud's code.
_BUILT_IN_CLOUDS = {"aws": 26, "azure": 29, "gce": 30, "openstack": 25, "vsphere": 29}
_NOT_REGISTERED = Effect("the API server will refuse to register the node", is_fatal=False)

_LABEL_RULES = [
    FormRule("--node-labels.*", FORMS["<label-name>"], since(25), is_of_names=True),
    FormRule("--node-labels.*", FORMS["<label-value>"], since(25)),
]


def label_findings(startup: Startup) -> Iterator[Finding]:
    """`ValidateKubeletFlags` in cmd/kubelet/app/options."""
    labels = {str(key[-1]): line for key, line in written(startup, "--node-labels.*")}
    distro = startup.load.distro
    allows_roles = _OPENSHIFTS_LABEL in labels or (distro and distro.kubelet_allows_roles)
    allowed = [*_KUBELET_LABELS, *([r"node-role\.kubernetes\.io/.*"] if allows_roles else [])]
    for name, line in labels.items():
        if re.fullmatch(_KUBERNETES_LABEL, name) and not re.fullmatch("|".join(allowed), name):
            message = (
                f"{NO_START.wording}: --node-labels may not set {name}, which is in Kubernetes' namespace"
            )
            help = "use the prefix node.kubernetes.io/ or your own, or set it with `kubectl label node`"
            yield finding(BAD_VALUE, line.origin, message, help)
    yield from apply(_LABEL_RULES, startup)
    if startup.build.minor < 25 and _registers(startup):
        yield from apply(
            (rule._replace(minors=until(24), effect=_NOT_REGISTERED) for rule in _LABEL_RULES), startup
        )


def _registers(startup: Startup) -> bool:
    return joins_cluster(startup) and startup.value("registerNode")


def _has_repeats(taints: list[dict[str, Any]]) -> bool:
    return len({(taint.get("key"), taint.get("effect")) for taint in taints}) < len(taints)


def _is_node_name(text: str) -> bool:
    """The name becomes a part of each static pod's name, which must be a DNS subdomain."""
    name, label = text.strip().lower(), "[a-z0-9]+(-+[a-z0-9]+)*"
    return not name or (len(name) <= 253 and bool(re.fullmatch(rf"{label}(\.{label})*", name)))


def _addresses(text: str | None) -> list[Any]:
    """`ParseNodeIPArgument` in k8s.io/component-helpers logs what is no address, and goes on without it."""
    parsed = (parse_sloppy_ip(part.strip()) for part in (text or "").split(","))
    return [address for address in parsed if address is not None]


def _is_one_or_pair(text: str) -> bool:
    addresses = _addresses(text)
    is_pair = sorted(address.version for address in addresses) == [4, 6]
    return len(addresses) < 2 or (is_pair and not any(address.is_unspecified for address in addresses))


_IDENTITY_RULES: Rules = [
    FormRule("--hostname-override", Form("a name that is not blank", lambda name: not name.isspace())),
    FormRule(
        "--hostname-override",
        Form("a DNS name: letters, digits, - and dots", _is_node_name),
        # A built-in cloud provider names the node itself.
        when=lambda startup: value_of(startup, "--cloud-provider") in (None, "", "external"),
        effect=NO_POD,
    ),
    FormRule("--node-ip", Form("one address, or one each of IPv4 and IPv6", _is_one_or_pair)),
    FormRule(
        "--node-ip",
        Form("IP addresses", lambda text: not text or len(_addresses(text)) == len(text.split(","))),
        effect=IGNORED,
    ),
    Relation(
        "two addresses in {0} cannot go with this {1}",
        "--node-ip --cloud-provider featureGates.CloudDualStackNodeIPs",
        lambda text, cloud, is_on: len(_addresses(text)) < 2 or not cloud or (cloud == "external" and is_on),
        "give one address",
    ),
    FormRule(
        "registerWithTaints.*",
        Form("a taint with an effect", lambda taint: taint.get("effect")),
        when=_registers,
        effect=_NOT_REGISTERED,
    ),
    FormRule(
        "registerWithTaints",
        Form("each key only once for an effect", lambda taints: not _has_repeats(taints)),
        when=_registers,
        effect=_NOT_REGISTERED,
    ),
]


def identity_findings(startup: Startup) -> Iterator[Finding]:
    clouds = [name for name, last in _BUILT_IN_CLOUDS.items() if startup.build.minor <= last]
    usable = [] if startup.gate("DisableCloudProviders") else clouds
    cloud_rule = FormRule("--cloud-provider", one_of(*usable, "external", or_empty=True)._replace(choices=()))
    return apply([*_IDENTITY_RULES, cloud_rule], startup)
