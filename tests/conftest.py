import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _no_release_from_the_environment(monkeypatch):
    monkeypatch.delenv("CONFMERGE_CONTAINERD", raising=False)
