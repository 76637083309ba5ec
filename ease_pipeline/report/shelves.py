"""What a version recommends, in a form that shows no real user."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

SHELF, MOST_COMMON, MOVERS = 6, 10, 6
HISTORY_SIZES = (1, 1, 2, 3)
LEAST_MOVE = 0.01  # of the users


class Shelf(NamedTuple):
    history: list[str]
    entries: list[tuple[str, str | None]]  # each item with its reason


class Move(NamedTuple):
    item: str
    before: float
    after: float


def _made_up_histories(popular: list[tuple[str, list[str]]]) -> list[list[str]]:
    """Of popular items, such that no two histories start from items that are much alike."""
    histories, taken = list[list[str]](), set[str]()
    for item, similar in popular:
        if item not in taken and len(histories) < len(HISTORY_SIZES):
            histories.append([item, *similar][: HISTORY_SIZES[len(histories)]])
            taken |= {item, *similar}
    return histories


def _shares(transaction: Transaction, version: int) -> dict[str, float]:
    return {row["item_id"]: row["share"] for row in transaction.rows("top_ten_shares", version=version)}


@dataclass(frozen=True)
class Shelves:
    examples: list[Shelf] = field(default_factory=list)
    common: list[tuple[str, float]] = field(default_factory=list)  # with the share of top tens that hold each
    compared_with: int | None = None
    came: list[Move] = field(default_factory=list)
    went: list[Move] = field(default_factory=list)

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry, version: Version) -> Self:
        """Beside the live version, or if this is that, beside the one that readers had before."""
        number = version.version
        if not version.has_lists:
            return cls()
        popular = [(row["item_id"], row["similar"]) for row in transaction.rows("popular_with_similar", version=number)]
        query = "shelf_now" if transaction.value("has_relation", name="version_scoring") else "shelf_for_items"
        examples = [
            Shelf(
                history,
                [
                    (row["item_id"], row["because_item_id"])
                    for row in transaction.rows(query, items=history, k=SHELF, version=number)
                ],
            )
            for history in _made_up_histories(popular)
        ]
        now = _shares(transaction, number)
        common = list(now.items())[:MOST_COMMON]
        kept = [each.version for each in registry.kept if each.version != number]
        earlier = (row["version"] for row in transaction.rows("switches"))
        if (other := next((each for each in (registry.live_number, *earlier) if each in kept), None)) is None:
            return cls(examples, common)
        then = _shares(transaction, other)
        moves = sorted(
            (Move(item, then.get(item, 0), now.get(item, 0)) for item in now | then),
            key=lambda each: each.before - each.after,
        )
        came = [each for each in moves[:MOVERS] if each.after - each.before >= LEAST_MOVE]
        went = [each for each in moves[::-1][:MOVERS] if each.before - each.after >= LEAST_MOVE]
        return cls(examples, common, other, came, went)

    @property
    def items(self) -> list[str]:
        shown = [item for shelf in self.examples for item in (*shelf.history, *(item for item, _ in shelf.entries))]
        return sorted({*shown, *dict(self.common), *(each.item for each in (*self.came, *self.went))})
