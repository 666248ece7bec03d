"""HTTP proxies: requests that go through one and should not, and a runtime that was not told of one.

Whether a proxy can reach a host is never certain, so nothing here is an error. A proxy's URL may hold a
login, so no message quotes it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_network

from .._checks.check import check
from .._checks.findings import Finding, finding, some_of
from .._formats import go_proxies
from .._formats.go_proxies import NO_PROXY, PROXY_OF, address_of, hostname_of, proxy_url, range_of
from .._formats.go_urls import Url, is_loopback, split_port
from .._formats.kubeconfig import current_cluster
from .._model.codes import Code, Severity
from .._model.errors import ConfigError, Origin, Related
from .._model.keys import quote
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from ..containerd._node.host import lines, path_to_open
from ..containerd._registries.names import DEFAULT
from ..systems.systemd import Service
from . import environments
from .docker_settings import docker_settings
from .environments import Variables, in_force
from .near_names import names_in
from .pulls import CalledUrl, is_public, named_hosts, registry_of_image, sandbox_image, urls_in
from .ranchers_options import install_of, is_rancher
from .runtime_node import RuntimeNode
from .static_pods import read_manifest, static_containers

PROXIED_CLUSTER = Code(
    "proxied-cluster",
    "warning",
    "`NO_PROXY` lacks an address of the cluster: the one at which a CNI plugin calls the API server, or the "
    "service range or the node in a static API server's manifest. "
    "See [Proxies](node-checks.md#proxies).",
)
PROXIED_KUBELET = Code(
    "proxied-kubelet",
    "warning",
    "The kubelet's `NO_PROXY` lacks its API server, or the metadata address that its credential provider "
    "needs. This is a note if the API server's name may be one that the proxy can reach.",
)
PROXIED_REGISTRY = Code(
    "proxied-registry",
    "warning",
    "The runtime's `NO_PROXY` lacks a mirror or a registry. This is a note if the host's name may be one "
    "that the proxy can reach.",
)
PROXY_MISSING = Code(
    "proxy-missing",
    "warning",
    "The runtime has no `HTTPS_PROXY`, though the kubelet or Docker has one, or it has only `HTTP_PROXY`. "
    "This is a note if the sandbox image need not come from the internet, or if only shells have the proxy.",
)
KUBELET_WITHOUT_PROXY = Code(
    "kubelet-without-proxy",
    "note",
    "The kubelet has no proxy, while by the runtime's variables its API server lies beyond the proxy.",
)
BAD_PROXY = Code(
    "bad-proxy",
    "warning",
    "A proxy variable holds no usable URL, or says `https://` where `HTTP_PROXY` says `http://`.",
)
DEAD_NO_PROXY_ENTRY = Code(
    "dead-no-proxy-entry",
    "note",
    "No host can match an entry of `NO_PROXY`, such as `10.*`, a URL, or names with spaces between them.",
)

_HTTPS_PROXY = PROXY_OF["https"]
# Python's `is_private` also takes the ranges for documentation, which stand for public addresses.
_PRIVATE_RANGES = (
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "fc00::/7",
)
_PRIVATE_DOMAINS = (".local", ".localdomain", ".internal", ".lan", ".home.arpa", ".svc")
# A cloud's machines reach these registries over the cloud's own network, with or without a proxy.
_CLOUD_REGISTRIES = (".amazonaws.com", ".gcr.io", ".pkg.dev", ".azurecr.io")
_KUBELET_PORT = 10250
_SETS_NONE = "sets no HTTPS_PROXY"
_RESTART = ", then run `systemctl daemon-reload` and restart the service"
_PROFILES = "/etc/profile.d"
_METADATA = Url("http", "169.254.169.254", "")
# The keys with which a CNI plugin's config names the API server or etcd, other than `kubeconfig`.
_URL_KEYS = ("k8s_api_root", "etcd_endpoints")


class _Caller(NamedTuple):
    """A program that makes requests, with its variables. `name` is as messages name it."""

    name: str
    variables: Variables
    is_kubernetes: bool = False
    then: str = _RESTART  # the end of a help that changes a variable

    def proxy_for(self, url: Url) -> Traced | None:
        """The variable whose proxy gets a request. None if the request goes straight to its host."""
        proxy = in_force(self.variables, PROXY_OF[url.scheme]) if url.scheme in PROXY_OF else None
        no_proxy = in_force(self.variables, NO_PROXY)
        exempted = no_proxy.value if no_proxy else ""
        if not proxy or go_proxies.is_exempt(url, exempted, is_kubernetes=self.is_kubernetes):
            return None
        return proxy if proxy_url(proxy.value) else None

    def if_proxied(
        self, code: Code, to: CalledUrl, what: str, outcome: str, *, is_private: bool, entry: str = ""
    ) -> Iterator[Finding]:
        """Yield a finding if requests to a destination go through the proxy. `entry` would exempt them."""
        if not (proxy := self.proxy_for(to.url)):
            return
        url, no_proxy = proxy_url(proxy.value), in_force(self.variables, NO_PROXY)
        place = no_proxy if no_proxy and no_proxy.origin.line else proxy
        # A proxy on the node itself reaches all that the node reaches.
        severity: Severity = "warning" if is_private and url and not is_loopback(url.host) else "note"
        message = f"{self.name} calls {what} through the proxy, so {outcome} unless the proxy can reach it"
        entry = entry or hostname_of(to.url.host)
        if place is no_proxy:
            help = f"add {entry} to this list, after a comma{self.then}"
        else:
            prefix = "CONTAINERD_" if str(proxy.path[-1]).startswith("CONTAINERD_") else ""
            help = f"set {prefix}{NO_PROXY} beside this variable, and list {entry} in it{self.then}"
        related = [Related(to.origin, "names the address")]
        related += lines((proxy if place is no_proxy else None, "the proxy"))
        yield finding(code, place.origin, message, help, related, severity=severity)


def _serves_pods(node: RuntimeNode) -> bool:
    return node.is_loaded and node.serves_kubelet


@check(
    *(PROXIED_CLUSTER, PROXIED_KUBELET, PROXIED_REGISTRY, PROXY_MISSING, KUBELET_WITHOUT_PROXY),
    *(BAD_PROXY, DEAD_NO_PROXY_ENTRY),
    subject="proxy settings",
    needs=_serves_pods,
)
def check_proxies(node: RuntimeNode) -> Iterator[Finding]:
    runtime = kubelet = None
    if (variables := environments.of_runtime(node)) is not None:
        runtime = _Caller(node.runtime_name, variables)
    if node.kubelet and node.kubelet.service:
        kubelet = _Caller("the kubelet", environments.of_service(node, node.kubelet.service), True)
    for caller in filter(None, (runtime, kubelet)):
        yield from _malformed_variables(caller.variables)
    if runtime and any(in_force(runtime.variables, name) for name in PROXY_OF.values()):
        yield from _plugins_calls(node, runtime)
        yield from _pulls(node, runtime)
        yield from _distributions_calls(node)
    if runtime and not in_force(runtime.variables, _HTTPS_PROXY):
        yield from _runtime_without_proxy(node, runtime, kubelet)
    if kubelet:
        yield from _kubelets_calls(node, kubelet, runtime)
    yield from _static_api_servers_calls(node)


def _is_private(host: str) -> bool:
    """Whether a host is plainly inside the site, where a proxy to the internet is not meant to go."""
    name = hostname_of(host)
    if address := address_of(name):
        return any(address in ip_network(private) for private in _PRIVATE_RANGES)
    return "." not in name or name.endswith(_PRIVATE_DOMAINS)


def _malformed_variables(variables: Variables) -> Iterator[Finding]:
    proxies = {scheme: given for scheme, name in PROXY_OF.items() if (given := in_force(variables, name))}
    urls = {scheme: proxy_url(given.value) for scheme, given in proxies.items()}
    for scheme, given in proxies.items():
        if not urls[scheme]:
            message = f"{PROXY_OF[scheme]} is no usable URL, so no request gets through the proxy"
            help = "write http://HOST:PORT in full, and percent-encode the signs in a password"
            # The line is not quoted, since a password in a malformed URL cannot be told from the rest.
            place = given.origin._replace(line=None, column=None)
            yield finding(BAD_PROXY, place, message, help, [Related(given.origin, "the variable")])
    secure, plain = urls.get("https"), urls.get("http")
    is_one_port = secure and plain and secure.host == plain.host and split_port(plain.host)[1]
    if secure and plain and is_one_port and (secure.scheme, plain.scheme) == ("https", "http"):
        message = "this calls the proxy itself over TLS, on the port that HTTP_PROXY calls without"
        yield finding(BAD_PROXY, proxies["https"].origin, message, "start the URL with http://")
    no_proxy = in_force(variables, NO_PROXY)
    entries = go_proxies.entries_of(no_proxy.value) if no_proxy and proxies else []
    if no_proxy and (dead := list(filter(go_proxies.matches_nothing, entries))):
        message = f"in NO_PROXY, no host can match {some_of([quote(entry) for entry in dead])}"
        help = "write names, .domains, addresses and ranges such as 10.0.0.0/8, with commas between them"
        yield finding(DEAD_NO_PROXY_ENTRY, no_proxy.origin, message, help)


def _api_server_in(node: RuntimeNode, path: str) -> Iterator[CalledUrl]:
    """The server of a kubeconfig's current context, unless `proxy-url` takes the place of the variables."""
    config = read_manifest(node, path)
    cluster = config and current_cluster(config)
    if cluster and not cluster.find("proxy-url"):
        yield from urls_in(cluster.find("server"))


def _plugins_calls(node: RuntimeNode, runtime: _Caller) -> Iterator[Finding]:
    """A CNI plugin inherits the runtime's variables, and many call the API server for each new pod."""
    called: dict[str, CalledUrl] = {}
    for network in filter(None, (read_manifest(node, path) for path in node.networks)):
        for key, line in network.walk():
            if key[-1:] == ("kubeconfig",) and isinstance(line.value, str):
                called |= {to.url.host: to for to in _api_server_in(node, path_to_open(line.value))}
            elif key and key[-1] in _URL_KEYS:
                called |= {to.url.host: to for to in urls_in(line)}
    plugin = _Caller(f"a CNI plugin, which has {runtime.name}'s variables,", runtime.variables, True)
    for host, to in called.items():
        is_in_cluster = _is_private(host) or bool(address_of(hostname_of(host)))
        yield from plugin.if_proxied(
            PROXIED_CLUSTER, to, host, "no pod gets a network", is_private=is_in_cluster
        )
    dns = node.kubelet.load.tree.find("clusterDNS", 0) if node.kubelet else None
    address = address_of(dns.value) if dns and isinstance(dns.value, str) else None
    if dns and address and not called and not address.is_link_local:
        # The API server has the service range's first address, and the cluster's DNS one soon after it.
        first = ip_network((address, address.max_prefixlen - 8), strict=False)[1]
        to = CalledUrl(Url("https", f"[{first}]", ""), dns.origin)
        plugin = plugin._replace(
            name=f"any CNI plugin that needs the API server, having {runtime.name}'s variables,"
        )
        what, entry = "the service range", "the cluster's service and pod ranges"
        yield from plugin.if_proxied(PROXIED_CLUSTER, to, what, "it fails", is_private=False, entry=entry)


def _pulls(node: RuntimeNode, runtime: _Caller) -> Iterator[Finding]:
    routes = named_hosts(node)
    hosts = {to.url.host: to for route in routes.values() for to in route}
    image = sandbox_image(node)
    if image and (registry := registry_of_image(image.value)) not in routes and DEFAULT not in routes:
        hosts.setdefault(registry, CalledUrl(Url("https", registry, ""), node.origin(image)))
    for host, to in hosts.items():
        if not is_public(hostname_of(host)):
            outcome = "pulls from it fail"
            yield from runtime.if_proxied(PROXIED_REGISTRY, to, host, outcome, is_private=_is_private(host))


def _distributions_calls(node: RuntimeNode) -> Iterator[Finding]:
    if not (distro := node.launch.distro) or not node.service:
        return
    caller = _Caller(distro.name, environments.of_service(node, node.service), True)
    if is_rancher(node):
        # Most of an agent's requests go through a balancer on localhost, so this is only a note.
        given = install_of(node).list_option("server")
        server = given[-1] if given else caller.variables.get(f"{distro.name.upper()}_URL")
        for to in urls_in(server):
            what = f"its server, {to.url.host},"
            yield from caller.if_proxied(PROXIED_KUBELET, to, what, "its tunnel fails", is_private=False)
    elif distro.kubeconfig:
        for to in _api_server_in(node, distro.kubeconfig):
            yield from _registration(caller, to)


def _registration(kubelet: _Caller, to: CalledUrl) -> Iterator[Finding]:
    what, outcome = f"the API server, {to.url.host},", "the node cannot register"
    return kubelet.if_proxied(PROXIED_KUBELET, to, what, outcome, is_private=_is_private(to.url.host))


def _kubelets_calls(node: RuntimeNode, kubelet: _Caller, runtime: _Caller | None) -> Iterator[Finding]:
    assert node.kubelet
    load = node.kubelet.load
    has_proxy = any(in_force(kubelet.variables, name) for name in PROXY_OF.values())
    if not has_proxy and not (runtime and in_force(runtime.variables, _HTTPS_PROXY)):
        return
    paths = filter(None, map(load.path_in_unit, ("--kubeconfig", "--bootstrap-kubeconfig")))
    for host, to in {to.url.host: to for path in paths for to in _api_server_in(node, path)}.items():
        yield from _registration(kubelet, to)
        proxy = runtime.proxy_for(to.url) if runtime and not _is_private(host) else None
        if proxy and not in_force(kubelet.variables, _HTTPS_PROXY) and node.kubelet.service:
            message = f"only {node.runtime_name} has this proxy, so the kubelet calls {host} without it"
            help = "if the API server can be reached only through the proxy, give it to the kubelet too"
            related = [Related(to.origin, "names the address"), *_without_proxy(node.kubelet.service)]
            yield finding(KUBELET_WITHOUT_PROXY, proxy.origin, message, help, related)
    yield from _credential_providers_call(node, kubelet)


def _credential_providers_call(node: RuntimeNode, kubelet: _Caller) -> Iterator[Finding]:
    """A provider inherits the kubelet's variables, unless its config gives it a `NO_PROXY` of its own."""
    assert node.kubelet
    providers = node.kubelet.load.path_in_unit("--image-credential-provider-config")
    config = read_manifest(node, providers) if providers else None
    text = config.source.text if config else ""
    named = re.search(r"\b[ea]cr-credential-provider", text)
    if config and named and "no_proxy" not in text.lower():
        to = CalledUrl(_METADATA, config.source.origin_at(named.start()))
        provider = kubelet._replace(name=f"{named[0]}, which has the kubelet's variables,")
        what = f"the cloud's metadata address, {_METADATA.host},"
        yield from provider.if_proxied(PROXIED_KUBELET, to, what, "it gets no login", is_private=True)


def _static_api_servers_calls(node: RuntimeNode) -> Iterator[Finding]:
    """kubeadm copies its own proxy variables there (`GetProxyEnvVars` in cmd/kubeadm/app/util)."""
    for container in static_containers(node):
        name, command, env = map(container.find, ("name", "command", "env"))
        if not (name and name.value == "kube-apiserver" and command and env):
            continue
        pairs = ((item.find("name"), item.find("value")) for _, item in env.children())
        variables = {
            str(key.value): value for key, value in pairs if key and value and isinstance(value.value, str)
        }
        server = _Caller("the API server", variables, True, then="")
        for _, word in command.children():
            yield from _api_servers_call(server, word)


def _api_servers_call(server: _Caller, word: Traced) -> Iterator[Finding]:
    """Report the addresses in one of the API server's flags, if it calls them through its proxy."""
    flag, _, value = str(word.value).partition("=")
    if flag == "--service-cluster-ip-range" and (services := range_of(value.partition(",")[0])):
        to = CalledUrl(Url("https", f"[{services[-1]}]", ""), word.origin)
        what, outcome = f"the service range, {services},", "aggregated APIs such as metrics fail"
        yield from server.if_proxied(
            PROXIED_CLUSTER, to, what, outcome, is_private=True, entry=f"{services},.svc"
        )
    elif flag == "--advertise-address" and address_of(value):
        # That is this node's own address. The kubelets of the other nodes are most likely beside it.
        to = CalledUrl(Url("https", f"[{value}]:{_KUBELET_PORT}", ""), word.origin)
        what, outcome = f"the kubelet at {value}", "`kubectl logs` and `exec` fail"
        yield from server.if_proxied(
            PROXIED_CLUSTER, to, what, outcome, is_private=_is_private(to.url.host), entry="the nodes' range"
        )


def _without_proxy(service: Service) -> list[Related]:
    return [Related(Origin(file.name), _SETS_NONE) for file in service.documents]


def _runtime_without_proxy(node: RuntimeNode, runtime: _Caller, kubelet: _Caller | None) -> Iterator[Finding]:
    """Report a proxy that something else on the node has, since pulls are made by the runtime alone."""
    assert node.service
    if not (other := next(_other_proxies(node, runtime, kubelet), None)):
        return
    proxy, whose, is_for_daemon = other
    name = f"{node.launch.distro.name}'s containerd" if node.launch.distro else node.runtime_name
    message = f"{whose}, and {name} has no HTTPS_PROXY, so it pulls without the proxy"
    place = f"with Environment= in /etc/systemd/system/{node.service.name}.d/proxy.conf"
    related = _without_proxy(node.service)
    if path := environments.shell_file_of(node):
        place, related = f"in {path}", [Related(Origin(path), _SETS_NONE)]
    if any(proxy is own for own in runtime.variables.values()):
        place = "beside this variable"
    help = f"set HTTPS_PROXY and NO_PROXY {place}{_RESTART}"
    severity: Severity = "warning" if is_for_daemon and _needs_internet(node) else "note"
    yield finding(PROXY_MISSING, proxy.origin, message, help, related, severity=severity)


def _needs_internet(node: RuntimeNode) -> bool:
    """Whether the sandbox image is pulled, and the first host that is asked for it is on the internet."""
    if is_rancher(node) and names_in(node.files, f"{install_of(node).distro.data}/agent/images"):
        return False  # an air-gapped install imports its images from there
    image, hosts = sandbox_image(node), named_hosts(node)
    registry = registry_of_image(image.value) if image else "registry.k8s.io"
    route = hosts.get(registry) or hosts.get(DEFAULT)
    first = hostname_of(route[0].url.host) if route else registry
    return is_public(first) and (first == "k8s.gcr.io" or not f".{first}".endswith(_CLOUD_REGISTRIES))


def _other_proxies(
    node: RuntimeNode, runtime: _Caller, kubelet: _Caller | None
) -> Iterator[tuple[Traced, str, bool]]:
    """Yield each proxy that the runtime does not use for HTTPS, whose it is, and whether that is a daemon."""
    for name, given in runtime.variables.items():
        if given.value and name.upper() in (*PROXY_OF.values(), "ALL_PROXY"):
            yield given, f"Go does not take {name} for https:// URLs", True
    if kubelet and (proxy := in_force(kubelet.variables, _HTTPS_PROXY)):
        yield proxy, "this proxy is the kubelet's", True
    with suppress(OSError, ConfigError):  # what we cannot read of other programs is no fault of the runtime
        if (proxy := docker_settings(node).find("proxies", "https-proxy")) and proxy.value:
            yield proxy, "this proxy is Docker's", True
    for unit in dict.fromkeys(
        ("docker", "containerd", *(node.launch.distro.units if node.launch.distro else ()))
    ):
        with suppress(OSError, ConfigError):
            service = Service(node.files, unit, needs_unit_file=False)
            node.sources += service.documents
            if proxy := in_force(service.variables, _HTTPS_PROXY):
                yield proxy, f"this proxy is for {service.name}", True
    profiles = (f"{_PROFILES}/{name}" for name in node.files.names(_PROFILES) if "proxy" in name.lower())
    for path in ("/etc/environment", "/etc/profile", f"/etc/default/{node.runtime}", *profiles):
        with suppress(OSError, ConfigError):
            if proxy := in_force(environments.of_shell_file(node, path, {}) or {}, _HTTPS_PROXY):
                yield proxy, "systemd does not give a service the variables of this file", False
