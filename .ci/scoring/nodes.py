"""Make a node's root folder from a case's files, and run the command on it."""

import io
import json
import re
import subprocess
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

from confmerge.cli import main

from .cases import write_files

MAIN = "/etc/containerd/config.toml"
RUNTIME_PROGRAMS = ["/usr/bin/containerd", "/usr/bin/containerd-shim-runc-v2", "/usr/bin/runc"]
_PEM_PLACEHOLDER = re.compile("@(CA|CLIENT_CERT|CLIENT_KEY)@")
_SCRATCH = tempfile.TemporaryDirectory()  # removed when the process ends


def make_node(files, executables=()):
    """Return a new root folder with these files. An executable that is not among the files is empty."""
    root = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
    texts = {
        name: _PEM_PLACEHOLDER.sub(lambda match: _pem_blocks()[match[1]], text)
        for name, text in {**dict.fromkeys(executables, ""), **files}.items()
        if text is not None
    }
    write_files(root, texts)
    for name in texts:
        (root / name.lstrip("/")).chmod(0o755 if name in executables else 0o644)
    return root


def run_command(*arguments):
    """Run confmerge in this process, which spares its start-up. Return its exit code and its JSON output."""
    output, messages = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(messages):
            exit_code = main([*map(str, arguments), "--format", "json"])
    except SystemExit:  # bad usage
        raise RuntimeError(messages.getvalue().splitlines()[-1]) from None
    return exit_code, json.loads(output.getvalue() or "null")


@cache
def _pem_blocks():
    certificate, key = Path(_SCRATCH.name, "certificate"), Path(_SCRATCH.name, "key")
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=example.test"]
    subprocess.run([*make, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return {
        "CA": certificate.read_text(),
        "CLIENT_CERT": certificate.read_text(),
        "CLIENT_KEY": key.read_text(),
    }
