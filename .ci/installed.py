"""Run an installed confmerge on real input. `.ci/steps/install` calls this outside the checkout."""

import subprocess
import sys
from pathlib import Path

import tomli

COMMAND = Path(sys.executable).with_name("confmerge")
FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
FIXTURE = FIXTURES / "merge/two-drop-ins"


def dump(folder: Path | str, *options: str) -> str:
    line = [COMMAND, "dump", "config.toml", "--show-origin", *options]
    return subprocess.check_output(line, cwd=folder, text=True)


assert dump(FIXTURE) == (FIXTURE / "expected.toml").read_text()
assert "# built-in default" in dump(FIXTURE, "--containerd", "2.1", "--defaults")
trees = sorted(FIXTURES.glob("containerd/reports/*/expected.toml"))
loaded = 0
for expected in trees:
    for result in tomli.loads(expected.read_text("utf-8"))["result"]:
        if "2.1.9" in result["releases"] and "refused" not in result:
            tree = expected.with_name("tree")
            assert tomli.loads(dump(tree, "--root", str(tree), "--containerd", "2.1.9", "--defaults"))[
                "plugins"
            ]
            loaded += 1
assert loaded
print(f"the installed command loaded {loaded + 1} trees")
