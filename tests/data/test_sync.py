import logging
import shutil
import time

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import ModelSettings, SourceSettings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.store import segments
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.postgres.address import Address
from tests.support.data import entries
from tests.support.project import SHOP, SHOP_COLUMNS, matrix


class Mirror:
    """This keeps an interaction store in step with a table."""

    def __init__(self, database, name="cache", **source):
        self.store = InteractionStore(str(database.folder / name))
        self.address = Address.parse(database.url, "URL")
        self.source = SourceSettings(**source)

    def sync(self, **options):
        self.last = synchronize(self.store, self.address, self.source, **options)
        self.store.commit(self.last.manifest)
        self.events = self.store.read_events(self.last.manifest)
        return build_dataset(lambda: self.events, self.source, ModelSettings(), time.time())


def rebuilt(database, source):
    shutil.rmtree(database.folder / "fresh", ignore_errors=True)
    return Mirror(database, "fresh", **source).sync()


USERS = st.sampled_from([None, 1, 2, 3, 2**32, -1])
ITEMS = st.sampled_from([None, "a", "b", "c", "", "a,b"])
TIMES = st.sampled_from(
    [
        None,
        "2024-03-01 00:00Z",
        "2024-03-01 23:59:59.999999Z",
        "2024-03-09 12:00Z",
        "1960-01-01",
        "9999-01-01",
        "infinity",
    ]
)
ROWS = st.tuples(USERS, ITEMS, TIMES, st.sampled_from([None, -5, 0, 5, 2.5]))
PICKS = st.integers(0, 50)
# This turns a pick into the id of some row. Row 0 is never picked, so that the table always has a usable row.
NTH = "(SELECT id FROM t WHERE id > 0 ORDER BY id OFFSET %s %% greatest((SELECT count(*) - 1 FROM t), 1) LIMIT 1)"
INSERT = "INSERT INTO t (u, i, at, v) VALUES (%s, %s, %s, %s)"
MOSTLY_FAR_AHEAD = (
    "SELECT count(*) FILTER (WHERE at >= '9999-01-01') * 2 > count(*) FROM t WHERE u IS NOT NULL AND i IS NOT NULL"
)


@pytest.mark.parametrize(("timed", "histories"), matrix([(True, 6), (True, 15), (False, 15)], cut=[(True, 6)]))
def test_any_history_of_edits_equals_a_rebuild(database, timed, histories, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", 4)
    source = {"table": "t", "user": "u", "item": "i", "value": "v", "aggregate": "sum"}
    if timed:
        source["time"] = "at"
    database.create("t", "id serial, u bigint, i text, at timestamptz, v numeric")

    class Edits(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.open = []
            self.mirror = Mirror(database, **source)
            self.connection = database.connect()
            self.reload([])

        @rule(rows=st.lists(ROWS, max_size=12))
        def reload(self, rows):
            self.connection.execute("DELETE FROM t" if self.open else "TRUNCATE t")
            self.connection.execute("INSERT INTO t VALUES (0, 9, 'z', '2024-01-01', 1)")
            self.insert(rows, 1)

        @rule(rows=st.lists(ROWS, max_size=6), copies=st.integers(1, 2))
        def insert(self, rows, copies):
            self.connection.cursor().executemany(INSERT, rows * copies)

        @rule(pick=PICKS, row=ROWS, column=st.integers(0, 3))
        def update(self, pick, row, column):
            self.connection.execute(
                f"UPDATE t SET {['u', 'i', 'at', 'v'][column]} = %s WHERE id = {NTH}", [row[column], pick]
            )

        @rule(pick=PICKS, statement=st.sampled_from(["DELETE FROM t", "UPDATE t SET v = -v"]))
        def delete_or_change_sign(self, pick, statement):
            self.connection.execute(f"{statement} WHERE id = {NTH}", [pick])

        @rule(first=PICKS, second=PICKS)
        def swap_items(self, first, second):
            pair = f"t.id IN ({NTH}, {NTH}) AND other.id IN ({NTH}, {NTH}) AND other.id <> t.id"
            self.connection.execute(f"UPDATE t SET i = other.i FROM t AS other WHERE {pair}", [first, second] * 2)

        @rule(row=ROWS)
        def begin(self, row):
            self.open.append(database.connect(autocommit=False))
            self.open[-1].execute(INSERT, row)

        @rule(pick=PICKS)
        def commit_out_of_order(self, pick):
            if self.open:
                with self.open.pop(pick % len(self.open)) as connection:
                    connection.commit()

        @rule()
        def sync(self):
            [(is_mostly_far_ahead,)] = self.connection.execute(MOSTLY_FAR_AHEAD)
            if timed and is_mostly_far_ahead:
                with pytest.raises(DataError, match="thousands of years ahead"):
                    self.mirror.sync()
                return
            data = self.mirror.sync()
            sums = "SELECT u, i, sum(v) FROM t WHERE u IS NOT NULL AND i IS NOT NULL GROUP BY 1, 2 HAVING sum(v) > 0"
            assert entries(data, data.matrix) == {(u, i): float(v) for u, i, v in self.connection.execute(sums)}
            assert data.fingerprint == rebuilt(database, source).fingerprint

        def teardown(self):
            try:
                self.sync()
            finally:
                for connection in (*self.open, self.connection):
                    connection.close()

    run_state_machine_as_test(Edits, settings=settings(max_examples=histories, stateful_step_count=30))


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE t SET i = 3 - i",
        "UPDATE t SET v = -v WHERE u = 1",
        "UPDATE t SET u = 4294967296 WHERE u = 1",
        "UPDATE t SET i = -2 WHERE i = 1",
        "UPDATE t SET v = 0 WHERE v IS NULL",
        "UPDATE t SET i = 7 WHERE v IS NULL",
        "UPDATE t SET at = at + interval '1 microsecond' WHERE u = 1",
        "INSERT INTO t SELECT t.* FROM t, generate_series(1, 2) WHERE u = 1",
    ],
)
def test_edits_that_postgres_own_hashes_miss_are_seen(database, edit):
    database.create(
        "t", "u bigint, i bigint, v numeric, at timestamptz", [(1, 1, 5, "2024-01-01"), (2, 2, None, "2024-01-01")]
    )
    mirror = Mirror(database, table="t", user="u", item="i", value="v", time="at")
    mirror.sync()
    mirror.sync()
    assert mirror.last.rows_read == 0
    database.sql(edit)
    mirror.sync()
    assert mirror.last.rows_read >= 2


@pytest.fixture
def stocked(database, orders):
    database.create("orders", SHOP_COLUMNS, orders)
    return database


@pytest.mark.parametrize("source", [SHOP, {key: SHOP[key] for key in ("table", "user", "item")}])
def test_a_night_reads_little_and_ids_keep_their_positions(stocked, source):
    mirror = Mirror(stocked, **source)
    mirror.sync()
    before = mirror.events.users.texts()
    stocked.sql("DELETE FROM orders WHERE customer_id = 7; INSERT INTO orders VALUES (0, 1, now())")
    data = mirror.sync()
    assert 0 < mirror.last.rows_read < 0.05 * data.source_rows
    assert mirror.events.users.texts() == [*before, "0"]
    assert "7" not in data.users.texts()
    assert data.fingerprint == rebuilt(stocked, source).fingerprint


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date", "bigint", "numeric"])
def test_session_settings_change_nothing(stocked, kind):
    cast = "extract(epoch FROM created_at)" if kind in ("bigint", "numeric") else "created_at"
    stocked.sql(
        f"ALTER TABLE orders ALTER created_at TYPE {kind} USING {cast}, "
        "ALTER product_id TYPE float8 USING product_id / 3.0"
    )
    mirror = Mirror(stocked, **SHOP, window="200d")
    before = mirror.sync()
    for setting in ("TimeZone = 'Pacific/Kiritimati'", "DateStyle = 'German'", "extra_float_digits = -9"):
        stocked.sql(f"ALTER DATABASE {stocked.value('SELECT current_database()')} SET {setting}")
    assert mirror.sync().fingerprint == before.fingerprint
    assert mirror.last.rows_read == 0
    assert before.timeline.span / 86_400 == pytest.approx(199, abs=2)


def test_append_reads_the_recent_days_and_a_verify_catches_the_rest(stocked, caplog):
    stocked.sql("INSERT INTO orders VALUES (1, 1, '2199-01-01')")
    source = SHOP | {"sync": "append"}
    mirror = Mirror(stocked, **source)
    mirror.sync()
    assert "no index on created_at" in caplog.text
    caplog.clear()
    stocked.sql("CREATE INDEX ON orders (created_at)")
    stocked.sql(
        "INSERT INTO orders VALUES (901, 1, now()), (902, 1, now() - interval '2 days'), (903, 1, now() "
        "- interval '90 days')"
    )
    users = mirror.sync().users.texts()
    assert mirror.last.method == "append"
    assert {"901", "902", "903"} & set(users) == {"901", "902"}
    assert "no index" not in caplog.text
    mirror.store.commit(mirror.last.manifest.model_copy(update={"verified_at": time.time() - 7 * 86_400}))
    assert mirror.sync().fingerprint == rebuilt(stocked, source).fingerprint
    assert mirror.last.method == "verify"


def test_append_follows_updated_at_also_out_of_the_filter(stocked):
    stocked.sql(
        "ALTER TABLE orders ADD ok boolean DEFAULT true, ADD edited timestamptz; UPDATE orders SET edited = created_at"
    )
    source = SHOP | {"sync": "append", "updated_at": "edited", "where": "ok"}
    mirror = Mirror(stocked, **source)
    mirror.sync()
    stocked.sql("UPDATE orders SET ok = customer_id = 5, product_id = 1, edited = now() WHERE customer_id IN (5, 6)")
    assert mirror.sync().fingerprint == rebuilt(stocked, source).fingerprint
    assert mirror.last.method == "append"


def test_append_expires_rows_that_leave_the_window(stocked):
    stocked.sql("DELETE FROM orders WHERE created_at < now() - interval '99 days'")
    stocked.sql("INSERT INTO orders VALUES (999, 1, now() - interval '100 days' + interval '3 seconds')")
    mirror = Mirror(stocked, **SHOP, sync="append", window="100d")
    assert "999" in mirror.sync().users.texts()
    time.sleep(4)
    assert "999" not in mirror.sync().users.texts()
    assert mirror.last.method == "append"


def test_other_settings_or_another_database_rebuild(stocked, caplog):
    caplog.set_level(logging.INFO)
    Mirror(stocked, **SHOP).sync()
    mirror = Mirror(stocked, **SHOP, where="true")
    mirror.sync()
    assert mirror.last.method == "rebuild"
    assert "[source], its database" in caplog.text
    name = stocked.value("SELECT current_database()")
    for statement in (f"ALTER DATABASE {name} RENAME TO {name}_old", f"CREATE DATABASE {name} TEMPLATE {name}_old"):
        stocked.sql(statement, dbname="postgres")
    mirror.sync()
    assert mirror.last.method == "rebuild"
