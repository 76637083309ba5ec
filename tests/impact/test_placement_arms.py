"""An arm may be another placement. It shows that one's lists, while all is logged where the page asked."""

import pytest

from ease_pipeline.core.errors import UsageError
from tests.support.clock import today, wait_out_midnight
from tests.support.money import mail, with_visitors
from tests.support.placements import experiment, log, shown
from tests.support.project import SHOP, new_project

ARMS = {"live": 50, "even": 50}
EVEN = {
    "k": 3,
    "eligible_items": "SELECT generate_series(2, 112, 2)",
    "never_together": "VALUES (29, 30)",
    "picks": "VALUES (29, 30), (29, 90)",
    "rest_after": 1,
    "rest_for": "1d",
}


def in_arm(shop, arm, name="a"):
    return shop.column("SELECT n FROM generate_series(1, 600) AS n WHERE ease.arm(%s, n) = %s", name, arm)


@pytest.fixture(scope="module")
def published(server, prefect, orders, tmp_path_factory):
    """The experiment `a` runs on home, and has come in one edit with the placement that is its arm."""
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        with_visitors(shop).run()
        shop.configure(placements={"even": EVEN}, experiments={"a": experiment(ARMS, backdated=False)})
        assert "a begins now" in shop.ease("rules").stdout
        shop.sql("SELECT ease.log_shown('home', 600, '{}')")
        yield shop


@pytest.fixture
def shop(published):
    """A test's edits of the settings are undone."""
    before = dict(published.sections)
    yield published
    if published.sections != before:
        published.sections = before
        published.configure()
        published.ease("rules", "--force")


def test_the_arm_gets_the_other_placements_list_under_all_of_its_rules(shop):
    user = in_arm(shop, "even")[0]
    other = in_arm(shop, "live")[0]
    columns = "item_id, score, source"
    assert shown(shop, f"'home', {user}, '{{29}}'", columns) == shown(shop, f"'even', {user}, '{{29}}'", columns)
    assert shown(shop, f"'home', {user}, '{{29}}'")[0] == 90
    assert shown(shop, f"'home', {other}", "arm") == ["live"] * 10
    assert shown(shop, "'home', NULL", "arm") == [None] * 10
    page = shop.sql("SELECT placement, arm FROM ease.recommend_page('{home, even}', %s)", user)
    assert page == [("home", "even")] * 3 + [("even", None)] * 3
    assert shop.json("explain", user, 111, "--placement", "home")["rule"] == "eligible_items"


def test_its_rotation_counts_what_was_logged_where_the_page_asked(shop):
    user = in_arm(shop, "even")[1]
    first = shown(shop, f"'home', {user}")
    log(shop, "home", user, first[:1])
    log(shop, "even", user, first[1:2])
    assert shown(shop, f"'home', {user}")[:2] == first[1:]
    assert shown(shop, f"'even', {user}")[:2] == [first[0], first[2]]


def test_showings_clicks_and_credit_count_for_the_arm_where_the_page_asked(shop):
    buyers = in_arm(shop, "even")
    mail(shop, "now()")
    shop.sql("SELECT ease.log_shown('even', 9999, '{}'), ease.log_event('click', 500, %s, NULL, 'home')", buyers[0])
    shop.sql("INSERT INTO orders SELECT unnest(%s::integer[]), 500, now(), 7", buyers)
    shop.ease("impact")
    figures = """SELECT arm, sum(clicks), sum(revenue) FROM ease.placement_results
                 WHERE placement = %s GROUP BY arm ORDER BY arm"""
    assert shop.sql(figures, "home") == [("even", 1, 7 * len(buyers)), ("live", 0, 0)]
    assert shop.sql(figures, "even") == [(None, 0, 0)]
    results = "SELECT arm, users, plain_mean FROM ease.experiment_results WHERE metric = 'revenue' ORDER BY arm"
    assert shop.sql(results) == [("even", len(buyers), 7), ("live", 600 - len(buyers), 0)]


def test_an_experiment_on_the_arms_placement_is_not_followed(shop):
    back = experiment({"external": 1, "home": 1}, placements=["even"], backdated=False)
    shop.configure(experiments={"back": back})
    shop.ease("rules")
    user = min(set(in_arm(shop, "even")) & set(in_arm(shop, "home", "back")))
    assert shown(shop, f"'home', {user}", "arm") == ["even"] * 3
    assert shown(shop, f"'even', {user}", "arm") == ["home"] * 10


def test_a_refused_rule_is_no_edit_of_an_arm(shop):
    edits = "SELECT digests, edits FROM ease.experiment_records"
    before = shop.sql(edits)
    shop.configure(placements={"even": EVEN | {"where": "item.prise < 9"}})
    assert "placements.even.where was not applied" in shop.ease("rules", status=2).stderr
    assert shop.sql(edits) == before


def test_the_arms_placement_keeps_its_list_and_its_other_edits_are_named(shop):
    wait_out_midnight()
    user = in_arm(shop, "even")[2]
    shop.configure(placements={"even": EVEN | {"list": "popular", "picks": "VALUES (29, 92)"}})
    assert "The experiment a shows it as an arm" in shop.ease("rules", status=2).stderr
    assert shown(shop, f"'home', {user}, '{{29}}'", "source") == ["pick", "personal", "personal"]
    assert shop.value("SELECT edits FROM ease.experiment_records") == [f"[placements.even] was edited on {today()}"]


def test_the_arm_can_neither_be_removed_nor_become_a_variant(shop):
    user = in_arm(shop, "even")[2]
    before = shown(shop, f"'home', {user}")
    shop.configure(variants={"even": {"publish": {"k": 5}}}, placements={"even": None})
    said = shop.ease("rules", "--force", status=2).stderr
    assert "its arm even must stay the placement of that name" in said
    assert "until the experiment a ends" in said
    assert shown(shop, f"'home', {user}") == before


def test_it_waits_for_a_new_placement_whose_rule_is_refused(shop):
    waiting = experiment({"live": 1, "broken": 1}, placements=["even"], backdated=False)
    shop.configure(placements={"broken": {"picks": "TABLE missing"}}, experiments={"b": waiting})
    said = shop.ease("rules", status=2)
    assert (
        "b waits until `ease rules` has applied the placements that its arms show: broken" in said.stdout + said.stderr
    )
    assert set(shown(shop, "'even', 1", "arm")) == {None}
    shop.configure(placements={"broken": {}})
    assert "b begins now" in shop.ease("rules").stdout


def test_it_waits_for_an_old_placement_whose_edit_is_refused(shop):
    shop.configure(placements={"old": {}})
    shop.ease("rules")
    waiting = experiment({"live": 1, "old": 1}, placements=["even"], backdated=False)
    shop.configure(placements={"old": {"where": "item.prise < 9"}}, experiments={"b": waiting})
    shop.ease("rules", status=2)
    assert set(shown(shop, "'even', 1", "arm")) == {None}


def test_a_search_is_no_arm_for_a_page_that_has_no_hits(database):
    database.configure(
        source=SHOP, placements={"home": {}, "even": {"list": "search"}}, experiments={"a": experiment(ARMS)}
    )
    with pytest.raises(UsageError, match="even orders search results, which the callers of home need not pass"):
        _ = database.settings
