"""Nodes with registry settings, and predicted pulls in the form in which real ones are recorded."""

import json
from pathlib import Path

from confmerge import ConfigError, containerd

MAIN = "/etc/containerd/config.toml"
CERTS = "/etc/containerd/certs.d"
TABLE = 'plugins."io.containerd.grpc.v1.cri".registry'
# confmerge looks only at the armour. For a real daemon, the observer puts real ones in.
PEMS = {
    name: f"-----BEGIN {kind}-----\nMII{number}\n-----END {kind}-----\n"
    for number, (name, kind) in enumerate(
        {"@CA@": "CERTIFICATE", "@CLIENT_CERT@": "CERTIFICATE", "@CLIENT_KEY@": "EC PRIVATE KEY"}.items()
    )
}
_NOT_BASE64 = "auth is not padded base64"
# Credentials, and why they cannot log in. real/registry_logins.py tries each on a real daemon.
LOGINS = {
    "both": ({"username": "u", "password": "hunter2", "auth": "!"}, None),
    "encoded": ({"auth": "dTpw"}, None),
    "line breaks": ({"auth": "dT\r\npw\n"}, None),
    "stray last bits": ({"auth": "dXM6cB=="}, None),
    "a password beside auth": ({"password": "hunter2", "auth": "dTpw"}, None),
    "not encoded": ({"auth": "u:hunter2"}, _NOT_BASE64),
    "no padding": ({"auth": "dXM6cA"}, _NOT_BASE64),
    "more padding": ({"auth": "dTpw="}, _NOT_BASE64),
    "text after the padding": ({"auth": "dXM6cA==dTpw"}, _NOT_BASE64),
    "a space": ({"auth": "dTpw "}, _NOT_BASE64),
    "the URL alphabet": ({"auth": "dTo-Pj4_Pz8="}, _NOT_BASE64),
    "no colon": ({"auth": "dG9rZW4="}, "auth decodes to text without a colon"),
    "nothing after the colon": ({"auth": "dTo="}, "auth decodes to a user without a password"),
    "a username alone": ({"username": "u"}, "this username has no password"),
    "a password alone": ({"password": "hunter2"}, "a password with no username is never sent"),
    "a username beside auth": ({"username": "u", "auth": "dTpw"}, "a username with no password hides auth"),
}


def with_login(login, table='configs."apps.example".auth'):
    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in login.items())
    return f"version = 2\n[{TABLE}.{table}]\n{lines}"


def make_node(root, files):
    for name, text in files.items():
        for placeholder, pem in PEMS.items():
            text = text.replace(placeholder, pem)
        path = Path(f"{root}{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return root


def files_of(root):
    placeholders = {pem: name for name, pem in PEMS.items()}
    texts = {
        f"/{path.relative_to(root)}": path.read_bytes().decode() for path in root.rglob("*") if path.is_file()
    }
    return {name: placeholders.get(text, text) for name, text in texts.items()}


def as_observed(image, release, root):
    try:
        endpoints = dict(enumerate(containerd.resolve_image(image, MAIN, release, root=root).endpoints))
    except ConfigError:
        endpoints = {}
    return {
        "requests": [one.url for one in endpoints.values()],
        "tls": {
            str(n): "skip" if one.skip_verify else "ca"
            for n, one in endpoints.items()
            if one.skip_verify or one.ca
        },
        "client_cert": [n for n, one in endpoints.items() if one.client],
        "http_fallback": [n for n, one in endpoints.items() if one.http_fallback],
        "headers": {
            str(n): {name.lower(): values for name, values in one.headers.items()}
            for n, one in endpoints.items()
            if one.headers
        },
        "auth": {str(n): one.credentials["username"] for n, one in endpoints.items() if one.credentials},
    }
