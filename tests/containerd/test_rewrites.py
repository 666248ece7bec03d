"""k3s's `rewrite` in `registry resolve`, and entries whose port seems wrong."""

import pytest
from pulls import CERTS, MAIN, TABLE, make_node

from confmerge import containerd
from confmerge._formats.go_regexps import BadRegexpError, UnsupportedRegexpError, replace_all

PLAIN = f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'
HUB = f"{CERTS}/docker.io/hosts.toml"
FORK = "1.7.27-k3s1"


def pull(root, rules, release=FORK):
    text = f'[host."https://m.example"]\n[host."https://m.example".rewrite]\n{rules}'
    make_node(root, {MAIN: PLAIN, HUB: text})
    return containerd.resolve_image("nginx", MAIN, release, root=root)


def repositories(found):
    return [endpoint.url.partition("/v2/")[2].partition("/manifests")[0] for endpoint in found.endpoints]


@pytest.mark.parametrize(
    ("pattern", "template", "result"),
    [
        ("^library/(.*)", "hub/$1", "hub/nginx"),
        ("(.*)", "hub/$1", "hub/library/nginx"),
        ("(.*)", "$1_copy", ""),
        ("(.*)", "${1}_copy$$", "library/nginx_copy$"),
        (r"^(?<team>\w+)/(?P<app>.+)\z", "$app/$team$3", "nginx/library"),
        ("^(library/)?(.*)$", r"a\1$2", r"a\1nginx"),
        ("[i/]", "-", "l-brary-ng-nx"),
        ("^", "hub/", "hub/library/nginx"),
        ("[a-y]*", "-", "-/-"),
    ],
)
def test_replacing_as_in_go(pattern, template, result):
    assert replace_all(pattern, template, "library/nginx") == result


@pytest.mark.parametrize(
    ("pattern", "error"),
    [
        *((pattern, BadRegexpError) for pattern in ("*", "(", "^(?!a)", "(?<=a)", r"(a)\1", "a++")),
        *((pattern, UnsupportedRegexpError) for pattern in ("(a+)+$", "(a|a)*$", ".*" * 9, "[[:alpha:]]")),
    ],
)
def test_patterns_that_are_not_applied(pattern, error):
    with pytest.raises(error):
        replace_all(pattern, "", "a" * 200 + "b")


def test_a_rewrite_holds_for_its_own_host(tmp_path):
    found = pull(tmp_path, '"^other/" = "a"\n"^(.*)$" = "/hub/$1"')
    assert repositories(found) == ["hub/library/nginx", "library/nginx"]
    assert [endpoint.rewrite_origin for endpoint in found.endpoints] == [(HUB, 4, 1), None]
    assert f"repository: changed by a rewrite  # {HUB}:4" in str(found)


def test_a_rival_and_a_broken_rewrite_are_named(tmp_path):
    found = pull(tmp_path, '"^library" = "a"\n"nginx" = "b"\n"(" = "c"')
    assert [(unused.origin.line, unused.reason) for unused in found.skipped] == [
        (4, "it matches too and gives library/b; each request takes one at random"),
        (5, "Go does not take it for a regular expression"),
    ]


def test_other_builds_ignore_a_rewrite(tmp_path):
    found = pull(tmp_path, '"^library" = "a"', "1.7.27")
    assert repositories(found) == ["library/nginx"] * 2
    assert [unused.name for unused in found.skipped] == ["rewrite"]


def test_in_mirrors_a_rewrite_holds_for_the_registry_too(tmp_path):
    entry = f'[{TABLE}.mirrors."docker.io"]\nendpoint = ["https://m.example"]\nrewrite."^library" = "hub"'
    make_node(tmp_path, {MAIN: f"version = 2\n{entry}"})
    assert repositories(containerd.resolve_image("nginx", MAIN, FORK, root=tmp_path)) == ["hub/nginx"] * 2


@pytest.mark.parametrize(
    ("name", "urls", "likely"),
    [
        ("a.example", ["http://a.example:5000", "https://a.example"], "a.example:5000"),
        ("a.example:5001", ["http://a.example:5000"], "a.example:5000"),
        ("a.example:443", ["https://a.example"], "a.example"),
        ("a.example", ["https://a.example:443"], None),
        ("a.example", ["http://b.example:5000"], None),
        ("a.example:5000", ["http://a.example:5000", "http://a.example:5001"], None),
    ],
)
def test_a_doubtful_port_is_noted(tmp_path, name, urls, likely):
    hosts = "".join(f'[host."{url}"]\n' for url in urls)
    nodes = {
        "hosts-folder-port": {MAIN: PLAIN, f"{CERTS}/{name}/hosts.toml": hosts},
        "unmatched-mirror": {MAIN: f'version = 2\n[{TABLE}.mirrors."{name}"]\nendpoint = {urls}'},
    }
    for code, files in nodes.items():
        make_node(tmp_path / code, files)
        findings = containerd.check(MAIN, "1.7", root=tmp_path / code)
        named = [found.message.rpartition(" ")[2] for found in findings if found.code == code]
        assert named == ([f"{likely}/..."] if likely else [])
