"""Errors, keys, limits, sources, the traced tree and redaction: what every other package uses."""
