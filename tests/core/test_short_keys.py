"""A KEY may be the last parts of one, or another config version's name."""

import json

import pytest
from commands import run

from support import CRI, IMAGES, IMPORTS, RUNTIME, write

RUNC = "containerd.runtimes.runc"
OLD = f"""version = 2
[grpc]
address = "/s"
[{CRI}]
sandbox_image = "pause:9"
cni.bin_dir = "/cni"
[{CRI}.{RUNC}]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true, root = "/r" }}
"""
NEW = f'version = 3\n[{IMAGES}]\npinned_images.sandbox = "pause:9"\n[{RUNTIME}]\ncni.bin_dirs = ["/cni"]\n'
TWO = OLD + f"[{CRI}.containerd.runtimes.gpu.options]\nSystemdCgroup = false\n"


@pytest.fixture
def ask(tmp_path):
    def ask(text, command, key, release=None, *more, form="text"):
        main = write(tmp_path, {"config.toml": text})
        return run([command, key, str(main), *(["--containerd", release] if release else []), *more], form)

    return ask


@pytest.mark.parametrize(
    ("text", "key", "release", "value"),
    [
        (OLD, "SystemdCgroup", None, "true"),
        (OLD, "SystemdCgroup", "2.1", "true"),
        (TWO, "gpu.options.SystemdCgroup", "1.7", "false"),
        (OLD, f"{CRI}.sandbox_image", "2.1", "pause:9"),
        (OLD, f"{IMAGES}.pinned_images.sandbox", "1.7", "pause:9"),
        (OLD, "plugins.cri.sandbox_image", "1.7", "pause:9"),
        (NEW, f"{CRI}.sandbox_image", None, "pause:9"),
        (NEW, "sandbox_image", "2.1", "pause:9"),
        (OLD, "grpc.address", "2.3", "/s"),
        (NEW, f"{CRI}.cni.bin_dir", "2.1", "/cni"),
        (NEW, "bin_dirs", "2.1", '["/cni"]'),
        (OLD, "bin_dirs", "1.7", '["/cni"]'),
        (NEW, "bin_dirs[0]", None, "/cni"),
    ],
    ids=lambda value: str(value)[-16:].strip(),
)
def test_get_finds_the_key_and_names_it(ask, text, key, release, value):
    code, printed, errors = ask(text, "get", key, release)
    assert (code, printed) == (0, value + "\n")
    assert errors.startswith("confmerge: note: the key is plugins.")


@pytest.mark.parametrize("release", [None, "1.7", "2.1"])
def test_an_unset_full_key_does_not_find_a_deeper_one(ask, release):
    assert ask(OLD, "get", "root", release)[:2] == (1, "")
    assert "/r" not in ask(OLD, "explain", "root", release)[1].split('"')


def test_a_key_that_the_release_has_is_not_taken_for_another(ask):
    assert ask(NEW, "get", f"{RUNTIME}.cni.bin_dir", "2.1")[:2] == (1, "")


@pytest.mark.parametrize("release", [None, "2.1"])
def test_an_old_name_that_no_release_reads_does_not_answer_for_the_new_one(ask, release):
    text = OLD.replace("version = 2", "version = 3")
    assert ask(text, "get", f"{IMAGES}.pinned_images.sandbox", release)[:2] == (1, "")


def test_a_unique_last_part_is_explained_as_the_full_key_is(ask):
    for text in (OLD, "version = 2"):
        short, full = (
            ask(text, "explain", key, "1.7", form="json")
            for key in ("SystemdCgroup", f"{CRI}.{RUNC}.options.SystemdCgroup")
        )
        assert short == full and short[0] == 0


def test_a_default_needs_the_flag(ask):
    code, printed, errors = ask("version = 2", "get", "SystemdCgroup", "1.7")
    assert (code, printed, "--defaults" in errors) == (1, "", True)
    assert ask("version = 2", "get", "SystemdCgroup", "1.7", "--defaults")[:2] == (0, "false\n")


def test_several_are_listed_by_get_and_shown_by_explain(ask):
    keys = [f"{CRI}.containerd.runtimes.{name}.options.SystemdCgroup" for name in ("runc", "gpu")]
    listing = "".join(f"  {key}\n" for key in keys)
    message = "confmerge: error: 2 keys match SystemdCgroup; give more of the one you mean\n"
    assert ask(TWO, "get", "SystemdCgroup") == (1, "", message + listing)
    code, printed, _ = ask(TWO, "explain", "SystemdCgroup", form="json")
    found = [(one["key"], one["value"]) for one in json.loads(printed)["keys"]]
    assert (code, found) == (0, [(keys[0], True), (keys[1], False)])
    assert all(f"{key} = " in ask(TWO, "explain", "SystemdCgroup")[1] for key in keys)


def test_a_lost_key_is_explained_and_has_no_value(ask, tmp_path):
    write(tmp_path, {"conf.d/a.toml": f"version = 2\n[{CRI}]\nenable_selinux = true"})
    assert "replaced" in ask(IMPORTS + OLD, "explain", "sandbox_image", "1.7")[1]
    code, printed, errors = ask(IMPORTS + OLD, "get", "sandbox_image", "1.7")
    assert (code, printed, "config.toml:6 sets it (replaced)" in errors) == (1, "", True)


@pytest.mark.parametrize(
    ("system", "name", "text", "key"),
    [
        ("plain", "a.yaml", "servers:\n- tls: {mode: x}", "mode"),
        ("crio", "crio.conf", '[crio.runtime]\ndefault_runtime = "x"', "default_runtime"),
        ("networkmanager", "nm.conf", "[main]\ndns=x", "dns"),
        ("systemd", "a.service", "[Service]\nEnvironment=A=x\nExecStart=/bin/true", "A"),
    ],
)
def test_other_systems(tmp_path, system, name, text, key):
    write(tmp_path, {f"etc/systemd/system/{name}": text})
    config = name if system == "systemd" else f"/etc/systemd/system/{name}"
    line = [key, config, "--system", system, "--root", str(tmp_path)]
    assert run(["get", *line], "text")[:2] == (0, "x\n")
    assert json.loads(run(["explain", *line], "json")[1])["value"] == "x"
