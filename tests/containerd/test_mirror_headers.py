"""A mirror's headers. real/registry_headers.py shows that a real containerd sends them."""

import errno
import io
import json
import stat

import pytest
from commands import run
from pulls import CERTS, MAIN, TABLE, make_node

from confmerge import ConfigError, containerd
from confmerge._host.files import Files
from confmerge.containerd import Mirror, Node
from confmerge.containerd._edits.mirrors import edits

from support import snapshot

PLAIN = {MAIN: f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'}
HUB = f"{CERTS}/docker.io/hosts.toml"
THEIRS = {HUB: '[host."https://theirs"]\n'}
OURS = Mirror("https://ours", headers={"X-Tenant": "hunter2"})


def sent(root, release="2.1"):
    pull = containerd.resolve_image("app", MAIN, release, root=root)
    return [dict(endpoint.headers) for endpoint in pull.endpoints]


def mode(root):
    return stat.S_IMODE((root / HUB[1:]).stat().st_mode)


def command(root, *words, form="text"):
    return run([*words, "--root", str(root), "--containerd", "2.1"], form)


def add(root, *words, form="text"):
    return command(root, "registry", "add", "a", "docker.io", "https://ours", *words, form=form)


@pytest.mark.parametrize(("release", "files"), [("1.7", PLAIN), ("2.1", PLAIN | THEIRS)])
def test_a_header_is_for_its_mirror_alone_and_goes_with_it(tmp_path, release, files):
    node, original = Node(release, make_node(tmp_path, files)), snapshot(tmp_path)
    assert tuple(node.add_mirror("a", "docker.io", OURS)) == (True, False)
    assert sent(tmp_path, release) == [{"X-Tenant": ["hunter2"]}, *[{}] * len(files)]
    assert mode(tmp_path) == 0o600
    assert node.status().mirrors == [("a", "docker.io", "https://ours", HUB)]
    assert not node.add_mirror("a", "docker.io", OURS).changed
    node.remove_mirror("a")
    assert snapshot(tmp_path) == original


def test_only_another_value_is_a_change(tmp_path):
    node = Node("2.1", make_node(tmp_path, PLAIN))

    def add_with(headers):
        return node.add_mirror("a", "docker.io", Mirror("https://ours", headers=headers))

    add_with({"B": ["1", "2"], "A": "hunter2"})
    assert not add_with({"A": ["hunter2\n"], "B": "1", "b": "2"}).changed
    result = add_with({"A": "hunter3", "B": ["1", "2"]})
    assert [change.reason for change in result.changes] == ["a header has another value"]
    assert "hunter" not in json.dumps(result.to_dict())
    assert (sent(tmp_path)[0], mode(tmp_path)) == ({"A": ["hunter3"], "B": ["1", "2"]}, 0o600)


def test_a_copy_of_default_is_closed_too(tmp_path):
    node = Node("2.1", make_node(tmp_path, PLAIN))
    node.add_mirror("b", "docker.io", "https://b")
    assert mode(tmp_path) == 0o644
    node.add_mirror("a", "_default", OURS)
    assert (sent(tmp_path), mode(tmp_path)) == ([{}, {"X-Tenant": ["hunter2"]}, {}], 0o600)


def test_a_block_of_an_earlier_release_stays_as_it_is(tmp_path):
    """Such a block has no header, but a person may have written one below it."""
    text = (
        '# confmerge: {"format": 1, "kind": "mirror", "name": "a", "registry": "docker.io", '
        '"url": "https://ours"}\n[host."https://ours"]\ncapabilities = ["pull", "resolve"]\n'
        '# confmerge: {"format": 1, "kind": "end"}\n[host."https://ours".header]\nX-Tenant = "theirs"\n'
    )
    node = Node("2.1", make_node(tmp_path, PLAIN | {HUB: text}))
    assert not node.add_mirror("a", "docker.io", "https://ours").changed
    with pytest.raises(ConfigError, match="somebody has added keys"):
        node.add_mirror("a", "docker.io", OURS)
    assert (tmp_path / HUB[1:]).read_text() == text


def test_a_write_that_would_lose_the_header_is_refused(tmp_path, monkeypatch):
    block = edits.mirror_block
    monkeypatch.setattr(edits, "mirror_block", lambda *given: block(*given).replace("hunter2", "other"))
    with pytest.raises(ConfigError, match="would not send this mirror the headers"):
        Node("2.1", make_node(tmp_path, PLAIN)).add_mirror("a", "docker.io", OURS)


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (["X: hunter2"], "must be a mapping"),
        ({"X: hunter2": "a"}, "not valid in HTTP"),
        ({"": "hunter2"}, "not valid in HTTP"),
        ({"host": "hunter2"}, "sets the header host itself"),
        ({"X": b"hunter2"}, "needs a string"),
        ({"X": " "}, "is empty"),
        ({"X": []}, "is empty"),
        ({"X": "hunter2\r\nY: b"}, "has a line break"),
        ({"X": "hunter2\udcff"}, "not plain ASCII"),
    ],
)
def test_a_header_that_cannot_be_sent_is_refused_unquoted(tmp_path, headers, message):
    with pytest.raises(ValueError, match=message) as refusal:
        Node("2.1", tmp_path).add_mirror("a", "docker.io", Mirror("https://ours", headers=headers))
    assert "hunter2" not in str(refusal.value)
    assert snapshot(tmp_path) == {}


@pytest.mark.sample(1)
@pytest.mark.parametrize("form", ["text", "json"])
def test_no_command_shows_the_value(tmp_path, form):
    make_node(tmp_path, PLAIN | THEIRS)
    header = "--header", "X-Tenant: plum"  # a plain word, which only its place marks as a credential
    assert "plum" in add(tmp_path, *header, "--dry-run", "--show-secrets", form=form)[1]
    outputs = [
        add(tmp_path, *header, "--dry-run", form=form),
        add(tmp_path, *header, form=form),
        command(tmp_path, "registry", "resolve", "app", form=form),
        command(tmp_path, "registry", "remove", "a", "--dry-run", form=form),
        command(tmp_path, "registry", "remove", "a", form=form),
    ]
    for code, printed, errors in outputs:
        assert code == 0 and "X-Tenant" in printed
        assert "plum" not in printed + errors


def test_the_command_takes_headers_from_a_file_and_from_standard_input(tmp_path, monkeypatch):
    root = make_node(tmp_path / "node", PLAIN)
    (tmp_path / "headers").write_bytes(b"A: 2\r\n\r\nB: x:y\r\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"C:3")))
    assert add(root, "--header", "A: 1", "--header", f"@{tmp_path}/headers", "--header", "@-")[0] == 0
    assert sent(root)[0] == {"A": ["1", "2"], "B": ["x:y"], "C": ["3"]}


@pytest.mark.parametrize(
    ("argument", "message"), [("hunter2", "no colon"), ("@gone", "cannot read"), ("@empty", "no header")]
)
def test_a_bad_argument_is_refused_unquoted(tmp_path, monkeypatch, argument, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    code, _, errors = add(tmp_path, "--header", argument)
    assert (code, message in errors, "hunter2" in errors) == (2, True, False)


@pytest.mark.sample(3)
@pytest.mark.parametrize("first", ["a", "b"])
@pytest.mark.parametrize("original", [0o644, 0o640, 0o664, 0o600], ids=oct)
def test_the_mode_comes_back_with_the_last_credential(tmp_path, original, first):
    node = Node("2.1", make_node(tmp_path, PLAIN | THEIRS))
    (tmp_path / HUB[1:]).chmod(original)
    node.add_mirror("plain", "docker.io", "https://plain")
    before = snapshot(tmp_path)
    node.add_mirror("a", "docker.io", OURS)
    node.add_mirror("b", "docker.io", Mirror("https://b", headers={"X-Key": "hunter3"}))
    node.remove_mirror(first)
    assert mode(tmp_path) == 0o600
    node.remove_mirror("b" if first == "a" else "a")
    assert (mode(tmp_path), snapshot(tmp_path)) == (original, before)


@pytest.mark.parametrize("registry", ["docker.io", "_default"])
def test_a_file_of_ours_opens_when_its_mirror_loses_the_header(tmp_path, registry):
    node = Node("2.1", make_node(tmp_path, PLAIN))
    node.add_mirror("a", registry, OURS)
    node.add_mirror("b", "docker.io", "https://b")
    assert (mode(tmp_path), node.sync().changed) == (0o600, False)
    node.add_mirror("a", registry, "https://ours")
    assert mode(tmp_path) == 0o644


def test_a_copy_that_a_person_has_opened_closes_for_its_originals_credential(tmp_path):
    node = Node("2.1", make_node(tmp_path, PLAIN))
    node.add_mirror("b", "_default", Mirror("https://b", headers={"X-Key": "expired"}))
    node.add_mirror("a", "docker.io", "https://a")
    (tmp_path / HUB[1:]).chmod(0o644)
    node.add_mirror("b", "_default", Mirror("https://b", headers={"X-Key": "hunter3"}))
    assert ("hunter3" in (tmp_path / HUB[1:]).read_text(), mode(tmp_path)) == (True, 0o600)


def test_a_copy_does_not_open_wider_than_its_original(tmp_path):
    default = f"{CERTS}/_default/hosts.toml"
    node = Node("2.1", make_node(tmp_path, PLAIN | {default: THEIRS[HUB]}))
    (tmp_path / default[1:]).chmod(0o600)
    node.add_mirror("a", "docker.io", OURS)
    node.add_mirror("b", "docker.io", "https://b")
    node.remove_mirror("a")
    assert mode(tmp_path) == 0o600


@pytest.mark.parametrize(
    ("edit", "chosen"),
    [
        (lambda text: text + '[host."https://theirs".header]\nX-Key = "theirs"\n', 0o600),
        (lambda text: text, 0o400),
        (lambda text: text.replace(', "mode": "0644"', ""), 0o600),
    ],
    ids=["a person's credential", "a person's mode", "the mark of an earlier release"],
)
def test_a_file_stays_closed_if_it_may_be_meant_to(tmp_path, edit, chosen):
    node, file = Node("2.1", make_node(tmp_path, PLAIN | THEIRS)), tmp_path / HUB[1:]
    node.add_mirror("a", "docker.io", OURS)
    file.write_text(edit(file.read_text()))
    file.chmod(chosen)
    assert node.remove_mirror("a").changed and mode(tmp_path) == chosen


def test_status_names_what_it_may_not_read(tmp_path, monkeypatch):
    node, drop_in = Node("2.1", make_node(tmp_path, PLAIN)), "/etc/containerd/conf.d/oom.toml"
    node.add_mirror("a", "docker.io", OURS)
    node.install("oom", {"oom_score": -9})
    assert node.status().unreadable == []
    read = Files._read_file

    def read_as_another_user(files, path):
        if path in (HUB, drop_in):
            raise PermissionError(errno.EACCES, "Permission denied")
        return read(files, path)

    monkeypatch.setattr(Files, "_read_file", read_as_another_user)
    assert (node.status().mirrors, node.status().unreadable) == ([], [drop_in, HUB])


@pytest.mark.parametrize(
    ("url", "header", "codes"),
    [
        ("http://cache:5000", "Authorization", ["unencrypted-credential"]),
        ("http://cache:5000", "X-Api-Key", ["unencrypted-credential"]),
        ("http://cache:5000", "X-Tenant", []),
        ("http://127.0.0.1:5000", "Authorization", []),
        ("https://cache", "Authorization", []),
    ],
)
def test_a_credential_that_crosses_the_network_unencrypted_is_reported(tmp_path, url, header, codes):
    node, mirror = Node("2.1", make_node(tmp_path, PLAIN)), Mirror(url, headers={header: "hunter2"})
    assert [found.code for found in node.plan_add_mirror("a", "docker.io", mirror).warnings] == codes
