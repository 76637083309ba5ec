"""A visitor's clicks count, a page of given items is never empty, and caps and reasons hold on every path."""

from collections import Counter

import pytest

from tests.support.project import ADJUSTED, SHOP
from tests.support.shops import grocery

ROWS, TITLES = grocery(users=300, visits=5)
NEW = list(range(1000, 1030))
WORDLESS = [2000, 2001, 2002]
VARIANT = 3000


@pytest.fixture
def grocer(project):
    """Each aisle has 20 items. Items 4 and 5 are of one family with a variant that has neither rows nor words."""
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", ROWS)
    new = [(item, f"coffee beans {item % 20}") for item in NEW]
    wordless = [(item, None) for item in [*WORDLESS, VARIANT]]
    project.create("products", "id int, title text", [*TITLES, *new, *wordless])
    project.sql("ALTER TABLE products ADD family text; UPDATE products SET family = 'f' WHERE id IN (4, 5, 3000)")
    project.configure(
        source=SHOP | {"basket": "basket"},
        catalog={"table": "products", "item": "id", "text": "title", "family": "family"},
        model=ADJUSTED | {"regularization": 50},
        publish={"exclude": "SELECT 1, 1001 UNION SELECT 1, 2001"},
    )
    return project


def items(project, call):
    return project.column(f"SELECT item_id FROM ease.{call} ORDER BY rank")


def test_a_click_counts_under_a_strong_blend_by_the_published_tables(grocer):
    grocer.configure(model={"blend": 30})
    grocer.run()
    found = grocer.sql("SELECT item_id, score, source FROM ease.recommend_now(NULL, '{45}')")
    assert sum(item // 20 == 2 for item, *_ in found) >= 8

    [gains] = grocer.sql("SELECT weights_gain, similar_gain, together_gain, popular_gain FROM ease.version_scoring")
    terms = [
        """SELECT ease.packed_at(targets, width, generate_series(1, cardinality(weights))), unnest(weights)
           FROM ease.weight_lists WHERE number = 45""",
        "SELECT similar_item_id, score FROM ease.similar_items WHERE item_id = 45 AND rank <= 50",
        "SELECT other_item_id, score FROM ease.bought_together WHERE item_id = 45",
        "SELECT number, popularity FROM ease.item_terms",
    ]
    expected = Counter()
    for gain, query in zip(gains, terms, strict=True):
        expected.update({item: gain * value for item, value in grocer.sql(query)})
    assert [score for _, score, _ in found] == pytest.approx([expected[item] for item, *_ in found], rel=1e-4)
    far = grocer.sql("SELECT source, because_item_id FROM ease.recommend_now(NULL, '{45}', k => 100) WHERE rank > 90")
    assert ("popular", None) in far


def test_a_reason_is_a_material_part_of_the_score(grocer):
    grocer.configure(model={"blend": 3})
    grocer.run()
    rows = grocer.sql(
        "SELECT user_id, item_id, because_item_id FROM ease.recommendations WHERE user_id < 3 AND rank <= 8"
    )
    assert len({reason is None for *_, reason in rows}) == 2
    for user, item, reason in rows:
        explained = grocer.json("explain", user, item)
        parts = Counter({part["item_id"]: part["part"] for part in explained["parts"] if part["item_id"] is not None})
        [(largest, part)] = parts.most_common(1)
        assert reason == (largest if part >= 0.1 * explained["score"] else None)


def test_among_fills_its_page_and_the_caps_hold(grocer):
    grocer.run()
    grocer.sql("INSERT INTO products VALUES (4000, 'came today')")
    grocer.ease("rules")
    for user in ("NULL", 0, 2):  # Only user 0 has had coffee.
        assert sorted(items(grocer, f"recommend_now({user}, among => ARRAY{NEW[:8]})")) == NEW[:8]
        assert items(grocer, f"recommend_now({user}, among => '{{4000, 99999, 2002, 2000}}')") == [4000, 2002, 2000]
        mixed = items(grocer, f"recommend_now({user}, '{{1}}', among => ARRAY{NEW + list(range(100, 120))}, k => 15)")
        assert len(mixed) == 15
        assert sum(item in NEW for item in mixed) <= 5
    assert items(grocer, "recommend_now(1, '{2002}', '{1001, 2000, 2001, 2002, 4000}', exclude => '{4000}')") == [2000]
    assert len(items(grocer, "recommend_now(NULL, among => '{3000, 4, 5}')")) == 1

    for call in ("recommend_now(NULL, {}, k => 40)", "recommend_now(2, {}, k => 40)", "recommend_for_items({}, 40)"):
        found = items(grocer, call.format(f"ARRAY{[*range(8, 14), *NEW[:4]]}"))
        assert len(found) == 40, call
        assert 0 < sum(item in NEW for item in found) <= 5, call
    assert {4, 5} & set(items(grocer, "recommend_for_items('{3}', 40)"))
    assert not {4, 5} & set(items(grocer, f"recommend_for_items('{{3, {VARIANT}}}', 40)"))
