"""Items' attributes, placements' rules and picks, and what completes a basket get their tables."""

from alembic import op

from ease_pipeline.postgres.migrations import apply_sql
from ease_pipeline.postgres.objects import NEW_FILES

revision = "0012"
down_revision = "0011"

FILES = tuple(path.name for path in NEW_FILES)


def upgrade() -> None:
    for name in FILES:
        apply_sql(op.get_context(), name)
