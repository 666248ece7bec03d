"""Judge predictions by what a running containerd did: whether it came up, and where it pulled from."""

from confmerge import ConfigError, containerd

from .nodes import MAIN, RUNTIME_PROGRAMS, make_node, run_command

NETWORK = '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge"}]}'
PROGRAMS = [*RUNTIME_PROGRAMS, "/opt/cni/bin/bridge", "/opt/cni/bin/loopback"]


def judge_boot(case, release):
    """There is an error if and only if the daemon or its CRI did not come up.

    `check` reads only the config, so a fault that lies in another file is for `doctor` to find.
    """
    result = case["results"][release]
    is_broken = result["verdict"] != "ok"
    if is_broken and case["needs_files"]:
        findings = _doctor_findings(case["files"], release)
    else:
        checked = containerd.check(MAIN, release, root=make_node(case["files"]))
        findings = [(found.code, found.severity) for found in checked]
    errors = [code for code, severity in findings if severity == "error"]
    if is_broken and not errors and "cri-disabled" not in dict(findings):
        return f"missed: {result['log']}"
    if errors and not is_broken:
        return f"false alarm: {errors}"
    return None


def _doctor_findings(files, release):
    """Return the (code, severity) of each finding, on a node that is sound apart from these files."""
    if not any(name.startswith("/etc/cni") for name in files):
        files = files | {"/etc/cni/net.d/10-pods.conflist": NETWORK}
    _, report = run_command("doctor", "--root", make_node(files, PROGRAMS), "--containerd", release)
    return [(found["code"], found["severity"]) for found in report["findings"]]


def judge_pull(case, release):
    """The URLs are the same and in order, and the same ones skip certificate checks."""
    result = case["results"][release]
    tls = result.get("tls", {})
    expected = [(url, tls.get(str(index)) == "skip") for index, url in enumerate(result["requests"])]
    try:
        root = make_node(case["files"])
        endpoints = containerd.resolve_image(case["image"], MAIN, release, root=root).endpoints
    except ConfigError:
        endpoints = []  # a pull that cannot start makes no request
    predicted = [(each.url, each.skip_verify and each.url.startswith("https:")) for each in endpoints]
    return None if predicted == expected else f"expected {expected}, got {predicted}"
