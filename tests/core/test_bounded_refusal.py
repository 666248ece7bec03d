"""The work and memory that it takes to refuse a file depend on the limit, not on the file."""

import sys
import tracemalloc

import pytest

from confmerge._formats.names import format_named
from confmerge._formats.unit_files import UnitFile
from confmerge._model import limits
from confmerge._model.budget import Budget
from confmerge._model.errors import LimitError

LIMIT = 1000
SHAPES = {
    "yaml list": ("yaml", "a: [", "1,", "1]"),
    "yaml with an anchor": ("yaml", "a: &x [", "1,", "1]"),
    "yaml lines": ("yaml", "a:\n", "- b: 1\n", ""),
    "yaml with a late fault": ("yaml", "a: [", "{b: 1},", "}"),
    "yaml aliases": ("yaml", "a: &x [1, 2]\nb: [", "*x,", "1]"),
    "kubernetes yaml": ("kubernetes", "a: [", "'?',", "1]"),
    "kubernetes json": ("kubernetes", '{"a": [', "1,", "1]}"),
    "json list": ("json", '{"a": [', '"\\"",', "1]}"),
    "json objects": ("json", '{"a": [', '{"b": 1},', "1]}"),
    "toml": ("toml", "a = [", "1,", "1]"),
    "key file": ("keyfile", "[a]\n", "b=1\n", ""),
    "unit file": (UnitFile, "[Service]\nExecStart=", "a ", ""),
}


def read(format, text, values):
    format = format_named(format) if isinstance(format, str) else format
    budget, content = Budget(values), text.encode()
    format.measure("f", content, budget)
    return format.load("f", content, budget)


def cost_of_refusal(format, text, values=LIMIT):
    """The calls of Python functions, and the peak of memory."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    with pytest.raises(LimitError):
        read(format, text, values)  # imports and patterns are ready after this
    tracemalloc.start()
    sys.setprofile(count)
    try:
        with pytest.raises(LimitError):
            read(format, text, values)
        return calls, tracemalloc.get_traced_memory()[1]
    finally:
        sys.setprofile(None)
        tracemalloc.stop()


@pytest.mark.sample(2)
@pytest.mark.parametrize(("format", "head", "item", "tail"), SHAPES.values(), ids=SHAPES)
def test_too_many_values_are_refused_before_any_is_built(format, head, item, tail):
    if format == "kubernetes" or format == "yaml":
        pytest.importorskip("yaml._yaml")  # the parser in Python makes calls of its own
    text = head + item * 20 * LIMIT + tail
    calls, memory = cost_of_refusal(format, text)
    lines = text.count("\n") * ("\n" in item)
    # A few copies of the text and an index of its lines are all that grows with the file.
    assert calls < 3 * LIMIT + lines
    assert memory < 8 * len(text) + 50 * lines + 20_000


@pytest.mark.parametrize(
    ("format", "text", "values"),
    [
        ("yaml", "a: [1, 2]", 7),
        ("yaml", "a: &x [1]\nb: *x", 10),
        ("yaml", "a: '" + "1," * 99 + "' # [,,,]", 4),
        ("yaml", "a: |\n  " + "1," * 99, 4),
        ("kubernetes", "a: 1\n---\nb: [" + "1," * 99 + "]", 4),
        ("json", '{"a": ["\\\\", "[\\",:"], "b" : {}}', 5),
    ],
)
def test_the_count_is_exact(format, text, values):
    assert not read(format, text, values).faults
    with pytest.raises(LimitError):
        read(format, text, values - 1)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("toml", "a = " + "1" * 200_000),
        ("toml", "a = [0x" + "f" * 200_000 + "]"),
        ("yaml", "a: 1" + ":1" * 100_000),
        ("yaml", "a: " + "[" * 200_000),
        ("yaml", "a: " + "{<<: " * 40_000),
    ],
    ids=["decimal", "hex", "base 60", "deep", "deep merges"],
)
def test_one_value_past_a_limit_is_refused_unread(format, text):
    assert cost_of_refusal(format, text, limits.VALUES)[1] < 8 * len(text)


@pytest.mark.slow
def test_a_yaml_file_past_the_real_limit_takes_no_more_than_its_text():
    text = "a: [" + "1," * (limits.VALUES + 100_000) + "1]"
    assert cost_of_refusal("yaml", text, limits.VALUES)[1] < 8 * len(text)


@pytest.mark.parametrize("tail", ["1]", "1]\n---\n", "1] # ,,,"])
def test_libyaml_counts_as_python_does(monkeypatch, tail):
    monkeypatch.setattr("confmerge._formats.yaml_count._FEW_VALUES", 0)
    text = "a: [" + "{b: 1}," * 10 + tail
    assert not read("kubernetes", text, 46).faults
    with pytest.raises(LimitError):
        read("kubernetes", text, 45)


def test_long_digits_in_a_string_are_no_integer():
    assert read("toml", f"a = '={'1' * 2000}'", LIMIT).data == {"a": "=" + "1" * 2000}


@pytest.mark.parametrize(("format", "text"), [("toml", "a = [1, 2, 3, 4]"), ("yaml", "#\x85" * 5)])
def test_a_text_that_no_load_has_read_is_measured_too(monkeypatch, format, text):
    monkeypatch.setattr(limits, "VALUES", 3)
    monkeypatch.setattr(limits, "LINES", 3)
    with pytest.raises(LimitError):
        format_named(format).load("fragment", text.encode())


def test_a_comment_above_the_first_document_does_not_slow_the_count(monkeypatch):
    monkeypatch.setattr("confmerge._formats.yaml_count._FEW_VALUES", 0)
    text = "---\na: [" + "1," * 2 * LIMIT + "1]"
    assert cost_of_refusal("yaml", f"# licence\n\n{text}")[0] < cost_of_refusal("yaml", text)[0] + 50
    assert read("kubernetes", f"# licence\x85b: 1\n{text}", LIMIT).data == {"b": 1}


# The second comment could be an anchor and an alias, so that the values are counted in a pass of their own.
ONE_PASS_OR_TWO = pytest.mark.parametrize("comment", ["#\n", "# &*\n"])


@ONE_PASS_OR_TWO
@pytest.mark.parametrize(
    ("text", "values"),
    [("a: [1, {b: 2}]", 10), ("a: 1\n---\n", 5), ("<<: {a: 1}", 7), ("a: !odd 1\nb: [1]", 8), ("?", 4)],
)
def test_yaml_values_are_counted_alike_in_one_pass_and_in_two(comment, text, values):
    budget = Budget(LIMIT)
    format_named("yaml").load("file", (comment + text).encode(), budget)
    assert LIMIT - budget.values_left == values


@ONE_PASS_OR_TWO
@pytest.mark.parametrize("text", ["[" * 2000, "{<<: " * 2000, "a: !odd 1\nb: " + "[" * 200 + "]" * 200])
def test_deep_yaml_is_refused_before_any_other_fault(comment, text):
    with pytest.raises(LimitError, match="levels deep"):
        read("yaml", comment + text, limits.VALUES)
