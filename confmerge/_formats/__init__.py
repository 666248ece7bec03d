"""Text to traced values, and back."""
