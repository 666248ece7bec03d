"""`registry resolve` finds the node's release as `set` does."""

from commands import run

from sound_nodes import PROGRAM, build, package


def resolve(root, *options):
    return run(["registry", "resolve", "nginx", "--root", str(root), *options], "json")


def test_the_release_comes_from_the_nodes_package(tmp_path):
    root = build(tmp_path, package("containerd", "1.7.24-1"))
    assert resolve(root) == (0, resolve(root, "--containerd", "1.7.24")[1], "")


def test_nothing_under_a_root_is_run_and_the_help_names_auto(tmp_path):
    root = build(tmp_path / "node", {"/usr/bin/containerd": f"{PROGRAM}touch {tmp_path}/ran\n"})
    code, _, errors = resolve(root)
    assert (code, "add --containerd auto" in errors, (tmp_path / "ran").exists()) == (2, True, False)
