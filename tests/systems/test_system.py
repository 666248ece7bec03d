"""A `System` of one's own: which files load, how formats and operators merge, and validation."""

import datetime
import subprocess
import sys
from typing import Annotated, Literal, Union

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from trees import Link, assert_accounted_for, fates, plant, refusal

import confmerge
from confmerge import File, Folders, Rules, System, by_key

ORDER = {"a/2.toml": "", "a/10/x.toml": "", "b/1.toml": "", "b/10-a.toml": "", "b/é.toml": ""}


def load(root, files, *layers, **options):
    config = System("app", *layers or [Folders("/a", "/b")], **options).load(root=plant(root, files))
    assert_accounted_for(config)
    return config


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param({}, "b/1 b/10-a a/2 b/é", id="pooled"),
        pytest.param({"order": "folder"}, "a/2 b/1 b/10-a b/é", id="folder by folder"),
        pytest.param({"recursive": True}, "b/1 a/10/x b/10-a a/2 b/é", id="a subfolder sorts by its name"),
        pytest.param({"pattern": ["1*", "é*"]}, "b/1 b/10-a b/é", id="patterns"),
    ],
)
def test_order(tmp_path, options, expected):
    config = load(tmp_path, ORDER, Folders("/a", "/b", **options))
    assert config.files == [f"/{name}.toml" for name in expected.split()]


@pytest.mark.parametrize("suffix", ["toml", "json", "yaml"])
@pytest.mark.parametrize(
    "mask", ["", Link("/dev/null"), Link("../dev/null")], ids=["empty", "null", "relative"]
)
def test_a_later_folder_masks(tmp_path, suffix, mask):
    text = "x = 1" if suffix == "toml" else '{"x": 1}'
    config = load(tmp_path, {f"a/n.{suffix}": text, f"b/n.{suffix}": mask})
    assert config.to_dict() == {}
    assert config.skipped[f"/a/n.{suffix}"] == f"/b/n.{suffix} masks it"
    assert fates(config, "x") == [(f"n.{suffix}", 1, "masked")]


def test_explain_names_the_files_that_are_not_read(tmp_path):
    files = {"a/1.yaml.bak": "x: 1", "a/2.yaml": "x: 2", "a/sub/3.json": '{"x": 3}', "a/README": "x ["}
    config = load(tmp_path, files)
    expected = [("1.yaml.bak", 1, "wrong-suffix"), ("3.json", 1, "wrong-folder"), ("2.yaml", 1, "effective")]
    assert fates(config, "x") == expected


def test_a_mounted_config_map_is_clean(tmp_path):
    files = {"a/..2026_1/x.yaml": "x: 1", "a/..data": Link("..2026_1"), "a/x.yaml": Link("..data/x.yaml")}
    assert load(tmp_path, files).files == ["/a/x.yaml"]
    assert System("app", Folders("/a")).check(root=tmp_path) == []


def test_formats_mix_with_real_types_and_positions(tmp_path):
    files = {
        "a/1.toml": "[t]\nday = 2020-01-02\nl = [1]",
        "a/2.yaml": "t:\n  é: 1.5\n  l:\n    - true\n    - null\n",
        "a/3.json": '{"t": {"l": [\n "x"]}}',
        "k": "[t]\n  s = 1\nl+=y;x",
    }
    config = load(
        tmp_path, files, Folders("/a"), File("/k", format="keyfile"), rules=Rules({"t.l": "append"})
    )
    table = {"day": datetime.date(2020, 1, 2), "l": [1, True, None, "x", "y"], "é": 1.5, "s": "1"}
    assert config.to_dict() == {"t": table}
    places = ["/a/1.toml:3:6", "/a/2.yaml:4:7", "/a/2.yaml:5:7", "/a/3.json:2:2", "/k:3:1"]
    assert [str(config.origin(["t", "l", index])) for index in range(5)] == places
    assert str(config.origin("t.s")) == "/k:2:3"


def test_load_goes_by_suffix(tmp_path):
    plant(
        tmp_path,
        {
            "m.yaml": "imports: [a.json, b.conf]\noom_score: 1",
            "a.json": '{"oom_score": 0}',
            "b.conf": "x = 1",
        },
    )
    assert confmerge.load(tmp_path / "m.yaml").to_dict() == {"oom_score": 0, "x": 1}
    assert confmerge.load_all(["/*.json"], root=tmp_path).to_dict() == {"oom_score": 0}


def test_imports_are_followed_only_when_asked(tmp_path):
    files = {"a/1.toml": 'imports = ["../i.yaml"]', "i.yaml": "x: 1\ny: 1", "a/2.toml": "x = 2"}
    assert load(tmp_path, files).to_dict() == {"imports": ["../i.yaml"], "x": 2}
    assert System("app", Folders("/a"), imports=True).load(root=tmp_path).to_dict() == {"x": 2, "y": 1}


DATA = st.recursive(
    st.none() | st.integers(0, 2) | st.lists(st.none() | st.just({"a": None}), max_size=1),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


def merge_patch(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {name: merge_patch(target.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), DATA), max_size=4))
def test_null_deletes_as_in_a_json_merge_patch(tmp_path_factory, layers):
    files = {f"a/{number}.json": confmerge.merge(layer).to_json() for number, layer in enumerate(layers)}
    expected = {}
    for layer in layers:
        expected = merge_patch(expected, layer)
    assert load(tmp_path_factory.mktemp("null"), files, null_deletes=True).to_dict() == expected


def test_null_comes_before_any_rule_and_is_on_record(tmp_path):
    files = {"a/1.yaml": "x: 1\nl: [{id: 1, p: 2}]", "a/2.yaml": "x:\nl: [{id: 1, p: null}]"}
    rules = Rules({"x": max, "l": by_key("id")})
    config = load(tmp_path, files, null_deletes=True, rules=rules)
    assert config.to_dict() == {"l": [{"id": 1}]}
    assert fates(config, "x") == [("1.yaml", 1, "deleted"), ("2.yaml", 1, "deletes")]
    assert load(tmp_path, {}).value("x") is None


def test_each_edit_of_a_list_is_on_record(tmp_path):
    lines = ["l=z", "l=a,b", "l+=c", "l+=a", "l-=c,b", "l-=q", "l+=d\nl+=e"]
    files = {f"a/{number}.conf": f"[s]\n{line}" for number, line in enumerate(lines)}
    config = load(tmp_path, files, Folders("/a", format="keyfile"))
    assert (config.value("s.l"), config.origin("s.l").short) == ("a,e", "/a/6.conf:3")
    outcomes = "overridden effective deleted duplicate deletes empty-ignored overridden effective"
    assert [entry.outcome for entry in config.explain("s.l")] == outcomes.split()


@pytest.mark.parametrize(
    ("name", "content", "code", "line"),
    [
        pytest.param("x.yaml", "a: 1\nb: [", "syntax-error", 2, id="yaml"),
        pytest.param("x.yaml", "a: 1\n---\nb: 2", "syntax-error", 3, id="two documents"),
        pytest.param("x.yaml", "a: 1\na: 2", "duplicate-key", 2, id="yaml key twice"),
        pytest.param("x.yaml", "\n- 1", "wrong-type", 2, id="a list"),
        pytest.param("x.yaml", "a: " + "[" * 200 + "]" * 200, "limit-exceeded", 1, id="deep"),
        pytest.param("x.json", '{"a": 1,\n"a": 2}', "duplicate-key", 2, id="json key twice"),
        pytest.param("x.json", '{"a": 1,\n}', "syntax-error", 1, id="json comma"),
        pytest.param("x.json", "{}".encode("utf-16"), "bad-encoding", 1, id="utf-16"),
        pytest.param("x.json", Link("gone"), "unreadable-file", None, id="broken link"),
        pytest.param("x.conf", b"#\xe9\n[s]\na=\xe9", "bad-encoding", 3, id="latin-1 value"),
        pytest.param("x.conf", "[s]\n; no", "syntax-error", 2, id="semicolon"),
        pytest.param("x.conf", "[s]\na=\0", "syntax-error", 2, id="nul"),
        pytest.param("x.conf", "[s]\n" + "\n" * 500_001, "limit-exceeded", None, id="many lines"),
    ],
)
def test_bad_input(tmp_path, name, content, code, line):
    app = System("app", Folders("/a"), Folders("/a", format="keyfile"))
    error = refusal(app.load, root=plant(tmp_path, {f"a/{name}": content}))
    assert (error.code, error.file, error.line) == (code, f"/a/{name}", line)
    assert [(one.code, one.line) for one in app.check(root=tmp_path) if one.severity == "error"] == [
        (code, line)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1", "a tab"),
        ("a:\xa01\nb: 2", "no-break"),
        ("z: 0\na:\xa01\nb: 2", "no-break"),
        ("```yaml\na: 1", "a backtick"),
    ],
    ids=["tab", "no-break space", "no-break space further down", "markdown"],
)
def test_yaml_errors_name_what_cannot_be_seen(tmp_path, text, cause):
    assert cause in refusal(confmerge.load, "/A.YAML", root=plant(tmp_path, {"A.YAML": text})).message


@pytest.mark.parametrize(
    ("layer", "file"),
    [
        pytest.param(File("/gone"), "/gone", id="file"),
        pytest.param(Folders("/gone", optional=False), "/gone", id="folder"),
        pytest.param(Folders("/file"), "/file", id="a file for a folder"),
        pytest.param(Folders("/loop"), "/loop", id="loop"),
        pytest.param(File("/broken", optional=True), "/broken", id="an optional file's link is broken"),
    ],
)
def test_what_is_needed_and_missing(tmp_path, layer, file):
    plant(tmp_path, {"file": "", "loop": Link("loop"), "broken": Link("gone")})
    error = refusal(System("app", layer).load, root=tmp_path)
    assert (error.code, error.file) == ("unreadable-file", file)


@pytest.mark.parametrize(
    "call",
    ["System(File('a'))", "System('a', '/etc')", "System('a', rules={})", "File(1)",
     "File('a', format='ini')",
     "Folders(['a'])", "Folders('a', pattern='[')", "Folders('a', pattern='a/*')", "Folders('a', order='x')",
     "System('a').check(ignore='nope')", "System('a').load(drop_ins=3)"],
)  # fmt: skip
def test_a_wrong_argument_is_a_value_error(call):
    assert isinstance(refusal(eval, call, globals()), ValueError)


class Tcp(BaseModel):
    kind: Literal["tcp"]
    port: int


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    listeners: list[Union[Tcp, int]] = []
    token: str = ""

    @field_validator("token")
    @classmethod
    def _quotes_it(cls, token):
        raise ValueError(f"{token} is too short")


def test_validate_gives_every_fault_its_line(tmp_path):
    files = {
        "a/1.toml": 'name = "x"\ntoken = "Zq7leak9"',
        "a/2.yaml": "listeners:\n  - 1\n  - kind: tcp\n    port: many\nname: null\ncolour: red",
    }
    error = refusal(load(tmp_path, files, null_deletes=True).validate, Settings)
    faults = [(error.origin, error.message), *error.related]
    assert error.code == "invalid-value"
    assert [(origin.short, message.split(":")[0]) for origin, message in faults] == [
        ("/a/2.yaml:5", "name"),
        ("/a/2.yaml:4", "listeners[1].port"),
        ("/a/2.yaml:3", "listeners[1]"),
        ("/a/1.toml:2", "token"),
        ("/a/2.yaml:6", "colour"),
    ]
    assert "Zq7leak9" not in str(error)
    assert error.__context__ is None


def test_a_load_imports_only_what_its_files_need(tmp_path):
    script = (
        "import sys, confmerge; confmerge.System('a', confmerge.Folders('/')).load(root=sys.argv[1]);"
        "print({'yaml', 'pydantic', 'tomlkit', 'confmerge._writes'} & sys.modules.keys())"
    )
    line = [sys.executable, "-c", script, plant(tmp_path, {"a.toml": ""})]
    assert subprocess.check_output(line, text=True) == "set()\n"


def test_config_tree_takes_a_system(config_tree):
    config_tree.system = System("app", File("/app/main.json"), Folders("/lib", "/app/d", pattern="*.yaml"))
    config_tree.write("/lib/10-a.yaml", {"x": 1, "y": "on"})
    assert config_tree.drop_in("20-b", "x: 2") == config_tree.root / "app/d/20-b.yaml"
    assert config_tree.drop_in("25-v1.2", {"z": 1}).name == "25-v1.2.yaml"
    config_tree.drop_in("30-c.yml", {"x": 3})
    config_tree.assert_value("y", "on")
    config_tree.assert_origin("x", "20-b", line=1)
    with pytest.raises(AssertionError, match=r"30-c\.yml is not read: its name does not match"):
        config_tree.assert_value("x", 3)


def test_validate_does_not_take_a_unions_member_for_a_key(tmp_path):
    secure = create_model("Secure", kind=(Literal["tls"], ...), tls=(dict, ...), port=(int, ...))
    plain = create_model("Plain", kind=(Literal["tcp"], ...))
    model = create_model("App", to=(list[Annotated[Union[secure, plain], Field(discriminator="kind")]], ...))
    plant(tmp_path, {"/a.yaml": "to:\n- kind: tls\n  tls: {port: 1}\n  port: x\n- kind: tls\n  tls: {}"})
    error = refusal(confmerge.load(tmp_path / "a.yaml").validate, model)
    assert (error.line, error.message.partition(":")[0]) == (4, "to[0].port")
    assert [(one.origin.line, one.message) for one in error.related] == [(5, "to[1].port: Field required")]


@pytest.mark.parametrize("word", ["*hunter22", "!hunter22"])
def test_a_yaml_error_does_not_repeat_a_password_without_quotes(tmp_path, word):
    (found,) = System("app", File("/a.yaml")).check(root=plant(tmp_path, {"/a.yaml": f"password: {word}"}))
    assert "quotes" in found.help
    assert "hunter22" not in str(found)


def test_a_carriage_return_ends_a_line_of_yaml(tmp_path):
    config = System("app", File("/a.yaml")).load(root=plant(tmp_path, {"/a.yaml": "a: 1\rb:\r\n- 2\r"}))
    assert config.origin("b[0]") == ("/a.yaml", 3, 3)


@pytest.mark.parametrize(("text", "cause"), [('{"a":\xa01}', "no-break"), ("```json\n{}", "backtick")])
def test_json_errors_name_what_a_paste_left_behind(tmp_path, text, cause):
    app = System("app", File("/a.json"))
    assert cause in refusal(app.load, root=plant(tmp_path, {"/a.json": text})).message


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        ("50-backup.conf license.conf 10-old.conf 50-v1.2.conf", []),
        (
            "a.conf.bak2 a.conf_old a.conf.1 a.bak.conf a.conf.dpkg-new LICENSE .hidden old/a",
            ["stray-file"] * 8,
        ),
    ],
)
def test_only_backups_and_notes_are_stray(tmp_path, names, codes):
    root = plant(tmp_path, {f"/d/{name}": "" for name in names.split()})
    findings = System("app", Folders("/d", pattern="*", recursive=True)).check(root=root)
    assert [found.code for found in findings] == codes
