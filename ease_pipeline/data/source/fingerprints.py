"""Postgres works out a fingerprint of each partition, so that only the partitions that differ are read."""

import pyarrow as pa

from ease_pipeline.core.arrays import Array
from ease_pipeline.data.events import EventCounts
from ease_pipeline.data.ids import BIGINT
from ease_pipeline.data.source.relation import Relation, event_text
from ease_pipeline.data.source.snapshot import Snapshot
from ease_pipeline.postgres.queries import literal


def _row_hash(relation: Relation) -> str:
    """Write the SQL for a row's hash.

    Each field's bytes are hashed with the hash so far as the seed, so a value counts only in its own row and place.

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


def read_fingerprints(
    snapshot: Snapshot,
    relation: Relation,
    since: float | None,
    only: Array | None,
    counted: dict[str, str] | None = None,
) -> pa.Table:
    """Read each partition's number of rows, the number with a usable user and item, and the sum of those rows' hashes.

    Each weighted event's rows are counted in the same scan, for the gate, and the currencies are noted.

    Args:
        snapshot: The snapshot that the rows will be read from too.
        relation: The source.
        since: The start of the window, in seconds since 1970. None if there is no window.
        only: The sorted partitions to look at. None stands for all.
        counted: Conditions on the fields' names. The usable rows that meet each are counted too, under its name.
    """
    names = {name: name for name in relation.fields}
    usable = relation.usable(names)
    fields = ", ".join(f"{sql} AS {name}" for name, sql in relation.fields.items())
    events = ""
    if relation.event:
        fields += f", {event_text(relation.event)} AS event"
        for number, name in enumerate(relation.event_names):
            events += f", count(*) FILTER (WHERE {usable} AND event = {literal(name)}) AS event_{number}"
    for name, condition in relation.tallies.items():
        fields += f", {condition} AS {name}"
        events += f", count(*) FILTER (WHERE {name}) AS {name}"
    for name, condition in (counted or {}).items():
        events += f", count(*) FILTER (WHERE {condition} AND {usable}) AS {name}"
    currencies = ""
    if relation.currency:
        fields += f""", nullif(upper(trim(CAST({relation.currency.sql} AS text) COLLATE "C")), '') AS currency"""
        currencies += ", min(currency) FILTER (WHERE revenue <> 0) AS first_currency"
        currencies += ", max(currency) FILTER (WHERE revenue <> 0) AS last_currency"
    # The empty branch hides the time column's statistics. With them the planner expects a group for every row, and
    # gives up parallel workers. It also has each field worked out once.
    return snapshot.table(f"""
        SELECT {relation.partition(names)} AS partition, count(*) AS total, count(*) FILTER (WHERE {usable}) AS rows,
               CAST(coalesce(sum({_row_hash(relation)}) FILTER (WHERE {usable}), 0) AS text) AS hash,
               count(*) FILTER (WHERE {relation.too_long(names)}) AS too_long {events} {currencies}
        FROM (
            SELECT {fields} {relation.rows(since, only)}
            UNION ALL SELECT {fields} FROM {relation.source} WHERE false
        ) AS projected
        GROUP BY 1
    """)


def event_counts(fingerprints: pa.Table, relation: Relation) -> EventCounts | None:
    if not relation.event:
        return None
    counted = fingerprints.sort_by("partition")
    by_event = {name: counted[f"event_{number}"].to_numpy() for number, name in enumerate(relation.event_names)}
    return EventCounts(partitions=counted["partition"].to_numpy(), rows=counted["rows"].to_numpy(), by_event=by_event)
