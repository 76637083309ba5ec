"""This package does the work of each command.

`night.py` puts a night's steps in order, and each step has a file of its name.
"""
