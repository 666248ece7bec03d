"""The examples in the README and the reference are run. The guides and cni.md have tests of their own."""

import inspect
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import tomli

import confmerge
from confmerge import containerd
from confmerge.cli.parser import whole_parser

from reference import api, generated
from reference.markdown import anchor
from support import IMPORTS, PROJECT, leaves, write

PAGES = {
    str(path.relative_to(PROJECT)): path
    for path in sorted(
        [*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md"), *PROJECT.glob("examples/*/*.md")]
    )
}
RUN_ELSEWHERE = ("docs/guides/", "docs/reference/cni.md", "CONTRIBUTING.md")


def text(page):
    return PAGES[page].read_text("utf-8")


def blocks(language):
    pattern = rf"(?ms)^```{language}\n(.*?)^```"
    return [
        pytest.param(block, id=page)
        for page in PAGES
        if not page.startswith(RUN_ELSEWHERE)
        for block in re.findall(pattern, text(page))
    ]


MERGING = text("docs/reference/merging.md")
MERGE_ROWS = re.findall(r"(?m)^\| (.*?) \|(?: .* \|)? `(.*?)` \| `(.*?)` \| `(.*?)` \|$", MERGING)


@pytest.mark.parametrize(
    ("first", "earlier", "later", "result"), MERGE_ROWS, ids=[row[0] for row in MERGE_ROWS]
)
def test_merge_table(tmp_path, first, earlier, later, result):
    strategy = re.fullmatch("`([^`]*)`", first)
    rules = strategy and confmerge.Rules({"a": eval(strategy[1], {"by_key": confmerge.by_key})})
    main = write(tmp_path, {"config.toml": IMPORTS + earlier, "conf.d/a.toml": later})
    assert leaves(confmerge.load(main, rules=rules).to_dict()) == leaves(tomli.loads(result))


def test_no_row_of_the_merge_tables_is_missed():
    assert len(MERGE_ROWS) == len(re.findall(r"(?m)^\|.*` \|$", MERGING)) > 10


@pytest.mark.sample(2)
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


def test_each_command_that_needs_a_real_node_at_least_parses():
    shell = "".join(block for page in PAGES for block in re.findall(r"(?ms)^```sh\n(.*?)^```", text(page)))
    lines = re.findall(r"(?m)(?:^|sudo |\| )confmerge ([^>\n]*)", shell.replace("\\\n", ""))
    assert len(lines) > 40
    parser = whole_parser()
    for line in lines:
        assert parser.parse_args(shlex.split(line)).run


def test_the_generated_files_are_up_to_date():
    stale = [name for name, made in generated().items() if (PROJECT / name).read_text("utf-8") != made]
    assert stale == [], "run: python tests/write_reference.py"


@pytest.mark.parametrize(
    "name", ["", ".containerd", ".systems", ".systems.systemd", ".cni", ".settings", ".testing"]
)
def test_each_public_name_is_in_the_reference(name):
    package = import_module(f"confmerge{name}")
    listed = list(api.listed().values())
    assert [own for own in package.__all__ if getattr(package, own) not in listed] == []


@pytest.mark.parametrize("package", [confmerge, containerd], ids=lambda package: package.__name__)
def test_a_package_shows_only_its_public_names(package):
    assert sorted(package.__all__) == dir(package)


def test_each_public_method_has_a_docstring():
    classes = [thing for thing in api.listed().values() if inspect.isclass(thing)]
    methods = [member for cls in classes for _, member in api.members(cls) if inspect.isfunction(member)]
    assert len(methods) > 50
    assert [method.__qualname__ for method in methods if not inspect.getdoc(method)] == []


def test_the_readme_links_to_each_page():
    links = text("README.md") + text("docs/reference/python.md") + text("docs/reference/codes.md")
    pages = [re.sub("^docs/reference/", "", page) for page in PAGES if page.startswith("docs/")]
    assert [page for page in pages if page not in links] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if heading:
            assert heading in map(anchor, re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")))
