"""A cursor says how far one origin has been read. It is committed with the last of the rows that it covers."""

from dataclasses import asdict, dataclass, field

from ease_pipeline.postgres.database import Transaction


@dataclass(frozen=True)
class Cursor:
    """This is a row of today_cursors, whose comments describe the fields.

    Attributes:
        age: How many seconds before it was read from there it had been written.
    """

    origin: str
    basis: str
    oldest: float
    crowded_until: float
    newest: float
    newest_rows: int
    vagueness: float
    pause: float = field(compare=False)
    age: float = field(default=0.0, compare=False)


def read_cursors(transaction: Transaction) -> dict[str, Cursor]:
    return {row["origin"]: Cursor(**row) for row in transaction.rows("stored_cursors")}


def write_cursors(transaction: Transaction, cursors: dict[str, Cursor], stored: dict[str, Cursor]) -> None:
    """Write the cursors that differ from the stored ones, and delete those that have gone."""
    for name in stored.keys() - cursors.keys():
        transaction.run("delete_cursor", origin=name)
    for name, cursor in cursors.items():
        if cursor != stored.get(name):
            transaction.run("record_cursor", **asdict(cursor))
