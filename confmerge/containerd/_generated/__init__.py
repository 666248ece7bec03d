"""The file that confmerge generates on containerd 1.x, which replaces plugin tables whole."""
