"""Each guide is followed from top to bottom, as a reader would: in one shell and an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import PROJECT

GUIDES = sorted(PROJECT.glob("docs/guides/*.md"))
BLOCK = re.compile(r"(?ms)(?:Save this as `(?P<file>[^`]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```")
NEXT_STEP = "-- the next step --"
HOME = "/home/you"  # as the guides show it


def steps(guide):
    """Each step's shell code, and the output that the guide shows for it. A `sh` block needs a real node."""
    for block in BLOCK.finditer(guide):
        if block["file"]:
            yield f"cat > {block['file']} <<'END'\n{block['text']}END", ""
        elif block["language"] == "python":
            yield f"python - <<'END'\n{block['text']}END", ""
        elif block["language"] == "console":
            yield from re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block["text"])


def follow(commands, folder):
    """What each command prints."""
    script = "exec 2>&1\n" + f"\necho '{NEXT_STEP}'\n".join(commands)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "PYTEST_"))
    }
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment |= {"HOME": str(folder), "TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    return done.stdout.replace(str(folder), HOME).split(f"{NEXT_STEP}\n")


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_each_step_prints_what_the_guide_shows(guide, tmp_path):
    commands, outputs = zip(*steps(guide.read_text("utf-8")))
    printed = follow(commands, tmp_path)
    assert len(printed) == len(commands) > 8
    for command, shown, real in zip(commands, outputs, printed):
        pattern = ".*".join(map(re.escape, shown.split("...")))  # `...` stands for any text
        if not re.fullmatch(pattern, real, re.DOTALL):
            assert (command, real) == (command, shown)


def test_the_operators_manifest_is_the_tested_one():
    (excerpt,) = re.findall(
        r"(?ms)^```yaml\n(.*?)^```", (PROJECT / "docs/guides/operator.md").read_text("utf-8")
    )
    assert excerpt in (PROJECT / "examples/init-container/daemonset.yaml").read_text("utf-8")
