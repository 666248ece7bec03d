"""`set` on random trees: the value takes effect, no other changes, and the old value can be set again."""

import copy
import json
import os
from random import Random

import pytest
import yaml

from confmerge import ConfigError, Environment, File, Folders, Rules, System, Values, by_key, merge
from confmerge.systems._system import writers_of

SEEDS = int(os.environ.get("REAL_SEEDS", "600"))
SCALARS = [0, 1, 70000, 1.5, True, False, "", "007", "no", "a b", "é # x", "two\nlines"]
NAMES = ["x", "y", "z.z"]
TOP = ["a", "b", "list", "items", "table", "nest"]
STRATEGIES = {
    "list": ["merge", "append", "prepend", "union"],
    "items": ["merge", "append", by_key("name")],
    "table": ["merge", "replace"],
    "nest.*": ["merge", "replace"],
    "a": ["merge", "ignore-empty"],
}
DROP_INS = ["usr/lib/d/10-a", "usr/lib/d/20-b", "run/d/30-c", "etc/d/20-b", "etc/d/50-e", "etc/d/90-local"]


def random_table(random):
    return {name: random.choice(SCALARS) for name in random.sample(NAMES, random.randint(0, 3))}


def random_value(random, name):
    if name == "list":
        return random.sample(range(6), random.randint(0, 3))
    if name == "items":
        return [{"name": item, **random_table(random)} for item in random.sample("pqr", random.randint(0, 2))]
    if name == "nest":
        return {inner: random_table(random) for inner in random.sample("mn", random.randint(0, 2))}
    return random_table(random) if name == "table" else random.choice(SCALARS)


def random_layer(random, has_nulls=False):
    names = random.sample(TOP, random.randint(0, 4))
    return {
        name: None if has_nulls and random.random() < 0.1 else random_value(random, name) for name in names
    }


def plant_random(random, root):
    """Write a random tree, and return its system and whether any layer comes after the owner's."""
    null_deletes, is_beaten = random.random() < 0.4, random.random() < 0.2
    stems = [*random.sample(DROP_INS, random.randint(0, 5)), *["etc/main"] * random.randint(0, 1)]
    formats = {
        stem: random.choice(["toml", "yaml", "json"]) for stem in ["etc/main", *stems, "usr/lib/d/99-z"]
    }
    for stem in [*stems, *["usr/lib/d/99-z"] * is_beaten]:
        format = formats[stem]
        data = random_layer(random, null_deletes and format != "toml")
        if format == "json":
            text = json.dumps(data, indent=random.choice([None, 2]))
        elif format == "yaml":
            text = "# kept\n" + yaml.safe_dump(data, default_flow_style=random.choice([None, False]))
        else:
            text = "# kept\n" + merge(data).to_toml()
        path = root / f"{stem}.{format}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.replace("\n", random.choice(["\n", "\r\n"])).encode())
    system = System(
        "app",
        Values(random_layer(random), name="defaults"),
        File(f"/etc/main.{formats['etc/main']}", optional=True),
        Folders("/usr/lib/d", "/run/d", "/etc/d"),
        Environment("APP_", environ={}),
        rules=Rules({pattern: random.choice(choices) for pattern, choices in STRATEGIES.items()}),
        null_deletes=null_deletes,
    )
    return system, is_beaten


def random_change(random, data):
    """A key, in the tree or new, and a value of the shape that the key has."""
    name = random.choice(TOP)
    value = random_value(random, name)
    if name == "list" and random.random() < 0.5:
        old = data.get(name, [])
        return (name,), random.choice([[*old, 9], [9, *old], old[1:]])
    if name in ("list", "items") and data.get(name) and random.random() < 0.7:
        index = random.randrange(len(data[name]))
        inner = [random.choice(NAMES)] if name == "items" else []
        return (name, index, *inner), random.choice(SCALARS) if inner else 8
    if name in ("table", "nest") and random.random() < 0.7:
        inner = [random.choice("mn")] if name == "nest" else []
        return (name, *inner, random.choice(NAMES)), random.choice(SCALARS)
    return (name,), value


def with_value(data, key, value):
    changed = table = copy.deepcopy(data)
    for part in key[:-1]:
        table = table[part] if isinstance(part, int) else table.setdefault(part, {})
    table[key[-1]] = value
    return changed


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def exactly(data):
    """A form in which 1, 1.0 and true all differ."""
    return json.dumps(data, sort_keys=True)


def set_as_it_is(system, key, value, root):
    """Set a value as `--json` does. With `System.set`, a string would take the type of the old value."""
    return writers_of(system, root, None, ()).setting(key, value, is_text=False).apply()


def may_be_refused(config, key, value, is_beaten):
    """Whether a layer that is not the owner's can stand in the way of a value."""
    others = [entry for entry in config.assignments if not entry.file.startswith("/etc/")]
    is_merged = key[0] in ("list", "items") or isinstance(value, dict) or (key == ("a",) and not value)
    return any(entry.key[0] == key[0] for entry in others) and (is_beaten or is_merged)


def without_empty_tables(data):
    if not isinstance(data, dict):
        return data
    members = {name: without_empty_tables(member) for name, member in data.items()}
    return {name: member for name, member in members.items() if member != {}}


@pytest.mark.sample(5)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_set(tmp_path, seed):
    random = Random(seed)
    system, is_beaten = plant_random(random, tmp_path)
    config, files = system.load(root=tmp_path), contents(tmp_path)
    before = config.to_dict()
    key, value = random_change(random, before)
    try:
        set_as_it_is(system, key, value, tmp_path)
    except ConfigError as error:
        assert contents(tmp_path) == files
        assert may_be_refused(config, key, value, is_beaten), error
        return
    assert exactly(system.load(root=tmp_path).to_dict()) == exactly(with_value(before, key, value))
    for path, content in contents(tmp_path).items():
        assert path.parts[0] == "etc" or content == files[path]
        assert content.count(b"# kept") == files.get(path, b"").count(b"# kept")

    try:
        old = config.value(key)
    except KeyError:
        if any(entry.key[0] == key[0] and entry.value is None for entry in config.assignments):
            return  # `unset` takes the owner's null away too, and does not put it back
        system.unset(key, root=tmp_path)
        after = system.load(root=tmp_path).to_dict()
        assert exactly(without_empty_tables(after)) == exactly(without_empty_tables(before))
    else:
        set_as_it_is(system, key, old, tmp_path)
        assert exactly(system.load(root=tmp_path).to_dict()) == exactly(before)
