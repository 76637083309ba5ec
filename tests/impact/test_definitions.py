"""An experiment counts from when it is in force, and no edit reaches into its past."""

import pytest

from tests.support.clock import today, wait_out_midnight
from tests.support.money import ARMS, let_days_pass, live, mail, noon, results, run_mailing, with_revenue
from tests.support.placements import experiment, shown

RUNNING = "SELECT name FROM ease.experiment_records WHERE now() >= starts_at AND now() < ends_at"
USERS = "SELECT coalesce(sum(users), 0) FROM ease.experiment_results WHERE (experiment, metric) = (%s, 'rows')"


def real(arms=ARMS, **days):
    """The settings of an experiment that is not backdated."""
    return experiment(arms, backdated=False, **days)


@pytest.fixture
def running(shop):
    with_revenue(shop, a=real()).run()
    mail(shop, "now()")
    return shop


def test_showings_from_before_it_was_applied_do_not_count(shop):
    with_revenue(shop).run()
    mail(shop, "now()")
    shop.configure(experiments={"a": real(), "old": real(starts=-50, ends=-40)})
    said = shop.ease("rules").stdout
    assert "a begins now" in said
    assert "old was in force on none of its days" in said
    shop.sql("SELECT ease.log_shown('home', n, '{}') FROM generate_series(1, 7) AS n")
    shop.ease("impact")
    assert shop.value(USERS, "a") == 7
    assert shop.value("SELECT lists_shown FROM ease.placement_results WHERE arm IS NULL") == 600
    assert "backdated" not in live(shop).summary
    assert shop.json("rules")["status"] == "unchanged"
    shop.configure(experiments={"a": experiment(ARMS)})
    assert "its start must stay" in shop.ease("rules", status=2).stderr


def test_every_result_of_a_backdated_one_says_so(shop):
    with_revenue(shop).run()
    mail(shop, noon(100))
    shop.ease("impact")
    shop.configure(experiments={"a": experiment(ARMS, starts=-101, ends=-90)})
    shop.ease("impact")
    assert shop.sql("SELECT DISTINCT summary ~ 'is backdated' FROM ease.experiment_results") == [(True,)]
    assert shop.value(USERS, "a") == 600
    assert live(shop).plain_mean > 0
    assert shop.column("SELECT arm FROM ease.placement_results ORDER BY 1") == list(ARMS)


@pytest.mark.parametrize("ends", [None, -5, -12])
def test_an_end_that_has_passed_must_stay(shop, ends):
    before = results(run_mailing(shop, days_ago=40, ends=-10))
    shop.configure(experiments={"a": experiment(ARMS, starts=-40, ends=ends)})
    assert "its end must stay" in shop.ease("rules", status=2).stderr
    assert "experiments.a was not applied" in shop.run()["detail"]
    assert results(shop) == before
    assert shop.column(RUNNING) == []


def test_an_end_in_the_past_ends_it_now(running):
    running.configure(experiments={"a": real(ends=30)})
    running.ease("rules")
    assert running.column(RUNNING) == ["a"]
    running.configure(experiments={"a": real(ends=-3), "b": real(starts=-2)})
    assert "a ends now" in running.ease("impact").stdout
    assert running.value(USERS, "a") == 600
    assert running.value(USERS, "b") == 0
    assert running.column(RUNNING) == ["b"]


def test_a_rename_is_either_whole_or_changes_nothing(running):
    wait_out_midnight()
    running.configure(experiments={"a": None, "b": experiment(ARMS)})
    assert "readers keep what they had" in running.ease("rules", status=2).stderr
    assert running.column(RUNNING) == ["a"]
    running.configure(experiments={"b": real()})
    assert "a ends now, and keeps its results. The experiment b begins now" in running.ease("rules").stdout
    running.configure(experiments={"b": None, "a": real()})
    assert f"Set ends = {today()}" in running.ease("rules", status=2).stderr
    running.configure(experiments={"a": real(ends=0)})
    running.ease("rules")
    assert running.column(RUNNING) == []


def test_a_placement_keeps_its_list_and_other_edits_are_named(running):
    wait_out_midnight()
    user = running.value("SELECT min(n) FROM generate_series(1, 99) AS n WHERE ease.arm('a', n) = 'live'")
    rules = {"eligible_items": "SELECT generate_series(1, 112)", "k": 4}
    running.configure(placements={"home": {"list": "popular"} | rules}, model={"regularization": 60})
    assert "placements.home.list was not applied" in running.ease("rules", status=2).stderr
    assert shown(running, f"'home', {user}", "source") == ["personal"] * 4
    running.run()
    assert f"[model] was edited on {today()} and [placements.home] was edited on {today()}" in live(running).summary
    running.configure(experiments={"a": None})
    running.ease("rules")
    assert shown(running, f"'home', {user}", "source") == ["popular"] * 4


def test_it_waits_for_its_variant_which_then_keeps_its_settings(shop):
    with_revenue(shop).run()
    shop.configure(variants={"short": {"publish": {"k": 3}}}, experiments={"a": real({"live": 1, "short": 1})})
    assert "waits until `ease run` has made the lists of its variants: short" in shop.ease("rules").stdout
    mail(shop, "now()")
    shop.run()
    assert shop.column(RUNNING) == ["a"]
    assert shop.value(USERS, "a") == 0

    mail(shop, "now()")
    shop.configure(variants={"short": {"publish": {"k": 4}}})
    assert "variants.short was not applied" in shop.ease("rules", status=2).stderr
    assert shop.run()["detail"].count("would change what that arm is") == 1
    assert shop.value("SELECT count(*) FROM ease.variant_versions") == 1
    shop.configure(variants={"short": {"publish": {"k": 3}}})
    assert "short" not in shop.run()["detail"]


@pytest.mark.long
def test_it_waits_for_a_variant_whose_sql_was_edited(shop):
    def variant(size):
        return {"publish": {"categories": f"SELECT product_id, product_id / {size} FROM orders", "category_cap": 3}}

    with_revenue(shop).configure(variants={"mixed": variant(14)})
    shop.run()
    shop.configure(variants={"mixed": variant(7)}, experiments={"a": real({"live": 1, "mixed": 1})})
    assert "waits until `ease run` has made the lists of its variants: mixed" in shop.ease("rules").stdout
    shop.run()
    assert shop.column(RUNNING) == ["a"]


@pytest.mark.long
def test_an_edit_does_not_restart_one_whose_showings_are_logged_late(shop):
    with_revenue(shop, a=real(starts=0)).run()
    let_days_pass(shop, 3)
    shop.configure(experiments={"a": real(starts=-3, ends=20)}, publish={"exclude_seen": False})
    shop.ease("rules")
    mail(shop, noon(2))
    shop.run()
    assert live(shop).users > 200
    assert "[publish] was edited" in live(shop).summary


def test_looking_with_other_settings_ends_nothing(running):
    written = running.sections["experiments"]["a"]
    running.configure(experiments={"a": None})
    assert "It goes on until" in running.ease("impact").stdout
    running.configure(experiments={"typo": written})
    assert "The experiment a:" in running.ease("impact", status=2).stdout
    assert running.value("SELECT ease.arm('a', 1)")


@pytest.mark.long
def test_a_refused_edit_keeps_the_variant_and_the_placement_of_its_arms(shop):
    shop.configure(variants={"calm": {"model": {"regularization": 5000}}})
    with_revenue(shop, a=real({"live": 50, "calm": 50})).run()
    mail(shop, "now()")
    user = shop.value("SELECT min(n) FROM generate_series(1, 600) AS n WHERE ease.arm('a', n) = 'calm'")
    page = f"SELECT item_id FROM ease.recommend_at('home', {user})"
    before = shop.column(page)
    edited = real({"live": 50, "popular": 50}, placements=["front"])
    shop.configure(variants={"calm": None}, placements={"home": None, "front": {}}, experiments={"a": edited})
    assert "until the experiment a ends" in shop.ease("rules", "--force", status=2).stderr
    assert "The variant calm is stale" in shop.run()["detail"]
    assert shop.column(page) == before
