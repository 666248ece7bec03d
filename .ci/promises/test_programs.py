"""A program written against a release keeps working. Today's code may add things, and never take any away."""

import ast
import json
import re
import shlex
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

from confmerge import containerd

POSITIONAL = {"POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"}


@cache
def described_api(version):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("describe_api.py"), folder)
        done = version.run("-m", "pytest", "-q", "describe_api.py", cwd=folder)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(Path(folder, "api.json").read_text())


@pytest.fixture
def apis(released, today):
    return described_api(released), described_api(today)


def test_names_members_fixtures_and_refusals(apis):
    then, now = (set(api["facts"]) for api in apis)
    assert len(then) > 200
    assert sorted(then - now) == []


def broken_calls(then, now):
    """Why a call that fitted the parameters `then` would fail `now`, or mean something else."""
    places = {parameter["name"]: (place, parameter) for place, parameter in enumerate(now)}
    for place, old in enumerate(then):
        name = old["name"]
        new_place, new = places.pop(name, (None, None))
        if new is None:
            yield f"{name} is gone"
        elif new["kind"] != old["kind"] and (new["kind"] != "POSITIONAL_OR_KEYWORD" or "VAR" in old["kind"]):
            yield f"{name} was {old['kind']}, and is {new['kind']}"
        elif old["kind"] in {*POSITIONAL, "VAR_POSITIONAL"} and new_place != place:
            yield f"{name} has moved"
        elif old["default"] not in (None, new["default"]):
            yield f"{name} had the default {old['default']}, and has {new['default'] or 'none'}"
    for name, (_, new) in places.items():
        if new["default"] is None and "VAR" not in new["kind"]:
            yield f"{name} is new, and required"


def test_arguments(apis):
    then, now = (api["calls"] for api in apis)
    assert len(then) > 50
    assert [f"{name}: {why}" for name in then for why in broken_calls(then[name], now.get(name, []))] == []


@cache
def help_text(version, *command):
    return version.command(*command, "--help").stdout


def usage(version, *command):
    """Each subcommand, flag and choice that `--help` lists, for this command and those below it."""
    text, prefix = help_text(version, *command), " ".join(["confmerge", *command])
    for flag, value in re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)(?: (\S+))?", text):
        yield f"{prefix} {flag}{' VALUE' if value else ''}"
        if value.startswith("{"):
            yield from (f"{prefix} {flag} {choice}" for choice in value.strip("{}").split(","))
    for name in re.findall(r"(?m)^ {2,4}([a-z][\w-]*)  +\S", text):
        yield f"{prefix} {name}"
        yield from usage(version, *command, name)


def test_subcommands_and_flags(released, today):
    then, now = set(usage(released)), set(usage(today))
    assert "confmerge cni routes --format json" in then
    assert sorted(then - now) == []


CRI = 'plugins."io.containerd.grpc.v1.cri"'
FILES = {
    "host/etc/containerd/config.toml": f"""\
version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
oom_score = 1
disabled_plugins = ["io.containerd.snapshotter.v1.zfs"]
[{CRI}.containerd]
snapshotter = "native"
""",
    "host/etc/containerd/conf.d/10-a.toml": "version = 2\noom_score = 2\nmisspelt = 1\n",
    "host/other.toml": 'version = 2\noom_score = 3\ntemp = "/t"\n',
    "host/broken.toml": "version = \n",
    "fragment.toml": "oom_score = 4\n",
}
ON_NODE = "--root host --containerd 1.7"
# Each runs in a folder with FILES and the release's fixtures/cni/three-networks.
COMMANDS = [
    "--version",
    "no-such-command",
    "dump --root host --format json",
    f"dump {ON_NODE} --defaults --show-origin --format json",
    "dump /broken.toml --root host",
    "get oom_score --root host --format json",
    "get gone --root host",
    "explain oom_score --root host --format json --show-secrets",
    "explain disabled_plugins --root host --format json",
    "explain plugins --root host --format json",
    f"explain state {ON_NODE} --defaults --format json",
    "explain gone --root host",
    "files --root host --format json",
    "check --root host --format json",
    f"check {ON_NODE} --format github",
    f"check /other.toml {ON_NODE}",
    f"check {ON_NODE} --ignore unknown-key",
    f"check {ON_NODE} --ignore no-such-code",
    f"check /broken.toml {ON_NODE} --format json",
    "diff --root host --from 1.7 --to 2.1 --format json",
    "diff /etc/containerd/config.toml /other.toml --root host --format json",
    "diff /other.toml /other.toml --root host",
    "migrate --root host --to-version 3 --containerd 2.1 --format json",
    "migrate /other.toml --root host --to-version 3 --write --format json",
    f"install 50-b fragment.toml {ON_NODE} --dry-run --format json",
    f"install 50-b fragment.toml {ON_NODE} --inherit --lock-timeout 5 --format json",
    f"install 05-b fragment.toml {ON_NODE}",
    "install 50-b fragment.toml --root host",
    f"remove 50-b {ON_NODE} --format json",
    f"sync {ON_NODE} --dry-run --format json",
    "cni dump net.d/10-cluster.conflist --show-origin --format json",
    "cni dump gone.conflist",
    "cni routes pod.yaml networks.yaml --cluster-network net.d/10-cluster.conflist --format json",
    "cni routes networks.yaml --networks storage,gone",
]
VOCABULARY = {"code", "group", "outcome", "severity", "state"}


def fields(value, path="$"):
    """The path and type of each part of a JSON value, and the words that programs branch on."""
    if value is not None:
        yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for name, part in value.items():
            yield f"{path}.{name}"
            yield from fields(part, f"{path}.{name}")
    elif isinstance(value, list):
        for part in value:
            yield from fields(part, f"{path}[]")
    elif path.rpartition(".")[2] in VOCABULARY:
        yield f"{path} = {value}"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


@pytest.mark.parametrize("line", COMMANDS)
def test_exit_codes_and_json_fields(released, today, tmp_path, line):
    results = []
    for version, folder in ((released, tmp_path / "then"), (today, tmp_path / "now")):
        shutil.copytree(released.checkout / "fixtures/cni/three-networks", folder)
        write(folder, FILES)
        results.append(version.command(*shlex.split(line), cwd=folder))
    then, now = results
    assert (now.returncode, "Traceback" in now.stderr) == (then.returncode, False), now.stderr
    if "--format json" in line:
        assert sorted(set(fields(json.loads(then.stdout))) - set(fields(json.loads(now.stdout)))) == []


def docs_of(version, name="*.md"):
    """The text of a version's pages, in whichever folder it keeps them."""
    return "".join(path.read_text("utf-8") for path in sorted(version.checkout.glob(f"docs/**/{name}")))


def test_each_documented_example_still_gives_its_finding(released, tmp_path):
    pattern = r"(?ms)^### `([\w-]+)`\n[^#]*?^```toml\n# containerd (\S+)\n(.*?)^```"
    examples, missed = re.findall(pattern, docs_of(released)), []
    assert len(examples) > 40
    for code, release, example in examples:
        main, *others = re.split(r"(?m)^# (\S+\.toml)\n", example)
        imports = 'imports = ["conf.d/*.toml"]\n' if "# conf.d/" in example else ""
        files = {others[index]: others[index + 1] for index in range(0, len(others), 2)}
        if main.strip() or not others[0].startswith("/"):
            files = {"config.toml": imports + main, **files}
        paths = [Path("/etc/containerd", name) for name in files]  # the main file is the first
        write(tmp_path / code, {path.relative_to("/"): text for path, text in zip(paths, files.values())})
        findings = containerd.check(paths[0], release, root=tmp_path / code)
        if code not in {found.code for found in findings}:
            missed.append(code)
    assert missed == []


@cache
def documented_codes(version):
    """The hyphenated words that the docs show as code and that a string in the source holds."""
    modules = [ast.parse(path.read_bytes()) for path in version.checkout.glob("confmerge/**/*.py")]
    nodes = (node for module in modules for node in ast.walk(module) if isinstance(node, ast.Constant))
    words = {word for node in nodes if isinstance(node.value, str) for word in node.value.split()}
    return words & set(re.findall(r"`([a-z]+(?:-[a-z0-9]+)+)`", docs_of(version)))


def test_codes_that_have_no_example_are_still_there(released, today):
    then = documented_codes(released)
    assert {"lock-timeout", "route-slot-taken", "empty-ignored"} <= then
    assert sorted(then - documented_codes(today)) == []


def test_the_tests_that_the_release_gave_as_examples_pass(released, today, tmp_path):
    shutil.copytree(released.checkout / "examples", tmp_path / "examples")
    page = docs_of(released, "testing.md")
    write(tmp_path, {"test_docs.py": "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page))})
    done = today.run("-m", "pytest", "-q", "--strict-markers", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
