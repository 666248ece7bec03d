"""A sound node: containerd with drop-ins and registries, a network, and kubeadm's kubelet."""

from pathlib import Path

import workloads

HOSTS = """\
server = "https://registry-{number}.example"
[host."https://mirror-{number}.example"]
capabilities = ["pull", "resolve"]
"""
FILES = {
    "etc/containerd/config.toml": """\
version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
""",
    "etc/cni/net.d/10-pods.conflist": '{"cniVersion": "1.0.0", "name": "pods", "plugins": '
    '[{"type": "bridge", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}',
    "usr/lib/systemd/system/containerd.service": "[Service]\nExecStart=/usr/bin/containerd\n",
    "usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n",
    "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": """\
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS
""",
    "etc/kubernetes/kubelet.conf": """\
apiVersion: v1
kind: Config
clusters: [{name: kubernetes, cluster: {server: "https://10.0.0.1:6443"}}]
users: [{name: node, user: {}}]
contexts: [{name: node, context: {cluster: kubernetes, user: node}}]
current-context: node
""",
    "var/lib/kubelet/kubeadm-flags.env": 'KUBELET_KUBEADM_ARGS="--node-ip=10.0.0.2"\n',
    "var/lib/kubelet/config.yaml": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n",
}
PROGRAMS = [f"usr/bin/{name}" for name in ("containerd", "containerd-shim-runc-v2", "runc", "kubelet")]
PROGRAMS += ["opt/cni/bin/bridge", "opt/cni/bin/host-local", "opt/cni/bin/loopback"]


def write_whole_host(root: Path) -> Path:
    """The usual node, with what a real host has beside it: /run, and many other units."""
    for number in range(250):
        unit = f"usr/lib/systemd/system/other-{number}.service"
        workloads.write_files(root, {unit: f"[Service]\nExecStart=/usr/bin/other-{number}\n"})
    (root / "run").mkdir()
    return write_node(root, 10, 20)


def write_node(root: Path, drop_ins: int, registries: int) -> Path:
    files, programs = dict(FILES), list(PROGRAMS)
    for number in range(1, drop_ins + 1):
        files[f"etc/containerd/conf.d/{number:05}.toml"] = workloads.RUNTIME.format(number=number)
        programs.append(f"opt/vendor-{number}/bin/runtime")
    for number in range(1, registries + 1):
        files[f"etc/containerd/certs.d/registry-{number}.example/hosts.toml"] = HOSTS.format(number=number)
    workloads.write_files(root, files | dict.fromkeys(programs, ""))
    for name in programs:
        (root / name).chmod(0o755)
    return root
