"""The kubelet's start, held to real kubelets: their recorded answers, and random mixes of those cases.

kubelet_starts.py records the answers. `.ci/real/systems` runs the random cases on a throwaway node.
"""

import os
from functools import cache
from random import Random

import pytest
from kubelet_starts import ENVIRONMENT, ask_early, files_of, flags_of, minor_of, read_cases
from trees import plant

from confmerge._formats.durations import parse_duration
from confmerge._host.files import Files
from confmerge.systems._kubelet.builds import named_build
from confmerge.systems._kubelet.command_checks import command_findings
from confmerge.systems._kubelet.startup import Startup, early_findings, startup_findings
from confmerge.systems._kubelet.system import of_version
from confmerge.systems._system import load_system

from support import PROJECT

CASES = read_cases(PROJECT / "fixtures/systems/kubelet-starts.jsonl")
SEEDS = int(os.environ.get("REAL_SEEDS", "60")) if "REAL_KUBELET" in os.environ else 1
GO_NAMES = {"resolvConf": "ResolverConfig"}  # the log names each field as Go does
# The log lacks the first two, and `ask_early` sets the others itself.
NOT_COMPARED = ["apiVersion", "kind", "logging", "tlsCertFile", "tlsPrivateKeyFile"]
NOT_COMPARED += ["staticPodURLHeader", "seccompDefault"]  # one is masked, and one's flag has its own field
# The log has these in another form than a file: with each field, and with quantities written anew.
NOT_COMPARED += ["registerWithTaints", "reservedMemory", "shutdownGracePeriodByPodPriority", "tracing"]


def startup_of(root, case, minor):
    variables = "".join(f"Environment={name}={value}\n" for name, value in ENVIRONMENT.items())
    unit = f"[Service]\n{variables}ExecStart=/usr/bin/kubelet {' '.join(flags_of(case, minor))}\n"
    plant(root, files_of(case) | {"/etc/systemd/system/kubelet.service": unit.replace("%", "%%")})
    return Startup(load_system(of_version(f"1.{minor}"), Files(root)), named_build(f"1.{minor}"))


def errors(startup, stages=startup_findings):
    findings = [*command_findings(startup.load, startup.build), *stages(startup)]
    assert all(found.help for found in findings)
    return [*startup.load.record.faults, *(found for found in findings if found.severity == "error")]


def with_kubeconfig(case):
    return case | {"flags": [*case.get("flags", []), "--kubeconfig=/missing"]}


def assert_agrees_early(startup, passes):
    """Older versions refuse a cloud provider before the kubeconfig, so an error of any stage may count."""
    assert not errors(startup, early_findings) if passes else errors(startup)


@pytest.mark.sample(5)
@pytest.mark.parametrize("case", CASES, ids=range(1, len(CASES) + 1))
def test_an_error_is_given_if_and_only_if_the_kubelet_exits(tmp_path, case):
    for minor in case["passes"] + case["fails"]:
        assert_agrees_early(startup_of(tmp_path, with_kubeconfig(case), minor), minor in case["passes"])
    for minor, starts in case.get("starts", {}).items():
        assert (errors(startup_of(tmp_path, case, int(minor))) == []) == starts, f"kubelet 1.{minor}"


def random_case(random, minor):
    """The lines and flags of a few recorded cases, most of them sound, with the lines in any file."""
    sound = [case for case in CASES if minor in case["passes"]] or CASES
    chosen = random.sample(sound, random.randint(1, 5)) + random.sample(CASES, random.randint(0, 1))
    files = [{} for _ in range(random.randint(1, 3) if minor >= 29 else 1)]
    for case in chosen:
        for line in "".join([case.get("main") or "", *case.get("drop_ins", [])]).splitlines():
            random.choice(files)[line.partition(":")[0]] = f"{line}\n"
    main, *drop_ins = ("".join(lines.values()) for lines in files)
    flags = [flag for case in chosen for flag in case.get("flags", [])]
    return {"main": main if random.random() < 0.9 else None, "drop_ins": drop_ins, "flags": flags}


def comparable(value):
    """A value without its zeros, with names in lower case and durations as numbers."""
    if isinstance(value, dict):
        return {name.lower(): inner for name, item in value.items() if (inner := comparable(item))} or None
    if isinstance(value, str) and parse_duration(value) is not None:
        return parse_duration(value) or None
    return value or None


@cache
def real_kubelet():
    kubelet = os.environ.get("REAL_KUBELET") or pytest.skip("run by .ci/real/systems")
    return kubelet, minor_of(kubelet)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_start_of_the_real_kubelet(tmp_path, seed):
    kubelet, minor = real_kubelet()
    case = random_case(Random(f"{minor} {seed}"), minor)
    passes, config = ask_early(kubelet, minor, case)
    startup = startup_of(tmp_path, with_kubeconfig(case), minor)
    print(case)
    assert_agrees_early(startup, passes)
    real = {name.lower(): value for name, value in (config or {}).items()}
    for key in startup.build.keys.members.keys() - NOT_COMPARED if config else ():
        assert comparable(startup.value(key)) == comparable(real[GO_NAMES.get(key, key).lower()]), key
