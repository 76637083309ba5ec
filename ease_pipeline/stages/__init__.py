"""The night's steps. `night.py` puts them in order."""
