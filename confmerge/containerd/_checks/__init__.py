"""containerd's checks. Each reads a `ContainerdLoad`; none loads the config in a way of its own."""
