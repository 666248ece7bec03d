"""Damage the marks, generated files and versions of an installed node: no command ends in a traceback."""

import json
import re
import tempfile
from functools import cache, partial

import pytest
from commands import command_lines, run
from hypothesis import example, given, settings
from hypothesis import strategies as st

from confmerge import containerd

from support import CRI, MAIN, snapshot, write

FRAGMENT = f'version = 2\n[{CRI}.containerd.runtimes.x.options]\nBinaryName = "/x"\n'
FILES = {
    MAIN[1:]: f'version = 2\n[{CRI}]\nsandbox_image = "p"\n',
    "new.toml": FRAGMENT,
    "empty.toml": "",
    "net.conflist": "{}",
}
DROP_IN, GENERATED = (f"etc/containerd/conf.d/{name}.toml" for name in ("50-a", "zzzz-confmerge"))
WRITERS = ["install", "sync", "migrate", "remove"]
RELEASES = st.sampled_from(["1.6", "1.7", "2.0", "2.1", "2.2", "2.3"])


@cache
def installed(release):
    with tempfile.TemporaryDirectory() as root:
        write(root, FILES)
        containerd.Node(release, root).install("50-a", f"{root}/new.toml", inherit=True)
        return {name: content.decode() for name, content in snapshot(root).items() if content is not None}


def with_field(name, value, text):
    def changed(found):
        return found[1] + json.dumps({**json.loads(found[2]), name: value})

    return re.sub(r"(?m)^(# confmerge: )(\{.*\})$", changed, text)


def with_version(version, text):
    return re.sub(r"(?m)^version = .*", lambda _: version, text)


def with_line(index, replacement, text):
    lines = text.splitlines() or [""]
    index %= len(lines)
    lines[index] = replacement.replace("@", lines[index])
    return "\n".join(lines) + "\n"


FIELDS = ["format", "kind", "name", "parent", "pattern", "added", "made_folder"]
VALUES = [None, True, 0, 2, 1.0, float("nan"), [1], {"a": []}, "", "\0", "\ud800", "[", "../x", "x"]
VALUES += ["drop-in", "generated", "import", "key", "zzzz-confmerge"]
VERSIONS = ["-1", "0", "1", "3", "4", "5", str(2**63 - 1), str(-(2**63)), "9" * 30, "2.0", "nan", "true"]
VERSIONS += ['"2"', "[2]", "{}", "1979-05-27"]
# Each stands in for one line, which is the @.
LINES = ["", "@\n@", "@\noops", "\ufeff@", "@\r", "# confmerge: {\n@", "@\nplugins = 1", "@\n[[plugins]]"]
LINES += [f"@\n[{CRI}]", f"[[{CRI}]]", "[plugins]\ncri = 1", "@\nimports = 1", "@\ncontainerd = []"]
LINES += ["@\nruntimes = 1", "@\noptions = 1", '@\nimports = ["../config.toml"]', '@\npassword = "\\ud800"']
DAMAGE = st.one_of(
    st.builds(partial, st.just(with_field), st.sampled_from(FIELDS), st.sampled_from(VALUES)),
    st.builds(
        partial,
        st.just(with_version),
        st.sampled_from(["", "Version = 3", "version.a = 2", *(f"version = {text}" for text in VERSIONS)]),
    ),
    st.builds(partial, st.just(with_line), st.integers(0, 40), st.sampled_from(LINES)),
)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 10)
@given(
    st.sampled_from(["1.7", "2.1"]),
    RELEASES,
    st.lists(
        st.tuples(st.sampled_from([DROP_IN, GENERATED, MAIN[1:], "new.toml"]), DAMAGE), min_size=1, max_size=3
    ),
    st.sampled_from(["text", "json"]),
    st.permutations(WRITERS),
)
@example("2.1", "2.1", [(DROP_IN, partial(with_field, "parent", [1]))], "text", WRITERS)
@example("1.7", "1.7", [(GENERATED, partial(with_line, -1, "@\noops"))], "text", WRITERS)
@example("2.1", "2.3", [(MAIN[1:], partial(with_version, "version = -1"))], "json", WRITERS)
def test_every_command_answers_and_a_refusal_changes_nothing(first_release, release, damages, form, order):
    files = dict(installed(first_release))
    for name, damage in damages:
        # 2.x needs no generated file, but may find one that 1.x left.
        files[name] = damage(files.get(name) or installed("1.7")[name])
    with tempfile.TemporaryDirectory() as root:
        write(root, files)
        commands = command_lines(root, release)
        # A command that writes may mend the damage, so each gets its turn to be the first.
        writers = [commands.pop(name) for name in order]
        for line in (line for lines in [*commands.values(), *writers] for line in lines):
            before = snapshot(root)
            code, printed, errors = run(line, form)
            assert code in (0, 1, 2), line
            if code == 2:
                assert printed or errors, line
                assert snapshot(root) == before, line
