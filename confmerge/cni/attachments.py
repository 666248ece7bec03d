"""Bind each network that a pod asks for to its definition and its interface, as Multus does."""

import re
from dataclasses import dataclass

from ..errors import ConfigError, Related
from ..findings import Finding
from ..keys import quote
from ..suggestions import nearest_name
from ..tree import Node
from . import fields
from .codes import finding
from .conflist import read_chain
from .manifests import Definition, Inventory
from .reader import Reader
from .selections import Selection

CLUSTER_DEVICE = "eth0"
_NETWORK_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_.-]*")


@dataclass(frozen=True)
class Attachment:
    """One network on one device. `chain` is None where its config is not given."""

    selection: Selection
    dev: str
    chain: Node | None

    @property
    def network(self) -> str:
        return "/".join(filter(None, [self.selection.namespace, self.selection.name]))

    @property
    def plugins(self) -> list[Node]:
        """The chain, with the pod's `cni-args` merged one level deep into each plugin's `args.cni`."""
        plugins: list[Node] = self.chain.value["plugins"].value if self.chain else []
        extra = self.selection.cni_args
        return [_with_args(plugin, extra) for plugin in plugins] if extra else plugins


def _with_args(plugin: Node, extra: Node) -> Node:
    args = fields.expect(plugin.find("args") or extra.holding({}), dict)
    own = fields.expect(args.find("cni") or extra.holding({}), dict)
    merged = args.holding(args.value | {"cni": own.holding(own.value | extra.value)})
    return plugin.holding(plugin.value | {"args": merged})


class Binder:
    """Looks definitions up for one pod. `namespace` is None for networks that no pod asks for."""

    def __init__(
        self, reader: Reader, inventory: Inventory, namespace: str | None, findings: list[Finding]
    ) -> None:
        self._reader = reader
        self._inventory = inventory
        self._namespace = namespace
        self._findings = findings

    def bind(self, selection: Selection, dev: str) -> Attachment:
        """`dev` is the device for a selection that names none."""
        chain = self._chain(selection)
        name = chain.find("name") if chain else None
        if name and not _NETWORK_NAME.fullmatch(name.value):
            message = f"libcni refuses the network name {quote(name.value)}"
            help = "use letters, digits, and after the first character also _ . and -"
            raise ConfigError(message, name.origin, code="attachment-fails", help=help)
        return Attachment(selection, selection.interface or dev, chain)

    def _chain(self, selection: Selection) -> Node | None:
        named = self._inventory.definitions.get(selection.name, [])
        manifests = self._in_namespace([one for one in named if not one.file], selection)
        files = [one for one in named if one.file]
        if not manifests and not files:
            raise self._not_found(selection, named)
        definition = self._last(manifests or files)
        if definition.chain:
            chain, findings = definition.chain()
        elif files:
            # Multus hands libcni the bytes of that one file, so its drop-ins are left out.
            chain, findings = read_chain(self._reader, str(self._last(files).file), drop_ins=False)
        else:
            message = f"{selection.name} has no config, so Multus takes it from a file on the node"
            self._findings.append(finding("unknown-config", definition.origin, message))
            return None
        self._findings += findings
        return chain

    def _in_namespace(self, named: list[Definition], selection: Selection) -> list[Definition]:
        wanted = selection.namespace or self._namespace
        if wanted is None and len({one.namespace for one in named}) == 1:
            return named
        # A manifest without a namespace goes wherever it is applied.
        exact = [one for one in named if one.namespace == (wanted or "default")]
        return exact or [one for one in named if not one.namespace]

    def _last(self, definitions: list[Definition]) -> Definition:
        *earlier, last = definitions
        if earlier:
            message = f"{last.name} is defined more than once, and this definition is the one used"
            related = [Related(earlier[-1].origin, "also defined here")]
            self._findings.append(finding("duplicate-definition", last.origin, message, related=related))
        return last

    def _not_found(self, selection: Selection, named: list[Definition]) -> ConfigError:
        namespace = selection.namespace or self._namespace or "default"
        where = f" in the namespace {namespace}" if named else ""
        help = "give its NetworkAttachmentDefinition, or a conflist with that name, as well"
        if named:
            help = f"write {named[0].namespace}/{selection.name}, or set the pod's namespace"
        elif near := nearest_name(selection.name, self._inventory.definitions):
            help = f"did you mean {near}? If not, {help}"
        return ConfigError(
            f"no file defines the network {selection.name}{where}",
            selection.origin,
            code="no-such-network",
            help=help,
            related=[Related(one.origin, f"defined in the namespace {one.namespace}") for one in named[:10]],
        )
