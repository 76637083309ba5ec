"""The tables and functions that only earlier releases used are dropped."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0006"
down_revision = "0005"
DROPPED_FUNCTIONS = ["item_numbers", "live_scores", "popular_fill"]


def upgrade() -> None:
    apply_sql(op.get_context(), "0006_old_tables.sql")
