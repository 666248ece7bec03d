"""Checks against the recorded defaults, schemas and generated trees of real builds."""

import json

import pytest
import tomli

from confmerge import containerd
from confmerge.containerd._facts.releases import PRERELEASE, parse_release
from confmerge.containerd._facts.schema import schema_of

from support import FIXTURES, RELEASES, assert_all_accounted_for, leaves, write

GENERATED = list(map(json.loads, (FIXTURES / "containerd/generated.jsonl").read_bytes().splitlines()))


def described(field):
    if field.kind in ("table", "map", "[table]"):
        fields = {name: described(child) for name, child in field.fields.items()}
        return [fields] if field.kind == "[table]" else fields
    return {"nothing": None, "[string]": ["string"], "float": "float64"}.get(field.kind, field.kind)


# 2.4 was recorded before its release. test_release_2_4.py has what changed since.
@pytest.mark.parametrize("release", [*RELEASES[:-1], PRERELEASE])
def test_the_key_table_holds_each_releases_types_and_defaults(tmp_path, release):
    recorded = FIXTURES / "containerd/releases" / release
    assert described(schema_of(parse_release(release).number)) == json.loads(
        (recorded / "schema.json").read_text()
    )
    ours = containerd.load(write(tmp_path, {"config.toml": ""}), release, defaults=True)
    theirs = tomli.loads((recorded / "defaults.toml").read_text())
    del theirs["imports"]
    assert (ours.to_dict(), leaves(ours.to_dict())) == (theirs, leaves(theirs))
    findings = containerd.check(recorded / "defaults.toml", release)
    assert [found for found in findings if found.severity != "note"] == []


@pytest.mark.sample(2)
@pytest.mark.parametrize("case", GENERATED, ids=lambda case: case["name"])
def test_every_assignment_of_every_case_is_accounted_for(tmp_path, case):
    write(tmp_path, case["files"])
    for release, expected in case["expect"].items():
        if "refused" not in expected:
            assert_all_accounted_for(containerd.load("/config.toml", release, root=tmp_path), tmp_path)
