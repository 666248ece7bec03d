import itertools
import json
import re
import shutil

import pytest
import tomli

from confmerge import ConfigError, containerd, merge
from confmerge.containerd._edits.drop_ins import planner as plans
from confmerge.containerd._facts.distros import DISTROS

from hosts import BASE, FRAGMENTS, GPU, IMPORTING, KATA, REGISTRY, Host, refusal
from support import CRI, FIXTURES, IMAGES, RELEASES, RUNTIME, command, leaves, real_builds, snapshot, write

RUNTIMES = f"{RUNTIME}.containerd.runtimes"
MAKES_GPU_DEFAULT = merge(GPU, tomli.loads(f'{RUNTIME}.containerd.default_runtime_name = "gpu"')).to_dict()
both = pytest.mark.parametrize("release", ["1.7", "2.1"])


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.6.20", *RELEASES])
@pytest.mark.parametrize(
    "main",
    [None, "", "version = 1\n[plugins.cri]\nenable_selinux = true", BASE, "highest"],
    ids=["no file", "empty", "v1", "v2", "highest"],
)
def test_one_fragment_serves_every_release_and_version(tmp_path, release, main):
    if main == "highest":
        main = containerd.load(
            write(tmp_path / "empty", {"config.toml": ""}), release, defaults=True
        ).to_toml()
    before = Host(tmp_path / "same", release, main or "").effect()
    host = Host(tmp_path / "host", release, main)
    for name, fragment in FRAGMENTS.items():
        assert tuple(host.node.install(name, fragment)) == (True, True)
        assert host.node.install(name, fragment) == containerd.Result(False, False, [])
    assert host.value(f"{RUNTIMES}.gpu.options.BinaryName") == "/usr/bin/gpu"
    assert host.value(f"{RUNTIMES}.kata.pod_annotations") == ["io.katacontainers.*"]
    changed = {key for key, _ in before.items() - host.effect().items()}
    assert [key[-2:] for key in changed] == [("registry", "config_path")]
    assert not host.node.sync().changed
    for name in FRAGMENTS:
        assert tuple(host.node.remove(name)) == (True, True)
        assert not host.node.remove(name).changed
    assert host.files() == host.at_first


@pytest.mark.parametrize("build", real_builds(["1.7", "2.1"]))
@pytest.mark.parametrize("order", list(itertools.permutations(FRAGMENTS)), ids="+".join)
def test_real_containerd_in_any_order(tmp_path, build, order):
    main = write(tmp_path / "node", {"config.toml": BASE})
    node, original, files = (
        containerd.Node(build.release, config=main),
        leaves(build.dump(main)),
        snapshot(main.parent),
    )
    marks = {
        "50-gpu": '"/usr/bin/gpu"',
        "60-kata": '"io.containerd.kata.v2"',
        "70-registry": '"/etc/containerd/certs.d"',
    }

    def assert_has(names):
        dump = leaves(build.dump(main))
        assert {name for name, value in marks.items() if value in dump.values()} == set(names)
        assert all(key[-1] == "config_path" for key, _ in original.items() - dump.items())

    for count, name in enumerate(order, 1):
        node.install(name, FRAGMENTS[name])
        assert_has(order[:count])
    shutil.copytree(main.parent, tmp_path / "installed")
    for removal in itertools.permutations(FRAGMENTS):
        shutil.copytree(tmp_path / "installed", main.parent, dirs_exist_ok=True)
        for count, name in enumerate(removal, 1):
            node.remove(name)
            assert_has(removal[count:])
        assert snapshot(main.parent) == files


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "main",
    [
        BASE.replace("\n", "\r\n"),
        "\ufeff" + BASE,
        "version = 2",
        "# only a comment",
        "version = 2\nimports = []",
        "version = 2\nimports=[ 'none/*.conf' ] # mine\n",
        "version = 2\r\n  imports = [\r\n  'none/*.conf', # first\r\n]\r\n",
    ],
    ids=["crlf", "bom", "no last newline", "only a comment", "empty imports", "one line", "several lines"],
)
def test_the_main_file_gains_only_our_import_and_comes_back_byte_for_byte(tmp_path, main):
    host = Host(tmp_path, "1.7", main)
    host.node.install("50-gpu", GPU)
    text = host.main.read_bytes().decode()
    remaining = iter(text)
    assert all(char in remaining for char in main)
    assert tomli.loads(text.removeprefix("\ufeff"))["imports"][-1] == "/etc/containerd/conf.d/*.toml"
    assert text.count("\r") == text.count("\n") * ("\r" in main)
    host.node.remove("50-gpu")
    assert host.files() == host.at_first


def test_edits_around_our_import_survive_its_removal(tmp_path):
    host = Host(tmp_path, "2.1")
    host.node.install("50-gpu", GPU)
    host.main.write_text(
        host.main.read_text().replace('.toml"]', '.toml",\n  "theirs/*",  # added\n]') + "# more\n"
    )
    host.node.remove("50-gpu")
    text = host.main.read_text()
    assert (tomli.loads(text)["imports"], "# added" in text, "confmerge" in text) == (
        ["theirs/*"],
        True,
        False,
    )


@pytest.mark.sample(1)
@both
def test_our_import_stays_while_somebody_else_needs_it(tmp_path, release):
    host = Host(tmp_path, release)
    host.node.install("50-gpu", GPU)
    write(host.folder, {"conf.d/10-theirs.toml": "oom_score = -5"})
    host.node.remove("50-gpu")
    assert host.value("oom_score") == -5


@both
def test_an_import_that_would_wake_other_files_is_refused(tmp_path, release):
    host = Host(tmp_path, release, files={"conf.d/old.toml": "\noom_score = -5"})
    error = refusal(host, lambda: host.node.install("50-gpu", GPU))
    assert (error.code, error.origin.short) == ("side-effect", "/etc/containerd/conf.d/old.toml:2")


def test_the_folder_that_the_main_file_imports_is_used(tmp_path):
    host = Host(tmp_path, "2.1", 'version = 3\nimports = ["/opt/parts/*.toml"]')
    assert host.node.install("50-gpu", GPU).files == ["/opt/parts/50-gpu.toml"]


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("release", "files", "fragment", "place", "code"),
    [
        (
            "2.1",
            {"conf.d/99.toml": f'[{CRI}.registry]\nconfig_path = "/x"'},
            REGISTRY,
            "conf.d/99.toml:2",
            "not-in-effect",
        ),
        ("1.7", {"conf.d/~last.toml": f"[{CRI}]"}, REGISTRY, "conf.d/~last.toml:1", "not-in-effect"),
        (
            "1.7",
            {"conf.d/1.toml": 'disabled_plugins = ["io.containerd.grpc.v1.cri"]'},
            GPU,
            "conf.d/1.toml:1",
            "not-in-effect",
        ),
        (
            "2.1",
            {"conf.d/1.toml": f'[{CRI}.registry]\nmirrors.a.endpoint = ["b"]'},
            REGISTRY,
            "<fragment>:2",
            "config-path-conflict",
        ),
        (
            "2.1",
            {"conf.d/1.toml": "[proxy_plugins.p]\ntype = 'content'\naddress = '/a'"},
            {"proxy_plugins": {"p": {"type": "content"}}},
            "conf.d/1.toml:3",
            "side-effect",
        ),
        (
            "2.3",
            {"conf.d/1.toml": "[grpc]\ngid = 5"},
            {"grpc": {"address": "/a"}},
            "conf.d/1.toml:2",
            "side-effect",
        ),
        ("2.1", {"conf.d/1.toml": "oom_score = 1"}, {"oom_score": 0}, "conf.d/1.toml:1", "not-in-effect"),
        ("2.1", {}, {"typo": 1}, "<fragment>:1", "not-in-effect"),
        ("1.7", {}, tomli.loads(f"[{IMAGES}]\nuse_local_image_pull = true"), "<fragment>:2", "not-in-effect"),
        ("1.7", {}, tomli.loads(f"[{CRI}]\nenable_selinux = 1"), "<fragment>:2", "wrong-type"),
        ("2.1", {}, {"imports": ["x"]}, "<fragment>:1", "invalid-input"),
    ],
    ids=[
        "later file",
        "later table",
        "CRI disabled",
        "mirrors",
        "proxy replaced",
        "gid reset",
        "zero",
        "typo",
        "newer key",
        "wrong type",
        "imports",
    ],
)
def test_a_broken_promise_is_refused_at_the_line_in_the_way(tmp_path, release, files, fragment, place, code):
    host = Host(tmp_path, release, IMPORTING, files)
    error = refusal(host, lambda: host.node.install("50-ours", fragment))
    assert (error.origin.short.removeprefix("/etc/containerd/"), error.code) == (place, code)


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1", "2.3"])
def test_a_snapshotter_takes_effect_under_version_2(tmp_path, release):
    host = Host(tmp_path, release, "version = 2\n")
    host.node.install("50-snap", tomli.loads(f'[{IMAGES}]\nsnapshotter = "native"'))
    assert (host.value(f"{IMAGES}.snapshotter"), host.codes()) == (
        "native",
        ["no-unpack-config"] * (release >= "2.1"),
    )


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", RELEASES)
def test_blanks_pasted_from_another_releases_defaults_do_not_stop_an_install(tmp_path, release):
    host = Host(tmp_path, release)
    fragment = f"""
        [{RUNTIMES}.vm]
        runtime_type = "vm.v1"
        runtime_engine = ""
        cgroup_writable = false
        [{RUNTIME}.cni]
        bin_dir = ""
        bin_dirs = ["/x"]
    """
    host.node.install("50-vm", tomli.loads(fragment))
    assert host.value(f"{CRI}.cni.bin_dir") in ("/x", ["/x"])
    assert (host.value(f"{RUNTIMES}.vm.runtime_type"), host.codes()) == ("vm.v1", [])


def test_a_drop_in_that_would_not_be_loaded_is_refused(tmp_path):
    host = Host(tmp_path, "1.7", "version = 2\nImports = []")  # 1.x does not read this spelling
    assert "would not load" in refusal(host, lambda: host.node.install("50-a", {"oom_score": 1})).message


@pytest.mark.sample(1)
@both
def test_a_new_fragment_replaces_the_old_and_removal_uncovers(tmp_path, release):
    host, key = Host(tmp_path, release), f"{CRI}.sandbox_image"
    host.node.install("50-a", merge(KATA, tomli.loads(f'{key} = "a"')))
    host.node.install("50-a", tomli.loads(f'{key} = "a"'))
    host.node.install("60-b", tomli.loads(f'{key} = "b"'))
    assert not any("kata" in setting for setting in host.effect())
    for name, uncovered in (("60-b", "a"), ("50-a", "pause:9")):
        host.node.remove(name)
        assert host.value(key) == uncovered


@pytest.mark.sample(1)
@both
def test_removal_never_leaves_the_default_runtime_dangling(tmp_path, release):
    host = Host(tmp_path, release)
    host.node.install("50-gpu", GPU)
    host.node.install("60-default", tomli.loads(f'{CRI}.containerd.default_runtime_name = "gpu"'))
    error = refusal(host, lambda: host.node.remove("50-gpu"))
    assert (error.code, error.file) == ("missing-default-runtime", "/etc/containerd/conf.d/60-default.toml")


@pytest.mark.sample(1)
@both
def test_inherit(tmp_path, release):
    host = Host(tmp_path, release)
    host.node.install("50-gpu", merge(MAKES_GPU_DEFAULT, KATA), inherit=True)
    assert host.value(f"{RUNTIMES}.gpu.options") == {"BinaryName": "/usr/bin/gpu", "SystemdCgroup": True}
    assert [host.value(f"{RUNTIMES}.{name}.base_runtime_spec") for name in ("gpu", "kata")] == [
        "/spec.json",
        "",
    ]
    assert host.codes() == []
    host.main.write_text(host.main.read_text().replace("/spec.json", "/new.json"))
    host.node.sync()
    host.node.install("50-gpu", MAKES_GPU_DEFAULT, inherit=True)
    assert host.value(f"{RUNTIMES}.gpu.base_runtime_spec") == "/new.json"


@pytest.mark.sample(1)
@both
def test_inherit_leaves_what_another_file_says_about_the_runtime(tmp_path, release):
    host = Host(tmp_path, release, f'{BASE}[{CRI}.containerd.runtimes.gpu]\nbase_runtime_spec = "/own.json"')
    host.node.install("50-gpu", GPU, inherit=True)
    assert host.value(f"{RUNTIMES}.gpu.base_runtime_spec") == "/own.json"
    assert host.value(f"{RUNTIMES}.gpu.options.SystemdCgroup") is True


def test_a_cni_folder_takes_the_key_that_the_node_uses(tmp_path):
    host = Host(tmp_path, "2.1", f'version = 3\n[{RUNTIME}.cni]\nbin_dir = "/old"')
    host.node.install("50-cni", tomli.loads(f'[{CRI}.cni]\nbin_dir = "/new"'))
    assert (host.value(f"{RUNTIME}.cni.bin_dir"), host.codes()) == ("/new", [])


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "", ".", "..", ".hidden", "a\n", "zzzz-confmerge", "a*", None]
)
def test_a_name_stays_in_the_folder(tmp_path, name):
    host = Host(tmp_path, "2.1")
    assert "cannot name" in refusal(host, lambda: host.node.install(name, GPU)).message
    assert "cannot name" in refusal(host, lambda: host.node.remove(name)).message


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    host = Host(tmp_path, "1.7", IMPORTING, {"conf.d/10-theirs.toml": ""})
    host.node.install("50-gpu", GPU)
    shutil.copy(host.folder / "conf.d/50-gpu.toml", host.folder / "conf.d/51-copy.toml")
    for name in ("10-theirs", "51-copy"):
        assert refusal(host, lambda name=name: host.node.remove(name)).code == "not-ours"
        assert refusal(host, lambda name=name: host.node.install(name, KATA)).code == "not-ours"
    write(host.folder, {"conf.d/51-copy.toml": '# confmerge: {"format": 2}\n'})
    assert refusal(host, host.node.sync).code == "newer-format"


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "distro", [row for row in DISTROS.values() if row.drop_ins], ids=lambda row: row.name
)
@both
def test_a_regenerated_main_file_is_never_edited(tmp_path, distro, release):
    write(tmp_path, {distro.main[1:]: "version = 2\n"})
    node, before = containerd.Node(release, tmp_path, distro=distro.name), snapshot(tmp_path)
    with pytest.raises(ConfigError) as caught:
        node.install("50-gpu", GPU)
    assert (caught.value.code, snapshot(tmp_path)) == ("regenerated-file", before)
    advised = re.search(r"(?i)imports = \[.*?\]", caught.value.help)[0]
    write(tmp_path, {distro.main[1:]: f"version = {3 if release == '2.1' else 2}\n{advised}\n"})
    assert f"{distro.drop_ins[release == '2.1']}/50-gpu.toml" in node.install("50-gpu", GPU).files


@pytest.mark.slow
def test_command(tmp_path):
    host = Host(tmp_path, "2.1")
    text = merge(KATA).to_toml()
    dry = command("install", "60-kata", "-", "--dry-run", *host.options(), input=text)
    assert (dry.returncode, host.files()) == (0, host.at_first)
    assert "+++ /etc/containerd/conf.d/60-kata.toml" in dry.stdout
    assert "runtimes.kata.runtime_type\n    + " in dry.stdout
    for changed in (True, False):
        result = json.loads(
            command("install", "60-kata", "-", "--format", "json", *host.options(), input=text).stdout
        )
        assert (result["changed"], result["restart_required"], len(result["files"])) == (
            changed,
            changed,
            2 * changed,
        )
    assert command("sync", *host.options()).stdout == "changed: false\nrestart_required: false\n"
    assert command("install", "x", "-", *host.options(), input="typo = 1").returncode == 2
    assert command("remove", "60-kata", *host.options()).returncode == 0
    assert host.files() == host.at_first


@pytest.mark.parametrize("stored", sorted((FIXTURES / "installed").iterdir()), ids=lambda path: path.name)
def test_what_each_format_version_stored_still_opens_whole(tmp_path, stored):
    shutil.copytree(stored, tmp_path / "etc/containerd")
    host = Host(tmp_path, "1.7", None)
    assert (host.codes(), host.value(f"{RUNTIMES}.gpu.options.SystemdCgroup")) == ([], True)
    assert not host.node.plan_sync().restart_required
    for name in ("50-gpu", "60-kata"):
        assert host.node.remove(name).changed
    assert snapshot(host.folder) == {"config.toml": BASE.encode()}


def test_removal_keeps_a_setting_that_has_come_to_lean_on_the_drop_in(tmp_path):
    host = Host(tmp_path, "2.1", "version = 2\n")
    host.node.install("60-kata", KATA)
    write(host.folder, {"conf.d/10.toml": f'[{CRI}.containerd]\nsnapshotter = "native"'})
    error = refusal(host, lambda: host.node.remove("60-kata"))
    assert (error.code, error.origin.short) == ("side-effect", "/etc/containerd/conf.d/10.toml:2")


def test_writes_in_an_unsafe_order_would_be_caught(tmp_path, monkeypatch):
    host, ordered = Host(tmp_path, "1.7", IMPORTING), plans.ordered_writes
    monkeypatch.setattr(plans, "ordered_writes", lambda *arguments: ordered(*arguments)[::-1])
    assert refusal(host, lambda: host.node.install("50-gpu", GPU)).code == "unsafe-steps"


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        ({}, "sets nothing"),
        ("/no/such/fragment.toml", "does not exist"),
        ("a = 1\n", "parse the text first"),
        (tomli.loads(f'{CRI}.sandbox_image = "a"\n{IMAGES}.pinned_images.sandbox = "b"'), "two names"),
        (GPU, "no runc-type default runtime"),
    ],
    ids=["empty", "missing", "text", "two names", "no parent"],
)
def test_fragments_that_cannot_be_installed(tmp_path, fragment, cause):
    host = Host(tmp_path, "2.1", f'version = 3\n[{RUNTIMES}.runc]\nruntime_type = "io.containerd.kata.v2"')
    assert cause in str(refusal(host, lambda: host.node.install("50-a", fragment, inherit=True)))


def test_a_refusal_on_a_bare_root_makes_no_folder(tmp_path):
    node = containerd.Node("2.1", tmp_path)
    with pytest.raises(ConfigError, match="typo would not be in effect"):
        node.install("50-a", {"typo": 1})
    assert not node.remove("50-a").changed
    assert snapshot(tmp_path) == {}


@both
def test_warnings_and_refusals_point_at_the_fragment(tmp_path, release):
    host, fragment = Host(tmp_path / "node", release), tmp_path / "ours.toml"
    fragment.write_text('# ours\n[grpc]\naddress = "a.sock"')
    (warning,) = host.node.plan_install("50-a", fragment).warnings
    assert (warning.origin.short, warning.source_line) == (f"{fragment}:3", 'address = "a.sock"')
    fragment.write_text(f"[{CRI}.cni]\nbin_dir = 3")
    assert refusal(host, lambda: host.node.install("50-a", fragment)).origin.short == f"{fragment}:2"


@pytest.mark.sample(1)
@both
def test_changes_name_the_drop_in_and_not_its_generated_copy(tmp_path, release):
    node, drop_in = Host(tmp_path, release).node, "/etc/containerd/conf.d/50-gpu.toml"
    plan = node.plan_install("50-gpu", GPU)
    assert {change.after_origin.file for change in plan.changes} == {drop_in}
    plan.apply()
    assert {change.before_origin.file for change in node.plan_remove("50-gpu").changes} == {drop_in}


def test_removing_by_a_wrong_name_says_what_is_installed(tmp_path, run):
    host = Host(tmp_path, "2.1", IMPORTING)
    assert run("remove", "cache", *host.options())[::2] == (0, "")
    host.node.install("50-gpu", GPU)
    host.node.add_mirror("cache", "docker.io", "https://cache.example")
    code, _, errors = run("remove", "cache", *host.options())
    assert (code, errors.partition("goes with ")[2]) == (0, "`remove 50-gpu`, `registry remove cache`\n")
    (note,) = host.node.remove("cache").plan_warnings
    assert (note.code, f"{note}\n") == ("nothing-to-remove", errors)
    assert "`remove 50-gpu`" in run("registry", "remove", "50-gpu", *host.options())[2]
    assert run("remove", "50-gpu", *host.options())[::2] == (0, "")
