"""The reader understands every way in which the settings can describe a table."""

from collections import Counter

import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.jobs.today.lag import reading_lags
from ease_pipeline.jobs.today.reader import Reader
from tests.support.project import ANY_ROWS, PLAIN, SHOP, Project, wait_for
from tests.support.reading import (
    events_in,
    from_the_start,
    in_shop,
    night,
    night_clock,
    read_once,
    stored,
    tables_and_activity,
)
from tests.support.servers import cloned
from tests.support.trackers import Tracked

# Some days of orders, which end at noon on 4 April 2024.
HISTORY = """
    SELECT mod(n, 90) AS customer, mod(n * n + n / 90, 31) AS product,
           timestamptz '2024-04-04 12:00Z' - n * interval '431 s' AS moment
    FROM generate_series(0, 1500) AS n
"""
LATER = "SELECT 5 AS customer, 77 AS product, timestamptz '2024-04-04 13:00:01Z' AS moment"
IDS = {
    "text": "'id ''' || {} || ', %s :x {{}}'",
    "uuid": "md5({}::text)::uuid",
    "numeric": "{} + 0.50",
    "date": "date '2000-01-01' + {}",
    "bytea": "int4send({})",
}
TIMES = {
    "date": "moment::date",
    "midnights": "date_trunc('day', moment)",
    "digits": "to_char(moment, 'YYYYMMDD')::integer",
    "milliseconds": "(1000 * extract(epoch FROM moment))::bigint",
    "local": "moment AT TIME ZONE 'Europe/Berlin'",
}


def open_shop(project, columns, **source):
    project.sql(f"CREATE TABLE orders AS SELECT {columns} FROM ({HISTORY}) AS history")
    project.configure(source=SHOP | source, model=PLAIN, gate=ANY_ROWS)
    night(project)


@pytest.mark.parametrize(
    ("ids", "times"),
    [
        ("text", "date"),
        pytest.param("uuid", "midnights", marks=pytest.mark.long),
        pytest.param("numeric", "digits", marks=pytest.mark.long),
        pytest.param("date", "milliseconds", marks=pytest.mark.long),
        pytest.param("bytea", "local", marks=pytest.mark.long),
    ],
)
def test_every_type_of_id_and_of_time(database, ids, times):
    user = IDS[ids].format("customer")
    item = IDS[ids].format("product")
    columns = f"{user} AS customer_id, {item} AS product_id, {TIMES[times]} AS created_at"
    open_shop(database, columns, timezone="Europe/Berlin" if times == "local" else None)
    is_vague = times in ("date", "midnights", "digits")
    with Reader(database.settings) as reader:
        assert reader.read(thorough=True).new_rows == 1501
        assert reading_lags(database.settings)["source"].oldest_unread is None
        database.sql(f"INSERT INTO orders SELECT {columns} FROM ({LATER}) AS later")
        newest = night_clock(database) + (0 if is_vague else 3601)
        assert reading_lags(database.settings)["source"].oldest_unread == newest
        reading = reader.read(thorough=False)
        assert (reading.new_rows, reading.newest) == (1, newest)
        rows = Counter(database.sql("SELECT user_id, item_id FROM ease.today_events"))
        assert rows == Counter(database.sql("SELECT customer_id, product_id FROM orders"))
        assert database.column("SELECT DISTINCT vagueness FROM ease.today_events") == [DAY * is_vague]

        # What they have just bought leaves their list, also if its date is the night's.
        first = f"SELECT item_id FROM ease.recommend((SELECT {user} FROM ({LATER}) AS later), 1)"
        recommended = database.value(first)
        bought = columns.replace(item, f"({first})")
        database.sql(f"INSERT INTO orders SELECT {bought} FROM ({LATER}) AS later")
        reader.read(thorough=False)
        assert database.value(first) != recommended
        database.sql(f"DELETE FROM orders WHERE product_id = (SELECT {item} FROM ({LATER}) AS later)")
        reader.read(thorough=True)
        assert tables_and_activity(database, reader) == from_the_start(database)


def test_one_table_with_kinds_guests_returns_and_spellings(database):
    database.sql("CREATE EXTENSION citext")
    columns = """
        ('User' || customer)::citext AS customer_id, ('Item' || product)::citext AS product_id, moment AS created_at,
        CASE WHEN mod(product, 3) = 0 THEN 'view' ELSE 'buy' END AS kind, 1 AS quantity, 1.0 AS price,
        NULL::text AS cookie, NULL::text AS email, false AS is_test
    """
    keys = {"event": "kind", "goal": "buy", "value": "quantity", "revenue": "price", "where": "NOT is_test"}
    open_shop(database, columns, visitor="cookie", anonymous_user="email", **keys)
    database.sql("INSERT INTO ease.erased_users VALUES (ease.user_digest('erased@shop'))")
    rows = [
        ("USER1", "ITEM1", "buy", 1, 1, None, None, False),
        ("User1", "Item2", "buy", -1, 1, None, None, False),
        ("User1", "Item3", "view", 1, -1, None, None, False),
        ("User1", "Item4", "buy", None, 1, None, None, False),
        ("User1", "Item5", "wish", 1, 1, None, None, False),
        ("User1", "Item6", None, 1, 1, "browser", None, False),
        (None, "Item7", "buy", 1, 1, None, "guest@shop", False),
        (None, "Item8", "view", 1, 1, None, "guest@shop", False),
        (None, "Item9", "buy", 1, 1, None, "erased@shop", False),
        ("ERASED@shop", "Item9", "buy", 1, 1, None, None, False),
        ("User1", "Item9", "buy", 1, 1, None, None, True),
        ("User1", "Item9", "x" * 3000, 1, 1, None, None, False),
        ("User1", "x" * 3000, "buy", 1, 1, None, None, False),
    ]
    clock = night_clock(database)
    insert = "INSERT INTO orders VALUES (%s, %s, to_timestamp(%s), %s, %s, %s, %s, %s, %s)"
    for place, (user, item, *others) in enumerate(rows, start=1):
        database.sql(insert, user, item, clock + place, *others)
    with Reader(database.settings) as reader:
        reader.read(thorough=True)
        latest = [event for event in events_in(reader.activity) if event[0] > clock]
    found = database.sql(
        "SELECT user_id, item_id, kind FROM ease.today_events WHERE seconds > %s ORDER BY seconds", clock
    )
    assert found == [
        ("user1", "ITEM1", ""),
        ("user1", "Item2", "(declined)"),
        ("user1", "Item3", "(declined)"),
        ("user1", "Item4", "(seen)"),
        ("user1", "Item5", "wish"),
        ("user1", None, ""),
        (None, "Item7", ""),
    ]
    assert [(item, is_known) for _, _, item, is_known in latest] == [("item1", True), ("item5", True), ("item7", False)]


def test_nothing_is_read_without_a_version_or_without_times(database, orders):
    database.open_shop(orders)
    database.configure(source={"time": None})
    assert "No version is live" in read_once(database).note
    assert reading_lags(database.settings) == {}
    night(database)
    assert "source.time" in read_once(database).note


@pytest.mark.long
def test_a_hold_keeps_an_edit_back(database):
    shop = Tracked(database, days=5)
    shop.configure(source={"where": "product_id <> 1"})
    night(shop)
    shop.add_day()
    shop.configure(source={"where": "product_id <> 2"})
    night(shop)
    shop.rollback(hold=True)
    shop.sql(
        "INSERT INTO orders SELECT 1, n, max(viewed_at) + interval '1 h' FROM views, generate_series(1, 2) n GROUP BY n"
    )
    read_once(shop)
    assert shop.column("SELECT item_id FROM ease.today_events WHERE kind = ''") == [2]


@pytest.mark.long
def test_local_times_around_a_change_of_the_clocks(database):
    columns = f"customer AS customer_id, product AS product_id, {TIMES['local']} - interval '4 d 14 h' AS created_at"
    open_shop(database, columns, timezone="Europe/Berlin")
    with Reader(database.settings) as reader:
        reader.read(thorough=True)
        # No clock showed 02:30 on that day. Postgres takes it for 03:30.
        for shown in ("01:50", "03:10", "03:20", "02:30", "03:40"):
            database.sql("INSERT INTO orders VALUES (1, 2, date '2024-03-31' + %s::time)", shown)
            assert reader.read(thorough=False).new_rows == 1


@pytest.mark.long
def test_a_late_commit_is_found_on_a_replica_by_a_role_without_privileges(start, monkeypatch):
    project, servers = start()
    shop = Tracked(project, days=5)
    shop.sql("CREATE ROLE plain LOGIN; GRANT SELECT ON orders, views TO plain")
    replica = cloned(servers[0], shop.folder / "replica")
    servers.append(replica)
    (replica.data / "standby.signal").touch()
    with (replica.data / "postgresql.conf").open("a") as configuration:
        configuration.write(f"primary_conninfo = '{servers[0].start()}'\n")
    standby = Project(shop.folder, replica.start())
    monkeypatch.setenv("EASE_SOURCE_URL", f"{standby.url}&user=plain")
    night(shop)
    clock = night_clock(shop)
    order = "INSERT INTO orders VALUES (1, 2, to_timestamp(%s))"

    def read_when_replayed():
        position = shop.value("SELECT pg_current_wal_lsn()")
        wait_for(lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", position))
        return reader.read(thorough=False).new_rows

    with Reader(shop.settings) as reader, shop.connect(autocommit=False) as slow:
        reader.read(thorough=True)
        slow.execute(order, [clock + 1])
        for hours in (1, 2, 3):
            shop.sql(order, clock + 3600 * hours)
            assert read_when_replayed() == 1
        slow.commit()
        assert read_when_replayed() == 1
    assert stored(shop) == in_shop(shop)
