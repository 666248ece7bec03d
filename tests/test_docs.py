"""The examples in the README and the docs are run. docs/cni.md has its own test."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

import confmerge
from confmerge import containerd
from confmerge._checks.codes import CODES

from support import IMPORTS, PROJECT, leaves, write

PAGES = {path.name: path for path in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]}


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


@pytest.mark.parametrize(("code", "severity"), CODES["check"].items())
def test_each_finding_code_has_an_example_that_gives_just_that(tmp_path, code, severity):
    before, _, entry = text("check.md").partition(f"### `{code}`\n")
    assert re.findall(r"(?m)^## (\w+)", before)[-1].lower() == f"{severity}s"
    language, release, example = re.search(r"(?s)```(\w+)\n# containerd (\S+)\n(.*?)```", entry).groups()
    path, root = tmp_path / "config.toml", None
    if language == "sh":
        subprocess.run(["sh", "-c", example], cwd=tmp_path, check=True)
    elif example.startswith("# /"):  # a node, whose first file is the main one
        _, *parts = re.split(r"(?m)^# /(\S+\.toml)\n", example)
        write(tmp_path, dict(zip(parts[::2], parts[1::2])))
        path, root = parts[0], tmp_path
    else:
        main, *others = re.split(r"(?m)^# (\S+\.toml)\n", example)
        imports = IMPORTS if "# conf.d/" in example else ""
        write(tmp_path, {"config.toml": imports + main, **dict(zip(others[::2], others[1::2]))})
    findings = containerd.check(path, release, root=root)
    assert [
        (found.code, found.severity) for found in findings if found.severity != "note" or severity == "note"
    ] == [(code, severity)]
    assert all(found.help for found in findings)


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
        assert inspect.getdoc(getattr(package, name))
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
