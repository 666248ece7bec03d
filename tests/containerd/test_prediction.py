import pytest
import tomli

from confmerge import ConfigError, containerd
from confmerge._formats.durations import format_duration, parse_duration
from confmerge._model.keys import parse_key
from confmerge.containerd._facts.releases import parse_release

from support import CRI, FIXTURES, IMAGES, IMPORTS, RUNTIME, leaves, write

CASES = sorted(FIXTURES.glob("containerd/*/*/expected.toml"))
SCHEDULER = 'plugins."io.containerd.gc.v1.scheduler"'


@pytest.mark.sample(5)
@pytest.mark.parametrize("expected", CASES, ids=lambda path: path.parent.name)
def test_what_real_builds_printed(expected, load):
    for result in tomli.loads(expected.read_text("utf-8"))["result"]:
        for release in result["releases"]:
            arguments = {"release": release, "root": expected.parent / "tree", "defaults": True}
            if "refused" in result:
                with pytest.raises(ConfigError):
                    containerd.load("/config.toml", **arguments)
                continue
            unset = set(map(parse_key, result.get("unset", ())))
            defaults = leaves(load(release, "", defaults=True).to_dict())
            wanted = {key: value for key, value in defaults.items() if key not in unset} | leaves(
                result["set"]
            )
            assert leaves(containerd.load("/config.toml", **arguments).to_dict()) == wanted, release


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("2.1", "2.1.9"),
        ("2.1.4", "2.1.4"),
        ("v2.1.5-k3s1", "2.1.5"),
        ("v2.4.0-rc.0", "2.4.0-beta"),
        ("containerd://1.6.6.m", "1.6.6"),
        ("containerd://1.7.27", "1.7.27"),
        ("containerd github.com/containerd/containerd/v2 v2.0.5 fb4c30d4\n", "2.0.5"),
        ("containerd containerd.io 1.7.27 05044ec0a9a7", "1.7.27"),
        ("containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1+deb12u2", "1.6.20"),
    ],
    ids=["minor", "patch", "k3s", "beta", "modified", "node status", "upstream", "Docker", "Debian"],
)
def test_release_names(written, name):
    assert parse_release(written).name == name


@pytest.mark.parametrize(
    "written", ["", "2", "latest", "2.1.x", "1.5.18", "1.8", "cri-o://2.1.0", "runc version 2.1.0", 2.1, None]
)
def test_a_release_is_never_guessed(written):
    cause = "is not supported" if written in ("1.5.18", "1.8") else "does not name a containerd release"
    with pytest.raises(ConfigError, match=cause):
        parse_release(written)


def test_a_newer_release_warns(load):
    with pytest.warns(UserWarning, match="newer than any"):
        assert load("3.0.1", "version = 4")["version"] == 4


@pytest.mark.parametrize(
    ("release", "found"), [("1.6.28", False), ("1.6.29", True), ("1.7.15", False), ("1.7.16", True)]
)
def test_old_patches_expand_a_relative_glob_against_the_root(tmp_path, release, found):
    write(
        tmp_path,
        {"etc/config.toml": IMPORTS, "etc/conf.d/a.toml": "root = '/near'", "conf.d/a.toml": "root = '/far'"},
    )
    assert containerd.load("/etc/config.toml", release, root=tmp_path)["root"] == (
        "/near" if found else "/far"
    )


REFUSALS = {
    "version 3 on 1.6": ("1.6.31", "1.6.32", "\nversion = 3", "", "/config.toml:3:1", "unsupported-version"),
    "version 3 on 1.7": ("1.7.16", "1.7.17", "\nversion = 3", "", "/config.toml:3:1", "unsupported-version"),
    "version above main": (
        "2.3.5",
        "2.3.4",
        "version = 2",
        "\nversion = 3",
        "/conf.d/a.toml:2:1",
        "version-above-main",
    ),
    "bom": ("1.7", "2.0", "", "\ufeff", "/conf.d/a.toml:1:1", "byte-order-mark"),
    "trailing comma": ("2.4", "2.3", "grpc = { uid = 1, }", "", "/config.toml:2:17", "toml-1-1"),
    "line break": ("1.7", "2.3", "grpc = {\nuid = 1 }", "", "/config.toml:2:9", "toml-1-1"),
    "escape e": ("2.0", "1.7", 'root = "\\e"', "", "/config.toml:2:9", "toml-1-1"),
    "escape x": ("2.4", "2.1", 'root = "\\x41"', "", "/config.toml:2:9", "toml-1-1"),
    "integer as float": (
        "2.0",
        "1.7",
        f"version = 2\n[{SCHEDULER}]\npause_threshold = 1",
        "",
        "/config.toml:4:1",
        "wrong-type",
    ),
    "integer as duration": (
        "2.4",
        "2.3",
        f"version = 2\n[{SCHEDULER}]\nstartup_delay = 5",
        "",
        "/config.toml:4:1",
        "bad-duration",
    ),
    "sandbox proxy": (
        "2.0",
        "1.7",
        "proxy_plugins.p.type = 'sandbox'",
        "",
        "/config.toml:2:1",
        "proxy-plugin-type",
    ),
    "diff proxy": (
        "1.7",
        "1.6",
        "proxy_plugins.p.type = 'diff'",
        "",
        "/config.toml:2:1",
        "proxy-plugin-type",
    ),
    "built-in name": (
        "2.0",
        "2.1",
        "proxy_plugins.erofs.type = 'snapshot'",
        "",
        "/config.toml:2:1",
        "proxy-plugin-name",
    ),
    "short name": ("2.0", "1.7", "[plugins.cri]", "version = 2", "/config.toml:2:1", "short-plugin-name"),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("accepting", "refusing", "main", "drop_in", "place", "code"), REFUSALS.values(), ids=REFUSALS
)
def test_a_refusal_names_the_faulty_line(load, accepting, refusing, main, drop_in, place, code):
    load(accepting, main, drop_in)
    with pytest.raises(ConfigError) as caught:
        load(refusing, main, drop_in)
    assert (str(caught.value.origin), caught.value.code) == (place, code)


def test_early_2_2_has_a_default_config_path(load):
    main = f'version = 2\n[{CRI}.registry]\nconfig_path = ""'
    paths = [
        load(release, main, defaults=True).value(f"{IMAGES}.registry.config_path")
        for release in ("2.2.1", "2.2.2")
    ]
    assert paths == ["/etc/containerd/certs.d:/etc/docker/certs.d", ""]


def test_without_defaults_only_what_the_files_set_and_the_release_applies(load):
    main = (
        f'version = 2\ntypo = 1\n[plugins."x.y.z.w"]\na = 1\n[{CRI}]\nsandbox_image = "p"\ncni.bin_dir = "/b"'
    )
    assert load("2.1", main).to_toml() == (
        f'version = 3\n\n[{IMAGES}.pinned_images]\nsandbox = "p"\n\n[{RUNTIME}.cni]\nbin_dirs = ["/b"]\n'
    )
    assert load("2.1", "") == {}


def test_one_load_leaves_no_mark_on_the_next(load):
    before = load("2.1", "", defaults=True).to_dict()
    load("2.1", f"version = 3\n[{RUNTIME}.containerd.runtimes.runc.options]\nX = 1\n[timeouts]\na = '1s'")
    assert load("2.1", "", defaults=True).to_dict() == before


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("90s", "1m30s"),
        ("1.5h", "1h30m0s"),
        ("-.5ms", "-500µs"),
        ("+0", "0s"),
        ("1.s1ns", "1.000000001s"),
        ("5", None),
        ("1d", None),
        (".s", None),
        ("1s ", None),
        ("2562048h", None),
    ],
)
def test_durations(written, printed):
    length = parse_duration(written)
    assert (None if length is None else format_duration(length)) == printed


def test_the_first_2_0_patches_migrate_less(load):
    main = f"""
        version = 2
        [{CRI}]
        stream_server_port = "10"
        enable_selinux = true
        [{RUNTIME}]
        disable_apparmor = true
    """
    kept = {
        release: sorted(key[-1] for key in leaves(load(release, main)["plugins"].to_dict()))
        for release in ("2.0.0", "2.0.1", "2.0.2")
    }
    assert kept == {
        "2.0.0": ["enable_selinux"],
        "2.0.1": ["enable_selinux", "stream_server_port"],
        "2.0.2": ["disable_apparmor", "enable_selinux", "stream_server_port"],
    }


@pytest.mark.parametrize(("release", "is_printed"), [("1.7", True), ("2.1", False)])
def test_an_empty_table_of_free_keys_is_in_the_result_where_the_dump_has_it(load, release, is_printed):
    assert ("proxy_plugins" in load(release, "[proxy_plugins]", defaults=True)) == is_printed


@pytest.mark.parametrize(
    ("key", "value", "lacking", "having"),
    [
        (f"{CRI}.ignore_deprecation_warnings", "['a']", ["1.6.28", "1.7.13"], ["1.6.29", "1.7.14", "2.0.0"]),
        (f"{CRI}.enable_criu", "false", ["2.2.6", "2.3.3"], ["2.2.7", "2.3.4", "2.4"]),
        ('plugins."io.containerd.snapshotter.v1.blockfile".fs_type', "'xfs'", ["1.7.3"], ["1.7.4"]),
    ],
    ids=["warnings", "criu", "fs_type"],
)
def test_a_key_counts_from_the_patch_that_added_it(load, key, value, lacking, having):
    for release in lacking + having:
        (entry,) = load(release, f"version = 2\n{key} = {value}").explain(key)
        assert (entry.outcome == "effective") == (release in having), release
