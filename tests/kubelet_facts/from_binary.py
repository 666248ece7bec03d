"""What a real kubelet says of itself. Every run ends before the kubelet starts."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from confmerge._host.binaries import Binary
from confmerge._host.files import Files
from confmerge.systems._kubelet.binary import ask_flag, ask_gates, flags_in_help, gates_in_help
from confmerge.systems._kubelet.builds import Gate, any_version

from .go_types import walk
from .reflection import GoBinary
from .tables import Facts, gate_words, key_words

# The words that --help shows in place of these types.
_SHOWN_TYPES = {"version[=true]": "version", "RuntimeDefault": "bool"}
_HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


def binary_facts(path, hints):
    """Return a binary's version and its facts.

    `hints` are the facts from that version's source. They give what no binary tells: the key of each flag,
    the type of a hidden flag, the default of a deprecated gate, and the defaults of a version that does not
    log its config.
    """
    binary = Binary(Files(), str(path), "the kubelet", "or leave it out")
    usage = binary.output("--help").decode()
    fields = GoBinary(Path(path).read_bytes()).config_fields()
    log = _startup_log(binary, "--container-runtime" in flags_in_help(usage))
    facts = Facts(_keys(fields, log, hints), _flags(binary, usage, log, hints), _gates(binary, usage, hints))
    return binary.output("--version").decode().split()[1], facts


def _startup_log(binary, needs_endpoint):
    """The log of a kubelet with an empty main file, which a missing kubeconfig ends."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(_HEAD)
        flags = ["-v=5", f"--config={folder}/config.yaml", f"--root-dir={folder}", f"--cert-dir={folder}"]
        flags += [
            f"--{name}=/dev/null/none" for name in ("kubeconfig", "tls-cert-file", "tls-private-key-file")
        ]
        if needs_endpoint:
            flags.append(f"--container-runtime-endpoint=unix://{folder}/none")
        log = subprocess.run([binary.path, *flags], capture_output=True, text=True, timeout=30).stderr
    assert "invalid kubeconfig" in log, log[-2000:]
    return log


def _keys(fields, log, hints):
    logged = re.search(r"(?s)configuration=<\n(.*?)\n >", log)
    if not logged:
        return {key: [kind, *hints.keys.get(key, [])[1:]] for key, kind, _ in walk(fields)}
    config = json.loads(logged[1])
    config["Logging"]["verbosity"] = config["TLSCertFile"] = config["TLSPrivateKeyFile"] = None  # our flags
    keys = {}
    for key, kind, go_path in walk(fields):
        value = config
        for part, go_part in zip(key.split("."), go_path.split(".")):
            value = value.get(go_part, value.get(part)) if isinstance(value, dict) else None
        keys[key] = key_words(kind, None if kind == "table" else value)
    return keys


def _flags(binary, usage, log, hints):
    """The log names every flag, even those that --help hides."""
    kinds = {name: _SHOWN_TYPES.get(kind, kind) for name, kind in flags_in_help(usage).items()}
    for name in set(re.findall(r"FLAG: (--[\w.-]+)=", log)) - set(kinds):
        kinds[name] = hints.flags[name][0]
        assert ask_flag(binary, name).is_switch == (kinds[name] == "bool"), name
    return {name: [kind, *hints.flags.get(name, [])[1:]] for name, kind in kinds.items()}


def _gates(binary, usage, hints):
    """Try every gate that is known from anywhere, on and off, to find the hidden and the locked ones."""
    gates = gates_in_help(usage)
    content = Path(binary.path).read_bytes()
    for name in {*hints.gates, *any_version().gates} - set(gates):
        if name in hints.gates or name.encode() in content:
            default = (
                hints.gates[name][0] == "on" if name in hints.gates else any_version().gates[name].default
            )
            gates[name] = Gate(default)
    for value in (True, False):
        untried = {name: value for name, gate in gates.items() if not gate.is_locked}
        while refused := ask_gates(binary, untried)[0]:
            for name, locked in refused.items():
                del untried[name]
                if locked:
                    gates[name] = locked._replace(stage=gates[name].stage)
                else:
                    del gates[name]
    for name, needs in _dependencies(binary, gates).items():
        gates[name] = gates[name]._replace(needs=needs)
    return {name: gate_words(gate) for name, gate in gates.items()}


def _dependencies(binary, gates):
    """The gates that each gate needs. A version that refuses no gate for want of another has none.

    Each gate gets a number. For each bit of the numbers, the gates with that bit are turned on and the rest
    off, and then the reverse. So for any two gates, some run has the first on and the second off.
    """
    names = sorted(name for name, gate in gates.items() if not gate.is_locked)
    needs = {}
    for bit in range(len(names).bit_length()):
        for side in (0, 1):
            values = {name: number >> bit & 1 == side for number, name in enumerate(names)}
            for name, unmet in ask_gates(binary, values)[1].items():
                needs[name] = tuple({*needs.get(name, ()), *unmet.split()})
    return needs
