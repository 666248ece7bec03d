"""A copy of a node's files, read with neither `--as` nor `--root`."""

import pytest

from confmerge import File, Folders, System, cli, containerd, systems
from confmerge._load import copies

from support import write

NODE = "/etc/confmerge-test"  # no machine has this folder


@pytest.mark.parametrize(
    ("written", "drop_in"),
    [("conf.d/*.toml", "conf.d/a.toml"), ("more/*.toml", "more/a.toml")],
)
def test_unread_drop_ins_are_never_passed_over_in_silence(tmp_path, capfd, written, drop_in):
    main = write(
        tmp_path, {"config.toml": f'version = 2\nimports = ["{NODE}/{written}"]', drop_in: "oom_score = 1"}
    )
    assert [found.code for found in containerd.check(main, "2.1") if found.severity != "note"] == [
        "file-not-imported"
    ]
    for command in (["dump"], ["get", "version"], ["explain", "version"], ["files"]):
        assert cli.main([*command, str(main)]) == 0
        output, errors = capfd.readouterr()
        assert "oom_score" not in output and f"{drop_in}; add --as {NODE}/config.toml" in errors
    assert cli.main(["get", "oom_score", str(main), "--as", f"{NODE}/config.toml"]) == 0
    assert capfd.readouterr() == ("1\n", "")


def test_a_systems_check_names_them_too(tmp_path):
    main = write(tmp_path, {"config.toml": "", "conf.d/a.toml": "a = 1"})
    app = System("app", File(f"{NODE}/config.toml"), Folders(f"/usr{NODE}/conf.d", f"{NODE}/conf.d"))
    [found] = app.check(config=main)
    assert (found.code, f"--as {NODE}/config.toml" in found.help) == ("file-not-imported", True)
    assert app.check(config=main, drop_ins=[tmp_path / "conf.d"]) == []
    assert app.check(config=main, node_path=f"{NODE}/config.toml") == []


def test_a_masked_file_beside_the_main_file_is_no_sign_of_a_copy(tmp_path):
    main = write(tmp_path / "usr", {"config.toml": "", "conf.d/a.toml": "a = 1"})
    write(tmp_path / "etc", {"conf.d/a.toml": ""})
    app = System("app", File(main), Folders(tmp_path / "usr/conf.d", tmp_path / "etc/conf.d"))
    assert [found.code for found in app.check(config=main)] == ["file-skipped"]


def test_the_kubelets_folder_is_read_only_if_it_is_named(tmp_path):
    text = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    write(tmp_path, {"config.yaml": text, "kubelet.conf.d/a.conf": text})
    [found] = systems.KUBELET.check(root=tmp_path, config="/config.yaml")
    assert (found.code, found.file) == ("file-not-imported", "/kubelet.conf.d")
    assert systems.KUBELET.check(root=tmp_path, config="/config.yaml", drop_ins=["/kubelet.conf.d"]) == []


def test_a_main_file_in_the_programs_own_folder_is_no_copy(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(copies, "_NODES_FOLDERS", (str(tmp_path),))
    text = f'version = 2\nimports = ["{NODE}/conf.d/*.toml"]'
    main = write(tmp_path, {"config.toml": text, "new.toml": text, "conf.d/left-over.toml": "oom_score = 1"})
    assert cli.main(["dump", str(main)]) == 0
    assert cli.main(["diff", str(main), str(tmp_path / "new.toml")]) == 0
    assert capfd.readouterr() == ("version = 2\n", "")
    [found] = [found for found in containerd.check(main, "2.1") if found.severity != "note"]
    assert (found.code, found.file) == ("file-not-imported", str(tmp_path / "conf.d/left-over.toml"))
