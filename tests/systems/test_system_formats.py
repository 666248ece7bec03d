"""Fuzz the parsers and writers of the formats that only systems use."""

import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from trees import HEAD, KUBELET_MAIN, NM_FOLDERS, assert_accounted_for, plant

from confmerge import ConfigError, Folders, System
from confmerge._formats.key_files import COMMAS, TRIMMED
from confmerge._formats.names import format_named
from confmerge._formats.yaml import YamlSource
from confmerge._model.sources import Source
from confmerge._model.tree import same, trace
from confmerge.systems import CRIO, KUBELET, NETWORKMANAGER


def made_of(tokens, lead=""):
    pieces = st.sampled_from([*tokens.split("|"), "\n", "\n", " "]) | st.characters(codec="utf-8")
    return st.lists(pieces, max_size=14).map(lambda parts: (lead + "".join(parts)).encode()) | st.binary(
        max_size=9
    )


KEY_FILES = made_of(
    "\n[main]\n|\n[.config]\nenable=|\nplugins|\nno-auto-default|\npsk|+=|-=|=|,|;|\\|#|[|]|\r|a", "[main]\n"
)
YAML = made_of(
    "\na: |\nb:\n  |\nevictionHard: |- |{|}|[|]|,|: |&x |*x|<<: |\n---\n|!!int |!!bool |~|0o7|1e999|a|'", HEAD
)
TOML = made_of(
    "\n[crio]\n|\n[CRIO.runtime]\n|\nstorage_option|\nruntimes|\nconmon|"
    "\ndefault_runtime|\nroot|.a| = []| = {}| = ''| = [1]"
)
SYSTEMS = {
    "networkmanager": (NETWORKMANAGER, NM_FOLDERS[2], KEY_FILES),
    "keyfile": (System("app", Folders("/d", format="keyfile")), "/d", KEY_FILES),
    "kubelet": (KUBELET, "/d", YAML),
    "yaml": (System("app", Folders("/d", pattern="*", format="yaml"), null_deletes=True), "/d", YAML),
    "crio": (CRIO, "/d", TOML),
}


@pytest.mark.sample(1)
@pytest.mark.parametrize(("system", "folder", "texts"), SYSTEMS.values(), ids=SYSTEMS)
@settings(max_examples=settings().max_examples // 8)
@given(data=st.data())
def test_any_text_loads_or_is_a_finding(tmp_path_factory, system, folder, texts, data):
    files = {f"{folder}/{name}.conf": data.draw(texts) for name in "ab"}
    where = {
        "root": plant(tmp_path_factory.mktemp("fuzz"), {KUBELET_MAIN: HEAD, **files}),
        "drop_ins": folder,
    }
    findings = system.check(**where)
    try:
        config = system.load(**where)
    except ConfigError as error:
        assert error.line or not files[error.file].removeprefix(b"\xef\xbb\xbf")
        assert any(found.severity == "error" for found in findings)
    else:
        assert_accounted_for(config)
        assert config.to_json(show_origin=True)


TEXTS = st.text(st.characters(codec="utf-8"), max_size=4) | st.sampled_from(
    ["n", "no", "1e3", "null", "<<", "1:30"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXTS | st.sampled_from([0.5, 1e-7]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["yaml", "kubernetes", "json"])
@settings(max_examples=settings().max_examples // 4)
@given(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=2))
def test_what_is_rendered_reads_back(name, data):
    format = format_named(name)
    assert same(format.load("f", format.render(trace(data, Source("f", data))).encode()).data, data)


@pytest.mark.parametrize("syntax", [COMMAS, TRIMMED], ids=["commas", "trimmed"])
@settings(max_examples=settings().max_examples // 4)
@given(st.lists(st.text("a ,;\\s\t\n", min_size=1, max_size=4), max_size=3))
def test_a_joined_list_splits_into_its_items(syntax, items):
    assert syntax.split(syntax.join(items)) == items


@settings(max_examples=settings().max_examples // 2)
@given(st.dictionaries(TEXTS, VALUES))
def test_yaml_gives_back_what_pyyaml_wrote_with_a_position_for_each_value(data):
    source = YamlSource.load("f", yaml.safe_dump(data).encode())
    assert same(source.data, data)
    assert set(source.spans) == {key for key, _ in source.tree().walk()}


def test_yaml_is_read_after_pyyaml_was_imported_a_second_time(tmp_path):
    script = (
        "import sys, yaml; [sys.modules.pop(name) for name in list(sys.modules) if name.startswith('yaml')];"
        "import confmerge; print(confmerge.load(sys.argv[1]).to_dict())"
    )
    line = [sys.executable, "-c", script, plant(tmp_path, {"a.yaml": "x: 1"}) / "a.yaml"]
    assert subprocess.check_output(line, text=True) == "{'x': 1}\n"
