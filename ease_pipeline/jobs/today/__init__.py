"""This package reads the rows and events that have come since the night, into the tables that requests use."""
