"""Getting started: the demo, loading a file, and proposing settings."""
