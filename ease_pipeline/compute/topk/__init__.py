"""Choosing the best k items for each user."""
