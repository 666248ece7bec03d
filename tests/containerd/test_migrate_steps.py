"""containerd may start between any two writes of a migration. With CONTAINERD_BUILDS, it judges them too."""

import stat

import pytest

from confmerge import containerd
from confmerge.cli import main as run

from hosts import GPU, Host
from support import (
    CRI,
    IMAGES,
    MAIN,
    RELEASES,
    RUNTIME,
    killed_at_step,
    leaves,
    real_builds,
    seen_at_each_step,
    snapshot,
)

GC = 'plugins."io.containerd.gc.v1.scheduler"'
SERVER = 'plugins."io.containerd.server.v1.grpc"'


def tree(folder, version):
    """A main file and two drop-ins, each with plugin settings in the names of `version`."""
    runtime = {1: "plugins.cri", 2: CRI}.get(version, RUNTIME)
    gc, opt = (GC, 'plugins."io.containerd.internal.v1.opt"')
    if version == 1:
        gc, opt = "plugins.scheduler", "plugins.opt"
    grpc = SERVER if version == 4 else "grpc"
    start = f"version = {version}\n"
    main = f'{start}imports = ["{folder}/conf.d/*.toml"]\n[{runtime}]\nenable_selinux = true  # mine\n'
    main += f'[{runtime}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
    main += "options.SystemdCgroup = true\n"
    return main, {
        "conf.d/10-gc.toml": f"{start}[{gc}]\nmutation_threshold = 7\n",
        "conf.d/90-opt.toml": f'{start}[{opt}]\npath = "/srv"\n[{grpc}]\ngid = 5\n',
    }


def highest(release):
    return 2 if release < "2" else 3 if release < "2.3" else 4


def pairs(release):
    versions = range(1, highest(release) + 1)
    return [(old, new) for old in versions for new in versions if new not in (1, old)]


def assert_every_step_keeps_the_settings(folder, monkeypatch, release, old, new, ours, dump):
    """`dump` gives the settings of a main file."""
    host = Host(folder, release, *tree(folder / "etc/containerd", old))
    node = containerd.Node(release, config=host.main)
    if ours:
        node.install("50-gpu", GPU)
    plan = containerd.plan_migration(host.main, new, release=release)

    def look():
        return {key: value for key, value in leaves(dump(host.main)).items() if key != ("version",)}

    first, *steps, last = seen_at_each_step(monkeypatch, look, plan.apply)
    assert {"7", '"/srv"', *['"/usr/bin/gpu"'] * ours} <= set(last.values())
    # From 2.0 to 2.2, CRI's settings in version 1 are ignored until they are migrated.
    comes_alive = {"SystemdCgroup", "enable_selinux"} if old == 1 and highest(release) == 3 else set()
    assert {key[-1] for key, _ in first.items() ^ last.items()} == comes_alive
    assert len(steps) >= 2
    for step in steps:
        assert step in (first, last)
    assert "enable_selinux = true  # mine" in host.main.read_text()
    assert not containerd.plan_migration(host.main, new, release=release).changed
    assert not (ours and node.sync().changed)


@pytest.mark.slow
@pytest.mark.parametrize("ours", [True, False], ids=["installed", "plain"])
@pytest.mark.parametrize(("release", "old", "new"), [(one, *pair) for one in RELEASES for pair in pairs(one)])
def test_every_step_keeps_the_settings(tmp_path, monkeypatch, release, old, new, ours):
    def dump(main):
        return containerd.load(main, release, defaults=True).to_dict()

    assert_every_step_keeps_the_settings(tmp_path, monkeypatch, release, old, new, ours, dump)


@pytest.mark.slow
@pytest.mark.parametrize("ours", [True, False], ids=["installed", "plain"])
@pytest.mark.parametrize("build", real_builds())
def test_a_real_containerd_has_the_settings_at_every_step(tmp_path, monkeypatch, build, ours):
    for old, new in pairs(build.release):
        folder = tmp_path / f"{old}-{new}"
        assert_every_step_keeps_the_settings(folder, monkeypatch, build.release, old, new, ours, build.dump)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), pairs("2.4"))
def test_without_a_release_every_step_loads_on_each_that_reads_both_versions(tmp_path, monkeypatch, old, new):
    host = Host(tmp_path, "2.4", *tree("/etc/containerd", old))
    main, file = "/etc/containerd/next.toml", host.main.rename(host.folder / "next.toml")
    readers = [release for release in RELEASES if highest(release) >= max(old, new)]

    def look():
        loads = (containerd.load(main, release, root=tmp_path) for release in readers)
        return {load.explain(f"{RUNTIME}.enable_selinux").value for load in loads}

    seen = seen_at_each_step(monkeypatch, look, containerd.plan_migration(main, new, root=tmp_path).apply)
    assert all(step in (seen[0], {True}) for step in seen)
    assert seen[-1] == {True}
    assert file.read_text().startswith(f"version = {new}\n")


def test_a_main_file_that_holds_everything_for_a_moment_is_as_private_as_the_drop_ins(tmp_path, monkeypatch):
    login = '[plugins.cri.registry.configs."r.test".auth]\nusername = "u"\npassword = "hunter2"\n'
    main = 'imports = ["a.toml"]\n[plugins.opt]\npath = "/srv"\n'
    host = Host(tmp_path, "1.7", main, {"a.toml": f"version = 1\n{login}"})
    host.main.chmod(0o644)

    def look():
        return "hunter2" in host.main.read_text(), stat.S_IMODE(host.main.stat().st_mode)

    plan = containerd.plan_migration(MAIN, 2, release="1.7", root=tmp_path)
    seen = seen_at_each_step(monkeypatch, look, plan.apply)
    assert (set(seen), seen[-1]) == ({(False, 0o644), (True, 0o600)}, (False, 0o644))


def test_many_files_change_while_nothing_reads_them(tmp_path, monkeypatch):
    names = [f"r{number}" for number in range(12)]
    runtime = f'version = 2\n[{CRI}.containerd.runtimes.%s]\nruntime_type = "io.containerd.runc.v2"\n'
    drop_ins = {f"{name}.toml": runtime % name for name in names}
    host = Host(tmp_path, "2.1", 'version = 2\nimports = ["/etc/containerd/r*.toml"]\n', drop_ins)
    plan = containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path)
    seen = seen_at_each_step(
        monkeypatch, lambda: set(host.value(f"{RUNTIME}.containerd.runtimes")), plan.apply
    )
    assert seen == [{"runc", *names}] * len(seen)
    assert all((host.folder / name).read_text().startswith("version = 3") for name in drop_ins)


@pytest.mark.slow
@pytest.mark.parametrize(("release", "old", "new"), [("1.7", 1, 2), ("2.1", 2, 3), ("2.3", 4, 2)])
def test_after_a_kill_the_same_command_finishes_with_the_users_own_text(tmp_path, release, old, new):
    def start(name):
        host = Host(tmp_path / name, release, *tree("/etc/containerd", old))
        host.node.install("50-gpu", GPU)
        return host

    def migrate(host):
        line = ["migrate", "--to-version", str(new), "--write", *map(str, host.options())]
        assert run(line) == 0

    migrate(whole := start("whole"))
    for step in range(1, 100):
        host = start(str(step))
        if not killed_at_step(step, lambda host=host: migrate(host), ("replace", "unlink")):
            break
        assert host.value(f"{RUNTIME}.containerd.runtimes.gpu.options.BinaryName") == "/usr/bin/gpu"
        assert "# mine" in host.main.read_text()
        migrate(host)
        assert snapshot(host.root) == snapshot(whole.root), step
    assert step > 4


@pytest.mark.slow
def test_mirrors_in_several_files_change_places_with_config_path_in_one_step(tmp_path, monkeypatch):
    def mirror(name):
        return f'[{CRI}.registry]\nmirrors."{name}".endpoint = ["https://m.test"]\n'

    main = f'version = 2\nimports = ["a.toml"]\n{mirror("docker.io")}'
    drop_in = f'version = 2\n{mirror("quay.io")}configs."m.test".tls.insecure_skip_verify = true\n'
    host = Host(tmp_path, "2.1", main, {"a.toml": drop_in})

    def look():
        pulls = (containerd.resolve_image(name, MAIN, "2.1", root=tmp_path) for name in ("a", "quay.io/a"))
        errors = [one for one in containerd.check(MAIN, "2.1", root=tmp_path) if one.severity == "error"]
        return [pull.endpoints[0].url.split("/")[2] for pull in pulls], errors

    plan = containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path)
    seen = seen_at_each_step(monkeypatch, look, plan.apply)
    assert seen == [(["m.test", "m.test"], [])] * len(seen)
    assert host.value(f"{IMAGES}.registry.config_path") == "/etc/containerd/certs.d"


def test_no_step_needs_a_higher_version_than_the_result(tmp_path, monkeypatch):
    """The files are prepared for 2.1 while 1.7 still runs."""
    drop_ins = {f"d{number}.toml": f"version = 1\noom_score = {number}\n" for number in range(9)}
    host = Host(tmp_path, "1.7", 'imports = ["/etc/containerd/d*.toml"]\n', drop_ins)
    plan = containerd.plan_migration(MAIN, 2, release="2.1", root=tmp_path)
    assert set(seen_at_each_step(monkeypatch, lambda: host.value("oom_score"), plan.apply)) == {8}
