"""The library is a guest in its caller's process, and leaves the cycle collector as it is."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import confmerge
from confmerge.cli import main

from hosts import GPU, Host


@pytest.fixture
def collector_calls(monkeypatch):
    calls = []
    for name in ("disable", "enable", "collect", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: calls.append(name))
    return calls


@pytest.mark.slow
def test_threads_load_check_and_install_without_touching_the_collector(tmp_path, collector_calls):
    host = Host(tmp_path, "1.7")

    def work(number):
        host.node.install(f"5{number}-gpu", GPU)  # the threads wait for each other's lock
        return confmerge.merge({"a": 0}, {"a": number})["a"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 1, 2, 3]
    assert host.config().to_toml(show_origin=True)
    assert host.codes() == []
    assert main(["dump", "--root", str(tmp_path)]) == 0
    assert collector_calls == []


def test_the_command_makes_collections_rare_in_a_process_of_its_own(tmp_path):
    script = "import gc, confmerge.cli; confmerge.cli.main(); print(gc.get_threshold()[0])"
    line = [sys.executable, "-c", script, "files", Host(tmp_path, "2.1").main]
    assert subprocess.check_output(line, text=True).endswith("config.toml\n100000\n")
