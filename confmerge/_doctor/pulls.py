"""What the files tell of a node's pulls: the images that it needs, and the hosts that it is told to ask."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from .._formats.go_urls import Url, parse_url
from .._formats.kubernetes import KubernetesSource
from .._model.errors import Origin
from .._model.tree import Traced
from .._model.tuples import NamedTuple
from ..containerd._facts.plugins import IMAGES
from ..containerd._registries.endpoints import Registries
from ..containerd._registries.legacy import WILDCARD
from ..containerd._registries.names import DEFAULT, HUB, is_registry
from ..systems._installs import YAML_SUFFIXES
from .crio.presence import is_crio
from .near_names import names_in
from .node import ExaminedNode
from .ranchers_options import install_of, is_rancher
from .runtime_node import RuntimeNode
from .static_pods import read_manifest, static_containers

if TYPE_CHECKING:  # a node with containerd must not pay for importing CRI-O's modules
    from .crio.node import CrioNode

_PUBLIC_DOMAINS = (
    *("docker.io", "k8s.io", "gcr.io", "pkg.dev", "quay.io", "ghcr.io", "nvcr.io", "gitlab.com"),
    *("ecr.aws", "amazonaws.com", "microsoft.com", "azurecr.io", "azk8s.cn", "aliyuncs.com", "daocloud.io"),
    *("rancher.com", "suse.com", "redhat.com", "canonical.com", "k0sproject.io"),
)


class CalledUrl(NamedTuple):
    """A URL that a daemon calls, and the line that names it."""

    url: Url
    origin: Origin


def is_public(hostname: str) -> bool:
    """Whether a host is one of the well-known registries on the internet."""
    return f".{hostname}".endswith(tuple(f".{domain}" for domain in _PUBLIC_DOMAINS))


def registry_of_image(image: str) -> str:
    first, slash, _ = image.partition("/")
    return first if slash and is_registry(first) else HUB


def sandbox_image(node: RuntimeNode) -> Traced | None:
    if is_crio(node):
        image: Traced | None = node.settings.get("image", "pause_image")
    else:
        assert isinstance(node, ExaminedNode)
        image = node.load.find("plugins", IMAGES, "pinned_images", "sandbox")
    return image if image and image.value and isinstance(image.value, str) else None


def needed_images(node: RuntimeNode) -> Iterator[Traced]:
    """The images that the node's own files name: the sandbox's, static pods' and a distribution's."""
    images = [sandbox_image(node), *(container.find("image") for container in static_containers(node))]
    if is_rancher(node):
        images += _images_of_rancher(node)
    return (image for image in images if image and isinstance(image.value, str))


def _images_of_rancher(node: RuntimeNode) -> Iterator[Traced]:
    """The images in the options of k3s or RKE2, and in the manifests that a server deploys."""
    install = install_of(node)
    yield from install.list_option("pause-image")
    for registry in install.list_option("system-default-registry"):
        yield registry.holding(f"{registry.value}/rancher/mirrored-pause")
    folder = f"{install.distro.data}/server/manifests"
    for name in names_in(node.files, folder):
        manifest = read_manifest(node, f"{folder}/{name}") if name.endswith(YAML_SUFFIXES) else None
        if manifest and isinstance(source := manifest.source, KubernetesSource):
            node.sources.append(source)
            for key, traced in [((), manifest), *source.later_documents()]:
                yield from (line for inner, line in traced.walk(key) if inner[-1:] == ("image",))


def endpoints_of(mirror: Traced) -> list[CalledUrl]:
    """The endpoints of an entry in registries.yaml's `mirrors`."""
    listed = mirror.find("endpoint")
    return [to for item in (listed.value if listed and listed.is_array else ()) for to in urls_in(item)]


def urls_in(line: Traced | None) -> Iterator[CalledUrl]:
    """The URLs in a value, which may have several with commas between them."""
    for text in line.value.split(",") if line and isinstance(line.value, str) else ():
        with suppress(ValueError):
            url = parse_url(text.strip() if "://" in text else f"https://{text.strip()}")
            if line and url.host:
                yield CalledUrl(url, line.origin)


def named_hosts(node: RuntimeNode) -> dict[str, list[CalledUrl]]:
    """For each registry with settings of its own, the hosts that its pulls try, in order."""
    if is_crio(node):
        return _hosts_of_crio(node)
    assert isinstance(node, ExaminedNode)
    registries, hosts = Registries(node.load), {}
    for name in registries.named:
        route = registries.route(name)
        entry = route.folder.origin if route.folder else None
        hosts[name] = [
            CalledUrl(Url(host.scheme, host.host, ""), origin)
            for host in route.used
            if (origin := host.origin if host.origin.line else entry) and is_registry(host.host)
        ]
    node.sources += registries.folders.sources
    if is_rancher(node):  # its next start writes these, whatever the generated files say now
        hosts |= _hosts_of_rancher(node)
    return {name: found for name, found in hosts.items() if found}


def _hosts_of_rancher(node: RuntimeNode) -> dict[str, list[CalledUrl]]:
    top = read_manifest(node, install_of(node).registries_path)
    mirrors = top.find("mirrors") if top else None
    if not mirrors or not mirrors.is_table:
        return {}
    node.sources.append(mirrors.source)
    hosts = {DEFAULT if name == WILDCARD else name: endpoints_of(entry) for name, entry in mirrors.children()}
    return {name: found for name, found in hosts.items() if found}


def _hosts_of_crio(node: CrioNode) -> dict[str, list[CalledUrl]]:
    """The mirrors and locations in registries.conf and its drop-ins; see containers-registries.conf(5)."""
    files, hosts = node.files, {}
    for path in filter(files.is_file, node.containers_paths()[1:]):
        source = files.toml(path, files.read(path))
        node.sources.append(source)
        for entry in _tables(source.tree(), "registry") if not source.faults else ():
            lines = (table.find("location") for table in (*_tables(entry, "mirror"), entry))
            found = [
                CalledUrl(Url("https", line.value.partition("/")[0], ""), line.origin)
                for line in lines
                if line and isinstance(line.value, str)
            ]
            if prefix := entry.find("prefix") or entry.find("location"):
                hosts[str(prefix.value).partition("/")[0]] = found
    return hosts


def _tables(table: Traced, name: str) -> list[Traced]:
    array = table.find(name)
    return list(array.value) if array and array.is_array else []
