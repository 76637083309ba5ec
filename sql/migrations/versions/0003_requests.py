"""Scoring during a request, pairs from baskets, and pins."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for part in ("tables", "candidates", "live_scores", "functions"):
        apply_sql(op.get_context(), f"0003_{part}.sql")
