"""Small nodes in the layouts of the distributions, and what each distribution does with its input.

The layouts and the models are model-written, after the upstream files that the table's rows name.
"""

import csv
import json
import re
from typing import NamedTuple

import tomli
import tomlkit
import yaml
from deepmerge import always_merger

from sound_nodes import HEAD, KUBELET, KUBELET_UNIT, NETWORK, PROGRAM, SOUND, UNIT, network
from support import CRI, IMAGES, MAIN, RUNTIME

KUBELET_FILE = HEAD + "cgroupDriver: systemd\n"
NO_UNITS = dict.fromkeys((UNIT, KUBELET_UNIT, KUBELET, MAIN))
V2 = SOUND[MAIN]
V3 = f'version = 3\n%s\n[{RUNTIME}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
V3 += "options.SystemdCgroup = true\n"
K3S, K3S_SOCKET = "/var/lib/rancher/k3s/agent/etc/containerd", "/run/k3s/containerd/containerd.sock"
MICROK8S, CANONICAL = "/var/snap/microk8s/current/args", "/var/snap/k8s/common/args"
KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"


def service(name, command, lines=""):
    """An enabled unit."""
    text = f"[Service]\nExecStart={command}\n{lines}"
    return {
        f"/etc/systemd/system/{folder}{name}.service": text for folder in ("", "multi-user.target.wants/")
    }


def kubelet_with(path, variables=None, flags=""):
    """A kubelet whose main file is at `path`, and whose other flags are in the file `variables`."""
    command = "/usr/bin/kubelet $FLAGS" + (f" --config={path}" if path else "")
    unit = f"[Service]\nExecStart={command}\n" + (f"EnvironmentFile={variables}\n" if variables else "")
    files = {KUBELET: None, KUBELET_UNIT: unit, path: KUBELET_FILE, variables: f'FLAGS="{flags}"\n'}
    return {name: text for name, text in files.items() if name}


def programs(folder):
    """containerd's programs in this folder alone."""
    names = ("containerd", "containerd-shim-runc-v2", "runc")
    return {f"/usr/bin/{name}": None for name in names} | {f"{folder}/{name}": PROGRAM for name in names}


def hosts_in(folder, table=IMAGES):
    return f'[{table}.registry]\nconfig_path = "{folder}"\n'


class Layout(NamedTuple):
    release: str
    changes: dict


_OTHER_SOCKET = "--container-runtime-endpoint=unix:///run/%s.sock"
LAYOUTS = {
    "kubeadm": Layout("1.7", {KUBEADM_FLAGS: ""}),
    "flags only": Layout(
        "1.7", kubelet_with(None, "/etc/default/kubelet", "--cgroup-driver=systemd --max-pods=30")
    ),
    "eks": Layout(
        "2.1",
        {MAIN: V3 % ""} | kubelet_with("/etc/kubernetes/kubelet/config.json", "/etc/eks/kubelet/environment"),
    ),
    "kops": Layout("1.7", {"/opt/kops/bin/nodeup": PROGRAM} | kubelet_with("/var/lib/kubelet/kubelet.conf")),
    "gke": Layout("1.7", kubelet_with("/home/kubernetes/kubelet-config.yaml")),
    "bottlerocket": Layout(
        "1.7", {"/etc/os-release": "ID=bottlerocket\n"} | kubelet_with("/etc/kubernetes/kubelet/config")
    ),
    "flatcar": Layout(
        "1.7",
        {
            MAIN: None,
            "/usr/share/containerd/config.toml": V2,
            UNIT: "[Service]\nEnvironment=A=/usr/share/containerd/config.toml\n"
            "ExecStart=/usr/bin/containerd --config ${A}\n",
        },
    ),
    "talos": Layout(
        "2.1",
        NO_UNITS
        | {
            "/etc/os-release": "ID=talos\n",
            MAIN: 'version = 3\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n',
            "/etc/cri/containerd.toml": 'version = 3\nimports = ["/etc/cri/conf.d/cri.toml"]\n',
            "/etc/cri/conf.d/cri.toml": V3 % "" + hosts_in("/etc/cri/conf.d/hosts"),
            "/etc/kubernetes/kubelet.yaml": KUBELET_FILE,
        },
    ),
    "k3s": Layout(
        "1.7",
        NO_UNITS
        | programs("/var/lib/rancher/k3s/data/current/bin")
        | service("k3s-edge", "/usr/local/bin/k3s agent")
        | {
            f"{K3S}/config.toml": V2 + hosts_in(f"{K3S}/certs.d", CRI),
            "/etc/rancher/k3s/registries.yaml": "mirrors:\n  docker.io: {}\n",
        },
    ),
    "k0s": Layout(
        "1.7",
        NO_UNITS
        | programs("/var/lib/k0s/bin")
        | service("k0sworker", "/usr/local/bin/k0s worker")
        | {
            "/etc/k0s/containerd.toml": "# k0s_managed=true\nversion = 2\n"
            'imports = ["/run/k0s/containerd-cri.toml"]',
            "/run/k0s/containerd-cri.toml": V2,
            "/run/k0s/kubelet/config.yaml": KUBELET_FILE,
        },
    ),
    "microk8s": Layout(
        "1.7",
        NO_UNITS
        | programs("/snap/microk8s/current/bin")
        | service("snap.microk8s.daemon-containerd", "/usr/bin/snap run microk8s.daemon-containerd")
        | {
            f"{MICROK8S}/containerd.toml": V2,
            f"{MICROK8S}/containerd-template.toml": V2,
            f"{MICROK8S}/kubelet": "--container-runtime-endpoint=${SNAP_COMMON}/run/containerd.sock\n"
            "--cgroup-driver=systemd\n",
        },
    ),
    "canonical-k8s": Layout(
        "2.1",
        NO_UNITS
        | programs("/snap/k8s/current/bin")
        | service("snap.k8s.containerd", "/usr/bin/snap run k8s.containerd")
        | {
            MAIN: V3 % 'imports = ["/etc/containerd/conf.d/*.toml"]' + hosts_in("/etc/containerd/hosts.d"),
            f"{CANONICAL}/containerd": '--address="/run/containerd/containerd.sock"\n',
            f"{CANONICAL}/kubelet": '--node-labels="node-role.kubernetes.io/worker="\n'
            '--cgroup-driver="systemd"\n',
        },
    ),
    "crio": Layout(
        None,
        dict.fromkeys((UNIT, MAIN, "/usr/bin/containerd"))
        | service("crio", "/usr/bin/crio")
        | kubelet_with(KUBELET, KUBEADM_FLAGS, _OTHER_SOCKET % "crio/crio")
        | dict.fromkeys(("/usr/bin/crio", "/usr/bin/crun", "/usr/bin/pinns", "/usr/libexec/conmon"), PROGRAM)
        | {
            "/etc/crio/crio.conf.d/10-crio.conf": "[crio.runtime.runtimes.crun]\n"
            'runtime_path = "/usr/bin/crun"\nmonitor_path = "/usr/libexec/conmon"\n',
            "/etc/containers/policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
        },
    ),
    "cri-dockerd": Layout(
        "1.7",
        {MAIN: 'disabled_plugins = ["cri"]\n'}
        | kubelet_with(KUBELET, KUBEADM_FLAGS, _OTHER_SOCKET % "cri-dockerd")
        | {"/usr/bin/cri-dockerd": PROGRAM, NETWORK: network("bridge")},
    ),
}


class Host:
    """A node's root folder, on which a test follows advice as the node's administrator and image would."""

    def __init__(self, root):
        self.root = root

    def read(self, path):
        file = self.root / path[1:]
        return file.read_text() if file.exists() else ""

    def write(self, path, text):
        (file := self.root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def merge_toml(self, path, data):
        self.write(path, tomlkit.dumps(always_merger.merge(tomli.loads(self.read(path)), data)))

    def merge_yaml(self, path, data):
        self.write(path, json.dumps(always_merger.merge(yaml.safe_load(self.read(path)) or {}, data)))

    def write_hosts(self, folder, mirrors):
        for registry, urls in mirrors.items():
            self.write(f"{folder}/{registry}/hosts.toml", "".join(f'[host."{url}"]\n' for url in urls))


def _nodeadm(host, data):
    assert (data["apiVersion"], data["kind"]) == ("node.eks.aws/v1alpha1", "NodeConfig")
    host.merge_toml(MAIN, tomli.loads(data["spec"].get("containerd", {}).get("config", "")))
    host.merge_yaml("/etc/kubernetes/kubelet/config.json", data["spec"].get("kubelet", {}).get("config", {}))


def _nodeup(host, data):
    containerd = data["spec"].get("containerd", {})
    for key, value in containerd.get("configAdditions", {}).items():
        assert type(value) in (str, int)
        value = {"true": True, "false": False}.get(value, value)
        for part in reversed(next(csv.reader([key], delimiter="."))):
            value = {part: value}
        host.merge_toml(MAIN, value)
    if mirrors := containerd.get("registryMirrors"):
        host.merge_toml(MAIN, tomli.loads(hosts_in("/etc/containerd/certs.d", CRI)))
        host.write_hosts("/etc/containerd/certs.d", mirrors)
    host.merge_yaml("/var/lib/kubelet/kubelet.conf", data["spec"].get("kubelet", {}))


def _talos(host, data):
    machine = data["machine"]
    for file in machine.get("files", []):
        assert (file["path"], file["op"]) == ("/etc/cri/conf.d/20-customization.part", "create")
        host.merge_toml("/etc/cri/conf.d/cri.toml", tomli.loads(file["content"]))
    mirrors = machine.get("registries", {}).get("mirrors", {})
    host.write_hosts("/etc/cri/conf.d/hosts", {name: mirror["endpoints"] for name, mirror in mirrors.items()})
    host.merge_yaml("/etc/kubernetes/kubelet.yaml", machine.get("kubelet", {}).get("extraConfig", {}))


def _bottlerocket(host, data):
    settings = data["settings"]
    for mirror in settings.get("container-registry", {}).get("mirrors", []):
        table = (
            f'[{CRI}.registry.mirrors."{mirror["registry"]}"]\nendpoint = {json.dumps(mirror["endpoint"])}'
        )
        host.merge_toml(MAIN, tomli.loads(table))
    if "kubernetes" in settings:
        host.merge_yaml("/etc/kubernetes/kubelet/config", {"maxPods": settings["kubernetes"]["max-pods"]})


def _gke(host, data):
    mirrors = {entry["server"]: [item["host"] for item in entry["hosts"]] for entry in data["registryHosts"]}
    host.merge_toml(MAIN, tomli.loads(hosts_in("/etc/containerd/hosts.d", CRI)))
    host.write_hosts("/etc/containerd/hosts.d", mirrors)


def _start_k3s(host):
    if template := host.read(f"{K3S}/config.toml.tmpl"):
        base = LAYOUTS["k3s"].changes[f"{K3S}/config.toml"]
        host.write(f"{K3S}/config.toml", template.replace('{{ template "base" . }}', base))
    mirrors = yaml.safe_load(host.read("/etc/rancher/k3s/registries.yaml"))["mirrors"]
    host.write_hosts(f"{K3S}/certs.d", {name: mirror.get("endpoint", []) for name, mirror in mirrors.items()})


def _k0s_drop_in(host, text):
    host.write("/etc/k0s/containerd.d/local.toml", text)
    host.merge_toml("/run/k0s/containerd-cri.toml", tomli.loads(text))


def _replace_flag(host, path, line, text):
    lines = host.read(path).split("\n")
    lines[line - 1] = re.sub(re.escape(text.partition("=")[0]) + r"=[^\s\"]*", text.strip(), lines[line - 1])
    host.write(path, "\n".join(lines))


def follow(host, help, text):
    """Do what a refusal says, and then what the distribution does at its next start."""
    by_place = {
        "a NodeConfig": lambda: _nodeadm(host, yaml.safe_load(text)),
        "kops edit cluster": lambda: _nodeup(host, yaml.safe_load(text)),
        "talosctl patch": lambda: _talos(host, yaml.safe_load(text)),
        "apiclient apply": lambda: _bottlerocket(host, tomli.loads(text)),
        "--containerd-config-from-file": lambda: _gke(host, yaml.safe_load(text)),
        "ConfigMap kubelet-config": lambda: host.merge_yaml(KUBELET, yaml.safe_load(text)),
        "a drop-in in /etc/k0s/containerd.d": lambda: _k0s_drop_in(host, text),
        "--profile=local": lambda: host.merge_yaml(
            "/run/k0s/kubelet/config.yaml", yaml.safe_load(text)["spec"]["workerProfiles"][0]["values"]
        ),
    }
    if place := next((place for place in by_place if place in help), None):
        by_place[place]()
    elif found := re.match(r"copy (\S+) to (\S+), save the text below as (\S+),", help):
        host.write(found[2], host.read(found[1]))
        host.write(found[3], text)
    elif found := re.match(r"merge the text below into (/\S+),", help):
        host.merge_yaml(found[1], yaml.safe_load(text))
    elif found := re.match(r"write the text below in place of the flag at (\S+):(\d+),", help):
        _replace_flag(host, found[1], int(found[2]), text)
    elif found := re.match(r"add the text below to the kubelet's flags in (\S+),", help):
        host.write(found[1], host.read(found[1]) + text)
    elif found := re.match(r"add ((?:imports|IMPORTS) = \S+) to (\S+), above its first table", help):
        host.write(found[2], f"{found[1]}\n{host.read(found[2])}")
    else:
        found = re.match(
            r"create (\S+) with the two lines ((?:imports|IMPORTS) = \S+) and (\{\{.*?\}\})", help
        )
        host.write(found[1], f"{found[2]}\n{found[3]}\n")
    if host.read(f"{K3S}/config.toml"):
        _start_k3s(host)
    if template := host.read(f"{MICROK8S}/containerd-template.toml"):
        host.write(f"{MICROK8S}/containerd.toml", template)
