"""Each check has a night on which it is the only one that fails. tests/publishing/test_stock.py has the rules' own."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from ease_pipeline.gate.checks import CHECKS
from ease_pipeline.jobs.night import making
from ease_pipeline.scoring.choices import Choices
from tests.support.project import ADJUSTED, new_project, outcomes
from tests.support.real_data import by_night
from tests.support.replay import Replay, share_of
from tests.support.shops import steady

NEWEST = "(SELECT max(at) FROM events)"
TODAY = f"at::date = {NEWEST}::date"
DATABASE_WORDS = re.compile(r"\b(rows?|tables?|columns?|ids?|query|join|null|NDCG|source)\b|_", re.IGNORECASE)
FAULTS = {
    "past_rows": f"DELETE FROM events WHERE {share_of('at', 0.08)}",
    "pair_ids": f"UPDATE events SET user_id = 'x' || user_id WHERE {share_of('user_id', 0.4)}",
    "stopped_rows": f"UPDATE events SET user_id = user_id || '.0' WHERE {TODAY}",
    "new_item_push": f"""INSERT INTO events SELECT 'bot' || n, n % 10 * 40, {NEWEST}, 1, 'view'
                         FROM generate_series(1, 150) AS n""",
    "new_user_push": f"UPDATE events SET user_id = 'anonymous' WHERE {TODAY} AND {share_of('user_id', 0.5)}",
    "new_item_spread": f"UPDATE events SET item_id = item_id::int / 40 * 40 + abs(hashtext(at::text)) % 40 "
    f"WHERE {TODAY}",
    "new_item_fit": f"UPDATE events SET user_id = user_id::int + 1 WHERE {TODAY}",
    "new_row_volume": f"""INSERT INTO events SELECT user_id || '-' || n, item_id, at + interval '1d', 1, event
                          FROM events, generate_series(1, 30) AS n WHERE {TODAY}
                          UNION ALL SELECT user_id, item_id, at + interval '1d', 1, event FROM events WHERE {TODAY}""",
    "new_values": f"UPDATE events SET amount = 4 WHERE {TODAY}",
    "list_length": "UPDATE stock SET kind = 'one'",
    "list_churn": "UPDATE stock SET boost = CASE WHEN item_id::int % 40 BETWEEN 20 AND 34 THEN 30 ELSE 1 END",
}
ELSEWHERE = {"rule_effect", "lost_bans", "rolled_back_data"}


@pytest.fixture(scope="module")
def opened(server, prefect, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as project:
        source = {"value": "amount", "transform": "log"}
        model = {"regularization": 50, "plain": True}
        shop = Replay(project, *by_night(steady(40), 6), source=source, model=model, store={"keep": 30})
        shop.sql("ALTER TABLE stock ADD kind text, ADD boost real DEFAULT 1; UPDATE stock SET kind = item_id")
        shop.configure(
            publish={"categories": "SELECT item_id, kind FROM stock", "category_cap": 20},
            catalog={"table": "stock", "item": "item_id", "boost": "boost"},
            report={"item_names": "SELECT item_id, 'Mug ' || item_id FROM stock"},
        )
        shop.next_day().must_publish()
        shop.remember()
        yield shop


@pytest.fixture
def shop(opened, monkeypatch):
    monkeypatch.setenv("EASE_DATABASE_URL", opened.url)
    opened.mend()
    return opened


def only_failure(result):
    """The rejection must also open with one sentence that a shop's manager can read."""
    [name] = [name for name, outcome in outcomes(result).items() if outcome == "failed"]
    opening = re.match(r"Version \d+ was rejected, because ([^\n]*)\. (Readers keep|No version)", result["detail"])[1]
    assert not DATABASE_WORDS.search(opening), opening
    return name


@pytest.mark.parametrize("check", FAULTS)
def test_the_fault_fails_its_check_alone(shop, check):
    if check == "new_row_volume":
        shop.configure(gate={"warn_only": ["lookalike_users", "new_item_push", "metric_drop", "list_churn"]})
    shop.next_day().sql(FAULTS[check])
    result = shop.must_reject()
    assert only_failure(result) == check
    if check in ("new_item_push", "new_item_spread", "list_churn"):
        assert "(such as Mug " in result["detail"].splitlines()[0]


def test_lost_words_finds_a_catalogue_that_was_emptied(project, orders):
    project.open_shop(orders)
    project.sql("CREATE TABLE goods AS SELECT n AS id, 'kind ' || n / 14 AS title FROM generate_series(1, 112) AS n")
    project.configure(catalog={"table": "goods", "item": "id", "text": ["title"]}, model=ADJUSTED)
    project.run()
    project.sql("UPDATE goods SET title = ''")
    assert only_failure(project.run()) == "lost_words"


def test_row_count_finds_a_loss_in_small_steps(shop):
    for step in range(6):
        shop.sql(f"DELETE FROM events WHERE {share_of(f'md5(concat(at, {step}))', 0.035)}")
        result = shop.run()
        if result["status"] == "rejected":
            break
    assert step > 1
    assert only_failure(result) == "row_count"


def test_a_tuning_that_spoils_the_lists_is_rejected_and_the_night_goes_on_without_it(shop, monkeypatch):
    search = making.search

    def spoilt(*arguments):
        return replace(search(*arguments), choices=Choices(regularization=50, blend=3, trend_half_life=10))

    shop.configure(model={"plain": None, "trend": 0, "trend_half_life": "10d", "recency_half_life": "off"})
    shop.configure(model={"tune_every": "0s"})
    live = shop.next_day().must_publish()
    monkeypatch.setattr(making, "search", spoilt)
    published = shop.next_day().must_publish()
    assert published["choices"] == live["choices"]
    failed = "SELECT name FROM ease.checks WHERE version = %s AND outcome = 'failed'"
    assert "list_churn" in shop.column(failed, published["version"] - 1)


def test_list_concentration_finds_a_few_items_in_every_list(shop):
    boost = (
        "CASE WHEN item_id::int % 40 = 0 AND item_id::int < 240 THEN 30 WHEN item_id::int % 40 > 25 THEN 0.5 ELSE 1 END"
    )
    shop.sql(f"UPDATE stock SET boost = {boost}")
    shop.configure(gate={"limits": {"list_churn": 0.9}})
    assert only_failure(shop.must_reject("refresh")) == "list_concentration"


UNTIMED = {
    "lookalike_users": "SELECT bot, item FROM generate_series(9001, 9100) AS bot, generate_series(1, 100, 25) AS item",
    "metric_drop": """SELECT customer_id, 1 + abs(hashtext(concat(customer_id, product_id))) % 112 + 200
                      FROM orders WHERE (customer_id + product_id) % 5 < 2""",
    "new_row_volume": "SELECT customer_id, product_id FROM orders UNION ALL SELECT 1, 112",
}


@pytest.mark.parametrize("check", UNTIMED)
def test_without_times(project, orders, check):
    project.open_shop(orders)
    project.configure(source={"time": None})
    project.run()
    project.sql(f"INSERT INTO orders {UNTIMED[check]}")
    assert only_failure(project.run()) == check


USELESS = {
    "No product has a second customer": ("UPDATE orders SET product_id = customer_id * 1000 + product_id", "failed"),
    "Nobody has taken a second product": ("UPDATE orders SET customer_id = customer_id * 1000 + product_id", "failed"),
    "Nobody has come back": (
        "UPDATE orders SET customer_id = abs(hashtext(concat(customer_id, created_at)))",
        "warned",
    ),
    "Everybody gets nearly the same list": ("SELECT", "warned"),
}


@pytest.mark.parametrize("finding", USELESS)
def test_a_first_version_is_judged_on_its_use(project, orders, finding):
    project.open_shop(orders)
    fault, outcome = USELESS[finding]
    project.sql(fault)
    project.configure(model=ADJUSTED | {"blend": 1000} if fault == "SELECT" else {})
    project.configure(publish={"exclude_seen": False})
    result = project.run()
    [check] = [check for check in result["checks"] if check["name"] == "useful_lists"]
    assert check["outcome"] == outcome
    assert check["detail"].startswith(finding)
    skipped = {check["detail"] for check in result["checks"] if check["outcome"] == "skipped"}
    assert skipped <= {"It has too few rows to go by."}
    if outcome == "failed":
        assert only_failure(result) == "useful_lists"
        project.promote(1)
        assert project.run(force=True)["status"] == "published"


def test_a_first_version_is_judged_on_its_own_last_days(project):
    past, nights = by_night(steady(30), 1)
    spoilt = pd.concat([past, nights[0].assign(user_id=nights[0].user_id + 1)])
    with pytest.raises(AssertionError, match="no longer went with what they had taken before"):
        Replay(project, spoilt, [], model={"regularization": 50, "plain": True})
    assert project.live is None


def test_every_check_has_such_a_night():
    with_own_test = {"row_count", "list_concentration", "useful_lists", "lost_words"}
    assert {*FAULTS, *UNTIMED, *ELSEWHERE, *with_own_test} == set(CHECKS)


@pytest.mark.parametrize(("rows", "check"), [("true", "list_length"), (TODAY, "new_values")])
def test_every_line_gets_a_basket_of_its_own(project, rows, check):
    lines = steady(40)
    lines = lines.assign(event=lines.groupby(["user_id", lines.time.dt.date]).ngroup())
    shop = Replay(project, *by_night(lines, 1), source={"basket": "event"}, model={"regularization": 50, "plain": True})
    shop.next_day().sql(f"UPDATE events SET event = ctid::text WHERE {rows}")
    assert only_failure(shop.must_reject()) == check


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (f"UPDATE events SET at = '1970-01-20' WHERE {TODAY}", "new_values"),
        (
            f"INSERT INTO events SELECT DISTINCT user_id, 10, {NEWEST}, 1, event FROM events WHERE {TODAY}",
            "new_item_push",
        ),
    ],
)
def test_impossible_times_and_a_gift_in_every_basket(shop, fault, check):
    shop.next_day().sql(fault)
    assert outcomes(shop.must_reject())[check] == "failed"
