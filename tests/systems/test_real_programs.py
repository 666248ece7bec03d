"""Random trees, judged by the real kubelet and NetworkManager. Each prints its config and exits at once.

They write under /etc, /run and /var/lib, so `.ci/real/systems` runs them on a throwaway node.
"""

import json
import os
import re
import shutil
import subprocess
from random import Random

import pytest
from trees import (
    HEAD,
    KUBELET_FOLDER,
    KUBELET_KEYS,
    KUBELET_MAIN,
    NM_FOLDERS,
    kubelet_tree,
    networkmanager_tree,
    plant,
)

from confmerge import ConfigError
from confmerge.systems import KUBELET, NETWORKMANAGER

from support import leaves

SEEDS = int(os.environ.get("REAL_SEEDS", "60"))


def program(variable):
    return os.environ.get(variable) or pytest.skip("run by .ci/real/systems")


def seeds(variable, count):
    return range(count if variable in os.environ else 1)


def ask_kubelet(root, *flags):
    """Its config with Go's field names, or None if it refuses the files. The missing kubeconfig ends it."""
    missing = [f"--{flag}={root}/missing" for flag in ("kubeconfig", "tls-cert-file", "tls-private-key-file")]
    files = [f"--config={root}{KUBELET_MAIN}", f"--config-dir={root}{KUBELET_FOLDER}"]
    line = [program("REAL_KUBELET"), "-v=5", *files, *missing, *flags]
    log = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False).stderr
    found = re.search(r'(?s)"KubeletConfiguration" configuration=<\n(.*?)\n >', log)
    assert found or re.search("failed to (load|merge|validate) kubelet config", log), log
    return found and json.loads(found[1])


def at(data, path):
    for name in path.split("/"):
        data = (data or {}).get(name)
    return data


@pytest.mark.parametrize("seed", seeds("REAL_KUBELET", SEEDS))
def test_kubelet(tmp_path, seed):
    real = ask_kubelet(plant(tmp_path, kubelet_tree(Random(seed))))
    where = {"root": tmp_path, "drop_ins": KUBELET_FOLDER}
    errors = [found for found in KUBELET.check(**where) if found.severity == "error"]
    if not real:
        # `n` without quotes is false, and a wrong type is beyond what confmerge knows.
        assert errors or KUBELET.load(**where).get("clusterDomain") is False
        return
    assert errors == []
    ours = KUBELET.load(**where).to_dict()
    for key, (field, values) in KUBELET_KEYS.items():
        assert at(ours, key) == at(real, field) or (at(ours, key) is None and at(real, field) not in values)


def test_the_kubelet_takes_what_is_installed(tmp_path):
    plant(tmp_path, {KUBELET_MAIN: "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"})
    fragment = {"clusterDomain": "n", "clusterDNS": ["10.0.0.1"], "kubeReserved": {"cpu": "1e3"}}
    KUBELET.install("50-dns", fragment, root=tmp_path, drop_ins=KUBELET_FOLDER)
    real = ask_kubelet(tmp_path)
    assert [real[name] for name in ("ClusterDomain", "ClusterDNS", "KubeReserved")] == list(fragment.values())
    KUBELET.remove("50-dns", root=tmp_path, drop_ins=KUBELET_FOLDER)
    assert ask_kubelet(tmp_path)["ClusterDomain"] == ""


@pytest.mark.parametrize("main", ["", "maxPods: 20", "maxpods: 20"])
@pytest.mark.parametrize("other", ["", "maxpods: 30", "MaxPods: 30"])
def test_the_kubelets_letter_cases(tmp_path, main, other):
    drop_ins = {f"{KUBELET_FOLDER}/a.conf": HEAD + other, f"{KUBELET_FOLDER}/b.conf": f"{HEAD}maxPods: 40"}
    real = ask_kubelet(plant(tmp_path, {KUBELET_MAIN: HEAD + main, **drop_ins}))
    assert KUBELET.load(root=tmp_path, drop_ins=KUBELET_FOLDER)["maxPods"] == real["MaxPods"]


def test_the_kubelets_flags_replace_lists_and_maps_but_gates(tmp_path):
    text = f"{HEAD}clusterDNS: [10.0.0.1]\nkubeReserved: {{memory: 1Gi}}\nfeatureGates: {{MemoryQoS: true}}"
    flags = ["--cluster-dns=10.0.0.2", "--kube-reserved=cpu=1", "--feature-gates=AllAlpha=false"]
    unit = f"[Service]\nExecStart=/kubelet --config={KUBELET_MAIN} {' '.join(flags)}"
    files = {KUBELET_MAIN: text, f"{KUBELET_FOLDER}/x": "", "/etc/systemd/system/kubelet.service": unit}
    real = ask_kubelet(plant(tmp_path, files), *flags)
    assert (real["ClusterDNS"], real["KubeReserved"]) == (["10.0.0.2"], {"cpu": "1"})
    assert real["FeatureGates"]["MemoryQoS"]
    assert [found.line for found in KUBELET.check(root=tmp_path) if found.code == "unit-wins"] == [3, 4]


def ask_networkmanager(root):
    """{(section, key): JSON text}, or None if it refuses the files."""
    line = [program("REAL_NETWORKMANAGER"), "--print-config", f"--system-config-dir={root}{NM_FOLDERS[0]}"]
    # On a throwaway node, the test run is the first process. Anywhere else, these folders are in use.
    assert os.getpid() == 1, "run this only inside private-node"
    for folder in ("/etc/NetworkManager", "/run/NetworkManager", "/var/lib/NetworkManager"):
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.isdir(f"{root}{folder}"):
            shutil.copytree(f"{root}{folder}", folder, symlinks=True)
    done = subprocess.run(line, capture_output=True, timeout=60, check=False)
    if done.returncode:
        assert b"Failed to read configuration" in done.stderr
        return None
    config = {}
    for text in done.stdout.decode(errors="surrogateescape").split("\n"):
        if text.startswith("["):
            section = config.setdefault(text[1:-1], {})
        elif text and not text.startswith(("#", "configure-and-quit=")):
            section.update([text.split("=", 1)])
    return leaves(config)


@pytest.mark.parametrize("seed", seeds("REAL_NETWORKMANAGER", SEEDS * 8))
def test_networkmanager(tmp_path, seed):
    real = ask_networkmanager(plant(tmp_path, networkmanager_tree(Random(seed))))
    version = subprocess.check_output([program("REAL_NETWORKMANAGER"), "--version"], text=True).strip()
    (tmp_path / "usr/lib/NetworkManager" / version).mkdir(parents=True)  # where its plugins would lie
    try:
        ours = leaves(NETWORKMANAGER.load(root=tmp_path).to_dict())
    except ConfigError:
        ours = None
    assert ours == real


def test_networkmanager_takes_what_is_installed(tmp_path):
    for name, device in (("10-a", "mac:a,b"), ("20-b", "type:veth")):
        NETWORKMANAGER.install(name, {"keyfile": {"unmanaged-devices+": [device]}}, root=tmp_path)
    assert ask_networkmanager(tmp_path) == leaves({"keyfile": {"unmanaged-devices": "mac:a\\,b,type:veth"}})
