"""The help for a key that belongs to another program, or that has another program's name."""

import pytest

from confmerge import containerd

from sound_nodes import build, config
from support import CRI, MAIN, refused_on

IN_UNIT = "that belongs in a unit, as in `confmerge set {} VALUE {}.service --system systemd`"


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("key", "help"),
    [
        ("maxPods", "that is a key of the kubelet, so add --system kubelet"),
        ("featureGates.NodeSwap", "that is a key of the kubelet, so add --system kubelet"),
        ("HTTP_PROXY", IN_UNIT.format("HTTP_PROXY", "containerd")),
        ("no_proxy", IN_UNIT.format("Environment.no_proxy", "containerd")),
        ("LimitNOFILE", IN_UNIT.format("LimitNOFILE", "containerd")),
        ("KUBELET_EXTRA_ARGS", IN_UNIT.format("KUBELET_EXTRA_ARGS", "kubelet")),
        ("pause_image", "did you mean sandbox_image?"),
        ("OOM_SCORE", "did you mean oom_score?"),
    ],
)
def test_set_says_whose_key_it_is(tmp_path, key, help):
    node = containerd.Node("1.7", build(tmp_path, {}))
    assert refused_on(tmp_path, node.set, key, "1").help == help


def test_check_knows_crios_name_for_the_sandbox_image(tmp_path):
    root = build(tmp_path, config(top=f'[{CRI}]\npause_image = "a"'))
    helps = [found.help for found in containerd.check(MAIN, "1.7", root=root) if found.code == "unknown-key"]
    assert helps == ["did you mean sandbox_image?"]
