"""Names that containerd does not validate: those in `disabled_plugins`, and those of timeouts."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.check import check
from ..._checks.findings import Finding, finding
from ..._checks.shared_codes import UNKNOWN_KEY
from ..._model.codes import Code
from ..._model.keys import quote
from ..._model.suggestions import nearest_name
from .._facts.key_history import RECORDED_RELEASES, releases_with
from .._facts.schema import schema_of
from .._load.load import ContainerdLoad
from .advice import help_for_plugin
from .causes import UNKNOWN_PLUGIN, WRONG_VERSION_NAME
from .needs import is_read

CRI_DISABLED = Code(
    "cri-disabled", "note", "The CRI plugin is disabled, so Kubernetes cannot use this containerd."
)


_TIMEOUT = "io.containerd.timeout."


@check(CRI_DISABLED, WRONG_VERSION_NAME, UNKNOWN_PLUGIN, needs=is_read)
def check_disabled(load: ContainerdLoad) -> Iterator[Finding]:
    if item := load.cri_disabled_by:
        message = "the CRI plugin is disabled, so Kubernetes cannot use this containerd"
        yield finding(
            CRI_DISABLED, item.origin, message, "remove this name if the machine is a Kubernetes node"
        )
    for name, item in load.disabled.items():
        if right := load.misnames_plugin(name):
            if right in load.disabled:
                continue  # listing both names is how one file serves two releases
            message = f'this release knows the plugin as "{right}" here, so "{name}" disables nothing'
            yield finding(WRONG_VERSION_NAME, item.origin, message, f'list "{right}"')
        # Report only a near miss: any other name may be a plugin that a distribution adds.
        elif not (name in load.plugin_names or releases_with(("plugins", name))) and (
            help := help_for_plugin(load, name)
        ):
            yield finding(UNKNOWN_PLUGIN, item.origin, f'there is no plugin "{name}" to disable', help)


@check(UNKNOWN_KEY, needs=is_read)
def check_timeout_names(load: ContainerdLoad) -> Iterator[Finding]:
    """Misspelt timeouts. A name that is like no known one may be a timeout that a distribution adds."""
    timeouts = load.tree.value["timeouts"].value
    if timeouts.keys() <= load.schema.fields["timeouts"].default.value.keys():
        return  # all names are known, so the other releases' keys need not be read
    tables = (schema_of(release.number).fields["timeouts"].default for release in RECORDED_RELEASES)
    tails = {name.removeprefix(_TIMEOUT): name for table in tables for name in table.value}
    for name, traced in timeouts.items():
        if name not in tails.values() and (near := nearest_name(name.removeprefix(_TIMEOUT), tails)):
            message = f"containerd has no timeout {quote(name)}"
            yield finding(UNKNOWN_KEY, traced.origin, message, f"did you mean {quote(tails[near])}?")
