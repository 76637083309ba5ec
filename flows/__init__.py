"""The Prefect flows. Nothing else in the project imports Prefect."""
