- id: confmerge-check
  name: confmerge check
  description: Find what stops containerd, and the settings that it silently ignores.
  entry: confmerge check
  language: python
  # Main files only: a drop-in is checked through the file that imports it.
  files: (^|/)containerd(/config)?\.toml$
