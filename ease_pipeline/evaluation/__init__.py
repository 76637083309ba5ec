"""Splits and metrics, and the models side by side."""
