"""What stops the daemon or its CRI. .ci/real/boots holds the same rules against real daemons."""

import pytest

from confmerge import ConfigError, containerd

from support import CRI, IMAGES, RUNTIME, write

DEVMAPPER = 'plugins."io.containerd.snapshotter.v1.devmapper"'
EROFS = 'plugins."io.containerd.snapshotter.v1.erofs"'
NRI = 'plugins."io.containerd.nri.v1.nri"'
TRANSFER = 'plugins."io.containerd.transfer.v1.local"'
RUNC = f"{RUNTIME}.containerd.runtimes.runc"
OLD_RUNC = f'{CRI}.containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"\n'
TCP_SERVICE = f"{CRI}.disable_tcp_service = false\n"
UNTRUSTED_DEFAULT = (
    f'{CRI}.containerd.default_runtime_name = "untrusted"\n{CRI}.containerd.untrusted_workload_runtime.'
)
NO_CRI = 'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n'


def disabled(*names):
    return f"disabled_plugins = {[f'io.containerd.{name}' for name in names]}\n"


def required(name):
    return f'required_plugins = ["io.containerd.{name}"]\n'


def proxy(name, kind, address="/run/a.sock"):
    return f'proxy_plugins.{name} = {{ type = "{kind}", address = "{address}" }}\n'


def unpack(*entries):
    tables = ", ".join(
        f'{{ platform = "{platform}", snapshotter = "{name}"{more} }}' for platform, name, more in entries
    )
    return f"{TRANSFER}.unpack_config = [{tables}]\n"


@pytest.fixture
def check(tmp_path):
    def check(release, text):
        version = 3 if "cri.v1" in text else 2
        write(
            tmp_path, {"config.toml": text if text.startswith("version") else f"version = {version}\n{text}"}
        )
        return containerd.check("/config.toml", release, root=tmp_path)

    return check


# name: (the config, {releases: the codes that they give, notes aside})
CASES = {
    "level-in-any-case": ('debug.level = "Warning"', {"1.6 2.4": ""}),
    "format-in-exact-case": ('debug.format = "JSON"', {"1.6 2.4": "bad-value"}),
    "root-and-state-as-written": ('root = "/run/containerd/"', {"1.7 2.3": ""}),
    "port-too-high": ('metrics.address = ":65536"', {"1.7 2.3": "bad-address"}),
    "port-by-name": ('metrics.address = "[::1]:http"', {"1.7": ""}),
    "host-of-digits": ('metrics.address = "127.1:1338"', {"1.7": "bad-address"}),
    "host-by-name": ('metrics.address = "node-1.example:1338"', {"1.7": ""}),
    "stream-host-in-brackets": (f'{CRI}.stream_server_address = "[::1]"', {"1.7 2.1": "bad-address"}),
    "one-port-two-hosts": ('metrics.address = "127.0.0.1:80"\ndebug.address = "127.0.0.2:80"', {"2.1": ""}),
    "one-port-by-two-names": (
        f'metrics.address = "localhost:1338"\n{CRI}.stream_server_port = "1338"',
        {"1.6 2.3": "address-in-use"},
    ),
    "port-of-a-disabled-cri": (f'{NO_CRI}{RUNTIME}.enable_cdi = true\nmetrics.address = ":0"', {"2.1": ""}),
    "tcp-needs-a-service": ('grpc.tcp_address = "10010"', {"2.2": "bad-address", "2.3": ""}),
    "tcp-with-a-service": (f'{TCP_SERVICE}grpc.tcp_address = "10010"', {"2.3": "bad-address"}),
    "tcp-half-a-pair": (
        f'{TCP_SERVICE}grpc = {{ tcp_address = ":1", tcp_tls_cert = "/a" }}',
        {"2.2": "incomplete-tls", "2.3": "plugin-fails"},
    ),
    "socket-at-the-limit": (f'grpc.address = "/{"a" * 97}"', {"1.7 2.3": ""}),
    "ttrpc-past-the-limit": (f'grpc.address = "/{"a" * 98}"', {"1.7 2.3": "bad-address"}),
    "socket-is-state": ('debug.address = "/var/run/containerd"', {"1.7 2.3": "bad-address"}),
    "socket-ends-in-slash": ('grpc.address = "/run/x/"', {"2.1": "bad-address"}),
    "ttrpc-on-grpc": (
        'ttrpc.address = "/run/containerd/containerd.sock"',
        {"1.6 2.2 2.3 2.4": "plugin-fails"},
    ),
    "debug-on-grpc": (
        'debug.address = "/run/containerd/containerd.sock"',
        {"1.6 2.2": "plugin-fails", "2.3 2.4": "address-in-use"},
    ),
    "nri-on-grpc": (f'{NRI}.socket_path = "/run/containerd/containerd.sock"', {"2.1 2.3": "address-in-use"}),
    "default-from-the-untrusted-table": (
        UNTRUSTED_DEFAULT + 'runtime_type = "io.containerd.kata.v2"',
        {"1.6 1.7": ""},
    ),
    "default-from-an-untrusted-table-without-a-type": (
        UNTRUSTED_DEFAULT + "privileged_without_host_devices = true",
        {"1.6 1.7": "missing-default-runtime"},
    ),
    "legacy-option-for-the-untrusted-default": (
        f'{CRI}.systemd_cgroup = true\n{UNTRUSTED_DEFAULT}runtime_type = "io.containerd.runtime.v1.linux"',
        {"1.6 1.7": ""},
    ),
    "untrusted-table-without-a-shim": (
        UNTRUSTED_DEFAULT + 'runtime_type = "kata"',
        {"1.7": "no-such-shim"},
    ),
    "legacy-default-replaces-its-namesake": (
        f'{CRI}.containerd.default_runtime.runtime_type = "io.containerd.runc.v2"\n'
        f'{CRI}.containerd.runtimes.default = {{ runtime_type = "runc", runtime_root = "/a" }}',
        {"1.7": ""},
    ),
    "default-runtime-with-an-empty-name": (
        f'{CRI}.containerd.default_runtime_name = ""\n'
        + OLD_RUNC
        + OLD_RUNC.replace("runtimes.runc", 'runtimes.""'),
        {"1.7": "missing-default-runtime"},
    ),
    "nri-socket": (f'{NRI}.socket_path = "/run/containerd"', {"1.7": "", "2.0": "bad-address"}),
    "nri-does-not-listen": (f'{NRI} = {{ socket_path = "/run/", disable_connections = true }}', {"2.0": ""}),
    "message-size-in-megabytes": ("grpc.max_send_message_size = 16", {"1.6 2.3": "bad-value"}),
    "stats-period": (f"{CRI}.stats_collect_period = -1", {"1.6 2.2": "bad-value", "2.3": ""}),
    "stream-key-alone": (
        f'{CRI} = {{ enable_tls_streaming = true, x509_key_pair_streaming.tls_key_file = "/k" }}',
        {"1.6 2.4": "incomplete-tls"},
    ),
    "auths-by-address": (f'{CRI}.registry.auths."10.0.0.1:5000".username = "a"', {"1.7 2.1": "bad-value"}),
    "auths-by-ipv6-header": (
        f'[{CRI}.registry.auths."https://[::1]"]',
        {"1.7": "bracket-in-header", "2.0": ""},
    ),
    "auths-by-ipv6-key": (f'[{CRI}.registry.auths] # "[a]"\n"https://[::1]".auth = "dTpw"', {"1.7": ""}),
    "platform-with-dots": (
        'plugins."io.containerd.runtime.v2.task".platforms = ["linux/arm64/v8.1"]',
        {"1.7": "bad-value", "2.0": ""},
    ),
    "platform-unknown": (f'{IMAGES}.runtime_platforms.a.platform = "x64"', {"2.0": "bad-value"}),
    "empty-snapshotter": (
        f'{OLD_RUNC}{CRI}.containerd.snapshotter = ""',
        {"1.7": "", "2.0": "missing-plugin"},
    ),
    "unused-snapshotter": (f'{DEVMAPPER}.pool_name = "a"', {"1.7": "plugin-fails", "2.0": "bad-value"}),
    "unconfigured-snapshotter": (f'{DEVMAPPER}.fs_type = "ntfs"', {"1.7 2.0": ""}),
    "ext2": (
        f'{DEVMAPPER} = {{ pool_name = "a", base_image_size = "8.5 GiB", fs_type = "ext2" }}',
        {"1.6": "plugin-fails", "1.7 2.0": ""},
    ),
    "layer-caches": (
        f'{EROFS} = {{ layer_content_caches = ["a"], default_size = "1G" }}',
        {"2.4": "bad-value"},
    ),
    "proxy-by-url": (
        f'{proxy("a", "snapshot", "unix:///a")}{OLD_RUNC}{CRI}.containerd.snapshotter = "a"',
        {"1.7": "bad-address", "2.0": "relative-socket"},
    ),
    "proxy-for-the-sandboxer": (disabled("sandbox.controller.v1.shim") + proxy("a", "sandbox"), {"2.1": ""}),
    "proxy-for-the-content": (disabled("content.v1.content") + proxy("a", "content"), {"1.7 2.1": ""}),
    "verifier": (disabled("image-verifier.v1.bindir"), {"2.0 2.3": "", "2.1 2.2": "needed-plugin-disabled"}),
    "short-name-of-three": ('version = 1\ndisabled_plugins = ["local"]', {"1.7": "needed-plugin-disabled"}),
    "only-native": (
        disabled("snapshotter.v1.overlayfs") + f'{IMAGES}.snapshotter = "native"',
        {"2.0": "", "2.1": "needed-plugin-disabled"},
    ),
    "only-native-unpacked": (
        disabled("snapshotter.v1.overlayfs")
        + unpack(("linux", "native", ""))
        + f'{IMAGES}.snapshotter = "native"',
        {"2.1 2.4": ""},
    ),
    "unpack-unknown": (unpack(("linux", "soci", "")), {"1.7 2.0": "plugin-fails", "2.1": "missing-plugin"}),
    "unpack-one-machine": (unpack(("linux/arm64", "overlayfs", "")), {"2.1": ""}),
    "unpack-two-machines": (
        unpack(("linux/arm64", "overlayfs", ""), ("linux/amd64", "overlayfs", "")),
        {"2.1": "missing-plugin"},
    ),
    "unpack-leaves-out-the-default": (
        unpack(("linux", "native", "")),
        {"2.0": "", "2.1": "no-unpack-config"},
    ),
    "local-pulls-need-no-unpack": (
        f'{IMAGES} = {{ snapshotter = "native", discard_unpacked_layers = true }}',
        {"2.1": ""},
    ),
    "runtime-snapshotter": (f'{RUNC}.snapshotter = "native"', {"2.2": "", "2.3": "no-unpack-config"}),
    "period-in-nanoseconds": (
        f"{IMAGES}.stats_collect_period = 10_000_000_000",
        {"2.1": "bad-value", "2.3": ""},
    ),
    "no-sandbox-image": (f'{CRI}.sandbox_image = ""', {"1.7": "unusable-value", "2.1": ""}),
    "sandbox-image-by-id": (f'{CRI}.sandbox_image = "{"a" * 64}"', {"1.7": ""}),
    "seccomp-as-in-a-pod": (f'{CRI}.unset_seccomp_profile = "RuntimeDefault"', {"1.7 2.1": "unusable-value"}),
    "request-size-in-megabytes": ("grpc.max_recv_message_size = 16", {"1.7 2.3": "unusable-value"}),
    "runtime-sandboxer": (f'{RUNC}.sandboxer = "vmm"', {"2.0": "runtime-plugin-missing"}),
    "old-shim": (OLD_RUNC.replace("runc.v2", "runtime.v1.linux"), {"1.7": "", "2.0": "no-such-shim"}),
    "old-shim-by-path": (
        f'{RUNC} = {{ runtime_type = "io.containerd.runc.v1", runtime_path = "/a" }}',
        {"2.0": ""},
    ),
    "required-server": (required("server.v1.metrics"), {"2.3": "plugin-not-configured"}),
    "required-otlp": (
        required("tracing.processor.v1.otlp")
        + 'plugins."io.containerd.tracing.processor.v1.otlp".endpoint = "a"',
        {"1.7.15 1.7": "", "1.7.16 2.0": "plugin-not-configured"},
    ),
    "required-through-another": (
        required("grpc.v1.transfer") + disabled("streaming.v1.manager"),
        {"1.7 2.1": "needed-plugin-disabled"},
    ),
    "debug-server-without-pprof": (
        disabled("http.v1.pprof") + 'debug.address = "6060"',
        {"2.3": ""},
    ),
    "for-windows": (
        f"grpc.address = '\\\\.\\pipe\\containerd'\n{IMAGES}.snapshotter = 'windows'",
        {"2.0 2.3": ""},
    ),
    "docker-needs-no-transfer": (disabled("grpc.v1.cri", "snapshotter.v1.overlayfs"), {"2.1": ""}),
    "docker-needs-metadata": (
        f'{NO_CRI}plugins."io.containerd.metadata.v1.bolt".content_sharing_policy = "own"',
        {"1.7 2.1": "bad-value"},
    ),
}


@pytest.mark.sample(14)
@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_each_release_gives_its_own_verdict(check, text, expected):
    for releases, codes in expected.items():
        for release in releases.split():
            findings = [found for found in check(release, text) if found.severity != "note"]
            assert [found.code for found in findings] == codes.split(), release
            assert all(found.line and found.help for found in findings)


def test_each_fault_is_reported_at_its_own_line_with_how_far_it_reaches(check):
    text = required("grpc.v1.transfer") + unpack(("linux", "soci", "")) + f'{CRI}.stream_idle_timeout = "1d"'
    assert [
        (found.line, found.message, [line.origin.line for line in found.related])
        for found in check("1.7", text)
    ] == [
        (3, 'there is no snapshotter "soci"; containerd will not start', [2]),
        (4, "stream_idle_timeout is not a duration; the CRI plugin will not start", []),
    ]


def test_a_misspelt_snapshotter_gets_the_right_name(check):
    (found,) = check("2.1", f'{IMAGES}.snapshotter = "overlay"')
    assert found.help == 'did you mean "overlayfs"?'


def test_a_snapshotter_may_be_in_a_file_that_is_missing(check):
    assert [found.code for found in check("2.1", f'imports = ["a.toml"]\n{IMAGES}.snapshotter = "a"')] == [
        "missing-import"
    ]


@pytest.mark.parametrize(
    ("release", "text", "is_deprecated"),
    [
        ("1.7", OLD_RUNC.replace("v2", "v1"), True),
        ("1.7", f'{CRI}.containerd.default_runtime.runtime_type = "io.containerd.runc.v2"', True),
        ("1.7", "version = 1", True),
        ("2.0", f'{RUNTIME}.cni.bin_dir = "/a"', False),
        ("2.1", f'{CRI}.cni.bin_dir = "/a"', False),
        ("2.2", f"{RUNTIME}.enable_cdi = false", False),
        ("2.3", f"{RUNTIME}.enable_cdi = false", True),
    ],
    ids=[
        "runc-v1",
        "default-runtime",
        "version-1",
        "bin-dir-on-2.0",
        "bin-dir-migrated",
        "cdi-on-2.2",
        "cdi-on-2.3",
    ],
)
def test_what_is_deprecated_is_a_note(check, release, text, is_deprecated):
    assert [(found.code, found.severity) for found in check(release, text)] == [
        ("deprecated", "note")
    ] * is_deprecated


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1", "2.3"])
@pytest.mark.parametrize(
    ("fragment", "code"),
    [
        ({"debug": {"level": "verbose"}}, "bad-value"),
        ({"plugins": {"io.containerd.cri.v1.images": {"snapshotter": "overlay"}}}, "missing-plugin"),
        ({"disabled_plugins": ["io.containerd.gc.v1.scheduler"]}, "needed-plugin-disabled"),
    ],
    ids=["level", "snapshotter", "disabled"],
)
def test_install_refuses_what_would_stop_the_node(tmp_path, release, fragment, code):
    with pytest.raises(ConfigError) as refusal:
        containerd.Node(release, tmp_path).install("50-a", fragment)
    assert refusal.value.code == code
    assert not list(tmp_path.rglob("*.toml"))


def test_remove_refuses_to_take_away_a_snapshotter_that_is_in_use(tmp_path):
    node = containerd.Node("2.0", tmp_path)
    node.install("10-proxy", {"proxy_plugins": {"lazy": {"type": "snapshot", "address": "/run/lazy.sock"}}})
    node.install("20-use", {"plugins": {"io.containerd.cri.v1.images": {"snapshotter": "lazy"}}})
    with pytest.raises(ConfigError) as refusal:
        node.remove("10-proxy")
    assert refusal.value.code == "missing-plugin"


def test_an_ipv6_mirror_is_installed_in_a_form_that_1_x_reads(tmp_path):
    mirror = {"registry": {"mirrors": {"[::1]:5000": {"endpoint": ["http://[::1]:5000"]}}}}
    containerd.Node("1.7", tmp_path).install("50-a", {"plugins": {"io.containerd.grpc.v1.cri": mirror}})
    config = containerd.load("/etc/containerd/config.toml", "1.7", root=tmp_path)
    assert config.value(f"{CRI}.registry.mirrors") == mirror["registry"]["mirrors"]
