"""Seeded random config trees, full of what makes merging hard."""

import copy
import random

from confmerge._formats.render import format_value
from confmerge._model.keys import format_key

CRI, IMAGES, RUNTIME = (
    f"io.containerd.{name}" for name in ("grpc.v1.cri", "cri.v1.images", "cri.v1.runtime")
)
TEXT, FLAG, COUNT = ["", "/a", "/b", "ünï"], [True, False], [0, 1, 7]
LIST, DURATION = [[], ["a"], ["b", "a"]], ["0", "90s", "1.5h", "250ms"]
NAMES = [["io.containerd.internal.v1.opt"], [], ["io.containerd.snapshotter.v1.native"] * 2]
ANYTHING = [0, 1, 1.0, True, False, "", "x", [], [1], {}, {"a": 1}, {"b": {"c": []}}]


def _under(prefix, keys):
    return [((*prefix, *name.split()), values) for name, values in keys.items()]


def _runtimes(prefix, sandbox_key):
    keys = {"runtime_type": ["io.containerd.runc.v2", "io.containerd.kata.v2"], "pod_annotations": LIST}
    keys |= {"base_runtime_spec": TEXT, "privileged_without_host_devices": FLAG, sandbox_key: ["shim"]}
    keys |= {"options SystemdCgroup": FLAG, "options BinaryName": TEXT, "options Extra": ANYTHING}
    return [row for name in ("runc", "gpu", "kata.v2") for row in _under((*prefix, "runtimes", name), keys)]


_REGISTRY = {
    "registry config_path": TEXT,
    "registry mirrors docker.io endpoint": LIST,
    "registry mirrors": [{}],
}
_REGISTRY |= {"registry configs r.test auth password": TEXT, "max_concurrent_downloads": COUNT}
_SHARED = {"cni conf_dir": TEXT, "cni bin_dir": TEXT, "enable_selinux": FLAG, "no_such_key": ANYTHING}
_SHARED |= {"containerd default_runtime_name": ["runc", "gpu"]}
COMMON = [
    *_under((), {"root": TEXT, "oom_score": COUNT, "disabled_plugins": NAMES, "required_plugins": NAMES}),
    *_under((), {"typo": ANYTHING, "cgroup path": TEXT, "debug level": ["", "debug"], "debug address": TEXT}),
    *_under(("grpc",), {"address": TEXT, "uid": COUNT, "max_recv_message_size": COUNT, "tcp_address": TEXT}),
    *_under((), {"grpc tcp_tls_ca": TEXT, "ttrpc address": TEXT, "ttrpc gid": COUNT, "ttrpc uid": COUNT}),
    *_under(("metrics",), {"address": TEXT, "grpc_histogram": FLAG}),
    *_under(("timeouts",), {"io.containerd.timeout.shim.load": ["", "9s"], "other": DURATION}),
    *_under(("stream_processors", "zip"), {"path": TEXT, "args": LIST}),
    *_under(("stream_processors", "io.containerd.ocicrypt.decoder.v1.tar"), {"path": TEXT}),
    (("proxy_plugins", "remote"), [{"type": "snapshot", "address": "/s"}, {"type": "content"}]),
    *_under(
        ("plugins", "io.containerd.gc.v1.scheduler"), {"startup_delay": DURATION, "pause_threshold": [0.5]}
    ),
    *_under(
        ("plugins",), {"io.containerd.internal.v1.opt path": TEXT, "io.containerd.no.v1.such key": ANYTHING}
    ),
    *_under(("plugins", CRI), {"stream_server_port": TEXT}),
]
VERSION_2 = [
    *_under(("plugins", CRI), _REGISTRY | _SHARED | {"sandbox_image": TEXT, "containerd snapshotter": TEXT}),
    *_under(("plugins", CRI), {"containerd discard_unpacked_layers": FLAG, "containerd runtimes": [{}]}),
    *_runtimes(("plugins", CRI, "containerd"), "sandbox_mode"),
    *_under(("plugins",), {"io.containerd.runtime.v2.task sched_core": FLAG}),
    *_under(("plugins",), {"io.containerd.internal.v1.restart interval": DURATION}),
    *_under(("plugins",), {"io.containerd.monitor.v1.cgroups no_prometheus": FLAG}),
]
VERSION_3 = [
    *_under(("plugins", IMAGES), _REGISTRY | {"pinned_images sandbox": TEXT, "snapshotter": TEXT}),
    *_under(("plugins", RUNTIME), _SHARED | {"cni bin_dirs": LIST}),
    *_runtimes(("plugins", RUNTIME, "containerd"), "sandboxer"),
    *_under(("plugins",), {"io.containerd.shim.v1.manager env": LIST}),
    *_under(("plugins",), {"io.containerd.monitor.container.v1.restart interval": DURATION}),
]
VERSION_4 = VERSION_3 + [
    row
    for server in ("grpc", "ttrpc", "debug")
    for row in _under(("plugins", f"io.containerd.server.v1.{server}"), {"address": TEXT, "uid": COUNT})
]
VERSION_1 = [(("plugins", key[1].rpartition(".")[2], *key[2:]), values) for key, values in VERSION_2]
KEYS = {None: VERSION_1 + VERSION_2, 1: VERSION_1, 2: VERSION_2, 3: VERSION_3, 4: VERSION_4}
FILE_NAMES = ["10-a", "9-b", "Z", "a", ".hidden", "é", "99"]


def random_tree(seed, versions=(None, 1, 2, 2, 2, 3, 3, 4), mixed=0.3, odd=0.03, folder=""):
    """{path: text}. `mixed` is the chance of another version's keys, `odd` of another type or case."""
    rng = random.Random(seed)
    main_version = rng.choice(versions)
    favourites = random.Random(seed + 1)  # files that draw from few keys collide more
    pools = {version: favourites.sample(keys, 14) for version, keys in KEYS.items()}
    common = favourites.sample(COMMON, 10)

    def text(imports=()):
        version = rng.choice(versions) if rng.random() < mixed else main_version
        data = {"version": version} if version else {}
        if imports:
            data["imports"] = list(imports)
        pool = common + pools[version] + (pools[rng.choice(versions)] if rng.random() < mixed else [])
        short_cri = version in (None, 1) and rng.random() < 0.5
        for key, values in rng.sample(pool, rng.randint(0, 9)):
            if version in (None, 1) and key[0] == "plugins" and short_cri == ("." in key[1]):
                continue  # with both names in one file, containerd picks one at random
            value = rng.choice(ANYTHING if rng.random() < odd else values)
            if rng.random() < odd:
                at = rng.randrange(key[0] == "plugins", len(key))
                key = (*key[:at], rng.choice([str.upper, str.capitalize])(key[at]), *key[at + 1 :])
            if rng.random() < odd:
                key, value = key[: rng.randint(1, len(key))], rng.choice([{}, {}, 5, []])
            _put(data, key, value)
        if rng.random() < odd * 3:
            data["disabled_plugins"] = [rng.choice([CRI, IMAGES, RUNTIME, "cri"])]
        return write_variously(data, rng)

    patterns = [f"{folder}conf.d/*.toml", *rng.sample(["extra.toml", "./conf.d/../extra.toml", "no/*"], 1)]
    files = {
        "config.toml": text(rng.sample(patterns, rng.randint(1, 2))),
        "extra.toml": text(["config.toml"]),
    }
    for name in rng.sample(FILE_NAMES, rng.randint(0, 4)):
        files[f"conf.d/{name}.toml"] = text(["../extra.toml"] if rng.random() < 0.2 else [])
    return files


def _put(table, key, value):
    for part in key[:-1]:
        table = table.setdefault(part, {})
        if not isinstance(table, dict):
            return
    table.setdefault(key[-1], copy.deepcopy(value))


def write_variously(data, rng):
    """TOML 1.0 in a random mix of headers, dotted keys, inline tables, comments and line ends."""

    def pairs(table, prefix):
        for name, value in table.items():
            if isinstance(value, dict) and value and rng.random() < 0.7:
                yield from pairs(value, (*prefix, name))
            else:
                written = format_value(value)
                if isinstance(value, list) and value and rng.random() < 0.3:
                    written = "[\n" + "".join(f"  {format_value(item)}, # item\n" for item in value) + "]"
                comment = rng.choice(["", "", " # x = [1]"])
                yield f"{rng.choice(['', '  ', chr(9)])}{format_key((*prefix, name))} = {written}{comment}"

    def section(table, key):
        headed = {
            name: value for name, value in table.items() if isinstance(value, dict) and rng.random() < 0.85
        }
        own = list(pairs({name: value for name, value in table.items() if name not in headed}, ()))
        if key and (own or not headed or rng.random() < 0.3):
            yield rng.choice(["", "# [not.a.table]"])
            yield f"[{format_key(key)}]"
        yield from own
        for name, value in headed.items():
            yield from section(value, (*key, name))

    text = "\n".join(section(data, ())) + rng.choice(["\n", "\n", ""])
    return text.replace("\n", "\r\n") if rng.random() < 0.15 else text
