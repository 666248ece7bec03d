"""Run an installed confmerge on real input. `.ci/run` calls this outside the checkout."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli

COMMAND = Path(sys.executable).with_name("confmerge")
FIXTURE = Path(__file__).resolve().parent.parent / "fixtures/merge/two-drop-ins"


def dump(folder: Path | str, *options: str) -> str:
    line = [COMMAND, "dump", "config.toml", "--show-origin", *options]
    return subprocess.check_output(line, cwd=folder, text=True)


assert dump(FIXTURE) == (FIXTURE / "expected.toml").read_text()
assert "# built-in default" in dump(FIXTURE, "--containerd", "2.1", "--defaults")
trees = 1
if facts := os.environ.get("CONTAINERD_FACTS"):
    for case in map(json.loads, Path(facts, "cases/real-world.jsonl").read_text().splitlines()):
        if "missing_import" not in case:
            with tempfile.TemporaryDirectory() as folder:
                for name, text in case["files"].items():
                    Path(folder, name).parent.mkdir(exist_ok=True)
                    Path(folder, name).write_bytes(text.encode())
                assert tomli.loads(dump(folder, "--root", folder))["plugins"], case["name"]
            trees += 1
print(f"the installed command loaded {trees} trees")
