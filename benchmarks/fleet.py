"""The time or memory of `compare` on the log of a fleet. It runs as a script, for a fresh heap."""

import contextlib
import gc
import io
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from node import write_node
from timing import peak_bytes, seconds

import confmerge
from confmerge.cli import OBJECTS_PER_COLLECTION, main

import workloads

GROUPS = 5
# Each node has a name, an address, a pod CIDR and a certificate of its own. Its certificate is missing.
FLAGS = "--node-ip=10.0.0.2 --hostname-override=NAME --max-pods=1234 --tls-cert-file=/etc/pki/NAME.crt"
FLAGS += " --tls-private-key-file=/etc/pki/NAME.key"


def write_log(folder: Path, count: int) -> Path:
    """Write what `kubectl logs --prefix` prints for so many nodes."""
    root = write_node(folder / "node", 2, 5)
    flags = f'KUBELET_KUBEADM_ARGS="{FLAGS}"\n'
    workloads.write_files(root, {"etc/hostname": "NAME\n", "var/lib/kubelet/kubeadm-flags.env": flags})
    report = json.dumps(confmerge.doctor(root, "2.1", kubelet="1.34").to_dict(), separators=(",", ":"))
    with (folder / "fleet.log").open("w") as log:
        for number in range(count):
            high, low = divmod(number, 250)
            own = report.replace("NAME", f"node-{number}").replace(":1234", f":{100 + number % GROUPS}")
            own = own.replace("10.0.0.2", f"10.0.{high}.{low + 1}").replace(
                "10.244.0.", f"10.{high + 1}.{low}."
            )
            log.write(f"[pod/node-doctor-{number}/doctor] {own}\n")
    return folder / "fleet.log"


def _run(log: Path, count: int) -> None:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        main(["compare", str(log)])
    # A command that gives up early would look fast.
    if f"\n{count} nodes in {GROUPS} groups" not in printed.getvalue():
        sys.exit(f"compare has not found the groups:\n{printed.getvalue()[-2000:]}")


if __name__ == "__main__":
    what, count = sys.argv[1], int(sys.argv[2])
    gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the command does in a process of its own
    with tempfile.TemporaryDirectory() as scratch:
        _run(write_log(Path(scratch), GROUPS), GROUPS)  # so that imports are in no figure
        log = write_log(Path(scratch), count)
        work = partial(_run, log, count)
        if what == "size":
            print(log.stat().st_size)
        else:
            print(peak_bytes(work) if what == "memory" else seconds(work, what))
