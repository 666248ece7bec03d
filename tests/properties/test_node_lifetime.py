"""One node through random installs, removes, other tools' edits, kills, migrations and upgrades.

With CONTAINERD_BUILDS, the real binaries' `config dump` says what is in effect; without it,
`containerd.load` does. For a longer run, with new random cases, pass --hypothesis-profile=long.
"""

import itertools
import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
import tomli
import tomlkit
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from confmerge import ConfigError, containerd
from confmerge._writes.recovery import settle
from confmerge.containerd._edits.node import syncing

from support import MAIN, Build, killed_at_step, leaves, snapshot, write

CRI = ("plugins", "io.containerd.grpc.v1.cri")
IMAGES = ("plugins", "io.containerd.cri.v1.images")
RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
SCHEDULER = ("plugins", "io.containerd.gc.v1.scheduler")
FOLDER = os.path.dirname(MAIN)
RUNC = "io.containerd.runc.v2"

# A setting is named by its key in config version 2. Each list is set together.
PAUSE = (*CRI, "sandbox_image")
DEFAULT_RUNTIME = (*CRI, "containerd", "default_runtime_name")
RUNTIMES = (*CRI, "containerd", "runtimes")
TOPICS = {
    "oom": lambda n: {("oom_score",): n},
    "cgroup": lambda n: {("cgroup", "path"): f"/slice{n}"},
    "gc": lambda n: {(*SCHEDULER, "mutation_threshold"): n},
    "pause": lambda n: {PAUSE: f"pause:{n}"},
    "selinux": lambda n: {(*CRI, "enable_selinux"): n % 2 == 1},
    "cni": lambda n: {(*CRI, "cni", "conf_dir"): f"/cni/{n}"},
    "runc": lambda n: {
        (*RUNTIMES, "runc", "runtime_type"): RUNC,
        (*RUNTIMES, "runc", "options", "SystemdCgroup"): n % 2 == 1,
    },
    "gpu": lambda n: {
        (*RUNTIMES, "gpu", "runtime_type"): RUNC,
        (*RUNTIMES, "gpu", "options", "BinaryName"): f"/bin/gpu{n}",
    },
    "kata": lambda n: {(*RUNTIMES, "kata", "runtime_type"): f"io.containerd.kata{n}.v2"},
    "crun-by-default": lambda n: {DEFAULT_RUNTIME: "crun", (*RUNTIMES, "crun", "runtime_type"): RUNC},
}

topics = st.dictionaries(st.sampled_from(list(TOPICS)), st.integers(1, 3), min_size=1, max_size=2)
names = st.sampled_from(["30-a", "50-b", "70-c"])
# What befalls a command, and before which of its calls to the file system.
mishaps = st.none() | st.tuples(st.sampled_from(["kill", "kill-for-good", "edit"]), st.integers(1, 24))


def values_of(chosen):
    return {key: value for topic, n in chosen.items() for key, value in TOPICS[topic](n).items()}


def spelled(key, version):
    """Written out here, so that the test does not lean on the translation that it judges."""
    if version == 1 and key[0] == "plugins":
        return ("plugins", key[1].rpartition(".")[2], *key[2:])
    if version > 2 and key == PAUSE:
        return (*IMAGES, "pinned_images", "sandbox")
    return (*RUNTIME, *key[2:]) if version > 2 and key[:2] == CRI else key


def put(table, values, version):
    for key, value in values.items():
        *parents, last = spelled(key, version)
        inner = table
        for name in parents:
            if name not in inner:
                inner[name] = {}
            inner = inner[name]
        inner[last] = value
    return table


def file_text(values, version, **top):
    return tomlkit.dumps(put({"version": version, **top} if version > 1 else top, values, version))


def differences(before, after):
    keys = before.keys() | after.keys()
    return {key: (before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)}


def is_ours(name, content):
    return name != "config.toml" and content.startswith(b"# confmerge: ")


def dump_of(files, release, build, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as root:
        folder = f"{root}{FOLDER}"
        if build:  # a binary knows no root, so its copy of the tree imports from the temporary folder
            moved = {name: text.replace(FOLDER.encode(), folder.encode()) for name, text in files.items()}
            return build.dump(write(folder, moved))
        write(folder, files)
        with suppress(ConfigError):
            return containerd.load(MAIN, release, root=root, defaults=True).to_dict()
    return None


class Lifetime(RuleBasedStateMachine):
    def __init__(self, scratch, builds):
        """`builds` has each release, and its real binary or None."""
        super().__init__()
        self.scratch, self.builds = scratch, builds
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        self.folder = self.root / "etc/containerd"
        self.folder.mkdir(parents=True)
        self.main = self.folder / "config.toml"
        self.installed = {}  # name -> its settings
        self.synced = True  # whether our files were written for this release and these other files
        self.edits = []  # a comment for each edit of the main file by another tool
        self.effects = {}

    # What the node holds, and what containerd makes of it

    @property
    def node(self):
        return containerd.Node(self.release, self.root)

    @property
    def version(self):
        return tomli.loads(self.main.read_text()).get("version", 1) if self.main.exists() else 2

    def files(self):
        return {name: content for name, content in snapshot(self.folder).items() if content is not None}

    def restore(self, tree):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name in (name for name, content in tree.items() if content is None):
            (self.folder / name).mkdir()
        write(self.folder, {name: content for name, content in tree.items() if content is not None})

    def effect(self, files=None):
        """Every value in effect, or None if the tree does not load."""
        files = {"config.toml": b"version = 2\n", **(self.files() if files is None else files)}
        state = (self.release, frozenset(files.items()))
        if state not in self.effects:
            dump = dump_of(files, self.release, self.builds[self.release], self.scratch)
            self.effects[state] = dump and leaves({**dump, "version": None})
        return self.effects[state]

    def others_files(self):
        return {name: content for name, content in self.files().items() if not is_ours(name, content)}

    def others_settings(self):
        theirs = self.settled(self.others_files())
        found = {name: leaves(tomli.loads(text.decode())) for name, text in theirs.items()}
        if not self.edits and found.get("config.toml", {}).keys() <= {("version",)}:
            found.pop("config.toml", None)  # one that we made, and will take away
        return found

    def is_sound(self):
        if self.effect() is None:
            return False
        found = containerd.check(MAIN, self.release, root=self.root) if self.main.exists() else []
        return all(finding.severity != "error" for finding in found)

    def in_dump(self, key):
        return spelled(key, 2 if self.release.startswith("1.") else 3)

    def holds(self, key, value):
        return self.effect().get(self.in_dump(key)) == json.dumps(value)

    def our_keys(self):
        return {key for values in self.installed.values() for key in values}

    def assert_only_changed(self, before, keys):
        """A runtime that comes or goes takes its default fields along, and so do its options."""
        after = self.effect()
        assert after is not None, "the tree no longer loads"
        changed = differences(before, after)
        for key in keys:
            changed.pop(self.in_dump(key), None)
            if key[:4] == RUNTIMES:
                runtime = self.in_dump(key[:5])
                changed = {
                    other: pair
                    for other, pair in changed.items()
                    if not (other[:5] == runtime and None in pair)
                }
        assert not changed, changed

    def is_stuck(self):
        node = self.node
        plans = [node.plan_sync, lambda: node.plan_install("80-probe", {"temp": "/probe"})]
        for plan in plans + [lambda name=name: node.plan_remove(name) for name in self.installed]:
            with suppress(ConfigError):
                plan()
                return False
        return True

    # Running a command, with what every command promises

    def settle(self):
        """What a command does first, apart from its own work. Other tools may have come since the kill."""
        if any(name.endswith(".undo") for name in self.files()):
            theirs, was_sound = self.others_settings(), self.is_sound()
            with syncing(self.node).target.transaction(0, None) as transaction:
                assert settle(transaction)
            assert self.is_sound() or not was_sound
            assert self.others_settings() == theirs
            assert not [name for name in self.files() if name.endswith(".undo")]
            self.assert_edits_kept()

    def run(self, command, mishap=None, rewrites=False):
        """Return "done", "refused" or "abandoned". Only a migration `rewrites` other tools' files."""
        tree, before, theirs = snapshot(self.folder), self.effect(), self.others_settings()
        files, was_stuck = self.files(), self.is_stuck()
        try:
            command()
        except ConfigError as error:
            note(f"refused: {error}")
            assert self.settled(self.files()) == self.settled(files), "a refusal wrote something"
            return "refused"
        after = self.effect()
        assert after is not None, "the tree no longer loads"
        assert not command().changed, "a repeat changed something"
        outcome = "done"
        if mishap:
            self.restore(tree)
            outcome = self.run_again_with(*mishap, command, before, after, rewrites)
        if rewrites or mishap:
            self.assert_edits_kept()
        if not rewrites and not (mishap and mishap[0] == "edit"):
            assert self.others_settings() == theirs
            self.assert_edits_kept()
        assert was_stuck or not self.is_stuck(), "install, sync and remove all refuse"
        return outcome

    def run_again_with(self, mishap, step, command, before, after, rewrites):
        if mishap == "edit":
            if self.main.exists():
                self.edit_during(command, step)
            else:
                command()
        elif killed_at_step(step, command):
            halfway = self.effect()
            assert halfway is not None or before is None, "after a kill, the tree does not load"
            if not rewrites and before is not None:  # a half-migrated tree may lose settings
                assert not differences(before, halfway).keys() & differences(halfway, after).keys()
                if mishap == "kill-for-good":
                    return "abandoned"
        command()
        assert not differences(self.effect(), after), "the same command did not finish the job"
        assert self.settled(self.files()) == self.files(), "temporary files are left"
        return "done"

    def edit_during(self, command, step):
        calls, fsync = itertools.count(1), os.fsync

        def slow_fsync(descriptor):
            fsync(descriptor)
            if next(calls) == (step + 1) // 2 and self.main.exists():
                self.save_main(self.main.read_text())

        with mock.patch("os.fsync", slow_fsync):
            try:
                command()
            except ConfigError as error:
                assert error.code == "stale-plan"

    @staticmethod
    def settled(files):
        return {name: content for name, content in files.items() if not name.endswith((".tmp", ".undo"))}

    def save_main(self, text):
        self.edits.append(f"# edit {len(self.edits)} by another tool\n")
        self.main.write_text(text + self.edits[-1])

    def assert_edits_kept(self):
        assert not [edit for edit in self.edits if edit not in self.main.read_text()]

    # The steps

    @initialize(
        data=st.data(),
        version=st.sampled_from([2, 1, 3, None]),
        imports=st.booleans(),
        chosen=st.just({}) | topics,
    )
    def start(self, data, version, imports, chosen):
        self.release = data.draw(st.sampled_from(list(self.builds)), label="release")
        if version:
            version = min(version, 2) if self.release.startswith("1.") else version
            top = {"imports": [f"{FOLDER}/conf.d/*.toml"]} if imports else {}
            self.save_main(file_text(values_of(chosen), version, **top))
            if not self.is_sound():
                self.edits.clear()
                self.save_main(file_text({}, version, **top))

    @rule(name=names, chosen=topics, version=st.sampled_from([2, 3]), inherit=st.booleans(), mishap=mishaps)
    def install(self, name, chosen, version, inherit, mishap):
        self.settle()
        values, before = values_of(chosen), self.effect()
        fragment = put({"version": version}, values, version)
        outcome = self.run(lambda: self.node.install(name, fragment, inherit=inherit), mishap)
        if outcome == "refused":
            return
        # Drop-ins that were out of date may be brought up to date in passing.
        earlier = self.installed.get(name, {})
        self.assert_only_changed(before, {*values, *earlier, *(() if self.synced else self.our_keys())})
        if outcome == "done":
            assert not {key: value for key, value in values.items() if not self.holds(key, value)}
            self.installed[name] = values
        else:
            self.installed[name], self.synced = dict.fromkeys([*earlier, *values]), False

    @precondition(lambda self: self.installed)
    @rule(data=st.data(), mishap=mishaps)
    def remove(self, data, mishap):
        self.remove_named(data.draw(st.sampled_from(sorted(self.installed)), label="name"), mishap)

    def remove_named(self, name, mishap=None):
        self.settle()
        before = self.effect()
        outcome = self.run(lambda: self.node.remove(name), mishap)
        if outcome == "refused":
            return False
        self.assert_only_changed(before, self.installed[name] if self.synced else self.our_keys())
        if outcome == "done":
            assert f"conf.d/{name}.toml" not in self.files()
            del self.installed[name]
        else:
            self.installed[name], self.synced = dict.fromkeys(self.installed[name]), False
        return True

    @precondition(lambda self: self.installed)
    @rule(data=st.data())
    def force_removal(self, data):
        """It may leave a node unsound, so the other steps go on from the tree as it was."""
        self.settle()
        name, tree = data.draw(st.sampled_from(sorted(self.installed)), label="name"), snapshot(self.folder)
        theirs = self.others_settings()
        self.node.remove(name, force=True)
        assert f"conf.d/{name}.toml" not in self.files()
        assert self.effect() is not None
        assert self.others_settings() == theirs
        self.restore(tree)

    @rule(mishap=mishaps)
    def sync(self, mishap=None):
        self.settle()
        outcome = self.run(lambda: self.node.sync(), mishap)
        if outcome == "done" and (others := self.effect(self.others_files())):
            # What other tools wrote is in effect as it would be without us.
            self.assert_only_changed(others, self.our_keys())
        self.synced = outcome == "done"

    @rule(
        file=st.sampled_from(["config.toml", "conf.d/10-vendor.toml", "conf.d/90-site.toml"]), chosen=topics
    )
    def another_tool_edits(self, file, chosen):
        tree, edits, values = snapshot(self.folder), list(self.edits), values_of(chosen)
        if file != "config.toml":
            write(self.folder, {file: file_text(values, self.version)})
        elif self.main.exists():
            text = self.main.read_text()
            self.save_main(tomlkit.dumps(put(tomlkit.parse(text), values, self.version)).rstrip("\n") + "\n")
        if self.is_sound():
            self.synced = False
        else:  # a node that another tool broke is not ours to mend
            self.restore(tree)
            self.edits = edits

    @precondition(lambda self: self.main.exists())
    @rule(version=st.sampled_from([2, 3, 4]), mishap=mishaps)
    def migrate(self, version, mishap=None):
        def migration():
            return containerd.plan_migration(MAIN, version, release=self.release, root=self.root).apply()

        self.settle()
        held = self.values_that_hold()
        if self.run(migration, mishap, rewrites=True) != "refused":
            assert self.version == version or not tomli.loads(self.main.read_text())
            if self.synced:
                self.assert_still_hold(held)

    @rule(data=st.data())
    def change_release(self, data):
        """By the steps in the docs: migrate down if need be, and sync before the new release starts."""
        self.settle()
        release = data.draw(
            st.sampled_from([other for other in self.builds if other != self.release]), label="to"
        )
        highest = 2 if release.startswith("1.") else 3 if release < "2.3" else 4
        held = self.values_that_hold() if self.synced else {}
        if self.version > highest:
            self.migrate(highest)
        tree, earlier = snapshot(self.folder), self.release
        self.release = release
        self.restore(self.others_files())
        others_are_sound = self.is_sound()
        self.restore(tree)
        if not others_are_sound:  # `check` tells the operator to hold back
            self.release = earlier
            return
        self.sync()
        assert self.synced, "sync refuses on the new release"
        self.assert_still_hold(held)

    def values_that_hold(self):
        pairs = (pair for values in self.installed.values() for pair in values.items())
        return {key: value for key, value in pairs if self.holds(key, value)}

    def assert_still_hold(self, held):
        """Unless another tool's file sets the same key: that one may have come alive."""
        theirs = {key[-1] for file in self.others_settings().values() for key in file}
        contested = {key for key in held if {key[-1], spelled(key, 3)[-1]} & theirs}
        assert not {key for key in held.keys() - contested if not self.holds(key, held[key])}

    @precondition(lambda self: self.installed)
    @rule()
    def remove_everything(self):
        """A drop-in may have to wait for one that needs its runtime, or for `sync`."""
        while self.installed:
            if not any(self.remove_named(name) for name in sorted(self.installed)):
                self.sync()
                assert any(self.remove_named(name) for name in sorted(self.installed)), "none can be removed"
        assert not [name for name, content in self.settled(self.files()).items() if is_ours(name, content)]

    def teardown(self):
        for name, content in sorted(self.files().items()):
            note(f"--- {name}\n{content.decode()}")
        shutil.rmtree(self.root)


def live(scratch, builds, cost):
    run_state_machine_as_test(
        lambda: Lifetime(scratch, builds),
        settings=settings(
            max_examples=settings().max_examples // cost,
            stateful_step_count=14,
            phases=[Phase.generate],  # shrinking takes minutes, and a history is short as it is
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.slow
@pytest.mark.parametrize("cost", [100, pytest.param(40, marks=pytest.mark.slow)], ids=["sample", "more"])
def test_a_node_keeps_every_promise_as_we_predict_it(tmp_path, cost):
    live(tmp_path, dict.fromkeys(["1.7", "2.1", "2.4"]), cost)


def test_a_node_keeps_every_promise_as_real_containerd_reads_it(tmp_path):
    folder = os.environ.get("CONTAINERD_BUILDS")
    if not folder:
        pytest.skip("set CONTAINERD_BUILDS to a folder of containerd-VERSION")
    # From 2.2 on, a binary would also import the drop-ins of the machine that runs the test.
    paths = [path for minor in ("2.[01]", "1") for path in Path(folder).glob(f"containerd-{minor}.*")]
    builds = [Build(path) for path in sorted(paths, reverse=True)]
    assert len(builds) > 1, f"{folder} needs two builds, for upgrades"
    live(tmp_path, {build.release: build for build in builds}, cost=5)
