"""Which files are the schema's own, standing warnings, and indexes for a long history."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0004"
down_revision = "0003"
NEW_VIEWS_AND_FUNCTIONS = ["request_sources", "weighted_terms"]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    apply_sql(op.get_context(), "0004_tables.sql")
