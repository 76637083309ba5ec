"""This module finds out whether the source's revenue is in several currencies."""

import re
from dataclasses import dataclass

import pyarrow as pa

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.source.schema import Category, Column

CURRENCY_NAME = re.compile(r"(currency|(?<![a-z])ccy)[ _]?(code|id|iso|isocode|iso_code)?$", re.IGNORECASE)
CURRENCY_CATEGORIES = (Category.STRING, Category.ENUM, Category.NUMBER, Category.USER_DEFINED)


def currency_column(columns: list[Column]) -> Column | None:
    """Find the column that names each row's currency. Of several, the plainest name wins."""
    named = [
        column for column in columns if CURRENCY_NAME.search(column.name) and column.category in CURRENCY_CATEGORIES
    ]
    return min(named, key=lambda column: len(column.name), default=None)


@dataclass(frozen=True)
class Currencies:
    """This says which currencies the source has on which days.

    Attributes:
        column: The name of the column that holds them.
        by_day: The fingerprints, which have each day's first and last currency by the alphabet.
    """

    column: str
    by_day: pa.Table

    def since(self, seconds: float) -> list[str]:
        """Name some of the currencies from that time on: two or more, if there are several."""
        days = self.by_day.filter(self.by_day["partition"].to_numpy() >= seconds // DAY)
        return sorted({*days["first_currency"].to_pylist(), *days["last_currency"].to_pylist()} - {None})
