"""The generated shop with a table of stock, one of bans and a catalogue, and every way to read its lists."""

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.clock import INTO_MONTHS

RULES = {"eligible_items": "SELECT id FROM stock", "exclude": "SELECT who, what FROM bans"}
ALL = "ARRAY(SELECT id FROM every_item)"
SOME = "ARRAY(SELECT id FROM every_item WHERE place % 9 = 1)"
ENTRY = "rank, item_id, because_item_id"
# Each query selects a user, a key that tells its lists apart, and their entries. `@` stands for a version.
OF_USERS = [
    f"SELECT u.id, u.id::text, {ENTRY} FROM some_users AS u, ease.{call}"
    for call in (
        "recommend(u.id, 150, version => @)",
        f"recommend_now(u.id, {SOME}, k => 30, version => @)",
        f"recommend_now(u.id, among => {ALL}, k => 150, version => @)",
        f"rank_items(u.id, {ALL}, {SOME}, @) WHERE score IS NOT NULL",
        "recommend_again(u.id, 50, version => @)",
    )
]
OF_VERSIONS = [
    *OF_USERS,
    f"SELECT NULL, '', {ENTRY} FROM ease.recommend_for_items({SOME}, 150, version => @)",
    "SELECT user_id, id::text, rank, id, NULL FROM every_item, ease.audience(id, 600, @) WHERE place % 9 = 1",
]
OF_LIVE = [
    f"SELECT user_id, user_id::text, {ENTRY} FROM ease.recommendations",
    "SELECT NULL, item_id::text, rank, similar_item_id, NULL FROM ease.similar_items",
    "SELECT NULL, item_id::text, rank, other_item_id, NULL FROM ease.bought_together",
    "SELECT NULL, '', rank, item_id, NULL FROM ease.popular_items",
]
# Every placement has campaigns for half of all items, and tries some out.
OWN_RULES = {"k": 150, "explore": 5, "campaigns": "SELECT id, place, NULL, NULL FROM every_item WHERE place % 2 = 0"}
PLACEMENTS = {kind: {"list": kind} | OWN_RULES for kind in PLACEMENT_KINDS}
# Each placement is asked with `among`, and also without it unless it needs it.
PAGES = {kind: [f"{SOME}, {ALL}", SOME] for kind in PLACEMENTS}
PAGES["personal"] = [f"{SOME}, {ALL}", "'{}'"]
OF_PLACEMENTS = [
    f"SELECT u.id, u.id::text, {ENTRY} FROM some_users AS u, ease.recommend_at('{kind}', u.id, {page})"
    for kind, pages in PAGES.items()
    for page in (pages[:1] if PLACEMENT_KINDS[kind].needs_among else pages)
]
# Each spoils the text of ease.toml outside what the stock and the bans need.
MISTAKES = {
    "an unknown key": lambda text: text.replace("regularization", "regularisation"),
    "a wrong value": lambda text: text.replace("plain = true", "plain = 7"),
    "broken TOML": lambda text: text.replace("plain = true", "plain = yes"),
    "an unknown section": lambda text: text + '\n[shedule]\ncron = "0 4 * * *"',
    "an unknown check": lambda text: text.replace("[gate]", "[gate]\nlimits = { list_chrun = 1 }"),
    "a key of the source": lambda text: text.replace("time =", "tiem ="),
}


def open_stock(shop, id_type="integer", spelled="@"):
    """Adds the tables stock, bans and products to the shop, and configures the rules that read them.

    The table every_item has all 112 items, each with its integer in `place`. The table some_users has the users whose
    lists `faults` reads, of whom one is unknown.

    Args:
        id_type: The SQL type that the ids of users and items get.
        spelled: SQL that turns the integer `@` into such an id.
    """
    shop.sql(f"""
        {INTO_MONTHS};
        ALTER TABLE orders ALTER customer_id TYPE {id_type} USING {spelled.replace("@", "customer_id")},
                           ALTER product_id TYPE {id_type} USING {spelled.replace("@", "product_id")};
        CREATE TABLE every_item AS SELECT CAST({spelled.replace("@", "n")} AS {id_type}) AS id, n AS place
        FROM generate_series(1, 112) AS n;
        CREATE TABLE some_users AS SELECT CAST({spelled.replace("@", "n")} AS {id_type}) AS id
        FROM unnest('{{1, 2, 3, 4, 5, 6, 9999}}'::int[]) AS n;
        CREATE TABLE stock AS SELECT id FROM every_item;
        CREATE TABLE products AS SELECT id, 1 AS boost FROM every_item;
        CREATE TABLE bans (who {id_type}, what {id_type})
    """)
    shop.configure(
        publish=RULES, catalog={"table": "products", "item": "id", "boost": "boost"}, gate={"stale_after": "60d"}
    )
    return shop


def kept_versions(shop):
    return shop.column("SELECT version FROM ease.model_versions WHERE is_kept ORDER BY 1")


def faults(shop, offered="SELECT id FROM stock JOIN products USING (id) WHERE boost > 0", bans="TABLE bans"):
    """The queries whose lists show something that the rules forbid, or have a gap in their ranks.

    Args:
        offered: A query for the items that may be shown, in a column named id.
        bans: A query for the pairs of a user and an item that must not be shown.
    """
    paths = list(OF_LIVE)
    for version in kept_versions(shop):
        paths += [path.replace("@", str(version)) for path in OF_VERSIONS]
    if shop.sections.get("placements", {}).keys() >= PLACEMENTS.keys():
        paths += OF_PLACEMENTS

    def first_fault(path):
        return f"""
            WITH entries (who, list, rank, item, reason) AS MATERIALIZED ({path}), banned (who, what) AS ({bans})
            SELECT FROM entries, LATERAL (VALUES (item::text), (reason::text)) AS named (id)
            WHERE lower(id) NOT IN (SELECT lower(id::text) FROM ({offered}) AS offered)
               OR (lower(who::text), lower(id)) IN (SELECT lower(who::text), lower(what::text) FROM banned)
            UNION ALL SELECT FROM entries GROUP BY list HAVING max(rank) <> count(DISTINCT rank)
            LIMIT 1
        """

    with shop.connect() as connection:
        return [path for path in paths if connection.execute(first_fault(path)).fetchall()]
