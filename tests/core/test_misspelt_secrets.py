"""A credential is hidden under a name with one slip in it, and no real setting is taken for such a name."""

import re

import pytest

from confmerge._model.credentials import may_hold_secrets
from confmerge._model.misspellings import has_misspelt_secret
from confmerge._model.secret_names import is_secret
from confmerge.cli import main

from support import PROJECT

NAMES = "password passwd passphrase passcode secret token identitytoken authorization credential api_key"


def slips(name):
    for index in range(len(name)):
        before, letter, after = name[:index], name[index], name[index + 1 :]
        yield from (before + after, before + "x" + after, before + "x" + letter + after)
        yield before + after[:1] + letter + after[1:]


@pytest.mark.parametrize("name", [*NAMES.split(), "accessKey", "PRIVATE_KEY", "secretkey"])
def test_every_slip_of_a_name_is_a_credential(name):
    spellings = {slip.upper() if name.isupper() else slip for slip in slips(name)}
    assert [slip for slip in spellings if not is_secret([slip], "hunter2x")] == []
    assert [slip for slip in spellings if not may_hold_secrets(f"{slip} = 1")] == []


@pytest.mark.parametrize(
    "name", ["db_pasword", "dbpasword", "pass_word", "PASWORD_PROD", "myToekn", "--secert", "toekns"]
)
def test_a_slip_is_found_inside_a_longer_name(name):
    assert is_secret([name], "hunter2x")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "hunter2x") for name in ("taken", "tests_passed", "passport", "pass_mode", "to_en", "path")),
        ("pasword_file", "hunter2x"),
        ("max_toekns", 4096),
    ],
)
def test_an_ordinary_setting_is_still_shown(name, value):
    assert not is_secret([name], value)


def test_no_key_of_containerd_is_taken_for_a_slip():
    names = set(re.findall(r"[\w-]+", (PROJECT / "confmerge/containerd/_facts/keys.txt").read_text()))
    assert "sandbox_image" in names
    assert [name for name in names if has_misspelt_secret(name)] == []


@pytest.mark.parametrize("format", ["text", "json"])
@pytest.mark.parametrize(
    ("line", "code"), [('pasword = "hunter2x"', "unknown-key"), ('toekn = "hunter2x', "syntax-error")]
)
def test_check_hides_the_value_of_a_misspelt_key(tmp_path, capsys, line, code, format):
    (tmp_path / "config.toml").write_text(f"version = 2\n{line}\n")
    arguments = ["check", "--containerd", "1.7", "--format", format, str(tmp_path / "config.toml")]
    main(arguments)
    shown = "".join(capsys.readouterr())
    assert code in shown
    assert "hunter2x" not in shown
    if format == "text":
        main([*arguments, "--show-secrets"])
        assert "hunter2x" in capsys.readouterr().out
