"""A small node with one static pod, for the scripts that run inside the emulated machine."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

KUBELET = "/var/lib/kubelet/config.yaml"
FLAGS = "/etc/default/kubelet"
CONTAINERD = "/etc/containerd/config.toml"
NETWORK = "/etc/cni/net.d/10-pods.conflist"
FILES = {
    CONTAINERD: """version = 2
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
""",
    NETWORK: """{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true,
   "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
""",
    KUBELET: """apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
staticPodPath: /etc/kubernetes/manifests
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
""",
    FLAGS: "",
}


def sh(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=False).stdout.strip()


def lay(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, sh("journalctl -u kubelet -n 8 -o cat")
        time.sleep(1)


def add_pod(name, spec=None, **container):
    container = {"name": name, "image": "example.test/busybox:1", **container}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0, **(spec or {})}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    lay({f"/etc/kubernetes/manifests/{name}.json": json.dumps(pod)})


def running_tasks():
    """A pod that runs has two: its sandbox and its container."""
    return sh("ctr -n k8s.io tasks ls").count("RUNNING")


def set_up():
    lay(FILES)
    sh("systemctl start containerd; ctr -n k8s.io images import /usr/share/vm/images.tar")


def taken_port(port):
    """A socket that listens on the port, and never answers."""
    return socket.create_server(("", port))


def confmerge(*words, prefix=()):
    """Run the command, and return its exit code and its JSON."""
    line = [*prefix, sys.executable, "-m", "confmerge", *words, "--format", "json"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


# Runs a command as a container would that has the host at /host, and neither its network nor its processes.
IN_CONTAINER = [
    *("unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c"),
    'mkdir -p /host && mount --rbind / /host && mount -t tmpfs none /run && exec "$@"',
    "sh",
]
