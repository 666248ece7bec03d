"""`migrate --prune`. With CONTAINERD_BUILDS, `config dump` judges it too."""

import copy
import os
import random
import re
import subprocess

import pytest
import tomli
from commands import run

from confmerge import ConfigError, containerd

from hosts import GPU, Host
from random_trees import random_tree, write_variously
from support import CRI, IMAGES, IMPORTS, MAIN, RUNTIME, leaves, real_builds, snapshot, write

V2, V3 = "version = 2\n", "version = 3\n"
RUNC = f"{CRI}.containerd.runtimes.runc"
SEEDS = range(int(os.environ.get("REAL_SEEDS", "10")))


def prune(folder, main, release, drop_in=None, to_version=None):
    """The files' new texts."""
    files = {"config.toml": main} | ({} if drop_in is None else {"conf.d/a.toml": drop_in})
    plan = containerd.plan_migration(write(folder, files), to_version, release=release, prune=True)
    assert to_version or (plan.changes, plan.restart_required) == ([], False)
    plan.apply()
    return [(folder / name).read_bytes().decode() for name in files]


def defaults(folder, release):
    return containerd.load(write(folder, {"config.toml": ""}), release, defaults=True).to_toml()


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.6", "1.7", "2.0", "2.1", "2.3"])
def test_of_pasted_defaults_only_the_version_and_the_cni_folder_stay(tmp_path, release):
    (text,) = prune(tmp_path, defaults(tmp_path, release), release)
    assert {key[-1].removesuffix("s") for key in leaves(tomli.loads(text))} == {"version", "bin_dir"}
    assert len(text.splitlines()) == 4


def test_comments_and_line_ends_stay(tmp_path):
    text = f'# top\n{V3}oom_score = 0 # a\n\n[debug] # b\n# c\nlevel = ""\n\n[grpc]\nuid = 7 # d\ngid = 0\n'
    wanted = f"# top\n{V3}# a\n\n# b\n# c\n\n[grpc]\nuid = 7 # d\n"
    assert prune(tmp_path, text.replace("\n", "\r\n"), "2.1") == [wanted.replace("\n", "\r\n")]


def test_a_value_with_a_comment_inside_stays_and_so_do_blank_lines_in_a_string(tmp_path):
    kept = f'{V3}disabled_plugins = [\n  # "x",\n]\ntemp = """a\n\n\n\nb"""\n'
    assert prune(tmp_path, kept + "oom_score = 0\n", "2.1") == [kept]


@pytest.mark.sample(1)
@pytest.mark.parametrize(("release", "stays"), [("1.7", True), ("2.1", False), (None, True)])
def test_runc_stays_where_another_runtime_would_replace_it(tmp_path, release, stays):
    runc = f'[{RUNC}]\nruntime_type = "io.containerd.runc.v2"\n'
    kata = f'[{CRI}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
    assert prune(tmp_path, V2 + runc + "pod_annotations = []\n" + kata, release) == [V2 + runc * stays + kata]


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_a_default_that_undoes_an_earlier_value_stays(tmp_path, release):
    main = f"{V2}{IMPORTS}[{CRI}]\nmax_concurrent_downloads = 9\n"
    drop_in = f"{V2}[{CRI}]\nmax_concurrent_downloads = 3\nenable_selinux = true\n"
    assert prune(tmp_path, main, release, drop_in) == [main, drop_in]


def test_a_table_of_defaults_that_replaces_another_on_1x_stays(tmp_path):
    main = f"{V2}{IMPORTS}[{CRI}]\nmax_concurrent_downloads = 9\n"
    drop_in = f"{V2}[{CRI}]\nenable_selinux = false\n"
    assert prune(tmp_path, main, "1.7", drop_in) == [main, drop_in]
    assert prune(tmp_path, main, "2.1", drop_in) == [main, V2]


def test_a_replaced_table_still_works_without_the_file_that_replaces_it(tmp_path):
    main = f'{V2}{IMPORTS}[{RUNC}]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n'
    drop_in = f"{V2}[{CRI}]\nenable_selinux = true\n"
    assert prune(tmp_path, main + "pod_annotations = []\n", "1.7", drop_in) == [main, drop_in]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_the_table_that_2x_needs_to_migrate_a_snapshotter_stays(tmp_path, release):
    prune(tmp_path, defaults(tmp_path, "1.7").replace('"overlayfs"', '"native"', 1), release)
    assert containerd.load(tmp_path / "config.toml", "2.1").value(f"{IMAGES}.snapshotter") == "native"


def test_without_a_release_a_line_goes_only_if_it_is_a_default_on_all(tmp_path):
    kept = f"{V2}[{CRI}]\nenable_cdi = false\n"
    assert prune(tmp_path, kept + "enable_selinux = false\n", None) == [kept]
    assert prune(tmp_path, kept, "1.7") == [V2]


def test_with_a_new_version_old_defaults_leave_no_comment(tmp_path):
    text = f"{V2}[{CRI}]\nsystemd_cgroup = false # mine\nenable_selinux = false\nenable_cdi = false\n"
    wanted = f"{V3}[{RUNTIME}]\n# mine\nenable_cdi = false\n"
    assert prune(tmp_path, text, "2.1", to_version=3) == [wanted]


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "kept",
    [
        f'[{RUNTIME}.containerd.runtimes.crun]\nruntime_type = "io.containerd.runc.v2"\noptions = {{}}\n',
        '[plugins."io.containerd.transfer.v1.local"]\nunpack_config = []\n',
    ],
)
def test_an_empty_value_stays_where_it_differs_from_none(tmp_path, kept):
    assert prune(tmp_path, f"{V3}oom_score = 0\n{kept}", "2.1") == [V3 + kept]


@pytest.mark.sample(1)
@pytest.mark.parametrize(("release", "stays"), [(None, True), ("2.2", True), ("2.2.3", False)])
def test_a_blank_config_path_stays_for_the_patch_releases_that_need_it(tmp_path, release, stays):
    blank = f'[{IMAGES}.registry]\nconfig_path = ""\n'
    mirror = f'[{IMAGES}.registry.mirrors."docker.io"]\nendpoint = ["https://m.example"]\n'
    assert prune(tmp_path, V3 + blank + mirror, release) == [V3 + blank * stays + mirror]
    codes = [found.code for found in containerd.check(tmp_path / "config.toml", "2.2.0")]
    assert ("config-path-conflict" in codes) != stays


@pytest.mark.parametrize("to_version", [None, 3])
def test_a_drop_in_is_not_pruned_by_itself(tmp_path, to_version):
    write(tmp_path, {"config.toml": f"{V3}{IMPORTS}", "conf.d/a.toml": f"{V3}oom_score = 0\n"})
    with pytest.raises(ConfigError, match="looks like a drop-in"):
        containerd.plan_migration(tmp_path / "conf.d/a.toml", to_version, prune=True)


def test_installed_drop_ins_stay_and_the_generated_file_follows(tmp_path):
    host = Host(tmp_path, "1.7", f"{V2}[{CRI}]\nenable_selinux = false\nsandbox_image = 'p'\n")
    host.node.install("50-gpu", GPU | {"oom_score": 0})
    effect = host.effect()
    written = containerd.plan_migration(MAIN, release="1.7", root=tmp_path, prune=True).apply().files
    assert [os.path.basename(path) for path in written] == ["config.toml", "zzzz-confmerge.toml"]
    assert (host.effect(), host.codes(), "selinux" in host.main.read_text()) == (effect, [], False)
    host.main.write_text(host.main.read_text().replace("'p'", "'q'"))
    with pytest.raises(ConfigError, match="confmerge sync"):
        containerd.plan_migration(MAIN, release="1.7", root=tmp_path, prune=True)


def test_the_command(tmp_path):
    main = write(tmp_path, {"config.toml": f"{V3}oom_score = 0\n"})
    code, printed, _ = run(["migrate", str(main), "--prune"], "text")
    assert (code, "\n-oom_score = 0\n" in printed, "oom_score" in main.read_text()) == (0, True, True)
    assert run(["migrate", str(main)], "text")[0] == 2
    main.write_text(f"{V3}oom_score = 1")
    assert "nothing-to-migrate" in run(["migrate", str(main), "--prune"], "text")[2]
    main.write_text(f"{V3}oom_score = 0\nroot = 1")
    code, _, errors = run(["migrate", str(main), "--prune"], "text")
    assert (code, "config.toml:3:1: root must be a string" in errors) == (2, True)


def assert_same_dump(build, main, release):
    """Prune, and say how many bytes went."""

    def state():
        files = b"\n".join(filter(None, snapshot(main.parent).values()))
        return leaves(build.dump(main)), sorted(re.findall(rb"#[^\r\n]*", files)), len(files)

    *before, size = state()
    containerd.plan_migration(main, release=release, prune=True).apply()
    *after, new_size = state()
    assert after == before, main
    assert not containerd.plan_migration(main, release=release, prune=True).changed, main
    return size - new_size


@pytest.mark.parametrize("build", real_builds())
def test_a_binarys_own_defaults_all_go(tmp_path, build):
    main = write(tmp_path, {"config.toml": subprocess.check_output([build.path, "config", "default"])})
    assert_same_dump(build, main, build.path)
    assert list(tomli.loads(main.read_text())) == ["version"]


@pytest.mark.slow
@pytest.mark.parametrize("build", real_builds())
def test_random_trees_with_pasted_defaults_dump_the_same(tmp_path, build):
    pruned, version = 0, build.defaults["version"]
    pasted = [(key, value) for key, value in settings(build.defaults) if key[0] not in ("version", "imports")]
    for seed in SEEDS:
        rng, folder = random.Random(seed), tmp_path / str(seed)
        files = random_tree(seed, versions=[version, version, 2], mixed=0.1, odd=0, folder=f"{folder}/")
        for name, text in files.items():
            share = rng.choice([0, 0.03, 0.3, 1])
            data = {}
            for key, value in [
                *(pair for pair in pasted if rng.random() < share),
                *settings(tomli.loads(text)),
            ]:
                put(data, key, value)
            files[name] = write_variously(data, rng)
        main = write(folder, files)
        if build.dump(main):
            pruned += assert_same_dump(build, main, rng.choice([build.path, build.path, build.release])) > 0
    assert pruned > len(SEEDS) / 2


def settings(table, prefix=()):
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from settings(value, (*prefix, name))
        else:
            yield (*prefix, name), value


def put(table, key, value):
    for part in key[:-1]:
        table = table.setdefault(part, {})
    table[key[-1]] = copy.deepcopy(value)
