"""Today's code against each release in .ci/released. Run it with `pytest .ci/promises`.

Each release is exported from git, so the clone needs its history, and gets a Python environment of its own.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

PROJECT = Path(__file__).resolve().parents[2]
LINES = (PROJECT / ".ci/released").read_text().splitlines()
COMMITS = dict(line.split() for line in LINES if line and not line.startswith("#"))


class Version(NamedTuple):
    """One version of confmerge: its checkout, and a Python that has it installed."""

    checkout: Path
    python: Path

    def run(self, *arguments, cwd="/"):
        """`-I` keeps the working folder, which may hold another version, off the import path."""
        environment = {name: text for name, text in os.environ.items() if not name.startswith("CONFMERGE_")}
        line = [self.python, "-I", *map(str, arguments)]
        return subprocess.run(
            line, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=300, check=False
        )

    def command(self, *arguments, cwd="/"):
        return self.run("-m", "confmerge", *arguments, cwd=cwd)

    def package(self):
        return Path(self.run("-c", "import confmerge; print(confmerge.__path__[0])").stdout.strip())


@pytest.fixture(scope="session")
def today():
    version = Version(PROJECT, Path(sys.executable))
    assert version.package() == PROJECT / "confmerge", "install this checkout with `pip install -e`"
    return version


@pytest.fixture(scope="session", params=COMMITS.values(), ids=list(COMMITS))
def released(request, tmp_path_factory):
    checkout, environment = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("environment")
    archive = subprocess.check_output(["git", "archive", request.param], cwd=PROJECT)
    subprocess.run(["tar", "-x"], input=archive, cwd=checkout, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    version = Version(checkout, environment / "bin/python")
    pip = [sys.executable, "-m", "pip", "--python", version.python]
    subprocess.run([*pip, "install", "-q", "--no-compile", checkout, "PyYAML", "pytest"], check=True)
    assert environment in version.package().parents
    return version
