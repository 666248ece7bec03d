"""Random trees, judged by the real kubelet and NetworkManager. Each prints its config and exits at once.

They write under /etc, /run and /var/lib, so `.ci/real/systems` runs them on a throwaway node.
"""

import functools
import json
import os
import re
import shutil
import subprocess
from random import Random

import pytest
import yaml
from test_program_keys import KUBELET_FORMS, KUBELET_PAIRS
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
from confmerge.systems._key_types import KeyType
from confmerge.systems._kubelet.builds import named_build

from support import leaves

SEEDS = int(os.environ.get("REAL_SEEDS", "60"))


def program(variable):
    return os.environ.get(variable) or pytest.skip("run by .ci/real/systems")


def seeds(variable, count):
    return range(count if variable in os.environ else 1)


def ask_kubelet(root, *flags):
    return config_in(kubelets_log(root, *flags))


def kubelets_log(root, *flags):
    """Run the kubelet, which the missing kubeconfig ends."""
    missing = [f"--{flag}={root}/missing" for flag in ("kubeconfig", "tls-cert-file", "tls-private-key-file")]
    files = [f"--config={root}{KUBELET_MAIN}", f"--config-dir={root}{KUBELET_FOLDER}"]
    line = [program("REAL_KUBELET"), "-v=5", *files, *missing, *flags]
    return subprocess.run(line, capture_output=True, text=True, timeout=60, check=False).stderr


def config_in(log):
    """The kubelet's config with Go's field names, or None if it refuses the files."""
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


def start_of(tmp_path, main="", **drop_ins):
    """Plant a kubelet's files, and return the arguments that name them."""
    files = {f"{KUBELET_FOLDER}/{name}.conf": HEAD + text for name, text in drop_ins.items()}
    plant(tmp_path, {KUBELET_MAIN: HEAD + main, f"{KUBELET_FOLDER}/x": "", **files})
    return {"root": tmp_path, "drop_ins": KUBELET_FOLDER, "kubelet": "1.34"}


def differing(first, second):
    old, new = leaves(first), leaves(second)
    return {key for key in {*old, *new} if old.get(key) != new.get(key)}


@pytest.mark.parametrize("seed", seeds("REAL_KUBELET", SEEDS))
def test_set_for_the_kubelet(tmp_path, seed):
    random, where = Random(seed), {"root": tmp_path, "drop_ins": KUBELET_FOLDER}
    while not (before := ask_kubelet(plant(tmp_path, kubelet_tree(random)))):
        shutil.rmtree(f"{tmp_path}{KUBELET_FOLDER}")
    if random.random() < 0.3:
        plant(tmp_path, {"/var/lib/kubelet/kubeadm-flags.env": ""})
    # The limit of pulls is left out, since the default of another key follows from it.
    name = random.choice(sorted(KUBELET_KEYS.keys() - {"maxParallelImagePulls"}))
    key, (field, values) = name.split("/"), KUBELET_KEYS[name]
    value, old = random.choice(values), at(KUBELET.load(**where).to_dict(), name)
    KUBELET.set(key, value if isinstance(value, str) else json.dumps(value), **where)
    after = ask_kubelet(tmp_path)
    assert at(after, field) == value
    path = tuple(field.split("/"))
    assert all(other[: len(path)] == path[: len(other)] for other in differing(before, after))
    if old is not None:
        KUBELET.set(key, old, **where)
        assert ask_kubelet(tmp_path) == before


@pytest.mark.parametrize("main", ["", "evictionHard: {nodefs.available: 1%}\n"])
def test_set_keeps_the_kubelets_other_thresholds(tmp_path, main):
    where = start_of(tmp_path, main)
    before = ask_kubelet(tmp_path)["EvictionHard"]
    KUBELET.set("evictionHard.memory.available", "1Gi", **where)
    assert ask_kubelet(tmp_path)["EvictionHard"] == before | {"memory.available": "1Gi"}
    KUBELET.set("evictionHard", {"memory.available": "2Gi"}, **where)
    assert ask_kubelet(tmp_path)["EvictionHard"] == {"memory.available": "2Gi"}


def test_set_gives_the_kubelet_an_empty_list(tmp_path):
    KUBELET.set("enforceNodeAllocatable", [], **start_of(tmp_path, "enforceNodeAllocatable: [pods]\n"))
    assert ask_kubelet(tmp_path)["EnforceNodeAllocatable"] == []


def test_unset_gives_the_kubelet_its_default(tmp_path):
    where = start_of(tmp_path, "maxPods: 20\n", a="maxPods: 30\n")
    KUBELET.unset("maxPods", **where)
    assert ask_kubelet(tmp_path)["MaxPods"] == 110


def test_unset_gives_the_kubelet_its_default_thresholds(tmp_path):
    where = start_of(tmp_path, "evictionHard:\n  memory.available: 1Gi\n")
    KUBELET.unset("evictionHard.memory.available", **where)
    assert ask_kubelet(tmp_path)["EvictionHard"]["memory.available"] == "100Mi"


FORM_CASES = [("", key, value) for key, *values in KUBELET_FORMS for value in values]


@pytest.mark.sample(11)
@pytest.mark.parametrize(("main", "key", "value"), [pair[:3] for pair in KUBELET_PAIRS] + FORM_CASES)
def test_set_refuses_just_the_pairs_that_stop_the_kubelet(tmp_path, main, key, value):
    where = start_of(tmp_path, main)
    try:
        is_taken = KUBELET.plan_set(key, value, **where).changed
    except ConfigError:
        is_taken = False
    plant(tmp_path, {f"{KUBELET_FOLDER}/a.conf": HEAD + yaml.safe_dump({key: value})})
    assert is_taken == bool(ask_kubelet(tmp_path))


SCALAR_TYPES = {
    key: found
    for key, found in named_build("1.34").keys.walk()
    if not found.members and key[0] not in ("apiVersion", "kind") and not {0, "*"} & set(key)
}
SAMPLES = {bool: "true", int: "7", float: "0.5", str: "7s"}


@pytest.mark.parametrize("key", SCALAR_TYPES, ids=".".join)
def test_the_type_of_a_kubelets_key(tmp_path, key):
    """The kubelet knows the key and decodes our value, and a zero gives its default only where we say so."""
    where, found = start_of(tmp_path), SCALAR_TYPES[key]
    bare = KeyType(found.name)
    text = "7" if found.name in ("quantity", "amount") else SAMPLES[found.kind]

    def log_for(value):
        data = yaml.safe_load(HEAD) | functools.reduce(lambda inner, name: {name: inner}, key[::-1], value)
        return kubelets_log(plant(tmp_path, {KUBELET_MAIN: json.dumps(data)}))

    value = text if found.kind is str else json.loads(text)
    bare.refuse("kubelet", (), value, None)
    assert not re.search("lenient|unknown field|failed to load kubelet config", log_for(value))
    assert "failed to load kubelet config" in log_for([value])

    zero = "0s" if found.name in ("duration", "interval") else found.kind()
    real = config_in(log_for(zero))
    plant(tmp_path, {KUBELET_MAIN: HEAD})
    try:
        KUBELET.set(key, zero, **where)
    except ConfigError:
        return
    if key == ("singleProcessOOMKill",):
        return  # whether false is allowed depends on this machine's cgroup version
    assert real, "we take a zero that stops the kubelet"
    for name in key:
        name = "resolverconfig" if name == "resolvConf" else name.lower()
        real = {field.lower(): member for field, member in (real or {}).items()}.get(name)
    # The test's own flags set these three.
    assert real in (zero, None) or key[-1] in ("tlsCertFile", "tlsPrivateKeyFile", "verbosity")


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


@pytest.mark.parametrize("seed", seeds("REAL_NETWORKMANAGER", SEEDS * 2))
def test_set_for_networkmanager(tmp_path, seed):
    random = Random(seed)
    while (before := ask_networkmanager(plant(tmp_path, networkmanager_tree(random)))) is None:
        shutil.rmtree(tmp_path)
    version = subprocess.check_output([program("REAL_NETWORKMANAGER"), "--version"], text=True).strip()
    (tmp_path / "usr/lib/NetworkManager" / version).mkdir(parents=True)
    keys = [("main", "dns"), ("main", "plugins"), ("keyfile", "unmanaged-devices"), ("logging", "level")]
    key, value = random.choice(keys), random.choice(["a", "a,b", "c,a,b"])
    try:
        NETWORKMANAGER.set(key, value, root=tmp_path)
    except ConfigError as error:  # a change at run time holds for as long as the files have this value
        assert (key, value, os.path.basename(error.file)) == (keys[0], "a", "NetworkManager-intern.conf")
        return
    assert ask_networkmanager(tmp_path) == before | {key: json.dumps(value)}
    old = json.loads(before.get(key, "null"))
    if old is not None and old == old.lstrip():  # only `+=` can give a value that starts with a space
        NETWORKMANAGER.set(key, old, root=tmp_path)
        assert ask_networkmanager(tmp_path) == before
