"""Each command's time or memory on a node of a given size. It runs as a script, for a fresh heap.

`growth.py cpu 100` measures every case with 100 files, and `growth.py cpu 100 crio plain` only those two.
"""

import contextlib
import gc
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from node import write_node
from timing import Work, peak_bytes, seconds

from confmerge.cli import OBJECTS_PER_COLLECTION, main

import workloads

WRITING = ("install", "remove", "set", "unset", "sync", "migrate")
WRITING += ("registry add", "registry remove", "registry migrate")


class Case(NamedTuple):
    """Some files, and the commands that run on them in this order, each under its name in the table.

    A path with `@` stands for many files. In the path and in the text, `@` is then the file's number. Most
    of these drop-ins add something, and override one shared key.
    """

    files: dict[str, str]
    commands: dict[str, str]
    options: str  # for every command
    on_whole_node: bool = False
    repeated: str = ""  # a text that containerd's main file holds once for each number


MAIN, DROP_INS = "etc/containerd/config.toml", "etc/containerd/conf.d/@.toml"
IMPORTS = 'version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n'
RUNTIME, MIRROR = workloads.RUNTIME.format(number="@"), workloads.MIRROR.format(number="@")
FRAGMENT = {"new.toml": '[plugins."io.containerd.grpc.v1.cri"]\nmax_container_log_line_size = 4096\n'}
OLD_FILES = {MAIN: IMPORTS, DROP_INS: 'root = "/var/lib/containerd"\n' + RUNTIME + MIRROR}  # with a default
# On 1.x the last file's table for CRI replaces all others, so each has to name the default runtime.
RUNC = (
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
)
FILES_ON_1 = OLD_FILES | {DROP_INS: OLD_FILES[DROP_INS] + RUNC}
INSTALLED = '# confmerge: {"format": 1, "kind": "drop-in", "name": "runtime-@"}\n' + RUNTIME
INSTALLED_FILES = {MAIN: IMPORTS, "etc/containerd/conf.d/runtime-@.toml": INSTALLED, **FRAGMENT}
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

CASES = {
    "node": Case(
        FRAGMENT,
        {
            "dump --show-origin": "dump --show-origin",
            "check": "check",
            "doctor": "doctor",
            "install": "install x-bench {root}/new.toml",
            "registry resolve": "registry resolve registry-1.example/app",
            "registry add": "registry add cache docker.io https://cache.example",
            "status": "status",
            "registry remove": "registry remove cache",
            "remove": "remove x-bench",
            "set": "set oom_score 5",
            "unset": "unset oom_score",
        },
        "--containerd 2.1",
        on_whole_node=True,
    ),
    "generated": Case(
        INSTALLED_FILES,
        {
            "sync, on 1.7": "sync",
            "install, on 1.7": "install x-bench {root}/new.toml",
            "remove, on 1.7": "remove x-bench",
        },
        "--containerd 1.7",
    ),
    "translated": Case(
        INSTALLED_FILES | {MAIN: IMPORTS.replace("version = 2", "version = 3")},
        {"sync, each drop-in to another config version": "sync"},
        "--containerd 2.1",
    ),
    "one-file": Case(
        {MAIN: IMPORTS, DROP_INS: RUNTIME},
        {"registry migrate, all mirrors in one file": "registry migrate --write"},
        "--containerd 2.1",
        repeated=MIRROR,
    ),
    "each-file": Case(
        OLD_FILES, {"registry migrate, a mirror in each file": "registry migrate --write"}, "--containerd 2.1"
    ),
    "upgrade": Case(OLD_FILES, {"check --upgrade-to": "check --upgrade-to 2.1"}, "--containerd 1.7"),
    "version": Case(OLD_FILES, {"migrate": "migrate --to-version 3 --write"}, "--containerd 2.1"),
    "prune": Case(OLD_FILES, {"migrate --prune": "migrate --prune --write"}, "--containerd 2.1"),
    "prune-1.7": Case(FILES_ON_1, {"migrate --prune, on 1.7": "migrate --prune --write"}, "--containerd 1.7"),
    "each-file-1.7": Case(
        FILES_ON_1, {"registry migrate, on 1.7": "registry migrate --write"}, "--containerd 1.7"
    ),
    "plain": Case(
        {
            "etc/app.d/@.yaml": "level: @\nservices:\n  service-@:\n    ports: [80, 443]\n",
            "new.yaml": "level: -1\n",
        },
        {
            "dump --system plain": "dump --show-origin",
            "explain --system plain": "explain level",
            "check --system plain": "check",
            "install --system plain": "install x-bench {root}/new.yaml",
            "remove --system plain": "remove x-bench",
            "set --system plain": "set level 0",
            "unset --system plain": "unset level",
        },
        "--system plain --drop-ins /etc/app.d",
    ),
    "kubelet": Case(
        {
            "var/lib/kubelet/config.yaml": KUBELET,
            "etc/kubelet.d/@.conf": KUBELET + "maxPods: @\nfeatureGates:\n  Gate@: true\n",
            "new.yaml": KUBELET + "podPidsLimit: 4096\n",
        },
        {
            "check --system kubelet": "check",
            "install --system kubelet": "install x-bench {root}/new.yaml",
            "set --system kubelet": "set maxPods 7",
            "unset --system kubelet": "unset maxPods",
        },
        "--system kubelet --drop-ins /etc/kubelet.d",
    ),
    "crio": Case(
        {
            "etc/crio/crio.conf.d/@.conf": "[crio.runtime]\npids_limit = @\n"
            '[crio.runtime.runtimes.runtime-@]\nruntime_path = "/usr/bin/runc"\n'
        },
        {
            "check --system crio": "check",
            "set --system crio": "set crio.runtime.pids_limit 99",
            "unset --system crio": "unset crio.runtime.pids_limit",
        },
        "--system crio",
    ),
    "networkmanager": Case(
        {
            "etc/NetworkManager/conf.d/@.conf": "[main]\nno-auto-default+=eth@\n"
            "autoconnect-retries-default=@\n[device-@]\nmatch-device=eth@\n"
        },
        {
            "check --system networkmanager": "check",
            "set --system networkmanager": "set main.autoconnect-retries-default 0",
            "unset --system networkmanager": "unset main.autoconnect-retries-default",
        },
        "--system networkmanager",
    ),
    "systemd": Case(
        {
            "etc/systemd/system/app.service": "[Service]\nExecStart=/usr/bin/app\n",
            "etc/systemd/system/app.service.d/@.conf": "[Service]\nRestartSec=@\n"
            "Environment=LEVEL=@ NAME_@=on\n",
        },
        {
            "check --system systemd": "check app.service",
            "set --system systemd": "set Service.RestartSec 0 app.service",
            "unset --system systemd": "unset Service.RestartSec app.service",
        },
        "--system systemd",
    ),
}


def write_case(case: Case, root: Path, count: int) -> None:
    if case.on_whole_node:
        write_node(root, count, count)
    numbers = list(map(str, range(10_001, 10_001 + count)))  # all as long, so the files load in this order
    texts = {}
    for path, text in case.files.items():
        if "@" in path:
            texts |= {path.replace("@", number): text.replace("@", number) for number in numbers}
        else:
            texts[path] = text
    if case.repeated:
        texts[MAIN] += "".join(case.repeated.replace("@", number) for number in numbers)
    workloads.write_files(root, texts)


def run(line: str, root: Path) -> None:
    messages = io.StringIO()
    with (
        open(os.devnull, "w") as null,
        contextlib.redirect_stdout(null),
        contextlib.redirect_stderr(messages),
    ):
        code = main([*line.format(root=root).split(), "--root", str(root)])
    # A command that gives up early would look fast. Only findings may make one exit with 1.
    if code > line.startswith(("check", "doctor")):
        sys.exit(f"confmerge {line} exited with {code}\n{messages.getvalue()}")


def _contents(root: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def measure(meter: Callable[[Work], float], case: Case, count: int) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_case(case, root, count)
        for name, line in case.commands.items():
            before = _contents(root) if line.startswith(WRITING) else None
            yield name, meter(partial(run, f"{line} {case.options}", root))
            if before is not None and before == _contents(root):
                sys.exit(f"confmerge {line} {case.options} changed no file")


if __name__ == "__main__":
    what, count, *chosen = sys.argv[1:]
    gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the command does in a process of its own
    meter = peak_bytes if what == "memory" else partial(seconds, clock=what)
    figures: dict[str, float] = {}
    for case in (CASES[name] for name in chosen or CASES):
        list(measure(partial(seconds, clock="wall"), case, 2))  # so that imports are in no figure
        figures.update(measure(meter, case, int(count)))
    print(json.dumps(figures))
