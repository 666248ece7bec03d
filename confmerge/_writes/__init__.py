"""Change any program's config files safely: prove a change in memory, write it, and undo it on failure."""
