"""This package keeps the interaction store, our copy of the source's rows, up to date."""
