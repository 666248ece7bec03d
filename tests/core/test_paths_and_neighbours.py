"""Paths as people write them, and the files that lie beside their drop-ins."""

import pytest

import confmerge
from confmerge import ConfigError, File, Folders, System, containerd
from confmerge.cli import main as run
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER

from support import IMPORTS, real_builds, write

ODD_NAMES = ["proj [v2]", "a[", "what?", "back\\slash", "st*r"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    write(tmp_path, {"home [1]/app.toml": "a = 1", "home [1]/app.d/10.toml": "b = 1", "cwd/keep": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home [1]"))
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "home [1]"


APP = System("app", File("~/app.toml"), Folders("~/app.d"))  # made before any test moves the home folder


def test_a_tilde_is_the_home_folder_wherever_a_layer_is_named(home):
    write(home, {"main.toml": 'imports = ["~/app.toml", "~/app.d/*.toml"]'})
    configs = [
        APP.load(),
        System("app").load(config="~/app.toml", drop_ins="~/app.d"),
        System("app", File("~/main.toml"), imports=True).load(),
        confmerge.load_all(["~/app.toml", "~/app.d/*.toml"]),
    ]
    assert configs == [{"a": 1, "b": 1}] * 4
    assert confmerge.load("~/app.toml", rendered={"~/app.toml": "a = 2"}) == {"a": 2}
    write(home, {"mask/10.toml": ""})
    assert System("app", Folders("~/app.d", masked_by="~/mask")).load() == {}
    assert System("app").check(drop_ins="~/app.d") == []


def test_install_writes_into_the_home_folder(home):
    assert APP.install("50-set", {"c": 1}).changed
    assert (home / "app.d/50-set.toml").exists()
    assert [path.name for path in (home.parent / "cwd").iterdir()] == ["keep"]


def test_the_home_of_an_unknown_user_is_refused(home):
    with pytest.raises(ConfigError, match="home folder of ~no-such-user"):
        System("app", Folders("~no-such-user/app.d")).install("50", {"a": 1})
    write(".", {"~own.toml": "a = 1"})
    assert confmerge.load("~own.toml") == {"a": 1}


def test_config_tree_keeps_a_home_folder_inside_its_root(config_tree, home):
    config_tree.system = APP
    config_tree.main({"a": 2})
    config_tree.drop_in("10", {"b": 2})
    config_tree.write("~/app.d/20.toml", {"c": 2})
    assert config_tree.load() == {"a": 2, "b": 2, "c": 2}
    assert APP.load() == {"a": 1, "b": 1}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_folders_own_name_is_no_pattern(tmp_path, name):
    files = {"config.toml": 'imports = ["one.toml", "sub/../conf.d/*.toml"]', "one.toml": "a = 1"}
    files |= {"conf.d/10.toml": 'imports = ["../more/*"]\nb = 1', "more/x": "c = 1"}
    main = write(tmp_path / name, files)
    write(tmp_path / "star", {"one.toml": "stranger = 1", "conf.d/20.toml": "stranger = 1"})
    assert confmerge.load(main) == System("app", File(main), imports=True).load() == {"a": 1, "b": 1, "c": 1}
    assert confmerge.load_all([main.parent / "one.toml", main.parent / "m*/*"]) == {"a": 1, "c": 1}


@pytest.mark.parametrize("build", real_builds(["1.7", "2.1"]))
def test_a_release_reads_its_folder_as_a_pattern_as_the_binary_does(tmp_path, build):
    files = {"config.toml": f"version = 2\n{IMPORTS}", "conf.d/10.toml": 'version = 2\nroot = "/mine"'}
    main = write(tmp_path / "proj [v2]", files)
    assert containerd.load(main, build.release, defaults=True)["root"] == build.dump(main)["root"] != "/mine"


EDITORS_FILES = {
    "._10.toml": b"\0\5\26\7\xff",
    "#10.toml#": "a = ",
    "10.toml~": "a = 0",
    "10.toml.bak": "a = 0",
    ".10.toml.swp": b"b0VIM 9.0\0\xff",
    "10.toml___jb_tmp___": "a = [",
    "~$10.toml": b"\5me\xff",
}


@pytest.fixture
def being_edited(tmp_path):
    write(tmp_path / "conf.d", {"10.toml": "a = 1", **EDITORS_FILES})
    (tmp_path / "conf.d/.#10.toml").symlink_to("me@host.123:456")
    return tmp_path / "conf.d"


@pytest.mark.parametrize("pattern", [None, "*"])
def test_an_application_passes_over_editors_files(being_edited, pattern):
    app = System("app", Folders(being_edited, pattern=pattern))
    assert app.load() == {"a": 1}
    assert len(app.load().skipped) == len(EDITORS_FILES) + 1
    assert {found.code for found in app.check()} == {"file-skipped"}
    assert app.install("50", {"b": 1}).changed
    main = write(being_edited.parent, {"config.toml": 'imports = ["conf.d/*"]'})
    assert System("app", File(main), imports=True).load() == {"a": 1, "b": 1}


def test_a_backup_that_is_asked_for_is_read(being_edited):
    assert System("app", Folders(being_edited, pattern=["*.toml", "*.bak"])).load() == {"a": 0}
    assert System("app", File(being_edited / "10.toml~")).load() == {"a": 0}


def test_load_is_not_stopped_by_editors_files_but_a_release_is(being_edited):
    main = write(being_edited.parent, {"config.toml": IMPORTS})
    config = confmerge.load(main)
    assert config == confmerge.load_all([being_edited / "*.toml"]) == {"a": 1}
    assert "containerd itself would stop" in config.skipped[str(being_edited / ".#10.toml")]
    assert confmerge.load_all([being_edited / "*"]) == {"a": 1}
    as_containerd = confmerge.load_all([being_edited / "*"], rules=confmerge.Rules.default())
    assert as_containerd == {"a": 0}  # containerd merges a backup that parses
    with pytest.raises(ConfigError, match=r"\.#10\.toml"):
        containerd.load(main, "2.1")


@pytest.mark.parametrize("system", [KUBELET, CRIO, NETWORKMANAGER], ids=repr)
def test_a_program_that_stops_at_a_lock_file_is_said_to(tmp_path, system):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/.#10.conf").symlink_to("me@host.123:456")
    errors = [found.file for found in system.check(root=tmp_path, drop_ins="/d") if found.severity == "error"]
    assert "/d/.#10.conf" in errors


def copies(tmp_path, folder, drop_in, main='version = 3\nimports = ["/etc/example/conf.d/*.toml"]'):
    trees = [{"config.toml": main, drop_in: f'version = 3\nroot = "/{name}"'} for name in "ab"]
    return [str(write(tmp_path / name / folder, tree)) for name, tree in zip("ab", trees)]


@pytest.mark.parametrize("flags", [[], ["--containerd", "2.1"]], ids=str)
@pytest.mark.parametrize("folder", ["etc/example", "."])
def test_diff_does_not_call_two_copied_nodes_equal(tmp_path, capsys, folder, flags):
    mains = copies(tmp_path, folder, "conf.d/10.toml")
    assert run(["diff", *mains, *flags]) == 2
    assert "add --as /etc/example/config.toml" in capsys.readouterr().err
    assert run(["diff", *mains, *flags, "--as", "/etc/example/config.toml"]) == 1
    assert '+ "/b"' in capsys.readouterr().out
    assert run(["diff", *mains, *flags, "--root", "/"]) == 0


def test_diff_notices_other_copied_drop_ins(tmp_path):
    assert run(["diff", *copies(tmp_path / "1", "srv", "../etc/example/conf.d/10.toml")]) == 2
    assert run(["diff", *copies(tmp_path / "2", ".", "crio.conf.d/10", ""), "--system", "crio"]) == 2


def test_diff_of_two_main_files_that_share_their_drop_ins(tmp_path):
    text = f'imports = ["{tmp_path}/etc/conf.d/*.toml"]\n'
    write(tmp_path, {"etc/old.toml": text, "etc/conf.d/10.toml": "a = 1", "new.toml": text, "other.toml": ""})
    assert run(["diff", str(tmp_path / "etc/old.toml"), str(tmp_path / "new.toml")]) == 0


def test_a_tilde_is_the_home_folder_for_containerd_too(home):
    main = "version = 2\nroot = '/a'\n"
    write(home, {"config.toml": main, "node/etc/containerd/config.toml": main, "a/new.toml": "oom_score = 1"})
    assert containerd.load("~/config.toml", "2.1")["root"] == "/a"
    assert containerd.check("~/config.toml", "1.7") == containerd.check(home / "config.toml", "1.7")
    assert confmerge.load("/etc/containerd/config.toml", root="~/node")["root"] == "/a"
    saved, edited = "~/config.toml", {"~/config.toml": main.replace("/a", "/b")}
    changes = containerd.diff(saved, "1.7", "1.7", to_path=home / "config.toml", rendered=edited)
    assert [(change.before, change.after) for change in changes] == [("/a", "/b")]
    containerd.Node("1.7", "~/node").install("50-oom", "~/a/new.toml")
    assert containerd.load("/etc/containerd/config.toml", "1.7", root=home / "node")["oom_score"] == 1
    assert [path.name for path in (home.parent / "cwd").iterdir()] == ["keep"]


def test_a_folder_that_is_called_tilde_is_not_the_home_folder(home):
    write(home, {"config.toml": "version = 2\nroot = '/home'\n"})
    write(".", {"~/config.toml": "version = 2\nroot = '/here'\n", "~/app.d/10.toml": "b = 2"})
    assert confmerge.load("./~/config.toml")["root"] == "/here"
    assert confmerge.load_all(["./~/app.d/*.toml"]) == System("app", Folders("./~/app.d")).load() == {"b": 2}
    containerd.Node("1.7", config="./~/config.toml").install("50-oom", {"oom_score": 1})
    assert containerd.load("./~/config.toml", "1.7")["oom_score"] == 1
    assert not (home / "conf.d").exists()
