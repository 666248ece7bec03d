"""Which files a program loads, and in which order."""
