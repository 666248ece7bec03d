"""Planners: each works out the writes of one command, and returns them as a `Draft`."""
