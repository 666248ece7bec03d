"""The data that every load works on: errors, keys, sources, the traced tree, the merge, and credentials."""
