"""A fingerprint of each partition, worked out by Postgres, so that only those that differ are read."""

import pyarrow as pa

from ease_pipeline.core.arrays import Array
from ease_pipeline.data.ids import BIGINT
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.snapshot import Snapshot


def _row_hash(relation: Relation) -> str:
    """Each field's bytes are hashed with the hash so far as the seed, so a value counts only in its own row and place.

    Postgres's typed hashes need three mends. A NULL would void the chain, so it becomes a blank, and sets a bit of
    the first seed. The bigint hash folds its two halves together, so the high half is hashed again. A float zero
    returns its seed, so every step also flips some bits. No numeric is hashed as such, as that ignores the sign.
    """
    may_be_null = [name for name in ("user_id", "guest_id", "amount") if name in relation.fields]
    flags = [f"CASE WHEN {name} IS NULL THEN {2**bit} ELSE 0 END" for bit, name in enumerate(may_be_null)]
    seed = f"CAST({' + '.join(flags)} AS bigint)"
    for step, name in enumerate(relation.fields, start=1):
        if name not in relation.id_types:
            seed = f"hashfloat8extended(coalesce({name}, 0), {seed}) # {step}"
        elif relation.id_types[name] == BIGINT:
            seed = f"hashint8extended(coalesce({name}, 0) >> 32, hashint8extended(coalesce({name}, 0), {seed}))"
        else:
            seed = f"""hashtextextended(coalesce({name}, '') COLLATE "C", {seed})"""
    return seed


def read_fingerprints(snapshot: Snapshot, relation: Relation, since: float | None, only: Array | None) -> pa.Table:
    """For each partition: its rows in total, those with a user and an item, and the sum of the latter's hashes."""
    names = {name: name for name in relation.fields}
    usable, fields = relation.usable(names), ", ".join(f"{sql} AS {name}" for name, sql in relation.fields.items())
    # The empty branch hides the time column's statistics. With them the planner expects a group for every row, and
    # gives up parallel workers. It also has each field worked out once.
    return snapshot.table(f"""
        SELECT {relation.partition(names)} AS partition, count(*) AS total, count(*) FILTER (WHERE {usable}) AS rows,
               CAST(coalesce(sum({_row_hash(relation)}) FILTER (WHERE {usable}), 0) AS text) AS hash
        FROM (
            SELECT {fields} {relation.rows(since, only)}
            UNION ALL SELECT {fields} FROM {relation.source} WHERE false
        ) AS projected
        GROUP BY 1
    """)
