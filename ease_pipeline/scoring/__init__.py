"""What a reader gets: scores, lists and reasons, from a model and its signals."""
