"""The judges of `.ci/score`. Each takes a case and a variant, and returns a difference or None."""
