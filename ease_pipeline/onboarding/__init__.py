"""This package gets people started, with the demo, loading a file and proposing settings."""
