"""`kubernetes` gives what kubectl gives, and `yaml` what `yaml.safe_load` gives."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from confmerge._formats.names import format_named
from confmerge._model.tree import same

REFUSED = "refused"
# From kubectl 1.32.
KUBERNETES = {
    "{on: 1, N: 2, 'off': 3}": {"true": 1, "false": 2, "off": 3},
    "{010: a, 0x1F: b, 1_0: c}": {"8": "a", "31": "b", "10": "c"},
    "{1.0: a, 1e6: b, 3.14159265: c, .inf: d}": {"1": "a", "1e+06": "b", "3.1415927": "c", ".inf": "d"},
    "{~: a}": REFUSED,
    "{&k yes: 1, b: *k}": {"true": 1, "b": True},
    "[&k 010, {*k : a}]": [8, {"8": "a"}],
    ".inf": REFUSED,
    ".NaN": REFUSED,
    "[1e400, ._5, .5_0, 089, 0o17, 0b-1, 1e18, 1:30]": ["1e400", "._5", 0.5, 89, 15, -1, 10**18, "1:30"],
    r'"\/"': REFUSED,
    r"""["\\/", '\/', "\'", '\', a\'b]""": ["\\/", "\\/", "'", "\\", "a\\'b"],
    "[http://a/b?c]": REFUSED,
    "http://a/b?c": "http://a/b?c",
    "['a?b', a:, {b:}, {'c':[1]}]": ["a?b", "a:", {"b:": None}, {"c": [1]}],
    "{a:[1]}": REFUSED,
    "!!binary aGk=": "hi",
    "!!binary 4oI=": "\ufffd\ufffd",
    "!!binary aGk": REFUSED,
    "[!mine 1, ! 1, !!str 1, !!int '1', !!float 1, !!set {a}]": ["1", "1", "1", 1, 1, {"a": None}],
    "!!int 1.5": REFUSED,
    "!!null a": REFUSED,
    "!!timestamp 2001-1-2": "2001-1-2",
    "!!timestamp 2001-02-30": REFUSED,
    "{a: 1, <<: {a: 2}}": {"a": 2},
    "{<<: {a: 2}, a: 1}": {"a": 1},
    "{<<: [{a: 2}, {a: 3}]}": {"a": 2},
    "[&l [{a: 1}], {<<: *l}]": REFUSED,
}


def value_in(format, text):
    source = format_named(format).load("f", f"v: {text}\n".encode())
    assert all(fault.line for fault in source.faults)
    return REFUSED if source.faults else source.data["v"]


@pytest.mark.parametrize("parser", ["default", "in Python"])
@pytest.mark.parametrize(("text", "expected"), KUBERNETES.items())
def test_kubernetes(monkeypatch, parser, text, expected):
    if parser == "in Python":
        monkeypatch.setattr("confmerge._formats.yaml_parser._LOADER", yaml.SafeLoader)
    assert same(value_in("kubernetes", text), expected)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")
@pytest.mark.parametrize(("text", "expected"), KUBERNETES.items())
def test_kubectl_agrees(tmp_path, text, expected):
    (tmp_path / "a.yaml").write_text(f"apiVersion: x/v1\nkind: X\nmetadata: {{name: a}}\nv: {text}\n")
    line = ["kubectl", "patch", "--local", "-f", tmp_path / "a.yaml", "--type=merge", "-p={}", "-o=json"]
    done = subprocess.run(line, capture_output=True, env={**os.environ, "KUBECONFIG": os.devnull})
    assert same(REFUSED if done.returncode else json.loads(done.stdout)["v"], expected)


def test_kubernetes_reads_only_yaml_1_1():
    assert format_named("kubernetes").load("f", b"%YAML 1.1\n---\na: 1\n").data == {"a": 1}
    assert "only YAML 1.1" in str(format_named("kubernetes").load("f", b"%YAML 1.2\n---\na: 1\n").faults[0])


@pytest.mark.parametrize(
    "text",
    ["! 1", "!!str 1", "!!seq [1]", "[1:30, 010, 1e3, y]", "{a: 1, <<: {a: 2}}", "{<<: {a: 2}, <<: {a: 3}}"],
)
def test_yaml_is_as_safe_load_gives_it(text):
    assert same(value_in("yaml", text), yaml.safe_load(text))


@pytest.mark.parametrize("text", ["!!mine a", "!!str [a]", "!!map a", "!!seq {}", "{!mine a: 1}"])
def test_yaml_refuses_what_safe_load_refuses(text):
    with pytest.raises(yaml.YAMLError):
        yaml.safe_load(text)
    assert value_in("yaml", text) == REFUSED


@pytest.mark.parametrize("text", ["!!binary aGk=", "!!set {a}", "!!omap [a: 1]", "!!pairs [a: 1]"])
def test_a_type_that_no_config_holds_is_refused(text):
    (fault,) = format_named("yaml").load("f", f"a: 1\nv: {text}\n".encode()).faults
    assert str(fault).startswith(f"f:2:4: invalid YAML: a config cannot hold a {text.split()[0]} value")
