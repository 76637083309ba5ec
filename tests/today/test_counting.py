"""Logins, returns, postage and variants decide what the latest rows count for, whatever the order of the readings."""

import numpy as np
import pytest

from ease_pipeline.jobs.today.reader import Reader
from tests.support.project import ADJUSTED, new_project
from tests.support.reading import (
    copy_of,
    events_in,
    from_the_start,
    night,
    night_clock,
    read_once,
    tables_and_activity,
)
from tests.support.trackers import Tracked

VIEW = "INSERT INTO views VALUES (%s, %s, %s, to_timestamp(%s))"
ORDER = "INSERT INTO orders VALUES (%s, %s, to_timestamp(%s), %s)"
POSTAGE = 9999


@pytest.fixture(scope="module")
def original(server, tmp_path_factory):
    """Every customer has paid postage. The live version does not want everybody's terms."""
    with new_project(server, tmp_path_factory.mktemp("shop")) as project:
        shop = Tracked(project, days=5)
        shop.sql("ALTER TABLE orders ADD quantity integer DEFAULT 1")
        shop.sql("INSERT INTO orders SELECT customer_id, %s, created_at FROM orders", POSTAGE)
        shop.sql("ALTER TABLE orders ADD basket text")
        shop.sql("UPDATE orders SET basket = customer_id || ' ' || created_at")
        shop.configure(source={"value": "quantity", "basket": "basket"}, model=ADJUSTED | {"today": False})
        night(shop)
        yield shop


@pytest.fixture
def shop(original, server, tmp_path):
    with copy_of(original, server, tmp_path) as project:
        project.clock = night_clock(project)
        yield project


def counted(shop, reader):
    """Give each person's items since the night."""
    items = {}
    for seconds, person, item, _ in events_in(reader.activity):
        if seconds > shop.clock:
            items.setdefault(person, []).append(int(item))
    return sorted(items.values())


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 4))])
def test_logins_returns_and_postage(shop, seed):
    [(user, browser)] = shop.sql("SELECT customer_id, cookie FROM views WHERE customer_id IS NOT NULL LIMIT 1")
    rows = [
        # The night has linked this browser.
        (VIEW, None, browser, 101, 1),
        (VIEW, user, None, 102, 2),
        # This one logs in, and returns what it had viewed.
        (VIEW, None, "phone", 201, 1),
        (VIEW, None, "phone", 202, 2),
        (VIEW, 7001, "phone", None, 3),
        (ORDER, 7001, 202, 4, 1),
        (ORDER, 7001, 203, 5, 1),
        (ORDER, 7001, POSTAGE, 5, 1),
        (ORDER, 7001, 202, 6, -1),
        (VIEW, 7001, None, 202, 7),
        # This user takes an item again.
        (ORDER, 7002, 202, 1, 1),
        (ORDER, 7002, 202, 2, -1),
        (ORDER, 7002, 202, 3, 1),
    ]
    with Reader(shop.settings) as reader:
        for place in np.random.default_rng(seed).permutation(len(rows)):
            statement, *values = rows[place]
            values[3 if statement == VIEW else 2] += shop.clock
            shop.sql(statement, *values)
            reader.read(thorough=True)
        assert counted(shop, reader) == [[101, 102], [201, 203], [202]]

        shop.sql("DELETE FROM views WHERE product_id IS NULL; DELETE FROM orders WHERE quantity < 0")
        reader.read(thorough=True)
        assert counted(shop, reader) == [[101, 102], [201, 202], [202, 202], [202, 203, 202]]
        assert tables_and_activity(shop, reader) == from_the_start(shop)


def test_a_variant_gets_the_terms_that_the_live_version_does_not_want(shop):
    read_once(shop)
    assert not shop.sql("TABLE ease.today_trend")

    shop.configure(variants={"fresh": {"model": {"today": True}}})
    night(shop)
    for user in shop.column("SELECT DISTINCT customer_id FROM orders ORDER BY 1 LIMIT 40"):
        shop.sql(ORDER, user, 600, shop.clock + 1000 + user, 1)
    fresh = shop.registry.variants_live["fresh"]
    assert f"They do move those of version {fresh}." in shop.ease("events").stdout
    assert 600 in shop.column("SELECT item_id FROM ease.recommend_now(NULL, version => %s)", fresh)
    assert 600 not in shop.column("SELECT item_id FROM ease.recommend_now(NULL)")
