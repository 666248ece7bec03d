"""`set` and `unset` on an application's own `System`, and with `--system plain`."""

import json
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from commands import run
from trees import Link, plant, refusal

from confmerge import Environment, File, Folders, RestartError, Rules, System, Values, by_key
from confmerge._host.files import Files

MAIN, ETC, LIB, RUN = "/etc/app/app.toml", "/etc/app/conf.d", "/usr/lib/app/conf.d", "/run/app/conf.d"
VENDOR, LOCAL = f"{LIB}/10-vendor.toml", f"{ETC}/90-local.toml"
RULES = Rules(
    {
        "added": "append",
        "first": "prepend",
        "tags": "union",
        "servers": by_key("name"),
        "pools.*": "replace",
        "name": "ignore-empty",
        "most": max,
    }
)


def app(*later, **options):
    layers = Values({"workers": 4}, name="defaults"), File(MAIN, optional=True), Folders(LIB, RUN, ETC)
    return System("app", *layers, *later, rules=RULES, **options)


def texts(root):
    files = (path for path in Path(root).rglob("*") if path.is_file() and not path.is_symlink())
    return {f"/{path.relative_to(root)}": path.read_bytes().decode() for path in files}


# Each case: the files, the key, the value, and the files that differ afterwards.
SETS = {
    "the deciding line": (
        {MAIN: "port = 1\n", f"{ETC}/50-a.toml": "# why\r\nport  =  2 # so\r\n"},
        *("port", "3", {f"{ETC}/50-a.toml": "# why\r\nport  =  3 # so\r\n"}),
    ),
    "a default, with a main file": ({MAIN: "a = 1\n"}, "workers", "8", {MAIN: "a = 1\nworkers = 8\n"}),
    "a default, without one": ({}, "workers", "8", {LOCAL: "workers = 8\n"}),
    "a text of no known type": ({MAIN: ""}, "code", "007", {MAIN: 'code = "007"\n'}),
    "a Python value": ({MAIN: 'a = "x"\n'}, "a", [1], {MAIN: "a = [1]\n"}),
    "a vendor's line": ({MAIN: "", VENDOR: "a = 1\n"}, "a", "2", {LOCAL: "a = 2\n"}),
    "a line under /run": ({f"{RUN}/10-a.toml": "a = 1\n"}, "a", "2", {LOCAL: "a = 2\n"}),
    "a link to a vendor's file": (
        {"/usr/share/a.toml": "a = 1\n", f"{ETC}/10-a.toml": Link("/usr/share/a.toml")},
        *("a", "2", {LOCAL: "a = 2\n"}),
    ),
    "a generated file": ({MAIN: "# Ansible managed\na = 1\n"}, "a", "2", {LOCAL: "a = 2\n"}),
    "a second line in 90-local": (
        {VENDOR: "a = 1\n", LOCAL: "b = 1\n"},
        *("a", "2", {LOCAL: "b = 1\na = 2\n"}),
    ),
    "the format of the neighbours": (
        {f"{ETC}/10-a.yaml": "b: 1\n"},
        *("workers", "2", {f"{ETC}/90-local.yaml": "workers: 2\n"}),
    ),
    "a masked file": (
        {VENDOR: "a = 1\n", f"{ETC}/10-vendor.toml": "a = 2\n"},
        *("a", "3", {f"{ETC}/10-vendor.toml": "a = 3\n"}),
    ),
    "a short key": ({MAIN: "[db]\nport = 1\n"}, "port", "2", {MAIN: "[db]\nport = 2\n"}),
    "the value in effect": ({VENDOR: "a = 1\n"}, "a", "1", {}),
    "an item": ({MAIN: "a = [1, 2] # c\n"}, "a[1]", "5", {MAIN: "a = [1, 5] # c\n"}),
    "the last item": ({MAIN: "a = [1, 2]\n"}, ("a", -1), "5", {MAIN: "a = [1, 5]\n"}),
    "a vendor's item": ({VENDOR: "a = [1, 2]\n"}, "a[1]", "5", {LOCAL: "a = [1, 5]\n"}),
    "an appended item": (
        {VENDOR: "added = [1]\n", LOCAL: "added = [2]\n"},
        *("added[1]", "5", {LOCAL: "added = [5]\n"}),
    ),
    "append": ({VENDOR: "added = [1]\n"}, "added", "[1, 2]", {LOCAL: "added = [2]\n"}),
    "append, before the vendor": (
        {MAIN: "added = [0]\n", VENDOR: "added = [1]\n"},
        *("added", "[7, 1]", {MAIN: "added = [7]\n"}),
    ),
    "append, from two of the owner's files": (
        {MAIN: "added = [1]\nb = 1\n", LOCAL: "added = [2]\n"},
        *("added", "[3]", {MAIN: "b = 1\n", LOCAL: "added = [3]\n"}),
    ),
    "prepend": ({VENDOR: "first = [1]\n"}, "first", "[2, 1]", {LOCAL: "first = [2]\n"}),
    "union": ({VENDOR: 'tags = ["a"]\n'}, "tags", ["a", "b"], {LOCAL: 'tags = ["b"]\n'}),
    "a function": ({VENDOR: "most = 5\n"}, "most", "7", {LOCAL: "most = 7\n"}),
    "a table, member by member": (
        {MAIN: "[db]\na = 1\nb = 1\n", LOCAL: "[db]\nc = 1\n"},
        *("db", {"a": 2, "c": 3}, {MAIN: "[db]\na = 2\n", LOCAL: "[db]\nc = 3\n"}),
    ),
    "a new key in the owner's whole table": (
        {MAIN: "", f"{ETC}/50-a.toml": "[pools.a]\nx = 1\n"},
        *("pools.a.y", 2, {f"{ETC}/50-a.toml": "[pools.a]\nx = 1\ny = 2\n"}),
    ),
    "a key in a vendor's whole table": (
        {VENDOR: "[pools.a]\nx = 1\ny = 1\n"},
        *("pools.a.y", 2, {LOCAL: "[pools.a]\nx = 1\ny = 2\n"}),
    ),
}


@pytest.mark.sample(9)
@pytest.mark.parametrize(("files", "key", "value", "changed"), SETS.values(), ids=SETS)
def test_set(tmp_path, files, key, value, changed):
    before = texts(plant(tmp_path, files))
    result = app().set(key, value, root=tmp_path)
    assert texts(tmp_path) == before | changed
    assert sorted(result.files) == sorted(changed)
    assert result.restart_required == bool(changed)
    assert not app().set(key, value, root=tmp_path).changed


def test_an_item_that_is_merged_by_key_is_named_by_its_fields(tmp_path):
    plant(tmp_path, {VENDOR: 'servers = [{name = "a", port = 1, tls = true}, {name = "b", port = 2}]\n'})
    app().set("servers[1].port", "3", root=tmp_path)
    app().set("servers[0].tls", "false", root=tmp_path)
    app().set("servers[1].host", "h", root=tmp_path)
    local = System("local", File(LOCAL)).load(root=tmp_path)
    assert local["servers"] == [{"name": "b", "port": 3, "host": "h"}, {"name": "a", "tls": False}]


def test_a_null_takes_a_vendors_member_out_of_a_table(tmp_path):
    plant(tmp_path, {VENDOR: "[db]\na = 1\nb = 2\n"})
    app(null_deletes=True).set("db", {"a": 1}, root=tmp_path)
    assert texts(tmp_path)[f"{ETC}/90-local.yaml"] == "db:\n  b: null\n"


def test_the_owners_null_is_the_line_that_decides(tmp_path):
    plant(tmp_path, {MAIN: "a = 1\n", f"{ETC}/50-a.yaml": "a: null # off\n"})
    app(null_deletes=True).set("a", 2, root=tmp_path)
    assert texts(tmp_path) == {MAIN: "a = 1\n", f"{ETC}/50-a.yaml": "a: 2 # off\n"}


def test_a_table_in_place_of_a_null_goes_on_deleting_the_other_keys(tmp_path):
    plant(tmp_path, {VENDOR: "[db]\na = 1\nb = 2\n", f"{ETC}/90-local.yaml": "db: null\n"})
    app(null_deletes=True).set("db.a", 3, root=tmp_path)
    assert app(null_deletes=True).load(root=tmp_path).value("db") == {"a": 3}


def test_an_imported_file_has_the_deciding_line(tmp_path):
    plant(tmp_path, {MAIN: 'imports = ["more.toml"]\na = 1\n', "/etc/app/more.toml": "a = 2\n"})
    assert app(imports=True).set("a", "3", root=tmp_path).files == ["/etc/app/more.toml"]
    assert "directive" in refusal(app(imports=True).unset, "imports", root=tmp_path).message


@pytest.mark.parametrize("files", [{}, {f"{ETC}/90-local.json": ""}])
def test_a_folder_of_json_files(tmp_path, files):
    System("app", Folders(ETC, pattern="*.json")).set("db.port", 1, root=plant(tmp_path, files))
    assert json.loads(texts(tmp_path)[f"{ETC}/90-local.json"]) == {"db": {"port": 1}}


def test_a_missing_main_file_is_made_if_there_is_no_folder(tmp_path):
    System("app", File(MAIN, optional=True)).set("a", 1, root=tmp_path)
    assert texts(tmp_path) == {MAIN: "a = 1\n"}


def test_a_main_file_that_would_mask_the_vendors_is_not_made(tmp_path):
    plant(tmp_path, {"/usr/lib/app.toml": "a = 1\n"})
    system = System("app", File("/usr/lib/app.toml", masked_by=[MAIN]), File(MAIN, optional=True))
    assert "would mask" in refusal(system.set, "a", "2", root=tmp_path).message


def test_a_named_file_is_the_owners_wherever_it_lies_unless_another_would_last(tmp_path):
    plant(tmp_path, {VENDOR: "a = 1\n"})
    assert System("app").set("a", "2", root=tmp_path, config=VENDOR).files == [VENDOR]
    assert System("app").set("a", "3", root=tmp_path, config=VENDOR, drop_ins=ETC).files == [LOCAL]
    assert refusal(System("app", File(VENDOR)).set, "a", "4", root=tmp_path).code == "would-not-last"


def test_the_file_keeps_its_mode_its_owner_and_its_link(tmp_path):
    plant(tmp_path, {"/srv/app.toml": "a = 1\n", MAIN: Link("/srv/app.toml")})
    real = tmp_path / "srv/app.toml"
    real.chmod(0o664)
    owner = (1234, 5678) if os.geteuid() == 0 else (real.stat().st_uid, real.stat().st_gid)
    os.chown(real, *owner)
    app().set("name", "web", root=tmp_path)
    assert os.readlink(f"{tmp_path}{MAIN}") == "/srv/app.toml"
    assert real.read_text() == 'a = 1\nname = "web"\n'
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_uid, real.stat().st_gid) == (0o664, *owner)


def test_a_new_file_with_a_credential_is_private(tmp_path):
    app().set("password", "hunter2-x9", root=tmp_path)
    assert stat.S_IMODE(os.stat(f"{tmp_path}{LOCAL}").st_mode) == 0o600


VARIABLE = Environment("APP_", environ={"APP_A": "5", "APP_DB__PORT": "5"})
# Each case: the files, the layers after them, the key, the value, the code, and a part of the message.
REFUSALS = {
    "a variable": ({MAIN: "a = 1\n"}, [VARIABLE], "a", "2", "not-in-effect", "$APP_A overrides it"),
    "a variable in a table": ({}, [VARIABLE], "db", {"host": "h"}, "not-in-effect", "$APP_DB__PORT still"),
    "later values": ({}, [Values({"a": 1}, name="fixed")], "a", "2", "not-in-effect", "<fixed> overrides"),
    "a later vendor": ({f"{LIB}/99-z.toml": "a = 1\n"}, [], "a", "2", "not-in-effect", "99-z.toml:1 over"),
    "a vendor's 90-local": ({f"{LIB}/90-local.toml": "a = 1\n"}, [], "a", "2", "side-effect", "would mask"),
    "a vendor's items": ({VENDOR: "added = [1]\n"}, [], "added", [2], "not-in-effect", "vendor.toml:1 still"),
    "a vendor's member": ({VENDOR: "db.a = 1\n"}, [], "db", {"b": 1}, "not-in-effect", "vendor.toml:1 still"),
    "an ignored value": ({VENDOR: 'name = "a"\n'}, [], "name", "", "not-in-effect", "an empty value does"),
    "a function": ({VENDOR: "most = 5\n"}, [], "most", "3", "not-in-effect", "the rule's function"),
    "a key below a value": ({MAIN: "", VENDOR: "a = 1\n"}, [], "a.b", 2, "side-effect", "also remove a"),
    "a wrong text": ({MAIN: "a = 1\n"}, [], "a", "x", "wrong-type", "a takes a whole number"),
    "two keys": ({MAIN: "a.x = 1\nb.x = 1\n"}, [], "x", "2", "no-such-key", "2 keys match x"),
    "no such item": ({MAIN: "a = [1]\n"}, [], "a[1]", "2", "no-such-key", "no such item: a[1]"),
    "a null in TOML": ({MAIN: "a = 1\n"}, [], "a", None, "cannot-rewrite", "cannot set a"),
    "a broken file": ({MAIN: "a = 1\n", LOCAL: "b ="}, [], "a", "2", "syntax-error", "nothing was written"),
}


@pytest.mark.parametrize(("files", "later", "key", "value", "code", "part"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(tmp_path, files, later, key, value, code, part):
    plant(tmp_path, files)
    error = refusal(app(*later).set, key, value, root=tmp_path)
    assert error.code == code
    assert part in error.message
    assert texts(tmp_path) == files


@pytest.mark.parametrize("name", ["50-guest", "99-guest"])
def test_an_installed_drop_in_keeps_its_keys(tmp_path, name):
    app().install(name, {"a": 1, "added": [1]}, root=tmp_path)
    error = refusal(app().set, "a", "2", root=tmp_path)
    assert error.file == f"{ETC}/{name}.toml"
    assert "`confmerge install`" in error.message
    plan = app().plan_unset("a", root=tmp_path)
    assert not plan.changed
    assert "`confmerge install`" in plan.warnings[0].message
    app().set("added", [1, 2] if name < "90" else [2, 1], root=tmp_path)
    assert not app().install(name, {"a": 1, "added": [1]}, root=tmp_path).changed


# Each case: the files, the key, the files that differ afterwards, and what shows through.
UNSETS = {
    "every line": (
        {MAIN: "a = 1\nb = 1\n", f"{ETC}/5.yaml": "a: 2\nc: 1\n"},
        *("a", {MAIN: "b = 1\n", f"{ETC}/5.yaml": "c: 1\n"}, []),
    ),
    "no line": ({MAIN: "b = 1\n"}, "a", {}, []),
    "a default": ({MAIN: "workers = 8\n"}, "workers", {MAIN: ""}, [("<defaults>", "4")]),
    "an equal value": ({VENDOR: "a = 7\n", LOCAL: "a = 7\n"}, "a", {LOCAL: ""}, [(f"{VENDOR}:1", "7")]),
    "only a vendor's line": ({VENDOR: "a = 7\n"}, "a", {}, [(f"{VENDOR}:1", "7")]),
    "a table": ({MAIN: "a = 1\n[db]\nx = 1\ny = 1\n"}, "db", {MAIN: "a = 1\n"}, []),
    "an item": ({MAIN: "a = [0, 0]\n", LOCAL: "a = [1, 2]\n"}, "a[0]", {LOCAL: "a = [2]\n"}, []),
    "an item of a union": (
        {MAIN: "tags = [1, 2]\n", LOCAL: "tags = [3, 2]\n"},
        *("tags[1]", {MAIN: "tags = [1]\n", LOCAL: "tags = [3]\n"}, []),
    ),
    "a key of an item that is merged": (
        {
            VENDOR: 'servers = [{name = "a"}, {name = "b", n = 1}]\n',
            LOCAL: '[[servers]]\nname = "b"\nn = 2\n',
        },
        *("servers[1].n", {LOCAL: '[[servers]]\nname = "b"\n'}, [(f"{VENDOR}:1", "1")]),
    ),
}


@pytest.mark.parametrize(("files", "key", "changed", "shown"), UNSETS.values(), ids=UNSETS)
def test_unset(tmp_path, files, key, changed, shown):
    plan = app().plan_unset(key, root=plant(tmp_path, files))
    assert [found.origin.short for found in plan.warnings] == [origin for origin, _ in shown]
    assert all(f" has {value} " in found.message for found, (_, value) in zip(plan.warnings, shown))
    assert plan.apply().changed == bool(changed)
    assert texts(tmp_path) == files | changed


def test_unset_gives_the_value_that_shows_through_as_a_change(tmp_path):
    (change,) = app().plan_unset("workers", root=plant(tmp_path, {MAIN: "workers = 8\n"})).changes
    assert (change.before, change.after, change.after_origin.short) == (8, 4, "<defaults>")


def test_unset_names_a_variable_that_still_sets_the_key(tmp_path):
    plan = app(VARIABLE).plan_unset("a", root=plant(tmp_path, {MAIN: 'a = "1"\n'}))
    assert [(found.code, found.file) for found in plan.warnings] == [("shows-through", "$APP_A")]
    assert not plan.restart_required


def test_unset_keeps_a_table_that_hides_the_vendors(tmp_path):
    plant(tmp_path, {VENDOR: "pools.a.x = 1\n", LOCAL: "pools.a.y = 2\n"})
    app().unset("pools.a.y", root=tmp_path)
    assert app().load(root=tmp_path).value("pools.a") == {}


@dataclass
class Database:
    host: str = "localhost"
    port: int = 5432


@dataclass
class Settings:
    name: str
    port: int = 80
    seed: str = field(default="", repr=False)
    db: Database = field(default_factory=Database)

    def __post_init__(self):
        if self.port < 0:
            raise ValueError("port is negative")


STANDARD = System.standard("app", model=Settings)
CONFIG, HOME_CONFIG = "/etc/app/config.toml", "/home/me/.config/app/config.toml"


@pytest.fixture
def home(monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "/home/me/.config")


@pytest.mark.usefixtures("home")
class TestStandard:
    def test_the_model_gives_types_and_full_keys(self, tmp_path):
        plant(tmp_path, {CONFIG: 'name = "a"\n'})
        for key, text in (("name", "007"), ("port", "81"), ("host", "h")):
            assert STANDARD.set(key, text, root=tmp_path).files == [CONFIG]
        assert STANDARD.settings(root=tmp_path) == Settings("007", 81, db=Database("h"))

    def test_what_the_model_refuses(self, tmp_path):
        files = {CONFIG: 'name = "a"\nport = "x"\n'}
        plant(tmp_path, files)
        assert refusal(STANDARD.set, "db.prot", "1", root=tmp_path).help == "did you mean db.port?"
        assert refusal(STANDARD.set, "port", [1], root=tmp_path).code == "invalid-value"
        assert refusal(STANDARD.unset, "name", root=tmp_path).code == "invalid-value"
        assert texts(tmp_path) == files
        assert STANDARD.set("port", "1", root=tmp_path).changed
        assert "negative" in refusal(STANDARD.set, "port", "-1", root=tmp_path).message

    def test_the_vendors_main_file_is_not_masked(self, tmp_path):
        plant(tmp_path, {"/usr/lib/app/config.toml": 'name = "a"\n'})
        assert STANDARD.set("name", "b", root=tmp_path).files == [f"{CONFIG}.d/90-local.toml"]

    def test_a_user_who_may_not_write_etc_writes_at_home(self, tmp_path, monkeypatch):
        plant(tmp_path, {CONFIG: 'name = "a"\n'})
        monkeypatch.setattr(Files, "may_write", lambda self, path: path.startswith("/home/"))
        assert STANDARD.set("name", "b", root=tmp_path).files == [f"{HOME_CONFIG}.d/90-local.toml"]
        plan = STANDARD.plan_unset("name", root=tmp_path)
        assert [found.file for found in plan.warnings] == [CONFIG]
        assert (
            "not be written by you" in refusal(app().set, "name", "b", root=tmp_path, config=CONFIG).message
        )
        assert refusal(app().unset, "name", root=tmp_path, config=CONFIG).code == "would-not-last"

    def test_a_secret_field_is_never_shown(self, tmp_path):
        plant(tmp_path, {"/usr/lib/app/config.toml": 'name = "a"\nseed = "vendors-9x"\n'})
        plan = STANDARD.plan_set("seed", "owners-7y", root=tmp_path)
        plan.apply()
        removal = STANDARD.plan_unset("seed", root=tmp_path)
        shown = [plan.diff, removal.diff, *plan.changes, *removal.changes, *removal.warnings]
        assert len(shown) == 5
        assert not any(secret in str(text) for text in shown for secret in ("vendors-9x", "owners-7y"))


def test_a_diff_of_two_formats_hides_the_credentials_of_both(tmp_path):
    plant(tmp_path, {MAIN: 'seed = "first-9x"\n', f"{ETC}/5.yaml": "a: 1\nseed: |\n  second-7y\n"})
    diff = app(secrets=["seed"]).plan_unset("seed", root=tmp_path).diff
    assert diff.count("-seed") == 2
    assert "first-9x" not in diff
    assert "second-7y" not in diff


def test_a_wrapped_secret_is_hidden_under_any_key(tmp_path):
    secret = pytest.importorskip("pydantic").SecretStr("owners-7y")
    plan = app().plan_set("a", secret, root=tmp_path)
    assert "owners-7y" not in plan.diff + str(plan.changes[0])
    assert "owners-7y" in plan.to_diff(show_secrets=True)


def test_a_failed_restart_rolls_the_line_back(tmp_path):
    plant(tmp_path, {MAIN: "a = 1\n"})
    with pytest.raises(RestartError) as raised:
        app().set("a", "2", root=tmp_path, restart=["grep", "-q", "a = 1", f"{tmp_path}{MAIN}"])
    assert raised.value.rolled_back
    assert texts(tmp_path) == {MAIN: "a = 1\n"}


def test_the_commands(tmp_path):
    main = plant(tmp_path, {"app.yaml": "port: 1 # c\n"}) / "app.yaml"
    plain = str(main), "--system", "plain"
    answer = json.loads(run(["set", "port", "2", *plain, "--dry-run"], "json")[1])
    assert (answer["applied"], answer["changes"][0]["after"]) == (False, 2)
    assert "+port: 2 # c" in answer["diff"]
    assert run(["set", "--json", "limit", "5", *plain], "text")[0] == 0
    assert "not valid JSON" in run(["set", "--json", "limit", "five", *plain], "text")[2]
    assert main.read_text() == "port: 1 # c\nlimit: 5\n"
    assert "changed: true" in run(["unset", "limit", *plain], "text")[1]
    assert main.read_text() == "port: 1 # c\n"


def test_a_name_with_dots_needs_no_quotes(tmp_path):
    plant(tmp_path, {MAIN: '[hosts."a.test"]\nport = 1\n[hosts."b.test"]\nport = 1\n'})
    app().set("a.test.port", "2", root=tmp_path)
    app().set("hosts.b.test.user", "me", root=tmp_path)
    app().unset("hosts.b.test.port", root=tmp_path)
    assert app().load(root=tmp_path).value("hosts") == {"a.test": {"port": 2}, "b.test": {"user": "me"}}


@pytest.mark.parametrize(("path", "line"), [(MAIN, "m = 0o644 # rw\n"), (f"{ETC}/a.yaml", "m: 0644 # rw\n")])
def test_a_leading_zero_is_refused_for_an_octal_line(tmp_path, path, line):
    assert "0o640" in refusal(app().set, "m", "0640", root=plant(tmp_path, {path: line})).help
    assert not app().set("m", "420", root=tmp_path).changed


def test_a_hard_link_keeps_the_old_content(tmp_path):
    os.link(f"{plant(tmp_path, {MAIN: 'a = 1'})}{MAIN}", tmp_path / "other")
    plan = app().plan_set("a", 2, root=tmp_path)
    assert [(found.code, found.file) for found in plan.warnings] == [("hard-link-split", MAIN)]
    plan.apply()
    assert (tmp_path / "other").read_text() == "a = 1"
    assert not app().plan_set("a", 3, root=tmp_path).warnings
