"""Connections, the run lock, migrations and the embedded server."""
