"""Versions share the histories that did not change, and items keep their numbers."""

import numpy as np
import pytest

from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.scoring.again import Again
from tests.support.project import SHOP, new_project
from tests.support.shops import grocery

HISTORIES = "SELECT count(*) FROM ease.shared_histories"
REQUESTS = [
    "recommend(id, 150)",
    "recommend_now(id, '{3, 50}', k => 30)",
    "rank_items(id, ARRAY(SELECT generate_series(0, 120)))",
    "recommend_again(id, 50)",
    "recommend_for_items(ARRAY[id, 7])",
    "audience(id, 20)",
]


def test_a_night_adds_only_the_histories_that_changed_and_they_go_with_their_versions(shop):
    shop.configure(model={"plain": None, "regularization": None}, store={"keep": 2})
    shop.run()
    # The item 0 sorts first, so it moves every other item's column in the model's matrix.
    shop.sql("INSERT INTO orders VALUES (1, 0, now()), (2, 0, now())")
    assert shop.run()["status"] == "published"
    assert shop.value(HISTORIES) == 602
    shop.run(force=True)
    assert shop.value(HISTORIES) == 600
    shop.sql("DELETE FROM orders WHERE product_id = 0")
    for _ in range(2):
        shop.run(force=True)
    assert shop.value(HISTORIES) == 600
    assert shop.value("SELECT count(*) FROM ease.numbered_items") == 112


def test_numbers_from_earlier_nights_change_no_answer(shop, server, tmp_path_factory):
    def answers(project):
        calls = (
            f"SELECT id, to_jsonb(r) - 'version' FROM generate_series(1, 12) AS id, ease.{call} AS r"
            for call in REQUESTS
        )
        return [project.sql(call) for call in calls]

    # A negative id cannot serve as its item's number, so these items are numbered as they arrive.
    shop.sql("UPDATE orders SET product_id = -product_id WHERE product_id % 3 = 0")
    shop.sql("CREATE TABLE late AS SELECT * FROM orders WHERE product_id IN (-3, 1, 2)")
    shop.sql("DELETE FROM orders WHERE product_id IN (-3, 1, 2)")
    shop.configure(gate={"min_users": 1000})
    shop.run()
    shop.sql("INSERT INTO orders TABLE late")
    shop.run(force=True)
    with new_project(server, tmp_path_factory.mktemp("fresh")) as fresh:
        fresh.open_shop(shop.frame("TABLE orders"))
        fresh.run()
        numbers = "SELECT item_id, number FROM ease.numbered_items ORDER BY 1"
        assert answers(fresh) == answers(shop)
        assert fresh.sql(numbers) != shop.sql(numbers)


def test_the_stored_factors_give_the_scorers_weights_and_chances(project):
    rows = grocery()[0].assign(amount=lambda rows: rows.item_id % 7)  # An amount of 0 only counts as seen.
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text, amount int", rows)
    project.configure(source=SHOP | {"basket": "basket", "value": "amount"})
    assert project.run()["choices"]["mix"]
    scorer = Artifact(project.registry.live.artifact).read_scorer()
    stored = project.frame("""
        SELECT weight, chance
        FROM ease.personal_lists AS l JOIN ease.shared_histories AS h USING (history), ease.history_entries(h, l)
        ORDER BY user_id, place
    """)
    users = np.arange(len(scorer.data.users))
    np.testing.assert_allclose(stored.weight, scorer.history(users).data, rtol=2e-3)
    np.testing.assert_allclose(stored.chance, Again(scorer.data, scorer.choices.again).chances(users).data, atol=1e-7)


@pytest.mark.long
def test_rows_too_long_for_a_page_are_read_whole(project):
    project.sql("""CREATE TABLE orders AS SELECT n % 40 AS customer_id, n AS product_id
                   FROM generate_series(1, 70000) AS n
                   UNION SELECT 99, generate_series(1, 30000)""")
    project.configure(source=SHOP | {"time": None}, model={"kind": "popularity"}, publish={"k": 60_000})
    project.run()
    own = project.column("SELECT item_id FROM ease.recommendations WHERE user_id = 1 ORDER BY rank")
    assert len(set(own)) == 60_000
    assert project.column("SELECT item_id FROM ease.recommend(1, 60000)") == own
    assert len(project.sql("SELECT FROM ease.recommend_again(99, 50000)")) == 30_000
    assert max(project.column("SELECT item_id FROM ease.recommend_now(99, '{5}')")) > 30_000
