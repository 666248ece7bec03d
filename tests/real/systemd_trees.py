"""Compare random unit trees with real systemd: systemd_trees.py FOLDER COUNT

`systemd-analyze verify` says what loads. It expands nothing, so systemd's own library does that.
To compare with another build, put its `systemd-analyze` on PATH and its library in REAL_SYSTEMD_LIBRARY.
"""

import ctypes
import glob
import os
import random
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

from confmerge._host.files import Files
from confmerge.systems.systemd import Service

sys.path.insert(0, str(Path(__file__).parent.parent))
from sampling import take_sample

FOLDERS = ["etc/systemd/system", "run/systemd/system", "usr/lib/systemd/system", "etc/systemd/system.control"]
FOLDERS += ["usr/local/lib/systemd/system"]
WORDS = [
    "$A",
    "${A}",
    "$B",
    "--x=${B}",
    "--y=$A",
    "$$A",
    "${C}",
    "$C",
    "${A:-z}",
    "${",
    "$",
    '"p q"',
    "'r $B'",
]
WORDS += [
    'a"b c"d',
    '""',
    "%n",
    "%p%i",
    "%j",
    "5%%",
    "%t/x",
    "\\x41\\s",
    "\\q",
    "\\;",
    "#",
    "é",
    "\\\n  --more",
]
WORDS += ["\\\n# gone \\\n --on", "\\303\\251", "\\u00e9", "$A$B", "%Y/y"]
ODD_WORDS = ['"open', "%z", "%D", "%D/d", "; /bin/two", "\\\n\n"]
VARIABLES = [
    "A=1",
    '"A=x y"',
    "B='--a \"b c\"'",
    "C=",
    "B=%n",
    "A=$B",
    "--y",
    "1A=2",
    "C=\\q",
    'B="open',
    "C=a\\\\b",
]
PATHS = ["-/etc/a.env", "-/etc/none", "/etc/b.env", "-/etc//*.env", "etc/a.env", '"/etc/a.env"', "-/etc/../a"]
ODD_LINES = ["[Service] # x", "[service]", "[Unit]", "[X-Mine]", "no equals", "=x", "; note", "# caf\udce9"]
ODD_LINES += [
    "execstart=/bin/x",
    "Type=oneshot",
    "Type=wrong",
    "Type=simple",
    "Description=\udce9",
    "[Service]",
]
ODD_LINES += ["UnsetEnvironment=A", "UnsetEnvironment=C=", "ExecStop=/bin/x\nRemainAfterExit=yes"]
ODD_LINES += [f"WorkingDirectory={path}" for path in ("%S//w/", "-/w", "w", "-w", "/w/../v", "%z", "")]
FIRST_WORDS = ["/bin/app"] * 12 + ["-/bin/app", "@/bin/app", ":/bin/app", "app", "!!/bin/app", "a/b"]
FIRST_WORDS += ["|/bin/app", "-|", "@|app", "%Y/app"]
VALUES = ["x", " ", "'a b'", '"c \\" \\q $"', "\\\n", "\\ ", "#", "\\", "\t", '"', "'", "\n", "\r\n", "é"]


def unit_text(rng, is_main):
    lines = ["[Service]"] if rng.random() < 0.95 else []
    if is_main or rng.random() < 0.4:
        lines += [] if is_main or rng.random() < 0.1 else ["ExecStart="]
        words = rng.choices(WORDS, k=rng.randrange(5)) + rng.sample(ODD_WORDS, rng.random() < 0.1)
        first = rng.choice(FIRST_WORDS)
        lines.append(f"ExecStart{rng.choice(['=', ' = '])}{first} {' '.join(words)}")
    for _ in range(rng.randrange(5)):
        variables = "Environment=" + " ".join(rng.choices(VARIABLES, k=rng.randrange(4)))
        choices = [variables, "EnvironmentFile=" + rng.choice(["", *PATHS]), rng.choice(ODD_LINES)]
        lines.insert(rng.randint(min(1, len(lines)), len(lines)), *rng.choices(choices, [5, 3, 2]))
    text = "\ufeff" * (rng.random() < 0.1) + "\n".join(lines) + rng.choice(["", "\n"])
    return text.replace("\n", "\r\n") if rng.random() < 0.1 else text


def environment_text(rng):
    starts = rng.choices(["A=", "B=", "C = ", "export B=", "# A=", " A=", "A"], k=rng.randrange(5))
    return "\n".join(start + "".join(rng.choices(VALUES, k=rng.randrange(5))) for start in starts)


def build(root, rng, library):
    def put(path, text=None, link=None):
        path = root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(path):
            path.symlink_to(link) if link else path.write_bytes(text.encode(errors="surrogateescape"))

    put(f"usr/lib/systemd/{os.path.basename(library.path)}", "")  # tells confmerge the version
    unit = rng.choice(["app.service", "my-big-app.service", "my-app@one.service"])
    file = unit.replace("@one", "@")
    for folder in rng.sample(FOLDERS, rng.randint(1, 2)):
        put(f"{folder}/{file}", "" if rng.random() < 0.02 else unit_text(rng, True))
    owners = [unit, unit, unit, file, "service", "my-.service", "my-big-.service"]
    if "@" not in unit and rng.random() < 0.3:
        put(f"{FOLDERS[0]}/other.service", link=f"../../../{folder}/{file}")
        owners += ["other.service"] * 3
    for _ in range(rng.randrange(7)):
        name = rng.choice(
            ["9.conf", "10.conf", "Z.conf", "a.conf", "é.conf", ".h.conf", "b.conf.bak", "s/c.conf"]
        )
        path = f"{rng.choice(FOLDERS)}/{rng.choice(owners)}.d/{name}"
        put(path, link="/dev/null") if rng.random() < 0.05 else put(path, unit_text(rng, False))
    for name in ("a.env", "b.env", ".c.env"):
        put(f"etc/{name}", environment_text(rng))
    return unit


def strings(items):
    return (ctypes.c_char_p * (len(items) + 1))(*map(os.fsencode, items), None)


def listed(pointer):
    items = []
    while pointer and pointer[len(items)] is not None:
        items.append(os.fsdecode(pointer[len(items)]))
    return items


def expanded(library, root, dump, words):
    """The steps of `exec_child`, with systemd's own parser and expansion."""
    variables = dict(line.split("=", 1) for line in dump("Environment"))
    for pattern in dump("EnvironmentFile"):
        for path in sorted(glob.glob(f"{root}{pattern.removeprefix('-')}")):
            found = ctypes.POINTER(ctypes.c_char_p)()
            assert library.load_env_file(None, os.fsencode(path), ctypes.byref(found)) >= 0
            valid = (item for item in listed(found) if library.env_assignment_is_valid(os.fsencode(item)))
            variables |= dict(item.split("=", 1) for item in valid)
    unset = dump("UnsetEnvironment") if library.version < 262 else []
    kept = [
        f"{name}={value}" for name, value in variables.items() if not {name, f"{name}={value}"} & {*unset}
    ]
    if library.version < 254:
        library.replace_env_argv.restype = ctypes.POINTER(ctypes.c_char_p)
        return listed(library.replace_env_argv(strings(words), strings(kept)))
    result = ctypes.POINTER(ctypes.c_char_p)()
    words = ["first", *words]  # 257 leaves its result unterminated if no word remains
    assert library.replace_env_argv(strings(words), strings(kept), ctypes.byref(result), None, None) >= 0
    return listed(result)[1:]


def as_dumped(words, marks):
    if "|" in marks:
        return ["-sh" if "@" in marks else "sh", *words[1:]]
    return words[1:] if "@" in marks else words


def compare(library, root, unit):
    line = ["systemd-analyze", "verify", "--man=no", f"--root={root}", unit]
    done = subprocess.run(
        line, capture_output=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, check=False
    )
    text = os.fsdecode(done.stdout)

    def dump(label):
        return [value.replace(str(root), "") for value in re.findall(rf"(?m)^\t+{label}: (.*)$", text)]

    service = Service(Files(root), unit)
    loads = dump("Unit Load State") == ["loaded"]
    assert loads != bool(service.record.faults), (loads, service.record.faults)
    if not loads:
        return "refused"
    assert [service.search.unit_file, *service.search.drop_ins] == dump("Fragment Path") + dump("DropIn Path")
    ours = service.config.to_dict().get("Service", {})
    assert ours.get("Environment", {}) == dict(line.split("=", 1) for line in dump("Environment"))
    assert ours.get("EnvironmentFile", []) == dump("EnvironmentFile")
    assert [service.absolute("").rstrip("/") or "/"] == dump("WorkingDirectory")
    block = re.search(r"(?:->|→) ExecStart:\n((?:\t+Command Line: .*\n)*)", text)
    lines = re.findall("Command Line: (.*)", block[1].replace(str(root), "")) if block else []
    commands = [
        shlex.split(re.sub(r"\\(.)", lambda m: m[1] if m[1] in "$`" else m[0], line)) for line in lines
    ]
    marks = [item.source.prefixes for item in service.items(("Service", "ExecStart"))]
    assert list(map(as_dumped, ours.get("ExecStart", []), marks)) == commands, commands
    if len(commands) == 1 and "|" not in marks[0]:
        real = commands[0] if ":" in marks[0] else expanded(library, root, dump, commands[0])
        assert [word.value for word in service.arguments] == real, real
    assert all(each.outcome == "effective" or each.reason for each in service.config.assignments)
    return "loaded"


def main(folder, count):
    path = os.environ.get("REAL_SYSTEMD_LIBRARY") or glob.glob("/usr/lib/*/systemd/libsystemd-shared-*.so")[0]
    library = ctypes.CDLL(path)
    library.path, library.version = path, int(re.search(r"shared-(\d+)", path)[1])
    library.env_assignment_is_valid.restype = ctypes.c_bool
    verdicts = Counter()
    for seed in take_sample(range(int(count))):
        root = Path(folder, f"tree-{seed}").resolve()
        try:
            verdicts[compare(library, root, build(root, random.Random(seed), library))] += 1
        except AssertionError as error:
            verdicts["differ"] += 1
            print(f"{root}: line {error.__traceback__.tb_next.tb_lineno}: {error}")
    print(dict(verdicts))
    return bool(verdicts["differ"] or not verdicts["loaded"] or not verdicts["refused"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
