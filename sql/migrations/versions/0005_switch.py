"""The views and functions turn to the new tables. They are defined after the revision, so it has no work of its own."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
