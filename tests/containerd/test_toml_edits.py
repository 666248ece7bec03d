"""An edit of a person's TOML file changes only the bytes that it concerns, however the file was saved."""

import doctest
import itertools
import random

import pytest
import tomli
from pulls import CERTS, MAIN, TABLE, make_node

from confmerge import ConfigError, containerd
from confmerge._formats import toml_edit
from confmerge._formats.toml import TomlSource
from confmerge._formats.toml_edit import TomlEdit, flattened
from confmerge._formats.toml_keys import edit_keys
from confmerge.containerd import Node

from support import CRI, RUNTIME

HUB = f"{CERTS}/docker.io/hosts.toml"
FRAGMENT = {"debug": {"level": "debug"}}
SAVED = {
    "LF": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text.removesuffix("\n"),
    "all three": lambda text: "\ufeff" + text.removesuffix("\n").replace("\n", "\r\n"),
}
each_way_of_saving = pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)


def source_of(text):
    return TomlSource.load("config.toml", text.encode())


def put(root, path, text):
    file = root / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def text_of(file):
    return file.read_bytes().decode()


def keys(*dotted):
    return [tuple(key.split(".")) for key in dotted]


def test_the_docstring_example():
    assert doctest.testmod(toml_edit) == (0, 4)


@pytest.mark.parametrize("new", ["2", "1.0", "true", "", "1\nb = 1", "1\n[b]"])
def test_an_edit_that_says_something_else_is_refused(new):
    edit = TomlEdit(source_of("a = 1\n"))
    edit.replace(4, 5, new)
    with pytest.raises(ConfigError, match="cannot be edited safely") as refusal:
        edit.content({("a",): 1})
    assert refusal.value.code == "cannot-rewrite"


def test_a_broken_file_can_only_lose_lines():
    edit = TomlEdit(source_of("# ours\nbroken"))
    edit.remove_lines(0, 7)
    assert edit.content({}) == b"broken"
    edit.insert_lines(0, "a = 1\n")
    with pytest.raises(ConfigError, match="invalid TOML"):
        edit.content({("a",): 1})


def test_a_file_that_is_not_utf_8_is_never_emptied():
    with pytest.raises(ConfigError, match="not UTF-8"):
        TomlEdit(TomlSource.load("config.toml", b"# \xe9\n")).content({})


KEY_EDITS = {
    "a value": ("a  =  1 # why\nb = 0x10\n", [], {"a": 2}, "a  =  2 # why\nb = 0x10\n"),
    "the same value": ("b = 0x10\n", [], {"b": 16}, "b = 0x10\n"),
    "a top-level key": ("# mine\na = 1\n\n[t]\n", [], {"b": 2}, "# mine\na = 1\nb = 2\n\n[t]\n"),
    "a table": ("a = 1\n", [], {"t.b": 2}, "a = 1\n[t]\nb = 2\n"),
    "an old and a new table": ("[t]\n", [], {"u.a": 1, "t.b": 2}, "[t]\nb = 2\n[u]\na = 1\n"),
    "beside a dotted key": ("[t]\nu.a = 1\n", [], {"t.u.b": 2}, "[t]\nu.b = 2\nu.a = 1\n"),
    "the last line": ("a = 1\nb = [\n 2,\n]\n", ["b"], {}, "a = 1\n"),
    "a line with a comment": ("a = 1\n  b = 2  # why\n", ["b"], {}, "a = 1\n  # why\n"),
    "an inline value": ("t = {a='x',b=0x10}\n", [], {"t.a": "y"}, 't = {a="y",b=0x10}\n'),
    "a new inline key": ("t = {a='x'}\n", [], {"t.u.b": 1}, "t = {a='x', u = { b = 1 }}\n"),
    "the first inline keys": ("t = { a=1, b=2, c='x' }\n", ["t.a", "t.b"], {}, "t = { c='x' }\n"),
    "the last inline key": ("t = { a='x', b=2 }\n", ["t.b"], {"t.c": 3}, "t = { a='x', c = 3 }\n"),
    "the only inline key": ("t = { a=1 }\n", ["t.a"], {"t.b": 2}, "t = { b = 2 }\n"),
    "an inline table of lines": ("t = {\n a=1, # why\n b=2,\n}\n", ["t.b"], {}, "t = {\n a=1, # why\n}\n"),
}


@pytest.mark.sample(14)
@each_way_of_saving
@pytest.mark.parametrize(("old", "remove", "add", "new"), KEY_EDITS.values(), ids=KEY_EDITS)
def test_keys_change_and_all_else_stays(saved, old, remove, add, new):
    old, new = "# top\n" + old, "# top\n" + new
    content = edit_keys(source_of(saved(old)), keys(*remove), dict(zip(keys(*add), add.values())))
    assert content.decode() == saved(new)


@each_way_of_saving
def test_a_key_of_several_lines_becomes_a_comment(saved):
    content = edit_keys(source_of(saved("[t]\n  a = [\n\n  1]\n")), keys("t"), {("u", "b"): 1}, keys("t.a"))
    assert content.decode() == saved("[u]\nb = 1\n# [t]\n  # a = [\n# \n#   1]\n")


def test_a_new_line_ends_as_the_line_before_it():
    content = edit_keys(source_of("[t]\r\n[u]\n"), [], {("t", "a"): 1, ("u", "a"): 1})
    assert content == b"[t]\r\na = 1\r\n[u]\na = 1\n"


LAYOUTS = [
    "x = 0\n[t]\na = 1 # why\n\n[t.u]\nb = '''\n#'''\nc = [\n1,\n]\n[v]\n",
    "x = 0\nt.a = 1\nt.u.b = 2\nt.u.c = 3\nv = {}\n",
    "t = { a = 1, u = { b = 2, c = 3 } }\nx = 0\nv = {}\n",
    "x = 0\nv = {}\nt = { u.b = 2, a = 1, u.c = 3 }\n",
    "x = 0\nv = {}\nt = {\n a = 1, # why\n u.b = 2, u.c = 3\n}\n",
    "x = 0\n  [t.u]\n  b = 2\n  c = 3\n[v]\n[t]\na = 1\n",
]


@pytest.mark.sample(1)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_keys_can_be_removed_and_added_in_any_layout(layout):
    chance = random.Random(layout)
    for _ in range(60):
        source = source_of(chance.choice(list(SAVED.values()))(layout))
        remove = chance.sample(keys("x", "t", "t.a", "t.u", "t.u.b", "t.u.c", "v"), chance.randrange(3))
        add = dict.fromkeys(chance.sample(keys("x", "y", "t.a", "t.d", "t.u.b", "t.u.e.f", "v.g"), 2), "new")
        text = edit_keys(source, remove, add, tidy=chance.random() < 0.5).decode("utf-8-sig")
        old, new = flattened(source.data), flattened(tomli.loads(text))
        kept = {key: old[key] for key in old if not any(key[: len(gone)] == gone for gone in remove)}
        assert {key: value for key, value in new.items() if value != {}} == {
            key: value for key, value in (kept | add).items() if value != {}
        }


@pytest.mark.sample(2)
@each_way_of_saving
@pytest.mark.parametrize("last", ["version = 2\n", "version = 2\nimports = [\n]\n"])
def test_an_import_is_added_in_the_file_s_own_style_and_removed_without_trace(tmp_path, saved, last):
    main = put(tmp_path, MAIN, "# mine\n" + last)
    node = Node("1.7", tmp_path)
    node.install("a", FRAGMENT)
    plain = text_of(main)
    node.remove("a")
    put(tmp_path, MAIN, saved("# mine\n" + last))
    node.install("a", FRAGMENT)
    assert text_of(main) == saved(plain)
    node.remove("a")
    assert text_of(main) == saved("# mine\n" + last)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("theirs", "left"),
    [
        ("imports = [OURS] # why\n", "# why\n"),
        ("imports = [OURS, '/b/*']\n", "imports = ['/b/*']\n"),
        ("imports = [\r\n  OURS,\r\n  '/b/*',\n]\n", "imports = [\r\n  '/b/*',\n]\n"),
        ("imports = [\n  '/b/*', # b\n  OURS # why\n]\n", "imports = [\n  '/b/*', # b\n   # why\n]\n"),
        ("imports = [ OURS\n  , '/b/*'\n]\n", "imports = [ \n'/b/*'\n]\n"),
    ],
)
def test_an_import_that_was_laid_out_anew_goes_alone(tmp_path, theirs, left):
    main = put(tmp_path, MAIN, "version = 3\n")
    node = Node("2.1", tmp_path)
    node.install("a", FRAGMENT)
    head, _, ours = text_of(main).partition("imports = [")
    put(tmp_path, MAIN, head + theirs.replace("OURS", ours.removesuffix("]\n")))
    node.remove("a")
    assert text_of(main) == "version = 3\n" + left


@pytest.mark.sample(1)
@each_way_of_saving
def test_our_own_main_file_is_still_ours_after_an_editor_saved_it(tmp_path, saved):
    main = put(tmp_path, MAIN, "")
    main.unlink()
    node = Node("1.7", tmp_path)
    node.install("a", FRAGMENT)
    put(tmp_path, MAIN, saved(text_of(main)))
    node.remove("a")
    assert not main.exists()


@pytest.mark.sample(1)
@pytest.mark.parametrize("version", [2, 3])
def test_a_fragment_gives_the_same_drop_in_however_it_was_saved(tmp_path, version):
    put(tmp_path, MAIN, "version = 3\n")
    text = f'version = {version}\n[debug]\nlevel = "debug" # why\n'
    fragments = (put(tmp_path, "fragment.toml", saved(text)) for saved in SAVED.values())
    changed = [Node("2.1", tmp_path).install("a", fragment).changed for fragment in fragments]
    assert changed == [True, False, False, False, False]


def test_a_mirror_goes_into_a_file_of_mixed_line_ends(tmp_path):
    make_node(tmp_path, {MAIN: f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'})
    top, rest = 'server = "https://registry-1.docker.io"\n', '[host."https://theirs"]\r\n# end'
    hosts, node = put(tmp_path, HUB, top + rest), Node("1.7", tmp_path)
    node.add_mirror("a", "docker.io", "https://a")
    assert text_of(hosts).startswith(top) and text_of(hosts).endswith(rest)
    assert text_of(hosts).count("\r") == 1
    node.remove_mirror("a")
    assert text_of(hosts) == top + rest


def test_migration_keeps_the_end_of_each_line(tmp_path):
    lines = ["version = 2", "# mine", f"[{CRI}.cni]", 'conf_dir = "/cni"', "", "[debug]"]
    new_lines = ["version = 3", "# mine", f"[{RUNTIME}.cni]", *lines[3:]]
    for ends in (["\r\n", "\n"], ["\n", "\r\n", "\r\n"]):
        old, new = ("".join(map("".join, zip(one, itertools.cycle(ends)))) for one in (lines, new_lines))
        main = put(tmp_path, "config.toml", old)
        containerd.plan_migration(main, 3, release="2.1").apply()
        assert text_of(main) == new


@pytest.mark.sample(1)
@pytest.mark.parametrize(("outside", "inside"), [("\n", "\r\n"), ("\r\n", "\n")])
def test_migration_keeps_the_line_ends_inside_a_string(tmp_path, outside, inside):
    """To containerd they are part of the value."""
    string = f'"""a{inside}b{inside}"""'
    lines = ["version = 2", f"[{CRI}.containerd.runtimes.runc.options]", f"Root = {string}", ""]
    main = put(tmp_path, "config.toml", outside.join(lines))
    containerd.plan_migration(main, 3, release="2.1").apply()
    assert text_of(main).startswith(f"version = 3{outside}")
    assert text_of(main).endswith(f"Root = {string}{outside}")


@pytest.mark.sample(1)
@each_way_of_saving
def test_pruning_tidies_only_where_it_removed_a_line(tmp_path, saved):
    kept = 'version = 2\n\n\n# mine\n\n\n[debug]\nlevel = "debug"\n'
    main = put(tmp_path, "config.toml", saved(f"{kept}\n[metrics]\ngrpc_histogram = false\n"))
    containerd.plan_migration(main, release="1.7", prune=True).apply()
    assert text_of(main) == saved(kept)
