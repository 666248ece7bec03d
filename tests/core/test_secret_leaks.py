"""No credential shows in an exception, a repr, or the source line of a file that does not parse."""

import traceback

import pytest

import confmerge
from confmerge import ConfigError, File, System, containerd
from confmerge._formats.names import format_named
from confmerge._formats.unit_files import UnitFile

from support import CRI, write


def texts_of(error):
    """All that a log or an error reporter may take from an exception, suppressed causes included."""
    texts = traceback.format_exception(type(error), error, None)
    while error:
        texts += [str(error), repr(error), repr(error.args), repr(vars(error))]
        error = error.__cause__ or error.__context__
    return "\n".join(texts)


BROKEN = {
    "yaml": [
        "password:\n\thunter2\n",
        "db:\n  password:\n\thunter2\n",
        "password:\nhunter2\nport: 1\n",
        "port: 1\npassword hunter2\nuser: me\n",
        "port: 1\npassword:hunter2\nuser: me\n",
        "port: 1\npassword\uff1ahunter2\nuser: me\n",
        "private_key: |\n  -----BEGIN PRIVATE KEY-----\n\thunter2\n  -----END PRIVATE KEY-----\n",
        "key: |\n  -----BEGIN PRIVATE KEY-----\n  a\nhunter2==\n  -----END PRIVATE KEY-----\n",
        "token: >\n    a\n  hunter2\n",
        'password: "a\n\n  hunter2\\q"\n',
        'password: "a", hunter2\n',
        "password: !!int hunter2\n",
        "password: *hunter2\n",
        "password: a\n  hunter2: b\n",
        "tokens:\n- a\n- @hunter2\n",
        "auth:\n  pasword: @hunter2\n",
        "headers:\n  X-Key: a: hunter2\n",
        "headers: {X-Key: hunter2\n",
        "args:\n- --password\n- @hunter2\n",
        "env:\n- name: API_TOKEN\n  value: @hunter2\n",
        "env:\n- value: @hunter2\n  name: API_TOKEN\n",
        "data:\n  site: @hunter2\nkind: Secret\n",
        "password: hunter2\xff".encode("latin-1"),
    ],
    "json": [
        '{"password":\n  hunter2}',
        '{"password": "a\nhunter2"}',
        '{"password": "a", hunter2"}',
        '{"password" "hunter2"}',
        "{'password': 'hunter2'}",
        '{"headers": {"X-Key": "hunter2"},, }',
        '{,"headers": {"X-Key": "hunter2"}}',
        '{\n"headers": {\n"X-Key": hunter2\n}}',
        '{"tokens": [\n"a"\n"hunter2"]}',
        '{"args": ["--password", hunter2]}',
    ],
    "toml": [
        'password =\n"hunter2"\n',
        'password = "a\nhunter2"\n',
        'password = """\na = hunter2\\q\n"""\n',
        'tokens = [\n  "a"\n  hunter2,\n]\n',
        'password "hunter2"\n',
        "password = \u201chunter2\u201d\n",
        'headers = { X-Key = "hunter2" \n',
        '[auth\npasword = "hunter2"\n',
        '= 1\n[x."a.b".headers]\nX-Key = "hunter2"\n',
        '= 1\nauth.pasword = "hunter2"\n',
        "[auth]\nhunter2\n",
    ],
    "keyfile": [
        "[wifi-security]\npsk hunter2\n",
        "[wifi-security]\npsk=a\nhunter2\n",
        "[wifi-security]\n; [was] psk=hunter2\n",
        "[vpn]\npassword: hunter2\n",
        "password=hunter2\n",
    ],
}


@pytest.mark.sample(9)
@pytest.mark.parametrize(("format", "text"), [(name, text) for name in BROKEN for text in BROKEN[name]])
def test_a_file_that_does_not_parse_shows_no_credential(tmp_path, format, text):
    content = text if isinstance(text, bytes) else text.encode()
    (tmp_path / "f").write_bytes(content)
    system = System("app", File("/f", format=format))
    with pytest.raises(ConfigError) as refusal:
        system.load(root=tmp_path)
    assert "hunter2" not in texts_of(refusal.value)
    findings = system.check(root=tmp_path)
    assert findings
    assert "hunter2" not in repr(findings) + "".join(map(str, findings))
    # A diff shows all of a file's lines.
    for saved in (content, content.replace(b"\n", b"\r\n")):
        assert "hunter2" not in "".join(format_named(format).load("f", saved).lines())


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.yaml", "password: a\nport: @80\n", "port: @80"),
        ("a.yaml", "db:\n  password: a\n  port: @80\n", "  port: @80"),
        ("a.yaml", "max_tokens: 100\nport: @80\n", "port: @80"),
        ("a.toml", '[auth]\npassword = "a"\n[db]\nport = 80a\n', "port = 80a"),
        ("a.toml", 'password = "a"\nport = 80a\n', "port = 80a"),
        ("a.json", '{\n "password": "a",\n "port": 80a\n}', ' "port": 80a'),
    ],
)
def test_a_faulty_line_after_a_credential_is_shown(tmp_path, name, text, line):
    write(tmp_path, {name: text})
    (finding,) = System("app", File(f"/{name}")).check(root=tmp_path)
    assert finding.source_line == line


def test_a_document_that_kubernetes_never_reads_shows_no_credential():
    source = format_named("kubernetes").load("f", b"a: 1\n---\nheaders:\n  X-Key: hunter2\n")
    assert source.lines()[:4] == ["a: 1", "---", "headers:", '  X-Key: "<hidden>"']


URLS = [
    "https://ci:hunter2@m.test",
    "https://ci:123/hunter2@m.test",
    "ci:hunter2@m.test",
    "https://ci:a hunter2@m",
]
MAIN = "/etc/containerd/config.toml"
HOSTS = "etc/containerd/certs.d/docker.io/hosts.toml"
CONFIG_PATH = f'version = 2\n[{CRI}.registry]\nconfig_path = "/etc/containerd/certs.d"\n'
TREES = {
    "host": {MAIN[1:]: CONFIG_PATH, HOSTS: '[host."URL"]\n'},
    "faulty host": {MAIN[1:]: CONFIG_PATH, HOSTS: '[host."URL"]\nskip_verify = "true"\n'},
    "host twice": {MAIN[1:]: CONFIG_PATH, HOSTS: '[host."URL"]\n[host."URL"]\n'},
    "endpoint": {MAIN[1:]: f'version = 2\n[{CRI}.registry.mirrors."docker.io"]\nendpoint = ["URL"]\n'},
    "faulty key": {MAIN[1:]: f'version = 2\n[{CRI}.registry.mirrors."URL"]\nendpoint = 1\n'},
    "login": {MAIN[1:]: f'version = 2\n[{CRI}.registry.configs."URL".auth]\nauth = "hunter2"\n'},
    "faulty login": {MAIN[1:]: f'version = 2\n[{CRI}.registry.configs.r.auth]\npassword = ["hunter2"]\n'},
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("tree", "url"), [(tree, url) for tree in TREES for url in URLS])
def test_no_result_or_error_shows_a_login(tmp_path, tree, url):
    write(tmp_path, {name: text.replace("URL", url) for name, text in TREES[tree].items()})
    node = containerd.Node("2.1", tmp_path)
    calls = [
        lambda: containerd.Mirror(url),
        lambda: containerd.resolve_image("nginx", MAIN, "2.1", root=tmp_path),
        lambda: containerd.resolve_image("nginx", MAIN, "1.7", root=tmp_path).to_dict(),
        lambda: containerd.resolve_image(url, MAIN, "2.1", root=tmp_path),
        lambda: containerd.load(MAIN, "2.1", root=tmp_path).explain("plugins"),
        lambda: containerd.load(MAIN, "2.1", root=tmp_path).value([url]),
        lambda: containerd.check(MAIN, "2.1", root=tmp_path),
        lambda: confmerge.doctor(tmp_path, "2.1"),
        lambda: containerd.plan_migration(MAIN, 3, release="2.1", root=tmp_path).changes,
        lambda: containerd.plan_registry_migration(MAIN, "2.1", root=tmp_path).diff,
        lambda: node.add_mirror("a", "docker.io", url),
        lambda: node.add_mirror("a", url, "https://n.test"),
        lambda: node.add_mirror("a", "docker.io", "https://n.test"),
    ]
    for number, call in enumerate(calls):
        try:
            result = call()
            text = f"{result} {result!r}"
        except ConfigError as error:
            text = texts_of(error)
        assert "hunter2" not in text, number


def test_the_rest_of_a_credential_in_a_unit_file_is_hidden():
    source = UnitFile.load("f", b"[Service]\nEnvironment=TOKEN=a\nhunter2\nUser=app\n")
    assert source.lines()[2:4] == ['"<hidden>"', "User=app"]


def test_a_url_in_place_of_a_path_shows_no_login():
    url = "https://me:hunter2@example.test/app.toml"
    with pytest.raises(ConfigError) as refusal:
        confmerge.load(url)
    assert repr(File(url)) == "File('https://<hidden>@example.test/app.toml')"
    assert "hunter2" not in repr([confmerge.Folders(url), refusal.value.origin])


def chained(earlier, later):
    try:
        return int(earlier["password"])
    except ValueError as error:
        raise RuntimeError("not a number") from error


@pytest.mark.parametrize(
    "rules", [{"db.password": lambda a, b: int(a)}, {"db": lambda a, b: {}[str(a)]}, {"db": chained}]
)
def test_the_exception_of_a_merge_function_shows_no_credential(rules):
    layers = [{"db": {"password": "hunter2"}}, {"db": {"password": "other"}}]
    with pytest.raises(ConfigError, match=r"the rule for db\S* raised \w+Error") as failure:
        confmerge.merge(*layers, rules=confmerge.Rules(rules))
    assert "hunter2" not in texts_of(failure.value)


def test_any_other_exception_of_a_merge_function_is_its_own():
    layers = [{"a": 1, "password": "hunter2"}, {"a": 0}]
    with pytest.raises(ZeroDivisionError):
        confmerge.merge(*layers, rules=confmerge.Rules({"a": lambda a, b: a / b}))


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("openai", "sk-" + "a1B2" * 8, True),
        ("github", "ghp_" + "a1B2" * 9, True),
        ("jwt", "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ." + "a1B2" * 8, True),
        ("cluster", "sk-production-bratislava-west-1", False),
        ("blob", "eyJhbGciOiJIUzI1NiJ9" * 2, False),
        ("max_tokens", "auto", False),
        ("max_tokens", float("inf"), False),
        ("max_password", "auto", True),
    ],
)
def test_the_form_of_a_value_decides_its_mode_and_repr(tmp_path, name, value, is_secret):
    (tmp_path / "app.d").mkdir()
    app = System("app", confmerge.Folders(tmp_path / "app.d"))
    app.install("50", {name: value})
    assert (str(value) not in repr(app.load())) == is_secret
    assert ((tmp_path / "app.d/50.toml").stat().st_mode & 0o077 == 0) == is_secret


def test_a_table_taken_out_of_a_secret_stays_hidden():
    config = confmerge.merge({"kind": "Secret", "data": {"db": {"a": "hunter2"}}, "metadata": {"a": "b"}})
    assert repr(config["data"]["db"]) == "Table({'a': '<hidden>'})"
    assert repr(config["metadata"]) == "Table({'a': 'b'})"
