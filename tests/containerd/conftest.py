import pytest

from confmerge import containerd
from confmerge.cli import main

from support import IMPORTS, write


@pytest.fixture
def load(tmp_path):
    def load(release, main, drop_in=None, **options):
        write(
            tmp_path,
            {"config.toml": main}
            if drop_in is None
            else {"config.toml": IMPORTS + main, "conf.d/a.toml": drop_in},
        )
        return containerd.load("/config.toml", release, root=tmp_path, **options)

    return load


@pytest.fixture
def run(capfd):
    """Run a command in this process: its exit code, its output and its errors."""

    def run(*arguments):
        return (main(list(map(str, arguments))), *capfd.readouterr())

    return run
