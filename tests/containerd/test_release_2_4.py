"""What containerd 2.4.0 removed after its last release candidate, from its source."""

import warnings

import pytest
import tomli

import confmerge
from confmerge import ConfigError, containerd
from confmerge.containerd._facts.releases import parse_release

from support import CRI, MAIN, RUNTIME, leaves, write

OTLP_NAME = "io.containerd.tracing.processor.v1.otlp"
OTLP, TRACING = f'plugins."{OTLP_NAME}"', 'plugins."io.containerd.internal.v1.tracing"'
BIN_DIR = f'[{RUNTIME}.cni]\nbin_dir = "/srv/cni"\n'
OLD_BIN_DIR = f'version = 2\n[{CRI}.cni]\nbin_dir = "/srv/cni"\n'
UNIT = "[Service]\nExecStart=/usr/bin/containerd\n"


def loud(findings):
    return [found.code for found in findings if found.severity != "note"]


def cni_folders(main, release):
    return containerd.load(main, release, defaults=True).value(f"{RUNTIME}.cni.bin_dirs")


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("2.4", "2.4.0"),
        ("v2.4.0-k3s1", "2.4.0"),
        ("2.4.0~ds1", "2.4.0"),
        ("2.4.2", "2.4.2"),
        ("2.4.0-beta", "2.4.0-beta"),
        ("containerd github.com/containerd/containerd/v2 v2.4.0-beta.0 abc", "2.4.0-beta"),
        ("2.4.0~rc.0", "2.4.0-beta"),
        ("2.1.0-rc.1", "2.1.0"),
    ],
)
def test_a_prerelease_is_told_from_the_release(written, name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert parse_release(written).name == name


def test_the_defaults_lose_only_the_removed_keys(tmp_path):
    main = write(tmp_path, {"config.toml": ""})
    beta, final = (containerd.load(main, name, defaults=True).to_dict() for name in ("2.4.0-beta", "2.4.0"))
    assert {key[2:] for key in leaves(beta).keys() - leaves(final)} == {("enable_cdi",), ("cni", "bin_dir")}
    assert leaves(final).items() <= leaves(beta).items()
    assert beta["plugins"].keys() - final["plugins"].keys() == {
        OTLP_NAME,
        "io.containerd.internal.v1.tracing",
    }


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("text", "help"),
    [
        (BIN_DIR, 'bin_dirs = ["/srv/cni"]'),
        (f"[{RUNTIME}]\nenable_cdi = false", "always on"),
        (f'[{OTLP}]\nendpoint = "collector:4318"', "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (f"[{TRACING}]\nsampling_ratio = 0.5", "OTEL_TRACES_SAMPLER"),
    ],
)
@pytest.mark.parametrize("version", [3, 4])
def test_a_removed_key_is_reported_with_what_replaces_it(tmp_path, version, text, help):
    main = write(tmp_path, {"config.toml": f"version = {version}\n{text}"})
    assert loud(containerd.check(main, "2.3")) == loud(containerd.check(main, "2.4.0-beta")) == []
    for findings in containerd.check(main, "2.4"), containerd.check(main, "2.3", upgrade_to="2.4"):
        (found,) = findings
        assert (found.code, found.severity) == ("unknown-key", "warning")
        assert help in found.help


@pytest.mark.parametrize(
    "text",
    [
        f'[{RUNTIME}.cni]\nbin_dir = "/opt/cni/bin"',
        f'[{RUNTIME}.cni]\nbin_dir = ""\nbin_dirs = ["/srv/cni"]',
        f"[{RUNTIME}]\nenable_cdi = true",
        f'[{TRACING}]\nservice_name = "containerd"\nsampling_ratio = 1.0\n[{OTLP}]\nendpoint = ""',
    ],
)
def test_a_removed_key_that_asks_for_nothing_is_harmless(tmp_path, text):
    main = write(tmp_path, {"config.toml": f"version = 3\n{text}"})
    assert loud(containerd.check(main, "2.4")) == containerd.check(main, "2.3", upgrade_to="2.4") == []


def test_bin_dir_counts_only_under_its_version_2_name(tmp_path):
    write(tmp_path, {"old.toml": OLD_BIN_DIR, "new.toml": f"version = 3\n{BIN_DIR}"})
    assert cni_folders(tmp_path / "old.toml", "2.4") == ["/srv/cni"]
    assert cni_folders(tmp_path / "new.toml", "2.4") == ["/opt/cni/bin"]


def test_a_removed_key_is_no_longer_decoded(tmp_path):
    text = f'version = 4\n[{RUNTIME}.cni]\nbin_dir = 1\nbin_dirs = ["/a"]\n[{TRACING}]\nsampling_ratio = "x"'
    assert cni_folders(write(tmp_path, {"config.toml": text}), "2.4") == ["/a"]


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("text", "version", "release"),
    [
        (OLD_BIN_DIR, 3, "2.1"),
        (OLD_BIN_DIR, 4, None),
        (f"version = 3\n{BIN_DIR}", 3, "2.3"),
        (f"version = 3\n{BIN_DIR}", 4, None),
        (f"version = 4\n{BIN_DIR}", 4, "2.4"),
        (f'version = 3\n{BIN_DIR}bin_dirs = ["/opt/cni/bin"]', 4, "2.3"),
        (f'version = 3\n[{RUNTIME}.cni]\nbin_dir = ""\nbin_dirs = ["/srv/cni"]', 4, "2.4"),
    ],
)
def test_a_migration_keeps_the_cni_folder_for_2_4(tmp_path, text, version, release):
    main = write(tmp_path, {"config.toml": text})
    containerd.plan_migration(main, version, release=release).apply()
    assert tomli.loads(main.read_text())["plugins"]["io.containerd.cri.v1.runtime"]["cni"] == {
        "bin_dirs": ["/srv/cni"]
    }


def test_a_migration_does_not_guess_the_name_of_the_cni_folder(tmp_path):
    main = write(tmp_path, {"config.toml": OLD_BIN_DIR})
    with pytest.raises(ConfigError, match=r"2\.4 only from bin_dirs") as refusal:
        containerd.plan_migration(main, 3)
    assert (refusal.value.line, "--containerd" in refusal.value.help) == (3, True)
    containerd.plan_migration(main, 3, release="2.0").apply()
    assert containerd.load(main, "2.0").value(f"{RUNTIME}.cni.bin_dir") == "/srv/cni"


@pytest.mark.sample(1)
@pytest.mark.parametrize("release", ["2.1", "2.3", "2.4"])
def test_an_installed_bin_dir_is_in_effect_on_2_4(tmp_path, release):
    write(tmp_path / "etc/containerd", {"config.toml": "version = 3\n"})
    containerd.Node(release, tmp_path).install("50-cni", tomli.loads(f"version = 3\n{BIN_DIR}"))
    assert containerd.load(MAIN, "2.4", root=tmp_path).value(f"{RUNTIME}.cni.bin_dirs") == ["/srv/cni"]


def test_a_required_tracer_needs_its_variable(tmp_path):
    """2.4.0's `config default` leaves the tracing plugins out, since they have no settings."""
    defaults = containerd.load(write(tmp_path, {"config.toml": ""}), "2.4", defaults=True).to_toml()
    script = f"""#!/bin/sh
[ "$1" = --version ] && exec echo containerd github.com/containerd/containerd/v2 v2.4.0 0000000
exec cat "{tmp_path}/defaults.toml"
"""
    files = {"defaults.toml": defaults, "containerd": script}
    write(tmp_path, files | {f"node{MAIN}": f'version = 3\nrequired_plugins = ["{OTLP_NAME}"]'})
    (tmp_path / "containerd").chmod(0o755)

    def codes(unit):
        write(tmp_path, {"node/etc/systemd/system/containerd.service": unit})
        findings = confmerge.doctor(tmp_path / "node", tmp_path / "containerd").findings
        return [found.code for found in findings if found.file == MAIN and found.line == 2]

    with pytest.warns(UserWarning, match="this machine's own"):
        assert codes(UNIT) == ["plugin-not-configured"]
        assert codes(f"{UNIT}Environment=OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.example:4318\n") == []


@pytest.mark.parametrize(("release", "is_off"), [("2.3", True), ("2.4", False)])
def test_cdi_cannot_be_switched_off(tmp_path, release, is_off):
    spec = '{"cdiVersion": "0.5.0", "kind": "example.test/card", "devices": []}'
    main = f"version = 3\n[{RUNTIME}]\nenable_cdi = false"
    write(tmp_path, {MAIN[1:]: main, "etc/cdi/card.json": spec})
    codes = [found.code for found in confmerge.doctor(tmp_path, release).findings]
    assert ("feature-off" in codes) == is_off
