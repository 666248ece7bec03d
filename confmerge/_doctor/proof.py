"""The checks of the whole node that each write is held to, before and after its planned change."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from itertools import chain

from .._checks.check import check, checks_for
from .._checks.findings import Finding, at_editable_lines, with_source_lines
from .._checks.runner import run_checks
from .._load.load import Load
from .._model.errors import ConfigError
from .._model.frozen import replace
from ..containerd._boot.programs import missing_programs
from ..containerd._boot.startup_files import check_startup_files
from ..containerd._load.load import ContainerdLoad
from ..containerd._node.discovery import Launch, discover
from ..containerd._node.host import LoadOnNode, is_read_by, launch_beside
from ..systems._crio.load import CrioLoad
from ..systems._kubelet.load import KubeletLoad
from .crio.modules import crio_checks
from .crio.presence import is_crio_set_up
from .crio.visit import CrioVisit, crio_visit
from .kubelet_node import unmet_needs
from .modules import CHECKS
from .visit import Visit, weighed_by_release


@check(needs=lambda load: isinstance(load, ContainerdLoad))
def around_containerd(load: ContainerdLoad) -> list[Finding]:
    """Report where a load of containerd's files does not fit the rest of its node."""
    with suppress(OSError, ConfigError):  # a node that cannot be read is not judged
        launch = launch_beside(load)
        if is_read_by(load, launch):
            visit = Visit(load.files, launch, asks_daemon=False)
            if launch.service or launch.binary or visit.kubelet:
                node = visit.node_with(load)
                checks = [node_check for node_check in checks_for(node, CHECKS) if node_check.in_proofs]
                return run_checks([node], checks, obeys_comments=False, keeps_order=True)
        return _missing_on_this_machine(load, launch)
    return []


@check(needs=lambda load: isinstance(load, CrioLoad) and bool(load.service))
def around_crio(load: CrioLoad) -> list[Finding]:
    """Report where a load of the files that CRI-O's unit reads does not fit the rest of its node."""
    with suppress(OSError, ConfigError):  # a node that cannot be read is not judged
        visit = CrioVisit(load, asks_daemon=False)
        if not visit.is_runtime_beside(discover(load.files)):
            visit.kubelet = None
        checks = [node_check for node_check in crio_checks() if node_check.in_proofs]
        return run_checks([visit.node()], checks, obeys_comments=False, keeps_order=True)
    return []


def _is_kubelet_of_node(load: Load) -> bool:
    """Whether the load is of the files that the node's kubelet reads, and not of some other copy."""
    if not isinstance(load, KubeletLoad):
        return False
    return bool(load.service or (load.files.is_node and load.definition.config is None))


@check(needs=_is_kubelet_of_node)
def around_kubelet(load: KubeletLoad) -> list[Finding]:
    """Report all findings of the node, since any of them may depend on one of the kubelet's settings."""
    with suppress(OSError, ConfigError):  # raised, for example, on a node without a runtime
        launch, version = discover(load.files), load.definition.release
        has_crio = is_crio_set_up(load.files, launch)
        if has_crio and (crio := crio_visit(load.files, launch, kubelet=version, asks_daemon=False)):
            crio.kubelet = crio.kubelet and crio.kubelet.with_load(load)
            return run_checks([crio.node()], crio_checks(), obeys_comments=False, keeps_order=True)
        visit = Visit(load.files, launch, kubelet=version, asks_daemon=False)
        # The write's load has been judged already, and weighs the versions as a write must.
        visit.kubelet = visit.kubelet and visit.kubelet.with_load(load)
        nodes = visit.nodes(visit.builds(None)[0])
        return run_checks(
            nodes,
            CHECKS,
            obeys_comments=False,
            keeps_order=True,
            weigh=partial(weighed_by_release, nodes, is_write=True),
        )
    return with_source_lines(unmet_needs(load), load.sources)


def _missing_on_this_machine(load: ContainerdLoad, launch: Launch) -> list[Finding]:
    """Warn of programs and files that the config needs, and that this machine lacks.

    These are only warnings: no containerd here reads the config, so it may be meant for another machine.
    """
    on_node = LoadOnNode(load, launch)
    if not on_node.shows_programs:
        return []
    findings = at_editable_lines(chain(missing_programs(load, launch), check_startup_files(on_node)), load)
    return with_source_lines((replace(found, severity="warning") for found in findings), on_node.sources)
