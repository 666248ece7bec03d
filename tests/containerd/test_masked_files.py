"""A file that is a link to /dev/null is empty, and no write goes through the link."""

import pytest

import confmerge
from confmerge import containerd

from support import CRI, MAIN, real_builds, refused_on, write

TEXT = f"""version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
oom_score = 5
{CRI}.registry.config_path = "/etc/containerd/certs.d"
"""
DROP_IN = "/etc/containerd/conf.d/50-a.toml"
HOSTS = "/etc/containerd/certs.d/docker.io/hosts.toml"


def masked(root, *paths, target="/dev/null"):
    write(root, {MAIN[1:]: TEXT})
    for link in (root / path[1:] for path in paths):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return root


@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_a_node_with_masked_files_is_sound(tmp_path, release):
    node = containerd.Node(release, masked(tmp_path, DROP_IN, HOSTS))
    assert (node.load().files, node.load()["oom_score"], node.check()) == ([MAIN, DROP_IN], 5, [])
    assert len(containerd.resolve_image("nginx", MAIN, release, root=tmp_path).endpoints) == 1
    assert node.set("oom_score", 6).files == [MAIN]


def test_a_masked_file_is_empty_in_every_view(tmp_path):
    masked(tmp_path, DROP_IN, target="../../../dev/null")
    assert confmerge.load(MAIN, root=tmp_path).files == [MAIN, DROP_IN]
    local = masked(tmp_path, DROP_IN) / MAIN[1:]
    assert len(confmerge.load(local, node_path=MAIN).files) == 2
    masked(tmp_path, MAIN)
    assert confmerge.load(MAIN, root=tmp_path) == confmerge.load(local) == {}
    assert confmerge.load(local, node_path=MAIN) == confmerge.load("/dev/null", root=tmp_path) == {}
    assert confmerge.System("app", confmerge.File(MAIN)).load(root=tmp_path) == {}


def test_any_other_device_is_still_refused(tmp_path):
    (tmp_path / "config.toml").symlink_to("/dev/zero")
    with pytest.raises(confmerge.ConfigError, match="it is a device"):
        confmerge.load(tmp_path / "config.toml")


@pytest.mark.parametrize("has_device", [False, True])
def test_no_write_goes_through_the_link_or_replaces_it(tmp_path, has_device):
    write(tmp_path, {"dev/null": ""} if has_device else {})
    node = containerd.Node("2.1", masked(tmp_path, DROP_IN, HOSTS))
    assert refused_on(tmp_path, node.install, "50-a", {"oom_score": 1}).code == "not-ours"
    assert "masked" in refused_on(tmp_path, node.add_mirror, "m", "docker.io", "https://m.example").message
    assert containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path).apply().files == [MAIN]
    masked(tmp_path, MAIN)
    assert "masked" in refused_on(tmp_path, node.set, "oom_score", 1).message
    assert "masked" in refused_on(tmp_path, node.install, "60-b", {"oom_score": 1}).message
    assert all((tmp_path / path[1:]).is_symlink() for path in (MAIN, DROP_IN, HOSTS))


@pytest.mark.parametrize("build", real_builds())
def test_containerd_reads_a_masked_drop_in_as_empty(tmp_path, build):
    (tmp_path / "a.toml").symlink_to("/dev/null")
    main = write(tmp_path, {"config.toml": f'version = 2\nimports = ["{tmp_path}/a.toml"]\noom_score = 5'})
    assert build.dump(main)["oom_score"] == 5
    assert confmerge.load(main) == {"version": 2, "oom_score": 5}
