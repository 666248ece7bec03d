"""Findings, the one runner of checks, and the checks that hold for any program."""
