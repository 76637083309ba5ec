"""This module tells requests which ids stand for many people, so that they mix no strangers' latest events."""

from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.database import Transaction


def write_shared_ids(transaction: Transaction, data: Dataset, comparison: Comparison) -> None:
    """Make shared_users and shared_visitors hold those of tonight's data. `comparison` is that of the users' ids."""
    digests = comparison.comparable(data.crowds).digests() if data.crowds else []
    visitors = [] if data.placeholders is None else data.placeholders.tolist()
    transaction.run("write_shared_users", digests=digests)
    transaction.run("write_shared_visitors", visitors=visitors)
