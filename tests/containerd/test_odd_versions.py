"""Negative config versions. The verdicts for 1.7 and 2.1 are those of real daemons."""

import pytest

from confmerge import ConfigError

from support import CRI

LONG, SHORT = f'[{CRI}]\nsandbox_image = "p"', '[plugins.cri]\nsandbox_image = "p"'


@pytest.mark.parametrize(
    ("release", "main", "drop_in"),
    [
        pytest.param("1.7", f"version = -1\n{LONG}", "", id="1.7-reads-long-names"),
        pytest.param("2.1", "version = -1", f"version = 2\n{LONG}", id="2.1-a-later-version-mends-it"),
        pytest.param("2.1", "version = -1", f"version = 1\n{SHORT}", id="2.1-migrates-after-the-merge"),
    ],
)
def test_a_negative_version_that_the_daemon_survives(load, release, main, drop_in):
    assert load(release, main, drop_in).explain(f"{CRI}.sandbox_image").value == "p"


@pytest.mark.parametrize(
    ("release", "main", "drop_in", "file"),
    [
        pytest.param("2.1", "version = -1", "oom_score = 1", "/config.toml", id="2.1-main"),
        pytest.param("2.1", "version = 2", "version = -1", "/conf.d/a.toml", id="2.1-last"),
        pytest.param("2.3", "version = -1", "oom_score = 1", "/config.toml", id="2.3-main"),
        pytest.param("2.3", "version = -1", "version = 2", "/config.toml", id="2.3-not-last"),
    ],
)
def test_a_negative_version_that_makes_it_panic(load, release, main, drop_in, file):
    with pytest.raises(ConfigError, match="a negative one makes containerd panic") as caught:
        load(release, main, drop_in)
    assert (caught.value.code, caught.value.file) == ("unsupported-version", file)
