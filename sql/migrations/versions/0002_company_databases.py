"""Copies of the database, publications, and ids that have several spellings."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0002"
down_revision = "0001"
NEW_VIEWS_AND_FUNCTIONS = ["comparable_user", "comparable_item", "comparable_items"]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    apply_sql(op.get_context(), "0002_installation.sql")
