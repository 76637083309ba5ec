"""A ledger keeps what was counted, experiments know when they were in force, and log_shown has a result."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    # The experiments come last, because they take a lock that readers wait for.
    for part in ("ledger", "log_shown", "experiments"):
        apply_sql(op.get_context(), f"0007_{part}.sql")
