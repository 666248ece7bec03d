"""Where pulls go. Each finding code's own example is in fixtures/codes/."""

import json

import pytest
from commands import run
from pulls import CERTS, LOGINS, MAIN, TABLE, as_observed, make_node, with_login

from confmerge import ConfigError, containerd
from confmerge.containerd._facts.releases import PRERELEASE

from support import FIXTURES, RELEASES

RECORDED = [json.loads(line) for line in (FIXTURES / "registries/pulls.jsonl").read_text().splitlines()]
PLAIN = f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'
HUB, MIRROR = f"{CERTS}/docker.io/hosts.toml", '[host."https://mirror.example"]\n'
LOGIN = 'username = "puller"\npassword = "hunter2-secret"\n'


def bases(root, image, release):
    endpoints = containerd.resolve_image(image, MAIN, release, root=root).endpoints
    return [endpoint.url.partition("/app/")[0] for endpoint in endpoints]


@pytest.mark.sample(2)
@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_recorded_pulls(tmp_path, case):
    """2.4 was recorded before its release, and the release is held to the same result."""
    make_node(tmp_path, case["files"])
    for release in [*RELEASES, PRERELEASE]:
        result = case["results"][PRERELEASE if release == RELEASES[-1] else release]
        predicted = as_observed(case["image"], release, tmp_path)
        assert {name: value for name, value in predicted.items() if value} == {
            name: value
            for name, value in result.items()
            if value and name not in ("pull", "error", "rejected")
        }, release
        if result["requests"]:
            puller = containerd.resolve_image(case["image"], MAIN, release, root=tmp_path).puller
            assert puller == result.get("pull", "local")


SKIPS = '[host."http://a.example{}"]\nskip_verify = true\n'
PATCHES = {
    "_default": (MIRROR, {"1.6.16": "https://apps.example", "1.6.17": "https://mirror.example"}),
    "no host table": (
        'server = "b.example"',
        {"1.7.31": "https://apps.example", "1.7.32": "https://b.example"},
    ),
    "a port": (
        SKIPS.format(":81"),
        {"1.6.24": "http:", "1.6.25": "https:", "1.7.6": "http:", "1.7.7": "https:"},
    ),
    "IPv6": ('[host."http://[::1]:5000"]\n', {"1.7": "https://apps.example", "2.0": "http://[::1]:5000"}),
    "no such port": ('[host."http://a.example:65536"]\n', {"2.1": "https://apps.example"}),
    "port 80": (SKIPS.format(":80"), {"1.7.7": "https:", "1.7.8": "http:"}),
    "no port": (SKIPS.format(""), {"1.7.23": "http:", "1.7.24": "https:"}),
    "dial_timeout": (
        '[host."http://a.example"]\ndial_timeout = "1s"\n',
        {"2.0.6": "http:", "2.0.7": "https:", "2.1.0": "http:"},
    ),
}


@pytest.mark.parametrize(("text", "starts"), PATCHES.values(), ids=PATCHES)
def test_patch_releases_differ(tmp_path, text, starts):
    make_node(tmp_path, {MAIN: PLAIN, f"{CERTS}/_default/hosts.toml": text})
    for release, start in starts.items():
        assert bases(tmp_path, "apps.example/app", release)[0].startswith(start), release


@pytest.mark.parametrize(
    ("release", "scheme", "skips"),
    [("1.6.8", "https", False), ("1.6.9", "http", False), ("1.6.25", "https", True)],
)
def test_localhost_by_patch_release(tmp_path, release, scheme, skips):
    root = make_node(tmp_path, {MAIN: PLAIN})
    (endpoint,) = containerd.resolve_image("localhost/app", MAIN, release, root=root).endpoints
    assert (endpoint.url, endpoint.skip_verify) == (f"{scheme}://localhost/v2/app/manifests/latest", skips)


@pytest.mark.parametrize(
    "image",
    [
        "",
        "App",
        "a b",
        "app:",
        "app@sha256:ab",
        "https://a.example/app",
        "../x/app",
        "a.example:x/app",
        "a//b",
        "ab" * 32,
    ],
)
def test_a_bad_image_name_is_refused(tmp_path, image):
    with pytest.raises(ValueError, match="is not an image name"):
        containerd.resolve_image(image, MAIN, "2.1", root=tmp_path)


def test_resolve_names_lines_and_hides_credentials(tmp_path):
    main = f'{PLAIN}[{TABLE}.configs."mirror.example".auth]\n{LOGIN}'
    hosts = f'{MIRROR}header.x-key = "hunter3-secret"\n[host."https://b.example"]\ncapabilities = ["pull"]\n'
    make_node(tmp_path, {MAIN: main, HUB: hosts, f"{CERTS}/_default/hosts.toml": MIRROR})
    line = ["registry", "resolve", "app", "--root", str(tmp_path), "--containerd", "2.1"]
    code, out, _ = run(line, "json")
    pull = json.loads(out)
    assert (code, pull["puller"], pull["puller_origin"]["line"]) == (0, "local", 4)
    assert [(one["file"], one["line"]) for one in pull["endpoints"]] == [
        (HUB, 1),
        ("<built-in default>", None),
    ]
    assert [one["credentials"] for one in pull["endpoints"]] == [
        {"username": "puller", "password": "<hidden>"},
        {},
    ]
    assert [one["name"] for one in pull["skipped"]] == [f"{CERTS}/_default", "https://b.example/v2"]
    assert "hunter" not in out + run(line, "text")[1] + repr(
        containerd.resolve_image("app", MAIN, "2.1", root=tmp_path)
    )
    assert run([*line, "--show-secrets"], "text")[1].count("hunter") == 2


CANNOT_START = {
    "config-path-conflict": {MAIN: f'{PLAIN}mirrors."*".endpoint = []\n'},
    "cri-disabled": {MAIN: 'disabled_plugins = ["cri"]\n'},
    "bad-certificate": {MAIN: PLAIN, HUB: f'{MIRROR}ca = "absent.pem"\n'},
    "hosts-file-panic": {MAIN: PLAIN, HUB: f"[host]\nx = 1\n{MIRROR}"},
    "bad-endpoint": {MAIN: f'version = 2\n[{TABLE}]\nmirrors."*".endpoint = ["https://a:b"]\n'},
    "unreadable-hosts-file": {MAIN: PLAIN, CERTS: "a file"},
}


@pytest.mark.parametrize("code", CANNOT_START)
def test_a_pull_that_cannot_start_says_why_and_check_agrees(tmp_path, code):
    root = make_node(tmp_path, CANNOT_START[code])
    with pytest.raises(ConfigError) as refusal:
        containerd.resolve_image("app", MAIN, "1.7", root=root)
    assert refusal.value.code == code
    assert code in [found.code for found in containerd.check(MAIN, "1.7", root=root)]


def login_for(host):
    return f'[{TABLE}.configs."{host}".auth]\n{LOGIN}'


FINDINGS = {
    "sound": (
        {
            HUB: f'server = "https://registry-1.docker.io"\n{MIRROR}ca = "ca.crt"\n',
            f"{CERTS}/docker.io/ca.crt": "@CA@",
        },
        [],
    ),
    "an underscore in a host": ({f"{CERTS}/my_apps.example/hosts.toml": MIRROR}, []),
    "a port with one underscore": (
        {f"{CERTS}/apps.example_5000/hosts.toml": MIRROR},
        ["unread-hosts-folder"],
    ),
    "absent folder": ({}, []),
    "stray files": (
        {
            f"{CERTS}/_backup/docker.io/hosts.toml": "x",
            f"{CERTS}/README.md": "",
            f"{CERTS}/..data/hosts.toml": "x",
            f"{CERTS}/pki/ca.crt": "@CA@",
        },
        [],
    ),
    "the default list, unused": ({MAIN: PLAIN.replace(CERTS, f"{CERTS}:/etc/docker/certs.d")}, []),
    "credentials under both names": (
        {MAIN: PLAIN + login_for("docker.io") + login_for("registry-1.docker.io")},
        [],
    ),
    "credentials for any registry": ({MAIN: PLAIN + login_for("apps.example")}, []),
    "credentials with a scheme": (
        {MAIN: PLAIN + login_for("https://apps.example")},
        ["host-never-contacted"],
    ),
    "credentials without the port": (
        {MAIN: PLAIN + login_for("mirror.example"), HUB: '[host."https://mirror.example:5000"]\n'},
        ["host-never-contacted"],
    ),
    "credentials for a replaced server": (
        {
            MAIN: PLAIN + login_for("apps.example"),
            f"{CERTS}/apps.example/hosts.toml": 'server = "b.example"\n',
        },
        ["host-never-contacted"],
    ),
    "auths with a port and no scheme": (
        {MAIN: f'{PLAIN}[{TABLE}.auths."apps.example:5000"]\n{LOGIN}'},
        ["host-never-contacted"],
    ),
    "a login in the URL": ({HUB: '[host."https://me:hunter2-secret@a.example"]\n'}, ["bad-endpoint"]),
    "a scheme in capitals": ({HUB: '[host."HTTP://a.example"]\n'}, ["bad-endpoint"]),
    "a URL as folder": ({f"{CERTS}/https:/apps.example/hosts.toml": MIRROR}, ["unread-hosts-folder"]),
    "a repository's folder": ({f"{CERTS}/apps.example/team/hosts.toml": MIRROR}, ["unread-hosts-folder"]),
    "hosts.toml in the root": ({f"{CERTS}/hosts.toml": MIRROR}, ["unread-hosts-folder"]),
    "and no config_path": ({MAIN: "version = 2\n", f"{CERTS}/hosts.toml": MIRROR}, ["unread-hosts-folder"]),
    "saved by Notepad": ({f"{HUB}.txt": MIRROR}, ["unread-hosts-folder"]),
    "no suffix": ({HUB.removesuffix(".toml"): MIRROR}, ["unread-hosts-folder"]),
    "put aside": ({f"{HUB}.bak": MIRROR}, []),
    "a flat pair": (
        {
            HUB: f'{MIRROR}client = ["/a.pem", "/b.pem"]\n',
            "/a.pem": "@CLIENT_CERT@",
            "/b.pem": "@CLIENT_KEY@",
        },
        ["flat-client-pair"],
    ),
    "two whole identities": (
        {HUB: f'{MIRROR}client = ["/a.pem", "/a.pem"]\n', "/a.pem": "@CLIENT_CERT@@CLIENT_KEY@"},
        [],
    ),
    "Docker Hub for all": (
        {f"{CERTS}/_default/hosts.toml": 'server = "registry-1.docker.io"\n'},
        ["wrong-server"],
    ),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize(("files", "codes"), FINDINGS.values(), ids=FINDINGS)
def test_findings(tmp_path, files, codes):
    findings = containerd.check(MAIN, "2.2", root=make_node(tmp_path, {MAIN: PLAIN} | files))
    assert [found.code for found in findings] == codes
    assert "hunter" not in "".join(map(str, findings))


@pytest.mark.sample(6)
@pytest.mark.parametrize("table", ['configs."apps.example".auth', 'auths."https://apps.example"'])
@pytest.mark.parametrize(("login", "problem"), LOGINS.values(), ids=LOGINS)
def test_credentials_that_cannot_log_in(tmp_path, table, login, problem):
    root = make_node(tmp_path, {MAIN: with_login(login, table)})
    findings = [found for found in containerd.check(MAIN, "1.7", root=root) if found.severity != "note"]
    assert [(found.code, found.line, found.message.partition(",")[0]) for found in findings] == [
        ("unusable-credentials", 3, problem)
    ] * bool(problem)
    secrets = [value for name, value in login.items() if name != "username"]
    assert not any(secret in str(found) for secret in secrets for found in findings)


def test_an_identity_token_beats_auth(tmp_path):
    root = make_node(tmp_path, {MAIN: with_login({"identitytoken": "hunter2", "auth": "!"})})
    assert [found for found in containerd.check(MAIN, "1.7", root=root) if found.severity != "note"] == []


@pytest.mark.parametrize(
    ("release", "text", "more", "warns"),
    [
        pytest.param("1.7", "@CA@", "", False, id="a certificate"),
        pytest.param("1.7", "<html>", "", True, id="junk"),
        pytest.param("1.7", "", "", True, id="empty"),
        pytest.param("1.7", "<html>", "insecure_skip_verify = true", False, id="nothing is verified"),
        pytest.param("2.1", "<html>", "", False, id="2.x does not read it"),
    ],
)
def test_a_ca_file_that_adds_no_trust(tmp_path, release, text, more, warns):
    main = f'version = 2\n[{TABLE}.configs."apps.example".tls]\nca_file = "/ca.pem"\n{more}\n'
    root = make_node(tmp_path, {MAIN: main, "/ca.pem": text})
    findings = [
        found for found in containerd.check(MAIN, release, root=root) if found.code == "bad-certificate"
    ]
    assert [(found.line, "system's CAs" in found.message) for found in findings] == [(3, True)] * warns
    assert bases(root, "apps.example/app", release) == ["https://apps.example/v2"]


def test_a_hosts_file_given_by_itself(tmp_path):
    make_node(tmp_path, {"/hosts.toml": f'{MIRROR}ca = "/elsewhere.pem"\nserver = "https://b.example"\n'})
    (found,) = containerd.check(tmp_path / "hosts.toml")
    assert (found.code, found.source_line, found.releases) == (
        "ignored-hosts-key",
        'server = "https://b.example"',
        RELEASES,
    )


@pytest.mark.parametrize("node_path", [None, MAIN])
def test_diff_compares_the_folders_that_came_along_with_two_copies(tmp_path, node_path):
    secured = f'{MIRROR}ca = "ca.crt"\n'
    for name, text in {"a": secured, "same": secured, "other": secured.replace("mirror", "b")}.items():
        make_node(tmp_path, {f"/{name}/config.toml": PLAIN, f"/{name}/certs.d/docker.io/hosts.toml": text})

    def changes(to):
        old, new = (tmp_path / name / "config.toml" for name in ("a", to))
        return [change.key for change in containerd.diff(old, "2.1", "2.1", to_path=new, node_path=node_path)]

    assert (changes("same"), changes("other")) == ([], ["docker.io"])


def test_diff_reports_order_and_nothing_for_a_mere_respelling(tmp_path):
    other = '[host."https://b.example"]\n'
    trees = {"a": MIRROR + other, "b": other + MIRROR, "c": MIRROR + other.replace('e"]', 'e/v2/"]')}
    for name, text in trees.items():
        make_node(
            tmp_path,
            {f"/{name}.toml": PLAIN.replace(CERTS, f"/{name}"), f"/{name}/_default/hosts.toml": text},
        )

    def changes(to):
        found = containerd.diff("/a.toml", "2.1", "2.1", root=tmp_path, to_path=to)
        return [(change.key, change.after) for change in found if change.group == "endpoints"]

    assert changes("/b.toml") == [
        ("_default", ["https://b.example/v2", "https://mirror.example/v2", "https://REGISTRY/v2"])
    ]
    assert changes("/c.toml") == []
