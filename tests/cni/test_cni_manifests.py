"""Manifests in their many forms, the networks annotation, and cni routes."""

import io
import json
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from confmerge import ConfigError, cni
from confmerge._formats import yaml_parser
from confmerge.cli import main
from confmerge.cni import _limits as limits

NETWORKS = "k8s.v1.cni.cncf.io/networks"
CHAIN = {
    "cniVersion": "1.0.0",
    "note": "it's \\ é \U0001f600 \u00a0 #",
    "plugins": [
        {"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.0.2.0/24", "routes": []}},
        {"type": "route-override", "addroutes": [{"dst": "10.123.123.1/32"}]},
    ],
}
CONFIG = json.dumps(CHAIN, indent=2, ensure_ascii=False)


def definition(name="a", config=CONFIG, **metadata):
    return {
        "kind": "NetworkAttachmentDefinition",
        "metadata": {"name": name, **metadata},
        "spec": {"config": config},
    }


def pod(networks="a", name="p", **metadata):
    return {"kind": "Pod", "metadata": {"name": name, "annotations": {NETWORKS: networks}, **metadata}}


@pytest.fixture
def predict(tmp_path):
    def run(content, name="all.json", **options):
        text = (
            content if isinstance(content, str) else "\n".join(json.dumps(one, indent=1) for one in content)
        )
        (tmp_path / name).write_bytes(text.encode(errors="surrogatepass"))
        return cni.predict_routes([name, *options.pop("more", [])], root=tmp_path, **options)

    return run


@pytest.fixture(params=["CSafeLoader", "SafeLoader"])
def each_yaml_parser(request, monkeypatch):
    if not hasattr(yaml, request.param):
        pytest.skip("this PyYAML is built without libyaml")
    monkeypatch.setattr(yaml_parser, "_LOADER", getattr(yaml, request.param))


def host_route(prediction):
    return prediction.table.lookup("10.123.123.1")


def test_one_definition_gets_each_pods_device(predict, tmp_path, capsys):
    predictions = predict([definition(), pod("a@br1", "one"), pod("a@br2", "two", namespace="prod")])
    assert [(one.pod, host_route(one).dev) for one in predictions] == [("one", "br1"), ("prod/two", "br2")]
    command = ["cni", "routes", "--root", str(tmp_path), "all.json"]
    assert main([*command, "--format", "json"]) == 0
    out, err = capsys.readouterr()
    result = json.loads(out)
    keys = "pod", "dst", "dev", "gateway", "metric", "state", "file", "line"
    expected = ["prod/two", "10.123.123.1/32", "br2", None, 0, "active", "/all.json", 7]
    assert [result["routes"][-1][key] for key in keys] == expected
    assert [one["code"] for one in result["warnings"]] == ["unknown-cluster-network"] * 2
    assert err.count("unknown-cluster-network") == 2
    assert main([*command, "--pod", "one"]) == 0
    assert "br2" not in capsys.readouterr().out
    assert main([*command, "--pod", "three"]) == 2
    assert "the files have: one, prod/two" in capsys.readouterr().err


DEVICES = {
    "list": ("a, a@br1, a", ["net1", "br1", "net3"]),
    "white space": (" default / a @ br1 ,\n a@\n", ["br1", "net2"]),
    "15 bytes": ("a@" + "é" * 7 + "x", ["é" * 7 + "x"]),
    "json": (
        '[{"name": "a"}, {"Name": "a", "interface": "x"}, {"name": "a", "interfaceRequest": "y"}]',
        ["net1", "x", "y"],
    ),
    "empty": ("", []),
    "empty array": ("[]", []),
}


@pytest.mark.parametrize(("annotation", "devices"), DEVICES.values(), ids=DEVICES)
def test_devices(predict, annotation, devices):
    assert list(predict([definition(), pod(annotation)])[0].interfaces) == devices


BAD_ANNOTATIONS = {
    "empty entry": ("a,", "an entry has no network name"),
    "no comma": ("a b", "not made of a-z"),
    "two slashes": ("x/y/a", "too many / or @"),
    "two ats": ("a@b@c", "too many / or @"),
    "16 bytes": ("a@" + "é" * 8, "longer than 15 bytes"),
    "colon": ("a@b:c", "cannot name an interface"),
    "numbered twice": ("a@net2, a", "that interface exists"),
    "loopback": ("a@lo", "that interface exists"),
    "eth0": ("a@eth0", "the cluster network has it"),
    "unknown network": ("aa", "no file defines the network aa"),
    "object": ('{"name": "a"}', "must be an array of objects"),
    "array of strings": ('["a"]', "must be an object, not a string"),
    "trailing comma": ('[{"name": "a",}]', "a trailing comma"),
    "ips as string": ('[{"name": "a", "ips": "10.0.2.2"}]', "ips must be an array"),
    "gateway by name": ('[{"name": "a", "default-route": ["gw"]}]', "not an IP address"),
    "unquoted": ([{"name": "a"}], "must be a string, not an array"),
}


@pytest.mark.parametrize(("annotation", "message"), BAD_ANNOTATIONS.values(), ids=BAD_ANNOTATIONS)
def test_bad_annotations(predict, annotation, message):
    with pytest.raises(ConfigError, match=message) as caught:
        predict([pod(annotation), definition()])
    assert (caught.value.file, caught.value.line) == ("/all.json", 6)


def test_namespaces(predict):
    other = definition(config=CONFIG.replace("10.0.2.", "10.0.7."), namespace="other")
    both = [definition(namespace="default"), other]
    pods = [pod(), pod(namespace="other"), pod("other/a"), pod("default/a", namespace="other")]
    assert [one.table.routes[0].dst[5] for one in predict(both + pods)] == ["2", "7", "7", "2"]
    assert predict([other], networks="a")[0].interfaces == {"net1": "a"}
    with pytest.raises(ConfigError, match="no file defines the network a in the namespace default"):
        predict([other, pod()])


def test_the_default_network_annotation_names_the_cluster_network(predict):
    manifest = pod("a")
    manifest["metadata"]["annotations"]["v1.multus-cni.io/default-network"] = "main"
    (prediction,) = predict([manifest, definition(), definition("main", namespace="kube-system")])
    assert prediction.interfaces == {"eth0": "main", "net1": "a"}
    assert [one.code for one in prediction.findings] == ["route-slot-taken", "route-shadowed"]


TEMPLATE = {"metadata": pod("a@br1")["metadata"]}


@pytest.mark.parametrize(
    "workload",
    [
        {"kind": "Deployment", "spec": {"template": TEMPLATE}},
        {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": TEMPLATE}}}},
        {"kind": "List", "items": [{"kind": "Service"}, pod("a@br1"), definition("unused", "{,}")]},
        {"kind": "PodList", "items": [TEMPLATE]},
    ],
    ids=["Deployment", "CronJob", "List", "PodList"],
)
def test_workloads_and_lists(predict, workload):
    assert [host_route(one).dev for one in predict([workload, definition()])] == ["br1"]


@pytest.mark.parametrize(
    ("manifests", "code", "devices"),
    [
        ([pod() | {"kind": "Deployment"}, definition()], "misplaced-annotation", []),
        ([pod() | {"spec": {"hostNetwork": True}}, definition()], "host-network", []),
        ([pod(), definition(config="{,}"), definition()], "duplicate-definition", ["net1"]),
        ([pod(), definition(config="")], "unknown-config", ["net1"]),
        ([pod('[{"name": "a", "gateway": ["10.0.2.1"]}]'), definition()], "ignored-key", ["net1"]),
    ],
    ids=["on the workload", "host network", "defined twice", "no config", "unknown key"],
)
def test_findings_about_manifests(predict, manifests, code, devices):
    (prediction,) = predict(manifests)
    assert {one.code for one in prediction.findings} - {"unknown-cluster-network"} == {code}
    assert list(prediction.interfaces) == devices


def test_a_definition_never_gets_drop_ins(predict, tmp_path):
    (tmp_path / "a.conflist").write_text(json.dumps(CHAIN | {"name": "a"}))
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.conf").write_text('{"type": "route-override", "addroutes": [{"dst": "10.8.0.0/24"}]}')
    for definitions, count in ([], 3), ([definition()], 2), ([definition(config="")], 2):
        assert len(predict([pod(), *definitions], more=["a.conflist"])[0].entries) == count


def spellings():
    objects = [pod(), definition()]
    yield "json", json.dumps({"kind": "List", "items": objects}, indent=2)
    yield "json-between-dashes", "\n---\n".join(json.dumps(one, ensure_ascii=False) for one in objects)
    for style in "|", ">", "'", '"':
        yield style, yaml.safe_dump_all(objects, default_style=style, width=50, allow_unicode=style != '"')
    yield "flow", yaml.safe_dump_all(objects, default_flow_style=True, width=1000)
    block = "".join(f"      {line}\n" for line in CONFIG.split("\n"))
    yield (
        "aliases",
        f"# é\n---\n---\n{yaml.safe_dump(pod())}---\n"
        "kind: NetworkAttachmentDefinition\nmetadata: {name: a}\n"
        f"base: &base\n  config: &text !!str |- # {{\n{block}spec:\n  <<: *base\n",
    )


@pytest.mark.sample(6)
@pytest.mark.usefixtures("each_yaml_parser")
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "windows"]
)
@pytest.mark.parametrize("spelling", dict(spellings()))
def test_positions_inside_a_string_are_those_of_the_file(predict, spelling, saved):
    text = dict(spellings())[spelling]
    _, line, column = host_route(predict(saved(text), "all.yaml")[0]).origin
    assert text.split("\n")[line - 1][column - 1 :].startswith(('"dst"', '\\"dst\\"'))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.sample(4)
@pytest.mark.usefixtures("each_yaml_parser")
@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        pytest.param("kind: Pod\n\tmetadata: {}", 2, "invalid YAML", id="tab"),
        pytest.param("kind: Pod\nx: \x01", 2, "the character", id="control character"),
        pytest.param('kind: Pod\nx: "\\UFFFFFFFF"', 2, "invalid YAML", id="bad escape"),
        pytest.param(
            "kind: Pod\nx: !!python/object/apply:os.getcwd []", 2, "has no meaning", id="python tag"
        ),
        pytest.param("kind: Pod\nx: &x [*x]", 2, "no finished anchor", id="own anchor"),
        pytest.param("kind: Pod\nx: {{ .Values.x }}", 2, "not rendered", id="template"),
        pytest.param("kind: Pod\n<<: x", 2, "<< takes a mapping", id="merge of a scalar"),
        pytest.param("kind: Pod\n---\njust text", 3, 'not an object with a "kind"', id="text document"),
        pytest.param("kind: Pod\nmetadata: []", 2, "metadata must be an object", id="metadata as array"),
        pytest.param(BOMB, 16, "more than 250,000 values", id="bomb"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100}]", 2, "more than 250,000", id="long"),
        pytest.param(
            "- a\n" * 300_000, 249_999, "more than 250,000 values", id="items", marks=pytest.mark.slow
        ),
        pytest.param(
            "a: b\n" * 130_000, 125_000, "more than 250,000 values", id="keys", marks=pytest.mark.slow
        ),
        pytest.param("- a\r" * 600_000, None, "more than 500,000 lines", id="lines"),
        pytest.param(
            f"a: &a [{'x' * 100_000}]\nb: [{'*a,' * 100}]", 2, "more than 250,000", id="long-inside"
        ),
        pytest.param("kind: Pod\nx: 9223372036854775808", 2, "does not fit in 64 bits", id="65 bits"),
        pytest.param("kind: Pod\nx: \0", 2, "save the file as UTF-8", id="nul"),
        pytest.param(
            f"kind: Pod\nmetadata:\n annotations:\n  {NETWORKS}: [{{name: a}}]",
            4,
            "in single quotes",
            id="unquoted json",
        ),
        pytest.param(
            f"kind: Pod\nmetadata:\n annotations:\n  {NETWORKS}: {'a' * 2**21}",
            4,
            "characters",
            id="huge",
            marks=pytest.mark.slow,
        ),
        pytest.param(TOWER, 100, "more than 100 levels", id="tower"),
        pytest.param("x: " + "[" * 2000, 1, "more than 100 levels", id="deep"),
    ],
)
def test_bad_yaml(predict, text, line, message):
    with pytest.raises(ConfigError, match=message) as caught:
        predict(text, "all.yaml")
    assert caught.value.file == "/all.yaml"
    assert caught.value.line == line


@pytest.mark.parametrize("limit", ["VALUES", "RUN_VALUES"])
def test_limits_span_the_run(predict, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 100)
    assert len(predict([definition(), pod()])) == 1
    with pytest.raises(ConfigError, match="more than 100 values"):
        predict([definition(), *[pod()] * 25])


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.json", "[" + "{}," * 260_000 + "{}]"),
        ("b.json", "[" * 200),
        ("b.json", "\n" * 600_000),
        ("b.json", " " * 9_000_000),
        ("b.yaml", "- - - - a\n" * 40_000),
        ("b.yaml", BOMB),
        ("b.yaml", TOWER),
    ],
    ids=["values", "depth", "lines", "size", "yaml-values", "aliases", "alias-depth"],
)
def test_a_file_past_a_limit_is_named(predict, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError) as caught:
        predict([pod(), definition()], more=[name])
    assert (caught.value.code, caught.value.file) == ("limit-exceeded", f"/{name}")


@pytest.mark.parametrize("annotation", ["?," * 20_000, "[" + "?," * 20_000], ids=["list", "json"])
def test_an_annotation_is_measured_before_it_is_parsed(predict, annotation):
    with pytest.raises(ConfigError, match=r"all\.json:6:\d+: the string holds more than 20,000 values"):
        predict([pod(annotation)])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"cniVersion": "1.0.0", "name": "a", "type": "bridge", "x": [1] * 60}),
        f"{{kind: NetworkAttachmentDefinition, metadata: {{name: a}}, x: [{'1,' * 60}]}}\n---\n",
    ],
    ids=["conflist", "flow-yaml"],
)
def test_a_file_that_is_read_in_two_ways_counts_once(predict, monkeypatch, text):
    monkeypatch.setattr(limits, "VALUES", 100)
    assert predict(text, "all", networks="a")[0].interfaces == {"net1": "a"}


def test_what_only_looks_like_a_list_or_a_large_integer_is_passed_over(predict):
    other = f"kind: IPAllowList\nitems: [a, '{'9' * 30}', 9223372036854775807, 0.{'9' * 30}]\n---\n"
    (prediction,) = predict(other + yaml.safe_dump_all([pod(), definition()]), "all.yaml")
    assert prediction.interfaces == {"net1": "a"}


def test_an_entry_of_networks_can_be_the_cluster_network(predict):
    (prediction,) = predict([definition()], networks="a@eth0")
    assert (prediction.pod, prediction.interfaces, prediction.findings) == (None, {"eth0": "a"}, [])


def test_yaml_keys_may_override_a_merge_but_not_each_other(predict):
    text = "kind: Pod\nx: &x {name: a}\nmetadata:\n  <<: *x\n  name: b\n  name: c\n"
    (prediction,) = predict(text, "all.yaml")
    repeats = [one.line for one in prediction.findings if one.code == "duplicate-key"]
    assert (prediction.pod, repeats) == ("c", [6])


def test_a_pod_or_a_list_of_networks_is_needed(predict):
    with pytest.raises(ConfigError, match="--networks"):
        predict([definition()])
    with pytest.raises(ConfigError, match="a list of paths"):
        cni.predict_routes("all.json")


def test_standard_input_and_escapes(monkeypatch, capsys):
    manifests = [pod('[{"name": "a", "interface": "\\u001b[2J", "\\u001b": 1}]', "p\n\x1b"), definition()]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(yaml.safe_dump_all(manifests).encode())))
    assert main(["cni", "routes", "-"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("# p\\n\\x1b: a on \\x1b[2J\n")
    assert "\x1b" not in out + err


@pytest.mark.sample(1)
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump], ids=["json", "yaml"])
def test_only_yaml_imports_pyyaml(dump):
    script = "import sys; from confmerge.cli import main; assert not main(); print('yaml' in sys.modules)"
    manifest = dump({"kind": "List", "items": [pod(), definition()]})
    command = [sys.executable, "-c", script, "cni", "routes", "-"]
    result = subprocess.run(command, input=manifest, capture_output=True, text=True, check=True)
    assert result.stdout.endswith(f"{dump is yaml.safe_dump}\n")


# Only ConfigError may escape from any of these.
fuzz = settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
WORDS = """a name type plugins ipam routes addroutes delroutes dst gw args cni ips ranges subnet range
    addresses address gateway priority capabilities flushroutes flushgateway isDefaultGateway cni-args
    default-route interface ptp static dhcp whereabouts
    0.0.0.0/0 ::/0 10.0.2.1 10.0.2.7/24 255.255.255.255/32 ::1"""
words = st.sampled_from(WORDS.split())
values = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
scraps = st.text("{}[]\"':,@/\\&*!|>#-?%<u0a \t\r\n\x00\x85\ufeff\ud800", max_size=6)


def check_output(run):
    with suppress(ConfigError):
        for prediction in run():
            assert json.loads(json.dumps(prediction.to_dict())) == prediction.to_dict()
            assert prediction.to_text().replace("\n", "").isprintable()


def containers(value):
    if isinstance(value, (dict, list)):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.slow
@fuzz
@given(data=st.data())
def test_fuzz_values(predict, data):
    chain, entry = tree = [json.loads(CONFIG), {"name": "a"}]
    for _ in range(data.draw(st.integers(1, 3))):
        target = data.draw(st.sampled_from(list(containers(tree))[1:]))
        if isinstance(target, dict):
            target[data.draw(words | st.sampled_from([*target, "a"]))] = data.draw(values)
        else:
            target.append(data.draw(values))
    check_output(lambda: predict([pod(json.dumps([entry])), definition(config=json.dumps(chain))]))


@pytest.mark.slow
@fuzz
@given(st.sampled_from(list(dict(spellings()).values())), st.integers(0, 1200), st.integers(0, 3), scraps)
def test_fuzz_text(predict, text, place, cut, scrap):
    place %= len(text)
    check_output(lambda: predict(text[:place] + scrap + text[place + cut :], "all.yaml"))


@pytest.mark.slow
@fuzz
@given(annotation=st.lists(scraps | st.sampled_from(["a", '[{"name": "a"', "}]"]), max_size=4).map("".join))
def test_fuzz_annotation(predict, annotation):
    check_output(lambda: predict([definition(), pod(annotation)]))
    check_output(lambda: predict([definition()], networks=annotation))


@pytest.mark.sample(6)
@pytest.mark.parametrize("width", range(20, 90, 7))
@pytest.mark.parametrize("style", [None, '"', "|"])
def test_a_credential_in_a_config_stays_hidden_however_it_is_folded(predict, width, style):
    secrets = {
        "password": "S3CRET",
        "auth": {"key": "S3CRET too"},
        "url": "https://u:S3CRET@h",
        "etcd_key": "S3CRET",
    }
    config = json.dumps({"cniVersion": "0.3.1", **secrets, "type": "foo"}).replace("/", "\\/")
    text = yaml.safe_dump(definition(config=config), width=width, default_style=style)
    (prediction,) = predict(text, "all.yaml", networks="a")
    (finding,) = [finding for finding in prediction.findings if finding.code == "unknown-plugin"]
    assert "type" in finding.source_line
    assert "S3CRET" not in str(finding)


@pytest.mark.parametrize(
    ("plugins", "key", "help"),
    [
        (2, "addRoute", 'did you mean "addroutes"'),
        (1, "addroutes", "add route-override"),
        (2, "addRoutes", None),
        (1, "mtu", None),
    ],
)
def test_route_settings_in_cni_args_that_nothing_reads(predict, plugins, key, help):
    config = json.dumps(CHAIN | {"plugins": CHAIN["plugins"][:plugins]})
    (prediction,) = predict(
        [definition(config=config), pod(json.dumps([{"name": "a", "cni-args": {key: []}}]))]
    )
    helps = [finding.help for finding in prediction.findings if finding.code == "ignored-key"]
    assert [text.startswith(help) for text in helps] == ([True] if help else [])


def test_a_route_without_a_device_takes_its_gateways(predict):
    (prediction,) = predict([definition(), pod("a@br1")])
    assert prediction.table.add(cni.Route(dst="10.8.0.0/16", gateway="10.0.2.9")).dev == "br1"


@pytest.mark.parametrize(
    "arguments",
    [{"paths": "pod.yaml"}, {"paths": [], "networks": ["a", "b"]}],
    ids=["one path", "list of networks"],
)
def test_an_argument_of_the_wrong_shape_is_a_config_error(arguments):
    with pytest.raises(ConfigError, match=r"a list of paths|the text of an annotation"):
        cni.predict_routes(**arguments)
