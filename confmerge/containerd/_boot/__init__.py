"""What stops the daemon or its plugins after the config has loaded."""
