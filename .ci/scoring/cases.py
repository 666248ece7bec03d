"""Read recorded cases, and write their files to disk."""

import json
from pathlib import Path

import tomli
import yaml

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


def read_cases(path):
    """Return the cases of a JSON Lines file, of a folder of trees, or of the YAML file of Multus pods."""
    if path.is_dir():
        return [_tree_case(folder) for folder in sorted(path.iterdir())]
    if path.suffix == ".yaml":
        recorded = yaml.safe_load(path.read_bytes())
        return [
            _multus_case(name, **{"cluster": recorded["cluster"], **pod})
            for name, pod in recorded["pods"].items()
        ]
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_files(root, files):
    """Write {path: text} under the root. A file whose text is None is left out."""
    for name, text in files.items():
        if text is not None:
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())


def read_files(root):
    """Return {absolute path inside the root: text}."""
    paths = [path for path in root.rglob("*") if path.is_file()]
    return {f"/{path.relative_to(root)}": path.read_bytes().decode() for path in paths}


def _tree_case(folder):
    """Turn a folder with `tree/` and `expected.toml` into a case like those of generated.jsonl."""
    expect = {}
    for result in tomli.loads((folder / "expected.toml").read_text("utf-8"))["result"]:
        result["unset"] = [_key_path(key) for key in result.get("unset", [])]
        expect |= dict.fromkeys(result["releases"], result)
    return {"name": folder.name, "files": read_files(folder / "tree"), "expect": expect}


def _key_path(dotted_key):
    path, table = [], tomli.loads(f"{dotted_key} = 0")
    while isinstance(table, dict):
        ((name, table),) = table.items()
        path.append(name)
    return path


def _multus_case(name, cluster, networks, annotation, **result):
    """Write out the manifests and the cluster's network that Multus was given."""
    definitions = [
        {
            "apiVersion": "k8s.cni.cncf.io/v1",
            "kind": "NetworkAttachmentDefinition",
            "metadata": {"name": network, "namespace": "default"},
            "spec": {"config": json.dumps(config)},
        }
        for network, config in networks.items()
    ]
    annotations = {"k8s.v1.cni.cncf.io/networks": annotation}
    metadata = {"name": "p", "namespace": "default", "uid": "u", "annotations": annotations}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": []}}
    files = {"pod.yaml": yaml.safe_dump_all([*definitions, pod]), "10.conflist": json.dumps(cluster)}
    return {"name": name, "files": files, **result}
