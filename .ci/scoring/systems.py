"""Judge `dump --system` by what the kubelet, CRI-O, NetworkManager and systemd made of the same files."""

import json

from .nodes import make_node, run_command

RECORDED_SYSTEMD_KEYS = ("ExecStart", "Environment", "EnvironmentFile")


def judge(case, system):
    """The command fails if the program refused the files. Else the values that the files set are the same."""
    root = make_node(case["files"])
    exit_code, config = run_command("dump", *_arguments(case, system), "--system", system, "--root", root)
    if bool(exit_code) != ("error" in case):
        return f"exit {exit_code}, but {system}: {case.get('error', 'accepts it')}"
    if exit_code:
        return None
    values = {key: value for key, value in _leaves(config).items() if key not in (("apiVersion",), ("kind",))}
    if system == "systemd":
        values = {key: value for key, value in values.items() if key[1] in RECORDED_SYSTEMD_KEYS}
    return None if values == _leaves(case["expected"]) else f"expected {case['expected']}, got {config}"


def _arguments(case, system):
    if system == "kubelet":
        return ["--drop-ins", "/etc/kubernetes/kubelet.conf.d"]
    if system == "systemd":
        # A refused case does not name its unit.
        guessed = "kubelet.service" if "kubelet" in json.dumps(case["files"]) else "containerd.service"
        return [case.get("unit", guessed)]
    return []


def _leaves(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name, item in value.items() for key, leaf in _leaves(item, (*path, name)).items()}
