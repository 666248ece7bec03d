"""`registry add`, `remove` and `migrate`."""

import itertools
import json
import random
import shutil

import pytest
import tomli
from commands import run
from pulls import CERTS, MAIN, TABLE, as_observed, files_of, make_node
from real.registry_trees import HOSTS, REGISTRIES, hosts_tree, legacy_tree

from confmerge import containerd
from confmerge.containerd import Mirror, Node

from support import CRI, IMAGES, killed_at_step, refused_on, snapshot

PLAIN = f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'
HUB, DEFAULT = f"{CERTS}/docker.io/hosts.toml", f"{CERTS}/_default/hosts.toml"
THEIRS, UPSTREAM = '[host."https://theirs"]\n', "registry-1.docker.io"
LEGACY = f'version = 2\n[{TABLE}.mirrors."docker.io"]\nendpoint = ["https://old"]\n'
DROP_IN = "/etc/containerd/conf.d/a.toml"
IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'


def tried(root, image="app", release="2.1"):
    return [
        one.url.split("/")[2] for one in containerd.resolve_image(image, MAIN, release, root=root).endpoints
    ]


STARTS = {
    "no main file": ({"/etc/containerd/other": ""}, []),
    "no config_path": ({MAIN: "version = 2\n"}, []),
    "no folder": ({MAIN: PLAIN}, []),
    "a deep folder": ({MAIN: PLAIN.replace(CERTS, "/etc/a/b/hosts")}, []),
    "a folder at the top": ({MAIN: PLAIN.replace(CERTS, "/hosts")}, []),
    "a list": ({MAIN: PLAIN.replace(CERTS, f"{CERTS}:/etc/docker/certs.d")}, []),
    "an empty file": ({MAIN: PLAIN, HUB: ""}, []),
    "only a comment": ({MAIN: PLAIN, HUB: "# mine"}, []),
    "_default": ({MAIN: PLAIN, DEFAULT: THEIRS}, ["theirs"]),
    "comments": ({MAIN: PLAIN, HUB: f"# top\nskip_verify = true\n\n# of theirs\n{THEIRS}# end"}, ["theirs"]),
    "CRLF": ({MAIN: PLAIN, HUB: f'server = "https://{UPSTREAM}"\r\n{THEIRS[:-1]}\r\n'}, ["theirs"]),
    "no last newline": ({MAIN: PLAIN, HUB: f'server = "https://{UPSTREAM}"'}, []),
    "the same URL": ({MAIN: PLAIN, HUB: '[host."https://a"]\n'}, ["a"]),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
@pytest.mark.parametrize(("files", "theirs"), STARTS.values(), ids=STARTS)
def test_owners_share_a_registry_and_the_last_removal_restores_every_byte(tmp_path, release, files, theirs):
    node, original = Node(release, make_node(tmp_path, files)), snapshot(tmp_path)
    path = tomli.loads(files.get(MAIN, "")).get("plugins") and files[MAIN]
    assert node.add_mirror("a", "docker.io", "https://a").restart_required == (
        not path or (release == "2.1" and ":/" in path)
    )
    assert tuple(node.add_mirror("b", "docker.io", "https://b")) == (True, False)
    node.add_mirror("b", "apps.example:5000", "http://b:81")
    assert not node.add_mirror("a", "docker.io", "https://a").changed
    assert tried(tmp_path, release=release) == ["b", "a", *theirs, UPSTREAM]
    assert sorted(one.name for one in node.status().mirrors) == ["a", "b", "b"]
    assert [
        found for found in containerd.check(MAIN, release, root=tmp_path) if found.severity != "note"
    ] == []
    assert tuple(node.remove_mirror("a")) == (True, False)
    assert tried(tmp_path, release=release) == ["b", *theirs, UPSTREAM]
    node.remove_mirror("b")
    assert snapshot(tmp_path) == original
    assert not node.remove_mirror("b").changed


def test_a_new_folder_follows_default(tmp_path):
    files = {MAIN: PLAIN, DEFAULT: f'{THEIRS}ca = "ca.pem"\n', f"{CERTS}/_default/ca.pem": "@CA@"}
    node = Node("2.1", make_node(tmp_path, files | {f"{CERTS}/own.example/hosts.toml": THEIRS}))
    node.add_mirror("hub", "docker.io", "https://hub")
    plan = node.plan_add_mirror("all", "_default", "https://all")
    assert [found.code for found in plan.warnings] == ["default-hidden"]
    plan.apply()
    assert tried(tmp_path) == ["hub", "all", "theirs", UPSTREAM]
    assert containerd.resolve_image("app", MAIN, "2.1", root=tmp_path).endpoints[2].ca == (
        f"{CERTS}/_default/ca.pem",
    )
    assert tried(tmp_path, "own.example/app") == ["theirs", "own.example"]
    node.remove_mirror("all")
    assert tried(tmp_path) == ["hub", "theirs", UPSTREAM]


def test_a_new_file_keeps_the_certificates_of_its_folder(tmp_path):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN, f"{CERTS}/docker.io/ca.crt": "@CA@"}))
    node.add_mirror("a", "docker.io", "https://a")
    assert as_observed("app", "2.1", tmp_path)["tls"] == {"1": "ca"}


def test_what_a_person_adds_later_stays_with_its_config_path(tmp_path):
    node = Node("2.1", make_node(tmp_path, {MAIN: "version = 3\n"}))
    node.add_mirror("a", "docker.io", "https://a")
    make_node(tmp_path, {HUB: files_of(tmp_path)[HUB] + THEIRS})
    assert tuple(node.remove_mirror("a")) == (True, False)
    assert tried(tmp_path) == ["theirs", UPSTREAM]


def test_another_url_replaces_the_mirror_and_options_reach_the_file(tmp_path):
    make_node(
        tmp_path, {MAIN: PLAIN, "/ca.pem": "@CA@", "/me.pem": "@CLIENT_CERT@", "/me.key": "@CLIENT_KEY@"}
    )
    start, node = ["registry", "add", "a", "docker.io"], ["--root", str(tmp_path), "--containerd", "2.1"]
    run([*start, "https://first", *node], "text")
    options = "--ca /ca.pem --client-cert /me.pem --client-key /me.key --skip-verify --override-path"
    line = [*start, "https://a/v2/hub", *options.split(), "--capabilities", "pull,resolve,push", *node]
    before = snapshot(tmp_path)
    assert '+[host."https://a/v2/hub"]' in run([*line, "--dry-run"], "text")[1]
    assert snapshot(tmp_path) == before
    assert json.loads(run(line, "json")[1])["files"] == [HUB]
    assert tomli.loads(files_of(tmp_path)[HUB])["host"] == {
        "https://a/v2/hub": {
            "capabilities": ["pull", "resolve", "push"],
            "override_path": True,
            "skip_verify": True,
            "ca": "/ca.pem",
            "client": [["/me.pem", "/me.key"]],
        }
    }


ARGUMENTS = {
    "a path as registry": ("a", "../../x", "https://a"),
    "dots as registry": ("a", "..", "https://a"),
    "a URL as registry": ("a", "https://docker.io", "https://a"),
    "a line in the name": ("a\n", "docker.io", "https://a"),
    "no scheme": ("a", "docker.io", "a.example"),
    "no host": ("a", "docker.io", "https://"),
    "a login": ("a", "docker.io", "https://me:secret@a"),
    "a bad port": ("a", "docker.io", "https://a:70000"),
    "a relative CA": ("a", "docker.io", Mirror("https://a", ca="ca.pem")),
    "a capability": ("a", "docker.io", Mirror("https://a", ["pull", "fetch"])),
}


@pytest.mark.parametrize("arguments", ARGUMENTS.values(), ids=ARGUMENTS)
def test_bad_arguments(tmp_path, arguments):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN}))
    error = refused_on(tmp_path, lambda: node.add_mirror(*arguments))
    assert (error.code, "secret" in str(error)) == ("invalid-input", False)


REFUSALS = {
    "legacy mirrors": ("2.1", {MAIN: LEGACY}, "config-path-conflict"),
    "unread files": ("2.1", {MAIN: "version = 2\n", DEFAULT: THEIRS}, "side-effect"),
    "a broken file": ("2.1", {HUB: "oops"}, "syntax-error"),
    "a rejected file": ("2.1", {HUB: f"{THEIRS}skip_verify = 1\n"}, "rejected-hosts-file"),
    "a server that comes alive": ("1.6", {HUB: 'server = "https://b"\n'}, "side-effect"),
    "an inline host first": ("1.7", {HUB: '[host]\n"https://b" = {}\n'}, "not-in-effect"),
    "an inline host table": ("2.1", {HUB: "host = {}\n"}, "cannot-rewrite"),
    "an absent certificate": ("2.1", {HUB: f'{THEIRS}ca = "absent"\n'}, "bad-certificate"),
    "k3s's file": ("2.1", {HUB: f"# File generated by k3s. DO NOT EDIT.\n{THEIRS}"}, "regenerated-file"),
    "no CRI": ("2.1", {MAIN: 'disabled_plugins = ["cri"]\n'}, "not-in-effect"),
}


@pytest.mark.parametrize(("release", "files", "code"), REFUSALS.values(), ids=REFUSALS)
def test_add_refuses(tmp_path, release, files, code):
    node = Node(release, make_node(tmp_path, {MAIN: PLAIN} | files))
    assert refused_on(tmp_path, lambda: node.add_mirror("a", "docker.io", "https://a")).code == code


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_the_last_removal_does_not_warn_of_the_files_that_it_takes_away(tmp_path, release):
    node = Node(release, make_node(tmp_path, {MAIN: "version = 2\n"}))
    node.add_mirror("a", "docker.io", "https://a")
    assert node.plan_remove_mirror("a").warnings == []


def test_add_refuses_a_folder_that_two_registries_share(tmp_path):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN, HUB: THEIRS}))
    (tmp_path / CERTS[1:] / "apps.example").symlink_to("docker.io")
    for registry in ("docker.io", "apps.example"):
        assert refused_on(tmp_path, lambda: node.add_mirror("a", registry, "https://a")).code == "side-effect"  # noqa: B023


def test_add_refuses_a_broken_link(tmp_path):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN}))
    (tmp_path / CERTS[1:]).symlink_to("/not/mounted")
    assert (
        refused_on(tmp_path, lambda: node.add_mirror("a", "docker.io", "https://a")).code
        == "unreadable-hosts-file"
    )


def test_remove_refuses_to_hand_a_persons_key_to_another_table(tmp_path):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN, HUB: "# mine\n"}))
    node.add_mirror("a", "docker.io", "https://a")
    make_node(tmp_path, {HUB: files_of(tmp_path)[HUB] + "skip_verify = true\n"})
    assert refused_on(tmp_path, lambda: node.remove_mirror("a")).code == "cannot-rewrite"


def test_a_failed_restart_takes_the_new_folders_back(tmp_path):
    pytest.importorskip("h2")
    node = Node("2.1", make_node(tmp_path, {MAIN: "version = 3\n"}))
    error = refused_on(
        tmp_path, lambda: node.add_mirror("a", "docker.io", "https://a", restart="false", restart_timeout=0.2)
    )
    assert error.rolled_back


def migrate(root, release="2.1", **options):
    plan = containerd.plan_registry_migration(MAIN, release, root=root, **options)
    plan.apply()
    return [found.code for found in plan.warnings if found.code != "loopback-registries"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_trees_keep_their_endpoints(tmp_path, seed):
    rng = random.Random(seed)
    release, root = rng.choice(["1.6.20", "1.6", "1.7.7", "1.7", "2.0", "2.2", "2.4"]), tmp_path / "legacy"
    names = [f"{name}/team/app" for name in {*REGISTRIES, *HOSTS, "other.example"}]

    def pulls():
        return [as_observed(name, release, root)["requests"] for name in names]

    make_node(root, legacy_tree(rng))
    before = pulls()
    migrate(root, rng.choice([release, None]), keep=["localhost", "localhost:5000"])
    assert (pulls(), "mirrors" in files_of(root)[MAIN]) == (before, False)

    root = make_node(tmp_path / "hosts", hosts_tree(rng, PLAIN, odd=0))
    node, original, before = Node(release, root), snapshot(root), pulls()
    for owner in rng.choices("abc", k=5):
        node.add_mirror(owner, rng.choice([*REGISTRIES, "_default"]), f"https://ours-{rng.choice('xy')}")
        assert [[url for url in urls if "ours" not in url] for urls in pulls()] == before
    for owner in rng.sample("abc", 3):
        node.remove_mirror(owner)
    assert snapshot(root) == original


OLD = 'mirrors."docker.io".endpoint = ["https://old"]'
LAYOUTS = {
    "as config default has it": f'[{CRI}]\n  [{TABLE}]\n    config_path = ""\n\n    [{TABLE}.mirrors]\n'
    f'      [{TABLE}.mirrors."docker.io"]\n        endpoint = [\n  "https://old",\n]  # mine\n',
    "dotted": f'[{CRI}]\nregistry.{OLD}  # mine\nregistry.headers.a = ["b"]',
    "inline": f"[{CRI}]\nregistry = {{ {OLD} }} # mine\n",
    "at the top": f"# mine\n{TABLE}.{OLD}\n{CRI}.enable_selinux = true\n",
    "CRLF": f'# mine\r\n[{TABLE}]\r\n{OLD}\r\n[debug]\r\nlevel = "info"\r\n',
}


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.2.0", "2.3"])
@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_migrate_keeps_a_persons_text(tmp_path, text, release):
    make_node(tmp_path, {MAIN: "version = 2\r\n" + text if "\r" in text else "version = 2\n" + text})
    migrate(tmp_path, release)
    main = files_of(tmp_path)[MAIN]
    assert tried(tmp_path, release=release) == ["old", UPSTREAM]
    assert ("# mine" in main, "mirrors" in main) == (True, False)
    assert main.count("\r") == main.count("\n") * ("\r" in text)
    assert not containerd.plan_registry_migration(MAIN, release, root=tmp_path).changed


def test_migrate_says_what_comes_alive_what_stays_and_what_was_dead(tmp_path):
    text = f'[{TABLE}.configs."old".tls]\ninsecure_skip_verify = true\n'
    text += f'[{TABLE}.configs."old".auth]\nusername = "me"\n'
    make_node(tmp_path, {MAIN: f'{LEGACY}{text}[{TABLE}.mirrors."../../x"]\nendpoint = ["https://dead"]\n'})
    assert sorted(migrate(tmp_path)) == ["comes-alive", "credentials-stay", "no-successor"]
    pull = as_observed("app", "2.1", tmp_path)
    assert (pull["tls"], pull["auth"]) == ({"0": "skip"}, {"0": "me"})
    assert '# endpoint = ["https://dead"]' in files_of(tmp_path)[MAIN]
    assert sorted(files_of(tmp_path)) == [HUB, MAIN]


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
@pytest.mark.parametrize(
    "dead",
    ['mirrors._default.endpoint = ["https://dead"]', "configs._default.tls.insecure_skip_verify = true"],
)
def test_migrate_does_not_apply_a_setting_called_default_to_every_registry(tmp_path, dead, release):
    make_node(
        tmp_path, {MAIN: f'version = 2\n[{TABLE}]\nmirrors."docker.io".endpoint = ["https://old"]\n{dead}'}
    )
    assert "comes-alive" not in migrate(tmp_path, release)
    (endpoint,) = containerd.resolve_image("apps.example/app", MAIN, release, root=tmp_path).endpoints
    assert (endpoint.url.split("/")[2], endpoint.skip_verify) == ("apps.example", False)
    assert sorted(files_of(tmp_path)) == [HUB, MAIN]


def test_migrate_mends_mirrors_beside_config_path(tmp_path):
    make_node(tmp_path, {MAIN: f'{PLAIN}mirrors."docker.io".endpoint = ["https://old"]\n'})
    migrate(tmp_path)
    assert tried(tmp_path) == ["old", UPSTREAM]


@pytest.mark.sample(1)
@pytest.mark.parametrize("path", [HUB, DEFAULT, f"{CERTS}/apps.example/hosts.toml"])
def test_unread_files_take_over_only_by_force(tmp_path, path):
    make_node(tmp_path, {MAIN: LEGACY, path: THEIRS})
    error = refused_on(tmp_path, lambda: migrate(tmp_path))
    assert (error.code, error.file) == ("side-effect", path)
    assert "comes-alive" in migrate(tmp_path, force=True)
    assert files_of(tmp_path)[path] == THEIRS


def test_migrate_refuses_an_ipv6_mirror_where_hosts_toml_cannot_name_one(tmp_path):
    make_node(tmp_path, {MAIN: LEGACY.replace("//old", "//[fd00::1]")})
    assert refused_on(tmp_path, lambda: migrate(tmp_path, "1.7", force=True)).code == "rejected-hosts-file"
    migrate(tmp_path, "2.1")
    assert tried(tmp_path) == ["[fd00::1]", UPSTREAM]


def test_migrate_refuses_a_registry_without_any_usable_endpoint(tmp_path):
    make_node(tmp_path, {MAIN: LEGACY.replace("https://old", "ftp://docker.io")})
    assert refused_on(tmp_path, lambda: migrate(tmp_path, force=True)).code == "no-endpoint"


def test_migrate_refuses_a_snapshotter_that_the_transfer_service_lacks(tmp_path):
    text = (
        f'version = 3\n[{IMAGES}]\nsnapshotter = "native"\nregistry.mirrors."*".endpoint = ["https://old"]\n'
    )
    make_node(tmp_path, {MAIN: text})
    assert refused_on(tmp_path, lambda: migrate(tmp_path)).code == "no-unpack-config"


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_migrate_takes_in_an_installed_drop_in(tmp_path, release):
    node = Node(release, make_node(tmp_path, {MAIN: LEGACY}))
    node.install("50-a", tomli.loads(f'[{TABLE}.mirrors."*"]\nendpoint = ["https://any"]'))
    migrate(tmp_path, release)
    assert not node.sync().changed
    node.remove("50-a")
    assert tried(tmp_path, release=release) == ["old", UPSTREAM]
    assert tried(tmp_path, "apps.example/app", release) == ["any", "apps.example"]


def test_both_migrate_commands_print_a_patch_and_the_one_points_to_the_other(tmp_path):
    node, before = ["--root", str(make_node(tmp_path, {MAIN: LEGACY}))], snapshot(tmp_path)
    to_version_3 = ["migrate", "--to-version", "3", "--containerd", "2.1", *node]
    assert "confmerge registry migrate" in run(to_version_3, "text")[2]
    assert run(["registry", "migrate", *node], "text")[1].startswith(f"--- /dev/null\n+++ {HUB}\n")
    assert snapshot(tmp_path) == before
    assert json.loads(run(["registry", "migrate", "--write", *node], "json")[1])["restart_required"]


def add(root):
    Node("2.1", root).add_mirror("a", "docker.io", "https://a")


SPLIT = {MAIN: IMPORTS + LEGACY, DROP_IN: LEGACY.replace("old", "later")}
KILLS = {
    "add": ({MAIN: PLAIN, DEFAULT: THEIRS}, [], add),
    "add with config_path": ({MAIN: "version = 3\n", f"{DROP_IN}.off": ""}, [], add),
    "remove": ({MAIN: PLAIN, DEFAULT: THEIRS}, [add], lambda root: Node("2.1", root).remove_mirror("a")),
    "remove with config_path": (
        {MAIN: "version = 3\n"},
        [add],
        lambda root: Node("2.1", root).remove_mirror("a"),
    ),
    "migrate": (SPLIT, [], migrate),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "earlier", "work"), KILLS.values(), ids=KILLS)
def test_a_kill_leaves_the_old_pulls_or_the_new_and_a_rerun_finishes(tmp_path, files, earlier, work):
    start = make_node(tmp_path / "start", files)
    for step in earlier:
        step(start)
    end = shutil.copytree(start, tmp_path / "end")
    work(end)
    calls = ("fchmod", "fsync", "replace", "rename", "unlink", "mkdir", "rmdir")
    for step in itertools.count(1):
        root = shutil.copytree(start, tmp_path / str(step))
        if not killed_at_step(step, lambda: work(root), calls):  # noqa: B023
            break
        assert tried(root) in (tried(start), tried(end)), step
        work(root)
        assert files_of(root) == files_of(end), step
        assert sorted(root.glob(f"{CERTS[1:]}/*")) == [
            root / path.relative_to(end) for path in sorted(end.glob(f"{CERTS[1:]}/*"))
        ]
    assert step > 5


@pytest.mark.sample(1)
@pytest.mark.containerd("2.1")
@pytest.mark.parametrize(
    "hosts", [["a"], [UPSTREAM, "a"], ["http://a", UPSTREAM], ["a:5000", UPSTREAM]], ids=str
)
def test_the_fixture_fails_on_other_endpoints(containerd_node, hosts):
    containerd_node.add_mirror("a", "docker.io", "https://a")
    containerd_node.assert_pulls_from("app", "https://a/v2", UPSTREAM)
    with pytest.raises(AssertionError, match=r"1\. https://a/v2/library/app"):
        containerd_node.assert_pulls_from("app", *hosts)
