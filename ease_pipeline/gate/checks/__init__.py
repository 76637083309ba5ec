"""The checks stand in one file for each thing that is judged."""
