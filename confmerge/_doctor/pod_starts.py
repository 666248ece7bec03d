"""Tell from the journals and from CRI whether every new pod fails, or only some pod by its own fault."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from .._checks.findings import Finding, finding, some_of
from .._formats.go_logs import QUOTED, LogLine, unquoted
from .._model.errors import Origin
from ..containerd._node import cri
from .inquiry import Inquiry
from .live_faults import PODS_FAILING

# The messages that `failed_pods` reads, for journalctl to pick out.
POD_LINES = r"Error syncing pod|Pod admission denied|Failed to admit pod|RunPodSandbox for .* failed"
Stage = Literal["admission", "sandbox", "image", "container", "own"]
# By the reasons in pkg/kubelet/container/sync_result.go and pkg/kubelet/images/types.go. Any other reason,
# such as `CreateContainerConfigError` for a missing Secret, is the pod's own.
_STAGES: dict[str, Stage] = {
    "CreatePodSandboxError": "sandbox",
    "ConfigPodSandboxError": "sandbox",
    "ErrImagePull": "image",
    "ImageInspectError": "image",
    "CreateContainerError": "container",
    "RunContainerError": "container",
}
_BACK_OFFS = ("CrashLoopBackOff", "ImagePullBackOff")  # these only say that an earlier failure still stands
_BEFORE_SANDBOX = r"failed to ensure that the pod|error making pod data directories"
_NO_SUCH_RUNTIME = r"no runtime for|failed to find runtime handler|RuntimeClass"
_IN_OCI_RUNTIME = r"OCI runtime|container create failed"  # as containerd and CRI-O say it
# The causes that lie in a pod's manifest or its image, or that pass by themselves.
_OWN_CAUSES: dict[Stage, str] = {
    "admission": r"NodeAffinity|NodeName|NodePorts|PodOS|Sysctl|AppArmor|Taint",
    "sandbox": rf"(?i){_NO_SUCH_RUNTIME}|sysctl|/proc/sys/|user ?namespace|userns|seccomp|apparmor|annotation"
    r"|multus|portmap|hostport|bandwidth|FQDN|hostname|OOM-killed|memory limit|cpu\.max|cfs_quota"
    r"|is reserved for|name is reserved|context canceled|privileged",
    "image": r"not found|denied|unauthorized|Forbidden",
    "container": r"exec: |no command specified|is reserved for|context canceled|OOM-killed"
    r"|name is reserved|executable file .* not found"
    r"|no (users|groups) found|unable to find (user|group)",
    "own": "",
}
_MANY_WORKLOADS = 3  # if as many sandboxes fail with one of those words, the cause lies in none of the pods
_RETRY_SECONDS = 20.0  # the kubelet tries again about every 12 s
_FRESH_SECONDS = 90.0  # one try may wait for a registry
_TOGETHER_SECONDS = 60.0  # pods that start this close to each other have met the same node


@dataclass
class FailedPod:
    """A pod's failures since it last got further. `stage` and `cause` are those of the latest."""

    uid: str
    name: str
    stage: Stage
    cause: str
    times: list[float] = field(default_factory=list)

    @property
    def workload(self) -> str:
        """The name without the endings by which a controller tells its replicas apart."""
        return re.sub(r"(-[b-df-hj-np-tv-z2-9]{5,10}|-\d+)+$", "", self.name)

    @property
    def is_of_network(self) -> bool:
        """containerd has the first wording, and CRI-O the second."""
        return "setup network" in self.cause or "pod network sandbox" in self.cause

    @property
    def is_rejected_under_pressure(self) -> bool:
        return self.stage == "admission" and "Pressure" in self.cause

    @property
    def own_word(self) -> str | None:
        """The part of the cause that suggests a fault of the pod itself."""
        found = re.search(_OWN_CAUSES[self.stage], self.cause)
        return found[0] if found else None

    @property
    def is_fresh(self) -> bool:
        """Whether the pod is still being tried. One that was rejected is never tried again."""
        pause = self.times[-1] - self.times[-2] if self.times[1:] else 0
        return self.stage == "admission" or time.time() - self.times[-1] < max(_FRESH_SECONDS, 2 * pause)


FailedBefore = Callable[[float], list[FailedPod]]  # gives the pods that failed shortly before a time


def failed_pods(lines: Sequence[LogLine]) -> list[FailedPod]:
    """The pods that the kubelet's or containerd's lines show to have failed."""
    pods: dict[str, FailedPod] = {}
    for line in lines:
        if not (failure := _failure_in(line)):
            continue
        pod = pods.get(failure.uid)
        has_moved_on = pod and failure.stage != pod.stage and (failure.cause or pod.stage == "sandbox")
        if not pod or has_moved_on:
            pod = pods[failure.uid] = failure
        pod.cause = failure.cause or pod.cause
        pod.times.append(line.time)
    return list(pods.values())


def _failure_in(line: LogLine) -> FailedPod | None:
    """The failure that a line reports. A back-off has no cause."""
    name = line.fields.get("pod", "")
    uid = line.fields.get("podUID", name)
    if line.text.startswith("RunPodSandbox for ") and line.error:
        parts = {key.lower(): value for key, value in re.findall(r'(\w+):"?([\w.-]+)', line.text)}
        name = f"{parts.get('namespace')}/{parts.get('name')}"
        return FailedPod(parts.get("uid", name), name, "sandbox", _plain(line.error))
    # A rejection may be logged in both ways, and the second has no UID.
    if line.text.startswith("Pod admission denied"):
        return FailedPod(
            name, name, "admission", f"{line.fields.get('reason')}: {line.fields.get('message')}"
        )
    if line.text.startswith("Failed to admit pod") and name:
        return FailedPod(name, name, "admission", line.error or line.fields.get("nodeCondition", line.text))
    if not line.text.startswith("Error syncing pod"):
        return None
    if re.match(_BEFORE_SANDBOX, line.error):
        return FailedPod(uid, name, "sandbox", line.error)
    results = re.findall(rf'failed to "(?!Kill)\w+" for {QUOTED} with ([^:]+): ({QUOTED})', line.error)
    for reason, cause in results:
        if reason not in _BACK_OFFS:
            return FailedPod(uid, name, _STAGES.get(reason, "own"), _plain(unquoted(cause)))
    return FailedPod(uid, name, "own", "") if results else None


def _plain(cause: str) -> str:
    """A cause without the wrappings and IDs that each layer adds."""
    cause = re.sub(r'^Failed to create sandbox for pod "[^"]*": |rpc error: code = \w+ desc = ', "", cause)
    return re.sub(r' "(?:[0-9a-f]{64}|[\w.-]+\([0-9a-f-]+\))"', "", cause)


class PodStarts:
    """The pods that CRI has, against those that have failed. Each method raises `OSError` if CRI fails."""

    def __init__(self, inquiry: Inquiry, socket: str) -> None:
        self._inquiry, self._socket = inquiry, socket
        self._on_host: dict[str, bool] = {}

    @property
    def has_ready_sandbox(self) -> bool:
        return any(sandbox.is_ready for sandbox in self._sandboxes)

    @cached_property
    def _sandboxes(self) -> list[cri.PodSandbox]:
        return cri.sandboxes(self._socket)

    @cached_property
    def _containers(self) -> list[cri.Container]:
        return cri.containers(self._socket)

    def findings(
        self, failed: list[FailedPod], failed_before: FailedBefore, unit: Origin
    ) -> Iterator[Finding]:
        """Report the pods that still fail, unless the node has started another pod since they began to."""
        fresh = [pod for pod in failed if pod.is_fresh]
        uids = {pod.uid for pod in fresh}
        suspects = [pod for pod in fresh if self._is_suspect(pod, uids, failed_before)]
        if not suspects:
            return
        others_run = any(container.is_running for container in self._containers)
        of_node = [pod for pod in suspects if not self._is_own_fault(pod, suspects, others_run)]
        if others_run:
            of_node = self._telling(of_node, uids)
        if of_node:
            yield self._node_fails(of_node, unit)
        elif pods := [pod for pod in suspects if pod.stage != "own" or not others_run]:
            message = f"no pod has started since {_names(pods)} failed, but the fault may be the pod's own"
            help = "see `kubectl describe pod`; if another pod starts here, the node is sound"
            message = self._inquiry.quoting(message, _latest(pods).cause)
            yield finding(PODS_FAILING, unit, message, help, severity="note" if others_run else "warning")

    def _node_fails(self, pods: list[FailedPod], unit: Origin) -> Finding:
        last = _latest(pods)
        # If containers start and exit, the one setting that reaches into them all is the likeliest cause.
        line = self._inquiry.line_for(last.cause or "base_runtime_spec", kubelet=True, runtime=True)
        if not line and last.is_of_network:
            line = next(map(Origin, self._inquiry.node.networks), None)
        message = f"every new pod {'is rejected' if last.stage == 'admission' else 'fails'} ({_names(pods)})"
        cause = last.cause or "no container stays up; see their logs under /var/log/pods"
        runtime = self._inquiry.node.runtime_name
        help = f"mend {'this' if line else 'that'}; a setting of {runtime} or the kubelet needs its restart"
        return finding(PODS_FAILING, line or unit, self._inquiry.quoting(message, cause), help)

    def _is_suspect(self, pod: FailedPod, failing: set[str], failed_before: FailedBefore) -> bool:
        """Whether the pod has not got further since it failed, and no other has since it first failed."""
        own = self._last_success(pod, failing, is_own=True)
        others = self._last_success(pod, failing, is_own=False)
        first = next((failure for failure in pod.times if failure > own), None)
        if first is None or others > first:
            return False
        # The lines at hand are only the recent ones, and the pod may have been failing for days.
        earlier = failed_before(others) if others > own else []
        return not any(
            (old.uid, old.stage) == (pod.uid, pod.stage) and old.times[-1] > own for old in earlier
        )

    def _telling(self, pods: list[FailedPod], failing: set[str]) -> list[FailedPod]:
        """Of the pods that fail while older ones run, those that show that the node has broken since.

        Most steps of a sandbox are the same for every pod, so one pod is enough, unless it has failed
        once and was not tried again. What the OCI runtime is given differs from pod to pod, so there it takes
        two workloads.
        """
        times = [failure for pod in pods if pod.stage == "sandbox" for failure in pod.times]
        goes_on = len(times) > 1 or any(time.time() - failure < _RETRY_SECONDS for failure in times)
        telling, doubtful = [], []
        for pod in pods:
            is_in_runtime = re.search(_IN_OCI_RUNTIME, pod.cause) and "cgroupsPath" not in pod.cause
            if pod.stage == "container" or is_in_runtime:
                if self._last_success(pod, failing, is_own=False) < pod.times[0] - _TOGETHER_SECONDS:
                    doubtful.append(pod)
            elif (pod.stage == "sandbox" and goes_on) or pod.is_rejected_under_pressure:
                telling.append(pod)
        return telling + (doubtful if len({pod.workload for pod in doubtful}) > 1 else [])

    def _last_success(self, pod: FailedPod, failing: set[str], *, is_own: bool) -> float:
        """When this pod, or else any other, last passed the stage at which this one fails. 0 if never."""
        sandboxes = {one.id: one for one in self._sandboxes if (one.pod_uid == pod.uid) == is_own}
        containers = [container for container in self._containers if container.sandbox_id in sandboxes]
        if pod.stage not in ("admission", "sandbox"):
            # A container that could not be started is listed as one that has exited.
            return max(
                (
                    one.created
                    for one in containers
                    if one.is_running or (one.has_exited and sandboxes[one.sandbox_id].pod_uid not in failing)
                ),
                default=0.0,
            )
        used = {container.sandbox_id for container in containers}
        for one in sorted(sandboxes.values(), key=lambda one: -one.created):
            # A pod on the host's network says nothing of CNI.
            if (one.is_ready or one.id in used) and not (pod.is_of_network and self._has_host_network(one)):
                return one.created
        return 0.0

    def _has_host_network(self, sandbox: cri.PodSandbox) -> bool:
        if sandbox.id not in self._on_host:
            self._on_host[sandbox.id] = False
            with suppress(FileNotFoundError):  # it has been deleted since it was listed
                self._on_host[sandbox.id] = cri.has_host_network(self._socket, sandbox)
        return self._on_host[sandbox.id]

    def _is_own_fault(self, pod: FailedPod, suspects: list[FailedPod], others_run: bool) -> bool:
        """Whether the cause lies in the pod, or names a runtime that only some pods ask for."""
        if not pod.cause:  # its containers start and exit, which is the node's doing if no other runs
            return others_run
        if pod.stage == "sandbox" and "sandbox image" in pod.cause:
            return False
        if any(name in pod.cause for name in self._inquiry.node.words_of_other_runtimes):
            return True
        # Where nothing runs, or many fail alike, a word such as "seccomp" more likely means a setting.
        alike = {one.workload for one in suspects if (one.stage, one.own_word) == (pod.stage, pod.own_word)}
        if pod.stage == "sandbox" and (not others_run or len(alike) >= _MANY_WORKLOADS):
            return bool(re.search(_NO_SUCH_RUNTIME, pod.cause))
        return pod.own_word is not None


def _latest(pods: list[FailedPod]) -> FailedPod:
    return max(pods, key=lambda pod: pod.times[-1])


def _names(pods: list[FailedPod]) -> str:
    return some_of([pod.name for pod in pods], 3)
