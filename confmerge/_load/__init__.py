"""One load of any program: which files are read and in which order, and the `Config` that comes of them."""
