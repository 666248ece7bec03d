"""The examples in the README and the docs are run. docs/reference/cni.md has its own test."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_origin

import pytest
import tomli

import confmerge
from confmerge import containerd

from support import IMPORTS, PROJECT, leaves, write

PAGES = {path.name: path for path in [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]}


def text(page):
    return PAGES[page].read_text("utf-8")


def blocks(language):
    pattern = rf"(?ms)^```{language}\n(.*?)^```"
    return [
        pytest.param(block, id=page)
        for page in PAGES
        if page != "cni.md"
        for block in re.findall(pattern, text(page))
    ]


MERGE_ROWS = re.findall(r"(?m)^\| (.*?) \|(?: .* \|)? `(.*?)` \| `(.*?)` \| `(.*?)` \|$", text("merging.md"))


@pytest.mark.parametrize(
    ("first", "earlier", "later", "result"), MERGE_ROWS, ids=[row[0] for row in MERGE_ROWS]
)
def test_merge_table(tmp_path, first, earlier, later, result):
    strategy = re.fullmatch("`([^`]*)`", first)
    rules = strategy and confmerge.Rules({"a": eval(strategy[1], {"by_key": confmerge.by_key})})
    main = write(tmp_path, {"config.toml": IMPORTS + earlier, "conf.d/a.toml": later})
    assert leaves(confmerge.load(main, rules=rules).to_dict()) == leaves(tomli.loads(result))


def test_no_row_of_the_merge_tables_is_missed():
    assert len(MERGE_ROWS) == len(re.findall(r"(?m)^\|.*` \|$", text("merging.md"))) > 10


@pytest.mark.sample(5)
@pytest.mark.parametrize("block", blocks("console"))
def test_console_output_is_real(block, tmp_path):
    commands = re.findall(r"(?m)^\$ (.*)$", block)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = "exec 2>&1\n" + "\n".join(commands)
    environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        ["sh", "-c", script], cwd=PROJECT, env=environment, capture_output=True, text=True, check=False
    )
    shown = re.sub(r"(?m)^\$ .*\n", "", block)
    assert (
        done.stdout.startswith(shown.removesuffix("...\n"))
        if shown.endswith("...\n")
        else done.stdout == shown
    )


@pytest.mark.sample(2)
@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples(block, pytester, monkeypatch):
    assert "assert" in block
    if "def test_" in block:
        pytester.makepyfile(block)
        assert pytester.runpytest_subprocess().ret == 0
    else:
        monkeypatch.chdir(PROJECT)
        exec(block, {})


@pytest.mark.parametrize("package", [confmerge, containerd], ids=lambda package: package.__name__)
def test_each_public_name_is_documented(package):
    assert sorted(package.__all__) == dir(package)
    for name in package.__all__:
        thing = getattr(package, name)
        assert get_origin(thing) or inspect.getdoc(thing)  # a type alias cannot have a docstring
        assert re.search(rf"`{name}\b", text("api.md"))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
