"""Proxies on a node. tests/real/proxied_pulls.py holds the recorded matches to real daemons."""

import json

import pytest

import confmerge
from confmerge._formats.go_proxies import is_exempt, matches_nothing
from confmerge._formats.go_urls import parse_url

from sound_nodes import KUBELET, KUBELET_UNIT, NETWORK, UNIT, build, config, kubelet, network, started
from support import CRI, FIXTURES, MAIN

MATCHES = [json.loads(line) for line in (FIXTURES / "registries/proxies.jsonl").read_text().splitlines()]
PROXY = "HTTPS_PROXY=http://proxy.example:3128"
OWN, KUBELETS, DOCKERS = (
    f"/etc/systemd/system/{name}.service.d/proxy.conf" for name in ("containerd", "kubelet", "docker")
)
K0S_UNIT = "/etc/systemd/system/k0sworker.service"
MANAGER = "/etc/systemd/system.conf.d/proxy.conf"


def unit(*variables):
    return "[Service]\n" + "".join(f'Environment="{variable}"\n' for variable in variables)


def kubeconfig(server, more=""):
    unused = "{name: old, cluster: {server: 'https://10.9.9.9'}}"
    clusters = f"[{unused}, {{name: c, cluster: {{server: '{server}'{more}}}}}]"
    return f"clusters: {clusters}\ncontexts: [{{name: x, context: {{cluster: c}}}}]\ncurrent-context: x\n"


def api_server(server, more=""):
    return kubelet("--kubeconfig /etc/k.conf") | {"/etc/k.conf": kubeconfig(server, more)}


def mirror(url, registry="docker.io"):
    return config(f'[{CRI}.registry.mirrors."{registry}"]\nendpoint = ["{url}"]')


CALICO = {
    NETWORK: network({"type": "calico", "kubernetes": {"kubeconfig": "/etc/calico.conf"}}),
    "/etc/calico.conf": kubeconfig("https://[10.43.0.1]:443"),
}
NO_UNITS = dict.fromkeys([MAIN, UNIT, KUBELET_UNIT, KUBELET])
K3S_VARIABLES, SNAP = "/etc/systemd/system/k3s.service.env", "/var/snap/microk8s/current/args"


def k3s(role, *variables):
    text = f"[Service]\nEnvironmentFile={K3S_VARIABLES}\nExecStart=/usr/local/bin/k3s {role}"
    files = {"/var/lib/rancher/k3s/agent/etc/containerd/config.toml": config()[MAIN]}
    return (
        NO_UNITS
        | CALICO
        | files
        | {"/etc/systemd/system/k3s.service": text, K3S_VARIABLES: "\n".join(variables)}
    )


def microk8s(text):
    files = {f"{SNAP}/containerd.toml": config()[MAIN], f"{SNAP}/containerd-env": text}
    files["/etc/systemd/system/snap.microk8s.daemon-containerd.service"] = (
        "[Service]\nExecStart=/usr/bin/snap run"
    )
    return NO_UNITS | CALICO | files


def static_api_server(no_proxy, flag="--service-cluster-ip-range=10.96.0.0/12"):
    env = [{"name": "HTTPS_PROXY", "value": "http://p.example"}, {"name": "no_proxy", "value": no_proxy}]
    container = {"name": "kube-apiserver", "command": [flag], "env": env}
    manifest = {"/etc/pods/api.yaml": json.dumps({"spec": {"containers": [container]}})}
    return kubelet(lines="cgroupDriver: systemd\nstaticPodPath: /etc/pods") | manifest


CLUSTER, MISSING = ("proxied-cluster", "warning"), ("proxy-missing", "warning")
# id: (changes, [(code, severity, file)])
CASES = {
    "plugin": (CALICO | {OWN: unit(PROXY, "NO_PROXY=localhost")}, [(*CLUSTER, OWN)]),
    "plugin exempt": (CALICO | {OWN: unit(PROXY, "no_proxy=a, 10.0.0.0/8")}, []),
    "upper case wins": (CALICO | {OWN: unit(PROXY, "no_proxy=10.0.0.0/8", "NO_PROXY=a")}, [(*CLUSTER, OWN)]),
    "wildcard": (
        CALICO | {OWN: unit(PROXY, "NO_PROXY=10.*")},
        [(*CLUSTER, OWN), ("dead-no-proxy-entry", "note", OWN)],
    ),
    "proxy on the node": (
        CALICO | {OWN: unit("HTTPS_PROXY=127.0.0.1:8118")},
        [("proxied-cluster", "note", OWN)],
    ),
    "systemd's default": (
        CALICO | {MANAGER: f'[Manager]\nDefaultEnvironment="{PROXY}"'},
        [(*CLUSTER, MANAGER)],
    ),
    "default unset": (
        CALICO
        | {MANAGER: f"[Manager]\nDefaultEnvironment={PROXY}", OWN: "[Service]\nUnsetEnvironment=HTTPS_PROXY"},
        [(*MISSING, MANAGER)],
    ),
    "env": (CALICO | {UNIT: f"[Service]\nExecStart=/usr/bin/env {PROXY} containerd"}, [(*CLUSTER, UNIT)]),
    "no plugin calls": (
        kubelet(lines="cgroupDriver: systemd\nclusterDNS: [10.96.0.10]") | {OWN: unit(PROXY)},
        [("proxied-cluster", "note", OWN)],
    ),
    "k3s server": (k3s("server", PROXY), []),
    "k3s server's own range": (k3s("server --service-cidr 10.50.0.0/16", PROXY), [(*CLUSTER, K3S_VARIABLES)]),
    "k3s agent": (k3s("agent", PROXY), [(*CLUSTER, K3S_VARIABLES)]),
    "k3s prefix": (k3s("server", f"CONTAINERD_{PROXY}"), []),
    "k3s prefix replaces": (k3s("server", PROXY, "CONTAINERD_NO_PROXY=a"), [(*CLUSTER, K3S_VARIABLES)]),
    "k3s agent's server": (
        k3s("agent", PROXY, "NO_PROXY=10.43.0.0/16", "K3S_URL=https://10.0.0.5:6443"),
        [("proxied-kubelet", "note", K3S_VARIABLES)],
    ),
    "k0s": (
        NO_UNITS
        | {
            "/etc/k0s/containerd.toml": "version = 2",
            "/var/lib/k0s/kubelet.conf": kubeconfig("https://10.0.0.5"),
        }
        | {K0S_UNIT: unit(PROXY) + "ExecStart=/usr/local/bin/k0s worker"},
        [("proxied-kubelet", "warning", K0S_UNIT)],
    ),
    "MicroK8s": (microk8s(f"ulimit -n 1\nexport {PROXY} # ours"), [(*CLUSTER, f"{SNAP}/containerd-env")]),
    "MicroK8s exempt": (microk8s(f"{PROXY}\nOURS=10.0.0.0/8\nNO_PROXY=a,${{OURS}}"), []),
    "MicroK8s runs a command": (microk8s(f"{PROXY}\nNO_PROXY=$(ranges)"), []),
    "API server": (
        api_server("https://10.0.0.5:6443")
        | {OWN: unit(PROXY), KUBELETS: unit(PROXY, "NO_PROXY=10.0.0.5:443")},
        [("proxied-kubelet", "warning", KUBELETS)],
    ),
    "API server by name": (
        api_server("https://api.example") | {OWN: unit(PROXY), KUBELETS: unit(PROXY)},
        [("proxied-kubelet", "note", KUBELETS)],
    ),
    "proxy-url": (
        api_server("https://10.0.0.5", ", proxy-url: 'http://p'") | {OWN: unit(PROXY), KUBELETS: unit(PROXY)},
        [],
    ),
    "only containerd needs it": (api_server("https://10.0.0.5") | {OWN: unit(PROXY)}, []),
    "kubelet lacks it": (
        api_server("https://a.eks.amazonaws.com") | {OWN: unit(PROXY)},
        [("kubelet-without-proxy", "note", OWN)],
    ),
    "kubelet needs none": (api_server("https://a.example") | {OWN: unit(PROXY, "NO_PROXY=.example")}, []),
    "static API server's node": (
        static_api_server("10.96.0.0/12", "--advertise-address=192.168.0.5"),
        [(*CLUSTER, "/etc/pods/api.yaml")],
    ),
    "static API server's node exempt": (
        static_api_server("192.168.0.0/24", "--advertise-address=192.168.0.5"),
        [],
    ),
    "mirror in registries.yaml": (
        k3s("server", PROXY) | {"/etc/rancher/k3s/registries.yaml": "mirrors: {'*': {endpoint: [10.1.1.1]}}"},
        [("proxied-registry", "warning", K3S_VARIABLES)],
    ),
    "only Docker, beside an air-gapped k3s": (
        k3s("server") | {DOCKERS: unit(PROXY), "/var/lib/rancher/k3s/agent/images/all.tar": ""},
        [("proxy-missing", "note", DOCKERS)],
    ),
    "only Docker, in a cloud": (
        config(f'[{CRI}]\nsandbox_image = "gke.gcr.io/pause"') | {DOCKERS: unit(PROXY)},
        [("proxy-missing", "note", DOCKERS)],
    ),
    "static API server": (static_api_server("10.96.0.1"), [(*CLUSTER, "/etc/pods/api.yaml")]),
    "static API server exempt": (static_api_server("10.96.0.0/12"), []),
    "mirror": (mirror("https://cache.internal") | {OWN: unit(PROXY)}, [("proxied-registry", "warning", OWN)]),
    "mirror in plain HTTP": (mirror("http://cache.internal") | {OWN: unit(PROXY)}, []),
    "mirror by name": (
        mirror("https://cache.example") | {OWN: unit(PROXY)},
        [("proxied-registry", "note", OWN)],
    ),
    "public mirror": (mirror("https://mirror.gcr.io") | {OWN: unit(PROXY)}, []),
    "only the kubelet": ({KUBELETS: unit(PROXY)}, [(*MISSING, KUBELETS)]),
    "only Docker": ({DOCKERS: unit(PROXY)}, [(*MISSING, DOCKERS)]),
    "only daemon.json": (
        {"/etc/docker/daemon.json": '{"proxies": {"https-proxy": "http://p"}}'},
        [(*MISSING, "/etc/docker/daemon.json")],
    ),
    "empty in daemon.json": ({"/etc/docker/daemon.json": '{"proxies": {"https-proxy": ""}}'}, []),
    "only Docker, with a mirror": (
        mirror("https://cache.internal", "*") | {DOCKERS: unit(PROXY)},
        [("proxy-missing", "note", DOCKERS)],
    ),
    "only shells": ({"/etc/environment": PROXY.lower()}, [("proxy-missing", "note", "/etc/environment")]),
    "unit reads /etc/environment": (
        started("", "EnvironmentFile=/etc/environment") | {"/etc/environment": PROXY},
        [],
    ),
    "only HTTP": ({OWN: unit("HTTP_PROXY=http://p")}, [(*MISSING, OWN)]),
    "empty": ({OWN: unit("HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=10.*")}, []),
    "not expanded": ({OWN: unit("HTTPS_PROXY=${PROXY}")}, [("bad-proxy", "warning", OWN)]),
    "TLS to the proxy": (
        {OWN: unit("HTTP_PROXY=http://p:3128", "HTTPS_PROXY=https://p:3128")},
        [("bad-proxy", "warning", OWN)],
    ),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=list(CASES))
def test_proxy_findings(tmp_path, changes, expected):
    findings = confmerge.doctor(build(tmp_path, changes), "1.7").findings
    assert [
        (found.code, found.severity, found.file) for found in findings if "prox" in found.code
    ] == expected


def test_a_credential_provider_needs_the_metadata_address(tmp_path):
    changes = kubelet("--image-credential-provider-config /etc/p.json")
    changes |= {"/etc/p.json": '{"providers": [{"name": "ecr-credential-provider"}]}'}
    build(tmp_path, changes | {KUBELETS: unit("HTTP_PROXY=http://p.example")})
    (found,) = (found for found in confmerge.doctor(tmp_path, "1.7").findings if "prox" in found.code)
    assert (found.code, found.related[0].origin.file) == ("proxied-kubelet", "/etc/p.json")


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "password", ["hunter2x", "hun#ter2x", "hun/ter2x", "hun@ter2x", "12/ter2x", "h{ter2x"]
)
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxys_login_never_shows(tmp_path, scheme, password):
    proxy = f"HTTPS_PROXY={scheme}me:{password}@proxy.example:3128"
    nodes = [
        CALICO | {OWN: f'[Service]\nEnvironment="{proxy}" "NO_PROXY=10.*"'},
        CALICO | {MANAGER: f"[Manager]\nDefaultEnvironment={proxy}"},
        microk8s(f"export {proxy}"),
        {DOCKERS: unit(proxy)},
        {"/etc/environment": proxy},
    ]
    for number, changes in enumerate(nodes):
        findings = confmerge.doctor(build(tmp_path / str(number), changes), "1.7").findings
        assert any("prox" in found.code for found in findings)
        assert "ter2x" not in json.dumps([found.to_dict() for found in findings])


def test_microk8s_is_told_of_its_own_file(tmp_path):
    findings = confmerge.doctor(build(tmp_path, microk8s("") | {DOCKERS: unit(PROXY)}), "1.7").findings
    (found,) = (found for found in findings if found.code == "proxy-missing")
    assert f" in {SNAP}/containerd-env," in found.help


def test_a_runtime_with_only_http_proxy_is_told_of_that_file(tmp_path):
    findings = confmerge.doctor(build(tmp_path, {OWN: unit("HTTP_PROXY=http://p")}), "1.7").findings
    (found,) = (found for found in findings if found.code == "proxy-missing")
    assert found.help.startswith("set HTTPS_PROXY and NO_PROXY beside this variable")


def test_variables_that_keep_doubling_are_refused(tmp_path):
    findings = confmerge.doctor(build(tmp_path, microk8s("A=a\n" + "A=$A$A\n" * 99)), "1.7").findings
    assert ("cannot-check", f"{SNAP}/containerd-env") in [(found.code, found.file) for found in findings]


def test_recorded_matches():
    for case in MATCHES:
        for host, is_proxied in case["proxied"].items():
            assert is_exempt(parse_url(f"https://{host}"), case["no_proxy"]) != is_proxied, (
                case["no_proxy"],
                host,
            )


def test_only_kubernetes_takes_leading_zeros():
    url = parse_url("https://10.96.0.1")
    assert (is_exempt(url, "010.096.0.0/12"), is_exempt(url, "010.096.0.0/12", is_kubernetes=True)) == (
        False,
        True,
    )


def test_entries_that_match_nothing():
    dead = ["10.*", "10.96.", "a b", "a;b", "http://a", "10.0.0.0/33", "*a.example", "$no_proxy", "a:b", '"a']
    alive = ["*", "*.a", ".a", "a.example:5000", "::1", "[::1]:80", "10.0.0.1", "fd00::/8"]
    assert list(filter(matches_nothing, dead + alive)) == dead


def test_a_help_does_not_write_words_as_a_variables_value(tmp_path):
    files = kubelet(lines="cgroupDriver: systemd\nclusterDNS: [10.96.0.10]") | {OWN: unit(PROXY)}
    findings = confmerge.doctor(build(tmp_path, files), "1.7").findings
    (help,) = [found.help for found in findings if found.code == CLUSTER[0]]
    assert help.startswith("set NO_PROXY beside this variable, and list the cluster's service and pod ranges")
