"""`ease load`: a file becomes a table."""
