"""Settings outside CRI that are valid one by one, but conflict with each other."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.shared_codes import BAD_VALUE
from ..._formats.durations import parse_duration
from ..._formats.go_values import parse_size
from ..._model.codes import Code, code_named
from ..._model.errors import Related
from .._facts.plugins import SERVER
from .._facts.releases import in_range
from .._facts.startup import CONTENT, DIFFER, EROFS, METADATA, TRANSFER
from .._load.decoder import bad_duration
from .._load.load import ContainerdLoad
from .faults import DAEMON, INCOMPLETE_TLS, MISSING_PLUGIN, Fault, fault_at, related_lines
from .platforms import parse_platform
from .plugins import is_optional, proxy_name, registered, unpack_entries

ROOT_IS_STATE = Code(
    "root-is-state", "error", "`root` and `state` are the same path, so containerd does not start."
)
TWO_CONTENT_STORES = Code(
    "two-content-stores",
    "error",
    "More than one content store is enabled, as when a proxy content store is added and the built-in "
    "store is not disabled. containerd 2.x needs exactly one.",
)


def daemon_faults(load: ContainerdLoad) -> Iterator[Fault]:
    # The daemon reads the timeouts as written. Only a dump replaces an empty timeout with its default.
    if timeouts := load.before_defaults.find("timeouts"):
        for _, timeout in timeouts.children():
            if parse_duration(timeout.value) is None:
                error = bad_duration(timeout)
                yield Fault(DAEMON, code_named(error.code), timeout.origin, error.message, error.help)
    root, state = (load.in_effect.value[name] for name in ("root", "state"))
    if root.value == state.value:  # `CreateTopLevelDirectories` compares them as written
        first, *others = related_lines((state, "state"), (root, "root"))
        help = "keep root on a disk, and state under /run"
        yield Fault(DAEMON, ROOT_IS_STATE, first.origin, "root and state are one path", help, tuple(others))
    key = ("plugins", SERVER + "grpc-tcp", "tls_cert")
    certificate, secret = load.find(*key), load.find(*key[:-1], "tls_key")
    if certificate and certificate.value and not (secret and secret.value):
        name = str(load.spell(key)[-1])
        help = f"set {name.replace('cert', 'key')} too, or remove it"
        yield fault_at(load, key, certificate, INCOMPLETE_TLS, f"{name} is set without its key", help)
    yield from _content_stores(load)
    yield from _unpack_differs(load)
    yield from _layer_caches(load)


def _content_stores(load: ContainerdLoad) -> Iterator[Fault]:
    """Refuse a second content store. On 2.x plugins/metadata/plugin.go needs exactly one; 1.x takes any."""
    proxies = load.tree.value["proxy_plugins"].value
    if not proxies or not in_range("2.0-", load.release.number):
        return
    stores = [name for name, off in registered(load).items() if name.startswith(CONTENT) and not off]
    lines = [proxy for name, proxy in proxies.items() if proxy_name(load, name) in stores]
    if len(stores) > 1:
        yield Fault(
            METADATA,
            TWO_CONTENT_STORES,
            lines[-1].origin,
            "this is a second content store, and containerd can use only one",
            f'list "{stores[0]}" in disabled_plugins',
            tuple(Related(line.origin, "another content store") for line in lines[:-1]),
        )


def _unpack_differs(load: ContainerdLoad) -> Iterator[Fault]:
    """Refuse an `unpack_config` entry that names no `differ`, if no differ serves the entry's platform.

    The built-in differs serve only the machine's own platform.
    """
    entries = [entry for entry in unpack_entries(load) if not entry.value["differ"].value]
    if not entries:
        return
    release = load.release
    machine = parse_platform(load.build.platform or "linux", release) or ("linux", "")
    served = [
        parse_platform(platform.value, release)
        for name, proxy in load.tree.value["proxy_plugins"].value.items()
        if proxy_name(load, name).startswith(DIFFER) and (platform := proxy.find("platform"))
    ]
    for entry in entries:
        platform = entry.value["platform"]
        wanted = parse_platform(platform.value, release)
        if not wanted or wanted in served or is_optional(entry):
            continue
        # If the machine's architecture is unknown, assume the first architecture that an entry names.
        if wanted[0] == machine[0] and not machine[1]:
            machine = wanted
        if wanted not in (machine, (machine[0], "")):
            own = "/".join(filter(None, machine))
            message = f'on a {own} machine, no differ is for the platform "{platform.value}"'
            yield Fault(TRANSFER, MISSING_PLUGIN, platform.origin, message, 'add differ = "walking" to it')


def _layer_caches(load: ContainerdLoad) -> Iterator[Fault]:
    """Check `layer_content_caches`, as `NewSnapshotter` in plugins/snapshots/erofs does."""
    erofs = load.find("plugins", EROFS)
    if not erofs or not (caches := erofs.find("layer_content_caches")) or not caches.value:
        return
    rivals = [erofs.value[name] for name in ("enable_fsverity", "set_immutable") if erofs.value[name].value]
    problems = [(rival, f"cannot be combined with {rival.path[-1]}") for rival in rivals]
    problems += [(item, "has a relative path") for item in caches.value if not item.value.startswith("/")]
    for traced, problem in problems:
        fault = Fault(EROFS, BAD_VALUE, traced.origin, f"layer_content_caches {problem}", "remove it")
        # Without a `default_size`, the plugin skips itself before this check if the kernel lacks EROFS.
        yield fault if parse_size(erofs.value["default_size"].value) else fault._replace(effect="skips")
