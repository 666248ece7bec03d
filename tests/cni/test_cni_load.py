"""cni.load and cni dump."""

import json
import os

import pytest

from confmerge import Config, ConfigError, Origin, cni
from confmerge._model import limits
from confmerge.cli import main

CONFLIST = '{\n  "name": "net",\n  "plugins": [\n    {"type": "bridge", "mtu": null}\n  ]\n}\n'


@pytest.fixture
def load(tmp_path):
    """Write files under a root, and load the first."""

    def write_and_load(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cni.load(next(iter(files)), root=tmp_path)

    return write_and_load


def types(network):
    return [plugin["type"] for plugin in network["plugins"]]


def test_drop_ins_follow_in_byte_order(load):
    names = ["a.conf", "Z.conf", "10.conf", "9.conf", ".hidden.conf", "x.json", "x.conf~", "d.conf/in.conf"]
    network = load({"10-x.conflist": CONFLIST} | {f"net/{name}": f'\n{{"type": "{name}"}}' for name in names})
    assert isinstance(network, Config)
    assert types(network) == ["bridge", ".hidden.conf", "10.conf", "9.conf", "Z.conf", "a.conf"]
    assert network.files == ["/10-x.conflist", *(f"/net/{name}" for name in types(network)[1:])]
    assert network.origin("plugins[0].mtu") == Origin("/10-x.conflist", 4, 24)
    assert network.origin(["plugins", 2, "type"]) == Origin("/net/10.conf", 2, 2)
    assert "/net/10.conf:2" in network.explain("plugins[2].type").to_text()
    assert {assignment.outcome for assignment in network.assignments} == {"effective"}
    ignored, runtimes = network.findings
    assert (ignored.code, ignored.file) == ("drop-in-ignored", "/net/x.json")
    assert (runtimes.code, runtimes.line) == ("drop-ins-need-runtime", 2)


def test_the_folder_can_hold_the_whole_chain(load):
    assert types(load({"a.conflist": '{"name": "net"}', "net/1.conf": '{"TYPE": "", "type": "ptp"}'})) == [
        "ptp"
    ]


@pytest.mark.parametrize(("switch", "count"), [("true", 1), ('"True"', 1), ("false", 2), ('"false"', 2)])
def test_load_only_inlined_plugins(load, switch, count):
    text = CONFLIST.replace("{", f'{{"loadOnlyInlinedPlugins": {switch},', 1)
    assert len(types(load({"a.conflist": text, "net/1.conf": '{"type": "tuning"}'}))) == count


@pytest.mark.parametrize("name", ["a.conf", "a.json"])
def test_a_single_plugin_is_a_chain_of_one_without_drop_ins(load, name):
    plugin = {"cniVersion": "0.4.0", "name": "net", "type": "ptp"}
    network = load({name: json.dumps(plugin), "net/1.conf": '{"type": "tuning"}'})
    assert network.to_dict() == {"cniVersion": "0.4.0", "name": "net", "plugins": [plugin]}
    assert network.findings == []


def test_crlf_changes_nothing(load):
    texts = CONFLIST, CONFLIST.replace("\n", "\r\n")
    assert len({load({"a.conflist": text}).to_text(show_origin=True) for text in texts}) == 1


def test_the_later_of_two_equal_keys_wins(load):
    network = load({"a.conf": '{"type": "ptp",\n"type": "bridge"}'})
    assert types(network) == ["bridge"]
    assert [(one.code, one.line, one.related[0].origin.line) for one in network.findings] == [
        ("duplicate-key", 2, 1)
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        pytest.param("", " invalid JSON: there is nothing in it", id="empty"),
        pytest.param(" \n", "1:1: invalid JSON: there is nothing in it", id="blank"),
        pytest.param(
            '{"name": "n",\n"plugins": [{"type": "a"},\n]}',
            '2:26: invalid JSON: a trailing comma before "]"',
            id="trailing comma",
        ),
        pytest.param(
            '{"name": "n"\n"x": 1}', '2:1: invalid JSON: expected "," or "}", not "\\""', id="no comma"
        ),
        pytest.param('{\n// no\n"name": "n"}', "2:1: invalid JSON: a comment", id="comment"),
        pytest.param('{"name": NaN}', '1:10: invalid JSON: expected a value, not "N"', id="nan"),
        pytest.param('{"name": 1e999}', "1:10: invalid JSON: the number is too large", id="infinite"),
        pytest.param('{"name": "n', "1:10: invalid JSON: unterminated string", id="open string"),
        pytest.param(
            '{"name": "n"\n', '1:13: invalid JSON: expected "," or "}", but the text ends', id="cut short"
        ),
        pytest.param("{} {}", '1:4: invalid JSON: expected the end of the text, not "{"', id="two objects"),
        pytest.param(
            "\ufeff" + CONFLIST, "1:1: the file starts with a byte order mark, which libcni refuses", id="bom"
        ),
        pytest.param(CONFLIST.encode("utf-16"), "1:1: the text is not UTF-8 (byte 0xff)", id="utf-16"),
        pytest.param("[]", "1:1: this must be an object, not an array", id="array"),
        pytest.param('{"plugins": [{"type": "a"}]}', '1:1: the conflist has no "name"', id="no name"),
        pytest.param('{"name": 1}', "1:2: name must be a string, not an integer", id="name as number"),
        pytest.param('{"name": "n"}', "1:1: the network has no plugins", id="no plugins"),
        pytest.param('{"name": "n", "type": "ptp"}', "1:1: the network has no plugins", id="one plugin"),
        pytest.param('{"name": "n",\n"plugins": []}', '2:1: "plugins" is empty', id="empty plugins"),
        pytest.param(
            '{"name": "n", "plugins": null}', "1:15: plugins must be an array, not null", id="null plugins"
        ),
        pytest.param(
            '{"name": "n", "plugins": [\n{"type": ""}]}', '2:1: the plugin has no "type"', id="empty type"
        ),
        pytest.param(
            '{"name": "n", "plugins": [7]}',
            "1:27: plugins[0] must be an object, not an integer",
            id="plugin as number",
        ),
        pytest.param(
            '{"name": "n", "plugins": [{"type": "a", "ipam": []}]}',
            "1:41: ipam must be an object",
            id="ipam as array",
        ),
        pytest.param(
            '{"name": "n", "disableGC": "yes"}',
            "1:15: disableGC must be true or false, not a string",
            id="switch as word",
        ),
        pytest.param(
            '{"name": "n", "loadOnlyInlinedPlugins": true}',
            "1:15: loadOnlyInlinedPlugins is true, but",
            id="nothing inline",
        ),
        pytest.param(
            '{"name": "a.conflist"}', "1:2: cannot read the drop-in folder /a.conflist", id="folder is a file"
        ),
        pytest.param('{"name": "a\\u0000"}', "1:2: cannot read the drop-in folder /a\\x00", id="nul in name"),
        pytest.param(
            '{"name": "\\ud800"}', "1:2: cannot read the drop-in folder /\\ud800", id="surrogate in name"
        ),
        pytest.param(
            '{"name": 9223372036854775808}', "1:10: an integer does not fit in 64 bits", id="65 bits"
        ),
        pytest.param("[" + "9" * 5000 + "]", "1:2: ", id="digits"),
        pytest.param("[" * 100_000, "1:101: values nest more than 100 levels deep", id="deep"),
    ],
)
def test_what_libcni_or_a_limit_refuses(load, text, error):
    with pytest.raises(ConfigError) as caught:
        load({"a.conflist": text})
    assert str(caught.value).startswith(f"/a.conflist:{error}")


BAD_DROP_INS = {
    "empty": ("", "syntax-error"),
    "no type": ("{}", "missing-key"),
    "trailing comma": ('{"type": "a",}', "syntax-error"),
    "null": ("null", "wrong-type"),
    "a chain": ('{"plugins": [{"type": "a"}]}', "missing-key"),
}


@pytest.mark.parametrize(("text", "code"), BAD_DROP_INS.values(), ids=BAD_DROP_INS)
def test_one_bad_drop_in_is_fatal(load, text, code):
    with pytest.raises(ConfigError) as caught:
        load({"a.conflist": CONFLIST, "net/1.conf": text})
    error = caught.value
    assert (error.code, error.file, error.line) == (code, "/net/1.conf", 1 if text else None)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "a FIFO"),
        (lambda path: path.symlink_to("/missing"), "does not exist inside the root"),
        (lambda path: path.symlink_to("1.conf"), "form a loop"),
        (lambda path: path.symlink_to("/net"), "a folder"),
    ],
    ids=["fifo", "dangling link", "loop", "folder"],
)
def test_a_drop_in_that_is_no_file(load, tmp_path, make, cause):
    (tmp_path / "net").mkdir()
    make(tmp_path / "net/1.conf")
    with pytest.raises(ConfigError, match=f"^/net/1.conf: .*{cause}"):
        load({"a.conflist": CONFLIST})


def test_a_linked_folder_resolves_inside_the_root(load, tmp_path):
    (tmp_path / "net").symlink_to("/elsewhere")
    network = load({"a.conflist": CONFLIST, "elsewhere/1.conf": '{"type": "tuning"}'})
    assert network.files == ["/a.conflist", "/net/1.conf"]


@pytest.mark.parametrize(("limit", "value"), [("FILES", 2), ("TOTAL_BYTES", len(CONFLIST) + 20)])
def test_limits_span_the_folder(load, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ConfigError) as caught:
        load({"a.conflist": CONFLIST, "net/1.conf": '{"type": "a"}', "net/2.conf": '{"type": "b"}'})
    assert (caught.value.code, caught.value.file) == ("limit-exceeded", "/net/2.conf")


@pytest.mark.parametrize(
    ("value", "fits"),
    [
        ("9223372036854775807", True),
        ("-9223372036854775808", True),
        ("-9223372036854775809", False),
        ("99999999999999999999.5", True),
        ("0.99999999999999999999", True),
        ("1e-99999999999999999999", True),
        ('"a\\" 99999999999999999999"', True),
        ('["a\\\\", 99999999999999999999]', False),
        pytest.param(f'"{"[" * 200}"', True, id="brackets-in-a-string"),
        pytest.param("[" * 99 + "1" + "]" * 99, True, id="100-levels"),
        pytest.param("[" * 100 + "1" + "]" * 100, False, id="101-levels"),
    ],
)
def test_the_edges_of_the_limits(load, value, fits):
    text = f'{{"name": "n", "plugins": [{{"type": "a"}}], "x": {value}}}'
    if fits:
        assert load({"a.conflist": text})["x"] == json.loads(value)
    else:
        with pytest.raises(ConfigError) as caught:
            load({"a.conflist": CONFLIST, "net/2.conf": text})
        assert (caught.value.code, caught.value.file) == ("limit-exceeded", "/net/2.conf")


def test_dump_keeps_results_and_warnings_apart_and_names_as_text(load, tmp_path, capsys):
    network = load({"a.conflist": CONFLIST, "net/\x1b[2J\n.conf": '{"type": "\\u001b"}'})
    command = ["cni", "dump", "/a.conflist", "--root", str(tmp_path)]
    for flags in [], ["--format", "json"]:
        assert main(command + flags) == 0
        assert json.loads(capsys.readouterr().out) == network.to_dict()
    assert main([*command, "--show-origin", "--format", "json"]) == 0
    origins = json.loads(capsys.readouterr().out)["origins"]
    assert origins[-1] == {"key": "plugins[1].type", "file": "/net/\x1b[2J\n.conf", "line": 1, "column": 2}
    assert main([*command, "--show-origin"]) == 0
    out, err = capsys.readouterr()
    assert '"type": "\\u001b"  # /net/\\x1b[2J\\n.conf:1\n' in out
    assert "containerd before 2.1" in err
    assert "\x1b" not in out + err
