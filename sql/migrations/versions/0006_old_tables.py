"""The tables and functions that only earlier releases used are no longer needed.

Readers may still be inside them, so a later transaction drops them, as a pending step of the upgrade.
"""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
