"""Changing a node: `install`, `remove` and `sync`."""
