"""Hold `confmerge doctor` to real daemons: doctor_nodes.py NODE_TOOLS DEBIAN_TREE CONTAINERD...

On a private node, doctor runs with no arguments. Then containerd is started with its unit's command.
doctor must give an error if and only if CRI or its network does not get ready, and else be clean.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confmerge.systems import systemd

sys.path.insert(0, str(Path(__file__).parent.parent))
from sampling import take_sample

MAIN, NETWORK = "/etc/containerd/config.toml", "/etc/cni/net.d/10-pods.conflist"
DROP_IN = "/etc/systemd/system/containerd.service.d/a.conf"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNC = f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
RUNC += "options.SystemdCgroup = true\n"
BRIDGE = {"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}
CHAIN = json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [BRIDGE, {"type": "portmap"}]})
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: systemd\n"
PROGRAM = "#!/bin/sh\n"


def config(top="", runc=""):
    """It names no bin_dir, so doctor must learn it from the binary: later Debian builds move it."""
    return {MAIN: f"version = 2\n{top}\n{RUNC}{runc}\n"}


def flags(words):
    return {DROP_IN: f"[Service]\nExecStart=\nExecStart=/usr/bin/containerd {words}\n"}


def spec(text):
    return config(runc='base_runtime_spec = "/etc/spec.json"') | {"/etc/spec.json": text}


def pair(key):
    return config(
        f'[grpc]\ntcp_address = "127.0.0.1:10010"\ntcp_tls_cert = "/etc/a.crt"\ntcp_tls_key = "{key}"'
    )


def snapshotter(name):
    table = f'[plugins."io.containerd.snapshotter.v1.{name}"]\nroot_path = "/opt/file/a"'
    return config(table) | {"/opt/file": ""}


UNLIMITED = '{"linux": {"namespaces": [{"type": "mount"}]}, '
UNLIMITED += '"process": {"rlimits": [{"hard": 18446744073709551615}]}} more'
NRI = config('[plugins."io.containerd.nri.v1.nri"]\ndisable = false')
SOUND = config() | {NETWORK: CHAIN, "/var/lib/kubelet/config.yaml": KUBELET}
# Each is sound on every build, or on none, or says that the builds differ.
NODES = {
    "sound": ({}, True),
    "as Debian ships it": ({MAIN: "PACKAGED", "/var/lib/kubelet/config.yaml": None}, True),
    "another main file": (flags("-c /etc/b.toml") | {MAIN: "[", "/etc/b.toml": SOUND[MAIN]}, True),
    "a flag mends root": (flags("--root=/var/lib/b") | config('state = "/var/lib/containerd"'), True),
    "unlimited rlimit": (spec(UNLIMITED), True),
    "a key pair": (pair("/etc/a.key"), True),
    "a later file is broken": ({"/etc/cni/net.d/20.conf": "{"}, True),
    "unknown flag": (flags("--debug"), False),
    "bad log level": (flags("-l loud"), False),
    "main file is gone": (flags("--config /etc/b.toml"), False),
    "socket is a folder": ({"/run/containerd/containerd.sock/a": ""}, False),
    "another's key": (pair("/etc/b.key"), False),
    "negative rlimit": (spec('{"process": {"rlimits": [{"hard": -1}]}}'), False),
    "spec with a BOM": (spec("\ufeff{}"), False),
    "CRI disabled": (config('disabled_plugins = ["io.containerd.grpc.v1.cri"]'), False),
    "no network": ({NETWORK: None}, False),
    "chain as .json": ({"/etc/cni/net.d/05.json": CHAIN}, False),
    "first file is empty": ({"/etc/cni/net.d/05.conflist": ""}, False),
    "native's root": (snapshotter("native"), None),
    "btrfs's root": (snapshotter("btrfs"), None),
    "NRI plugin's name": (NRI | {"/opt/nri/plugins/logger": PROGRAM}, None),
}


def on_node(tools, debian, binary, name):
    assert os.getpid() == 1, "only for a private node"
    top = Path("/run/.usr")
    (top / "bin").mkdir(parents=True)
    shutil.copy(binary, top / "bin/containerd")
    layers = f"lowerdir={top}:{debian}/usr:/usr"
    subprocess.run(["mount", "-t", "overlay", "overlay", "-o", layers, "/usr"], check=True)
    for path, text in (SOUND | NODES[name][0]).items():
        if text is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(Path(debian + path).read_text() if text == "PACKAGED" else text)
            Path(path).chmod(0o755 if text == PROGRAM else 0o644)
    if b"/usr/lib/cni" not in subprocess.check_output(["containerd", "config", "default"]):
        Path("/opt/cni").mkdir(exist_ok=True)
        Path("/opt/cni/bin").symlink_to("/usr/lib/cni")
    if "key" in name:
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
        for stem in ("/etc/a", "/etc/b"):
            subprocess.run(
                [*make.split(), "-out", f"{stem}.crt", "-keyout", f"{stem}.key"],
                check=True,
                capture_output=True,
            )

    def doctor():
        line = [sys.executable, "-m", "confmerge", "doctor", "--format", "json"]
        return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=False).stdout)

    report, ask = doctor(), runpy.run_path(f"{tools}/boot")["_ask_cri"]
    command = systemd.load("containerd").value("Process.Arguments")
    daemon = subprocess.Popen(command, cwd="/", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    deadline, status, trouble = time.monotonic() + 30, None, ""
    while daemon.poll() is None and not status and time.monotonic() < deadline:
        time.sleep(0.1)
        status, now = ask()
        if now.startswith("gRPC answers") and now != trouble:  # 1.x says so while CRI is still starting
            deadline = time.monotonic() + (15 if NODES[name][1] else 3)
        trouble = now
    time.sleep(0.3)  # some die just after they answer
    works = bool(status and all(status["conditions"][each] for each in ("RuntimeReady", "NetworkReady")))
    works = works and daemon.poll() is None
    running = doctor()["findings"] if works else []
    print(json.dumps({"works": works, "node": report["node"], "findings": report["findings"] + running}))


def judge(tools, debian, binary, name):
    line = [f"{tools}/private-node", sys.executable, __file__, "--on-node", tools, debian, binary, name]
    seen = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
    found = [(each["severity"], each["code"]) for each in seen["findings"] if each["severity"] != "note"]
    is_sound, has_error = NODES[name][1], any(severity == "error" for severity, _ in found)
    agrees = has_error != seen["works"] and is_sound in (None, seen["works"]) and not (is_sound and found)
    knows = seen["node"]["release"] == binary.rpartition("-")[2] and seen["node"]["unit"]
    if not (agrees and knows):
        return (
            f"{name} ({Path(binary).name}): works is {seen['works']}, doctor says {found} of {seen['node']}"
        )
    return None


def main(tools, debian, *binaries):
    jobs = [(os.path.abspath(tools), debian, binary, name) for binary in binaries for name in NODES]
    jobs = take_sample(jobs, name=lambda job: (Path(job[2]).name, job[3]))
    with ThreadPoolExecutor(2) as pool:
        differences = list(filter(None, pool.map(lambda job: judge(*job), jobs)))
    print(*differences, f"{len(jobs) - len(differences)} nodes agree, {len(differences)} differ", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(on_node(*sys.argv[2:]) if sys.argv[1] == "--on-node" else main(*sys.argv[1:]))
