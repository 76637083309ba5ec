"""The steps of a night. Each has a file of its name."""
