"""`check --upgrade-to`, several releases and roots, and the note on what 1.x would answer."""

import json

import pytest

from confmerge import ConfigError, containerd

from support import CRI, IMAGES, IMPORTS, RELEASES, RUNTIME, write

V2 = "version = 2\n"
RUNC = f'{CRI}.containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"\n'
PAUSE = f'{CRI}.sandbox_image = "a.example/pause:1"\n'
MIRROR = 'server = "https://registry-1.docker.io"\n[host."https://mirror.example"]\n'
TWO_FOLDERS = f'{V2}{CRI}.registry.config_path = "/etc/containerd/certs.d:/etc/docker/certs.d"'
MAIN = "/etc/containerd/config.toml"


def node(root, main, **others):
    names = {"drop_in": "conf.d/a.toml", "hosts": "certs.d/docker.io/hosts.toml"}
    files = {names[name]: text for name, text in others.items()}
    write(root / "etc/containerd", files | {"config.toml": IMPORTS * ("drop_in" in others) + main})
    return root


UPGRADES = {
    "only-defaults-change": ("1.7", "2.1", V2 + RUNC + PAUSE, {}, []),
    "old-faults-that-stay": (
        "1.7",
        "2.1",
        f"{V2}typo = 1\n{RUNC.replace('io.containerd.runc.v2', 'runc')}",
        {},
        [],
    ),
    "a-setting-comes-alive": ("1.7", "2.1", V2 + PAUSE, {"drop_in": V2 + RUNC}, []),
    "dead-on-both": ("1.7", "2.1", PAUSE, {}, []),
    "refused": ("2.2", "2.3", V2, {"drop_in": "version = 3"}, ["version-above-main"]),
    "stops-on-both": ("1.7", "2.1", 'debug.level = "loud"', {}, ["bad-value"]),
    "stops": ("1.7", "2.0", f'{V2}{RUNC}{CRI}.containerd.snapshotter = "aufs"', {}, ["missing-plugin"]),
    "cri-goes-off": (
        "1.7",
        "2.1",
        f'{V2}disabled_plugins = ["io.containerd.cri.v1.images"]',
        {},
        ["cri-disabled"],
    ),
    "cri-stays-off": ("1.7", "2.1", 'disabled_plugins = ["cri"]', {}, []),
    "lost": (
        "1.7",
        "2.1",
        f"{V2}{CRI}.containerd.discard_unpacked_layers = true",
        {},
        ["dropped-by-migration"],
    ),
    "overridden": (
        "1.7",
        "2.1",
        f'{V2}{CRI}.cni.conf_dir = "/a"',
        {"drop_in": f'{V2}{RUNTIME}.cni.conf_dir = "/b"'},
        ["old-and-new-name"],
    ),
    "key-removed": ("1.7", "2.1", f"{V2}{CRI}.disable_cgroup = true", {}, ["unknown-key"]),
    "shim-removed": ("1.7", "2.0", V2 + RUNC.replace("v2", "v1"), {}, ["no-such-shim"]),
    "pulls-fail": ("2.0", "2.1", f'version = 3\n{IMAGES}.snapshotter = "native"', {}, ["no-unpack-config"]),
    "pulls-elsewhere": (
        "1.7",
        "2.1",
        TWO_FOLDERS,
        {"hosts": MIRROR},
        ["config-path-list", "pulls-elsewhere"],
    ),
    "vendor-stays": ("1.7.27-k3s1", "2.0", f'{V2}{RUNC}{CRI}.containerd.snapshotter = "stargz"', {}, []),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize(("now", "later", "main", "others", "codes"), UPGRADES.values(), ids=UPGRADES)
def test_an_upgrade_reports_only_what_it_breaks(run, tmp_path, now, later, main, others, codes):
    line = ["--root", node(tmp_path, main, **others), "--containerd", now, "--upgrade-to", later]
    code, output, _ = run("check", *line, "--format", "json")
    findings = json.loads(output)
    assert (code, [found["code"] for found in findings]) == (bool(codes), codes)
    assert all(found["line"] and found["releases"][0].startswith(later) for found in findings)


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", RELEASES[:-1])
def test_a_pasted_default_config_is_safe_to_upgrade(tmp_path, release):
    main = write(tmp_path, {"config.toml": ""})
    main.write_text(containerd.load(main, release, defaults=True).to_toml())
    assert containerd.check(main, release, upgrade_to=RELEASES[RELEASES.index(release) + 1]) == []


def test_an_upgrades_own_codes_can_be_ignored(tmp_path):
    root = node(tmp_path, TWO_FOLDERS, hosts=MIRROR)
    assert (
        containerd.check(
            MAIN, "1.7", root=root, upgrade_to="2.1", ignore=["config-path-list", "pulls-elsewhere"]
        )
        == []
    )


def test_an_upgrade_needs_the_release_that_it_starts_from(tmp_path):
    with pytest.raises(ConfigError, match="the release that it starts from") as refusal:
        containerd.check(MAIN, root=node(tmp_path, V2), upgrade_to="2.1")
    assert refusal.value.code == "invalid-input"


def test_each_release_is_checked_in_each_root(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CONFMERGE_CONTAINERD", "2.4")
    first, second = node(tmp_path / "a", "version = 3"), node(tmp_path / "b", "typo = 1")
    releases = ["--containerd", "1.7", "--containerd", "2.1"]
    code, output, _ = run("check", "--root", first, "--root", second, *releases, "--format", "json")
    assert (code, [(found["file"], found["releases"]) for found in json.loads(output)]) == (
        1,
        [(f"{first}{MAIN}", ["1.7.34"]), (f"{second}{MAIN}", ["1.7.34", "2.1.9"])],
    )


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", ["get", "explain"])
@pytest.mark.parametrize(
    ("main", "drop_in", "key", "line", "is_noted"),
    [
        (V2 + PAUSE, V2 + RUNC, f"{CRI}.sandbox_image", [], True),
        (V2 + PAUSE, V2 + RUNC, "plugins", [], True),
        (V2 + PAUSE, V2 + RUNC, f"{CRI}.containerd", [], False),
        (V2 + PAUSE, V2 + RUNC + PAUSE, f"{CRI}.sandbox_image", [], False),
        (V2 + PAUSE, V2 + RUNC, "plugins", ["--containerd", "2.1"], False),
        (V2 + PAUSE, "version = 3\n" + RUNC, f"{CRI}.sandbox_image", [], False),
        (f"{V2}{CRI}.enable_selinux = false", V2 + RUNC, f"{CRI}.enable_selinux", [], False),
        ("plugins.mine.a = 1", "plugins.mine.b = 1", "plugins.mine.a", [], False),
    ],
    ids=[
        "replaced",
        "below",
        "kept",
        "repeated",
        "release-named",
        "not-for-1.x",
        "default",
        "another-program",
    ],
)
def test_another_answer_on_1_x_is_noted(run, tmp_path, name, main, drop_in, key, line, is_noted):
    code, output, errors = run(name, key, "--root", node(tmp_path, main, drop_in=drop_in), *line)
    assert (code, "1.x" in output) == (0, False)
    assert ("containerd 1.x gives another answer: it loses sandbox_image" in errors, bool(errors)) == (
        is_noted,
    ) * 2


def test_lost_tls_is_shown_at_its_line_with_the_cure(tmp_path):
    root = node(tmp_path, f'{V2}{RUNC}[{CRI}.registry.configs."a.example".tls]\ninsecure_skip_verify = true')
    containerd.Node("1.7", root).install("50-a", {"plugins": {"cri": {"enable_selinux": True}}})
    findings = containerd.check(MAIN, "1.7", root=root, upgrade_to="2.1")
    (found,) = (found for found in findings if found.code == "pulls-elsewhere")
    assert (found.file, found.source_line.endswith(".tls]")) == (MAIN, True)
    assert "`confmerge registry migrate`" in found.help
    containerd.plan_registry_migration(MAIN, "1.7", root=root).apply()
    assert containerd.check(MAIN, "1.7", root=root, upgrade_to="2.1") == []
