"""Each public function and class has an example in its docstring, which runs in fixtures/docstrings."""

import doctest
import inspect
import pkgutil
import shutil
from importlib import import_module

import pytest

import confmerge

from support import FIXTURES

SUBPACKAGES = {
    name: import_module(f"confmerge.{name}")
    for _, name, _ in pkgutil.iter_modules(confmerge.__path__)
    if not name.startswith("_")
}
PUBLIC = {
    f"{package.__name__}.{name}": (package, thing)
    for package in [confmerge, *SUBPACKAGES.values()]
    for name in getattr(package, "__all__", ())
    if inspect.isfunction(thing := getattr(package, name)) or inspect.isclass(thing)
}


def test_the_public_names_are_found():
    assert {"confmerge.load", "confmerge.containerd.Node", "confmerge.cni.Route"} <= PUBLIC.keys()


@pytest.mark.parametrize("name", PUBLIC)
def test_example(name, tmp_path, monkeypatch):
    """An example may use its own package's public names, `confmerge`, and a subpackage such as `cni`."""
    package, thing = PUBLIC[name]
    assert ">>> " in (thing.__doc__ or ""), f"{name} needs an example in its docstring"
    names = {"confmerge": confmerge, **SUBPACKAGES, **{own: getattr(package, own) for own in package.__all__}}
    for docstring in doctest.DocTestFinder().find(thing, name, globs=names):  # a class's methods too
        if docstring.examples:
            monkeypatch.chdir(shutil.copytree(FIXTURES / "docstrings", tmp_path / docstring.name))
            assert not doctest.DocTestRunner(verbose=False).run(docstring).failed
