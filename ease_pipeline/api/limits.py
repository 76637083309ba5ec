"""These limits bound what one call can cost. docs/http.md states them."""

from typing import NamedTuple


class Allowance(NamedTuple):
    body_bytes: int
    entries: int  # events or showings in one call


WITH_KEY = Allowance(body_bytes=1_000_000, entries=1000)
WITHOUT_KEY = Allowance(body_bytes=32_000, entries=100)

LONGEST_ID = 500  # signs. An index of Postgres holds that many of any kind.
LARGEST_SAFE_NUMBER = 2**53 - 1  # JavaScript rounds larger ones.
BODY_SECONDS = 10  # A body must have arrived by then.
DATABASE_SECONDS = 2  # A statement gets this long, including its wait for a connection.
MOST_WAITING = 500  # This many calls may wait for the connections of one pool.
CLOCK_SECONDS = 300  # A time from a browser may differ from ours by this much.
