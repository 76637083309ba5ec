"""This package converts what an earlier release stored, once. No other code knows an earlier format."""
