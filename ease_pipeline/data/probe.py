"""A probe writes queries that a person can paste, to look at what the gate found. They are shown, and never run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Probe:
    """This holds SQL for the parts of the source.

    A query of the user's is not repeated here, since readers can see checks.

    Attributes:
        source: What follows FROM.
        user: The user's column.
        item: The item's column.
        date: A row's day. None without a time column.
        value: The column of source.value, or else that of source.event. None without either.
        event: The column of source.event, if there is one.
    """

    source: str
    user: str
    item: str
    date: str | None
    value: str | None
    event: str | None

    def top(self, column: str | None, day: str | None = None) -> str:
        """Write a query for the commonest values of a column.

        Args:
            column: Its SQL. None stands for the item.
            day: An ISO date, to count only the rows of that day.
        """
        where = f" WHERE {self.date} = '{day}'" if self.date and day else ""
        counts = f"SELECT {column or self.item}, count(*) FROM {self.source}{where} GROUP BY 1"
        return f"Look with: {counts} ORDER BY 2 DESC LIMIT 10"

    def by_day(self) -> str:
        """Write a query for the rows, users and items of each day, or without times of the whole source."""
        counts = f"count(*), count(DISTINCT {self.user}), count(DISTINCT {self.item}) FROM {self.source}"
        if not self.date:
            return f"Look with: SELECT {counts}"
        return f"Look with: SELECT {self.date}, {counts} GROUP BY 1 ORDER BY 1 DESC"

    def lookalikes(self) -> str:
        """Write a query for the sets of items that most users have in just the same way."""
        sets = f"SELECT {self.user} AS id, array_agg(DISTINCT {self.item}) AS items FROM {self.source} GROUP BY 1"
        return (
            f"Look with: SELECT items, count(*), (array_agg(id))[1:3] FROM ({sets}) AS users "
            "WHERE cardinality(items) > 2 GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
        )
