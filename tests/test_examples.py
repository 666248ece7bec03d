import json
import re
import shlex

import pytest
import yaml
from commands import run

from hosts import Host
from support import PROJECT, RUNTIME, command, write

EXAMPLE = PROJECT / "examples/init-container"


def start_pod(host, manifest):
    """Its commands, but for a restart and for `auto`. `.ci/real/init-container` runs them whole."""
    copies = re.findall(r"(?m)^COPY (\S+) (\S+)$", (EXAMPLE / "Dockerfile").read_text())
    words = {inside: PROJECT / outside for outside, inside in copies} | {
        "/host": host.root,
        "auto": host.release,
    }
    for spec in yaml.safe_load((EXAMPLE / manifest).read_text())["spec"]["template"]["spec"][
        "initContainers"
    ]:
        *arguments, flag, _ = (str(words.get(word, word)) for word in spec["args"])
        assert (spec["command"], flag) == (["confmerge"], "--restart")
        code, printed, _ = run(arguments, "json")
        assert (code, json.loads(printed)["changed"]) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_the_manifests_install_and_uninstall(tmp_path, release):
    host = Host(tmp_path, release)
    start_pod(host, "daemonset.yaml")
    assert host.value(f"{RUNTIME}.containerd.runtimes.gpu.options.SystemdCgroup") is True
    assert [mirror.name for mirror in host.node.status().mirrors] == ["50-mirror"]
    start_pod(host, "uninstall.yaml")
    assert host.files() == host.at_first


@pytest.mark.slow
def test_the_pre_commit_hook(tmp_path):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    files = {
        "etc/containerd/config.toml": 'imports = ["/etc/containerd/conf.d/*.toml"]',
        "etc/containerd/conf.d/a.toml": "typo = 1",
        ".cargo/config.toml": "",
    }
    write(tmp_path, files)
    chosen = [name for name in files if re.search(hook["files"], name)]
    assert chosen == ["etc/containerd/config.toml", "etc/containerd/conf.d/a.toml"]
    for name in chosen:
        done = command(*shlex.split(hook["entry"])[1:], name, cwd=tmp_path)
        assert (done.returncode, "conf.d/a.toml:1:1: unknown-key" in done.stdout) == (1, True)
