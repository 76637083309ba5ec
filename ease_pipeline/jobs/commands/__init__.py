"""The commands that are no part of a night."""
