"""What the gate remembers of a version, so that it can judge the next from Postgres alone."""

from collections import Counter
from typing import Self

import numpy as np
from pydantic import BaseModel

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.compute.matrices import row_minimums, row_sizes
from ease_pipeline.core.arrays import Array, Keys
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.metrics import CUTOFF, Measured, standard_error
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

SKETCH_SIZE = 500
LISTED_USERS = 300
SMALLEST_GROUP = 5
MOST_GROUPS = 1000
SIGNATURE_HASHES = 3


def short_keys(keys: Keys) -> list[int]:
    return list(keys.astype(np.uint32).tolist())


class Sketch(BaseModel):
    """The members of a set whose hashes are lowest: a sample that can be looked for in a later set."""

    ceiling: int
    members: list[int]

    @classmethod
    def of(cls, keys: Keys) -> Self:
        lowest = np.partition(keys, SKETCH_SIZE - 1)[:SKETCH_SIZE] if len(keys) > SKETCH_SIZE else keys
        return cls(ceiling=int(lowest.max(initial=0)), members=sorted(short_keys(lowest)))

    def lost_from(self, keys: Keys) -> float:
        present = set(short_keys(keys[keys <= np.uint64(self.ceiling)]))
        return sum(member not in present for member in self.members) / max(len(self.members), 1)


def id_keys(data: Dataset) -> dict[str, Keys]:
    sizes = row_sizes(data.matrix)
    pairs = pair_keys(np.repeat(data.row_keys, sizes), data.items.keys[data.matrix.indices])
    return {"item": data.items.keys, "user": data.row_keys[sizes > 0], "pair": pairs}


def _lookalike_groups(data: Dataset) -> dict[int, int]:
    """Users grouped by a MinHash of their items, which a few added items seldom change."""
    sizes, keys = row_sizes(data.matrix), data.items.keys
    signatures: Array = np.zeros(np.count_nonzero(sizes), np.uint64)
    for _ in range(SIGNATURE_HASHES):
        keys = scrambled(keys)
        lowest = row_minimums(data.matrix, keys.astype(np.uint32)[data.matrix.indices])
        signatures = scrambled(signatures + lowest.astype(np.uint64))
    groups, counts = np.unique(signatures[sizes[sizes > 0] > 1], return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:MOST_GROUPS]
    largest = largest[counts[largest] >= SMALLEST_GROUP]
    return dict(zip(short_keys(groups[largest]), counts[largest].tolist(), strict=True))


class DataProfile(BaseModel):
    settings: str  # a digest: profiles under other settings are not comparable
    counts: dict[str, int]
    clock: float | None
    span: float | None
    sketches: dict[str, Sketch]
    lookalikes: dict[int, int]

    @classmethod
    def of(cls, data: Dataset, keys: dict[str, Keys], settings: str) -> Self:
        return cls(
            settings=settings,
            counts={"rows": data.source_rows, "users": len(keys["user"]), "items": len(data.items)},
            clock=data.clock,
            span=data.timeline.span if data.timeline else None,
            sketches={name: Sketch.of(each) for name, each in keys.items()},
            lookalikes=_lookalike_groups(data),
        )


class Quality(BaseModel):
    users: int
    ndcg: float
    error: float
    lead: float  # over popularity
    lead_error: float

    @classmethod
    def of(cls, own: Measured, popularity: Measured) -> Self:
        values, lead = own.ndcg_by_user, own.ndcg_by_user - popularity.ndcg_by_user
        errors = {"error": standard_error(values), "lead_error": standard_error(lead)}
        return cls(users=len(values), ndcg=values.mean(), lead=lead.mean(), **errors)


class ModelProfile(BaseModel):
    settings: str
    quality: Quality | None
    lists: dict[int, list[int]]  # plain top tens, by hashes of ids

    @classmethod
    def of(cls, scorer: Scorer, quality: Quality | None, settings: str) -> Self:
        data = scorer.data
        users = data.sample(LISTED_USERS)
        items = scorer.lists(users, ListRules.unseen(data, CUTOFF)).items
        lists = [short_keys(data.items.keys[row[row >= 0]]) for row in items]
        return cls(
            settings=settings, quality=quality, lists=dict(zip(short_keys(data.row_keys[users]), lists, strict=True))
        )

    @property
    def concentration(self) -> float:
        """The share of all places that the ten most listed items fill."""
        counts = Counter(item for items in self.lists.values() for item in items)
        return sum(count for _, count in counts.most_common(CUTOFF)) / max(counts.total(), 1)


class Profile(BaseModel):
    format: int = 1
    data: DataProfile
    model: ModelProfile | None  # absent if the weights were unusable
    erased_users: int = 0  # since it was taken

    def forget(self, user_keys: Keys, known: int) -> None:
        gone, users = set(short_keys(user_keys)), self.data.sketches["user"]
        users.members = [member for member in users.members if member not in gone]
        if self.model:
            self.model.lists = {user: items for user, items in self.model.lists.items() if user not in gone}
        self.erased_users += known
