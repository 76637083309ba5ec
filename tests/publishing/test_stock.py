"""The stock and the bans live outside versions, and hold on every list at once."""

import random

import pytest

from ease_pipeline.core.errors import UsageError
from tests.support.project import matrix, outcomes
from tests.support.stock import OF_LIVE, OF_PLACEMENTS, OF_VERSIONS, PLACEMENTS, faults, kept_versions, open_stock

FAVOURITES = "SELECT item_id FROM ease.recommendations WHERE rank <= 10 GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT %s"
ROW_VERSIONS = """SELECT ARRAY(SELECT xmin::text FROM ease.numbered_items ORDER BY number)
                      || ARRAY(SELECT xmin::text FROM ease.banned_pairs ORDER BY 1)"""
# Each has a type, and the SQL that turns the integer `@` into an id of that type.
ID_TYPES = [("integer", "@"), ("citext", "'Id' || @"), ("bigint", "@ * 10000000000"), ("uuid", "md5(@::text)::uuid")]


@pytest.fixture
def stocked(shop):
    open_stock(shop).run()
    return shop


def ban_what_is_shown(shop):
    shop.sql("""
        INSERT INTO bans SELECT id, unnest(ARRAY[item_id, because_item_id]) FROM some_users, ease.recommend(id, 2)
        UNION SELECT some_users.id, every_item.id FROM some_users, every_item WHERE place = 19
    """)


@pytest.mark.parametrize(("id_type", "spelled"), matrix(ID_TYPES, cut=ID_TYPES[1:2]))
def test_every_path_and_version_obeys_at_once(shop, id_type, spelled, role):
    shop.sql("CREATE EXTENSION citext")
    open_stock(shop, id_type, spelled)
    shop.configure(publish={"reader_role": role, "min_shared_users": 1}, placements=PLACEMENTS)
    shop.run()
    shop.run(force=True)
    ban_what_is_shown(shop)
    shop.sql(f"DELETE FROM stock WHERE id::text IN (SELECT item_id::text FROM ({FAVOURITES}) AS top)", 3)
    shop.sql("DELETE FROM products WHERE id IN (SELECT id FROM every_item WHERE place IN (10, 28))")
    shop.sql("UPDATE products SET boost = 0 WHERE id IN (SELECT id FROM every_item WHERE place = 37)")
    if id_type == "citext":
        shop.sql("UPDATE bans SET who = upper(who), what = upper(what); UPDATE stock SET id = lower(id)")
    assert len(faults(shop)) == len(OF_LIVE) + len(OF_PLACEMENTS) + 2 * len(OF_VERSIONS)

    assert shop.json("rules")["status"] == "done"
    assert kept_versions(shop) == [1, 2]
    assert faults(shop) == []
    shop.rollback()
    assert faults(shop) == []
    assert shop.sql("SELECT FROM ease.recommendations LIMIT 1", user=role)


def test_a_list_closes_up_and_is_filled_and_an_item_that_returns_is_back(shop):
    open_stock(shop).configure(publish={"k": 8})
    shop.run()
    before = shop.sql("SELECT item_id, score FROM ease.recommend(1, 8)")
    popular = shop.sql("SELECT item_id, score FROM ease.recommend(NULL, 8)")
    seen = shop.column("SELECT product_id FROM orders WHERE customer_id = 1")
    fill = [entry for entry in popular if entry[0] not in [*seen, *dict(before)]]
    shop.sql("DELETE FROM stock WHERE id = %s", before[0][0])
    shop.sql("INSERT INTO bans VALUES (1, %s), (1, %s)", before[3][0], fill[0][0])
    shop.ease("rules")
    assert shop.sql("SELECT item_id, score FROM ease.recommend(1, 8)") == [*before[1:3], *before[4:], *fill[1:3]]
    assert len(shop.sql("SELECT FROM ease.recommend_now(1, '{50}', k => 60)")) == 60

    shop.sql(f"TRUNCATE bans; INSERT INTO stock VALUES ({before[0][0]})")
    result = shop.json("rules")
    assert result["withdrawn"] == 0
    assert result["offered"] == 1
    assert result["banned"] == 0
    assert result["lifted"] == 2
    assert shop.sql("SELECT item_id, score FROM ease.recommend(1, 8)") == before


def test_only_the_difference_is_written_and_an_unchanged_answer_is_not_fetched(stocked, monkeypatch):
    ban_what_is_shown(stocked)
    stocked.ease("rules")
    before = stocked.value(ROW_VERSIONS)
    stocked.sql("DELETE FROM stock WHERE id = 5; INSERT INTO bans SELECT * FROM bans")
    assert stocked.json("rules")["withdrawn"] == 1
    assert stocked.live == 1
    assert sum(old != new for old, new in zip(before, stocked.value(ROW_VERSIONS), strict=True)) == 1

    lines = stocked.value("SELECT count(*) FROM ease.run_history")
    monkeypatch.delattr("ease_pipeline.data.source.lookups.Lookup.read_with_fingerprint")
    assert stocked.json("rules")["status"] == "unchanged"
    assert stocked.value("SELECT count(*) FROM ease.run_history") == lines


# Each change, with the check that refuses it.
TOO_LARGE = {
    "DELETE FROM stock WHERE id % 2 = 0": "rule_effect",
    "INSERT INTO stock SELECT generate_series(61, 100)": "rule_effect",
    "INSERT INTO bans SELECT user_id, item_id FROM ease.recommendations WHERE rank % 2 = 0": "rule_effect",
    "DELETE FROM bans WHERE who > 20": "lost_bans",
}


@pytest.mark.parametrize(("change", "check"), TOO_LARGE.items())
def test_a_change_too_large_is_refused_until_it_is_forced(shop, webhook, change, check):
    open_stock(shop).sql("DELETE FROM stock WHERE id > 60; INSERT INTO bans SELECT generate_series(1, 100), 1")
    shop.run()
    lists = shop.lists()
    shop.sql(change)
    refusal = shop.json("rules", status=3)
    assert [name for name, outcome in outcomes(refusal).items() if outcome == "failed"] == [check]
    alerts = [(body["command"], body["status"]) for body in webhook.received if body["status"] != "warned"]
    assert alerts == [("rules", "rejected")]
    assert "was refused" in shop.ease("status", status=6).stdout

    night = shop.run()
    assert night["status"] == "rejected"
    assert kept_versions(shop) == [1]
    assert shop.lists().equals(lists)
    assert "`ease rules --force`" in night["detail"]
    assert shop.json("rules", "--force")["status"] == "done"
    assert faults(shop) == []
    assert not any(rule["trouble"] for rule in shop.json("status")["rules"].values())
    assert shop.flow("refresh")["status"] == "published"


def test_bans_that_grew_from_nothing_cannot_be_emptied(stocked):
    stocked.sql("INSERT INTO bans SELECT generate_series(1, 20), 1")
    stocked.ease("rules")
    stocked.sql("TRUNCATE bans")
    assert outcomes(stocked.json("rules", status=3))["lost_bans"] == "failed"


def test_stock_and_bans_hold_each_other_up_in_no_way(stocked):
    stocked.sql("CREATE TABLE whole AS TABLE stock; TRUNCATE stock")
    ban_what_is_shown(stocked)
    assert "every list would be empty" in stocked.ease("rules", status=3).stderr
    assert faults(stocked, offered="TABLE whole") == []
    stocked.sql("DROP TABLE stock; INSERT INTO bans SELECT 1, item_id FROM ease.recommend(1, 1)")
    with pytest.raises(UsageError, match='"stock" does not exist'):
        stocked.run()
    assert faults(stocked, offered="TABLE whole") == []
    assert '"stock" does not exist' in stocked.json("status", status=6)["rules"]["stock"]["trouble"]

    stocked.sql("ALTER TABLE bans RENAME TO away; CREATE TABLE stock AS SELECT * FROM whole WHERE id > 2")
    stocked.ease("rules", status=2)
    assert faults(stocked, bans="TABLE away") == []


def test_what_is_taken_away_goes_even_if_what_is_given_back_is_refused(shop):
    open_stock(shop).sql("DELETE FROM stock WHERE id > 60")
    shop.run()
    shop.sql("INSERT INTO stock SELECT generate_series(61, 112); DELETE FROM stock WHERE id = 1")
    assert shop.json("rules", status=3)["withdrawn"] == 1
    assert faults(shop, offered="SELECT generate_series(2, 60) AS id") == []


def test_a_size_that_was_forced_on_two_days_is_usual(stocked):
    def swing(*flags, status=0):
        """Takes half of the stock away, and gives it back."""
        stocked.sql("DELETE FROM stock WHERE id % 2 = 0")
        stocked.ease("rules", *flags, status=status)
        stocked.sql("TRUNCATE stock; INSERT INTO stock SELECT id FROM every_item")
        stocked.ease("rules", *flags)

    def let_a_day_pass():
        stocked.sql("""UPDATE ease.rule_records SET figures = coalesce((
            SELECT jsonb_object_agg(key, (
                SELECT jsonb_object_agg(day::date - 1, size) FROM jsonb_each(value) AS days (day, size)
            ))
            FROM jsonb_each(figures)), '{}')""")

    for _ in range(2):
        swing(status=3)
        swing("--force")
        let_a_day_pass()
    swing()


def test_a_dry_run_ranks_under_todays_stock_and_applies_nothing(stocked):
    [favourite] = stocked.column(FAVOURITES, 1)
    stocked.sql("DELETE FROM stock WHERE id = %s", favourite)
    version = stocked.run(dry_run=True)["version"]
    shown = "SELECT FROM generate_series(1, 50) AS id, ease.recommend(id, version => %s) WHERE item_id = %s"
    assert stocked.sql(shown, 1, favourite)
    assert stocked.sql(shown, version, favourite) == []


def test_an_item_that_left_the_catalogue_still_counts_as_history(stocked):
    [favourite] = stocked.column(FAVOURITES, 1)
    before = stocked.lists()
    stocked.sql("DELETE FROM products WHERE id = %s", favourite)
    assert stocked.run(force=True)["items"] == 112
    kept = before[before.item_id != favourite].merge(stocked.lists(), on=["user_id", "item_id"], how="left")
    assert favourite not in set(stocked.lists().item_id)
    assert kept.score_x.equals(kept.score_y)


@pytest.mark.parametrize(
    ("seed", "steps", "ids"), matrix([(0, 22, 0), (1, 90, 0), (2, 60, 1), (3, 60, 3)], cut=[(0, 22, 0)])
)
def test_a_random_walk_never_shows_what_the_applied_rules_forbid(shop, seed, steps, ids):
    shop.sql("CREATE EXTENSION citext")
    open_stock(shop, *ID_TYPES[ids]).configure(store={"keep": 3}, publish={"k": 40}, placements=PLACEMENTS)
    shop.run()
    chance = random.Random(seed)

    def some(count):
        """A subquery that selects so many random items."""
        places = ", ".join(map(str, chance.sample(range(1, 113), count)))
        return f"(SELECT id FROM every_item WHERE place IN ({places}))"

    def note_applied(*, stock_too=True):
        """Copies the rules that hold from now on, since later edits of their tables do not count until applied."""
        shop.sql("DROP TABLE IF EXISTS applied_bans; CREATE TABLE applied_bans AS TABLE bans")
        if stock_too:
            query = shop.sections["publish"]["eligible_items"]
            offered = f"SELECT id FROM ({query}) AS eligible JOIN products USING (id) WHERE boost > 0"
            shop.sql(f"DROP TABLE IF EXISTS applied_stock; CREATE TABLE applied_stock AS {offered}")

    def edit_tables():
        shop.sql(f"DELETE FROM stock WHERE id IN {some(3)}; INSERT INTO stock {some(12)}")
        shop.sql(
            f"DELETE FROM products WHERE id IN {some(1)}; UPDATE products SET boost = 1 - boost WHERE id IN {some(1)}"
        )
        shop.sql(
            f"DELETE FROM bans WHERE what IN {some(5)}; INSERT INTO bans SELECT * FROM some_users, {some(2)} AS items"
        )

    def edit_settings():
        query = f"SELECT id FROM stock WHERE id NOT IN {some(2)}"
        shop.configure(publish={"eligible_items": query, "k": chance.choice([30, 40])})
        kind = chance.choice(list(PLACEMENTS))
        pairs = f"SELECT * FROM {some(3)} AS a, {some(3)} AS b"
        own = {"eligible_items": some(80), "never_together": pairs, "rest_after": 1, "rest_for": "1d"}
        shop.configure(placements={kind: PLACEMENTS[kind] | own})
        shop.sql(f"SELECT ease.log_shown('{kind}', id, ARRAY{some(20)}) FROM some_users")

    def applying(work):
        """Does work that applies the stock and the bans, and checks that neither was refused."""
        # The edits stand for those of many days, so the earlier ones are forgotten. Their sum would rightly be refused.
        shop.sql("DELETE FROM ease.stock_changes; UPDATE ease.rule_records SET figures = '{}'")
        result = work()
        assert "`ease rules --force`" not in result["detail"], result["detail"]
        note_applied()
        return result

    def run():
        shop.sql(f"INSERT INTO orders SELECT *, now() FROM some_users, {some(1)} AS items LIMIT 3")
        applying(shop.run)

    def rejected_run():
        shop.sql("CREATE TABLE whole AS TABLE orders; DELETE FROM orders WHERE hashtext(customer_id::text) % 3 <> 0")
        result = applying(shop.run)
        shop.sql("TRUNCATE orders; INSERT INTO orders TABLE whole; DROP TABLE whole")
        return result["status"]

    def refused_stock():
        shop.sql("ALTER TABLE stock RENAME TO whole; CREATE TABLE stock AS SELECT * FROM whole LIMIT 5")
        shop.ease("rules", status=3)
        note_applied(stock_too=False)
        shop.sql("DROP TABLE stock; ALTER TABLE whole RENAME TO stock")

    def roll_back(*, hold=False):
        published = [record.version for record in shop.registry.kept if record.status == "published"]
        shop.rollback(chance.choice(published), hold=hold)

    def forget():
        shop.ease("forget", chance.choice(shop.column("SELECT id::text FROM some_users")))

    moves = [
        run,
        rejected_run,
        refused_stock,
        roll_back,
        forget,
        edit_settings,
        lambda: applying(lambda: shop.json("rules")),
        lambda: applying(lambda: shop.flow("refresh")),
        lambda: roll_back(hold=True),
        lambda: shop.promote(chance.choice(kept_versions(shop))),
        lambda: shop.ease("pin", chance.choice(kept_versions(shop))),
    ]
    note_applied()
    walk = []
    for _ in range(steps // len(moves) + 1):
        walk += chance.sample(moves, len(moves))
    for step, move in enumerate(walk[:steps]):
        if chance.random() < 0.6:
            edit_tables()
        move()
        assert faults(shop, offered="TABLE applied_stock", bans="TABLE applied_bans") == [], step
    assert shop.value("SELECT count(DISTINCT id) FROM applied_stock") < 105
