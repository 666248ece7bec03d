#!/usr/bin/env python3
"""Ask real kubelets whether they start with some files and flags, and record the answers in CASES.

    kubelet_starts.py early CASES KUBELET...           only inside .ci/node/private-node
    kubelet_starts.py whole CASES VM_DIR KUBELET...    starts each kubelet in .ci/node/vm

A case is {"main": text or null, "drop_ins": [text], "flags": [word]}. Its main file is BASE and that text.

`early` names a kubeconfig that does not exist, so a kubelet that takes its files exits there. It records the
minor versions that got so far in "passes", and the others in "fails". `whole` starts a kubelet beside
containerd for each minor version in a case's "starts" whose answer is still null. It stops after VM_BUDGET
seconds (400), so run it until no null is left.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
BASE = {
    "staticPodPath": "/etc/kubernetes/manifests",
    "authentication": "{webhook: {enabled: false}}",
    "authorization": "{mode: AlwaysAllow}",
}
MAIN, FOLDER = "/etc/kubelet.yaml", "/etc/kubelet.d"
ENVIRONMENT = {"KUBELET_CONFIG_DROPIN_DIR_ALPHA": "on"}
# No server answers there, and a kubelet starts all the same.
KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "current-context": "c",
    "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
}
LAST_TO_START = "Starting Kubelet Plugin Manager"


def read_cases(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_cases(path, cases):
    Path(path).write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))


def files_of(case):
    files = {f"{FOLDER}/{number}.conf": HEAD + text for number, text in enumerate(case.get("drop_ins", []))}
    if (main := case.get("main", "")) is not None:
        base = (f"{key}: {value}\n" for key, value in BASE.items() if not re.search(f"(?m)^{key}:", main))
        files[MAIN] = HEAD + "".join(base) + main
    return files


def flags_of(case, minor, root=""):
    flags = [f"--config={root}{MAIN}"] if case.get("main", "") is not None else []
    if case.get("drop_ins"):
        flags.append(f"--config-dir={root}{FOLDER}")
    if minor < 27:
        flags.append(f"--container-runtime-endpoint=unix://{root}/run/containerd/containerd.sock")
    return flags + case.get("flags", [])


def lay(case, root):
    for name, text in files_of(case).items():
        Path(f"{root}{name}").parent.mkdir(parents=True, exist_ok=True)
        Path(f"{root}{name}").write_text(text)


def minor_of(kubelet):
    version = subprocess.run([kubelet, "--version"], capture_output=True, text=True, check=True).stdout
    return int(version.split(".")[1])


def ask_early(kubelet, minor, case):
    """Whether a kubelet gets as far as its kubeconfig, and its config if it logs that."""
    with tempfile.TemporaryDirectory() as root:
        lay(case, root)
        missing = [
            f"--{name}={root}/missing" for name in ("kubeconfig", "tls-cert-file", "tls-private-key-file")
        ]
        line = [kubelet, "-v=5", *flags_of(case, minor, root), *missing]
        ran = subprocess.run(line, capture_output=True, text=True, timeout=60, env=ENVIRONMENT, check=False)
    config = re.search(r'(?s)"KubeletConfiguration" configuration=<\n(.*?)\n >', ran.stderr)
    passes = re.search(
        r"invalid kubeconfig|No valid client certificate|unable to load kubeconfig", ran.stderr
    )
    return bool(passes), config and json.loads(config[1].replace(root, ""))


def record_early(path, *kubelets):
    cases, minors = read_cases(path), {kubelet: minor_of(kubelet) for kubelet in kubelets}
    for case in (case for case in cases if "passes" not in case):
        answers = {minor: ask_early(kubelet, minor, case)[0] for kubelet, minor in minors.items()}
        case["passes"] = [minor for minor, passes in answers.items() if passes]
        case["fails"] = [minor for minor, passes in answers.items() if not passes]
    write_cases(path, cases)


def start_whole(minor, case):
    """Whether a kubelet starts all its parts and stays up, and its last words. None if time runs out.

    Each kubelet has its own network and state, so that two can run at once.
    """
    root = tempfile.mkdtemp()
    lay(case, root)
    os.makedirs(f"{root}/run"), os.symlink("/run/containerd", f"{root}/run/containerd")
    alone = 'mount -t tmpfs tmpfs /var/lib/kubelet; ip link set lo up; exec "$@"'
    line = [f"/job/kubelet-{minor}", "--cert-dir=/job/pki", *flags_of(case, int(minor), root)]
    log, deadline = Path(root, "log"), time.monotonic() + 40
    with log.open("w") as output:
        command = ["unshare", "--net", "--mount", "sh", "-c", alone, "sh", *line]
        kubelet = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | ENVIRONMENT)
    while kubelet.poll() is None and LAST_TO_START not in log.read_text() and time.monotonic() < deadline:
        time.sleep(0.3)
    is_late = time.monotonic() >= deadline
    if kubelet.poll() is None:
        time.sleep(1)
    is_up = kubelet.poll() is None
    kubelet.kill(), kubelet.wait()
    errors = re.findall(r"(?m)^(?:panic:|Error:|[EF]\d{4} ).*", log.read_text())
    return None if is_late else is_up, "" if is_up or not errors else errors[-1][-250:]


def in_guest():
    for folder in ("/var/lib/kubelet", BASE["staticPodPath"]):
        os.makedirs(folder, exist_ok=True)
    Path("/etc/kubeconfig").write_text(json.dumps(KUBECONFIG))
    subprocess.run("use-containerd 1 && systemctl start containerd", shell=True, check=True)
    deadline = time.monotonic() + int(Path("budget").read_text())

    def answer(question):
        number, minor, case = question
        if time.monotonic() < deadline:
            os.write(1, (json.dumps([number, minor, *start_whole(minor, case)]) + "\n").encode())

    questions = [
        (number, minor, case)
        for number, case in enumerate(read_cases("cases.jsonl"))
        for minor, starts in case.get("starts", {}).items()
        if starts is None and Path(f"kubelet-{minor}").exists()
    ]
    start_whole(questions[0][1], {})  # this makes the serving certificate and the pods' cgroups
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(answer, questions))


def record_whole(path, vm_dir, *kubelets):
    cases, vm = read_cases(path), Path(__file__).resolve().parents[2] / ".ci/node/vm"
    with tempfile.TemporaryDirectory() as job:
        shutil.copy(__file__, f"{job}/run")
        write_cases(f"{job}/cases.jsonl", cases)
        Path(job, "budget").write_text(os.environ.get("VM_BUDGET", "400"))
        for kubelet in kubelets:
            shutil.copy(kubelet, f"{job}/kubelet-{minor_of(kubelet)}")
        with subprocess.Popen([vm, "run", vm_dir, job], stdout=subprocess.PIPE, text=True) as guest:
            for line in guest.stdout:
                print(line, end="", flush=True)
                if line.startswith("["):
                    number, minor, starts, _ = json.loads(line)
                    cases[number]["starts"][minor] = starts
                    write_cases(path, cases)


if __name__ == "__main__":
    if Path("/usr/share/vm").is_dir() and Path.cwd() == Path("/job"):
        in_guest()
    elif len(sys.argv) > 3 and sys.argv[1] in ("early", "whole"):
        (record_early if sys.argv[1] == "early" else record_whole)(*sys.argv[2:])
    else:
        sys.exit(__doc__)
