"""Edits of people's TOML text, each parsed back and compared before anybody writes it."""
