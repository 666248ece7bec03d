"""Nodes with registry settings, and predicted pulls in the form in which real ones are recorded."""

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
