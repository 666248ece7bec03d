"""One load of any program: which files are read, in which order, and the `Config` that results."""
