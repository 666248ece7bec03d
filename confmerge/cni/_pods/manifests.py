"""Find the pods and the network definitions in a set of files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from ..._checks.findings import Finding, finding
from ..._formats.embedded import Embedded
from ..._model.codes import Code
from ..._model.errors import ConfigError, Origin
from ..._model.tree import Traced
from .._configs import fields
from .._configs.fields import MISSING_KEY
from .._configs.network import inline_chain, read_chain
from .._configs.reader import CniReader, repeated_keys

MISPLACED_ANNOTATION = Code(
    "misplaced-annotation",
    "warning",
    "The networks annotation is on a workload, such as a Deployment, and not on its pod template. The "
    "pods therefore do not get the networks.",
    help="move it to the metadata of the pod template",
)


NETWORKS = "k8s.v1.cni.cncf.io/networks"
DEFAULT_NETWORK = "v1.multus-cni.io/default-network"

_WORKLOADS = "Deployment StatefulSet DaemonSet ReplicaSet ReplicationController DeploymentConfig Job"
# The keys that lead from each kind of object to its pod template.
_TEMPLATES: dict[str, tuple[str, ...]] = {
    "Pod": (),
    "PodTemplate": ("template",),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(_WORKLOADS.split(), ("spec", "template")),
}
_DEFINITION = "NetworkAttachmentDefinition"
_LISTS = {f"{kind}List" for kind in ("", _DEFINITION, *_TEMPLATES)}

Chain = tuple[Traced, list[Finding]]  # a network's config, and the findings from reading it


@dataclass(frozen=True)
class Pod:
    """A pod, or the template of a workload. `namespace` is empty where the manifest has none."""

    origin: Origin
    kind: str = ""
    name: str = ""
    namespace: str = ""
    networks: Traced | None = None
    default_network: Traced | None = None
    host_network: Traced | None = None
    findings: list[Finding] = field(default_factory=list)
    error: ConfigError | None = None  # a fault in its own manifest, which stops no other pod

    @property
    def label(self) -> str:
        return "/".join(filter(None, [self.namespace, self.name]))


@dataclass(frozen=True)
class NetworkDefinition:
    """A named network, from a NetworkAttachmentDefinition or a CNI config file.

    A definition's config is parsed on first use, since a fault in an unused network stops no pod.
    """

    origin: Origin
    name: str
    namespace: str
    read: Callable[[], Chain] | None  # None if the definition has no config, so Multus reads a node's file
    file: str | None = None  # the path of the CNI config file; None for a manifest

    @cached_property
    def chain(self) -> Chain | ConfigError | None:
        """The chain, or the error from reading it. The error is cached so that pods share one parse."""
        try:
            return self.read() if self.read else None
        except ConfigError as error:
            return error


class Inventory:
    """The pods and the network definitions in the files that have been added so far."""

    def __init__(self, reader: CniReader) -> None:
        self.pods: list[Pod] = []
        self.definitions: dict[str, list[NetworkDefinition]] = {}
        self.findings: list[Finding] = []
        self._reader = reader

    def add_file(self, name: str) -> None:
        documents = None if name.endswith((".conf", ".conflist")) else self._reader.manifests(name)
        if documents is None or (len(documents) == 1 and _is_cni_config(documents[0])):
            self._add_cni_file(name)
            return
        self.findings += repeated_keys(self._reader.sources[name])
        for document in documents:
            self._add_object(document, "")

    def _add_cni_file(self, file: str) -> None:
        tree, findings = read_chain(self._reader, file)
        name = fields.required(tree, "name", str, "the network")
        self._define(NetworkDefinition(name.origin, name.value, "", lambda: (tree, findings), file))

    def _add_object(self, traced: Traced, kind_in_list: str) -> None:
        if traced.value is None:  # a YAML document that holds only comments
            return
        if traced.is_array:
            for item in traced.value:
                self._add_object(item, kind_in_list)
            return
        kind = (_text(traced, "kind") or kind_in_list) if traced.is_table else ""
        if not kind:
            message = 'this is not an object with a "kind"'
            help = "give Kubernetes manifests, or one CNI config to a file"
            raise ConfigError(message, traced.origin, code=MISSING_KEY, help=help)
        if kind in _LISTS:
            # The API server leaves out the kind of each item in a PodList.
            for item in fields.items(fields.exact(traced, "items", list), dict):
                self._add_object(item, kind.removesuffix("List"))
        elif kind == _DEFINITION:
            self._add_definition(traced)
        elif kind in _TEMPLATES:
            self._add_pod(traced, kind)

    def _add_definition(self, traced: Traced) -> None:
        metadata = fields.exact(traced, "metadata", dict)
        name = fields.required(metadata or traced.holding({}), "name", str, "the definition's metadata")
        spec = fields.exact(traced, "spec", dict)
        written = spec.find("config") if spec else None
        read = None
        if written is not None and written.value not in (None, ""):
            read = partial(self._read_config, written, name)
        self._define(NetworkDefinition(name.origin, name.value, _text(metadata, "namespace"), read))

    def _read_config(self, written: Traced, name: Traced) -> Chain:
        document = Embedded(_expect_string(written))
        tree = fields.expect(self._reader.embedded_json(document), dict)
        own_name = tree.find("name")
        if own_name is None or own_name.value == "":
            tree = tree.holding(tree.value | {"name": name})
        return inline_chain(tree), repeated_keys(document)

    def _define(self, definition: NetworkDefinition) -> None:
        self.definitions.setdefault(definition.name, []).append(definition)

    def _add_pod(self, traced: Traced, kind: str) -> None:
        pod = Pod(traced.origin, kind)
        try:
            metadata = fields.exact(traced, "metadata", dict)
            name = _text(metadata, "name") or _text(metadata, "generateName")
            pod = replace(pod, name=name, namespace=_text(metadata, "namespace"))
            self.pods.append(_with_template(pod, traced))
        except ConfigError as error:
            self.pods.append(replace(pod, error=error))


def _with_template(pod: Pod, traced: Traced) -> Pod:
    """Return `pod` with the annotations and `hostNetwork` from the pod template in its manifest."""
    template: Traced | None = traced
    outer_annotations = []
    for step in _TEMPLATES[pod.kind]:
        outer, template = template, fields.exact(template, step, dict)
        outer_annotations.append(_annotation(outer, NETWORKS))
    networks = _annotation(template, NETWORKS)
    message = f"this annotation is on the {pod.kind} itself, so its pods do not get it"
    misplaced = [finding(MISPLACED_ANNOTATION, stray.origin, message) for stray in outer_annotations if stray]
    host_network = fields.exact(fields.exact(template, "spec", dict), "hostNetwork", bool)
    return replace(
        pod,
        networks=networks,
        default_network=_annotation(template, DEFAULT_NETWORK),
        host_network=host_network if host_network and host_network.value else None,
        findings=[] if networks else misplaced,
    )


def _is_cni_config(traced: Traced) -> bool:
    marks = {"cniVersion", "plugins", "type", "name"}
    return traced.is_table and "kind" not in traced.value and not marks.isdisjoint(traced.value)


def _text(table: Traced | None, name: str) -> str:
    traced = fields.exact(table, name, str)
    return str(traced.value) if traced else ""


def _annotation(owner: Traced | None, name: str) -> Traced | None:
    annotations = fields.exact(fields.exact(owner, "metadata", dict), "annotations", dict)
    traced = annotations.find(name) if annotations else None
    return _expect_string(traced) if traced and traced.value is not None else None


def _expect_string(traced: Traced) -> Traced:
    """Require a string where Kubernetes wants JSON inside a string.

    JSON without quotes around it is valid YAML, so the mistake is easy to make and hard to see.
    """
    help = "Kubernetes wants the JSON as one string: in YAML, put it in single quotes or after |"
    return fields.expect(traced, str, help if traced.is_table or traced.is_array else "")
