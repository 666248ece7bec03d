"""A whole node made of files, in which `doctor` finds nothing, and the ways to vary it."""

import json

import confmerge

from support import CRI, MAIN, write

UNIT, KUBELET_UNIT = (f"/usr/lib/systemd/system/{name}.service" for name in ("containerd", "kubelet"))
KUBELET, NETWORK = "/var/lib/kubelet/config.yaml", "/etc/cni/net.d/10-pods.conflist"
RUNC = f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
SYSTEMD = "options.SystemdCgroup = true\n"
HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
PROGRAM = "#!/bin/sh\n"


def config(top="", runc="", tables=""):
    return {MAIN: f"version = 2\n{top}\n{RUNC}{SYSTEMD}{runc}\n{tables}\n"}


def runtime(lines):
    return config(tables=f"[{CRI}.containerd.runtimes.other]\n{lines}\n{SYSTEMD}")


def _plugin(kind):
    return {"type": kind, "ipam": {"type": "pool"}} if kind == "bridge" else {"type": kind}


def network(*plugins, name="pods", version="1.0.0"):
    """A plugin that is given by its type alone gets the settings that it needs."""
    chain = [plugin if isinstance(plugin, dict) else _plugin(plugin) for plugin in plugins]
    return json.dumps({"cniVersion": version, "name": name, "plugins": chain})


def started(flags, lines=""):
    return {UNIT: f"[Service]\nExecStart=/usr/bin/containerd {flags}\n{lines}"}


def kubelet(flags="", lines="cgroupDriver: systemd"):
    return {
        KUBELET_UNIT: f"[Service]\nExecStart=/usr/bin/kubelet --config {KUBELET} {flags}",
        KUBELET: HEAD + lines,
    }


def package(name, version):
    return {"/var/lib/dpkg/status": f"Package: {name}\nStatus: install ok installed\nVersion: {version}\n"}


SOUND = config() | started("") | kubelet() | {NETWORK: network("bridge")}
SOUND |= {f"/usr/bin/{name}": PROGRAM for name in ("containerd", "containerd-shim-runc-v2", "runc")}
SOUND |= {f"/opt/cni/bin/{name}": PROGRAM for name in ("bridge", "loopback", "calico", "multus", "flannel")}
SOUND |= {"/opt/cni/bin/pool": PROGRAM, "/usr/bin/kubelet": PROGRAM}


def build(root, changes):
    """The sound node with these files. None leaves one out."""
    files = {name[1:]: text for name, text in (SOUND | changes).items() if text is not None}
    write(root, files)
    for name in (name for name, text in files.items() if text.startswith(PROGRAM)):
        (root / name).chmod(0o755)
    return root


def problems(root, release="1.7", **options):
    findings = confmerge.doctor(root, release, **options).findings
    return [(found.code, found.severity, found.file) for found in findings if found.severity != "note"]
