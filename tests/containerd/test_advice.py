"""Suggestions are those that difflib alone would give, and are only worked out to be shown."""

from difflib import get_close_matches

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from confmerge import containerd
from confmerge._model.suggestions import nearest_name
from confmerge.containerd._checks import advice

from hosts import BASE, REGISTRY, Host
from support import MAIN

NAMES = st.text("abc!é", max_size=6)


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None)
@given(NAMES, st.lists(NAMES), st.sampled_from([0.6, 0.75, 0.8, 1]))
def test_a_suggestion_is_the_closest_match_of_difflib(name, names, cutoff):
    assert nearest_name(name, names, cutoff) == next(iter(get_close_matches(name, names, 1, cutoff)), None)


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_only_a_finding_that_is_shown_costs_a_search(tmp_path, monkeypatch, release):
    searched = []
    monkeypatch.setattr(advice, "_help_for_key", lambda _, node: searched.append(node.path) or "help")
    host = Host(tmp_path, release, "typo = 1\n" + BASE)
    host.config()
    host.node.install("50-a", REGISTRY)
    containerd.check(MAIN, release, root=tmp_path, ignore="unknown-key")
    assert searched == []
    assert host.codes() == ["unknown-key"]
    assert searched == [("typo",)]
