"""Each kind of fault, at several strengths, in real data. It must be stopped, with readers' lists untouched."""

from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.project import new_project
from tests.support.real_data import by_night, timed
from tests.support.replay import VALUES, Replay, share_of

SETS = ("deskdrop", "online-retail", "movietweetings")
NEWEST = "(SELECT max(at) FROM events)"
ROW = "concat(user_id, item_id, at)"
ANY_ITEM = f"(SELECT array_agg(item_id) FROM stock)[1 + abs(hashtext({ROW})) % (SELECT count(*) FROM stock)]"


def some_items(count, skipped=100):
    """Of middling popularity."""
    return f"(SELECT item_id FROM events GROUP BY 1 ORDER BY count(*) DESC, 1 OFFSET {skipped} LIMIT {count})"


def by_sql(statement):
    """A fault that arrives with the next day's rows."""

    def plant(shop, strength):
        shop.next_day().sql(statement(strength))
        shop.must_reject()

    return plant


def of_rules(statement):
    """On each path that could take a rule to readers."""

    def plant(shop, strength):
        shop.sql(statement(strength))
        shop.must_reject("refresh")
        shop.next_day().must_reject()
        shop.rollback(shop.registry.live_number, hold=True)
        shop.must_reject()
        shop.must_reject("refresh")

    return plant


def waited_out(statement):
    """Nobody looks, and good days pile up on top of the fault."""

    def plant(shop, strength):
        shop.next_day().sql(statement(strength))
        shop.must_reject()
        for days in (1, 3, 2):
            shop.next_day(days).must_reject()

    return plant


def in_new_rows(assignment, preparation=""):
    def plant(shop, days):
        accepted = shop.value(f"SELECT {NEWEST}")
        shop.next_day(days).sql(f"{preparation} UPDATE events SET {assignment} WHERE at > '{accepted}'")
        shop.must_reject()

    return plant


def losing_rows_every_night(shop, share):
    for night in range(3):
        shop.next_day().sql(f"DELETE FROM events WHERE {share_of(f'concat({ROW}, {night})', share)}")
        shop.must_reject()


def values_on_a_night_that_tunes(shop, share):
    shop.configure(model={"tune_every": "0s"})
    shop.next_day().sql(f"UPDATE events SET amount = amount * 10 WHERE {share_of(ROW, share)}")
    shop.must_reject()


def renamed_event(shop, which):
    accepted = shop.value(f"SELECT {NEWEST}") if which == "new rows" else "-infinity"
    shop.next_day(3 if which == "new rows" else 1)
    shop.sql(f"UPDATE events SET event = 'purchase' WHERE event = 'buy' AND at > '{accepted}'")
    shop.must_reject()


def three_users_and_an_edit(shop, key):
    edits = {"where": {"source": {"where": "item_id <> 'POST'"}}, "memory_limit": {"model": {"memory_limit": "6GB"}}}
    shop.configure(**edits[key])
    three = "SELECT user_id FROM events GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3"
    shop.next_day().sql(f"DELETE FROM events WHERE user_id NOT IN ({three})")
    shop.must_reject()


def a_second_shop(shop, ids):
    """It has the same kind of data, and either ids of its own or the same ones for other things."""
    columns = {
        "its own": "'b' || user_id AS user_id, 'b' || item_id AS item_id",
        "the same": "user_id, lead(item_id, 999, item_id) OVER (ORDER BY item_id, at) AS item_id",
    }
    shop.sql(f"DROP TABLE IF EXISTS other; CREATE TABLE other AS SELECT {columns[ids]}, at FROM events")
    shop.configure(source={"table": "other"}, publish={"eligible_items": None})
    shop.must_reject()


def shifted(column):
    """Each new row gets another of the known ids, as a join on the wrong key would give it."""
    known = f"SELECT {column}, row_number() OVER (ORDER BY md5({column})) AS n FROM events GROUP BY 1"
    pairs = f"SELECT {column} AS old, lead({column}, 1, {column}) OVER (ORDER BY n) AS new FROM ({known}) AS ids"
    return in_new_rows(
        f"{column} = (SELECT new FROM wrong WHERE old = {column})",
        f"CREATE TEMP TABLE wrong AS {pairs}; CREATE INDEX ON wrong (old);",
    )


def bots(count):
    return f"""INSERT INTO events SELECT 'bot' || bot, item_id, {NEWEST}, 1, 'view'
               FROM generate_series(1, {count}) AS bot, {some_items(8)} AS basket"""


def loaded_twice(share):
    return f"INSERT INTO events SELECT * FROM events WHERE {share_of(ROW, share)}"


def banned(share):
    return f"""INSERT INTO bans SELECT user_id, item_id FROM ease.recommendations
               WHERE {share_of("concat(user_id, item_id)", share)}"""


def users_copied(share):
    return f"""INSERT INTO events SELECT 'copy' || user_id, item_id, at, amount, event FROM events
               WHERE {share_of("user_id", share)}"""


def one_item_users(items):
    return f"""INSERT INTO events SELECT concat('new', item_id, '-', n), item_id, {NEWEST}, 1, 'view'
               FROM generate_series(1, 600 / {items}) AS n, {some_items(items)} AS pushed"""


def old_rows_replayed(days):
    start = f"{NEWEST} - interval '100 days'"
    return f"""INSERT INTO events SELECT user_id, item_id, {NEWEST}, amount, event FROM events
               WHERE at BETWEEN {start} AND {start} + interval '{days} days'"""


values_in_cents = in_new_rows("amount = amount * 100")
# For each kind: how it is planted, and its strengths.
FAULTS = {
    "stock import half done": (
        of_rules(lambda left: f"DELETE FROM stock WHERE item_id NOT IN {some_items(left, 0)}"),
        [5, 3, 50],
    ),
    "nearly everything banned": (of_rules(banned), [0.95, 0.6]),
    "times reset to now": (
        by_sql(lambda share: f"UPDATE events SET at = now() WHERE {share_of(ROW, share)}"),
        [1, 0.3, 0.1],
    ),
    "items restamped": (
        by_sql(lambda count: f"UPDATE events SET at = {NEWEST} WHERE item_id IN {some_items(count)}"),
        [20, 10, 50],
    ),
    "items restamped to now": (
        by_sql(lambda count: f"UPDATE events SET at = now() WHERE item_id IN {some_items(count)}"),
        [20, 5],
    ),
    "one id in the new rows": (in_new_rows(f"item_id = {some_items(1)}"), [7, 3, 1]),
    "one id in the last days": (
        by_sql(lambda days: f"UPDATE events SET item_id = {some_items(1)} WHERE at > {NEWEST} - interval '{days}d'"),
        [7, 3],
    ),
    "600 users with one item": (by_sql(one_item_users), [10, 1, 20]),
    "users copied": (by_sql(users_copied), [0.4, 0.2, 0.1]),
    "rows lost every night": (losing_rows_every_night, [0.17, 0.08]),
    "bots, waited out": (waited_out(bots), [150, 600]),
    "a load done twice, waited out": (waited_out(loaded_twice), [1, 0.3]),
    "three users and an edit": (three_users_and_an_edit, ["where", "memory_limit"]),
    "a second shop": (a_second_shop, ["the same", "its own"]),
    "an event renamed": (renamed_event, ["new rows", "all rows"]),
    "values ten times larger": (values_on_a_night_that_tunes, [0.2, 0.1, 1]),
    "new values in cents": (values_in_cents, [3]),
    "new rows with user and item swapped": (in_new_rows("user_id = item_id, item_id = user_id"), [3]),
    "one user in the new rows": (in_new_rows("user_id = 'anonymous'"), [3]),
    "half of the new rows under one user": (
        in_new_rows(f"user_id = CASE WHEN {share_of(ROW, 0.5)} THEN 'anonymous' ELSE user_id END"),
        [3],
    ),
    "an old month with today's times": (by_sql(old_rows_replayed), [30]),
    "random items in the new rows": (in_new_rows(f"item_id = {ANY_ITEM}"), [3]),
    "new rows joined to the wrong items": (shifted("item_id"), [3]),
    "new rows given to the wrong users": (shifted("user_id"), [3]),
    "item ids respelled in the new rows": (in_new_rows("item_id = 'SKU-' || item_id"), [3]),
    "user ids respelled in the new rows": (in_new_rows("user_id = user_id || '.0'"), [3]),
    "new rows with no time": (in_new_rows("at = NULL"), [3]),
    "all times moved back": (by_sql(lambda days: f"UPDATE events SET at = at - interval '{days}d'"), [30]),
    "the best sellers' rows lost": (
        by_sql(lambda count: f"DELETE FROM events WHERE item_id IN {some_items(count, 0)}"),
        [10],
    ),
    "the bans lost": (of_rules(lambda share: f"DELETE FROM bans WHERE {share_of('user_id', share)}"), [1]),
}
NEEDS_VALUES = (renamed_event, values_on_a_night_that_tunes, values_in_cents)
# `make test` plants the first strength in the first set, of each kind but these, which have a near relative.
VARIANTS = (
    "an old month with today's times",
    "new rows joined to the wrong items",
    "bots, waited out",
    "nearly everything banned",
    "random items in the new rows",
    "the bans lost",
    "items restamped to now",
    "one id in the last days",
    "a load done twice, waited out",
    "user ids respelled in the new rows",
)


def cases():
    for name in SETS:
        for kind, (plant, strengths) in FAULTS.items():
            for strength in strengths:
                is_quick = name == SETS[0] and strength == strengths[0] and kind not in VARIANTS
                marks = () if is_quick else pytest.mark.long
                yield pytest.param(name, plant, strength, id=f"{name}: {kind}: {strength}", marks=marks)


@pytest.fixture(scope="module")
def shop_of(server, prefect, tmp_path_factory):
    """Each shop has two accepted nights, and is opened once."""
    with ExitStack() as stack:

        @cache
        def shop_of(name, with_values):
            project = stack.enter_context(new_project(server, tmp_path_factory.mktemp("shop")))
            shop = Replay(project, *by_night(timed(name), 9), source=VALUES if with_values else {})
            shop.next_day().must_publish()
            shop.remember()
            return shop

        yield shop_of


def mended(shop, monkeypatch):
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url)
    shop.mend()
    return shop


@pytest.mark.parametrize(("name", "plant", "strength"), list(cases()))
def test_the_fault_is_stopped(shop_of, name, plant, strength, monkeypatch):
    shop = mended(shop_of(name, with_values=plant in NEEDS_VALUES), monkeypatch)
    plant(shop, strength)


def test_without_a_fault_the_same_nights_are_published(shop_of, monkeypatch):
    shop = mended(shop_of(SETS[0], with_values=False), monkeypatch)
    for days in (1, 3, 2):
        shop.next_day(days).must_publish()
