"""The local copy of the source's rows, and the matrix R that is built from it."""
