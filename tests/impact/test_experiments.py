"""An experiment divides its users into arms, and gives a verdict only when the figures bear it out."""

from collections import Counter
from pathlib import Path

import pytest

from tests.support.money import ARMS, live, mail, noon, results, with_revenue
from tests.support.placements import experiment, shown
from tests.support.project import ANY_ROWS, PLAIN, SHOP

ARMS_OF_ALL = "SELECT ease.arm(%s, n) FROM generate_series(1, 3000) AS n"
SHOW_ALL = "SELECT ease.log_shown('home', n, '{}', now() - interval '20 days') FROM generate_series(1, 900) AS n"
RESULTS = "SELECT arm, users, lift, low, high, verdict FROM ease.experiment_results WHERE metric = %s ORDER BY arm"


@pytest.fixture
def trying(shop):
    shop.sql("ALTER TABLE orders ADD paid float8 DEFAULT 10")
    shop.configure(source={"revenue": "paid"}, gate=ANY_ROWS, placements={"home": {"k": 5}, "mail": {"k": 5}})
    shop.configure(experiments={"a": experiment({"external": 40, "live": 40, "popular": 20})})
    shop.run()
    return shop


def test_arms_have_their_shares_and_their_lists(trying):
    trying.configure(experiments={"b": experiment({"live": 1, "popular": 1}, starts=2, placements=["mail"])})
    trying.ease("rules")
    first = trying.column(ARMS_OF_ALL, "a")
    second = trying.column(ARMS_OF_ALL, "b")
    due = {
        (arm, other): 1500 * share
        for arm, share in (("external", 0.4), ("live", 0.4), ("popular", 0.2))
        for other in ("live", "popular")
    }
    assert Counter(zip(first, second, strict=True)) == pytest.approx(due, abs=70)
    user = {arm: first.index(arm) + 1 for arm in first}
    assert shown(trying, f"'home', {user['external']}") == []
    own = trying.sql(f"SELECT item_id, 'live' FROM ease.recommend({user['live']}, 5)")
    assert shown(trying, f"'home', {user['live']}", "item_id, arm") == own
    assert set(shown(trying, f"'home', {user['popular']}", "source, arm")) == {("popular", "popular")}
    assert shown(trying, "'home', NULL", "arm") == [None] * 5
    assert shown(trying, f"'mail', {user['external']}", "arm") == [None] * 5
    assert "in the arm external" in trying.ease("explain", user["external"], 5, "--placement", "home").stdout


def test_edits_that_would_spoil_it_are_refused(trying):
    before = trying.column(ARMS_OF_ALL, "a")
    arms = {"external": 40, "live": 40, "popular": 20}
    trying.configure(experiments={"a": experiment({"external": 20, "live": 60, "popular": 20})})
    assert "its arms must stay external = 40, live = 40, popular = 20" in trying.ease("rules", status=2).stderr
    assert "experiments.a was not applied" in trying.run()["detail"]
    assert trying.column(ARMS_OF_ALL, "a") == before
    trying.sql(SHOW_ALL)
    trying.configure(experiments={"a": experiment(arms, starts=-5)})
    assert "its start must stay" in trying.ease("impact", status=2).stderr
    trying.configure(experiments={"a": experiment(arms), "b": experiment(arms, starts=3)})
    assert "would run on the placement home at once" in trying.ease("rules", status=2).stderr
    trying.configure(experiments={"a": None, "b": experiment(arms, starts=-3)})
    assert "The experiment a has the placement home at the same time" in trying.ease("rules", status=2).stderr
    assert "a" in trying.column("SELECT name FROM ease.experiment_records WHERE ends_at > now()")
    trying.configure(experiments={"b": experiment(arms, starts=1)})
    assert "The experiment b has no users yet. In four weeks it could detect a lift" in trying.ease("impact").stdout
    users = trying.value("SELECT sum(users) FROM ease.experiment_results WHERE (experiment, metric) = ('a', 'rows')")
    assert users == 900


def test_a_verdict_needs_a_difference_and_arms_of_the_right_size(trying):
    trying.sql(SHOW_ALL)
    printed = trying.ease("impact", "a").stdout
    assert "undecided in revenue for each user" in printed
    assert "more day" in printed
    assert [row[-1] for row in trying.sql(RESULTS, "revenue")] == [None, "undecided", "undecided"]
    sizes = Counter(trying.column(ARMS_OF_ALL, "a")[:900])
    assert dict(trying.sql("SELECT arm, users FROM ease.placement_results")) == sizes
    plain = """SELECT sum(paid) FROM orders WHERE created_at >= (SELECT min(shown_at) FROM ease.showings)
               AND ease.arm('a', customer_id) = 'live'"""
    mean = trying.value("SELECT plain_mean FROM ease.experiment_results WHERE (arm, metric) = ('live', 'revenue')")
    assert mean == pytest.approx(trying.value(plain) / sizes["live"])

    trying.sql("""INSERT INTO orders SELECT n, 1, now() - interval '9 days', 10 FROM generate_series(1, 900) AS n
                  WHERE ease.arm('a', n) = 'live' OR n % 3 = 0""")
    trying.ease("forget", 1)
    assert "live is better than external in revenue for each user: +" in trying.ease("impact").stdout
    for metric in ("revenue", "rows"):
        rows = trying.sql(RESULTS, metric)
        assert sum(users for _, users, *_ in rows) == 899
        _, of_live, of_popular = rows
        *_, lift, low, high, verdict = of_live
        assert verdict == "better"
        assert 0 < low < lift < high
        assert of_popular[-1] == "undecided"

    trying.sql("""SELECT ease.log_shown('home', n, '{1}') FROM generate_series(1000, 1700) AS n
                  WHERE ease.arm('a', n) <> 'external'""")
    assert "Look for an arm in which the application skips log_shown" in trying.ease("impact").stdout
    assert {row[2:] for row in trying.sql(RESULTS, "rows")[1:]} == {(None, None, None, "undecided")}


def test_a_finished_experiment_outlives_its_log(trying):
    trying.sql(SHOW_ALL)
    trying.configure(experiments={"a": experiment({"external": 40, "live": 40, "popular": 20}, ends=-10)})
    assert "ended undecided" in trying.ease("impact").stdout
    before = trying.sql(RESULTS, "rows")
    trying.configure(impact={"keep": "7d"})
    for _ in range(2):
        trying.ease("impact")
    assert trying.sql(RESULTS, "rows") == before
    assert trying.sql("TABLE ease.experiment_users") == []
    assert trying.sql("TABLE ease.showings") == []


def test_one_mailing_gives_the_same_right_figures_each_time(project):
    project.sql((Path(__file__).with_name("cases") / "one_mailing.sql").read_text())
    project.configure(source=SHOP | {"revenue": "amount"}, model=PLAIN, placements={"home": {}})
    project.configure(experiments={"a": experiment(ARMS, starts=-366)})
    project.run()
    project.sql(f"SELECT ease.log_shown('home', n, '{{}}', {noon(20)}) FROM generate_series(1, 3000) AS n")
    found = []
    for _ in range(4):
        project.ease("impact")
        found.append(results(project))
    figures = live(project)
    assert found.count(found[0]) == 4
    assert figures.verdict == "undecided"
    assert figures["mean"] == pytest.approx(11.5, abs=1)
    assert figures.low < 0 < figures.high < 0.4


def test_equal_totals_stop_no_run(shop):
    shop.sql(f"DELETE FROM orders WHERE created_at > {noon(4)}")
    with_revenue(shop, a=experiment(ARMS)).run()
    mail(shop, noon(3))
    shop.sql(f"INSERT INTO orders SELECT n, 1 + n % 100, {noon(2)}, 10 FROM generate_series(1, 600) AS n")
    shop.run()
    assert live(shop).verdict == "undecided"
    assert live(shop).lift == pytest.approx(0, abs=1e-9)


def test_the_forecast_counts_those_who_are_shown_lists_and_buy_nothing(shop):
    with_revenue(shop).run()
    customers = shop.json("impact")
    assert "earlier customers" in customers["detail"]
    shop.sql(f"SELECT ease.log_shown('home', n, '{{}}', {noon(35)}) FROM generate_series(301, 5000) AS n")
    audience = shop.json("impact")
    assert "which is 4,700" in audience["detail"]
    assert audience["detectable"][""]["rows"] > 1.3 * customers["detectable"][""]["rows"]
