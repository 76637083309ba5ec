"""Versions and their artifacts."""
