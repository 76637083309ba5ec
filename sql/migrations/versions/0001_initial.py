"""The registry, the lists, and what readers use."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0001"
down_revision = None


def upgrade() -> None:
    for part in ("registry", "lists", "functions", "comments"):
        apply_sql(op.get_context(), f"0001_{part}.sql")
