"""confmerge.pyz on a bare Python gives what the installed command gives. .ci/real/pyz runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import command_lines, run
from sampling import take_sample

from support import CRI, FIXTURES, MAIN, PROJECT, snapshot, write

sys.path.append(str(PROJECT / "tests/containerd"))
from daemons import Real, real_daemons

FOLDER = Path(os.environ["PYZ_FOLDER"])
BARE = [FOLDER / "bare/bin/python", "-I", "-S", "-W", "error"]
NODE = {
    MAIN[1:]: f'version = 2\ntypo = 1\n[{CRI}]\nsandbox_image = "p"\nenable_selinux = false\n'
    f'[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://m.example"]\n'
    '[stream_processors.z]\npath = "z"\n',
    "new.toml": f'version = 2\n[{CRI}.containerd.runtimes.x]\nruntime_type = "io.containerd.runc.v2"\n',
    "empty.toml": "",
    "net.conflist": json.dumps({"cniVersion": "1.0.0", "name": "net", "plugins": [{"type": "bridge"}]}),
    "app.yaml": "a: &x {b: [1, ü]}\nc: *x\n",
    "broken.yaml": "a: 1\nb: [\n",
    "broken.toml": "a = \n",
}


def single(line, built_by="3.13", python=BARE):
    line = [*python, FOLDER / f"built-by-{built_by}.pyz", *map(str, line)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", cwd="/", check=False)


def test_the_python_is_bare():
    code = "import sys, importlib.util as u; print(sys.version_info[:2], *map(u.find_spec, ['pip', 'yaml']))"
    assert subprocess.check_output([*BARE, "-c", code], text=True) == "(3, 9) None None\n"


@pytest.mark.parametrize("built_by", ["3.9", "3.13"])
def test_every_command(tmp_path, built_by):
    root = tmp_path / "node"
    lines = [line for lines in command_lines(str(root), "1.7").values() for line in lines]
    lines = take_sample(lines, name=lambda line: (built_by, " ".join(line).replace(str(root), "")))
    lines += [["dump", f"{root}/app.yaml", "--show-origin"], ["dump", f"{root}/broken.toml"]]
    lines += [["cni", "routes", *map(str, sorted(FIXTURES.glob("cni/three-networks/*.yaml")))]]
    lines += [["check", "--root", str(root)]]
    lines += [["dump", "/app.yaml", "--system", "plain", "--root", str(root)]]

    def results(how):
        shutil.rmtree(root, ignore_errors=True)
        write(root, NODE)
        # Another release of shtab may word its script differently; the shells judge that.
        return [(how(line)[: 1 if line[0] == "completion" else 3], snapshot(root)) for line in lines]

    def from_the_file(line):
        done = single(line, built_by)
        return done.returncode, done.stdout, done.stderr

    expected = results(lambda line: run(line, "text"))
    assert {result[0] for result, _ in expected} == {0, 1, 2}
    for line, found, wanted in zip(lines, results(from_the_file), expected):
        assert found == wanted, line


def test_bad_yaml_is_an_error_with_its_line(tmp_path):
    write(tmp_path, NODE)
    done = single(["dump", tmp_path / "broken.yaml"])
    assert (done.returncode, "broken.yaml:3:1: " in done.stderr) == (2, True), done.stderr


def test_the_oldest_build_runs_on_a_newer_python():
    assert (
        single(
            ["get", "version", FIXTURES / "merge/two-drop-ins/config.toml"], "3.9", [sys.executable, "-IS"]
        ).stdout
        == "2\n"
    )


def test_a_restart_is_verified_over_the_cri(tmp_path):
    write(tmp_path, NODE)
    binary = real_daemons()[-1].values[0]
    machine = Real(binary)
    machine.reset()
    try:
        line = ["install", "50-x", tmp_path / "new.toml", "--containerd", binary, "--format", "json"]
        done = single([*line, "--restart", machine.command])
        assert (done.returncode, json.loads(done.stdout)["restarted"]) == (0, True), done.stderr
        assert machine.runtimes() == ["runc", "x"]
    finally:
        machine.stop()
