"""A visitor and a user are linked wherever they are seen together, also without an item."""

import shutil

import pytest

from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.jobs.steps.build import build_with_people
from ease_pipeline.jobs.steps.extract import extract
from tests.support.traces import traces
from tests.support.trackers import VIEWS, Tracked, midnight, rows_in

ONE_TABLE = """CREATE VIEW everything AS
               SELECT *, CASE WHEN product_id IS NULL THEN 'login' ELSE 'view' END AS kind FROM views
               UNION ALL SELECT customer_id, NULL, product_id, created_at, 'buy' FROM orders"""


def links_of(shop, *cookies):
    """The links that a night would give each cookie."""
    with open_job("run", shop.settings) as (job, _):
        extraction = extract(job)
        links = build_with_people(job, extraction).people.links
    assert not extraction.troubles
    keys = shop.column("SELECT hashtextextended(unnest(%s::text[]), 0)", list(cookies))
    return [links.subset(links.visitor == key) for key in keys]


def users_of(shop, *cookies):
    return [sorted(links.users.texts()) for links in links_of(shop, *cookies)]


def test_rows_without_an_item_link_and_are_no_events(database):
    shop = Tracked(database, days=8)
    shop.sql("ALTER TABLE views ALTER product_id TYPE text; ALTER TABLE orders ALTER product_id TYPE text")
    before = shop.extract().kinds["view"]
    logins = [(1, "null", None, 3), (2, "long", "x" * (LONGEST_ID + 1), 3), (3, "after the clock", None, 9)]
    logins += [(4, "shared", None, 4), (5, "shared", None, 5), (6, "to come", None, 80_000)]
    shop.insert("views", [(user, f"{cookie}!", item, midnight(day)) for user, cookie, item, day in logins])
    cookies = ["null!", "long!", "after the clock!", "shared!", "to come!"]
    assert users_of(shop, *cookies) == [["1"], ["2"], ["3"], ["4", "5"], []]
    again = shop.extract()
    assert again.rows_read == 0
    assert again.kinds["view"].clock == before.clock
    assert rows_in(again.kinds["view"]) == rows_in(before)

    shop.add_day().add_day()
    assert users_of(shop, *cookies) == [["1"], ["2"], ["3"], ["4", "5"], []]


@pytest.mark.parametrize("kinds", [{"goal": "buy"}, {"weights": {"view": 1, "buy": 5}}])
def test_the_sources_own_rows_link_without_an_item(database, kinds):
    shop = Tracked(database, days=5)
    shop.sql(ONE_TABLE)
    shop.insert("views", [(1, "own", None, midnight(3))])
    shop.configure(source=VIEWS | {"table": "everything", "event": "kind"} | kinds, events={"view": None})
    assert users_of(shop, "own") == [["1"]]


def test_a_link_with_a_vague_time_hides_all_that_could_precede_it(database):
    shop = Tracked(database, days=6)
    shop.sql("ALTER TABLE orders ADD cookie text")
    shop.sql("INSERT INTO orders VALUES (1, 1, '2024-01-03 11:00Z', 'order'), (1, 1, NULL, 'timeless')")
    shop.insert("views", [(1, "view", 1, "2024-01-03 11:00Z")])
    shop.configure(source={"visitor": "cookie"})

    def hidden_until():
        return [links.last_at[0] / 1e6 for links in links_of(shop, "order", "view", "timeless")]

    newest = midnight(6).timestamp()
    order, view, timeless = hidden_until()
    assert order == view == midnight(2).timestamp() + 11 * 3600
    assert timeless > newest

    shop.sql("UPDATE orders SET created_at = date_trunc('day', created_at, 'Etc/GMT-2')")
    shop.sql("ALTER TABLE views ALTER viewed_at TYPE date USING viewed_at AT TIME ZONE 'UTC'")
    shutil.rmtree(shop.folder / ".ease")
    order, view, _ = hidden_until()
    assert order + 2 * 3600 == view == midnight(3).timestamp() - 1e-6

    shop.configure(source={"time": None})
    assert hidden_until()[0] > newest


def test_logins_join_hide_last_and_are_erased(project):
    shop = Tracked(project, days=8)
    shop.configure(placements={"home": {}, "seen": {"list": "viewed"}}, events={"click": {}})
    cookies = {"paged": 501, "shown": 502, "counted": 503, "clicked": 504, "shared": 505}
    shop.insert("views", [(None, f"{cookie}-cookie", item, midnight(7)) for cookie, item in cookies.items()])
    shop.run()

    def viewed(user=None, cookie=None):
        call = "ease.recommend_page('{seen}', %s::bigint, visitor => %s::text || '-cookie')"
        return shop.column(f"SELECT item_id FROM {call} WHERE item_id > 500", user, cookie)

    def show(user, cookie):
        shop.sql("SELECT ease.log_shown('home', %s::bigint, '{1}', visitor => %s::text || '-cookie')", user, cookie)

    assert [viewed(cookie=cookie) for cookie in cookies] == [[item] for item in cookies.values()]
    show(1003, "counted")
    shop.ease("impact")
    shop.insert("views", [(1001, "paged-cookie", None, midnight(7)), (1005, "shared-cookie", None, midnight(5))])
    show(1002, "shown")
    show(1006, "shared")
    shop.sql("SELECT ease.log_event('click', 1, 1004, 'clicked-cookie')")
    for _ in range(2):
        shop.run()
        assert [viewed(user) for user in range(1001, 1007)] == [[501], [502], [503], [504], [], []]
        assert not any(viewed(cookie=cookie) for cookie in cookies)
        shop.sql("DELETE FROM views WHERE customer_id = 1005")

    assert "1 user(s) and 1 visitor(s)" in shop.ease("forget", 1001).stdout
    key = shop.value("SELECT ease.visitor_key('paged-cookie')")
    assert traces(shop, str(key)) == ["ease.erased_visitors"]
    assert users_of(shop, "paged-cookie") == [[]]
