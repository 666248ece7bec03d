"""Rules of systemd and NetworkManager that depend on the node's version, or on where its files lie."""

import pytest

from confmerge import ConfigError
from confmerge._host.files import Files
from confmerge.containerd._node.discovery import discover
from confmerge.systems import KUBELET, NETWORKMANAGER, systemd

from support import write

UNIT = "usr/lib/systemd/system/containerd.service"
CONF_D = "etc/NetworkManager/conf.d"
COMMENTED = "# A=--log-level=debug \\\nA=--config=/srv/c.toml\n"
WITH_FILE = "EnvironmentFile=/a.env\nExecStart=/bin/containerd $A"


def dpkg(package, version):
    return {"var/lib/dpkg/status": f"Package: {package}\nStatus: install ok installed\nVersion: {version}\n"}


def node(root, version, lines, variables=""):
    told = dpkg("systemd", f"{version}.4-1ubuntu8") if version else {}
    write(root, {UNIT: f"[Service]\n{lines}\n", "a.env": variables, **told})
    return root


def arguments(root):
    return systemd.load("containerd", root=root).value("Process.Arguments")


def findings(root):
    return [(found.code, found.line) for found in systemd.check("containerd", root=root)]


@pytest.mark.parametrize(
    ("version", "main", "expected"),
    [(253, "/etc/containerd/config.toml", [("ignored-line", 2)]), (254, "/srv/c.toml", [])],
)
def test_a_comment_with_a_backslash_takes_in_the_next_line_before_254(tmp_path, version, main, expected):
    daemon = discover(Files(node(tmp_path, version, WITH_FILE, COMMENTED)))
    assert (daemon.main, daemon.doubts, findings(tmp_path)) == (main, [], expected)


@pytest.mark.parametrize(("version", "expected"), [(253, []), (254, [("ignored-line", 2)])])
def test_the_rest_of_a_value_that_is_commented_out_is_a_stray_line_from_254(tmp_path, version, expected):
    assert findings(node(tmp_path, version, WITH_FILE, "# A=--one \\\n  --two=2\n")) == expected


def test_an_unknown_version_is_told_where_it_decides_the_arguments(tmp_path):
    daemon = discover(Files(node(tmp_path, None, WITH_FILE, COMMENTED)))
    assert (daemon.main, [str(doubt.origin) for doubt in daemon.doubts]) == ("/srv/c.toml", ["/a.env:2:1"])
    assert findings(tmp_path) == [("assumed-version", 2)]
    with pytest.warns(UserWarning, match="only from systemd 254"):
        assert arguments(tmp_path) == ["/bin/containerd", "--config=/srv/c.toml"]
    (tmp_path / UNIT).rename(tmp_path / UNIT.replace("containerd", "kubelet"))
    assert "assumed-version" in [found.code for found in KUBELET.check(root=tmp_path)]


@pytest.mark.parametrize("text", ["# A=1 \\\n#   2\nA=x", "# A=1 \\\r\nA=x\r\n", "A=\\\nx"])
def test_a_file_that_every_version_reads_alike_needs_no_version(tmp_path, text):
    assert (arguments(node(tmp_path, None, WITH_FILE, text)), findings(tmp_path)) == (
        ["/bin/containerd", "x"],
        [],
    )


@pytest.mark.parametrize(
    ("library", "number"),
    [
        ("usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so", 255),
        ("usr/lib/aarch64-linux-gnu/systemd/libsystemd-shared-257.so", 257),
        ("lib/systemd/libsystemd-shared-245.so", 245),
        ("usr/lib/systemd/libsystemd-shared.so", None),
    ],
)
def test_without_dpkg_the_library_tells_the_version(tmp_path, library, number):
    write(tmp_path, {library: ""})
    assert systemd.SystemdVersion(Files(tmp_path)).number == number


@pytest.mark.parametrize(
    ("since", "command", "expected"),
    [
        (256, "/bin/app %D/c", ["/bin/app", "/usr/share/c"]),
        (251, "%Y/app %y", ["/usr/lib/systemd/system/app", f"/{UNIT}"]),
        (258, "|/bin/app $A # b", ["/bin/sh", "-c", "/bin/app 1 2 # b"]),
        (258, "@|", ["-/bin/sh"]),
    ],
)
def test_new_syntax_works_from_its_version(tmp_path, since, command, expected):
    lines = f'ExecStart={command}\nEnvironment="A=1 2"'
    assert arguments(node(tmp_path, None, lines)) == expected
    assert set(findings(tmp_path)) == {("assumed-version", 2)}
    assert (arguments(node(tmp_path, since, lines)), findings(tmp_path)) == (expected, [])
    with pytest.raises(ConfigError) as caught:
        arguments(node(tmp_path, since - 1, lines))
    assert (caught.value.code, caught.value.line) == ("bad-unit", 2)


@pytest.mark.parametrize(("version", "expected"), [(261, []), (262, ["1"])])
def test_from_262_a_command_still_gets_an_unset_variable(tmp_path, version, expected):
    node(tmp_path, version, "Environment=A=1\nUnsetEnvironment=A\nExecStart=/bin/app $A")
    assert arguments(tmp_path)[1:] == expected


def test_an_environment_file_that_the_machine_names_is_not_called_missing(tmp_path):
    node(tmp_path, 252, "ExecStart=/bin/app %%H\nEnvironmentFile=/etc/%H.env")
    assert (arguments(tmp_path), findings(tmp_path)) == (["/bin/app", "%H"], [("machine-specifier", 3)])


@pytest.mark.parametrize(
    ("folder", "main", "expected"),
    [
        ("%E/%p", "/etc/containerd/c.toml", []),
        ("-~", "/root/c.toml", []),
        ("-etc", "/c.toml", [("ignored-line", 3)]),
        ("etc", "/etc/containerd/config.toml", [("bad-unit", 3)]),
    ],
)
def test_the_working_directory_places_a_relative_main_file(tmp_path, folder, main, expected):
    node(tmp_path, 252, f"ExecStart=/bin/containerd -c c.toml\nWorkingDirectory={folder}")
    assert (discover(Files(tmp_path)).main, findings(tmp_path)) == (main, expected)


# NetworkManager


def codes(root):
    return [found.code for found in NETWORKMANAGER.check(root=root)]


@pytest.mark.parametrize(
    ("told", "counts", "expected"),
    [
        (dpkg("network-manager", "1.56.0-1"), True, []),
        ({"usr/lib64/NetworkManager/1.58.1-2.el10/plugin.so": ""}, True, []),
        (dpkg("network-manager", "1.54.3-1"), False, []),
        ({}, False, ["assumed-version"]),
    ],
)
def test_an_empty_global_dns_section_counts_from_1_56(tmp_path, told, counts, expected):
    internal = "[.intern.global-dns]\nsearches=a.test\n"
    write(tmp_path, {f"{CONF_D}/a.conf": "[global-dns]\n[keyfile]\n", **told})
    write(tmp_path, {"var/lib/NetworkManager/NetworkManager-intern.conf": internal})
    config = NETWORKMANAGER.load(root=tmp_path)
    assert config.to_dict() == (
        {"global-dns": {}} if counts else {".intern.global-dns": {"searches": "a.test"}}
    )
    assert ("sets nothing before NetworkManager 1.56" in config.explain("global-dns").to_text()) != counts
    assert codes(tmp_path) == expected


def test_an_empty_global_dns_section_can_be_installed_from_1_56(tmp_path):
    write(tmp_path, {f"{CONF_D}/a.conf": "", **dpkg("network-manager", "1.56.0-1")})
    assert NETWORKMANAGER.install("50-dns", {"global-dns": {}}, root=tmp_path).changed
    assert NETWORKMANAGER.load(root=tmp_path).to_dict() == {"global-dns": {}}


@pytest.mark.parametrize(("version", "expected"), [("1.52.1-1", {"main": {"dns": "none"}}), ("1.46.0-1", {})])
def test_a_condition_is_held_against_the_installed_version(tmp_path, version, expected):
    text = "[.config]\nenable=nm-version-min:1.50\n[main]\ndns=none\n"
    write(tmp_path, {f"{CONF_D}/a.conf": text, **dpkg("network-manager", version)})
    assert NETWORKMANAGER.load(root=tmp_path).to_dict() == expected
    assert "assumed-version" not in codes(tmp_path)


@pytest.mark.parametrize(
    ("earlier", "later", "is_lost"),
    [
        ("interface-name:vpn0", "none", True),
        ("interface-name:vpn0", "", True),
        ("interface-name:vpn0", "*,except:type:wireguard", True),
        ("except:interface-name:eth0", "*", True),
        ("interface-name:vpn0", "*", False),
        ("none", "interface-name:vpn0", False),
        ("*,except:type:wifi", "none", False),
        ("*,except:type:wifi", "", False),
        ("*,except:type:wifi", "*,except:type:ethernet", False),
    ],
)
def test_erased_devices_are_a_warning(tmp_path, earlier, later, is_lost):
    texts = {"a": earlier, "z": later}
    write(
        tmp_path,
        {f"{CONF_D}/{name}.conf": f"[keyfile]\nunmanaged-devices={text}\n" for name, text in texts.items()},
    )
    assert ("list-replaced" in codes(tmp_path)) == is_lost


def test_a_plan_that_needed_the_version_outlasts_other_libraries(tmp_path):
    write(tmp_path, {f"{CONF_D}/a.conf": "[global-dns]\n", "usr/lib/NetworkManager/1.56.0/plugin.so": ""})
    plan = NETWORKMANAGER.plan_install("50-dns", {"main": {"dns": "none"}}, root=tmp_path)
    write(tmp_path, {"usr/lib/other.so": "", "usr/lib/NetworkManager/nm-helper": ""})
    assert plan.apply().changed
