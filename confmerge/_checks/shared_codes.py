"""Codes that several programs give. Every other code is declared in the module that gives it."""

from __future__ import annotations

from .._model.codes import Code, Tag

MISSING_DEFAULT_RUNTIME = Code(
    "missing-default-runtime",
    "error",
    "The default runtime's name is empty, or names no runtime. On containerd 1.x, declaring a runtime "
    "removes `runc`.",
    tags=[Tag.MENDED_BY_NODE],
)
BAD_VALUE = Code(
    "bad-value",
    "error",
    "A setting has the right type, but is not the kind of value that [containerd](startup.md#values) or the "
    "kubelet needs there.",
)
UNUSABLE_VALUE = Code(
    "unusable-value",
    "warning",
    "The program starts, but cannot use the value. containerd refuses it once a pod needs it: a sandbox "
    "image that is no image's name, an unknown `unset_seccomp_profile`, or a `max_recv_message_size` under "
    "2048 bytes. The first and the last [stop every pod](startup.md#what-stops-every-pod). The kubelet "
    "ignores it, as it does a `clusterDNS` that is no address, or fails at only one of its tasks.",
)
OLD_AND_NEW_NAME = Code(
    "old-and-new-name",
    "warning",
    "One setting has different values under its two names. In CRI-O, `conmon`, `conmon_cgroup` and "
    "`conmon_env` override a runtime's own key.",
    tags=[Tag.NO_EFFECT],
)
UNKNOWN_KEY = Code(
    "unknown-key",
    "warning",
    "The program has no such key. For containerd, that includes a misspelt timeout, and the help has the "
    "plugin's nearest key, or the place where the key belongs. For the kubelet, the help also names the "
    "versions that have the key. For CRI-O, see [its page](crio.md#settings-without-effect). For an "
    "application, its model has no such field.",
    tags=[Tag.NO_EFFECT],
)
TABLE_REPLACED = Code(
    "table-replaced",
    "warning",
    "A later file replaces a whole table, and keys are lost. containerd does so for a plugin's table on "
    "1.x, and for an entry of `proxy_plugins` or `stream_processors`. In YAML, a key with nothing after "
    "it deletes a table or a list.",
    tags=[Tag.NO_EFFECT],
)
DROP_IN_CONFLICT = Code(
    "drop-in-conflict", "note", "Two drop-ins set one key differently.", tags=[Tag.NO_EFFECT]
)
GLOB_MATCHES_NOTHING = Code(
    "glob-matches-nothing",
    "note",
    "A glob matches no file, or a drop-in folder that the user has named does not exist.",
)
ASSUMED_VERSION = Code(
    "assumed-version",
    "note",
    "A line depends on the version of NetworkManager or [systemd](systemd.md#versions), and the node does "
    "not tell its version.",
)
MISSING_FILE = Code(
    "missing-file",
    "error",
    "A file without which a service does not start is not there. For systemd, that is an "
    "`EnvironmentFile=` without `-`; `dump` then warns, and leaves out `Process.Arguments`. For "
    "containerd, it is a `base_runtime_spec`, a gRPC or stream TLS file, a blockfile scratch file, or the "
    "parent of a btrfs `root_path`.",
    tags=[Tag.MENDED_BY_NODE],
)
BAD_FLAG = Code(
    "bad-flag",
    "error",
    "A unit gives the runtime or the kubelet a flag that it lacks, a value that the flag refuses, or a stray "
    "word. For containerd, that includes one path for root and state.",
)
CANNOT_CHECK = Code(
    "cannot-check",
    "warning",
    "A file or folder that a check needs exists but could not be read, most often because the user is not "
    "root.",
    tags=[Tag.NOT_JUDGED],
)
NOT_CHECKED = Code(
    "not-checked",
    "note",
    "A check was skipped because its subject was not found: a unit, the kubelet, the programs, the release "
    "or a running daemon.",
    tags=[Tag.NOT_JUDGED],
)
SERVICE_DOWN = Code(
    "service-down",
    "error",
    "On a live node, the runtime, the kubelet or a distribution's service is dead, keeps dying, or never "
    "finishes starting. The message has its own last words. After [a restart](restart.md#the-kubelet), this "
    "code means that the kubelet was down before the change too.",
)
