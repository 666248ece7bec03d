"""CRI-O: its load, its settings in force, and the faults that its files alone show."""
