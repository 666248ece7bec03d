"""Files in a repository: --as, --stdin-filename, annotations, --changed, and comments that silence."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from commands import run

import confmerge
from confmerge import containerd, systems

from support import CRI, IMAGES, MAIN, PROJECT, RUNTIME, write

CONFIG, DROP_IN = "deploy/containerd/config.toml", "deploy/containerd/conf.d/50-debug.toml"
HOSTS = "deploy/containerd/certs.d/docker.io/hosts.toml"
AS = f"--as {MAIN} --containerd 2.1"
TYPO = "version = 3\noom_scor = 1\n"


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    top = tmp_path / "site[1]"
    shutil.copytree(PROJECT / "examples/repository", top / "deploy")
    (top / ".git").mkdir()
    monkeypatch.chdir(top)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    return top


@pytest.fixture
def pipe(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


def printed(line):
    return run(line.split(), "text")[1]


def found(line):
    return [(one["code"], one["file"]) for one in json.loads(run(["check", *line.split()], "json")[1])]


def annotated(line):
    return re.findall(r"(?m)^::\w+ file=([^,]*),", printed(f"{line} --format github"))


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


@pytest.mark.sample(1)
@pytest.mark.parametrize("start", [".", "deploy/containerd", "deploy/containerd/conf.d", None])
def test_positions_name_the_local_files(start, monkeypatch):
    spelt = (lambda path: os.path.relpath(path, start)) if start else os.path.abspath
    config, drop_in, hosts = map(spelt, (CONFIG, DROP_IN, HOSTS))
    append(HOSTS, "skip_verfy = true\n")
    monkeypatch.chdir(start or ".")
    files = confmerge.load(config, node_path=MAIN).files
    assert list(map(os.path.abspath, files)) == list(map(os.path.abspath, [config, drop_in]))
    assert printed(f"get debug.level {config} --as {MAIN}") == "debug\n"
    assert f"{files[1]}:4" in printed(f"explain debug.level {config} {AS}")
    first = json.loads(run(f"registry resolve nginx {config} {AS}".split(), "json")[1])["endpoints"][0]
    assert (first["file"], first["line"]) == (hosts, 1)
    assert found(f"{config} {AS}") == [("ignored-hosts-key", hosts)]
    assert annotated(f"check {config} {AS}") == [HOSTS]


@pytest.mark.parametrize("spelt", [str, os.path.abspath])
def test_nothing_outside_the_folder_is_read_from_this_machine(tmp_path, spelt):
    outside = write(tmp_path / "outside", {"config.toml": "oom_score = 7\n"})
    inside = Path(DROP_IN).absolute()
    shutil.rmtree("deploy/containerd/certs.d")
    for path in (outside, inside, "../" * 30 + str(outside)):
        write(".", {CONFIG: f'version = 3\nimports = ["/etc/containerd/conf.d/*.toml", "{path}"]\n'})
        (finding,) = containerd.check(spelt(CONFIG), "2.1", node_path=MAIN)
        assert (finding.code, "outside the folder" in finding.message) == ("missing-import", True)
    write(".", {CONFIG: f'version = 3\nimports = ["{outside.parent}/*.toml", "/e*/*/conf.d/*.toml"]\n'})
    assert confmerge.load(spelt(CONFIG), node_path=MAIN).files == [spelt(CONFIG), spelt(DROP_IN)]
    for target in (outside, os.path.relpath(outside, inside.parent)):
        inside.unlink()
        inside.symlink_to(target)
        assert ("missing-import", spelt(CONFIG)) in found(f"{spelt(CONFIG)} {AS}")


def test_links_inside_the_repository_and_a_root_for_the_rest():
    write(".", {"common/a.toml": TYPO, "node/opt/b.toml": TYPO})
    write(".", {CONFIG: 'version = 3\nimports = ["conf.d/*.toml", "/opt/b.toml"]\n'})
    shutil.rmtree("deploy/containerd/certs.d")
    Path("deploy/containerd/conf.d/a.toml").symlink_to("../../../common/a.toml")
    assert set(annotated(f"check {CONFIG} {AS} --root node")) == {"common/a.toml", "node/opt/b.toml"}


def test_the_main_file_takes_the_nodes_name():
    write("other", {"prod.j2": 'imports = ["/etc/containerd/*"]\n', "config.toml": "x = 1", "a": "y = 1"})
    assert confmerge.load("other/prod.j2", node_path=MAIN).files == ["other/prod.j2", "other/a"]


def test_advice_names_the_nodes_paths(repository):
    write(".", {CONFIG: 'version = 2\nimports = ["none/*.toml"]\n[plugins."io.containerd.grpc.v1.cri"]\n'})
    helps = [
        one.help for release in ("1.6.8", "2.1") for one in containerd.check(CONFIG, release, node_path=MAIN)
    ]
    for path in ("conf.d/*.toml", "none/*.toml", "certs.d"):
        assert any(f'"/etc/containerd/{path}"' in help for help in helps)
    assert not any(str(repository) in help for help in helps)


def test_a_copy_is_told_about_the_option():
    write(".", {CONFIG: 'version = 3\nimports = ["/no/such/node/conf.d/*.toml"]\n'})
    (help,) = [one.help for one in containerd.check(CONFIG, "2.1") if one.code == "file-not-imported"]
    assert help.endswith("add --as /no/such/node/config.toml")


def test_only_a_certificate_in_the_folder_can_be_missing():
    append(HOSTS, 'ca = "/etc/ssl/certs/site.pem"\nclient = "kept-out-of-git.pem"\n')
    assert found(f"{CONFIG} {AS}") == []
    assert containerd.resolve_image("nginx", CONFIG, "2.1", node_path=MAIN).endpoints
    write(".", {HOSTS: '[host."https://mirror.example"]\nca = "site.pem"\n'})
    assert found(f"{CONFIG} {AS}") == [("bad-certificate", HOSTS)]


@pytest.mark.parametrize("release", ["", "--containerd 2.1"])
def test_diff(release, pipe):
    shutil.copytree("deploy/containerd", "new")
    write("new", {"conf.d/50-debug.toml": 'version = 3\ndebug.level = "warn"\n'})
    assert "new/conf.d/50-debug.toml:2" in printed(f"diff {CONFIG} new/config.toml --as {MAIN} {release}")
    for other, name in [(CONFIG, DROP_IN), ("new/config.toml", "new/conf.d/z.toml"), ("-", CONFIG)]:
        pipe('version = 3\ndebug.level = "trace"\n')
        assert '"trace"' in printed(f"diff {CONFIG} {other} --as {MAIN} {release} --stdin-filename {name}")


def test_another_system():
    write("crio", {"crio.conf": "", "crio.conf.d/10.conf": '[crio.runtime]\nlog_level = "debug"\n'})
    config = systems.CRIO.load(config="crio/crio.conf", node_path="/etc/crio/crio.conf")
    assert config.origin("crio.runtime.log_level").file == "crio/crio.conf.d/10.conf"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"dump --as {MAIN}", "needs the local file"),
        (f"check {CONFIG} --as etc/config.toml", "not the absolute path of a file"),
        (f"check {CONFIG} --as /etc/containerd", "not the absolute path of a file"),
        (f"check {CONFIG} {AS} --stdin-filename elsewhere.toml", "not in the folder"),
        (f"check {CONFIG} --stdin-filename deploy", "no file's name"),
        (f"check a.service --system systemd --as {MAIN}", "takes no --as"),
    ],
)
def test_bad_usage(line, cause, pipe):
    pipe("")
    code, _, error = run(line.split(), "text")
    assert (code, cause in error) == (2, True)


@pytest.mark.parametrize(
    ("config", "name", "text", "code"),
    [
        ("-", CONFIG, 'version = 3\nimports = ["conf.d/*.toml"]\noom_scor = 1\n', "unknown-key"),
        ("", "deploy/containerd/new.toml", TYPO, "unknown-key"),
        (CONFIG, DROP_IN, TYPO, "unknown-key"),
        (CONFIG, "deploy/containerd/conf.d/new.toml", TYPO, "unknown-key"),
        (CONFIG, HOSTS.replace("docker", "quay"), "servr = 1\n", "ignored-hosts-key"),
        (CONFIG, "deploy/containerd/new.d/a.toml", TYPO, "file-not-imported"),
        (CONFIG, f"{DROP_IN}.j2", TYPO, "file-not-imported"),
    ],
)
def test_a_text_takes_its_place_in_the_tree(config, name, text, code, pipe):
    pipe(text)
    assert found(f"{config} {AS} --stdin-filename {name}").count((code, name)) == 1


@pytest.mark.parametrize(
    "line", ["dump", "dump --containerd 2.1", "diff --from 2.0 --to 2.1", "dump --system plain"]
)
def test_a_text_that_nothing_reads_is_told(line, pipe):
    pipe(TYPO)
    error = run(f"{line} {CONFIG} --as {MAIN} --stdin-filename {DROP_IN}.j2".split(), "text")[2]
    assert f"warning: {DROP_IN}.j2: nothing reads" in error


def test_a_changed_file_under_a_root():
    shutil.copytree("deploy", "node/etc")
    append("node/etc/containerd/conf.d/50-debug.toml", "levl = 1\n")
    for changed in (CONFIG, DROP_IN, HOSTS):
        line = f"--changed {changed.replace('deploy', 'node/etc')} --root node --containerd 2.1"
        assert found(line) == [("unknown-key", "/etc/containerd/conf.d/50-debug.toml")]


def test_a_main_file_of_another_name_under_a_root_is_checked():
    write(".", {"etc/other/main.toml": TYPO})
    assert found("--changed etc/other/main.toml --root .") == [("unknown-key", "/etc/other/main.toml")]


@pytest.mark.parametrize("shared", ["../shared/a.toml", "../shared/*.toml"])
def test_a_changed_tree_is_read_where_it_lies_if_any_import_leaves_its_folder(shared):
    files = {"containerd/config.toml": 'version = 3\nimports = ["more.toml"]', "shared/a.toml": TYPO}
    write("site", files | {"containerd/more.toml": f'version = 3\nimports = ["{shared}"]'})
    assert found("--changed site/containerd/config.toml") == [("unknown-key", "site/shared/a.toml")]


def test_another_relative_path_does_not_keep_a_changed_tree_from_its_place():
    Path(CONFIG).write_text('temp = "../tmp"\n' + Path(CONFIG).read_text())
    append(DROP_IN, "levl = 1\n")
    assert found(f"--changed {DROP_IN} --containerd 2.1") == [("unknown-key", DROP_IN)]


def test_the_count_comes_after_a_warning():
    warning, count = run(f"check {CONFIG} --as {MAIN} --containerd 9.0".split(), "text")[2].splitlines()
    assert ("is newer than" in warning, count.startswith("0 errors")) == (True, True)


def test_annotations_under_roots_and_from_a_subfolder(monkeypatch, repository):
    write("nodes", {f"{node}{MAIN}": TYPO for node in "ab"})
    both = [f"nodes/{node}{MAIN}" for node in "ab"]
    monkeypatch.chdir("nodes")
    assert annotated("check --root a") == both[:1] == annotated(f"check a{MAIN}")
    assert annotated("check --root a --root b") == both == annotated(f"check a{MAIN} b{MAIN} --as {MAIN}")
    assert both[0] in annotated("doctor --root a --containerd 2.1")
    (repository / ".git").rmdir()
    monkeypatch.setenv("GITHUB_WORKSPACE", str(repository))
    assert annotated("check --root a") == both[:1]


def test_a_changed_file_leads_to_its_tree():
    append(DROP_IN, "levl = 1\n")
    write(".", {CONFIG: Path(CONFIG).read_text().replace('"]', '", "more.toml"]', 1)})
    others = {"app/config.toml": "x =", "app/conf.d/a.toml": "x =", "containerd/Cargo.toml": 'version = "1"'}
    write(
        ".", {**others, "deploy/containerd/more.toml": "", "gpu.toml": TYPO, "lone/a.d/b.toml": f"[{RUNTIME}"}
    )
    for changed in (DROP_IN, HOSTS, "deploy/containerd/more.toml", f"{CONFIG} {DROP_IN}"):
        assert found(f"--changed {changed} --containerd 2.1") == [("unknown-key", DROP_IN)]
    assert found("--changed") == found("--changed app/conf.d/a.toml containerd/Cargo.toml") == []
    assert found("--changed gpu.toml lone/a.d/b.toml") == [
        ("unknown-key", "gpu.toml"),
        ("syntax-error", "lone/a.d/b.toml"),
    ]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("x = 1 # confmerge: ignore[unknown-key] why", []),
        ("# confmerge: ignore[deprecated, unknown-key]\r\n\r\n# why\r\nx = 1", []),
        ("x = 1 # confmerge: ignore[unknown-key]\ny = 1", ["unknown-key"]),
        ("# y = 1 # confmerge: ignore[unknown-key]\nx = 1", ["unknown-key"]),
        ("x = 1 # confmerge: ignore[deprecated]", ["unknown-key"]),
        ('x = "# confmerge: ignore[unknown-key]"', ["unknown-key"]),
        ("x = 1 # confmerge: ignore[unknown-keys]", ["unknown-key", "bad-ignore-comment"]),
        ("x = 1 # confmerge: ignore", ["unknown-key", "bad-ignore-comment"]),
        ('oom_score = "" # confmerge: ignore[wrong-type]', ["wrong-type", "bad-ignore-comment"]),
        ("x = # confmerge: ignore[syntax-error]", ["syntax-error"]),
        ('imports = [\n"/opt/a.toml", # confmerge: ignore[missing-import]\n]', []),
    ],
)
def test_comments(text, codes):
    findings = containerd.check(
        "a.toml", "2.1", node_path="/etc/a/a.toml", rendered={"a.toml": f"version = 3\n{text}\n"}
    )
    assert [one.code for one in findings if one.file == "a.toml"] == codes


def test_each_unread_file_needs_its_own_comment():
    comment = "# confmerge: ignore[file-not-imported]\n"
    write("deploy/containerd/old.d", {"a.toml": comment, "b.toml": ""})
    assert [code for code, _ in found(f"{CONFIG} {AS}")] == ["file-not-imported"]
    append("deploy/containerd/old.d/b.toml", comment)
    append(HOSTS, "skip_verfy = true # confmerge: ignore[ignored-hosts-key]\n")
    assert found(f"{CONFIG} {AS}") == []


@pytest.mark.parametrize(
    ("line", "files", "code"),
    [
        ("--system plain --drop-ins /d", {"d/a.yaml": "a: [1]\n", "d/b.yaml": "a: [2] @"}, "list-replaced"),
        (
            "--system networkmanager",
            {"etc/NetworkManager/conf.d/a.conf": "[main]\n@\ndns=none # why\n"},
            "comment-in-value",
        ),
        (
            "--system networkmanager",
            {"etc/NetworkManager/conf.d/a.ini": "@\n[main]\ndns=none"},
            "file-not-read",
        ),
        (
            "--system networkmanager",
            {"etc/NetworkManager/conf.d/a.conf": "[main]\n@\ndns=none\ndns=default"},
            "repeated-key",
        ),
        (
            "a.service --system systemd",
            {"etc/systemd/system/a.service": "[Service]\nExecStart=/a\n@\nEnvironment=1\n"},
            "ignored-line",
        ),
    ],
)
def test_comments_in_other_formats(line, files, code):
    for comment, codes in [("#", [code]), (f"# confmerge: ignore[{code}]", [])]:
        write("node", {name: text.replace("@", comment) for name, text in files.items()})
        assert [code for code, _ in found(f"{line} --root node")] == codes


def test_no_comment_reaches_a_verdict_or_a_proof():
    legacy = f'version = 2\n[{CRI}.containerd.runtimes.old]\nruntime_type = "io.containerd.runc.v1"'
    write("node", {MAIN[1:]: legacy + "\n"})
    line = "--root node --containerd 1.7 --upgrade-to 2.1"
    verdict = found(line)
    write("node", {MAIN[1:]: f"{legacy} # confmerge: ignore[{', '.join(code for code, _ in verdict)}]\n"})
    assert found(line) == verdict != []

    write("node", {MAIN[1:]: "version = 3\n"})
    fragment = f'version = 3\n[{RUNTIME}.containerd]\ndefault_runtime_name = "x"'
    fragment += " # confmerge: ignore[missing-default-runtime]\n"
    write(
        ".",
        {
            "fragment.toml": fragment,
            "typo.toml": f"version = 3\n[{IMAGES}]\nx = 1 # confmerge: ignore[unknown-key]",
        },
    )
    for name in ("fragment.toml", "typo.toml"):
        assert found(f"{name} --containerd 2.1") == []
        assert run(f"install a {name} --root node --containerd 2.1".split(), "text")[0] == 2
    write("node", {MAIN[1:]: f"{fragment}x = 1 # confmerge: ignore[unknown-key]\n"})
    codes = {one.code for one in confmerge.doctor("node", "2.1").findings}
    assert codes & {"missing-default-runtime", "unknown-key"} == {"missing-default-runtime"}


ACTION = PROJECT / ".github/actions/check"


def act(temporary, inputs, installs=False):
    """Run the action's steps as GitHub's runner does, and give the last one's result."""
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    values = {name: one.get("default", "") for name, one in action["inputs"].items()} | inputs

    def filled(text):
        return re.sub(r"\$\{\{ inputs\.([\w-]+) }}", lambda name: values[name[1]], text)

    if not installs and not (temporary / "confmerge").exists():
        (temporary / "confmerge").symlink_to(Path(sys.executable).parent.parent)
    for step in action["runs"]["steps"]:
        assert "${{" not in step["run"]
        environment = {name: filled(value) for name, value in step.get("env", {}).items()}
        environment |= {"RUNNER_TEMP": str(temporary), "GITHUB_ACTION_PATH": str(ACTION)}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=filled(step.get("working-directory", ".")),
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            break
    return done


@pytest.mark.slow
def test_the_action(tmp_path):
    inputs = {"config": "containerd/config.toml\n", "containerd": "2.0\n2.1\n", "working-directory": "deploy"}
    append(DROP_IN, "levl = 1\n")
    done = act(tmp_path, inputs, installs="ACTION_INSTALLS" in os.environ)
    assert (done.returncode, done.stdout.partition(",")[0]) == (1, f"::warning file={DROP_IN}")
    assert act(tmp_path, inputs | {"ignore": "unknown-key"}).returncode == 0
    assert act(tmp_path, {"config": " \n"}).returncode == 2


def test_the_actions_inputs_are_only_values(tmp_path):
    names = ["$(touch made)", '"; touch made; "', "--help", "deploy/*"]
    done = act(tmp_path, {"config": "\n".join(names), "containerd": "2.1"})
    assert done.stdout.count("title=unreadable-file") == len(names)
    assert not Path("made").exists()
