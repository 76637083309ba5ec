"""Items' attributes, placements' rules and picks, and what completes a basket get their tables."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql

revision = "0012"
down_revision = "0011"

FILES = (
    "0012_attributes.sql",
    "0012_baskets.sql",
    "0012_new_arrivals.sql",
    "0012_picks.sql",
    "0012_rule_requests.sql",
    "0012_whole_pages.sql",
)


def upgrade() -> None:
    for name in FILES:
        apply_sql(op.get_context(), name)
