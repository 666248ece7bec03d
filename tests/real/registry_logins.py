"""A real containerd must log in with just the credentials that `check` passes.

    registry_logins.py CONTAINERD OBSERVER...

OBSERVER is as for registry_trees.py.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from confmerge import containerd

sys.path.insert(0, str(Path(__file__).parent.parent))
from pulls import LOGINS, MAIN, make_node, with_login
from sampling import take_sample


def main(binary, *observer):
    release = Path(binary).name.removeprefix("containerd-")
    cases = [
        {"name": name, "files": {MAIN: with_login(login)}, "image": "apps.example/app:1"}
        for name, (login, _) in take_sample(LOGINS.items(), name=lambda item: (release, item[0]))
    ]
    wrong = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.jsonl")
        path.write_text("".join(json.dumps(case) + "\n" for case in cases))
        observed = subprocess.check_output([*observer, binary, path], text=True).splitlines()
        for case in map(json.loads, observed):
            findings = containerd.check(MAIN, release, root=make_node(folder, case["files"]))
            passes = "unusable-credentials" not in [found.code for found in findings]
            if passes != ("auth" in case["results"][release]):
                wrong.append(case["name"])
    assert len(observed) == len(cases)
    print(f"{release}: {len(cases)} logins, {len(wrong)} wrong", *wrong, sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
