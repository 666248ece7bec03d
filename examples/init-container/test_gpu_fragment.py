"""An operator's own test. The containerd_node fixture comes with confmerge."""

from pathlib import Path

import pytest

FRAGMENT = Path(__file__).with_name("gpu.toml")
GPU = 'plugins."io.containerd.cri.v1.runtime".containerd.runtimes.gpu'


@pytest.mark.containerd("1.7", "2.1", "2.3")
def test_the_gpu_runtime_joins_a_systemd_node(containerd_node):
    containerd_node.main(
        """
        version = 2
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        options = { SystemdCgroup = true }
        """
    )

    containerd_node.install("50-gpu", FRAGMENT, inherit=True)

    containerd_node.assert_in_effect(f"{GPU}.options.BinaryName", "/usr/local/bin/gpu-runtime")
    containerd_node.assert_in_effect(f"{GPU}.options.SystemdCgroup", True)
    containerd_node.assert_only_changed(GPU)
    containerd_node.assert_check_clean()
