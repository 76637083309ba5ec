"""The gate's steps. The data is screened before anything learns from it; the model and its lists are judged after."""
