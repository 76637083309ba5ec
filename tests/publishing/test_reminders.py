"""A night with views and carts gives lists with a few reminders, and says what they are worth."""

import json

import pandas as pd
import pytest

from ease_pipeline.jobs.commands.lookups import Request, explain
from tests.support.browsing import ONLY_VIEWED, ONLY_VIEWERS, add_kinds, browsing
from tests.support.first_purchases import FirstPurchases
from tests.support.project import ADJUSTED

ENTRIES = """SELECT id AS user_id, e.* FROM (SELECT DISTINCT user_id FROM ease.recommendations) AS users (id),
             ease.recommend(id, 30) AS e"""
OPEN_PAIRS = """SELECT customer_id, product_id FROM views UNION SELECT customer_id, product_id FROM carts
                EXCEPT SELECT customer_id, product_id FROM orders"""


@pytest.fixture
def browsed(shop, orders):
    kinds = browsing(orders)
    add_kinds(shop, {name: kinds[name] for name in ("cart", "view")})
    # These views lead nowhere, so tuning would find them worthless.
    shop.configure(model=ADJUSTED, events={"view": shop.sections["events"]["view"] | {"weight": 1}})
    return shop


def entries(project):
    found = project.frame(ENTRIES)
    is_open = pd.MultiIndex.from_frame(found[["user_id", "item_id"]]).isin(project.sql(OPEN_PAIRS))
    return found.assign(is_open=is_open)


def test_reminders_are_few_labelled_explained_and_scored(browsed):
    result = browsed.run()
    found = entries(browsed)
    assert (found.is_open == (found.source == "reminder")).all()
    assert found.groupby("user_id").is_open.sum().max() == 3
    assert set(ONLY_VIEWERS) <= set(found.user_id)
    assert ONLY_VIEWED in set(found[found.is_open].item_id)
    assert (found.groupby("user_id").size() == 30).all()

    for entry in found[found.is_open].drop_duplicates("item_id").tail(3).itertuples():
        explained = explain(browsed.settings, Request(str(entry.user_id)), str(entry.item_id))
        assert explained["score"] == pytest.approx(entry.score, rel=1e-4)
        assert "viewed" in {part["source"] for part in explained["parts"]}

    with_reminders, without = browsed.sql("SELECT ndcg, without_reminders FROM ease.list_quality")[0]
    assert with_reminders > without
    assert result["quality"]["without_reminders"] == without
    [report] = browsed.folder.glob(".ease/reports/*/*1*.html")
    assert f"Without reminders the lists score {without:.3f}" in report.read_text()
    metrics = json.loads(browsed.ease("evaluate", "--json").stdout)["metrics"]
    assert metrics["ease"]["ndcg@10"] > metrics["ease-no-reminders"]["ndcg@10"]

    # The cap is no tuned value, so an edit of it needs no training.
    browsed.configure(publish={"reminders": 0})
    assert browsed.run()["status"] == "published"
    assert browsed.registry.live.trained_as == 1
    assert not entries(browsed).is_open.any()


def test_new_views_alone_make_a_new_version_and_plain_scores_ignore_them(browsed):
    browsed.run()
    assert browsed.run()["status"] == "unchanged"
    browsed.sql("INSERT INTO carts SELECT 7777, 5, max(created_at) FROM carts")
    assert browsed.run()["status"] == "published"
    assert browsed.sql("SELECT item_id, source FROM ease.recommend(7777, 1)") == [(5, "reminder")]

    browsed.configure(model=dict.fromkeys(ADJUSTED) | {"plain": True}, publish={"schema": "plain"})
    browsed.run()
    browsed.configure(events={"cart": None, "view": None}, publish={"schema": "alone"})
    browsed.run()
    pd.testing.assert_frame_equal(browsed.lists("plain"), browsed.lists("alone"))


def test_a_pair_that_too_few_people_viewed_is_not_published(browsed):
    viewers = "INSERT INTO views SELECT 6000 + viewer, product, (SELECT max(created_at) FROM views) FROM "
    browsed.sql(viewers + "generate_series(1, 2) AS viewer, generate_series(950, 951) AS product")
    browsed.sql(viewers + "generate_series(3, 5) AS viewer, generate_series(960, 961) AS product")
    browsed.run()
    assert browsed.column("SELECT item_id FROM ease.recommend_for_items(ARRAY[960], 1)") == [961]
    assert 961 in browsed.column("SELECT item_id FROM ease.recommend_now(NULL, ARRAY[960], k => 200)")
    assert 951 not in browsed.column("SELECT item_id FROM ease.recommend_for_items(ARRAY[950], 200)")
    assert 951 not in browsed.column("SELECT item_id FROM ease.recommend_now(NULL, ARRAY[950], k => 200)")


def test_an_id_that_one_person_viewed_is_shown_to_nobody_else(browsed):
    browsed.sql("INSERT INTO views SELECT 7777, unnest(ARRAY[8888, 1, 2]), max(created_at) FROM views")
    browsed.configure(placements={"trying": {"explore": 3}}, publish={"k": 200})
    browsed.run()
    assert browsed.column("SELECT user_id FROM ease.recommendations WHERE item_id = 8888") == [7777]
    tried = browsed.column("SELECT item_id FROM ease.explore_items JOIN ease.numbered_items USING (number)")
    assert ONLY_VIEWED in tried
    assert 8888 not in tried

    browsed.configure(model={"min_item_users": 2})
    browsed.run()
    assert not browsed.column("SELECT user_id FROM ease.recommendations WHERE item_id = 8888")


def test_a_tracker_that_drains_away_holds_up_no_night(browsed):
    """Few pairs have forty buyers, so most similar items come from a crowd's views, which are about to expire."""
    browsed.sql(
        """INSERT INTO views
           SELECT viewer, product, (SELECT max(created_at) FROM orders) - interval '719 hours'
           FROM generate_series(6001, 6180) AS viewer, generate_series(1, 112) AS product
           WHERE (viewer + product) % 4 = 0"""
    )
    browsed.configure(publish={"min_shared_users": 40})
    browsed.run()
    before = browsed.value("SELECT count(*) FROM ease.similar_items")
    browsed.add_orders()
    assert browsed.run()["status"] == "published"
    assert browsed.value("SELECT count(*) FROM ease.similar_items") < before / 3


def test_compare_tells_what_signs_add(browsed):
    with_signs = browsed.config.rename(browsed.folder / "signs.toml")
    browsed.configure(events={"cart": None, "view": None})
    assert browsed.json("compare", browsed.config, with_signs)["verdict"] == "better"
    printed = browsed.ease("compare", with_signs, browsed.config).stdout
    assert "worse" in printed
    assert "flatter reminders" in printed
    assert ", and viewed " in printed


def test_first_purchases_in_a_real_web_shop(project):
    shop = FirstPurchases.of("merchandise-store")
    shop.open(project)
    project.run()
    assert shop.judged(project).mean() >= 0.29
