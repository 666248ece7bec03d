"""Bind each network that a pod asks for to its definition and its interface, as Multus does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..._checks.findings import Finding, finding
from ..._model.codes import Code
from ..._model.errors import ConfigError, Related
from ..._model.frozen import frozen
from ..._model.keys import quote
from ..._model.suggestions import nearest_name
from ..._model.tree import Traced
from .._configs import fields, versions
from .._configs.folder import NO_SUCH_NETWORK
from .._configs.network import read_chain
from .._configs.reader import CniReader
from .._configs.versions import ATTACHMENT_FAILS
from .annotation import Selection

if TYPE_CHECKING:  # `doctor` attaches a node's network, and reads no manifest
    from .manifests import Inventory, NetworkDefinition

DUPLICATE_DEFINITION = Code(
    "duplicate-definition",
    "warning",
    "The given files define the same network more than once. The last definition is used.",
    help="give each network once",
)
UNKNOWN_CONFIG = Code(
    "unknown-config",
    "note",
    "A NetworkAttachmentDefinition has no `config`, so Multus takes the network from a file on the "
    "node. That file was not given, so the network's routes are not shown.",
    help="give the node's config file for this network as well",
)


CLUSTER_DEVICE = "eth0"
_NETWORK_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_.-]*")  # `ValidateNetworkName` in pkg/utils/utils.go


@frozen
class Attachment:
    """One network on one device. `chain` is None where its config is not given."""

    selection: Selection
    dev: str
    chain: Traced | None

    @property
    def network(self) -> str:
        return "/".join(filter(None, [self.selection.namespace, self.selection.name]))

    @property
    def plugins(self) -> list[Traced]:
        """The config of each plugin in the chain, with the pod's `cni-args` merged into `args.cni`.

        Follows `injectCNIArgs` in Multus's pkg/types/conf.go.
        """
        plugins: list[Traced] = self.chain.value["plugins"].value if self.chain else []
        extra = self.selection.cni_args
        return [_with_args(plugin, extra) for plugin in plugins] if extra else plugins

    @property
    def config_name(self) -> str:
        """The network name that the plugins see. Two definitions can have the same name here."""
        name = self.chain.find("name") if self.chain else None
        return str(name.value) if name else self.selection.name

    @property
    def version(self) -> Traced | None:
        return versions.chosen(self.chain) if self.chain else None

    @staticmethod
    def declares(plugin: Traced, capability: str) -> bool:
        """Whether a plugin's config turns a capability on under `capabilities`."""
        traced = fields.exact(fields.field(plugin, "capabilities", dict), capability, bool)
        return bool(traced and traced.value)

    def runtime_config(self, plugin: Traced, key: str, kind: type) -> Traced | None:
        """The value that a plugin receives under `runtimeConfig.<key>`.

        If the pod asks for any capability that the plugin declares, the pod's requests replace the plugin's
        whole `runtimeConfig`. Multus does not pass the pod's requests to the cluster network.
        """
        selection = self.selection
        offers = {
            "ips": selection.ips,
            "mac": selection.mac,
            "portMappings": selection.port_mappings,
            "bandwidth": selection.bandwidth,
        }
        passed = {name: traced for name, traced in offers.items() if traced and traced.value}
        passed = {name: traced for name, traced in passed.items() if self.declares(plugin, name)}
        if passed and self.dev != CLUSTER_DEVICE:
            return passed.get(key)
        return fields.field(fields.field(plugin, "runtimeConfig", dict), key, kind)


def _with_args(plugin: Traced, extra: Traced) -> Traced:
    args = fields.expect(plugin.find("args") or extra.holding({}), dict)
    own = fields.expect(args.find("cni") or extra.holding({}), dict)
    merged = args.holding(args.value | {"cni": own.holding(own.value | extra.value)})
    return plugin.holding(plugin.value | {"args": merged})


class Binder:
    """Finds the definitions of the networks that one pod asks for.

    `namespace` is the namespace to look in. It is None if only a list of networks was given, with no pod.
    """

    def __init__(
        self, reader: CniReader, inventory: Inventory, namespace: str | None, findings: list[Finding]
    ) -> None:
        self._reader = reader
        self._inventory = inventory
        self._namespace = namespace
        self._findings = findings

    def bind(self, selection: Selection, dev: str) -> Attachment:
        """Make the attachment for a selection. `dev` is its device, unless the selection names another."""
        chain = self._chain(selection)
        name = chain.find("name") if chain else None
        if name and not _NETWORK_NAME.fullmatch(name.value):
            message = f"libcni refuses the network name {quote(name.value)}"
            help = "use letters, digits, and after the first character also _ . and -"
            raise ConfigError(message, name.origin, code=ATTACHMENT_FAILS, help=help)
        return Attachment(selection, selection.interface or dev, chain)

    def _chain(self, selection: Selection) -> Traced | None:
        named = self._inventory.definitions.get(selection.name, [])
        manifests = self._in_namespace([candidate for candidate in named if not candidate.file], selection)
        files = [candidate for candidate in named if candidate.file]
        if not manifests and not files:
            raise self._not_found(selection, named)
        definition = self._last(manifests or files)
        if isinstance(definition.chain, ConfigError):
            raise definition.chain.with_traceback(None)
        if definition.chain:
            chain, findings = definition.chain
        elif files:
            # Multus hands libcni the bytes of that one file, so its drop-ins are left out.
            chain, findings = read_chain(self._reader, str(self._last(files).file), drop_ins=False)
        else:
            message = f"{selection.name} has no config, so Multus takes it from a file on the node"
            self._findings.append(finding(UNKNOWN_CONFIG, definition.origin, message))
            return None
        self._findings += findings
        return chain

    def _in_namespace(self, named: list[NetworkDefinition], selection: Selection) -> list[NetworkDefinition]:
        wanted = selection.namespace or self._namespace
        if wanted is None and len({candidate.namespace for candidate in named}) == 1:
            return named
        # A manifest without a namespace goes wherever it is applied.
        exact = [candidate for candidate in named if candidate.namespace == (wanted or "default")]
        return exact or [candidate for candidate in named if not candidate.namespace]

    def _last(self, definitions: list[NetworkDefinition]) -> NetworkDefinition:
        """Return the last definition, and warn if it overrides an earlier one."""
        *earlier, last = definitions
        if earlier:
            message = f"{last.name} is defined more than once, and this definition is the one used"
            related = [Related(earlier[-1].origin, "also defined here")]
            self._findings.append(finding(DUPLICATE_DEFINITION, last.origin, message, related=related))
        return last

    def _not_found(self, selection: Selection, named: list[NetworkDefinition]) -> ConfigError:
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
            code=NO_SUCH_NETWORK,
            help=help,
            related=[
                Related(candidate.origin, f"defined in the namespace {candidate.namespace}")
                for candidate in named[:10]
            ],
        )
