"""All lists share one path, a visit's gains have names, and the schema records which views and functions it has."""

from alembic import op
from sqlalchemy import text

from ease_pipeline.postgres.migrations import apply_sql

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    context = op.get_context()
    apply_sql(context, "0009_requests.sql")
    # Each earlier revision claimed the names of its views and functions.
    assert context.script is not None
    claimed: set[str] = set()
    for earlier in context.script.walk_revisions():
        claimed.update(getattr(earlier.module, "NEW_VIEWS_AND_FUNCTIONS", []))
    op.get_bind().execute(text("UPDATE definition_records SET names = :names"), {"names": sorted(claimed)})
