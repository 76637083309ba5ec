"""Healthy data must never wake anybody."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.onboarding.demo import shop as demo
from tests.support.project import matrix, outcomes
from tests.support.real_data import TIMED, by_night, timed
from tests.support.replay import VALUES, Replay, share_of
from tests.support.shops import advertised_shop, hobby_shop, new_season, news_site, steady, young_shop


def as_events(orders):
    rows = orders.set_axis(["user_id", "item_id", "time"], axis=1).assign(amount=1, event="view")
    return rows.assign(time=rows.time.dt.tz_localize(None)).sort_values("time")


def rejections(shop, steps):
    """Each is promoted, so that the later nights are judged too."""
    found = []
    for days in steps:
        result = shop.next_day(days).run()
        if result["status"] != "published":
            found.append(result["detail"])
            shop.promote(result["version"])
    return found


@pytest.mark.long
@pytest.mark.parametrize("name", [*TIMED, "globo-news", "merchandise-store", "taobao-carts"])
def test_no_real_night_is_rejected(project, name):
    """A fit takes the cube of its items, so the rarest are left out. benchmarks/quality.py has whole catalogues."""
    rows = timed(name)
    rows = rows[rows.item_id.isin(rows.item_id.value_counts().index[:4000])]
    nights = min(60, rows.time.dt.normalize().nunique() - 4)
    assert not rejections(Replay(project, *by_night(rows, nights)), [1] * nights)


@pytest.mark.long
@pytest.mark.parametrize("name", ["ifdb", "globo-news"])
def test_five_slices_pass(project, name):
    """In the one, a person adds hundreds of old games. In the other, a few hours bring other headlines."""
    rows = timed(name)
    cuts = [0, *(rows.time.searchsorted(rows.time.quantile(cut / 100), "right") for cut in range(90, 100, 2))]
    past, *slices = (rows[start:stop] for start, stop in pairwise(cuts))
    assert not rejections(Replay(project, past, slices), [1] * 4)


@pytest.mark.long
@pytest.mark.parametrize("name", ["deskdrop", "online-retail"])
def test_nor_with_values_and_events(project, name):
    assert not rejections(Replay(project, *by_night(timed(name), 30), source=VALUES), [1] * 30)


@pytest.mark.long
@pytest.mark.parametrize("missed", [1, 2, 6])
def test_a_news_site_passes_also_after_missed_nights(project, missed):
    shop = Replay(project, *by_night(news_site(days=missed + 7), missed + 4))
    for days in (1, 1, missed + 1, 1):
        shop.next_day(days).sql("DELETE FROM events WHERE at::date <= (SELECT max(at)::date - 3 FROM events)")
        shop.must_publish()


@pytest.mark.long
def test_the_demos_orders_pass_week_by_week(project):
    rows = demo.orders(pd.Timestamp("2026-06-23", tz="UTC"))[["customer_id", "product_id", "created_at"]]
    assert not rejections(Replay(project, *by_night(as_events(rows), 266)), [7] * 38)


@pytest.mark.parametrize("end", matrix(["2027-01-01 08:00", "2026-11-02"], cut=["2027-01-01 08:00"]))
def test_times_that_are_cut_to_the_month_pass_on_its_first_day(project, end):
    rows = as_events(hobby_shop(pd.Timestamp(end, tz="UTC") - pd.DateOffset(years=1), customers=600))
    rows["time"] = rows.time.dt.to_period("M").dt.start_time
    assert Replay(project, rows, [], model={"regularization": 50}).served


LAST_PLAYED = """DELETE FROM events AS old USING events AS new
                 WHERE (old.user_id, old.item_id) = (new.user_id, new.item_id) AND old.at < new.at"""
# The rows, what the shop's own programs do to them each night, and its settings.
HEALTHY = {
    "a young shop": (young_shop, "SELECT", {}),
    "a new season": (new_season, "SELECT", {}),
    "a campaign": (advertised_shop, "SELECT", {}),
    "wish lists with no times": (
        partial(steady, 44),
        f"DELETE FROM events WHERE {share_of('concat(at, (SELECT max(at) FROM events))', 0.025)}",
        {"time": None},
    ),
    "a table of last plays": (partial(steady, 44, known=lambda day: 500), LAST_PLAYED, {}),
}


@pytest.mark.parametrize("name", matrix(HEALTHY, cut=["a new season"]))
def test_shops_with_ways_of_their_own_pass(project, name):
    rows, upkeep, source = HEALTHY[name]
    past, nights = by_night(rows(), 4)
    if upkeep == LAST_PLAYED:
        past = past.drop_duplicates(["user_id", "item_id"], keep="last")
    shop = Replay(project, past, nights, source=source)
    for _ in nights:
        shop.next_day().sql(upkeep)
        shop.must_publish()


@pytest.fixture
def replay(project, orders):
    return Replay(project, *by_night(as_events(orders), 8), model={"regularization": 50})


@pytest.mark.parametrize("how", matrix(["promoted", "published"], cut=["promoted"]))
def test_a_mended_source_passes_after_a_bad_version_went_live(replay, how):
    replay.sql(f"CREATE TABLE lost AS SELECT * FROM events WHERE {share_of('user_id', 0.6)}")
    replay.sql("DELETE FROM events WHERE user_id IN (SELECT user_id FROM lost)")
    if how == "promoted":
        replay.promote(replay.next_day().must_reject()["version"])
    else:
        replay.configure(gate={"min_users": 10_000})
        replay.next_day().must_publish()
        replay.configure(gate={"min_users": None})
    for _ in range(2):
        replay.next_day().must_publish()
    replay.sql("INSERT INTO events TABLE lost")
    assert outcomes(replay.next_day().must_publish())["past_rows"] == "warned"
    assert outcomes(replay.next_day().must_publish())["past_rows"] == "passed"


UPKEEP = {
    "a purge of the oldest month": "DELETE FROM events WHERE at < (SELECT min(at) + interval '1 month' FROM events)",
    "guests sign in": f"UPDATE events SET user_id = user_id::int % 600 + 7 WHERE {share_of('user_id', 0.08)}",
}


@pytest.mark.parametrize("change", matrix(UPKEEP, cut=["guests sign in"]))
def test_a_shops_own_upkeep_passes(replay, change):
    replay.next_day().sql(UPKEEP[change])
    replay.must_publish()
    replay.next_day().must_publish()


def test_a_stale_source_only_warns(replay):
    result = replay.next_day().must_publish()
    assert [name for name, outcome in outcomes(result).items() if outcome != "passed"] == ["fresh_source"]


def test_a_run_in_the_small_hours_does_not_judge_the_nights_renewals_by_themselves(project):
    rows = steady(40)
    rows["time"] += pd.Timestamp.now("UTC").tz_localize(None).normalize() - rows.time.max().ceil("D")
    midnights = pd.date_range(end=rows.time.max().ceil("D"), periods=40).repeat(60)
    renewals = rows[: len(midnights)].assign(user_id=np.arange(len(midnights)) % 60, item_id=39, time=midnights)
    shop = Replay(
        project, pd.concat([rows, renewals[:-60]]), [renewals[-60:]], model={"regularization": 50, "plain": True}
    )
    shop.next_day().must_publish()


def test_a_collector_in_the_morning_does_not_make_the_afternoons_rows_missing(project):
    past, [day] = by_night(steady(40), 1)
    morning = day[: len(day) // 2]
    collection = morning.assign(user_id=999_999)
    shop = Replay(project, past, [pd.concat([morning, collection])], model={"regularization": 50, "plain": True})
    shop.next_day().must_publish()


@pytest.mark.long
def test_the_night_after_a_very_large_account_is_forgotten(project):
    past, nights = by_night(timed("deskdrop"), 2)
    random = np.random.default_rng(0)
    account = past.sample(len(past), random_state=0).assign(user_id="wholesaler")
    account["item_id"] = np.where(random.random(len(past)) < 0.5, account.item_id, random.integers(0, 2000, len(past)))
    shop = Replay(project, pd.concat([past, account]), nights)
    shop.ease("forget", "wholesaler")
    for _ in nights:
        shop.next_day().must_publish()


@pytest.mark.long
@pytest.mark.parametrize("times", [3, 8])
def test_a_peak_passes_on_its_own_night(project, times):
    """A week and more of real orders arrive on one day, and the days after it are ordinary again."""
    past, nights = by_night(timed("online-retail"), times + 2)
    peak = pd.concat(nights[:times])
    peak["time"] = nights[0].time.min().normalize() + (peak.time - peak.time.dt.normalize())
    saved_days = (nights[times - 1].time.min() - nights[0].time.min()).round("D")
    after = [rows.assign(time=rows.time - saved_days) for rows in nights[times:]]
    assert not rejections(Replay(project, past, [peak, *after]), [1, 1, 1])


MEANT = {
    "a purge of old accounts": f"DELETE FROM events WHERE {share_of('user_id', 0.5)}",
    "an import of history": "INSERT INTO events SELECT 'old' || user_id, item_id, at, amount, event FROM events",
}


@pytest.mark.parametrize("change", matrix(MEANT, cut=["a purge of old accounts"]))
def test_a_change_that_was_meant_takes_one_promotion(replay, change):
    replay.sql(MEANT[change])
    replay.promote(replay.next_day().must_reject()["version"])
    for _ in range(2):
        replay.next_day().must_publish()


def test_a_smaller_range_that_was_meant_is_accepted_once(replay):
    replay.sql("DELETE FROM stock WHERE CAST(item_id AS integer) > 20")
    replay.next_day().must_reject()
    replay.ease("rules", "--force")
    for _ in range(2):
        replay.next_day().must_publish()


def test_small_changes_of_rules_go_through_while_the_data_is_rejected(replay):
    replay.sql(f"DELETE FROM events WHERE {share_of('user_id', 0.5)}")
    replay.must_reject()
    favourite = replay.value("SELECT mode() WITHIN GROUP (ORDER BY item_id) FROM ease.recommendations WHERE rank = 1")
    replay.sql("DELETE FROM stock WHERE item_id = %s", favourite)
    replay.must_publish("refresh")
    replay.sql("INSERT INTO bans SELECT user_id, item_id FROM ease.recommendations WHERE user_id = '1'")
    replay.must_publish("refresh")
    assert not replay.sql("SELECT FROM ease.recommendations WHERE item_id = %s", favourite)
    replay.next_day().must_reject()


@pytest.mark.long
@pytest.mark.parametrize("until", ["2016-12-30", "2017-01-13"])
def test_a_headline_that_most_readers_open_passes(project, until):
    """The first is in a week of holidays."""
    rows = timed("deskdrop")
    assert not rejections(Replay(project, *by_night(rows[rows.time < until], 7)), [7])
