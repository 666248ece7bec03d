"""Our classes that are quick to define behave as those of the standard library do."""

import inspect
import pickle
import typing

import pytest

from confmerge import Origin, Related


def test_a_named_tuple_has_its_defaults_methods_and_docstring():
    origin = Origin("a.toml", line=2)
    assert origin == ("a.toml", 2, None)
    assert str(origin._replace(column=3)) == "a.toml:2:3"
    assert not Origin.__doc__.startswith("Origin(")
    assert pickle.loads(pickle.dumps(origin)) == origin
    with pytest.raises(AttributeError):
        origin.line = 3


def test_a_named_tuple_has_its_annotations():
    assert typing.get_type_hints(Related) == {"origin": Origin, "message": str}
    assert inspect.signature(Related).parameters["message"].annotation == "str"
