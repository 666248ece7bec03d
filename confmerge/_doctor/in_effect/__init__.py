"""The `settings` of a report: what is in effect on a node, in one spelling, so that nodes can be compared."""
