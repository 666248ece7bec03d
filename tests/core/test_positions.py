import pytest

import confmerge

from support import write

TEXT = """\
# a = 0
"é ü" = "😀" # [x]
  a . 'b.c' = 1
text = \"\"\"
fake = 1
[fake]\\\"\"\"\"\"
raw = '''
# x'''
when = 1979-05-27 07:32:00Z
inline = { "ö" = [1, [2, "]"]], t = { u = 1 } }
list = [ # 0,
  "a", # ]
  { k = 1 },
]
[x.y]
[[x.rows]]
n = 1
[[x.rows]]
[x.rows.sub]
"\\u006e" = 2
[[x.rows.deep]]
[x]
"""
POSITIONS = {
    '"é ü"': (2, 1),
    'a."b.c"': (3, 3),
    "text": (4, 1),
    "raw": (7, 1),
    "when": (9, 1),
    'inline."ö"[1][1]': (10, 26),
    "inline.t.u": (10, 39),
    "list[0]": (12, 3),
    "list[1].k": (13, 5),
    "x.y": (15, 1),
    "x.rows[0].n": (17, 1),
    "x.rows[1]": (18, 1),
    "x.rows[1].sub.n": (20, 1),
    "x.rows[1].deep[0]": (21, 1),
    "x": (22, 1),
}


@pytest.mark.parametrize(
    "saved",
    [TEXT, TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT.rstrip()],
    ids=["lf", "crlf", "bom", "no-end"],
)
def test_positions_and_values_do_not_depend_on_how_the_file_was_saved(tmp_path, saved):
    config = confmerge.load(write(tmp_path, {"config.toml": saved}))
    assert {key: config.origin(key)[1:] for key in POSITIONS} == POSITIONS
    assert config["text"] == 'fake = 1\n[fake]""'


def test_each_loser_has_its_reason_and_the_line_that_beat_it(tmp_path):
    main = 'imports = ["b.toml"]\na = 1\nlist = [1]\nroot = "/r"\n[proxy_plugins.p]\ntype = "x"\n'
    write(
        tmp_path,
        {"config.toml": main, "b.toml": 'a = 2\nlist = []\nroot = ""\n[proxy_plugins.p]\naddress = "y"'},
    )
    config = confmerge.load("/config.toml", root=tmp_path)
    lost = [(str(entry.origin), entry.outcome, str(entry.by)) for entry in config.assignments if entry.by]
    assert lost == [
        ("/config.toml:2:1", "overridden", "/b.toml:1:1"),
        ("/config.toml:3:1", "replaced", "/b.toml:2:1"),
        ("/config.toml:6:1", "replaced", "/b.toml:4:1"),
        ("/b.toml:3:1", "empty-ignored", "/config.toml:4:1"),
    ]
    explanation = config.explain("proxy_plugins")
    assert {below.key: below.value for below in explanation.keys} == {
        "proxy_plugins.p.address": "y",
        "proxy_plugins.p.type": None,
    }
