"""This package makes what a reader gets from a model and its signals: scores, lists and reasons."""
