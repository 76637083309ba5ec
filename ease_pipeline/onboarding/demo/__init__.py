"""`ease demo` runs a generated shop in a database of its own."""
