"""This package reads each further kind of event, and keeps its recent days."""
