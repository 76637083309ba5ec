"""A variant is as fresh as the live version, obeys the same rules, and cannot harm it."""

import pytest

from tests.support.clock import today, wait_out_midnight
from tests.support.placements import experiment, open_placements, place, shown
from tests.support.project import ADJUSTED

VERSIONS = """SELECT variant, version, status, follows, training ->> 'method'
              FROM ease.variant_versions WHERE is_kept ORDER BY 2"""


@pytest.fixture
def varied(shop):
    open_placements(shop, home={"k": 5}, calm={"k": 5, "variant": "calm"}, knn={"k": 5, "variant": "knn"})
    shop.configure(
        model=ADJUSTED,
        variants={"calm": {"model": {"trend": 0}}, "knn": {"model": {"kind": "item-knn"}, "publish": {"k": 20}}},
        experiments={"a": experiment({"live": 1, "calm": 1, "knn": 1})},
    )
    assert shop.run()["version"] == 1
    return shop


def served(shop):
    """The versions from which the placements home, calm and knn take their lists."""
    return [shown(shop, f"'{name}', NULL", "version")[0] for name in ("home", "calm", "knn")]


def test_a_variant_gives_the_lists_that_its_settings_would(varied):
    assert varied.sql(VERSIONS) == [("calm", 2, "published", 1, "shared"), ("knn", 3, "published", 1, "refit")]
    assert varied.live == 1
    assert varied.column("SELECT version FROM ease.model_versions") == [1]
    arms = "SELECT DISTINCT arm, version FROM generate_series(1, 30) AS n, ease.recommend_at('home', n) ORDER BY 2"
    assert varied.sql(arms) == [("live", 1), ("calm", 2), ("knn", 3)]
    lists = "SELECT n, rank, item_id, score FROM generate_series(1, 30) AS n, ease.{} ORDER BY 1, 2"
    calm = varied.sql(lists.format("recommend_at('calm', n)"))
    assert calm != varied.sql(lists.format("recommend(n, 5)"))
    _, _, item, score = calm[0]
    assert varied.json("explain", 1, item, "--placement", "calm")["score"] == pytest.approx(score, rel=1e-4)
    assert varied.run()["status"] == "unchanged"
    assert len(varied.sql(VERSIONS)) == 2

    varied.configure(model={"trend": 0}, variants={"calm": None, "knn": None}, experiments={"a": None})
    varied.configure(placements={"calm": None, "knn": None})
    varied.run()
    assert [row[:3] for row in varied.sql(lists.format("recommend(n, 5)"))] == [row[:3] for row in calm]
    assert varied.sql(VERSIONS) == []
    assert len(list(varied.folder.glob(".ease/artifacts/*/v*"))) == 2


def test_variants_follow_nights_rules_rollbacks_and_erasures(varied):
    gone = shown(varied, "'knn', 1")[0]
    varied.sql("DELETE FROM stock WHERE id = %s", gone)
    varied.ease("rules")
    assert gone not in shown(varied, "'knn', 1")
    varied.flow("refresh")
    assert served(varied) == [4, 5, 6]
    varied.add_orders()
    varied.run()
    assert served(varied) == [7, 8, 9]
    varied.rollback()
    assert served(varied) == [4, 5, 6]
    assert varied.run()["status"] == "unchanged"
    assert served(varied) == [4, 5, 6]
    assert "belongs to the variant calm" in varied.ease("rollback", 5, status=2).stderr
    varied.rollback(1)
    assert served(varied) == [1, 2, 3]
    varied.promote(7)

    varied.sql("DELETE FROM orders WHERE customer_id % 3 <> 0")
    assert varied.run()["status"] == "rejected"
    assert served(varied) == [7, 8, 9]
    varied.ease("forget", 1)
    assert varied.sql("SELECT FROM ease.personal_lists WHERE user_id = 1") == []
    assert "does not know the user" in varied.ease("explain", 1, 5, "--version", 9, status=2).stderr


def test_a_variant_that_fails_stops_nothing_else(varied, webhook):
    wait_out_midnight()
    varied.sql("SELECT ease.log_shown('home', n, '{}') FROM generate_series(1, 90) AS n")
    varied.configure(variants={"calm": {"model": {"min_item_users": 100000}}})
    varied.add_orders()
    night = varied.run()
    assert night["status"] == "published"
    assert served(varied) == [4, 2, 5]
    assert "The variant calm is stale" in night["detail"]
    assert "The variant calm is stale" in webhook.received[-1]["text"]
    stale = "SELECT DISTINCT arm, stale_days FROM ease.experiment_results WHERE stale_days <> '{}'"
    assert varied.sql(stale) == [("calm", [today()])]
    assert f"The lists of calm were stale on {today()}" in varied.ease("impact").stdout

    varied.configure(variants={"calm": {"model": {"trend": 0}}})
    assert "stale" not in varied.run()["detail"]
    assert served(varied) == [4, 6, 5]


@pytest.mark.long
def test_days_on_which_a_variants_arm_got_the_live_lists_are_named(shop):
    wait_out_midnight()
    open_placements(shop, home={}).run()
    shop.configure(variants={"short": {"publish": {"k": 7}}}, experiments={"a": experiment({"live": 1, "short": 1})})
    shop.add_orders()
    shop.run()
    stale = "SELECT stale_days FROM ease.variant_records"
    assert shop.value(stale) == []
    shop.rollback(1, hold=True)
    assert shop.value(stale) == [today()]
    assert "neither rejected nor held" in shop.ease("status", status=6).stdout


def test_a_variant_that_is_tuned_keeps_the_live_models_weights(shop):
    open_placements(shop, home={}).configure(model={"plain": None, "regularization": None})
    shop.configure(variants={"calm": {"model": {"trend": 0}}, "short": {"publish": {"k": 7}}})
    night = shop.run()
    assert [row[-1] for row in shop.sql(VERSIONS)] == ["shared", "shared"]
    calm, short = shop.column("SELECT choices FROM ease.variant_versions ORDER BY version")
    assert calm["trend"] == 0
    assert calm["regularization"] == night["choices"]["regularization"]
    assert short == night["choices"]
    assert place(shop, home={"variant": "short"})["placements"] == ["home"]


@pytest.mark.parametrize(
    ("sections", "complaint"),
    [
        ({"variants": {"x": {"model": {"trnd": 0}}}}, "variants.x.model.trnd: unknown key. Did you mean trend?"),
        ({"variants": {"x": {"trend": 0}}}, "variants.x.trend: unknown key"),
        ({"variants": {"x": {"publish": {"exclude": "SELECT 'secret'"}}}}, "holds for all variants alike"),
        ({"variants": {"live": {}}}, "taken by an arm"),
        ({"placements": {"k": 3}}, "headed [placements.NAME]"),
        ({"placements": {"x": {"lst": "similar"}}}, "placements.x.lst: unknown key. Did you mean list?"),
        (
            {"placements": {"x": {"rest_after": 1, "campaigns": "SELECT 'secret'"}}},
            "rest_after and rest_for go together",
        ),
        ({"placements": {"x": {"rest_after": 1, "rest_for": "500d"}}}, "raise impact.keep"),
        ({"experiments": {"x": experiment({"live": 1, "calm": 1})}}, "calm is not live, popular, external or"),
        ({"experiments": {"x": experiment({"live": 1, "popular": 0})}}, "greater than 0"),
    ],
)
def test_settings_that_do_not_fit(shop, sections, complaint):
    shop.configure(**sections)
    said = shop.ease("rules", status=2).stderr
    assert complaint in said, said
    assert "secret" not in said, said
