"""Rules, the merge, and the record of what was lost."""
