"""This package holds the Prefect flows. Nothing else in the project imports Prefect."""

if __name__ != "ease_pipeline.flows":  # A second copy of these modules would have its own flows and context.
    raise ImportError(f"Import ease_pipeline.flows, not {__name__}.")
