import json
import re
import shlex

import yaml

from hosts import Host
from support import PROJECT, RUNTIME, command, write

EXAMPLE = PROJECT / "examples/init-container"


def test_the_manifests_own_command_line(tmp_path):
    (container,) = yaml.safe_load((EXAMPLE / "daemonset.yaml").read_text())["spec"]["template"]["spec"][
        "initContainers"
    ]
    environment = {variable["name"]: variable["value"] for variable in container["env"]}
    host = Host(tmp_path, environment["CONFMERGE_CONTAINERD"])
    copies = re.findall(r"(?m)^COPY (\S+) (\S+)$", (EXAMPLE / "Dockerfile").read_text())
    paths = {inside: PROJECT / outside for outside, inside in copies}
    paths[container["volumeMounts"][0]["mountPath"]] = tmp_path

    assert container["command"] == ["confmerge"]
    done = command(*(paths.get(word, word) for word in container["args"]), env=environment)
    assert json.loads(done.stdout)["restart_required"]
    assert host.value(f"{RUNTIME}.containerd.runtimes.gpu.options.SystemdCgroup") is True


def test_the_pre_commit_hook(tmp_path):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    files = {
        "etc/containerd/config.toml": "typo = 1",
        "etc/containerd/conf.d/a.toml": "",
        ".cargo/config.toml": "",
    }
    write(tmp_path, files)
    chosen = [name for name in files if re.search(hook["files"], name)]
    assert chosen == ["etc/containerd/config.toml"]
    assert command(*shlex.split(hook["entry"])[1:], *chosen, cwd=tmp_path).returncode == 1
