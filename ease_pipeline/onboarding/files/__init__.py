"""`ease load` turns a file into a table."""
