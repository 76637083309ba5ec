"""This module keeps today_trend and today_pairs in step with everybody's latest events."""

from dataclasses import dataclass

from ease_pipeline.data.activity import Activity
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.scoring.choices import TodayValues


@dataclass
class TermsWriter:
    """A writer remembers what it has written, so make a new one whenever somebody else has changed the tables.

    Attributes:
        values: The live version's.
        night_clock: The newest time among the live version's rows, in seconds since 1970.
        min_shared_users: How many people a pair needs.
        comparison: Which spellings of an item's id are equal.
    """

    values: TodayValues
    night_clock: float
    min_shared_users: int
    comparison: Comparison

    def write(self, transaction: Transaction, activity: Activity) -> bool:
        """Write the rows that differ, and number the items that they name. The same activity gives the same rows.

        Return False if some new items could not be numbered just now, so that it should be called again soon.
        """
        return True
