"""`set` and `unset` on containerd's files."""

import json
import os

import pytest

from confmerge import containerd

from support import CRI, IMAGES, IMPORTS, MAIN, RUNTIME, refused_on, snapshot, write

V2, V3 = "version = 2\n", "version = 3\n"
RUNC = f'[{CRI}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
RUNC_OPTIONS = f"[{CRI}.containerd.runtimes.runc.options]\n"
KATA = f'[{RUNTIME}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
OPT, NATIVE, ZFS = (
    f'"io.containerd.{name}"' for name in ("internal.v1.opt", "snapshotter.v1.native", "snapshotter.v1.zfs")
)
K3S = "var/lib/rancher/k3s/agent/etc/containerd"
UNIT = "etc/systemd/system/containerd.service"


@pytest.fixture
def node(tmp_path):
    """Make a node from its main file, and from a drop-in if there is one."""

    def node(release, main, drop_in=None):
        files = (
            {"config.toml": main}
            if drop_in is None
            else {"config.toml": IMPORTS + main, "conf.d/a.toml": drop_in}
        )
        write(tmp_path / "etc/containerd", files)
        return containerd.Node(release, tmp_path)

    return node


@pytest.fixture
def text(tmp_path):
    def text(name="config.toml"):
        return (tmp_path / "etc/containerd" / name).read_bytes().decode().removeprefix(IMPORTS)

    return text


def changed_lines(plan):
    return [
        line
        for line in plan.diff.splitlines()
        if line[:1] in "+-" and line[:3] not in ("+++", "---") and line[1:]
    ]


# Each case: the release, the main file, the key, the value, and the lines that go and come.
ONE_FILE = {
    "a comment and odd spaces stay": (
        "1.7",
        V2 + RUNC + RUNC_OPTIONS + "  SystemdCgroup=false  # why\n",
        "SystemdCgroup",
        "true",
        ["-  SystemdCgroup=false  # why", "+  SystemdCgroup=true  # why"],
    ),
    "an option in another letter case": (
        "2.1",
        V2 + RUNC + RUNC_OPTIONS + "systemdCgroup = false\n",
        "SystemdCgroup",
        True,
        ["-systemdCgroup = false", "+systemdCgroup = true"],
    ),
    "an option of a declared runtime on 1.x": (
        "1.7",
        V2 + RUNC,
        "SystemdCgroup",
        "true",
        [f"+{RUNC_OPTIONS[:-1]}", "+SystemdCgroup = true"],
    ),
    "an option without a default": (
        "2.1",
        V2 + RUNC + RUNC_OPTIONS,
        "NoPivotRoot",
        "yes",
        ["+NoPivotRoot = true"],
    ),
    "an old name in a new file": (
        "2.1",
        V3,
        "sandbox_image",
        "a.test/p:1",
        [f"+[{IMAGES}.pinned_images]", '+sandbox = "a.test/p:1"'],
    ),
    "a new name in an old file": (
        "2.1",
        V2,
        f"{IMAGES}.pinned_images.sandbox",
        "p",
        [f"+[{CRI}]", '+sandbox_image = "p"'],
    ),
    "a file of version 1": ("1.6", "[plugins.cri]\n", "sandbox_image", "p", ['+sandbox_image = "p"']),
    "a blank file": ("1.7", "", "oom_score", "-999", ["+version = 2", "+oom_score = -999"]),
    "digits for a string": (
        "2.1",
        V3 + f"[{CRI}]\n",
        "stream_server_port",
        "007",
        ['+stream_server_port = "007"'],
    ),
    "a float": (
        "1.7",
        V2 + '[plugins."io.containerd.gc.v1.scheduler"]\n',
        "pause_threshold",
        0,
        ["+pause_threshold = 0.0"],
    ),
    "a duration": (
        "1.7",
        V2 + '[plugins."io.containerd.gc.v1.scheduler"]\n',
        "startup_delay",
        "90s",
        ['+startup_delay = "90s"'],
    ),
    "one folder for a list": (
        "2.1",
        V3 + f'[{RUNTIME}.cni]\nbin_dirs = ["/a"]\n',
        "cni.bin_dir",
        "/b",
        ['-bin_dirs = ["/a"]', '+bin_dirs = ["/b"]'],
    ),
    "a list for one folder": (
        "1.7",
        V2 + f'[{CRI}.cni]\nbin_dir = "/a"\n',
        "bin_dirs",
        '["/b"]',
        ['-bin_dir = "/a"', '+bin_dir = "/b"'],
    ),
    "an item": (
        "2.1",
        V3 + f'[{RUNTIME}]\ncdi_spec_dirs = [\n  "/a", # first\n  "/b",\n]\n',
        "cdi_spec_dirs[0]",
        "/c",
        ['-  "/a", # first', '+  "/c", # first'],
    ),
    "a socket that version 4 has moved": (
        "2.3",
        V3 + '[grpc]\naddress = "/a"\n',
        "grpc.address",
        "/b",
        ['-address = "/a"', '+address = "/b"'],
    ),
    "a socket's owner, whose migration would empty the address": (
        "2.3",
        V3,
        "ttrpc.uid",
        7,
        ["+[ttrpc]", "+uid = 7", '+address = "/run/containerd/containerd.sock.ttrpc"'],
    ),
    "a key that is migrated only beside runtimes": (
        "2.1",
        V2,
        f"{IMAGES}.snapshotter",
        "native",
        [f"+[{CRI}.containerd]", '+snapshotter = "native"', *(f"+{line}" for line in RUNC.splitlines())],
    ),
    "a wrong type is mended": (
        "2.1",
        V3 + 'oom_score = "5"\n',
        "oom_score",
        "5",
        ['-oom_score = "5"', "+oom_score = 5"],
    ),
    "a wrong type is mended to the default": (
        "2.1",
        V3 + 'oom_score = "5"\n',
        "oom_score",
        0,
        ['-oom_score = "5"', "+oom_score = 0"],
    ),
    "a wrong value is mended": (
        "2.1",
        V3 + '[debug]\nlevel = "loud"\n',
        "debug.level",
        "warn",
        ['-level = "loud"', '+level = "warn"'],
    ),
    "a plugin's name that version 1 ignores": (
        "1.7",
        f"disabled_plugins = [{ZFS}]\n",
        "disabled_plugins",
        f"[{ZFS}]",
        [f"-disabled_plugins = [{ZFS}]", '+disabled_plugins = ["zfs"]'],
    ),
    "a short plugin name in a blank file": (
        "1.7",
        "",
        "disabled_plugins",
        ["zfs"],
        ["+version = 2", f"+disabled_plugins = [{ZFS}]"],
    ),
    "CRI is turned on": (
        "1.7",
        'disabled_plugins = ["cri"]\n[plugins.cri]\nsandbox_image = "p"\n',
        "disabled_plugins",
        "[]",
        ['-disabled_plugins = ["cri"]', "+disabled_plugins = []"],
    ),
    "a new runtime takes the node's cgroup driver": (
        "1.7",
        V2 + RUNC + RUNC_OPTIONS + "SystemdCgroup = true\n",
        "runtimes.b.runtime_type",
        "io.containerd.runc.v2",
        [
            f"+[{CRI}.containerd.runtimes.b]",
            '+runtime_type = "io.containerd.runc.v2"',
            f"+[{CRI}.containerd.runtimes.b.options]",
            "+SystemdCgroup = true",
        ],
    ),
    "another shim's option stays text": (
        "2.1",
        V3 + KATA + f"[{RUNTIME}.containerd.runtimes.kata.options]\n",
        "kata.options.Cpus",
        "2",
        ['+Cpus = "2"'],
    ),
    "an entry as a table": (
        "2.1",
        V3 + KATA + 'snapshotter = "native"\n',
        "runtimes.kata",
        '{"runtime_type": "io.containerd.kata.v2", "sandbox_mode": "shim"}',
        ['-snapshotter = "native"', '+sandboxer = "shim"'],
    ),
    "an entry that is valid only whole": (
        "2.1",
        V3,
        "proxy_plugins.p",
        {"address": "/s", "type": "snapshot"},
        ["+[proxy_plugins.p]", '+address = "/s"', '+type = "snapshot"'],
    ),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize(("release", "main", "key", "value", "lines"), ONE_FILE.values(), ids=ONE_FILE)
def test_set_changes_just_these_lines_and_only_once(node, release, main, key, value, lines):
    node = node(release, main)
    plan = node.plan_set(key, value)
    assert sorted(changed_lines(plan)) == sorted(lines)
    assert plan.apply().files == [MAIN]
    assert not node.set(key, value).changed


# Each case: the release, the main file, the drop-in, the key, the value, and both files afterwards.
TWO_FILES = {
    "the deciding line changes": (
        "2.1",
        "oom_score = 1\n",
        "oom_score = 2\n",
        "oom_score",
        3,
        "oom_score = 1\n",
        "oom_score = 3\n",
    ),
    "a zero is ignored in an import": (
        "2.1",
        "oom_score = 1\n",
        "oom_score = 2\n",
        "oom_score",
        0,
        "oom_score = 0\n",
        "oom_score = 0\n",
    ),
    "an ignored zero does not decide": (
        "2.1",
        "oom_score = 1\n",
        "oom_score = 0\n",
        "oom_score",
        3,
        "oom_score = 3\n",
        "oom_score = 0\n",
    ),
    "an import replaces the plugin's table on 1.x": (
        "1.7",
        V2 + f'[{CRI}]\nsandbox_image = "a"\n',
        V2 + f"[{CRI}]\nenable_selinux = true\n",
        "sandbox_image",
        "b",
        V2 + f'[{CRI}]\nsandbox_image = "a"\n',
        V2 + f'[{CRI}]\nenable_selinux = true\nsandbox_image = "b"\n',
    ),
    "tables merge on 2.x": (
        "2.1",
        V2 + f"[{CRI}]\n",
        V2 + f"[{CRI}]\nenable_selinux = true\n",
        "sandbox_image",
        "b",
        V2 + f'[{CRI}]\nsandbox_image = "b"\n',
        V2 + f"[{CRI}]\nenable_selinux = true\n",
    ),
    "an import replaces an entry": (
        "2.1",
        V3,
        '[proxy_plugins.p]\ntype = "snapshot"\n',
        "proxy_plugins.p.address",
        "/s",
        V3,
        '[proxy_plugins.p]\ntype = "snapshot"\naddress = "/s"\n',
    ),
    "one of two appended lists is enough": (
        "1.7",
        V2 + f"disabled_plugins = [{OPT}]\n",
        f"disabled_plugins = [{NATIVE}]\n",
        "disabled_plugins",
        f"[{OPT}, {ZFS}]",
        V2 + f"disabled_plugins = [{OPT}]\n",
        f"disabled_plugins = [{ZFS}]\n",
    ),
    "both appended lists must change": (
        "1.7",
        V2 + f"disabled_plugins = [{OPT}]\n",
        f"disabled_plugins = [{NATIVE}]\n",
        "disabled_plugins",
        f"[{ZFS}]",
        V2 + f"disabled_plugins = [{ZFS}]\n",
        "",
    ),
    "a wrong type in a losing line": (
        "2.1",
        'oom_score = "1"\n',
        "oom_score = 2\n",
        "oom_score",
        2,
        "oom_score = 2\n",
        "oom_score = 2\n",
    ),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize("case", TWO_FILES.values(), ids=TWO_FILES)
def test_the_line_goes_where_it_counts(node, text, case):
    release, main, drop_in, key, value, *wanted = case
    node(release, main, drop_in).set(key, value)
    assert [text(), text("conf.d/a.toml")] == wanted


@pytest.mark.parametrize(
    ("release", "key", "value"),
    [
        ("1.6", "SystemdCgroup", True),
        ("1.7", "runtimes.kata.runtime_type", "io.containerd.kata.v2"),
        ("2.1", 'stream_processors."io.containerd.ocicrypt.decoder.v1.tar".path', "/bin/d"),
    ],
)
def test_a_new_line_keeps_the_defaults_that_it_would_displace(node, release, key, value):
    changes = node(release, V2).plan_set(key, value).changes
    assert [change.after for change in changes if change.before or change.after] == [value]
    assert [change for change in changes if change.group == "removed"] == []


REFUSALS = {
    "a misspelt key": ("2.1", V3, "sandbox_imag", "a", "no-such-key", f"did you mean {CRI}.sandbox_image"),
    "a misspelt option": (
        "2.1",
        V3,
        "runc.options.SystemdCgroups",
        "true",
        "no-such-key",
        "options.SystemdCgroup",
    ),
    "a misspelt runtime": ("2.1", V3, "rnuc.options.SystemdCgroup", "true", "no-such-key", "runc.options"),
    "a runtime that nothing declares": (
        "2.1",
        V3,
        "runtimes.rnuc.options.Root",
        "/a",
        "no-such-key",
        '"runc"?',
    ),
    "a misspelt timeout": (
        "2.1",
        V3,
        'timeouts."io.containerd.timeout.shim.lod"',
        "1s",
        "no-such-key",
        "shim.load",
    ),
    "a typo that a file has too": (
        "2.1",
        V3 + "oom_scor = 1\n",
        "oom_scor",
        "2",
        "no-such-key",
        "did you mean oom_score",
    ),
    "a key of later releases": (
        "1.7",
        V2,
        f"{IMAGES}.use_local_image_pull",
        "true",
        "no-such-key",
        "2.1 and later",
    ),
    "an ambiguous key": ("2.1", V3, "config_path", "/a", "no-such-key", "registry.config_path"),
    "a missing item": ("2.1", V3, "cdi_spec_dirs[7]", "/a", "no-such-key", "the whole array"),
    "a text of no such type": ("2.1", V3, "SystemdCgroup", "maybe", "wrong-type", "true or false"),
    "a value of another type": ("2.1", V3, "oom_score", True, "wrong-type", "must be an integer"),
    "an item of another type": ("2.1", V3, "cdi_spec_dirs", [1], "wrong-type", "must be a string"),
    "None": ("2.1", V3, "oom_score", None, "wrong-type", "`unset`"),
    "two folders for one": ("1.7", V2, "cni.bin_dirs", ["/a", "/b"], "wrong-type", "cannot hold"),
    "a bad duration": ("2.1", V3, "startup_delay", "5", "bad-duration", "with a unit"),
    "a value that stops containerd": ("2.1", V3, "debug.level", "loud", "bad-value", "nothing was written"),
    "a value that stops CRI": (
        "2.1",
        V3,
        "default_runtime_name",
        "gpu",
        "missing-default-runtime",
        "nothing was written",
    ),
    "an empty value that is ignored": (
        "2.1",
        V3,
        "root",
        "",
        "not-in-effect",
        "does not override the built-in",
    ),
    "a disabled plugin": (
        "2.1",
        V3 + 'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n',
        "sandbox_image",
        "a",
        "not-in-effect",
        "disabled",
    ),
    "a fault elsewhere": ("2.1", V3 + "root = 1\n", "oom_score", "1", "wrong-type", "root must be"),
    "a file that does not parse": ("2.1", "root = \n", "root", "/a", "syntax-error", MAIN),
    "the version": ("2.1", V2, "version", "3", "invalid-input", "migrate"),
    "a plugin's table": ("2.1", V2, CRI, "{}", "invalid-input", "one of its keys"),
}


@pytest.mark.parametrize(("release", "main", "key", "value", "code", "part"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_gives_its_cause_and_changes_nothing(node, tmp_path, release, main, key, value, code, part):
    error = refused_on(tmp_path, node(release, main).set, key, value)
    assert (error.code, part in str(error)) == (code, True), str(error)


def test_the_value_in_effect_needs_no_change(node):
    node = node("2.1", V3 + '[plugins."io.containerd.gc.v1.scheduler"]\nstartup_delay = "90s"\n')
    assert tuple(node.set("startup_delay", "1m30s")) == tuple(node.set("root", "/var/lib/containerd"))
    assert tuple(node.set("SystemdCgroup", False)) == (False, False)


def test_line_ends_the_mode_the_owner_and_a_link_stay(tmp_path):
    write(tmp_path, {"srv/real.toml": "version = 3\r\noom_score = 1 # why\r\n", "etc/containerd/.keep": ""})
    real, link = tmp_path / "srv/real.toml", tmp_path / MAIN[1:]
    link.symlink_to("/srv/real.toml")
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    real.chmod(0o640)
    containerd.Node("2.1", tmp_path).set("oom_score", 2)
    assert real.read_bytes() == b"version = 3\r\noom_score = 2 # why\r\n"
    assert (link.is_symlink(), real.stat().st_mode & 0o777, real.stat()[4:6]) == (True, 0o640, owner)


@pytest.mark.parametrize(("release", "version"), [("1.7", 2), ("2.1", 3), ("2.3", 4)])
def test_a_missing_main_file_is_made(tmp_path, text, release, version):
    node = containerd.Node(release, tmp_path)
    assert not node.unset("oom_score").changed
    assert (node.load().to_dict(), node.check(), snapshot(tmp_path)) == ({"version": version}, [], {})
    node.set("oom_score", -999)
    assert text() == f"version = {version}\noom_score = -999\n"


def test_the_generated_file_is_renewed_with_the_owners_line(node, text):
    node = node("1.7", V2 + f'[{CRI}]\nsandbox_image = "a"\n')
    node.install("50-selinux", {"plugins": {"cri": {"enable_selinux": True}}})
    for change, arguments in ((node.set, ["sandbox_image", "b"]), (node.set, ["SystemdCgroup", True])):
        assert change(*arguments).files == [MAIN, "/etc/containerd/conf.d/zzzz-confmerge.toml"]
    assert ('sandbox_image = "b"' in text(), node.load().value(f"{CRI}.sandbox_image")) == (True, "b")
    node.unset("sandbox_image")
    assert node.load(defaults=True).value(f"{CRI}.sandbox_image") == "registry.k8s.io/pause:3.8"
    assert not node.sync().changed
    node.remove("50-selinux")
    assert node.load().value(f"{CRI}.containerd.runtimes.runc.options.SystemdCgroup") is True


def test_a_stale_generated_file_brings_no_other_edit_into_effect(node, text, tmp_path):
    node = node("1.7", V2 + f'[{CRI}]\nsandbox_image = "a"\n')
    node.install("50-selinux", {"plugins": {"cri": {"enable_selinux": True}}})
    write(tmp_path, {MAIN[1:]: text().replace('"a"', '"b"')})
    assert refused_on(tmp_path, node.set, "disable_apparmor", True).code == "stale-generated-file"
    assert node.set("oom_score", 1).files == [MAIN]
    assert node.set("sandbox_image", "b").files == ["/etc/containerd/conf.d/zzzz-confmerge.toml"]


@pytest.mark.parametrize("release", ["1.7", "2.1"])
def test_an_installed_drop_in_is_left_to_its_installer(node, tmp_path, release):
    node = node(release, V2 + f'[{CRI}]\nsandbox_image = "a"\n')
    node.install("50-pause", {"plugins": {"cri": {"sandbox_image": "b"}}})
    error = refused_on(tmp_path, node.set, "sandbox_image", "c")
    assert (error.file, "fragment of 50-pause" in error.help) == (
        "/etc/containerd/conf.d/50-pause.toml",
        True,
    )
    (note,) = node.plan_unset("sandbox_image").warnings
    assert (note.file, '"b"' in note.message) == (error.file, True)


@pytest.mark.parametrize(("release", "folder"), [("1.7", "config.toml.d"), ("2.1", "config-v3.toml.d")])
def test_on_k3s_the_line_goes_to_a_drop_in_and_leaves_with_unset(tmp_path, release, folder):
    main = (
        V2
        + f'imports = ["/{K3S}/{folder}/*.toml"]\n[{CRI}]\nsandbox_image = "a"\nenable_selinux = true\n'
        + RUNC
    )
    write(tmp_path, {f"{K3S}/config.toml": main})
    node, before = containerd.Node(release, tmp_path), snapshot(tmp_path)
    for key, value in (("sandbox_image", "b"), ("sandbox_image", "c"), ("SystemdCgroup", True)):
        plan = node.plan_set(key, value)
        assert [change.after for change in plan.changes] == [value]
        assert f"/{K3S}/{folder}/90-local.toml" in plan.apply().files
    assert (tmp_path / K3S / "config.toml").read_text() == main
    node.unset("SystemdCgroup")
    plan = node.plan_unset("sandbox_image")
    assert [(note.file, note.line) for note in plan.warnings] == [(f"/{K3S}/config.toml", 4)]
    plan.apply()
    assert snapshot(tmp_path) == before


def test_on_k3s_a_new_line_keeps_out_of_other_drop_ins(tmp_path):
    folder = f"{K3S}/config-v3.toml.d"
    write(
        tmp_path, {f"{K3S}/config.toml": V3 + f'imports = ["/{folder}/*.toml"]\n', f"{folder}/99.toml": KATA}
    )
    node = containerd.Node("2.1", tmp_path)
    assert node.set("enable_selinux", True).files == [f"/{folder}/90-local.toml"]
    assert node.set("kata.runtime_type", "io.containerd.runsc.v1").files == [f"/{folder}/99.toml"]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({f"{K3S}/config.toml": V2}, "config.toml.tmpl"),
        ({"etc/k0s/containerd.toml": "# k0s_managed=true\n" + V2}, "/etc/k0s/containerd.d"),
        (
            {f"var/snap/microk8s/current/args/containerd{end}.toml": V2 for end in ("", "-template")},
            "change its template, /var/snap/microk8s/current/args/containerd-template.toml",
        ),
        (
            {UNIT: "[Service]\nExecStart=/bin/containerd -c /usr/share/c.toml\n", "usr/share/c.toml": V2},
            "/etc/containerd",
        ),
        ({MAIN[1:]: "# Ansible managed\n" + V2}, "in that tool"),
    ],
    ids=["k3s", "k0s", "microk8s", "vendor", "ansible"],
)
def test_with_no_place_that_lasts_the_refusal_says_where_to_write(tmp_path, files, advice):
    write(tmp_path, files)
    assert advice in refused_on(tmp_path, containerd.Node("1.7", tmp_path).set, "oom_score", 1).help


def test_a_vendors_import_is_overridden_and_not_edited(node, tmp_path):
    write(tmp_path, {"usr/share/containerd/v.toml": "oom_score = 1\n"})
    node = node("2.1", V3 + 'imports = ["/usr/share/containerd/v.toml"]\n')
    assert node.set("oom_score", 2).files == ["/etc/containerd/conf.d/90-local.toml", MAIN]
    assert node.load()["oom_score"] == 2
    assert refused_on(tmp_path, node.set, "oom_score", 0).file == "/usr/share/containerd/v.toml"


def test_no_drop_in_is_made_in_a_folder_that_does_not_last(node, tmp_path):
    write(tmp_path, {"usr/share/c/v.toml": '[debug]\nlevel = "info"\n', "run/c/other": ""})
    vendors = node("1.7", V2 + 'imports = ["/usr/share/c/*.toml", "/run/c/*.toml"]\n')
    assert vendors.set("debug.level", "debug").files == ["/etc/containerd/conf.d/90-local.toml", MAIN]
    assert vendors.load()["debug"]["level"] == "debug"


def test_the_generated_file_is_not_made_in_a_folder_that_does_not_last(node, tmp_path):
    write(tmp_path, {"usr/share/c/v.toml": V2 + f'[{CRI}]\nsandbox_image = "a"\n', "run/c/other": ""})
    imports = 'imports = ["/usr/share/c/*.toml", "/etc/containerd/conf.d/*.toml", "/run/c/*.toml"]\n'
    error = refused_on(tmp_path, node("1.7", V2 + imports).set, "sandbox_image", "b")
    assert error.code == "would-not-last"


NODEADM = {"etc/systemd/system/nodeadm-config.service": "[Service]\n"}


@pytest.mark.parametrize(
    ("files", "imports", "advice"),
    [
        (NODEADM, "", "config: |\n      oom_score = 2"),
        ({"etc/eks/kubelet/environment": ""}, "", "config: |\n      oom_score = 2"),
        (
            {"usr/lib/os-release": "NAME=Bottlerocket\nID=bottlerocket\n"},
            IMPORTS,
            "has no setting",
        ),
        ({"etc/os-release": 'ID="talos"\n'}, IMPORTS, "machine config"),
    ],
)
def test_a_file_that_the_image_writes_at_boot_is_not_edited(node, tmp_path, files, imports, advice):
    write(tmp_path, files)
    node = node("2.1", V3 + imports + "oom_score = 1\n")
    error = refused_on(tmp_path, node.set, "oom_score", 2)
    assert (error.code, advice in str(error)) == ("would-not-last", True)
    assert not node.unset("oom_score").changed


def test_on_eks_an_imported_folder_lasts(node, tmp_path):
    write(tmp_path, NODEADM)
    assert node("2.1", V3, "").set("oom_score", 2).files == ["/etc/containerd/conf.d/90-local.toml"]


def test_only_the_nodes_own_main_file_is_made(tmp_path):
    mistyped = containerd.Node("1.7", tmp_path, config="/etc/containerd/confg.toml")
    assert MAIN in refused_on(tmp_path, mistyped.set, "oom_score", 1).help
    assert refused_on(tmp_path, mistyped.unset, "oom_score").code == "unreadable-file"
    write(tmp_path, {UNIT: "[Service]\nExecStart=/bin/containerd -c /etc/containerd/confg.toml\n"})
    assert mistyped.set("oom_score", 1).files == ["/etc/containerd/confg.toml"]


BROKEN_KATA = KATA.replace("io.containerd.kata.v2", "kata")


@pytest.mark.parametrize(
    ("release", "main", "arguments"),
    [
        ("1.7", V2, ("sandbox_image", "https://r.test/pause:3")),
        ("1.7", V2 + f'[{CRI}]\nsandbox_image = "a b"\n', ("sandbox_image", "c d")),
        ("1.7", V2 + RUNC, ("runc.runtime_type", "runc")),
        ("1.7", V2 + RUNC, ("runc.runtime_type",)),
        ("2.1", V3, ("runc.snapshotter", "nope")),
        ("2.1", V3, ("grpc.max_recv_message_size", 16)),
        ("2.1", V3 + BROKEN_KATA, ("default_runtime_name", "kata")),
    ],
)
def test_a_change_after_which_no_pod_can_start_is_refused(node, tmp_path, release, main, arguments):
    node = node(release, main)
    error = refused_on(tmp_path, node.set if arguments[1:] else node.unset, *arguments)
    assert error.message.endswith(
        ("no pod can start; nothing was written", "pods cannot start; nothing was written")
    )


def test_an_old_fault_or_one_of_another_runtime_refuses_nothing(node):
    node = node("2.1", V3 + KATA + f'[{IMAGES}.pinned_images]\nsandbox = "a b"\n')
    assert [found.code for found in node.set("kata.runtime_type", "kata").plan_warnings] == ["no-such-shim"]


LEGACY = f'[{CRI}.containerd.default_runtime]\nsnapshotter = ""\n'


@pytest.mark.parametrize(
    ("release", "main", "key", "meant"),
    [
        ("1.7", V2 + LEGACY + RUNC + 'snapshotter = ""\n', "snapshotter", f"{CRI}.containerd.snapshotter"),
        ("2.1", V3 + KATA, "snapshotter", f"{IMAGES}.snapshotter"),
        ("2.1", V3 + KATA + 'snapshotter = "zfs"\n', "images.snapshotter", f"{IMAGES}.snapshotter"),
    ],
)
def test_a_runtimes_empty_key_does_not_rival_the_general_one(node, release, main, key, meant):
    assert [change.key for change in node(release, main).plan_set(key, "native").changes] == [meant]


@pytest.mark.parametrize(
    ("key", "value", "shortest"),
    [
        ("config_path", "/a", ["registry.config_path", "local.config_path"]),
        ("max_concurrent_downloads", "9", ["cri.max_concurrent_downloads", "local.max_concurrent_downloads"]),
        ("snapshotter", "native", ["kata.snapshotter", "containerd.snapshotter"]),
    ],
)
def test_the_help_for_an_ambiguous_key_lists_keys_that_work(node, tmp_path, key, value, shortest):
    node = node("2.1", V3 + KATA + 'snapshotter = "zfs"\n')
    assert refused_on(tmp_path, node.set, key, value).help == f"write {' or '.join(shortest)}"
    assert len({node.plan_set(name, value).changes[0].key for name in shortest}) == 2


@pytest.mark.parametrize("key", ["SystemdCgroup", "runc.options.SystemdCgroup"])
@pytest.mark.parametrize(
    ("release", "main"),
    [
        ("1.7", 'disabled_plugins = ["cri"]\n'),
        ("2.3.4", V3 + 'disabled_plugins = ["io.containerd.cri.v1.runtime"]\n'),
    ],
)
def test_a_short_key_of_a_disabled_plugin_is_known(node, tmp_path, release, main, key):
    assert "its plugin is disabled" in refused_on(tmp_path, node(release, main).set, key, True).message


def test_unset_names_a_default_that_no_dump_prints(node):
    node = node("1.7", V2 + RUNC + RUNC_OPTIONS + "SystemdCgroup = true\n")
    (note,) = node.plan_unset("SystemdCgroup").warnings
    assert note.message.endswith("SystemdCgroup is false, the built-in default")


def test_a_flag_that_beats_the_file_is_named(node, tmp_path):
    write(tmp_path, {UNIT: "[Service]\nExecStart=/bin/containerd --log-level=info\n"})
    node = node("2.1", V3 + '[debug]\nlevel = "debug"\n')
    for level in ("debug", "warn"):
        error = refused_on(tmp_path, node.set, "debug.level", level)
        assert (error.code, error.file, "--log-level" in error.message) == ("not-in-effect", f"/{UNIT}", True)
    (note,) = node.plan_unset("debug.level").warnings
    assert (note.file, '"info"' in note.message) == (f"/{UNIT}", True)


def test_the_cgroup_driver_must_fit_the_kubelets_as_for_an_install(node, tmp_path):
    kubelet = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: {}\n"
    unit = "[Service]\nExecStart=/bin/kubelet --config=/var/lib/kubelet/config.yaml\n"
    write(tmp_path, {"etc/systemd/system/kubelet.service": unit})
    write(tmp_path, {"var/lib/kubelet/config.yaml": kubelet.format("cgroupfs")})
    node = node("1.7", V2 + RUNC)
    fragment = {
        "plugins": {"cri": {"containerd": {"runtimes": {"runc": {"options": {"SystemdCgroup": True}}}}}}
    }
    installed = refused_on(tmp_path, node.install, "50-a", fragment)
    assert refused_on(tmp_path, node.set, "SystemdCgroup", True).code == installed.code
    write(tmp_path, {"var/lib/kubelet/config.yaml": kubelet.format("systemd")})
    assert node.set("SystemdCgroup", True).changed


# Each case: the release, the main file, the drop-in, the key, and both files afterwards.
UNSETS = {
    "every spelling goes": (
        "2.1",
        V2 + f'[{CRI}]\nsandbox_image = "a"\n',
        V2 + f'[{IMAGES}.pinned_images]\nsandbox = "b"\n',
        "sandbox_image",
        V2 + f"[{CRI}]\n",
        V2 + f"[{IMAGES}.pinned_images]\n",
    ),
    "a typo goes": ("2.1", V3 + "oom_scor = 1\n", "", "oom_scor", V3, ""),
    "a fault goes": ("2.1", V3, 'oom_score = "1"\n', "oom_score", V3, ""),
    "a runtime goes whole": (
        "2.1",
        V3 + KATA,
        f"[{RUNTIME}.containerd.runtimes.kata.options]\na = 1\n",
        "runtimes.kata",
        V3,
        "",
    ),
    "an item goes": (
        "1.7",
        V2 + f"disabled_plugins = [{OPT}]\n",
        f"disabled_plugins = [{NATIVE}, {ZFS}]\n",
        "disabled_plugins[1]",
        V2 + f"disabled_plugins = [{OPT}]\n",
        f"disabled_plugins = [{ZFS}]\n",
    ),
}


@pytest.mark.parametrize("case", UNSETS.values(), ids=UNSETS)
def test_unset_removes_all_the_owners_lines(node, text, case):
    release, main, drop_in, key, *wanted = case
    node(release, main, drop_in).unset(key)
    assert [text(), text("conf.d/a.toml")] == wanted


def test_unset_wakes_no_table_that_the_line_replaced(node):
    node = node("1.7", V2 + f"[{CRI}]\nenable_selinux = true\n", V2 + f'{CRI}.sandbox_image = "a"\n')
    assert [change.key for change in node.plan_unset("sandbox_image").changes] == [f"{CRI}.sandbox_image"]


def test_unset_of_a_table_names_each_default_that_comes_back(node):
    (note,) = node("1.7", V2 + RUNC).plan_unset("runtimes.runc").warnings
    assert ('"io.containerd.runc.v2"' in note.message, '"podsandbox"' in note.message) == (True, True)


def test_unset_refuses_to_stop_cri(node, tmp_path):
    node = node("2.1", V3 + f'[{RUNTIME}.containerd]\ndefault_runtime_name = "kata"\n' + KATA)
    assert "nothing was written" in refused_on(tmp_path, node.unset, "runtimes.kata").message


def test_the_commands(node, text, run, tmp_path):
    node("2.1", V3 + KATA)
    options = ["--root", tmp_path, "--containerd", "2.1"]
    code, out, _ = run("set", "oom_score", "-999", *options, "--dry-run")
    assert (code, "+oom_score = -999" in out, text()) == (0, True, V3 + KATA)
    code, out, _ = run("set", "oom_score", "-999", *options, MAIN, "--format", "json")
    assert (code, json.loads(out)["changes"][0]["after"], json.loads(out)["files"]) == (0, -999, [MAIN])
    assert run("set", "kata.options.Cpus", "2", "--json", *options)[0] == 0
    assert run("set", "Cpus", "3", *options)[0] == 0
    assert "Cpus = 3\n" in text()
    for words in (["oom_score", '"1"', "--json"], ["Cpus", "{", "--json"], ["nope", "1"], ["address", "/a"]):
        assert run("set", *words, *options)[0] == 2
    code, _, err = run("unset", "oom_score", *options)
    assert (code, "oom_score is 0" in err, "built-in default" in err) == (0, True, True)


def test_no_credential_is_shown(node, run, tmp_path):
    login = f'[{CRI}.registry.configs."r.test".auth]\nusername = "u"\npassword = "old-Zq7"\n'
    write(tmp_path, {"usr/share/v.toml": V2 + login.replace("old", "vendor")})
    node = node("2.1", V2 + 'imports = ["/usr/share/v.toml", "a.toml"]\n')
    write(tmp_path, {"etc/containerd/a.toml": V2 + login})
    plans = [node.plan_set("password", "new-Zq7"), node.plan_unset("password"), node.plan_unset("auth")]
    shown = [str(part) for plan in plans for part in (plan.diff, *plan.changes, *plan.warnings)]
    shown.append(str(refused_on(tmp_path, node.set, "password", ["new-Zq7"])))
    for words in (["set", "password", "new-Zq7", "--dry-run"], ["set", "password", "new-Zq7", "--json"]):
        shown += run(*words, "--root", tmp_path, "--containerd", "2.1")[1:]
    assert all(plan.changed for plan in plans)
    assert [part for part in shown if "Zq7" in part] == []


def test_a_node_loads_checks_and_names_itself(node, tmp_path):
    node = node("2.1.9", V3 + "oom_scor = 1\n")
    assert node.load(defaults=True) == containerd.load(MAIN, "2.1.9", root=tmp_path, defaults=True)
    assert node.check() == containerd.check(MAIN, "2.1.9", root=tmp_path) != []
    assert node.check(ignore=["unknown-key"]) == []
    assert repr(node) == f"<Node containerd 2.1.9: {MAIN} under {tmp_path}>"
