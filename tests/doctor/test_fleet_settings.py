"""What `compare` takes for a difference between two nodes, and what a report's `settings` hide."""

import json

import pytest
from commands import run

import confmerge

from sound_nodes import HEAD, KUBELET, KUBELET_UNIT, NETWORK, UNIT, build, config, kubelet, network, started
from support import CRI, MAIN, RUNTIME, write

CERTS = config(tables=f'[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"')
HOSTS = "/etc/containerd/certs.d/docker.io/hosts.toml"
DRIVER = "cgroupDriver: systemd\n"


def mirror(url):
    return CERTS | {HOSTS: f'[host."{url}"]'}


def keys(lines, flags=""):
    return kubelet(flags, DRIVER + lines)


def variables(text):
    return started("", f"Environment={text}")


def snapshotter(name):
    return config(tables=f'[{CRI}.containerd]\nsnapshotter = "{name}"')


def pool(kind, **settings):
    return {NETWORK: network({"type": "bridge", "ipam": {"type": kind, **settings}})}


def compared(tmp_path, *nodes, names=("node-1", "node-2", "node-3")):
    roots = [build(tmp_path / name, {"/etc/hostname": name} | node) for name, node in zip(names, nodes)]
    return confmerge.compare(roots, "2.1", kubelet="1.34")


def each(make):
    return make(1), make(2)


VERSION_3 = f'version = 3\n[{RUNTIME}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
DROP_IN = keys("", "--config-dir /k") | {"/k/a.conf": HEAD + "maxPods: 58"}
ONE_PLUGIN = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "ipam": {"type": "pool"}}
EQUAL = {
    "config version": ({}, {MAIN: VERSION_3 + "options.SystemdCgroup = true"}),
    "file split": ({}, {MAIN: 'version = 2\nimports = ["a.toml"]', "/etc/containerd/a.toml": config()[MAIN]}),
    "explicit defaults": (
        {},
        snapshotter("overlayfs") | keys("maxPods: 110", "--root-dir=/var/lib/kubelet/"),
    ),
    "explicit zeros": ({}, config("oom_score = 0", "options.NoPivotRoot = false") | keys("readOnlyPort: 0")),
    "default gate": ({}, keys("featureGates: {RotateKubeletServerCertificate: true}")),
    "containerd's flag": (config('root = "/data"'), started("--root /data")),
    "containerd's socket": (config('grpc.address = "/run/a.sock"'), started("-a /var/run/a.sock")),
    "kubelet's flag": (keys("maxPods: 58"), keys("maxPods: 1", "--max-pods 58")),
    "kubelet's drop-in": (keys("maxPods: 58"), DROP_IN),
    "units": (
        keys("syncFrequency: 2m\nkubeReserved: {memory: 1Gi, cpu: '1'}"),
        keys("syncFrequency: 120s", "--kube-reserved=cpu=1000m,memory=1024Mi"),
    ),
    "taints": (
        keys("registerWithTaints: [{key: b, effect: NoSchedule}, {key: a, value: c, effect: NoExecute}]"),
        keys("", "--register-with-taints=a=c:NoExecute,b:NoSchedule"),
    ),
    "older mirrors": (
        mirror("https://m.example"),
        config(tables=f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://m.example"]'),
    ),
    "a folder that changes nothing": ({}, CERTS | {HOSTS: 'server = "https://registry-1.docker.io"'}),
    "proxies": (
        variables("HTTP_PROXY=p:1 NO_PROXY=a,b"),
        variables('http_proxy=http://p:1/ "no_proxy=B, a"'),
    ),
    "one plugin": ({}, {NETWORK: None, "/etc/cni/net.d/1.conf": json.dumps(ONE_PLUGIN)}),
    "identity": each(
        lambda n: keys(
            f"providerID: aws:///z/i-{n}\npodCIDR: 10.1.{n}.0/24\naddress: 10.0.0.{n}",
            f"--hostname-override k{n}.example --node-ip 10.0.0.{n} "
            f"--node-labels kubernetes.io/hostname=k{n},id=i-{n},name=node-{n}",
        )
    ),
    "identity on one node only": ({}, keys("", "--hostname-override k --node-ip 10.0.0.2")),
    "listener": each(lambda n: config(f'metrics.address = "10.0.0.{n}:1338"')),
    "pod CIDR": each(lambda n: pool("host-local", subnet=f"10.1.{n}.0/24", gateway=f"10.1.{n}.1")),
    "Calico's name": each(lambda n: {NETWORK: network({"type": "calico", "nodename": f"k{n}"})}),
    "certificate": each(lambda n: keys(f"tlsCertFile: /a/kubelet-node-{n}.crt")),
    "mirror on each node": each(
        lambda n: mirror(f"http://10.0.0.{n}:5000") | keys("", f"--node-ip 10.0.0.{n}")
    ),
    "mirror on one node": each(lambda n: mirror("http://node-1:5000")),
    "itself in NO_PROXY": each(lambda n: variables(f"NO_PROXY=node-{n},node-10")),
    "its full name in NO_PROXY": each(lambda n: variables(f"NO_PROXY=node-{n}.lan")),
    "its address in /etc/hosts": each(
        lambda n: variables(f"NO_PROXY=10.0.0.{n}") | {"/etc/hosts": f"10.0.0.{n} a.lan node-{n} # me"}
    ),
    "labels of its place": each(
        lambda n: keys(
            "", f"--node-labels topology.ebs.csi.aws.com/zone=z{n},a.io/instance-id=i-{n},rack={n}"
        )
    ),
    "a route's gateway": each(
        lambda n: pool("host-local", subnet=f"10.1.{n}.0/24", routes=[{"dst": "::/0", "gw": f"10.1.{n}.1"}])
    ),
    "a delegate's pod CIDR": each(
        lambda n: {
            NETWORK: network(
                {
                    "type": "multus",
                    "delegates": [{"ipam": {"type": "host-local", "subnet": f"10.{n}.0.0/24"}}],
                }
            )
        }
    ),
    "all in NO_PROXY": each(lambda n: variables("NO_PROXY=node-1,node-2")),
}
# id: (two nodes, the end of the key, the second node's file and line)
DIFFERENT = {
    "snapshotter": ({}, snapshotter("native"), "snapshotter", MAIN, 8),
    "mirror": (mirror("https://a.example"), mirror("https://b.example"), '"docker.io"[0]', HOSTS, 1),
    "switched off": ({}, {MAIN: VERSION_3 + "options.SystemdCgroup = false"}, "SystemdCgroup", MAIN, 4),
    "containerd's flag": ({}, started("--root /data"), "root", UNIT, 2),
    "proxy": ({}, variables("https_proxy=p:1"), "HTTPS_PROXY", UNIT, 3),
    "dial timeout": (
        mirror("https://a.example"),
        CERTS | {HOSTS: '[host."https://a.example"]\ndial_timeout = "1s"'},
        *('"docker.io"[0]', HOSTS, 1),
    ),
    "another's address in /etc/hosts": (
        *each(lambda n: variables(f"NO_PROXY=10.0.0.{n}") | {"/etc/hosts": f"10.0.0.{n} a # node-{n}"}),
        *("NO_PROXY", UNIT, 3),
    ),
    "limit": ({}, started("", "LimitNOFILE=infinity"), "LimitNOFILE", UNIT, 3),
    "kubelet's key": ({}, keys("maxPods: 8"), "maxPods", KUBELET, 4),
    "kubelet's flag": ({}, keys("", "--max-pods 8"), "maxPods", KUBELET_UNIT, 2),
    "gate": ({}, keys("featureGates: {RotateKubeletServerCertificate: false}"), "Certificate", KUBELET, 4),
    "a zero that counts": ({}, keys("healthzPort: 0"), "healthzPort", KUBELET, 4),
    "empty label": ({}, keys("", "--node-labels gpu="), "gpu", KUBELET_UNIT, 2),
    "name in a mirror": (*each(lambda n: mirror(f"https://node-{n}.example")), "[0]", HOSTS, 1),
    "name in a label": (*each(lambda n: keys("", f"--node-labels a=node-{n}-x")), ".a", KUBELET_UNIT, 2),
    "name as a snapshotter": (*each(lambda n: snapshotter(f"node-{n}")), "snapshotter", MAIN, 8),
    "another's certificate": (*each(lambda n: keys(f"tlsCertFile: /a/node-{n}0.crt")), "File", KUBELET, 4),
    "longer address": (
        *each(lambda n: keys(f"clusterDNS: [10.0.0.{n}0]", f"--node-ip 10.0.0.{n}")),
        *("clusterDNS", KUBELET, 4),
    ),
    "all addresses": ({}, keys("address: 10.0.0.2"), "address", KUBELET, 4),
    "CIDR's size": (*each(lambda n: pool("host-local", subnet=f"10.{n}.0.0/2{n}")), "subnet", NETWORK, 1),
    "shared range": (*each(lambda n: pool("whereabouts", subnet=f"10.{n}.0.0/16")), "subnet", NETWORK, 1),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", EQUAL)
def test_equal_nodes(tmp_path, name):
    assert compared(tmp_path, *EQUAL[name]).groups == [{"nodes": ["node-1", "node-2"], "differences": []}]


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", DIFFERENT)
def test_different_nodes(tmp_path, name):
    first, second, key, file, line = DIFFERENT[name]
    (usual,), (odd,) = (group["differences"] for group in compared(tmp_path, first, second).groups)
    assert odd["key"].endswith(key)
    assert (odd["file"], odd["line"]) == (file, line)
    assert usual["key"] == odd["key"]
    assert usual["value"] != odd["value"]


@pytest.mark.parametrize("order", [(1, 2, 3), pytest.param((2, 3, 1), marks=pytest.mark.slow)])
def test_a_node_that_uses_anothers_mirror_differs_from_those_with_their_own(tmp_path, order):
    nodes = [mirror(f"http://node-{1 if n == 2 else n}:5000") for n in order]
    own, odd = compared(tmp_path, *nodes, names=[f"node-{n}" for n in order]).groups
    assert (odd["nodes"], own["differences"][0]["value"]) == (["node-2"], "http://<node>:5000/v2")


def test_a_finding_that_holds_each_nodes_name_is_given_once(tmp_path):
    nodes = each(lambda n: keys(f"tlsCertFile: /a/node-{n}.crt\ntlsPrivateKeyFile: /a/node-{n}.key"))
    errors = [found for found in compared(tmp_path, *nodes).findings if found["severity"] == "error"]
    assert errors
    for found in errors:
        assert found["nodes"] == ["node-1", "node-2"]
        assert "/a/<node>." in found["message"]


def test_systemds_own_proxy_reaches_both_daemons(tmp_path):
    path = "/etc/systemd/system.conf"
    _, odd = compared(tmp_path, {}, {path: "[Manager]\nDefaultEnvironment=HTTPS_PROXY=p:1"}).groups
    assert [(one["section"], one["value"], one["file"], one["line"]) for one in odd["differences"]] == [
        ("containerd", "http://p:1", path, 2),
        ("kubelet", "http://p:1", path, 2),
    ]


def test_a_pool_that_shares_its_nodes_name_is_a_difference(tmp_path):
    nodes = (keys("", f"--node-labels pool={name},machine={name}") for name in ("cpu", "gpu"))
    _, odd = compared(tmp_path, *nodes, names=("cpu", "gpu")).groups
    assert [(one["key"], one["value"]) for one in odd["differences"]] == [("--node-labels.pool", "gpu")]


@pytest.mark.slow
def test_without_a_release_a_line_that_only_some_obey_is_a_difference(tmp_path):
    texts = {"a": "", "b": "no_pivot = false\ntypo = 1", "c": 'snapshotter = "native"'}
    roots = [
        build(tmp_path / name, {MAIN: f"version = 2\n[{CRI}.containerd]\n{texts[name]}"}) for name in texts
    ]
    usual, odd = confmerge.compare(roots, kubelet="1.34").groups
    assert (len(usual["nodes"]), [one["value"] for one in odd["differences"]]) == (2, ["native"])


def test_crio_nodes(tmp_path):
    def node(name, limit, mirror, driver):
        files = {
            "etc/crio/crio.conf.d/10-a.conf": f"[crio.runtime]\npids_limit = {limit}",
            "etc/containers/storage.conf": f'[storage]\ndriver = "{driver}"',
            "etc/containers/registries.conf.d/a.conf": '[[registry]]\nlocation = "docker.io"\n'
            f'[[registry.mirror]]\nlocation = "{mirror}"\n[aliases]\napp = "{mirror}/app"',
            "usr/lib/systemd/system/crio.service": "[Service]\nExecStart=/usr/bin/crio",
        }
        write(tmp_path / name, files)
        return tmp_path / name

    _, odd = confmerge.compare(
        [node("a", 1, "a.example", "overlay"), node("b", 2, "b.example", "vfs")]
    ).groups
    assert [(one["key"], one["value"], one["line"]) for one in odd["differences"]] == [
        ("crio.runtime.pids_limit", 2, 2),
        ("storage.driver", "vfs", 2),
        ('"docker.io".mirror[0].location', "b.example", 4),
        ("aliases.app", "b.example/app", 6),
    ]


K3S_OPTIONS, K3S_REGISTRIES = "/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/registries.yaml"


def k3s_node(root, flags, options, registries=""):
    files = {
        "/etc/hostname": root.name,
        "/etc/systemd/system/k3s.service": f"[Service]\nExecStart=/usr/local/bin/k3s agent {flags}",
        "/var/lib/rancher/k3s/agent/etc/containerd/config.toml": "version = 3",
        K3S_OPTIONS: options,
        K3S_REGISTRIES: registries,
    }
    write(root, {path[1:]: text for path, text in files.items()})
    return root


def test_k3s_nodes_are_compared_by_their_own_inputs(tmp_path):
    registries = 'mirrors:\n  a.io:\n    endpoint: ["https://me:hunter2-1@m.io", [1]]\n'
    registries += "configs:\n  m.io:\n    auth: {username: me, pasword: hunter2-3}"
    roots = [
        k3s_node(tmp_path / "a", "--selinux --node-ip 10.0.0.1 --node-label ip=10.0.0.1", "node-name: k1"),
        k3s_node(tmp_path / "b", "", "selinux: true\nnode-ip: 10.0.0.2\nnode-label: [ip=10.0.0.2]"),
        k3s_node(
            tmp_path / "c",
            "--selinux --node-ip 10.0.0.3 --node-label ip=10.0.0.3 --token hunter2-4",
            "token: hunter2-5\nsnapshotter: stargz",
            registries,
        ),
    ]
    usual, odd = confmerge.compare(roots, "2.1").groups
    assert usual["nodes"] == ["a", "b"]
    assert [(one["key"], one["value"], one["file"], one["line"]) for one in odd["differences"]] == [
        ('configs."m.io".auth', "<hidden>", K3S_REGISTRIES, 6),
        ('mirrors."a.io".endpoint', ["https://<hidden>@m.io"], K3S_REGISTRIES, 3),
        ("snapshotter", "stargz", K3S_OPTIONS, 2),
    ]
    assert "hunter2" not in json.dumps(confmerge.doctor(roots[2], "2.1").to_dict())


def test_files_that_do_not_load_are_not_taken_for_defaults(tmp_path):
    comparison = compared(tmp_path, {KUBELET: "a: ["}, keys("maxPods: 8"), keys("maxPods: 9"))
    shown = {group["nodes"][0]: group["differences"] for group in comparison.groups}
    assert [(one["section"], one["key"]) for one in shown["node-1"]] == [("kubelet", None)]
    assert [one["value"] for one in shown["node-2"] + shown["node-3"]] == [8, 9]


KUBECONFIG = """\
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://api.example", proxy-url: "http://me:hunter2-1@p.example"}}]
users: [{name: a, user: {token: hunter2-2}}]
"""
WITH_SECRETS = {
    **config(
        tables=f'[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"\nheaders.X-Team = ["hunter2-3"]\n'
        f'configs."r.example".auth = {{username = "me", password = "hunter2-4"}}\n'
        '[stream_processors.a]\npath = "runc"\nargs = ["--token", "hunter2-5"]\nenv = ["API_KEY=hunter2-6"]'
    ),
    HOSTS: '[host."https://me:hunter2-7@m.example"]\nheader.X-Team = "hunter2-8"',
    **variables("HTTPS_PROXY=me:a/hunter2-9@p.example OTEL_EXPORTER_OTLP_HEADERS=x-team=hunter2-10"),
    **keys(
        "staticPodURLHeader: {X-Team: [hunter2-11]}", "--kubeconfig /k --storage-driver-password hunter2-12"
    ),
    "/k": KUBECONFIG,
    NETWORK: network({"type": "calico", "k8s_auth_token": "hunter2-13", "etcd": "https://me:hunter2-14@e"}),
}


def test_no_credential_is_in_a_report_or_a_comparison(tmp_path):
    root, other = build(tmp_path / "a", WITH_SECRETS), build(tmp_path / "b", {})
    report = json.dumps(confmerge.doctor(root, "2.1").to_dict())
    assert "hunter2" not in report
    assert "http://<hidden>@p.example" in report and "https://api.example" in report
    line = ["doctor", "--root", str(root), "--containerd", "2.1", "--format", "jsonl"]
    hidden, shown = run(line, "text")[1], run([*line, "--show-secrets"], "text")[1]
    assert hidden.count("\n") == 1 and "hunter2" not in hidden and "hunter2-4" in shown
    (tmp_path / "log").write_text(shown + hidden)
    comparison = confmerge.compare([other, tmp_path / "log"], "2.1")
    assert [len(group["nodes"]) for group in comparison.groups] == [2, 1]
    assert "hunter2" not in json.dumps(comparison.to_dict())


@pytest.mark.parametrize(
    ("files", "hostname"),
    [
        ({"/etc/hostname": "# set at boot\r\n\r\nn1\r\n"} | keys("", "--hostname-override k"), "n1"),
        ({"/etc/hostname": "localhost\n"} | keys("", "--hostname-override k"), "k"),
        ({"/proc/sys/kernel/hostname": "n2\n"}, "n2"),
        ({}, None),
    ],
)
def test_hostname(tmp_path, files, hostname):
    assert confmerge.doctor(build(tmp_path, files), "2.1", kubelet="1.34").node["hostname"] == hostname
