"""This package multiplies by a dense matrix, a panel at a time.

A panel is as many of its columns as stay in the cache.
"""
