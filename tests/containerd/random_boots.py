"""Boot real daemons on seeded random trees, and compare each verdict with that of `check`.

    random_boots.py BOOT SEEDS BINARY...

BOOT is the script that boots a daemon on a throwaway node. SEEDS is a count, or FIRST-LAST.
No value here depends on the machine.
"""

import os
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader
from pathlib import Path

import confmerge
from confmerge import containerd
from confmerge._host.files import Files
from confmerge.containerd._facts.renames import Spelling
from confmerge.containerd._node.builds import build_for

sys.path.insert(0, str(Path(__file__).parent.parent))
from sampling import take_sample

LONG = "/run/" + "a" * 92
TCP = ["127.0.0.1:1338", ":1338", "localhost:1339", "127.0.0.2:1338", "127.0.0.1:", "0.0.0.0:0", ":http"]
TCP += ["1338", "127.0.0.1", "http://127.0.0.1:1", ":65536", ":-1", ":port", "*:1338", "256.0.0.1:1", "::1:1"]
SOCKETS = ["/run/a.sock", "/run/b/b.sock", "/run/b", LONG + "a", LONG + "aa", LONG + "a" * 7, LONG + "a" * 8]
SOCKETS += ["/run/containerd", "/run/c/", "@abstract", "/var/lib/containerd"]
DURATIONS = ["", "0", "1m", "-1s", "5", "1d"]
PLATFORMS = ["linux", "linux", "LINUX", "windows", "", "x64", "linux/*", "a/b/c/d", "linux/", "linux, linux"]
SNAPSHOTTERS = ["overlayfs", "native", "native", "lazy", "overlay", "", "devmapper", "blockfile"]
# Whether these start is the machine's affair.
UNSURE = ("aufs", "btrfs", "zfs", "erofs")


def plugin(name, *key):
    return ("plugins", f"io.containerd.{name}", *key)


def unpack_config(rng):
    def entry():
        differ = rng.choice([{}, {}, {"differ": "walking"}, {"differ": "fast"}])
        return {"platform": rng.choice(PLATFORMS[:6]), "snapshotter": rng.choice(SNAPSHOTTERS), **differ}

    return [entry() for _ in range(rng.randint(0, 2))]


SETTINGS = {
    ("root",): ["/var/lib/other", "/run/containerd", "/run/containerd/"],
    ("state",): ["/run/other", "/var/lib/containerd"],
    ("temp",): ["/run/a.sock", "/var/lib/temp"],
    ("debug", "level"): ["debug", "WARN", "fatal", "verbose", "none", " info"],
    ("debug", "format"): ["json", "text", "Text", "logfmt"],
    ("debug", "address"): [*TCP, *SOCKETS[:-2], "/run/containerd/containerd.sock"],
    ("metrics", "address"): TCP,
    ("grpc", "address"): SOCKETS,
    ("grpc", "tcp_address"): TCP,
    ("grpc", "tcp_tls_key"): ["/etc/containerd/key"],
    ("grpc", "max_send_message_size"): [-1, 16, 2**20],
    ("ttrpc", "address"): [*SOCKETS, "/run/containerd/containerd.sock"],
    ("proxy_plugins", "lazy"): [{"type": "snapshot", "address": "/run/lazy.sock"}],
    ("proxy_plugins", "fast"): [{"type": "diff", "address": "/run/fast.sock"}],
    ("proxy_plugins", "vmm"): [{"type": "sandbox", "address": "/run/vmm.sock"}],
    plugin("grpc.v1.cri", "stream_server_address"): ["0.0.0.0", "localhost", "[::1]", "127.0.0.1:1", "a b"],
    plugin("grpc.v1.cri", "stream_server_port"): ["", "1338", "1339", "+80", "70000", "auto", ":1"],
    plugin("grpc.v1.cri", "stream_idle_timeout"): DURATIONS,
    plugin("grpc.v1.cri", "disable_tcp_service"): [False],
    plugin("grpc.v1.cri", "enable_tls_streaming"): [True],
    plugin("grpc.v1.cri", "x509_key_pair_streaming", "tls_key_file"): ["", "/etc/containerd/key"],
    plugin("cri.v1.images", "snapshotter"): SNAPSHOTTERS,
    plugin("cri.v1.images", "stats_collect_period"): [1, 0, -5],
    plugin("cri.v1.images", "image_pull_progress_timeout"): DURATIONS,
    plugin("cri.v1.images", "max_concurrent_downloads"): [0, -1],
    plugin("cri.v1.images", "registry", "auths"): [
        {name: {"username": "a"}}
        for name in ("a.example:5000", "10.0.0.1:5000", "https://a:b", "a_b:1", "https://[::1]:1", "%zz")
    ],
    plugin("cri.v1.images", "runtime_platforms", "runc", "platform"): PLATFORMS,
    plugin("cri.v1.runtime", "drain_exec_sync_io_timeout"): DURATIONS,
    plugin("cri.v1.runtime", "containerd", "runtimes", "runc", "snapshotter"): SNAPSHOTTERS,
    plugin("cri.v1.runtime", "containerd", "runtimes", "runc", "sandboxer"): ["shim", "vmm"],
    plugin("metadata.v1.bolt", "content_sharing_policy"): ["", "isolated", "Shared", "none"],
    plugin("runtime.v2.task", "platforms"): lambda rng: rng.sample(PLATFORMS, rng.randint(0, 2)),
    plugin("service.v1.diff-service", "default"): [[], ["walking"], ["fast", "walking"], ["Walking"]],
    plugin("transfer.v1.local", "unpack_config"): unpack_config,
    plugin("transfer.v1.local", "max_concurrent_downloads"): [0, -1],
    plugin("snapshotter.v1.devmapper"): [
        {"fs_type": "ntfs"},
        {"pool_name": "pool"},
        {"pool_name": "pool", "base_image_size": "8 gigs"},
        {"pool_name": "pool", "base_image_size": "8GB", "fs_type": "ntfs"},
    ],
    plugin("nri.v1.nri"): [
        {"disable": False, "socket_path": path, "disable_connections": quiet}
        for path in ("", LONG + "n" * 10, LONG + "n" * 11, "/run/containerd", "/run/n/")
        for quiet in (False, False, True)
    ],
    plugin("gc.v1.scheduler", "pause_threshold"): [-1.0, 0.9],
    plugin("monitor.container.v1.restart", "interval"): ["1h"],
    plugin("tracing.processor.v1.otlp"): [
        {"endpoint": "http://127.0.0.1:1", "protocol": protocol} for protocol in ("grpc", "udp")
    ],
}


def random_tree(seed, build):
    rng = random.Random(seed)
    version = rng.choice([1, 2, 2, *[build.release.highest_version] * 3])
    spelling = Spelling.of(build.release, version)
    names = [name for name in build.schema.fields["plugins"].fields if not name.endswith(UNSURE)]
    runc = plugin("cri.v1.runtime", "containerd", "runtimes", "runc", "runtime_type")
    settings = [(runc, "io.containerd.runc.v2")]
    for key in rng.sample(list(SETTINGS), rng.randint(0, 4)):
        values = SETTINGS[key]
        settings.append((key, values(rng) if callable(values) else rng.choice(values)))
    for key in ("disabled_plugins", "required_plugins"):
        if rng.random() < 0.35:
            settings.append(((key,), rng.sample(names, rng.randint(1, 2))))
    layers = [[{"version": version, "imports": ["/etc/containerd/conf.d/*.toml"]}], [{"version": version}]]
    for key, value in settings:
        key, value = spelling.setting(key, value)
        for part in reversed(key):
            value = {part: value}
        layers[rng.random() < 0.25].append(value)
    main, drop_in = (toml(*files) for files in layers)
    return {"config.toml": main, "conf.d/a.toml": drop_in}


def toml(first, *others):
    imports = f"imports = {first['imports']}\n" if "imports" in first else ""
    return imports + confmerge.merge({"version": first["version"]}, *others).to_toml()


def errors_of(files, binary):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            path = Path(root, "etc/containerd", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        findings = containerd.check("/etc/containerd/config.toml", Path(os.path.relpath(binary)), root=root)
    return [found.message for found in findings if found.severity == "error" or found.code == "cri-disabled"]


def main(boot_script, seeds, *binaries):
    boot = SourceFileLoader("boot", boot_script).load_module().boot
    first, _, last = seeds.rpartition("-")
    builds = {binary: build_for(binary, Files()) for binary in binaries}

    def compare(job):
        seed, binary = job
        files = random_tree(f"{seed} {builds[binary].release.name}", builds[binary])
        errors, seen = errors_of(files, binary), boot(binary, files)
        if errors and seen["verdict"] == "ok":  # on a busy machine, a daemon may take its time to die
            seen = boot(binary, files, settle=3)
        if bool(errors) == (seen["verdict"] == "ok"):
            print(
                f"seed {seed}, {binary}: {seen['verdict']} {seen['log']}; check: {errors}",
                *files.values(),
                sep="\n",
            )
            return "differ"
        return seen["verdict"]

    jobs = [(seed, binary) for seed in range(int(first or 0), int(last)) for binary in binaries]
    jobs = take_sample(jobs, name=lambda job: (job[0], Path(job[1]).name))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(compare, jobs))
    print(", ".join(f"{results.count(kind)} {kind}" for kind in ("ok", "no-cri", "exits", "differ")))
    return "differ" in results or len(set(results)) < 3


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
