"""Limits on CNI input, beside those in `_model/limits.py`. docs/reference/cni.md lists them for users."""

VALUES = 250_000  # values in all the JSON and YAML of one run, with aliases expanded
REPEATED_KEYS = 100  # duplicate keys that are reported for one file or embedded JSON string
# Values in one embedded JSON string, and in one pod's plugin configs. A config counts once per attachment.
POD_VALUES = 20_000
RUN_VALUES = 500_000  # values in the plugin configs of all pods together
POD_STEPS = 200_000  # routes that the plugins of one pod look through
