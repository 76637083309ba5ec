"""Copies of the database, publications, and ids that have several spellings."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for part in ("installation", "functions"):
        apply_sql(op.get_context(), f"0002_{part}.sql")
