"""`--system package.module:NAME` gives an application every command."""

import json
import shutil

import pytest

from support import PROJECT, command, snapshot, write

EXAMPLE = PROJECT / "examples/myapp"
SITE = "etc/myapp/config.toml.d/50-site.toml"


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(EXAMPLE / "root", tmp_path / "root")


def run(root, *arguments):
    return command(*arguments, "--system", "myapp:APP", "--root", root, cwd=EXAMPLE)


def test_the_example_has_at_most_ten_lines():
    lines = (EXAMPLE / "myapp.py").read_text().splitlines()[1:]
    assert len(list(filter(None, lines))) <= 10


def test_reading_commands(root, monkeypatch):
    monkeypatch.setenv("MYAPP_DB__LOGIN", "opensesame")
    assert json.loads(run(root, "dump", "--format", "json").stdout)["db"]["port"] == 6432
    explained = run(root, "explain", "login").stdout
    assert "$MYAPP_DB__LOGIN  effective" in explained and "opensesame" not in explained
    write(root, {"a.toml": 'log_level = "debug"', "b.toml": 'log_level = "loud"'})
    changes = run(root, "diff", "/a.toml", "/b.toml")
    assert (changes.returncode, '+ "loud"  # /b.toml:1' in changes.stdout) == (1, True)
    assert run(root, "check").returncode == 0
    checked = run(root, "check", "/b.toml")
    assert (checked.returncode, checked.stdout.split()[:2]) == (1, ["/b.toml:1:1:", "invalid-value"])


def test_writing_commands(root, tmp_path):
    before = snapshot(root)
    write(tmp_path, {"bad.toml": 'log_level = "loud"', "good.toml": 'log_level = "debug"'})
    for refused in (
        ["install", "60-a", tmp_path / "bad.toml"],
        ["set", "db.port", "0"],
        ["set", "wrokers", "1"],
    ):
        done = run(root, *refused)
        assert (done.returncode, snapshot(root)) == (2, before)
    assert "did you mean workers?" in done.stderr
    assert run(root, "install", "60-a", tmp_path / "good.toml").returncode == 0
    assert run(root, "set", "port", "007").returncode == 0
    assert (root / SITE).read_bytes() == before[SITE].replace(b"6432", b"7")
    assert run(root, "get", "log_level").stdout == "debug\n"


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("own:SYSTEM", "did you mean own:APP?"),
        ("absent:APP", "No module named 'absent'"),
        ("own.py/:APP", "is not package.module:NAME"),
        ("eager:APP", "it loads its config when it is imported"),
    ],
)
def test_a_reference_that_leads_nowhere(tmp_path, name, said):
    own = "import confmerge\nprint('noise')\nAPP = confmerge.System('a', confmerge.File('gone.toml'))\n"
    write(tmp_path, {"own.py": own, "eager.py": own + "APP.load()"})
    done = command("dump", "--system", name, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr and "Traceback" not in done.stderr
