"""A runtime's folder of networks."""

import json

import pytest
from commands import run

from confmerge import ConfigError, cni

from support import CRI, write

CHAIN = '{"cniVersion": "1.0.0", "name": "%s", "plugins": [{"type": "bridge"}]}'


def test_the_first_file_by_name_is_the_network(tmp_path):
    files = {"9.conflist": CHAIN % "a", "10.conflist": CHAIN % "b", "0.conflist.bak": "", "0.conf/a": ""}
    network = cni.load(write(tmp_path, files).parent)
    assert network["name"] == "b"
    assert [(found.code, found.file) for found in network.findings] == [
        ("cni-file-unused", f"{tmp_path}/9.conflist")
    ]


@pytest.mark.parametrize(
    ("name", "code"),
    [("a.json", "missing-key"), ("a.yaml", "no-such-network")],
    ids=["chain as json", "none"],
)
def test_the_suffix_decides(tmp_path, name, code):
    with pytest.raises(ConfigError) as caught:
        cni.load(write(tmp_path, {name: CHAIN % "a"}).parent)
    assert caught.value.code == code


def test_the_node_s_folder_is_the_default(tmp_path):
    main = f'version = 2\n[{CRI}.cni]\nconf_dir = "/nets"'
    write(tmp_path, {"etc/k0s/containerd.toml": main, "nets/a.conflist": CHAIN % "a"})
    assert json.loads(run(["cni", "dump", "--root", str(tmp_path)], "json")[1])["name"] == "a"
