"""Random sequences of every kind of write on a whole node, with kills, I/O errors and failed restarts.

After each step, the Writer's proofs are asserted from outside, through `load`, `resolve_image` and `doctor`.
A failure names its seed and prints the steps. To try more seeds, set SEQUENCES to their number.
"""

import errno
import itertools
import os
import random
import shutil
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest import mock

import pytest
import tomli

import confmerge
from confmerge import ConfigError, containerd
from confmerge.systems import KUBELET

from sound_nodes import PROGRAM, RUNC, SYSTEMD, build, kubelet, package
from support import CRI, MAIN, killed_at_step, leaves, snapshot, write

CALLS = ("fsync", "fchmod", "replace", "rename", "link", "unlink", "mkdir", "rmdir")
REGISTRIES = ("docker.io", "quay.io", "other.example")
PAUSE, CERTS = f'[{CRI}]\nsandbox_image = "pause:9"\n', "etc/containerd/certs.d"
IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'
CONFIG_PATH = f'[{CRI}.registry]\nconfig_path = "/{CERTS}"\n'
OLD_MIRROR = f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://old.example"]\n'
OLD_TLS = f'[{CRI}.registry.configs."old.example".tls]\ninsecure_skip_verify = true\n'
GPU = f'[{CRI}.containerd.runtimes.gpu]\nruntime_type = "io.containerd.runc.v2"\n'
# Each fragment, with the parts of a key's name by which its settings are told, in any config version.
FRAGMENTS = {
    "oom_score = -{n}": {"oom_score"},
    '[debug]\nlevel = "warn"\nuid = {n}': {"debug", "io.containerd.server.v1.debug"},
    f'[{CRI}]\nsandbox_image = "pause:{{n}}"': {"sandbox_image", "sandbox"},
    f"[{CRI}]\nmax_concurrent_downloads = {{n}}": {"max_concurrent_downloads"},
    GPU + 'options.BinaryName = "/usr/bin/gpu{n}"': {"gpu"},
    f'[{CRI}.containerd]\ndefault_runtime_name = "gpu"': {"default_runtime_name"},
    f"[{CRI}.containerd.runtimes.runc]\noptions.SystemdCgroup = false": {"SystemdCgroup"},
    CONFIG_PATH: {"config_path"},
}


class Command(NamedTuple):
    """`names` and `registries` are what it may change. A version's migration respells every key."""

    title: str
    run: Callable
    names: frozenset = frozenset()
    registries: tuple = ()
    is_forced: bool = False
    respells: bool = False


class State(NamedTuple):
    settings: dict
    endpoints: dict
    errors: set


def is_leftover(name):
    return ".confmerge-" in name


def changed(before, after):
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}


@contextmanager
def failing_calls(first, count, code):
    """Make `count` calls that change the disk fail, from the one with the number `first`."""
    calls = itertools.count(1)

    def failing(function):
        def call(*arguments, **options):
            if first <= next(calls) < first + count:
                raise OSError(code, os.strerror(code))
            return function(*arguments, **options)

        return call

    with ExitStack() as stack:
        for name in CALLS:
            stack.enter_context(mock.patch.object(os, name, failing(getattr(os, name))))
        yield


def calls_made_by(run):
    with ExitStack() as stack:
        spies = [stack.enter_context(mock.patch.object(os, name, wraps=getattr(os, name))) for name in CALLS]
        return run(), sum(spy.call_count for spy in spies)


class Sequence:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.root, self.saved = folder / "root", folder / "saved"
        self.release = self.random.choice(["1.7.24", "2.1.9", "2.4.0"])
        self.node = containerd.Node(self.release, self.root.mkdir() or self.root)
        self.named = {}  # for each drop-in, the parts of names that it has ever set
        self.states = {}
        registry = self.random.choice(["", CONFIG_PATH, CONFIG_PATH, OLD_MIRROR, OLD_MIRROR + OLD_TLS])
        main = (
            f"version = 2\n{self.random.choice(['', IMPORTS])}oom_score = 0\n{PAUSE}{RUNC}{SYSTEMD}{registry}"
        )
        programs = {f"/usr/bin/gpu{n}": PROGRAM for n in (1, 2)}  # the third is missing
        files = {MAIN: main, "/etc/kubelet.d/.keep": ""} | kubelet("--config-dir /etc/kubelet.d") | programs
        build(
            self.root,
            files | package("containerd", self.release) | self.random.choice([{}, self.own_hosts()]),
        )
        print(f"seed {seed}, on {self.release}:\n{main}")

    def own_hosts(self):
        name = self.random.choice(["_default", "quay.io"])
        return {f"/{CERTS}/{name}/hosts.toml": '[host."https://theirs.example"]\n'}

    # What the node holds

    def tree(self):
        return snapshot(self.root / "etc")

    def without_leftovers(self):
        return {name: content for name, content in self.tree().items() if not is_leftover(name)}

    def state(self):
        """Raises unless the files load."""
        tree = frozenset(self.without_leftovers().items())
        if tree not in self.states:
            config = containerd.load(MAIN, self.release, root=self.root, defaults=True).to_dict()
            settings = leaves({**config, "version": None, "kubelet": KUBELET.load(root=self.root).to_dict()})
            findings = confmerge.doctor(self.root, self.release).findings
            errors = {found.code for found in findings if found.severity == "error"}
            self.states[tree] = State(settings, {name: self.endpoints(name) for name in REGISTRIES}, errors)
        return self.states[tree]

    def endpoints(self, registry):
        pull = containerd.resolve_image(f"{registry}/a/b", MAIN, self.release, root=self.root)
        return [endpoint["url"] for endpoint in pull.to_dict()["endpoints"]]

    def save(self):
        shutil.rmtree(self.saved, ignore_errors=True)
        shutil.copytree(self.root / "etc", self.saved)

    def restore(self):
        shutil.rmtree(self.root / "etc")
        shutil.copytree(self.saved, self.root / "etc")

    # The commands

    def command(self):
        kinds = [self.install] * 4 + [self.add_mirror] * 3 + [self.remove, self.remove_mirror] * 2
        kinds += [self.sync, self.migrate, self.prune, self.migrate_registries, self.change_kubelet]
        return self.random.choice(kinds)()

    def install(self):
        name, text = self.random.choice(["30-a", "50-b", "70-c"]), self.random.choice(list(FRAGMENTS))
        self.named[name] = names = self.named.get(name, frozenset()) | FRAGMENTS[text]
        fragment = tomli.loads(text.format(n=self.random.randint(1, 3)))
        run = lambda: self.node.install(name, fragment)  # noqa: E731
        return Command(f"install {name} {fragment}", run, names, REGISTRIES * ("config_path" in names))

    def remove(self):
        name, force = self.random.choice([*self.named, "none"]), self.random.random() < 0.2
        names, run = self.named.get(name, frozenset()), lambda: self.node.remove(name, force=force)
        return Command(f"remove {name} {force=}", run, names, REGISTRIES * ("config_path" in names), force)

    def sync(self):
        return Command("sync", self.node.sync)

    def add_mirror(self):
        owner, registry = self.random.choice("xy"), self.random.choice([*REGISTRIES[:2], "_default"])
        url = f"https://{owner}{self.random.randint(1, 2)}.example"
        run = lambda: self.node.add_mirror(owner, registry, url)  # noqa: E731
        registries = REGISTRIES if registry == "_default" else (registry,)
        return Command(f"add mirror {owner} {registry} {url}", run, frozenset({"config_path"}), registries)

    def remove_mirror(self):
        owner = self.random.choice("xy")
        used = tuple(name for name, urls in self.state().endpoints.items() if f"//{owner}" in str(urls))
        run = lambda: self.node.remove_mirror(owner)  # noqa: E731
        return Command(f"remove mirror {owner}", run, frozenset({"config_path"}), used)

    def migrate(self):
        """With no release named, so that it has to find the node's."""
        version = self.random.choice([2, 3, 3, 4])
        run = lambda: containerd.plan_migration(MAIN, version, root=self.root).apply()  # noqa: E731
        return Command(f"migrate {version}", run, frozenset({"registry"}), respells=True)

    def prune(self):
        return Command("prune", lambda: containerd.plan_migration(MAIN, root=self.root, prune=True).apply())

    def migrate_registries(self):
        run = lambda: containerd.plan_registry_migration(MAIN, root=self.root).apply()  # noqa: E731
        return Command("registry migrate", run, frozenset({"registry"}))

    def change_kubelet(self):
        fragment = self.random.choice([{"maxPods": 9}, {"maxPods": 200}, {"cgroupDriver": "cgroupfs"}, None])

        def run(**options):
            if fragment:
                return KUBELET.install("50-k", fragment, root=self.root, **options)
            return KUBELET.remove("50-k", root=self.root, **options)

        return Command(f"kubelet {fragment}", run, frozenset({"maxPods", "cgroupDriver"}))

    # One step, and what it promises

    def step(self):
        command, before, old_tree = self.command(), self.state(), self.tree()
        print(command.title)
        self.save()
        try:
            result, calls = calls_made_by(command.run)
        except ConfigError as error:
            print(f"  refused: {error.message}")
            assert self.tree() == old_tree
            return
        after, new_tree = self.state(), self.tree()
        assert result.changed == (new_tree != old_tree)
        assert not list(filter(is_leftover, new_tree))
        assert not command.run().changed
        if not command.is_forced:
            self.assert_proofs(command, before, after)
        if result.changed:
            self.restore()
            mishaps = [self.kill, self.kill, self.io_error, self.io_error]
            mishaps += [self.failed_restart] * 4 * command.title.startswith("kubelet")
            self.random.choice(mishaps)(command, self.random.randint(1, calls), old_tree, new_tree)
            self.assert_no_harm_meanwhile(command, before, after)
            self.settle(command, old_tree, new_tree)

    @staticmethod
    def assert_proofs(command, before, after):
        unasked = {key for key in changed(before.settings, after.settings) if command.names.isdisjoint(key)}
        if command.respells:  # a blank comes and goes with the spelling of its table
            unasked = {key for key in unasked if key in before.settings and key in after.settings}
        assert not unasked
        assert changed(before.endpoints, after.endpoints) <= set(command.registries)
        assert after.errors <= before.errors

    def assert_no_harm_meanwhile(self, command, before, after):
        now = self.state()
        if not (command.respells or command.is_forced):
            lasting = before.settings.keys() - changed(before.settings, after.settings)
            assert not lasting & changed(before.settings, now.settings)
            assert not changed(before.endpoints, now.endpoints) & changed(now.endpoints, after.endpoints)
            assert now.errors <= before.errors | after.errors

    def settle(self, command, old_tree, new_tree):
        """Any next write leaves the whole change or none of it, and the same one finishes the job."""
        if self.random.random() < 0.5:
            print("  settled by another command")
            if command.title.startswith("kubelet"):
                KUBELET.remove("none", root=self.root)
            else:
                self.node.remove_mirror("none")
            assert self.tree() in (old_tree, new_tree)
        command.run()
        assert self.tree() == new_tree

    # The mishaps

    def kill(self, command, call, old_tree, new_tree):
        print(f"  killed before call {call}")
        killed_at_step(call, command.run, CALLS)

    def io_error(self, command, call, old_tree, new_tree):
        count, code = self.random.choice([1, 1, 2, 99]), self.random.choice([errno.EIO, errno.ENOSPC])
        print(f"  {count} calls fail from call {call}")
        try:
            with failing_calls(call, count, code):
                command.run()
        except ConfigError as error:
            assert (error.code, os.strerror(code) in error.message) == ("write-failed", True)
            if count == 1:
                assert self.tree() == old_tree
            elif "half made" not in error.message:
                assert self.files(self.without_leftovers()) == self.files(old_tree)
        else:
            assert self.files(self.without_leftovers()) == self.files(new_tree)

    def failed_restart(self, command, call, old_tree, new_tree):
        print("  the restart fails")
        try:
            assert not command.run(restart=mock.Mock(side_effect=OSError)).restarted
        except containerd.RestartError as error:
            assert (error.rolled_back, self.tree()) == (True, old_tree)

    @staticmethod
    def files(tree):
        return {name: content for name, content in tree.items() if content is not None}

    def another_tool_writes(self):
        """A vendor's drop-in, in the main file's config version."""
        version = tomli.loads((self.root / MAIN[1:]).read_text())["version"]
        text = f'version = {version}\n[cgroup]\npath = "/slice{self.random.randint(1, 3)}"\n'
        print("another tool writes a drop-in")
        write(self.root, {"etc/containerd/conf.d/10-vendor.toml": text})


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", "24"))))
def test_every_write_keeps_the_writers_promises(tmp_path, seed):
    sequence = Sequence(tmp_path, seed)
    for _ in range(10):
        if sequence.random.random() < 0.08:
            sequence.another_tool_writes()
        sequence.step()
