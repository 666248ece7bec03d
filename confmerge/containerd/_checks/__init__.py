"""The checks. Each reads one release's prediction, and none loads in a way of its own."""
