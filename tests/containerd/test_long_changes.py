"""A change to many files is proven at every step, and more files take no more loads."""

import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from confmerge import Folders, Rules, System, containerd
from confmerge._host.files import Files
from confmerge._host.writing import Write
from confmerge._load.system_load import SystemLoad
from confmerge._model.on_demand import difflib
from confmerge._writes.draft import Draft, everything
from confmerge._writes.idle_lines import only_idle_lines_go
from confmerge._writes.marks import drop_in_header
from confmerge._writes.proof import has_safe_steps
from confmerge.cli import main as run
from confmerge.containerd._facts.schema import upstream_build
from confmerge.containerd._judge import JUDGE
from confmerge.containerd._load.load import ContainerdLoad
from confmerge.systems._system import load_system
from confmerge.systems.systemd._service import Service

from hosts import Host
from support import CRI, IMAGES, MAIN, killed_at_step, leaves, real_builds, seen_at_each_step, snapshot, write

FOLDER = "/etc/containerd/conf.d"
IMPORTS = f'imports = ["{FOLDER}/*.toml"]\n'
V2 = "version = 2\n"
MIRROR = f'[{CRI}.registry.mirrors."r@.test"]\nendpoint = ["https://m@.test"]\n'
CONFIG, DROP_INS = MAIN[1:], f"{FOLDER[1:]}/@.toml"
OWN = drop_in_header("@") + f"{V2}[{CRI}]\nmax_container_log_line_size = @\n"
UNIT = "etc/systemd/system/app.service"


def numbered(files, count):
    """The files, of which each with `@` in its name is there `count` times."""
    numbers = [str(number) for number in range(100, 100 + count)]
    return {name.replace("@", at): text.replace("@", at) for name, text in files.items() for at in numbers}


def with_drop_ins(text, main=V2):
    return {CONFIG: main + IMPORTS, DROP_INS: text}


CHANGES = {
    "registry migrate --write --containerd 1.7": with_drop_ins(V2 + MIRROR),
    "registry migrate --write --containerd 2.1": with_drop_ins(V2 + MIRROR),
    "registry migrate --write --containerd 2.3": with_drop_ins(V2 + MIRROR),
    "migrate --to-version 3 --write --containerd 2.1": with_drop_ins(V2 + MIRROR),
    "migrate --prune --write --containerd 1.7": with_drop_ins(f'{V2}root = "/var/lib/containerd"\n{MIRROR}'),
    "unset oom_score --containerd 2.1": with_drop_ins(f"{V2}oom_score = @\n"),
    "unset sandbox_image --containerd 1.7": with_drop_ins(f'{V2}[{CRI}]\nsandbox_image = "pause:@"\n'),
    "sync --containerd 2.1": with_drop_ins(OWN, "version = 3\n"),
    "sync --containerd 2.3": with_drop_ins(OWN, "version = 4\n"),
    "unset log.level --system plain --drop-ins /d": {"d/@.yaml": "log:\n  level: @\n"},
    "unset Service.RestartSec app.service --system systemd": {
        UNIT: "[Service]\nExecStart=/bin/app\n",
        f"{UNIT}.d/@.conf": "[Service]\nRestartSec=@\n",
    },
    "unset Environment.LEVEL app.service --system systemd": {
        UNIT: "[Service]\nExecStart=/bin/app\n",
        f"{UNIT}.d/@.conf": "[Service]\nEnvironment=LEVEL=@ NAME_@=on\n",
    },
}


@pytest.fixture
def loads(monkeypatch):
    """The list of the loads that are made."""
    made = []
    for kind in (ContainerdLoad, SystemLoad, Service):

        def counting(self, *arguments, start=kind.__init__, **options):
            made.append(self)
            start(self, *arguments, **options)

        monkeypatch.setattr(kind, "__init__", counting)
    return made


@pytest.mark.sample(2)
@pytest.mark.parametrize("line", CHANGES)
def test_more_files_take_no_more_loads(tmp_path, loads, line):
    counts = []
    for count in (9, 14):
        root, files = tmp_path / str(count), numbered(CHANGES[line], count)
        write(root, files)
        loads.clear()
        assert run([*line.split(), "--root", str(root)]) == 0
        counts.append(len(loads))
        assert sum((root / name).read_text() != text for name, text in files.items()) >= count
    assert counts[0] == counts[1]


def test_pruning_reads_in_proportion_to_the_files_if_each_has_a_default_that_must_stay(tmp_path, loads):
    runc = f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
    kept = f'{runc}[{CRI}.containerd.runtimes.r@]\nruntime_type = "io.containerd.r@.v1"\n'
    files_read = []
    for count in (8, 24):
        root = tmp_path / str(count)
        write(root, numbered(with_drop_ins(f'{V2}root = "/var/lib/containerd"\n{kept}'), count))
        loads.clear()
        assert run(["migrate", "--prune", "--write", "--containerd", "1.7", "--root", str(root)]) == 0
        files_read.append(sum(len(load.record.sources) for load in loads))
        wanted = numbered(with_drop_ins(V2 + kept), count)
        assert {name: (root / name).read_text() for name in wanted} == wanted
    assert files_read[1] <= 3.5 * files_read[0]


@pytest.mark.parametrize("line", ["featureGates:\n  Unknown@: true\n", "unheard@: true\n"])
def test_an_unknown_name_is_looked_up_once_for_all_versions_of_the_kubelet(tmp_path, monkeypatch, line):
    asked = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda name, *_: asked.append(name))
    header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    write(tmp_path, numbered({"var/lib/kubelet/config.yaml": header, "d/@.conf": header + line}, 300))
    run(["check", "--system", "kubelet", "--drop-ins", "/d", "--root", str(tmp_path)])
    assert max(Counter(asked).values()) <= 2  # a key is sought beside its place, and then anywhere


def load_of(root, release, texts, main=V2):
    """The load of drop-ins that exist only in memory."""
    changes = {f"{FOLDER}/{100 + at}.toml": text.encode() for at, text in enumerate(texts)}
    files = Files(root).with_changes(changes | {MAIN: (main + IMPORTS).encode()})
    return ContainerdLoad(files, MAIN, upstream_build(release))


def rewriting(root, release, old, new, main=V2, **options):
    """The draft that gives the drop-ins their `new` texts in load order."""
    names = [f"{FOLDER}/{100 + at}.toml" for at in range(len(old))]
    write(root, {CONFIG: main + IMPORTS} | {name[1:]: text for name, text in zip(names, old)})
    before = ContainerdLoad(Files(root), MAIN, upstream_build(release))
    writes = [Write(name, text.encode()) for name, text in zip(names, new)]
    return Draft(before, writes, everything, **options)


@pytest.mark.sample(2)
@pytest.mark.parametrize("at", [1, 2, 5, 17, 22, 37])
def test_one_harmful_step_among_many_is_found(tmp_path, at):
    """A runtime moves from one file to the next, so it is missing for one step."""
    old, new = [V2] * 40, [f"{V2}# edited\n"] * 40
    assert has_safe_steps(rewriting(tmp_path, "2.1", old, new), JUDGE)
    old[at] = new[at + 1] = f'{V2}[{CRI}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
    assert not has_safe_steps(rewriting(tmp_path, "2.1", old, new), JUDGE)


def test_a_wrong_type_that_shows_only_between_two_versions_is_found(tmp_path):
    """The main file's line is read while the last file has version 2, and a drop-in overrides it at first."""
    key = "max_concurrent_downloads"
    old, new = [V2] * 9, ["version = 3\n"] * 9
    old[3] += f"{CRI}.{key} = 1\n"
    new[3] += f"{IMAGES}.{key} = 1\n"
    for value, is_safe in (("2", True), ('"two"', False)):
        main = f"version = 3\n{CRI}.{key} = {value}\n"
        draft = rewriting(tmp_path, "2.1", old, new, main, keeps_settings_throughout=False)
        assert not draft.before.record.faults
        assert has_safe_steps(draft, JUDGE) == is_safe


def mixes(old, new):
    return itertools.product(*({first, last} for first, last in zip(old, new)))


def edited_names(folder, old, new):
    return [f"{folder}/{100 + at}.toml" for at, texts in enumerate(zip(old, new)) if len(set(texts)) == 2]


def removals(lines):
    """Two texts for each of a few files, the second with fewer lines. `lines` has each key's values."""
    line = {key: st.tuples(st.sampled_from(values), st.booleans()) for key, values in lines.items()}
    files = st.lists(st.fixed_dictionaries({}, optional=line), min_size=2, max_size=4)

    def text(file, is_edited):
        return "".join(
            f"{key} = {value}\n" for key, (value, goes) in file.items() if not (goes and is_edited)
        )

    return files.map(lambda drawn: [[text(file, is_edited) for file in drawn] for is_edited in (False, True)])


@given(
    removals({"a": ["1", "2", "[1]", "[2]", "[1, 2]", "{}", "{x = 1}", "{y = 1}"], "t.b": ["1", "2"]}),
    st.sampled_from([{}, {"a": "union"}, {"a": "append"}, {"a": "replace", "t": "replace"}]),
)
def test_idle_lines_of_an_application_leave_every_mix_alike(tmp_path_factory, texts, rules):
    system = System("app", Folders("/d"), rules=Rules(rules))
    empty = load_system(system, Files(tmp_path_factory.getbasetemp()))

    def load(texts):
        return empty.after({f"/d/{100 + at}.toml": text.encode() for at, text in enumerate(texts)})

    first, last = map(load, texts)
    if first.record.faults or last.record.faults or first.tree.plain() != last.tree.plain():
        return
    if only_idle_lines_go(first, last, edited_names("/d", *texts)):
        for mix in map(load, mixes(*texts)):
            assert (mix.record.faults, mix.tree.plain()) == ([], first.tree.plain())


@pytest.mark.slow
@settings(max_examples=5 * settings.default.max_examples)
@given(
    removals(
        {
            "oom_score": ["0", "1"],
            f"{CRI}.containerd.snapshotter": ['"native"', '"overlayfs"'],
            f"{CRI}.containerd.runtimes.runc.runtime_type": ['"io.containerd.runc.v2"'],
            f"{CRI}.registry.mirrors.a.endpoint": [
                '["https://1"]',
                '["https://2"]',
                '["https://1", "https://2"]',
            ],
        }
    ),
    st.sampled_from(["1.7", "2.1", "2.3"]),
)
def test_idle_lines_of_containerd_leave_every_mix_alike(tmp_path_factory, texts, release):
    def load(texts):
        return load_of(tmp_path_factory.getbasetemp(), release, [V2 + text for text in texts])

    first, last = map(load, texts)
    if only_idle_lines_go(first, last, edited_names(FOLDER, *texts)) and not list(
        JUDGE.differences(first, last)
    ):
        for mix in map(load, mixes(*texts)):
            assert (mix.record.faults, list(JUDGE.differences(first, mix))) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.7", "2.1", "2.3"])
def test_after_a_kill_among_many_files_each_pull_goes_where_it_did(tmp_path, release):
    def start(name):
        write(tmp_path / name, numbered(with_drop_ins(V2 + MIRROR), 8))
        return Host(tmp_path / name, release, None)

    def pulls(host):
        images = (f"r{number}.test/app" for number in range(100, 108))
        resolved = (containerd.resolve_image(image, MAIN, release, root=host.root) for image in images)
        return [[endpoint.url.split("/")[2] for endpoint in pull.endpoints] for pull in resolved]

    def migrate(host):
        assert run(["registry", "migrate", "--write", *map(str, host.options())]) == 0

    wanted = pulls(whole := start("whole"))
    migrate(whole)
    for step in range(1, 100):
        host = start(str(step))
        if not killed_at_step(step, lambda host=host: migrate(host), ("replace",)):
            break
        assert pulls(host) == wanted, step
        migrate(host)
        assert snapshot(host.root) == snapshot(whole.root), step
    assert step > 8


@pytest.mark.slow
@pytest.mark.parametrize("build", real_builds())
def test_a_real_containerd_loads_each_step_of_a_long_change(tmp_path, monkeypatch, build):
    folder = tmp_path / "etc/containerd"
    main = f'version = 2\nimports = ["{folder}/conf.d/*.toml"]\n'
    write(tmp_path, numbered({CONFIG: main, DROP_INS: V2 + MIRROR}, 8))
    plan = containerd.plan_registry_migration(folder / "config.toml", build.release)
    first, *steps, last = seen_at_each_step(
        monkeypatch, lambda: leaves(build.dump(folder / "config.toml")), plan.apply
    )
    assert len(steps) > 8
    assert first != last
    assert all(step in (first, last) for step in steps)
