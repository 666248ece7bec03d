"""`dump`, `get`, `explain` and `files` when no release is named: the node's own decides the merge."""

import json

import pytest

from confmerge.containerd._node import release

from support import CRI, MAIN, write

V2 = "version = 2\n"
IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'
PAUSE = f'{CRI}.sandbox_image = "a.example/pause:1"\n'
SELINUX = f"{CRI}.enable_selinux = true\n"
DROP_IN = "/etc/containerd/conf.d/a.toml"


def node(root, version, main=V2 + IMPORTS + PAUSE, drop_in=V2 + SELINUX):
    write(
        root, {MAIN[1:]: main, DROP_IN[1:]: drop_in, "usr/bin/containerd": f"#!/bin/sh\ntouch {root}/ran\n"}
    )
    (root / "usr/bin/containerd").chmod(0o755)
    if version:
        status = f"Package: containerd\nStatus: install ok installed\nVersion: {version}\n"
        write(root, {"var/lib/dpkg/status": status})
    return "--root", root


@pytest.mark.parametrize("config", [[], [MAIN]])
@pytest.mark.parametrize(
    ("version", "keeps", "warns"), [("1.7.24", False, False), ("2.1.9", True, False), (None, True, True)]
)
def test_the_merge_is_that_of_the_nodes_release(run, tmp_path, config, version, keeps, warns):
    line = *config, *node(tmp_path, version)
    code, output, errors = run("dump", *line, "--format", "json")
    cri = {"enable_selinux": True} | ({"sandbox_image": "a.example/pause:1"} if keeps else {})
    assert (code, json.loads(output)) == (0, {"version": 2, "plugins": {"io.containerd.grpc.v1.cri": cri}})
    assert ("it loses sandbox_image" in errors, bool(errors)) == (warns, warns)

    code, _, errors = run("get", f"{CRI}.sandbox_image", *line)
    assert (code, "it loses sandbox_image" in errors) == (0 if keeps else 1, warns)
    history = json.loads(run("explain", "sandbox_image", *line, "--format", "json")[1])["history"]
    assert [entry["outcome"] for entry in history] == ["effective" if keeps else "replaced"]
    assert not (tmp_path / "ran").exists()


def test_a_file_that_the_node_does_not_read_has_no_release(run, tmp_path):
    root = node(tmp_path, "1.7.24")
    write(tmp_path, {"srv/config.toml": V2 + IMPORTS + PAUSE})
    _, output, errors = run("dump", "/srv/config.toml", *root)
    assert "sandbox_image" in output and "it loses sandbox_image" in errors
    assert run("diff", MAIN, "/srv/config.toml", *root)[0] == 0  # both sides merge by the same rules


@pytest.mark.parametrize(
    ("version", "is_lost", "warns"), [("1.7.24", True, False), ("2.1.9", False, False), (None, False, True)]
)
def test_diff_shows_what_the_node_would_lose_to_a_new_drop_in(run, tmp_path, version, is_lost, warns):
    root = node(tmp_path, version, main=V2 + PAUSE)
    write(tmp_path, {"srv/config.toml": V2 + IMPORTS + PAUSE})
    code, output, errors = run("diff", MAIN, "/srv/config.toml", *root)
    assert (code, "sandbox_image" in output, "it loses sandbox_image" in errors) == (1, is_lost, warns)


@pytest.mark.parametrize(("version", "is_read"), [("1.6.20", False), ("1.7.24", True)])
def test_an_early_release_does_not_find_a_relative_globs_files(run, tmp_path, version, is_read):
    root = node(tmp_path, version, main=V2 + 'imports = ["conf.d/*.toml"]')
    assert (DROP_IN in run("files", *root)[1], "enable_selinux" in run("dump", *root)[1]) == (is_read,) * 2


@pytest.mark.parametrize("drop_in", ["oom_score = 1", V2 + PAUSE + SELINUX, "version = 3\n" + SELINUX])
def test_the_release_is_not_sought_where_1_x_has_no_other_answer(run, tmp_path, monkeypatch, drop_in):
    monkeypatch.delattr(release, "installed_build")
    code, output, errors = run("dump", *node(tmp_path, "1.7.24", drop_in=drop_in))
    assert (code, "sandbox_image" in output, errors) == (0, True, "")
