"""`compare`: many nodes' reports, grouped by what is in effect."""
