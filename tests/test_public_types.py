"""A typed program needs no private name, and importing the public names costs nothing until they are used."""

import ast
import inspect
import re
import subprocess
import sys
from functools import cached_property

import pytest

import confmerge
from confmerge import cni, containerd, testing
from confmerge.systems import systemd

from support import PROJECT

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (confmerge, containerd, cni, testing, systemd)
    for name in package.__all__
}
# Users get these from a function, so their constructors are not public.
NEVER_BUILT = {"Assignment", "Config", "Explanation", "Network", "Plan"}
NEVER_NAMED = {"ByKey"}  # the alias `Rule` covers it


def public_among(annotations):
    return [annotation for name, annotation in annotations.items() if not name.startswith("_")]


def annotations_of(thing):
    """The annotations of a function, or of a class's public attributes and methods."""
    if not inspect.isclass(thing):
        yield from public_among(thing.__annotations__ if inspect.isfunction(thing) else {})
        return
    for base in thing.__mro__:
        yield from public_among(vars(base).get("__annotations__", {}))
    for name, member in inspect.getmembers(thing):
        is_constructor = name == "__init__" and thing.__name__ not in NEVER_BUILT
        if is_constructor or name in ("__iter__", "__getitem__") or not name.startswith("_"):
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            yield from annotations_of(member)


def test_each_class_in_a_public_signature_is_public():
    sources = "".join(path.read_text("utf-8") for path in PROJECT.glob("confmerge/**/*.py"))
    private = set(re.findall(r"(?m)^class (\w+)", sources)) - {name.rpartition(".")[2] for name in PUBLIC}
    named = {
        (public, word)
        for public, thing in PUBLIC.items()
        for annotation in annotations_of(thing)
        for word in re.findall(r"\w+", str(annotation))
    }
    assert ("confmerge.containerd.Node", "Status") in named
    assert sorted(use for use in named if use[1] in private - NEVER_NAMED) == []


def test_a_class_in_two_packages_is_one_class():
    for name in ("Plan", "Result", "RestartError"):
        assert getattr(confmerge, name) is getattr(containerd, name)


def test_the_packages_import_none_of_their_names():
    script = "import sys, confmerge.containerd, confmerge.cni, confmerge.testing; print([*sys.modules])"
    modules = ast.literal_eval(subprocess.check_output([sys.executable, "-c", script], text=True))
    assert [name for name in modules if re.match(r"confmerge\..*\.", name)] == ["confmerge._model.lazy"]


@pytest.mark.slow
def test_a_typed_program_and_the_examples_in_the_docs_pass_strict_mypy(tmp_path):
    pytest.importorskip("mypy", reason="mypy is in the extra `lint`")
    pages = "".join(
        page.read_text("utf-8") for page in [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]
    )
    blocks = re.findall(r"(?ms)(?:Save this as `(\S+)`:\n\n)?^```python\n(.*?)^```", pages)
    for number, (name, block) in enumerate(blocks):
        # The examples' functions have no annotations, and their bodies are checked all the same.
        path = tmp_path / (name or f"example_{number}.py")
        path.write_text(f"# mypy: allow-untyped-defs, allow-untyped-calls\n{block}")
    line = [sys.executable, "-m", "mypy", "--strict", "tests/typed/program.py", *tmp_path.glob("*.py")]
    done = subprocess.run(line, cwd=PROJECT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
