"""The file formats: each parses a text into values with positions, and writes values as text."""
