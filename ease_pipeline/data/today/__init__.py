"""This package holds the SQL that finds the latest rows in the user's tables."""
