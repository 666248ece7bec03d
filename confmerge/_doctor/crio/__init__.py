"""`doctor` on a node whose runtime is CRI-O."""
