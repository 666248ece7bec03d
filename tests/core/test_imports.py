import os

import pytest

import confmerge
from confmerge import ConfigError, Origin
from confmerge._host.globs import BadPatternError, Pattern

from support import IMPORTS, write


def loaded(root, **options):
    return confmerge.load("/config.toml", root=root, **options).files


def test_order_is_breadth_first_and_by_bytes(tmp_path):
    names = [".dot", "10", "9", "Z", "a", "é"]
    write(
        tmp_path, {f"conf.d/{name}.toml": "" for name in names} | {"nested.toml": 'imports = ["config.toml"]'}
    )
    write(tmp_path, {"config.toml": IMPORTS, "conf.d/10.toml": 'imports = ["./../nested.toml", "9.toml"]'})
    assert loaded(tmp_path) == ["/config.toml", *(f"/conf.d/{name}.toml" for name in names), "/nested.toml"]


def test_imports_is_not_in_the_result_but_is_on_record(tmp_path):
    config = confmerge.load(write(tmp_path, {"config.toml": "\n" + IMPORTS, "conf.d/a.toml": "a = 1"}))
    assert config == {"a": 1}
    assert [config.imported_by(name) for name in config.files] == [None, Origin(config.files[0], 2, 12)]


def test_a_relative_main_file_is_not_loaded_again_under_its_absolute_name(tmp_path, monkeypatch):
    write(tmp_path, {"config.toml": f'imports = ["{tmp_path}/*.toml"]\na = 1', "b.toml": "a = 2"})
    monkeypatch.chdir(tmp_path)
    assert confmerge.load("./config.toml").files == ["config.toml", f"{tmp_path}/b.toml"]


PATTERNS = {
    "dotfiles": ("*.toml", [".toml", ".a.toml", "a\nb.toml"], ["a.TOML", "a.toml~"]),
    "two stars": ("**a", ["a", "ba"], ["ab"]),
    "caret": ("[^b]*", ["a", "!"], ["b"]),
    "bang": ("[!b]*", ["b", "!"], ["a"]),
    "escape": (r"\**", ["*", "*a"], ["a"]),
    "class": (r"[a-c\]]?*", ["bé", "]x"], ["b", "dx"]),
    "backward range": ("[c-a]*", [], ["b"]),
    "star in class": ("[*]*", ["*"], ["a"]),
    "last chunk": ("*a*ab", ["aab", "xaxabab"], ["ab"]),
    "no backtracking": ("*a" * 40 + "b", ["a" * 60 + "b"], ["a" * 250]),
}


@pytest.mark.parametrize(("pattern", "matching", "other"), PATTERNS.values(), ids=PATTERNS)
def test_patterns_follow_go(pattern, matching, other):
    assert [name for name in matching + other if Pattern(pattern).matches(name)] == matching


@pytest.mark.parametrize("pattern", ["*[", "*[]", "*[^]", "*[a-]", "*[-a]", "*[]a]", "*\\"])
def test_malformed_patterns(pattern):
    with pytest.raises(BadPatternError):
        Pattern(pattern).matches("a")


def test_load_all_takes_paths_and_globs(tmp_path):
    write(tmp_path, {"z.toml": "a = 1\nb = 1", "d/1.toml": "a = 2", "d/2.toml": "a = 3"})
    assert confmerge.load_all(["/z.toml", "/d/*.toml", "/none/*"], root=tmp_path) == {"a": 3, "b": 1}
    assert confmerge.load_all([]) == {}
    with pytest.raises(ConfigError, match="does not exist"):
        confmerge.load_all([tmp_path / "missing.toml"])


@pytest.mark.parametrize("target", ["/secret.toml", "../../secret.toml", "../../../../../secret.toml"])
def test_symlinks_resolve_inside_the_root(tmp_path, target):
    write(
        tmp_path,
        {"secret.toml": "who = 'outside'", "root/secret.toml": "who = 'inside'", "root/config.toml": IMPORTS},
    )
    (tmp_path / "root/real").mkdir()
    (tmp_path / "root/conf.d").symlink_to("/real")
    (tmp_path / "root/real/a.toml").symlink_to(target)
    config = confmerge.load("config.toml", root=tmp_path / "root")
    assert (config["who"], config.origin("who").file) == ("inside", "/conf.d/a.toml")


def test_a_link_to_a_file_outside_the_root_dangles(tmp_path):
    write(tmp_path, {"outside.toml": "a = 1", "root/config.toml": 'imports = ["../../link.toml"]'})
    (tmp_path / "root/link.toml").symlink_to(tmp_path / "outside.toml")
    with pytest.raises(
        ConfigError, match=r"/link\.toml: it is a symlink to .* does not exist inside the root"
    ):
        loaded(tmp_path / "root")


@pytest.mark.parametrize(("target", "cause"), [("/mnt/gone", "does not exist"), ("conf.d", "loop")])
def test_a_broken_link_to_the_drop_in_folder_is_refused_under_a_root(tmp_path, target, cause):
    main = write(tmp_path, {"config.toml": IMPORTS})
    (tmp_path / "conf.d").symlink_to(target)
    with pytest.raises(ConfigError, match=rf"config.toml:1:12: .*{cause}"):
        confmerge.load("/config.toml", root=tmp_path)
    assert confmerge.load(main) == {}  # as containerd has it


def test_a_link_cannot_go_up_from_a_folder_that_does_not_exist(tmp_path):
    write(tmp_path, {"a.toml": ""})
    (tmp_path / "config.toml").symlink_to("gone/../a.toml")
    with pytest.raises(ConfigError, match="does not exist"):
        confmerge.load(tmp_path / "config.toml")


def test_a_configmap_volume(tmp_path):
    write(tmp_path, {"config.toml": IMPORTS, "conf.d/..2026_01_01/a.toml": "a = 1"})
    (tmp_path / "conf.d/..data").symlink_to("..2026_01_01")
    (tmp_path / "conf.d/a.toml").symlink_to("..data/a.toml")
    assert loaded(tmp_path) == ["/config.toml", "/conf.d/a.toml"]


BAD_INPUT = {
    "no value": ("a = 1\nb = \n", (2, 5), "invalid TOML"),
    "table twice": ("[t]\n\n[t]\n", (3, 1), "declared twice; the first is at /conf.d/a.toml:1"),
    "dotted and header": ("[a]\nb.c = 1\n[a.b]", (3, 1), "the first is at /conf.d/a.toml:2"),
    "key twice": ("a = 1\r\na = 2\r\n", (2, 1), "key a is declared twice"),
    "latin-1": ("# é\na = 'caf".encode() + b"\xe9'", (2, 9), "not UTF-8"),
    "utf-16": ("a = 1".encode("utf-16"), (1, 1), "not UTF-8"),
    "utf-16 without bom": ("a = 1".encode("utf-16-le"), (1, 2), "NUL"),
    "no-break space": ("a\u00a0= 1", (1, 2), "no-break"),
    "curly quote": ("\r\n\r\na = \u201cx\u201d", (3, 5), "curly quote"),
    "lone cr": ("a = 1\rb = 2", (1, 6), "carriage return"),
    "imports as string": ("\nimports = 'x'", (2, 1), "array of strings"),
    "import as number": ("imports = [\n  3]", (2, 3), "must be a string"),
    "missing import": ("imports = ['gone.toml']", (1, 12), "/conf.d/gone.toml: it does not exist"),
    "folder": ("imports = ['/conf.d']", (1, 12), "a folder"),
    "bad glob": ("imports = ['*[']", (1, 12), "not a valid glob"),
    "nul": ('imports = ["a\\u0000"]', (1, 12), "NUL"),
}


@pytest.mark.parametrize(("content", "position", "cause"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_names_its_place_and_its_import(tmp_path, content, position, cause):
    write(tmp_path, {"config.toml": "\n" + IMPORTS, "conf.d/a.toml": content})
    with pytest.raises(ConfigError, match=cause) as caught:
        loaded(tmp_path)
    assert (caught.value.file, caught.value.line, caught.value.column) == ("/conf.d/a.toml", *position)
    assert "imported by /config.toml:2:12" in str(caught.value)


@pytest.mark.parametrize("closed", ["conf.d", "conf.d/a.toml"])
def test_what_we_may_not_read_is_an_error_and_not_an_empty_match(tmp_path, monkeypatch, closed):
    write(tmp_path, {"config.toml": IMPORTS, "conf.d/a.toml": "a = 1"})
    loaded(tmp_path)  # imports the library while we may still read it
    (tmp_path / closed).chmod(0)
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may read anything
    try:
        with pytest.raises(ConfigError, match="Permission denied"):
            loaded(".")
    finally:
        os.seteuid(user)
        (tmp_path / closed).chmod(0o700)
