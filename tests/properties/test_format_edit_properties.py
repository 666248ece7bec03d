"""In every format, an edit gives its key the value, and changes no other value and no other byte."""

import copy
import datetime
import json
import re

import pytest
import tomli
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from confmerge._formats.edit import with_value, without_key
from confmerge._formats.names import format_named
from confmerge._formats.render import format_value
from confmerge._model.keys import format_key
from confmerge._model.tree import same

NAMES = ["a", "b", "c", "on", "é", "x.y", "k k", "80"]
TRICKY = [
    "on",
    "no",
    "y",
    "007",
    "1e3",
    "0o7",
    "null",
    "~",
    "",
    "1:30",
    "2024-01-01",
    "<<",
    "=",
    "- a",
    "a: b",
]
TRICKY += [
    "a #b",
    "#",
    "[",
    "a,b",
    "'",
    '"',
    "'''",
    "\\",
    "a\nb",
    "a\n",
    "\n",
    " a",
    "*a",
    "&a",
    "---",
    "\x85",
]
TEXTS = st.sampled_from(TRICKY) | st.text(st.characters(exclude_categories=["Cs"]), max_size=4)
SCALARS = TEXTS | st.integers(-99, 2**63 - 1) | st.booleans() | st.sampled_from([0.5, -1.5e-30, 1e30])
DATES = st.dates() | st.just(datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc))


def nested(scalars):
    return st.recursive(
        scalars,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3)
        ),
        max_leaves=5,
    )


VALUES = {
    "toml": nested(SCALARS | DATES),
    "json": nested(SCALARS | st.none()),
    "yaml": nested(SCALARS | DATES | st.none()),
    "kubernetes": nested(SCALARS | st.none()),
    "keyfile": TEXTS.filter(lambda text: not re.search("^[ \t\f]|[\r\n\0]", text)),
}


def random_data(rng, depth=0):
    def value():
        kind = rng.randrange(6) if depth < 3 else 5
        if kind < 2:
            return random_data(rng, depth + 1)
        if kind == 2:
            return [rng.choice([random_data(rng, depth + 2), 1, "x"]) for _ in range(rng.randrange(3))]
        return rng.choice([1, True, "word", "two words", "two\nlines\n", "é", "on"])

    return {name: value() for name in rng.sample(NAMES, rng.randint(depth == 0, 3) if depth < 4 else 0)}


def toml_lines(rng, table, header=(), dotted=()):
    """Return a table's pairs and its sections, with each inner table written in a random way."""
    pairs, sections = [], []
    for name, value in table.items():
        key, way = (*header, *dotted, name), rng.randrange(3)
        items = value if isinstance(value, list) else [value]
        if way == 0 and isinstance(value, dict) and value:
            inner, later = toml_lines(rng, value, header, (*dotted, name))
            pairs, sections = pairs + inner, sections + later
        elif way == 1 and items and all(isinstance(item, dict) for item in items):
            for item in items:
                inner, later = toml_lines(rng, item, key)
                sections += [("[{}]" if item is value else "[[{}]]").format(format_key(key)), *inner, *later]
        elif way == 2 and isinstance(value, list):
            pairs += [
                f"{format_key((*dotted, name))} = [",
                *(f"  {format_value(item)}," for item in value),
                "]",
            ]
        else:
            pairs.append(f"{format_key((*dotted, name))} = {format_value(value)}")
    return pairs, sections


def random_text(rng, format):
    data = random_data(rng)
    if format == "json":
        return json.dumps(data, indent=rng.choice([None, 2, "\t"]), separators=rng.choice([None, (",", ":")]))
    if format == "toml":
        lines = [line for part in toml_lines(rng, data) for line in part]
    elif format == "keyfile":
        lines = [
            "[a]",
            "c=1",
            *rng.choices(["[a]", "[b]", "a=1", "b = x", " c=", "a+=2", "b-=x"], k=rng.randrange(8)),
        ]
    else:
        style = {"default_flow_style": rng.choice([False, False, None]), "indent": rng.choice([2, 4])}
        style |= {"default_style": rng.choice([None, None, None, '"', "|"]), "allow_unicode": True}
        text = yaml.safe_dump(data, explicit_start=rng.random() < 0.2, width=rng.choice([20, 80]), **style)
        if format == "kubernetes" and text.startswith("{"):
            return json.dumps(data)
        if "|" in text or "'two" in text or "\\\n" in text or text.startswith("{"):
            return text  # a comment could land inside a scalar
        lines = [] if not data else text.splitlines()
    marked = []
    for number, line in enumerate(lines):
        can_end_in_comment = format == "toml" or (format != "keyfile" and "two" not in line)
        marked.append(line + f"  # end {number}" * (can_end_in_comment and rng.random() < 0.3))
        marked += rng.choices([[], [""], [f"# line {number}"]], [4, 1, 1])[0] if can_end_in_comment else []
    return "".join(f"{line}\n" for line in marked)


def random_document(rng, format):
    text = random_text(rng, format)
    text = text.removesuffix("\n") if rng.random() < 0.2 else text
    text = text.replace("\n", "\r\n") if rng.random() < 0.3 else text
    return load(format, ("\ufeff" * (rng.random() < 0.1) + text).encode())


def load(format, content):
    document = format_named(format).load("file", content)
    assert not document.faults
    return document


def data_of(format, content):
    """The data, by another parser than ours where the format has one."""
    text = content.decode("utf-8-sig")
    if format in ("toml", "json", "yaml"):
        return {"toml": tomli.loads, "json": json.loads, "yaml": yaml.safe_load}[format](text) or {}
    return load(format, content).data or {}


def at(data, key):
    for part in key:
        data = data[part]
    return data


def without_edits(format, data, key):
    """A copy of the data. In a key file, the lines `key+=` and `key-=` go with their key."""
    data = copy.deepcopy(data or {})
    for sign in "+-" if format == "keyfile" and key[1:] else "":
        data.get(key[0], {}).pop(f"{key[1]}{sign}", None)
    return data


def comments(text):
    return re.findall(r"# (?:end|line) \d+", text)


SOME = settings(max_examples=settings().max_examples // 4)


@pytest.mark.sample(2)
@pytest.mark.parametrize("format", VALUES)
@SOME
@given(rng=st.randoms(use_true_random=True), data=st.data())
def test_a_replaced_value_reads_back_and_can_be_restored(format, rng, data):
    document, value = random_document(rng, format), data.draw(VALUES[format])
    keys = [key for key, _ in document.tree().walk() if key[format == "keyfile" :]]
    assume(keys)
    key = rng.choice(keys)
    if format == "toml" and isinstance(key[-1], int) and key in dict(document.scan.headers):
        value = {"a": value}
    old, wanted = document.value_at(key), without_edits(format, document.data, key)
    restored = copy.deepcopy(wanted)
    at(wanted, key[:-1])[key[-1]] = value
    content = with_value(document, key, value)
    assert same(data_of(format, content), wanted)
    assert same(data_of(format, with_value(load(format, content), key, old)), restored)
    span, text = document.spans[key], content.decode("utf-8-sig")
    is_scalar = not isinstance(old, (dict, list)) and not isinstance(value, (dict, list))
    if is_scalar and restored == document.data:
        assert text.startswith(document.text[: span.value])
        assert text.endswith(document.text[span.end :])
    assert content.startswith(b"\xef\xbb\xbf") == document.has_bom


@pytest.mark.sample(2)
@pytest.mark.parametrize("format", VALUES)
@SOME
@given(rng=st.randoms(use_true_random=True), data=st.data())
def test_a_new_key_only_adds_bytes(format, rng, data):
    document, value = random_document(rng, format), data.draw(VALUES[format])
    table = rng.choice([key for key, traced in document.tree().walk() if traced.is_table] or [()])
    names = ["new", "on"][: 2 - len(table) if format == "keyfile" else rng.randint(1, 2)]
    wanted = copy.deepcopy(document.data or {})
    at(wanted, table)["new"] = {"on": value} if names[1:] else value
    content = with_value(document, (*table, *names), value)
    assert same(data_of(format, content), wanted)
    text = content.decode("utf-8-sig")
    characters = iter(text)
    assert all(character in characters for character in document.text)
    if "\r\n" in document.text:
        assert not re.search("(?<!\r)\n", text)
    assert same(data_of(format, without_key(load(format, content), (*table, "new"))), document.data or {})


def without_empty_tables(data):
    if isinstance(data, list):
        return list(map(without_empty_tables, data))
    if not isinstance(data, dict):
        return data
    return {name: inner for name, item in data.items() if (inner := without_empty_tables(item)) != {}}


@pytest.mark.sample(2)
@pytest.mark.parametrize("format", VALUES)
@SOME
@given(rng=st.randoms(use_true_random=True))
def test_a_removed_key_takes_nothing_else_along(format, rng):
    document = random_document(rng, format)
    assume(document.data)
    key = rng.choice([key for key, _ in document.tree().walk() if key])
    wanted = without_edits(format, document.data, key)
    old = at(wanted, key[:-1]).pop(key[-1])
    content = without_key(document, key)
    if format == "toml":  # a table that only dotted keys declare goes with the last of them
        assert same(without_empty_tables(data_of(format, content)), without_empty_tables(wanted))
    else:
        assert same(data_of(format, content), wanted)
    span = document.spans[key]
    if not isinstance(old, (dict, list)):
        outside = document.text[: span.start] + document.text[span.end :]
        assert comments(content.decode()) == comments(outside)
