"""Proven changes to any program's files: plans, proofs and marks."""
