"""Runtimes and registries that are set up for Docker, on a node whose pods do not use Docker.

On such a node `docker run` works, while the same thing fails for a pod.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._checks.check import check
from .._checks.findings import Finding, finding
from .._formats.go_proxies import range_of
from .._model.codes import Code, Severity
from .._model.errors import Origin, Related
from .._model.keys import format_key
from .._model.tree import Traced
from ..containerd._boot.programs import runtimes_of
from ..containerd._facts.plugins import RUNTIMES
from ..containerd._node.host import lines
from ..containerd._registries.endpoints import Registries
from ..containerd._registries.names import HUB, HUB_HOST, is_registry, meant_registry
from ..containerd._registries.presence import has_registry_settings
from .crio.presence import is_crio
from .docker_settings import CERTIFICATES, DAEMON_JSON, docker_settings
from .named_paths import CDI_FOLDERS
from .near_names import names_in
from .node import ExaminedNode
from .pulls import named_hosts, needed_images, registry_of_image
from .runtime_node import RuntimeNode
from .unit import UNUSED_FILE

if TYPE_CHECKING:  # a node with containerd must not pay for importing CRI-O's modules
    from .crio.node import CrioNode

DOCKER_ONLY_RUNTIME = Code(
    "docker-only-runtime",
    "warning",
    "Docker's default runtime, such as NVIDIA's, is unknown to the runtime that the pods use. This is a note "
    "for Docker's other runtimes, for sandboxes such as Kata, and where CDI specs can give pods the devices.",
)
DOCKER_ONLY_DEFAULT = Code(
    "docker-only-default",
    "note",
    "A runtime is Docker's default, while pods get it only through a RuntimeClass.",
)
DOCKER_ONLY_REGISTRY = Code(
    "docker-only-registry",
    "note",
    "Docker has a mirror, an insecure registry or a registry's CA that the pods lack. This is a warning "
    "if the sandbox image or a static pod's image comes from that insecure registry.",
)

# These run ordinary containers just as runc does, so pods lose nothing without them.
_PLAIN_RUNTIMES = ("runc", "crun", "youki", "docker-runc", "docker-runc-current", "io.containerd.runc.v2")
# These isolate containers, and give them no device. A pod that does not ask for one runs without it.
_SANDBOXES = ("kata", "runsc", "sysbox")


def _serves_pods(node: RuntimeNode) -> bool:
    is_off = isinstance(node, ExaminedNode) and node.is_loaded and node.load.cri_disabled_by
    return node.is_loaded and node.serves_kubelet and not is_off


@check(
    DOCKER_ONLY_RUNTIME, DOCKER_ONLY_DEFAULT, subject="Docker's runtimes", needs=_serves_pods, in_proofs=False
)
def check_dockers_runtimes(node: RuntimeNode) -> Iterator[Finding]:
    settings = docker_settings(node)
    table, chosen = settings.find("runtimes"), settings.find("default-runtime")
    if not table or not table.is_table:
        return
    own, default = _runtimes_of_pods(node)
    main = Related(Origin(node.main), f"{node.runtime_name}'s config")
    for name, entry in table.children():
        program = entry.find("path") or entry.find("runtimeType")
        if not program or os.path.basename(str(program.value)) in _PLAIN_RUNTIMES:
            continue
        family = _family(str(program.value))
        twins = [other for other, text in own.items() if other == name or family in text]
        is_default = bool(chosen and chosen.value == name)
        if not twins:
            message = f'the runtime "{name}" is set up for Docker only, and pods use {node.runtime_name}'
            help = f"if pods need it, {_how_to_add(node, name)}"
            has_specs = any(family in spec for folder in CDI_FOLDERS for spec in names_in(node.files, folder))
            is_missed = is_default and not has_specs and family not in _SANDBOXES
            severity: Severity = "warning" if is_missed else "note"
            related = [main, *lines((chosen if is_default else None, "makes it Docker's default"))]
            yield finding(DOCKER_ONLY_RUNTIME, entry.origin, message, help, related, severity=severity)
        elif chosen and is_default and default not in twins:
            message = (
                f'this default is only Docker\'s, and pods get "{default}" unless they ask for "{twins[0]}"'
            )
            help = f"give the pods a RuntimeClass, or make it {node.runtime_name}'s default too"
            yield finding(DOCKER_ONLY_DEFAULT, chosen.origin, message, help, [main])


def _family(program: str) -> str:
    """The word that a runtime's programs and shims share: `nvidia`, `kata`, `runsc` or `sysbox`."""
    name = re.sub(r"^(io\.containerd\.|containerd-shim-)", "", os.path.basename(program))
    return re.split("[-.]", name)[0] or name


def _runtimes_of_pods(node: RuntimeNode) -> tuple[dict[str, str], str]:
    """For each runtime that pods can ask for, its settings as one text. Then the default runtime's name."""
    if is_crio(node):
        built_in = node.versions[-1].built_in_runtime
        runtimes, default = node.settings.runtimes(built_in), node.settings.default_runtime(built_in).value
    else:
        assert isinstance(node, ExaminedNode)
        runtimes, default = runtimes_of(node.load)
    texts = {
        name: " ".join(str(part.value) for _, part in runtime.settings())
        for name, runtime in runtimes.items()
    }
    return texts, default


def _how_to_add(node: RuntimeNode, name: str) -> str:
    if isinstance(node, ExaminedNode):
        table = format_key(node.load.spell((*RUNTIMES, name)))
        return f"add the table [{table}] with `confmerge install`, and ask for it with a RuntimeClass"
    return f"add the table [crio.runtime.runtimes.{name}] in a drop-in, and ask for it with a RuntimeClass"


@check(
    DOCKER_ONLY_REGISTRY,
    UNUSED_FILE,
    subject="Docker's registries",
    needs=lambda node: isinstance(node, ExaminedNode) and _serves_pods(node),
    in_proofs=False,
)
def check_dockers_registries(node: ExaminedNode) -> Iterator[Finding]:
    registries, settings = Registries(node.load), docker_settings(node)
    findings = [*_mirrors(registries, settings), *_trusted_registries(node, registries, settings)]
    yield from findings
    if has_registry_settings(node.load):
        return
    paths = [] if CERTIFICATES in registries.config_path.value else _certificate_folders(node)
    if settings.find("registry-mirrors") or settings.find("insecure-registries"):
        paths += [DAEMON_JSON] if node.files.is_file(DAEMON_JSON) else []
    for path in sorted(set(paths) - {found.file for found in findings}):
        message = "this is for Docker's pulls; containerd has no registry settings, and pods get none"
        help = "if pods need it, give containerd a hosts.toml, as `confmerge registry add` does"
        main = Related(Origin(node.load.main), "sets no registry.config_path")
        yield finding(UNUSED_FILE, Origin(path), message, help, [main])


@check(
    DOCKER_ONLY_REGISTRY,
    subject="Docker's registries",
    needs=lambda node: is_crio(node) and _serves_pods(node),
    in_proofs=False,
)
def check_dockers_registries_on_crio(node: CrioNode) -> Iterator[Finding]:
    """Note the registries that only Docker has settings for. CRI-O does read Docker's folder of CAs."""
    settings = docker_settings(node)
    dockers = _insecure_registries(settings)
    if mirrors := _strings(settings, "registry-mirrors"):
        dockers[HUB] = mirrors[0]
    insecure = _strings(node.load.tree, "crio", "image", "insecure_registries")
    known = {*named_hosts(node), *(item.value for item in insecure)}
    main = node.containers_paths()[1]
    for name, item in dockers.items():
        if name not in known:
            message = f"only Docker has this setting for {name}, and pods' pulls do not get it"
            help = f"if pods need it, add a [[registry]] table for {name} to a file in {main}.d"
            related = [Related(Origin(main), "has no such table")]
            yield finding(DOCKER_ONLY_REGISTRY, item.origin, message, help, related)


def _certificate_folders(node: RuntimeNode) -> list[str]:
    return [f"{CERTIFICATES}/{name}" for name in names_in(node.files, CERTIFICATES)]


def _insecure_registries(settings: Traced) -> dict[str, Traced]:
    """Docker's insecure registries by name. A range of addresses names no registry."""
    items = (item for item in _strings(settings, "insecure-registries") if not range_of(item.value))
    return {name: item for item in items if (name := meant_registry(item.value))}


def _strings(settings: Traced, *key: str) -> list[Traced]:
    listed = settings.find(*key)
    return [item for _, item in listed.children() if isinstance(item.value, str)] if listed else []


def _mirrors(registries: Registries, settings: Traced) -> Iterator[Finding]:
    mirrors, route = _strings(settings, "registry-mirrors"), registries.route(HUB)
    if mirrors and not route.failure and all(host.host in (HUB, HUB_HOST) for host in route.used):
        message = "only Docker has this mirror, and pods pull from Docker Hub itself"
        help = f"if pods need it, give containerd a mirror for {HUB}, as `confmerge registry add` does"
        config = Related(registries.config_path_origin, "gives Docker Hub no mirror")
        yield finding(DOCKER_ONLY_REGISTRY, mirrors[0].origin, message, help, [config])


def _trusted_registries(node: ExaminedNode, registries: Registries, settings: Traced) -> Iterator[Finding]:
    """Report the registries that Docker is told to trust, while containerd wants an ordinary certificate."""
    images = {registry_of_image(image.value): image for image in needed_images(node)}
    trusted = {}
    for folder in _certificate_folders(node):
        name = os.path.basename(folder)
        # Where containerd has no settings at all, `unused-file` says so.
        if (name in images or has_registry_settings(node.load)) and _has_authority(node, folder):
            trusted[name] = Origin(folder), "has this registry's CA"
    for name, item in _insecure_registries(settings).items():
        trusted[name] = item.origin, "takes this registry as insecure"
    for name, (origin, what) in trusted.items():
        hosts = registries.route(name).used if is_registry(name) else []
        if hosts and all(host.scheme == "https" and not (host.skip_verify or host.ca) for host in hosts):
            if any(host.host != name for host in hosts):
                continue  # a mirror may serve its images
            message = f"only Docker {what}, so pods' pulls from {name} need a certificate of the system's CAs"
            help = f"if pods pull from it, give containerd the same in a hosts.toml for {name}"
            related = [Related(registries.config_path_origin, "has nothing of the kind")]
            related += lines((images.get(name), "needs an image from it"))
            severity: Severity = "warning" if name in images and "insecure" in what else "note"
            yield finding(DOCKER_ONLY_REGISTRY, origin, message, help, related, severity=severity)


def _has_authority(node: RuntimeNode, folder: str) -> bool:
    return any(name.endswith(".crt") for name in names_in(node.files, folder))
