import gc
import os
import random
from collections import defaultdict

import pytest
from hypothesis import settings
from sampling import take_sample

from confmerge._host import sockets

pytest.register_assert_rewrite("support")
# Many tests start the command, which would compile itself anew each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A costly property takes a share of `max_examples`. Choose with --hypothesis-profile.
settings.register_profile("long", max_examples=10_000, deadline=None, derandomize=False, database=None)
settings.register_profile("quick", max_examples=200, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Hide the collected cases from the cycle collector, which takes over a second to walk them once."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before -m deselects
def pytest_collection_modifyitems(items):
    """Of a test marked `sample(N)`, all cases but N become `slow`. The same N stay in every run."""
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sample") and not item.get_closest_marker("skip"):
            cases[item.function].append(item)
    for group in cases.values():
        (size,) = group[0].get_closest_marker("sample").args
        for item in random.Random(0).sample(group, len(group))[size:]:
            item.add_marker("slow")


@pytest.hookimpl(specname="pytest_collection_modifyitems", trylast=True)  # after -m and -k deselect
def pytest_keep_the_sample_for_ci(config, items):
    """With CI_SAMPLE, only that many of the selected tests run."""
    if "CI_SAMPLE" in os.environ and items:
        kept = take_sample(items, name=lambda item: item.nodeid)
        config.hook.pytest_deselected(items=list(set(items) - set(kept)))
        items[:] = kept


def pytest_sessionfinish(session):
    """Under .ci/check, a run in which every test was skipped has checked nothing, and fails."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if (
        "CI_SEED" in os.environ
        and "PYTEST_XDIST_WORKER" not in os.environ
        and session.exitstatus == pytest.ExitCode.OK
        and not reporter.stats.get("passed")
    ):
        reporter.write_line("\nfailed: no test ran")
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


@pytest.fixture(autouse=True)
def _no_daemon_of_this_machine(monkeypatch):
    """A write without a root looks for containerd, and only a throwaway node's is for the tests to find."""
    listener = sockets.listener
    if not os.path.isdir("/run/.etc/upper"):
        monkeypatch.setattr(sockets, "listener", lambda path: None if path[:5] == "/run/" else listener(path))


@pytest.fixture(autouse=True)
def _no_release_from_the_environment(monkeypatch):
    monkeypatch.delenv("CONFMERGE_CONTAINERD", raising=False)
