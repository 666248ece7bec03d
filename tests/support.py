"""Helpers that several test files share."""

import itertools
import json
import os
import signal
import subprocess
import sys
import traceback
from functools import cache
from pathlib import Path

import pytest
import tomli

from confmerge import ConfigError
from confmerge.containerd._facts.releases import RECORDED

PROJECT = Path(__file__).resolve().parent.parent
FIXTURES = PROJECT / "fixtures"
RELEASES = RECORDED
MAIN = "/etc/containerd/config.toml"

CRI = 'plugins."io.containerd.grpc.v1.cri"'
IMAGES = 'plugins."io.containerd.cri.v1.images"'
RUNTIME = 'plugins."io.containerd.cri.v1.runtime"'
IMPORTS = 'imports = ["conf.d/*.toml"]\n'


def write(folder, files):
    """Write {relative path: text or bytes}, and return the path of config.toml."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder, "config.toml")


def snapshot(folder):
    """Every file's bytes and every folder's name."""
    paths = Path(folder).rglob("*")
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in paths}


def refused_on(root, change, *arguments):
    """The error of a change that must be refused, and must leave the root as it was."""
    before = snapshot(root)
    with pytest.raises(ConfigError) as caught:
        change(*arguments)
    assert snapshot(root) == before
    return caught.value


def leaves(table, prefix=()):
    """{key path: JSON text}, so that 1, 1.0 and true differ. Empty tables and `imports` are left out."""
    found = {}
    for name, value in table.items():
        if isinstance(value, dict):
            found |= leaves(value, (*prefix, name))
        elif (*prefix, name) != ("imports",):
            found[(*prefix, name)] = json.dumps(value, sort_keys=True, default=str)
    return found


def command(*arguments, **options):
    """Run confmerge as a real process."""
    line = [sys.executable, "-m", "confmerge", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120, check=False, **options)


def real_builds(minor=""):
    """Parameters for each `containerd-VERSION` in $CONTAINERD_BUILDS whose version starts with `minor`."""
    folder = os.environ.get("CONTAINERD_BUILDS")
    if not folder:
        return [
            pytest.param(
                None, marks=pytest.mark.skip("set CONTAINERD_BUILDS to a folder of containerd-VERSION")
            )
        ]
    minors = [minor] if isinstance(minor, str) else minor
    paths = [sorted(Path(folder).glob(f"containerd-{minor}*")) for minor in minors]
    assert all(paths), f"{folder} lacks a build of containerd {minor}"
    return [pytest.param(Build(path), id=path.name) for found in paths for path in found]


class Build:
    """A real containerd binary. It is only ever asked for `config dump` and `config default`."""

    def __init__(self, path):
        self.path = path
        self.release = path.name.removeprefix("containerd-")

    def dump(self, main):
        """The dump, or None if containerd refuses the tree."""
        line = [self.path, "--config", main, "config", "dump"]
        done = subprocess.run(line, capture_output=True, cwd="/", check=False)
        return None if done.returncode else tomli.loads(done.stdout.decode())

    @property
    def defaults(self):
        return _defaults(self.path)


@cache
def _defaults(path):
    return tomli.loads(subprocess.check_output([path, "config", "default"], text=True))


def assert_all_accounted_for(config, root):
    """Each assignment in each file is in effect, or has a reason, and `explain` finds it as written."""

    def settings(table, prefix=()):
        for name, value in table.items():
            if isinstance(value, dict) and value:
                yield from settings(value, (*prefix, name))
            elif (*prefix, name.lower()) != ("imports",):
                yield (*prefix, name), value

    for file in config.files:
        for key, value in settings(tomli.loads(Path(f"{root}{file}").read_text("utf-8-sig"))):
            fates = [entry for entry in config.assignments if (entry.file, entry.written_key) == (file, key)]
            assert fates, f"nothing is known of {key} in {file}"
            explanation = config.explain(key)
            assert set(fates) & {entry for part in [explanation, *explanation.keys] for entry in part}
            for fate in fates:
                assert repr(fate.value) == repr(value)
                if fate.outcome != "effective":
                    assert fate.reason
                elif value != {}:
                    assert config.origin(fate.key).line


def seen_at_each_step(monkeypatch, look, work):
    seen, replace = [look()], os.replace

    def replace_and_look(*arguments, **options):
        replace(*arguments, **options)
        seen.append(look())

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_and_look)
        work()
    return seen


def killed_at_step(step, work, names=("fchmod", "fsync", "replace", "unlink", "mkdir", "rmdir")):
    """Do `work` in a child that is killed before its nth call that changes the disk. Say if it was."""
    child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        return status != 0
    calls = itertools.count(1)
    sys.dont_write_bytecode = True  # or else a late import would count as steps

    def counted(function):
        def call(*arguments, **options):
            if next(calls) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return call

    try:
        for name in names:
            setattr(os, name, counted(getattr(os, name)))
        work()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)
