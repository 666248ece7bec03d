"""How `compare` reads reports, counts nodes and judges upgrades, and the exit codes of a fleet."""

import gc
import io
import json
import tracemalloc

import pytest
import yaml
from commands import run

import confmerge
from confmerge import ConfigError
from confmerge._model import limits

from sound_nodes import build, config
from support import FIXTURES, PROJECT

ROOTS = [str(FIXTURES / f"fleet/node-{number}") for number in (1, 2, 3)]
TIME = "2026-01-02T03:04:05.123456789Z "
WARNING = {"code": "unknown-key", "severity": "warning", "message": "a key is unknown"}


def report(name, pods=110, findings=(), upgrade_to=None, **more):
    settings = {"kubelet": [{"key": "maxPods", "value": pods, "file": "/k.yaml", "line": 3}]}
    data = {"node": {"hostname": name}, "upgrade_to": upgrade_to, "findings": findings, "settings": settings}
    return data | more


def line(*arguments, **options):
    return json.dumps(report(*arguments, **options)) + "\n"


def of_pod(pod, text, time=""):
    return [f"[pod/{pod}/doctor] {time}{part}\n" for part in text.splitlines()]


def indented(name):
    return json.dumps(report(name), indent=2) + "\n"


@pytest.fixture
def compare(monkeypatch):
    def compare(text, *options, form="json"):
        data = text if isinstance(text, bytes) else "".join(text).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        code, printed, messages = run(["compare", "-", *options], form)
        return code, json.loads(printed) if printed and form == "json" else printed + messages

    return compare


def names(result):
    return [group["nodes"] for group in result["groups"]]


FORMS = {
    "lines": line("a") + "\n" + line("b"),
    "indented": indented("a") + indented("b"),
    "Windows": ("\ufeff" + indented("a") + "\ufeff" + line("b")).replace("\n", "\r\n"),
    "no line ends": line("a").strip() + line("b").strip(),
    "pods": of_pod("p", line("a")) + of_pod("q", line("b"), TIME),
    "mixed pods": [*map("".join, zip(of_pod("p", indented("a"), TIME), of_pod("q", indented("b"))))],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read(compare, form):
    code, result = compare(FORMS[form])
    assert (code, names(result), result["unread"]) == (0, [["a", "b"]], [])


BAD_LINES = {
    "cut off": (line("c")[:60], "cut off", "c"),
    "cut off, indented": ("{\n", "cut off", None),
    "text": ("Error from server: hunter2", "it is no report", None),
    "our warning": ("confmerge: warning: a unit is odd", "a unit is odd", None),
    "other JSON": ('{"token": "hunter2"}', "no table `node`", None),
    "a list": ("[" + line("c").strip() + "]", "JSON list", None),
    "bad finding": (line("c", findings=[{"code": 1}]), "no list of findings", "c"),
    "bad setting": (line("c", pods={"a": 1}), "no list of settings", "c"),
    "bad addresses": (line("c", node={"hostname": "c", "addresses": [1]}), "no list of strings", "c"),
    "bad upgrade": (line("c", upgrade_to=[1]), "no table of releases", "c"),
    "deep": ('{"a":' * 100_000, "damaged", None),
    "long": ("x" * (limits.FILE_BYTES + 1), "larger than 8 MiB", None),
    "UTF-16": ("{\0}\0", "not UTF-8", None),
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_a_bad_line_is_named_and_never_clean(compare, name):
    text, reason, node = BAD_LINES[name]
    code, result = compare([line("a"), text.strip("\n") + "\n", line("b")], "--fail-on", "error")
    (unread,) = result["unread"]
    assert (code, names(result)) == (1, [["a", "b"]])
    assert (unread["file"], unread["line"], unread["count"], unread["node"]) == ("<stdin>", 2, 1, node)
    assert reason in unread["reason"] and "hunter2" not in str(result)


def test_a_cut_off_line_does_not_take_the_next_pods_report_along(compare):
    code, text = compare(["[pod/p/doctor] " + line("a")[:60], *of_pod("q", line("b"))], form="text")
    assert code == 1
    assert "group 1, 1 node: b\n" in text
    assert "<stdin>:1: the report is cut off or damaged (node a, pod p)\n" in text
    assert text.endswith(", 1 line not read\n")


def test_messages_inside_an_indented_report_do_not_spoil_it(compare):
    lines = of_pod("p", indented("a"))
    lines[3:3] = of_pod("p", "something\n  help: else")
    code, result = compare(lines)
    assert (code, names(result)) == (1, [["a"]])
    assert [(one["line"], one["count"], one["pod"]) for one in result["unread"]] == [(4, 2, "p")]


@pytest.mark.parametrize("text", ["", "\n\n", "No resources found\n"])
def test_no_reports_are_an_error(compare, text):
    code, message = compare(text)
    assert code == 2 and "there is no report to compare" in message and "<stdin>:1" in message


def test_an_empty_or_missing_file_is_not_passed_over(tmp_path):
    (tmp_path / "a").write_text(line("a"))
    (tmp_path / "b").write_text("")
    comparison = confmerge.compare([tmp_path / "a", tmp_path / "b"])
    assert not comparison.is_uniform and comparison.unread[0]["file"] == str(tmp_path / "b")
    with pytest.raises(ConfigError, match="c: cannot read the file: it does not exist"):
        confmerge.compare([tmp_path / "a", tmp_path / "c"])


def test_a_node_on_which_doctor_fails_stays_in_the_fleet(tmp_path, compare):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/hostname").write_text("bare\n")
    code, printed, message = run(["doctor", "--root", str(tmp_path), "--format", "jsonl"], "text")
    assert code == 2
    log = [line("a"), *of_pod("p", printed + message), *of_pod("q", message)]
    code, result = compare(log, "--upgrade-to", "2.2")
    assert (code, names(result)) == (1, [["bare", "q"], ["a"]])
    assert [found["nodes"] for found in result["findings"]] == [["bare"], ["q"]]
    assert result["upgrades"][0]["not_judged"] == ["a", "bare", "q"]
    assert run(["compare", str(tmp_path), "--ignore", "unreadable-file"], "json")[0] == 1


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (line("a") * 2, [["a"]]),
        (of_pod("p", line("a", 8) + line("a")), [["a"]]),
        (of_pod("p", line("a")) + of_pod("q", line("a")), [["a (p)", "a (q)"]]),
        (line("a") + line("a", 8) + line("a"), [["a (<stdin>:1)"], ["a (<stdin>:2)"]]),
        (line("a").strip() + line("a", 8), [["a (<stdin>:1)"], ["a (<stdin>:1) 2"]]),
        (line("a") + line("a", findings=[WARNING]), [["a (<stdin>:1)", "a (<stdin>:2)"]]),
    ],
)
def test_one_hostname_twice(compare, log, expected):
    _, result = compare(log)
    assert names(result) == expected
    assert result["findings"][-1]["code"] == "repeated-node"


def test_reports_without_settings_are_not_called_equal(compare):
    old = [json.dumps({"node": {"release": name}, "findings": [WARNING]}) + "\n" for name in ("1.7", "2.1")]
    code, result = compare([old[0], old[0]], "--fail-on", "error")
    assert (code, names(result)) == (1, [["<stdin>:1", "<stdin>:2"]])
    assert [found["code"] for found in result["findings"]] == ["unknown-key", "cannot-check"]
    assert "  settings: not known\n  release: 2.1\n" in compare(old, form="text")[1]


def test_only_a_report_made_for_an_upgrade_judges_it(compare):
    to = {"containerd": "2.2"}
    log = [line("a", upgrade_to=to), line("b", findings=[WARNING], upgrade_to=to), line("a")]
    log += [line("c", findings=[WARNING]), line("d", findings=[WARNING], upgrade_to={"containerd": "2.1"})]
    log += [line("e", findings=[WARNING | {"code": "cannot-check"}], upgrade_to=to)]
    verdict = {"to": to, "breaks": ["b"], "passes": ["a"], "not_judged": ["c", "d", "e"]}
    code, result = compare(log, "--upgrade-to", "v2.2", "--fail-on", "error")
    assert (code, result["upgrades"]) == (1, [verdict])
    assert [one["breaks"] for one in compare(log)[1]["upgrades"]] == [["b"], ["d"]]
    assert compare(log[:1], "--upgrade-to", "2.2")[0] == 0
    assert compare(log[2], "--upgrade-to", "2.2")[0] == 1


def test_an_upgrade_does_not_pass_without_grounds(compare):
    to = {"kubelet": "1.35"}
    log = [line("a", upgrade_to=to), line("b", upgrade_to=to, settings={"kubelet": []})]
    log.append(line("c", findings=[WARNING | {"code": "cannot-check"}], upgrade_to=to))
    _, result = compare(log, "--ignore", "cannot-check")
    assert result["upgrades"] == [{"to": to, "breaks": [], "passes": ["a"], "not_judged": ["b", "c"]}]
    assert result["findings"] == []


def test_a_login_in_a_key_is_hidden(tmp_path):
    entries = [{"key": '"https://me:hunter2@r.io"[0]', "value": 1, "file": "/a", "line": 1}]
    (tmp_path / "log").write_text(line("a") + line("b", settings={"registries": entries}))
    keys = [one["key"] for one in confmerge.compare(tmp_path / "log").groups[1]["differences"]]
    assert keys == ["maxPods", '"https://<hidden>@r.io"[0]']


def test_roots_and_their_reports_give_one_answer(compare):
    options = ["--containerd", "1.7", "--kubelet", "1.30", "--upgrade-to", "2.1"]
    log = [run(["doctor", "--root", root, *options, "--format", "jsonl"], "text")[1] for root in ROOTS]
    code, result = compare(log, *options[4:])
    assert json.loads(run(["compare", *ROOTS, *options], "json")[1]) == result
    assert (code, result["upgrades"][0]["breaks"]) == (1, ["node-3"])


@pytest.mark.parametrize("option", ["--containerd=one", "--kubelet=one", "--upgrade-to=one", "--ignore=one"])
def test_a_mistyped_option_is_no_fault_of_a_node(option):
    assert run(["compare", ROOTS[0], option], "json")[:2] == (2, "")


@pytest.mark.sample(2)
@pytest.mark.parametrize("command", ["check --root", "doctor --root", "compare"])
def test_fail_on(tmp_path, command):
    def code(text, *options):
        root = build(tmp_path, config(text))
        return run([*command.split(), str(root), "--containerd", "2.1", *options], "text")[0]

    assert (code("typo = 1"), code("typo = 1", "--fail-on", "error")) == (1, 0)
    assert code("root = 1", "--fail-on", "error") == 1


def test_reports_are_not_kept(tmp_path):
    """Each report is large, and names every node in a setting, which must not make a group of each."""
    hosts = [f"node-{number}" for number in range(40)]
    entries = [{"key": "environment.NO_PROXY", "value": hosts, "padding": "x" * 100_000}]
    (tmp_path / "log").write_text("".join(line(name, settings={"kubelet": entries}) for name in hosts))
    compare = confmerge.compare  # imported before memory is counted
    gc.collect()
    tracemalloc.start()
    comparison = compare(tmp_path / "log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert comparison.is_uniform and peak < (tmp_path / "log").stat().st_size / 2


def test_the_daemon_set_only_reads_and_prints_a_report():
    pod = yaml.safe_load((PROJECT / "examples/fleet/daemonset.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    words = (
        " ".join(container["args"]).replace("--containerd auto --kubelet auto", "--containerd 1.7").split()
    )
    printed = run([ROOTS[0] if word == "/host" else word for word in words], "text")[1]
    assert [json.loads(one)["node"]["hostname"] for one in printed.splitlines()] == ["node-1"]
