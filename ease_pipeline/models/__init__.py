"""This package holds EASE and the baselines. They take arrays and give arrays."""
