"""Judge `doctor` on whole nodes."""

import runpy
from functools import cache
from pathlib import Path

from .cases import read_files
from .nodes import RUNTIME_PROGRAMS, make_node, run_command

NODE_SCRIPTS = Path(__file__).resolve().parents[1] / "node"
VM_PROGRAMS = [
    *RUNTIME_PROGRAMS,
    "/usr/bin/containerd-shim-runc-v1",  # containerd 1 ships it, and the machine keeps it under 2
    "/usr/bin/crun",
    "/usr/bin/kubelet",
    "/usr/lib/cni/bridge",
    "/usr/lib/cni/host-local",
    "/usr/lib/cni/loopback",
]


def judge_report(case, _):
    """The fixed node passes. The faulty node has a finding, at a faulty file, that the fixed node lacks."""

    def doctor(files, executables):
        root = make_node(files, executables)
        exit_code, report = run_command("doctor", "--root", root, "--containerd", case["release"])
        return exit_code, report["findings"]

    exit_code, on_fixed = doctor(case["files"] | case["fixed"], case["fixed_executables"])
    if exit_code:
        return f"false alarm on the fixed node: {_codes_above_notes(on_fixed)}"
    _, on_faulty = doctor(case["files"], case["executables"])
    known = {found["code"] for found in on_fixed}
    new = [found for found in on_faulty if found["code"] not in known]
    return None if _point_at(new, case["fault"]) else f"missed: {case['cause']}"


def judge_pod(case, _):
    """From the files alone, there is an error at a changed file if and only if no pod ran."""
    if case.get("needs_live_node"):
        return None
    scripts = [name for name, text in case["change"].items() if text and text.startswith("#!")]
    root = make_node(_vm_files() | case["change"], VM_PROGRAMS + scripts)
    releases = ["--containerd", case["release"], "--kubelet", case["kubelet"]]
    findings = run_command("doctor", "--root", root, *releases)[1]["findings"]
    if case["pod"] == "runs":
        allowed = ("note", "warning") if case.get("has_dead_setting") else ("note",)
        false_alarms = [found["code"] for found in findings if found["severity"] not in allowed]
        return f"false alarm: {false_alarms}" if false_alarms else None
    errors = [found for found in findings if found["severity"] == "error"]
    return None if _point_at(errors, case["change"]) else f"missed: {case['log']}"


def judge_live_node(case, _):
    """On the node itself, there was an error if and only if no pod ran.

    The cases are the output of `.ci/node/run-pods` with a pyz.
    """
    if case["pod"] == "unknown":
        return f"no verdict: {case['log']}"
    errors = [code for code, severity, *_ in case["doctor"] if severity == "error"]
    if bool(errors) == (case["pod"] == "fails"):
        return None
    return f"false alarm: {errors}" if errors else f"missed: {case['log']}"


def judge_sound_node(case, _):
    """A node that works gets no error or warning, but for the codes that the case lists as `true`."""
    root = make_node(case["files"], case["executables"])
    for folder in case["folders"]:
        (root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name, target in case["links"].items():
        link = root / name.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    release = ["--containerd", case["release"]] if case["release"] else []
    exit_code, report = run_command("doctor", "--root", root, *release)
    if exit_code == 2:
        return "refused"
    false_alarms = set(_codes_above_notes(report["findings"])) - set(case["true"])
    return f"false alarm: {sorted(false_alarms)}" if false_alarms else None


@cache
def _vm_files():
    """Return the files of the emulated node on which the pods were recorded, before a case's change."""
    laid_over = read_files(NODE_SCRIPTS / "vm-files")
    files = {name: text for name, text in laid_over.items() if name.startswith("/usr/lib/systemd/")}
    files["/usr/lib/systemd/system/containerd.service"] = "[Service]\nExecStart=/usr/bin/containerd\n"
    files["/etc/resolv.conf"] = ""
    return files | runpy.run_path(str(NODE_SCRIPTS / "run-pods"))["NODE"]


def _codes_above_notes(findings):
    return [found["code"] for found in findings if found["severity"] != "note"]


def _point_at(findings, files):
    return any(place["file"] in files for found in findings for place in [found, *found["related"]])
