"""The local copy of the source's rows, and keeping it up to date."""
