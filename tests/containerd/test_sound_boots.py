"""Odd configs with which the daemon and its CRI do start: `doctor` and `install` agree with `check`."""

import pytest

import confmerge
from confmerge import ConfigError, containerd

from support import MAIN, write

SOCKET = "/run/containerd/containerd.sock"
UNTRUSTED = {"untrusted_workload_runtime": {"runtime_type": "io.containerd.runc.v2"}}
AS_DEFAULT = {"containerd": {"default_runtime_name": "untrusted", **UNTRUSTED}}


def node(root, release):
    programs = [f"usr/bin/{name}" for name in ("containerd", "containerd-shim-runc-v2", "runc")]
    write(root, {MAIN[1:]: "version = 2\n", **dict.fromkeys(programs, "")})
    for program in programs:
        (root / program).chmod(0o755)
    return containerd.Node(release, root)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("release", "fragment"),
    [
        ("2.3", {"ttrpc": {"address": SOCKET}}),
        ("1.7", {"plugins": {"io.containerd.grpc.v1.cri": AS_DEFAULT}}),
    ],
    ids=["ttrpc on gRPC's socket", "default from the untrusted table"],
)
def test_it_installs_and_doctor_finds_no_error(tmp_path, release, fragment):
    assert node(tmp_path, release).install("50-odd", fragment).changed
    findings = confmerge.doctor(tmp_path, release).findings
    assert [found for found in findings if found.severity == "error"] == []


def test_a_debug_server_that_would_take_the_socket_of_grpc_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="takes the socket of"):
        node(tmp_path, "2.3").install("50-debug", {"debug": {"address": SOCKET}})
