"""Splits, metrics, tuning, and the checks of the gate."""
