"""The HTTP API gets its copy of items' names and pictures, and its receipts."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    apply_sql(op.get_context(), "0013_http.sql")
