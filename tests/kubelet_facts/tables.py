"""The facts of one version, and the tables in which the package keeps those of all versions."""

import json
from itertools import groupby
from typing import NamedTuple

from confmerge.systems._kubelet.builds import rows_of

# Marks a gate that the recorded binary lacks, but that another build of the same minor version has.
SOME_PATCHES = "some-patches"
HEADERS = {
    "versions": "What each minor version was recorded from.",
    "keys": "The keys of KubeletConfiguration v1beta1: key, versions, type, and any default but zero.",
    "flags": "The kubelet's flags: flag, versions, pflag's name for its type, and the key that it sets.",
    "gates": "The feature gates: gate, versions, default, stage or lock, and the gates that it needs.",
}


class Facts(NamedTuple):
    """One version's rows. Each table maps a name to the words that follow its versions."""

    keys: dict
    flags: dict
    gates: dict


def recorded_facts(minor):
    return Facts(
        *(
            {name: words for name, minors, words in rows_of(table) if minor in minors}
            for table in Facts._fields
        )
    )


def key_words(kind, default):
    is_zero = not default or (kind, default) in (("duration", "0s"), ("amount", "0"))
    return [kind] if is_zero else [kind, json.dumps(default, separators=(",", ":"), sort_keys=True)]


def gate_words(gate):
    words = ["on" if gate.default else "off", gate.stage, "locked" if gate.is_locked else ""]
    if gate.needs:
        words.append(f"needs={','.join(sorted(gate.needs))}")
    return list(filter(None, words))


def differences(one, other):
    """Yield each row in which two sets of facts differ: its table, its name, and its words in each."""
    for table, rows, others in zip(Facts._fields, one, other):
        for name in sorted({*rows, *others}):
            if rows.get(name) != others.get(name):
                yield table, name, rows.get(name), others.get(name)


def table_text(table, facts):
    """A table's file, from the facts by minor version. A row spans the versions in which it is the same."""
    tables = {minor: getattr(facts[minor], table) for minor in sorted(facts)}
    rows = []
    for name in sorted({name for names in tables.values() for name in names}):
        for words, group in groupby(tables, {minor: tables[minor].get(name) for minor in tables}.get):
            if words:
                rows.append(f"{name:<55} {_span(list(group), max(facts)):<10} {' '.join(words)}")
    return file_text(table, rows)


def file_text(table, rows):
    return "\n".join([f"# {HEADERS[table]}", "# Written by tests/record_kubelet.py.", *rows, ""])


def _span(minors, newest):
    if minors[-1] == newest:
        return f"1.{minors[0]}-"
    return f"1.{minors[0]}-1.{minors[-1]}" if minors[1:] else f"1.{minors[0]}"
