"""This package holds what every layer may use: errors, settings, units, files and array types."""
