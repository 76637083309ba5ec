"""`ease demo`: a generated shop in a database of its own."""
