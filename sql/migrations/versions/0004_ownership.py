"""Which files are the schema's own, standing warnings, and indexes for a long history."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    apply_sql(op.get_context(), "0004_tables.sql")
