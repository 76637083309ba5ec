"""A placement starts from a list that exists, and obeys the user's rules and its own."""

import psycopg
import pytest

from tests.support.placements import PAIRS, open_placements, place, shown

ENTRY = "item_id, score, source, because_item_id"
KINDS = ("personal", "similar", "together", "basket", "again", "popular", "search")


@pytest.fixture
def placed(shop):
    open_placements(shop, **{kind: {"list": kind, "k": 6} for kind in KINDS})
    shop.configure(publish={"min_shared_users": 1})
    shop.run()
    return shop


def test_each_list_is_the_one_that_exists(placed):
    same = {
        "'personal', 1": "recommend(1, 6)",
        "'personal', 9999, exclude => '{3, 4}'": "recommend(9999, 6, '{3, 4}')",
        "'personal', 1, '{50, 7}'": "recommend_now(1, '{50, 7}', k => 6)",
        "'personal', NULL, '{50}', '{1, 2, 3, 51, 52}'": "recommend_now(NULL, '{50}', '{1, 2, 3, 51, 52}', 6)",
        "'similar', NULL, '{50, 7}'": "recommend_for_items('{50, 7}', 6)",
        "'again', 1": "recommend_again(1, 6)",
        "'popular', NULL": "recommend(NULL, 6)",
    }
    for call, other in same.items():
        expected = placed.sql(f"SELECT {ENTRY} FROM ease.{other}")
        assert expected, call
        assert shown(placed, call, ENTRY) == expected, call
    for kind, view in (
        ("similar", "similar_item_id FROM ease.similar_items"),
        ("together", "other_item_id FROM ease.bought_together"),
    ):
        expected = placed.column(f"SELECT {view} WHERE item_id = 50 ORDER BY rank LIMIT 6")
        assert shown(placed, f"'{kind}', NULL, '{{50}}'") == expected
    assert set(shown(placed, "'personal', 1", "version, arm")) == {(1, None)}


def test_a_page_obeys_bans_what_was_had_and_among(placed):
    had = set(placed.column("SELECT product_id FROM orders WHERE customer_id = 1"))
    page = min(had)
    among = list(range(1, 113, 3))
    for kind in ("similar", "together", "basket", "popular"):
        call = f"'{kind}', 1, '{{{page}}}'"
        banned = shown(placed, call)[0]
        placed.sql("INSERT INTO bans VALUES (1, %s), (1, %s)", banned, page)
        placed.ease("rules")
        assert not {banned, *had} & set(shown(placed, call))
        assert set(shown(placed, call, "because_item_id")) == {None}
        limited = shown(placed, f"{call}, ARRAY{among}")
        assert len(limited) == 6
        assert set(limited) <= set(among)
        assert not set(limited) & had
    assert had & set(shown(placed, f"'similar', NULL, '{{{page}}}'"))


@pytest.mark.parametrize("call", ["recommend_at('hom', 1)", "log_shown('hom', 1, '{1}')"])
def test_an_unknown_placement_is_a_clear_error(placed, call):
    with pytest.raises(
        psycopg.errors.InvalidParameterValue, match=r'(?s)no placement "hom".*again, basket.*ease rules'
    ):
        placed.sql(f"SELECT * FROM ease.{call}")


def test_an_edit_needs_no_training_and_a_narrow_placement_stays_full(placed):
    placed.configure(publish={"k": 12})
    placed.run()
    some = "SELECT id FROM every_item WHERE id % 8 = 0"
    assert place(placed, personal={"k": 9, "eligible_items": some}, again=None)["placements"] == ["personal"]
    best = placed.column(f"SELECT item_id FROM ease.recommend_now(1, among => ARRAY({some}), k => 9)")
    assert shown(placed, "'personal', 1") == best
    assert [item % 8 for item in shown(placed, "'personal', 9999")] == [0] * 9
    assert placed.json("rules")["status"] == "unchanged"
    assert placed.run()["status"] == "unchanged"
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        shown(placed, "'again', 1")
    place(placed, personal={"k": 40})
    assert len(shown(placed, "'personal', 1")) == 40


def test_pairs_are_kept_apart_in_a_list_and_on_a_page(placed):
    first, second, *rest = shown(placed, "'personal', 1")
    beside, *others = shown(placed, "'similar', NULL, '{50}'")
    placed.sql("INSERT INTO pairs VALUES (%s, %s), (%s, 50), (%s, %s)", second, first, beside, rest[0], rest[0])
    place(
        placed, personal={"k": 5, "never_together": PAIRS}, similar={"list": "similar", "k": 5, "never_together": PAIRS}
    )
    assert shown(placed, "'personal', 1") == [first, *rest]
    assert shown(placed, f"'personal', 1, exclude => '{{{first}}}'") == [second, *rest]
    assert shown(placed, "'similar', NULL, '{50}'") == others


def test_search_weighs_the_engines_order(placed):
    hits = placed.column("SELECT item_id FROM ease.rank_items(1, ARRAY(SELECT id FROM stock)) ORDER BY rank DESC")
    placed.sql("DELETE FROM stock WHERE id = %s", hits[1])

    def places_of_first_and_last_hit(**rules):
        place(placed, search={"list": "search", "k": 200} | rules)
        found = shown(placed, f"'search', 1, among => ARRAY{hits}")
        assert sorted(found) == sorted(set(hits) - {hits[1]})
        return found.index(hits[0]), found.index(hits[-1])

    # The engine's order is the reverse of the user's own.
    assert places_of_first_and_last_hit(given_order=0) == (110, 0)
    first, last = places_of_first_and_last_hit()
    assert first == 0
    assert last < 20
    assert places_of_first_and_last_hit(given_order=1) == (0, 110)


def test_a_query_that_fails_holds_up_nothing_else(placed, webhook):
    before = shown(placed, "'personal', 1")
    broken = {"k": 3, "campaigns": "SELECT 1, 2"}
    placed.configure(placements={"personal": broken, "fresh": {"eligible_items": "SELECT id FROM nowhere"}})
    complaint = placed.ease("rules", status=2).stderr
    assert "placements.personal.campaigns must select: the item, its slot, from, until" in complaint
    assert "The new placement fresh is not served" in complaint
    assert shown(placed, "'personal', 1") == before[:3]
    placed.add_orders()
    night = placed.run()
    assert night["status"] == "published"
    assert "placements.fresh.eligible_items was not applied" in night["detail"]
    assert "nowhere" in webhook.received[-1]["text"]
    place(placed, personal={"k": 3}, fresh=None)
    assert placed.json("status")["warnings"] == []


def test_a_reader_needs_no_write_and_cannot_log(placed, role):
    placed.configure(publish={"reader_role": role})
    placed.run()
    assert placed.sql(
        "SELECT FROM ease.recommend_at('personal', 1)", user=role, options="-c default_transaction_read_only=on"
    )
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        placed.sql("SELECT ease.log_shown('personal', 1, '{1}')", user=role)
    placed.sql(f'GRANT EXECUTE ON FUNCTION ease.log_shown TO "{role}"')
    placed.sql("SELECT ease.log_shown('personal', 1, '{1}')", user=role)
    assert placed.sql("SELECT placement, user_id, item_ids FROM ease.showings") == [("personal", 1, [1])]


def test_explain_gives_the_rank_or_the_rule(placed):
    first, second, banned, gone, unfit, resting, *later = placed.column("SELECT item_id FROM ease.recommend(1, 12)")
    had = placed.value("SELECT min(product_id) FROM orders WHERE customer_id = 1")
    placed.sql(f"""INSERT INTO pairs VALUES ({first}, {second}); INSERT INTO bans VALUES (1, {banned});
                   DELETE FROM stock WHERE id = {gone}; SELECT ease.log_shown('personal', 1, '{{{resting}}}')""")
    rules = {"eligible_items": f"SELECT id FROM stock WHERE id <> {unfit}", "rest_after": 1, "rest_for": "7d"}
    place(placed, personal={"k": 3, "never_together": PAIRS} | rules)
    said = {
        first: "shown at rank 1",
        second: f"never_together keeps it from the item {first}",
        banned: "publish.exclude bans it",
        gone: "not on offer",
        unfit: "eligible_items does not select it",
        resting: "rests until 20",
        had: "has had it already",
        later[4]: "comes at rank 6 and there are 3 slots",
    }
    for item, words in said.items():
        assert words in placed.ease("explain", 1, item, "--placement", "personal").stdout
    assert placed.json("explain", 1, banned)["rule"] == "ban"
    assert placed.json("explain", 1, unfit)["rank"] == 3
    assert [row["item_id"] for row in placed.json("recommend", 1, "--placement", "personal")] == [first, *later[:2]]
    on_page = placed.json("recommend", 1, "--placement", "similar", "--items", 50)
    assert [row["item_id"] for row in on_page] == shown(placed, "'similar', 1, '{50}'")
    assert "Did you mean personal?" in placed.ease("recommend", 1, "--placement", "persnal", status=2).stderr
