"""Find the pods and the network definitions in a set of files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from ..errors import ConfigError, Origin
from ..findings import Finding
from ..tree import Node
from . import fields
from .codes import finding
from .conflist import inline_chain, read_chain
from .documents import Embedded
from .reader import Reader, repeated_keys

NETWORKS = "k8s.v1.cni.cncf.io/networks"
DEFAULT_NETWORK = "v1.multus-cni.io/default-network"

_WORKLOADS = "Deployment StatefulSet DaemonSet ReplicaSet ReplicationController DeploymentConfig Job"
_TEMPLATES: dict[str, tuple[str, ...]] = {
    "Pod": (),
    "PodTemplate": ("template",),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(_WORKLOADS.split(), ("spec", "template")),
}
_DEFINITION = "NetworkAttachmentDefinition"
_LISTS = {f"{kind}List" for kind in ("", _DEFINITION, *_TEMPLATES)}

Chain = tuple[Node, list[Finding]]


@dataclass(frozen=True)
class Pod:
    """A pod, or the template of a workload. `namespace` is empty where the manifest has none."""

    origin: Origin
    kind: str = ""
    name: str = ""
    namespace: str = ""
    networks: Node | None = None
    default_network: Node | None = None
    host_network: Node | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def label(self) -> str:
        return "/".join(filter(None, [self.namespace, self.name]))


@dataclass(frozen=True)
class Definition:
    """A network by name. Its chain is read on first use, since a fault elsewhere stops no pod."""

    origin: Origin
    name: str
    namespace: str
    chain: Callable[[], Chain] | None  # None if it leaves the config to a file on the node
    file: str | None = None  # for one that is not a manifest


class Inventory:
    def __init__(self, reader: Reader) -> None:
        self.pods: list[Pod] = []
        self.definitions: dict[str, list[Definition]] = {}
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
        self._define(Definition(name.origin, name.value, "", lambda: (tree, findings), file))

    def _add_object(self, node: Node, kind_in_list: str) -> None:
        if node.value is None:  # a document of comments
            return
        if node.is_array:
            for item in node.value:
                self._add_object(item, kind_in_list)
            return
        kind = (_text(node, "kind") or kind_in_list) if node.is_table else ""
        if not kind:
            help = "give Kubernetes manifests, or one CNI config to a file"
            raise ConfigError(
                'this is not an object with a "kind"', node.origin, code="missing-key", help=help
            )
        if kind in _LISTS:
            # The API server leaves out the kind of each item in a PodList.
            for item in fields.items(fields.exact(node, "items", list), dict):
                self._add_object(item, kind.removesuffix("List"))
        elif kind == _DEFINITION:
            self._add_definition(node)
        elif kind in _TEMPLATES:
            self._add_pod(node, kind)

    def _add_definition(self, node: Node) -> None:
        metadata = fields.exact(node, "metadata", dict)
        name = fields.required(metadata or node.holding({}), "name", str, "the definition's metadata")
        spec = fields.exact(node, "spec", dict)
        written = spec.find("config") if spec else None

        @cache
        def chain() -> Chain:
            assert written
            document = Embedded(_quoted(written))
            tree = fields.expect(self._reader.embedded_json(document), dict)
            own_name = tree.find("name")
            if own_name is None or own_name.value == "":
                tree = tree.holding(tree.value | {"name": name})
            return inline_chain(tree), repeated_keys(document)

        has_config = written is not None and written.value not in (None, "")
        namespace = _text(metadata, "namespace")
        self._define(Definition(name.origin, name.value, namespace, chain if has_config else None))

    def _define(self, definition: Definition) -> None:
        self.definitions.setdefault(definition.name, []).append(definition)

    def _add_pod(self, node: Node, kind: str) -> None:
        template: Node | None = node
        above = []
        for step in _TEMPLATES[kind]:
            outer, template = template, fields.exact(template, step, dict)
            above.append(_annotation(outer, NETWORKS))
        networks = _annotation(template, NETWORKS)
        message = f"this annotation is on the {kind} itself, so its pods do not get it"
        misplaced = [finding("misplaced-annotation", stray.origin, message) for stray in above if stray]
        metadata = fields.exact(node, "metadata", dict)
        host_network = fields.exact(fields.exact(template, "spec", dict), "hostNetwork", bool)
        self.pods.append(
            Pod(
                node.origin,
                kind,
                _text(metadata, "name") or _text(metadata, "generateName"),
                _text(metadata, "namespace"),
                networks,
                _annotation(template, DEFAULT_NETWORK),
                host_network if host_network and host_network.value else None,
                [] if networks else misplaced,
            )
        )


def _is_cni_config(node: Node) -> bool:
    marks = {"cniVersion", "plugins", "type", "name"}
    return node.is_table and "kind" not in node.value and not marks.isdisjoint(node.value)


def _text(table: Node | None, name: str) -> str:
    node = fields.exact(table, name, str)
    return str(node.value) if node else ""


def _annotation(owner: Node | None, name: str) -> Node | None:
    annotations = fields.exact(fields.exact(owner, "metadata", dict), "annotations", dict)
    node = annotations.find(name) if annotations else None
    return _quoted(node) if node and node.value is not None else None


def _quoted(node: Node) -> Node:
    """JSON without quotes around it is valid YAML, so the mistake is easy to make and hard to see."""
    help = "Kubernetes wants the JSON as one string: in YAML, put it in single quotes or after |"
    return fields.expect(node, str, help if node.is_table or node.is_array else "")
