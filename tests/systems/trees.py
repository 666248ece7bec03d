"""Seeded random trees for the kubelet and NetworkManager, and what the tests of systems share."""

import json
import os
from pathlib import Path

import pytest
import yaml

from confmerge import ConfigError

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
KUBELET_MAIN, KUBELET_FOLDER = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.conf.d"
NM_MAIN = "/etc/NetworkManager/NetworkManager.conf"
NM_FOLDERS = [f"{top}/NetworkManager/conf.d" for top in ("/usr/lib", "/run", "/etc")]
NAMES = [
    "10-a.conf",
    "10-B.conf",
    "9.conf",
    "10/z.conf",
    ".hid.conf",
    "é.conf",
    "a.conf.bak",
    "b.CONF",
    "Z z.conf",
]


class Link(str):
    """In a tree, a symlink to this target."""


def plant(root, files):
    """Write {the node's path: text, bytes or a Link} under a root, and return the root."""
    for name, content in files.items():
        path = Path(root, name.lstrip("/"))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            os.symlink(content, path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def refusal(function, *arguments, **options):
    with pytest.raises(ConfigError) as raised:
        function(*arguments, **options)
    return raised.value


def fates(config, key):
    return [(os.path.basename(entry.file), entry.line, entry.outcome) for entry in config.explain(key)]


def assert_accounted_for(config):
    """Each line that sets something is in effect or has a reason, and `explain` finds it."""
    seen = {(entry.file, entry.line) for entry in config.assignments}
    for source in config._record.sources:
        keys = [key for key, _ in source.tree().settings()] if source.data else []
        assert {source.origin(key)[:2] for key in keys} <= seen
        for key, value, spans in source.shadowed:
            lost = source.excerpt(key, value, spans)
            lines = [one for _, one in lost.settings()] if lost.is_table and value else [lost]
            assert {one.origin[:2] for one in lines} <= seen
    for entry in config.assignments:
        explanation = config.explain(entry.key)
        assert entry in [one for part in [explanation, *explanation.keys] for one in part]
        assert config.origin(entry.key).line if entry.outcome == "effective" else entry.reason
        assert explanation.to_text()


# Each with its path in the kubelet's log. No value is a default, so a key that no file sets can be told.
KUBELET_KEYS = {
    "maxPods": ("MaxPods", [20, 30, 250]),
    "podPidsLimit": ("PodPidsLimit", [1024, 4096]),
    "clusterDomain": ("ClusterDomain", ["a.local", "2020-01-01", "n"]),
    "clusterDNS": ("ClusterDNS", [["10.0.0.1"], ["10.0.0.2", "10.0.0.3"]]),
    "failSwapOn": ("FailSwapOn", [False]),
    "kubeReserved/cpu": ("KubeReserved/cpu", ["100m", "250m"]),
    "kubeReserved/memory": ("KubeReserved/memory", ["1Gi", "2Gi"]),
    "featureGates/MemoryQoS": ("FeatureGates/MemoryQoS", [True, False]),
    "evictionHard/memory.available": ("EvictionHard/memory.available", ["200Mi", "300Mi"]),
    "authentication/anonymous/enabled": ("Authentication/Anonymous/Enabled", [True]),
    "maxParallelImagePulls": ("MaxParallelImagePulls", [1, 3]),
}


def kubelet_tree(random):
    def text(is_main):
        data = {}
        for key in random.sample(sorted(KUBELET_KEYS), random.randint(0, 4)):
            *tables, name = key.split("/")
            table = data
            for part in tables:
                table = table.setdefault(part, {})
            is_null = not is_main and random.random() < 0.2
            table[name] = None if is_null else random.choice(KUBELET_KEYS[key][1])
        if not is_main and random.random() < 0.2:
            data[random.choice(["kubeReserved", "featureGates"])] = random.choice([None, {}])
        if random.random() < 0.3:
            return json.dumps(yaml.safe_load(HEAD) | data, indent=random.choice([None, 2]))
        body = HEAD + (yaml.safe_dump(data) if data else "")
        body += random.choice(
            ["maxPods: 0o17\nmaxPods: 1e2\n", f"---\n{HEAD}maxPods: 7\n", "---\n", *[""] * 12]
        )
        odd = [
            "",
            body.replace("kind:", "Kinds:"),
            body.replace("\n", "\r\n"),
            "\ufeff" + body,
            "---\n" + body,
        ]
        return random.choice([*odd, *[body] * 25])

    names = random.sample(NAMES, random.randint(1, 4))
    return {KUBELET_MAIN: text(True), **{f"{KUBELET_FOLDER}/{name}": text(False) for name in names}}


_NM_KEYS = {
    "main": ["plugins", "debug", "dns", "no-auto-default"],
    "logging": ["domains", "level"],
    "keyfile": ["unmanaged-devices"],
    "device-x": ["match-device", "allowed-connections", "managed"],
    "global-dns": ["searches"],
    "connection": ["match-device", "allowed-connections"],
}
_NM_PIECES = [
    "a",
    "b",
    "c",
    "a",
    "b",
    ",",
    ",",
    ",",
    ";",
    " ",
    "\\,",
    "\\s",
    "\\\\",
    "\\;",
    " # x",
    "é",
    "\t",
]
_NM_CONDITIONS = ["true", "No", "maybe", "", "nm-version:1", "nm-version-min:1.40", "nm-version-min:1.40.0"]
_NM_CONDITIONS += ["nm-version-max:1.44", "nm-version-max:2.0", "except:env:X", "env:X;nm-version:1.42"]
_NM_CONDITIONS += ["nm-version:1,except:nm-version-min:1.42.1", "nm-version-min:1.52"]


def networkmanager_tree(random):
    def text():
        lines = ["[.config]", f"enable={random.choice(_NM_CONDITIONS)}"] if random.random() < 0.2 else []
        for section in random.choices(sorted(_NM_KEYS), k=random.randint(0, 3)):
            lines.append(f"[{section}]")
            for name in random.choices(_NM_KEYS[section], k=random.randint(0, 4)):
                operator = random.choice(["=", "=", "+=", "+=", "+=", "-=", "-=", " = ", " += ", "+ ="])
                lines.append(name + operator + "".join(random.choices(_NM_PIECES, k=random.randint(0, 5))))
        if random.random() < 0.1:
            odd = ["# remark", "  ", "; remark", "[main] x", "=a", "a[=b", ".was=1", "[.intern.x]"]
            lines.insert(random.randint(0, len(lines)), random.choice(odd))
        return random.choice(["\n", "\n", "\r\n"]).join([*lines, *[""] * random.randint(0, 1)])

    paths = [
        f"{folder}/{name}" for folder in NM_FOLDERS for name in random.sample(NAMES, random.randint(0, 3))
    ]
    paths += [NM_MAIN] * (random.random() < 0.7)
    paths += ["/etc/NetworkManager/nm-system-settings.conf"] * (random.random() < 0.1)
    files = {path: text() for path in paths}
    if random.random() < 0.2:
        lines = random.sample([".was.dns=a", ".set.dns=z", ".set.rc-manager=file", ".was.debug=a"], 2)
        lines += random.choice([[], ["[.intern.global-dns]", "searches=a"]])
        files["/var/lib/NetworkManager/NetworkManager-intern.conf"] = "\n".join(["[main]", *lines])
    return files
