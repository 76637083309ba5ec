"""This package does the work of each command. `night/order.py` puts a night's steps in order."""
