"""The log of what was shown, and what follows from it."""
