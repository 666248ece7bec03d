"""Bounds on CNI input, beside the general ones. docs/cni.md states them for users."""

VALUES = 250_000  # in all the JSON and YAML of one run, with aliases expanded
REPEATED_KEYS = 100  # reported for one text
POD_VALUES = 20_000  # in an annotation, and in the plugin configs of one pod, for each attachment
RUN_VALUES = 500_000  # the same, over all pods
POD_STEPS = 200_000  # routes that the plugins of one pod look through
