from collections import Counter

import pytest

from tests.support.placements import experiment, shown
from tests.support.project import ANY_ROWS

ARMS = "SELECT ease.arm(%s, n) FROM generate_series(1, 3000) AS n"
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
    first, second = trying.column(ARMS, "a"), trying.column(ARMS, "b")
    due = {
        (arm, other): 1500 * share
        for arm, share in (("external", 0.4), ("live", 0.4), ("popular", 0.2))
        for other in ("live", "popular")
    }
    assert Counter(zip(first, second, strict=True)) == pytest.approx(due, abs=70)
    user = {arm: first.index(arm) + 1 for arm in first}
    assert shown(trying, f"'home', {user['external']}") == []
    assert shown(trying, f"'home', {user['live']}", "item_id, arm") == trying.sql(
        f"SELECT item_id, 'live' FROM ease.recommend({user['live']}, 5)"
    )
    assert set(shown(trying, f"'home', {user['popular']}", "source, arm")) == {("popular", "popular")}
    assert shown(trying, "'home', NULL", "arm") == shown(trying, f"'mail', {user['external']}", "arm") == [None] * 5
    assert "in the arm external" in trying.ease("explain", user["external"], 5, "--placement", "home").stdout


def test_edits_that_would_spoil_it_are_refused(trying):
    before, arms = trying.column(ARMS, "a"), {"external": 40, "live": 40, "popular": 20}
    trying.configure(experiments={"a": experiment({"external": 20, "live": 60, "popular": 20})})
    assert "its arms must stay external = 40, live = 40, popular = 20" in trying.ease("rules", status=2).stderr
    assert "experiments.a was not applied" in trying.run()["detail"]
    assert trying.column(ARMS, "a") == before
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
    assert (
        trying.value("SELECT sum(users) FROM ease.experiment_results WHERE (experiment, metric) = ('a', 'rows')") == 900
    )


def test_a_verdict_needs_a_difference_and_arms_of_the_right_size(trying):
    trying.sql(SHOW_ALL)
    assert "undecided in revenue for each user" in (printed := trying.ease("impact", "a").stdout)
    assert "more day" in printed
    assert [row[-1] for row in trying.sql(RESULTS, "revenue")] == [None, "undecided", "undecided"]
    sizes = Counter(trying.column(ARMS, "a")[:900])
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
        control, live, popular = trying.sql(RESULTS, metric)
        assert (control[1] + live[1] + popular[1], live[-1], popular[-1]) == (899, "better", "undecided")
        assert 0 < live[3] < live[2] < live[4]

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
    assert (
        trying.sql(RESULTS, "rows"),
        trying.sql("TABLE ease.experiment_users"),
        trying.sql("TABLE ease.showings"),
    ) == (before, [], [])
