"""A mirror's certificates lie in certs.d, on a node that does not read that folder yet."""

import pytest
from pulls import CERTS, MAIN, make_node

from confmerge import ConfigError, containerd
from confmerge.containerd import Mirror, Node

URL = "https://m.corp"


def node_with(root, files):
    return Node("1.7", make_node(root, {MAIN: "version = 2\n"} | files))


@pytest.mark.parametrize("folder", ["docker.io", "m.corp"])
def test_the_mirrors_own_ca_is_no_obstacle(tmp_path, folder):
    ca = f"{CERTS}/{folder}/ca.crt"
    node, mirror = node_with(tmp_path, {ca: "@CA@"}), Mirror(URL, ca=ca)
    assert node.add_mirror("a", "docker.io", mirror).changed
    first = containerd.resolve_image("app", MAIN, "1.7", root=tmp_path).endpoints[0]
    assert (first.url.startswith(URL), first.ca) == (True, (ca,))
    assert not node.add_mirror("a", "docker.io", mirror).changed
    assert node.remove_mirror("a").changed
    assert (node.status().mirrors, (tmp_path / ca[1:]).exists()) == ([], True)


@pytest.mark.parametrize(
    ("name", "options"),
    [("quay.io/ca.crt", {}), ("_default/ca.crt", {}), ("docker.io/ca.crt", {"capabilities": ["pull"]})],
)
def test_a_ca_that_others_would_come_to_trust_is_told_where_to_go(tmp_path, name, options):
    ca = f"{CERTS}/{name}"
    with pytest.raises(ConfigError) as caught:
        node_with(tmp_path, {ca: "@CA@"}).add_mirror("a", "docker.io", Mirror(URL, ca=ca, **options))
    assert (caught.value.code, caught.value.file) == ("side-effect", ca)
    assert "such as to /etc/containerd/ca.crt" in caught.value.help


def test_a_client_certificate_is_not_shown_to_the_mirrored_registry(tmp_path):
    cert, key = f"{CERTS}/docker.io/me.cert", f"{CERTS}/docker.io/me.key"
    node = node_with(tmp_path, {cert: "@CLIENT_CERT@", key: "@CLIENT_KEY@"})
    with pytest.raises(ConfigError) as caught:
        node.add_mirror("a", "docker.io", Mirror(URL, client_cert=cert, client_key=key))
    assert (caught.value.code, caught.value.file) == ("side-effect", cert)


def test_another_certificate_beside_the_mirrors_is_named(tmp_path):
    ca, other = f"{CERTS}/m.corp/ca.crt", f"{CERTS}/m.corp/old.crt"
    with pytest.raises(ConfigError) as caught:
        node_with(tmp_path, {ca: "@CA@", other: "@CA@"}).add_mirror("a", "docker.io", Mirror(URL, ca=ca))
    assert (caught.value.file, caught.value.help.endswith(f"move it out of {CERTS}")) == (other, True)
