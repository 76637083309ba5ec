"""Examples show what a version recommends, without showing any real user."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

LIST_LENGTH, MOST_COMMON, MOVERS = 6, 10, 6
SAMPLED_USERS = 2000
HISTORY_SIZES = (1, 1, 2, 3)
LEAST_MOVE = 0.01  # An item has moved if this share of the users gained or lost it.


class ExampleList(NamedTuple):
    history: list[str]
    entries: list[tuple[str, str | None]]  # each item with its reason


class Move(NamedTuple):
    item: str
    before: float
    after: float


def _made_up_histories(popular: list[tuple[str, list[str]]]) -> list[list[str]]:
    """Make up a few histories of popular items, such that no two start from items that are much alike."""
    histories, taken = list[list[str]](), set[str]()
    for item, similar in popular:
        if item not in taken and len(histories) < len(HISTORY_SIZES):
            histories.append([item, *similar][: HISTORY_SIZES[len(histories)]])
            taken |= {item, *similar}
    return histories


def _shares(transaction: Transaction, version: int) -> dict[str, float]:
    """Give each item's share of the top tens of a sample of users, the commonest first."""
    lists = transaction.rows("sampled_lists", version=version, users=SAMPLED_USERS, depth=10)
    counts = Counter(sorted(item for row in lists for item in row["item_ids"]))
    return {item: count / len(lists) for item, count in counts.most_common()}


@dataclass(frozen=True)
class Examples:
    lists: list[ExampleList] = field(default_factory=list)
    common: list[tuple[str, float]] = field(default_factory=list)  # with the share of top tens that hold each
    compared_with: int | None = None
    came: list[Move] = field(default_factory=list)
    went: list[Move] = field(default_factory=list)

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry, version: Version) -> Self:
        """Read a version's examples, and compare it with the live version.

        The live version is compared with the one before it.
        """
        number = version.version
        if not version.has_lists:
            return cls()
        popular = [(row["item_id"], row["similar"]) for row in transaction.rows("popular_with_similar", version=number)]
        examples = [
            ExampleList(
                history,
                [
                    (row["item_id"], row["because_item_id"])
                    for row in transaction.rows("example_list", items=history, k=LIST_LENGTH, version=number)
                ],
            )
            for history in _made_up_histories(popular)
        ]
        now = _shares(transaction, number)
        common = list(now.items())[:MOST_COMMON]
        kept = [record.version for record in registry.kept if record.version != number]
        earlier = (row["version"] for row in transaction.rows("switches"))
        other = next((shown for shown in (registry.live_number, *earlier) if shown in kept), None)
        if other is None:
            return cls(examples, common)
        then = _shares(transaction, other)
        moves = sorted(
            (Move(item, then.get(item, 0), now.get(item, 0)) for item in now | then),
            key=lambda move: move.before - move.after,
        )
        came = [move for move in moves[:MOVERS] if move.after - move.before >= LEAST_MOVE]
        went = [move for move in moves[::-1][:MOVERS] if move.before - move.after >= LEAST_MOVE]
        return cls(examples, common, other, came, went)

    @property
    def items(self) -> list[str]:
        shown = [item for example in self.lists for item in (*example.history, *(item for item, _ in example.entries))]
        return sorted({*shown, *dict(self.common), *(move.item for move in (*self.came, *self.went))})
