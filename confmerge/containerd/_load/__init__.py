"""One release's load of one tree, as `containerd config dump` does it."""
