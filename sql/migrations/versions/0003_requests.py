"""Scoring during a request, pairs from baskets, and pins."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql, claim_names

revision = "0003"
down_revision = "0002"
NEW_VIEWS_AND_FUNCTIONS = [
    "bought_together",
    "recommend_now",
    "rank_items",
    "recommend_again",
    "audience",
    "given_items",
    "item_numbers",
    "live_scores",
    "marked",
    "place_of",
    "scoring_of",
    "within_caps",
]


def upgrade() -> None:
    claim_names(op.get_context(), NEW_VIEWS_AND_FUNCTIONS)
    for part in ("tables", "types"):
        apply_sql(op.get_context(), f"0003_{part}.sql")
