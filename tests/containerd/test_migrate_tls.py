"""Version 3 has no key for a registry's TLS settings, so a migration moves them to hosts.toml files."""

import pytest

from confmerge import ConfigError, containerd

from hosts import GPU, Host, refusal
from support import CRI, IMAGES, MAIN, write

MIRROR = f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://cache.test"]\n'
TLS = f'[{CRI}.registry.configs."cache.test".tls]\ninsecure_skip_verify = true  # lab\n'
LOGIN = f'[{CRI}.registry.configs."cache.test".auth]\nusername = "me"\npassword = "hunter2"\n'
OLD = f"version = 2\n{MIRROR}{TLS}"


def first_endpoint(host, image="app"):
    endpoint = containerd.resolve_image(image, MAIN, host.release, root=host.root).endpoints[0]
    return endpoint.url.split("/")[2], endpoint.skip_verify


@pytest.mark.sample(1)
@pytest.mark.parametrize(("version", "release"), [(3, "2.0"), (3, "2.1"), (4, "2.3")])
def test_tls_settings_move_in_the_same_change_and_logins_stay(tmp_path, version, release):
    host = Host(tmp_path, release, OLD + LOGIN)
    plan = containerd.plan_migration(MAIN, version, release=release, root=tmp_path)
    assert (plan.files[-1], "/etc/containerd/certs.d/docker.io/hosts.toml" in plan.files) == (MAIN, True)
    alive = next(found for found in plan.warnings if found.code == "comes-alive")
    assert (alive.line, alive.source_line) == (4, OLD.splitlines()[3])
    plan.apply()
    assert first_endpoint(host) == first_endpoint(host, "cache.test/app") == ("cache.test", True)
    assert host.value(f'{IMAGES}.registry.configs."cache.test".auth.password') == "hunter2"
    assert (host.codes(), "# lab" in host.main.read_text()) == ([], True)


@pytest.mark.sample(1)
@pytest.mark.parametrize("version", [3, 4])
def test_tls_settings_move_in_a_file_that_no_containerd_reads_yet(tmp_path, version):
    main = "/etc/containerd/next.toml"
    write(tmp_path, {main[1:]: OLD})
    containerd.plan_migration(main, version, root=tmp_path).apply()
    assert containerd.resolve_image("app", main, "2.4", root=tmp_path).endpoints[0].skip_verify


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "text",
    [OLD.replace("version = 2\n", "").replace(CRI, "plugins.cri"), OLD.replace("version = 2", "version = 3")],
    ids=["version 1", "old names in version 3"],
)
@pytest.mark.parametrize("prune", [False, True])
def test_tls_settings_move_whatever_names_they_stand_under(tmp_path, text, prune):
    host = Host(tmp_path, "2.1", text)
    containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path, prune=prune).apply()
    assert first_endpoint(host) == ("cache.test", True)


@pytest.mark.slow
def test_tls_settings_move_out_of_a_generated_file_too(tmp_path):
    Host(tmp_path, "1.7", OLD).node.install("50-gpu", GPU)
    host = Host(tmp_path, "2.1", None)
    containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path).apply()
    assert first_endpoint(host) == ("cache.test", True)
    host.node.sync()
    assert (first_endpoint(host), host.codes()) == (("cache.test", True), [])


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1", None])
def test_version_2_keeps_them_as_they_are(tmp_path, release):
    host = Host(tmp_path, "1.7", OLD.replace("version = 2\n", "").replace(CRI, "plugins.cri"))
    containerd.plan_migration(MAIN, 2, release=release, root=tmp_path).apply()
    assert (first_endpoint(host), host.main.read_text().replace("\n\n", "\n")) == (("cache.test", True), OLD)


def test_mirrors_without_tls_settings_stay(tmp_path):
    host = Host(tmp_path, "2.1", OLD.replace("true", "false"))
    assert containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path).apply().files == [MAIN]
    assert first_endpoint(host) == ("cache.test", False)


def test_where_the_move_needs_a_decision_the_refusal_gives_the_command(tmp_path):
    host = Host(tmp_path, "2.1", OLD, {"certs.d/docker.io/hosts.toml": '[host."https://other.test"]\n'})
    error = refusal(host, lambda: containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path))
    assert (error.code, error.file, error.line) == ("would-lose-setting", MAIN, 5)
    assert f"`confmerge registry migrate {MAIN} --root {tmp_path} --containerd 2.1.9 --write`" in error.help
    assert "--force" in error.help


def test_a_file_away_from_its_node_gets_no_config_path_of_this_machine(tmp_path):
    with pytest.raises(ConfigError, match="confmerge registry migrate") as caught:
        containerd.plan_migration(write(tmp_path, {"config.toml": OLD}), 3)
    assert (caught.value.code, caught.value.line) == ("would-lose-setting", 5)
