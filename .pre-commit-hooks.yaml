- id: confmerge-check
  name: confmerge check
  description: Find what stops containerd, and the settings that it silently ignores.
  entry: confmerge check --changed
  language: python
  # Main files, drop-ins and hosts.toml files. Those of other programs are passed over.
  files: (^|/)(containerd|hosts|containerd/.*|.*\.d/.*)\.toml$
  # pre-commit passes neither deleted files nor, unless told, symlinks.
  always_run: true
  types: []
  require_serial: true
