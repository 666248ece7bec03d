"""The model of where images are pulled from: hosts.toml files, and the older `mirrors` and `configs`.

Start at `endpoints.py`, which the other modules build on. A "root" here is a folder that `config_path` names,
such as /etc/containerd/certs.d; it holds one folder for each registry. The `mirror*` modules read and render
what `registry add` writes.
"""
