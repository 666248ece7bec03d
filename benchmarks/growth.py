"""Each command's time or memory on a node of a given size. It runs as a script, for a fresh heap."""

import contextlib
import gc
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from node import write_node
from timing import Work, peak_bytes, seconds

from confmerge.cli import OBJECTS_PER_COLLECTION, main

import workloads

OLD = "/etc/old/config.toml"  # its drop-ins have mirrors, and repeat a default
APP = "--system plain --drop-ins /etc/app.d"
# They run in this order on one node. The migrations print their patch, and the other changes are written.
COMMANDS = {
    "dump --show-origin": "dump --show-origin --containerd 2.1",
    "check": "check --containerd 2.1",
    "check --upgrade-to": f"check {OLD} --containerd 1.7 --upgrade-to 2.1",
    "doctor": "doctor --containerd 2.1",
    "install": "install x-bench {root}/new.toml --containerd 2.1",
    "registry resolve": "registry resolve registry-1.example/app --containerd 2.1",
    "registry add": "registry add cache docker.io https://cache.example --containerd 2.1",
    "status": "status --containerd 2.1",
    "registry remove": "registry remove cache --containerd 2.1",
    "registry migrate, all mirrors in one file": "registry migrate /etc/one/config.toml --containerd 2.1",
    "registry migrate, a mirror in each file": "registry migrate /etc/each/config.toml --containerd 2.1",
    "migrate": f"migrate {OLD} --to-version 3 --containerd 2.1",
    "migrate --prune": f"migrate {OLD} --prune --containerd 2.1",
    "dump --system plain": f"dump {APP} --show-origin",
    "explain --system plain": f"explain level {APP}",
    "check --system plain": f"check {APP}",
    "install --system plain": f"install x-bench {{root}}/new.yaml {APP}",
    "remove --system plain": f"remove x-bench {APP}",
    "check --system kubelet": "check --system kubelet --drop-ins /etc/kubelet.d",
    "check --system crio": "check --system crio",
    "check --system networkmanager": "check --system networkmanager",
    "check --system systemd": "check app.service --system systemd",
}
FILES = {
    OLD[1:]: workloads.MAIN,
    "new.toml": '[plugins."io.containerd.grpc.v1.cri"]\nmax_container_log_line_size = 4096\n',
    "new.yaml": "level: -1\n",
    "etc/systemd/system/app.service": "[Service]\nExecStart=/usr/bin/runc\n",
}
# In each of these, `@` is the file's number. Most add something, and override one shared key.
DROP_INS = {
    "etc/old/conf.d/@.toml": 'root = "/var/lib/containerd"\n' + workloads.DROP_IN,
    "etc/app.d/@.yaml": "level: @\nservices:\n  service-@:\n    ports: [80, 443]\n",
    "etc/kubelet.d/@.conf": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    "maxPods: @\nfeatureGates:\n  Gate@: true\n",
    "etc/crio/crio.conf.d/@.conf": "[crio.runtime]\npids_limit = @\n"
    '[crio.runtime.runtimes.runtime-@]\nruntime_path = "/usr/bin/runc"\n',
    "etc/NetworkManager/conf.d/@.conf": "[main]\nno-auto-default+=eth@\n[device-@]\nmatch-device=eth@\n",
    "etc/systemd/system/app.service.d/@.conf": "[Service]\nEnvironment=LEVEL=@ NAME_@=on\n",
}


def _write(root: Path, count: int) -> None:
    write_node(root, count, count)
    workloads.write_files(root, FILES)
    mirrors = "".join(workloads.MIRROR.format(number=number) for number in range(count))
    main = f'version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n{mirrors}'
    workloads.write_files(root, {"etc/one/config.toml": main})
    # Its proof loads the tree again after each file that it edits, which at full size takes many minutes.
    workloads.write_tree(root / "etc/each", max(count // 10, 1))
    for number in map(str, range(1, count + 1)):
        texts = {
            name.replace("@", number.zfill(5)): text.replace("@", number).replace("{number}", number)
            for name, text in DROP_INS.items()
        }
        workloads.write_files(root, texts)


def _run(line: str, root: str) -> None:
    messages = io.StringIO()
    with (
        open(os.devnull, "w") as null,
        contextlib.redirect_stdout(null),
        contextlib.redirect_stderr(messages),
    ):
        code = main([*line.format(root=root).split(), "--root", root])
    # A command that gives up early would look fast. Only findings may make one exit with 1.
    if code > line.startswith(("check", "doctor")):
        sys.exit(f"confmerge {line} exited with {code}\n{messages.getvalue()}")


def measure(meter: Callable[[Work], float], count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root:
        _write(Path(root), count)
        return {name: meter(partial(_run, line, root)) for name, line in COMMANDS.items()}


if __name__ == "__main__":
    what, count = sys.argv[1:]
    gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the command does in a process of its own
    measure(partial(seconds, clock="wall"), 2)  # so that imports are in no figure
    print(json.dumps(measure(peak_bytes if what == "memory" else partial(seconds, clock=what), int(count))))
