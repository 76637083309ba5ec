from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest

from ease_pipeline.core.errors import DataError, UsageError
from ease_pipeline.data.source.schema import enclosed
from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.jobs.steps.build import build as build_dataset
from ease_pipeline.jobs.steps.extract import extract
from tests.support.data import entries
from tests.support.project import PLAIN

TEXTS = [
    "007",
    "7",
    "",
    " a ",
    "A",
    "a",
    "NULL",
    "\\N",
    'it\'s "q"',
    "{a,b}",
    "tab\tline\n",
    "back\\slash",
    "Ωμέγα 🎁",
    "%s :x",
    "'; DROP TABLE t; --",
]
IDS = {
    "smallint": ("bigint", [-32768, 0, 5, 32767]),
    "bigint": ("bigint", [-(2**63), 2**53 + 1, 2**53, 2**63 - 1]),
    "varchar(30)": ("text", TEXTS),
    "uuid": ("uuid", [UUID(int=number * 7**40) for number in range(4)]),
    "numeric": ("numeric", [Decimal(text) for text in ("17850.0", "1.50", "-5", "123456789012345678901234567890.1")]),
    "double precision": ("double precision", [0.1, 17850.0, 1e-300, 1 / 3]),
    "date": ("date", [date(2024, 1, day) for day in range(1, 5)]),
    "bytea": ("bytea", [b"\0", b"\xff\\", b"", b"a"]),
    "colour": ("colour", ["red", "light green", "blue", "it's"]),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_come_back_as_they_went_in(project, kind):
    published, ids = IDS[kind]
    project.sql("CREATE TYPE colour AS ENUM ('red', 'light green', 'blue', 'it''s')")
    pairs = []
    for place, user in enumerate(ids):  # Each user has the item of their own id, and the one before it.
        pairs += [(user, ids[place]), (user, ids[place - 1])]
    project.create("t", f"u {kind}, i {kind}", pairs)
    project.configure(source={"table": "t", "user": "u", "item": "i"}, model=PLAIN)
    project.run()
    rows = project.sql("SELECT user_id, item_id, because_item_id FROM ease.recommendations")
    assert {repr(user) for user, _, _ in rows} == set(map(repr, ids))
    assert {repr(item) for _, item, _ in rows} == set(map(repr, ids))
    assert {reason for _, _, reason in rows} <= {*ids, None}
    types = project.sql("SELECT DISTINCT pg_typeof(user_id)::text, pg_typeof(item_id)::text FROM ease.recommendations")
    assert types == [(published, published)]
    assert project.value("SELECT count(*) FROM ease.recommendations JOIN t ON (u, i) = (user_id, item_id)") == 0
    assert project.value("SELECT count(*) FROM t, ease.recommend(u, 1) WHERE source = 'personal'") == 2 * len(ids)


def build(database, **source):
    database.configure(source=source)
    with open_job("run", database.settings) as (job, _):
        extraction, data, _ = build_dataset(job, extract(job))
    return data, extraction


def test_two_spellings_of_a_number_are_one_id(database):
    database.create("t", "u numeric, i integer", [("1.50", 1), ("1.5", 2), ("10", 1), ("10.0", 2), ("100", 1)])
    assert build(database, table="t", user="u", item="i")[0].user_count == 3


@pytest.fixture
def events(database):
    database.create(
        '"Shop Events"',
        '"Who" integer, cart text, "what?" text, kind text, n numeric, at timestamptz, note text',
        [
            (1, "c1", "a", "buy", 2, "2024-01-01", "50% off"),
            (1, "c2", "a", "return", 2, "2024-01-02", None),
            (1, "c2", "b", "buy", 3, "2024-01-02", None),
            (2, "c3", "a", "buy", 1, "2024-01-01", None),
            (2, "c3", "a", "view", 1, "2024-01-03", None),
            (2, "c3", "b", "view", 9, "2024-01-03", None),
            (None, "c4", "a", "buy", 1, "2024-01-03", None),
            (None, None, "a", "buy", 1, "2024-01-03", None),
            (3, "c5", None, "buy", 1, "2024-01-03", None),
        ],
    )
    return lambda **source: build(database, **{"table": "Shop Events", "user": "who", "item": '"what?"'} | source)


WEIGHTED = {"value": "n", "event": "kind", "weights": {"buy": 2, "return": -2}, "time": "at"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({}, {(1, "a"): 1, (1, "b"): 1, (2, "a"): 1, (2, "b"): 1}),
        ({"aggregate": "sum"}, {(1, "a"): 1, (1, "b"): 1, (2, "a"): 1, (2, "b"): 1}),
        ({"where": "note LIKE '50% %' -- a comment"}, {(1, "a"): 1}),
        ({"positive": "n >= 2"}, {(1, "a"): 1, (1, "b"): 1, (2, "b"): 1}),
        (WEIGHTED, {(1, "a"): 4, (1, "b"): 6, (2, "a"): 2}),
        (WEIGHTED | {"aggregate": "sum"}, {(1, "b"): 6, (2, "a"): 2}),
        (WEIGHTED | {"aggregate": "last"}, {(1, "b"): 6, (2, "a"): 2}),
        (
            {"table": None, "query": 'SELECT *, n::int AS m FROM "Shop Events" WHERE n > 2; -- x', "value": "m"},
            {(1, "b"): 3, (2, "b"): 9},
        ),
    ],
)
def test_source_settings(events, source, expected):
    data, _ = events(**source)
    assert entries(data, data.matrix) == expected


def test_rows_without_a_user_are_counted_or_grouped(events):
    assert events()[1].rows_skipped == 3
    data, extraction = events(anonymous_user="cart")
    assert extraction.rows_skipped == 2
    assert data.matrix.shape[0] == 3
    assert data.users.texts() == ["1", "2"]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ({"table": "shop_events"}, UsageError, 'Did you mean "Shop Events"'),
        ({"table": "a.b.c; DROP"}, UsageError, "no table or view"),
        ({"user": "whom"}, UsageError, r"source.user = 'whom' is not a column.*Did you mean Who"),
        ({"time": "note"}, UsageError, "type text is no time"),
        ({"value": "kind"}, UsageError, "type text is no number"),
        ({"where": "nn > 1"}, UsageError, 'source.where: column "nn" does not exist'),
        ({"positive": "n"}, UsageError, "source.positive: argument of WHERE must be type boolean"),
        ({"where": "n / 0 > 1"}, UsageError, "division by zero"),
        ({"where": "true); DELETE FROM t; SELECT (1"}, UsageError, "source.where"),
        ({"table": None, "query": "SELECT '{}'::json AS who, 1 AS \"what?\""}, UsageError, "json cannot be an id"),
        ({"table": None, "query": 'DELETE FROM "Shop Events" RETURNING *'}, UsageError, "source.query"),
        ({"where": "false"}, DataError, "no rows that pass source.where"),
        ({"where": '"Who" IS NULL'}, DataError, "All 2 rows have a NULL user or item"),
        ({"time": "at", "window": "9d"}, DataError, "counts back from today"),
        ({"positive": "n > 99"}, DataError, "adds anything to R"),
        (WEIGHTED | {"weights": {"Buy": 1}}, DataError, "names 'Buy', but the source holds 'buy'"),
        *[
            (
                {"table": None, "query": f"SELECT *, '{bad}'::float8 AS v FROM \"Shop Events\"", "value": "v"},
                DataError,
                "NaN, infinite",
            )
            for bad in ("NaN", "Infinity", "-Infinity")
        ],
        (
            {
                "table": None,
                "query": 'SELECT *, 1700000000000 AS ms FROM "Shop Events"',
                "time": "ms",
                "time_unit": "seconds",
            },
            DataError,
            "read as seconds",
        ),
    ],
)
def test_bad_sources_are_named(events, source, error, message):
    with pytest.raises(error, match=message):
        events(**source)


def test_a_weight_that_no_row_has_warns(events, caplog):
    events(**WEIGHTED | {"weights": {"buy": 1, "retrun": -1}})
    assert "'retrun' of [source.weights]. Did you mean return?" in caplog.text


def test_the_users_sql_cannot_write(events, database):
    database.sql("CREATE SEQUENCE counter")
    with pytest.raises(UsageError, match="read-only"):
        events(where="nextval('counter') > 0")
    assert database.value("SELECT is_called FROM counter") is False


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT 1;\n-- " + "-" * 10_000 + "\n-- it's a note", 1),
        ("SELECT 1; /* it's /* nested */ */ ;\r\n", 1),
        ("SELECT 1 -- no semicolon; 'here", 1),
        ("SELECT '; -- a';", "; -- a"),
        ("SELECT E'\\'; -- a'; -- b", "'; -- a"),
        ("SELECT 'it''s; --' AS \"a;--\" ;;", "it's; --"),
        ("SELECT $x$ $$; -- a$x$;", " $$; -- a"),
        ("SELECT 2 AS a$b$; -- $b$", 2),
    ],
    ids=range(8),
)
def test_a_query_may_end_in_any_semicolons_and_comments(database, sql, value):
    assert database.value(f"SELECT * FROM {enclosed(sql)} AS query") == value
