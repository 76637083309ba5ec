"""Items that nobody has had count as eligible, and only those that may be shown compete for their places."""

import pytest

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.project import ADJUSTED, SHOP, matrix
from tests.support.shops import grocery

ONE_OF_A_KIND = """
    CREATE TABLE listings AS
    SELECT n AS id, (ARRAY['worn', 'mint', 'vintage', 'rare', 'small'])[1 + n % 5] || ' ' || kind AS title, kind,
           n <= 900 AS is_sold
    FROM generate_series(1, 1200) AS n,
         LATERAL (SELECT (ARRAY['guitar', 'bicycle', 'camera', 'sofa', 'jacket', 'watch'])[1 + n % 6]) AS k (kind);
    CREATE TABLE orders AS
    SELECT 1 + id % 300 AS customer_id, id AS product_id, now() - (id * 37 % 120 + 1) * interval '1 day' AS created_at
    FROM listings WHERE is_sold
"""
OF_THEIR_KIND = """SELECT count(*) FROM generate_series(1, 300) AS buyer, ease.{call} JOIN listings ON id = item_id
                   WHERE NOT is_sold AND id % 6 = (buyer - 1) % 6"""


def test_a_shop_that_sells_each_thing_once_gets_full_lists(project):
    project.sql(ONE_OF_A_KIND)
    project.configure(
        source=SHOP,
        catalog={"table": "listings", "item": "id", "text": ["title", "kind"]},
        publish={"eligible_items": "SELECT id FROM listings WHERE NOT is_sold"},
    )
    for night in range(2):
        result = project.run()
        assert result["status"] == "published", result["detail"]
        sizes = "SELECT count(*) FROM generate_series(0, 300) AS buyer, ease.recommend(buyer, 100) GROUP BY buyer"
        assert set(project.column(sizes)) == {100}
        for call in ("recommend(buyer, 20)", "recommend_now(buyer, ARRAY[buyer + 299], k => 20)"):
            assert project.value(OF_THEIR_KIND.format(call=call)) == 6000
        [(item, score)] = project.sql("SELECT item_id, score FROM ease.recommend(7, 20) WHERE rank = 20")
        assert project.json("explain", 7, item)["score"] == pytest.approx(score, 1e-5)
        sold = f"BETWEEN {901 + 10 * night} AND {910 + 10 * night}"
        project.sql(f"UPDATE listings SET is_sold = true WHERE id {sold}")
        project.sql(f"INSERT INTO orders SELECT 1 + id % 300, id, now() FROM listings WHERE id {sold}")


@pytest.mark.parametrize("model", matrix([{}, {"kind": "item-knn"}], cut=[{}, {"kind": "item-knn"}]))
def test_a_forbidden_new_item_takes_nobodys_place(project, model):
    """Forty drafts and five banned items are all nearer to user 0's items than any that they may get."""
    rows, titles = grocery(users=120, visits=4)
    twins = [(item, "coffee beans") for item in range(1000, 1045)]
    others = [(item, f"coffee with filler{item % 3}") for item in range(2000, 2008)]
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", rows)
    project.create("products", "id int, title text", [*titles, *twins, *others])
    project.configure(
        source=SHOP,
        catalog={"table": "products", "item": "id", "text": "title"},
        model=ADJUSTED | {"regularization": 50} | model,
        publish={
            "k": 200,
            "eligible_items": "SELECT id FROM products WHERE id NOT BETWEEN 1000 AND 1039",
            "exclude": "SELECT 0, generate_series(1040, 1044)",
        },
        placements={kind: {"list": kind, "k": 200} for kind in PLACEMENT_KINDS} | {"few": {"k": 6}},
    )
    project.run()
    new = project.sql("SELECT item_id, score FROM ease.recommendations WHERE user_id = 0 AND item_id >= 1000")
    assert len(new) == 5
    assert min(item for item, _ in new) >= 2000
    item, score = new[-1]
    assert project.json("explain", 0, item)["score"] == pytest.approx(score, 1e-5)

    # A page that has only new items to choose from takes more of them, so their cap keeps none out.
    standings = """SELECT rule FROM generate_series(2000, 2007) AS item,
                   ease.why_not('few', 0, item, '{}', ARRAY(SELECT generate_series(2000::bigint, 2007)), NULL, NULL)"""
    assert project.column(standings) == [None] * 8

    # No other kind of list takes more new items than the night's does.
    for kind, traits in PLACEMENT_KINDS.items():
        if traits.has_caps and kind != "new":
            listed = project.column("SELECT item_id FROM ease.recommend_at(%s, 1, '{0, 1, 2}')", kind)
            assert sum(item >= 1000 for item in listed) <= 5
