"""What the source of one Kubernetes version says of its kubelet. The source is only read, never built."""

import re
from functools import cached_property
from pathlib import Path

from confmerge._formats.durations import parse_duration
from confmerge.systems._kubelet.builds import Gate

from .go_types import OWN_DECODERS, Field, walk
from .tables import Facts, gate_words, key_words

# The files that are read, as patterns below a folder such as vendor/k8s.io.
_TYPES = (
    "kubelet/config/v1beta1/types.go",
    "component-base/logs/api/v1/types.go",
    "component-base/config/v1alpha1/types.go",
    "component-base/tracing/api/v1/types.go",
    "api/core/v1/types.go",
)
_DEFAULTS = "kubernetes/pkg/kubelet/apis/config/v1beta1/defaults.go"
_CONSTANTS = (
    _DEFAULTS,
    "kubernetes/pkg/kubelet/apis/config/v1beta1/defaults_linux.go",
    "kubernetes/pkg/kubelet/eviction/defaults_linux.go",
    "kubernetes/pkg/kubelet/qos/policy.go",
    "kubernetes/pkg/kubelet/types/constants.go",
    "kubernetes/pkg/cluster/ports/ports.go",
    _TYPES[0],
)
_OPTIONS = (
    "kubernetes/cmd/kubelet/app/options/options.go",
    "kubernetes/pkg/kubelet/config/flags.go",
)
_LOG_OPTIONS = ("component-base/logs/api/v1/options.go", "component-base/logs/config.go")
_BORROWED_FLAGS = "kubernetes/cmd/kubelet/app/options/globalflags*.go"
# The files that declare the gates which the kubelet registers.
_GATES = (
    "apiserver/pkg/features/kube_features.go",
    "client-go/features/known_features.go",
    "component-base/logs/api/v1/kube_features.go",
    "component-base/logs/kube_features.go",
    "component-base/metrics/features/kube_features.go",
    "component-base/zpages/features/kube_features.go",
    "kubernetes/pkg/features/*kube_features.go",
)
# The last of those takes some names from this file.
_NAMED_ELSEWHERE = ("controller-manager/pkg/features/kube_features.go",)

# pflag's name for a flag's type, by the function that declares the flag or by the value that it is given.
_FLAG_TYPES = {
    "StringSliceVar": "strings",
    "StringVar": "string",
    "BoolVar": "bool",
    "Int32Var": "int32",
    "Int64Var": "int",
    "DurationVar": "duration",
    "IPVar": "ip",
    "ColonSeparatedMultimapStringString": "colonSeparatedMultimapStringString",
    "MapStringBool": "mapStringBool",
    "MapStringString": "mapStringString",
    "ReservedMemoryVar": "reserved-memory",
    "RegisterWithTaintsVar": "[]v1.Taint",
    "bindableNodeLabels": "mapStringString",
    "InfoBufferSize": "quantity",
    "Verbosity": "Level",
    "VModule": "pattern=N,...",
}
_GO_SCALARS = {"float64": "float", "time.Duration": "int64", "ResourceList": "{amount}"}
_UNITS = {"Hour": "h", "Minute": "m", "Second": "s", "Millisecond": "ms"}


class Source:
    """One version's Go files, in folders laid out as vendor/k8s.io is. The first folder with a file wins."""

    def __init__(self, minor, folders):
        self.minor = minor
        self.folders = [Path(folder) for folder in folders]

    def text(self, *patterns):
        """The files that match, without their comments."""
        texts = []
        for pattern in patterns:
            paths = next(filter(None, (sorted(folder.glob(pattern)) for folder in self.folders)), [])
            texts += [path.read_text("utf-8") for path in paths]
        return re.sub(r'("(?:\\.|[^"\\\n])*"|`[^`]*`)|//.*|/\*(?s:.*?)\*/', r"\1", "\n".join(texts))

    def facts(self, known_flags):
        """`known_flags` has the types of the flags that the kubelet borrows from cAdvisor and others."""
        gates = self._gates()
        defaults = self._defaults(gates)
        keys = {key: key_words(kind, defaults.pop(name, None)) for key, kind, name in walk(self._config)}
        assert not defaults, f"defaults for no key: {defaults}"
        return Facts(keys, self._flags(known_flags), {name: gate_words(gate) for name, gate in gates.items()})

    @cached_property
    def _config(self):
        meta = [Field(name, name, "string", []) for name in ("apiVersion", "kind")]
        return meta + _described("KubeletConfiguration", self.text(*_TYPES))[1]

    def _defaults(self, gates):
        """What `SetDefaults_KubeletConfiguration` gives an empty config, by the path of Go's names."""
        constants = self.text(*_CONSTANTS)
        body = re.search(r"(?s)func SetDefaults_KubeletConfiguration.*?\n}", self.text(_DEFAULTS))[0]
        for block in re.finditer(r"(?s)\n\tif \w+\.Enabled\(features\.(\w+)\) \{.*?\n\t\}", body):
            if not gates[block[1]].default:
                body = body.replace(block[0], "")
        # `SetRecommendedLoggingConfiguration` sets these two, and `loadConfigFile` the thresholds.
        is_text = "TimeOrMetaDuration" in self.text(*_TYPES)
        defaults = {"Logging.Format": "text", "Logging.FlushFrequency": "5s" if is_text else 5 * 10**9}
        defaults["EvictionHard"] = _evaluated("DefaultEvictionHard", constants)
        for name, expression in re.findall(r"(?m)^\s+obj\.([\w.]+) = (.*\S)", body):
            if name not in defaults:  # of two branches, the first is that for an empty config
                defaults[name] = _evaluated(expression, constants)
        return defaults

    def _flags(self, known):
        keys = {name: key for key, _, name in walk(self._config)}
        flags = {"--help": ["bool"], "-h": ["bool"], "--version": ["version"]}
        logging = self.text(*_LOG_OPTIONS).replace("&c.", "&c.Logging.")
        logging = re.sub(
            r"\b\w*LogFlushFreqFlagName,", '"log-flush-frequency",', logging, flags=re.IGNORECASE
        )
        pattern = r'fs\.(\w*VarP?\([^"\n]*), "([\w-]+)"(?:, "(\w)",)?'
        for call, name, short in re.findall(pattern, self.text(*_OPTIONS) + logging):
            kind = next(kind for word, kind in _FLAG_TYPES.items() if word in call)
            field = re.search(r"&c\.([\w.]+)", call)
            key = [keys[re.sub(r"(\.Duration)+$", "", field[1])]] if field else []
            # This flag has a field of its own, and the kubelet obeys either the flag or the key.
            if name == "seccomp-default":
                key = ["seccompDefault"]
            flags[f"--{name}"] = [kind, *key]
            if short and "VarP" in call:
                flags[f"-{short}"] = [kind, *key]
        for name in re.findall(r'(?i)register\w*\(global, local, "([\w-]+)"', self.text(_BORROWED_FLAGS)):
            flag = f"--{name.replace('_', '-')}"
            flags[flag] = [known[flag].type if flag in known else "string"]
        return flags

    def _gates(self):
        gates = {"AllAlpha": Gate(False, stage="alpha"), "AllBeta": Gate(False, stage="beta")}
        for pattern in _GATES:
            text = self.text(pattern)
            constants = text + self.text(*_GATES, *_NAMED_ELSEWHERE)
            names = dict(reversed(re.findall(r'(\w+)(?: +[\w.]*Feature)? += "(\w+)"', constants)))
            entries = re.findall(r"(?m)^\t+(?:\w+\.)?(\w+): +(\{.*\}|\{\n(?:\s*\{.*\n)+)", text)
            for constant, entry in entries:
                name = names.get(constant, constant)
                if "Default:" in entry:
                    if gate := self._gate_in_force(entry, text):
                        gates[name] = gate
                elif name in gates:
                    needs = re.findall(r"(\w+)\s*[,}]", entry)
                    gates[name] = gates[name]._replace(needs=tuple(names.get(need, need) for need in needs))
        return gates

    def _gate_in_force(self, entry, constants):
        """The last of a gate's specifications that is not for a later version."""
        gate = None
        for spec in re.findall(r"\{[^{}]*Default:[^{}]*\}", entry):
            since = re.search(r'"1\.(\d+)"', spec)
            # The kubelet stays compatible with the version before its own.
            compatible = re.search(r'MinCompatibilityVersion: [\w.]+\("1\.(\d+)"', spec)
            if compatible and int(compatible[1]) >= self.minor:
                continue
            if not since or int(since[1]) <= self.minor:
                stage = re.search(r"PreRelease: (?:\w+\.)?(Alpha|Beta)\b", spec)
                is_on = _evaluated(re.search(r"\bDefault: (\w+)", spec)[1], constants)
                gate = Gate(is_on, "LockToDefault: true" in spec, stage=stage[1].lower() if stage else "")
        return gate


def _described(go_type, text):
    """A Go type's name as the tables write it, and the fields of the struct within it."""
    go_type = go_type.lstrip("*")
    if container := re.fullmatch(r"(map)?\[[\w.]*\](.+)", go_type):
        inner, fields = _described(container[2], text)
        return f"{{{inner}}}" if container[1] else f"[{inner}]", fields
    name = go_type.rpartition(".")[2]
    if own := _GO_SCALARS.get(go_type) or _GO_SCALARS.get(name) or OWN_DECODERS.get(name):
        return own, []
    if name.islower():
        return name, []
    declared = re.search(rf"(?m)^type {name} (?:struct \{{\n((?s:.*?))^\}}|(\S+))", text)
    if declared[2]:
        return _described(declared[2], text)
    fields = re.findall(r'(?m)^\t(?:(\w+) +)?(\S+) +`json:"(\w*)', declared[1])
    fields = [field for field in fields if field[1] != "metav1.TypeMeta"]
    return "table", [Field(field, key, *_described(inner, text)) for field, inner, key in fields]


def _evaluated(expression, constants):
    """The value of one of the simple expressions that defaults.go has, as JSON would hold it."""
    if wrapped := re.fullmatch(r"[\w.\[\]]+\((.*)\)|&?metav1\.Duration\{Duration: (.*)\}", expression):
        return _evaluated(wrapped[1] or wrapped[2], constants)
    if time := re.fullmatch(r"(?:(\d+) \* )?time\.(\w+)", expression):
        return _as_go_prints(parse_duration(f"{time[1] or 1}{_UNITS[time[2]]}"))
    if expression.startswith("map["):
        return dict(re.findall(r'"(.*?)": +"(.*?)"', expression))
    if expression.startswith(("[]", '"')):
        texts = re.findall('"(.*?)"', expression)
        return texts if expression.startswith("[]") else texts[0]
    if expression in ("true", "false"):
        return expression == "true"
    if re.fullmatch(r"-?[\d.]+", expression):
        return float(expression) if "." in expression else int(expression)
    name = expression.rpartition(".")[2]
    declared = re.search(rf"(?m)^(?:var |const |\t){name}\b[\w. ]* = (map\[[^}}]*|.*\S)", constants)
    assert declared, f"cannot work out {expression}"
    return _evaluated(declared[1], constants)


def _as_go_prints(nanoseconds):
    minutes, seconds = divmod(nanoseconds // 10**9, 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes}m{seconds}s"
    if minutes:
        return f"{minutes}m{seconds}s"
    return f"{seconds}s" if seconds else f"{nanoseconds // 10**6}ms"
