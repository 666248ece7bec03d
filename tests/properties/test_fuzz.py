"""Nothing but ConfigError leaves our parsers."""

import contextlib
import fnmatch

import pytest
import tomli
from hypothesis import example, given
from hypothesis import strategies as st

import confmerge
from confmerge import ConfigError
from confmerge._formats.durations import format_duration, parse_duration
from confmerge._formats.toml import TomlSource
from confmerge._host.globs import BadPatternError, Globber, Pattern
from confmerge._model.keys import format_key, parse_key
from confmerge._model.tree import trace
from confmerge.containerd._facts.releases import RECORDED, parse_release


def made_of(*tokens, size=14):
    return st.lists(st.sampled_from(tokens) | st.characters(codec="utf-8"), max_size=size).map("".join)


NAMES = st.sampled_from(["a", "b", '"c.d"', "'é'", '"\\u0061"', '""', "1"])
KEYS = st.lists(NAMES, min_size=1, max_size=3).flatmap(
    lambda parts: st.sampled_from([".", " . "]).map(lambda dot: dot.join(parts))
)
SCALARS = st.sampled_from(
    [
        "1",
        "-1e+3",
        "true",
        "07:32",
        "1979-05-27 07:32:00+01:00",
        '"#\\"]"',
        "'\\'",
        '"""\n"\\\n"""""',
        "'''a\n'''''",
        '""',
    ]
)
GAPS = st.sampled_from(["", " ", "\n", " # ] }\r\n"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.tuples(st.lists(inner, max_size=3), GAPS).map(
            lambda made: f"[{made[1]}{f',{made[1]}'.join(made[0])}{made[1]}]"
        ),
        st.tuples(KEYS, inner, GAPS).map(lambda made: "{{{2}{0} = {1}{2}}}".format(*made)),
    ),
    max_leaves=5,
)
LINES = st.one_of(
    KEYS.map("[{}]".format), KEYS.map("[[ {} ]]".format), st.builds("{}={}".format, KEYS, VALUES)
)


@pytest.mark.slow
@given(st.lists(LINES, max_size=6).map("\n".join))
def test_the_scanner_finds_exactly_the_keys_that_tomli_does(text):
    source = TomlSource.load("f", text.encode())
    if source.faults:
        assert all(fault.line for fault in source.faults)
        return
    values = dict(trace(source.data, source).walk())
    assert source.spans.keys() == values.keys() - {()}
    for key, (_, start, end) in source.spans.items():
        if not values[key].is_table and not values[key].is_array:
            assert tomli.loads(f"v = {text[start:end]}")["v"] == values[key].value


@pytest.mark.slow
@given(
    made_of("[", "]", "{", "}", '"', "'", '"""', "=", ".", ",", "\n", "\\", "a", "password", "#").map(
        str.encode
    )
    | st.binary()
)
def test_any_bytes(content):
    source = TomlSource.load("f", content)
    assert len(source.lines()) == source.text.count("\n") + 1


@given(st.lists(st.text(), min_size=1, max_size=3), st.lists(st.integers(0, 99), max_size=2))
def test_keys_survive_a_round_trip(names, indexes):
    assert parse_key(format_key([*names, *indexes])) == (*names, *indexes)


@pytest.mark.slow
@given(made_of("a", ".", '"', "'", "\\", "[", "]", "0", " ", "*"))
@example('"\\ud800"')
def test_any_key_or_pattern(text):
    with contextlib.suppress(ConfigError):
        confmerge.Rules({text: "union"})
    with contextlib.suppress(ConfigError):
        assert parse_key(format_key(parse_key(text))) == parse_key(text)


@given(st.text("ab*?", max_size=8), st.text("ab", max_size=8))
def test_stars_agree_with_fnmatch(pattern, name):
    assert Pattern(pattern).matches(name) == fnmatch.fnmatchcase(name, pattern)


@pytest.mark.slow
@given(made_of("*", "?", "[", "]", "^", "-", "\\", "a", "/", "&&", "--"))
def test_any_glob(pattern):
    with contextlib.suppress(BadPatternError):
        assert all(path.endswith(("a", "-")) for path in Globber(lambda *_: ["a", "-"]).expand(pattern))


@given(
    made_of("0", "1", "9" * 19, ".", "h", "m", "s", "µs", "-", "+", size=6), st.integers(-(2**63), 2**63 - 1)
)
def test_durations(text, nanoseconds):
    assert parse_duration(text) is None or -(2**63) <= parse_duration(text) < 2**63
    assert parse_duration(format_duration(nanoseconds)) == nanoseconds


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:containerd .* is newer")
@given(made_of("containerd", "://", " ", "v", "1", "2", "7", ".", "-k3s1", "2.1"))
def test_any_release(text):
    with contextlib.suppress(ConfigError):
        assert any(known.startswith(parse_release(text).name[:4]) for known in RECORDED)
