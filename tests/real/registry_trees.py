"""Random registry settings, judged by where a real containerd pulls from.

    registry_trees.py CONTAINERD SEED OBSERVER...

OBSERVER is a command that takes the binary and a file of cases, and prints each case with the
requests that the daemon made. The trees are also migrated, and given and relieved of mirrors.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from confmerge import containerd

sys.path.insert(0, str(Path(__file__).parent.parent))
from pulls import CERTS, MAIN, TABLE, as_observed, files_of, make_node
from sampling import take_sample

REGISTRIES = ["docker.io", "reg.example.test", "reg.example.test:5000", "localhost:5000", "localhost"]
HOSTS = ["a.example.test", "b.example.test:5000", "c.example.test:80", "localhost:5000", "reg.example.test"]
PATHS = ["", "", "", "/", "/v2", "/v2/", "/cache", "/v2/cache", "/x//y/../v2", "/a%20b"]
PKI = "/etc/containerd/pki"
PEMS = {f"{PKI}/ca.pem": "@CA@", f"{PKI}/me.pem": "@CLIENT_CERT@", f"{PKI}/me.key": "@CLIENT_KEY@"}
KEYS = [
    ['capabilities = ["pull"]', 'capabilities = ["PULL", "resolve"]', "capabilities = []"],
    ["skip_verify = true", "skip_verify = false", "SKIP_VERIFY = true", "Skip_verify = true"],
    [f'ca = "{PKI}/ca.pem"', 'ca = ["../../pki/ca.pem"]', "ca = []"],
    [f'client = [["{PKI}/me.pem", "{PKI}/me.key"]]', "client = []"],
    ["override_path = true", "override_path = false"],
    ['header = { x-one = "1", x-two = ["2", "3"] }', 'header.x-one = "4"'],
    ['dial_timeout = "3s"', "insecure = true"],
]
FAULTS = ['ca = "absent.pem"', "ca = 1", 'capabilities = ["fetch"]', "oops", 'header = "x"', "server = 5"]
FAULTS += [f'client = ["{PKI}/me.pem", "{PKI}/me.key"]', 'client = [["x"]]', 'dial_timeout = "soon"']
FAULTS += ['header = { "a b" = "1" }', "header.x = 1", 'override_path = "yes"', 'ca = ""']
ODD_URLS = ["httpcache.example.test", "HTTP://a.example.test", "https://a.example.test:x", "https://a b", ""]
ODD_URLS += ["httpS://a.example.test", "ftp://a.example.test", "https://u:p@a.example.test?x#y", "http:/a"]
ODD_URLS += ["http://[::1]:5000", "https://a.example.test:99999"]


def url(rng, odd=0.0):
    if rng.random() < odd:
        return rng.choice(ODD_URLS)
    return rng.choice(["https://", "https://", "http://", ""]) + rng.choice(HOSTS) + rng.choice(PATHS)


def keys(rng, odd):
    lines = [rng.choice(choices) for choices in KEYS if rng.random() < 0.2]
    return "".join(f"{line}\n" for line in lines + [rng.choice(FAULTS)] * (rng.random() < odd))


def hosts_file(rng, odd):
    text = f'server = "{url(rng, odd)}"\n' * (rng.random() < 0.5) + keys(rng, odd / 2)
    if rng.random() < odd:
        text += rng.choice(["[host]\nx = 1\n", f'[host]\n"{url(rng)}" = {{}}\n', f'[HOST."{url(rng)}"]\n'])
    for name in dict.fromkeys(url(rng, odd) for _ in range(rng.randint(0 if odd else 1, 3))):
        text += f'\n# a mirror\n[host."{name}"]\n' + keys(rng, odd / 2)
    return rng.choice([text, text, text.replace("\n", "\r\n"), text.rstrip("\n")])


def hosts_tree(rng, main, odd):
    files = {MAIN: main, **PEMS}
    names = [*REGISTRIES, "_default", "_default", "reg.example.test_5000_"]
    for name in rng.sample(names, rng.randint(1, 5)):
        folder = f"{'/etc/docker/certs.d' if rng.random() < odd else CERTS}/{name}"
        if rng.random() < 0.2:
            files[f"{folder}/ca.crt"] = "@CA@"
        if rng.random() < 0.85:
            files[f"{folder}/hosts.toml"] = hosts_file(rng, odd)
    return files


def legacy_tree(rng):
    text = "version = 2\n"
    for name in rng.sample([*REGISTRIES, "*", "*"], rng.randint(1, 4)):
        if f'mirrors."{name}"' not in text:
            urls = [url(rng) for _ in range(rng.randint(0, 3))]
            text += (
                f'[{TABLE}.mirrors."{name}"]\nendpoint = {json.dumps(urls + urls[:1] * rng.randint(0, 1))}\n'
            )
    settings = ["insecure_skip_verify = true", f'ca_file = "{PKI}/ca.pem"']
    settings += [f'cert_file = "{PKI}/me.pem"\nkey_file = "{PKI}/me.key"']
    for host in rng.sample([*HOSTS, "registry-1.docker.io"], rng.randint(0, 2)):
        text += f'[{TABLE}.configs."{host}".tls]\n{rng.choice(settings)}\n'
    if rng.random() < 0.3:
        text += f'[{TABLE}.configs."{rng.choice(HOSTS)}".auth]\nusername = "puller"\npassword = "p"\n'
    return {MAIN: text, **PEMS}


def image(rng, registry=None):
    return f"{registry or rng.choice(REGISTRIES)}/team/app{rng.choice([':1', ':1', '@sha256:' + 'ab' * 32])}"


class Cases:
    def __init__(self, release, folder):
        self.release, self.folder = release, Path(folder)
        self.cases, self.predicted, self.promises = [], [], []

    def node(self, files):
        return make_node(Path(tempfile.mkdtemp(dir=self.folder)), files)

    def pull(self, root, image):
        """Note a pull from the node as it is now, and return its number."""
        self.cases.append({"name": str(len(self.cases)), "files": files_of(root), "image": image})
        self.predicted.append(as_observed(image, self.release, root))
        return len(self.cases) - 1

    def migrate(self, rng):
        root = self.node(legacy_tree(rng))
        images = [image(rng, name) for name in rng.sample([*REGISTRIES, *HOSTS, "other.example.test"], 3)]
        before = [self.pull(root, name) for name in images]
        keep = ["localhost", "localhost:5000"]
        containerd.plan_registry_migration(MAIN, self.release, root=root, keep=keep).apply()
        # On 2.x, TLS settings come alive.
        fields = ["requests", "auth", *["tls", "client_cert"] * self.release.startswith("1.")]
        self.promises += [(old, self.pull(root, name), [], fields) for old, name in zip(before, images)]

    def add_and_remove(self, rng, files):
        root, registry = self.node(files), rng.choice(REGISTRIES[:3])
        node, name, original = containerd.Node(self.release, root), image(rng, registry), files_of(root)
        before, fields = self.pull(root, name), ["requests", "tls", "client_cert", "headers", "http_fallback"]
        node.add_mirror("one", registry, "https://one.example.test")
        node.add_mirror("two", registry, containerd.Mirror("https://two.example.test", skip_verify=True))
        self.promises.append((before, self.pull(root, name), ["two", "one"], fields))
        node.remove_mirror("one")
        self.promises.append((before, self.pull(root, name), ["two"], fields))
        node.remove_mirror("two")
        assert files_of(root) == original

    def faults(self, observed):
        for case, predicted, result in zip(self.cases, self.predicted, observed):
            # The observer numbers logins by the challenges, and a host that was met before needs none.
            hosts = [url.split("/")[2] for url in result["requests"]]
            if "@" in case["image"] or len(set(hosts)) < len(hosts):
                predicted["auth"] = result["auth"] = {}
            if predicted != {name: result.get(name) or type(predicted[name])() for name in predicted}:
                yield f"{json.dumps(case)}\n  predicted {predicted}\n  observed {result}"
        for old, new, mirrors, fields in self.promises:
            first = [url.split("/")[2].partition(".")[0] for url in observed[new]["requests"][: len(mirrors)]]
            if first != mirrors or behind(observed[new], len(mirrors), fields) != behind(
                observed[old], 0, fields
            ):
                yield f"{json.dumps(self.cases[new])}\n  before {observed[old]}\n  after {observed[new]}"


def behind(result, count, fields):
    """What was seen of each request after the first `count`."""

    def seen(field, number):
        value = result.get(field, {})
        if field == "requests":
            return value[number]
        return value.get(str(number)) if isinstance(value, dict) else number in value

    numbers = range(count, len(result["requests"]))
    return [[seen(field, number) or None for field in fields] for number in numbers]


def main(binary, seed, *observer):
    rng, release = random.Random(seed), Path(binary).name.removeprefix("containerd-")
    plain = f'version = 2\n[{TABLE}]\nconfig_path = "{CERTS}"\n'
    listed = plain.replace(CERTS, f"{CERTS}:/etc/docker/certs.d")
    local = f'[{TABLE}.configs."a.example.test".auth]\nusername = "puller"\npassword = "p"\n'
    with tempfile.TemporaryDirectory() as folder:
        cases = Cases(release, folder)
        trees = len(take_sample(range(60)))
        for _ in range(trees):
            main = rng.choice([plain, plain, plain, listed, listed + local])
            cases.pull(cases.node(hosts_tree(rng, main, odd=0.15)), image(rng))
        for _ in range(trees // 10):
            cases.migrate(rng)
        for _ in range(trees // 6):
            cases.add_and_remove(rng, hosts_tree(rng, plain, odd=0))
        cases.add_and_remove(rng, {MAIN: "version = 2\n"})
        path = Path(folder, "cases.jsonl")
        path.write_text("".join(json.dumps(case) + "\n" for case in cases.cases))
        lines = subprocess.check_output([*observer, binary, path], text=True).splitlines()
        faults = list(cases.faults([json.loads(line)["results"][release] for line in lines]))
    assert len(lines) == len(cases.cases)
    print(
        *faults,
        f"{release}: {len(lines)} pulls, {len(cases.promises)} after a change, {len(faults)} wrong",
        sep="\n",
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
