"""The trees and the work that the benchmark measures. Run as a script, it does one piece of work."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli

DROP_IN = """\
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

[plugins."io.containerd.grpc.v1.cri".registry.mirrors."registry-{number}.example"]
endpoint = ["https://mirror-{number}.example"]
"""
FRAGMENT = {"plugins": {"io.containerd.grpc.v1.cri": {"cni": {"conf_dir": "/srv/net.d"}}}}


def write_tree(folder: Path, count: int) -> Path:
    (folder / "conf.d").mkdir(parents=True)
    for number in range(1, count + 1):
        (folder / "conf.d" / f"{number:05}.toml").write_text(DROP_IN.format(number=number))
    (folder / "config.toml").write_text('version = 2\nimports = ["conf.d/*.toml"]\n')
    return folder / "config.toml"


def paths_of(main: Path) -> list[str]:
    folder = f"{main.parent}/conf.d"
    return [str(main), *(f"{folder}/{name}" for name in sorted(os.listdir(folder)))]


def parse(main: Path) -> list[dict[str, Any]]:
    """The yardstick: list, read and parse, and nothing else."""
    parsed = []
    for path in paths_of(main):
        with open(path, "rb") as file:
            parsed.append(tomli.load(file))
    return parsed


def load(main: Path) -> object:
    import confmerge

    return confmerge.load(main).to_dict()


def predict(main: Path) -> object:
    from confmerge import containerd

    return containerd.load(main, "2.1", defaults=True).to_dict()


def check(main: Path) -> object:
    from confmerge import containerd

    return containerd.check(main, "2.1")


def dump_origins(main: Path) -> object:
    import confmerge

    return confmerge.load(main).to_toml(show_origin=True)


def install(main: Path) -> object:
    from confmerge import containerd

    return containerd.Node("2.1", config=main).install("x-bench", FRAGMENT)


def with_dynaconf(main: Path) -> Any:
    from dynaconf import Dynaconf

    return Dynaconf(settings_files=paths_of(main), merge_enabled=True, dotted_lookup=False).as_dict()


def with_omegaconf(main: Path) -> Any:
    from omegaconf import OmegaConf

    return OmegaConf.to_container(OmegaConf.merge(*parse(main)))


def with_confuse(main: Path) -> Any:
    import confuse

    return confuse.RootView([confuse.ConfigSource.of(data) for data in reversed(parse(main))]).flatten()


def with_pyknf(main: Path) -> Any:
    import knf

    return knf.load(paths_of(main))


SCALED: dict[str, Callable[[Path], object]] = {
    "load": load,
    "check": check,
    "dump --show-origin": dump_origins,
    "install": install,
}
OTHERS = {
    "pyknf": with_pyknf,
    "confuse": with_confuse,
    "dynaconf": with_dynaconf,
    "omegaconf": with_omegaconf,
}


def _peak_kib() -> int:
    """`ru_maxrss` would include the parent's memory at the fork."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


if __name__ == "__main__":
    work, warm_up, main = SCALED[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3])
    work(warm_up)  # so that imports are in neither figure
    resident, start = _peak_kib(), time.perf_counter()
    work(main)
    print(time.perf_counter() - start, _peak_kib() - resident, _peak_kib())
    for tree in (warm_up, main):
        with contextlib.suppress(FileNotFoundError):
            (tree.parent / "conf.d" / "x-bench.toml").unlink()
