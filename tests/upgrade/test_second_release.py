"""What only the second release could store: a learned mix, a catalogue, baskets, pins and the request tables."""

from pathlib import Path

import numpy as np
import pytest

from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.postgres.queries import query
from ease_pipeline.registry.artifacts import Artifact
from tests.support.clock import MIDNIGHT
from tests.support.privileges import open_by_default, rights_of
from tests.support.project import LAYOUTS, SHOP
from tests.support.real_data import open_retail, retail
from tests.support.releases import assert_same_similar_items, with_todays_reasons
from tests.support.shops import grocery

pytestmark = pytest.mark.parametrize("release", ["f3c18d1"], indirect=True)

EVERY_ITEM = "ARRAY(SELECT generate_series(0, 119))"
OWN_VIEWS = {
    "lists": "SELECT user_id, rank, item_id, score, because_item_id FROM ease.recommendations",
    "pairs": "SELECT item_id, rank, other_item_id, score, baskets FROM ease.bought_together",
    "visit": f"SELECT rank, item_id, score, because_item_id FROM ease.recommend_now(1, '{{3, 25}}', {EVERY_ITEM})",
    "page": "SELECT rank, item_id FROM ease.recommend_now(1, '{3, 25}')",
    "search": "SELECT rank, item_id, score FROM ease.rank_items(2, '{1, 44, 45, 999}')",
    "reorder": "SELECT rank, item_id, score FROM ease.recommend_again(3)",
    "basket": "SELECT rank, item_id, score FROM ease.recommend_for_items('{999, 30}')",
    "mailing": "SELECT rank, user_id, score FROM ease.audience(7, 20)",
    "audit": f"SELECT * FROM ease.recommend_now(1, '{{3}}', {EVERY_ITEM}, version => 1)",
}


def assert_same(today, released, tolerance):
    """Scores that are worked out during a request may differ by the rounding of what is stored for them."""

    def nearly(value):
        return pytest.approx(value, rel=tolerance, abs=1e-7) if isinstance(value, float) else value

    for name, rows in released.items():
        if name == "page":  # Without `among`, a request reads fewer weights than the release did.
            assert len({item for _, item in rows} & {item for _, item in today[name]}) >= 9
            continue
        exact = name in ("lists", "pairs", "basket")
        assert today[name] == (rows if exact else [tuple(map(nearly, row)) for row in rows]), name


def top_tens(rows):
    return {(user, item) for user, rank, item, *_ in rows if rank <= 10}


def test_a_shop_that_uses_everything_carries_on(release, project, role):
    rows, titles = grocery()
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", rows[:-30])
    project.create(
        "products", "id int, title text, family int", [(*row, row[0] // 2) for row in [*titles, (999, titles[0][1])]]
    )
    project.configure(
        source=SHOP | {"basket": "basket"},
        catalog={"table": "products", "item": "id", "text": ["title"], "family": "family"},
        publish={"exclude_seen": False, "reader_role": role, "min_shared_users": 1},
        store={"keep": 1},
    )
    assert release.json(project, "run")["choices"]["mix"]["again"]
    release.json(project, "pin", 1)
    project.insert("orders", rows[-30:-15])
    release.json(project, "run", "--force")
    project.sql(f'GRANT EXECUTE ON FUNCTION ease.audience TO "{role}"')
    for name, select in OWN_VIEWS.items():
        project.sql(f'CREATE VIEW {name} AS {select}; GRANT SELECT ON {name} TO "{role}"')

    def answers():
        return {name: project.sql(f"TABLE {name} ORDER BY 1, 2", user=role) for name in OWN_VIEWS}

    released = answers()
    explained = release.json(project, "explain", 1, 5)
    assert all(released.values())
    night = project.run()
    assert night["status"] == "unchanged"
    assert_same(answers(), released, 1e-6)
    assert "This version has no score." in Path(night["report"]).read_text()
    assert project.json("explain", 1, 5)["parts"] == explained["parts"]

    night = project.run(force=True)  # The same rows and the stored tuning must give much the same lists.
    assert night["status"] == "published"
    assert "tune" not in night["seconds"]
    before = top_tens(released["lists"])
    after = top_tens(answers()["lists"])
    assert len(before & after) > 0.9 * len(before)
    project.insert("orders", rows[-15:])
    assert project.run()["status"] == "published"
    assert_same(answers(), {"audit": released["audit"]}, 1e-6)
    assert project.rollback(1)["version"] == 1


def test_what_it_left_open_is_closed(release, shop, role):
    open_by_default(shop, role)
    shop.sql("INSERT INTO orders VALUES (1, 900, now()), (1, 901, now()), (2, 900, now())")
    shop.configure(**LAYOUTS["dual"])
    release.json(shop, "run")
    release.json(shop, "forget", 5)
    calls = ("recommend_for_items('{900}', 200)", "recommend_now(NULL, '{900}', k => 200)")
    leaks = [f"SELECT FROM ease.{call} WHERE item_id = 901 AND because_item_id = 900" for call in calls]
    assert all(map(shop.sql, leaks))
    assert ("live_version", "UPDATE") in rights_of(shop, role)

    shop.ease("upgrade")
    assert not any(map(shop.sql, leaks))
    rights = rights_of(shop, role)
    assert {("recommendations", "SELECT"), ("recommend", "EXECUTE")} <= rights
    assert not [right for right in rights if right[0] in ("shared_histories", "audience") or right[1] == "UPDATE"]
    scorer = Artifact(shop.registry.live.artifact).read_scorer()
    assert np.array_equal(scorer.model.by_item.toarray().T, scorer.data.matrix.toarray())
    assert (shop.folder / ".ease").stat().st_mode & 0o777 == 0o700


def test_sql_that_it_recorded_as_hidden_is_known_again_under_a_hold(release, shop):
    shop.create("crypto_stock", "id integer", [(item,) for item in range(1, 113)])
    shop.configure(source={"where": "'secret' > ''"}, publish={"eligible_items": "TABLE crypto_stock"})
    release.json(shop, "run")
    release.json(shop, "run", "--force")
    release.json(shop, "rollback", "--hold")
    shop.sql("DELETE FROM crypto_stock WHERE id = 7")
    result = shop.run()
    assert result["status"] == "published"
    assert "waiting" not in result["detail"]
    assert 7 not in set(shop.lists().item_id)


def assert_same_lists_at_the_releases_tuning(release, project):
    """Returns the values that the release tuned. It weighed words in another way, so the shop must have none."""
    choices = release.json(project, "run")["choices"]
    views = ("recommendations", "similar_items", "popular_items", "bought_together")

    def lists():
        return [project.frame(f"TABLE ease.{view} ORDER BY 1, 2").drop(columns="version") for view in views]

    released = lists()
    night = project.run(force=True)
    assert night["version"] == 2
    assert project.live == 2
    assert "tune" not in night["seconds"]
    for view, today, then in zip(views, lists(), released, strict=True):
        if view == "similar_items":
            assert_same_similar_items(today, then)
        elif view == "bought_together":
            assert today.equals(then.assign(source="bought"))
        else:
            assert today.equals(with_todays_reasons(then, today) if "because_item_id" in then else then), view
    return choices


@pytest.mark.long
def test_the_demo_gets_the_releases_lists(release, project):
    project.sql(query("create_demo_shop"))
    project.insert("shop.products", generated.products())
    project.insert("shop.orders", generated.orders(MIDNIGHT))
    project.configure(
        source=SHOP | {"table": "shop.orders", "basket": "order_id"},
        catalog={"table": "shop.products", "item": "id", "family": "family"},
    )
    assert assert_same_lists_at_the_releases_tuning(release, project)["mix"]


@pytest.mark.long
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_online_retail_gets_the_releases_lists(release, project, exclude_seen):
    open_retail(project, retail())
    project.sql("DELETE FROM lines WHERE code !~ '^[0-9]'")  # Postage and its like, which the release kept in.
    project.configure(publish={"exclude_seen": exclude_seen})
    assert assert_same_lists_at_the_releases_tuning(release, project)["mix"] or exclude_seen
