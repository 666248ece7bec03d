"""What is particular to each Kubernetes distribution and node image. All facts are rows of `table.py`."""
