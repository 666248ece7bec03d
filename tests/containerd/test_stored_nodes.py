"""Nodes as a release left them, byte for byte. .ci/promises tries more, with the release's own code."""

import shutil

import pytest

from confmerge import containerd

from support import FIXTURES, MAIN, RUNTIME, snapshot

STORED = sorted((FIXTURES / "installed-on-empty-node").iterdir())
GPU = f"""\
[{RUNTIME}.containerd.runtimes.gpu]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/gpu"
"""


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_main_file_that_a_release_created_is_still_ours(tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "etc/containerd")
    node = containerd.Node("2.1", tmp_path)
    fragment = tmp_path / "gpu.toml"
    fragment.write_text(GPU)
    config = containerd.load(MAIN, "2.1", root=tmp_path)

    assert config.explain(f"{RUNTIME}.containerd.runtimes.gpu.options.BinaryName").value == "/usr/bin/gpu"
    assert containerd.check(MAIN, "2.1", root=tmp_path) == []
    assert not node.install("50-gpu", fragment).changed
    assert not node.sync().changed
    assert snapshot(folder) == snapshot(stored)
    assert node.remove("50-gpu").restart_required
    assert snapshot(folder) == {}
