"""The functions that score during a request, against the textbook and against the night's lists."""

import re

import numpy as np
import psycopg
import pytest

from tests.support.project import ADJUSTED, LAYOUTS, PLAIN, SHOP, matrix, new_project
from tests.support.reference import ease_weights, shop_table
from tests.support.shops import grocery

EVERYTHING = list(range(1, 113))


@pytest.fixture(scope="module")
def plain(server, prefect, orders, tmp_path_factory):
    """A shop, its table of users by items, and its textbook weights. Lists have five items, so answers need weights."""
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        shop.configure(publish={"k": 5, "min_shared_users": 1})
        shop.run()
        table = shop_table(shop)
        yield shop, table, ease_weights(table, 50)


def call(shop, function, *arguments):
    """The rows of a call, each with an item, its score, its source and its reason."""
    return shop.sql(f"SELECT item_id, score, source, because_item_id FROM ease.{function} ORDER BY rank", *arguments)


def assert_best(rows, scores, allowed, count):
    """Checks that the rows are the best `count` allowed items. Both arrays have the item n at n - 1."""
    items = np.array([row[0] for row in rows]) - 1
    assert len(set(items)) == count
    assert allowed[items].all()
    np.testing.assert_allclose([row[1] for row in rows], scores[items], atol=2e-5)
    np.testing.assert_allclose(scores[items], np.sort(scores[allowed])[::-1][:count], atol=2e-5)


def test_recent_items_and_among_give_the_textbook_scores(plain):
    shop, table, weights = plain
    random = np.random.default_rng(0)
    light_users = table.index[table.sum(axis=1) <= 15][:25].tolist()
    for user in [*light_users, -1, None]:
        recent = random.choice(EVERYTHING, 3, replace=False)
        among = random.choice(EVERYTHING, 40, replace=False)
        had = table.loc[user].to_numpy().copy() if user in table.index else np.zeros(112)
        had[recent - 1] = 1
        scores = had @ weights
        rows = call(shop, "recommend_now(%s, %s, k => 12)", user, recent.tolist())
        assert_best(rows, scores, had == 0, 12)
        for item, _, source, because in rows:
            assert source == "personal"
            parts = had * weights[:, item - 1]
            if because:
                assert parts[because - 1] > 0
            else:
                assert parts.max() < 0.11 * parts.sum()

        is_given = np.isin(EVERYTHING, among)
        excluded = among[:4].tolist()
        rows = call(shop, "recommend_now(%s, %s, %s, 8, %s)", user, recent.tolist(), among.tolist(), excluded)
        assert_best(rows, scores, (had == 0) & is_given & ~np.isin(EVERYTHING, excluded), 8)
        many = [*among.tolist(), *range(1000, 4000)]
        rows = call(shop, "recommend_now(%s, %s, %s)", user, recent.tolist(), many)
        assert_best(rows, scores, (had == 0) & is_given, 10)
        rows = call(shop, "rank_items(%s, %s, %s)", user, among.tolist(), recent.tolist())
        assert_best(rows, scores, is_given, 40)


def test_without_either_it_is_recommend_and_strangers_get_the_fallback(plain):
    shop = plain[0]
    for user in (1, 2, -1, None):
        for recent in ([], [9999], [None], None):
            rows = call(shop, "recommend_now(%s, %s::bigint[], k => 9)", user, recent)
            assert rows == call(shop, "recommend(%s, 9)", user)
    popular = call(shop, "recommend(NULL)")
    rows = call(shop, "recommend_now(NULL, among => %s, k => 200)", EVERYTHING[::-1])
    assert rows[:5] == popular
    assert len(rows) == 112
    assert rows == sorted(rows, key=lambda row: -row[1])
    above_60 = [row for row in rows if row[0] > 60]
    assert call(shop, "recommend_now(-1, among => %s, k => 99)", EVERYTHING[60:]) == above_60
    assert call(shop, "recommend_now(1, among => '{}')") == []
    assert call(shop, "recommend_now(1, '{5}', k => -1)") == []


def test_rank_items_gives_each_item_once_and_unknown_ones_last(plain):
    shop = plain[0]
    rows = call(shop, "rank_items(1, '{9999, 7, NULL, 7, -3, 30, 9999}')")
    assert {row[0] for row in rows[:2]} == {7, 30}
    assert rows[2:] == [(9999, None, None, None), (-3, None, None, None)]
    assert shop.column("SELECT rank FROM ease.rank_items(NULL, '{{1, 2}, {3, NULL}}', NULL)") == [1, 2, 3]
    assert call(shop, "rank_items(1, NULL)") == []
    assert call(shop, "rank_items(1, '{}')") == []


def test_audience_is_the_users_with_the_best_scores(plain):
    shop, table, weights = plain
    found = shop.frame("SELECT rank, user_id, score FROM ease.audience(30, 40)")
    scores = (table @ weights[:, 29])[table[30] == 0]
    assert found["rank"].tolist() == list(range(1, 41))
    # The scores are only close, because an item's smallest weights are not published.
    np.testing.assert_allclose(found.score, scores[found.user_id.tolist()], atol=0.01)
    np.testing.assert_allclose(found.score, scores.nlargest(40), atol=0.01)
    assert shop.sql("SELECT FROM ease.audience(9999)") == []
    assert shop.sql("SELECT FROM ease.audience(NULL)") == []


@pytest.mark.parametrize(
    "function",
    [
        "recommend_now(1, @)",
        "recommend_now(1, among => @)",
        "recommend_now(1, '{2}', exclude => @)",
        "rank_items(1, @)",
        "rank_items(1, '{1}', @)",
        "recommend_again(1, 9, @)",
        "recommend_for_items(@)",
        "recommend_for_items('{1}', 9, @)",
    ],
)
def test_the_limit_on_ids(plain, function):
    query = f"SELECT FROM ease.{function.replace('@', 'ARRAY(SELECT generate_series(50, 49 + %s::int))')}"
    assert plain[0].sql(query, 100_000)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="holds 100001 ids, and the limit is 100000"):
        plain[0].sql(query, 100_001)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("exclude_seen", matrix([True, False], cut=[True]))
def test_every_model_agrees_with_its_night_and_follows_a_visit(shop, layout, exclude_seen):
    shop.configure(model=ADJUSTED, publish={"k": 20, "exclude_seen": exclude_seen, "min_shared_users": 1})
    shop.configure(**LAYOUTS[layout])
    shop.run()
    for user in (1, 2, 3):
        night = [row for row in call(shop, "recommend(%s, 20)", user) if row[2] == "personal"]
        live = call(shop, "recommend_now(%s, among => %s, k => %s)", user, EVERYTHING, len(night))
        assert [row[:2] for row in live] == [row[:2] for row in night]
        assert live[:10] == night[:10]
    had = shop.value("SELECT min(product_id) FROM orders WHERE customer_id = 1")
    rows = call(shop, "recommend_now(NULL, %s)", [had])
    reasons = {because for *_, because in rows} - {None}
    assert reasons == (set() if layout == "popularity" else {had})
    assert shop.sql("SELECT FROM ease.audience(%s, 5)", had)


def test_a_page_stays_full_when_the_nights_list_and_the_visits_weights_are_all_excluded(project):
    random = np.random.default_rng(0)
    rows = [(user, int(item)) for user in range(900) for item in random.choice(3000, 20, replace=False)]
    project.create("orders", "customer_id int, product_id int", rows)
    project.configure(source=SHOP | {"time": None}, model=PLAIN, publish={"k": 20, "min_shared_users": 1})
    project.run()
    shown = []
    while len(shown) < 600:
        page = project.column(
            "SELECT item_id FROM ease.recommend_now(1, '{7}', k => 20, exclude => %s::bigint[])", shown
        )
        assert len(set(page) - set(shown)) == 20
        shown += page


def test_rules_and_erasures_hold_on_every_path(shop, role):
    shop.sql("ALTER TABLE orders ADD quantity int DEFAULT 1")
    user = shop.value("SELECT customer_id FROM orders WHERE product_id > 3 GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    returned, banned, *own = shop.column(
        "SELECT DISTINCT product_id FROM orders WHERE customer_id = %s AND product_id > 3", user
    )
    shop.sql("INSERT INTO orders VALUES (%s, %s, now(), -1)", user, returned)
    rules = {
        "eligible_items": "SELECT generate_series(3, 112)",
        "exclude": f"VALUES ({user}, {banned}), (7777, 9), (2, 3)",
    }
    shop.configure(source={"positive": "quantity > 0"}, publish=rules | {"exclude_seen": False, "reader_role": role})
    shop.run()

    def items(function, *arguments):
        return [row[0] for row in shop.sql(f"SELECT item_id FROM ease.{function}", *arguments, user=role)]

    out = [2, banned, 1, returned]
    for arguments in ("'{1}'", "among => ARRAY(SELECT generate_series(1, 112))"):
        assert set(EVERYTHING) - set(items(f"recommend_now(%s, {arguments}, k => 200)", user)) == set(out)
        assert 9 not in items(f"recommend_now(7777, {arguments}, k => 200)")
    reasons = {because for *_, because in call(shop, "recommend_now(%s, %s, k => 200)", user, out)}
    assert not reasons & {1, 2, banned}
    ranked = items("rank_items(%s, %s)", user, out + own)
    assert set(ranked[:-1]) == set(own)
    assert ranked[-1] == returned
    assert set(items("recommend_again(%s, 200, %s)", user, own[:1])) - {3} == set(own[1:])
    assert shop.sql("SELECT FROM ease.audience(1)") == []
    assert 2 not in shop.column("SELECT user_id FROM ease.audience(3, 999)")
    assert shop.sql("TABLE ease.bought_together LIMIT 0", user=role) == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.sql("SELECT FROM ease.audience(3)", user=role)

    shop.run(force=True)
    wanted = min(set(range(3, 113)) - {*own, *out, 3})
    assert user in shop.column("SELECT user_id FROM ease.audience(%s, 999)", wanted)
    shop.json("forget", user)
    for version in (1, 2):
        assert user not in shop.column("SELECT user_id FROM ease.audience(%s, 999, %s)", wanted, version)
        assert items("recommend_again(%s, version => %s)", user, version) == []
        asked = "recommend_now(%s, '{5}', exclude => %s, version => %s)"
        assert items(asked, user, [], version) == items(asked, None, [banned], version)


def test_staples_lead_what_is_wanted_again_and_the_mix_is_followed(project):
    rows, titles = grocery()
    project.create("lines", "user_id int, item_id int, at timestamp, basket text", rows)
    project.create("items", "id int, title text", [*titles, (500, "coffee beans 3")])
    source = {"table": "lines", "user": "user_id", "item": "item_id", "time": "at", "basket": "basket"}
    project.configure(source=source, catalog={"table": "items", "item": "id", "text": ["title"]})
    assert project.run()["choices"]["mix"]
    staples = rows.groupby("user_id").item_id.agg(lambda items: items.mode()[0])
    again = dict(
        project.sql("SELECT id, ARRAY(SELECT item_id FROM ease.recommend_again(id, 3)) FROM generate_series(0, 499) id")
    )
    assert np.mean([staples[user] in items for user, items in again.items()]) > 0.8
    assert project.value("SELECT sum(score) FROM ease.recommend_again(7, 200)") == pytest.approx(1, abs=1e-4)
    followers = [call(project, "recommend_now(NULL, %s, k => 2)", [item]) for item in range(10)]
    assert np.mean([item + 1 in [row[0] for row in best] for item, best in enumerate(followers)]) >= 0.8
    best_item, *_ = call(project, "recommend_now(NULL, '{500}')")[0]
    assert best_item < 20
    assert project.value("SELECT count(*) FROM ease.audience(500, 20) WHERE user_id % 6 = 0") >= 17


# Each has a type, the SQL that spells the integer `@` in the source, and the SQL that spells it in a request.
ID_TYPES = [
    ("uuid", "md5(@::text)::uuid", "md5(@::text)::uuid"),
    ("citext", "'Id' || @", "'iD' || @"),
    ("text", "'a,\"{' || @", '(\'a,"{\' || @) COLLATE "C"'),
]


@pytest.mark.parametrize(("type_name", "spelled", "asked"), matrix(ID_TYPES, cut=ID_TYPES[-1:]))
def test_ids_of_any_type_get_the_same_answers(shop, type_name, spelled, asked):
    calls = [
        "recommend_now(<5>, ARRAY[<9>], k => 5)",
        "recommend_now(<5>, among => ARRAY[<7>, <30>, <31>], exclude => ARRAY[<30>])",
        "rank_items(<5>, ARRAY[<7>, <30>, <7>, <999>])",
        "recommend_again(<5>)",
        "audience(<30>, 5)",
    ]

    def scores(schema, spelling):
        typed = [re.sub(r"<(\d+)>", lambda number: spelling.replace("@", number[1]), call) for call in calls]
        return [shop.column(f"SELECT coalesce(score, -1) FROM {schema}.{call}") for call in typed]

    shop.run()
    shop.sql("CREATE EXTENSION citext")
    for column in ("customer_id", "product_id"):
        shop.sql(f"ALTER TABLE orders ALTER {column} TYPE {type_name} USING {spelled.replace('@', column)}")
    shop.configure(publish={"schema": "other"})
    shop.run()
    for found, expected in zip(scores("other", asked), scores("ease", "@"), strict=True):
        assert found == pytest.approx(expected, abs=1e-4)
