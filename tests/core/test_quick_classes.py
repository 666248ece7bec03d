"""Our classes that are quick to define behave as those of the standard library do."""

import copy
import dataclasses
import inspect
import pickle
import typing

import pytest

from confmerge import Finding, Origin, Related
from confmerge._model.errors import ArgumentError
from confmerge._model.frozen import replace
from confmerge.cni import Route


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


FINDING = Finding("unknown-key", "warning", Origin("a.toml"), "what is wrong", help="what to do")


def test_a_finding_is_a_dataclass():
    assert dataclasses.is_dataclass(Finding)
    assert dataclasses.asdict(FINDING)["origin"] == Origin("a.toml")
    assert dataclasses.astuple(FINDING)[3:] == ("what is wrong", "what to do", (), "", ())
    assert dataclasses.fields(Finding)[-1].default == ()
    assert dataclasses.replace(FINDING, help="new") == replace(FINDING, help="new") != FINDING
    assert list(inspect.signature(Finding).parameters) == [
        field.name for field in dataclasses.fields(Finding)
    ]


def test_a_finding_is_a_frozen_value():
    assert {FINDING, copy.deepcopy(FINDING), pickle.loads(pickle.dumps(FINDING))} == {FINDING}
    assert dataclasses.astuple(FINDING) != FINDING
    with pytest.raises(dataclasses.FrozenInstanceError):
        FINDING.help = "new"
    with pytest.raises(dataclasses.FrozenInstanceError):
        del FINDING.help
    with pytest.raises(TypeError, match="hlep"):
        replace(FINDING, hlep="new")
    with pytest.raises(TypeError, match="severity"):
        Finding("unknown-key")


def test_a_route_is_checked_when_it_is_made_and_compared_without_its_source():
    route = Route("default", "eth0", source="one")
    assert (
        len({route, dataclasses.replace(route, source="other"), replace(route, origin=FINDING.origin)}) == 1
    )
    assert replace(route, dst="10.0.0.1") == Route("10.0.0.1/32", "eth0") != route
    with pytest.raises(ArgumentError, match="metric"):
        replace(route, metric=-1)


def test_a_dataclass_may_extend_a_finding():
    @dataclasses.dataclass(frozen=True)
    class OfNode(Finding):
        node: str = ""

    extended = OfNode(**vars(FINDING), node="a")
    assert dataclasses.asdict(dataclasses.replace(extended, help="new")) == vars(FINDING) | {
        "help": "new",
        "node": "a",
    }
