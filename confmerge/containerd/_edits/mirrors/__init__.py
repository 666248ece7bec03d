"""`registry add` and `registry remove`: mirrors in hosts.toml files."""
