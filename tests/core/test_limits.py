"""Input past a limit ends in exit 2 and the file's name, under a memory cap."""

import os
import resource
import sys
from pathlib import Path

import pytest

import confmerge
from confmerge._host.files import Files
from confmerge._model import limits

from support import IMPORTS, command, write


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


def many_files(folder):
    for number in range(limits.FILES):
        (folder / f"bad{number}.toml").touch()


def large_in_all(folder):
    for number in range(limits.TOTAL_BYTES // limits.FILE_BYTES + 1):
        (folder / f"bad{number}.toml").write_bytes(b"#" * limits.FILE_BYTES)


def sparse(folder):
    (folder / "bad.toml").touch()
    os.truncate(folder / "bad.toml", 2**34)


def glob_maze(folder):
    for number in range(10):
        (folder / str(number)).symlink_to(".")
    write(folder, {"bad.toml": f"imports = ['{'*/' * 12}x']"})


def text(content):
    return lambda folder: write(folder, {"bad.toml": content})


HOSTILE = {
    "large file": (sparse, "larger than"),
    "large in all": (large_in_all, "in all"),
    "many files": (many_files, "more than 20,000 files"),
    "many values": (text("a = [" + "1," * limits.VALUES + "]"), "keys, items and lines"),
    "many lines": (text("\n" * limits.VALUES + "]"), "keys, items and lines"),
    "deep array": (text("a = " + "[" * 100_000 + "]" * 100_000), "levels deep"),
    "deep inline table": (text("a = " + "{a = " * 101 + "1" + "}" * 101), "levels deep"),
    "deep dotted key": (text("a." * 100_000 + "a = 1"), "levels deep"),
    "deep header": (text("[" + "a." * 200 + "a]"), "levels deep"),
    "glob maze": (glob_maze, "steps"),
    "long glob": (text(f"imports = ['{'*a/' * 1_000}']"), "steps"),
    "long import": (text(f"imports = ['{'a/' * 1_000_000}']"), "longer than"),
    "many deep keys": (text("".join(f"k{number}{'.a' * 900} = 1\n" for number in range(300))), "levels deep"),
    "65 bits": (text(f"a = {2**63}"), "64 bits"),
    "5,000 digits": (text("a = " + "9" * 5000), "64 bits"),
    "long hex": (text("a = [0x" + "f" * 5000 + "]"), "64 bits"),
    "fifo": (lambda folder: os.mkfifo(folder / "bad.toml"), "a FIFO"),
    "device": (lambda folder: (folder / "bad.toml").symlink_to("/dev/zero"), "a device"),
    "loop": (lambda folder: (folder / "bad.toml").symlink_to("bad.toml"), "loop"),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("make", "cause"), HOSTILE.values(), ids=HOSTILE)
def test_refused(tmp_path, make, cause):
    main = write(tmp_path, {"config.toml": IMPORTS, "conf.d/ok.toml": ""})
    make(tmp_path / "conf.d")
    done = command("dump", main, preexec_fn=capped)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "/conf.d/" in done.stderr.splitlines()[0]


def test_what_is_just_inside_the_limits_loads(tmp_path):
    depth = limits.DEPTH - 1
    deep = f"{'a.' * depth}a = {2**63 - 1}\nb = {'[' * depth}{-(2**63)}{']' * depth}"
    config = confmerge.load(write(tmp_path, {"config.toml": IMPORTS + deep, "conf.d/again.toml": deep}))
    assert [entry.line for entry in config.explain(["a"] * limits.DEPTH)] == [2, 1]
    assert confmerge.load(write(tmp_path, {"config.toml": config.to_toml(show_origin=True)})) == config


@pytest.mark.parametrize("opener", ["[", "[0,", "{a="])
def test_too_deep_is_reported_at_its_line_and_never_inside_a_string(tmp_path, opener):
    harmless = f"a = '{'.[' * 200}' # {'.' * 200}\nb = '''\n{'[' * 200}'''\n"
    assert confmerge.load(write(tmp_path, {"config.toml": harmless}))["b"] == "[" * 200
    deep = f"c = {opener * 150}1{('}' if '{' in opener else ']') * 150}"
    with pytest.raises(confmerge.ConfigError, match=r"toml:4:\d+: values nest"):
        confmerge.load(write(tmp_path, {"config.toml": harmless + deep}))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("path", ["/proc/sys/kernel/pid_max", "/proc/version", "/proc/filesystems"])
def test_a_file_of_the_kernel_is_read_whole_although_it_has_no_size(path):
    assert Files().read(path) == Path(path).read_bytes() != b""


@pytest.mark.parametrize("form", ["{:d}", "{:_d}", "{:#x}", "{:#_x}", "{:#o}", "{:#b}"])
def test_the_limit_on_integers_is_exact_in_every_base(tmp_path, form):
    write(tmp_path, {"fits.toml": f"a = {form.format(2**63 - 1)}", "past.toml": f"a = {form.format(2**63)}"})
    assert confmerge.load(tmp_path / "fits.toml")["a"] == 2**63 - 1
    with pytest.raises(confmerge.ConfigError, match="64 bits"):
        confmerge.load(tmp_path / "past.toml")
