"""The registry and the lists."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0001"
down_revision = None
NEW_VIEWS_AND_FUNCTIONS = [
    "recommendations",
    "similar_items",
    "popular_items",
    "model_versions",
    "checks",
    "run_history",
    "live_metrics",
    "recommend",
    "recommend_for_items",
    "popular_fill",
    "readable_version",
]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    for part in ("registry", "lists", "comments"):
        apply_sql(op.get_context(), f"0001_{part}.sql")
