"""What is known about each containerd release, as data."""
