"""Examples show what a version recommends, without showing any real user."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

LIST_LENGTH = 6
MOST_COMMON = 10
MOST_MOVES = 20  # A report shows this many items of each kind of move.
SAMPLED_USERS = 2000
HISTORY_SIZES = (1, 1, 2, 3)  # There is one example for each.
LEAST_MOVE = 0.02  # An item that stays has risen or fallen if this share of the users gained or lost it.


class ExampleList(NamedTuple):
    """This is the list for a made-up history. Each entry is an item and its reason, if it has one."""

    history: list[str]
    entries: list[tuple[str, str | None]]


class Move(NamedTuple):
    """This is an item's share of the top tens in two versions."""

    item: str
    before: float
    after: float


def made_up_histories(transaction: Transaction, version: int) -> list[list[str]]:
    """Make up a few histories of popular items, such that no two start from items that are much alike."""
    histories: list[list[str]] = []
    taken: set[str] = set()
    for row in transaction.rows("popular_with_similar", version=version):
        if len(histories) == len(HISTORY_SIZES):
            break
        if row["item_id"] in taken:
            continue
        alike = [row["item_id"], *row["similar"]]
        size = HISTORY_SIZES[len(histories)]
        histories.append(alike[:size])
        taken.update(alike)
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
    """These are the largest moves of one kind, of which there are `count` in all."""

    title: str
    shown: list[Move]
    count: int


def moves_between(then: dict[str, float], now: dict[str, float]) -> list[Moves]:
    """Sort the items that moved into four kinds. Only one that is in no top ten at all is out.

    Args:
        then: What `top_ten_shares` gives for the earlier version.
        now: The same for the later one.
    """
    moves = [Move(item, then.get(item, 0), now.get(item, 0)) for item in now | then]
    moves.sort(key=lambda move: -abs(move.after - move.before))
    kinds = {
        "Came in": [move for move in moves if not move.before],
        "Went out": [move for move in moves if not move.after],
        "Rose": [move for move in moves if move.before and move.after - move.before >= LEAST_MOVE],
        "Fell": [move for move in moves if move.after and move.before - move.after >= LEAST_MOVE],
    }
    return [Moves(title, found[:MOST_MOVES], len(found)) for title, found in kinds.items()]


def predecessor(registry: Registry, version: Version) -> Version | None:
    """Find the version that this one took the place of, or would. It is always an earlier one."""
    live = registry.live
    if live and live.version < version.version and not version.was_rolled_back:
        return live
    earlier = [kept for kept in registry.kept if kept.version < version.version and kept.status == "published"]
    if not version.was_rolled_back:
        # Readers had left those that were rolled back, so one of them serves only if there is no other.
        earlier = [kept for kept in earlier if not kept.was_rolled_back] or earlier
    return max(earlier, key=lambda kept: kept.version, default=None)


@dataclass(frozen=True)
class Examples:
    """These are a version's examples. One without lists has none.

    Attributes:
        common: The items on offer that are in the most top tens, each with its share of those.
        compared_with: The number of the version that `moves` start from, or None if there is no earlier one.
    """

    lists: list[ExampleList] = field(default_factory=list)
    common: list[tuple[str, float]] = field(default_factory=list)
    compared_with: int | None = None
    moves: list[Moves] = field(default_factory=list)

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry, version: Version) -> Self:
        if not version.has_lists:
            return cls()
        number = version.version
        lists = [example_list(transaction, history, number) for history in made_up_histories(transaction, number)]
        rows = transaction.rows("top_ten_shares", version=number, users=SAMPLED_USERS)
        common = [(row["item_id"], row["share"]) for row in rows if row["is_offered"]][:MOST_COMMON]
        earlier = predecessor(registry, version)
        if not earlier:
            return cls(lists=lists, common=common)
        then = top_ten_shares(transaction, earlier.version)
        now = {row["item_id"]: row["share"] for row in rows}
        return cls(lists=lists, common=common, compared_with=earlier.version, moves=moves_between(then, now))

    @property
    def items(self) -> list[str]:
        """List the items that need a label."""
        shown = {item for item, _ in self.common}
        for example in self.lists:
            shown.update(example.history)
            shown.update(item for item, _ in example.entries)
        for kind in self.moves:
            shown.update(move.item for move in kind.shown)
        return sorted(shown)
