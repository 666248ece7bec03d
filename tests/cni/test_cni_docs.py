"""docs/reference/cni.md says what the code does."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from confmerge import cni
from confmerge._model import limits as general
from confmerge.cli import main
from confmerge.cni import _limits as limits

from reference.codes import declarations, page_of

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/cni.md").read_text()
SESSIONS = re.findall(r"```console\n\$ confmerge (.*)\n([^\0]*?)```", PAGE)


@pytest.fixture(autouse=True)
def in_the_example(monkeypatch):
    monkeypatch.chdir(ROOT / "fixtures" / "cni" / "three-networks")


def test_commands(capsys):
    assert len(SESSIONS) == PAGE.count("```console") > 0
    for command, output in SESSIONS:
        words = command.removesuffix(" 2>/dev/null")
        assert main(shlex.split(words)) == 0
        out, err = capsys.readouterr()
        assert (out + err if words == command else out) == output


def test_python():
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(PAGE, {}, "cni.md", None, 0))
    assert (result.failed, result.attempted) == (0, PAGE.count("\n>>> "))


def test_every_finding_has_a_test():
    codes = [code for code, module in declarations() if page_of(code, module) == "cni"]
    assert len(codes) > 20
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert [code for code in codes if f'"{code}"' not in tests] == []


def test_every_name_and_limit_is_there():
    names = [*cni.__all__, *(name for name in vars(cni.RouteTable) if not name.startswith("_"))]
    api = (ROOT / "docs/reference/api/node.md").read_text().partition("\n## CNI\n")[2]
    assert [name for name in names if not re.search(rf"(?m)^(### cni\.|- `){name}\b", api)] == []
    stated = re.findall(r"\| ([\d,]+) \|", PAGE.partition("\n## Limits")[2])
    bounds = [limits.VALUES, general.EMBEDDED_CHARACTERS, limits.POD_VALUES]
    bounds += [limits.POD_VALUES, limits.RUN_VALUES, limits.POD_STEPS]
    assert stated == [f"{bound:,}" for bound in bounds]
