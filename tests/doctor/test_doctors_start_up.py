"""What `doctor` imports and works out. Its time is mostly imports, and each write's proof runs its checks."""

import gc
import json
import subprocess
import sys
import weakref

import pytest

import confmerge
from confmerge._host.files import Files
from confmerge.containerd._facts.plugins import DEFAULT_SOCKET
from confmerge.systems.systemd._daemons import Daemons

from sound_nodes import NETWORK, build, config, network, started

NEVER = "tomlkit dataclasses pickle ssl confmerge._writes.plan confmerge.cni._pods.manifests"
if sys.version_info >= (3, 10):  # before that, deepmerge imports it through typing_extensions
    NEVER += " inspect"
OF_OTHER_NODES = "confmerge.systems._crio confmerge._doctor.crio.node confmerge._doctor.ranchers_files"
OF_LIVE_NODES = "socket subprocess tempfile shutil hashlib confmerge._doctor.live confmerge._writes.judge"
OF_JSON = "confmerge._doctor.in_effect"
SCRIPT = """
import sys
before = set(sys.modules)
from confmerge.cli import main
assert main(sys.argv[1:]) == 0
print(*set(sys.modules) - before)
"""


@pytest.mark.parametrize(
    ("form", "unneeded"),
    [("text", f"{OF_LIVE_NODES} {OF_JSON}"), ("json", OF_LIVE_NODES)],
    ids=["text", "json"],
)
def test_doctor_imports_only_what_the_node_and_the_report_need(tmp_path, form, unneeded):
    line = ["doctor", "--root", build(tmp_path, {}), "--containerd", "2.1", "--format", form]
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, *line], text=True)
    imported = set(printed.splitlines()[-1].split())
    assert "confmerge._doctor.kubelet_node" in imported
    assert imported & set(f"{NEVER} {OF_OTHER_NODES} {unneeded}".split()) == set()


def test_the_settings_are_those_of_the_node_as_it_was_examined(tmp_path):
    diagnosis = confmerge.doctor(build(tmp_path, {}), "2.1")
    printed = subprocess.check_output(
        [
            sys.executable,
            "-m",
            "confmerge",
            "doctor",
            f"--root={tmp_path}",
            "--containerd=2.1",
            "--format=jsonl",
        ]
    )
    build(tmp_path, {NETWORK: network("bridge", name="later")})
    assert {"key": "name", "value": "pods", "file": NETWORK, "line": 1} in diagnosis.settings["cni"]
    assert json.loads(printed)["settings"] == diagnosis.settings


@pytest.mark.parametrize(
    ("changes", "address"),
    [
        ({}, DEFAULT_SOCKET),
        (config('[grpc]\naddress = "/srv/a.sock"'), "/srv/a.sock"),
        (started("--address /srv/b.sock"), "/srv/b.sock"),
    ],
    ids=["default", "config", "flag"],
)
def test_a_root_is_asked_wherever_it_shows_the_socket(tmp_path, changes, address):
    findings = confmerge.doctor(build(tmp_path, changes | {address: ""}), "2.1").findings
    assert ("not-checked", address) in [(found.code, found.file) for found in findings]


def test_what_is_known_of_a_snapshots_units_goes_with_the_snapshot(tmp_path):
    files = Files(build(tmp_path, {}))
    assert Daemons(files).services(["containerd.service"], "containerd", needed_by="kubelet.service")
    snapshot = weakref.ref(files)
    del files
    gc.collect()
    assert snapshot() is None
