"""The rules under [publish] decide what the night's lists may hold."""

import numpy as np
import pytest

from ease_pipeline.core.errors import UsageError
from tests.support.project import SHOP
from tests.support.reference import assert_published, shop_table


def test_rules_apply_before_the_cut_and_ineligible_items_stay_history(shop):
    bans = [(user, 2) for user in (*range(1, 300), 7777)]
    shop.create("banned", "who integer, what integer", [*bans, (1, 9999)])
    shop.configure(publish={"k": 20, "eligible_items": "SELECT generate_series(2, 200, 2);", "exclude": "TABLE banned"})
    shop.run()
    table = shop_table(shop)
    allowed = (table.to_numpy() == 0) & (table.columns % 2 == 0)
    allowed[:299, 1] = False
    assert_published(shop.lists(), table, 50, k=20, allowed=allowed)
    for query in (
        "item_id FROM ease.popular_items",
        "similar_item_id FROM ease.similar_items",
        "item_id FROM ease.recommend_for_items('{1, 3}', 99)",
    ):
        assert {item % 2 for item in shop.column(f"SELECT {query}")} == {0}
    shop.configure(publish={"k": 100})
    shop.run()
    assert 2 in shop.column("SELECT item_id FROM ease.recommend(8888, 200)")
    assert 2 not in shop.column("SELECT item_id FROM unnest('{7777, 1}'::int[]) AS id, ease.recommend(id, 200)")


def test_new_rules_rebuild_the_lists_without_training_or_undoing_a_rollback(shop):
    shop.create("stock", "id integer", [(item,) for item in range(1, 113)])
    shop.configure(publish={"eligible_items": "TABLE stock"}, store={"keep": 2})
    shop.run()
    table = shop_table(shop)
    shop.add_orders()
    shop.run()
    shop.rollback()
    shop.sql("DELETE FROM stock WHERE id < 10")
    result = shop.run()
    assert result["status"] == "published"
    assert result["version"] == 3
    assert "train" not in result["seconds"]
    assert_published(shop.lists(), table, 50, allowed=(table.to_numpy() == 0) & (table.columns >= 10))
    shop.sql("UPDATE stock SET id = id WHERE id < 50")
    assert shop.run()["status"] == "unchanged"
    assert shop.flow("refresh")["status"] == "unchanged"


def test_refreshes_leave_an_earlier_model_to_roll_back_to(shop):
    shop.configure(store={"keep": 2})
    shop.run()
    shop.run(force=True)
    for k in (5, 6, 7):
        shop.configure(publish={"k": k})
        shop.flow("refresh")
    assert shop.column("SELECT version FROM ease.model_versions WHERE is_kept ORDER BY 1") == [1, 4, 5]


def test_seen_items_may_be_recommended_again(shop):
    shop.configure(publish={"exclude_seen": False})
    shop.run()
    table = shop_table(shop)
    assert_published(shop.lists(), table, 50, allowed=np.ones(table.shape, bool))


def test_a_category_cap_holds_for_lists_and_their_filling(shop):
    shop.configure(
        publish={
            "k": 10,
            "categories": "SELECT id, (id - 1) / 14 FROM generate_series(1, 112) AS id",
            "category_cap": 2,
        }
    )
    shop.run()
    assert shop.value("SELECT count(*) FROM ease.recommendations") == 6000
    most_of_a_category = shop.value(
        "SELECT max(n) FROM (SELECT count(*) AS n FROM generate_series(0, 600) AS id, "
        "ease.recommend(id, 30) GROUP BY id, (item_id - 1) / 14) AS c"
    )
    assert most_of_a_category == 2


def test_a_cap_that_no_list_can_fill_gives_the_longest_list_there_is(shop):
    categories = "SELECT id, id % 4 FROM generate_series(3, 112) AS id"
    shop.configure(publish={"categories": categories, "category_cap": 1, "min_shared_users": 1})
    shop.run()
    assert shop.value("SELECT longest_list FROM ease.version_scoring") == 6
    items = shop.column("SELECT item_id FROM ease.recommend_now(NULL, '{50}')")
    # The items 1 and 2 have no category. Each of the four categories adds one item.
    assert sorted(item for item in items if item <= 2) == [1, 2]
    assert sorted(item % 4 for item in items if item > 2) == [0, 1, 2, 3]


def test_inactive_users_and_guests_get_no_list_and_no_seen_item(shop):
    shop.sql(
        "ALTER TABLE orders ADD cart integer; "
        "UPDATE orders SET cart = customer_id - 500, customer_id = NULL WHERE customer_id > 500"
    )
    shop.configure(source={"anonymous_user": "cart"}, publish={"active_within": "30d"})
    assert shop.run()["users"] == 500
    recent = (
        "SELECT DISTINCT customer_id FROM orders WHERE cart IS NULL "
        "AND created_at >= (SELECT max(created_at) FROM orders) - interval '30 days'"
    )
    assert set(shop.lists().user_id) == set(shop.column(recent))
    seen = "SELECT count(*) FROM orders, ease.recommend(customer_id, 100) WHERE item_id = product_id AND cart IS NULL"
    assert shop.value(seen) == 0


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        ({"eligible_items": "SELECT 1, 2"}, UsageError, "must select 1 column"),
        ({"eligible_items": "SELECT 'x'"}, UsageError, "publish.eligible_items: invalid input syntax"),
        ({"exclude": "TABLE nowhere"}, UsageError, 'publish.exclude: relation "nowhere"'),
        ({"reader_role": "no one"}, UsageError, 'CREATE ROLE "no one"'),
    ],
)
def test_a_bad_rule_keeps_the_live_lists(shop, rule, error, message):
    shop.run()
    shop.configure(publish=rule)
    with pytest.raises(error, match=message):
        shop.run()
    assert shop.live == 1


def test_a_reason_really_raised_the_score_and_may_be_shown(project):
    project.create("orders", "customer_id int, product_id int", [(1, 10), (1, 11), (2, 12), (3, 10), (3, 13)])
    project.configure(source=SHOP | {"time": None})
    reasons = "SELECT item_id, because_item_id FROM ease.recommend(1) ORDER BY 1"
    project.run()
    assert project.sql(reasons) == [(12, None), (13, 10)]
    for rules in ({"exclude": "SELECT 1, 10"}, {"exclude": None, "eligible_items": "VALUES (11), (12), (13)"}):
        project.configure(publish=rules)
        project.flow("refresh")
        assert project.sql(reasons) == [(12, None), (13, None)]


def test_what_was_returned_is_not_offered_again(shop):
    shop.sql("ALTER TABLE orders ADD quantity int DEFAULT 1")
    returned, kept = shop.column("SELECT DISTINCT product_id FROM orders WHERE customer_id = 1 ORDER BY 1 LIMIT 2")
    shop.configure(source={"positive": "quantity > 0"}, publish={"exclude_seen": False, "k": 112})
    shop.run()
    shop.sql("INSERT INTO orders VALUES (1, %s, now(), -1)", returned)
    assert shop.run()["status"] == "published"
    items = shop.column("SELECT item_id FROM ease.recommend(1, 200)")
    assert returned not in items
    assert kept in items
