"""The clock is the newest time that can be trusted, in the source or in any kind. `keep` counts back from it."""

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema

STRAY_ROWS = 20  # So many of the newest rows may have lone dates, far after the rest.
TIMES_NEEDED = 2 * STRAY_ROWS + 1
SHORTEST_GAP = 3 * DAY  # A row that follows another within this time is no stray.


def trusted_time(times: list[float]) -> float | None:
    """Give the newest of some times that is no stray. They must include the TIMES_NEEDED newest, and none to come.

    A stray is one of the last few, and follows a gap that is longer than as many rows took before them.
    """
    newest = sorted(times)[-TIMES_NEEDED:]
    if not newest:
        return None
    middle = len(newest) // 2
    trusted = newest[middle]
    longest_gap = max(SHORTEST_GAP, trusted - newest[0])
    for time in newest[middle:]:
        if time - trusted <= longest_gap:
            trusted = time
    return trusted


def newest_in_table(schema: SourceSchema, relation: Relation, since: float, now: float) -> list[float]:
    """Give a table's TIMES_NEEDED newest times between those two, of rows that can be used."""
    time = relation.time
    assert time is not None
    found = schema.run(f"""
        SELECT {time.seconds} {relation.rows(since)}
          AND {time.compare("<=", now + 1)} AND {time.seconds} <= {now}
          AND {relation.usable(relation.fields)}
        ORDER BY {time.column.sql} DESC
        LIMIT {TIMES_NEEDED}
    """)
    return [seconds for (seconds,) in found]
