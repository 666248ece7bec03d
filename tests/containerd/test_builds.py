"""`--containerd auto`, a binary's path, and vendors' builds."""

import os
import subprocess

import pytest
import tomli

import confmerge
from confmerge import ConfigError, containerd
from confmerge._host import binaries

from support import CRI, IMAGES, real_builds, write

MAIN = "/etc/containerd/config.toml"
K3S = "var/lib/rancher/k3s"
STARGZ = 'plugins."io.containerd.snapshotter.v1.stargz"'
USES_STARGZ = f"""version = 3
{IMAGES} = {{ snapshotter = "stargz", disable_snapshot_annotations = false }}
{STARGZ}.cri_keychain.enable_keychain = true
"""


def program(root, path, text):
    write(root, {path: f"#!/bin/sh\n{text}\n"})
    (root / path).chmod(0o755)
    return root / path


def build(root, path, release, changes="", without=()):
    """A program that answers as a containerd whose defaults are changed."""
    empty = write(root / "empty", {"config.toml": ""})
    defaults = containerd.load(empty, release, defaults=True)
    printed = confmerge.merge(defaults.to_dict(), tomli.loads(changes)).to_dict()
    printed["plugins"] = {name: table for name, table in printed["plugins"].items() if name not in without}
    answer = f"cat <<'END'\n{confmerge.merge(printed).to_toml()}END"
    line = f"containerd github.com/containerd/containerd v{release} 0123abc"
    return program(root, path, f'if [ "$*" = --version ]; then echo {line}; exit; fi\n{answer}')


def codes(findings):
    return [found.code for found in findings if found.severity != "note"]


@pytest.fixture
def node(tmp_path):
    build(tmp_path, "usr/bin/containerd", "1.7.27", f'{CRI}.cni.bin_dir = "/usr/lib/cni"')
    write(tmp_path, {MAIN[1:]: "version = 2\n"})
    return tmp_path


@pytest.mark.parametrize("release", ["auto", "/usr/bin/containerd", "{root}/usr/bin/containerd"])
def test_the_binary_gives_its_own_defaults(node, release):
    config = containerd.load(MAIN, release.format(root=node), root=node, defaults=True)
    assert config.value(f"{CRI}.cni.bin_dir") == "/usr/lib/cni"
    assert (
        containerd.load(MAIN, "1.7.27", root=node, defaults=True).value(f"{CRI}.cni.bin_dir")
        == "/opt/cni/bin"
    )


def test_auto_takes_the_binary_that_the_unit_starts(node):
    build(node, "opt/bin/containerd", "2.1.4")
    write(node, {"etc/systemd/system/containerd.service": "[Service]\nExecStart=/opt/bin/containerd\n"})
    write(node, {MAIN[1:]: "typo = 1"})
    assert [found.releases for found in containerd.check(MAIN, "auto", root=node)] == [("2.1.4",)]


def test_beside_a_distribution_auto_takes_the_binary_that_reads_the_file(node):
    build(node, f"{K3S}/data/current/bin/containerd", "2.1.5-k3s1")
    theirs = f"/{K3S}/agent/etc/containerd/config.toml"
    write(node, {theirs[1:]: "typo = 1", MAIN[1:]: "typo = 1"})
    releases = [containerd.check(main, "auto", root=node)[0].releases for main in (theirs, MAIN)]
    assert releases == [("2.1.5",), ("1.7.27",)]


def test_a_plugin_that_the_build_adds_is_known_with_its_defaults(tmp_path):
    binary = build(
        tmp_path, "containerd", "2.1.4", f"{STARGZ} = {{ noprefetch = false, cri_keychain.path = 'a' }}"
    )
    main = write(tmp_path, {"config.toml": USES_STARGZ})
    assert codes(containerd.check(main, "2.1.4")) == ["missing-plugin", "unknown-plugin"]
    assert containerd.check(main, binary) == []
    assert containerd.load(main, binary, defaults=True).value(STARGZ) == {
        "noprefetch": False,
        "cri_keychain": {"path": "a", "enable_keychain": True},
    }


def test_a_plugin_that_the_build_leaves_out_is_missing(tmp_path):
    binary = build(tmp_path, "containerd", "2.0.4", without=["io.containerd.snapshotter.v1.zfs"])
    main = write(tmp_path, {"config.toml": f'version = 3\n{IMAGES}.snapshotter = "zfs"'})
    assert containerd.check(main, "2.0.4") == []
    (found,) = containerd.check(main, binary)
    assert (found.code, found.help.partition(";")[0]) == ("missing-plugin", "this build leaves it out")


def test_the_binary_tells_the_architecture(tmp_path):
    entry = '{ platform = "linux/arm64", snapshotter = "overlayfs" }'
    main = write(
        tmp_path, {"config.toml": f'plugins."io.containerd.transfer.v1.local".unpack_config = [{entry}]'}
    )
    assert codes(containerd.check(main, "2.1.4")) == []
    assert codes(containerd.check(main, build(tmp_path, "containerd", "2.1.4"))) == ["missing-plugin"]


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("main", "release", "distro"),
    [
        (MAIN, "containerd://2.1.5-k3s1", None),
        (f"/{K3S}/agent/etc/containerd/config.toml", "2.1", None),
        (f"/{K3S}/agent/etc/containerd/config.toml", None, None),
        (MAIN, "2.1", "k3s"),
    ],
    ids=["release-string", "path", "path-on-every-release", "named"],
)
def test_k3s_brings_its_additions(tmp_path, main, release, distro):
    mirror = '[plugins."io.containerd.cri.v1.images".registry.mirrors."a.example"]\n'
    text = (
        USES_STARGZ.replace(IMAGES, "#") + f'[{IMAGES}]\nsnapshotter = "stargz"\n{mirror}rewrite."^a" = "b"'
    )
    write(tmp_path, {main[1:]: text, "other.toml": text})
    assert codes(containerd.check(main, release, root=tmp_path, distro=distro)) == []
    assert len(codes(containerd.check("/other.toml", "2.1", root=tmp_path))) == 3


def test_a_proxy_may_take_the_name_of_a_plugin_that_the_vendor_may_have(tmp_path):
    main = write(tmp_path, {"config.toml": 'proxy_plugins.stargz = { type = "snapshot", address = "/a" }'})
    assert containerd.check(main, "2.1.5-k3s1") == []
    binary = build(tmp_path, "containerd", "2.1.5-k3s1", f"{STARGZ}.noprefetch = false")
    assert codes(containerd.check(main, binary)) == ["proxy-plugin-name"]


def test_debians_release_string_brings_its_cni_folder(tmp_path):
    main = write(tmp_path, {"config.toml": ""})
    assert (
        containerd.load(main, "containerd://1.7.24~ds1", defaults=True).value(f"{CRI}.cni.bin_dir")
        == "/usr/lib/cni"
    )


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "words",
    [
        "dump",
        "files",
        "check",
        "get version --defaults",
        "explain version",
        "diff --to auto",
        "migrate --to-version 2",
        "registry resolve nginx",
        "install 50-a {root}/a.toml",
        "remove 50-a",
        "sync",
    ],
)
def test_every_command_takes_auto(run, node, words):
    write(node, {"a.toml": "oom_score = 1"})
    code, _, errors = run(*words.format(root=node).split(), "--root", node, "--containerd", "auto")
    assert (code, "error:" in errors) == (0, False)


def test_nothing_is_run_unless_it_is_asked_for(tmp_path):
    program(tmp_path, "usr/bin/containerd", f"touch {tmp_path}/ran")
    write(tmp_path, {MAIN[1:]: "version = 2"})
    assert containerd.check(MAIN, root=tmp_path) == containerd.check(MAIN, "2.1", root=tmp_path) == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo runc version 1.2.0", "it is not containerd"),
        ("echo containerd github.com/containerd/containerd v1.4.3 a", "1.4.3 is not supported"),
        ("echo containerd github.com/containerd/containerd v2.1.0 a", "printed no containerd config"),
        ("echo no such flag >&2; exit 3", "ended with code 3: no such flag"),
        ("exec yes", "no complete answer"),
        ("sleep 60 & wait", "no complete answer"),
    ],
    ids=["another-program", "too-old", "no-config", "fails", "floods", "hangs"],
)
def test_a_binary_that_does_not_answer_is_named(tmp_path, monkeypatch, script, said):
    monkeypatch.setattr(binaries, "_SECONDS", 0.2 if "sleep" in script else 10)
    program(tmp_path, "usr/bin/containerd", script)
    with pytest.raises(ConfigError, match=said) as refusal:
        containerd.check(MAIN, "auto", root=tmp_path)
    assert (refusal.value.code, refusal.value.file) == ("unusable-binary", "/usr/bin/containerd")


@pytest.mark.parametrize("release", ["auto", "/no/containerd", "./no-containerd"])
def test_a_missing_binary_is_no_guess(tmp_path, release):
    with pytest.raises(ConfigError) as refusal:
        containerd.check(MAIN, release, root=tmp_path)
    assert refusal.value.code == "no-binary"


def test_a_path_that_only_this_machine_has_is_run_with_a_warning(tmp_path):
    write(tmp_path, {f"host{MAIN}": "version = 3"})
    with pytest.warns(UserWarning, match="this machine's own is asked"):
        assert containerd.check(MAIN, build(tmp_path, "new", "2.1.4"), root=tmp_path / "host") == []


@pytest.mark.parametrize("real", real_builds())
def test_a_real_builds_defaults_are_those_that_it_prints(real, tmp_path):
    printed = tomli.loads(subprocess.check_output([real.path, "config", "default"], text=True))
    del printed["imports"]
    assert (
        containerd.load(write(tmp_path, {"config.toml": ""}), real.path, defaults=True).to_dict() == printed
    )


@pytest.mark.parametrize("real", real_builds("1.7"))
def test_a_dynamic_binary_runs_on_the_libraries_of_its_own_root(real, tmp_path):
    """Its loader and its C library get names that this machine lacks."""
    binary = real.path
    needed = [word for word in subprocess.check_output(["ldd", binary], text=True).split() if word[0] == "/"]

    def renamed(data):
        return data.replace(b"ld-linux", b"ld-other").replace(b"libc.so.6", b"libq.so.6")

    for source in (binary, *needed):
        name = os.fsdecode(renamed(os.fsencode(os.path.basename(source))))
        place = "usr/bin/containerd" if source is binary else f"usr/lib/cpu-linux/{name}"
        write(tmp_path, {place: ""})
        with open(source, "rb") as file:
            (tmp_path / place).write_bytes(renamed(file.read()))
        (tmp_path / place).chmod(0o755)
        if name.startswith("ld-"):  # as on Debian, an absolute link that leads out of a mounted root
            link = tmp_path / os.path.dirname(source)[1:] / name
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(f"/{place}")
    write(tmp_path, {MAIN[1:]: "version = 2"})
    assert containerd.check(MAIN, "auto", root=tmp_path) == []
    with pytest.raises(ConfigError, match="loader"):
        containerd.check(tmp_path / MAIN[1:], tmp_path / "usr/bin/containerd")
