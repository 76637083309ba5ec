"""recommend_page, in a shop that has visitors and families, but no events."""

from collections import Counter

import psycopg
import pytest

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.interests import add, listed, open_with_visitors, rule_for
from tests.support.project import new_project

COLUMNS = "rank, item_id, score, source, because_item_id, version, arm"
AMONG = list(range(1, 120))
GUESTS_ITEMS = [33, 29]
RULES = {"where": "item.department <> page.department", "boost": "item.price", "max_per": {"department": 2}}


@pytest.fixture(scope="module")
def shop(server, prefect, tmp_path_factory):
    """It has a placement for each kind of list, and one each with campaigns, a variant, picks and rules.

    No test changes it.
    """
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_with_visitors(
            shop,
            has_events=False,
            **{kind: {"list": kind, "k": 4} for kind in PLACEMENT_KINDS},
            offers={"k": 4, "explore": 1, "campaigns": "SELECT id, 1, NULL, NULL FROM shop.products"},
            calm={"k": 4, "variant": "calm"},
            picked={"list": "together", "k": 4, "picks": "VALUES (70, 30), (70, 3), (70, 40)"},
            ruled={"list": "basket", "k": 4} | RULES,
        )
        # A blend of two orders would depend on how many items each of them has.
        shop.configure(placements={"search": {"list": "search", "k": 4, "given_order": 1}})
        # The first half of the products has families of three.
        shop.sql("UPDATE shop.products SET family = CASE WHEN id < 60 THEN id / 3 END")
        shop.configure(
            catalog={"table": "shop.products", "item": "id", "family": "family", "attributes": ["department", "price"]},
            variants={"calm": {"model": {"trend": 0}}},
        )
        add(shop, "order", GUESTS_ITEMS, visitor="shopper")
        assert shop.run()["status"] == "published"
        yield shop


def test_one_placement_without_a_visitor_is_recommend_at(shop):
    for placement in shop.sections["placements"]:
        for arguments in (f"3, among => ARRAY{AMONG}", f"NULL, items => '{{29}}', among => ARRAY{AMONG}"):
            alone = shop.sql(f"SELECT {COLUMNS} FROM ease.recommend_at('{placement}', {arguments})")
            assert shop.sql(f"SELECT {COLUMNS} FROM ease.recommend_page('{{{placement}}}', {arguments})") == alone
    assert listed(shop, "viewed", user=3, visitor="shopper") == []


@pytest.mark.parametrize("among", [None, AMONG])
def test_each_placement_gives_its_best_that_no_earlier_one_has_an_item_or_a_family_of(shop, among):
    family_of = dict(shop.sql("SELECT id, coalesce(family, -id) FROM shop.products"))
    names = [name for name in shop.sections["placements"] if among or name != "search"]
    for user in (1, 2, 3, None):
        for order in (names, names[::-1]):
            wanted = []
            for name in order:
                families = {family_of[item] for _, item in wanted}
                exclude = [item for item, family in family_of.items() if family in families]
                items = listed(shop, name, user=user, items=[70], among=among, exclude=exclude)
                wanted += [(name, item) for item in items]
            page = "SELECT placement, item_id FROM ease.recommend_page(%s, %s::bigint, NULL, '{70}', %s::bigint[])"
            assert shop.sql(page, order, user, among) == wanted


def test_no_spot_of_a_crowded_page_runs_short_or_repeats_a_family(shop):
    names = ["picked", "similar", "ruled", "basket", "new", "personal", "popular"]
    page = """SELECT placement, coalesce(p.family, -p.id)
              FROM ease.recommend_page(%s, %s::bigint, items => %s::bigint[])
              JOIN shop.products AS p ON p.id = item_id"""
    alone = "SELECT count(*) FROM ease.recommend_at(%s, %s::bigint, %s::bigint[])"
    with shop.connect() as connection:
        for user, items in ((3, [70]), (None, [29, 33]), (2, [1, 20, 50])):
            rows = connection.execute(page, [names, user, items]).fetchall()
            families = [family for _, family in rows]
            assert len(set(families)) == len(families)
            lengths = Counter(name for name, _ in rows)
            assert lengths == {name: connection.execute(alone, [name, user, items]).fetchone()[0] for name in names}


def test_a_page_reads_its_asker_once_for_each_version_and_nothing_of_events(shop):
    with shop.connect(autocommit=False) as connection:
        connection.read_only = True
        connection.execute("SELECT FROM ease.recommend_page('{personal, calm, again, viewed, popular}', 3)")
        scans = dict(connection.execute("SELECT relname, seq_scan + idx_scan FROM pg_stat_xact_user_tables"))
    assert scans["personal_lists"] == 2
    assert scans["shared_histories"] == 1
    assert not any(scans[table] for table in ("interest_lists", "visitor_events", "visitor_links", "erased_visitors"))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("NULL, 1", "placements must be one list of names"),
        ("'{{personal}, {again}}', 1", "placements must be one list of names"),
        ("'{personal, NULL}', 1", "there is no placement NULL"),
        ("'{personal, typo}', 1", 'there is no placement "typo"'),
        ("'{personal, again, personal}', 1", 'holds "personal" more than once'),
        ("ARRAY(SELECT generate_series(1, 51)::text), 1", "holds 51 names, and the limit is 50"),
        ("'{personal}', 1, repeat('a', 1001)", "visitor has 1001 bytes"),
        ("'{search}', 1", "orders search results, and got none"),
    ],
)
def test_a_bad_argument_is_refused(shop, arguments, complaint):
    with pytest.raises(psycopg.DatabaseError, match=complaint):
        shop.sql(f"SELECT FROM ease.recommend_page({arguments})")


def test_a_guests_orders_count_as_had_and_lead_on_as_a_visit_does(shop):
    of_visit = listed(shop, "personal", items=GUESTS_ITEMS, columns=COLUMNS)
    assert listed(shop, "personal", visitor="shopper", columns=COLUMNS) == of_visit
    assert of_visit != listed(shop, "personal", columns=COLUMNS)
    assert listed(shop, "again", visitor="shopper") == GUESTS_ITEMS
    assert rule_for(shop, "popular", GUESTS_ITEMS[0], visitor="shopper") == "seen"
    for nobody in ("", "unknown"):
        assert listed(shop, "personal", visitor=nobody) == listed(shop, "personal")
