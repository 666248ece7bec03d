"""`install`, `remove` and `sync`: the drop-ins that confmerge keeps on a node."""
