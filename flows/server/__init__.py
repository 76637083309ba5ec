"""This package finds or starts the Prefect server that flows report to.

Nothing here imports Prefect until it runs as the server.
"""
