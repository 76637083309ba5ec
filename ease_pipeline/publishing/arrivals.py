"""An arrival is an item that has joined the catalogue or a category since a version was made.

Today's events can bring it into a list. So it gets a row in the version's item_terms, by which every request obeys its
boost and its caps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import column_sums, entry_rows, row_sizes
from ease_pipeline.core.arrays import ItemValues, Mask, Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.settings import PublishSettings, Settings
from ease_pipeline.data.ids import Ids
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.numbering import Numbering
from ease_pipeline.publishing.rules import boost_of, caps_of
from ease_pipeline.scoring.caps import Caps

FIRST_BY_DAY = 2**30  # No standing and no group of a night has so large a number.


def catalog_keys(settings: Settings) -> str:
    """Digest the keys that give items their boosts and caps. An edit of one must pass the gate before it counts."""
    return digest(
        settings.catalog.model_dump(include={"table", "query", "item", "family", "boost"}),
        settings.publish.model_dump(include={"categories", "category_cap", "family_cap"}),
    )


def _of_numbered(answer: list[Ids] | None, numbering: Numbering) -> list[Ids] | None:
    """Keep an answer's rows whose items have numbers, and spell those as numbered_items does."""
    if answer is None:
        return None
    items, values = answer
    rows = numbering.rows_of(items)
    kept = np.flatnonzero(rows >= 0)
    return [numbering.ids.take(rows[kept]), values.take(kept)]


@dataclass(frozen=True, eq=False)
class CatalogNow:
    """This is what the catalogue and the categories now say of the numbered items.

    Attributes:
        settings: They have the caps.
        numbers: Each item's number.
        boost: Each item's boost.
        caps: The items' groups, or None if they have none.
    """

    settings: PublishSettings
    numbers: Positions
    boost: ItemValues
    caps: Caps | None

    @classmethod
    def of(cls, settings: PublishSettings, numbering: Numbering, answers: dict[str, list[Ids]]) -> Self:
        """Take the answers for "category", "family" and "boost", as far as their queries are set."""
        categories = _of_numbered(answers.get("category"), numbering)
        families = _of_numbered(answers.get("family"), numbering)
        boosts = _of_numbered(answers.get("boost"), numbering)
        return cls(
            settings=settings,
            numbers=numbering.numbers,
            boost=boost_of(boosts, numbering.ids) if boosts else np.ones(len(numbering.ids), np.float32),
            caps=caps_of(settings, categories, families, numbering.ids),
        )

    def _write_groups(self, transaction: Transaction, version: int, caps: Caps, is_arrival: Mask) -> None:
        has_grown = column_sums(caps.groups[np.flatnonzero(is_arrival)]) > 0
        entries = np.flatnonzero(has_grown[caps.groups.indices])
        columns = caps.groups.indices[entries]
        signs = np.where(columns < caps.first_family, 1, -1)
        transaction.run(
            "group_arrivals",
            version=version,
            first=FIRST_BY_DAY,
            numbers=self.numbers[entry_rows(caps.groups)[entries]].tolist(),
            labels=(signs * (FIRST_BY_DAY + columns)).tolist(),
            category_cap=self.settings.category_cap or 0,
            family_cap=self.settings.family_cap,
        )

    def write_arrivals(self, transaction: Transaction, version: int) -> None:
        """Write a version's arrivals in place of the earlier ones. The caller has taken the turn of RULING."""
        transaction.run("delete_arrivals", version=version, first=FIRST_BY_DAY)
        matters = self.boost != 1
        if self.caps:
            matters |= row_sizes(self.caps.groups) > 0
        is_arrival = matters & ~np.isin(self.numbers, transaction.value("numbers_with_terms", version=version))
        if not is_arrival.any():
            return
        transaction.run(
            "add_arrivals",
            version=version,
            first=FIRST_BY_DAY,
            numbers=self.numbers[is_arrival].tolist(),
            boosts=self.boost[is_arrival].tolist(),
        )
        if self.caps:
            self._write_groups(transaction, version, self.caps, is_arrival)
