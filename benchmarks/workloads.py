"""Trees of drop-ins, and the calls that load them with confmerge and with other libraries."""

import os
from pathlib import Path
from typing import Any

import tomli
import yaml

import confmerge

MAIN = 'version = 2\nimports = ["conf.d/*.toml"]\n'
RUNTIME = """\
version = 2
oom_score = -{number}

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.example/pause:{number}"
max_concurrent_downloads = {number}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runtime-{number}]
runtime_type = "io.containerd.runc.v2"
pod_annotations = ["vendor-{number}.example/*", "shared.example/*"]
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runtime-{number}.options]
BinaryName = "/opt/vendor-{number}/bin/runtime"
"""
MIRROR = """
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."registry-{number}.example"]
endpoint = ["https://mirror-{number}.example"]
"""
DROP_IN = RUNTIME + MIRROR
# A misspelt key, a key in the wrong table, a misspelt plugin, and a value that stops the CRI plugin.
MISTAKES = """\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_imgae = "registry.example/pause:3.10"
SystemdCgroup = true

[plugins."io.containerd.grpc.v1.cri".containerd]
default_runtime_name = "kata"

[plugins."io.containerd.grpc.v1.cir".cni]
conf_dir = "/etc/cni/pods.d"
"""


def write_tree(folder: Path, count: int) -> Path:
    """`config.toml` with its drop-ins in `conf.d`, and the same drop-ins in `yaml.d`."""
    texts = {"config.toml": MAIN}
    for number in range(1, count + 1):
        text = texts[f"conf.d/{number:05}.toml"] = DROP_IN.format(number=number)
        texts[f"yaml.d/{number:05}.yaml"] = yaml.dump(tomli.loads(text), Dumper=yaml.CSafeDumper)
    return write_files(folder, texts)


def write_files(folder: Path, texts: dict[str, str]) -> Path:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def _paths(folder: Path) -> list[str]:
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder))]


def _toml_paths(tree: Path) -> list[str]:
    return [f"{tree}/config.toml", *_paths(tree / "conf.d")]


def parse_toml(tree: Path) -> list[Any]:
    """A yardstick: list, read and parse, and nothing else."""
    parsed = []
    for path in _toml_paths(tree):
        with open(path, "rb") as file:
            parsed.append(tomli.load(file))
    return parsed


def parse_yaml(tree: Path) -> list[Any]:
    """The other yardstick."""
    parsed = []
    for path in _paths(tree / "yaml.d"):
        with open(path, "rb") as file:
            parsed.append(yaml.load(file.read(), yaml.CSafeLoader))
    return parsed


def load_toml(tree: Path) -> object:
    return confmerge.load(tree / "config.toml").to_dict()


def load_for_release(tree: Path) -> object:
    return confmerge.containerd.load(tree / "config.toml", "2.1", defaults=True).to_dict()


def _yaml_config(tree: Path) -> confmerge.Config:
    return confmerge.System("app", confmerge.Folders(tree / "yaml.d")).load()


def load_yaml(tree: Path) -> object:
    return _yaml_config(tree).to_dict()


def locate_yaml(tree: Path) -> object:
    """A load knows each value's file. Lines and columns are found when asked for, and this asks for all."""
    return _yaml_config(tree).to_json(show_origin=True)


def with_confuse(tree: Path) -> object:
    import confuse

    sources = [confuse.ConfigSource.of(data) for data in reversed(parse_yaml(tree))]
    return confuse.RootView(sources).flatten()


def with_dynaconf(tree: Path) -> object:
    from dynaconf import Dynaconf

    return Dynaconf(settings_files=_paths(tree / "yaml.d"), merge_enabled=True, dotted_lookup=False).as_dict()


def with_omegaconf(tree: Path) -> object:
    from omegaconf import OmegaConf

    return OmegaConf.to_container(OmegaConf.unsafe_merge(*parse_yaml(tree)))


def with_pyknf(tree: Path) -> object:
    import knf

    return knf.load(_toml_paths(tree))
