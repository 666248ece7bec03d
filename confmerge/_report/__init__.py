"""What a caller gets back: a config, explanations, changes and findings."""
