"""Settings that were meant for the pods and do not reach them: misnamed, Docker's, or under a wrong name."""

import json

import pytest

import confmerge
from confmerge._doctor.near_names import is_near

from sound_nodes import HEAD, KUBELET, KUBELET_UNIT, PROGRAM, UNIT, build, config, kubelet, network, runtime
from support import CRI, MAIN

K3S, RANCHER = "/var/lib/rancher/k3s/agent/etc/containerd", "/etc/rancher/k3s"
ON_K3S = dict.fromkeys([MAIN, UNIT, KUBELET_UNIT, KUBELET]) | {f"{K3S}/config.toml": config()[MAIN]}
ON_K3S |= {
    "/etc/systemd/system/k3s-agent.service": "[Service]\nExecStart=/usr/local/bin/k3s agent\n"
    "EnvironmentFile=-/etc/systemd/system/k3s-agent.service.env"
}
REGISTRIES, MIRRORS = (
    f"{RANCHER}/registries.yaml",
    "mirrors:\n  a.example:\n    endpoint: [http://a.example]\n",
)
IMPORTS, FRAGMENT = config('imports = ["/etc/containerd/conf.d/*.toml"]'), "version = 2\noom_score = -9\n"
CERTS, HOSTS = "/etc/containerd/certs.d", '[host."https://m.example"]\n'
WITH_CERTS = config(f'[{CRI}.registry]\nconfig_path = "{CERTS}"')
DROP_IN, UNITS = "[Service]\nEnvironment=A=b\n", "/etc/systemd/system"
RED_HAT = {f"{UNITS}/kubelet.service.d/a.conf": "[Service]\nEnvironmentFile=-/etc/sysconfig/kubelet"}
DOCKER = "/etc/docker/daemon.json"


def found_in(root, changes, *codes):
    findings = confmerge.doctor(build(root, changes), "1.7").findings
    return [found for found in findings if found.code in codes]


def test_which_names_are_near():
    near = [
        "registry.yaml",
        "registries.yml",
        "Registries.yaml",
        "regsitries.yaml",
        "registries",
        "registry.yml",
    ]
    near += [
        "registries.yaml.txt",
        "registries.yaml.yml",
        "registries.yaml ",
        "registries_yaml",
        "registries.ymal",
    ]
    far = ["registries.yaml", "registries2.yaml", "k3s.yaml", "registries-old.yaml", ".registries.yaml"]
    far += [
        f"registries.yaml{end}" for end in (".bak", ".orig", ".rpmnew", "~", ".1", ".2024-01-01", ".j2", "-")
    ]
    assert [name for name in near + far if is_near(name, "registries.yaml")] == near


# The misnamed file: (the node, the file's text, the path that was meant)
MISNAMED = {
    f"{RANCHER}/registry.yaml": (ON_K3S, MIRRORS, REGISTRIES),
    "/etc/rancher/registries.yaml": (ON_K3S, MIRRORS, REGISTRIES),
    "/etc/rancher/registries.yml": (ON_K3S, MIRRORS, REGISTRIES),
    f"{REGISTRIES}.d/harbor.yaml": (ON_K3S, MIRRORS, REGISTRIES),
    "/etc/rancher/rke2/registries.yaml": (ON_K3S, MIRRORS, REGISTRIES),
    f"{REGISTRIES}/registries.yaml": (ON_K3S, MIRRORS, REGISTRIES),
    f"{RANCHER}/config.yml": (ON_K3S, "node-name: a", f"{RANCHER}/config.yaml"),
    f"{RANCHER}/config.d/a.yaml": (ON_K3S, "node-name: a", f"{RANCHER}/config.yaml.d/a.yaml"),
    f"{RANCHER}/config.yaml.d/a.conf": (ON_K3S, "node-name: a", f"{RANCHER}/config.yaml.d/a.yaml"),
    f"{K3S}/config.toml.tpl": (ON_K3S, FRAGMENT, f"{K3S}/config.toml.tmpl"),
    f"{RANCHER}/config.toml.tmpl": (ON_K3S, FRAGMENT, f"{K3S}/config.toml.tmpl"),
    f"{UNITS}/k3s.service.env": (ON_K3S, "A=b", f"{UNITS}/k3s-agent.service.env"),
    f"{UNITS}/k3s.service.d/a.conf": (ON_K3S, DROP_IN, f"{UNITS}/k3s-agent.service.d/a.conf"),
    "/etc/containerd/containerd.toml": ({MAIN: None}, FRAGMENT, MAIN),
    "/etc/container/config.toml": ({MAIN: None}, FRAGMENT, MAIN),
    "/etc/containerd/conf.d/a.conf": (IMPORTS, FRAGMENT, "/etc/containerd/conf.d/a.toml"),
    "/etc/containerd/confd/a.toml": (IMPORTS, FRAGMENT, "/etc/containerd/conf.d/a.toml"),
    "/etc/containerd/cert.d/docker.io/hosts.toml": (WITH_CERTS, HOSTS, f"{CERTS}/docker.io/hosts.toml"),
    "/etc/containerd/docker.io/hosts.toml": (WITH_CERTS, HOSTS, f"{CERTS}/docker.io/hosts.toml"),
    f"{UNITS}/containerd.d/a.conf": ({}, DROP_IN, f"{UNITS}/containerd.service.d/a.conf"),
    f"{UNITS}/kubelet.serivce.d/a.conf": ({}, DROP_IN, f"{UNITS}/kubelet.service.d/a.conf"),
    f"{UNITS}/kublet.service.d/a.conf": ({}, DROP_IN, f"{UNITS}/kubelet.service.d/a.conf"),
    "/etc/systemd/kubelet.service.d/a.conf": ({}, DROP_IN, f"{UNITS}/kubelet.service.d/a.conf"),
    "/etc/default/kubelet": (RED_HAT, "KUBELET_EXTRA_ARGS=--v=2", "/etc/sysconfig/kubelet"),
    "/etc/k/kubelet.d/a.conf": (
        kubelet("--config-dir /etc/k/kubelet.conf.d"),
        HEAD,
        "/etc/k/kubelet.conf.d/a.conf",
    ),
    "/etc/cni/netd/05-a.conflist": ({}, network("calico"), "/etc/cni/net.d/05-a.conflist"),
    "/etc/cni/net.d/05-a.conflst": ({}, network("calico"), "/etc/cni/net.d/05-a.conflist"),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("path", MISNAMED)
def test_a_misnamed_file_is_reported_and_its_backup_is_not(tmp_path, path):
    node, text, meant = MISNAMED[path]
    (found,) = found_in(tmp_path / "a", node | {path: text}, "misnamed-file", "unused-file")
    assert (found.code, found.severity, found.file) == ("misnamed-file", "warning", path)
    assert found.message.endswith(f"would read {meant}")
    assert (
        found_in(tmp_path / "b", node | {f"{path}.bak": text, f"{meant}.rpmnew": text}, "misnamed-file") == []
    )


NOT_MISNAMED = {
    "Docker's containerd beside k3s": ON_K3S | {MAIN: FRAGMENT},
    "a file without settings": RED_HAT | {"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n"},
    "an exact copy": ON_K3S | {REGISTRIES: MIRRORS, f"{RANCHER}/registries.yml": MIRRORS},
    "a name that k3s is given": ON_K3S
    | {
        f"{RANCHER}/config.yaml": f"private-registry: {RANCHER}/registry.yml",
        f"{RANCHER}/registry.yml": MIRRORS,
    },
    "another unit": {
        f"{UNITS}/containers.service": "[Service]\nExecStart=/a",
        f"{UNITS}/containers.service.d/a.conf": DROP_IN,
    },
    "a socket": {f"{UNITS}/containerd.socket.d/a.conf": DROP_IN},
    "an installer's template": {"/etc/cni/net.d/calico.conflist.template": network("calico")},
    "a folder put aside": WITH_CERTS | {f"{CERTS}.old/docker.io/hosts.toml": HOSTS},
    "a dated folder": WITH_CERTS | {f"{CERTS}.20240101/docker.io/hosts.toml": HOSTS},
    "a folder of backups": WITH_CERTS | {"/etc/containerd/backup/docker.io/hosts.toml": HOSTS},
    "a kubeconfig": ON_K3S | {f"{RANCHER}/config": "kind: Config\ncurrent-context: a\n"},
    "another check's finding": IMPORTS | {"/etc/containerd/config.d/a.toml": FRAGMENT},
}


@pytest.mark.sample(3)
@pytest.mark.parametrize("changes", NOT_MISNAMED.values(), ids=list(NOT_MISNAMED))
def test_what_is_not_misnamed(tmp_path, changes):
    assert found_in(tmp_path, changes, "misnamed-file") == []


def test_beside_the_right_file_a_near_one_is_a_note(tmp_path):
    (found,) = found_in(tmp_path, {"/etc/containerd/config.tml": FRAGMENT}, "misnamed-file")
    assert found.severity == "note"


def test_the_usual_hosts_folder_is_noted_beside_a_distributions(tmp_path):
    own = {f"{K3S}/config.toml": config(f'[{CRI}.registry]\nconfig_path = "{K3S}/certs.d"')[MAIN]}
    (found,) = found_in(tmp_path, ON_K3S | own | {f"{CERTS}/docker.io/hosts.toml": HOSTS}, "misnamed-file")
    assert (found.severity, found.file) == ("note", f"{CERTS}/docker.io/hosts.toml")


@pytest.mark.parametrize(
    ("node", "path", "text"),
    [
        ({MAIN: None}, f"{MAIN}.tmpl", FRAGMENT),
        (WITH_CERTS, "/etc/docker/certs.d/docker.io/hosts.toml", HOSTS),
    ],
)
def test_a_file_that_another_program_may_read_is_a_note(tmp_path, node, path, text):
    (found,) = found_in(tmp_path, node | {path: text}, "misnamed-file")
    assert (found.severity, found.file) == ("note", path)


def test_an_environment_file_may_lie_among_the_drop_ins(tmp_path):
    folder = f"{UNITS}/containerd.service.d"
    changes = {f"{folder}/a.conf": f"[Service]\nEnvironmentFile=-{folder}/a.env"}
    changes |= {f"{folder}/a.env": "A=b", f"{folder}/b.env": "A=b"}
    assert [found.file for found in found_in(tmp_path, changes, "ignored-file")] == [f"{folder}/b.env"]


def test_mirrors_among_the_options_of_k3s(tmp_path):
    path = f"{RANCHER}/config.yaml.d/registries.yaml"
    (found,) = found_in(tmp_path, ON_K3S | {path: MIRRORS}, "unknown-key", "misnamed-file")
    assert (found.code, found.file, found.line) == ("unknown-key", path, 1)


def docker(**settings):
    return {DOCKER: json.dumps({name.replace("_", "-"): value for name, value in settings.items()})}


NVIDIA = {"nvidia": {"path": "/usr/bin/nvidia-container-runtime"}}
GPU_DEFAULT = docker(runtimes=NVIDIA, default_runtime="nvidia")
PRIVATE_PAUSE = f'[{CRI}]\nsandbox_image = "a.example:5000/pause"\n[{CRI}.registry]\nconfig_path = "{CERTS}"'
OTHER_GPU = runtime(
    'runtime_type = "io.containerd.runc.v2"\noptions.BinaryName = "nvidia-container-runtime.cdi"'
)
PLAIN_HOST = '[host."http://a.example:5000"]'
PORTLESS_ON_K3S = ON_K3S | {
    f"{K3S}/config.toml": WITH_CERTS[MAIN],
    f"{CERTS}/a.example/hosts.toml": PLAIN_HOST,
}
MANIFEST = "/var/lib/rancher/k3s/server/manifests/a.yaml"
# id: (changes, [(code, severity)])
ELSEWHERE = {
    "Docker's default": (GPU_DEFAULT, [("docker-only-runtime", "warning")]),
    "by flags": (
        {f"{UNITS}/docker.service": "[Service]\nExecStart=/d --add-runtime k=/habana --default-runtime=k"},
        [("docker-only-runtime", "warning")],
    ),
    "a sandbox": (
        docker(runtimes={"s": {"path": "sysbox-runc"}}, default_runtime="s"),
        [("docker-only-runtime", "note")],
    ),
    "not its default": (docker(runtimes=NVIDIA), [("docker-only-runtime", "note")]),
    "CDI": (GPU_DEFAULT | {"/etc/cdi/nvidia.yaml": ""}, [("docker-only-runtime", "note")]),
    "by a RuntimeClass": (GPU_DEFAULT | OTHER_GPU, [("docker-only-default", "note")]),
    "behind runc's name": (GPU_DEFAULT | config(runc='options.BinaryName = "nvidia-container-runtime"'), []),
    "crun": (docker(runtimes={"c": {"path": "/usr/bin/crun"}}, default_runtime="c"), []),
    "pods use Docker": (
        GPU_DEFAULT
        | kubelet("--container-runtime-endpoint /run/cri-dockerd.sock")
        | {"/usr/bin/cri-dockerd": PROGRAM},
        [],
    ),
    "mirror": (docker(registry_mirrors=["https://m"]) | WITH_CERTS, [("docker-only-registry", "note")]),
    "mirror for both": (
        docker(registry_mirrors=["https://m"]) | WITH_CERTS | {f"{CERTS}/_default/hosts.toml": HOSTS},
        [],
    ),
    "insecure": (docker(insecure_registries=["b.example", "10.0.0.0/8"]), [("docker-only-registry", "note")]),
    "insecure and needed": (
        docker(insecure_registries=["a.example:5000"]) | config(PRIVATE_PAUSE),
        [("docker-only-registry", "warning")],
    ),
    "insecure for both": (
        docker(insecure_registries=["a.example:5000"])
        | config(PRIVATE_PAUSE)
        | {f"{CERTS}/a.example:5000/hosts.toml": PLAIN_HOST},
        [],
    ),
    "CA": (WITH_CERTS | {"/etc/docker/certs.d/b.example/ca.crt": ""}, [("docker-only-registry", "note")]),
    "the pause image's port": (
        config(PRIVATE_PAUSE) | {f"{CERTS}/a.example/hosts.toml": '[host."http://a.example"]'},
        [("registry-port", "warning")],
    ),
    "the port of k3s's own images": (
        PORTLESS_ON_K3S | {f"{RANCHER}/config.yaml": "system-default-registry: a.example:5000"},
        [("registry-port", "warning")],
    ),
    "the port in a manifest": (
        PORTLESS_ON_K3S | {MANIFEST: "kind: A\n---\nspec: {containers: [{image: 'a.example:5000/b'}]}"},
        [("registry-port", "warning")],
    ),
    "a manifest without the port": (
        PORTLESS_ON_K3S | {MANIFEST: "spec: {containers: [{image: a.example/b}]}"},
        [],
    ),
    "a second registry on the host": (
        config(PRIVATE_PAUSE) | {f"{CERTS}/a.example:5001/hosts.toml": '[host."http://a.example:5001"]'},
        [],
    ),
    "stub resolver": (
        {"/etc/resolv.conf": "nameserver ::1\nnameserver 127.0.0.1"},
        [("loopback-resolver", "note")],
    ),
    "a real resolver too": ({"/etc/resolv.conf": "nameserver 127.0.0.1\nnameserver 10.0.0.2"}, []),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("changes", "expected"), ELSEWHERE.values(), ids=list(ELSEWHERE))
def test_settings_that_pods_do_not_get(tmp_path, changes, expected):
    codes = {code for _, findings in ELSEWHERE.values() for code, _ in findings}
    assert [(found.code, found.severity) for found in found_in(tmp_path, changes, *codes)] == expected


TLS = "    tls: {insecure_skip_verify: true}\n"
REWRITE, BAD_REWRITE = MIRRORS + "    rewrite:\n      ", [("bad-rewrite", "warning", 5)]
# id: (the text of registries.yaml, [(code, severity, line)])
RANCHERS = {
    "sound": (
        MIRRORS + f"  '*':\nconfigs:\n  a.example:\n{TLS}  b.example:\n    auth: {{password: 1}}\n",
        [],
    ),
    "an anchor": ("shared: &ours\n  endpoint: [http://m]\nmirrors:\n  docker.io: *ours\n", []),
    "a repeated key": (MIRRORS + MIRRORS, []),
    "empty": ("# nothing yet\n", []),
    "a tab": ("mirrors:\n\ta: b\n", [("syntax-error", "error", 2)]),
    "no list": ("mirrors:\n  a.example:\n    endpoint: http://a\n", [("wrong-type", "error", 3)]),
    "a plural": (MIRRORS.replace("endpoint", "endpoints"), [("unknown-key", "warning", 3)]),
    "too deep": (MIRRORS + "  configs:\n    a.example: {}\n", [("unknown-key", "warning", 4)]),
    "a URL": (MIRRORS.replace("  a.example", "  http://a.example"), [("unmatched-mirror", "warning", 2)]),
    "mirror's port": (MIRRORS.replace("]", ":5000]"), [("unmatched-mirror", "note", 2)]),
    "a rewrite": (REWRITE + "'^(?P<top>a)/(.*)': '${top}_b/$2'", []),
    "a lookahead": (REWRITE + "'^(?!a)(.*)': b/$1", BAD_REWRITE),
    "no such group": (REWRITE + "'^a/(.*)': b/$1_c", BAD_REWRITE),
    "sed's group": (REWRITE + r"'^a/(.*)': b/\1", BAD_REWRITE),
    "the host in a pattern": (REWRITE + r"'^a\.example/(.*)': b/$1", BAD_REWRITE),
    "a rewrite without an endpoint": (REWRITE.replace("http://a.example", "") + "a: b", BAD_REWRITE),
    "a second registry's port": (
        f"mirrors:\n  docker.io:\n    endpoint: [https://m.example:5000]\nconfigs:\n  m.example:5001:\n{TLS}",
        [("host-never-contacted", "note", 5)],
    ),
    "config's port": (
        f"mirrors:\n  docker.io:\n    endpoint: [https://m.example:5000]\nconfigs:\n  m.example:\n{TLS}",
        [("host-never-contacted", "warning", 5)],
    ),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize(("text", "expected"), RANCHERS.values(), ids=list(RANCHERS))
def test_registries_yaml(tmp_path, text, expected):
    findings = confmerge.doctor(build(tmp_path, ON_K3S | {REGISTRIES: text}), "1.7").findings
    assert [
        (found.code, found.severity, found.line) for found in findings if found.file == REGISTRIES
    ] == expected


def test_a_config_that_k3s_cannot_parse_is_one_error(tmp_path):
    changes = ON_K3S | {f"{RANCHER}/config.yaml": "node-ip: a\nb\nc: d\n"}
    assert [found.code for found in found_in(tmp_path, changes, "syntax-error", "cannot-check")] == [
        "syntax-error"
    ]


@pytest.mark.parametrize(
    "line", ["pasword: hunter2x", "password: [hunter2x]", "password: hunter2x: a", "kennwort: hunter2x"]
)
def test_a_login_in_registries_yaml_never_shows(tmp_path, line):
    text = f"configs:\n  a.example:\n    auth:\n      {line}\n"
    findings = confmerge.doctor(build(tmp_path, ON_K3S | {REGISTRIES: text}), "1.7").findings
    assert REGISTRIES in [found.file for found in findings]
    assert "hunter2x" not in json.dumps([found.to_dict() for found in findings])
