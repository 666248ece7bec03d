"""The kubelet's own server: `InitializeTLS` and `BuildAuth` in cmd/kubelet/app, and `ListenAndServe`."""

from __future__ import annotations

from collections.abc import Iterator

from ...._checks.findings import Finding
from ...._model.codes import Code
from ...._model.frozen import replace
from ..._value_forms import Form
from ..in_force import Startup
from .forms import IP_ADDRESS, between, one_of
from .rules import NO_START, Effect, FormRule, Relation, Rules, apply, conflict, joins_cluster, value_of

NO_KUBECONFIG = Code(
    "no-kubeconfig",
    "error",
    "The kubelet does not start, since it has no `--kubeconfig`, and its webhook authentication or "
    "authorization needs an API server. This is a note if the kubelet has no source of pods at all, since "
    "the files are then only a part of a node.",
)

# `CipherSuites` and `InsecureCipherSuites` in Go's crypto/tls, and two older names that Kubernetes keeps.
_BULK_CIPHERS = "RC4_128_SHA AES_128_CBC_SHA AES_256_CBC_SHA AES_128_CBC_SHA256"
_BULK_CIPHERS += " AES_128_GCM_SHA256 AES_256_GCM_SHA384"
_CIPHERS = (
    *("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"),
    *(
        f"TLS_{key}_WITH_{bulk}"
        for key in ("RSA", "ECDHE_RSA", "ECDHE_ECDSA")
        for bulk in _BULK_CIPHERS.split()
    ),
    *(f"TLS_{key}_WITH_3DES_EDE_CBC_SHA" for key in ("RSA", "ECDHE_RSA")),
    *(
        f"TLS_ECDHE_{key}_WITH_CHACHA20_POLY1305{hash}"
        for key in ("RSA", "ECDSA")
        for hash in ("", "_SHA256")
    ),
)
_HTTP2_CIPHERS = ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
_NO_HEALTH_CHECK = Effect("the kubelet will serve no health check", is_fatal=False)

TLS_RULES: Rules = [
    FormRule(
        "tlsCipherSuites.*",
        one_of(*_CIPHERS)._replace(wording=f"Go's name of a cipher suite, such as {_HTTP2_CIPHERS[0]}"),
    ),
    FormRule("tlsMinVersion", one_of(*(f"VersionTLS1{minor}" for minor in range(4)), or_empty=True)),
    FormRule("tlsCurvePreferences.*", between(1, 65535)),
    FormRule("tlsCurvePreferences", Form("each curve only once", lambda ids: len(set(ids)) == len(ids))),
]


def _serves(startup: Startup) -> bool:
    return bool(startup.value("enableServer"))


def _listens(startup: Startup) -> bool:
    return _serves(startup) or startup.value("readOnlyPort") > 0


def _suits_http2(ciphers: list[str], least_version: str) -> bool:
    """`ConfigureServer` in Go's HTTP/2. A name that is not known has its own finding."""
    is_known = all(name in _CIPHERS for name in ciphers)
    return (
        not ciphers
        or not is_known
        or least_version == "VersionTLS13"
        or not set(ciphers).isdisjoint(_HTTP2_CIPHERS)
    )


_SERVER_RULES: Rules = [
    FormRule("authorization.mode", one_of("Webhook", "AlwaysAllow")),
    FormRule("address", IP_ADDRESS, when=_listens),
    Relation(
        "{0} and {1} go only together",
        "tlsCertFile tlsPrivateKeyFile",
        lambda certificate, key: bool(certificate) == bool(key),
        "set both, or neither",
        when=lambda startup: _serves(startup) and startup.load.is_command_known,
    ),
    Relation(
        "{0} lacks the cipher suite that HTTP/2 needs",
        "tlsCipherSuites tlsMinVersion",
        _suits_http2,
        f"add {' or '.join(_HTTP2_CIPHERS)}",
        when=_serves,
    ),
    Relation(
        "{0} and {1} must differ",
        "readOnlyPort port",
        lambda read_only, port: not port or read_only != port,
        "choose another port",
        when=_serves,
    ),
    *(
        Relation(
            "{0} and {1} must differ",
            f"healthzPort {other}",
            lambda health, port: not health or health != port,
            "choose another port",
            effect=_NO_HEALTH_CHECK,
        )
        for other in ("port", "readOnlyPort")
    ),
]


def server_findings(startup: Startup) -> Iterator[Finding]:
    yield from apply(_SERVER_RULES, startup)
    if not joins_cluster(startup):
        yield from _webhooks_without_cluster(startup)


def _webhooks_without_cluster(startup: Startup) -> Iterator[Finding]:
    """Both webhooks ask the API server, and both are on by default if there is a main file."""
    webhooks = {("authentication", "webhook", "enabled"): True, ("authorization", "mode"): "Webhook"}
    keys = [key for key, on in webhooks.items() if startup.value(*key) == on]
    if not keys:
        return
    names = " and ".join(startup.name(*key) for key in keys)
    message = f"{NO_START.wording}: it has no --kubeconfig, so it has no API server to ask for {names}"
    help = "add that flag; for a kubelet without a cluster, turn the webhook off and set the mode AlwaysAllow"
    sources = ("staticPodPath", "staticPodURL", "--bootstrap-kubeconfig")
    is_whole = any(value_of(startup, source) for source in sources) or startup.flag("--kubeconfig")
    for found in conflict(startup, keys, message, help, NO_KUBECONFIG):
        yield found if is_whole else replace(found, severity="note")
