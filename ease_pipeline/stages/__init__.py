"""The steps of each command, as plain functions. The flows put them in order."""
