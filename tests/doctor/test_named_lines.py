"""Which line a daemon's message is about. Most messages are shortened from real ones."""

import pytest

from confmerge._doctor.named_lines import in_command, in_tree, line_named
from confmerge._formats.yaml import YamlSource
from confmerge._host.files import Files

PATH = "/var/lib/kubelet/config.yaml"
TEXT = """kind: KubeletConfiguration
address: 0.0.0.0
port: 10300
maxPods: 110
containerLogMaxSize: 10MB
cpuManagerPolicy: static
containerRuntimeEndpoint: unix:///run/no.sock
podLogsDir: /data/logs
featureGates:
  InPlacePodVerticalScaling: true
  CSIMigration: true
words:
- --config
- /var/lib/kubelet/config.yaml
- --container-runtime=remote
- --cert-dir
- /etc/absent
- --eviction-soft=memory.available<1Gi,nodefs.available<5%
"""
LOADING = f"failed to load Kubelet config file {PATH}, error failed to decode: "


@pytest.mark.parametrize(
    ("message", "line"),
    [
        ("listen tcp 0.0.0.0:10300: bind: address already in use", 3),
        ("listen tcp 0.0.0.0:10250: bind: address already in use", "none"),
        (LOADING + "cannot unmarshal string into Go struct field KubeletConfiguration.maxPods", 4),
        (LOADING + "yaml: line 9: did not find expected node content", 9),
        (LOADING + "KubeletConfiguration is odd", None),
        ("failed to parse container log max size: quantities must match", 5),
        ("[cpumanager] unable to determine reserved CPU resources for static policy", 6),
        ("dial unix /run/no.sock: connect: no such file or directory", 7),
        ("mkdir /data/logs/pods: read-only file system", 8),
        ("failed to set feature gates: unrecognized feature gate: CSIMigration", 11),
        ("unknown flag: --container-runtime", 15),
        ("open /etc/absent/kubelet.crt: no such file or directory", 17),
        ("grace period must be specified for the threshold nodefs.available", 18),
        ("running with swap on is not supported", "none"),
    ],
)
def test_the_line_that_a_message_names(message, line):
    tree = Files().parse(PATH, TEXT.encode(), YamlSource).tree()
    words = tree.value.pop("words").value
    origin = line_named(message, [*in_command(words), *in_tree(tree)], [PATH])
    assert (origin.line if origin else "none") == line
