"""This package splits the rows, computes metrics, and sets the models side by side."""
