"""Each kind of event is read from its own table, a day at a time, and only as far back as `keep`."""

import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import DamagedFileError, DataError, UsageError
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.streams import sync
from ease_pipeline.data.streams.clock import trusted_time
from ease_pipeline.data.streams.joining import accepted_kinds
from ease_pipeline.data.streams.store import Erased, Streams
from tests.support.trackers import VIEWS, Tracked, midnight, rows_in

NEWEST = "SELECT date_part('epoch', greatest((SELECT max(viewed_at) FROM views), max(created_at))) FROM orders"


@pytest.fixture
def shop(database):
    shop = Tracked(database, days=10)
    shop.configure(events={"view": VIEWS | {"keep": "6d"}})
    return shop


def assert_mirrors(shop, extraction, keep=6, **options):
    kind = extraction.kinds["view"]
    assert rows_in(kind) == shop.rows_between(kind.clock - keep * DAY, kind.clock, **options)
    assert not extraction.troubles
    return kind


def day_files(shop):
    return sorted(shop.folder.glob(".ease/cache/*/events/*/rows-*"))


def test_a_stream_follows_its_table_within_keep(shop, monkeypatch):
    monkeypatch.setattr(sync, "ROWS_AT_ONCE", 1200)
    clock = shop.value(NEWEST)
    strays = [(1, "a", 1, time) for time in (None, "infinity", "2100-01-01", "2024-02-05", "1970-01-01")]
    shop.insert("views", [*strays, (None, "", 1, midnight(9)), (1, "a", None, midnight(9))])
    first = assert_mirrors(shop, shop.extract())
    assert first.clock == clock
    assert shop.extract().rows_read == 0

    shop.add_day().sql(f"DELETE FROM views WHERE product_id = 3 AND viewed_at::date = '{midnight(7)}'")
    shop.sql(f"UPDATE views SET product_id = product_id + 1 WHERE viewed_at < '{midnight(4)}'")
    extraction = shop.extract()
    second = assert_mirrors(shop, extraction)
    assert len(day_files(shop)) == 7
    changed = [day for day, mark in second.days.items() if first.days.get(day) != mark]
    assert [day - midnight(0).timestamp() // DAY for day in changed] == [7, 10]
    assert extraction.rows_read < second.row_count / 2

    shop.configure(events={"view": VIEWS | {"keep": "9d"}})
    assert_mirrors(shop, shop.extract(), keep=9)
    assert rows_in(accepted_kinds(shop.settings, shop.registry.identity)["view"]).total() > second.row_count
    shop.configure(events={"view": None})
    assert shop.extract().kinds == {}
    assert not list(shop.folder.glob(".ease/cache/*/events"))


def test_a_large_stream_looks_only_at_recent_days(shop, monkeypatch, caplog):
    monkeypatch.setattr(sync, "SMALL_STREAM", 100)
    shop.extract()
    assert 'CREATE INDEX CONCURRENTLY ON ... ("viewed_at")' in caplog.text
    shop.sql("CREATE INDEX ON views (viewed_at)")
    caplog.clear()
    shop.add_day().insert("views", [(1, "late", 1, midnight(5)), (1, "less late", 1, midnight(8))])
    assert_mirrors(shop, shop.extract(), where="cookie <> 'late'")
    assert "INDEX" not in caplog.text
    assert_mirrors(shop, shop.extract(verify=True))
    shop.insert("views", [(1, "later", 1, midnight(5))])
    shop.configure(source={"verify_every": "0s"})
    assert_mirrors(shop, shop.extract())


def test_ids_are_brought_to_the_types_of_the_source(shop, caplog):
    shop.sql("CREATE TABLE texts AS SELECT customer_id::text, cookie, product_id::numeric(9, 2), viewed_at FROM views")
    shop.insert("texts", [(user, "a", 1, midnight(8)) for user in ("guest", "9" * 19, "")])
    shop.insert("texts", [(1, "a", 1.5, midnight(8))])
    shop.insert("views", [(None, "a", 1, midnight(8))] * 3)
    shop.configure(events={"view": VIEWS | {"table": "texts", "keep": "6d"}})
    assert_mirrors(shop, shop.extract())
    assert "2 of " in caplog.text


@pytest.mark.parametrize("spelling", ["md5({}::text)::uuid", "'id ' || {}", "{} + 0.50"])
def test_text_is_read_as_any_type_of_id_and_dates_as_times(shop, spelling):
    user = spelling.format("customer_id")
    item = spelling.format("product_id")
    orders = f"SELECT {user} AS customer_id, {item} AS product_id, created_at FROM orders"
    views = (
        f"SELECT ({user})::varchar AS customer_id, cookie, ({item})::varchar AS product_id, viewed_at::date FROM views"
    )
    shop.configure(source={"table": None, "query": orders})
    shop.configure(
        events={"view": {key: VIEWS[key] for key in VIEWS if key != "table"} | {"query": views}, "click": {}}
    )
    kinds = shop.extract().kinds
    assert kinds["view"].row_count == shop.value("SELECT count(*) FROM views")
    assert set(kinds["view"].items.texts()) == set(shop.column(f"SELECT ({item})::text FROM views"))
    assert kinds["click"].row_count == 0


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        ({"table": "viewz"}, UsageError, "Correct events.view.table"),
        ({"time": "cookie"}, UsageError, "cast it in events.view.query"),
        ({"where": "nothing"}, UsageError, "Postgres refused events.view.where"),
        ({"item": "cookie"}, DataError, "values of events.view.item cannot be ids of the source's items"),
        ({"table": None, "query": "SELECT *, -1 AS n FROM views", "item": "n"}, DataError, "an item that is in the"),
    ],
)
def test_a_mistake_ends_a_first_run(shop, mistake, error, words):
    shop.configure(events={"view": {key: value for key, value in (VIEWS | mistake).items() if value}})
    with pytest.raises(error, match=words):
        shop.extract()


def test_erasing_rewrites_the_files_and_reads_nothing(shop):
    extraction = shop.extract()
    streams = Streams(shop.settings.cache_place(shop.registry.identity))
    recent = f"FROM views WHERE viewed_at > '{midnight(8)}'"
    user = shop.value(f"SELECT min(customer_id) {recent}")
    cookies = shop.column(f"SELECT max(cookie) {recent} GROUP BY customer_id IS NULL")
    keys = shop.column("SELECT hashtextextended(unnest(%s::text[]), 0)", cookies)
    erased = Erased(frozenset(Ids.of("bigint", [user]).digests()), frozenset(keys), extraction.comparisons.user.erased)
    assert streams.may_hold(erased)
    streams.erase(erased)
    assert not streams.may_hold(erased)

    shop.sql("UPDATE views SET cookie = NULL WHERE cookie = ANY(%s)", cookies)
    kind = accepted_kinds(shop.settings, shop.registry.identity)["view"]
    expected = shop.rows_between(kind.clock - 6 * DAY, kind.clock, where=f"customer_id IS DISTINCT FROM {user}")
    assert rows_in(kind) == expected
    assert len(day_files(shop)) == 7


def test_a_damaged_file_is_read_again(shop):
    before = shop.extract().kinds["view"]
    for file in day_files(shop)[:3]:
        file.write_bytes(b"damaged")
    with pytest.raises(DamagedFileError):
        rows_in(before)
    assert assert_mirrors(shop, shop.extract()).days == before.days


def test_rows_that_were_never_stored_are_not_told_of_as_damage(shop, caplog):
    caplog.set_level("INFO", "ease_pipeline")
    shop.extract(is_dry_run=True)
    next(shop.folder.glob(".ease/cache/*/manifest.json")).unlink()  # An erasure leaves only the streams, too.
    assert_mirrors(shop, shop.extract())
    assert "Rebuilding" in caplog.text
    assert "missing" not in caplog.text


def test_ids_expire_with_their_rows(shop):
    query = "SELECT hashtext(cookie || viewed_at::date) AS customer_id, cookie, product_id, viewed_at FROM views"
    shop.sql(f"CREATE VIEW sessions AS {query}")
    shop.configure(events={"view": VIEWS | {"table": "sessions", "keep": "1d"}})
    first = len(shop.extract().kinds["view"].users)
    for _ in range(3):
        kind = assert_mirrors(shop, shop.add_day().add_day().extract(), keep=1, table="sessions")
    assert len(kind.users) < 2.5 * first


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([], None),
        ([5], 5),
        ([*[10] * 50, 12, 14], 14),
        ([*[10] * 50, 25, 400], 10),
        ([*[10] * 50, *[400] * 21], 400),
        (list(range(0, 500, 10)), 490),
    ],
)
def test_a_few_strays_do_not_move_the_clock(days, expected):
    assert trusted_time([day * DAY for day in days]) == (expected and expected * DAY)
