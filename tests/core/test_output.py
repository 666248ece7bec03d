"""All output passes through cli/output.py, so a command hides credentials without knowing of them."""

import ast
import json
import sys
import warnings

import pytest

from confmerge import ConfigError, load
from confmerge._model.sources import Source
from confmerge.cli import main, output

from support import PROJECT, command, write

WAYS_AROUND = {"__stdout__", "__stderr__", "/dev/stdout", "/dev/stderr", "/dev/tty"}
WAYS_AROUND |= {"write_verbatim", "shows_secrets", "_stream"}
MAY_GO_AROUND = {
    "cli/output.py",
    "cli/__init__.py:main",
    "cli/__init__.py:_run",
}
MAY_GO_AROUND |= {"cli/dump.py:run", "cli/get.py:run", "cli/cni.py:_dump", "cli/completion.py:run"}


def goes_around(node):
    if isinstance(node, ast.ImportFrom):  # a stream taken at import is the real one
        return any(node.module == "sys" and name.name in ("stdout", "stderr") for name in node.names)
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("open", "os.write", "os.fdopen"):
        return ast.unparse(node.args[0]) in ("1", "2")
    if isinstance(node, ast.arguments):
        return any(ast.unparse(default) in ("sys.stdout", "sys.stderr") for default in node.defaults)
    return any(getattr(node, field, None) in WAYS_AROUND for field in ("attr", "id")) or (
        isinstance(node, ast.Constant) and node.value in WAYS_AROUND
    )


@pytest.mark.parametrize(
    "code",
    [
        "os.write(1, b)",
        "sys.__stdout__",
        "output.write_verbatim(a)",
        "from sys import stdout",
        "open('/dev/tty')",
    ],
)
def test_a_way_around_is_noticed(code):
    assert any(map(goes_around, ast.walk(ast.parse(code))))


@pytest.mark.slow
def test_only_dump_and_get_print_around_the_redaction():
    found = set()
    for path in PROJECT.glob("confmerge/**/*.py"):
        name = path.relative_to(PROJECT / "confmerge").as_posix()
        for top in ast.parse(path.read_text("utf-8")).body:
            if any(map(goes_around, ast.walk(top))):
                found.add(name if name in MAY_GO_AROUND else f"{name}:{getattr(top, 'name', top.lineno)}")
    assert found == MAY_GO_AROUND


@pytest.fixture
def careless(monkeypatch, tmp_path, capsys):
    """Run a new command that loads a password and does `action` with it."""

    def run(action, *flags, password="hunter2"):
        def files(options):
            action(load(options.config)["password"])
            return 0

        monkeypatch.setattr("confmerge.cli.files.run", files)
        config = write(tmp_path, {"config.toml": f'name = "runc"\npassword = {json.dumps(password)}'})
        main(["files", str(config), *flags])
        return "".join(capsys.readouterr())

    return run


def refuse(value):
    raise ConfigError(f"{value!r} is wrong")


ACTIONS = {
    "print": print,
    "write": output.write,
    "patch": output.write_patch,
    "standard error": lambda value: sys.stderr.write(f"got {value}."),
    "lines": lambda value: sys.stdout.writelines([value]),
    "error": refuse,
    "warning": lambda value: warnings.warn(value, stacklevel=1),
    "JSON": lambda value: print(json.dumps({"found": [value]})),
    "JSON in pieces": lambda value: json.dump({"found": value}, sys.stdout),
}


@pytest.mark.sample(10)
@pytest.mark.parametrize("password", ["hunter2", 'é"\\ hunter2\t!', "x" * 99 + "hunter2"], ids=len)
@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_a_careless_command_is_covered(careless, action, form, password):
    printed = careless(action, "--format", form, password=password)
    assert "<hidden>" in printed
    assert "hunter2" not in printed


def test_a_new_format_is_covered(careless):
    def action(_):
        Source("a daemon's answer", {"registry": {"identityToken": "t0ken-1"}})
        print("t0ken-1 was refused")

    assert careless(action) == "<hidden> was refused\n"


def test_json_is_hidden_by_its_keys_and_stays_json(careless):
    answer = {"auth": {"username": "me", "password": 1}, "log": 'x "https://a:b@r.test" TOKEN=c\nnext'}
    assert json.loads(careless(lambda _: print(json.dumps(answer)), "--format", "json")) == {
        "auth": {"username": "me", "password": "<hidden>"},
        "log": 'x "https://<hidden>@r.test" TOKEN=<hidden>\nnext',
    }


def test_there_is_no_raw_stream_to_write_to(careless):
    with pytest.raises(AttributeError, match="buffer"):
        careless(lambda value: sys.stdout.buffer.write(value.encode()))


def test_a_password_that_is_a_word_does_not_garble_the_output(careless):
    assert careless(lambda word: print(f"an {word}: {word!r}"), password="error") == "an error: '<hidden>'\n"
    assert careless(lambda word: print(repr(word)), password="runc") == "'runc'\n"
    finding = json.dumps({"severity": "error", "value": "error"})
    printed = careless(lambda _: print(finding), "--format", "json", password="error")
    assert json.loads(printed) == {"severity": "error", "value": "<hidden>"}


def test_a_traceback_is_covered(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("confmerge.cli.files.run", lambda options: int(load(options.config)["password"]))
    monkeypatch.setattr(
        sys, "argv", ["confmerge", "files", str(write(tmp_path, {"config.toml": 'password = "a1"'}))]
    )
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    assert main() == 1
    assert capsys.readouterr().err.endswith("with base 10: '<hidden>'\n")


def test_dump_and_get_print_values_as_they_are(tmp_path):
    config = write(tmp_path, {"config.toml": 'password = "hunter2"\n'})
    assert command("dump", config).stdout == 'password = "hunter2"\n'
    assert command("get", "password", config).stdout == "hunter2\n"


def test_a_patch_keeps_every_character_except_on_a_terminal(careless, monkeypatch):
    patch = "+\ufeff\u00a0\t\x1b\r\n"
    assert careless(lambda _: output.write_patch(patch)) == patch
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert careless(lambda _: output.write_patch(patch)) == "+\\ufeff\\xa0\t\\x1b\r\n"
