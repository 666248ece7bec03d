"""Every command, for the properties that must hold for all of them."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

from confmerge.cli import main

from support import MAIN


def command_lines(root, release):
    """The node needs /empty.toml, /new.toml and /net.conflist."""
    node = ["--root", root, "--containerd", release]
    return {
        "explain": [["explain", key, *node] for key in ("plugins", "stream_processors", "debug", "timeouts")],
        "files": [["files", *node]],
        "check": [["check", *node], ["check", *node, "--upgrade-to", "2.2"]],
        "doctor": [["doctor", *node], ["doctor", *node, "--upgrade-to", "2.2"]],
        "compare": [["compare", root, *node[2:]], ["compare", root, root + "/etc", "--containerd", "2.1"]],
        "diff": [
            ["diff", "--root", root, "--from", "1.7", "--to", "2.1"],
            ["diff", MAIN, "/empty.toml", *node],
        ],
        "cni": [["cni", "routes", "/net.conflist", "--networks", "net", "--root", root]],
        "registry": [
            ["registry", *words.split(), *node]
            for words in (
                "resolve app",
                "resolve apps.example/app:1",
                "migrate",
                "add a docker.io https://a.example --dry-run",
                "remove a",
            )
        ],
        "completion": [["completion", shell] for shell in ("bash", "zsh")],
        "dump": [["dump", *node]],
        "get": [["get", key, *node] for key in ("stream_processors.z", "z")],
        "sync": [["sync", *node]],
        "install": [
            ["install", "50-a", f"{root}/new.toml", *node, flag] for flag in ("--dry-run", "--inherit")
        ],
        "set": [
            ["set", *words.split(), *node]
            for words in ("sandbox_image a.example/pause:1 --dry-run", "oom_score -999", "SystemdCgroup true")
        ],
        "unset": [["unset", *words.split(), *node] for words in ("plugins --dry-run", "oom_score")],
        "status": [["status", *node], ["status", "--root", root]],
        "migrate": [
            ["migrate", "--to-version", "3", "--root", root, "--containerd", "2.1"],
            ["migrate", "--to-version", "3", "--root", root],
            ["migrate", "--prune", *node],
            ["migrate", "--to-version", "2", "--write", *node],
        ],
        "remove": [["remove", "50-a", *node, flag] for flag in ("--dry-run", "--force")],
    }


def run(line, form):
    """Run a command in this process, where a traceback is an exception. Give its code and both outputs."""
    form = "text" if line[0] == "completion" else form
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([*line, "--format", "json"] if form == "json" else line)
    printed = out.buffer.getvalue().decode()
    if printed and form == "json":
        json.loads(printed)
    return code, printed, err.getvalue()
