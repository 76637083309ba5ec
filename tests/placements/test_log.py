"""The log of showings, and what follows from it: rotation and exploration."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from ease_pipeline.impact import log as progress
from ease_pipeline.onboarding.demo import shop as generated
from tests.support.clock import MIDNIGHT, YESTERDAY, wait_out_midnight
from tests.support.placements import log, open_placements, place, shown
from tests.support.shops import steady

COUNT = "SELECT count(*) FROM ease.showings"


@pytest.fixture
def home(shop):
    open_placements(shop, home={"k": 5}, mail={"k": 5}).run()
    return shop


def test_many_writers_and_a_load_of_old_showings(home):
    def write(number):
        """A third of the showings have no user. The first has no item, and the third ends with a NULL."""
        log(home, "home", number % 3 or None, [5, None, 4][:number])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(30)))
    home.sql("""INSERT INTO ease.showings (placement, user_id, item_ids, shown_at)
                SELECT 'mail', 1, ARRAY[n], now() - n * interval '1 day' FROM generate_series(1, 20) AS n""")
    counts = home.sql("SELECT item_ids, count(*) FROM ease.showings WHERE placement = 'home' GROUP BY 1 ORDER BY 1")
    assert counts == [([], 1), ([5], 2), ([5, 4], 27)]
    home.configure(impact={"keep": "10d"})
    home.run()
    assert home.value(f"{COUNT} WHERE placement = 'mail'") == 10
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no list can have been shown at"):
        log(home, "home", 1, [1], days_ago=-3)


def test_a_showing_that_commits_late_is_counted_once(home, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0.1)
    with home.connect(autocommit=False) as slow:
        slow.execute("SELECT ease.log_shown('home', 1, '{7}')")
        log(home, "home", 2, [7])
        home.run()
    for _ in range(2):
        home.run()
        assert home.sql("TABLE ease.item_showings") == [(7, 2)]


def test_an_erased_user_leaves_the_log_and_the_segments_for_good(home):
    home.configure(publish={"segments": "SELECT id, 'all' FROM some_users"})
    home.ease("rules")
    for user in (1, 2):
        log(home, "home", user, [7])
    home.ease("forget", 1)
    log(home, "home", 1, [8])
    home.sql("INSERT INTO some_users VALUES (7)")
    home.ease("rules")
    assert home.sql("SELECT user_id, item_ids FROM ease.showings ORDER BY 2") == [(2, [7]), (None, [8])]
    assert home.column("SELECT user_id FROM ease.user_segments ORDER BY 1")[:2] == [2, 3]


def test_an_item_rests_after_so_many_showings_here_and_then_starts_afresh(home):
    first, second, third, *_ = shown(home, "'home', 1")
    place(home, home={"k": 5, "rest_after": 2, "rest_for": "7d"})
    for items, days_ago in (([first, second, third], 30), ([second, third], 20), ([first, second], 1)):
        log(home, "home", 1, items, days_ago)
    log(home, "mail", 1, [second])
    log(home, "home", 2, [second])
    assert shown(home, "'home', 1")[:2] == [second, third]
    assert shown(home, "'mail', 1")[0] == first
    log(home, "home", 1, [second])
    assert shown(home, "'home', 1")[0] == third


@pytest.mark.parametrize("user", [1, 99999])
def test_a_weekly_mail_is_full_and_fresh_after_26_weeks(project, user):
    rows = steady(20)
    rows["time"] += YESTERDAY.tz_localize(None) - rows.time.max().ceil("D")
    project.open_shop(rows[["user_id", "item_id", "time"]])
    project.configure(placements={"mail": {"k": 5, "rest_after": 1, "rest_for": "200d"}})
    project.run()
    sent = []
    for week in range(26):
        items = shown(project, f"'mail', {user}")
        log(project, "mail", user, items, days_ago=7 * (26 - week))
        sent += items
    assert len(set(sent)) == 130
    assert not set(sent) & set(rows.item_id[rows.user_id == user])


def test_exploring_suits_the_user_holds_for_a_day_and_moves_on(project):
    wait_out_midnight()
    orders = generated.orders(MIDNIGHT, customers=600)
    project.open_shop(orders[["customer_id", "product_id", "created_at"]])
    project.create(
        "products", "id integer, name text, department text, family integer, price numeric", generated.products()
    )
    catalog = {"table": "products", "item": "id", "text": ["name", "department"]}
    project.configure(catalog=catalog, placements={"home": {"k": 6, "explore": 1}})
    project.run()
    last = """SELECT n, item_id FROM generate_series(1, 600) AS n, ease.recommend_at('home', n)
              WHERE rank = 6 AND source = 'explore' ORDER BY 1"""
    tried = dict(project.sql(last))
    assert len(tried) == 600
    assert set(tried.values()) == {125, 126, 127}
    departments = generated.products().set_index("id").department
    hobbies = orders.product_id.map(departments).groupby(orders.customer_id).agg(lambda had: had.mode()[0])
    suited = [departments[tried[user]] == hobby for user, hobby in hobbies.items() if hobby in generated.NEW.values()]
    assert sum(suited) > 0.8 * len(suited)

    project.sql("SELECT ease.log_shown('home', n, '{125}') FROM generate_series(1, 30) AS n")
    project.ease("rules")
    assert dict(project.sql(last)) == tried
    project.run()
    assert set(dict(project.sql(last)).values()) == {126, 127}
    project.sql("SELECT ease.log_shown('home', n, '{126, 127}') FROM generate_series(1, 30) AS n")
    project.run()
    assert len(set(dict(project.sql(last)).values()) - {125, 126, 127}) > 30
