"""This module finds what keeps an origin's rows from counting at once: a missing index, or a wrong time zone."""

import re
from collections.abc import Iterator
from typing import Any

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.streams.clock import newest_in_table
from ease_pipeline.data.today.rows import OriginRows
from ease_pipeline.postgres.queries import query

# These are in the planner's units. A scan of about 100,000 narrow rows costs the first, and takes some milliseconds.
LARGE_COST = 3000
COST_OF_FOUND_ROW = 5  # An index finds a row for no more than this.
QUOTED_OR_PLAIN = r'(?:"(?:[^"]|"")+"|\w+)'
BOUNDED_COLUMN = re.compile(rf"\({QUOTED_OR_PLAIN}\.({QUOTED_OR_PLAIN}) >= (?=.*\.\1 <= )")
FAR_AHEAD = 900  # No clock is wrong by so many seconds, and no zone by fewer.
FEWEST_AHEAD = 3  # Fewer rows may be dated ahead on purpose.


def _scans(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the nodes of a plan that read a table."""
    if "Relation Name" in node and node["Node Type"] != "Foreign Scan":
        yield node
    for child in node.get("Plans", []):
        yield from _scans(child)


def _wasted_cost(scan: dict[str, Any]) -> float:
    """Give what a scan spends beyond looking its rows up. An index that has the time in a later place wastes much."""
    needed = 0 if scan["Node Type"] == "Seq Scan" else COST_OF_FOUND_ROW * scan["Plan Rows"]
    return float(max(scan["Total Cost"] - needed, 0))


def index_advice(schema: SourceSchema, rows: OriginRows, section: str, now: float) -> str:
    """Say which index to make, if the newest rows cannot be found without scanning a large table. Else it is blank."""
    [([explained],)] = schema.run(f"EXPLAIN (FORMAT json, VERBOSE) {rows.select(now - 1, now)}")
    scans = list(_scans(explained["Plan"]))
    if sum(map(_wasted_cost, scans)) < LARGE_COST:
        return ""
    scan = max(scans, key=_wasted_cost)
    found = schema.connection.execute(query("table_to_index"), [scan["Schema"], scan["Relation Name"]])
    [(table, is_partitioned)] = found
    finding = f"Finding the new rows of [{section}] takes a scan of the large table {table}, so it is read less often."
    conditions = " ".join(scan.get(key, "") for key in ("Filter", "Index Cond", "Recheck Cond"))
    columns = BOUNDED_COLUMN.findall(conditions)
    if not columns:
        return f"{finding} Let its time be a plain column with an index, and index what its query joins on."
    column = next((name for name in columns if name.strip('"') == rows.time.column.name), columns[-1])
    # Postgres cannot index a partitioned table concurrently.
    manner = "" if is_partitioned else " CONCURRENTLY"
    return f"{finding} Run: CREATE INDEX{manner} ON {table} ({column});"


def zone_advice(schema: SourceSchema, rows: OriginRows, section: str, now: float) -> str:
    """Say what to do if most of the newest rows lie far ahead. Else it is blank."""
    times = newest_in_table(schema, rows.relation, since=now - DAY, now=now + DAY)
    ahead = [time for time in times if time > now + FAR_AHEAD]
    if len(ahead) < FEWEST_AHEAD or 2 * len(ahead) <= len(times):
        return ""
    finding = f"Most of the newest rows of [{section}] lie well ahead, and none counts until its time has come."
    if rows.time.needs_zone:
        return f"{finding} Set {section}.timezone to the zone that they are written in."
    return f"{finding} Check the clock and the timezone of the application that writes them."
