"""The kubelet against its node: its unit and its program, and then all that each version needs to start."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from .._checks.check import check, codes_in
from .._checks.findings import Finding, finding, from_error
from .._checks.runner import cannot_check
from .._checks.shared_codes import NOT_CHECKED
from .._host.files import clean, naming_failures
from .._host.search_path import SYSTEM_PATH, find_program
from .._model.errors import UNREADABLE_FILE, ConfigError, Origin, Related
from .._model.frozen import replace
from ..containerd._boot.programs import MISSING_PROGRAM, why_missing
from ..systems._kubelet.judging import judged
from ..systems._kubelet.load import KubeletLoad
from ..systems._kubelet.startup import Startup
from ..systems.systemd import Service
from . import kubelet_files, kubelet_kubeconfig, kubelet_machine, kubelet_providers, kubelet_states
from .kubelet_start import KubeletStart
from .runtime_node import RuntimeNode
from .surroundings import Surroundings

_UNIT = "kubelet.service"
# In the order in which the kubelet comes to them, each with what it reads.
_NEEDS: dict[Callable[[KubeletStart], Iterator[Finding]], str] = {
    kubelet_machine.cgroup_version: "the node's cgroups",
    kubelet_files.lock_file: "the kubelet's lock file",
    kubelet_files.serving_certificate: "the kubelet's certificate",
    kubelet_kubeconfig.kubeconfigs: "the kubelet's kubeconfig",
    kubelet_files.client_ca: "the kubelet's client CA",
    kubelet_files.image_service: "the kubelet's image service",
    kubelet_machine.reserved_hardware: "the node's CPUs",
    kubelet_machine.swap: "the node's swap",
    kubelet_machine.named_cgroups: "the node's cgroups",
    kubelet_providers.credential_providers: "the kubelet's credential providers",
    kubelet_files.data_folders: "the kubelet's folders",
    kubelet_states.manager_states: "the kubelet's state",
    kubelet_machine.capacity: "the node's capacity",
    kubelet_machine.kernel_settings: "the kernel's settings",
    kubelet_files.static_pods: "the kubelet's static pods",
    kubelet_files.resolver_config: "the kubelet's resolvConf",
}
# These report only what a line asks for, and no default that an unseen flag is likely to replace.
_FOLLOW_FROM_A_LINE = (
    kubelet_files.client_ca,
    kubelet_files.image_service,
    kubelet_files.resolver_config,
    kubelet_machine.kernel_settings,
    kubelet_machine.named_cgroups,
    kubelet_machine.reserved_hardware,
    kubelet_machine.capacity,
)
# If containerd's release is not known, one kubelet is examined beside each release.
_known: WeakKeyDictionary[KubeletLoad, dict[tuple[object, ...], list[Finding]]] = WeakKeyDictionary()


@check(
    *codes_in(kubelet_files, kubelet_kubeconfig, kubelet_machine, kubelet_providers, kubelet_states),
    NOT_CHECKED,
    subject="the kubelet",
)
def check_kubelet(node: RuntimeNode) -> Iterator[Finding]:
    """Report the kubelet's own faults, and what it needs of the node and does not find."""
    kubelet, distro = node.kubelet, node.launch.distro
    if not distro and not (kubelet and kubelet.service):
        yield from _masked_unit(node)
    if not kubelet:
        message = "no kubelet's files were read, so nothing was compared with its settings"
        help = "under a root, mount /var/lib/kubelet too"
        if distro:
            message, help = f"{distro.name} configures its kubelet, which was not looked at", "nothing to do"
        yield finding(NOT_CHECKED, Origin(distro.main if distro else _UNIT), message, help)
        return
    node.sources += kubelet.sources
    yield from (_with_naming_flag(found, kubelet.load) for found in kubelet.findings)
    if distro:
        message = f"{distro.name} gives its kubelet flags that no file shows, so only the files were judged"
        if distro.flag_folder:
            message = f"{distro.name} starts its kubelet with a script, so only its settings were judged"
        yield finding(NOT_CHECKED, Origin(distro.main), message, "nothing to do")
    elif not kubelet.load.is_command_known:
        message = "no unit shows the kubelet's command line, so only its usual files were read"
        yield finding(NOT_CHECKED, Origin(_UNIT), message, "under a root, mount /etc and /usr")
    if kubelet.service and node.shows_programs:
        yield from _missing_programs(kubelet.service, kubelet.load)
    if not distro:  # beside a distribution, the files may be left over from an earlier install
        is_asked = node.is_loaded and node.serves_kubelet
        driver = node.reported_cgroup_driver if is_asked else None
        yield from unmet_needs(kubelet.load, driver, has_socket=node.is_loaded and node.is_live)


def _with_naming_flag(found: Finding, load: KubeletLoad) -> Finding:
    """Relate a config file or folder that cannot be read to the flag that names it, which may be at fault."""
    if found.code == UNREADABLE_FILE:
        for name in ("--config", "--config-dir"):
            flag, path = load.flag(name), load.path_in_unit(name)
            if flag and path and clean(path) == clean(found.origin.file):
                return replace(found, related=(*found.related, Related(flag.origin, f"{name} names it")))
    return found


def _masked_unit(node: RuntimeNode) -> Iterator[Finding]:
    """Report a masked kubelet. If no files of a kubelet are there either, it is most likely not wanted."""
    unit = Service(node.files, _UNIT)
    if unit.search.unit_file:
        for found in map(from_error, unit.record.faults):
            is_configured = node.kubelet or unit.search.drop_ins
            yield found if is_configured else replace(found, severity="note")


def _missing_programs(service: Service, load: KubeletLoad) -> Iterator[Finding]:
    """Report the unit's program, and the kubelet behind a wrapper, if they cannot be run."""
    files, around = load.files, Surroundings(load.files, service)
    programs = {word.value: word for word in (service.executable, load.program) if word}
    for name, word in programs.items():
        if word is not service.executable and "/" not in name:
            continue  # a wrapper has a PATH of its own
        if not find_program(files, name, SYSTEM_PATH) and not around.command_that_may_mend(name):
            why, help = why_missing(files, name, list(SYSTEM_PATH), list(SYSTEM_PATH))
            why = why if "/" in name else "is not in the folders that systemd searches"
            message = f"{name} {why}, so the kubelet cannot start"
            related = [Related(Origin(name), "the program")] if "/" in name else []
            yield finding(MISSING_PROGRAM, word.origin, message, help or "install it", related)


def unmet_needs(load: KubeletLoad, driver: str | None = None, *, has_socket: bool = False) -> list[Finding]:
    """What a kubelet needs of its node, and does not find. This needs no runtime.

    `driver` is the cgroup driver that the runtime reports, and `has_socket` says that its socket is there.
    """
    if load.record.faults or (load.service and load.service.start_fault):
        return []
    known = _known.setdefault(load, {})
    if (driver, has_socket) not in known:
        around = Surroundings(load.files, load.service, has_socket=has_socket)
        known[driver, has_socket] = judged(load, lambda startup: _unmet(startup, around, driver))
    return known[driver, has_socket]


def _unmet(startup: Startup, around: Surroundings, driver: str | None) -> Iterator[Finding]:
    start = KubeletStart(startup, around, driver)
    for find, subject in _NEEDS.items():
        # Flags that no unit shows may overrule the files, and then the root may be any part of the node.
        is_certain = start.load.is_command_known or find is kubelet_states.manager_states
        if not (is_certain or (around.is_live and find in _FOLLOW_FROM_A_LINE)):
            continue
        try:
            with naming_failures(around.disk.root, _UNIT):
                for found in find(start):
                    is_in_doubt = found.severity == "error" and not is_certain
                    yield replace(found, severity="warning") if is_in_doubt else found
        except ConfigError as error:
            yield cannot_check(subject, error)
