"""Everybody's latest events move what requests get, within the stock and the bans."""

import pandas as pd
import pytest

from ease_pipeline.core.score_constants import PAIR_DOUBT, STEP_BACK, TREND_DOUBT
from ease_pipeline.jobs.today.reader import Reader
from ease_pipeline.scoring.today.values import UNTUNED
from tests.support.every_moment import EveryMoment
from tests.support.project import ADJUSTED, new_project
from tests.support.reading import copy_of, new_generation, night, night_clock, read_once
from tests.support.today_terms import first_events, slow_pairs, slow_trend

NEW = 500
SOLD_OUT = 501
BANNED_FOR = 590
BOOSTED = 7
CALLS = [
    "recommend_now(NULL)",
    "recommend_now(599)",
    "recommend_now(599, '{3}')",
    "recommend_now(NULL, '{3}')",
    "recommend_now(599, among => '{1, 2, 3, 500, 501}')",
    "recommend_at('home', NULL)",
    "recommend_at('home', 599)",
    "recommend_at('home', NULL, segment => 'few')",
    "recommend_page('{home}', NULL, visitor => 'a browser')",
]
TERMS = "SELECT to_jsonb(t) - 'read_at' FROM ease.today_trend AS t UNION SELECT to_jsonb(p) FROM ease.today_pairs AS p"


@pytest.fixture(scope="module")
def original(server, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("terms")) as project:
        project.open_shop(orders)
        project.sql("CREATE TABLE products AS SELECT id FROM generate_series(1, 500) AS id")
        project.sql(f"ALTER TABLE products ADD boost float8; UPDATE products SET boost = 2 WHERE id = {BOOSTED}")
        project.configure(
            model=ADJUSTED | {"regularization": 50},
            catalog={"table": "products", "item": "id", "boost": "boost"},
            publish={
                "exclude": f"SELECT {BANNED_FOR}, {NEW}",
                "segments": "SELECT DISTINCT customer_id, 'few' FROM orders WHERE product_id = 20",
            },
            **{"placements.home": {}, "placements.best": {"list": "popular"}},
        )
        assert night(project).status == "published"
        yield project


@pytest.fixture
def shop(original, server, tmp_path):
    with copy_of(original, server, tmp_path) as project:
        yield project


def buy(shop, customers, items, after=60):
    """Those customers buy the items in turn, some seconds after the night's last row."""
    shop.sql(
        """INSERT INTO orders
           SELECT customer, item, to_timestamp(%s + step + customer / 1000.0)
           FROM unnest(%s::integer[]) AS customer, unnest(%s::integer[]) WITH ORDINALITY AS items (item, step)""",
        night_clock(shop) + after,
        list(customers),
        items,
    )


def items(shop, call):
    return shop.column(f"SELECT item_id FROM ease.{call} ORDER BY rank")


def test_an_item_that_is_new_today_reaches_every_request_that_the_rules_allow(shop):
    unmoved = ["recommend(599)", "recommend(NULL)", "recommend_at('best', 599)"]
    of_night = {call: items(shop, call) for call in CALLS + unmoved}
    buy(shop, range(1, 80), [NEW, SOLD_OUT])
    read_once(shop)
    for call in CALLS:
        assert items(shop, call)[0] == NEW, call
        assert SOLD_OUT not in items(shop, call), call
    assert all(items(shop, call) == of_night[call] for call in unmoved)
    assert items(shop, "rank_items(599, '{1, 2, 500}')")[0] == NEW
    assert NEW not in items(shop, f"recommend_now({BANNED_FOR})") + items(shop, "recommend_now(1)")
    assert shop.sql("SELECT source, because_item_id FROM ease.recommend_now(599, k => 1)") == [("popular", None)]

    shop.sql(f"INSERT INTO products VALUES ({SOLD_OUT})")
    shop.ease("rules")
    found = shop.sql(f"SELECT item_id, source, because_item_id FROM ease.recommend_now(599, '{{{NEW}}}', k => 1)")
    assert found == [(SOLD_OUT, "personal", NEW)]


def test_a_score_gains_the_three_terms(shop):
    call = "SELECT item_id, score FROM ease.recommend_now(NULL, '{3, 4}', among => '{5, 6, 7, 8}')"
    before = dict(shop.sql(call))
    buy(shop, range(1, 30), [3, 5, BOOSTED])
    buy(shop, range(20, 60), [4, BOOSTED, 6], after=3000)
    read_once(shop)
    after = dict(shop.sql(call))

    rows = shop.frame("SELECT user_id AS person, item_id AS item, seconds FROM ease.today_events")
    firsts = first_events(rows.assign(is_known=True, is_goal=True), night_clock(shop))
    clock = firsts.seconds.max()
    fast = UNTUNED.fast_half_life * 86_400
    people = slow_trend(firsts, clock, fast, strangers=1, fewest_people=3)
    gained = UNTUNED.gains["trend"] * pd.Series(people) / (sum(people.values()) + TREND_DOUBT)
    for origin, weight in ((3, 1), (4, STEP_BACK)):
        for term, half_life in (("fast_pair", fast), ("slow_pair", UNTUNED.slow_half_life * 86_400)):
            listed, total = slow_pairs(firsts, origin, clock, half_life, fewest_people=3)
            gained = gained.add(weight * UNTUNED.gains[term] * pd.Series(listed) / (total + PAIR_DOUBT), fill_value=0)
    gained[BOOSTED] *= 2
    unit = shop.value("SELECT visit_unit FROM ease.version_scoring")
    for item in (5, 6, BOOSTED):
        assert after[item] - before[item] == pytest.approx(unit * gained[item], rel=0.01)


def test_the_terms_fade_in_silence_until_the_lists_are_the_nights(shop):
    of_night = {call: items(shop, call) for call in CALLS}
    buy(shop, range(1, 80), [NEW])
    read_once(shop)
    silence = "UPDATE ease.today_trend SET read_at = read_at - %s::interval"
    score = "SELECT score FROM ease.rank_items(599, '{500}')"
    fresh = shop.value(score)
    shop.sql(silence, "15 hours")
    assert 0 < shop.value(score) < fresh / 4

    shop.sql(silence, "34 hours")
    assert {call: items(shop, call) for call in CALLS} == of_night
    shop.sql("UPDATE ease.today_state SET read_at = read_at - interval '49 hours'")
    new_generation(shop)
    read_once(shop)
    assert {call: items(shop, call) for call in CALLS} == of_night


def test_one_buyer_is_no_trend_where_the_activity_has_only_just_begun(shop):
    shop.sql(
        """UPDATE ease.version_records SET choices = jsonb_set(choices, '{today,daily_events}', '3000');
           UPDATE ease.version_scoring SET known_trend_gain = 50"""
    )
    shop.sql("UPDATE ease.today_state SET refused_until = %s", night_clock(shop))
    buy(shop, [1], [NEW])
    read_once(shop)
    assert shop.value("SELECT score FROM ease.rank_items(599, '{500}')") > 0
    assert NEW not in items(shop, "recommend_now(599, k => 3)")


def test_many_readings_write_what_one_does(shop):
    with Reader(shop.settings) as reader:
        for step in range(6):
            buy(shop, range(10 * step, 10 * step + 25), [step + 1, NEW + step, 9], after=100 * (step + 1))
            if step == 4:
                shop.sql(f"DELETE FROM orders WHERE product_id = {NEW + 1}")
            reader.read(thorough=True)
    written = shop.column(TERMS)
    assert len(written) > 10
    new_generation(shop)
    read_once(shop)
    assert sorted(map(str, shop.column(TERMS))) == sorted(map(str, written))


@pytest.mark.parametrize("model", [{"today": False}, {"plain": True}])
def test_the_settings_can_keep_the_terms_out(shop, model):
    shop.configure(model=model)
    assert night(shop).status == "published"
    of_night = {call: items(shop, call) for call in CALLS}
    buy(shop, range(1, 80), [NEW])
    read_once(shop)
    assert {call: items(shop, call) for call in CALLS} == of_night


@pytest.mark.long
def test_every_moment_on_a_site_of_articles(database):
    moments, _ = EveryMoment.of("deskdrop").judged(database, step="30s")
    assert moments.today.mean() > 0.47 > moments.night.mean()
