"""A `Config` can go to another process, and be copied, whatever loaded it."""

import copy
import pickle
import shutil

import pytest

import confmerge
from confmerge import ConfigError, Folders, Rules, System, containerd, merge
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER, systemd

from support import CRI, IMPORTS, write

KUBELET_HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
FILES = {
    "vendor/10.toml": "a = 0",
    "app/10.toml": "a = 1\nt.x = [1]",
    "app/20.yaml": "t: &t {y: null}\nu: *t\nday: 2020-01-01",
    "app/30.json": '{"a": 2}',
    "app/40.toml~": "a = 3",
    "app/README": "Put drop-ins here.",
    "deep/10.json": '{"a":' * 99 + "1" + "}" * 99,
    "deep/20.json": '{"a":' * 99 + "2" + "}" * 99,
    "config.toml": f'version = 2\n{IMPORTS}[{CRI}]\nsandbox_image = "p"\ntypo = 1',
    "conf.d/10.toml": "version = 2\noom_score = 1",
    "etc/crio/crio.conf.d/10": '[crio]\nroot = "/a"',
    "var/lib/kubelet/config.yaml": KUBELET_HEAD + "---\na: 1",
    "etc/kubernetes/kubelet.conf.d/10.conf": "maxPods: 1",
    "etc/NetworkManager/conf.d/old.txt": "[main]\nplugins=a",
    **{f"etc/NetworkManager/conf.d/{number}.conf": f"[main]\nplugins+=p{number}" for number in range(400)},
    "etc/NetworkManager/conf.d/last.conf": "[main]\nplugins=a",
    "etc/systemd/system/a.service": "[Service]\nEnvironment=A=1\nExecStart=/bin/a $A",
    "etc/systemd/system/a.service.d/10.conf.bak": "[Service]\nEnvironment=A=2",
}
APP = System("app", Folders("/vendor", "/app"), rules=Rules({"a": lambda a, b: a + b, "m": max}))
LOADS = {
    "application": lambda root: APP.load(root=root),
    "deep": lambda root: System("app", Folders("/deep")).load(root=root),
    "merge": lambda root: merge({"b": 1}, APP.load(root=root)),
    "load": lambda root: confmerge.load("/config.toml", root=root),
    "1.7": lambda root: containerd.load("/config.toml", "1.7", root=root),
    "2.1": lambda root: containerd.load("/config.toml", "2.1", root=root, defaults=True),
    "crio": lambda root: CRIO.load(root=root),
    "kubelet": lambda root: KUBELET.load(root=root),
    "networkmanager": lambda root: NETWORKMANAGER.load(root=root),
    "systemd": lambda root: systemd.load("a.service", root=root),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write(tmp_path_factory.mktemp("root"), FILES).parent


def described(config):
    return (
        config.to_json(show_origin=True),
        config.files,
        config.skipped,
        [str(config.explain([key])) for key in config],
    )


@pytest.mark.sample(2)
@pytest.mark.parametrize("load", LOADS.values(), ids=LOADS)
def test_a_config_pickles_and_copies_before_and_after_use(root, load):
    config = load(root)
    twins = [pickle.loads(pickle.dumps(config)), copy.deepcopy(config), copy.copy(config)]
    expected = described(config)
    twins += [pickle.loads(pickle.dumps(config, protocol=0)), copy.deepcopy(config)]
    assert [described(twin) for twin in twins] == [expected] * 5


def test_a_pickle_explains_unread_files_without_the_disk(tmp_path):
    write(tmp_path / "root", {"vendor/10.toml": "a = 0", "app/10.toml": "a = 1"})
    stored = pickle.dumps(APP.load(root=tmp_path / "root"))
    shutil.rmtree(tmp_path / "root")
    assert [entry.outcome for entry in pickle.loads(stored).explain("a")] == ["masked", "effective"]


def test_rules_survive_and_a_lambda_that_cannot_is_missed_aloud(root):
    config = APP.load(root=root)
    assert merge(copy.deepcopy(config), {"a": 10})["a"] == 13
    twin = pickle.loads(pickle.dumps(config))
    assert merge(twin, {"m": 2}, {"m": 1})["m"] == 2
    with pytest.raises(ConfigError, match="function that merges a could not be pickled"):
        merge(twin, {"a": 10})
