"""Whose events and showings count in a request that names a visitor."""

import pytest

from tests.support.interests import add, listed, open_with_visitors
from tests.support.placements import experiment
from tests.support.project import new_project

ARMS = {"live": 1, "popular": 1}
ENTRY = "item_id, score, source, because_item_id"
# These users have only the rows that the fixture gives them.
ANN = 7001
BEN = 7002
CAROL = 7003


@pytest.fixture(scope="module")
def shop(server, prefect, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_with_visitors(
            shop,
            home={"k": 10},
            viewed={"list": "viewed", "k": 50},
            again={"list": "again"},
            rotating={"list": "popular", "k": 130, "rest_after": 2, "rest_for": "7d"},
            split={"k": 3},
            trying={"k": 5, "explore": 5},
        )
        shop.configure(experiments={"a": experiment(ARMS, placements=["again"])})
        shop.configure(experiments={"b": experiment(ARMS, placements=["split"]) | {"unit": "visitor"}})
        # Ann logs in at her laptop midway, and later out again.
        add(shop, "view", [1], visitor="laptop", hours_ago=9)
        add(shop, "order", [2], visitor="laptop", hours_ago=9)
        add(shop, "view", [3], user=ANN, visitor="laptop", hours_ago=8)
        add(shop, "view", [4], visitor="laptop", hours_ago=8)
        add(shop, "view", [5], visitor="laptop", hours_ago=7)
        # Ben and Carol share a tablet.
        add(shop, "view", [11], user=BEN, visitor="tablet", hours_ago=9)
        add(shop, "view", [12], visitor="tablet", hours_ago=8)
        add(shop, "view", [13], user=CAROL, visitor="tablet", hours_ago=7)
        add(shop, "view", [14], visitor="tablet", hours_ago=6)
        # Nobody has logged in at the phone yet.
        add(shop, "cart", [21, 2, 3], visitor="phone", hours_ago=4)
        add(shop, "order", [5], visitor="phone", hours_ago=3)
        add(shop, "view", [31], visitor="erased")
        assert shop.run()["status"] == "published"
        yield shop


def test_a_bare_visitor_gets_nothing_of_an_account(shop):
    assert listed(shop, "viewed", visitor="laptop") == [5]
    assert listed(shop, "again", visitor="laptop") == []
    assert set(listed(shop, "home", visitor="laptop", columns="because_item_id")) <= {5, None}
    assert listed(shop, "viewed", visitor="tablet") == [14]


def test_a_linked_browser_adds_nothing_to_any_user(shop):
    assert set(listed(shop, "viewed", user=ANN)) == {1, 3, 4, 5}
    assert listed(shop, "viewed", user=BEN) == [11]
    for user in (ANN, BEN, 1):
        for visitor in ("laptop", "tablet"):
            for placement in ("home", "viewed"):
                alone = listed(shop, placement, user=user, columns=ENTRY)
                assert listed(shop, placement, user=user, visitor=visitor, columns=ENTRY) == alone


def test_somebody_who_has_just_logged_in_keeps_what_the_browser_did(shop):
    # Ann has had 2, and the phone has had 5. Both have viewed 3.
    viewed = listed(shop, "viewed", user=ANN, visitor="phone")
    assert viewed == [21, 3, 4, 1]
    entries = dict(listed(shop, "home", user=ANN, visitor="phone", columns="item_id, source"))
    assert entries[21] == "reminder"
    assert not entries.keys() & {2, 5}
    assert listed(shop, "viewed", user=999_999, visitor="phone") == [21, 2, 3]


def test_only_the_latest_events_of_each_kind_count(shop):
    shop.sql("""
        INSERT INTO ease.visitor_events (visitor, day, kind, item_ids, seconds)
        SELECT ease.visitor_key('busy'), day, kind, array_fill(item, ARRAY[n]), array_fill(day * 86400, ARRAY[n])
        FROM (VALUES (4, 'view', 1, 299), (3, 'view', 2, 5), (2, 'view', 3, 1), (1, 'cart', 4, 1))
            AS e (day, kind, item, n)
    """)
    assert listed(shop, "viewed", visitor="busy") == [1, 2, 4]


def test_showings_rest_an_item_only_for_their_own_account_or_browser(shop):
    def resting(**person):
        return {101, 102, 103} - set(listed(shop, "rotating", **person))

    show = "SELECT ease.log_shown('rotating', %s::bigint, %s::bigint[], now() - %s * interval '1 day', %s)"
    # The first showing is too old to rest an item by itself, but it still counts.
    shop.sql(show, None, [101], 15, "kiosk")
    shop.sql(show, None, [101, 102], 1, "kiosk")
    shop.sql(show, ANN, [102, 103], 0, "kiosk")
    shop.sql(show, ANN, [103], 0, "laptop")
    assert resting(visitor="kiosk") == {101}
    assert resting(user=ANN, visitor="kiosk") == {101, 102, 103}
    assert resting(user=ANN) == {103}
    assert resting(user=BEN, visitor="kiosk") == {101}
    assert resting(visitor="laptop") == resting() == set()


def test_each_visitor_has_their_own_items_tried_out_and_none_that_they_know(shop):
    tried = {name: listed(shop, "trying", visitor=name) for name in "abcdef"}
    assert len(set(map(tuple, tried.values()))) > 1
    shop.sql(
        """INSERT INTO ease.visitor_events (visitor, day, kind, item_ids, seconds)
           VALUES (ease.visitor_key('a'), 0, 'view', %s, array_fill(0, '{5}'))""",
        tried["a"],
    )
    assert not set(listed(shop, "trying", visitor="a")) & set(tried["a"])


def test_the_arm_follows_the_experiments_unit(shop):
    arms = set()
    for visitor in "abcdefgh":
        arm = shop.value("SELECT ease.visitor_arm('b', %s)", visitor)
        for user in (None, 1):
            assert set(listed(shop, "split", user=user, visitor=visitor, columns="arm")) == {arm}
        arms.add(arm)
        assert set(listed(shop, "again", user=1, visitor=visitor, columns="arm")) == {
            shop.value("SELECT ease.arm('a', 1)")
        }
    assert arms == {"live", "popular"}
    assert set(listed(shop, "split", user=1, columns="arm")) == {None}


def test_an_erased_visitor_is_a_stranger_whatever_the_tables_still_hold(shop):
    assert listed(shop, "viewed", visitor="erased") == [31]
    shop.sql("INSERT INTO ease.erased_visitors VALUES (ease.visitor_key('erased'))")
    for placement in ("home", "viewed", "trying"):
        assert listed(shop, placement, visitor="erased", columns=ENTRY) == listed(shop, placement, columns=ENTRY)


@pytest.mark.long
def test_ids_in_other_spellings_and_a_visitor_under_another_collation(project):
    open_with_visitors(project, home={"k": 10}, viewed={"list": "viewed"})
    add(project, "view", [1, 2], user=ANN)
    add(project, "view", [3], visitor="Phone")
    project.sql("CREATE EXTENSION citext; ALTER TABLE shop.orders DROP CONSTRAINT orders_product_id_fkey")
    for table, letter in (("orders", "A"), ("page_views", "a"), ("cart_adds", "a")):
        project.sql(f"""ALTER TABLE shop.{table} ALTER customer_id TYPE citext USING '{letter}' || customer_id,
                                                 ALTER product_id TYPE citext USING '{letter}' || product_id""")
    project.configure(publish={"exclude": None})
    project.run()
    page = """SELECT lower(item_id) FROM ease.recommend_page('{viewed, home}', %s, %s::text COLLATE "C", '{a2}')
              WHERE source = 'reminder'"""
    assert project.column(page, f"A{ANN}", "Phone") == ["a3", "a1"]
    assert project.column(page, None, "phone") == []
