"""No write loses another tool's edit, leaves the node stuck, or reports a success that is none."""

import json
import os
import shutil
import subprocess

import pytest
import tomli

from confmerge import ConfigError, containerd
from confmerge.cli import main as run
from confmerge.containerd._facts.distros import DISTROS

from hosts import BASE, GENERATED, GPU, IMPORTING, KATA, Host, refusal
from support import CRI, IMAGES, MAIN, RUNTIME, killed_at_step, leaves, real_builds, snapshot, write

OOM = {"oom_score": 1}
SELINUX = tomli.loads(f"[{CRI}]\nenable_selinux = true")
OTHER_RUNTIME = f'[{CRI}.containerd.runtimes.other]\nruntime_type = "io.containerd.other.v2"\n'


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def mode(path):
    return path.stat().st_mode & 0o777


def after_call(monkeypatch, name, number, edit):
    """Let another tool act just after our nth call of an `os` function."""
    function, calls = getattr(os, name), []

    def call(*arguments):
        function(*arguments)
        calls.append(arguments)
        if len(calls) == number:
            edit()

    monkeypatch.setattr(os, name, call)


EDITS = {
    "main file": lambda folder: append(folder / "config.toml", "# theirs\n"),
    "its mode": lambda folder: (folder / "config.toml").chmod(0o600),
    "a file that is only read": lambda folder: append(folder / "other.toml", "# theirs\n"),
    "a new import": lambda folder: write(folder, {"more/new.toml": ""}),
}


# The first file to be put in place is the undo record.
@pytest.mark.sample(2)
@pytest.mark.parametrize(("call", "number"), [("fsync", 1), ("replace", 2), ("replace", 3)])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_during_our_writes_is_kept_and_ours_are_undone(tmp_path, monkeypatch, edit, call, number):
    main, files = f'imports = ["other.toml", "more/*.conf", "more/n*"]\n{BASE}', {"other.toml": ""}
    host, twin = (Host(tmp_path / name, "1.7", main, files) for name in ("host", "twin"))
    edit(twin.folder)
    after_call(monkeypatch, call, number, lambda: edit(host.folder))
    with pytest.raises(ConfigError) as caught:
        host.node.install("50-gpu", GPU)
    assert (caught.value.code, host.files(), mode(host.main)) == ("stale-plan", twin.files(), mode(twin.main))


def test_undoing_a_step_spares_an_edit_made_since(tmp_path, monkeypatch):
    host = Host(tmp_path, "2.1", BASE, {"b.toml": "version = 2\n"})
    host.main.write_text(f'imports = ["b.toml"]\n{BASE}')
    both = (host.main, host.folder / "b.toml")
    after_call(monkeypatch, "replace", 2, lambda: [append(path, "# theirs\n") for path in both])
    with pytest.raises(ConfigError, match="changed since"):
        containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path).apply()
    assert [path.read_text().endswith("# theirs\n") for path in both] == [True, True]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.7", "2.1"], ids=["1.7", "upgraded"])
@pytest.mark.parametrize(
    "change",
    [lambda node: node.install("50-a", OOM), lambda node: node.remove("50-a")],
    ids=["replace", "remove"],
)
def test_after_a_kill_the_same_command_takes_the_old_setting_away(tmp_path, release, change):
    Host(tmp_path / "start", "1.7", IMPORTING).node.install("50-a", SELINUX)
    for step in range(1, 100):
        host = Host(shutil.copytree(tmp_path / "start", tmp_path / str(step)), release, None)
        if not killed_at_step(step, lambda host=host: change(host.node)):
            break
        change(host.node)
        assert (host.value(f"{CRI}.enable_selinux"), host.codes()) == (False, []), step
    assert step > 3


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", [None, "1.7", "2.1"])
def test_a_migration_rebuilds_the_generated_file(tmp_path, release):
    dead = f'[{IMAGES}.registry.configs."r.test".auth]\nusername = "u"\npassword = "hunter2"\n'
    dead += f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
    dead += "options.SystemdCgroup = true\n"
    host = Host(tmp_path, "1.7", dead)
    host.node.install("60-kata", KATA)
    containerd.plan_migration(MAIN, 2, release=release, root=tmp_path).apply()
    assert host.value(f"{CRI}.containerd.runtimes.runc.options.SystemdCgroup") is True
    assert host.value(f"{CRI}.containerd.runtimes.kata.runtime_type") == "io.containerd.kata.v2"
    assert (host.codes(), host.node.sync().changed, mode(host.folder / GENERATED)) == ([], False, 0o600)


def test_our_files_do_not_hide_an_error_that_a_migration_would_wake(tmp_path):
    host = Host(tmp_path, "1.7", OTHER_RUNTIME)
    host.node.install("50-a", SELINUX)
    error = refusal(host, lambda: containerd.plan_migration(MAIN, 2, release="1.7", root=tmp_path))
    assert (error.code, error.file) == ("missing-default-runtime", MAIN)


@pytest.mark.sample(1)
@pytest.mark.parametrize("output", ["text", "json"])
def test_a_migration_that_leaves_an_error_exits_with_1(tmp_path, capfd, output):
    main = write(tmp_path, {"config.toml": f'version = 2\n[{CRI}.containerd]\ndefault_runtime_name = "x"'})
    assert run(["migrate", str(main), "--to-version", "3", "--write", "--format", output]) == 1
    assert "will not start" in "".join(capfd.readouterr())
    assert main.read_text().startswith("version = 3")


def test_a_removal_brings_no_hidden_edit_into_effect(tmp_path):
    host = Host(tmp_path, "1.7", "version = 2\n")
    crun = 'default_runtime_name = "crun"\nruntimes.crun.runtime_type = "io.containerd.runc.v2"'
    host.node.install("50-crun", tomli.loads(f"[{CRI}.containerd]\n{crun}"))
    host.node.install("60-oom", OOM)
    append(host.main, OTHER_RUNTIME)
    error = refusal(host, lambda: host.node.remove("60-oom"))
    assert (error.code, "remove --force" in error.help) == ("stale-generated-file", True)
    absent = host.node.plan_remove("70-absent")
    assert not absent.changed
    assert [found.code for found in absent.warnings] == ["stale-generated-file", "nothing-to-remove"]


@pytest.mark.sample(1)
@pytest.mark.parametrize("main", ["", "version = 2\n"], ids=["version 1", "version 2"])
@pytest.mark.parametrize("release", ["2.1", "2.3"])
def test_an_upgrade_alone_stands_in_the_way_of_no_command(tmp_path, main, release):
    changes = [lambda node: node.remove("60-kata"), lambda node: node.install("70-oom", OOM)]
    for number, change in enumerate(changes):
        Host(tmp_path / str(number), "1.7", main).node.install("60-kata", KATA)
        host = Host(tmp_path / str(number), release, None)
        assert (change(host.node).changed, host.codes()) == (True, [])


def test_force_removes_a_drop_in_where_all_else_refuses(tmp_path, capfd):
    host = Host(tmp_path, "1.7", "version = 2\n")
    host.node.install("50-a", SELINUX)
    append(host.main, OTHER_RUNTIME)
    for refused in (host.node.sync, lambda: host.node.remove("50-a")):
        assert refusal(host, refused).code == "missing-default-runtime"
    assert run(["remove", "50-a", "--force", *map(str, host.options())]) == 1
    assert "missing-default-runtime" in capfd.readouterr().err
    assert snapshot(host.folder) == {"config.toml": f"version = 2\n{OTHER_RUNTIME}".encode()}


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_force_removes_one_of_two_broken_drop_ins(tmp_path, release):
    host = Host(tmp_path, release)
    for name, fragment in {"50-gpu": GPU, "60-kata": KATA}.items():
        host.node.install(name, fragment)
    for name in ("50-gpu", "60-kata"):
        append(host.folder / f"conf.d/{name}.toml", "oops\n")
    assert refusal(host, lambda: host.node.remove("50-gpu")).code == "syntax-error"
    host.node.remove("50-gpu", force=True)
    host.node.remove("60-kata")
    assert host.files() == host.at_first


OBSTACLES = {
    "syntax-error": lambda host: append(host.main, "oops\n"),
    "missing-import": lambda host: host.main.write_text('version = 2\nimports = ["gone.toml"]\n'),
    "side-effect": lambda host: write(
        host.folder, {"config.toml": "version = 2\n", "conf.d/asleep.toml": "oom_score = 7\n"}
    ),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
@pytest.mark.parametrize("code", OBSTACLES)
def test_force_removes_a_drop_in_whatever_other_tools_have_done(tmp_path, release, code):
    host = Host(tmp_path, release, "version = 2\n")
    host.node.install("50-a", SELINUX)
    host.node.install("60-kata", KATA)
    OBSTACLES[code](host)
    error, before = refusal(host, lambda: host.node.remove("50-a")), snapshot(host.folder)
    assert (error.code, "remove --force" in error.help) == (code, True)
    assert run(["remove", "50-a", "--force", *map(str, host.options())]) == (code != "side-effect")
    del before["conf.d/50-a.toml"]
    assert snapshot(host.folder) == before


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("release", "main"),
    [
        ("2.3", 'disabled_plugins = ["cri"]'),
        ("2.2", 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]'),
        ("2.2", 'version = 3\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]'),
        ("2.2", 'disabled_plugins = ["cri"]'),
        ("2.1", 'version = 3\ndisabled_plugins = ["io.containerd.cri.v1.images"]'),
    ],
    ids=["2.3 docker", "version 2", "version 3", "2.2 docker", "images"],
)
def test_cri_settings_are_refused_while_cri_is_disabled(tmp_path, release, main):
    host = Host(tmp_path, release, main)
    error = refusal(host, lambda: host.node.install("50-gpu", GPU))
    assert (error.code, error.file) == ("not-in-effect", MAIN)
    assert host.node.install("60-oom", OOM).changed


def test_an_install_that_an_upgrade_would_undo_warns(tmp_path):
    """Under version 1, a setting reaches 2.x by the name that most of its releases have for it."""
    fragment = tomli.loads(f'[{CRI}.cni]\nbin_dir = "/srv/cni"')
    plan = Host(tmp_path, "1.7", "").node.plan_install("50-a", fragment)
    assert [(found.code, "containerd 2.0 would" in found.message) for found in plan.warnings] == [
        ("lost-on-upgrade", True)
    ]


@pytest.mark.parametrize("build", real_builds("2.1"))
@pytest.mark.parametrize("command", ["sync", "migrate"])
def test_an_install_under_version_1_outlasts_what_follows_a_real_upgrade(tmp_path, build, command):
    main = write(tmp_path, {"config.toml": "oom_score = 1\n"})
    containerd.Node("1.7", config=main).install("60-kata", KATA)
    if command == "sync":
        containerd.Node(build.release, config=main).sync()
    else:
        containerd.plan_migration(main, 2).apply()
    assert '"io.containerd.kata.v2"' in leaves(build.dump(main)).values()


TEXTS = {
    "no-break space": ("config.toml", "version = 2\n# a\u00a0b\n"),
    "line separator": ("config.toml", "version = 2\n# a\u2028b\u0085c\n"),
    "byte order mark": ("config.toml", "\ufeffversion = 2\n"),
    "mixed line ends": ("config.toml", "version = 2\r\n# a\n# b"),
    "odd name": ('a b\u00a0"c".toml', "version = 2\n"),
}


@pytest.mark.sample(2)
@pytest.mark.skipif(not shutil.which("patch"), reason="needs the patch program")
@pytest.mark.parametrize("flags", [[], ["--show-secrets"]], ids=["hidden", "shown"])
@pytest.mark.parametrize(("name", "text"), TEXTS.values(), ids=TEXTS)
def test_a_diff_applies_whatever_the_text(tmp_path, monkeypatch, capfdbinary, name, text, flags):
    for folder in ("written", "patched"):
        write(tmp_path / folder, {name: text})
    containerd.plan_migration(tmp_path / "written" / name, 3).apply()
    monkeypatch.chdir(tmp_path / "patched")
    assert run(["migrate", name, "--to-version", "3", *flags]) == 0
    subprocess.run(["patch", "-p0", "--binary", "--batch"], input=capfdbinary.readouterr().out, check=True)
    assert snapshot(tmp_path / "patched") == snapshot(tmp_path / "written")


@pytest.mark.parametrize(
    "work",
    [lambda node: node.install("a", OOM), lambda node: node.remove("a"), lambda node: node.plan_remove("a")],
    ids=["install", "remove", "plan"],
)
def test_a_symlink_loop_is_an_error_at_its_path(tmp_path, work):
    host = Host(tmp_path, "1.7")
    (host.folder / "conf.d").symlink_to("conf.d")
    error = refusal(host, lambda: work(host.node))
    assert (error.code, error.file) == ("unreadable-file", "/etc/containerd/conf.d")


@pytest.mark.sample(1)
@pytest.mark.parametrize("value", [[1], {}, None, 5, "\ud800"], ids=ascii)
def test_a_damaged_field_of_a_mark_counts_as_missing(tmp_path, value):
    host = Host(tmp_path, "2.1")
    host.node.install("50-gpu", GPU, inherit=True)
    for path, good in (
        (host.folder / "conf.d/50-gpu.toml", '"runc"'),
        (host.main, '"/etc/containerd/conf.d/*.toml"'),
    ):
        path.write_text(path.read_text().replace(good, json.dumps(value), 1))
    host.node.install("50-gpu", GPU, inherit=True)
    assert host.value(f"{RUNTIME}.containerd.runtimes.gpu.options.SystemdCgroup") is True
    assert host.node.remove("50-gpu").changed


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("tail", "code"),
    [(f"[{CRI}]", "duplicate-table"), ("a = 1\na = 2", "duplicate-key"), ("oops", "syntax-error")],
    ids=["table", "key", "syntax"],
)
def test_a_broken_generated_file_is_reported_and_sync_mends_it(tmp_path, tail, code):
    host = Host(tmp_path, "1.7")
    host.node.install("50-a", SELINUX)
    sound = host.files()
    append(host.folder / GENERATED, tail)
    assert host.codes() == [code]
    host.node.sync()
    assert host.files() == sound


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["50-a", "60-b"], ids=["replacing", "adding"])
def test_a_private_fragment_narrows_the_files_that_exist(tmp_path, name):
    host = Host(tmp_path / "host", "1.7")
    host.node.install("50-a", SELINUX)
    fragment = write(tmp_path, {"config.toml": OTHER_RUNTIME})
    fragment.chmod(0o600)
    host.node.install(name, fragment)
    assert (mode(host.folder / f"conf.d/{name}.toml"), mode(host.folder / GENERATED)) == (0o600, 0o600)


def test_a_private_drop_in_stays_private_when_it_moves(tmp_path):
    k3s = DISTROS["k3s"]
    old, new = (tmp_path / folder[1:] / "50-a.toml" for folder in k3s.drop_ins)
    write(tmp_path, {k3s.main[1:]: f'version = 2\nimports = ["{k3s.drop_ins[0]}/*.toml"]'})
    containerd.Node("1.7", tmp_path, distro="k3s").install("50-a", OOM)
    old.chmod(0o600)
    write(tmp_path, {k3s.main[1:]: f'version = 3\nimports = ["{k3s.drop_ins[1]}/*.toml"]'})
    containerd.Node("2.1", tmp_path, distro="k3s").sync()
    assert mode(new) == 0o600
