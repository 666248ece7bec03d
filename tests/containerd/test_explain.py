import pytest

from support import CRI, IMAGES, RELEASES, RUNTIME, command, write


@pytest.mark.sample(4)
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    "key",
    [f"{CRI}.sandbox_image", f"{IMAGES}.pinned_images.sandbox", "plugins.cri.sandbox_image"],
    ids=["v2", "v3", "v1"],
)
def test_explain_takes_any_spelling(load, release, key):
    explanation = load(release, f'version = 2\n[{CRI}]\nsandbox_image = "p"').explain(key)
    assert (explanation.value, [(entry.line, entry.outcome) for entry in explanation]) == (
        "p",
        [(3, "effective")],
    )
    assert 'sandbox_image = "p"' in str(explanation)
    assert ("pinned_images" in explanation[0].reason) == release.startswith("2")


@pytest.mark.parametrize(
    ("release", "setting", "drop_in", "outcome"),
    [
        ("1.7", "sandbox_image", f"[{CRI}]", "replaced"),
        ("2.1", "sandbox_image", "version = 3", "not-migrated"),
        ("2.1", "containerd.snapshotter", "", "dropped-by-migration"),
        ("2.1", "sandbox_imag", "", "unknown-key"),
        ("1.7", "sandbox_image", 'disabled_plugins = ["io.containerd.grpc.v1.cri"]', "plugin-disabled"),
        ("1.7", "sandbox_image", "version = 1", "wrong-version"),
    ],
    ids=["bare header", "higher version", "no runtimes", "typo", "disabled", "version 1"],
)
def test_explain_says_why_a_setting_was_lost(load, release, setting, drop_in, outcome):
    explanation = load(release, f'version = 2\n[{CRI}]\n{setting} = "x"', drop_in).explain(f"{CRI}.{setting}")
    assert (explanation.value, [(entry.line, entry.outcome) for entry in explanation]) == (
        None,
        [(4, outcome)],
    )


def test_a_default_says_so(load):
    assert (
        str(load("2.1", "").explain("root")) == 'root is left at its built-in default, "/var/lib/containerd"'
    )
    config = load("2.1", "", defaults=True)
    assert config.origin("root") == ("<built-in default>", None, None)
    assert 'root = "/var/lib/containerd"  # built-in default\n' in config.to_toml(show_origin=True)


def test_a_line_that_brings_several_settings_about_is_explained_as_one(load):
    config = load("2.3", 'version = 2\n[grpc]\naddress = "/a"')
    explanation = config.explain("grpc.address")
    assert (explanation.value, explanation.keys) == ("/a", [])
    assert config.explain('plugins."io.containerd.server.v1.ttrpc".address')[0].written_key == (
        "grpc",
        "address",
    )
    with pytest.raises(KeyError, match=r'calls it plugins."io.containerd.server.v1.grpc".address'):
        config.value("grpc.address")


def test_a_runc_option_in_another_letter_case_is_explained(load):
    options = f"{RUNTIME}.containerd.runtimes.runc.options"
    config = load("2.1", f"version = 3\n[{options}]\nsystemdcgroup = true")
    assert "systemdcgroup = true" in str(config.explain(f"{options}.SystemdCgroup"))


@pytest.mark.parametrize(
    ("release", "main", "drop_in", "by", "reason"),
    [
        ("2.1", f"version = 2\n[{CRI}]", "version = 3", "/conf.d/a.toml:1", "not migrated under version 3"),
        ("2.3", f"version = 4\n[{CRI}]", "version = 3", "/config.toml:2", "not migrated under version 4"),
        ("2.1", "version = 2\n[plugins.cri]", "version = 3", "/config.toml:2", "under version 2"),
        ("1.7", f"version = 2\n[{CRI}]", "version = 1", "/conf.d/a.toml:1", "version 1"),
        ("2.1", f"[{CRI}]", "", None, "no file declares a version"),
    ],
    ids=["last file", "own file", "short name", "version 1", "no version"],
)
def test_a_name_of_the_wrong_version_is_blamed_on_the_version_line(load, release, main, drop_in, by, reason):
    (entry,) = load(release, f'{main}\nsandbox_image = "x"', drop_in).explain(f"{CRI}.sandbox_image")
    assert (entry.by and entry.by.short) == by
    assert reason in entry.reason


@pytest.mark.parametrize("plugin", ["io.containerd.cri.v1.images", "io.containerd.cri.v1.image"])
def test_a_value_that_only_the_dump_shows_is_neither_a_default_nor_in_effect(load, plugin):
    key = f'plugins."{plugin}".registry.configs.r.auth.password'
    main = f'version = 3\ndisabled_plugins = ["io.containerd.cri.v1.images"]\n{key} = "hunter2"'
    applied, dumped = (load("2.1", main, defaults=defaults).explain(key) for defaults in (False, True))
    assert (applied.default, str(applied).split("\n")[0]) == (None, f"{key} has no value")
    assert str(dumped).split("\n")[0] == f'{key} = "<hidden>", which a dump shows but nothing reads'
    assert "hunter2" not in f"{applied} {applied.to_dict()} {dumped} {dumped.to_dict()}"


@pytest.mark.parametrize("defaults", [False, True])
def test_a_key_left_under_its_old_name_has_its_history(load, defaults):
    explanation = load("2.3", 'version = 4\n[grpc]\naddress = "/x"', defaults=defaults).explain(
        "grpc.address"
    )
    assert (explanation.value != "/x", explanation.keys) == (True, [])
    assert (explanation[0].outcome, explanation[0].by.line) == ("not-migrated", 1)


def test_the_results_version_is_not_taken_for_that_of_the_files(tmp_path):
    main = write(tmp_path, {"config.toml": "version = 1"})
    assert "highest version" in command("explain", "version", main, "--containerd", "1.7").stderr


GRPC_PLUGIN = '[plugins."io.containerd.server.v1.grpc"]\nuid = 1\n'
SERVER_LOSSES = {
    "zero": ("[grpc]\nuid = 1\ngid = 0", "grpc.gid", "takes an empty value for an unset key"),
    "no tcp_address": ("[grpc]\nuid = 1\ntcp_tls_ca = '/a'", "grpc.tcp_tls_ca", "only if tcp_address is set"),
    "plugin set": (f"{GRPC_PLUGIN}[grpc]\ngid = 2", "grpc.gid", "table for io.containerd.server.v1.grpc,"),
    "plugin set, and TCP moves": (
        f"{GRPC_PLUGIN}[grpc]\naddress = '/a'\ntcp_address = 'b:1'",
        "grpc.address",
        "table for io.containerd.server.v1.grpc,",
    ),
    "derived": ("[grpc]\naddress = '/a'\nuid = 1\n[ttrpc]\nuid = 0", "ttrpc.uid", "derives it from [grpc]"),
}


@pytest.mark.parametrize(("text", "key", "reason"), SERVER_LOSSES.values(), ids=SERVER_LOSSES)
def test_the_migration_to_version_4_gives_the_one_reason_that_applies(load, text, key, reason):
    assignments = load("2.3", f"version = 3\n{text}").assignments
    lost = [entry for entry in assignments if entry.written_key == tuple(key.split(".")) and entry.reason]
    assert [reason in entry.reason for entry in lost if entry.outcome == "dropped-by-migration"] == [True]
