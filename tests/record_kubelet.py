"""Record one minor version of the kubelet in the tables of confmerge/systems/_kubelet/recorded/.

    python tests/record_kubelet.py 1.38 --source kubernetes/staging/src/k8s.io --source . --binary ./kubelet

The other versions' rows stay as they are. With a binary, run this inside .ci/node/private-node. The binary's
answers then count, and each row in which the source disagrees is printed.
"""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from kubelet_facts.from_binary import binary_facts
from kubelet_facts.from_source import Source
from kubelet_facts.tables import SOME_PATCHES, Facts, differences, file_text, recorded_facts, table_text

from confmerge.systems._kubelet import builds

RECORDED = Path(builds.__file__).with_name("recorded")
CORRECTIONS = Path(__file__).with_name("kubelet_facts") / "corrections.txt"


def rows_in(path):
    return [line for line in path.read_text("utf-8").splitlines() if line and not line.startswith("#")]


def correct(facts, minor):
    for table, pattern, versions, *words in map(str.split, rows_in(CORRECTIONS)):
        if minor not in builds.minors_in(versions):
            continue
        rows = getattr(facts, table)
        if words != ["absent"]:
            rows[pattern] = words
            continue
        for name in [name for name in rows if fnmatchcase(name, pattern)]:
            del rows[name]


def with_binary(path, minor, from_source):
    """Return the binary's version and facts, with the gates that only the source's patch release has."""
    version, facts = binary_facts(path, from_source)
    if builds.named_build(version).minor != minor:
        raise SystemExit(f"{path} is kubelet {version}")
    disagreements = list(differences(from_source, facts))
    for table, name, in_source, in_binary in disagreements:
        print(f"{table} {name}: {in_source} in the source, {in_binary} in the binary")
        if table == "gates" and not in_binary:
            facts.gates[name] = [*in_source, SOME_PATCHES]
    print(f"{version}: the source differs in {len(disagreements)} of {sum(map(len, facts))} rows")
    return version, facts


def write(minor, facts, origin):
    by_minor = {known: recorded_facts(known) for known in builds.recorded_minors()} | {minor: facts}
    if len(by_minor) != max(by_minor) - min(by_minor) + 1:
        raise SystemExit("record the versions in between first")
    origins = dict(zip(builds.recorded_minors(), rows_in(RECORDED / "versions.txt")))
    origins[minor] = f"1.{minor}  {origin}"
    (RECORDED / "versions.txt").write_text(file_text("versions", [origins[key] for key in sorted(origins)]))
    for table in Facts._fields:
        (RECORDED / f"{table}.txt").write_text(table_text(table, by_minor))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("version", help="the minor version, such as 1.38")
    parser.add_argument(
        "--source",
        action="append",
        required=True,
        help="a folder laid out as vendor/k8s.io is; of several, the first that has a file counts",
    )
    parser.add_argument("--binary", help="that version's kubelet, for linux/amd64")
    parser.add_argument("--note", default="", help="where the source came from, for versions.txt")
    arguments = parser.parse_args()

    minor = builds.named_build(arguments.version).minor
    facts = Source(minor, arguments.source).facts(builds.any_version().flags)
    correct(facts, minor)
    origin = "source"
    if arguments.binary:
        version, facts = with_binary(arguments.binary, minor, facts)
        origin = f"binary  {version}"
    write(minor, facts, f"{origin}  {arguments.note}".strip())


if __name__ == "__main__":
    main()
