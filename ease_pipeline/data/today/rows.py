"""This module asks an origin for the rows of a stretch of time. A stretch has its stop, and lacks its start."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, EventValues
from ease_pipeline.data.ids import BIGINT
from ease_pipeline.data.people.links import GOAL
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.times import FEWEST_DATES, NO_TIME, ZONE_STEP, TimeColumn
from ease_pipeline.data.today.origins import SEEN
from ease_pipeline.postgres.queries import literal

ROWS_AT_ONCE = 50_000
HASH_RANGE = 2**64


def _vagueness(schema: SourceSchema, relation: Relation, time: TimeColumn, before: float) -> float:
    """Say how many seconds after its time a row may have happened, by the last few times that differ."""
    moments: list[float] = []
    while not time.holds_dates and len(moments) < FEWEST_DATES:
        earlier = f"{relation.rows(None)} AND {time.compare('<', before)}"
        found = schema.run(f"SELECT {time.seconds} {earlier} ORDER BY {time.column.sql} DESC LIMIT 1").fetchone()
        if not found or found[0] <= NO_TIME or found[0] % ZONE_STEP:
            break
        before = found[0]
        moments.append(before)
    return time.vagueness(np.array(moments))


def _float(seconds: float) -> str:
    return f"CAST('{float(seconds)!r}' AS float8)"


def _bucket(edges: EventValues) -> str:
    """Write the SQL that counts the edges up to a row's time."""
    listed = ",".join(map(repr, edges.tolist()))
    return f"width_bucket(seconds, CAST('{{{listed}}}' AS float8[]))"


@dataclass(frozen=True, eq=False)
class OriginRows:
    """These are the rows of one origin, as today_events has them.

    Attributes:
        relation: The SQL for them.
        vagueness: How many seconds after its time a row may have happened. That is a day if it has only a date.
    """

    relation: Relation
    vagueness: float

    @classmethod
    def of(cls, schema: SourceSchema, relation: Relation, night_clock: float) -> Self:
        """Find out how vague an origin's times are, by its rows up to the live version's newest."""
        assert relation.time is not None
        return cls(
            relation=relation.with_logins() if "visitor" in relation.fields else relation,
            vagueness=_vagueness(schema, relation, relation.time, before=night_clock + 1),
        )

    def only_seen_until(self, seconds: float) -> Self:
        """Let the goal's rows up to that time only count as seen. That changes their hashes too."""
        fields = self.relation.fields
        kind = fields["kind"]
        is_seen = f"{fields['seconds']} <= {_float(seconds)} AND {kind} = {literal(GOAL)}"
        fields = fields | {"kind": f"CASE WHEN {is_seen} THEN {literal(SEEN)} ELSE {kind} END"}
        return replace(self, relation=replace(self.relation, fields=fields))

    @property
    def time(self) -> TimeColumn:
        assert self.relation.time is not None
        return self.relation.time

    @cached_property
    def _types(self) -> dict[str, pa.DataType]:
        """Give the Arrow type of each column that is fetched, apart from the hash."""
        ids = {name: self.relation.id_types[name] for name in ("user_id", "item_id")}
        types = {name: pa.int64() if type_name == BIGINT else pa.string() for name, type_name in ids.items()}
        return types | {"seconds": pa.float64(), "visitor": pa.int64(), "guest_id": pa.string(), "kind": pa.string()}

    @cached_property
    def fields(self) -> dict[str, str]:
        """Give the SQL for each of those columns that the origin has."""
        fields = {name: sql for name, sql in self.relation.fields.items() if name in self._types}
        if "guest_id" in fields:
            fields["guest_id"] = f"CAST({fields['guest_id']} AS text)"
        fields["kind"] = f"CAST({fields['kind']} AS text)"
        return fields

    @cached_property
    def _hash(self) -> str:
        """Write the SQL for a row's hash. Each column has a seed of its own, so that equal values do not cancel."""
        hashes = []
        for seed, name in enumerate(self.fields):
            if name == "seconds":
                hashed = f"hashfloat8extended(seconds, {seed})"
            elif self._types[name] == pa.int64():
                # Postgres folds a bigint's halves together before it hashes them, so the upper one is in the seed too.
                hashed = f"hashint8extended({name}, ({name} >> 32 << 8) + {seed})"
            else:
                hashed = f'hashtextextended({name} COLLATE "C", {seed})'
            hashes.append(f"coalesce({hashed}, 0)")
        return " # ".join(hashes)

    def select(self, start: float, stop: float) -> str:
        """Write a SELECT of the stretch's rows. `moment` is the time column itself, whose index can order them."""
        relation = self.relation
        seconds = self.fields["seconds"]
        conditions = [
            self.time.between(start, stop),
            f"{seconds} > {_float(start)}",
            f"{seconds} <= {_float(stop)}",
            relation.usable(relation.fields),
        ]
        columns = self.fields | {"moment": self.time.column.sql}
        listed = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
        return f"SELECT {listed} {relation.rows(None)} AND {' AND '.join(conditions)}"

    def fingerprints(
        self, schema: SourceSchema, start: float, stop: float, edges: EventValues, limit: int
    ) -> tuple[Array, Array]:
        """Give the count of rows and the sum of their hashes for each bucket. At most `limit` rows are looked at.

        A row's bucket is the number of `edges` up to its time.
        """
        found = schema.run(f"""
            SELECT {_bucket(edges)}, count(*), sum({self._hash})
            FROM ({self.select(start, stop)} LIMIT {limit}) AS stretch
            GROUP BY 1
        """)
        counts = np.zeros(len(edges) + 1, np.int64)
        sums = np.zeros(len(edges) + 1, np.uint64)
        for bucket, count, total in found:
            counts[bucket] = count
            sums[bucket] = int(total) % HASH_RANGE
        return counts, sums.view(np.int64)

    def fetch(
        self, schema: SourceSchema, start: float, stop: float, edges: EventValues, buckets: Array, limit: int
    ) -> pa.Table:
        """Give the newest `limit` rows of those buckets, the oldest first. Each has its `row_hash`."""
        types = {name: self._types[name] for name in self.fields} | {"row_hash": pa.int64()}
        is_wanted = "true"
        if buckets[-1] - buckets[0] >= len(buckets):
            is_wanted = f"{_bucket(edges)} IN ({', '.join(map(str, buckets))})"
        found = schema.run(f"""
            SELECT {", ".join(self.fields)}, {self._hash}
            FROM ({self.select(start, stop)}) AS stretch
            WHERE {is_wanted}
            ORDER BY moment DESC
            LIMIT {limit}
        """)
        layout = pa.schema(types)
        batches = []
        while rows := found.fetchmany(ROWS_AT_ONCE):
            batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=layout))
        return pa.Table.from_batches(batches, layout).sort_by("seconds")

    def oldest_times(self, schema: SourceSchema, start: float, stop: float, limit: int) -> EventValues:
        """Give the times of the stretch's oldest rows."""
        found = schema.run(f"SELECT seconds FROM ({self.select(start, stop)}) AS stretch ORDER BY moment LIMIT {limit}")
        return np.sort(np.array([seconds for (seconds,) in found], float))
