"""Random trees against real binaries. Set REAL_SEEDS for a longer run."""

import os

import pytest

import confmerge
from confmerge import containerd

from random_trees import random_tree
from support import leaves, real_builds, write

SEEDS = range(int(os.environ.get("REAL_SEEDS", "150")))


@pytest.mark.parametrize("build", real_builds("2.1"))
def test_containerd_makes_the_same_of_our_merge_as_of_the_tree(tmp_path, build):
    compared = 0
    for seed in SEEDS:
        files = random_tree(seed, versions=[(2, 3, None)[seed % 3]], odd=0)
        if seed % 3 == 2 and any("grpc.v1.cri" in text for text in files.values()):
            continue  # with short and long names in one file, containerd picks either at random
        main = write(tmp_path / str(seed), files)
        merged = write(tmp_path / "merged", {"config.toml": confmerge.load(main).to_toml()})
        of_tree, of_merge = build.dump(main), build.dump(merged)
        assert (of_tree and leaves(of_tree)) == (of_merge and leaves(of_merge)), f"seed {seed}"
        compared += of_tree is not None
    assert compared > len(SEEDS) / 2


def without_runtime_name(key):
    return (*key[:4], "runc", *key[5:]) if key[3:4] == ("runtimes",) else key


@pytest.mark.parametrize("build", real_builds(["1.6", "1.7", "2."]))
def test_we_predict_what_the_files_change(tmp_path, build):
    """Distributions patch defaults and leave keys out, so each side is measured against its own."""
    theirs = leaves(build.defaults)
    ours = leaves(
        containerd.load(write(tmp_path, {"config.toml": ""}), build.release, defaults=True).to_dict()
    )
    one_sided = theirs.keys() ^ ours.keys()
    compared = 0
    for seed in SEEDS:
        folder = tmp_path / str(seed)
        main = write(folder, random_tree(seed, odd=0, folder=f"{folder}/" if seed % 4 else ""))
        real = build.dump(main)
        try:
            config = containerd.load(main, build.release, defaults=True)
        except confmerge.ConfigError as error:
            assert real is None, f"seed {seed}: {error}"
            continue
        assert real is not None, f"seed {seed}"
        predicted = {
            key: value if config.origin(key).line or value != ours.get(key) else theirs.get(key, value)
            for key, value in leaves(config.to_dict()).items()
        }
        real, predicted = (
            {key: value for key, value in side.items() if without_runtime_name(key) not in one_sided}
            for side in (leaves(real), predicted)
        )
        assert predicted == real, f"seed {seed}"
        compared += 1
    assert compared > len(SEEDS) / 3
