"""From the user's table to the dataset that models learn from."""
