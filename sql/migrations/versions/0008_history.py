"""The schema remembers what was live, what was withdrawn or refused lately, and the bans of erased users."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0008"
down_revision = "0007"
NEW_VIEWS_AND_FUNCTIONS = ["bans_of", "user_digest"]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    apply_sql(op.get_context(), "0008_history.sql")
