"""No check is left out of CI, and a sample of a check can fail."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from sampling import EmptySample, take_sample

from support import FIXTURES, PROJECT, write

CHECKS = sorted(path.name for kind in ("steps", "real") for path in PROJECT.glob(f".ci/{kind}/*"))


def run(*line, cwd=None, **variables):
    ours = ("CI_", "PYTEST_XDIST_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    line = [sys.executable, *map(str, line)]
    return subprocess.run(line, cwd=cwd, env=environment | variables, capture_output=True, text=True)


def test_the_local_run_has_every_check():
    listed = re.search(r"(?s)checks=\((.*?)\)", (PROJECT / ".ci/run").read_text())[1]
    assert sorted(listed.split()) == CHECKS


def test_the_hosted_workflow_has_every_check():
    workflow = yaml.safe_load((PROJECT / ".github/workflows/ci.yml").read_text())
    assert sorted(workflow["jobs"]["check"]["strategy"]["matrix"]["check"]) == CHECKS


def test_a_sample_follows_its_seed_and_outlasts_new_cases(monkeypatch):
    monkeypatch.setenv("CI_SAMPLE", "10")
    monkeypatch.setenv("CI_SEED", "0")
    first = take_sample(range(100))
    assert len(set(first)) == 10
    assert len(set(first) & set(take_sample(range(-1, 100)))) >= 9
    monkeypatch.setenv("CI_SEED", "1")
    assert take_sample(range(100)) != first
    monkeypatch.delenv("CI_SAMPLE")
    assert take_sample(range(100)) == list(range(100))


@pytest.mark.parametrize(("size", "cases"), [("0", [1, 2]), ("5", [])])
def test_an_empty_sample_is_refused(monkeypatch, size, cases):
    monkeypatch.setenv("CI_SAMPLE", size)
    with pytest.raises(EmptySample):
        take_sample(cases)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verdict", "exit_code", "said"), [("ok", 0, "3 passed, 0 failed"), ("exits", 1, "0 passed, 3 failed")]
)
def test_a_sample_of_recordings_fails_on_a_wrong_result(tmp_path, verdict, exit_code, said):
    cases = map(json.loads, (FIXTURES / "nodes/boots.jsonl").read_bytes().splitlines())
    case = next(case for case in cases if all(one["verdict"] == "ok" for one in case["results"].values()))
    for result in case["results"].values():
        result["verdict"] = verdict
    write(tmp_path, {"cases.jsonl": json.dumps(case)})
    done = run(PROJECT / ".ci/score", "boots", tmp_path / "cases.jsonl", CI_SAMPLE="3")
    assert (done.returncode, said in done.stdout) == (exit_code, True), done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "exit_code", "said"),
    [
        ("assert number < 9", 0, "2 passed, 7 deselected"),
        ("assert number > 9", 1, "2 failed, 7 deselected"),
        ("pytest.skip()", 5, "no test ran"),
    ],
)
def test_a_sample_of_tests_passes_only_if_some_ran_and_none_failed(tmp_path, body, exit_code, said):
    for name in ("conftest.py", "sampling.py"):
        shutil.copy(PROJECT / "tests" / name, tmp_path)
    test = f"import pytest\n@pytest.mark.parametrize('number', range(9))\ndef test(number): {body}\n"
    write(tmp_path, {"test_a.py": test})
    done = run("-m", "pytest", "-q", cwd=tmp_path, CI_SAMPLE="2", CI_SEED="0")
    assert (done.returncode, said in done.stdout) == (exit_code, True), done.stdout + done.stderr


@pytest.mark.sample(2)
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        ("sized", 0, "size 3\n"),
        ("sized --full", 0, "size all\n"),
        ("lacking", 0, "Skipped:\n  lacking: no such program\n"),
        ("lacking --strict", 1, "FAILED"),
        ("failing sized --lanes 2", 1, "size 3\n"),
    ],
)
def test_the_runner_reports_failures_and_skips(tmp_path, arguments, exit_code, said):
    bodies = {
        "sized": "sample 3 bash -c 'echo size ${CI_SAMPLE:-all}'",
        "lacking": "skip_the_rest no such program; false",
        "failing": "sample 3 false; true",
    }
    write(tmp_path, {f".ci/real/{name}": f"#\n#\n. .ci/lib.sh\n{body}\n" for name, body in bodies.items()})
    for name in (".ci/check", ".ci/lib.sh", "README.md"):
        shutil.copy(PROJECT / name, tmp_path / name)
    done = run(tmp_path / ".ci/check", *arguments.split())
    assert (done.returncode, said in done.stdout) == (exit_code, True), done.stdout + done.stderr
