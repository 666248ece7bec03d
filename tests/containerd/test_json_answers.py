"""A script gets the same data from the command as a program gets from `to_dict`."""

import json

from commands import run

from confmerge import ConfigError
from confmerge._model.errors import Origin

from hosts import GPU, Host, refusal
from support import write


def as_json(host, *words):
    code, printed, errors = run(list(map(str, [*words, *host.options()])), "json")
    return code, json.loads(printed), errors


def test_a_refusal_is_printed_as_json_beside_its_message(tmp_path):
    host, fragment = Host(tmp_path / "host", "2.1"), write(tmp_path, {"config.toml": "\noom_scor = 1"})
    error = refusal(host, lambda: host.node.install("50-a", fragment))
    for options in ([], ["--dry-run"]):
        code, printed, errors = as_json(host, "install", "50-a", fragment, *options)
        assert (code, printed, errors) == (2, error.to_dict(), f"confmerge: error: {error}\n")
    assert (printed["code"], printed["file"], printed["line"]) == ("not-in-effect", str(fragment), 2)


def test_a_refusal_before_any_plan_is_json_too(tmp_path):
    code, printed, _ = as_json(Host(tmp_path, "2.1"), "remove", "../x")
    assert (code, printed["code"], printed["file"]) == (2, "invalid-input", None)


def test_an_errors_data_hides_credentials():
    url = "https://me:hunter2@r.example"
    error = ConfigError(url, Origin(url), help=url, snippet=url, related=[(Origin(url), url)])
    assert "hunter2" not in json.dumps(error.to_dict())


def test_status_prints_its_data(tmp_path):
    host = Host(tmp_path, "2.1")
    host.node.install("50-gpu", GPU)
    host.node.add_mirror("cache", "docker.io", "https://cache.example")
    printed = as_json(host, "status")[1]
    assert printed == host.node.status().to_dict()
    assert printed["drop_ins"][0] == {"name": "50-gpu", "file": "/etc/containerd/conf.d/50-gpu.toml"}
