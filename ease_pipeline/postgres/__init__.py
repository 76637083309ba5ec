"""This package holds connections, the run lock, migrations and the embedded server."""
