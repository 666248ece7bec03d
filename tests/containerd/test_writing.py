"""Writes against real processes and real file systems."""

import fcntl
import os
import subprocess
import sys

import pytest
import tomli

from confmerge import ConfigError, containerd, merge

from hosts import BASE, GENERATED, GPU, IMPORTING, KATA, LOGIN, Host
from support import CRI, killed_at_step, leaves, real_builds, snapshot, write

both = pytest.mark.parametrize("release", ["1.7", "2.1"])
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
OPT = tomli.loads('[plugins."io.containerd.internal.v1.opt"]\npath = "/srv/opt"')


def mode(path):
    return path.stat().st_mode & 0o7777


class Model:
    """Stands in for a real build, so that these tests also run without one."""

    def __init__(self, release):
        self.release = release

    def dump(self, main):
        return containerd.load(main, self.release, defaults=True).to_dict()


MODELS = [] if os.environ.get("CONTAINERD_BUILDS") else [Model("1.7"), Model("2.1")]
judges = pytest.mark.parametrize("judge", [*MODELS, *real_builds(["1.7", "2.1"])])


@pytest.mark.slow
@judges
def test_sixteen_installers_at_once_lose_nothing(tmp_path, judge):
    main = write(tmp_path / "node", {"config.toml": BASE})
    before = leaves(judge.dump(main))
    running = []
    for number in range(16):
        fragment = tmp_path / f"{number}.toml"
        fragment.write_text(f'[{CRI}.containerd.runtimes.r{number}]\nruntime_type = "type-{number}"')
        line = [
            sys.executable,
            "-m",
            "confmerge",
            "install",
            f"{number}-r",
            fragment,
            main,
            "--containerd",
            judge.release,
        ]
        running.append(subprocess.Popen(line, stdout=subprocess.DEVNULL))
    assert [process.wait() for process in running] == [0] * 16
    after = leaves(judge.dump(main))
    assert before.items() <= after.items()
    assert {f'"type-{number}"' for number in range(16)} <= set(after.values())


def but_for_the_folder(files):
    """A kill can come while no file says that we made conf.d. It then stays, empty."""
    return {
        name: content.replace(b', "made_folder": true', b"") for name, content in files.items() if content
    }


CHANGES = {
    "first install": ({}, lambda node: node.install("50-gpu", GPU)),
    "second install": ({"60-kata": KATA}, lambda node: node.install("50-gpu", GPU)),
    "other plugin": ({"50-gpu": GPU}, lambda node: node.install("50-gpu", OPT)),
    "removal": ({"50-gpu": GPU, "60-kata": KATA}, lambda node: node.remove("50-gpu")),
    "last removal": ({"50-gpu": GPU}, lambda node: node.remove("50-gpu")),
}


@pytest.mark.slow
@judges
@pytest.mark.parametrize("imports", ["", "conf.d/*.toml", "conf.d/*"])
@pytest.mark.parametrize(("installed", "change"), CHANGES.values(), ids=CHANGES)
def test_a_kill_at_any_step_loses_nothing_and_the_same_command_finishes(
    tmp_path, judge, imports, installed, change
):
    folder = tmp_path / "node"

    def fresh():
        subprocess.run(["rm", "-rf", folder], check=True)
        main = write(
            folder, {"config.toml": f'imports = ["{folder}/{imports}"]\n{BASE}' if imports else BASE}
        )
        if imports:
            (folder / "conf.d").mkdir()
        node = containerd.Node(judge.release, config=main)
        for name, fragment in installed.items():
            node.install(name, fragment)
        return main, node

    main, node = fresh()
    before = leaves(judge.dump(main))
    change(node)
    lasting, finished = before.items() & leaves(judge.dump(main)).items(), snapshot(folder)
    for step in range(1, 100):
        main, node = fresh()
        if not killed_at_step(step, lambda node=node: change(node)):
            break
        assert lasting <= leaves(judge.dump(main)).items(), step
        change(node)
        assert but_for_the_folder(snapshot(folder)) == but_for_the_folder(finished), step
    assert step > 1


def test_the_lock_has_a_timeout(tmp_path):
    host = Host(tmp_path, "2.1")
    holder = os.open(host.folder, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    with pytest.raises(ConfigError, match="held the lock"):
        containerd.Node("2.1", tmp_path, lock_timeout=0.05).install("50-gpu", GPU)
    os.close(holder)
    assert host.files() == host.at_first


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "meanwhile",
    [{"config.toml": IMPORTING + "#"}, {"conf.d/10.toml": ""}, {"conf.d/50-gpu.toml": ""}],
    ids=["main edited", "new neighbour", "name taken"],
)
def test_a_plan_whose_files_changed_is_not_applied(tmp_path, meanwhile):
    host = Host(tmp_path, "1.7", IMPORTING)
    plan = host.node.plan_install("50-gpu", GPU)
    write(host.folder, meanwhile)
    before = host.files()
    with pytest.raises(ConfigError, match="changed since"):
        plan.apply()
    assert host.files() == before


def test_mode_extended_attributes_and_symlinks_are_kept(tmp_path):
    host = Host(tmp_path, "2.1", None)
    target = write(tmp_path / "srv", {"config.toml": BASE})
    host.main.symlink_to("/srv/config.toml")
    target.chmod(0o640)
    try:
        os.setxattr(target, "user.label", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    host.node.install("50-gpu", GPU)
    assert (host.main.is_symlink(), "imports" in target.read_text()) == (True, True)
    assert (mode(target), os.getxattr(target, "user.label")) == (0o640, b"kept")


@as_root
def test_the_owner_is_kept(tmp_path):
    host = Host(tmp_path, "2.1")
    os.chown(host.main, 12, 34)
    host.node.install("50-gpu", GPU)
    assert (host.main.stat().st_uid, host.main.stat().st_gid) == (12, 34)


def test_credentials_never_reach_a_more_readable_file(tmp_path):
    host = Host(tmp_path / "from-main", "1.7", BASE + merge(LOGIN).to_toml())
    host.main.chmod(0o600)
    host.node.install("50-gpu", GPU)
    assert (mode(host.folder / GENERATED), mode(host.folder / "conf.d/50-gpu.toml")) == (0o600, 0o644)

    host = Host(tmp_path / "from-fragment", "1.7")
    host.node.install("50-gpu", GPU)
    assert mode(host.folder / GENERATED) == 0o644
    plan = host.node.plan_install("60-login", LOGIN)
    assert "hunter2" not in plan.diff
    plan.apply()
    assert (mode(host.folder / GENERATED), mode(host.folder / "conf.d/60-login.toml")) == (0o600, 0o600)


MOUNTS = {
    "read-only": ("mount --bind . . && mount -o remount,bind,ro $PWD", "Read-only file system"),
    "bind-mounted": ("mount --bind config.toml config.toml", "mount its folder instead"),
    "full": ("mount -t tmpfs -o size=4k none $PWD && cp config.toml $PWD", "No space left"),
}


@pytest.mark.sample(1)
@both
@pytest.mark.parametrize(("mount", "cause"), MOUNTS.values(), ids=MOUNTS)
def test_a_target_that_cannot_be_written_loses_nothing(tmp_path, release, mount, cause):
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run(
        ["sh", "-c", '"$@"', "-", *namespace, "mount -t tmpfs none ."], cwd=tmp_path, check=False
    ).returncode:
        pytest.skip("cannot make a mount namespace")
    host = Host(tmp_path / "host", release)
    install = f"{sys.executable} -m confmerge install 50-gpu - --root {host.root} --containerd {release}"
    script = f"{mount} && {{ {install}; echo $?; cp -r $PWD {tmp_path}/after; }}"
    done = subprocess.run(
        [*namespace, script],
        cwd=host.folder,
        input=merge(GPU).to_toml(),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, cause in done.stderr) == ("2\n", True)
    assert snapshot(tmp_path / "after") == {"config.toml": BASE.encode()}
