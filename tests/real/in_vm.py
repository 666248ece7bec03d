"""Run a script of cases in the emulated machine of `.ci/node/vm`, with this checkout's confmerge."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

JOB = Path("/job")
ANSWERS = {}  # what the cases record for the unit tests


def run_cases(cases, call):
    """Give each case to `call`, and return whether any has failed."""
    failures = 0
    for case in cases:
        print(case.__name__.replace("_", " "))
        began = time.monotonic()
        try:
            call(case)
        except Exception:
            traceback.print_exc()
            failures += 1
        print(f"  ({time.monotonic() - began:.0f} s)")
    print(f"{len(cases) - failures} passed, {failures} failed")
    print("answers:", json.dumps(ANSWERS))
    return bool(failures)


def _run_job(script, machine, recording=None):
    project = Path(__file__).resolve().parents[2]
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder)
        subprocess.run([sys.executable, project / ".ci/build-pyz", job / "confmerge.pyz"], check=True)
        for path in script, __file__, Path(__file__).with_name("vm_node.py"):
            shutil.copy(path, job)
        # Unpacked, the modules are compiled only once, which counts under emulation.
        shutil.unpack_archive(job / "confmerge.pyz", job / "lib", "zip")
        (job / "run").write_text(f"#!/bin/sh\nPYTHONPATH=/job/lib exec python3 -u {Path(script).name}\n")
        (job / "run").chmod(0o755)
        line = [project / ".ci/node/vm", "run", machine, job]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as vm:
            for output in vm.stdout:
                if not output.startswith("answers:"):
                    print(output, end="", flush=True)
                elif recording:
                    answers = json.loads(output.removeprefix("answers:"))
                    Path(recording).write_text(json.dumps(answers, indent=2) + "\n")
        return vm.returncode


def main(script, usage, in_the_machine):
    """Outside, send the script to the machine that the command line names. Inside, run its cases."""
    if Path("/usr/share/vm").is_dir() and Path.cwd() == JOB:
        sys.exit(in_the_machine())
    sys.exit(_run_job(script, *sys.argv[1:]) if len(sys.argv) in (2, 3) else usage)
