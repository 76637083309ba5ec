"""Segments of users, and categories of items."""

import numpy as np
import pandas as pd
import psycopg
import pytest

from tests.support.placements import open_placements, place, shown

SEGMENTS = "SELECT id, country FROM customers"
LOCAL = [101, 102, 103]


@pytest.fixture
def countries(shop):
    """Forty Germans like three items. Of three Danes, one has had something rare. 700 and 701 are new Germans."""
    open_placements(shop, home={"k": 5}, top={"list": "popular", "k": 5}).sql("""
        CREATE TABLE customers AS SELECT generate_series(1, 701) AS id, 'UK' AS country;
        UPDATE customers SET country = CASE WHEN id BETWEEN 41 AND 43 THEN 'DK' ELSE 'DE' END
        WHERE id NOT BETWEEN 44 AND 699;
        DELETE FROM orders WHERE product_id IN (101, 102, 103, 112);
        INSERT INTO orders SELECT customer_id, item, max(created_at) FROM orders, generate_series(101, 103) AS item
        WHERE customer_id <= 40 GROUP BY 1, 2;
        INSERT INTO orders VALUES (41, 112, now() - interval '70 days'), (701, 101, now() - interval '70 days')
    """)
    shop.configure(publish={"segments": SEGMENTS})
    shop.run()
    return shop


def test_a_visitor_with_little_history_gets_their_segments_list(countries):
    common = shown(countries, "'home', NULL")
    assert not set(common[:4]) & set(LOCAL)
    for call in ("'home', 700", "'home', NULL, segment => 'DE'", "'top', 500, segment => 'DE'"):
        assert sorted(shown(countries, call)[:3]) == LOCAL
    assert sorted(countries.column("SELECT item_id FROM ease.recommend(700, 3)")) == LOCAL
    assert sorted(shown(countries, "'home', 701")[:2]) == LOCAL[1:]
    assert shown(countries, f"'home', 700, among => ARRAY{[*common[:4], 102]}")[0] == 102
    heavy = countries.value("SELECT customer_id FROM orders GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    own = countries.column(f"SELECT item_id FROM ease.recommend({heavy}, 5)")
    assert shown(countries, f"'home', {heavy}, segment => 'DE'") == own
    assert shown(countries, "'home', NULL, segment => 'DK'") == common
    assert shown(countries, "'home', NULL, segment => 'Mars'") == common

    countries.sql("INSERT INTO customers VALUES (702, 'DE'), (702, 'UK'), (703, NULL)")
    countries.sql("UPDATE customers SET country = 'DK' WHERE id = 700")
    countries.ease("rules")
    assert shown(countries, "'home', 700") == common
    assert shown(countries, "'home', 702") != common
    assert shown(countries, "'home', 703") == common


def test_what_few_people_had_is_never_raised_and_chance_makes_no_list(countries):
    countries.sql(
        "INSERT INTO orders VALUES (1, 111, now() - interval '70 days'), (2, 111, now() - interval '70 days')"
    )
    countries.sql("DELETE FROM orders WHERE product_id = 111 AND customer_id > 2")
    countries.configure(publish={"k": 200}, placements={"top": {"list": "popular", "k": 200}})
    countries.run()
    own = dict(shown(countries, "'top', NULL, segment => 'DE'", "item_id, score"))
    common = dict(shown(countries, "'top', NULL, segment => ''", "item_id, score"))
    assert own[111] <= common[111]
    assert own[101] > common[101]
    countries.configure(publish={"segments": "SELECT id, hashint4(id) & 3 FROM customers"})
    countries.flow("refresh")
    lists = [set(shown(countries, f"'home', NULL, segment => '{name}'")) for name in ("", 0, 1, 2, 3)]
    assert min(len(lists[0] & other) for other in lists) >= 4


def test_stock_may_differ_by_segment(countries):
    place(countries, home={"k": 5, "eligible_items": "VALUES (1, NULL), (2, 'UK'), (3, 'DE'), (101, 'UK')"})
    assert sorted(shown(countries, "'home', 700")) == [1, 3]
    assert sorted(shown(countries, "'home', NULL")) == [1]
    assert sorted(shown(countries, "'home', NULL, segment => 'UK'")) == [1, 2, 101]


def test_categories_equal_their_formula(shop):
    open_placements(shop).run()
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=r"Set publish\.categories"):
        shop.sql("SELECT * FROM ease.recommend_categories(1)")
    categories = "SELECT id, 'c' || id / 8 FROM every_item UNION ALL VALUES (1, 'it''s 100%'), (999, 'gone')"
    shop.configure(publish={"categories": categories, "k": 200})
    shop.flow("refresh")
    members = shop.frame(categories).set_axis(["item", "category"], axis=1).query("item < 999")
    counts = pd.Series(dict(shop.sql("SELECT item_id, score FROM ease.popular_items")))
    shares = members.item.map(counts / counts.sum()).groupby(members.category).sum()
    for user in (1, 2, 9999):
        again = shop.sql("SELECT item_id, score FROM ease.recommend_again(%s, 999)", user)
        chances = pd.Series(dict(again), dtype=float)
        own = members.item.map((1 + len(chances) * chances) / 2).groupby(members.category).sum()
        prior = 8 * np.sqrt(max(len(chances), 1))
        expected = ((own + prior * shares) / (len(chances) + prior)).sort_values(ascending=False)
        for k in (3, 99):
            found = shop.frame(f"SELECT * FROM ease.recommend_categories({user}, {k})")
            assert found.score.tolist() == pytest.approx(expected[:k].tolist(), rel=1e-4)
            assert found.score.tolist() == pytest.approx(expected[found.category].tolist(), rel=1e-4)
