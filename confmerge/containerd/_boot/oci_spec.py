"""Whether Go can decode a file as an OCI runtime spec (`loadOCISpec` in the CRI plugin)."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._model.keys import Key, format_key

# The types of specs-go/config.go in github.com/opencontainers/runtime-spec, for Linux. Below, a range stands
# for an integer, a list for an array, and "*" for any key. Go ignores other keys, and accepts null anywhere.
_U16, _U32, _U64, _I64 = range(2**16), range(2**32), range(2**64), range(-(2**63), 2**63)


def _fields(kind: object, names: str, **others: object) -> dict[str, object]:
    """An object type in which each of the space-separated `names` has the type `kind`, plus `others`."""
    return dict.fromkeys(names.split(), kind) | others


_MAPPINGS = _fields([_fields(_U32, "containerID hostID size")], "uidMappings gidMappings")
_DEVICE = _fields(_I64, "major minor", type=str)
_HOOK = _fields([str], "args env", path=str, timeout=_I64)
_PROCESS = _fields(
    str,
    "commandLine cwd apparmorProfile selinuxLabel",
    **_fields(bool, "terminal noNewPrivileges", args=[str], env=[str], oomScoreAdj=_I64),
    consoleSize=_fields(_U64, "height width"),
    user=_fields(_U32, "uid gid umask", additionalGids=[_U32], username=str),
    capabilities=_fields([str], "bounding effective inheritable permitted ambient"),
    rlimits=[_fields(_U64, "hard soft", type=str)],
)
_THROTTLES = "throttleReadBpsDevice throttleWriteBpsDevice throttleReadIOPSDevice throttleWriteIOPSDevice"
_WEIGHTS = _fields(_U16, "weight leafWeight")
_RESOURCES = {
    "devices": [_DEVICE | {"allow": bool, "access": str}],
    "memory": _fields(_I64, "limit reservation swap kernel kernelTCP", swappiness=_U64)
    | _fields(bool, "disableOOMKiller useHierarchy"),
    "cpu": _fields(
        _U64, "shares period realtimePeriod", quota=_I64, realtimeRuntime=_I64, cpus=str, mems=str
    ),
    "pids": {"limit": _I64},
    "blockIO": _fields([_DEVICE | {"rate": _U64}], _THROTTLES, weightDevice=[_DEVICE | _WEIGHTS], **_WEIGHTS),
    "hugepageLimits": [{"pageSize": str, "limit": _U64}],
    "network": {"classID": _U32, "priorities": [{"name": str, "priority": _U32}]},
    "rdma": {"*": _fields(_U32, "hcaHandles hcaObjects")},
    "unified": {"*": str},
}
_SYSCALL = {
    "names": [str],
    "action": str,
    "errnoRet": _U64,
    "args": [_fields(_U64, "index value valueTwo", op=str)],
}
_LINUX = _MAPPINGS | _fields(
    str,
    "cgroupsPath rootfsPropagation mountLabel",
    **_fields([str], "maskedPaths readonlyPaths", sysctl={"*": str}, resources=_RESOURCES),
    namespaces=[_fields(str, "type path")],
    devices=[_DEVICE | _fields(_U32, "fileMode uid gid", path=str)],
    seccomp=_fields(str, "defaultAction listenerPath listenerMetadata", defaultErrnoRet=_U64)
    | _fields([str], "architectures flags", syscalls=[_SYSCALL]),
    intelRdt=_fields(str, "closID l3CacheSchema memBwSchema"),
    personality={"domain": str, "flags": [str]},
)
_SPEC = _fields(
    str,
    "ociVersion hostname",
    **_fields({}, "solaris windows vm", process=_PROCESS, linux=_LINUX, annotations={"*": str}),
    root={"path": str, "readonly": bool},
    mounts=[_fields(str, "destination type source", options=[str])],
    hooks=_fields([_HOOK], "prestart createRuntime createContainer startContainer poststart poststop"),
)
_NOUNS = {str: "a string", bool: "true or false", list: "an array", dict: "an object"}


def why_not_a_spec(text: str) -> tuple[str, int | Key] | None:
    """Return why Go cannot decode `text` as a spec, with the fault's offset or key. None if it can.

    Go stops reading after the first JSON value, so any text after that value is harmless.
    """

    def refuse(word: str) -> None:
        raise json.JSONDecodeError("Expecting value", text, text.find(word))

    start = len(text) - len(text.lstrip(" \t\r\n"))
    try:
        spec = json.JSONDecoder(parse_constant=refuse).raw_decode(text, start)[0]
    except json.JSONDecodeError as error:
        return "it is not JSON" if text.strip() else "it is empty", error.pos
    except (ValueError, RecursionError):
        return "it holds a number or a nesting of absurd size", 0
    return next(_wrong_types(spec, _SPEC, ()), None)


def lacks_mount_namespace(text: str) -> bool:
    """Whether a spec that decodes has no mount namespace, without which runc starts no container."""
    if why_not_a_spec(text):
        return False
    spec = json.JSONDecoder().raw_decode(text.lstrip(" \t\r\n"))[0]
    namespaces = _member(_member(spec, "linux"), "namespaces") or ()
    return all(_member(namespace, "type") != "mount" for namespace in namespaces)


def _member(table: dict[str, Any] | None, name: str) -> Any:
    """A field of a struct, which Go finds in any letter case."""
    return next((value for key, value in (table or {}).items() if key.lower() == name), None)


def _wrong_types(value: Any, kind: Any, key: Key) -> Iterator[tuple[str, Key]]:
    if value is None:
        return
    if isinstance(kind, range):
        if type(value) is not int or value not in kind:
            yield f"{format_key(key)} must be a whole number from {kind.start} to {kind.stop - 1}", key
    elif type(value) is not (wanted := kind if isinstance(kind, type) else type(kind)):
        yield f"{format_key(key) or 'the whole'} must be {_NOUNS[wanted]}", key
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _wrong_types(item, kind[0], (*key, index))
    elif isinstance(value, dict):
        fields = {name.lower(): field for name, field in kind.items()}
        for name, item in value.items():
            if (field := fields.get(name.lower(), fields.get("*"))) is not None:
                yield from _wrong_types(item, field, (*key, name))
