"""Today's events, and the terms that they add to a score, get their tables."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0011"
down_revision = "0010"

FILES = (
    "0011_terms.sql",
    "0011_refusals.sql",
    "0011_events.sql",
    "0011_requests.sql",
)


def upgrade() -> None:
    for name in FILES:
        apply_sql(op.get_context(), name)
