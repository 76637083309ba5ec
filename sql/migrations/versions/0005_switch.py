"""The views and functions turn to the new tables. They are defined after the last revision, so this one has no work."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
