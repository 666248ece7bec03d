import pytest

import confmerge

from support import CRI, IMAGES, command, write

REGISTRY = f"{CRI}.registry"
WRITTEN = {
    "own line": f'[{REGISTRY}.configs."r.test".auth]\npassword = "hunter2"',
    "beside another key": f'[{REGISTRY}.configs.r]\nauth = {{ username = "me", identitytoken = "hunter2" }}',
    "several lines": f'[{REGISTRY}.auths."r.test"]\nauth = """\nhunter2"""',
    "misspelt": f'[{REGISTRY}.configs."r.test".auth]\npasword = "hunter2"',
    "other letter case": f'[{REGISTRY}.configs."r.test".AUTH]\nPASSWORD = "hunter2"',
    "header": f'[{REGISTRY}.headers]\nX-Key = [\n  "hunter2",\n]',
    "in a URL": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://me:p@hunter2@m.test"]',
    "slash in a URL": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://me:p/hunter2@m.test"]',
    "no scheme": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["me:hunter2@m.test:5000"]',
    "short name": f'[{REGISTRY}.configs."r.test"]\npass = "hunter2"',
    "URL as a key": f'[{REGISTRY}.mirrors."https://me:hunter2@r.test"]\nendpoint = ["https://m.test"]',
    "in a query": f'[{REGISTRY}.mirrors."r.test"]\nendpoint = ["https://m.test/?token=hunter2"]',
    "retired": f'[{REGISTRY}.headers]\nK = ["hunter2"]\n[{IMAGES}.registry.headers]\nK = ["hunter2!"]',
    "in a comment": f'[{REGISTRY}]\nconfig_path = "/a" # password = hunter2',
}


@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
def test_no_command_that_explains_shows_a_credential(tmp_path, text):
    # Without a version, 2.1 ignores these settings, so `check` has to speak of them.
    main = write(tmp_path, {"config.toml": text, "empty.toml": ""})
    lines = [
        ["explain", "plugins", main],
        ["check", main, "--containerd", "2.1"],
        ["diff", main, tmp_path / "empty.toml"],
        ["migrate", main, "--to-version", "3"],
    ]
    for line in lines:
        for output in ("text", "json"):
            done = command(*line, "--format", output)
            assert done.stdout
            assert "hunter2" not in done.stdout + done.stderr
    assert "hunter2" in command(*lines[0], "--show-secrets").stdout
    assert "hunter2" not in repr(confmerge.load(main))


@pytest.mark.parametrize(
    "line",
    [
        'password = "hunter2',
        "password = hunter2",
        'auth = "a"hunter2"',
        "password = 22222",
        "password = a hunter2",
        'password "hunter2"',
        'password = {"key": "hunter2"}',
        'pasword = "hunter2',
        'x = 1\nx = "hunter2"',
    ],
)
def test_a_faulty_line_is_hidden_too(tmp_path, line):
    main = write(tmp_path, {"config.toml": f'version = 2\n[{REGISTRY}.configs."r.test".auth]\n{line}\n'})
    printed = command("check", main).stdout
    assert '"<hidden>"' in printed
    assert "hunter2" not in printed
    assert "22222" not in printed


def test_an_image_with_a_digest_is_no_login():
    assert "pause:3.9@sha256:ab" in str(confmerge.merge({"image": "pause:3.9@sha256:ab"}).explain("image"))
