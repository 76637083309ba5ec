"""This package chooses the best k items for each user."""
