"""Examples show what a version recommends, without showing any real user."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

LIST_LENGTH, MOST_COMMON, MOVERS = 6, 10, 20
SAMPLED_USERS = 2000
HISTORY_SIZES = (1, 1, 2, 3)
LEAST_MOVE = 0.02  # An item that stays has risen or fallen if this share of the users gained or lost it.


class ExampleList(NamedTuple):
    history: list[str]
    entries: list[tuple[str, str | None]]  # each item with its reason


class Move(NamedTuple):
    item: str
    before: float
    after: float


def made_up_histories(transaction: Transaction, version: int) -> list[list[str]]:
    """Make up a few histories of popular items, such that no two start from items that are much alike."""
    histories, taken = list[list[str]](), set[str]()
    for row in transaction.rows("popular_with_similar", version=version):
        item, similar = row["item_id"], row["similar"]
        if item not in taken and len(histories) < len(HISTORY_SIZES):
            histories.append([item, *similar][: HISTORY_SIZES[len(histories)]])
            taken |= {item, *similar}
    return histories


def example_list(transaction: Transaction, history: list[str], version: int) -> ExampleList:
    rows = transaction.rows("example_list", items=history, k=LIST_LENGTH, version=version)
    return ExampleList(history, [(row["item_id"], row["because_item_id"]) for row in rows])


def top_ten_shares(transaction: Transaction, version: int) -> dict[str, float]:
    """Give each item's share of the top tens of a sample of users, the commonest first."""
    rows = transaction.rows("top_ten_shares", version=version, users=SAMPLED_USERS)
    return {row["item_id"]: row["share"] for row in rows}


@dataclass(frozen=True)
class Moves:
    title: str
    shown: list[Move]
    count: int


def moves_between(then: dict[str, float], now: dict[str, float]) -> list[Moves]:
    """Sort the items that moved into four kinds. Only one that is in no top ten at all is out."""
    moves = [Move(item, then.get(item, 0), now.get(item, 0)) for item in now | then]
    moves.sort(key=lambda move: -abs(move.after - move.before))
    kinds = {
        "Came in": [move for move in moves if not move.before],
        "Went out": [move for move in moves if not move.after],
        "Rose": [move for move in moves if move.before and move.after - move.before >= LEAST_MOVE],
        "Fell": [move for move in moves if move.after and move.before - move.after >= LEAST_MOVE],
    }
    return [Moves(title, found[:MOVERS], len(found)) for title, found in kinds.items()]


def predecessor(registry: Registry, version: Version) -> Version | None:
    """Find the version that this one took the place of, or would. It is always an earlier one."""
    if (live := registry.live) and live.version < version.version and not version.was_rolled_back:
        return live
    earlier = [kept for kept in registry.kept if kept.version < version.version and kept.status == "published"]
    return max(
        earlier, key=lambda kept: (version.was_rolled_back or not kept.was_rolled_back, kept.version), default=None
    )


@dataclass(frozen=True)
class Examples:
    lists: list[ExampleList] = field(default_factory=list)
    common: list[tuple[str, float]] = field(default_factory=list)  # with the share of top tens that hold each
    compared_with: int | None = None
    moves: list[Moves] = field(default_factory=list)

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry, version: Version) -> Self:
        number = version.version
        if not version.has_lists:
            return cls()
        examples = [example_list(transaction, history, number) for history in made_up_histories(transaction, number)]
        rows = transaction.rows("top_ten_shares", version=number, users=SAMPLED_USERS)
        common = [(row["item_id"], row["share"]) for row in rows if row["is_offered"]][:MOST_COMMON]
        if not (other := predecessor(registry, version)):
            return cls(examples, common)
        now = {row["item_id"]: row["share"] for row in rows}
        return cls(examples, common, other.version, moves_between(top_ten_shares(transaction, other.version), now))

    @property
    def items(self) -> list[str]:
        shown = [item for example in self.lists for item in (*example.history, *(item for item, _ in example.entries))]
        return sorted({*shown, *dict(self.common), *(move.item for moves in self.moves for move in moves.shown)})
