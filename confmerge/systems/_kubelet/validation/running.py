"""What `run` in cmd/kubelet/app/server.go and `NewMainKubelet` in pkg/kubelet/kubelet.go refuse or ignore."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._checks.findings import Finding
from ...._formats.go_urls import parse_url
from ...._formats.quantities import is_int64_quantity
from ...._model.errors import Related
from ...._model.frozen import replace
from ..._value_forms import Form
from ..defaulting import nanoseconds
from ..in_force import Startup
from .forms import IP_ADDRESS, NOT_EMPTY, POSITIVE_DURATION, at_least, lasting, one_of
from .rules import (
    IGNORED,
    NO_POD,
    NO_START,
    Effect,
    FormRule,
    Relation,
    Rules,
    apply,
    conflict,
    gate_is_on,
    joins_cluster,
    needs_gate,
    since,
    until,
)

# No runtime starts a shim and a sandbox in twice this time, which is what the kubelet allows.
_SANDBOX_NS = 20 * 10**6
_NO_PULL = Effect("the kubelet will pull no image", is_fatal=False)
_AS_CGROUPFS = Effect("the kubelet takes this for cgroupfs", is_fatal=False)
_EXITS = Effect("the kubelet will exit once it has started its static pods")

# These are looked at before the kubelet reads its kubeconfig.
FLAG_RULES: Rules = [
    FormRule("--container-runtime", one_of("remote")),
    FormRule(
        "--seccomp-default",
        Form("true only with SeccompDefault in --feature-gates", lambda is_on: not is_on),
        when=lambda startup: not startup.gate("SeccompDefault", startup.gate_settings[0]),
    ),
    Relation(
        "{0} needs {1}",
        "--exit-on-lock-contention --lock-file",
        lambda exits, path: path or not exits,
        "name a lock file, or remove the flag",
    ),
]


def _is_socket(endpoint: str) -> bool:
    """`GetAddressAndDialer` in k8s.io/cri-client takes an address without a scheme for a socket's path."""
    try:
        return parse_url(endpoint).scheme in ("", "unix")
    except ValueError:
        return False


def _sysctls(namespaced: str, minors: range) -> FormRule:
    """`NewAllowlist` in pkg/kubelet/sysctl. A slash may stand for each dot."""
    segment = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
    well_formed = rf"({segment}[./])*([a-z0-9][-_a-z0-9]*)?[a-z0-9*]"

    def fits(pattern: str) -> object:
        is_well_formed = len(pattern) <= 253 and re.fullmatch(well_formed, pattern)
        return is_well_formed and re.fullmatch(namespaced, pattern.replace("/", ".").removesuffix("*"))

    wording = "a sysctl that each pod has for itself, such as net.*, kernel.shm*, kernel.sem or fs.mqueue.*"
    return FormRule("allowedUnsafeSysctls.*", Form(wording, fits), minors)


_BY_PREFIX = r"(net|fs\.mqueue)\..*"
_BY_NAME = rf"{_BY_PREFIX}|kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)"
_PROVIDER_FLAGS = "--image-credential-provider-config --image-credential-provider-bin-dir"
_RULES: Rules = [
    FormRule("containerRuntimeEndpoint imageServiceEndpoint", Form("a unix:// address", _is_socket)),
    FormRule("syncFrequency runtimeRequestTimeout --global-housekeeping-interval", POSITIVE_DURATION),
    FormRule("fileCheckFrequency", POSITIVE_DURATION, when=lambda startup: startup.value("staticPodPath")),
    FormRule("--minimum-container-ttl-duration", lasting("0s")),
    FormRule("--root-dir", NOT_EMPTY),
    FormRule("containerLogMaxFiles", at_least(2), until(32)),
    FormRule("containerLogMaxSize", Form("a whole quantity, such as 10Mi or 1536Mi", is_int64_quantity)),
    FormRule(
        "configMapAndSecretChangeDetectionStrategy",
        one_of("Watch", "Cache", "Get"),
        when=lambda startup: startup.build.minor < 27 or joins_cluster(startup),
    ),
    FormRule("systemCgroups", Form("a cgroup other than /", lambda name: name != "/")),
    _sysctls(rf"{_BY_PREFIX}|kernel\.(sem|(shm|msg).*)", until(28)),
    _sysctls(_BY_NAME, range(29, 35)),
    _sysctls(rf"{_BY_NAME}|kernel\.domainname|user\..*", since(35)),
    needs_gate("seccompDefault", "SeccompDefault"),
    Relation(
        "{0} and {1} must differ",
        "iptablesDropBit iptablesMasqueradeBit makeIPTablesUtilChains",
        lambda drop, masquerade, makes_chains: drop != masquerade or not makes_chains,
        "choose another bit; their defaults are 15 and 14",
        until(27),
    ),
    Relation(
        "{0} and {1} go only together",
        f"{_PROVIDER_FLAGS} featureGates.KubeletCredentialProviders",
        lambda config, folder, is_on: bool(config) == bool(folder) or not is_on,
        "give both, or neither",
        when=lambda startup: startup.load.is_command_known,
    ),
    # A file's zero mostly means the default, but a flag's stays.
    Relation(
        "{0} must be above zero while {1} is",
        "kubeAPIBurst kubeAPIQPS",
        lambda burst, rate: burst != 0 or rate <= 0,
        "raise it, or remove it",
        when=joins_cluster,
    ),
    Relation(
        "{0} must be above zero while {1} is",
        "registryBurst registryPullQPS",
        lambda burst, rate: burst != 0 or rate <= 0,
        "raise it, or remove it",
        effect=_NO_PULL,
    ),
    FormRule(
        "maxPods",
        Form("at most 65535, for which user namespaces have enough IDs", lambda pods: pods < 2**16),
        since(30),
        gate_is_on("UserNamespacesSupport"),
    ),
    FormRule(
        "runtimeRequestTimeout",
        Form(
            "enough time to start a sandbox, such as 2m",
            lambda limit: not 0 < nanoseconds(limit) < _SANDBOX_NS,
        ),
        effect=NO_POD,
    ),
    FormRule("maxOpenFiles", Form("a number above zero", bool)),
    FormRule("maxPods", Form("a number above zero", bool), effect=NO_POD),
    FormRule(
        "podPidsLimit",
        Form("-1, or enough for the sandbox and a container", lambda limit: limit != 1),
        when=lambda startup: startup.value("cgroupsPerQOS"),
        effect=NO_POD,
    ),
    FormRule("runOnce", Form("only false", lambda is_on: not is_on), until(31), effect=_EXITS),
    FormRule("clusterDNS.*", IP_ADDRESS, effect=IGNORED),
    FormRule("cgroupDriver", one_of("systemd", "cgroupfs"), effect=_AS_CGROUPFS),
]


def running_findings(startup: Startup) -> Iterator[Finding]:
    yield from apply(_RULES, startup)
    yield from _missing_endpoint(startup)


def _missing_endpoint(startup: Startup) -> Iterator[Finding]:
    load = startup.load
    # If the version is not known, the lack of this flag only shows that the kubelet is a newer one.
    is_known = load.is_command_known and len(load.builds) == 1
    if startup.build.minor >= 27 or not is_known or startup.value("containerRuntimeEndpoint"):
        return
    message = f"{NO_START.wording}: before 1.27 it has no default for --container-runtime-endpoint"
    help = "add --container-runtime-endpoint=unix:///run/containerd/containerd.sock"
    places = [Related(word.origin, "the flags end here") for word in load.words[-1:]]
    if key := load.files_alone.tree.find("containerRuntimeEndpoint"):
        places.append(Related(key.origin, "only 1.27 and later read this key"))
    for found in conflict(startup, [("--container-runtime-endpoint",), ("--config",)], message, help):
        elsewhere = [place for place in places if place.origin[:2] != found.origin[:2]]
        yield replace(found, related=tuple(elsewhere))
