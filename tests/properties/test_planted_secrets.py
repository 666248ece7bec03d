"""Plant credentials in a node's files, and run every command."""

import json
import tempfile

import pytest
from commands import command_lines, run
from hypothesis import given, settings
from hypothesis import strategies as st

from confmerge.cli.parser import _COMMANDS

from support import CRI, IMPORTS, MAIN, write

MARK = "Zq7leak"
# What surrounds the mark is what people put in passwords, and what ends a pattern early.
SECRETS = st.tuples(*[st.text("a1/:@'\"\\=#,]é-", max_size=3)] * 2).map(
    lambda ends: f"p{ends[0]}{MARK}{ends[1]}"
)
OPTIONS = f"{CRI}.containerd.runtimes.runc.options"
PLACES = [
    (f"{CRI}.registry.configs.r.auth", "password", lambda secret: secret),
    (f"{CRI}.registry.configs.r.auth", "pasword", lambda secret: secret),
    (f"{CRI}.registry.headers", "X-Key", lambda secret: [secret]),
    (f"{CRI}.registry.mirrors.r", "endpoint", lambda secret: [f"https://me:{secret}@m.test"]),
    (f"{CRI}.registry.mirrors.s", "endpoint", lambda secret: f"https://me:{secret}@m.test"),
    (f"{CRI}.cni", "max_conf_num", lambda secret: f"token={secret}"),
    ("timeouts", "token", lambda secret: secret),
    ("debug", "level", lambda secret: f"--password {secret}"),
    ("stream_processors.x", "args", lambda secret: ["--password", secret]),
    ("stream_processors.y", "env", lambda secret: [f"API_KEY={secret}"]),
    (OPTIONS, "db_pass", lambda secret: secret),
]
PLANTS = st.lists(
    st.tuples(st.sampled_from(PLACES), SECRETS), min_size=1, max_size=2, unique_by=lambda x: x[0][0]
)


def toml(plants, indent):
    return "".join(
        f"[{table}]\n{name} = {json.dumps(value(secret), indent=indent)}\n"
        for (table, name, value), secret in plants
    )


def test_every_command_is_tried():
    assert command_lines("/", "2.1").keys() == _COMMANDS.keys()


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 20)
@given(
    PLANTS,
    PLANTS,
    st.sampled_from([None, 2]),
    st.sampled_from(["1.7", "2.1"]),
    st.sampled_from(["text", "json"]),
)
def test_no_command_prints_a_planted_credential(old, new, indent, release, form):
    plugin = {"type": "odd", **{name: value(secret) for (_, name, value), secret in new}}
    plugin = {name: value for name, value in plugin.items() if name not in ("pasword", "X-Key")}
    files = {
        MAIN[1:]: "version = 2\n" + IMPORTS + toml(old, indent),
        "new.toml": "version = 2\n" + toml(new, indent),
        "empty.toml": "",
        "net.conflist": json.dumps(
            {"cniVersion": "1.0.0", "name": "net", "plugins": [plugin]}, indent=indent
        ),
    }
    with tempfile.TemporaryDirectory() as root:
        write(root, files)
        for line in (line for lines in command_lines(root, release).values() for line in lines):
            _, printed, errors = run(line, form)
            assert MARK not in errors, line
            assert MARK not in printed or line[0] == "dump", line
            assert printed or errors or line[0] in ("check", "diff"), line
