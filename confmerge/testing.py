"""The pytest plugin. pytest loads it on every run, so the library is imported only inside fixtures."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .sandbox import ConfigTree, ContainerdNode


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "containerd(*releases): run containerd_node once for each release")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "containerd_release" in metafunc.fixturenames:
        from .containerd.releases import RECORDED

        marker = metafunc.definition.get_closest_marker("containerd")
        metafunc.parametrize(
            "containerd_release", marker.args if marker and marker.args else RECORDED, indirect=True
        )


@pytest.fixture
def containerd_release(request: pytest.FixtureRequest) -> str:
    """Each release that `@pytest.mark.containerd(...)` names; without the mark, each recorded one."""
    release: str = request.param
    return release


@pytest.fixture
def config_tree(tmp_path_factory: pytest.TempPathFactory) -> "ConfigTree":
    """An empty `/etc/containerd` under a temporary root, with helpers to fill, load and check it."""
    from .sandbox import ConfigTree

    return ConfigTree(_new_root(tmp_path_factory))


@pytest.fixture
def containerd_node(tmp_path_factory: pytest.TempPathFactory, containerd_release: str) -> "ContainerdNode":
    """A temporary host root on which to install drop-ins, once for each release."""
    from .sandbox import ContainerdNode

    return ContainerdNode(_new_root(tmp_path_factory), containerd_release)


def _new_root(factory: pytest.TempPathFactory) -> Path:
    return factory.mktemp("host")
