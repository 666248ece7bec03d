"""`confmerge migrate`: rewriting people's files in another config version."""
