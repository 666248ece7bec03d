"""The kubelet's image credential providers. It exits unless it can register every one of them.

Follows `RegisterCredentialProviderPlugins`, `readCredentialProviderConfig` and
`validateCredentialProviderConfig` in pkg/credentialprovider/plugin. A provider's `args` and `env` may hold
credentials, so no finding quotes the config.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._checks.findings import Finding
from .._formats.durations import parse_duration
from .._formats.go_urls import parse_url
from .._formats.kubernetes import KubernetesSource
from .._model.errors import Origin, Related
from .._model.keys import format_key
from .._model.tree import Traced
from ..containerd._boot.programs import MISSING_PROGRAM
from ..containerd._boot.startup_files import UNUSABLE_FILE
from .kubelet_start import EXITS, KubeletStart

_CONFIG_FLAG, _FOLDER_FLAG = "--image-credential-provider-config", "--image-credential-provider-bin-dir"
# The minor version of the kubelet that first has each of these.
_V1, _STRICT, _UNIQUE_NAMES, _CONFIG_FOLDER, _CACHE_TYPE = 26, 32, 33, 34, 34
_TOKEN_GATE = "KubeletServiceAccountTokenForCredentialProviders"

# The config's keys. A list has the shape of its items.
_TOKEN = {
    "serviceAccountTokenAudience": str,
    "cacheType": str,
    "requireServiceAccount": bool,
    "requiredServiceAccountAnnotationKeys": [str],
    "optionalServiceAccountAnnotationKeys": [str],
}
_PROVIDER = {
    "name": str,
    "apiVersion": str,
    "matchImages": [str],
    "defaultCacheDuration": str,
    "args": [str],
    "env": [{"name": str, "value": str}],
    "tokenAttributes": _TOKEN,
}
_CONFIG = {"apiVersion": str, "kind": str, "providers": [_PROVIDER]}
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "a table"}

Problem = tuple[Origin, str]


def credential_providers(start: KubeletStart) -> Iterator[Finding]:
    config, folder = start.flag(_CONFIG_FLAG), start.flag(_FOLDER_FLAG)
    if not (config and folder and start.gate("KubeletCredentialProviders")):
        return  # `check` reports a flag that is given alone
    binaries = start.path(folder)
    has_binaries = start.around.kind(binaries)
    if not has_binaries and start.around.shows_programs:
        yield from start.absent(folder.origin, "the credential providers' folder", binaries)
    providers: list[Traced] = []
    problems = list(_read(start, start.path(config), providers))
    if not start.around.kind(start.path(config)):
        yield from start.absent(config.origin, "the credential providers' config", start.path(config))
    for origin, problem in problems or _invalid(start, providers):
        message = f"the kubelet refuses its credential providers' config, and exits: {problem}"
        related = [Related(config.origin, "names the config")]
        yield start.fault(UNUSABLE_FILE, origin, message, "mend it", related, about=start.path(config))
    if has_binaries and not problems:
        yield from _missing_binaries(start, providers, folder)


def _read(start: KubeletStart, config: str, providers: list[Traced]) -> Iterator[Problem]:
    """Yield why the config's files do not decode, and add the providers of those that do to `providers`."""
    disk, paths = start.disk, [config]
    if start.around.kind(config) == "folder":
        names = (name for name in disk.names(config) if name.endswith((".json", ".yaml", ".yml")))
        paths = [f"{config}/{name}" for name in names if disk.is_file(f"{config}/{name}")]
        if start.minor < _CONFIG_FOLDER:
            yield Origin(config), "it is a folder"
            return
        if not paths:
            yield Origin(config), "the folder has no *.json, *.yaml or *.yml file"
    for path in filter(disk.is_file, paths):
        source = disk.parse(path, disk.read(path), KubernetesSource)
        if source.faults:
            yield source.faults[0].origin or Origin(path), "it does not parse"
        elif problems := list(_undecodable(start, tree := source.tree())):
            yield from problems
        elif listed := _field(tree, "providers"):
            providers += listed.value
        elif len(paths) == 1:
            yield tree.origin, "it has no providers"


def _undecodable(start: KubeletStart, tree: Traced) -> Iterator[Problem]:
    kind, version = _field(tree, "kind"), _field(tree, "apiVersion")
    if not kind or kind.value != "CredentialProviderConfig":
        yield (kind or tree).origin, "its kind must be CredentialProviderConfig"
    elif not version or version.value not in _versions(start, "kubelet.config.k8s.io"):
        yield (version or tree).origin, "this kubelet does not know its apiVersion"
    else:
        yield from _misshapen(tree, _CONFIG, is_strict=start.minor >= _STRICT)


def _versions(start: KubeletStart, group: str) -> list[str]:
    return [f"{group}/{name}" for name in ("v1alpha1", "v1beta1", "v1") if name != "v1" or start.minor >= _V1]


def _field(table: Traced, name: str) -> Traced | None:
    """A key's value, unless it is empty."""
    found = table.find(name)
    return found if found and found.value else None


def _misshapen(traced: Traced, shape: Any, *, is_strict: bool) -> Iterator[Problem]:
    """Yield each value of the wrong type, and with `is_strict` each unknown key."""
    kind: type = shape if isinstance(shape, type) else type(shape)
    if traced.value is None:
        return
    if type(traced.value) is not kind:
        yield traced.origin, f"{format_key(traced.path)} must be {_TYPE_NAMES[kind]}"
    elif isinstance(shape, list):
        for _, item in traced.children():
            yield from _misshapen(item, shape[0], is_strict=is_strict)
    elif isinstance(shape, dict):
        for name, child in traced.children():
            if name in shape:
                yield from _misshapen(child, shape[name], is_strict=is_strict)
            elif is_strict:
                yield child.origin, f"it has no key {format_key(child.path)}"


def _invalid(start: KubeletStart, providers: list[Traced]) -> Iterator[Problem]:
    names = set()
    for provider in providers:
        for key in ("name", "apiVersion", "matchImages", "defaultCacheDuration"):
            if not _field(provider, key):
                yield provider.origin, f"a provider has no {key}"
        if name := _field(provider, "name"):
            if not _is_file_name(name.value):
                yield name.origin, "a provider's name must be a file's, without a slash or a space"
            elif name.value in names and start.minor >= _UNIQUE_NAMES:
                yield name.origin, "two providers have this name"
            names.add(name.value)
        version = _field(provider, "apiVersion")
        if version and version.value not in _versions(start, "credentialprovider.kubelet.k8s.io"):
            yield version.origin, "this kubelet does not know a provider's apiVersion"
        if duration := _field(provider, "defaultCacheDuration"):
            length = parse_duration(duration.value)
            if length is None or length < 0:
                yield duration.origin, 'defaultCacheDuration must be a duration such as "12h"'
        patterns = _field(provider, "matchImages")
        for pattern in patterns.value if patterns else ():
            if not _is_pattern(pattern.value or ""):
                yield pattern.origin, "an item of matchImages is no host with an optional port and path"
        if (token := provider.find("tokenAttributes")) and token.is_table and start.minor >= _STRICT:
            yield from _invalid_token(start, token, version)


def _is_file_name(name: str) -> bool:
    return not re.search("[/ \0]", name) and name not in (".", "..")


def _is_pattern(pattern: str) -> bool:
    """`ParseSchemelessURL` reads a pattern as a URL, so a glob cannot stand for the port."""
    try:
        parse_url(f"https://{pattern}")
    except ValueError:
        return False
    return True


def _invalid_token(start: KubeletStart, token: Traced, version: Traced | None) -> Iterator[Problem]:
    if not start.gate(_TOKEN_GATE):
        yield token.origin, f"tokenAttributes needs the feature gate {_TOKEN_GATE}"
        return
    if version and not version.value.endswith("/v1"):
        yield token.origin, "tokenAttributes needs a provider of apiVersion v1"
    if not _field(token, "serviceAccountTokenAudience"):
        yield token.origin, "tokenAttributes has no serviceAccountTokenAudience"
    required, cache = token.find("requireServiceAccount"), token.find("cacheType")
    if not required or required.value is None:
        yield token.origin, "tokenAttributes has no requireServiceAccount"
    elif not required.value and _field(token, "requiredServiceAccountAnnotationKeys"):
        yield required.origin, "requiredServiceAccountAnnotationKeys needs requireServiceAccount: true"
    if start.minor < _CACHE_TYPE:
        if cache:
            yield cache.origin, "this kubelet has no key cacheType"
    elif not cache or cache.value not in ("Token", "ServiceAccount"):
        yield (cache or token).origin, "tokenAttributes needs a cacheType of Token or ServiceAccount"


def _missing_binaries(start: KubeletStart, providers: list[Traced], folder: Traced) -> Iterator[Finding]:
    for name in filter(None, (_field(provider, "name") for provider in providers)):
        path = f"{start.path(folder)}/{name.value}"
        if not _is_file_name(name.value) or start.disk.is_program(path):
            continue
        is_there = start.around.kind(path)
        message = f"the credential provider {path} {'is not executable' if is_there else 'does not exist'}"
        help = f"run `chmod +x {path}`" if is_there else "install it there, or correct the name"
        related = [Related(folder.origin, "names the folder"), Related(Origin(path), "the program")]
        yield start.fault(
            MISSING_PROGRAM, name.origin, f"{message}, so {EXITS}", help, related, about=name.value
        )
