"""What is no product, and who is no person, stays out of the lists by default."""

from hashlib import md5

import numpy as np
import pytest

from ease_pipeline.data.strays import items_are_users, non_products
from tests.support.data import data_of, events_of, seconds_of
from tests.support.project import ADJUSTED, SHOP
from tests.support.real_data import TIMED, catalog_of, timed
from tests.support.reference import assert_published, shop_table
from tests.support.shops import grocery

ROWS, TITLES = grocery(users=240, visits=5)
ADD = """INSERT INTO orders SELECT DISTINCT customer_id, {item}, created_at, basket FROM orders WHERE {condition}"""
SHOWN = """SELECT item_id FROM ease.recommendations UNION SELECT because_item_id FROM ease.recommendations
           UNION SELECT similar_item_id FROM ease.similar_items UNION SELECT other_item_id FROM ease.bought_together
           UNION SELECT item_id FROM ease.popular_items UNION SELECT item_id FROM ease.recommend_again(3)
           UNION SELECT item_id FROM ease.recommend_now(NULL, among => '{900, 901, 902, 903}')"""


@pytest.fixture
def grocer(project):
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", ROWS)
    project.configure(source=SHOP | {"basket": "basket"}, model=ADJUSTED | {"regularization": 50})
    return project


def test_charges_stay_out_and_bananas_stay_in(grocer):
    names = [(900, "Paper bag"), (901, "Expédition"), (902, "Express shipping"), (903, "Bananas")]
    grocer.create("products", "id int, title text", [*TITLES, *names])
    grocer.configure(catalog={"table": "products", "item": "id", "name": "title", "text": "title"})
    conditions = "true", "customer_id % 3 = 0", "hashtext(basket) % 9 = 0", "hashtext(basket) % 2 = 0"
    for item, condition in enumerate(conditions, 900):
        grocer.sql(ADD.format(item=item, condition=condition))
    result = grocer.run()
    assert {item for item in grocer.column(SHOWN) if item and item >= 900} == {903}
    for clause in ("Paper bag (900) is in 100% of all", "Expédition (901) is in 100% of its", "(902) is named like"):
        assert clause in result["detail"]

    grocer.configure(model={"keep_items": [901, "902"]})
    assert "(901)" not in grocer.run()["detail"]
    assert {item for item in grocer.column(SHOWN) if item and item >= 900} == {901, 902, 903}
    grocer.configure(model={"keep_items": None, "plain": True})
    assert grocer.run()["items"] == len(TITLES) + 4


@pytest.mark.parametrize("user", [0, 4711])
def test_an_id_for_all_guests_trains_as_the_guests_themselves_would(grocer, user):
    grocer.sql("UPDATE orders SET customer_id = %s WHERE customer_id < 60", user)
    result = grocer.run()
    assert result["users"] == 180
    assert "model.keep_users" in result["detail"]
    assert set(grocer.column("SELECT source FROM ease.recommend(%s)", user)) == {"popular"}

    grocer.configure(model={"keep_users": [user]})
    assert grocer.run(dry_run=True)["users"] == 181
    grocer.sql("UPDATE orders SET customer_id = NULL WHERE customer_id = %s", user)
    grocer.configure(source={"anonymous_user": "basket"}, publish={"schema": "guests"})
    assert grocer.run()["interactions"] == result["interactions"]
    np.testing.assert_allclose(grocer.lists().score, grocer.lists("guests").score, rtol=0.05, atol=1e-3)


@pytest.mark.parametrize(("key", "follows"), [("REFERENCES accounts", 0.08), ("", 0.5)])
def test_nobody_is_offered_themselves(project, key, follows):
    """Few follows prove nothing by themselves, but a foreign key does. Account 1 follows nobody, and is popular."""
    random = np.random.default_rng(0)
    accounts = range(1, 201)
    pairs = []
    for account in accounts[1:]:
        for target in accounts:
            chance = follows if account % 5 == target % 5 else 0
            if account != target and random.random() < chance:
                pairs.append((account, target))
    pairs += [(account, 1) for account in accounts[1::2]]
    project.create("accounts", "id int PRIMARY KEY", [(account,) for account in accounts])
    project.create("follows", f"account int {key}, target int {key}", pairs)
    project.configure(source={"table": "follows", "user": "account", "item": "target"}, model={"regularization": 20})
    project.configure(publish={"exclude_seen": False})
    project.run()
    for call in (
        "recommend(id, 150)",
        "recommend_now(id, '{6}', k => 150)",
        "recommend_now(id, among => ARRAY[id, 2, 3])",
    ):
        [(offered, own)] = project.sql(
            f"SELECT count(*), count(*) FILTER (WHERE item_id = id) FROM accounts, ease.{call}"
        )
        assert offered > 200, call
        assert own == 0, call
    # The night has not seen this member, who has a number as today's events would give one.
    project.sql("INSERT INTO ease.numbered_items VALUES (999, 999, true)")
    call = "SELECT item_id FROM ease.recommend_now(%s, among => '{999}')"
    assert project.column(call, 2) == [999]
    assert project.column(call, 999) == []

    project.ease("forget", 7)
    project.run(force=True)
    assert project.value("SELECT count(*) FROM ease.personal_lists WHERE user_id = 7") == 0


@pytest.mark.parametrize(("own", "are_one"), [("as it falls", False), ("nobody", True), ("everybody", True)])
def test_hashed_ids_are_not_taken_for_people_who_follow_people(own, are_one):
    random = np.random.default_rng(0)
    users = random.integers(400, size=8000)
    items = random.integers(100, size=8000)
    if own == "nobody":
        differ = users != items
        users = users[differ]
        items = items[differ]
    elif own == "everybody":
        users[:100] = items[:100] = np.arange(100)
    hashes = np.array([md5(b"%d" % number).hexdigest() for number in range(400)])
    assert items_are_users(data_of(events_of(hashes[users], hashes[items]))) == are_one


def test_plain_scores_count_the_users_who_have_themselves(shop):
    shop.create("accounts", "id int PRIMARY KEY", [(number,) for number in range(1000)])
    for column in ("customer_id", "product_id"):
        shop.sql(f"ALTER TABLE orders ADD FOREIGN KEY ({column}) REFERENCES accounts")
    assert shop.sql("SELECT FROM orders WHERE customer_id = product_id")
    shop.run()
    table = shop_table(shop)
    allowed = (table.to_numpy() == 0) & (table.index.to_numpy()[:, None] != table.columns.to_numpy())
    assert_published(shop.lists(), table, 50, allowed=allowed)


@pytest.mark.parametrize("name", TIMED)
def test_in_real_data_only_charges_are_found_with_names_or_without(name):
    rows = timed(name).astype({"user_id": str, "item_id": str})
    catalog = catalog_of(name)
    data = data_of(events_of(rows.user_id, rows.item_id, seconds_of(rows.time)))
    titles = {}
    if "title" in getattr(catalog, "columns", ()):
        titles = dict(zip(catalog.item_id.astype(str), catalog.title, strict=True))
    named = set(non_products(data, lambda _: titles))
    unnamed = set(non_products(data, lambda _: {}))
    if name == "online-retail":
        assert named == {"POST", "M", "DOT", "BANK CHARGES"}
        assert unnamed == {"POST", "BANK CHARGES"}
    else:
        assert named == unnamed == set()
    assert not items_are_users(data)
