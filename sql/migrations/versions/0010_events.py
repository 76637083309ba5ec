"""Signs of interest, visitors and clicks get their tables."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0010"
down_revision = "0009"

FILES = (
    "0010_interests.sql",
    "0010_kinds.sql",
    "0010_log.sql",
    "0010_requests.sql",
    "0010_visitors.sql",
)


def upgrade() -> None:
    for name in FILES:
        apply_sql(op.get_context(), name)
