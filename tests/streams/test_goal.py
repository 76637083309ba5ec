"""One table with a column of kinds gives the goal, and the signs of interest beside it."""

import pytest
from pydantic import ValidationError

from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.jobs.steps.extract import extract
from tests.support.trackers import VIEWS, Tracked, rows_in

SOURCE = {"table": "t", "user": "u", "item": "i", "time": "at", "event": "kind"}
WEIGHTS = {"view": 1, "buy": 5, "return": -1}
# Each item is named after what happened to it.
ROWS = """
INSERT INTO t (i, kind, price, stars) VALUES
    ('bought', 'buy', 1, 5), ('viewed', 'view', 0, NULL), ('returned', 'return', 0, NULL), ('liked', 'it''s/..', 0, 5),
    ('unnamed', NULL, 0, NULL), ('refunded', 'view', -1, NULL), ('disliked', 'view', 0, 1)
"""
EVERYTHING = {"bought", "viewed", "returned", "liked", "unnamed", "refunded", "disliked"}
ALL_VIEWS = {"viewed", "refunded", "disliked"}


@pytest.fixture
def read(database):
    database.create("t", "u int DEFAULT 1, i text, kind text, price int, stars int, at timestamptz DEFAULT now()")
    database.sql(ROWS)

    def read(**source):
        database.configure(source=SOURCE | source)
        with open_job("run", database.settings) as (job, _):
            extraction = extract(job)
            events = extraction.read_events(job.store)
        signs = {name: {row[2] for row in rows_in(kind)} for name, kind in extraction.kinds.items()}
        return set(events.items.take(events.item).texts()), signs

    return read


@pytest.mark.parametrize(
    ("source", "own", "signs"),
    [
        ({"weights": WEIGHTS}, EVERYTHING - ALL_VIEWS, {"view": ALL_VIEWS}),
        (
            {"weights": WEIGHTS, "positive": "stars > 3", "revenue": "price"},
            EVERYTHING - {"viewed"},
            {"view": {"viewed"}},
        ),
        ({"weights": WEIGHTS, "goal": "buy"}, {"bought", "returned"}, {"view": ALL_VIEWS, "it's/..": {"liked"}}),
        ({"goal": ["buy", "view"], "where": "i <> 'liked'"}, {"bought", *ALL_VIEWS}, {"return": {"returned"}}),
        ({"weights": WEIGHTS, "goal": "*"}, EVERYTHING, {}),
        ({"weights": WEIGHTS, "time": None}, EVERYTHING, {}),
        ({"goal": "buy", "time": None}, {"bought"}, {}),
    ],
)
def test_which_rows_are_the_goals_and_which_are_signs(read, source, own, signs):
    assert read(**source) == (own, signs)


@pytest.mark.parametrize("source", [{"goal": "Buy"}, {"weights": {"view": 1, "Buy": 2}}])
def test_a_goal_that_no_row_has_is_refused(read, source):
    with pytest.raises(DataError, match=r"No row is the goal's.* 'Buy', but kind holds 'view'"):
        read(**source)


def test_too_many_kinds_are_refused(read, database):
    database.sql("INSERT INTO t (i, kind) SELECT 'a', n FROM generate_series(1, 300) AS n")
    with pytest.raises(DataError, match="at most 40 kinds"):
        read(goal="buy")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({}, "set source.goal"),
        ({"event": None, "goal": "buy"}, "set source.event"),
        ({"goal": "return", "weights": WEIGHTS}, "not above 0"),
        ({"goal": "*"}, "stands alone"),
    ],
)
def test_kinds_that_do_not_fit_together_are_refused(source, words):
    with pytest.raises(ValidationError, match=words):
        SourceSettings(**SOURCE | source)


def test_the_weights_of_signs_do_not_matter():
    meaning = SourceSettings(**SOURCE, weights=WEIGHTS).meaning()
    assert meaning == SourceSettings(**SOURCE, weights=WEIGHTS | {"view": 2}).meaning()
    assert meaning != SourceSettings(**SOURCE, weights=WEIGHTS, goal="*").meaning()


def test_logged_rows_join_the_sources_kind_of_that_name(project):
    shop = Tracked(project)
    shop.sql("""CREATE VIEW t AS SELECT *, 'view' AS kind FROM views
                UNION ALL SELECT customer_id, NULL, product_id, created_at, 'buy' FROM orders""")
    source = VIEWS | {"table": "t", "event": "kind", "goal": "buy"}
    shop.configure(source=source, events={"view": {"keep": "50d"}})
    assert shop.run()["status"] == "published"

    shop.sql("""INSERT INTO ease.event_records (happened_at, kind, user_id, visitor, item_id)
                VALUES ('2024-01-20', 'view', 7777, NULL, 8888), ('2024-01-20', 'other', 1, NULL, 1)""")
    shop.insert("views", [(7777, None, 8888, "2024-01-20")])
    expected = shop.rows_between(0, 2e9)
    shop.sql("DELETE FROM views WHERE customer_id = 7777")
    assert rows_in(shop.extract().kinds["view"]) == expected

    shop.sql("""INSERT INTO ease.event_records (happened_at, kind, user_id, item_id)
                SELECT viewed_at, 'click', customer_id, product_id FROM views WHERE viewed_at < '2024-01-12'""")
    shop.configure(events={"click": {}})
    trouble = shop.extract().troubles["click"]
    assert "log_event" in trouble
    assert "event_records" not in trouble
