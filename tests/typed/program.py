"""An operator and its tests, with public names alone. test_public_types.py gives this file to strict mypy.

Strict mypy reports an `ignore` that is not needed, so each `ignore` here shows that a mistake is caught.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import assert_type

import confmerge
from confmerge import (
    Assignment,
    Change,
    Comparison,
    Config,
    ConfigError,
    Diagnosis,
    Environment,
    Explanation,
    File,
    Finding,
    Folders,
    FormatName,
    Layer,
    Origin,
    Plan,
    Related,
    RestartError,
    Result,
    Rule,
    Rules,
    System,
    Values,
    by_key,
    cni,
    containerd,
)
from confmerge.containerd import (
    AddedMirror,
    Capability,
    DistroName,
    DropIn,
    Endpoint,
    Mirror,
    Node,
    Pull,
    Status,
    UnusedHost,
)
from confmerge.testing import ConfigTree, ContainerdNode, FakeRestart

MAIN = "/etc/containerd/config.toml"


def own_system() -> System:
    rules: dict[str, Rule] = {"tags": "union", "ports": by_key("id"), "limit": max}
    Rules({"tags": "append", "ports": by_key("id"), "limit": lambda old, new: old + new})
    Rules({"tags": "apend"})  # type: ignore[dict-item]
    return System("app", File("/etc/app.toml"), Folders(Path("/etc/app.d")), rules=Rules(rules))


@dataclass
class Settings:
    port: int = 80


def own_application(format: FormatName) -> System[Settings]:
    layers: list[Layer] = [Values(Settings), File("/etc/app", format=format), Environment("APP_")]
    Folders("/etc/app.d", order="size")  # type: ignore[arg-type]
    assert_type(System.standard("app", model=Settings).settings(overrides={"port": 81}), Settings)
    return System("app", *layers, model=Settings, secrets=["**.key"])


def read(app: System) -> None:
    config = assert_type(app.load(root=Path("/host")), Config)
    assert_type(config.origin(("db", "hosts", 0)), Origin)
    for assignment in assert_type(config.explain("db.port"), Explanation):
        assert_type(assignment, Assignment)
        print(assignment.outcome == "overridden")
        print(assignment.outcome == "overriden")  # type: ignore[comparison-overlap]
    for change in confmerge.diff(config, confmerge.merge(config, {"a": 1})):
        print(assert_type(change, Change).group == "added")
        print(change.group == "new")  # type: ignore[comparison-overlap]
    confmerge.systems.KUBELET.check(root="/host")
    confmerge.systems.systemd.load("containerd.service")


def judge(distro: DistroName) -> list[Related]:
    diagnosis = assert_type(confmerge.doctor("/host", "2.1", distro=distro), Diagnosis)
    fleet = assert_type(confmerge.compare([diagnosis, "fleet.jsonl"], upgrade_to="2.2"), Comparison)
    assert_type(fleet.is_uniform, bool)
    confmerge.doctor(distro="k8s")  # type: ignore[arg-type]
    findings: list[Finding] = diagnosis.findings + containerd.check(MAIN, ["1.7", "2.1"], distro="k3s")
    print(findings[0].severity == "warn")  # type: ignore[comparison-overlap]
    return [related for found in findings if found.severity == "error" for related in found.related]


def reconcile(node: Node, restart: str | Sequence[str] | Callable[[], object]) -> dict[str, Any]:
    plan: Plan = node.plan_install("50-oom", {"oom_score": -999})
    try:
        result: Result = plan.apply(restart=restart)
    except RestartError as error:
        return {"recovered": assert_type(error.recovered, bool)}
    except ConfigError as error:
        return {"line": assert_type(error.line, "int | None")}
    changed, _ = assert_type(result, containerd.Result)
    assert_type(changed, bool)
    return result.to_dict()


def mirror(node: Node, capabilities: list[Capability], headers: dict[str, str]) -> None:
    node.add_mirror("a", "docker.io", Mirror("https://a", capabilities, headers=headers))
    Mirror("https://a", capabilities=["pull", "push"], headers={"A": "1", "B": ["2", "3"]})
    Mirror("https://a", capabilities=["fetch"])  # type: ignore[list-item]
    status = assert_type(node.status(), Status)
    assert_type(status.drop_ins, list[DropIn])
    assert_type(status.mirrors, list[AddedMirror])
    pull = assert_type(containerd.resolve_image("nginx", MAIN, "2.1"), Pull)
    assert_type(pull.endpoints, list[Endpoint])
    assert_type(pull.skipped, list[UnusedHost])


def routes() -> list[cni.Route]:
    assert_type(cni.load("a.conflist"), cni.Network)
    (pod,) = assert_type(cni.predict_routes(["pod.yaml"]), list[cni.Prediction])
    entries: list[cni.RouteEntry] = assert_type(pod.table, cni.RouteTable).entries
    print(entries[0].state == "up")  # type: ignore[comparison-overlap]
    return [entry.route for entry in entries if entry.state == "active"]


def test_files(config_tree: ConfigTree) -> None:
    config_tree.system = own_system()
    config_tree.system = own_application("toml")
    assert_type(config_tree.drop_in("10-a", {"a": 1}), Path)
    assert_type(config_tree.load(overrides=["a=2"]), Config)


def test_rollback(containerd_node: ContainerdNode, fake_restart: FakeRestart) -> None:
    fake_restart.fail_once()
    reconcile(containerd_node.node, fake_restart)
    assert_type(containerd_node.install("50-a", "oom_score = 1", restart=fake_restart), Result)
    assert_type(containerd_node.set("oom_score", 2, restart=fake_restart), Result)
    assert_type(containerd_node.node.plan_unset("oom_score"), Plan)
    assert_type(containerd_node.node.check(), list[Finding])
    assert_type(fake_restart.calls, int)
