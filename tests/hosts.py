"""A temporary host root, and the fragments that the install tests share."""

from pathlib import Path

import pytest
import tomli

from confmerge import ConfigError, containerd

from support import CRI, IMAGES, MAIN, RUNTIME, leaves, snapshot, write

BASE = f"""\
# The node's own config
version = 2

[{CRI}]
sandbox_image = "pause:9"

[{CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/spec.json"
options = {{ SystemdCgroup = true }}
"""
IMPORTING = BASE.replace("version = 2\n", 'version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n')
GPU = tomli.loads(f"""
[{RUNTIME}.containerd.runtimes.gpu]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/gpu"
""")
KATA = tomli.loads(f"""
[{CRI}.containerd.runtimes.kata]
runtime_type = "io.containerd.kata.v2"
pod_annotations = ["io.katacontainers.*"]
""")
REGISTRY = tomli.loads(f'[{IMAGES}.registry]\nconfig_path = "/etc/containerd/certs.d"')
LOGIN = tomli.loads(f'[{CRI}.registry.configs."r.test".auth]\npassword = "hunter2"')
FRAGMENTS = {"50-gpu": GPU, "60-kata": KATA, "70-registry": REGISTRY}
GENERATED = "conf.d/zzzz-confmerge.toml"


class Host:
    def __init__(self, root, release, main=BASE, files=None):
        self.root, self.release = Path(root), release
        self.folder = self.root / "etc/containerd"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.main = write(self.folder, ({} if main is None else {"config.toml": main}) | (files or {}))
        self.node = containerd.Node(release, root)
        self.at_first = self.files()

    def files(self):
        return snapshot(self.root)

    def config(self):
        return containerd.load(MAIN, self.release, root=self.root, defaults=True)

    def effect(self):
        return leaves(self.config().to_dict())

    def value(self, key):
        return self.config().explain(key).value

    def codes(self):
        return [
            found.code
            for found in containerd.check(MAIN, self.release, root=self.root)
            if found.severity != "note"
        ]

    def options(self):
        return ["--root", self.root, "--containerd", self.release]


def refusal(host, work):
    before = host.files()
    with pytest.raises(ConfigError) as caught:
        work()
    assert host.files() == before
    return caught.value
