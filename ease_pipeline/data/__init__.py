"""This package turns the user's table into the dataset that models learn from."""
