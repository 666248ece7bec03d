"""Added mirrors after other tools and people have changed the node: removal, `status`, `check` and `sync`."""

import random
import shutil

import pytest
import tomli
from pulls import CERTS, MAIN, TABLE, files_of, make_node

from confmerge import ConfigError, containerd
from confmerge.containerd import Node
from confmerge.containerd._edits.mirrors import edits as mirror_edits
from confmerge.containerd._registries.mirror_blocks import SharedFile

from support import CRI, snapshot

BARE = "version = 2\n"
PLAIN = f'{BARE}[{TABLE}]\nconfig_path = "{CERTS}"\n'
CUSTOM = PLAIN.replace(CERTS, "/etc/other")
HUB, DEFAULT, QUAY = (f"{CERTS}/{name}/hosts.toml" for name in ("docker.io", "_default", "quay.io"))
THEIRS, UPSTREAM = '[host."https://theirs"]\n', "registry-1.docker.io"
CONF = "/etc/containerd/conf.d"
DROP_IN, LIST = f"{CONF}/registry-config-path.toml", "/etc/containerd/confmerge-mirrors.list"
IMPORTS = f'imports = ["{CONF}/*.toml"]\n'
LEGACY = f'[{TABLE}.mirrors."quay.io"]\nendpoint = ["https://legacy"]\n'
BOTH = pytest.mark.parametrize("release", ["1.7", "2.1"])


def runtime(name):
    return f'[{CRI}.containerd.runtimes.{name}]\nruntime_type = "io.containerd.runc.v2"\n'


def left_by(plan):
    """Apply a plan, and return the message for each path that is said to stay."""
    plan.apply()
    return {found.file: found.message for found in plan.warnings if found.code == "left-behind"}


class Mirrored:
    """A node on which the owner `a` has added a mirror for docker.io."""

    def __init__(self, root, files, release="2.1"):
        self.root, self.release, self.node = make_node(root, files), release, Node(release, root)
        self.original = snapshot(root)
        self.node.add_mirror("a", "docker.io", "https://a")

    @property
    def files(self):
        return files_of(self.root)

    def path(self, name):
        return self.root / name[1:]

    def write(self, name, text):
        make_node(self.root, {name: text})

    def append(self, name, text):
        self.write(name, self.files[name] + text)

    def tried(self, image="app"):
        pull = containerd.resolve_image(image, MAIN, self.release, root=self.root)
        return [one.url.split("/")[2] for one in pull.endpoints]

    def codes(self):
        findings = containerd.check(MAIN, self.release, root=self.root)
        return [found.code for found in findings if found.severity != "note"]

    def remove(self, name="a"):
        return left_by(self.node.plan_remove_mirror(name))


def test_the_last_removal_uncovers_what_the_generated_file_hid(tmp_path):
    host = Mirrored(tmp_path, {MAIN: BARE + IMPORTS + runtime("runc")}, "1.7")
    host.write(f"{CONF}/99-vendor.toml", BARE + runtime("runc") + runtime("gpu"))
    plan = host.node.plan_remove_mirror("a")
    assert any("gpu" in change.key for change in plan.changes)
    assert plan.apply().restart_required
    assert sorted(host.files) == [f"{CONF}/99-vendor.toml", MAIN]


def test_a_generated_file_that_keeps_a_setting_alive_stays_until_another_file_has_it(tmp_path):
    host = Mirrored(tmp_path, {MAIN: f"{BARE}{IMPORTS}[{CRI}]\nenable_selinux = true\n"}, "1.7")
    host.write(f"{CONF}/99-vendor.toml", BARE + runtime("runc"))
    assert "enable_selinux" in host.remove()[DROP_IN]
    assert host.tried() == [UPSTREAM]
    host.node.sync()
    assert "enable_selinux" in host.remove()[DROP_IN]
    host.append(f"{CONF}/99-vendor.toml", f"[{CRI}]\nenable_selinux = true\n")
    assert list(host.remove()) == [CONF]
    assert sorted(host.files) == [f"{CONF}/99-vendor.toml", MAIN]


def test_a_stale_generated_file_that_another_drop_in_needs_is_left_to_sync(tmp_path):
    host = Mirrored(tmp_path, {MAIN: BARE + IMPORTS}, "1.7")
    host.node.install("50-b", tomli.loads(f"[{CRI}]\nenable_selinux = true"))
    host.write(f"{CONF}/99-vendor.toml", BARE + runtime("runc") + runtime("gpu"))
    assert "stale" in host.remove()[DROP_IN]


@pytest.mark.sample(1)
@pytest.mark.parametrize(("release", "others"), [("1.7", {}), ("2.1", {}), ("2.1", {QUAY: THEIRS})])
def test_the_drop_in_goes_when_it_conflicts_with_later_mirrors(tmp_path, release, others):
    host = Mirrored(tmp_path, {MAIN: BARE}, release)
    make_node(tmp_path, others)
    host.append(MAIN, LEGACY)
    host.remove()
    assert host.files == {MAIN: BARE + LEGACY} | others
    assert "config-path-conflict" not in host.codes()


@pytest.mark.sample(1)
@BOTH
def test_the_drop_in_goes_when_it_hides_a_later_config_path(tmp_path, release):
    host = Mirrored(tmp_path, {MAIN: BARE + IMPORTS}, release)
    make_node(tmp_path, {MAIN: IMPORTS + CUSTOM, "/etc/other/docker.io/hosts.toml": THEIRS})
    assert host.remove() == {}
    assert host.tried() == ["theirs", UPSTREAM]


@pytest.mark.sample(1)
@BOTH
def test_what_came_with_a_drop_in_that_was_deleted_by_hand_goes_with_the_last_mirror(tmp_path, release):
    host = Mirrored(tmp_path, {MAIN: BARE}, release)
    host.node.add_mirror("b", "quay.io", "https://b")
    host.path(DROP_IN).unlink()
    before = host.tried("quay.io/app")
    host.remove()
    assert host.tried("quay.io/app") == before
    host.remove("b")
    assert snapshot(tmp_path) == host.original


STAYS = {
    "other hosts": (lambda host: host.write(QUAY, THEIRS), {CERTS: "quay.io", DROP_IN: "quay.io"}),
    "an added host": (lambda host: host.append(HUB, THEIRS), {HUB: "edited", DROP_IN: "docker.io"}),
    "a note": (lambda host: host.write(f"{CERTS}/docker.io/README", ""), {f"{CERTS}/docker.io": "README"}),
    "another drop-in": (lambda host: host.write(f"{CONF}/x.toml", f"{BARE}oom_score = 1"), {MAIN: "import"}),
    "a file by the drop-in": (lambda host: host.write(f"{CONF}/README", ""), {CONF: "README"}),
    "an added setting": (lambda host: host.append(DROP_IN, '[debug]\nlevel = "warn"'), {DROP_IN: "level"}),
    "a broken main file": (lambda host: host.append(MAIN, "oops"), {DROP_IN: "stays"}),
    "a copied file": (
        lambda host: host.write(QUAY, host.files[HUB]),
        {QUAY: "from docker.io", CERTS: "quay.io", DROP_IN: "quay.io"},
    ),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("change", "expected"), STAYS.values(), ids=STAYS)
def test_a_removal_says_what_stays_and_why(tmp_path, change, expected):
    host = Mirrored(tmp_path, {MAIN: BARE})
    change(host)
    said = host.remove()
    assert said.keys() == expected.keys()
    assert all(word in said[path] and host.path(path).exists() for path, word in expected.items())
    assert host.node.status().mirrors == []


def test_an_edited_file_keeps_no_mark_around_nothing(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN})
    host.append(HUB, THEIRS)
    host.remove()
    assert host.files[HUB] == THEIRS


def test_a_server_that_was_added_later_stays_in_effect_where_a_host_table_is_needed(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN}, "1.7.24")
    host.write(HUB, 'server = "https://theirs"\n' + host.files[HUB])
    host.remove()
    assert host.tried() == ["theirs"]


def test_a_file_whose_mirror_was_deleted_by_hand_goes(tmp_path):
    host = Mirrored(tmp_path, {MAIN: BARE})
    host.write(HUB, "".join(host.files[HUB].splitlines(keepends=True)[:2]))
    host.remove()
    assert snapshot(tmp_path) == host.original


def test_a_removal_works_through_a_link_that_another_registry_has_been_given(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN, HUB: THEIRS})
    host.path(f"{CERTS}/quay.io").symlink_to("docker.io")
    assert (host.remove(), host.tried("quay.io/app")) == ({}, ["theirs", "quay.io"])


def test_a_removal_renews_no_copy_and_takes_none_from_an_unread_root(tmp_path):
    host = Mirrored(tmp_path, {MAIN: CUSTOM, DEFAULT: THEIRS})
    host.node.add_mirror("b", "docker.io", "https://b")
    host.write("/etc/other/_default/hosts.toml", '[host."https://later"]\n')
    host.remove()
    assert host.tried() == ["b", UPSTREAM]


@pytest.mark.sample(1)
@pytest.mark.parametrize("part", [HUB, f"{CERTS}/docker.io", CERTS])
def test_a_removal_breaks_no_symlink_that_has_replaced_a_part_of_the_path(tmp_path, part):
    host = Mirrored(tmp_path, {MAIN: PLAIN})
    host.path(part).rename(host.path("/etc/moved"))
    host.path(part).symlink_to("/etc/moved")
    host.remove()
    assert (host.path("/etc/moved").exists(), host.node.status().mirrors) == (True, [])
    assert host.node.add_mirror("a", "docker.io", "https://a").changed


def test_a_removal_keeps_the_folders_above_a_root_that_was_moved(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN.replace(CERTS, "/etc/deep/hosts")})
    host.path("/srv").mkdir()
    host.path("/etc/deep/hosts").rename(host.path("/srv/hosts"))
    host.write(MAIN, PLAIN.replace(CERTS, "/srv/hosts"))
    host.remove()
    assert list(host.path("/srv").iterdir()) == []


@pytest.mark.parametrize("line_end", [b" \xe9\n", b"\r"], ids=["Latin-1", "CR"])
def test_a_removal_names_a_file_that_it_cannot_read(tmp_path, line_end):
    host = Mirrored(tmp_path, {MAIN: PLAIN})
    host.path(HUB).write_bytes(host.path(HUB).read_bytes().replace(b"\n", line_end))
    assert "cannot be read" in host.remove()[HUB]


@pytest.mark.sample(1)
@pytest.mark.parametrize(("first", "later"), [("1.7", "2.1"), ("2.1", "1.7")])
def test_a_removal_under_another_release_restores_every_byte(tmp_path, first, later):
    host = Mirrored(tmp_path, {MAIN: BARE}, first)
    Node(later, tmp_path).remove_mirror("a")
    assert snapshot(tmp_path) == host.original


def test_a_mirror_in_spegels_backup_is_removed(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN})
    host.path(f"{CERTS}/_backup").mkdir()
    host.path(f"{CERTS}/docker.io").rename(host.path(f"{CERTS}/_backup/docker.io"))
    host.write(HUB, THEIRS)
    assert host.remove() == {}
    assert (host.files, host.path(f"{CERTS}/_backup").is_dir()) == ({MAIN: PLAIN, HUB: THEIRS}, True)


def test_a_plan_for_a_node_without_the_main_folder_can_be_applied(tmp_path):
    assert Node("2.1", tmp_path).plan_add_mirror("a", "docker.io", "https://a").apply().changed


@pytest.mark.sample(1)
@pytest.mark.parametrize("main", [BARE, PLAIN, "oops"], ids=["gone", "moved", "unreadable"])
def test_a_mirror_is_found_after_config_path_was_edited(tmp_path, main):
    host = Mirrored(tmp_path, {MAIN: CUSTOM})
    host.write(MAIN, main)
    assert [one.file for one in host.node.status().mirrors] == ["/etc/other/docker.io/hosts.toml"]
    assert host.codes() == ["syntax-error" if main == "oops" else "unread-hosts-folder"]
    assert host.remove() == {}
    assert (host.files, host.path("/etc/other").exists()) == ({MAIN: main}, False)


@pytest.mark.sample(1)
@pytest.mark.parametrize("is_listed", [True, False], ids=["listed", "as 0.2.0 left it"])
def test_a_mirror_is_found_after_a_forced_removal(tmp_path, is_listed):
    node, original = Node("1.7", make_node(tmp_path, {MAIN: BARE})), snapshot(tmp_path)
    node.install("10-path", tomli.loads(CUSTOM))
    node.add_mirror("a", "docker.io", "https://a")
    if not is_listed:
        (tmp_path / LIST[1:]).unlink()
    node.remove("10-path", force=True)
    assert [one.name for one in node.status().mirrors] == ["a"]
    node.remove_mirror("a")
    assert snapshot(tmp_path) == original


def test_an_unlisted_mirror_is_found_under_an_overridden_config_path_and_sync_lists_it(tmp_path):
    host = Mirrored(tmp_path, {MAIN: IMPORTS + CUSTOM})
    host.path(LIST).unlink()
    host.write(f"{CONF}/x.toml", PLAIN)
    result = host.node.sync()
    assert (result.files, result.restart_required) == ([LIST], False)
    host.write(MAIN, BARE)
    assert [one.name for one in host.node.status().mirrors] == ["a"]


def test_a_root_that_is_not_mounted_stays_listed(tmp_path):
    host = Mirrored(tmp_path, {MAIN: CUSTOM})
    host.write(MAIN, PLAIN)
    host.path("/etc/other").rename(host.path("/etc/away"))
    assert not (host.node.sync().changed or host.node.remove_mirror("b").changed)


def test_the_same_add_moves_a_mirror_to_the_root_that_is_read(tmp_path):
    host = Mirrored(tmp_path, {MAIN: CUSTOM})
    host.write(MAIN, PLAIN)
    host.node.add_mirror("a", "docker.io", "https://a")
    assert (sorted(host.files), host.path("/etc/other").exists()) == ([HUB, MAIN], False)


CERTIFICATE = f"{CERTS}/docker.io/ca.crt"
STALE = {
    "edited": ({DEFAULT: THEIRS}, lambda host: host.write(DEFAULT, '[host."https://new"]'), ["new"]),
    "made": ({}, lambda host: host.write(DEFAULT, THEIRS), ["theirs"]),
    "deleted": ({DEFAULT: THEIRS}, lambda host: shutil.rmtree(host.path(DEFAULT).parent), []),
    "a key": ({DEFAULT: THEIRS}, lambda host: host.append(DEFAULT, "skip_verify = true\n"), ["theirs"]),
    "a certificate": ({CERTIFICATE: "@CA@"}, lambda host: host.path(CERTIFICATE).unlink(), []),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("files", "change", "behind"), STALE.values(), ids=STALE)
def test_check_reports_a_stale_copy_and_sync_renews_it(tmp_path, files, change, behind):
    host = Mirrored(tmp_path, {MAIN: PLAIN} | files)
    assert (host.codes(), host.node.sync().changed) == ([], False)
    change(host)
    assert "stale-hosts-copy" in host.codes()
    assert tuple(host.node.sync()) == (True, False)
    assert (host.codes(), host.tried()) == ([], ["a", *behind, UPSTREAM])


def test_sync_deletes_a_stale_file_whose_mirror_was_deleted_by_hand(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN, DEFAULT: THEIRS})
    lines = host.files[HUB].splitlines(keepends=True)
    host.write(HUB, "".join(lines[:2] + lines[6:]))
    shutil.rmtree(host.path(DEFAULT).parent)
    host.node.sync()
    assert (host.files, host.codes()) == ({MAIN: PLAIN}, [])


def test_the_same_add_renews_only_its_own_copy(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN})
    host.node.add_mirror("a", "quay.io", "https://a")
    host.write(DEFAULT, THEIRS)
    assert host.node.add_mirror("a", "docker.io", "https://a").files == [HUB]
    assert host.tried() == ["a", "theirs", UPSTREAM]


def test_a_copy_is_not_stale_for_its_spelling_its_release_or_a_broken_original(tmp_path):
    text = '[host."https://a"]\nca = "ca.pem"\ndial_timeout = "1s"\n'
    host = Mirrored(tmp_path, {MAIN: PLAIN, DEFAULT: text, f"{CERTS}/_default/ca.pem": "@CA@"})
    host.write(DEFAULT, f"# why\n{text}".replace("\n", "\r\n"))
    host.write(HUB, host.files[HUB].replace("\n", "\r\n"))
    assert "stale-hosts-copy" not in [found.code for found in containerd.check(MAIN, root=tmp_path)]
    host.append(DEFAULT, "skip_verify = 1\n")
    assert (host.codes(), host.node.sync().changed) == (["rejected-hosts-file"], False)


def test_a_stale_copy_in_an_edited_file_is_reported_and_left(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN, DEFAULT: THEIRS})
    host.append(HUB, '[host."https://mine"]\n')
    host.write(DEFAULT, '[host."https://new"]\n')
    plan = host.node.plan_sync()
    assert (plan.changed, [found.code for found in plan.warnings]) == (False, ["stale-hosts-copy"])
    host.write(HUB, host.files[HUB].replace("theirs", "other"))
    assert host.codes() == []


def test_a_renewed_copy_of_a_login_is_closed_to_others(tmp_path):
    host = Mirrored(tmp_path, {MAIN: PLAIN, DEFAULT: THEIRS})
    host.append(DEFAULT, 'header.Authorization = "Basic dTpodW50ZXIy"\n')
    host.node.sync()
    assert host.path(HUB).stat().st_mode & 0o077 == 0


def test_the_writer_refuses_an_addition_that_drops_a_copied_host(tmp_path, monkeypatch):
    node = Node("2.1", make_node(tmp_path, {MAIN: PLAIN, DEFAULT: THEIRS}))
    render = mirror_edits.own_content
    monkeypatch.setattr(mirror_edits, "own_content", lambda path, file, original: render(path, file, None))
    with pytest.raises(ConfigError, match=r"also change the endpoints of docker\.io"):
        node.plan_add_mirror("a", "docker.io", "https://a")


def test_the_writer_refuses_a_removal_that_takes_another_owners_mirror(tmp_path, monkeypatch):
    host = Mirrored(tmp_path, {MAIN: PLAIN, HUB: THEIRS})
    host.node.add_mirror("b", "docker.io", "https://b")
    without = SharedFile.without
    monkeypatch.setattr(SharedFile, "without", lambda file, blocks: without(file, file.blocks))
    with pytest.raises(ConfigError, match=r"also change the endpoints of docker\.io"):
        host.node.plan_remove_mirror("a")


def meddle(rng, host, theirs):
    """Do what another tool might, and note in `theirs` each file that it makes."""
    hosts = sorted(path for path in host.files if path.endswith("hosts.toml"))
    root, name = rng.choice([CERTS, "/etc/other"]), rng.choice(["_default", "docker.io", "quay.io"])
    url = f"https://theirs-{rng.randrange(10**6)}"
    choice = rng.randrange(7)
    if choice == 0 and hosts:
        host.append(rng.choice(hosts), f'[host."{url}"]\n')
    elif choice == 1 and hosts:
        shutil.rmtree(host.path(rng.choice(hosts)).parent)
    elif choice == 2:
        host.write(MAIN, rng.choice(["", IMPORTS]) + rng.choice([BARE, PLAIN, CUSTOM]))
    else:
        path, text = rng.choice(
            [
                *[(f"{root}/{name}/hosts.toml", f'[host."{url}"]\n')] * 3,
                (f"{root}/{name}/ca.crt", "@CA@"),
                (f"{CONF}/99-vendor.toml", BARE + runtime("runc") + runtime("gpu")),
            ]
        )
        if path not in host.files:
            theirs.add(path)
        if path in theirs:
            host.write(path, text)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_whatever_others_do_the_removals_take_all_back_or_say_what_stays(tmp_path, seed):
    rng = random.Random(seed)
    host = Mirrored(tmp_path, {MAIN: rng.choice([BARE, PLAIN, CUSTOM])}, rng.choice(["1.7", "2.1", "2.3"]))
    theirs, said = {MAIN}, {}
    for _ in range(10):
        step = rng.random()
        if step < 0.5:
            meddle(rng, host, theirs)
        elif step < 0.6:
            said |= host.remove(rng.choice("ab"))
        elif step < 0.7:
            host.node.sync()
            assert not host.node.sync().changed
        else:
            owner, registry = rng.choice("ab"), rng.choice(["_default", "docker.io", "quay.io"])
            try:
                said |= left_by(
                    host.node.plan_add_mirror(owner, registry, f"https://ours-{rng.choice('xy')}")
                )
            except ConfigError as error:
                assert error.code in ("side-effect", "stale-generated-file", "not-in-effect")
                assert "endpoints of" not in error.message
    said |= host.remove("a") | host.remove("b")
    assert not any("https://ours" in text or '"https://a"' in text for text in host.files.values())
    generated = {f"{CONF}/zzzz-confmerge.toml"} if DROP_IN in said else set()
    assert host.files.keys() <= theirs | said.keys() | generated
    assert '"kind": "import"' not in host.files[MAIN] or {MAIN, DROP_IN} & said.keys()
